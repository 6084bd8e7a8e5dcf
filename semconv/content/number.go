package content

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"tracefixd/span"
)

// A number is a measure, unless it has digits enough to be what its key names.
const (
	smallestSecret = 100 // a card's security code
	smallestCard   = 1e13
)

var (
	personalWords = setOf(`phone phones ssn pin totp`)
	cardWords     = setOf(`card cards creditcard cardnumber pan cc ccn`)
	// readingWords name numbers that grow as long as a card's. One in ten of those passes the Luhn check.
	readingWords = setOf(`time times timestamp timestamps ts at ns nano nanos nanoseconds us micros microseconds
		clock monotonic uptime elapsed epoch deadline start started begin end ended tick ticks cycles counter
		offset position sequence seq lsn cursor revision generation seed nonce checksum inode total sum max min limit`)
	// loginPurposes make a secret of the words "code" and "token".
	loginPurposes = setOf(`access security verification recovery reset refresh otp totp mfa`)
	// countableWords name credentials, or with a number how many there are or how long they took.
	countableWords = setOf(`auth authorization cookie cookies credentials secrets keys`)
	// tallyWords end a key below secrets or cookies whose number is a lifetime or a count.
	tallyWords = setOf(`ttl age at in expires expiry expiration loaded total`)
)

// isPasscode and isPersonal judge a key by its last two words.
func isPasscode(previous, last string) bool {
	if joined, isToken := strings.CutSuffix(last, "token"); isToken {
		purpose := cmp.Or(joined, previous)
		return purpose == "" || keyPurposes[purpose] || loginPurposes[purpose]
	}
	return isCredential(previous, last) && !countableWords[last]
}

func isPersonal(previous, last string) bool {
	return personalWords[last] || personalWords[previous] && last == "number" || loginPurposes[previous] && last == "code"
}

func classInVault(last string) Class {
	if tallyWords[last] {
		return Credential
	}
	return Passcode
}

// namesReading takes the words of a key's last segment.
func namesReading(words []string) bool {
	hasAny := func(set wordSet) bool { return slices.ContainsFunc(words, func(word string) bool { return set[word] }) }
	return hasAny(readingWords) && !hasAny(cardWords)
}

// mayBeCard reports whether the key leaves open what a long number is.
func (c Class) mayBeCard() bool {
	return c == Label || c == Bare || c == OneWord || c == Descriptor || c.IsName() || c == Result || c == Text
}

// admitNumber is Admit for an integer or a double.
func (p *Policy) admitNumber(v *span.Value, class Class) bool {
	switch n := wholeMagnitude(v); {
	case class == Passcode, class == Personal:
		return n < smallestSecret
	case n >= smallestCard && class.mayBeCard():
		maskDigits(v, p.MaskLabel)
		return isLabel(v.Str, class)
	}
	return class != Sensitive
}

// maskDigits makes a number a string, if mask changes its digits.
func maskDigits(v *span.Value, mask func(string) string) {
	digits := v.Text()
	if v.Kind == span.DoubleValue {
		digits = strconv.FormatFloat(v.Double(), 'f', -1, 64)
	}
	if masked := mask(digits); masked != digits {
		*v = span.Str(masked)
	}
}

// wholeMagnitude is 0 for a number with a fraction.
func wholeMagnitude(v *span.Value) float64 {
	if v.Kind == span.IntValue {
		return math.Abs(float64(v.Int()))
	}
	if whole, fraction := math.Modf(v.Double()); fraction == 0 {
		return math.Abs(whole)
	}
	return 0
}
