module github.com/stdwebhook/stdwebhook/interop

go 1.26.0

replace github.com/stdwebhook/stdwebhook => ../

require (
	github.com/stdwebhook/stdwebhook v0.0.0-00010101000000-000000000000
	github.com/standard-webhooks/standard-webhooks/libraries v1.3.0
	github.com/stripe/stripe-go/v85 v85.0.0
	github.com/svix/svix-webhooks v1.44.0
)

require gopkg.in/validator.v2 v2.0.1 // indirect
