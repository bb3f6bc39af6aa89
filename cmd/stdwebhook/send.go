package main

import (
	"context"
	"flag"
	"fmt"
	"net/http"
)

var sendCommand = command{
	name: "send", operands: "URL [FILE]", minArgs: 1, maxArgs: 2,
	summary: "Post a signed event, and show the answer",
	help: `The event is FILE, or what is piped in, or else a ping. A redirect is not followed.

Example:
  stdwebhook send http://localhost:3000/webhooks event.json`,
	setup: func(flags *flag.FlagSet) action {
		keys, id, p := addKeyFlags(flags), addIDFlag(flags), addPostFlags(flags)
		return func(ctx context.Context, t *terminal, args []string) error {
			if err := p.aim(args[0]); err != nil {
				return err
			}
			signer, err := keys.signer(t)
			if err != nil {
				return err
			}
			body, err := eventToSend(t, args[1:])
			if err != nil {
				return err
			}
			h := http.Header{}
			if err := signer.Sign(h, *id, body); err != nil {
				return err
			}
			idName, _, _ := signer.Scheme().Headers()
			return printDelivery(t, h.Get(idName), p.post(ctx, h, body))
		}
	},
}

func eventToSend(t *terminal, args []string) (body []byte, err error) {
	if len(args) > 0 {
		return t.read(args[0], maxBody)
	}
	if !t.interactive() {
		t.note("reading the event from standard input")
		if body, err = t.read("-", maxBody); err != nil || len(body) > 0 {
			return body, err
		}
	}
	t.note("no event was given, so sending a ping")
	return ping(), nil
}

func printDelivery(t *terminal, id string, a answer) error {
	delivered := a.Status/100 == 2
	switch {
	case t.json:
		t.printJSON(struct {
			Delivered bool   `json:"delivered"`
			ID        string `json:"id,omitempty"`
			answer
		}{delivered, id, a})
	case a.Error != "":
		t.print("not delivered: " + a.Error)
	default:
		line := fmt.Sprintf("delivered: %d %s in %d ms", a.Status, http.StatusText(a.Status), a.Milliseconds)
		if !delivered {
			line = "not " + line
		}
		if id != "" {
			line += ", id " + id
		}
		if a.Status/100 == 3 {
			line += "; senders do not follow the redirect to " + a.Location
		}
		t.print(line)
		t.printBody([]byte(a.Body))
	}
	if !delivered {
		return errFailed
	}
	return nil
}
