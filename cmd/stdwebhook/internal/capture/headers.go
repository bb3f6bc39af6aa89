package capture

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

var errNotHeaders = errors.New("the list is not of headers: it must hold pairs, objects with a name and a value, " +
	"or names and values in turn")

// headerFields reads headers from an object of strings or lists, a list of pairs, a list of objects with a name
// and a value, or Node's rawHeaders.
func headerFields(v value) (fields []field, err error) {
	named := v.items
	if v.kind == list {
		if named, err = nameItems(v.items); err != nil {
			return nil, err
		}
	}
	var nested error
	size := 0
	for _, item := range named {
		values := item.items
		if item.kind != list {
			values = []value{item}
		}
		for _, one := range values {
			if size += len(item.key) + len(one.text); size > MaxHeaderBytes {
				return nil, errLargeHeaders
			}
			switch {
			case one.kind == absent:
			// Node prints [Array] in place of a list that is nested too deep.
			case one.kind >= list, one.kind == word && one.text == "Array":
				if nested == nil {
					nested = fmt.Errorf("the value of %.32q is not text, so this is not a set of headers", item.key)
				}
			default:
				fields = append(fields, field{item.key, one.text})
			}
		}
	}
	if nested != nil && !isCGI(fields) { // A server's variables may hold anything.
		return nil, nested
	}
	return fields, nil
}

// nameItems gives a list of headers the shape of an object's items.
func nameItems(items []value) (named []value, err error) {
	for i := 0; i < len(items); i++ {
		var name, text value
		switch item := items[i]; {
		case item.kind == object:
			name, text = item.get("name"), item.get("value")
			if name.kind == absent {
				name = item.get("key")
			}
		case item.kind == list && len(item.items) == 2:
			name, text = item.items[0], item.items[1]
		case item.kind == quoted && i+1 < len(items):
			name, text = item, items[i+1]
			i++
		}
		if name.kind != quoted {
			return nil, errNotHeaders
		}
		text.key = name.text
		named = append(named, text)
	}
	return named, nil
}

// hasWebhookHeader reports whether a name is one that headers have and a body is unlikely to.
func hasWebhookHeader(fields []field) bool {
	return slices.ContainsFunc(fields, func(f field) bool {
		name := strings.ToLower(f.name)
		return name == "content-type" || name == "user-agent" || signingName.MatchString(name)
	})
}
