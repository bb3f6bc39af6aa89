package flawed

import (
	"maps"
	"math"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
)

// A crash is the panic of a flaw that, in its own language, throws an exception which is not a refusal.
type crash struct{}

// narrowFlaws pass every case of standard-v1.json but those written for them.
var narrowFlaws = map[string]struct {
	plant    flaw
	caughtBy []string
}{
	"crash on a signature that is not ASCII": {
		crashesComparing(func(got, _ string) bool { return notASCII.MatchString(got) }),
		[]string{"list/non-ascii", "list/non-ascii-47-characters"},
	},
	"length checked in characters": {
		crashesComparing(func(got, want string) bool {
			return utf8.RuneCountInString(got) == len(want) && len(got) != len(want)
		}),
		[]string{"list/non-ascii-47-characters"},
	},
	"crash on a huge timestamp": {timestamp(crashOnOverflow), []string{"timestamp/400-digits"}},
	"absolute age overflows": {
		age(func(a int64) bool {
			if a < 0 {
				a = -a
			}
			return a <= tolerance
		}),
		[]string{"timestamp/age-overflows"},
	},
	"prefix stripped as characters": {
		func(v *verifier) {
			v.unprefixed = func(secret string) string { return strings.TrimLeft(secret, "_cehsw") }
		},
		[]string{"key/starts-like-prefix"},
	},
	"header searched for the entry": {
		searches(strings.Contains),
		[]string{"list/text-before", "list/text-after"},
	},
	"text before an entry ignored": {searches(strings.HasSuffix), []string{"list/text-before"}},
	"text after an entry ignored":  {searches(strings.HasPrefix), []string{"list/text-after"}},
	"start of the body trimmed":    {body(trimStart), []string{"body/leading-whitespace"}},
}

func allFlaws() map[string]flaw {
	all := maps.Clone(flaws)
	for name, narrow := range narrowFlaws {
		all[name] = narrow.plant
	}
	return all
}

// crashesComparing stands for Python's hmac.compare_digest and Node's timingSafeEqual, which throw on some input.
func crashesComparing(when func(got, want string) bool) flaw {
	return equal(func(got, want string) bool {
		if when(got, want) {
			panic(crash{})
		}
		return got == want
	})
}

// crashOnOverflow stands for Python's int(text) - time.time(), which throws if the integer does not fit a float.
func crashOnOverflow(text string, _ int64) bool {
	if sent, _ := strconv.ParseFloat(text, 64); math.IsInf(sent, 0) {
		panic(crash{})
	}
	return false
}

// searches looks in each entry for the label and signature, instead of comparing the whole entry.
func searches(found func(entry, want string) bool) flaw {
	return func(v *verifier) {
		v.signature = func(entry string) (string, bool) { return entry, true }
		v.equal = func(entry, want string) bool { return found(entry, "v1,"+want) }
	}
}

func trimStart(text string) string { return strings.TrimLeft(text, " \t\r\n") }

func TestNarrowFlawsAreCaughtOnlyByTheirCases(t *testing.T) {
	cases := load(t)
	for name, narrow := range narrowFlaws {
		v := plain()
		narrow.plant(&v)
		failed := v.failures(cases)
		assert.ElementsMatch(t, narrow.caughtBy, failed, name)
		t.Logf("%s: %v", name, failed)
	}
}
