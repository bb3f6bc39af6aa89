package capture

import (
	"cmp"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// isLambda reports whether v is an event from API Gateway, a function URL or an Application Load Balancer. A
// handler's response also has headers and a body, but no method or context.
func isLambda(v value) bool {
	return (v.get("headers").kind == object || v.get("multiValueHeaders").kind == object) &&
		(v.get("httpMethod").kind == quoted || v.get("rawPath").kind == quoted || v.get("requestContext").kind >= list)
}

// unwrapLogRecord returns the event in a record of Lambda's JSON log format or of a structured logger, where it is
// an object or the text of one. It returns any other value as it is.
func unwrapLogRecord(record value) value {
	if record.get("level").kind == absent {
		return record
	}
	for _, key := range []string{"message", "event"} {
		v, err := record.get(key), error(nil)
		if at := strings.IndexByte(v.text, '{'); v.kind == quoted && v.damage == nil && at >= 0 {
			v, err = (&parser{rest: v.text[at:]}).value(0)
		}
		if err == nil && isLambda(v) {
			return v
		}
	}
	return record
}

func readLambda(event value) entry {
	context := event.get("requestContext")
	// Only multiValueHeaders keeps a header that came twice, but console.log prints its lists as [Array].
	headers := event.get("multiValueHeaders")
	if fields, _ := headerFields(headers); len(fields) == 0 && event.get("headers").kind == object {
		headers = event.get("headers")
	}
	// The context's path is the one that has the stage in it.
	target := cmp.Or(event.get("rawPath").text, context.get("path").text, event.get("path").text)
	if query := lambdaQuery(event); query != "" {
		target += "?" + query
	}
	e := newEntry("a Lambda event", cmp.Or(event.get("httpMethod").text, context.get("http", "method").text), target,
		headers, event.get("body"), strings.EqualFold(event.get("isBase64Encoded").text, "true"))
	epoch := cmp.Or(context.get("timeEpoch").text, context.get("requestTimeEpoch").text)
	if milliseconds, err := strconv.ParseInt(epoch, 10, 64); err == nil && milliseconds > 0 {
		e.Time = time.UnixMilli(milliseconds)
	}
	return e
}

// lambdaQuery returns the query. Only version 2 keeps its exact text.
func lambdaQuery(event value) string {
	if raw := event.get("rawQueryString"); raw.kind == quoted {
		return raw.text
	}
	parameters, _ := headerFields(event.get("multiValueQueryStringParameters"))
	if len(parameters) == 0 {
		parameters, _ = headerFields(event.get("queryStringParameters"))
	}
	encoded := event.get("requestContext", "elb").kind != absent // A load balancer does not decode them.
	var query strings.Builder
	for _, p := range parameters {
		if !encoded {
			p = field{url.QueryEscape(p.name), url.QueryEscape(p.value)}
		}
		query.WriteString("&" + p.name + "=" + p.value)
	}
	return strings.TrimPrefix(query.String(), "&")
}
