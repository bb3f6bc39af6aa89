package providers

import (
	"strings"

	"github.com/stdwebhook/stdwebhook/internal/fault"
	"github.com/stdwebhook/stdwebhook/internal/guess"
	"github.com/stdwebhook/stdwebhook/internal/paste"
)

// checkSecrets refuses the mistakes that ParseKeys must let pass, since any text can be a key. An encoded key needs
// no such check: its parser removes quotes, and refuses another credential.
func (p Provider) checkSecrets(secrets string) error {
	if !p.Scheme().NeedsRawKey() && p.def.parseKeys == nil {
		return nil
	}
	errQuoted := fault.InvalidSecret.Because("it is in quotes, which would become part of the key", "remove them")
	if isQuoted(secrets) {
		return errQuoted
	}
	for number, line := range paste.Lines(secrets) {
		startsWith := func(prefix string) bool { return strings.HasPrefix(paste.Unwrap(line), prefix) }
		switch what := guess.Credential(p.Name(), startsWith); {
		case isQuoted(line):
			return atLine(errQuoted, number)
		case what != "":
			return atLine(fault.InvalidSecret.Because("it looks like "+what+", not a signing secret",
				guess.CopySigningSecret), number)
		}
	}
	return nil
}

func isQuoted(text string) bool { return paste.Unwrap(text) != strings.TrimFunc(text, paste.IsBlank) }
