package llmsdk

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"tracefixd/receiver/decode/decodetest"
	"tracefixd/span"
)

func oldAgent(run string, start, end int, model string) []byte {
	return event(run, "agent:"+run, "", start, end, oldKeyAgentID, "id"+run, oldKeyAgentModel, model)
}

func oldTool(start, end int) []byte {
	return event("c1", "tool:c1", "", start, end, oldKeyAgentID, "id1", oldKeyToolName, "p")
}

func oldCall(trace string, start, end int, model string) []byte {
	return slices.Concat(event(trace, "http:"+trace, "", start, end), event(trace, "llm:"+trace, "", start, end, oldKeyModel, model))
}

func TestStitch(t *testing.T) {
	lone := func(start, end int) []byte { return event("y:r", "agent:2", "", start, end, keyAgentID, "y") }
	for _, c := range []struct {
		name, want string
		events     [][]byte
	}{
		{"overlapping runs of two models", "A(L h) | A(L h)", [][]byte{
			oldCall("s:1", 2, 8, "m"), oldCall("s:2", 3, 9, "n"), oldAgent("1", 0, 10, "m"), oldAgent("2", 1, 11, "n")}},
		{"overlapping runs of one model", "A(p) | A | L~(h~)", [][]byte{
			oldCall("s:1", 2, 8, "m"), oldTool(8, 9), oldAgent("1", 0, 10, "m"), oldAgent("2", 1, 11, "m")}},
		{"a stranger's call during a run", "A | L~(h~) | L~(h~)", [][]byte{oldCall("s:1", 2, 8, "m"), oldCall("s:2", 3, 9, "m"), oldAgent("1", 0, 10, "m")}},
		{"a call outside any run", "A | L(h)", [][]byte{oldAgent("1", 0, 10, "m"), oldCall("s:1", 20, 30, "m")}},
		{"a nested agent of the same model that starts late", "A(p(A(L h)))", [][]byte{
			oldCall("id1:1", 100, 200, "m"), oldAgent("2", 100, 200, "m"), oldTool(10, 300), oldAgent("1", 0, 400, "m")}},
		{"a tool calls the model", "A(p(L h))", [][]byte{oldCall("id1:1", 100, 200, "n"), oldTool(10, 300), oldAgent("1", 0, 400, "m")}},
		{"a failed call", "A(h)", [][]byte{event("s:1", "http:s:1:0", "", 1, 5, "llm.queue", "openai/m"), oldAgent("1", 0, 10, "m")}},
		{"a call id comes again", "A(p p(A))", [][]byte{
			oldTool(1, 5), oldAgent("2", 11, 20, "m"), oldTool(10, 20), oldAgent("1", 0, 30, "m")}},
		{"a tool whose run has not ended", "p~", [][]byte{oldTool(1, 5)}},
		{"MCP calls outside any tool", "A | mcp | mcp", [][]byte{oldAgent("1", 0, 1, "m"), mcp("a", 5, 6), mcp("a", 7, 8)}},
		{"both versions in one request", "A(p) | A(p q)", [][]byte{
			oldTool(1, 5), oldAgent("1", 0, 9, "m"), tool("p", "agent:1", 20, 25, "x"), tool("q", "tool:p", 20, 26, "x"), agent("1", "", 19, 30, "x")}},

		{"an unlinked agent", "A(L p(A))", [][]byte{call("1", "agent:1", 0, 9, "x"), lone(11, 90), tool("p", "agent:1", 10, 90, "x"), agent("1", "", 0, 99, "x")}},
		{"it ends too early", "A(L p) | A", [][]byte{call("1", "agent:1", 0, 9, "x"), lone(11, 50), tool("p", "agent:1", 10, 90, "x"), agent("1", "", 0, 99, "x")}},
		{"it starts too late", "A(L p) | A", [][]byte{call("1", "agent:1", 0, 9, "x"), lone(50, 90), tool("p", "agent:1", 10, 90, "x"), agent("1", "", 0, 99, "x")}},
		{"the request begins after it", "A(p(A))", [][]byte{lone(11, 90), tool("p", "agent:1", 10, 90, "x"), agent("1", "", 0, 99, "x")}},
		{"two tools fit", "A(L p q) | A~", [][]byte{
			call("1", "agent:1", 0, 9, "x"), lone(11, 90), tool("p", "agent:1", 10, 90, "x"), tool("q", "tool:p", 10, 90, "x"), agent("1", "", 0, 99, "x")}},
	} {
		t.Run(c.name, func(t *testing.T) { wantTree(t, daemon(t).Post(slices.Concat(c.events...)).Finish(), c.want) })
	}
}

func TestUnlinkedAgentsMeetTheirToolsAcrossRequests(t *testing.T) {
	root := func(name string, start, end int) []byte {
		return event(name+":r", "agent:"+name, "", start, end, keyAgentID, name)
	}
	inner := event("y:r", "tool:i", "agent:y", 20, 80, keyAgentID, "y", keyToolName, "i")
	p, q, outer := tool("p", "agent:1", 10, 90, "x"), tool("q", "tool:p", 10, 90, "x"), agent("1", "", 0, 99, "x")
	for want, events := range map[string][][]byte{
		"A(p(A))":       {p, outer, root("y", 11, 90)},
		"A(p q) | A~":   {root("y", 11, 90), p, q, outer},
		"A(p) | A":      {root("y", 11, 80), p, outer},
		"A(p(A(i(A))))": {root("z", 21, 78), inner, root("y", 11, 90), p, outer},
	} {
		wantTree(t, daemon(t).Post(events...).Finish(), want)
	}
}

func TestAnExportThatWasOvertakenAddsNothing(t *testing.T) {
	body := sample(t, "v2.0.1/01-tool-call.otlp.json")
	want := decodetest.Tree(daemon(t).Post(body).Finish(), label)
	for count := 1; count < bytes.Count(body, []byte(`"spanId"`)); count++ {
		wantTree(t, daemon(t).Post(body, exportUpTo(body, count)).Finish(), want)
	}
}

func TestAnOldRunsFirstToolMayOutlastTheHold(t *testing.T) {
	body := sample(t, "v2.0.1/01-tool-call.otlp.json")
	want := decodetest.Tree(daemon(t).Post(body).Finish(), label)
	wantTree(t, postSlowly(daemon(t), exportUpTo(body, 2), body).Finish(), want)
}

// exportUpTo returns what toOtlpTraces() gave when only the first spans had ended.
func exportUpTo(body []byte, count int) []byte {
	list := gjson.GetBytes(body, "resourceSpans.0.scopeSpans.0.spans")
	var spans []string
	for _, s := range list.Array()[:count] {
		spans = append(spans, s.Raw)
	}
	return bytes.Replace(body, []byte(list.Raw), []byte("["+strings.Join(spans, ",")+"]"), 1)
}

func TestExportsDuringARun(t *testing.T) {
	for _, c := range scenarios[:12] {
		body := sample(t, "v3.3.1/"+c.name+".otlp.json")
		d := daemon(t)
		for count := range bytes.Count(body, []byte(`"spanId"`)) {
			d.Post(exportUpTo(body, count+1))
		}
		wantTree(t, d.Finish(), c.tree)
	}
}

func TestOwnOutputPassesUntouched(t *testing.T) {
	body := bytes.ReplaceAll(sample(t, "v3.3.1/02-parallel-tools.otlp.json"),
		[]byte(`},"attributes":[`), []byte(`},"attributes":[{"key":"tracefix.dialect","value":{"stringValue":"llm-sdk"}},`))
	sent := daemon(t).Post(body).Sent
	if len(sent) != 8 || slices.ContainsFunc(sent, func(s *span.Span) bool { return s.Repairs != 0 || s.Type != span.TypeOther }) {
		t.Errorf("got %s", decodetest.Tree(sent, decodetest.ByType))
	}
}

// Few ids and times make for loops, shared ids and ties, which mutating bytes rarely reaches.
func TestNonsenseKeepsTheContract(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	id := func() string {
		return pick("agent:", "tool:", "agent:", "tool:", "llm:", "http:", "mcp:", "media:") + pick("1", "2", "x:r")
	}
	for range 3000 {
		d, want := daemon(t), 0
		agentKey := pick(keyAgentID, oldKeyAgentID)
		for range 1 + random.IntN(4) {
			var body []byte
			for range 1 + random.IntN(8) {
				start := random.IntN(3)
				body = append(body, event(pick("x:r", "x:r", "r"), id(), pick("", "", id(), "00f067aa0ba902b7"), start, start+random.IntN(3),
					agentKey, pick("x", "y", ""), span.KeyConversation, pick("x", "y", ""), keyToolName, "t", "mcp.tool", "t")...)
				want++
			}
			body = append(body, event("x:r", fmt.Sprint("llm:1:msg", want), id(), 1, 1)...)
			d.Post(body).Expire([]span.Wait{span.WaitMoment, span.WaitHold, span.WaitRemember}[:random.IntN(4)]...)
		}
		if got := len(d.Finish()); got != want {
			t.Fatalf("%d spans went in and %d came out", want, got)
		}
	}
}

// otherRun changes the ids of a sample's spans, and moves them by some seconds.
func otherRun(text string, run int) string {
	return idOrTime.ReplaceAllStringFunc(text, func(found string) string {
		if seconds, err := strconv.Atoi(found); err == nil {
			return strconv.Itoa(seconds + 2*run)
		}
		return fmt.Sprintf("%04x%s", run, found[4:])
	})
}

var idOrTime = regexp.MustCompile(`\b17988\d{5}|[0-9a-f]{8}-[0-9a-f]{3}|[0-9a-f]{16,32}"`)

func TestARequestOfSeveralBatchesIsStitchedAsOne(t *testing.T) {
	defer func(usual int) { maxBatch = usual }(maxBatch)
	maxBatch = 500_000 // some 200 spans
	for name, path := range map[string]string{
		"v3.3.1/13-nested-unlinked.ontrace.ndjson": "",
		"v3.3.1/13-nested-unlinked.otlp.json":      "resourceSpans.0.scopeSpans.0.spans",
		"v2.0.1/03-nested-agent.snapshot.json":     "spans",
		"v2.0.1/03-nested-agent.otlp.json":         "resourceSpans.0.scopeSpans.0.spans",
	} {
		body := string(sample(t, name))
		list, separator := body, ""
		if path != "" {
			list, separator = strings.Trim(gjson.Get(body, path).Raw, "[]"), ","
		}
		const runs = 100
		var all []string
		for run := range runs {
			all = append(all, otherRun(list, run))
		}
		// The first run also lasts as long as the request.
		spans := gjson.Parse("[" + strings.ReplaceAll(strings.TrimSpace(all[0]), "}\n{", "},{") + "]").Array()
		all[0] = spans[0].Raw
		for _, s := range spans[1:] {
			all = append(all, s.Raw)
		}
		one := decodetest.Tree(daemon(t).Post([]byte(body)).Finish(), label)
		sent := daemon(t).Post([]byte(strings.Replace(body, list, strings.Join(all, separator), 1))).Finish()
		trees := strings.Split(decodetest.Tree(sent, label), " | ")
		if wrong := slices.DeleteFunc(slices.Clone(trees), func(tree string) bool { return tree == one }); len(trees) != runs || len(wrong) > 0 {
			t.Errorf("%s: %d traces, %d of them wrong: %.300s", name, len(trees), len(wrong), strings.Join(wrong, " | "))
		}
	}
}
