package capture

import (
	"cmp"
	"errors"
	"strconv"
	"time"
)

// readHAR reads the entries of an HTTP Archive.
func readHAR(log value) (entries []entry, err error) {
	if len(log.items) == 0 {
		return nil, errors.New("the HAR file has no requests")
	}
	if len(log.items) > maxRequests {
		return nil, errTooMany
	}
	for _, item := range log.items {
		request := item.get("request")
		post := request.get("postData")
		text := post.get("text")
		// HAR 1.2 defines an encoding only for responses, so tools differ in how they spell it here.
		isBase64 := cmp.Or(post.get("encoding").text, post.get("_encoding").text) == "base64"
		e := newEntry("a HAR file", request.get("method").text, request.get("url").text, request.get("headers"), text,
			isBase64)
		e.Time, _ = time.Parse(time.RFC3339, item.get("startedDateTime").text)
		size, _ := strconv.Atoi(request.get("bodySize").text)
		declared, _ := strconv.Atoi(e.Header.Get("Content-Length"))
		switch {
		case e.err != nil || text.text != "":
		case len(post.get("params").items) > 0:
			e.err = errors.New("the HAR file has the body only as parsed params, so the bytes that were signed are " +
				"lost; export it with a tool that keeps postData.text")
		case size > 0 || declared > 0:
			e.err = errors.New("the HAR file leaves out the request's body; export it again with content")
		}
		entries = append(entries, e)
	}
	return entries, nil
}
