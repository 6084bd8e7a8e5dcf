package splice

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"tracefixd/span"
)

// randomTrace returns a tree in which parents come before their children. Span i has id i+1.
func randomTrace(random *rand.Rand, trace int) []*span.Span {
	letters := []string{"aax", "axxp", "aaxpk", "xxxk"}[random.IntN(4)]
	tree := make([]*span.Span, 1+random.IntN([]int{5, 12, 70}[random.IntN(3)]))
	for i := range tree {
		parent := 0
		if i > 0 {
			parent = i - random.IntN(min(i, 1+random.IntN(6)))
		}
		tree[i] = testSpan(trace, i+1, parent, fmt.Sprintf("%c%d", letters[random.IntN(len(letters))], i))
	}
	return tree
}

func parentIn(tree []*span.Span, s *span.Span) *span.Span {
	if s.Parent.IsZero() {
		return nil
	}
	return tree[int(s.Parent[7])-1]
}

func isPruned(tree []*span.Span, s *span.Span) bool {
	return s != nil && (s.Name[0] == 'p' || isPruned(tree, parentIn(tree, s)))
}

func rulesKeep(tree []*span.Span, s *span.Span) bool {
	return s.Name[0] == 'k' || s.Name[0] == 'a' && !isPruned(tree, s)
}

// reference filters a whole tree in the plainest way, and returns the parent of each span that stays.
func reference(tree []*span.Span) map[span.ID]span.ID {
	parents := map[span.ID]span.ID{}
	var tops []span.ID
	for _, s := range tree {
		if !rulesKeep(tree, s) {
			continue
		}
		above := parentIn(tree, s)
		for above != nil && !rulesKeep(tree, above) {
			above = parentIn(tree, above)
		}
		if parents[s.ID] = (span.ID{}); above != nil {
			parents[s.ID] = above.ID
		} else {
			tops = append(tops, s.ID)
		}
	}
	if len(tops) > 1 {
		parents[tree[0].ID] = span.ID{}
		for _, top := range tops {
			parents[top] = tree[0].ID
		}
	}
	return parents
}

type spanKey struct {
	trace span.TraceID
	id    span.ID
}

// checkShape finds orphans, second roots and cycles.
func checkShape(sent []*span.Span) error {
	byID := map[spanKey]*span.Span{}
	roots := map[span.TraceID]span.ID{}
	for _, s := range sent {
		if earlier := byID[spanKey{s.TraceID, s.ID}]; earlier != nil {
			return fmt.Errorf("%s was sent twice", s.Name)
		}
		byID[spanKey{s.TraceID, s.ID}] = s
		if s.Parent.IsZero() {
			if _, has := roots[s.TraceID]; has {
				return fmt.Errorf("%s is a second root", s.Name)
			}
			roots[s.TraceID] = s.ID
		}
	}
	for _, s := range sent {
		for steps, at := 0, s; !at.Parent.IsZero(); steps++ {
			if at = byID[spanKey{s.TraceID, at.Parent}]; at == nil {
				return fmt.Errorf("%s hangs from an orphan", s.Name)
			} else if steps > len(sent) {
				return errors.New("there is a cycle")
			}
		}
	}
	return nil
}

func TestOneRequestEqualsTheReference(t *testing.T) {
	for seed := range uint64(3000) {
		random := rand.New(rand.NewPCG(seed, 1))
		tree := randomTrace(random, 1)
		request := slices.Clone(tree)
		random.Shuffle(len(request), func(i, j int) { request[i], request[j] = request[j], request[i] })
		r := newRig(DefaultConfig())
		r.request(request...)
		want := reference(tree)
		for _, s := range r.sent {
			if parent, ok := want[s.ID]; !ok || parent != s.Parent {
				t.Fatalf("seed %d: %s is misplaced in %s", seed, s.Name, printTree(r.sent))
			}
		}
		if len(r.sent) != len(want) {
			t.Fatalf("seed %d: sent %d spans, want %d", seed, len(r.sent), len(want))
		}
	}
}

// storm is a random history of a few traces: any order, repeats, timeouts and restarts.
type storm struct {
	*rig
	random *rand.Rand
	trees  [][]*span.Span
	given  int
	// hasTotals says that some spans repeat the tokens below them.
	hasTotals bool
}

func newStorm(seed uint64) *storm {
	s := &storm{random: rand.New(rand.NewPCG(seed, 2)), rig: newRig(DefaultConfig()), hasTotals: seed%4 == 2}
	for trace := range 1 + s.random.IntN(4) {
		tree := randomTrace(s.random, trace+1)
		for i, sp := range tree {
			sp.Start += uint64(i) // no call lies within another's time
			sp.End = sp.Start + 1
			above := parentIn(tree, sp)
			if seed%2 == 0 && s.random.IntN(3) == 0 && (s.hasTotals || above == nil || above.Tokens.Reported == 0) {
				sp.Tokens.Role = span.RoleCall
				sp.Tokens.Set(span.Input, int64(1+i))
			}
			if !s.hasTotals && sp.Tokens.Reported == 0 {
				sp.Type = span.TypeTool
			}
			if s.hasTotals && s.random.IntN(3) == 0 {
				sp.Tokens.Role = []span.Role{span.RoleWrapper, span.RoleWrapper, span.RoleTotal}[s.random.IntN(3)]
				sp.Tokens.Set(span.Input, int64(s.random.IntN(100)))
				sp.End += uint64(s.random.IntN(50))
				sp.Tentative = s.random.IntN(4) == 0
			}
			if s.random.IntN(8) == 0 {
				sp.Status = span.StatusError
			}
			if seed%3 > 0 {
				withFigures(s.random, sp)
			}
		}
		s.trees = append(s.trees, tree)
	}
	return s
}

func (s *storm) run() {
	all := slices.Concat(s.trees...)
	for _, sp := range all {
		if s.hasTotals && s.random.IntN(8) == 0 {
			all = append(all, &span.Span{
				Origin: sp.Origin, TraceID: sp.TraceID, ID: sp.ID, Parent: sp.Parent, Name: sp.Name,
				Start: sp.Start, End: sp.Start, Repairs: span.RepairUnended,
			})
		}
	}
	s.random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	for done := 0; done < len(all); {
		request := slices.Clone(all[done:min(len(all), done+1+s.random.IntN(4))])
		done += len(request)
		if s.random.IntN(4) == 0 {
			request = append(request, all[s.random.IntN(done)])
		}
		s.given += len(request)
		s.request(request...)
		switch s.random.IntN(12) {
		case 0, 1:
			s.pass(s.config.Hold / 2)
		case 2:
			s.pass(s.config.Hold)
		case 3:
			s.restart()
		}
	}
	s.flush()
}

func (s *storm) check() error {
	if err := checkShape(s.sent); err != nil {
		return err
	}
	if decided := s.fates[Sent] + s.fates[Spliced] + s.fates[Pruned] + s.fates[Duplicate]; decided != s.given {
		return fmt.Errorf("%d spans given, %d decided", s.given, decided)
	}
	for _, tree := range s.trees {
		if err := s.checkTrace(tree); err != nil {
			return err
		}
	}
	return nil
}

// figures returns the input tokens and the failures that spans show.
func figures(spans []*span.Span) (tokens, failures int64) {
	for _, s := range spans {
		tokens += s.Attrs.Int("gen_ai.usage.input_tokens")
		failures += max(int64(len(s.Events)), s.Attrs.Int(span.KeyRemovedFailures))
		if s.Status == span.StatusError {
			failures++
		}
	}
	return tokens, failures
}

func (s *storm) checkTrace(tree []*span.Span) error {
	sent := slices.DeleteFunc(slices.Clone(s.sent), func(out *span.Span) bool { return out.TraceID != tree[0].TraceID })
	counted, shown := figures(sent)
	reported, failed := figures(tree)
	prunes := false
	for _, in := range tree {
		reported += in.Tokens.Get(span.Input)
		prunes = prunes || in.Name[0] == 'p'
		if rulesKeep(tree, in) && !slices.ContainsFunc(sent, func(out *span.Span) bool { return out.ID == in.ID }) {
			return fmt.Errorf("%s is lost", in.Name)
		}
	}
	if shown > failed || shown < failed && !prunes {
		return fmt.Errorf("%d failures, %d shown in %s", failed, shown, printTree(sent))
	}
	// A trace that is pruned from its top takes its counts with it.
	if counted > reported || counted < reported && !s.hasTotals && (!prunes || rulesKeep(tree, tree[0])) {
		return fmt.Errorf("%d tokens reported, %d counted", reported, counted)
	}
	return nil
}

func (s *storm) output() (records []string) {
	for _, out := range s.sent {
		records = append(records, string(out.Append(nil)))
	}
	return records
}

func TestNoHistoryBreaksATraceAndMemoryChangesNothing(t *testing.T) {
	for seed := range uint64(4000) {
		ample, tiny := newStorm(seed), newStorm(seed)
		evictions := rand.New(rand.NewPCG(seed, 3))
		tiny.evicts = func() bool { return evictions.IntN(3) == 0 }
		ample.run()
		tiny.run()
		if err := ample.check(); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		if !slices.Equal(ample.output(), tiny.output()) {
			t.Fatalf("seed %d:\nin memory: %s\nread back: %s", seed, printTree(ample.sent), printTree(tiny.sent))
		}
	}
}

// worth is the plainest way to count a whole tree: the larger of a figure and what is below it.
func worth(tree []*span.Span, s *span.Span) (below int64) {
	for _, child := range tree {
		if child.Parent == s.ID {
			below += worth(tree, child)
		}
	}
	return max(below, s.Tokens.Get(span.Input))
}

func TestTotalsCountOnceInAnyOrder(t *testing.T) {
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 4))
		tree := randomTrace(random, 1)
		for i, s := range tree {
			s.Name = "a" + s.Name
			if role := []span.Role{0, span.RoleCall, span.RoleTotal}[random.IntN(3)]; role != 0 {
				s.Tokens.Role = role
				s.Tokens.Set(span.Input, int64(1+i+100*random.IntN(int(role))))
			}
		}
		r := newRig(DefaultConfig())
		r.evicts = func() bool { return random.IntN(8) == 0 }
		for _, i := range random.Perm(len(tree)) {
			r.request(tree[i])
		}
		if counted, _ := figures(r.sent); counted != worth(tree, tree[0]) {
			t.Fatalf("seed %d: %d counted, want %d: %s", seed, counted, worth(tree, tree[0]), printTree(r.sent))
		}
	}
}

// Here each total is the exact sum of the calls in its time, and any span may time out before its links have come.
func TestTotalsCountOnceAcrossTimeouts(t *testing.T) {
	for seed := range uint64(3000) {
		random := rand.New(rand.NewPCG(seed, 5))
		tree, clock := randomTrace(random, 1), uint64(epoch.UnixNano())
		var run func(s *span.Span) int64
		run = func(s *span.Span) (sum int64) {
			clock += uint64(time.Second)
			s.Name, s.Start = "a"+s.Name, clock
			for _, child := range tree {
				if child.Parent == s.ID {
					sum += run(child)
				}
			}
			if sum == 0 {
				sum = 1 + random.Int64N(1000)
				s.Tokens.Role = span.RoleCall
			} else {
				s.Tokens.Role = []span.Role{0, span.RoleWrapper, span.RoleTotal}[random.IntN(3)]
			}
			if s.Tokens.Role != 0 {
				s.Tokens.Set(span.Input, sum)
			}
			clock += uint64(time.Second)
			s.End = clock
			return sum
		}
		want := run(tree[0])
		r := newRig(DefaultConfig())
		r.evicts = func() bool { return random.IntN(8) == 0 }
		for _, i := range random.Perm(len(tree)) {
			r.request(tree[i])
			r.pass(time.Duration(random.IntN(3)) * r.config.Hold / 2)
		}
		if counted, _ := figures(r.sent); counted != want {
			t.Fatalf("seed %d: %d counted, want %d: %s", seed, counted, want, printTree(r.sent))
		}
	}
}

// Here branches run side by side, so that times say nothing about the tree, and the root comes last.
func TestTimeoutsChangeNeitherTheSumNorTheRootsTotal(t *testing.T) {
	for seed := range uint64(3000) {
		random := rand.New(rand.NewPCG(seed, 6))
		tree := randomTrace(random, 1)
		for i, s := range slices.Backward(tree) {
			s.Name, s.Inherits = "a"+s.Name, true
			switch below := worth(tree, s); {
			case i == 0 || random.IntN(3) == 0:
			case below > 0:
				s.Tokens.Role = span.RoleWrapper
				s.Tokens.Set(span.Input, below)
			default:
				s.Tokens.Role = []span.Role{span.RoleCall, span.RoleWrapper}[random.IntN(2)]
				s.Tokens.Set(span.Input, 1+random.Int64N(1e9))
			}
		}
		atOnce, r := newRig(DefaultConfig()), newRig(DefaultConfig())
		atOnce.request(tree...)
		want, _ := figures(atOnce.sent)
		r.evicts = func() bool { return random.IntN(8) == 0 }
		for _, s := range slices.Backward(tree) {
			r.request(s)
			r.pass(time.Duration(random.IntN(3)) * r.config.Hold / 2)
		}
		counted, _ := figures(r.sent)
		root := r.sent[slices.IndexFunc(r.sent, func(s *span.Span) bool { return s.Parent.IsZero() })]
		if total := root.Attrs.Int(span.TotalKeys[span.TotalInput]); counted != want || total != want {
			t.Fatalf("seed %d: %d counted, %d on the root, want %d: %s", seed, counted, total, want, printTree(r.sent))
		}
	}
}
