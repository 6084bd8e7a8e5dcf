package splice

import (
	"fmt"
	"testing"
	"time"

	"tracefixd/setting"
	"tracefixd/span"
)

type spans = map[string]*span.Span

func wantTree(t *testing.T, input spans, script, want string) *rig {
	t.Helper()
	r := play(input, script)
	if got := printTree(r.sent); got != want {
		t.Errorf("%q sent %s, want %s", script, got, want)
	}
	return r
}

func TestTrees(t *testing.T) {
	for _, c := range []struct{ why, tree, script, want string }{
		{"children move up", "a(x1(x2(b c)) d)", "b c x2 x1 d a", "a(b c d)"},
		{"parents first", "a(x1(x2(b c)) d)", "a x1 x2 b c d", "a(b c d)"},
		{"nothing leaves before the trace is whole", "a(x(b) c)", "b c a", ""},
		{"prune takes the subtree", "a(p(b(c)) d)", "c b p d a", "a(d)"},
		{"prune takes late children", "a(p(b(c)))", "a p b c", "a"},
		{"keep beats an inherited prune", "a(p(b(k(c))))", "c k b p a", "a(k)"},
		{"a pruned root takes all", "p(a b)", "a b p", ""},
		{"a timeout pins", "a(x(b))", "b T x a", "a(x:pinned(b))"},
		{"a pin survives a restart", "a(x(b))", "b T R x R a", "a(x:pinned(b))"},
		{"a waiting span survives a restart", "a(x(b))", "b x R a", "a(b)"},
		{"a pin beats an inherited prune", "a(p(m(c) d))", "c T m,d p a", "a(m:pinned(c))"},
		{"only overdue spans go", "a(x1(b) x2(c))", "b T c x1 x2 a", "a(c x1:pinned(b))"},
		{"a root with several children stays", "x(a b)", "a b x", "x:root(a b)"},
		{"a root with one leaves an heir", "x(a(b))", "b a x", "a(b)"},
		{"late tops go under the heir", "x(a x2(b))", "a x R x2,b", "a(b)"},
		{"a parent that never comes is left", "gone(a(x(b)))", "b x a T", "?>a(b)"},
		{"a duplicate is dropped", "a(b)", "b b a b,a R b", "a(b)"},
		{"several true roots stay roots", "a b", "a b", "a b"},
	} {
		t.Run(c.why, func(t *testing.T) { wantTree(t, parseTree(c.tree), c.script, c.want) })
	}
}

func TestRemoteParentIsATopUnlessAwaited(t *testing.T) {
	input := parseTree("a(x(b(c)))")
	input["b"].ParentElsewhere = true
	wantTree(t, input, "c b", "?>b(c)")
	wantTree(t, input, "c b x a", "a(x:pinned(b(c)))")

	config := DefaultConfig()
	config.WaitForRemoteParents = true
	r := newRig(config)
	for _, name := range []string{"c", "b", "x", "a"} {
		r.request(input[name])
	}
	if got := printTree(r.sent); got != "a(b(c))" {
		t.Errorf("sent %s", got)
	}
}

func TestLongLivedSpanOutlastsItsSkeleton(t *testing.T) {
	input := parseTree("a(x(b))")
	input["x"].End += uint64(time.Hour)
	wantTree(t, input, "b T F x a", "a(x:long_lived(b))")
}

func TestMovedSpanRecordsItsParent(t *testing.T) {
	input := parseTree("a(x(b))")
	for _, s := range play(input, "b x a").sent {
		if got, want := s.Attrs.Str(span.KeyOriginalParent), map[string]string{"b": input["x"].ID.String()}[s.Name]; got != want {
			t.Errorf("%s has original parent %q, want %q", s.Name, got, want)
		}
	}
}

func TestSharedIDGetsAnother(t *testing.T) {
	input := parseTree("a(b c)")
	input["c"].ID, input["c"].End = input["b"].ID, input["b"].End+1
	r := wantTree(t, input, "b c c a R c", "a(b c)")
	if b, c := r.sent[0], r.sent[1]; b.ID == c.ID || c.Attrs.Str(span.KeyOriginalID) != b.ID.String() {
		t.Errorf("ids %s and %s, attributes %v", b.ID, c.ID, c.Attrs)
	}
}

func TestLoopIsCut(t *testing.T) {
	input := parseTree("a(b(c)) r")
	input["a"].Parent = input["c"].ID
	wantTree(t, input, "c b a", "a(b(c))")
	wantTree(t, input, "c,b,a,r", "r(a(b(c)))")
	input["a"].Parent = input["a"].ID
	wantTree(t, input, "r a", "r(a)")
}

func TestMessagesOfASplicedSpanMoveUp(t *testing.T) {
	input := parseTree("a(x)")
	input["x"].Events = []span.Event{{Name: "message.output"}, {Name: "exception"}}
	if events := wantTree(t, input, "x R a", "a").sent[0].Events; len(events) != 1 || events[0].Name != "message.output" {
		t.Errorf("events %v", events)
	}
}

func TestTokensCountOnce(t *testing.T) {
	type use struct {
		role             span.Role
		input            int64
		source, response uint32
	}
	call := func(input int64, source uint32) use { return use{span.RoleCall, input, source, 0} }
	wrapper, total := use{role: span.RoleWrapper, input: 30}, use{role: span.RoleTotal, input: 50}
	for _, c := range []struct {
		why, tree    string
		usage        map[string]use
		script, want string
	}{
		{"a wrapper repeats", "a(b c)", map[string]use{"a": wrapper, "b": call(10, 1), "c": call(20, 1)}, "b c a", "a(b=10 c=20)"},
		{"a lone wrapper counts", "r(a b)", map[string]use{"r": wrapper, "a": wrapper, "b": wrapper}, "a b r", "r(a=30 b=30)"},
		{"late calls count what the wrapper had not", "a(b c)", map[string]use{"a": wrapper, "b": call(25, 1), "c": call(30, 1)}, "a b R c", "a=30(b c=25)"},
		{"a call cut off from the wrapper by a timeout", "a(m(b))", map[string]use{"a": wrapper, "b": call(30, 1)}, "a b T m", "a=30(m(b))"},
		{"twins", "a(b c)", map[string]use{"b": call(10, 1), "c": call(10, 2)}, "a b R c", "a(b=10 c)"},
		{"equal calls of one source", "a(b c)", map[string]use{"b": call(10, 1), "c": call(10, 1)}, "b c a", "a(b=10 c=10)"},
		{"two pairs of twins", "a(b c d e)", map[string]use{"b": call(10, 1), "c": call(10, 2), "d": call(10, 1), "e": call(10, 2)}, "b c d e a", "a(b=10 c d=10 e)"},
		{"other responses", "a(b c)", map[string]use{"b": {span.RoleCall, 10, 1, 7}, "c": {span.RoleCall, 10, 2, 8}}, "b c a", "a(b=10 c=10)"},
		{"a total counts the rest", "a(t(b))", map[string]use{"t": total, "b": call(10, 1)}, "b T R t a", "a(t=40(b=10))"},
		{"a spliced call hands up", "a(x1(x2) x3)", map[string]use{"x2": call(10, 1), "x3": call(20, 1)}, "x2 x1 x3 a", "a=30"},
		{"a pruned call hands up", "a(p(b))", map[string]use{"b": call(10, 1)}, "b p a", "a=10"},
		{"a call stays if its parent has left", "a(x)", map[string]use{"x": call(10, 1)}, "a x", "a(x:usage=10)"},
		{"a root stays for the counts", "x(x2 a)", map[string]use{"x2": call(10, 1)}, "x2 a x", "x:usage=10(a)"},
	} {
		t.Run(c.why, func(t *testing.T) {
			input := parseTree(c.tree)
			for name, u := range c.usage {
				input[name].Tokens = span.Tokens{Role: u.role, Source: u.source, Response: u.response}
				input[name].Tokens.Set(span.Input, u.input)
			}
			wantTree(t, input, c.script, c.want)
		})
	}
}

func TestTwinAddsOnlyWhatTheFirstLacked(t *testing.T) {
	input := parseTree("a(b c)")
	for i, name := range []string{"b", "c"} {
		input[name].Tokens = span.Tokens{Role: span.RoleCall, Source: uint32(i)}
		input[name].Tokens.Set(span.Input, 10)
	}
	input["c"].Tokens.Set(span.CacheRead, 4)
	twin := wantTree(t, input, "b c a", "a(b=10 c)").sent[1]
	if cached, repeat := twin.Attrs.Get("gen_ai.usage.cache_read.input_tokens"), twin.Attrs.Get("tracefix.usage.input_tokens"); cached == nil || repeat == nil {
		t.Errorf("the twin has %v", twin.Attrs)
	}
}

// Thousands of runs whose ends come long after their first spans overflow any memory.
func TestMemoryIsBoundedAndMakesNoHoles(t *testing.T) {
	config := DefaultConfig()
	config.MaxMemory = 64 * setting.KiB
	r := newRig(config)
	const runs = 3000
	for _, step := range []struct {
		id, parent int
		name       string
	}{{4, 3, "call"}, {3, 2, "x-http"}, {2, 1, "x-step"}, {1, 0, "agent"}} {
		for run := range runs {
			r.request(testSpan(run+1, step.id, step.parent, step.name))
			if bytes := r.Stats().Bytes; bytes > int(config.MaxMemory) {
				t.Fatalf("%d bytes held", bytes)
			}
		}
	}
	r.flush()
	if err := checkShape(r.sent); err != nil || len(r.sent) < 2*runs {
		t.Errorf("%d spans sent: %v", len(r.sent), err)
	}
}

func BenchmarkLargeTrace(b *testing.B) {
	shapes := []struct {
		name   string
		size   int
		parent func(id int) int
	}{
		{"tree", 200_000, func(id int) int { return (id + 2) / 4 }},
		{"chain", 100_000, func(id int) int { return id - 1 }},
		{"fan", 100_000, func(id int) int { return min(id-1, 1) }},
	}
	for _, shape := range shapes {
		for _, order := range []string{"children-first", "parents-first"} {
			for _, size := range []int{shape.size / 10, shape.size, shape.size * 10} {
				b.Run(fmt.Sprintf("%s/%s/%d", shape.name, order, size), func(b *testing.B) {
					for b.Loop() {
						sendLargeTrace(size, shape.parent, order == "parents-first")
					}
					b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*size), "ns/span")
				})
			}
		}
	}
}

// sendLargeTrace sends 512 spans a request. Every other one is spliced, and every fifth is a model call.
func sendLargeTrace(size int, parent func(id int) int, parentsFirst bool) {
	splicer := New(DefaultConfig(), true, func(*Outcome) {})
	packed := span.Packed{Origin: testOrigin.Pack(), Body: string(make([]byte, 200))}
	var journal []byte
	for i := range size {
		id := size - i
		if parentsFirst {
			id = i + 1
		}
		s := testSpan(1, id, parent(id), "")
		if id%5 == 0 {
			s.Tokens.Role = span.RoleCall
			s.Tokens.Set(span.Input, int64(id))
		}
		a := Describe(s)
		a.Packed, a.Verdict = packed, Verdict{Action: Action(id%2) * Splice, Rule: 1}
		if splicer.Add(&a, epoch); i%512 == 511 {
			splicer.Release(epoch)
			journal = splicer.Journal(journal[:0], uint64(i))
		}
	}
	splicer.Flush(epoch)
}
