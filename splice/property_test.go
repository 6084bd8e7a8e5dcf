package splice

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"tracefixd/setting"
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
		config := DefaultConfig()
		config.MaxMemory = []setting.Size{setting.KiB, setting.MiB}[seed%2]
		r := newRig(config)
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

// storm is a random history of a few traces.
type storm struct {
	*rig
	random   *rand.Rand
	trees    [][]*span.Span
	pressure bool
	given    int
}

func newStorm(seed uint64) *storm {
	s := &storm{random: rand.New(rand.NewPCG(seed, 2))}
	config := DefaultConfig()
	config.Remember = 24 * time.Hour
	if s.pressure = seed%3 == 0; s.pressure {
		config.MaxMemory = setting.Size(1+s.random.IntN(16)) * setting.KiB
	}
	s.rig = newRig(config)
	for trace := range 1 + s.random.IntN(4) {
		tree := randomTrace(s.random, trace+1)
		for i, sp := range tree {
			if seed%2 == 0 && s.random.IntN(3) == 0 {
				sp.Tokens.Role = span.RoleCall
				sp.Tokens.Set(span.Input, int64(1+i))
			}
		}
		s.trees = append(s.trees, tree)
	}
	return s
}

// order shuffles the spans. Pressure may evict a trace that looks finished,
// which is the documented limit; so under pressure a root comes last.
func (s *storm) order() []*span.Span {
	all := slices.Concat(s.trees...)
	s.random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	if !s.pressure {
		return all
	}
	for _, tree := range s.trees {
		last := len(all) - 1
		for all[last].TraceID != tree[0].TraceID {
			last--
		}
		root := slices.Index(all, tree[0])
		all[root], all[last] = all[last], all[root]
	}
	return all
}

func (s *storm) run() {
	all := s.order()
	evicted := false
	for done := 0; done < len(all); {
		request := slices.Clone(all[done:min(len(all), done+1+s.random.IntN(4))])
		evicted = evicted || s.Stats().Evicted > 0
		if again := all[s.random.IntN(done+1)]; s.random.IntN(4) == 0 && !evicted {
			done, request = done-1, append(request, again)
		}
		done += len(request)
		s.given += len(request)
		s.request(request...)
		switch evicted = evicted || s.Stats().Evicted > 0; s.random.IntN(12) {
		case 0, 1:
			s.pass(s.config.Hold / 2)
		case 2:
			s.pass(s.config.Hold)
		case 3:
			s.restart()
		case 4:
			s.Rewrite(uint64(len(s.journal)), 1+s.random.IntN(5000))
			s.commit()
		}
	}
	s.flush()
}

func (s *storm) check() error {
	if err := checkShape(s.sent); err != nil {
		return err
	}
	if settled := s.fates[Sent] + s.fates[Spliced] + s.fates[Pruned] + s.fates[Duplicate]; settled != s.given || s.memory.waiting != 0 {
		return fmt.Errorf("%d spans given, %d settled, %d bytes wait", s.given, settled, s.memory.waiting)
	}
	for _, tree := range s.trees {
		var reported, counted int64
		sent := map[span.ID]bool{}
		for _, out := range s.sent {
			if out.TraceID == tree[0].TraceID {
				sent[out.ID] = true
				if tokens := out.Attrs.Get("gen_ai.usage.input_tokens"); tokens != nil {
					counted += tokens.Int()
				}
			}
		}
		prunes := false
		for _, in := range tree {
			reported += in.Tokens.Get(span.Input)
			prunes = prunes || in.Name[0] == 'p'
			if rulesKeep(tree, in) && !sent[in.ID] {
				return fmt.Errorf("%s is lost", in.Name)
			}
		}
		// A trace that is pruned from its top takes its counts with it.
		if counted > reported || counted < reported && (!prunes || rulesKeep(tree, tree[0]) && !s.pressure) {
			return fmt.Errorf("%d tokens reported, %d counted", reported, counted)
		}
	}
	return nil
}

func TestNoHistoryBreaksATrace(t *testing.T) {
	for seed := range uint64(6000) {
		s := newStorm(seed)
		s.run()
		if err := s.check(); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
	}
}

// Many runs at once in no order: some look finished early, and the rest overflow the memory.
func TestShuffledRunsUnderPressure(t *testing.T) {
	for seed, size := range []setting.Size{64 * setting.KiB, 256 * setting.KiB, setting.MiB} {
		random := rand.New(rand.NewPCG(uint64(seed), 3))
		var all []*span.Span
		for trace := range int(size / 160) {
			for i, name := range []string{"agent", "x-step", "call", "x-http", "x-step", "call", "x-http", "tool", "x-http"} {
				all = append(all, testSpan(trace+1, i+1, []int{0, 1, 2, 3, 1, 5, 6, 5, 8}[i], name))
			}
		}
		random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
		config := DefaultConfig()
		config.MaxMemory = size
		r := newRig(config)
		for request := range slices.Chunk(all, 16) {
			if r.request(request...); r.Stats().Bytes > int(size)+16*(traceCost+heldCost) {
				t.Fatalf("%s: %d bytes held", size, r.Stats().Bytes)
			}
		}
		r.flush()
		if err := checkShape(r.sent); err != nil || r.Stats().Evicted == 0 {
			t.Errorf("%s: %d evictions: %v", size, r.Stats().Evicted, err)
		}
	}
}
