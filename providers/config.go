package providers

import (
	"net/http"
	"time"
)

// An Option adjusts what [Config] fills in.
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
}
