package capture

import (
	"errors"
	"strings"
)

func isListen(v value) bool {
	return v.get("body_base64").kind != absent && v.get("target").kind == quoted
}

// readListen reads a line that listen --json printed. Its verdict is ignored, and its timestamp is the signed one,
// not the time of capture.
func readListen(line value) entry {
	e := newEntry("a line from listen --json", line.get("method").text, line.get("target").text, line.get("headers"),
		line.get("body_base64"), true)
	problem := line.get("error").text
	if strings.HasPrefix(problem, "reading the body") || strings.HasPrefix(problem, "the body is over") {
		e.err = errors.New("listen could not read this request's body, so the line does not have it")
	}
	return e
}
