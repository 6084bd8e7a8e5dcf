package otlp

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"tracefixd/setting"
)

const (
	longestDetail = 300
	elision       = "…"
)

// withoutSecrets takes out of a message the headers and the query that the backend may have echoed.
func (c *Config) withoutSecrets(message string) string {
	const shortestSecret = 4
	secrets := []string{c.Endpoint.url.RawQuery}
	for _, values := range c.Endpoint.url.Query() {
		secrets = append(secrets, values...)
	}
	for _, value := range c.Headers {
		secrets = append(secrets, strings.Fields(string(value))...)
	}
	// Longest first, or a short one that is part of another would leave the rest of that in view.
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	for _, secret := range secrets {
		if len(secret) >= shortestSecret {
			message = strings.ReplaceAll(message, secret, setting.Secret(secret).String())
		}
	}
	return strings.ToValidUTF8(message[:min(len(message), longestDetail)], "")
}

var (
	// encoded matches text that would not be found in the request: escapes, base64, hex and lists of bytes.
	encoded = regexp.MustCompile(`\\[^"]|%[[:xdigit:]]{2}|&#|[[:alnum:]+/]{24}|[[:alnum:]+/]{6}=+($|\W)|(\d+,){3}`)
	// commonWords are those that reasons are made of. Requests have them too, and alone they give nothing away.
	commonWords = strings.Fields(`age and are attribute attributes bad bytes code count data drop dropped error
		event events exceeded failed for from full has internal invalid key large length limit long many max
		message missing name not old out over per quota rate reason rejected request resource server service size
		span spans status tenant than the time timeout timestamp too trace traces type unknown value was with`)
)

// withoutQuotes takes out of a backend's message whatever it may have quoted from request.
// A quote need not be marked as one, so each word, and each pair of words, is looked up in the request.
func withoutQuotes(message string, request []byte) string {
	request = bytes.ToLower(request)
	inRequest := func(text string) bool { return bytes.Contains(request, []byte(strings.ToLower(text))) }
	isMark := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	isQuoted := func(word string) bool {
		return len(word) >= 3 && !slices.Contains(commonWords, strings.ToLower(word)) && inRequest(word)
	}

	fields := strings.Fields(message)
	shown := slices.Clone(fields)
	for i, field := range fields {
		if encoded.MatchString(field) || slices.ContainsFunc(strings.FieldsFunc(field, isMark), isQuoted) {
			shown[i] = elision
		}
		if i == 0 {
			continue
		}
		pair := strings.TrimFunc(fields[i-1]+" "+field, isMark)
		if strings.Contains(pair, " ") && inRequest(pair) {
			shown[i-1], shown[i] = elision, elision
		}
	}
	shown = slices.CompactFunc(shown, func(a, b string) bool { return a == elision && b == elision })
	return strings.Join(shown, " ")
}
