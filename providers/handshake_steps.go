package providers

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/stdwebhook/stdwebhook/internal/handshake"
	"github.com/stdwebhook/stdwebhook/internal/handshake/signingkey"
)

const (
	// maxEcho bounds both the text that is echoed and the body of an unsigned ping.
	maxEcho = 1024

	plainText = "text/plain; charset=utf-8"
	jsonText  = "application/json"
)

var (
	slackHandshake       = withoutOptions(handshake.Rules{Unsigned: slackUnsigned, Signed: slackSigned})
	twitchHandshake      = withoutOptions(handshake.Rules{Signed: twitchSigned})
	dropboxHandshake     = withoutOptions(handshake.Rules{Unsigned: dropboxUnsigned})
	intercomHandshake    = withoutOptions(handshake.Rules{Unsigned: intercomUnsigned})
	wooCommerceHandshake = withoutOptions(handshake.Rules{Unsigned: wooCommerceUnsigned})
	xeroHandshake        = withoutOptions(handshake.Rules{Signed: xeroSigned, Needs401: true, Bodiless: true})
	zoomHandshake        = withoutOptions(handshake.Rules{Signed: zoomSigned, NeedsKey: true})
	supabaseHandshake    = withoutOptions(handshake.Rules{Needs204: true})
	metaHandshake        = handshakeSpec{metaOption, metaRules, &handshake.Rules{Unsigned: metaWithoutToken}}
	discordHandshake     = handshakeSpec{discordOption, discordRules, &discordEitherKind}

	asanaHandshake = deliversKey("echo X-Hook-Secret from a handler of your own while you create the webhook, " +
		"and take the key from the response to that call")
	notionHandshake = deliversKey("show the verification_token to an operator from a handler of your own, " +
		"and use it as the secret once Notion has accepted it")
)

func withoutOptions(rules handshake.Rules) handshakeSpec {
	return handshakeSpec{rules: func(HandshakeOption) (handshake.Rules, error) { return rules, nil }}
}

// deliversKey leaves Config with no handshake, so that the request with the key is refused like any that is unsigned.
func deliversKey(fix string) handshakeSpec {
	return handshakeSpec{unaided: &handshake.Rules{}, rules: func(HandshakeOption) (handshake.Rules, error) {
		return handshake.Rules{}, errors.New("its handshake delivers the signing key and cannot be verified, " +
			"so anyone could set the key; " + fix)
	}}
}

func slackUnsigned(r handshake.Request) (*handshake.Response, error) {
	return emptyResponseIf(isSSLCheck(peek(r.Request))), nil
}

func slackSigned(r handshake.Request) (*handshake.Response, error) {
	fields := objectOf(r.Message.Body)
	if fields.text("type") != "url_verification" {
		return emptyResponseIf(isSSLCheck(r.Message.Body)), nil
	}
	challenge := fields.text("challenge")
	if err := checkEcho(challenge); err != nil {
		return nil, err
	}
	return jsonResponse(map[string]string{"challenge": challenge})
}

// isSSLCheck allows no field but the check's own two. A user can type "&ssl_check=1&" into a message, and the JSON
// event that holds it then parses as a form with that field.
func isSSLCheck(body []byte) bool {
	if len(body) > maxEcho {
		return false
	}
	form, err := url.ParseQuery(string(body))
	form.Del("token")
	return err == nil && len(form) == 1 && form.Get("ssl_check") == "1"
}

// twitchSigned ignores Twitch-Eventsub-Message-Type, which whoever replays a request can change either way.
func twitchSigned(r handshake.Request) (*handshake.Response, error) {
	fields := objectOf(r.Message.Body)
	if fields["challenge"] == nil || fields["event"] != nil || fields["events"] != nil {
		return nil, nil
	}
	return echo(fields.text("challenge"))
}

func dropboxUnsigned(r handshake.Request) (*handshake.Response, error) {
	query := r.URL.Query()
	if r.Method != http.MethodGet || !query.Has("challenge") {
		return nil, nil
	}
	return echo(query.Get("challenge"))
}

func intercomUnsigned(r handshake.Request) (*handshake.Response, error) {
	return emptyResponseIf(r.Method == http.MethodHead), nil
}

var wooCommercePing = regexp.MustCompile(`^webhook_id=[0-9]+$`)

func wooCommerceUnsigned(r handshake.Request) (*handshake.Response, error) {
	return emptyResponseIf(wooCommercePing.Match(peek(r.Request))), nil
}

func xeroSigned(r handshake.Request) (*handshake.Response, error) {
	var events []json.RawMessage
	err := json.Unmarshal(objectOf(r.Message.Body)["events"], &events)
	return emptyResponseIf(err == nil && events != nil && len(events) == 0), nil
}

func discordRules(o HandshakeOption) (handshake.Rules, error) {
	if o.interactions {
		return handshake.Rules{Signed: discordPing(true, false), Needs401: true}, nil
	}
	return handshake.Rules{Signed: discordPing(false, true), Needs401: true, Needs204: true}, nil
}

// discordEitherKind tells the pings apart by the body. Its 204 suits both, as an interaction writes its own response.
var discordEitherKind = handshake.Rules{Signed: discordPing(true, true), Needs401: true, Needs204: true}

func discordPing(interactions, events bool) handshake.Step {
	return func(r handshake.Request) (*handshake.Response, error) {
		switch fields := objectOf(r.Message.Body); {
		case events && string(fields["type"]) == "0":
			return &handshake.Response{Status: http.StatusNoContent, ContentType: jsonText}, nil
		// Only a Webhook Event has "event", so choosing the wrong option does not lose one.
		case interactions && string(fields["type"]) == "1" && fields["event"] == nil:
			return &handshake.Response{Status: http.StatusOK, ContentType: jsonText, Body: `{"type":1}`}, nil
		}
		return nil, nil
	}
}

func isMetaCheck(r handshake.Request) bool {
	return r.Verifier != nil && r.Method == http.MethodGet && r.URL.Query().Get("hub.mode") == "subscribe"
}

func metaWithoutToken(r handshake.Request) (*handshake.Response, error) {
	if !isMetaCheck(r) {
		return nil, nil
	}
	return nil, invalidHandshake("Meta's check needs the verify token; " +
		"pass providers.WithHandshake(providers.WithMetaVerifyToken(token))")
}

func metaRules(o HandshakeOption) (handshake.Rules, error) {
	if o.blankToken {
		return handshake.Rules{}, errors.New("the verify token is empty; pass the one from Meta's dashboard")
	}
	return handshake.Rules{Unsigned: func(r handshake.Request) (*handshake.Response, error) {
		if !isMetaCheck(r) {
			return nil, nil
		}
		query := r.URL.Query()
		token, err := o.token(r.Context(), r.Scope)
		if err != nil {
			return nil, fmt.Errorf("providers: getting Meta's verify token: %w", err)
		}
		if token = strings.TrimSpace(token); token == "" {
			return nil, invalidHandshake("the endpoint's verify token is empty")
		}
		// Comparing hashes hides the token's length too.
		want := sha256.Sum256([]byte(token))
		got := sha256.Sum256([]byte(strings.TrimSpace(query.Get("hub.verify_token"))))
		if subtle.ConstantTimeCompare(want[:], got[:]) != 1 {
			return nil, invalidHandshake("hub.verify_token is not the endpoint's verify token")
		}
		return echo(query.Get("hub.challenge"))
	}}, nil
}

// zoomToken matches base64, in which Zoom writes its tokens. The response is the token's HMAC under the signing
// key, so a token such as "v0:1790000000:{...}" would yield the signature of an event. Base64 has no colon.
var zoomToken = regexp.MustCompile(`^[A-Za-z0-9+/=_-]{1,256}$`)

func zoomSigned(r handshake.Request) (*handshake.Response, error) {
	fields := objectOf(r.Message.Body)
	if fields.text("event") != "endpoint.url_validation" {
		return nil, nil
	}
	token := objectOf(fields["payload"]).text("plainToken")
	if !zoomToken.MatchString(token) {
		return nil, invalidHandshake("plainToken is not 1 to 256 characters of base64, so it is unsafe to sign")
	}
	key := signingkey.Find(r.Verifier, r.Message.KeyFingerprint)
	if key == nil {
		return nil, errors.New("providers: SetKeys has just removed the key that signed Zoom's handshake")
	}
	mac := hmac.New(sha256.New, []byte(key.Reveal()))
	mac.Write([]byte(token))
	return jsonResponse(map[string]string{"plainToken": token, "encryptedToken": hex.EncodeToString(mac.Sum(nil))})
}

func emptyResponseIf(isHandshake bool) *handshake.Response {
	if !isHandshake {
		return nil
	}
	return &handshake.Response{Status: http.StatusOK, ContentType: plainText}
}

func echo(challenge string) (*handshake.Response, error) {
	if err := checkEcho(challenge); err != nil {
		return nil, err
	}
	return &handshake.Response{Status: http.StatusOK, ContentType: plainText, Body: challenge}, nil
}

func checkEcho(challenge string) error {
	if challenge == "" || len(challenge) > maxEcho {
		return invalidHandshake(fmt.Sprintf("the challenge is not a string of 1 to %d bytes", maxEcho))
	}
	return nil
}

func jsonResponse(fields map[string]string) (*handshake.Response, error) {
	body, err := json.Marshal(fields)
	return &handshake.Response{Status: http.StatusOK, ContentType: jsonText, Body: string(body)}, err
}

// An object is a JSON object whose names match only in their own case.
type object map[string]json.RawMessage

// objectOf returns nil for anything but a JSON object.
func objectOf(text []byte) (fields object) {
	if json.Unmarshal(text, &fields) != nil {
		return nil
	}
	return fields
}

// text returns a field that is a string, or else "".
func (o object) text(name string) (text string) {
	_ = json.Unmarshal(o[name], &text)
	return text
}

// peek returns the body of a POST if it is short enough for a ping, and leaves it readable from its start.
func peek(r *http.Request) []byte {
	if r.Method != http.MethodPost || r.Body == nil || r.ContentLength > maxEcho {
		return nil
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, maxEcho+1))
	r.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(body), r.Body), r.Body}
	if err != nil || len(body) > maxEcho {
		return nil
	}
	return body
}
