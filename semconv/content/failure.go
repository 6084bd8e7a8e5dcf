package content

import (
	"slices"
	"strings"

	"tracefixd/span/view"
)

// IsClass reports whether text can be the class of an error: a type's name or a code, and not a phrase.
func IsClass(text string) bool {
	isClassByte := func(c byte) bool { return isWordByte(c) || isOneOf(c, "$*:/\\+#`<>") }
	return len(text) <= maxLabelBytes && consistsOf(text, isClassByte) && !strings.Contains(text, "://")
}

// IsGeneric reports whether a class says no more than that there was an error.
func IsGeneric(class string) bool {
	var buffer [32]byte
	return genericClasses[toLower(buffer[:0], first(class, len(buffer)))]
}

var genericClasses = setOf(`error exception _other unknown object builtins.exception java.lang.exception system.exception
	*errors.errorstring *fmt.wraperror`)

// classEndings tell a class at the start of a message from any other word there, which may be content.
var classEndings = strings.Fields(`Error Exception Timeout TimedOut Failure Failed Fault Denied Exceeded Exhausted NotFound
	Refused Rejected Unavailable Unauthorized Forbidden Cancelled Canceled Aborted Expired Interrupt Violation Conflict
	Limited DoesNotExist`)

// ClassIn returns the class that an error's text starts with, or that its Python
// traceback ends with. It passes over generic ones, as in "Error: DbTimeout: ...", if it can.
func ClassIn(text string) (class string) {
	text, raised := gist(text)
	if rest, ok := strings.CutPrefix(text, "<class '"); ok {
		text, _, _ = strings.Cut(rest, "'")
		raised = true
	}
	for {
		end := skip(text, 0, func(c byte) bool { return isIdentifier(c) || c == '.' || c == '$' })
		word, rest := text[:end], text[end:]
		isSetOff := rest == "" || isOneOf(rest[0], ":(\n") || strings.HasPrefix(rest, " [")
		hasEnding := slices.ContainsFunc(classEndings, func(ending string) bool { return strings.HasSuffix(word, ending) })
		if !isSetOff || !IsClass(word) || !hasEnding && !raised || word == "Failed" {
			return class
		}
		if !IsGeneric(word) {
			return word
		}
		class, raised = word, false
		text = strings.TrimLeft(rest, ":('\" ")
	}
}

// gist returns an error's text without its stack, whose lines of code could suggest
// any cause. raised says that it is the end of a Python traceback, and so starts with a class.
func gist(text string) (summary string, raised bool) {
	const enough = 600
	if frame := strings.LastIndex(text, "\n  File \""); frame >= 0 {
		for line := range strings.Lines(text[frame+1:]) {
			if !isSpace(line[0]) {
				return first(text[frame+1:], enough), strings.HasSuffix(line, "\n") || strings.Contains(line, ":")
			}
			frame += len(line)
		}
	}
	text = first(strings.TrimSpace(text), enough)
	for _, stack := range [...]string{"\n    at ", "\n   at ", "\n\tat ", "Traceback (most"} {
		text, _, _ = strings.Cut(text, stack)
	}
	return text, false
}

// Cause is why something failed. It is one of a closed list, or empty.
type Cause string

// The causes.
const (
	ContextLength  Cause = "context_length"
	ContentFilter  Cause = "content_filter"
	RateLimit      Cause = "rate_limit"
	Timeout        Cause = "timeout"
	Cancelled      Cause = "cancelled"
	Auth           Cause = "auth"
	Connection     Cause = "connection"
	NotFound       Cause = "not_found"
	Server         Cause = "server"
	InvalidRequest Cause = "invalid_request"
)

// IsSpecific is true of the causes that no status code tells.
func (c Cause) IsSpecific() bool { return c == ContextLength || c == ContentFilter }

type causePhrases struct {
	cause   Cause
	phrases []string
}

// phrases match from the start of a word, in the spelling of appendWords.
func phrases(cause Cause, list string) causePhrases {
	all := strings.Split(list, ",")
	for i := range all {
		all[i] = " " + strings.TrimSpace(all[i])
	}
	return causePhrases{cause, all}
}

// Of two causes that a text names, the earlier wins.
var causes = []causePhrases{
	phrases(ContextLength, `context length, context window, context overflow, context limit, context size, maximum context,
		prompt is too long, prompt too long, input is too long, maximum number of tokens, too many input tokens`),
	phrases(ContentFilter, `content filter, content policy, content management policy, responsible ai, safety system,
		safety filter, safety setting, due to safety, moderation, prohibited content, guardrail intervened, tripwire`),
	phrases(RateLimit, `rate limit, ratelimit, too many requests, throttl, quota, resource exhausted`),
	phrases(Timeout, `timeout, timed out, time out, timedout, etimedout, deadline`),
	phrases(Cancelled, `cancelled, canceled, cancellation, abort error, user abort, was aborted, keyboard interrupt`),
	phrases(Auth, `unauthorized, unauthorised, unauthenticated, authentication, not authorized, forbidden, permission denied,
		permission error, access denied, invalid api key, incorrect api key, invalid x api key, api key not valid,
		invalid credentials, no credentials, expired token, token expired, invalid token, session expired, eacces`),
	phrases(Connection, `connection, connect error, connect exception, could not connect, failed to connect, unable to connect,
		econn, enotfound, eai again, epipe, ehostunreach, unreachable, broken pipe, socket, fetch failed, network error,
		no such host, unknown host, getaddrinfo, name resolution, ssl error, tls handshake`),
	phrases(NotFound, `not found, no such, does not exist, enoent`),
	phrases(Server, `internal server, server error, internal error, overload, unavailable, bad gateway`),
	phrases(InvalidRequest, `invalid request, bad request, invalid argument, invalid param, invalid input, invalid tool,
		validation, unprocessable`),
}

// IsValid reports whether c is in the closed list.
func (c Cause) IsValid() bool {
	return slices.ContainsFunc(causes, func(known causePhrases) bool { return known.cause == c })
}

// CauseIn reads the cause from an error's text or class. A status code in the text counts for more than its words.
func CauseIn(text string) Cause {
	if text == "" {
		return ""
	}
	text, _ = gist(text)
	var buffer [1024]byte
	words := view.String(appendWords(buffer[:0], text))
	byStatus := CauseOfStatus(statusIn(words))
	for _, known := range causes {
		if byStatus != "" && !known.cause.IsSpecific() {
			break
		}
		for _, phrase := range known.phrases {
			if strings.Contains(words, phrase) {
				return known.cause
			}
		}
	}
	return byStatus
}

// statusIn finds the code in "429 Too Many Requests" or "Error code: 429", but not in "order 429".
func statusIn(words string) int {
	previous := "status"
	for end := 0; end < len(words); {
		start := end + 1
		end = skip(words, start, isAlphanumeric)
		word := words[start:end]
		if len(word) == 3 && isOneOf(word[0], "45") && statusWords[previous] {
			return int(word[0]-'0')*100 + int(word[1]-'0')*10 + int(word[2]-'0')
		}
		previous = word
	}
	return 0
}

var statusWords = setOf(`status code http error exception returned responded`)

// CauseOfStatus reads the status code of HTTP or JSON-RPC.
func CauseOfStatus(code int) Cause {
	switch {
	case code == 401, code == 403, code == 407:
		return Auth
	case code == 404, code == 410, code == -32601, code == -32002:
		return NotFound
	case code == 408, code == 504, code == 524:
		return Timeout
	case code == 429:
		return RateLimit
	case code == 499:
		return Cancelled
	case 400 <= code && code < 500, code == -32600, code == -32602, code == -32700:
		return InvalidRequest
	case 500 <= code && code < 600, code == -32603:
		return Server
	default:
		return ""
	}
}

// GRPCCodes names gRPC's status codes, and gives their causes.
var GRPCCodes = [...]struct {
	Name  string
	Cause Cause
}{
	1: {"CANCELLED", Cancelled}, 2: {"UNKNOWN", ""}, 3: {"INVALID_ARGUMENT", InvalidRequest},
	4: {"DEADLINE_EXCEEDED", Timeout}, 5: {"NOT_FOUND", NotFound}, 6: {"ALREADY_EXISTS", InvalidRequest},
	7: {"PERMISSION_DENIED", Auth}, 8: {"RESOURCE_EXHAUSTED", RateLimit}, 9: {"FAILED_PRECONDITION", InvalidRequest},
	10: {"ABORTED", ""}, 11: {"OUT_OF_RANGE", InvalidRequest}, 12: {"UNIMPLEMENTED", Server}, 13: {"INTERNAL", Server},
	14: {"UNAVAILABLE", Server}, 15: {"DATA_LOSS", Server}, 16: {"UNAUTHENTICATED", Auth},
}
