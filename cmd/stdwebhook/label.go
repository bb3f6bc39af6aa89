package main

import (
	"fmt"

	"github.com/stdwebhook/stdwebhook/internal/layout"
)

func (k *keyFlags) layout() layout.Layout { return layout.Of(k.provider.Name()) }

// labelAsPing gives requests the type ping, if the provider puts the type in a header and --header has none.
// A body of the user's own is unlikely to be a ping, so that gets a note.
func (p *poster) labelAsPing(t *terminal, keys *keyFlags, ownBody bool) {
	l := keys.layout()
	if _, given := keys.provider.EventType(p.header, nil); given || l.TypeHeader == "" {
		return
	}
	l.SetType(p.base, "ping")
	if ownBody {
		t.note(fmt.Sprintf("stdwebhook: sending the event with the type ping; for another, pass --header '%s: TYPE'",
			l.TypeHeader))
	}
}
