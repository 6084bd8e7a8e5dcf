package pipeline_test

import (
	"bytes"
	"fmt"
	"testing"
)

func TestCallsThatHoldOrRepeatOthersCountOnce(t *testing.T) {
	const spring, adk = " scope=org.springframework.boot", " /call_llm scope=gcp.vertex.agent gen_ai.operation.name=call_llm model=m "
	const agent, loop = "1 invoke_agent", "2<1 /call spring.ai.kind=advisor" + spring
	for name, c := range map[string]struct {
		spans []string
		input int64
		calls uint64
	}{
		"a loop whose cache hides the growth": {[]string{"3<2 chat model=m in=816 out=80 at=1-2" + spring, "4<2 chat model=m in=1100 out=200 at=3-4" + spring, loop}, 1100, 2},
		"the same calls in no loop":           {[]string{"3<2 chat model=m in=816 out=80 at=1-2" + spring, "4<2 chat model=m in=1100 out=200 at=3-4" + spring, "2<1 /work"}, 1916, 2},
		"a streamed loop":                     {[]string{"4<2 execute_tool tool=f at=2-3", "3<2 chat model=m in=9 out=3 at=4-5", "2<1 chat model=m in=9 out=3 at=1-5"}, 9, 2},
		"a sum of two rounds":                 {[]string{"5<2 chat model=m in=4 out=1 at=1-2", "4<2 execute_tool tool=f at=2-3", "3<2 chat model=m in=5 out=2 at=4-5", "2<1 chat model=m in=9 out=3 at=1-5"}, 9, 2},
		"an agent that ADK for Java runs":     {[]string{"4<3" + adk + "in=15 out=2 at=3-4", "3<2 invoke_agent at=2-5", "2<1" + adk + "in=12 out=1 at=1-6"}, 27, 2},
	} {
		body := bytes.ReplaceAll(written(1, c.spans...), []byte(`"/`), []byte(`"`))
		for _, yaml := range []string{"", splicing("step"), "sampler: {rate: 0}"} {
			r := onDisk(t, yaml).post("otlp", body).kill().post("otlp", written(1, agent))
			metered, _ := r.metered()
			equal(t, name+", "+yaml+": input", metered[0], c.input)
			equal(t, name+", "+yaml+": calls", r.meteredCalls(modelCalls), c.calls)
			if len(r.sent) > 0 {
				top := r.sent[len(r.sent)-1]
				equal(t, name+", "+yaml+": input in the trace", r.sent.tokens()[0], c.input)
				equal(t, name+", "+yaml+": calls in the totals", top.count("tracefix.total.model_calls"), int64(c.calls))
				wantUnchangedByASecondPass(t, r.config, r.sent)
			}
		}
	}
}

func TestTheCallsOfABatchCountThoughEachIsBelowTheOneBefore(t *testing.T) {
	const call = " chat model=m in=5 out=3 "
	for inner, want := range map[string]string{"at=1-901": "1:2,10", "at=1-899": "1:1,5", "at=1-901 scope=b": "1:1,5", "at=99-901": "1:1,5"} {
		r := onDisk(t, "").post("otlp", inMilliseconds(written(1, "1"+call+"at=0-900", "2<1"+call+inner)))
		equal(t, inner, r.sent.values("tracefix.total.model_calls", "tracefix.total.input_tokens"), want)
		equal(t, inner+": metered", fmt.Sprint(r.meteredCalls(modelCalls)), want[2:3])
		wantUnchangedByASecondPass(t, r.config, r.sent)
	}
}
