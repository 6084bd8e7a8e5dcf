package main

import (
	"bytes"
	"encoding/binary"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"tracefixd/internal/status/browsertest"
	"tracefixd/otlp/backendtest"
)

var screenshots = flag.String("screenshots", "", "a folder for pictures of the pages")

// operator is a daemon with a browser on its pages.
type operator struct {
	*site
	*browsertest.Browser
}

func newOperator(t *testing.T, changes settings) operator {
	browser := browsertest.Start(t)
	return operator{newSite(t, changes).start(), browser}
}

func (o operator) visit(path string) { o.Open("http://" + o.address("admin") + path) }

func (o operator) lookUp(text string) {
	o.Fill("id", text)
	o.Follow("header button")
}

func (o operator) sees(wants ...string) {
	o.Helper()
	for _, want := range wants {
		contains(o, o.Texts("main")[0], want)
	}
}

func (o operator) seesNo(unwanted ...string) {
	o.Helper()
	for _, text := range unwanted {
		if page := o.Texts("main")[0]; strings.Contains(page, text) {
			o.Errorf("%q is in %q", text, page)
		}
	}
}

// awaitPage reloads a page until it has some text.
func (o operator) awaitPage(path, text string) {
	o.Helper()
	o.await(text, func() bool {
		o.visit(path)
		return strings.Contains(o.Texts("main")[0], text)
	})
}

// fits checks that nothing is cut off or must be scrolled sideways, at a phone's width and at a desk's.
func (o operator) fits(name string) {
	o.Helper()
	const tooWide = `[...document.querySelectorAll("html, .sheet, .card")].filter(e => e.scrollWidth > e.clientWidth).length`
	const squeezed = `[...document.querySelectorAll("dt")].filter(e => e.clientWidth < 25 && e.clientHeight > 50).length`
	for _, width := range []int{390, 1280} {
		o.Resize(width, 1000)
		equal(o, fmt.Sprint(name, ": labels a letter wide at ", width), o.Eval(squeezed).Int(), 0)
		equal(o, fmt.Sprint(name, ": elements too wide for ", width), o.Eval(tooWide).Int(), 0)
		if *screenshots != "" {
			check(os.WriteFile(filepath.Join(*screenshots, fmt.Sprint(name, "-", width, ".png")), o.Screenshot(), 0o600))
		}
	}
}

// batch builds a request of agent runs.
type batch struct {
	traces ptrace.Traces
	lists  map[string]ptrace.SpanSlice
}

func newBatch() *batch { return &batch{ptrace.NewTraces(), map[string]ptrace.SpanSlice{}} }

func (b *batch) encode() []byte { return must((&ptrace.ProtoMarshaler{}).MarshalTraces(b.traces)) }

var morning = time.Date(2026, 11, 3, 9, 0, 0, 0, time.UTC)

// agentRun is a run whose number decides its id and its start.
type agentRun struct {
	number         int
	agent, service string
}

func supportRun(number int) agentRun { return agentRun{number, "support", "shop"} }

func (r agentRun) id() (id pcommon.TraceID) {
	binary.BigEndian.PutUint64(id[:], uint64(r.number+1)*0x9E3779B97F4A7C15)
	binary.BigEndian.PutUint64(id[8:], uint64(r.number+1)*0xC2B2AE3D27D4EB4F)
	return id
}

func (r agentRun) path() string { return "/traces/" + r.id().String() }

// add adds a span that starts some milliseconds into its run. attrs are keys and values in turn.
func (b *batch) add(r agentRun, id, parent int, name string, from, length int, attrs ...any) ptrace.Span {
	if _, known := b.lists[r.service]; !known {
		resource := b.traces.ResourceSpans().AppendEmpty()
		resource.Resource().Attributes().PutStr("service.name", r.service)
		b.lists[r.service] = resource.ScopeSpans().AppendEmpty().Spans()
	}
	s, start := b.lists[r.service].AppendEmpty(), morning.Add(time.Duration(r.number*1000+from)*time.Millisecond)
	s.SetTraceID(r.id())
	s.SetSpanID(pcommon.SpanID{6: byte(id >> 8), byte(id)})
	s.SetParentSpanID(pcommon.SpanID{6: byte(parent >> 8), byte(parent)})
	s.SetName(name)
	s.SetStartTimestamp(pcommon.NewTimestampFromTime(start))
	s.SetEndTimestamp(pcommon.NewTimestampFromTime(start.Add(time.Duration(length) * time.Millisecond)))
	for pair := range slices.Chunk(attrs, 2) {
		check(s.Attributes().PutEmpty(pair[0].(string)).FromRaw(pair[1]))
	}
	return s
}

const operation = "gen_ai.operation.name"

// top adds a server's span, and the agent below it as span 2.
func (b *batch) top(r agentRun, length int) *batch {
	b.add(r, 1, 0, "POST", 0, length+20).SetKind(ptrace.SpanKindServer)
	b.add(r, 2, 1, "invoke_agent "+r.agent, 10, length,
		operation, "invoke_agent", "gen_ai.agent.name", r.agent, "gen_ai.conversation.id", fmt.Sprint("chat-", r.number/4))
	return b
}

// steps adds a model call with its request, and then a tool call, as spans 3 to 5.
func (b *batch) steps(r agentRun, tokens int, fails bool) *batch {
	b.add(r, 3, 2, "chat gpt-4o", 20, 800, operation, "chat", "gen_ai.provider.name", "openai", "gen_ai.request.model", "gpt-4o",
		"gen_ai.usage.input_tokens", tokens, "gen_ai.usage.output_tokens", 100, "gen_ai.input.messages", `[{"role":"user"}]`)
	b.add(r, 4, 3, "POST", 30, 780, "http.request.method", "POST").SetKind(ptrace.SpanKindClient)
	b.tool(r, 5, 2, "lookup_order", fails)
	return b
}

func (b *batch) tool(r agentRun, id, parent int, name string, fails bool) {
	s := b.add(r, id, parent, "execute_tool "+name, 825+id, 300, operation, "execute_tool", "gen_ai.tool.name", name)
	if fails {
		s.Status().SetCode(ptrace.StatusCodeError)
	}
}

func wholeRequest(r agentRun) []byte { return newBatch().steps(r, 1000, false).top(r, 1200).encode() }

var spliceHTTP = []settings{{"action": "splice", "type": "http"}}

func TestPagesFindRunsAmongThousands(t *testing.T) {
	o := newOperator(t, settings{"sampler.rate": 0.5, "splice.rules": spliceHTTP})
	o.visit("/")
	o.sees("No span has come", "ENDPOINT=http://"+o.address("http"), "It sends traces to otlp at "+o.backend.URL, "As of 20")
	o.fits("idle")

	const count = 3000
	costly, slow, stuck := agentRun{417, "researcher", "lab"}, agentRun{1203, "planner", "shop"}, agentRun{20, "", "nightly"}
	runs, checks := newBatch(), newBatch()
	for number := range count {
		switch r := supportRun(number); number {
		case costly.number:
			runs.steps(costly, 100_000, false).top(costly, 1200)
		case slow.number:
			runs.steps(slow, 1000, false).top(slow, 600_000)
		case stuck.number:
			runs.steps(stuck, 7000, false)
		default:
			runs.steps(r, 1000+number%50, number%100 == 95).top(r, 1200+number%7*300)
		}
		for i := range 10 {
			checks.add(agentRun{count + 10*number + i, "", "shop"}, 1, 0, "GET /healthz", 0, 1)
		}
	}
	o.send(runs.encode())
	o.send(checks.encode())
	o.post("/v1/traces", []byte("{"), "Content-Type", "application/json")
	o.post("/v1/trace", nil)

	findAll := func() {
		o.visit("/")
		o.Follow("nav a[href='/runs']")
		o.sees("3,000 remembered", "1–50 of 3,000", "support ok not sampled shop", "support ok shop")
		o.seesNo("POST", "healthz")
		o.fits("runs")
		o.Follow("a[rel=next]")
		o.sees("51–100 of 3,000", "09:49:09")
		for path, want := range map[string]string{
			"sort=cost": "researcher", "sort=tokens": "lab chat-104 2026-11-03 09:06:57 1.22s 100,000 100 $0.2510",
			"sort=duration": "planner", "open=1": "nightly 2026-11-03 09:00:20 1.11s 7,000 100 $0.0185", "agent=PLAN": "10m00s",
		} {
			o.visit("/runs?" + path)
			contains(t, o.Texts(".runs tr")[1], want)
		}
		o.visit("/runs")
		o.Fill("service", "shop")
		o.Fill("failed", "1")
		o.Follow(".filters button")
		o.sees("1–30 of 30")
		o.Follow(".runs a")
		o.sees("support 1 failed", "Failures", "execute_tool lookup_order failed", "1,045 in 100 out")
		o.lookUp("chat-104")
		o.sees("1–4 of 4", "researcher")
	}
	o.visit("/")
	o.sees("Latest refusals", "unsupported /v1/trace", "malformed /v1/traces")
	o.fits("status")
	findAll()
	o.stop()
	o.start()
	findAll()

	o.send(newBatch().top(agentRun{stuck.number, "reporter", stuck.service}, 5000).encode())
	o.visit("/runs?service=nightly")
	o.sees("1–1 of 1", "reporter ok", "7,000")
	o.visit("/runs?others=1")
	o.sees("GET /healthz ok")
}

func TestPagesReachEverySpanOfALargeRun(t *testing.T) {
	o, r, b := newOperator(t, nil), supportRun(0), newBatch()
	const spans = 1300
	for id := 3; id <= spans; id++ {
		parent := id - 1 // in chains of 20
		if id%20 == 0 {
			parent = 2
		}
		b.tool(r, id, parent, fmt.Sprint("step_", id), id%100 == 99)
	}
	o.send(b.top(r, 9000).encode())
	o.awaitPage(r.path(), "1300 delivered")
	o.sees("support 13 failed", "1300 spans received", "1–10 of 13")
	o.fits("large")
	o.Follow("a[href$='#failures']")
	o.Resize(390, 1000)
	o.Follow(".stack tr:last-child a")
	row := o.Texts("tr:target")
	equal(t, "the last failure, on a phone", fmt.Sprint(row), "[execute_tool step_1299 failed depth 21 300ms]")
	o.fits("failure")

	names := map[string]bool{}
	for page := 1; page <= 6; page++ {
		o.visit(fmt.Sprint(r.path(), "?after=", page))
		for _, name := range o.Texts("[id^=after-] .name") {
			names[name] = true
		}
	}
	equal(t, "spans reached", len(names), spans)
}

func TestPagesSayWhenARunsStartIsForgotten(t *testing.T) {
	o, r := newOperator(t, settings{"admin.history_size": "256KiB"}), supportRun(0)
	o.send(newBatch().steps(r, 5000, true).encode())
	for number := 1; number < 600; number += 10 {
		b := newBatch()
		for i := range 10 {
			b.steps(supportRun(number+i), 1, false).top(supportRun(number+i), 1200)
		}
		o.send(b.encode())
	}
	o.send(newBatch().top(r, 1200).encode())
	o.visit(r.path())
	o.sees("support 1 failed", "Incomplete: 3 of the spans", "5,000 in 100 out", "2 spans remembered")
	o.fits("forgotten")
}

func TestPagesAcrossAReload(t *testing.T) {
	o := newOperator(t, settings{"splice.rules": spliceHTTP})
	early, waiting := supportRun(0), supportRun(1)
	o.send(newBatch().steps(early, 1200, true).top(early, 1200).encode())
	b := newBatch().steps(waiting, 1, false)
	b.lists["shop"].At(1).Status().SetCode(ptrace.StatusCodeError) // so that it waits for its fate
	o.send(b.encode())
	o.visit(waiting.path())
	o.sees("open", "parent still to come", "3 waiting")
	o.seesNo("orphan")
	o.fits("open")
	o.awaitPage(early.path(), "4 delivered")
	o.fits("trace")

	second := backendtest.Start(t, nil)
	o.reload(settings{
		"splice.rules": []settings{{"action": "splice", "type": "message"}}, "destinations.reviews": settings{"endpoint": second.URL},
	})
	b = newBatch().top(waiting, 1200)
	b.lists["shop"].At(1).Events().AppendEmpty().SetName("message.input")
	o.send(b.encode())
	for _, r := range []agentRun{early, waiting} {
		o.awaitPage(r.path(), "delivered")
		o.sees("support 1 failed", "spliced by rule 1", "rule 1 splice type=http")
		o.seesNo("type=message")
	}
	o.awaitPage(waiting.path(), "Delivery to reviews 4 delivered")
	o.visit(early.path())
	o.sees("Delivery to otlp 4 delivered", "Delivery to reviews 4 not queued")
	o.visit("/")
	o.sees("1 splice type=message 1")
	o.seesNo("no hits")
}

func TestPagesDuringAnOutage(t *testing.T) {
	second := backendtest.Start(t, nil)
	second.SetDown(true)
	o := newOperator(t, settings{
		"store.max_size": "4MiB", "destinations.reviews": settings{"endpoint": second.URL, "when_full": "drop_oldest", "drain_timeout": "10ms"},
	})
	r := supportRun(0)
	o.send(wholeRequest(r))
	o.awaitPage(r.path(), "Delivery to otlp 5 delivered Delivery to reviews 5 queued on disk, and exports are failing")
	o.fits("queued")
	o.visit("/")
	o.sees("Exports of traces to reviews began to fail", "support ok queued")
	o.fits("outage")

	for filler := 1; o.figures().sum(`destination_dropped_total{destination="reviews",reason="given_up"`) == 0; filler++ {
		b := newBatch()
		for id := range 20 {
			s := b.add(supportRun(filler), id+1, min(id, 1), "GET", 0, 1)
			for key := range 25 {
				s.Attributes().PutStr(fmt.Sprint("order", key, ".id"), strings.Repeat("x", 200))
			}
		}
		o.post("/v1/traces", b.encode())
	}
	second.SetDown(false)
	o.awaitPage("/", "since recovered")
	equal(t, "red after the outage", len(o.Texts(".alert, .last-error")), 0)
	o.stop()
	o.start()
	o.visit(r.path())
	o.sees("Delivery to otlp 5 delivered", "Delivery to reviews 5 given up")
}

func TestPagesWhenSpansAreRejected(t *testing.T) {
	o := newOperator(t, nil)
	partly, refused, timeless, wholly := supportRun(0), supportRun(1), supportRun(2), supportRun(3)
	o.backend.Always(backendtest.Reply{Rejected: 2, Message: "too many live traces"})
	o.send(wholeRequest(partly))
	o.drained()
	o.backend.Answer(func(r *backendtest.Request) (reply backendtest.Reply) {
		if slices.ContainsFunc(r.Spans, func(s backendtest.Span) bool { return s.Trace == refused.id() && s.ID[7] == 5 }) {
			reply.Status = http.StatusBadRequest
		}
		return reply
	})
	o.send(wholeRequest(refused))
	b := newBatch().steps(timeless, 1, false).top(timeless, 1200)
	b.lists["shop"].At(2).SetStartTimestamp(0)
	b.lists["shop"].At(2).SetEndTimestamp(0)
	o.send(b.encode())
	o.drained()
	o.visit("/")
	o.sees("spans that otlp did not get 3", "spans rejected: no_time 1", "too many live traces")
	o.seesNo("Nothing was rejected")

	o.backend.Always(backendtest.Reply{Rejected: 5})
	o.send(wholeRequest(wholly))
	o.drained()

	o.stop()
	o.start()
	o.visit(wholly.path())
	o.sees("5 rejected by the backend with the whole batch", "execute_tool lookup_order rejected by the backend")
	o.seesNo("delivered", "maybe")
	o.visit(partly.path())
	o.sees("5 maybe rejected in a batch of which it rejected some")
	o.seesNo("delivered")
	o.visit(refused.path())
	o.sees("4 delivered 1 refused", "execute_tool lookup_order refused")
	o.fits("refused")
	o.visit(timeless.path())
	o.sees("4 passed 1 rejected", "execute_tool lookup_order rejected", "4 delivered")
}

func TestPagesMarkDamagedSpans(t *testing.T) {
	o := newOperator(t, settings{"otlp.drain_timeout": "0s"})
	o.backend.SetDown(true)
	runs := []agentRun{supportRun(0), supportRun(1), supportRun(2)}
	for _, r := range runs {
		o.send(wholeRequest(r))
		o.awaitPage(r.path(), "5 queued")
	}
	o.stop()
	const harmed = 2
	file, id := o.segments()[0], runs[harmed].id()
	harm := flipAt(func(content []byte) int { return bytes.LastIndex(content, id[:]) })
	check(os.WriteFile(file, harm(must(os.ReadFile(file))), 0o600))
	o.backend.SetDown(false)
	o.start().drained()
	o.visit("/")
	o.sees("damage found in the store 1")
	o.stop()
	o.start()
	for i, r := range runs {
		o.visit(r.path())
		if i == harmed {
			o.sees("5 damaged in the store", "execute_tool lookup_order damaged")
			o.seesNo("delivered")
		} else {
			o.sees("5 delivered")
		}
	}
}

func TestPagesMarkTheSpansOfAnEmptiedJournal(t *testing.T) {
	o := newOperator(t, settings{"otlp.drain_timeout": "0s"})
	o.backend.SetDown(true)
	lost, later := supportRun(0), supportRun(1)
	o.send(wholeRequest(lost))
	o.awaitPage(lost.path(), "5 queued")
	o.stop()
	for _, file := range o.segments() {
		check(os.Truncate(file, 0))
	}
	o.backend.SetDown(false)
	o.start()
	o.send(wholeRequest(later))
	o.awaitPage(later.path(), "5 delivered")
	o.visit(lost.path())
	o.sees("5 damaged in the store")
	o.seesNo("delivered")
}

func TestPagesAwaitAParentBelowTheTop(t *testing.T) {
	o, r := newOperator(t, nil), supportRun(0)
	b := newBatch().top(r, 1200)
	b.tool(r, 4, 3, "early", false)
	o.send(b.encode())
	o.visit(r.path())
	o.sees("execute_tool early parent still to come waiting")
	o.seesNo("orphan")
}

func TestPagesFilterByWhatTheyShow(t *testing.T) {
	o := newOperator(t, nil)
	o.send(wholeRequest(agentRun{0, "support", "<img src=x>&a=\t\u202e" + strings.Repeat("s", 300)}))
	o.visit("/runs")
	o.sees(`<img src=x>&a=\t\u202e`)
	o.fits("odd")
	o.Follow(".runs .short a")
	o.sees("1–1 of 1")
	o.Follow(".filters button")
	o.sees("1–1 of 1")
}

func TestPagesFollowParkedRuns(t *testing.T) {
	o := newOperator(t, settings{"sampler.rate": 0, "sampler.keep": settings{"errors": true, "window": "1h"}})
	fine, failed := supportRun(0), supportRun(1)
	o.send(newBatch().steps(fine, 10, false).top(fine, 1200).steps(failed, 900, true).top(failed, 1200).encode())
	o.awaitPage(failed.path(), "5 delivered")
	o.sees("support 1 failed", "900 in 100 out", "recalled")
	o.seesNo("Incomplete")
	o.visit(fine.path())
	o.sees("5 parked", "10 in 100 out")

	o.reload(settings{"sampler.keep": settings{"errors": true, "window": "1s"}})
	late := supportRun(2)
	o.send(wholeRequest(late))
	o.awaitPage(late.path(), "5 sampled out")
	o.seesNo("parked")
}
