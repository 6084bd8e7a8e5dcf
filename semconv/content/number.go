package content

import (
	"math"
	"strconv"

	"tracefixd/span"
)

// A number is a measure, unless it has digits enough to be what its key names.
const (
	smallestSecret = 100 // a card's security code
	smallestCard   = 1e13
)

// admitNumber is Admit for an integer or a double.
func (p *Policy) admitNumber(v *span.Value, class Class) bool {
	switch n := wholeMagnitude(v); {
	case class == Credential, class == Personal:
		return n < smallestSecret
	case n >= smallestCard && !class.Describes():
		maskDigits(v, p.MaskLabel)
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
