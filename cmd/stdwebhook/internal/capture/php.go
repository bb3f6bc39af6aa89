package capture

import (
	"errors"
	"regexp"
	"strings"
)

var (
	phpStart = regexp.MustCompile(`^(Array\s*\(|array\(\d+\)\s*\{)`)
	// printRKey matches anywhere in a line, since a browser shows print_r's output on one line.
	printRKey  = regexp.MustCompile(`\s\[([\w.-]+)\] =>`)
	varDumpKey = regexp.MustCompile(`\["([\w.-]+)"\]=>\s*(?:string\(\d+\) |int)`)
)

// readPHP reads $_SERVER or getallheaders() as print_r or var_dump prints it.
func readPHP(text string) (Request, error) {
	if len(text) > MaxHeaderBytes {
		return Request{}, errLargeHeaders
	}
	key, closer, dumped := printRKey, ")", text[0] == 'a'
	if dumped {
		key, closer = varDumpKey, "}"
	}
	text, closed := strings.CutSuffix(strings.TrimRight(text, space), closer)
	keys := key.FindAllStringSubmatchIndex(text, -1)
	if !closed || len(keys) == 0 {
		return Request{}, errors.New("the PHP array is empty or cut short, or other text follows it")
	}
	var fields []field
	for i, at := range keys {
		end := len(text)
		if i+1 < len(keys) {
			end = keys[i+1][0]
		}
		value, _, _ := strings.Cut(text[at[1]:end], "\n")
		if value = strings.Trim(value, space); dumped && len(value) >= 2 {
			value = value[1 : len(value)-1] // These are a string's quotes or an int's parentheses.
		}
		fields = append(fields, field{text[at[2]:at[3]], value})
	}
	return newRequest("", "", fields)
}
