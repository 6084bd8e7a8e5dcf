package content

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"

	"github.com/go-faster/jx"
	"github.com/tidwall/gjson"

	"tracefixd/span"
	"tracefixd/span/view"
)

// SecretKind is a built-in kind of text to mask.
type SecretKind uint8

// The kinds of secret.
const (
	SecretCredential SecretKind = iota
	SecretEmail
	SecretCard
	SecretIBAN
)

var secretNames = []string{"credential", "email", "card", "iban"}

func (s SecretKind) String() string { return secretNames[s] }

// UnmarshalText reads a kind's name in any letter case.
func (s *SecretKind) UnmarshalText(text []byte) error {
	return span.ParseName(s, secretNames, string(text))
}

// placeholders go by SecretKind. The last is for the user's patterns.
var placeholders = [...]string{"[credential]", "[email]", "[card]", "[iban]", "[masked]"}

// Patterns are masked in their order.
type Patterns []Pattern

// Pattern is a user's regular expression for text to mask.
type Pattern struct{ regexp *regexp.Regexp }

func (p Pattern) String() string { return p.regexp.String() }

// UnmarshalText compiles a pattern. Its errors do not quote it, since it may spell a secret.
func (p *Pattern) UnmarshalText(text []byte) (err error) {
	p.regexp, err = regexp.Compile(string(text))
	if problem, ok := errors.AsType[*syntax.Error](err); ok {
		return fmt.Errorf("expected a regular expression in RE2 syntax: %s", problem.Code)
	}
	if err == nil && p.regexp.MatchString("") {
		return errors.New("expected a regular expression that does not match the empty text")
	}
	return err
}

func (p *Policy) detectorsFor(class Class) detectors {
	if class == Identifier {
		return p.secrets &^ findCards
	}
	return p.secrets
}

// MaskLabel masks the built-in kinds of secret.
func (p *Policy) MaskLabel(label string) string {
	const onlyMasked = Sensitive + 1 // no class, so that Admit never finds it
	cached, hash := p.cached(label, onlyMasked)
	if cached.Load() == hash {
		return label
	}
	masked := maskSecrets(label, p.secrets)
	if masked == label {
		cached.Store(hash)
	}
	return masked
}

// Mask masks a value that the user asked for, in place and at any depth. It may leave a map with equal keys.
func (p *Policy) Mask(v *span.Value, class Class) {
	switch v.Kind {
	case span.StringValue, span.BytesValue:
		v.Str = p.MaskText(v.Str, class)
	case span.IntValue, span.DoubleValue:
		if !p.admitNumber(v, class) {
			p.maskNumber(v, class)
		}
	case span.ArrayValue, span.MapValue:
		for i := range v.Items {
			p.maskItem(&v.Items[i], class)
		}
	default:
	}
}

func (p *Policy) maskItem(item *span.Attr, class Class) {
	if item.Key != "" {
		class = classInText(item.Key, item.Text())
		item.Key = p.MaskText(item.Key, Text)
	}
	if item.Kind == span.IntValue {
		p.maskNumber(&item.Value, class)
	} else {
		p.Mask(&item.Value, class)
	}
}

func (p *Policy) maskNumber(v *span.Value, class Class) {
	maskDigits(v, func(digits string) string { return p.MaskText(digits, class) })
}

// MaskText is Mask for a string. JSON stays JSON.
func (p *Policy) MaskText(text string, class Class) string {
	const maxNesting = 4 // of JSON in the strings of JSON
	return p.maskText(text, class, maxNesting)
}

func (p *Policy) maskText(text string, class Class, nesting int) string {
	switch {
	case text == "":
		return text
	case nesting > 0 && isJSON(text) && (!class.isCredential() || text[0] == '"'):
		return p.maskJSON(text, class, nesting-1)
	case class.isCredential() && p.secrets&findCredentials != 0:
		return placeholders[SecretCredential]
	}
	for _, pattern := range p.patterns {
		text = maskPattern(text, pattern)
	}
	return maskSecrets(text, p.detectorsFor(class))
}

// classInText is Credential for a member, such as "password", whose value must be masked whole.
func classInText(key, value string) Class {
	if namesCredential(key, value) {
		return Credential
	}
	return Text
}

// maskJSON masks each string and number of a valid JSON text as it reads once decoded.
func (p *Policy) maskJSON(json string, class Class, nesting int) string {
	e := editor{text: json}
	key := "" // of the member whose value comes next
	for at := 0; at < len(json); {
		end, value := scalarAt(json, at)
		if end == at {
			if isOneOf(json[at], "{}") {
				key = ""
			}
			at++
			continue
		}
		inner := class
		switch {
		case byteAt(json, skip(json, end, isSpace)) == ':':
			key = value
		case key != "":
			inner = classInText(key, value)
		}
		if masked := p.maskText(value, inner, nesting); masked != value {
			var quoted jx.Encoder
			quoted.Str(masked)
			e.replace(at, end, quoted.String())
		}
		at = end
	}
	return e.result()
}

// scalarAt decodes the string or number that starts at a position in valid JSON. Without one, end is at.
func scalarAt(json string, at int) (end int, value string) {
	switch c := json[at]; {
	case c == '"':
		end, _ = quotedEnd(json, at, true)
		return end, gjson.Parse(json[at:end]).Str
	case c == '-' || isDigit(c):
		end = skip(json, at, func(c byte) bool { return isDigit(c) || isOneOf(c, "+-.eE") })
		return end, json[at:end]
	default:
		return at, ""
	}
}

func isJSON(text string) bool { return looksLikeJSON(text) && jx.Valid(view.Bytes(text)) }

// maskPattern leaves the matches that lie within a placeholder, so that masking twice changes nothing.
func maskPattern(text string, pattern *regexp.Regexp) string {
	e := editor{text: text}
	for _, match := range pattern.FindAllStringIndex(text, -1) {
		if start, end := match[0], match[1]; start < end && !inPlaceholder(text, start, end) {
			e.replace(start, end, placeholders[len(placeholders)-1])
		}
	}
	return e.result()
}

func inPlaceholder(text string, start, end int) bool {
	for _, placeholder := range placeholders {
		from, to := max(end-len(placeholder), 0), min(start+len(placeholder), len(text))
		if from <= start && strings.Contains(text[from:to], placeholder) {
			return true
		}
	}
	return false
}
