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
	if text == "" {
		return ""
	}
	text, raised := gist(text)
	if rest, ok := strings.CutPrefix(text, "<class '"); ok {
		text, _, _ = strings.Cut(rest, "'")
		raised = true
	}
	for {
		end := skip(text, 0, func(c byte) bool { return isIdentifier(c) || c == '.' || c == '$' })
		word, rest := text[:end], text[end:]
		isSetOff := rest == "" || isOneOf(rest[0], ":(\n") || strings.HasPrefix(rest, " [")
		endsIn := func(ending string) bool { return strings.HasSuffix(word, ending) }
		if !isSetOff || !IsClass(word) || word == "Failed" || !raised && !slices.ContainsFunc(classEndings, endsIn) {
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
	const frame = "\n  File \""
	if strings.Contains(text, frame) {
		rest := text[strings.LastIndex(text, frame)+1:]
		for line := range strings.Lines(rest) {
			if !isSpace(line[0]) {
				return first(rest, enough), true
			}
			rest = rest[len(line):]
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
	cause Cause
	// phrases match whole words, in the spelling of appendWords. A * stands for the rest of a word.
	phrases string
}

// Of two causes that a text names, the earlier wins.
var causes = []causePhrases{
	{ContextLength, `context length, context window, context overflow, context limit, context size, maximum context,
		prompt is too long, prompt too long, input is too long, maximum number of tokens, too many input tokens`},
	{ContentFilter, `content filter*, content policy, content management policy, responsible ai, safety system,
		safety filter*, safety setting*, due to safety, moderation, prohibited content, guardrail intervened, tripwire`},
	{RateLimit, `rate limit*, ratelimit*, too many requests, throttl*, quota, resource exhausted`},
	{Timeout, `timeout*, timed out, time out, timedout, etimedout, deadline exceeded`},
	{Cancelled, `cancelled, canceled, cancellation, abort error, user abort*, was aborted, keyboard interrupt, generator exit`},
	{Auth, `unauthorized, unauthorised, unauthenticated, authentication, not authorized, forbidden, permission denied,
		permission error, access denied, invalid api key, incorrect api key, invalid x api key, api key not valid,
		invalid credentials, no credentials, expired token, token expired, invalid token, session expired, eacces`},
	{Connection, `connection, connect error, connect exception, could not connect, failed to connect, unable to connect,
		econn*, enotfound, eai again, epipe, ehostunreach, unreachable, broken pipe, socket, fetch failed, network error,
		no such host, unknown host, getaddrinfo, name resolution, ssl error, tls handshake`},
	{NotFound, `not found, no such, does not exist, enoent`},
	{Server, `internal server, server error, internal error, overload*, unavailable, bad gateway`},
	{InvalidRequest, `invalid request, bad request, invalid argument*, invalid param*, invalid input, invalid tool,
		validation, unprocessable`},
}

// IsValid reports whether c is in the closed list.
func (c Cause) IsValid() bool {
	return slices.ContainsFunc(causes, func(known causePhrases) bool { return known.cause == c })
}

type phrase struct {
	prefix string
	cause  int // a position in causes
}

// phrases goes by first letter.
var phrases = func() (all [128][]phrase) {
	for i, known := range causes {
		for text := range strings.SplitSeq(known.phrases, ",") {
			prefix := strings.TrimSuffix(strings.TrimSpace(text)+" ", "* ")
			all[prefix[0]] = append(all[prefix[0]], phrase{prefix, i})
		}
	}
	return all
}()

// CauseIn reads the cause from an error's text or class. A status code in it, as in
// "429 Too Many Requests" or "Error code: 429" but not "order 429", counts for more than its words.
func CauseIn(text string) Cause {
	if text == "" {
		return ""
	}
	text, _ = gist(text)
	var buffer [1024]byte
	words := view.String(append(appendWords(buffer[:0], text), ' '))
	var byStatus Cause
	best, previous := len(causes), "status"
	for rest := words[1:]; rest != ""; {
		for _, p := range phrases[rest[0]] {
			if p.cause < best && p.prefix[1] == rest[1] && strings.HasPrefix(rest, p.prefix) {
				best = p.cause
			}
		}
		word := rest[:strings.IndexByte(rest, ' ')]
		if byStatus == "" && len(word) == 3 && isDigit(word[0]) && statusWords[previous] {
			byStatus = CauseOfStatus(int(word[0]-'0')*100 + int(word[1]-'0')*10 + int(word[2]-'0'))
		}
		previous, rest = word, rest[len(word)+1:]
	}
	if best < len(causes) && (byStatus == "" || causes[best].cause.IsSpecific()) {
		return causes[best].cause
	}
	return byStatus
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
