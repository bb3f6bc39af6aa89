package deliver

import (
	"fmt"
	"net/url"
	"strings"
	"unicode"

	"github.com/stdwebhook/stdwebhook/internal/wire"
)

const maxURLBytes = 4096

// parseURL reads a URL as a customer typed it, and returns it as it is sent.
func parseURL(rawURL string) (*url.URL, error) {
	if len(rawURL) > maxURLBytes {
		return nil, fmt.Errorf("%w: it is over %d bytes", ErrURL, maxURLBytes)
	}
	rawURL = strings.TrimSpace(rawURL)
	u, err := url.Parse(rawURL)
	sent, _, _ := strings.Cut(rawURL, "#")
	for _, r := range sent {
		if !isInvisible(r) {
			continue
		}
		broken := ErrURL
		if err == nil && strings.ContainsRune(u.Host, r) {
			broken = ErrHostName
		}
		return nil, fmt.Errorf("%w: it has the invisible character %U; type the URL again without it", broken, r)
	}
	if err != nil || strings.Contains(u.RawQuery, " ") { // The parser's error would quote the URL.
		return nil, fmt.Errorf("%w: check its port, and look for a space, a control character or a bad %% escape",
			ErrURL)
	}
	wire.EscapeURL(u)
	return u, nil
}

func isInvisible(r rune) bool {
	return (r < ' ' || r > '~') && unicode.In(r,
		unicode.Cc, unicode.Cf, unicode.Z, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}
