package providers

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/stdwebhook/stdwebhook/internal/layout"
	"github.com/stdwebhook/stdwebhook/internal/wire"
)

// unsignedKey returns a key for an event whose id or type is not signed. The body's hash is part of it, so that a
// changed copy of one event cannot stand in for another. It has 73 bytes, and is a stored format.
func unsignedKey(body []byte, parts ...string) string {
	bodyHash := sha256.Sum256(body)
	h := sha256.New()
	h.Write(bodyHash[:])
	for _, part := range parts {
		_, _ = fmt.Fprintf(h, "%d:%s", len(part), part) // A hash never fails.
	}
	return fmt.Sprintf("unsigned:%x", h.Sum(nil))
}

// contentKey returns the hash of an event that holds its own time, less the member named changing, if it has one.
// It is a stored format.
func contentKey(event []byte, changing string) string {
	if changing != "" {
		whole := event
		_ = eachMember(whole, func(m member) error { // What is not an object is hashed whole.
			if m.name == changing && len(event) == len(whole) {
				event = slices.Concat(whole[:m.start], whole[m.end:])
			}
			return nil
		})
	}
	return fmt.Sprintf("content:%x", sha256.Sum256(event))
}

// freshKey is for a request that lacks what its provider's key is made of. It matches no other, so the event is
// handled each time that it comes, where an empty key would have it refused each time.
func freshKey() string { return "once:" + rand.Text() }

// A keyRule identifies a verified request.
type keyRule interface {
	of(p Provider, h http.Header, body []byte) string
}

// A deliveryKey is the unsigned id in the provider's delivery header, with the event's type and the body's hash.
type deliveryKey struct {
	otherID string   // otherID is a second name of that header, if it has one.
	also    []string // also names further headers that a handler acts on.
}

func (k deliveryKey) of(p Provider, h http.Header, body []byte) string {
	id := soleValue(h, []string{layout.Of(p.Name()).DeliveryHeader, k.otherID})
	if id == "" {
		return freshKey()
	}
	parts := []string{id, allLines(h, p.def.typeHeaders...)}
	for _, name := range k.also {
		parts = append(parts, allLines(h, name))
	}
	return unsignedKey(body, parts...)
}

// allLines joins the distinct lines of the named headers, whose names match in any case. It keeps an empty line,
// since a handler may read any one of them.
func allLines(h http.Header, names ...string) string {
	var all []string
	for held, lines := range h {
		if slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(held, name) }) {
			all = append(all, lines...)
		}
	}
	slices.Sort(all)
	return strings.Join(slices.Compact(all), "\n")
}

// A datedKey is the hash of a body that holds the event's time in the field date, less the field changing.
type datedKey struct {
	date     jsonPath
	changing string
}

func (k datedKey) of(_ Provider, _ http.Header, body []byte) string {
	if k.date.find(body) == "" {
		return freshKey()
	}
	return contentKey(body, k.changing)
}

// A zendeskKey is the signed id of a subscribed event. The customer writes any other body, where id may be a ticket's.
type zendeskKey struct{}

func (zendeskKey) of(p Provider, h http.Header, body []byte) string {
	id := jsonPath("id").find(body)
	if id == "" || len(id) > wire.MaxIDBytes || objectOf(body)["zendesk_event_version"] == nil {
		return deliveryKey{}.of(p, h, body)
	}
	return id
}

// A noRequestKey is for a provider whose events have keys and whose requests do not. It serves an event with no id.
type noRequestKey struct{}

func (noRequestKey) of(Provider, http.Header, []byte) string { return freshKey() }
