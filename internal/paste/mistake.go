package paste

import (
	"regexp"
	"strings"
	"sync"
	"unicode"
)

// A Mistake says why text is no secret, and how to fix that. It never quotes the text.
type Mistake string

// The mistakes that [Find] recognises.
const (
	Comment     Mistake = "it is a comment or a commented-out secret, which anyone could guess; remove it"
	Setting     Mistake = "it is a NAME=value setting, as in a .env file; give the secret's value alone"
	Heading     Mistake = "it is a section header or a separator, which anyone could guess; remove it"
	Variable    Mistake = "it looks like a variable or template that was never expanded; give its value"
	Placeholder Mistake = "it looks like a placeholder, which anyone could guess; give the real secret"
	Masked      Mistake = "it looks masked; reveal the whole secret before you copy it"
	Joined      Mistake = "it is several secrets joined by a comma or a space; give a list with one on each line"
	Annotated   Mistake = "it has a comment or other text beside the secret; give the secret alone"
)

// Find returns the mistake that text is, or "" if it could be a secret.
//
// Any text can be someone's secret, so each rule needs more than a character or two. The rules that start
// from punctuation let text pass when the rest looks random: such text is a password and cannot be guessed.
func Find(text string) Mistake {
	text = Bare(text)
	value := strings.TrimPrefix(text, "whsec_")
	switch {
	case isToken(value):
		return ""
	case isMasked(value):
		return Masked
	case isVariable(value):
		return Variable
	case isPlaceholder(value):
		return Placeholder
	case isHeading(value):
		return Heading
	case isComment(text):
		return Comment
	case isSetting(text):
		return Setting
	case joined().MatchString(text):
		return Joined
	case annotated().MatchString(text):
		return Annotated
	}
	return ""
}

// FindInFile returns the first mistake in a list that could not be read, and its line. A setting comes
// before any other, because it shows that the whole file is of the wrong kind.
func FindInFile(text string) (line int, mistake Mistake) {
	const maxLines, maxLineBytes = 200, 4096
	for number, text := range Lines(text) {
		if number > maxLines || len(text) > maxLineBytes {
			break
		}
		switch found := Find(text); {
		case IsPEM(Bare(text)): // The lines of a block are no list.
			return line, mistake
		case found == Setting:
			return number, found
		case mistake == "" && (found == Comment || found == Heading):
			line, mistake = number, found
		}
	}
	return line, mistake
}

// pattern compiles on first use, so that a program that reads only generated secrets pays nothing.
func pattern(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

const (
	// word is what people type in names and notes: "port", "URL", "webhookSecret", "oauth2", "2026".
	word = `(?:(?:\p{Lu}+|(?:\p{Lu}?\p{Ll}+|` + jargon + `)(?:\p{Lu}\p{Ll}{2,})*(?:URL|ID|OS)?|\p{Lo}+)\d*|\d+)`
	// jargon is the words that break those rules, and so would pass for random.
	jargon   = `(?i:k[38]s|e2e|i18n|b2[bc]|2fa|oauth|api|\d+(?:st|nd|rd|th)|(?:east|west|central)-?\d-?[a-f])`
	envName  = `_*[A-Z][A-Z0-9]*(?:_+[A-Z0-9]+)+|_*[A-Z]{3,}\d?`
	keyWord  = `(?i:secret|token|key|passw|webhook|url)`
	prefixes = `(?:v1,)?(?:whsec|whsk|whpk|pdl_ntfset|shpss|[sprw]k_(?:live|test))_`
)

var (
	plain = pattern(`^[\s_.:,/'"()=!?@+-]*` + word + `(?:[\s_.:,/'’"()=@+-]+` + word + `)*[\s_.:,/'"()=!?+-]*$`)

	masked = pattern(`[*•●○∙·█■]{4}|•{3}|…|^[\w-]*\*{3}\w{0,4}$|\w\*{3}$|^[xX]{3}[xX_-]*$|x{8}|X{8}|[xX]{12}|` +
		`^[\w+/=-]*(?:\.{3,}|\[\.{3}\])[\w+/=-]*$|^\w+ ?[<\[(](?i:redacted|truncated|hidden|masked)[>\])]$`)

	variable = pattern(`^(?:` + strings.Join([]string{
		// Shells write these forms.
		`(?:[a-z]+[_-]|[\\$])?(?:\$(?:` + envName + `))+\}?`, `\$(?:\d|[A-Z]{1,2})`, `\$(?i:env):\w+`,
		`\$(?:[A-Za-z][a-z]+(?:_[A-Za-z0-9][a-z0-9]*)+|[a-zA-Z]*` + keyWord + `[a-z]*|[A-Z0-9]+SECRET)`,
		`\$\{[\w.]+(?:(?::?[-=?+[].*)?\})?`, `.*\$\{(?:` + envName + `|[a-z_.]{3,})\}.*`, `\$\(< ?[\w./-]+\)`,
		`cat [\w~-]*[./][\w./-]+`, `[%@!](?:` + envName + `|[a-z_.]*` + keyWord + `[a-z]*)[%@!]`,
		// Templates and CI systems write these.
		`\$?\{\{.*\}`, `.*\{\{ .* \}\}.*`, `\{%.*%\}`, `<%.*%>`, `\$\[\[.*\]\]`, `%[sdv]`, `%!\w\(.*\)`,
		`!(?:Ref|Sub|GetAtt|ImportValue|ENV|secret|vault) .*`,
		// The rest is code, or refers to a secret that is kept elsewhere.
		`(?:process\.env|import\.meta\.env|secrets|settings|env|var)[.:](?:` + envName + `|[A-Za-z_]+\d*)!?`,
		`(?:\w+\.|\$_?)?(?i:(?:get)?env|environ)(?:\.get|\.fetch)?[\[({]["']?[A-Za-z_]\w*["']?(?:,.*)?[\])}]`,
		`(?:(?:op|sm|ref\+\w+)://|vault:|arn:aws:(?:secretsmanager|ssm):|@Microsoft\.KeyVault\().*`,
		`(?:/var)?/run/secrets/.*`, `projects/[\w-]+/secrets/.*`,
	}, "|") + `)[,;]?$`)
	// dollarForS matches the passwords that spell their first word with a dollar sign, as in "$uperSecret".
	dollarForS = pattern(`^\$(?i:uper|ecret|ecur)`)
	// bracketed holds the inside of the forms that a random password can also take.
	bracketed = pattern(`^(?:[$#%@]?\{(.+)\}#?|[$%]\((.+)\)s?|\(\((.+)\)\)|\$\[(.+)\]|%(.+)%|__(.+)__)$`)

	placeholder = pattern(`^(?i:undefined|true|false|nan|n/a|todo|tbd|fixme|placeholder|` +
		`\(?(?:null|nil|none|unset|not[ _-]set|redacted)\)?|System\.Security\.SecureString|` +
		`[\[(](?:object object|redacted|masked|hidden|filtered|sensitive(?: value)?|known after apply|` +
		`your[\w -]*)[\])]|your-\d+-bit-secret|` +
		`(?:please[ _-]?)?(?:change|replace)[ _-]?(?:me|this|it|with)(?:[ _-][a-z_ -]*|\d*|!)|` +
		`(?:(?:put|paste|insert|enter|add)[ _-]?)?your[a-z_ -]*` + keyWord + `[a-z_ -]*|` +
		`[a-z_ -]*` + keyWord + `[ _-]?(?:goes[ _-]?)?here)$|` +
		`^(?:(?:[A-Z]+\d*|` + jargon + `)_)+(?:SECRET|TOKEN|KEY)$`)
	angled = pattern(`^<+([^<>]+)>+$`)

	section = pattern(`^\[+([^\[\]]+)\]+(?:\s+[#;].*)?$|^([^:]+):$|^(.+) \{$`)
	banner  = pattern("^[-=*~_#+]{2,} .* [-=*~_#+]{2,}$|^[-=*~]{3,}[\\w ]+[-=*~]{3,}$|^```\\w*$|" +
		`^==+ ?[A-Za-z ]+=*$|^(?:<{7}|>{7}) `)

	commentStart = pattern(`^(?:[#＃]+|//+|;+|--+|/\*+|::)(.*?)(?:\*/)?$`)
	wholeComment = pattern(`^(?:(?:[*!'">-]|%+|@?(?:REM|[Rr]em)|dnl|<#|\(\*|\{[#-]|\{/\*|--\[\[) |<!--|#!/|"""|''')|` +
		`\s\*/$`)
	// note matches a word between brackets or other marks, or plain words after a first one of any kind.
	note        = pattern(`^[\pS*#[]*\p{Lu}?\p{Ll}{3,}[\pS*#\]]*$|^\S+ (?:.* )?\p{Ll}{3,}(?:$|[ .,])`)
	knownSecret = pattern(`^["']?(?:` + prefixes + `|[0-9a-f]{20,}$)`)

	setting = pattern(`^((?i:export|set|setx|env|declare -x|readonly|local|const|var|let|-e?) +|\$env:|-D)?` +
		`["']?(\w[\w.-]*(?::[A-Z][a-z]\w+)*)["']?(\s*[:+?]?=\s*|:\s+|:")(.*)$`)
	// bareSetting matches the settings that have no operator.
	bareSetting = pattern(`^(?:export|unset|ENV|ARG) +(?:` + envName + `)(?: |$)`)
	upperName   = pattern(`^(?:` + envName + `)$`)
	strongName  = pattern(`[A-Za-z]{2}[_.][A-Za-z]{2}|` + keyWord)

	joined    = pattern(`whsec_.+whsec_`)
	annotated = pattern(`^whsec_\S+\s+(?:#|//|;|--)|\s["']?whsec_`)
)

// isToken recognises most generated secrets without the patterns, which take microseconds: a server with
// many tenants parses a secret for each request. No mistake has a letter after a digit three times over.
func isToken(text string) bool {
	turns, afterDigit := 0, false
	for i, r := range strings.TrimRight(text, "=") {
		switch {
		case i > 0 && (r == '+' || r == '/' || r == '-'):
		case !unicode.IsLetter(r) && !unicode.IsDigit(r):
			return false
		case afterDigit && unicode.IsLetter(r):
			turns++
		}
		afterDigit = unicode.IsDigit(r)
	}
	return turns >= 3 && !strings.Contains(text, "xxxx") && !strings.Contains(text, "XXXX")
}

// isPassword reports whether text mixes letters, digits and the symbols that names and notes do not use.
func isPassword(text string) bool {
	return strings.ContainsFunc(text, unicode.IsLetter) && strings.ContainsFunc(text, unicode.IsDigit) &&
		strings.ContainsAny(text, "!@#$%^&*+?<>{}[]~|\\;`") && !strings.ContainsFunc(text, IsBlank) &&
		!strings.Contains(text, "://")
}

// isWords reports whether text is words and numbers with ordinary punctuation between them.
func isWords(text string) bool {
	return !isPassword(text) && (plain().MatchString(text) || upperName().MatchString(text))
}

// startsWithWords reports whether the text is words up to its first space.
func startsWithWords(text string) bool {
	first, _, _ := strings.Cut(strings.TrimSpace(text), " ")
	return isWords(first)
}

// inside returns what the pattern's groups matched, or "".
func inside(p *regexp.Regexp, text string) string {
	if groups := p.FindStringSubmatch(text); groups != nil {
		return strings.Join(groups[1:], "")
	}
	return ""
}

// isMasked lets a long password pass that happens to hold a few stars. A mask leaves only a little showing.
func isMasked(text string) bool {
	const maxShown = 8
	shown := strings.ReplaceAll(text, "*", "")
	password := len(shown) > maxShown && len(text)-len(shown) <= 4 && strings.Contains(text, "***") && isPassword(shown)
	return !password && masked().MatchString(text) && !banner().MatchString(text)
}

func isVariable(text string) bool {
	return variable().MatchString(text) && !dollarForS().MatchString(text) ||
		startsWithWords(inside(bracketed(), text))
}

func isPlaceholder(text string) bool {
	return placeholder().MatchString(text) || startsWithWords(inside(angled(), text))
}

func isHeading(text string) bool {
	symbols := map[rune]bool{}
	for _, r := range text {
		if unicode.IsLetter(r) || unicode.IsNumber(r) || unicode.IsControl(r) || r >= 0x1f000 { // emoji
			return banner().MatchString(text) || !wholeComment().MatchString(text) &&
				!commentStart().MatchString(text) && isWords(inside(section(), text))
		}
		symbols[r] = true
	}
	return text != "" && len(symbols) <= 3
}

func isComment(text string) bool {
	rest := inside(commentStart(), text)
	return wholeComment().MatchString(text) || rest != "" &&
		(strings.IndexFunc(rest, IsBlank) == 0 || startsWithWords(rest) || knownSecret().MatchString(rest) ||
			isSetting(rest) || isVariable(rest) || isNote(rest))
}

func isNote(text string) bool {
	first, _, _ := strings.Cut(text, " ")
	return !isPassword(first) && note().MatchString(text)
}

func isSetting(text string) bool {
	parts := setting().FindStringSubmatch(text)
	if parts == nil || strings.HasPrefix(text, "whsec_") || !isWords(parts[2]) {
		return bareSetting().MatchString(text)
	}
	keyword, name, operator, value := parts[1], parts[2], parts[3], parts[4]
	switch {
	case keyword != "":
		return true
	case strings.Trim(value, "=") == "": // Base64 padding follows a long run of mixed characters.
		oneCase := name == strings.ToUpper(name) || name == strings.ToLower(name)
		notBase64 := len(text)%4 != 0 && (oneCase || name[1:] == strings.ToLower(name[1:]))
		return value == "" && (oneCase && len(name) < 15 || notBase64 || strings.Contains(name, "_"))
	case !strings.ContainsFunc(name, unicode.IsLetter):
		return false
	case strongName().MatchString(name):
		return true
	case operator[0] == ':' && strings.ContainsFunc(Unwrap(value), IsBlank): // A passphrase can have a colon.
		return upperName().MatchString(name) || Unwrap(value) != value
	case upperName().MatchString(name):
		return !isPassword(value) || len(name) > 4
	}
	return strings.Contains(operator, " ") || isWords(value) || strings.Contains(value, "://") ||
		knownSecret().MatchString(value) || len(name) > 1 && operator == "=" && !looksRandom(value)
}

// looksRandom reports whether text is a password, or has letters of both cases and is not a path.
func looksRandom(text string) bool {
	return isPassword(text) || text != strings.ToLower(text) && text != strings.ToUpper(text) &&
		!strings.Contains(text, `:\`)
}
