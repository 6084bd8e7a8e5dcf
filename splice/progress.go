package splice

import (
	"cmp"
	"math"
	"slices"

	"tracefixd/span"
	"tracefixd/span/tagged"
)

// Progress is what a trace's spans add up to so far, those that wait included.
type Progress struct {
	HasAI bool
	// Sums are what has been counted, and what the spans that wait are expected to count.
	Sums
	// Start and End are the earliest and the latest of any span.
	Start, End uint64
	// Repeats is the most calls of one tool with the same arguments.
	Repeats int64
}

// Sums are the main totals of some spans. What was not reported adds nothing.
type Sums struct{ Input, Output, Cost, Failures int64 }

func sumsOf(u *span.Usage) Sums {
	return Sums{Input: u.Get(span.Input), Output: u.Get(span.Output), Cost: u.Get(span.Cost)}
}

// Add adds other without overflowing.
func (s *Sums) Add(other Sums) {
	s.Input += min(other.Input, math.MaxInt64-s.Input)
	s.Output += min(other.Output, math.MaxInt64-s.Output)
	s.Cost += min(other.Cost, math.MaxInt64-s.Cost)
	s.Failures += other.Failures
}

// Raise makes each sum at least that of other.
func (s *Sums) Raise(other Sums) {
	*s = Sums{max(s.Input, other.Input), max(s.Output, other.Output), max(s.Cost, other.Cost), max(s.Failures, other.Failures)}
}

func (s *Sums) takeOff(other Sums) {
	*s = Sums{s.Input - other.Input, s.Output - other.Output, s.Cost - other.Cost, s.Failures - other.Failures}
	s.Raise(Sums{})
}

// Append encodes s as a field, unless it is all 0.
func (s *Sums) Append(b []byte, number tagged.Number) []byte {
	if *s == (Sums{}) {
		return b
	}
	b, start := tagged.Begin(b, number)
	for i, n := range [...]int64{s.Input, s.Output, s.Cost, s.Failures} {
		b = tagged.Uint(b, tagged.Number(i+1), n)
	}
	return tagged.End(b, start)
}

// Read replaces s with the content of the field that Append wrote.
func (s *Sums) Read(message string) {
	var sums [4]int64
	for r := tagged.Read(message); r.Next() && int(r.Number()) <= len(sums); {
		sums[r.Number()-1] = int64(r.Uint())
	}
	*s = Sums{sums[0], sums[1], sums[2], sums[3]}
}

// Conversation returns the first conversation id that has come, or else the first session id.
func (t *Trace) Conversation() string { return t.contexts.conversation }

// Progress returns the trace's figures, which go on changing with it. They must only be read.
func (t *Trace) Progress() *Progress { return &t.progress }

// HasEnded reports whether the trace is whole, or at least its root has come.
func (t *Trace) HasEnded() bool { return t.hasRoot || t.IsWhole() }

// noteArrival takes the details of a span that has just been placed at n, and returns what is expected of it.
func (t *Trace) noteArrival(n ref, o *span.Outline, d *span.Details) (expected Sums) {
	nd, p := &t.nodes[n], &t.progress
	p.HasAI = p.HasAI || isAI(o)
	p.Start, p.End = min(cmp.Or(p.Start, o.Start), o.Start), max(p.End, o.End)
	if d.Context != "" && nd.context == 0 {
		nd.context = t.contexts.add(d.Context)
	}
	if d.ToolHash != 0 && nd.toolHash == 0 && t.startMarks(n, o)&isCountedStart == 0 {
		p.Repeats = max(p.Repeats, t.countToolCall(d.ToolHash))
		nd.toolHash = d.ToolHash
	}
	if o.Role == span.RoleFinal || roleOf(o) == span.RoleCall && nd.marks&callBelow == 0 {
		expected = t.expectedUsage(o, d)
	}
	if o.Failed {
		expected.Failures = 1
	}
	p.Add(expected)
	return expected
}

// isAI is false for a step: a trace of those alone is a program's plumbing, and no run.
func isAI(o *span.Outline) bool {
	return o.IsAgent || o.NamesAgent || o.IsLLM || o.CallsTool || o.Role != span.RoleUnknown
}

// countToolCall returns how many calls have a hash, with one that is not yet on its node.
func (t *Trace) countToolCall(hash uint32) int64 {
	if t.index == nil {
		count := int64(1)
		for n := range t.nodes {
			if t.nodes[n].toolHash == hash {
				count++
			}
		}
		return count
	}
	if t.toolCalls == nil {
		t.toolCalls = map[uint32]int32{}
		for n := range t.nodes {
			t.toolCalls[t.nodes[n].toolHash]++
		}
	}
	t.toolCalls[hash]++
	return int64(t.toolCalls[hash])
}

// expectedUsage returns what a call reports, or nothing if it seems to be the twin of one that has just come.
func (t *Trace) expectedUsage(o *span.Outline, d *span.Details) Sums {
	const recent = 16
	tokens := d.Tokens()
	for _, w := range slices.Backward(t.waiting[max(len(t.waiting)-recent, 0):]) {
		if w.End <= o.Start || o.Role == span.RoleFinal {
			break // spans come as they end, so those before it are no twins either
		}
		if w.expected.Input|w.expected.Output|w.expected.Cost == 0 || w.Start >= o.End {
			continue
		}
		other := w.packed.Tokens()
		if other.Source != tokens.Source && other.Get(span.Input) == tokens.Get(span.Input) &&
			other.Get(span.Output) == tokens.Get(span.Output) {
			return Sums{}
		}
	}
	return sumsOf(&tokens.Usage)
}

// expectInstead replaces the usage that is expected of w, if any is.
func (p *Progress) expectInstead(w *waitingSpan, usage *span.Usage) {
	if w.expected.Input == 0 {
		return
	}
	p.takeOff(w.expected)
	failures := w.expected.Failures
	w.expected = sumsOf(usage)
	w.expected.Failures = failures
	p.Add(w.expected)
}

// settle replaces the usage that was expected of w with the one that it counts.
func (p *Progress) settle(w *waitingSpan, counted *span.Usage) {
	if counted.Reported != 0 || w.expected != (Sums{}) {
		p.takeOff(Sums{w.expected.Input, w.expected.Output, w.expected.Cost, 0})
		p.Add(sumsOf(counted))
	}
	if w.refund != nil {
		p.Add(sumsOf(w.refund))
	}
}
