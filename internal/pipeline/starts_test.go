package pipeline_test

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"tracefixd/span"
)

// startOf is written for a span that starts at second 1, and has no end.
func startOf(text string) []byte {
	return bytes.Replace(written(1, text+" at=1-1"), []byte(`"endTimeUnixNano":"1798761601000000000",`), nil, 1)
}

func TestAStartThatHasLeftAndItsEndAreOneCall(t *testing.T) {
	const tool, model = "2<1 execute_tool tool=find args=x", "2<1 chat model=m"
	stop := (*rig).stop
	for name, c := range map[string]struct {
		start, end string
		between    func(*rig) *rig
		want       string // the agent's tool and model calls, the measured ones, and the tool's seconds
	}{
		"a tool and a stop":        {tool, tool, stop, "1:1,0 1 0 3"},
		"a tool, a stop, a kill":   {tool, tool, func(r *rig) *rig { return r.stop().kill().wait(50 * time.Minute) }, "1:1,0 1 0 3"},
		"a tool of over an hour":   {tool, tool, func(r *rig) *rig { return r.wait(time.Hour) }, "1:1,0 1 0 0"},
		"a tool only at its end":   {"2<1 /work", tool, stop, "1:1,0 1 0 3"},
		"a model call and a stop":  {model, model + " in=5", stop, "1:0,1 0 1 0"},
		"a model call of one hour": {model, model + " in=5", func(r *rig) *rig { return r.wait(time.Hour) }, "1:0,1 0 1 0"},
	} {
		t.Run(name, func(t *testing.T) {
			r := c.between(onDisk(t, "").post("otlp", startOf(c.start)))
			r.post("otlp", written(1, c.end+" at=1-4"), written(1, "1 invoke_agent")).wait(2 * time.Hour)
			calls := r.sent.values("tracefix.total.tool_calls", "tracefix.total.model_calls")
			equal(t, "calls", fmt.Sprint(calls, " ", r.meteredCalls(toolCalls), r.meteredCalls(modelCalls), r.toolSeconds()), c.want)
			equal(t, "repeats", r.sent.sum("tracefix.total.repeated_tool_calls") > 1, false)
			equal(t, "shape", r.sent.shape(t), shape{traces: 1, spans: 3, roots: 1})
			equal(t, "input", r.sent.tokens()[span.Input], 5*int64(r.meteredCalls(modelCalls)))
		})
	}
}

func TestAStartThatAStopHasReleasedIsMeasuredIfNoEndComes(t *testing.T) {
	r := onDisk(t, "").post("otlp", startOf("2<1 execute_tool tool=find")).stop()
	equal(t, "measured early", r.wait(time.Hour).meteredCalls(toolCalls), 0)
	equal(t, "measured", r.timeOut().meteredCalls(toolCalls), 1)
}

func TestAResultFrameAfterAStopGivesItsCallsLengthAndOutcome(t *testing.T) {
	const frame = `{"kind":"tool.%s","phase":%q,"requestId":"r","ts":%d,"%s":"s","op":"find","data":{"toolCallId":"c"}}`
	call := fmt.Appendf(nil, frame, "call", "start", 1798868800000, "spanId")
	for phase, want := range map[string]string{"complete": "", "error": "  failed=tool_error"} {
		result := fmt.Appendf(nil, frame, "result", phase, 1798868803000, "parentSpanId")
		r := onDisk(t, "").post("activity-frames", call).stop().post("activity-frames", result, call, result).wait(2 * time.Hour)
		equal(t, "tree", r.sent.outline(), "execute_tool find\n  execute_tool find"+want+"\n")
		equal(t, "measured", fmt.Sprint(r.meteredCalls(toolCalls), r.toolSeconds()), "1 3")
	}
	r := onDisk(t, "").post("activity-frames", call)
	equal(t, "sent without a result", len(r.wait(r.config.Splice.Remember).sent), 1)
}
