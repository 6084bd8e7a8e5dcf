package usage

import (
	"testing"
	"time"

	"tracefixd/span"
)

// parents is a whole tree: the parent of each node.
type parents []Node

func (p parents) Parent(n Node) Node { return p[n] }
func (parents) Top(Node) Node        { return 0 }
func (parents) IsAwaited(Node) bool  { return false }
func (parents) AwaitsAny() bool      { return false }
func (parents) IsWaiting(Node) bool  { return true }
func (parents) IsTool(Node) bool     { return false }
func (p parents) NestsCalls() bool   { return p[2] == 1 }

func (p parents) HasSourceBelow(n Node) bool { return n == 0 || n == p[2] }

// report is one span's account of a model call. Its times are in milliseconds.
type report struct {
	start, end                 uint64
	source, response           uint32
	input, output, cache, cost int64
}

func (r report) claim(n Node) Claim {
	c := Claim{Node: n, Start: r.start * uint64(time.Millisecond), End: r.end * uint64(time.Millisecond)}
	c.Role, c.Source, c.Response, c.CostSource = span.RoleCall, r.source, r.response, span.CostFromTable
	c.Set(span.Input, r.input)
	c.Set(span.Output, r.output)
	c.Set(span.Cost, r.cost)
	if r.cache > 0 {
		c.Set(span.CacheRead, r.cache)
	}
	return c
}

func TestTwoReports(t *testing.T) {
	type sum struct{ calls, input, output, cost int64 }
	beside := parents{None, 0, 0}
	for name, c := range map[string]struct {
		a, b report
		want sum
	}{
		"a log just after the call":    {report{0, 900, 1, 0, 100, 8, 0, 50}, report{905, 905, 2, 0, 100, 8, 0, 50}, sum{1, 100, 8, 50}},
		"a log long after":             {report{0, 900, 1, 0, 100, 8, 0, 50}, report{5000, 5000, 2, 0, 100, 8, 0, 50}, sum{2, 200, 16, 100}},
		"the same request again":       {report{0, 900, 1, 0, 100, 8, 0, 50}, report{905, 990, 2, 0, 100, 8, 0, 50}, sum{2, 200, 16, 100}},
		"one leaves the cache out":     {report{0, 900, 1, 0, 70, 8, 0, 40}, report{1, 899, 2, 7, 100, 8, 30, 50}, sum{1, 100, 8, 50}},
		"one response, two outputs":    {report{0, 900, 1, 7, 100, 9, 0, 51}, report{1, 899, 2, 7, 100, 8, 0, 50}, sum{1, 100, 9, 51}},
		"two responses":                {report{0, 900, 1, 6, 100, 9, 0, 51}, report{1, 899, 2, 7, 100, 8, 0, 50}, sum{2, 200, 17, 101}},
		"two calls cut at one maximum": {report{0, 900, 1, 0, 70, 8, 0, 40}, report{1, 899, 2, 0, 100, 8, 0, 50}, sum{2, 170, 16, 90}},
	} {
		for _, order := range [][]Claim{{c.a.claim(1), c.b.claim(2)}, {c.b.claim(2), c.a.claim(1)}} {
			for _, together := range []bool{true, false} {
				var got sum
				for _, share := range count(beside, order, together) {
					got.input += share.Counted.Get(span.Input)
					got.output += share.Counted.Get(span.Output)
					got.cost += share.Counted.Get(span.Cost)
					if !share.Twin {
						got.calls++
					}
				}
				if got != c.want {
					t.Errorf("%s, node %d first, together %t: got %+v, want %+v", name, order[0].Node, together, got, c.want)
				}
			}
		}
	}
}

// The inner span may have been demoted, and then only the outer can stand for the call in the totals.
func TestACallAroundALargerOneIsNoTwin(t *testing.T) {
	outer, inner := report{0, 900, 1, 0, 70, 8, 0, 40}, report{1, 899, 2, 7, 100, 8, 30, 50}
	shares := count(parents{None, 0, 1}, []Claim{outer.claim(1), inner.claim(2)}, true)
	if shares[0].Twin || shares[0].Counted.Has(span.Input) || shares[1].Counted.Get(span.Input) != 100 {
		t.Errorf("got %+v", shares)
	}
}

func count(tree Tree, claims []Claim, together bool) (shares []Share) {
	var l Ledger
	if together {
		l.Enter(tree, claims)
		return l.Count(tree, []int{0, 1}, nil)
	}
	for i := range claims {
		l.Enter(tree, claims[i:i+1])
		shares = l.Count(tree, []int{i}, shares)
	}
	return shares
}
