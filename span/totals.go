package span

import (
	"math"
	"strings"

	"tracefixd/span/tagged"
)

// Total is one of the figures for a span and all below it.
type Total uint8

// The totals. The numbers are stored on disk.
const (
	TotalInput Total = iota
	TotalOutput
	TotalCost
	TotalModelCalls
	TotalToolCalls
	TotalFailures
	// TotalRepeats is no sum, but the most calls of one tool with the same arguments.
	TotalRepeats
)

// TotalPrefix starts each of TotalKeys.
const TotalPrefix = "tracefix.total."

// TotalKeys are the totals' attributes.
var TotalKeys = [...]string{
	TotalPrefix + "input_tokens", TotalPrefix + "output_tokens", TotalPrefix + "cost_usd", TotalPrefix + "model_calls",
	TotalPrefix + "tool_calls", TotalPrefix + "failures", TotalPrefix + "repeated_tool_calls",
}

// alwaysKnown has the totals that count spans, and so are 0 if there are none.
const alwaysKnown = 1<<TotalModelCalls | 1<<TotalToolCalls | 1<<TotalFailures

// Totals is a set of totals, in which "not known" differs from 0.
type Totals struct {
	known  uint8
	counts [len(TotalKeys)]int64
}

// IsEmpty reports whether nothing has been added.
func (t *Totals) IsEmpty() bool { return t.known == 0 }

// Get returns a total, or 0.
func (t *Totals) Get(total Total) int64 { return t.counts[total] }

// Add adds n, which must not be negative, without overflowing. For TotalRepeats it takes the larger.
func (t *Totals) Add(total Total, n int64) {
	t.known |= 1 << total
	if total == TotalRepeats {
		t.counts[total] = max(t.counts[total], n)
		return
	}
	t.counts[total] += min(n, math.MaxInt64-t.counts[total])
}

// AddAll adds every total that other knows.
func (t *Totals) AddAll(other *Totals) {
	for total := Total(0); other.known>>total != 0; total++ {
		if other.known&(1<<total) != 0 {
			t.Add(total, other.counts[total])
		}
	}
}

// AddUsage adds what a span counts.
func (t *Totals) AddUsage(u *Usage) {
	for total, c := range [...]Counter{TotalInput: Input, TotalOutput: Output, TotalCost: Cost} {
		if u.Has(c) {
			t.Add(Total(total), u.Get(c))
		}
	}
}

// Append encodes t as a field. Each total's number is its Total plus one.
func (t *Totals) Append(b []byte, number tagged.Number) []byte {
	b, start := tagged.Begin(b, number)
	for total, n := range t.counts {
		if t.known&(1<<total) != 0 {
			b = tagged.ExplicitUint(b, tagged.Number(total+1), n)
		}
	}
	return tagged.End(b, start)
}

// Read replaces t with the content of the field that Append wrote.
func (t *Totals) Read(message string) {
	*t = Totals{}
	for r := tagged.Read(message); r.Next(); {
		if int(r.Number()) <= len(t.counts) {
			t.Add(Total(r.Number()-1), int64(r.Uint()))
		}
	}
}

// write leaves alone the totals of an earlier pass, which saw spans and arguments that are gone.
func (t *Totals) write(attrs *Attrs) {
	for i := range *attrs {
		if strings.HasPrefix((*attrs)[i].Key, TotalPrefix) {
			return
		}
	}
	for total, n := range t.counts {
		switch {
		case (t.known|alwaysKnown)&(1<<total) == 0:
		case Total(total) == TotalCost:
			attrs.Add(TotalKeys[total], Double(USD(n)))
		default:
			attrs.Add(TotalKeys[total], Int(n))
		}
	}
}
