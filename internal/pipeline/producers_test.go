package pipeline_test

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"tracefixd/internal/config"
	"tracefixd/internal/status/metrics"
	"tracefixd/receiver/decode/decodetest"
	"tracefixd/span"
)

// sample returns the producers' files that match, as one body.
func sample(t *testing.T, pattern string) (body []byte) {
	t.Helper()
	for _, file := range must(filepath.Glob(testdata + "producers/" + pattern)) {
		body = append(body, decodetest.Read(t, file)...)
	}
	if body == nil {
		t.Fatalf("no sample matches %s", pattern)
	}
	return body
}

type scenario struct {
	format, files string
	// byLine says that the producer sends a record a request.
	byLine        bool
	traces, spans int
	input, output int64
}

func scenarios() []scenario {
	all := []scenario{
		{"funkai", "funkai/01*", false, 1, 13, 640, 83},
		{"funkai", "funkai/02*", false, 1, 11, 510, 58},
		{"funkai", "funkai/03*", false, 1, 16, 140, 16},
		{"funkai", "funkai/04*", false, 1, 3, 45, 4},
		{"funkai", "funkai/01*.json", false, 1, 8, 640, 83},
		{"funkai", "funkai/02*.json", false, 1, 6, 440, 50},
		{"funkai", "funkai/03*.json", false, 1, 13, 60, 4},
		{"funkai", "funkai/0[16]*", false, 1, 13, 640, 83},
		{"agent-mcp", "agent-mcp/01*.ndjson", false, 1, 5, 2200, 65},
		{"agent-mcp", "agent-mcp/02*.ndjson", false, 1, 15, 6400, 158},
		{"agent-mcp", "agent-mcp/03*.ndjson", false, 2, 12, 1620, 58},
		{"agent-mcp", "agent-mcp/04*.ndjson", false, 2, 6, 635, 25},
		{"agent-mcp", "agent-mcp/05*.ndjson", false, 1, 15, 6400, 158},
		{"agent-mcp", "agent-mcp/06*.ndjson", false, 1, 5, 0, 0},
		{"activity-frames", "activity-frames/01*", true, 1, 2, 0, 0},
		{"activity-frames", "activity-frames/02*", true, 1, 3, 0, 0},
		{"activity-frames", "activity-frames/03*", true, 2, 4, 0, 0},
		{"openai-agents", "../frameworks/openai-agents/*", true, 1, 8, 2700, 200},
		{"openai-agents", "../frameworks/openai-agents-chat/*", true, 1, 8, 2700, 200},
	}
	for i, run := range [][4]int{
		{1, 6, 280, 30}, {1, 8, 2640, 100}, {1, 15, 970, 100}, {1, 5, 40, 3}, {1, 6, 215, 23}, {1, 9, 680, 56}, {1, 6, 280, 30},
		{1, 6, 280, 30}, {3, 14, 450, 38}, {1, 5, 70, 11}, {1, 6, 280, 30}, {1, 12, 380, 48}, {1, 15, 970, 100},
	} {
		number := i + 1
		for _, form := range []string{"v3.3.1/%02d*.ontrace.ndjson", "v3.3.1/%02d*.snapshot.json", "v3.3.1/%02d*.otlp.json", "v2.0.1/%02d*.snapshot.json", "v2.0.1/%02d*.otlp.json"} {
			c := scenario{"llm-sdk", "llm-sdk/" + fmt.Sprintf(form, number), strings.Contains(form, "ontrace"), run[0], run[1], int64(run[2]), int64(run[3])}
			if strings.Contains(form, "otlp") {
				c.format = "otlp"
			}
			switch {
			case strings.HasPrefix(form, "v2") && number > 5 && number != 9:
				continue
			case number == 2 && !strings.Contains(form, "snapshot"):
				c.input = 240 // only a snapshot has Anthropic's cached tokens
			}
			all = append(all, c)
		}
	}
	return all
}

func (c scenario) requests(t *testing.T) [][]byte {
	if c.byLine {
		return decodetest.Lines(sample(t, c.files))
	}
	return [][]byte{sample(t, c.files)}
}

func (c scenario) want(t *testing.T, sent output) {
	t.Helper()
	want := shape{traces: c.traces, spans: c.spans, roots: c.traces}
	if c.format == "activity-frames" {
		want.roots = c.spans
	} else if strings.Contains(c.files, "/07") {
		want.roots, want.orphans = 0, 1 // under its caller's traceparent
	}
	equal(t, "shape", sent.shape(t), want)
	equal(t, "input", sent.tokens()[span.Input], c.input)
	equal(t, "output", sent.tokens()[span.Output], c.output)
}

func eachScenario(t *testing.T, all []scenario, test func(*testing.T, scenario)) {
	for _, c := range all {
		t.Run(c.files, func(t *testing.T) {
			t.Parallel()
			test(t, c)
		})
	}
}

// finish lets every wait run out.
func (r *rig) finish() output {
	r.t.Helper()
	r.wait(time.Second).wait(time.Second).timeOut().wait(r.config.Splice.Remember).timeOut()
	equal(r.t, "waiting", r.Snapshot().Waiting, [len(metrics.PlaceNames)]int64{})
	return r.sent
}

func TestScenariosAreTrueAlsoWhenReplayed(t *testing.T) {
	eachScenario(t, scenarios(), func(t *testing.T, c scenario) {
		requests := c.requests(t)
		once := inMemory(t, config.Default()).post(c.format, requests...).finish()
		c.want(t, once)
		wantUnchangedByASecondPass(t, config.Default(), once)
		sameOutput(t, "replayed at once", inMemory(t, config.Default()).post(c.format, slices.Repeat(requests, 3)...).finish(), once)
		later := inMemory(t, config.Default())
		for range 3 {
			later.post(c.format, requests...).wait(time.Second).wait(time.Second).timeOut()
		}
		sameOutput(t, "replayed later", later.finish(), once)
	})
}

func TestScenariosAreMeteredWhenSampledOut(t *testing.T) {
	nothing := configured(t, "sampler: {rate: 0}")
	eachScenario(t, scenarios(), func(t *testing.T, c scenario) {
		r := inMemory(t, nothing).post(c.format, slices.Repeat(c.requests(t), 2)...)
		equal(t, "sent", len(r.finish()), 0)
		got, _ := r.metered()
		equal(t, "tokens", [2]int64(got[:2]), [2]int64{c.input, c.output})
	})
}

func TestScenariosSurviveRestarts(t *testing.T) {
	for name, way := range map[string]struct {
		yaml    string
		restart func(*rig) *rig
	}{
		"kill":        {"", (*rig).kill},
		"stop":        {"", (*rig).stop},
		"parked/kill": {"sampler: {rate: 0, keep: {slower_than: 1ns}}", (*rig).kill},
	} {
		t.Run(name, func(t *testing.T) {
			// llm-sdk's 09 has a trace of no length, which slower_than cannot keep.
			all := slices.DeleteFunc(scenarios(), func(c scenario) bool {
				return name != "kill" && !c.byLine || way.yaml != "" && strings.Contains(c.files, "/09")
			})
			eachScenario(t, all, func(t *testing.T, c scenario) {
				requests := c.requests(t)
				half := (len(requests) + 1) / 2
				r := way.restart(onDisk(t, way.yaml).post(c.format, requests[:half]...))
				sent := r.post(c.format, requests[half:]...).wait(time.Second).post(c.format, requests...).finish()
				switch { // a stop sends what waits, as it is
				case name == "stop" && strings.Contains(c.files, "frames/02"):
					equal(t, "each result below its unfinished call", sent.shape(t), shape{traces: 1, spans: 6, roots: 3})
				case name == "stop" && strings.Contains(c.files, "/13"):
					c.traces = 2
					equal(t, "a link to the tool", sent.contains(`"links"`), true)
					fallthrough
				default:
					c.want(t, sent)
				}
				if name == "kill" {
					sameOutput(t, "against no restart", sent, inMemory(t, r.config).post(c.format, requests...).finish())
				}
			})
		})
	}
}

func TestScenariosAreTheSameWhenMemoryIsShort(t *testing.T) {
	tight := configured(t, "splice: {max_memory: 1KiB}")
	eachScenario(t, scenarios(), func(t *testing.T, c scenario) {
		r := inMemory(t, tight)
		for _, request := range c.requests(t) {
			if held := r.post(c.format, request).wait(0).Snapshot().SpliceBytes; held > 1024 {
				t.Fatalf("%d bytes are held", held)
			}
		}
		sameOutput(t, "against ample memory", r.finish(), inMemory(t, config.Default()).post(c.format, c.requests(t)...).finish())
	})
}

// sendings are the ways in which the records of a funkai run or of agent-mcp's tasks can come, by name.
func sendings(t *testing.T) map[string]sending {
	all := map[string]sending{}
	lines := func(pattern string) [][]byte { return decodetest.Lines(sample(t, pattern)) }
	for _, run := range []string{"01", "02", "03", "04"} {
		hooks := lines("funkai/" + run + "*.hooks.ndjson")
		result := [][]byte{[]byte(gjson.GetBytes(sample(t, "funkai/"+run+"*.result.json"), "@ugly").Raw + "\n")}
		all["funkai/"+run+"/live"] = sending{"funkai", slices.Concat(hooks, result), len(hooks)}
		all["funkai/"+run+"/named"] = sending{"funkai", withRunID(slices.Concat(hooks, result)), len(hooks)}
		all["funkai/"+run+"/result first"] = sending{"funkai", slices.Concat(result, hooks), 0}
		if run == "01" {
			usage := lines("funkai/06*")
			all["funkai/01/usage"] = sending{"funkai", slices.Concat(usage, hooks, result), len(usage) + len(hooks)}
			all["funkai/01/usage, no hooks"] = sending{"funkai", slices.Concat(usage, result), len(usage)}
		}
	}
	for _, run := range []string{"01", "02", "03", "04", "05"} {
		table := func(name string) [][]byte { return lines("agent-mcp/" + run + "*." + name + ".ndjson") }
		tasks, events, usage := table("tasks"), table("task_events"), table("task_usage")
		for name, rows := range map[string][][]byte{
			"by table":   slices.Concat(tasks, events, usage),
			"tasks last": slices.Concat(usage, events, tasks),
			"live":       asWritten(tasks, events, usage),
		} {
			all["agent-mcp/"+run+"/"+name] = sending{"agent-mcp", rows, len(rows)}
		}
	}
	return all
}

type sending struct {
	format  string
	records [][]byte
	// slow is how many of the first records may be followed by a pause of minutes.
	slow int
}

func withRunID(records [][]byte) (named [][]byte) {
	for _, record := range records {
		named = append(named, slices.Concat([]byte(`{"runId":"run-7",`), record[1:]))
	}
	return named
}

// asWritten returns the rows as a sender sees them that follows the database, with the early versions of tasks.
func asWritten(tasks, events, usage [][]byte) (rows [][]byte) {
	when := map[string]string{}
	add := func(row []byte, at string) {
		rows = append(rows, row)
		when[string(row)] = at
	}
	ends := map[string]string{}
	for _, row := range tasks {
		fields := gjson.GetManyBytes(row, "id", "status", "created_at", "updated_at")
		add(bytes.Replace(row, []byte(fields[1].Raw), []byte(`"running"`), 1), fields[2].Str)
		add(row, fields[3].Str)
		ends[fields[0].Str] = fields[3].Str
	}
	for _, row := range events {
		add(row, gjson.GetBytes(row, "created_at").Str)
	}
	for _, row := range usage {
		add(bytes.Replace(row, []byte(`"is_complete":1`), []byte(`"is_complete":0`), 1), gjson.GetBytes(row, "created_at").Str)
		add(row, ends[gjson.GetBytes(row, "task_id").Str])
	}
	slices.SortStableFunc(rows, func(a, b []byte) int { return strings.Compare(when[string(a)], when[string(b)]) })
	return rows
}

// sameTrace is sameOutput without regard to the order of attributes and events,
// or to what depends on which spans had come when one left: totals, and the context from above.
func sameTrace(t *testing.T, what string, got, want output) {
	t.Helper()
	for _, s := range slices.Concat(got, want) {
		s.Events().Sort(func(a, b ptrace.SpanEvent) bool { return a.Name() < b.Name() })
		attributes := s.Attributes().AsRaw()
		maps.DeleteFunc(attributes, func(key string, _ any) bool {
			return strings.HasPrefix(key, span.TotalPrefix) || key == keyConversation || key == keyAgent && typeOf(s) != "agent"
		})
		s.Attributes().Clear()
		for _, key := range slices.Sorted(maps.Keys(attributes)) {
			check(t, s.Attributes().PutEmpty(key).FromRaw(attributes[key]))
		}
	}
	sameOutput(t, what, got, want)
}

func eachSending(t *testing.T, test func(t *testing.T, c sending, want output)) {
	for name, c := range sendings(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, c, inMemory(t, config.Default()).post(c.format, slices.Concat(c.records...)).finish())
		})
	}
}

// afterLastRecord lets the time pass in which a run should leave.
func (r *rig) afterLastRecord() *rig {
	r.wait(time.Second).wait(time.Second)
	if strings.HasSuffix(r.t.Name(), "no_hooks") { // they may follow
		r.wait(6 * time.Second)
	}
	return r
}

func TestARunIsTheSameAtAnySplit(t *testing.T) {
	eachSending(t, func(t *testing.T, c sending, want output) {
		for at := 1; at < len(c.records); at++ {
			r := inMemory(t, config.Default()).post(c.format, slices.Concat(c.records[:at]...))
			if at <= c.slow {
				r.wait(time.Second).wait(5 * time.Minute).wait(5 * time.Minute)
			}
			r.post(c.format, slices.Concat(c.records[at:]...))
			sameTrace(t, fmt.Sprint("split at ", at), r.afterLastRecord().sent, want)
			equal(t, "spans in the end", len(r.finish()), len(want))
		}
	})
}

func TestARunIsTheSameInRandomRequestsWithRepeats(t *testing.T) {
	eachSending(t, func(t *testing.T, c sending, want output) {
		for seed := range uint64(12) {
			random := rand.New(rand.NewPCG(seed, 0))
			r := inMemory(t, config.Default())
			for from := 0; from < len(c.records); {
				to := min(from+1+random.IntN(int(seed)+1), len(c.records)) // seed 0 sends a record a request
				request := slices.Concat(c.records[from:to]...)
				for range 1 + random.IntN(2) {
					r.post(c.format, request)
				}
				if to <= c.slow {
					r.wait(10 * time.Minute * time.Duration(to-from) / time.Duration(c.slow))
				}
				from = to
			}
			sameTrace(t, fmt.Sprint("seed ", seed), r.afterLastRecord().sent, want)
			for _, record := range c.records {
				r.post(c.format, record)
			}
			sameTrace(t, fmt.Sprint("replayed, seed ", seed), r.finish(), want)
		}
	})
}

func TestARunIsTheSameAcrossARestart(t *testing.T) {
	eachSending(t, func(t *testing.T, c sending, want output) {
		at := max(c.slow/2, 2)
		r := onDisk(t, "").post(c.format, c.records[:at]...).kill()
		if c.slow > at {
			r.post(c.format, c.records[at]).stop()
		}
		sameTrace(t, "sent", r.post(c.format, c.records[at:]...).finish(), want)
	})
}

func TestASplitRunIsFilteredAndMeteredAsAWholeOne(t *testing.T) {
	eachSending(t, func(t *testing.T, c sending, whole output) {
		for _, yaml := range []string{"sampler: {rate: 0.5}", splicing("tool, step")} {
			filter := configured(t, yaml)
			r := inMemory(t, filter).post(c.format, c.records...)
			sameTrace(t, yaml, r.finish(), inMemory(t, filter).post(c.format, slices.Concat(c.records...)).finish())
			metered, _ := r.metered()
			equal(t, "tokens", metered, whole.tokens())
		}
	})
}

func TestASplitRunHasTheContentOfAWholeOne(t *testing.T) {
	for _, policy := range []string{"{}", "{keep: [gen_ai.*, status.message]}", "{content: events}", "{content: events, max_value_size: 64B}"} {
		c := configured(t, "semconv: "+policy)
		for _, run := range []string{"01", "02", "03", "04"} {
			hooks, result := sample(t, "funkai/"+run+"*.hooks.ndjson"), sample(t, "funkai/"+run+"*.result.json")
			envelope := fmt.Appendf(nil, `{"result":%s,"hooks":[%s]}`, result, bytes.Join(decodetest.Lines(hooks), []byte(",")))
			split := inMemory(t, c).post("funkai", hooks, result).finish()
			sameTrace(t, policy, split, inMemory(t, c).post("funkai", envelope).finish())
			rows := sample(t, "agent-mcp/"+run+"*.ndjson")
			split = inMemory(t, c).post("agent-mcp", decodetest.Lines(rows)...).finish()
			sameTrace(t, policy, split, inMemory(t, c).post("agent-mcp", rows).finish())
		}
	}
}

func TestAWholeRunLeavesAtOnce(t *testing.T) {
	eachSending(t, func(t *testing.T, c sending, want output) {
		r := inMemory(t, config.Default()).post(c.format, slices.Concat(c.records...))
		for _, mayGoOn := range []string{"funkai/04/result_first", "no_hooks", "agent-mcp/03"} { // no count shows that all has come
			if strings.Contains(t.Name(), mayGoOn) {
				r.afterLastRecord()
			}
		}
		equal(t, "spans", len(r.sent), len(want))
	})
}

func TestHooksJoinAResultThatHasLeft(t *testing.T) {
	for _, run := range []string{"01", "02", "03", "04"} {
		hooks, result := sample(t, "funkai/"+run+"*.hooks.ndjson"), sample(t, "funkai/"+run+"*.result.json")
		want := inMemory(t, config.Default()).post("funkai", slices.Concat(hooks, result)).finish()
		for _, first := range [][]byte{result, fmt.Appendf(nil, `{"runId":"r","result":%s}`, result)} {
			r := inMemory(t, config.Default()).post("funkai", first).wait(time.Second).timeOut()
			equal(t, "roots of the result alone", r.sent.shape(t).roots, 1)
			r.wait(time.Minute).post("funkai", hooks).wait(time.Second).wait(time.Second)
			equal(t, run, r.sent.shape(t), want.shape(t))
			equal(t, run, r.post("funkai", hooks).finish().tokens(), want.tokens())
		}
	}
}

const nestedAgent = "llm-sdk/v3.3.1/03-nested-agent"

func TestNestedAgentALineARequest(t *testing.T) {
	for types, want := range map[string]string{
		"http":       "planner(chat ask_researcher(researcher(chat search chat)) chat save_note chat)",
		"http, tool": "planner(chat researcher(chat chat) chat chat)",
	} {
		r := onDisk(t, splicing(types)).post("llm-sdk", decodetest.Lines(sample(t, nestedAgent+".ontrace.ndjson"))...).wait(time.Second)
		equal(t, types, r.sent.tree(), want)
		equal(t, types, r.sent.tokens(), tokens{970, 100})
	}
}

func TestSpliceRulesMatchTheSDKsFilter(t *testing.T) {
	for _, c := range []struct {
		run, only, spliced string
		messages           int
		// differs is the tree where it differs by design: one root stays.
		differs string
	}{
		{nestedAgent, "agent-tool", "llm, http, message", 0, ""},
		{nestedAgent, "agent-llm", "tool, http, message", 0, ""},
		{nestedAgent, "agent-message", "tool, llm, http", 4, ""},
		{nestedAgent, "tool-llm", "agent, http, message", 0, "planner(%s)"},
		{"llm-sdk/v3.3.1/07-traceparent", "agent-tool", "llm, http, message", 0, ""},
	} {
		t.Run(c.run+"/"+c.only, func(t *testing.T) {
			filtered, whole := sample(t, c.run+".only-"+c.only+".ndjson"), sample(t, c.run+".ontrace.ndjson")
			want := inMemory(t, config.Default()).post("llm-sdk", filtered).finish().tree()
			if c.differs != "" {
				want = fmt.Sprintf(c.differs, want)
			}
			sent := inMemory(t, configured(t, splicing(c.spliced))).post("llm-sdk", decodetest.Lines(whole)...).finish()
			equal(t, "tree", sent.tree(), want)
			unspliced := inMemory(t, config.Default()).post("llm-sdk", whole).finish()
			equal(t, "tokens", sent.tokens(), unspliced.tokens())
			equal(t, "under the caller", sent.shape(t).orphans, unspliced.shape(t).orphans)
			messages := 0
			for _, s := range sent {
				messages += s.Events().Len()
			}
			equal(t, "messages", messages, c.messages)
			equal(t, "the SDK's messages", bytes.Count(filtered, []byte(`"type":"message"`)), c.messages)
		})
	}
}

func TestASlowToolIsNotCutOff(t *testing.T) {
	frames := decodetest.Lines(sample(t, "activity-frames/01*"))
	r := onDisk(t, "").post("activity-frames", frames[0], frames[2]).timeOut().wait(5 * time.Minute).kill().timeOut()
	equal(t, "sent before a result", len(r.sent), 0)
	r.post("activity-frames", frames[1])
	equal(t, "sent with one result", len(r.sent), 1)
	equal(t, "length", time.Duration(r.sent[0].EndTimestamp()-r.sent[0].StartTimestamp()), 12*time.Millisecond)
	sent := r.finish()
	equal(t, "unfinished", sent[0].attr("tracefix.unfinished")+","+sent[1].attr("tracefix.unfinished"), ",true")
}

func TestFragmentsAreAcceptedButAreNoSpans(t *testing.T) {
	for format, files := range map[string]string{"llm-sdk": nestedAgent + ".ontrace.ndjson", "openai-agents": "../frameworks/openai-agents/*"} {
		fragment := decodetest.Lines(sample(t, files))[0]
		if format == "openai-agents" {
			fragment = []byte(`{"data":[` + gjson.GetBytes(fragment, `data.#(object=="trace")`).Raw + `]}`)
		}
		r := inMemory(t, config.Default())
		outcome, err := r.try(format, fragment)
		check(t, err)
		counts := r.Snapshot()
		equal(t, format, [3]int{outcome.Accepted, int(counts.TotalReceived()), len(r.finish())}, [3]int{1, 0, 0})
	}
}

func TestOrdinaryOTLPComesOutEqual(t *testing.T) {
	request := must((&ptrace.JSONUnmarshaler{}).UnmarshalTraces([]byte(`{"resourceSpans":[{"schemaUrl":"resource/1",
		"resource":{"attributes":[{"key":"service.name","value":{"stringValue":"shop"}}],"droppedAttributesCount":1},
		"scopeSpans":[{"schemaUrl":"scope/1","scope":{"name":"db","version":"2","attributes":[{"key":"a","value":{"boolValue":false}}],"droppedAttributesCount":2},
		"spans":[{"traceId":"0102030405060708090a0b0c0d0e0f10","spanId":"0102030405060708","parentSpanId":"1112131415161718","traceState":"ot=th:8,v=1","flags":769,
		"name":"SELECT ü","kind":2,"startTimeUnixNano":"1798805340125000001","endTimeUnixNano":"1798805340125000009","status":{"code":2,"message":"deadlock"},
		"droppedAttributesCount":3,"droppedEventsCount":4,"droppedLinksCount":5,"attributes":[
			{"key":"text","value":{"stringValue":"` + strings.Repeat("x", 1000) + `"}},{"key":"int","value":{"intValue":"-9223372036854775808"}},
			{"key":"double","value":{"doubleValue":1}},{"key":"bytes","value":{"bytesValue":"/wA="}},{"key":"empty","value":{}},
			{"key":"list","value":{"arrayValue":{"values":[{"stringValue":""},{"kvlistValue":{"values":[{"key":"k","value":{"arrayValue":{}}}]}}]}}}],
		"events":[{"timeUnixNano":"1798805340125000005","name":"retry","droppedAttributesCount":6,"attributes":[{"key":"n","value":{"intValue":"2"}}]}],
		"links":[{"traceId":"2122232425262728292a2b2c2d2e2f30","spanId":"3132333435363738","traceState":"v=2","flags":256,"droppedAttributesCount":7,
			"attributes":[{"key":"why","value":{"stringValue":"batch"}}]}]}]}]}]}`)))
	for format, encoder := range map[string]ptrace.Marshaler{"otlp": &ptrace.JSONMarshaler{}, "otlp-proto": &ptrace.ProtoMarshaler{}} {
		sameOutput(t, format, onDisk(t, "semconv: {keep: [status.message, text, bytes]}").post(format, must(encoder.MarshalTraces(request))).kill().finish(), output{sentSpanOf(request)})
	}
}
