package outbox

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/stdwebhook/stdwebhook"
	"github.com/stdwebhook/stdwebhook/deliver"
	"github.com/stdwebhook/stdwebhook/internal/trait"
)

// Settings are what is chosen for one endpoint. Only URL is required.
type Settings struct {
	URL string
	// EventTypes lists up to 100 types to send, and empty means all. "invoice.*" matches every type that starts
	// with "invoice.", and "*" matches all.
	EventTypes []string
	// Headers follow the rules of [deliver.Endpoint]. Their values are encrypted and never returned. In an update,
	// nil keeps the stored ones, and any other map replaces them all.
	Headers http.Header
	// Schedule is this endpoint's retries. The zero value is the Config's.
	Schedule deliver.Schedule
	// Rate is this endpoint's attempts. The zero value is Config.Deliveries. It has no cap, so check one that a
	// customer chooses.
	Rate Rate
	// Verify keeps the endpoint disabled until it passes [Outbox.VerifyEndpoint], and again after each change of URL.
	Verify bool
	// Ordered sends one message at a time, in the order of publishing.
	Ordered bool

	// Secret imports a key that the receiver already has, such as one from another sender. It is for
	// [Outbox.CreateEndpoint] only, and is never returned. Read it with Config.Scheme's ParseKeys.
	Secret stdwebhook.Secret `json:",omitzero"`
	// Ed25519 gives the endpoint a key pair instead of a shared secret, and is implied by an imported whsk_ key. The
	// receiver needs the public key and, for the label v2a, the endpoint's id. An update cannot change it.
	Ed25519 bool
	// V1a makes an Ed25519 key sign under the older label v1a too, for receivers that know only that.
	V1a bool
}

// An Endpoint is what a customer may see of one. Its URL can hold a token, so keep it out of logs. Its Settings
// can be changed and given to [Outbox.UpdateEndpoint].
type Endpoint struct {
	ID string
	Settings
	HeaderNames []string
	Disabled    DisabledReason // Disabled is empty while the endpoint is enabled.
	Health      deliver.Health
	// PreviousSecretExpires is when the secret before the current one stops signing, or zero if it has stopped.
	PreviousSecretExpires time.Time
	Created               time.Time
}

// A DisabledReason says why an endpoint gets no messages.
type DisabledReason string

// The reasons, as they are stored.
const (
	// DisabledGone means that the endpoint responded 410.
	DisabledGone DisabledReason = "gone"
	// DisabledFailing means that the endpoint kept failing for as long as Config.DisableAfter allows.
	DisabledFailing DisabledReason = "failing"
	// DisabledRequested means that [Outbox.Disable] was called.
	DisabledRequested DisabledReason = "requested"
	// DisabledUnverified means that the endpoint has yet to pass [Outbox.VerifyEndpoint].
	DisabledUnverified DisabledReason = "unverified"
)

// CreateEndpoint checks and stores an endpoint. It returns the key for the receiver, which is the shared secret
// or the public half of an Ed25519 pair.
func (o *Outbox) CreateEndpoint(ctx context.Context, account string, s Settings) (Endpoint, stdwebhook.Secret, error) {
	e := &endpointRow{account: account, Endpoint: Endpoint{ID: o.config.NewEndpointID(), Created: o.now()}}
	secret, err := o.giveFirstKey(e, s)
	if err == nil {
		err = o.checkSettings(ctx, account, &s)
	}
	if err == nil {
		err = o.apply(e, s)
	}
	if err == nil {
		err = o.insertEndpoint(ctx, e)
	}
	if err != nil {
		return Endpoint{}, stdwebhook.Secret{}, err
	}
	return o.view(e), receiversKey(secret), nil
}

func (o *Outbox) insertEndpoint(ctx context.Context, e *endpointRow) error {
	return o.db.transact(ctx, func(tx session) error {
		if err := tx.lock(ctx, "account "+e.account); err != nil {
			return err
		}
		n, err := queryOne(ctx, tx, scanValue[int], `SELECT COUNT(*) FROM webhook_endpoints WHERE account = $1`,
			e.account)
		if err != nil {
			return err
		}
		if n >= o.config.MaxEndpoints {
			return fmt.Errorf("%w: the limit is %d", ErrTooManyEndpoints, o.config.MaxEndpoints)
		}
		return e.insert(ctx, tx)
	})
}

// UpdateEndpoint replaces an endpoint's settings, for unsent messages too. If the endpoint has headers, a new URL
// needs s.Headers, since whoever chose that URL would otherwise learn their values.
func (o *Outbox) UpdateEndpoint(ctx context.Context, account, id string, s Settings) (updated Endpoint, err error) {
	if s.Secret.Fingerprint() != "" {
		return Endpoint{}, invalid("a secret can be imported only when an endpoint is created")
	}
	if _, err := o.db.loadEndpoint(ctx, account, id); err != nil {
		return Endpoint{}, err
	}
	if err := o.checkSettings(ctx, account, &s); err != nil {
		return Endpoint{}, err
	}
	err = o.changeEndpoint(ctx, account, id, func(tx session, e *endpointRow) error {
		oldSpan := o.rateOf(e).Per
		if err := o.apply(e, s); err != nil {
			return err
		}
		// The attempts already made count against a new rate too, for its span.
		if shift := o.rateOf(e).Per - oldSpan; shift != 0 {
			err := tx.do(ctx, `UPDATE webhook_rate_uses SET expires_at = expires_at + $2 WHERE bucket = $1`,
				deliveriesBucket(id), shift.Microseconds())
			if err != nil {
				return err
			}
		}
		updated = o.view(e)
		if err := e.save(ctx, tx); err != nil {
			return err
		}
		return o.wake(ctx, tx, id)
	})
	if err != nil {
		return Endpoint{}, err
	}
	return updated, nil
}

// apply puts checked settings in e. It opens nothing sealed, so it still works after a master secret is lost.
func (o *Outbox) apply(e *endpointRow, s Settings) error {
	moved := s.URL != e.URL
	switch {
	case s.Ed25519 && !e.Ed25519:
		return invalid("an endpoint's kind of key cannot change; create another endpoint")
	case s.V1a && (!e.Ed25519 || !trait.IsStandard(o.config.Scheme)):
		return invalid("V1a needs an Ed25519 key and the standard or svix scheme")
	case s.Verify && !trait.IsStandard(o.config.Scheme):
		return errCannotVerify
	case s.Headers == nil && moved && len(e.HeaderNames) > 0:
		return invalid("with a new URL, give the headers again, or an empty map to remove them")
	case s.Headers != nil:
		if err := o.sealHeaders(e, s.Headers); err != nil {
			return err
		}
	}
	if moved {
		e.Health, e.slowdowns = deliver.Health{}, 0
	}
	// Only an overloaded endpoint asked for its pause. The next turn finds out whether any other still applies.
	if now := o.now(); e.pausedUntil.After(now) && (moved || e.pauseReason != WaitSlowed) {
		e.pausedUntil = now
	}
	e.unverified = s.Verify && (e.unverified || moved || !e.Verify)
	if e.unverified && e.Disabled == "" {
		e.Disabled = DisabledUnverified
	} else if !e.unverified && e.Disabled == DisabledUnverified {
		e.enable()
	}
	s.Headers, s.Secret, s.Ed25519 = nil, stdwebhook.Secret{}, e.Ed25519
	e.Settings = s
	return nil
}

const maxEventTypes = 100

// checkSettings checks s and replaces its parts with tidy copies. It looks up a name, so it runs outside any
// transaction, and a save that the lookup then refuses still counts against the quota.
func (o *Outbox) checkSettings(ctx context.Context, account string, s *Settings) error {
	s.URL, s.EventTypes = strings.TrimSpace(s.URL), slices.Clone(s.EventTypes)
	s.Schedule.Waits = slices.Clone(s.Schedule.Waits)
	if len(s.EventTypes) > maxEventTypes {
		return invalid("the filter holds more than %d event types", maxEventTypes)
	}
	for i, eventType := range s.EventTypes {
		s.EventTypes[i] = strings.TrimSpace(eventType)
		if err := checkFilter(s.EventTypes[i]); err != nil {
			return err
		}
	}
	if err := errors.Join(checkAccount(account), checkText("the URL", s.URL, maxURLBytes)); err != nil {
		return err
	}
	// The receiver would check the signature against another text.
	if trait.SignsURL(o.config.Scheme) && strings.Contains(s.URL, " ") {
		return invalid("the URL has a space; write it as %%20")
	}
	if err := s.Schedule.Check(); err != nil {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	if err := s.Rate.check(); err != nil && s.Rate != (Rate{}) {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	if given := s.Headers; given != nil {
		s.Headers = http.Header{}
		for name, values := range given {
			name = http.CanonicalHeaderKey(name)
			s.Headers[name] = append(s.Headers[name], values...)
		}
	}
	err := o.db.transact(ctx, func(tx session) error { return o.spend(ctx, tx, quotaSaves, account, o.config.Saves) })
	if err != nil {
		return err
	}
	return o.client.CheckEndpoint(ctx, deliver.Endpoint{URL: s.URL, Signer: o.checker, Headers: s.Headers})
}

// checkFilter refuses a pattern that would silently match nothing.
func checkFilter(eventType string) error {
	if err := checkText("an event type", eventType, maxNameBytes); err != nil {
		return err
	}
	if eventType == ".*" || eventType != "*" && strings.Contains(strings.TrimSuffix(eventType, ".*"), "*") {
		return invalid(`the filter %q has a misplaced *; it may stand alone, or after a name as in "invoice.*"`,
			eventType)
	}
	return nil
}

// Endpoint returns one of the account's endpoints.
func (o *Outbox) Endpoint(ctx context.Context, account, id string) (Endpoint, error) {
	e, err := o.db.loadEndpoint(ctx, account, id)
	if err != nil {
		return Endpoint{}, err
	}
	return o.view(&e), nil
}

// Endpoints returns the account's endpoints, oldest first.
func (o *Outbox) Endpoints(ctx context.Context, account string) (all []Endpoint, err error) {
	if err := checkAccount(account); err != nil {
		return nil, err
	}
	rows, err := queryAll(ctx, o.db.session, scanEndpoint, selectEndpoints+`WHERE account = $1 ORDER BY seq`, account)
	for i := range rows {
		all = append(all, o.view(&rows[i]))
	}
	return all, err
}

// DeleteEndpoint erases an endpoint and its secrets. Its unsent messages fail, and its log stays. As with
// [Outbox.Disable], a long backlog is failed afterwards in batches, which a started instance finishes after an error.
func (o *Outbox) DeleteEndpoint(ctx context.Context, account, id string) error {
	if err := o.changeEndpoint(ctx, account, id, o.deleteRow(ctx)); err != nil {
		return err
	}
	return errors.Join(o.failUnwanted(ctx, id, atOnce), o.deleteRates(ctx, id))
}

// deleteRow leaves a wakeup, by which the sweep finds the endpoint's messages if nobody else has failed them.
func (o *Outbox) deleteRow(ctx context.Context) func(session, *endpointRow) error {
	return func(tx session, e *endpointRow) error {
		if err := tx.do(ctx, `DELETE FROM webhook_endpoints WHERE id = $1`, e.ID); err != nil {
			return err
		}
		return o.wake(ctx, tx, e.ID)
	}
}

func (o *Outbox) deleteRates(ctx context.Context, id string) error {
	return o.deleteAll(ctx, "webhook_rate_uses", `bucket IN ($1, $2, $3, $4, $5)`, deliveriesBucket(id),
		bucketOf(quotaPings, id), bucketOf(quotaVerifications, id), bucketOf(quotaRotations, id),
		bucketOf(quotaReplacements, id))
}

// Disable stops sending to an endpoint. Its unsent messages fail, as do those published while it is disabled, so
// that [Outbox.Recover] can send them later.
//
// The endpoint is disabled first, and its messages are then failed in batches. If ctx ends during those, the endpoint
// stays disabled and a started instance fails the rest.
func (o *Outbox) Disable(ctx context.Context, account, id string) error {
	err := o.changeEndpoint(ctx, account, id, func(tx session, e *endpointRow) error {
		if e.Disabled != "" && e.Disabled != DisabledUnverified {
			return nil
		}
		e.Disabled, e.pausedUntil = DisabledRequested, time.Time{}
		if err := e.save(ctx, tx); err != nil {
			return err
		}
		return o.wake(ctx, tx, id)
	})
	if err != nil {
		return err
	}
	return o.failUnwanted(ctx, id, atOnce)
}

// Enable resumes sending and forgets past failures. It counts as a save, and resends nothing: if a long backlog is
// still being failed, it finishes that first, and after an error can be called again. An endpoint that has yet to
// pass [Outbox.VerifyEndpoint] gives [ErrUnverified].
func (o *Outbox) Enable(ctx context.Context, account, id string) error {
	if err := checkIDs(account, id); err != nil {
		return err
	}
	at := &lineCursor{endpointID: id}
	return o.inBatches(ctx, atOnce, func(tx session) (more bool, err error) {
		e, err := tx.lockEndpoint(ctx, account, id)
		switch {
		case err != nil || e.Disabled == "":
			return false, err
		case e.unverified:
			return false, ErrUnverified
		}
		if more, err := o.failDisabled(ctx, tx, at); more || err != nil {
			return more, err
		}
		if err := o.spend(ctx, tx, quotaSaves, account, o.config.Saves); err != nil {
			return false, err
		}
		e.enable()
		return false, e.save(ctx, tx)
	})
}
