package span

import (
	"iter"
	"math"
	"math/bits"
)

// Counter is one kind of token count, or Cost.
type Counter uint8

// The counters that every dialect may report. The counts by modality follow
// them in CounterNames. The numbers are stored on disk.
const (
	Input Counter = iota // includes cache reads and writes
	Output
	CacheRead
	CacheWrite
	Reasoning
)

// A counter's attribute is UsagePrefix + its name where it counts, and
// RepeatPrefix + its name where it repeats what another span counts.
const (
	UsagePrefix  = "gen_ai.usage."
	RepeatPrefix = "tracefix.usage."
)

// CounterNames names the counters of tokens.
var CounterNames = [...]string{
	"input_tokens", "output_tokens", "cache_read.input_tokens", "cache_write.input_tokens", "reasoning.output_tokens",
	"text.input_tokens", "text.output_tokens", "text.cache_read.input_tokens",
	"image.input_tokens", "image.output_tokens", "image.cache_read.input_tokens",
	"audio.input_tokens", "audio.output_tokens", "audio.cache_read.input_tokens",
}

// CounterSet has a bit for each Counter.
type CounterSet uint16

// Usage is a set of token counts and their cost, in which "not reported" differs from 0.
type Usage struct {
	Reported CounterSet
	// CostSource is the worst source of any part of the cost.
	CostSource CostSource
	counts     [Cost + 1]int64
}

// Has reports whether c was reported.
func (u *Usage) Has(c Counter) bool { return u.Reported&(1<<c) != 0 }

// Get returns the count of c, or 0.
func (u *Usage) Get(c Counter) int64 { return u.counts[c] }

// Set reports n, which must not be negative, for c.
func (u *Usage) Set(c Counter, n int64) {
	u.Reported |= 1 << c
	u.counts[c] = n
}

// Add adds n, which must not be negative, to c without overflowing.
func (u *Usage) Add(c Counter, n int64) { u.Set(c, u.counts[c]+min(n, math.MaxInt64-u.counts[c])) }

// Unset makes c unreported.
func (u *Usage) Unset(c Counter) {
	u.Reported &^= 1 << c
	u.counts[c] = 0
}

// AddAll adds every count that other reports.
func (u *Usage) AddAll(other *Usage) {
	for c, n := range other.All() {
		u.Add(c, n)
	}
	if other.Has(Cost) {
		u.CostSource = max(u.CostSource, other.CostSource)
	}
}

// Beyond returns what u has more than counted: the part of a total that is still to be counted.
// A count that is used up is left out, unless counted reports nothing at all.
func (u *Usage) Beyond(counted *Usage) (rest Usage) {
	for c, n := range u.All() {
		if n > counted.Get(c) || counted.Reported == 0 {
			rest.Set(c, n-counted.Get(c))
		}
	}
	return rest
}

// BeyondTwin returns the tokens that u has and another report of the call does not, and any cost that comes with them or that it lacks.
func (u *Usage) BeyondTwin(twin *Usage) (rest Usage) {
	for c, n := range u.AllTokens() {
		if n > twin.Get(c) {
			rest.Set(c, n-twin.Get(c))
		}
	}
	isComparable := !twin.Has(Input) || twin.Has(Cost) && u.CostSource <= twin.CostSource
	isUnpriced := !twin.Has(Cost)
	more := u.Get(Cost) - twin.Get(Cost)
	if more > 0 && (isUnpriced || rest.Reported != 0 && isComparable) {
		rest.Set(Cost, more)
		rest.CostSource = u.CostSource
	}
	return rest
}

// All yields the reported counts.
func (u *Usage) All() iter.Seq2[Counter, int64] { return u.each(u.Reported) }

// AllTokens is All without Cost.
func (u *Usage) AllTokens() iter.Seq2[Counter, int64] { return u.each(u.Reported &^ (1 << Cost)) }

func (u *Usage) each(counters CounterSet) iter.Seq2[Counter, int64] {
	return func(yield func(Counter, int64) bool) {
		for rest := uint16(counters); rest != 0; rest &= rest - 1 {
			c := Counter(bits.TrailingZeros16(rest))
			if !yield(c, u.counts[c]) {
				return
			}
		}
	}
}

// Role says how a span's usage relates to that of the spans around it.
type Role uint8

// The roles. The numbers are stored on disk.
const (
	// RoleUnknown leaves the choice to semconv.
	RoleUnknown Role = iota
	// RoleWrapper repeats the sources below it, and counts only if there are none.
	RoleWrapper
	// RoleCall is a model call. It counts what its twin has not, nor the calls below it that no tool made.
	RoleCall
	// RoleTotal covers everything below it, and counts what spans below it have not.
	RoleTotal
	// RoleFinal counts as it stands, as after a pass through tracefixd.
	RoleFinal
	// RoleCopy repeats usage from anywhere in its trace, and counts only in a trace without sources.
	RoleCopy
	// RoleRound is a RoleCall whose input and output the next call beside it adds to its own.
	RoleRound
	// RoleSingle is a RoleCall that was written onto a span around other calls, and includes none of them.
	RoleSingle
	// RoleLoopRound is a RoleRound for certain, since its parent HoldsLoop.
	RoleLoopRound
)

// IsCall reports whether the usage is that of a model call.
func (r Role) IsCall() bool { return r == RoleCall || r.IsRound() || r == RoleSingle }

// IsRound reports whether the next call beside it may add this usage to its own.
func (r Role) IsRound() bool { return r == RoleRound || r == RoleLoopRound }

// IsSource reports whether the usage can be more than a repeat.
func (r Role) IsSource() bool { return r.IsCall() || r == RoleTotal || r == RoleFinal }

// Family stands for the models of one maker, or is 0 if that is not known. The numbers are stored on disk.
type Family uint8

// Contradicts reports whether both are known, and differ.
func (f Family) Contradicts(other Family) bool { return f != other && f != 0 && other != 0 }

// Tokens is a span's claim to usage. semconv moves the counts here from the
// attributes, and they return to them once it is known which span counts them.
type Tokens struct {
	Usage
	Role Role
	// IsExact says that the provider's own client has reported the call, so that no twin knows better.
	IsExact bool
	// WrapsClient says that an instrumentation of that client has, and no framework's tracer.
	WrapsClient bool
	// IsEarly says that the instrumentation has ended its span as a stream began, and the client's span inside it is to come.
	IsEarly bool
	// Source hashes the scope and original span name, which differ between twins.
	Source uint32
	// Scope hashes that of a span which is metered, also of one without tokens. It tells one tracer's spans from another's.
	Scope uint32
	// Family is that of its model, which tracers agree on however they spell the name.
	Family Family
	// Response hashes the response id, or is 0 without one.
	Response uint32
	// OutputCost is the part of a cost that prices gave for the output.
	OutputCost int64
}
