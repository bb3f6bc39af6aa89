package providers

import (
	"net/http"
	"slices"
	"time"

	"github.com/stdwebhook/stdwebhook"
	"github.com/stdwebhook/stdwebhook/internal/fault"
)

// An Option adjusts what [Config] fills in. A provider ignores one that it has no use for, so that a loop can pass
// it to all, except that a needless [WithHandshake] or [WithVerifierOptions] is an error.
type Option struct{ apply func(*options) error }

// options holds the settings of one call of Config.
type options struct {
	url    string
	client *http.Client // client is nil unless WithHTTPClient was given.
	now    func() time.Time
	// tolerance and maxBody are zero unless an option replaces the provider's own.
	tolerance time.Duration
	maxBody   int64
	sandbox   bool
	handshake []HandshakeOption
	verifier  []stdwebhook.VerifierOption
}

func newOptions(opts []Option) (*options, error) {
	o := &options{now: time.Now}
	for _, opt := range opts {
		if opt.apply == nil {
			return nil, fault.Usage.Because("an option is unset", "leave it out")
		}
		if err := opt.apply(o); err != nil {
			return nil, err
		}
	}
	return o, nil
}

// option returns an Option that calls set, or that fails with the problem unless it is valid.
func option(valid bool, problem string, set func(*options)) Option {
	return Option{func(o *options) error {
		if !valid {
			return fault.Usage.Because(problem, "")
		}
		set(o)
		return nil
	}}
}

// WithURL gives the full URL that the sender posts to, which HubSpot, Square and Twilio sign.
func WithURL(url string) Option { return option(true, "", func(o *options) { o.url = url }) }

// WithHTTPClient sets the client that fetches certificates and confirms subscriptions, for SNS and PayPal.
func WithHTTPClient(c *http.Client) Option {
	return option(c != nil, "WithHTTPClient needs a client, not nil", func(o *options) { o.client = c })
}

// WithClock replaces [time.Now]. The function must be safe for concurrent use.
func WithClock(now func() time.Time) Option {
	return option(now != nil, "WithClock needs a function, not nil", func(o *options) { o.now = now })
}

// WithTolerance sets how old a signed timestamp may be. The default lets in the provider's own retries.
func WithTolerance(d time.Duration) Option {
	return option(d >= time.Millisecond, "WithTolerance needs a positive duration with a unit, as in 300 * time.Second",
		func(o *options) { o.tolerance = d })
}

// WithMaxBody limits a request's body, in bytes. The default is 4 MiB, or more for a provider that sends more.
func WithMaxBody(n int64) Option {
	return option(n > 0, "WithMaxBody needs a positive number of bytes", func(o *options) { o.maxBody = n })
}

// WithSandbox trusts the certificates of PayPal's sandbox, where anyone can make a payment with no money.
func WithSandbox() Option { return option(true, "", func(o *options) { o.sandbox = true }) }

// WithHandshake gives the handshake what it needs, such as [WithMetaVerifyToken].
func WithHandshake(opt HandshakeOption) Option {
	return option(true, "", func(o *options) { o.handshake = append(o.handshake, opt) })
}

// WithVerifierOptions adds options, such as [stdwebhook.WithV2a], to the verifier of a provider that has a Scheme.
// Use this package's own options for the URL and the limits.
func WithVerifierOptions(opts ...stdwebhook.VerifierOption) Option {
	opts = slices.Clone(opts)
	return option(true, "", func(o *options) { o.verifier = append(o.verifier, opts...) })
}
