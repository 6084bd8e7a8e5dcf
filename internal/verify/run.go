package verify

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
)

const (
	service = "tracefixd-verify"
	// canary stands for conversation content.
	canary       = "CANARY-a-secret-of-the-user"
	inputTokens  = 300
	outputTokens = 50
	runTime      = time.Second
)

// scripted is one span of the broken run, and what must become of it.
type scripted struct {
	id, parent byte
	name       string
	kind       ptrace.SpanKind
	from, to   time.Duration // in milliseconds
	attributes map[string]string
	// operation and mapped are its GenAI operation and name. A span without them is noise.
	operation, mapped string
}

// script is a run in the OpenInference dialect, in order of ending. It is valid OTLP, so that any
// pipeline accepts it and the checks show which of these faults it left: noise between an agent
// and its calls, vendor keys, counts as text, a total that repeats them, and content.
var script = []scripted{
	{4, 3, "POST", ptrace.SpanKindClient, 30, 380, httpCall("api.openai.com"), "", ""},
	{3, 2, "ChatOpenAI", ptrace.SpanKindInternal, 20, 390, modelCall("120", "30"), "chat", "chat gpt-4o"},
	{6, 5, "POST", ptrace.SpanKindClient, 410, 580, httpCall("weather.test"), "", ""},
	{5, 2, "get_weather", ptrace.SpanKindInternal, 400, 590, map[string]string{
		"openinference.span.kind": "TOOL", "tool.name": "get_weather", "input.value": canary, "output.value": canary,
	}, "execute_tool", "execute_tool get_weather"},
	{2, 1, "RunnableSequence", ptrace.SpanKindInternal, 10, 600, step(), "", ""},
	{8, 7, "ChatOpenAI", ptrace.SpanKindInternal, 620, 980, modelCall("180", "20"), "chat", "chat gpt-4o"},
	{7, 1, "RunnableSequence", ptrace.SpanKindInternal, 610, 990, step(), "", ""},
	{1, 0, "forecaster", ptrace.SpanKindInternal, 0, 1000, map[string]string{
		"openinference.span.kind": "AGENT", "agent.name": "forecaster", "input.value": canary,
		"llm.token_count.prompt": "300", "llm.token_count.completion": "50",
	}, "invoke_agent", "invoke_agent forecaster"},
}

func httpCall(host string) map[string]string {
	return map[string]string{
		"http.request.method": "POST", "server.address": host, "url.full": "https://" + host + "/v1?q=" + canary,
	}
}

func modelCall(input, output string) map[string]string {
	return map[string]string{
		"openinference.span.kind": "LLM", "llm.provider": "openai", "llm.model_name": "gpt-4o",
		"llm.token_count.prompt": input, "llm.token_count.completion": output,
		"llm.input_messages.0.message.role": "user", "llm.input_messages.0.message.content": canary,
	}
}

func step() map[string]string {
	return map[string]string{"openinference.span.kind": "CHAIN", "input.value": canary}
}

func (s scripted) noise() bool { return s.operation == "" }

// run is the script under a fresh trace id.
type run struct {
	id    pcommon.TraceID
	start time.Time
}

func newRuns(n int, end time.Time) []run {
	runs := make([]run, n)
	for i := range runs {
		runs[i].start = end.Add(-runTime)
		_, _ = rand.Read(runs[i].id[:]) // never fails
	}
	return runs
}

// spanID is the id of the script's span n. The root's parent, 0, has none.
func (r run) spanID(n byte) (id pcommon.SpanID) {
	if n != 0 {
		copy(id[:], r.id[:])
		id[len(id)-1] = n
	}
	return id
}

// send delivers the first half of each run and then the rest, so that children come before their
// parents. The root comes last and makes the trace whole, so nothing waits for splice.hold.
func send(ctx context.Context, daemon *api, runs []run) error {
	for _, part := range [][]scripted{script[:len(script)/2], script[len(script)/2:]} {
		traces := ptrace.NewTraces()
		for _, r := range runs {
			r.write(traces.ResourceSpans().AppendEmpty(), part)
		}
		body, err := ptraceotlp.NewExportRequestFromTraces(traces).MarshalJSON()
		if err != nil {
			return err
		}
		err = poll(ctx, func() (bool, error) {
			reply, err := daemon.call(ctx, http.MethodPost, "/v1/traces", body)
			if err == nil && len(reply) > 0 && ptraceotlp.NewExportResponse().UnmarshalJSON(reply) != nil {
				err = errors.New("the reply is not an OTLP receiver's")
			}
			return err == nil, err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r run) write(resource ptrace.ResourceSpans, part []scripted) {
	resource.Resource().Attributes().PutStr("service.name", service)
	resource.Resource().Attributes().PutStr("service.instance.id", r.id.String()) // for the search
	scope := resource.ScopeSpans().AppendEmpty()
	scope.Scope().SetName("openinference.instrumentation.langchain")
	for _, s := range part {
		out := scope.Spans().AppendEmpty()
		out.SetTraceID(r.id)
		out.SetSpanID(r.spanID(s.id))
		out.SetParentSpanID(r.spanID(s.parent))
		out.SetName(s.name)
		out.SetKind(s.kind)
		out.SetStartTimestamp(pcommon.NewTimestampFromTime(r.start.Add(s.from * time.Millisecond)))
		out.SetEndTimestamp(pcommon.NewTimestampFromTime(r.start.Add(s.to * time.Millisecond)))
		for key, value := range s.attributes {
			out.Attributes().PutStr(key, value)
		}
	}
}
