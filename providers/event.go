package providers

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/stdwebhook/stdwebhook/internal/wire"
)

// A jsonPath names a field inside nested JSON objects, as "data.id" does. The name 0 is an array's only element.
type jsonPath string

// find returns the string at the path, or the number there as it was written, and otherwise "". It decodes into
// maps because a struct would also match a name in another case.
func (p jsonPath) find(body []byte) string {
	value := json.RawMessage(body)
	for name := range strings.SplitSeq(string(p), ".") {
		var elements []json.RawMessage
		if name == "0" && json.Unmarshal(value, &elements) == nil && len(elements) == 1 {
			value = elements[0]
		} else {
			value = objectOf(value)[name]
		}
	}
	var text string
	if json.Unmarshal(value, &text) == nil {
		// The decoder turns every malformed character into this one, which would make distinct ids equal.
		if strings.ContainsRune(text, utf8.RuneError) {
			return ""
		}
		return text
	}
	var number json.Number
	if json.Unmarshal(value, &number) != nil {
		return ""
	}
	return number.String()
}

// joinFields returns the values at the paths with dots between them, or "" if one is missing.
func joinFields(body []byte, paths []jsonPath) string {
	values := make([]string, len(paths))
	for i, path := range paths {
		if values[i] = path.find(body); values[i] == "" {
			return ""
		}
	}
	return strings.Join(values, ".")
}

// outerType is the type of a body that wraps no event, such as a Discord interaction or Slack's app_rate_limited.
func outerType(body []byte) string {
	if objectOf(body)["event"] != nil {
		return ""
	}
	return jsonPath("type").find(body)
}

// twitchType keeps a revocation, which names its subscription's type but holds no event, from reaching that
// type's handler as an empty event. It reads the body, since Twitch's type header is unsigned.
func twitchType(body []byte) string {
	fields := objectOf(body)
	status := objectOf(fields["subscription"]).text("status")
	if status == "" || status == "enabled" ||
		fields["event"] != nil || fields["events"] != nil || fields["challenge"] != nil {
		return ""
	}
	return "revocation"
}

// gitLabName is the type of the system and group events that have no object_kind.
func gitLabName(body []byte) string {
	fields := objectOf(body)
	if fields.text("object_kind") != "" {
		return ""
	}
	return fields.text("event_name")
}

// shopifyTopic is the topic in the body of one of Shopify's Events. The body of its other webhooks is a bare
// resource, in which a field of that name would not be the type.
func shopifyTopic(body []byte) string {
	fields := objectOf(body)
	if fields["action"] == nil || fields["handle"] == nil {
		return ""
	}
	return fields.text("topic")
}

// soleValue returns the value of the named headers, or "" if their lines disagree. A name matches in any case, since
// a gateway's map is often in lower case.
func soleValue(h http.Header, names []string) string {
	var sole string
	for held, lines := range h {
		named := func(name string) bool { return len(held) == len(name) && strings.EqualFold(held, name) }
		if !slices.ContainsFunc(names, named) {
			continue
		}
		for _, line := range lines {
			switch line = wire.Trim(line); {
			case sole == "":
				sole = line
			case line != "" && line != sole:
				return ""
			}
		}
	}
	return sole
}
