package content

import (
	"cmp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// detectors is a set of things to look for.
type detectors uint8

const (
	findCredentials detectors = 1 << iota // the first four go by SecretKind
	findEmails
	findCards
	findIBANs
	findAssignments // credentials that are known by their name, as in password=...
	allDetectors    = 1<<iota - 1
)

// finding is a secret's place in a text. It is empty if there is none.
type finding struct {
	start, end int
	secret     SecretKind
}

func (f finding) found() bool { return f.end > f.start }

// maskSecrets replaces each secret by its placeholder.
func maskSecrets(text string, wanted detectors) string {
	// A placeholder can give its neighbour the boundary that it lacked, as in two secrets run together.
	const maxPasses = 4
	for range maxPasses {
		masked := maskOnce(text, wanted)
		if masked == text {
			break
		}
		text = masked
	}
	return text
}

// maskOnce takes linear time: a detector that finds nothing has read a bounded
// stretch, or one that ends at the next place where it is tried.
func maskOnce(text string, wanted detectors) string {
	e := editor{text: text}
	floor := 0 // no secret starts before it
	for at := 0; at < len(text); {
		var f finding
		next := at + 1
		switch c := text[at]; {
		case isAlphanumeric(c):
			next = skip(text, at, isAlphanumeric)
			f = secretAtWord(text, at, next)
		case c == '@':
			f = addressAround(text, floor, at, next)
		case c == '%' && strings.HasPrefix(text[at:], "%40"):
			next = at + len("%40")
			f = addressAround(text, floor, at, next)
		case c == '%' && byteAt(text, next)-'0' < 8 && isAlphanumeric(byteAt(text, next+1)):
			next = at + len("%20")
			if !strings.EqualFold(text[at:next], "%2B") {
				floor = next
			}
		case c == '\\' && isOneOf(byteAt(text, next), "nrt"): // an escape in a repr, or in JSON that was cut
			next++
			floor = next
		case c == ':' && strings.HasPrefix(text[at:], "://"):
			f = userinfoAt(text, at+len("://"))
		case (c == ':' || c == '=') && wanted&findAssignments != 0 && wanted&findCredentials != 0:
			f = assignmentAt(text, at)
		case c == '-' && wanted&findCredentials != 0 && byteAt(text, next) == '-':
			f = cmp.Or(privateKeyAt(text, at), flagAt(text, at))
		}
		if f.found() {
			if wanted&(1<<f.secret) != 0 {
				e.replace(f.start, f.end, placeholders[f.secret])
			}
			next, floor = f.end, f.end
		}
		at = next
	}
	return e.result()
}

// secretAtWord tries the secrets that start with the letters and digits text[start:end].
func secretAtWord(text string, start, end int) finding {
	switch word := text[start:end]; {
	case len(text)-start < len("Basic YTpi"):
		return finding{}
	case isDigit(word[0]):
		return cardAt(text, start)
	case len(word) >= 4 && isLetter(word[1]) && isDigit(word[2]) && isDigit(word[3]):
		return ibanAt(text, start)
	default:
		return tokenAt(text, start, end)
	}
}

// addressAround finds an e-mail address, or the password in user:password@host:port, around the sign text[at:after].
func addressAround(text string, floor, at, after int) finding {
	end := after
	for end < len(text) {
		r, width := utf8.DecodeRuneInString(text[end:])
		if !isNameRune(r) && r != '.' && r != '-' {
			break
		}
		end += width
	}
	domain := strings.TrimRight(text[after:end], ".-")
	end = after + len(domain)
	isMail := isMailDomain(domain)
	if !isMail && (domain == "" || text[at] != '@') {
		return finding{}
	}
	start := floor + localPartStart(text[floor:at])
	port := skip(text, end+1, isDigit)
	hasPort := byteAt(text, end) == ':' && port > end+1 && !isLetter(byteAt(text, port))
	switch {
	case start == at, text[start:at] == "git":
		return finding{}
	case isMail:
		return finding{start, end, SecretEmail}
	case byteAt(text, start-1) == ':' && (hasPort || byteAt(text, end) == '('):
		return finding{start, at, SecretCredential}
	default:
		return finding{}
	}
}

// localPartStart returns where the part of an address before its @ starts, at the end of text.
func localPartStart(text string) int {
	last, _ := utf8.DecodeLastRuneInString(text)
	unspaced := unicode.IsLetter(last) && !isNameRune(last)
	start := len(text)
	for start > 0 {
		r, width := utf8.DecodeLastRuneInString(text[:start])
		isApostrophe := r == '\'' && isLetter(byteAt(text, start-2)) && isLetter(byteAt(text, start))
		if !isNameRune(r) && !strings.ContainsRune("._-+%", r) && !isApostrophe && (!unspaced || !unicode.IsLetter(r)) {
			break
		}
		start -= width
	}
	return start
}

// isNameRune leaves out the scripts without spaces, where a sentence runs right up to an address.
func isNameRune(r rune) bool { return r < '\u0e00' && (unicode.IsLetter(r) || unicode.IsDigit(r)) }

var fileEndings = setOf(`png jpg svg webp js ts service`)

// isMailDomain is false for what follows the @ in pkg@1.2.0-rc.final, model@20240620 and logo@2x.png.
// It is true where more follows a domain, as in example.com.2027.
func isMailDomain(domain string) bool {
	name, rest, _ := strings.Cut(domain, ".")
	if name == "" || len(rest) < 2 || isDigit(name[len(name)-1]) && isDigit(rest[0]) || fileEndings[rest] {
		return false
	}
	startsAsWord := func(label string) bool { return len(label) >= 2 && !isDigit(label[0]) && !isDigit(label[1]) }
	return startsAsWord(rest) || startsAsWord(rest[strings.LastIndexByte(rest, '.')+1:])
}

// cardAt finds a card number, whole or in the groups that cards are printed in.
func cardAt(text string, start int) finding {
	continues := func(separator, beyond int) bool {
		return isOneOf(byteAt(text, separator), ".-") && isDigit(byteAt(text, beyond))
	}
	if continues(start-1, start-2) {
		return finding{}
	}
	var buffer [19]byte
	digits := buffer[:0]
	for at := start; ; {
		end := skip(text, at, isDigit)
		size := end - at
		if size < 2 || len(digits)+size > len(buffer) || isLetter(byteAt(text, end)) {
			return finding{}
		}
		digits = append(digits, text[at:end]...)
		if isIssued(digits, at > start) && passesLuhn(digits) && !continues(end, end+1) {
			return finding{start, end, SecretCard}
		}
		if size != 4 && (size != 6 || at == start) || !isOneOf(byteAt(text, end), " -+") {
			return finding{}
		}
		at = end + 1
	}
}

// isIssued checks the first digits against the length, which rules out most order numbers and all timestamps.
func isIssued(digits []byte, grouped bool) bool {
	switch prefix := int(digits[0]-'0')*10 + int(digits[1]-'0'); len(digits) {
	case 14:
		return prefix == 30 || prefix == 36 || prefix == 38
	case 15:
		return prefix == 34 || prefix == 37
	case 16:
		return 22 <= prefix && prefix <= 27 || prefix == 35 || 40 <= prefix && prefix <= 65
	default:
		return len(digits) == 19 && grouped && 40 <= prefix && prefix <= 65
	}
}

func passesLuhn(digits []byte) bool {
	sum := 0
	for i, c := range digits {
		n := int(c - '0')
		if (len(digits)-i)%2 == 0 {
			n = n*2%10 + n/5
		}
		sum += n
	}
	return sum%10 == 0
}

// ibanLengths lists the countries whose IBANs have each length.
var ibanLengths = [...]string{
	15: "no", 16: "be", 18: "dk fi fk fo gl nl sd", 19: "mk si", 20: "at ba ee kz lt lu mn xk", 21: "ch hr li lv",
	22: "bg bh cr de gb ge ie me rs va", 23: "ae gi il iq om so tl", 24: "ad cz es md pk ro sa se sk tn vg",
	25: "ly pt st", 26: "is tr", 27: "bi dj fr gr it mc mr sm", 28: "al az by cy do gt hn hu lb ni pl sv",
	29: "br eg ps qa ua", 30: "jo kw mu ye", 31: "mt sc", 32: "lc", 33: "ru",
}

// ibanAt finds an IBAN, with or without its spaces, that has its country's length and the right check digits.
func ibanAt(text string, start int) finding {
	var buffer [len(ibanLengths) - 1]byte
	iban := buffer[:0]
	for at := start; ; {
		end := skip(text, at, isAlphanumeric)
		if end == at || len(iban)+end-at > len(buffer) {
			return finding{}
		}
		for _, c := range []byte(text[at:end]) {
			iban = append(iban, c|lowerCaseBit)
		}
		if strings.Contains(ibanLengths[len(iban)], string(iban[:2])) && mod97(mod97(0, iban[4:]), iban[:4]) == 1 {
			return finding{start, end, SecretIBAN}
		}
		if !isOneOf(byteAt(text, end), " -") {
			return finding{}
		}
		at = end + 1
	}
}

func mod97(remainder int, chars []byte) int {
	for _, c := range chars {
		if isDigit(c) {
			remainder = (remainder*10 + int(c-'0')) % 97
		} else {
			remainder = (remainder*100 + int(c-'a') + 10) % 97
		}
	}
	return remainder
}
