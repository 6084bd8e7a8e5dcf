package sampler

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"strings"

	"tracefixd/span"
)

// Randomness and thresholds are 56 bits, written as 14 hex digits. A trace is kept when its randomness reaches the threshold.
const (
	hexDigits = 14
	never     = 1 << (4 * hexDigits)
)

// thresholdFor rounds to four digits, and one more for each leading f or 0, as the specification suggests.
func thresholdFor(rate float64) uint64 {
	if rate*never < 1 {
		return never
	}
	_, small := math.Frexp(rate)
	_, nearOne := math.Frexp(1 - rate)
	cut := 4 * max(hexDigits-4-max(-small, -nearOne, 0)/4, 0)
	threshold := never - uint64(math.Round(rate*never))
	return (threshold + 1<<cut>>1) >> cut << cut
}

func randomness(s *span.Span) uint64 {
	if rv := otField(s.TraceState, "rv:"); len(rv) == hexDigits {
		if value, ok := parseDigits(rv); ok {
			return value
		}
	}
	return binary.BigEndian.Uint64(s.TraceID[8:]) % never
}

// writeThreshold raises the span's threshold to the sampler's, and returns the probability that an earlier stage applied.
func (sa *Sampler) writeThreshold(s *span.Span) (earlierRate float64) {
	earlier, ok := parseDigits(otField(s.TraceState, "th:"))
	if ok && earlier >= sa.threshold && earlier <= randomness(s) {
		return float64(never-earlier) / never
	}
	digits := fmt.Sprintf("%0*x", hexDigits, sa.threshold)
	s.TraceState = withThreshold(s.TraceState, digits[:1]+strings.TrimRight(digits[1:], "0"))
	return 1
}

// parseDigits reads lower-case hex that is padded on the right.
func parseDigits(text string) (uint64, bool) {
	if text == "" || len(text) > hexDigits || strings.ToLower(text) != text {
		return 0, false
	}
	value, err := strconv.ParseUint(text, 16, 64)
	return value << (4 * (hexDigits - len(text))), err == nil
}

// otField returns a field of the tracestate's ot member.
func otField(state, prefix string) string {
	for member := range strings.SplitSeq(state, ",") {
		if fields, ok := strings.CutPrefix(strings.TrimSpace(member), "ot="); ok {
			for field := range strings.SplitSeq(fields, ";") {
				if value, ok := strings.CutPrefix(field, prefix); ok {
					return value
				}
			}
		}
	}
	return ""
}

// withThreshold sets th, or erases it if digits is empty. The changed member moves to the front.
func withThreshold(state, digits string) string {
	if otField(state, "th:") == digits {
		return state
	}
	var fields, members []string
	if digits != "" {
		fields = append(fields, "th:"+digits)
	}
	for member := range strings.SplitSeq(state, ",") {
		member = strings.TrimSpace(member)
		if old, isOT := strings.CutPrefix(member, "ot="); isOT {
			for field := range strings.SplitSeq(old, ";") {
				if field != "" && !strings.HasPrefix(field, "th:") {
					fields = append(fields, field)
				}
			}
		} else if member != "" {
			members = append(members, member)
		}
	}
	if len(fields) > 0 {
		members = append([]string{"ot=" + strings.Join(fields, ";")}, members...)
	}
	const maxMembers = 32
	return strings.Join(members[:min(len(members), maxMembers)], ",")
}
