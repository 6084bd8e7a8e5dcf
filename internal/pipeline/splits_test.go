package pipeline_test

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"tracefixd/receiver/decode/decodetest"
	"tracefixd/span"
)

// eachRunOfRecords runs a test on every capture of a producer that can send its run in pieces.
func eachRunOfRecords(t *testing.T, test func(t *testing.T, c sending)) {
	all := sendings(t)
	for _, c := range scenarios() {
		if c.byLine && c.format != "openai-agents" {
			all[c.files] = sending{format: c.format, records: c.requests(t)}
		}
	}
	for name, c := range all {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, c)
		})
	}
}

// inRandomRequests shuffles records, and puts up to most of them into each request.
func inRandomRequests(random *rand.Rand, records [][]byte, most int) (requests [][]byte) {
	records = slices.Clone(records)
	random.Shuffle(len(records), func(i, j int) { records[i], records[j] = records[j], records[i] })
	for len(records) > 0 {
		count := min(1+random.IntN(most), len(records))
		requests, records = append(requests, slices.Concat(records[:count]...)), records[count:]
	}
	return requests
}

// grouped spells the input tokens, output tokens and cost for each value of an attribute.
func (o output) grouped(key string) string {
	groups := map[string]output{}
	for _, s := range o {
		groups[s.attr(key)] = append(groups[s.attr(key)], s)
	}
	var sums []string
	for _, value := range slices.Sorted(maps.Keys(groups)) {
		used := groups[value].tokens()
		if used != (tokens{}) {
			sums = append(sums, fmt.Sprint(value, used[:2], groups[value].sum(span.KeyCost)))
		}
	}
	return strings.Join(sums, " ")
}

func TestShuffledRecordsAddUpToTheirTotalsAcrossRestarts(t *testing.T) {
	eachRunOfRecords(t, func(t *testing.T, c sending) {
		config := configured(t, anyModel)
		want := inMemory(t, config).post(c.format, slices.Concat(c.records...)).finish()
		for seed := range uint64(*shuffles) {
			what, random := fmt.Sprint("seed ", seed), rand.New(rand.NewPCG(seed, 0))
			requests := inRandomRequests(random, c.records, 1+int(seed%8))
			r, restartAt := inMemory(t, config), -1
			if seed < 2 {
				r, restartAt = onDisk(t, anyModel), random.IntN(len(requests))
			}
			// Whatever has come by the time that a top leaves is in its totals.
			isTop := func(s sentSpan) bool { return s.ParentSpanID().IsEmpty() }
			posted := 0
			for ; posted < len(requests) && !slices.ContainsFunc(r.sent, isTop); posted++ {
				r.post(c.format, requests[posted])
				if posted == restartAt {
					r.kill()
				}
			}
			tops := slices.DeleteFunc(slices.Clone(r.sent), func(s sentSpan) bool { return !isTop(s) })
			if posted < len(requests) {
				traces := r.finish().byTrace()
				wantTotalsAndContext(t, what+", up to the first top", traces[tops[0].TraceID()])
				r = inMemory(t, config).post(c.format, requests...)
			}
			sent := r.finish()
			equal(t, what+": shape", sent.shape(t), want.shape(t))
			equal(t, what+": tokens", sent.tokens(), want.tokens())
			if posted == len(requests) {
				wantTotalsAndContext(t, what, sent)
				equal(t, what+": by agent", sent.grouped(keyAgent), want.grouped(keyAgent))
				equal(t, what+": by conversation", sent.grouped(keyConversation), want.grouped(keyConversation))
			}
		}
	})
}

func TestHooksMayFollowAResultBySecondsAndEachOtherByMinutes(t *testing.T) {
	for _, run := range []string{"01", "02", "03", "04"} {
		hooks := decodetest.Lines(sample(t, "funkai/"+run+"*.hooks.ndjson"))
		result := []byte(gjson.GetBytes(sample(t, "funkai/"+run+"*.result.json"), "@ugly").Raw + "\n")
		isCall := func(line []byte) bool { return bytes.Contains(line, []byte("agent.onStepFinish")) }
		steps := slices.DeleteFunc(slices.Clone(hooks), isCall)
		calls := slices.DeleteFunc(slices.Clone(hooks), func(line []byte) bool { return !isCall(line) })
		for _, order := range [][][]byte{slices.Concat([][]byte{result}, hooks), slices.Concat([][]byte{result}, steps, calls)} {
			for _, records := range [][][]byte{order, withRunID(order), append(withRunID(order[:1]), order[1:]...)} {
				r := inMemory(t, configured(t, anyModel))
				r.post("funkai", records[0]).wait(time.Second).wait(time.Second).wait(2 * time.Second)
				for _, record := range records[1:] {
					r.post("funkai", record).wait(time.Second).wait(2 * time.Minute / time.Duration(len(records)))
				}
				r.wait(6 * time.Second).wait(time.Second).wait(time.Second)
				want := inMemory(t, r.config).post("funkai", slices.Concat(records...)).finish()
				wantTotalsAndContext(t, run, r.finish())
				sameTrace(t, run, r.sent, want)
			}
		}
	}
}

const unlinkedAgent = "llm-sdk/v3.3.1/13-nested-unlinked.ontrace.ndjson"

func TestAnUnlinkedAgentJoinsItsToolInAnySplit(t *testing.T) {
	events := decodetest.Lines(sample(t, unlinkedAgent))
	for _, yaml := range []string{"semconv: {content: events}", splicing("http, tool"), "sampler: {rate: 0.999}"} {
		filter := configured(t, yaml)
		whole := inMemory(t, filter).post("llm-sdk", slices.Concat(events...)).finish()
		sameTrace(t, yaml, inMemory(t, filter).post("llm-sdk", events...).finish(), whole)
	}
	config := configured(t, anyModel)
	want := inMemory(t, config).post("llm-sdk", slices.Concat(events...)).finish()
	sameOutput(t, "an event a request", onDisk(t, anyModel).post("llm-sdk", events...).kill().wait(time.Second).wait(time.Second).sent, want)
	sameOutput(t, "at the end of a file", inMemory(t, config).post("llm-sdk", events...).flush().sent, want)
	for i := 1; i < len(events); i++ {
		for j := i + 1; j < len(events); j++ {
			r := inMemory(t, config).post("llm-sdk", slices.Concat(events[:i]...), slices.Concat(events[i:j]...), slices.Concat(events[j:]...))
			sameOutput(t, fmt.Sprint("split at ", i, " and ", j), r.wait(time.Second).wait(time.Second).sent, want)
		}
	}
}

func TestACallersTotalsWaitForTheRunBelowIt(t *testing.T) {
	const trace, caller = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	top := []byte(`{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":"` + trace + `","spanId":"` + caller +
		`","name":"POST","startTimeUnixNano":"1798868800000000000","endTimeUnixNano":"1798868900000000000"}]}]}]}`)
	envelope := fmt.Appendf(nil, `{"runId":"r","traceparent":"00-%s-%s-01","result":%s}`, trace, caller, sample(t, "funkai/01*.json"))
	for format, requests := range map[string][][]byte{
		"llm-sdk": decodetest.Lines(sample(t, "llm-sdk/v3.3.1/07-traceparent.ontrace.ndjson")),
		"funkai":  {sample(t, "funkai/01*.ndjson"), envelope},
	} {
		sent := inMemory(t, configured(t, anyModel)).post(format, requests...).post("otlp", top).wait(time.Second).wait(time.Second).wait(time.Second).sent
		equal(t, format, sent.shape(t), shape{traces: 1, spans: len(sent), roots: 1})
		equal(t, format, len(sent) > 1, true)
		wantTotalsAndContext(t, format, sent)
	}
}

func TestAStopSendsAResultThatWaitsForItsHooks(t *testing.T) {
	r := onDisk(t, "").post("funkai", sample(t, "funkai/01*.json")).wait(time.Second).wait(time.Second)
	equal(t, "before the stop", len(r.sent), 0)
	equal(t, "after it", len(r.stop().sent), 8)
}

func TestALoneResultWaitsLongOnlyIfItsServiceSendsHooks(t *testing.T) {
	for _, sendsHooks := range []bool{false, true} {
		r := inMemory(t, configured(t, ""))
		if sendsHooks {
			r.post("funkai", sample(t, "funkai/02*hooks*"), sample(t, "funkai/02*result.json")).wait(time.Second)
		}
		before := len(r.sent)
		r.post("funkai", sample(t, "funkai/01*.json")).wait(time.Second).wait(6 * time.Second)
		equal(t, "it waits", len(r.sent) == before, sendsHooks)
		equal(t, "spans in the end", len(r.timeOut().sent)-before, 8)
	}
}

func TestAFlowMayBeSilentForDays(t *testing.T) {
	records := sendings(t)["funkai/01/named"].records
	config := configured(t, anyModel)
	for at := 1; at < len(records); at++ {
		before := slices.Concat(records[:at]...)
		if bytes.Count(before, []byte("flow.onStepStart")) == bytes.Count(before, []byte("flow.onStepFinish")) {
			continue // no step is open
		}
		r := inMemory(t, config).post("funkai", records[:at]...)
		for range 50 {
			r.wait(time.Hour)
		}
		sent := r.post("funkai", records[at:]...).finish()
		equal(t, fmt.Sprint("input, silent at ", at), sent.tokens()[span.Input], 640)
		equal(t, fmt.Sprint("roots, silent at ", at), sent.shape(t), shape{traces: 1, spans: len(sent), roots: 1})
	}
}

func TestAStalledTaskThatEndsAfterAllCountsOnce(t *testing.T) {
	task, events, usage := sample(t, "agent-mcp/01*.tasks.ndjson"), sample(t, "agent-mcp/01*.task_events.ndjson"), sample(t, "agent-mcp/01*.task_usage.ndjson")
	whole := slices.Concat(bytes.Replace(task, []byte("{"), []byte(`{"tracefix_complete":true,`), 1), events, usage)
	want := onDisk(t, "").post("agent-mcp", whole).finish()
	lines := decodetest.Lines(events)
	for at := 1; at < len(lines); at++ {
		for _, silence := range []int{1, 200} {
			r := onDisk(t, "").post("agent-mcp", slices.Concat(bytes.Replace(task, []byte(`"completed"`), []byte(`"running"`), 1), bytes.Join(lines[:at], []byte("\n")), []byte("\n"), usage))
			for range silence {
				r.wait(10 * time.Minute)
			}
			metered, _ := r.post("agent-mcp", whole).wait(time.Minute).metered()
			r.kill()
			for range 40 {
				r.wait(time.Minute)
			}
			sent, what := r.finish(), fmt.Sprint(at, " events, silence ", silence)
			equal(t, what+": tokens", [2]tokens{sent.tokens(), metered}, [2]tokens{want.tokens(), want.tokens()})
			equal(t, what+": shape", sent.shape(t), want.shape(t))
			equal(t, what+": total", sent.sum(span.TotalKeys[0]), want.sum(span.TotalKeys[0]))
		}
	}
}

func TestATaskMayBeSilentForDays(t *testing.T) {
	table := func(name string) [][]byte { return decodetest.Lines(sample(t, "agent-mcp/01*."+name+".ndjson")) }
	rows := asWritten(table("tasks"), table("task_events"), table("task_usage"))
	config := configured(t, anyModel)
	want := inMemory(t, config).post("agent-mcp", slices.Concat(rows...)).finish()
	for at := 1; at < len(rows); at++ {
		r := inMemory(t, config).post("agent-mcp", slices.Concat(rows[:at]...))
		for range 50 {
			r.wait(time.Hour)
		}
		sent := r.post("agent-mcp", slices.Concat(rows[at:]...)).finish()
		equal(t, fmt.Sprint("tokens, silent at ", at), sent.tokens(), want.tokens())
		equal(t, fmt.Sprint("shape, silent at ", at), sent.shape(t), want.shape(t))
		equal(t, fmt.Sprint("total, silent at ", at), sent.sum(span.TotalKeys[0]), want.sum(span.TotalKeys[0]))
	}
}
