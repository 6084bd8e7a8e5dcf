package splice

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"tracefixd/span"
	"tracefixd/splice/usage"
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
		{"a presumed call is not taken twice", "a(m(b) c)", map[string]use{"a": wrapper, "b": call(10, 1), "c": call(20, 1)}, "a b T m c", "a=30(c m(b))"},
		{"a call that turns out to be elsewhere", "r(a(c) m(b))", map[string]use{"a": wrapper, "b": call(10, 1), "c": call(30, 1)}, "r,a b T R m c", "r(a=30(c) m=10(b))"},
		{"a wrapper without calls, beside one with", "r(a(c) b)", map[string]use{"a": wrapper, "b": wrapper, "c": call(10, 1)}, "c a b r", "r(a(c=10) b=30)"},
		{"a wrapper without calls, while a call beside it is cut off", "r(a m(b))", map[string]use{"a": wrapper, "b": call(10, 1)}, "a b T R m r", "r(a m=30(b=10))"},
		{"a wrapper beside its calls", "r(a b c)", map[string]use{"a": wrapper, "b": call(10, 1), "c": call(20, 1)}, "b c a r", "r(a b=10 c=20)"},
		{"a copy", "r(a b)", map[string]use{"a": {role: span.RoleCopy, input: 30}, "b": call(10, 1)}, "b a r", "r(a b=10)"},
		{"a total, then a call, both cut off", "t(m(b))", map[string]use{"t": total, "b": call(10, 1)}, "t b T R m", "t=50(m(b))"},
		{"a call, then a total, both cut off", "t(m(b))", map[string]use{"t": total, "b": call(10, 1)}, "b T t T R m", "t=40(m(b=10))"},
		{"a total that turns out to be elsewhere", "r(t m(b))", map[string]use{"t": total, "b": call(10, 1)}, "b t T R m r", "r(m=10(b=10) t=40)"},
		{"the link never comes", "r(t(m(b)))", map[string]use{"t": total, "b": call(10, 1)}, "b t r T", "?>b=10 r(t=40)"},
		{"a call that sums", "a(b c)", map[string]use{"a": call(35, 1), "b": call(10, 1), "c": call(20, 1)}, "b c a", "a=5(b=10 c=20)"},
		{"a call that sums comes first", "a(b c)", map[string]use{"a": call(30, 1), "b": call(10, 1), "c": call(20, 1)}, "a b R c", "a=30(b c)"},
		{"a call that sums is cut off", "a(m(b c))", map[string]use{"a": call(30, 1), "b": call(10, 1), "c": call(20, 1)}, "b c a T m", "a(m(b=10 c=20))"},
		{"a call whose tool calls a model", "a(tool(b))", map[string]use{"a": call(30, 1), "b": call(10, 1)}, "b tool a", "a=30(tool(b=10))"},
		{"a total includes what its tools spend", "t(a(tool(b)))", map[string]use{"t": total, "a": call(30, 1), "b": call(10, 1)}, "b T tool a t", "t=10(a=30(tool(b=10)))"},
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
			if tool := input["tool"]; tool != nil {
				tool.Type = span.TypeTool
			}
			wantTree(t, input, c.script, c.want)
		})
	}
}

func TestRoundsCountOnceInAnyOrder(t *testing.T) {
	input := parseTree("a(b c d e)")
	for i, name := range []string{"b", "c", "d", "e"} {
		s := input[name]
		s.Start, s.End = s.Start+uint64(i), s.Start+uint64(i+1)
		s.Tokens.Role = []span.Role{span.RoleRound, span.RoleRound, span.RoleCall, span.RoleCall}[i]
		s.Tokens.Set(span.Input, []int64{10, 22, 37, 100}[i])
	}
	wantTree(t, input, "e d c b a", "a(b=10 c=12 d=15 e=100)")
	wantTree(t, input, "a b R c R d e", "a(b=10 c=12 d=15 e=100)")
	wantTree(t, input, "a b d R c e", "a(b=10 c d=27 e=100)")
}

func TestAStepIsAModelCallOnlyAsItsOnlyRecord(t *testing.T) {
	for _, c := range []struct{ tree, script, want string }{
		{"a(maybe)", "maybe a", "a(maybe=10)"},
		{"a(maybe(b(call)))", "call maybe R b a", "a(b(call=10))"},
		{"a(call(maybe))", "maybe call a", "a(call=10)"},
		{"a(maybe(tool(call)))", "call tool maybe a", "a(maybe=10(tool(call=10)))"},
		{"a(maybe(call))", "call T maybe R a", "a(x:pinned(call=10))"},
	} {
		input := parseTree(c.tree)
		for name, s := range input {
			switch name {
			case "maybe":
				s.Type, s.Tentative, s.Otherwise, s.Tokens.Role = span.TypeLLM, true, span.TypeStep, span.RoleWrapper
				s.Attrs.AddStr(span.KeyOriginalName, "x")
				s.Tokens.Set(span.Input, 10)
			case "call":
				s.Type, s.Tokens.Role = span.TypeLLM, span.RoleCall
				s.Tokens.Set(span.Input, 10)
			case "tool":
				s.Type = span.TypeTool
			}
		}
		wantTree(t, input, c.script, c.want)
	}
}

func TestAStartAndItsEndAreOneSpan(t *testing.T) {
	input := parseTree("a(x(b))")
	input["b"].Tokens.Role = span.RoleCall
	input["b"].Tokens.Set(span.Input, 10)
	for _, name := range []string{"a", "x", "b"} {
		start, instant := *input[name], *input[name]
		start.End, start.Tokens, start.Repairs = start.Start, span.Tokens{}, span.RepairUnended
		instant.End, instant.Tokens = instant.Start, span.Tokens{}
		input[name+"<"], input[name+"0"] = &start, &instant
	}
	const longWait = " T T T T T T T T T T T T "
	for script, want := range map[string]string{
		"a< x< b< b x a":          "a(b=10)",
		"a< R x< R b< R b R x a":  "a(b=10)",
		"a< a< b x a b< x<":       "a(b=10)",
		"b0 b R b0 x a":           "a(b=10)",
		"a< x< b x T T R a":       "a(b=10)",
		"a< b x" + longWait:       "a(b=10)",
		"a< b x" + longWait + "a": "a(a b=10)",
	} {
		wantTree(t, input, script, want)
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

func TestASplicedFailureIsRecorded(t *testing.T) {
	for _, c := range []struct{ why, tree, script, want string }{
		{"on the nearest kept ancestor", "a(b(x1(xF)))", "xF x1 b a", "a(b!)"},
		{"across a restart", "a(b(xF))", "xF b T R a", "a(b!)"},
		{"it stays if its ancestor has left", "a(xF)", "a xF", "a(xF:failure)"},
		{"it stays if its ancestor has not come", "a(xF)", "xF T a", "a(xF:failure)"},
		{"a root stays for it", "x(xF a)", "xF a x", "x:failure!(a)"},
		{"a failed root stays", "xF(a)", "a xF", "xF:failure(a)"},
		{"a prune takes it along", "a(p(xF))", "xF p a", "a"},
		{"a few at most", "a(xF1 xF2 xF3 xF4 xF5 xF6 xF7)", "xF1,xF2,xF3 xF4,xF5,xF6,xF7 a", "a!!!!!"},
	} {
		t.Run(c.why, func(t *testing.T) {
			input, failed := parseTree(c.tree), int64(0)
			for name, s := range input {
				if strings.Contains(name, "F") {
					s.Status = span.StatusError
					failed++
				}
			}
			r := wantTree(t, input, c.script, c.want)
			if count := r.sent[0].Attrs.Int(span.KeyRemovedFailures); failed > 5 && count != failed {
				t.Errorf("the count is %d", count)
			}
		})
	}
}

func TestARemovedFailureSaysWhatFailed(t *testing.T) {
	input := parseTree("a(x)")
	input["x"].Type, input["x"].Attrs = span.TypeHTTP, span.Attrs{
		{Key: "http.status_code", Value: span.Str("429")}, {Key: "error.type", Value: span.Str("RateLimitError")},
		{Key: span.KeyErrorCause, Value: span.Str("rate_limit")}, {Key: "url.full", Value: span.Str("https://h.test")},
	}
	var got []string
	for _, a := range wantTree(t, input, "x a", "a!").sent[0].Events[0].Attrs {
		got = append(got, a.Key+"="+a.Text())
	}
	const want = "tracefix.type=http error.type=RateLimitError tracefix.error.cause=rate_limit http.response.status_code=429"
	if strings.Join(got, " ") != want {
		t.Errorf("got %q", got)
	}
}

func TestALargeTraceGoesInPassesAndStaysBounded(t *testing.T) {
	padding := span.Attrs{{Key: "pad", Value: span.Str(strings.Repeat("x", 64<<10))}}
	r := newRig(DefaultConfig())
	const calls = 600
	for i := range calls {
		call := testSpan(1, 3+i, 2, "call")
		call.Attrs = padding
		r.request(call)
		r.traces[0].entries = nil
		if r.traces[0].IsOversized() {
			t.Fatalf("%d spans wait", r.traces[0].Waiting())
		}
	}
	early := len(r.sent)
	r.request(testSpan(1, 2, 1, "x"), testSpan(1, 1, 0, "a"))
	if err := checkShape(r.sent); err != nil || early == 0 || early > calls/4 || len(r.sent) != calls+2 {
		t.Errorf("%d spans went early, and %d in all: %v", early, len(r.sent), err)
	}
}

func TestBypassSendsWhatWaitsWithoutHoles(t *testing.T) {
	input := parseTree("a(x1(b(x2(c))))")
	r := play(input, "c x2 b x1")
	r.Bypass(r.traces[0].Trace)
	r.request(input["a"])
	if got := printTree(r.sent); got != "a(b(c))" {
		t.Errorf("sent %s", got)
	}
}

// countingTree counts the questions that token counting asks, as a measure of work that no machine's speed changes.
type countingTree struct {
	*tree
	steps int
}

func (c *countingTree) Parent(n ref) ref {
	c.steps++
	return c.tree.Parent(n)
}

// Each turn is a total above a model call, and is counted as it ends.
func TestCountingTotalsIsLinear(t *testing.T) {
	const turns = 8000
	for name, parentOf := range map[string]func(turn int) int{
		"side by side":              func(int) int { return 1 },
		"each below the one before": func(turn int) int { return max(2*turn-2, 1) },
	} {
		tree := &countingTree{tree: &tree{}}
		var ledger usage.Ledger
		var sum span.Usage
		add := func(id, parent int, role span.Role, input int) {
			n := tree.find(testID(id))
			tree.attach(n, testID(parent), false)
			tree.nodes[n].state = waiting
			ledger.Arrived(n, role)
			claim := usage.Claim{Node: n, Start: uint64(id), End: uint64(id + 1), Tokens: span.Tokens{Role: role}}
			claim.Set(span.Input, int64(input))
			ledger.Enter(tree, []usage.Claim{claim})
			sum.AddAll(&ledger.Count(tree, []int{ledger.Len() - 1}, nil)[0].Counted)
			tree.nodes[n].state = sent
		}
		add(1, 0, span.RoleTotal, 10*turns)
		for turn := 1; turn <= turns; turn++ {
			add(2*turn, parentOf(turn), span.RoleTotal, 10)
			add(2*turn+1, 2*turn, span.RoleCall, 11)
		}
		if sum.Get(span.Input) != 11*turns || tree.steps > 50*turns {
			t.Errorf("%s: %d tokens in %d steps", name, sum.Get(span.Input), tree.steps)
		}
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
	splicer, trace := New(DefaultConfig(), func(*Outcome) {}), &Trace{}
	var entry, record []byte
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
		record = s.Append(record[:0])
		packed := span.Borrowed{Origin: span.NoOrigin, Record: string(record)}
		splicer.Add(trace, &Arrival{Span: packed, Verdict: Verdict{Action: Action(id%2) * Splice, Rule: 1}}, 0)
		for more := i%512 == 511; more; {
			more = splicer.Release(trace, 0)
			entry = trace.Append(entry[:0], false, noShare)
		}
	}
	for trace.Waiting() > 0 {
		splicer.Flush(trace)
	}
}

func TestAdoptedMessagesCountInTheSize(t *testing.T) {
	const size = 1 << 20
	input := parseTree("a(b(x))")
	input["x"].Events = []span.Event{{Name: "message.output", Attrs: span.Attrs{{Key: "text", Value: span.Str(strings.Repeat("x", size))}}}}
	r := play(input, "x")
	r.pass(r.config.Hold / 2)
	r.request(input["b"])
	r.pass(r.config.Hold / 2)
	for range 2 {
		if stored, memory := r.traces[0].Size(); r.traces[0].Waiting() != 1 || min(stored, memory) < size || memory > 2*size {
			t.Errorf("%d spans wait in %d and %d bytes", r.traces[0].Waiting(), stored, memory)
		}
		r.restart()
	}
}
