package llmsdk

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"tracefixd/receiver/decode/decodetest"
	"tracefixd/span"
)

func TestMend(t *testing.T) {
	const caller = "00f067aa0ba902b7"
	for _, c := range []struct {
		name, want string
		events     [][]byte
	}{
		{"a call of one agent lands under the other", "A(p(A(L h)) q(A))", [][]byte{
			request("1", "agent:3", 20, 30), call("1", "agent:3", 20, 30, "y"), agent("2", "tool:q", 11, 30, "y"), tool("p", "agent:1", 10, 30, "x"),
			agent("3", "agent:2", 12, 50, "z"), tool("q", "tool:p", 10, 50, "x"), agent("1", "", 0, 60, "x")}},
		{"a tool passes its conversation id on", "A(p(A(L)))", [][]byte{
			call("1", "agent:2", 20, 30, "x"), agent("2", "tool:p", 11, 30, "y"), tool("p", "agent:1", 10, 30, "x"), agent("1", "", 0, 60, "x")}},
		{"a tool starts two agents", "A(p(A A))", [][]byte{
			agent("3", "agent:2", 12, 20, "z"), agent("2", "tool:p", 11, 30, "y"), tool("p", "agent:1", 10, 30, "x"), agent("1", "", 0, 60, "x")}},
		{"tools that call the model", "A(p(L h) q)", [][]byte{
			request("1", "tool:q", 11, 30), call("1", "tool:q", 11, 30, ""), tool("p", "agent:1", 10, 30, "x"), tool("q", "tool:p", 10, 50, "x"), agent("1", "", 0, 60, "x")}},
		{"tools that end in one tick", "A(p(A~(L)) q(A~))", [][]byte{
			call("1", "agent:2", 11, 30, "y"), agent("2", "tool:q", 11, 30, "y"), agent("3", "agent:2", 12, 30, "z"),
			tool("p", "agent:1", 10, 30, "x"), tool("q", "tool:p", 10, 30, "x"), agent("1", "", 0, 60, "x")}},
		{"no tool ends with the agent", "A(p q(A~))", [][]byte{
			agent("2", "tool:q", 11, 20, "y"), tool("p", "agent:1", 10, 40, "x"), tool("q", "tool:p", 10, 50, "x"), agent("1", "", 0, 60, "x")}},
		{"MCP calls go by name", "A(s__a s__b(mcp))", [][]byte{
			mcp("b", 11, 20), tool("s__a", "agent:1", 10, 20, "x"), tool("s__b", "tool:s__a", 10, 50, "x"), agent("1", "", 0, 60, "x")}},
		{"an MCP call that either tool may have made", "A(p q mcp~)", [][]byte{
			mcp("b", 11, 20), tool("p", "agent:1", 10, 40, "x"), tool("q", "tool:p", 10, 50, "x"), agent("1", "", 0, 60, "x")}},
		{"two runs of one agent", "^A(p q) ^A(r s)", [][]byte{
			tool("p", "agent:1", 1, 5, "x"), tool("q", "tool:p", 1, 6, "x"), agent("1", caller, 0, 10, "x"),
			tool("r", "agent:2", 11, 15, "x"), tool("s", "tool:r", 11, 16, "x"), agent("2", caller, 10, 20, "x")}},
		{"runs side by side under one traceparent", "^A(p) ^A(q)", [][]byte{
			tool("p", "agent:2", 5, 8, "x"), agent("1", caller, 0, 10, "x"), tool("q", "agent:2", 12, 16, "y"), agent("2", "agent:1", 1, 20, "y")}},
		{"a streamed call in a conversation of the caller's", "A(L h)", [][]byte{
			request("1", "agent:1", 1, 5), call("x:r", "", 1, 9, "conv-7"), agent("1", "", 0, 10, "x")}},
		{"a streamed call under a traceparent", "^L ^h", [][]byte{request("1", caller, 1, 5), call("x:r", "", 1, 9, "")}},
		{"a call outside any run", "L(h h)", [][]byte{request("1", "", 1, 2), request("2", "", 3, 5), call("x:r#0", "", 0, 5, "")}},
		{"a failed call outside any run", "h(h)", [][]byte{request("1", "", 1, 2), request("2", "", 3, 5)}},
		{"a tool makes an image", "A(p(h media))", [][]byte{
			request("1", "tool:p", 11, 19), event("x:r", "media:1", "", 20, 20), tool("p", "agent:1", 10, 20, "x"), agent("1", "", 0, 60, "x")}},
		{"only tools", "p q r", [][]byte{tool("r", "tool:q", 1, 2, "x"), tool("q", "tool:p", 1, 3, "x"), tool("p", "", 1, 4, "x")}},
		{"a message without its owner", "A", [][]byte{event("x:r", "llm:9:msg0", "llm:9", 1, 1), event("x:r", "llm:8:msg1", "", 1, 1), agent("1", "", 0, 60, "x")}},
	} {
		t.Run(c.name, func(t *testing.T) {
			wantTree(t, daemon(t).Post(c.events...).Finish(), c.want)
			wantTree(t, daemon(t).Post(slices.Concat(c.events...)).Finish(), c.want)
		})
	}
}

func TestRepliesReachStreamedCallsThatShareAnID(t *testing.T) {
	reply := func(n, at int) []byte {
		return event("x:r", fmt.Sprint("llm:x:r:msg", n), "llm:x:r", at, at, "message.direction", fmt.Sprint(n))
	}
	// The second call is late, and its reply must not go to the first.
	d := postSlowly(daemon(t), slices.Concat(request("1", "agent:1", 1, 5), call("x:r", "", 1, 5, "x"), reply(1, 6), reply(2, 900)))
	d.Post(call("x:r", "", 100, 900, "x"), call("x:r", "", 910, 920, "x"), reply(3, 920), agent("1", "", 0, 930, "x"))
	var got []string
	for _, s := range d.Finish() {
		for _, e := range s.Events {
			got = append(got, fmt.Sprint(s.End/tick-epoch, ":", e.Attrs.Str("message.direction")))
		}
	}
	if want := "5:1 900:2 920:3"; strings.Join(got, " ") != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestOnlyMendedSpansSayRepaired(t *testing.T) {
	for _, s := range daemon(t).Post(sample(t, "v3.3.1/02-parallel-tools.ontrace.ndjson")).Sent {
		if mended := label(s) == "get_events" || label(s) == "get_transit"; mended != (s.Repairs == span.RepairParent) || !mended && s.Repairs != 0 {
			t.Errorf("%s: %v", label(s), s.Repairs.Names())
		}
	}
}

func TestMemosStayBoundedOnALongRun(t *testing.T) {
	d := daemon(t)
	const rounds = 3 * maxMemos
	for i := range rounds {
		n, at := fmt.Sprint(i), 100*i
		postSlowly(d, request(n, "agent:1", at, at+5), call("x:r", "", at, at+9, "x"), call("in"+n, "agent:in"+n, at+12, at+20, "y"+n),
			agent("in"+n, "tool:p"+n, at+11, at+20, "y"+n), tool("p"+n, "agent:1", at+10, at+20, "x"), tool("q"+n, "tool:p"+n, at+10, at+30, "x"))
		if spans, memos := d.Waiting(); spans > 0 || memos > maxMemos+2 {
			t.Fatalf("round %d: %d spans and %d memos wait", i, spans, memos)
		}
	}
	sent := d.Post(agent("1", "", 0, 100*rounds, "x")).Finish()
	if got, want := decodetest.Tree(sent, decodetest.ByType), "agent("+strings.TrimSpace(strings.Repeat("http llm tool(agent(llm)) tool ", rounds))+")"; got != want {
		t.Errorf("got %s", got)
	}
}

// scripted is a span of a random run, whose true parent is known.
type scripted struct {
	id, agent  string
	parent     *scripted
	start, end int
}

type script struct {
	random *rand.Rand
	spans  []*scripted
}

func (s *script) open(kind, agent string, parent *scripted, start int) *scripted {
	made := &scripted{id: fmt.Sprint(kind, ":", len(s.spans)), agent: agent, parent: parent, start: start}
	s.spans = append(s.spans, made)
	return made
}

func (s *script) pause() int { return 100 + s.random.IntN(1e6) }

func (s *script) run(parent *scripted, start, depth int) *scripted {
	run := s.open("agent", fmt.Sprint("id", len(s.spans)), parent, start)
	for run.end = start; ; {
		call := s.open("llm", run.agent, run, run.end)
		call.end = call.start + s.pause()
		if run.end = call.end; s.random.IntN(3) == 0 || len(s.spans) > 60 {
			return run
		}
		for range 1 + s.random.IntN(3) {
			tool := s.open("tool", run.agent, run, call.end)
			if tool.end = tool.start + s.pause(); depth > 0 && s.random.IntN(2) == 0 {
				tool.end = s.run(tool, tool.start+1+s.random.IntN(9), depth-1).end
			}
			run.end = max(run.end, tool.end)
		}
	}
}

// events emits the spans as the SDK would: as they end, under the agent or tool opened last.
func (s *script) events() (events [][]byte) {
	opened := slices.SortedStableFunc(slices.Values(s.spans), func(a, b *scripted) int { return cmp.Compare(a.start, b.start) })
	ended := slices.Clone(opened)
	slices.Reverse(ended)
	slices.SortStableFunc(ended, func(a, b *scripted) int { return cmp.Compare(a.end, b.end) })
	for _, e := range ended {
		parent := ""
		for _, open := range opened[:slices.Index(opened, e)] {
			if open.end > e.start && !strings.HasPrefix(open.id, "llm") {
				parent = open.id
			}
		}
		events = append(events, event("x:r", e.id, parent, e.start, e.end, keyAgentID, e.agent, span.KeyConversation, e.agent))
	}
	return events
}

func TestRandomRuns(t *testing.T) {
	for seed := range uint64(300) {
		s := script{random: rand.New(rand.NewPCG(seed, 0))}
		s.run(nil, 0, 2)
		events := s.events()
		parents := map[span.ID]span.ID{}
		for _, sent := range daemon(t).Post(events...).Finish() {
			parents[sent.ID] = sent.Parent
		}
		for _, e := range s.spans[1:] {
			if parents[span.DeriveID("x:r", e.id)] != span.DeriveID("x:r", e.parent.id) {
				t.Fatalf("seed %d: %s is not under %s in\n%s", seed, e.id, e.parent.id, bytes.Join(events, nil))
			}
		}
		d := daemon(t)
		for _, e := range events {
			if d.Post(e); s.random.IntN(4) == 0 {
				d.Expire(span.WaitMoment, span.WaitHold)
			}
		}
		roots := slices.DeleteFunc(slices.Clone(d.Finish()), func(s *span.Span) bool { return !s.Parent.IsZero() })
		if tree := decodetest.Tree(d.Sent, decodetest.ByType); len(d.Sent) != len(events) || len(roots) != 1 || strings.ContainsAny(tree, "?C") {
			t.Fatalf("seed %d: with timeouts, %s", seed, tree)
		}
	}
}

func TestTimelineAgreesWithAScan(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for size := range maxCandidates {
		var line timeline[int]
		for i := range size {
			line.add(key(random.IntN(2)), random.Uint64N(20), random.Uint64N(20), i)
		}
		entries := slices.Clone(line.entries)
		k, start, end := key(random.IntN(2)), random.Uint64N(20), random.Uint64N(20)
		var want []int
		for _, e := range slices.SortedStableFunc(slices.Values(entries), func(a, b entry[int]) int { return cmp.Compare(a.end, b.end) }) {
			if e.key == k && e.start <= start && e.end >= end {
				want = append(want, e.value)
			}
		}
		if got := slices.Collect(line.around(k, start, end)); !slices.Equal(got, want) {
			t.Fatalf("size %d: got %v, want %v", size, got, want)
		}
	}
}

// Time a span must not grow with the number of parallel tools.
func BenchmarkParallelAgents(b *testing.B) {
	for _, width := range []int{1000, 50000} {
		var body []byte
		for i := range width {
			n := fmt.Sprint(i)
			body = append(append(body, agent("in"+n, "tool:0", 2, 10+i, "y"+n)...), tool(n, fmt.Sprint("tool:", i-1), 1, 10+i, "x")...)
		}
		body = append(body, agent("1", "", 0, 10+width, "x")...)
		b.Run(fmt.Sprint(width), func(b *testing.B) {
			var sink collector
			for b.Loop() {
				if err := Format.Decode(body, decodetest.Options(), &sink); err != nil {
					b.Fatal(err)
				}
				mend(sink.parts, nil)
				sink.parts = sink.parts[:0]
			}
			b.ReportMetric(float64(b.Elapsed())/float64(sink.Spans), "ns/span")
		})
	}
}
