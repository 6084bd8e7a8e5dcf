package report

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"tracefixd/span"
)

// Escape spells out, as Go would in a string, whatever could steer a terminal or disguise
// text: control and bidi characters, other invisible ones, and bytes that are not UTF-8.
func Escape(text string) string {
	var escaped strings.Builder
	copied := 0
	for at, r := range text {
		if isPlain(r) || strings.HasPrefix(text[at:], string(utf8.RuneError)) {
			continue
		}
		_, size := utf8.DecodeRuneInString(text[at:])
		quoted := strconv.QuoteToASCII(text[at : at+size])
		escaped.WriteString(text[copied:at])
		escaped.WriteString(quoted[1 : len(quoted)-1])
		copied = at + size
	}
	if copied == 0 {
		return text
	}
	return escaped.String() + text[copied:]
}

func isPlain(r rune) bool {
	const nonJoiner, joiner = 0x200C, 0x200D // Persian words and emoji need them
	return r >= ' ' && r <= '~' || r != utf8.RuneError && unicode.IsGraphic(r) || r == nonJoiner || r == joiner
}

// Duration spells nanoseconds in at most three digits and a unit, or from a minute up in two units.
func Duration(nanos uint64) string {
	const minute, hour, day = 60, 60 * 60, 24 * 60 * 60
	switch seconds := nanos / uint64(time.Second); {
	case seconds >= 100*day:
		return fmt.Sprintf("%dd", seconds/day)
	case seconds >= day:
		return fmt.Sprintf("%dd%02dh", seconds/day, seconds%day/hour)
	case seconds >= hour:
		return fmt.Sprintf("%dh%02dm", seconds/hour, seconds%hour/minute)
	case seconds >= minute:
		return fmt.Sprintf("%dm%02ds", seconds/minute, seconds%minute)
	}
	step := time.Duration(1)
	for rest := nanos; rest >= 1000; rest /= 10 {
		step *= 10
	}
	return time.Duration(nanos).Round(step).String()
}

// Cost spells the cost in u, or is empty if it has none.
func Cost(u *span.Usage) string {
	if !u.Has(span.Cost) {
		return ""
	}
	return USD(span.USD(u.Get(span.Cost)))
}

// USD spells an amount in cents from a dollar up, and below that in hundredths of a cent.
func USD(usd float64) string {
	switch {
	case usd >= 1:
		return fmt.Sprintf("$%.2f", usd)
	case usd > 0 && usd < 0.0001:
		return "<$0.0001"
	}
	return fmt.Sprintf("$%.4f", usd)
}

// Plural spells a count of things whose plural ends in s.
func Plural(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(count) + " " + noun + "s"
}
