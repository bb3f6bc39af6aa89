package providers

import (
	"slices"
	"strings"

	"github.com/stdwebhook/stdwebhook/internal/fault"
	"github.com/stdwebhook/stdwebhook/internal/paste"
)

// notSecrets holds, by provider, how the API keys and ids start that a dashboard shows near the signing secret.
// Where a secret is text, these would make a verifier that refuses every request.
var notSecrets = map[string]string{
	"github":   "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ Iv1. Iv23",
	"paddle":   "pdl_live_apikey_ pdl_sdbx_apikey_ ntfset_",
	"paystack": "pk_live_ pk_test_",
	"polar":    "polar_oat_ polar_pat_",
	"razorpay": "rzp_live_ rzp_test_",
	"shopify":  "shpat_ shpca_ shppa_ shpua_",
	"slack":    "xoxb- xoxp- xoxe xapp-",
	"stripe":   "sk_live_ sk_test_ sk_org_ pk_live_ pk_test_ rk_live_ rk_test_ we_ ed_ acct_ ca_ evt_",
}

// checkSecrets refuses the mistakes that ParseKeys must let pass, since any text can be a key. An encoded key needs
// no such check: its parser removes quotes, and refuses another credential.
func (p Provider) checkSecrets(secrets string) error {
	if !p.Scheme().NeedsRawKey() && p.def.parseKeys == nil {
		return nil
	}
	prefixes := append(strings.Fields(notSecrets[p.Name()]), "https://", "http://")
	errQuoted := fault.InvalidSecret.Because("it is in quotes, which would become part of the key", "remove them")
	if isQuoted(secrets) {
		return errQuoted
	}
	for number, line := range paste.Lines(secrets) {
		startsWith := func(prefix string) bool { return strings.HasPrefix(paste.Unwrap(line), prefix) }
		switch {
		case isQuoted(line):
			return atLine(errQuoted, number)
		case slices.ContainsFunc(prefixes, startsWith):
			return atLine(fault.InvalidSecret.Because("it looks like an API key, an id or a URL, not a signing secret",
				"copy the signing secret from the webhook's settings at the sender"), number)
		}
	}
	return nil
}

func isQuoted(text string) bool { return paste.Unwrap(text) != strings.TrimFunc(text, paste.IsBlank) }
