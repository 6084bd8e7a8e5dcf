package splice

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"tracefixd/span"
)

// withFigures makes agents and tool calls of some spans, and gives some a value of the key "k" to hand down.
func withFigures(random *rand.Rand, s *span.Span) {
	s.Inherits = true
	if random.IntN(4) == 0 {
		a := span.Attr{Key: "k", Value: span.Int(random.Int64N(3))}
		s.Attrs, s.Context = span.Attrs{a}, span.Context(a.AppendContext(nil))
	}
	switch {
	case s.Tokens.Reported != 0:
		s.Tokens.Set(span.Cost, 3*s.Tokens.Get(span.Input))
		s.Tokens.CostSource = span.CostSource(random.IntN(3))
	case random.IntN(3) == 0 && s.Type == span.TypeOther:
		s.Type = span.TypeAgent
	default:
		s.Type, s.CallsTool, s.ToolHash = span.TypeTool, true, uint32(random.IntN(4))
	}
}

// plainTotals adds up a span and all below it in the plainest way.
func plainTotals(tree []*span.Span, top *span.Span) (totals span.Totals) {
	calls := map[uint32]int64{}
	for _, s := range tree {
		at := s
		for at != nil && at != top {
			at = parentIn(tree, at)
		}
		if at == nil {
			continue
		}
		totals.AddUsage(&s.Tokens.Usage)
		if s.CallsTool {
			totals.Add(span.TotalToolCalls, 1)
		}
		if s.Status == span.StatusError {
			totals.Add(span.TotalFailures, 1)
		}
		if s.ToolHash != 0 {
			calls[s.ToolHash]++
			totals.Add(span.TotalRepeats, calls[s.ToolHash])
		}
	}
	return totals
}

// Here each span comes after those below it, which may have left long before, sent or removed.
func TestTotalsIncludeAllThatCameBefore(t *testing.T) {
	for seed := range uint64(1000) {
		random := rand.New(rand.NewPCG(seed, 6))
		tree := randomTrace(random, 1)
		for i, s := range tree {
			hasChild := slices.ContainsFunc(tree, func(other *span.Span) bool { return other.Parent == s.ID })
			if !hasChild && random.IntN(2) == 0 {
				s.Tokens.Role = span.RoleFinal
				s.Tokens.Set(span.Input, int64(1+i))
			}
			if random.IntN(8) == 0 {
				s.Status = span.StatusError
			}
			withFigures(random, s)
		}
		r := newRig(DefaultConfig())
		r.evicts = func() bool { return random.IntN(4) == 0 }
		for _, s := range slices.Backward(tree) {
			r.request(s)
			if random.IntN(4) == 0 {
				r.pass(r.config.Hold / 2)
			}
		}
		for _, out := range r.sent {
			in := tree[int(out.ID[7])-1]
			if in.Type != span.TypeAgent && !out.Parent.IsZero() {
				continue
			}
			want := plainTotals(tree, in)
			for total, key := range span.TotalKeys {
				got := out.Attrs.Int(key)
				if cost := out.Attrs.Get(key); cost != nil && cost.Kind == span.DoubleValue {
					got = span.CostOf(cost.Double())
				}
				if got != want.Get(span.Total(total)) {
					t.Fatalf("seed %d: %s has %s=%d, want %d", seed, out.Name, key, got, want.Get(span.Total(total)))
				}
			}
		}
	}
}

// Here each span comes after those above it, which may have left long before, sent or removed.
func TestContextComesFromTheNearestSpanAbove(t *testing.T) {
	for seed := range uint64(1000) {
		random := rand.New(rand.NewPCG(seed, 7))
		tree := randomTrace(random, 1)
		r := newRig(DefaultConfig())
		r.evicts = func() bool { return random.IntN(4) == 0 }
		values, want := map[string]bool{}, map[span.ID]string{}
		for _, s := range tree {
			withFigures(random, s)
			for at := s; at != nil && want[s.ID] == ""; at = parentIn(tree, at) {
				if len(at.Attrs) > 0 {
					want[s.ID] = at.Attrs[0].Text()
					values[want[s.ID]] = true
				}
			}
			for only := range values {
				if len(values) == 1 {
					want[s.ID] = only
				}
			}
			r.request(s)
		}
		for _, out := range r.sent {
			got := ""
			if value := out.Attrs.Get("k"); value != nil {
				got = value.Text()
			}
			if got != want[out.ID] {
				t.Fatalf("seed %d: %s has %q, want %q", seed, out.Name, got, want[out.ID])
			}
		}
	}
}

// BenchmarkDeepRun takes a chain of agents and tool calls, a span a request. Its time a span must not grow with the depth.
func BenchmarkDeepRun(b *testing.B) {
	for _, depth := range []int{1e3, 1e4, 1e5} {
		random := rand.New(rand.NewPCG(1, 8))
		var chain []*span.Span
		for i := range depth {
			s := testSpan(1, i+1, i, "a")
			withFigures(random, s)
			s.ToolHash *= uint32(1 + i/8)
			if i > 20 {
				s.Attrs, s.Context = nil, ""
			}
			chain = append(chain, s)
		}
		for _, order := range []string{"down", "up"} {
			b.Run(fmt.Sprint(order, "/", depth), func(b *testing.B) {
				for b.Loop() {
					r := newRig(DefaultConfig())
					for _, s := range chain {
						r.request(s)
						r.pass(r.config.Hold)
					}
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*depth), "ns/span")
			})
			slices.Reverse(chain)
		}
	}
}
