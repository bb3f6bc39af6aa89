package providers

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/stdwebhook/stdwebhook/internal/fault"
)

// A request names its certificate before anything about it is verified, and a made-up name looks like a new one. So
// fetches are rationed in rounds. A round fetches each URL once, and gives each source only a small part of its total,
// so that a stranger uses up its own part and not the sender's. A round is shorter than the 20 seconds between SNS's
// retries, so each retry gets a new one.
const (
	fetchRound       = 10 * time.Second
	fetchesPerRound  = 64
	fetchesPerSource = 4

	fetchTimeout  = 5 * time.Second // SNS waits 15 seconds, and a confirmation may take two fetches.
	maxFetchBytes = 32 << 10
)

var errFetchHeldBack = errors.New("too many fetches were asked for just now, so this one waits for the sender's retry")

// A fetcher makes a bounded number of GET requests. It is safe for concurrent use.
type fetcher struct {
	client http.Client
	now    func() time.Time

	mu       sync.Mutex
	started  time.Time                         // started is when this round began.
	results  map[string]func() ([]byte, error) // results holds this round's fetches by URL, finished or not.
	bySource map[string]int
}

func newFetcher(o *options) *fetcher {
	f := &fetcher{now: o.now}
	if o.client != nil {
		f.client = *o.client
	}
	f.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	f.client.Jar = nil
	return f
}

// get returns the body at an address that the caller has checked, and which it must not change. Its errors match
// none of the root's refusals, and leave out the address, which may hold a token.
func (f *fetcher) get(ctx context.Context, source, address string) ([]byte, error) {
	result := f.admit(ctx, source, address)
	if result == nil {
		return nil, errFetchHeldBack
	}
	return result()
}

// admit returns this round's fetch of the address, or nil if there is none and no room for one.
func (f *fetcher) admit(ctx context.Context, source, address string) func() ([]byte, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if now := f.now(); f.results == nil || now.Sub(f.started).Abs() >= fetchRound {
		f.started, f.results, f.bySource = now, map[string]func() ([]byte, error){}, map[string]int{}
	}
	if f.results[address] == nil && len(f.results) < fetchesPerRound && f.bySource[source] < fetchesPerSource {
		f.bySource[source]++
		// Others share the result, so a stranger who hangs up must not be able to make it a failure.
		f.results[address] = sync.OnceValues(func() ([]byte, error) {
			return f.download(context.WithoutCancel(ctx), address)
		})
	}
	return f.results[address]
}

func (f *fetcher) download(ctx context.Context, address string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, fetchFailure(err)
	}
	response, err := f.client.Do(request)
	if err != nil {
		return nil, fetchFailure(err)
	}
	defer func() { _ = response.Body.Close() }()
	switch {
	case response.StatusCode != http.StatusOK:
		return nil, fmt.Errorf("the response has status %d", response.StatusCode)
	case response.Request != nil && response.Request.Response != nil: // The transport wraps a client of its own.
		return nil, errors.New("the HTTP client's transport followed a redirect")
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxFetchBytes+1))
	switch {
	case err != nil:
		return nil, fetchFailure(err)
	case len(body) > maxFetchBytes:
		return nil, fmt.Errorf("the response is over %d bytes", maxFetchBytes)
	}
	return body, nil
}

// fetchFailure keeps the text of an HTTP client's error, without the URL.
func fetchFailure(err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok && withURL.Err != nil {
		return fetchFailure(withURL.Err)
	}
	return errors.New(fault.Printable(err.Error()))
}

// fetchSource names where a request came from: the peer or, if that is a proxy on a private network, the address that
// it added to X-Forwarded-For. This only shares out fetches. A false one gains no trust, and no more than the total.
func fetchSource(r *http.Request) string {
	source := hostAddress(r.RemoteAddr)
	hops := r.Header.Values("X-Forwarded-For")
	if len(hops) > 0 && (!source.IsGlobalUnicast() || source.IsPrivate()) {
		last := hops[len(hops)-1]
		source = hostAddress(strings.TrimSpace(last[strings.LastIndexByte(last, ',')+1:]))
	}
	if source.Is6() { // One customer of a network may have a whole /48.
		return netip.PrefixFrom(source, 48).Masked().String()
	}
	return source.String()
}

// hostAddress parses an IP address that may have a port. It returns the zero Addr for anything else.
func hostAddress(text string) netip.Addr {
	if withPort, err := netip.ParseAddrPort(text); err == nil {
		return withPort.Addr().Unmap()
	}
	address, _ := netip.ParseAddr(text)
	return address.Unmap()
}
