package content

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxLabelBytes      = 128
	maxIdentifierBytes = 256
	// sentenceWords is the fewest words that make text, and maxTitleWords the most that a title has.
	sentenceWords = 4
	maxTitleWords = 7
)

var (
	outcomes = setOf(`ok success succeeded successful failure failed fail error timeout cancelled canceled skipped
		pass passed hit miss stale allow allowed deny denied accepted rejected approved declined blocked retry found
		not_found valid invalid created updated deleted completed unknown`)

	// A title has none of sentenceMarks. Its words are capitalised, but for titleJoiners, or it ends in one of titleEndings.
	sentenceMarks = setOf(`i me my we us our you your he she his her they their it this that is are am was were be
		do does did can could will would should have has what where when who why how which please a an not`)
	titleJoiners = setOf(`of and for the to in on with de`)
	titleEndings = setOf(`agent assistant bot workflow pipeline chain tool analyst researcher specialist expert writer
		planner manager engineer`)
)

// isLabel reports whether text may pass under a key of the class.
func isLabel(text string, class Class) bool {
	switch {
	case text == "" || class == Harmless:
		return true
	case class == ErrorClass:
		return IsClass(text)
	case class >= Credential:
		return false
	case class == ErrorText:
		return IsFlag(text) || IsClass(text) && ClassIn(text) == text // as in Spring's exception=IllegalStateException
	case class == Count:
		return isDigit(text[0]) && len(text) <= len("9223372036854775807") && consistsOf(text, isWordByte)
	case class >= Result:
		var buffer [16]byte
		return IsFlag(text) || class == Result && len(text) < len(buffer) && outcomes[toLower(buffer[:0], text)]
	case len(text) > maxIdentifierBytes, class == OneWord && strings.ContainsFunc(text, unicode.IsSpace):
		return false
	case consistsOf(text, isPlain):
		return len(text) <= maxLabelBytes || class == Identifier || text[0] == '/' || strings.HasPrefix(text, "arn:")
	case class == ToolName && len(text) <= maxLabelBytes && toolTitle.MatchString(text):
		return true
	default:
		return !longerThan(text, maxLabelBytes) && !isSerialised(text) && !isProse(text, class.IsName())
	}
}

// IsFlag reports whether text is a boolean, or the absence of a value, written as a string.
func IsFlag(text string) bool { return text == "true" || text == "false" || text == "none" }

// isSerialised recognises JSON, XML, and the way that languages print their objects.
// A route such as /users/{id:int} is none of these, nor is one word in quotes.
func isSerialised(text string) bool {
	text = strings.TrimSpace(text)
	if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") && strings.Contains(text, ",") {
		return true
	}
	isRoute := strings.Contains(text, "}/")
	var opener byte // of the bracket that is open
	for i := range len(text) {
		c, previous := text[i], byteAt(text, i-1)
		switch {
		case c == '{' && (previous == '/' || isRoute), c == ')', c == ']', c == '}':
			opener = 0
		case c == '[' && strings.HasSuffix(text[:i], "map"):
			opener = '{'
		case c == '(', c == '[', c == '{':
			opener = c
		case opener != 0 && (isQuote(c) || c == '=' && byteAt(text, i+1) != '}'),
			opener == '{' && c == ':' && byteAt(text, i+1) != '.',
			isQuote(previous) && c == ':',
			isQuote(c) && previous == '=',
			previous == '<' && c == '/':
			return true
		}
	}
	return false
}

// isProse reports whether text has several lines, or is a sentence in any script.
// A name may be a title, and the routes and placeholders in it are not words.
func isProse(text string, isName bool) bool {
	if strings.ContainsAny(text, "\n\r\u2028") || strings.Contains(text, `\n`) && text[0] == '"' || isUnspacedProse(text) {
		return true
	}
	if strings.Contains(text, "%20") || strings.Count(text, "+") >= sentenceWords-1 {
		text = encodedSpaces.Replace(text)
	}
	// Dates and the like have many parts, but few with letters and none in lower case.
	var parts, lettered int
	var hasLowerCase bool
	for word := range strings.FieldsSeq(text) {
		initial, _ := utf8.DecodeRuneInString(word)
		switch {
		case isName && isOneOf(word[0], "/{(<"):
		case strings.ContainsFunc(word, unicode.IsLetter):
			parts++
			lettered++
			hasLowerCase = hasLowerCase || unicode.IsLower(initial)
		case strings.ContainsFunc(word, unicode.IsDigit):
			parts++
		}
	}
	if end := len(text) - 1; lettered > 1 && isOneOf(text[end], "?!") && !isSpace(text[end-1]) {
		return true
	}
	isSentence := lettered >= sentenceWords || parts >= sentenceWords && hasLowerCase
	return isSentence && (!isName || parts > maxTitleWords || !isTitle(text))
}

var encodedSpaces = strings.NewReplacer("%20", " ", "+", " ")

// isUnspacedProse weighs the letters of scripts that have no spaces, so that eight Han characters make a sentence.
func isUnspacedProse(text string) bool {
	const sentence = 32
	weight := 0
	for _, r := range text {
		switch {
		case r < '\u0e00':
		case strings.ContainsRune("。？！，", r):
			return true
		case unicode.In(r, unicode.Han, unicode.Hiragana):
			weight += 4
		case unicode.In(r, unicode.Katakana, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar, unicode.Tibetan):
			weight += 2
		}
	}
	return weight >= sentence
}

func isTitle(text string) bool {
	const longestAcronym = 5
	capitalised, last := true, ""
	var buffer [maxLabelBytes]byte
	for word := range strings.FieldsSeq(text) {
		last = toLower(buffer[:0], word)
		initial, _ := utf8.DecodeRuneInString(word)
		isShouted := skip(word, 0, isUpper) > longestAcronym
		if sentenceMarks[last] && word != "IT" && word != "US" || isShouted || isOneOf(word[len(word)-1], ".,:") {
			return false
		}
		isCode := strings.ContainsAny(word, "0123456789_/") // a version, or an operation such as invoke_agent
		if unicode.IsLetter(initial) && !unicode.IsUpper(initial) && !titleJoiners[word] && !isCode {
			capitalised = false
		}
	}
	return capitalised || titleEndings[last]
}

// toolTitle matches four to six plain words, of which the first has a capital.
var toolTitle = regexp.MustCompile(`^[A-Z][a-z]+( [A-Za-z']+){3,5}$`)
