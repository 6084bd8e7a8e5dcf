package content

import (
	"bytes"
	"encoding/base64"
	"strings"

	"tracefixd/span/view"
)

// keyFormat is how one vendor's keys start, and the fewest bytes that follow.
type keyFormat struct {
	prefix string
	length int
}

// keyFormats goes by first byte.
var keyFormats = func() (formats [128][]keyFormat) {
	for length, prefixes := range map[int]string{
		12: "sk- sk_ rk_live_ rk_test_ ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- xoxa- xoxb- xoxp- xoxr- xoxs- xapp-",
		16: "whsec_ gsk_ lsv2_ tvly- nvapi- pcsk_ glsa_ glc_ shpat_ dop_v1_ GOCSPX- ya29. hvs.",
		20: "eyJ AIza", // eyJ starts a JWT
		30: "hf_ r8_ npm_ pypi- xai- pplx- dapi SG.",
	} {
		for prefix := range strings.FieldsSeq(prefixes) {
			formats[prefix[0]] = append(formats[prefix[0]], keyFormat{prefix, length})
		}
	}
	return formats
}()

// lookahead bounds what is read to decide that something is not a credential.
const lookahead = 256

// tokenAt finds a vendor's key that starts with the word text[start:end], or a token that follows it.
func tokenAt(text string, start, end int) finding {
	word := text[start:end]
	switch {
	case len(word) == 20 && (word[:4] == "AKIA" || word[:4] == "ASIA"): // an AWS access key
		return finding{start, end, SecretCredential}
	case len(word) == 6 && strings.EqualFold(word, "bearer"), len(word) == 5 && strings.EqualFold(word, "basic"):
		return tokenAfterScheme(text, word, end)
	}
	for _, format := range keyFormats[word[0]] {
		if !strings.HasPrefix(text[start:], format.prefix) {
			continue
		}
		body := first(text[start+len(format.prefix):], lookahead)
		body = body[:skip(body, 0, isWordByte)]
		if len(body) >= format.length && looksRandom(body) {
			return finding{start, tokenEnd(text, start, isWordByte), SecretCredential}
		}
	}
	return finding{}
}

// looksRandom tells a key from a name such as sk-learn-pipeline-v2.
func looksRandom(body string) bool {
	for at := 0; at < len(body); at++ {
		end := skip(body, at, isAlphanumeric)
		run := body[at:end]
		if len(run) >= 16 || len(run) >= 4 && !isPlainWord(run) && (len(run) >= 10 || !consistsOf(run, isDigit)) {
			return true
		}
		at = end
	}
	return false
}

func isPlainWord(text string) bool {
	return len(text) < 20 && isLetter(byteAt(text, 0)) && skip(text, 1, isLower) == len(text)
}

// tokenEnd leaves out the full stop of a sentence that ends with the token.
func tokenEnd(text string, start int, matches func(byte) bool) int {
	return start + len(strings.TrimRight(text[start:skip(text, start, matches)], "."))
}

func tokenAfterScheme(text, scheme string, at int) finding {
	start := skip(text, at, func(c byte) bool { return c == ' ' })
	if strings.HasPrefix(text[at:], "%20") {
		start = at + len("%20")
	}
	if start == at {
		return finding{}
	}
	end := tokenEnd(text, start, func(c byte) bool { return isWordByte(c) || isOneOf(c, "~+/=") })
	token := text[start:end]
	if len(token) < 4 || isPlainWord(token) {
		return finding{}
	}
	if len(scheme) == len("basic") {
		pair, _ := base64.RawStdEncoding.DecodeString(strings.TrimRight(token, "="))
		isPrintable := !bytes.ContainsFunc(pair, func(r rune) bool { return r < ' ' || r == '\uFFFD' })
		if !isPrintable || !bytes.Contains(pair, []byte(":")) && len(token) < 12 {
			return finding{}
		}
	}
	return finding{start, end, SecretCredential}
}

// privateKeyAt finds a PEM block, to the end of the text if that was cut.
func privateKeyAt(text string, at int) finding {
	const dashes, longestHeader = "-----", 48
	if !strings.HasPrefix(text[at:], dashes+"BEGIN ") || !strings.Contains(first(text[at:], longestHeader), "PRIVATE KEY") {
		return finding{}
	}
	footer := endOf(text, at, dashes+"END ")
	return finding{at, endOf(text, footer, dashes), SecretCredential}
}

// flagAt finds the value in "--password x".
func flagAt(text string, at int) finding {
	if !isSpace(byteAt(text, at-1)) {
		return finding{}
	}
	end := skip(text, at, isWordByte)
	start := end + len(" ")
	if byteAt(text, end) != ' ' || !isAlphanumeric(byteAt(text, start)) || !namesCredential(text[at:end], "") {
		return finding{}
	}
	return finding{start, skip(text, start, func(c byte) bool { return !isSpace(c) && !isQuote(c) }), SecretCredential}
}

// userinfoAt finds the user and password of a URL whose authority starts at a position.
func userinfoAt(text string, at int) finding {
	userinfo, _ := splitAuthority(first(text[at:], 2*lookahead))
	if userinfo == "" || userinfo == "git@" || strings.ContainsAny(userinfo, `"<>`) {
		return finding{}
	}
	return finding{at, at + len(userinfo) - len("@"), SecretCredential}
}

// lastWords returns the last two words of a key, as views of buffer.
func lastWords(buffer []byte, key string) (previous, last string) {
	const enough = 32
	before, last := cutLastWord(view.String(appendWords(buffer, key[max(len(key)-enough, 0):])))
	_, previous = cutLastWord(before)
	return previous, last
}

// namesCredential judges a key found in text, and its value if that is known.
func namesCredential(key, value string) bool {
	var buffer [64]byte
	previous, last := lastWords(buffer[:0], key)
	return endsAsCredential(key, previous, last, value)
}

// endsAsCredential is namesCredential for a key whose last two words are known.
func endsAsCredential(key, previous, last, value string) bool {
	switch {
	case last == "pass", last == "token" && previous == "":
		return value == "" || len(value) >= 6 // else it is a verdict, a model's token or a coin
	case last == "pwd":
		return !strings.HasPrefix(value, "/")
	case last == "key" && strings.EqualFold(first(key, 2), "x-"):
		return previous != "idempotency"
	default:
		return isCredential(previous, last)
	}
}

// queryCredentials name a credential only in a URL's query.
var queryCredentials = setOf("key sig signature code")

// assignmentAt finds the value in password=x, Cookie: x or 'api_key': 'x', given the position of the = or colon.
func assignmentAt(text string, at int) finding {
	isQuoting := func(c byte) bool { return isQuote(c) || c == '\\' || c == ' ' }
	keyEnd := skipBack(text, at, isQuoting)
	keyStart := skipBack(text, keyEnd, isWordByte)
	key := text[keyStart:keyEnd]
	start := skip(text, at+1, isQuoting)
	// A placeholder of any kind is no secret, nor is a structure.
	hasValue := !isSpace(byteAt(text, start)) && !isOneOf(text[start], "[{<?=:,;&)}")
	if !hasValue || len(key) < 3 || !isLetter(key[len(key)-1]) {
		return finding{}
	}
	var buffer [64]byte
	previous, name := lastWords(buffer[:0], key)
	isNamed := endsAsCredential(key, previous, name, "")
	inQuery := !isNamed && text[at] == '=' && (keyStart == 0 || isOneOf(text[keyStart-1], "?&")) && queryCredentials[name]
	if !isNamed && !inQuery {
		return finding{}
	}

	quote := text[start-1]
	isHeader := name == "authorization" || name == "cookie"
	endsValue := func(c byte) bool {
		if isQuote(quote) || isHeader && text[at] == ':' {
			return c == quote && c != ' ' || c == '\n' || c == '\r' || c == '"'
		}
		return isSpace(c) || isQuote(c) || isOneOf(c, "&;,")
	}
	isValue := func(c byte) bool { return !endsValue(c) }
	head := first(text[start:], lookahead)
	head = head[:skip(head, 0, isValue)]
	// After a bare colon it may be an ARN's "secret:name", or a message such as "invalid token: expired".
	isCertain := text[at] == '=' || isQuote(quote) || name == "password"
	switch {
	case IsFlag(head), inQuery && len(head) < 12, isNamed && !endsAsCredential(key, previous, name, head):
		return finding{}
	case isHeader && text[at] == '=' && (strings.EqualFold(head, "bearer") || strings.EqualFold(head, "basic")):
		return finding{} // the token follows
	case !isCertain && (!isHeader && start == at+1 || isPlainWord(strings.TrimRight(head, "."))):
		return finding{}
	}
	end := skip(text, start, isValue)
	return finding{start, start + len(strings.TrimRight(text[start:end], `\`)), SecretCredential}
}
