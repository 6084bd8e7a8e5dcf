package content

import (
	"regexp"
	"slices"
	"strings"

	"tracefixd/span/view"
)

// Class is what a key says about the values under it.
type Class uint8

// The classes. Strings under those before Result pass if they look like labels.
const (
	Unclassified Class = iota
	Label              // the key says nothing
	Reading            // a label, and a number is a clock's or a counter's, however long
	Bare               // the key is only "value" or the like
	OneWord            // the key may name content, so a phrase does not pass
	Descriptor         // a type or a status
	Measure            // a size, a count or a length of time
	StatusCode
	Identifier // may be twice as long as a label, and is never taken for a card number
	Name       // may be a title, such as Senior Data Research Analyst
	ToolName   // a Name that may be a short order, such as Delegate work to coworker
	ErrorClass // must be a single token
	Harmless   // passes in any shape
	Result     // content, unless it is an outcome such as "ok"
	Count      // content, unless it is a number: "tokens" may be the tokens themselves
	Text
	ErrorText
	Personal   // content, also as a number, such as a phone's
	Credential // a number is a measure, as in time_to_first_token
	Passcode   // a credential, also as a number
	Sensitive  // the key itself is text or holds a secret, and must not be shown
)

// Describes reports whether the key's value is about something, and not the thing itself.
func (c Class) Describes() bool {
	return Descriptor <= c && c <= Identifier || c == ErrorClass || c == Count
}

// IsName reports whether a value may be a title.
func (c Class) IsName() bool { return c == Name || c == ToolName }

func (c Class) isCredential() bool { return c == Credential || c == Passcode }

var (
	// wrapperWords follow the word that matters, as in input_json.
	wrapperWords = setOf(`value values val data json str string list array object obj dict map repr base b
		full truncated serialized formatted rendered redacted sample head tail sent received ui`)

	textWords = setOf(`input output prompt completion message msg text txt content body payload request response
		query queries question answer reply replies utterance transcript transcription translation speech caption
		argument arg kwarg argv param parameter variable var command cmd cmdline stdin stdout stderr diff patch
		instruction goal backstory task thought thinking reasoning rationale explanation critique scratchpad observation
		document doc passage chunk delta snippet excerpt preview raw embedding vector filter where search keyword q
		history feedback comment note summary summaries description title prediction sql statement refusal
		return retval email mail phone ssn`)

	// doubtfulWords name content in one application and a label in the next.
	doubtfulWords = setOf(`context ctx conversation dialog dialogue system persona subject objective expected truth code
		script draft term sentence fact memory`)

	// compoundEndings also count at the end of a longer word, as in systemprompt.
	compoundEndings = []string{"prompt", "message", "input", "output", "query", "response", "content"}

	// Everything below one of argumentWords is content, as in args.city. Below one
	// of containerWords, only what does not describe it: input.city, but not input.type.
	argumentWords = setOf(`argument arguments args kwargs param params parameter parameters variable variables vars
		body payload`)
	containerWords = setOf(`input inputs output outputs result results messages prompts documents docs choices
		history email`)
	vaultWords = setOf(`cookie cookies secret secrets credential credentials`)

	measureWords    = setOf(`count size length len usage cost duration latency ms`)
	unitWords       = setOf(`tokens bytes chars`)
	descriptorWords = setOf(`type kind status state mode format encoding version model provider level index
		language reason variant source channel class function method module namespace`)
	identifierWords = setOf(`id ids uid uuid guid arn urn hash digest sha path file filepath filename dir directory`)
	nameWords       = setOf(`name names role`)

	errorWords      = setOf(`error errors err exception`)
	errorTextWords  = setOf(`message msg description detail details text body stack`)
	errorClassWords = setOf(`type class kind name`)

	credentialWords = setOf(`authorization auth cookie cookies passwd passphrase passcode credential credentials
		secrets jwt bearer otp cvv cvc`)
	credentialEndings = []string{"password", "secret", "token", "apikey", "accesskey", "secretkey", "privatekey"}
	// keyPurposes make a credential of the word "key", which a routing key or a cache key is not.
	keyPurposes = setOf(`api access secret private signing encryption license master admin auth subscription
		account application client consumer session shared ssh`)

	userAgentKey     = regexp.MustCompile(` (user ?agent( original| string)?|ua)$`)
	headerKey        = regexp.MustCompile(`(?i)(?:headers?|^(?:rpc|grpc)\..*metadata)[._](.+)|^(x-.+)`)
	credentialHeader = regexp.MustCompile(
		` (auth|authentication|authorization|cookie|token|secret|key|signature|jwt|oidc|assertion|csrf|xsrf)\b| session$`)
	harmlessHeader = regexp.MustCompile(`^ (accept|access control|allow|cache control|content (type|security)|date|etag` +
		`|idempotency key|x idempotency key|sec ch|server|strict transport|vary|via|x forwarded for)\b`)
)

// ClassOf reads a key in any spelling. It is slow; [Policy.Key] remembers its results.
func ClassOf(key string) Class {
	all := wordsOf(key)
	if userAgentKey.MatchString(all) {
		return Harmless
	}
	header := headerKey.FindStringSubmatch(key)
	if header != nil {
		switch name := wordsOf(header[1] + header[2]); {
		case harmlessHeader.MatchString(name):
			return Harmless
		case credentialHeader.MatchString(name):
			return max(Credential, classOfWords(name))
		}
	}
	words := withoutWrappers(all)
	if words == "" {
		return Bare
	}
	class := classOfWords(words)
	_, last := cutLastWord(words)
	if class > Result && class != Personal || measureWords[last] {
		return class
	}
	segments := strings.FieldsFunc(key, func(r rune) bool { return strings.ContainsRune(".:/[", r) })
	describes := class.Describes() || class == Result || last == "role"
	for _, segment := range segments[:len(segments)-1] {
		_, outer := cutLastWord(withoutWrappers(wordsOf(segment)))
		if vaultWords[outer] && !describes && class != Name {
			return classInVault(last)
		}
		if argumentWords[outer] || containerWords[outer] && !describes {
			return max(class, Text)
		}
	}
	// As in prompt.user and text_to_translate.
	isText := func(word string) bool { return textWords[strings.TrimSuffix(word, "s")] }
	mentionsText := header == nil && slices.ContainsFunc(strings.Fields(words), isText)
	if class == Label && (mentionsText || doubtfulWords[strings.TrimSuffix(last, "s")]) {
		return OneWord
	}
	if class == Label && namesReading(append(strings.Fields(wordsOf(segments[len(segments)-1])), last)) {
		return Reading
	}
	return class
}

func wordsOf(key string) string { return view.String(appendWords(nil, key)) }

// withoutWrappers removes the indexes and wrapperWords that end a key.
func withoutWrappers(words string) string {
	for {
		before, last := cutLastWord(words)
		if last == "" || !isDigit(last[0]) && !wrapperWords[last] {
			return words
		}
		words = before
	}
}

func classOfWords(words string) Class {
	before, last := cutLastWord(words)
	_, previous := cutLastWord(before)
	singular := strings.TrimSuffix(last, "s")
	endsIn := func(ending string) bool { return strings.HasSuffix(singular, ending) }
	switch {
	case isPasscode(previous, last):
		return Passcode
	case isCredential(previous, last):
		return Credential
	case isPersonal(previous, last):
		return Personal
	case errorWords[last], last == "stacktrace", last == "traceback", previous == "stack" && last == "trace",
		errorTextWords[last] && (errorWords[previous] || previous == "failure" || previous == "status"):
		return ErrorText
	case errorWords[previous] && errorClassWords[last]:
		return ErrorClass
	case last == "code" && (previous == "status" || errorWords[previous]),
		last == "status" && (previous == "http" || previous == "response"):
		return StatusCode
	case unitWords[last], (unitWords[previous] || measureWords[previous]) && textWords[last]:
		return Count
	case measureWords[last]:
		return Measure
	case singular == "result":
		return Result
	case textWords[last], textWords[singular], previous == "command" && last == "line",
		(previous == "search" || previous == "chat") && doubtfulWords[singular],
		slices.ContainsFunc(compoundEndings, endsIn):
		return Text
	case nameWords[last]:
		return Name
	case identifierWords[last]:
		return Identifier
	case descriptorWords[last]:
		return Descriptor
	default:
		return Label
	}
}

// isCredential judges a key by its last two words.
func isCredential(previous, last string) bool {
	if last == "key" || last == "keys" {
		return keyPurposes[previous]
	}
	for _, ending := range credentialEndings {
		if strings.HasSuffix(last, ending) {
			return true
		}
	}
	return credentialWords[last]
}
