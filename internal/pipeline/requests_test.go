package pipeline_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"tracefixd/span"
)

func TestAModelsRequestForAToolGivesWayToItsExecution(t *testing.T) {
	const agent, call = "1 invoke_agent", "2<1 chat model=m in=5 at=1-4"
	const request, execution = " /asked tool.name=find tool.call.id=c", "4<1 execute_tool tool=find at=5-6"
	for name, c := range map[string]struct {
		spans []string
		want  string
		calls uint64
	}{
		"both":                  {[]string{"3<2" + request + " at=4-4", execution}, "1:1,- 3:-,step", 1},
		"the request alone":     {[]string{"3<2" + request + " at=4-4"}, "1:1,-", 1},
		"another tool":          {[]string{"3<2" + request + " at=4-4", execution + " tool=other"}, "1:2,-", 2},
		"a tool that took time": {[]string{"3<2" + request + " at=2-3", execution}, "1:2,-", 2},
		"a tool that failed":    {[]string{"3<2" + request + " at=4-4 failed", execution}, "1:2,-", 2},
		"a tool with a result":  {[]string{"3<2" + request + " at=4-4 gen_ai.tool.call.result=x", execution}, "1:2,-", 2},
		"outside a model call":  {[]string{"3<1" + request + " at=4-4", execution}, "1:2,-", 2},
		"two requests":          {[]string{"3<2" + request + " at=3-3", "4<2" + request + " at=4-4"}, "1:2,-", 2},
	} {
		t.Run(name, func(t *testing.T) {
			body, config := written(1, append(c.spans, call, agent)...), configured(t, "")
			sent := inMemory(t, config).post("otlp", body).sent
			equal(t, "tool calls and type", sent.values("tracefix.total.tool_calls", span.KeyType), c.want)
			wantUnchangedByASecondPass(t, config, sent)
			running := onDisk(t, "").post("otlp", written(1, append(c.spans, call)...)).wait(config.Splice.Hold).wait(11 * config.Splice.Hold)
			equal(t, "metered in a run that goes on", running.meteredCalls(toolCalls), c.calls)
			for _, rate := range []string{"1", "0"} {
				r := onDisk(t, "sampler: {rate: "+rate+"}").post("otlp", written(1, c.spans...)).kill()
				equal(t, "metered at rate "+rate, r.post("otlp", written(1, call, agent)).wait(batchWait).meteredCalls(toolCalls), c.calls)
			}
		})
	}
}

func TestARequestAndItsExecutionAreOneToolCallHoweverFarApart(t *testing.T) {
	const keyToolCalls = "tracefix.total.tool_calls"
	turn := func(id int) (request, execution []byte) {
		call, asked := fmt.Sprint(id, "<1 chat model=m at=1-4 in=", id), fmt.Sprint(id+1, "<", id, " /asked tool.name=find tool.call.id=c at=4-4")
		return written(1, call, asked), written(1, fmt.Sprint(id+2, "<1 execute_tool tool=find at=5-6"))
	}
	request, execution := turn(2)
	nextRequest, nextExecution := turn(5)
	const hold = 5 * time.Minute
	const executionCounts, requestCounts = "3:step 6:step", "4:other 6:step"
	for name, c := range map[string]struct {
		first, second []byte
		between       func(*rig) *rig
		want          string
	}{
		"a slow tool":               {request, execution, func(r *rig) *rig { return r.wait(hold).wait(10 * hold) }, executionCounts},
		"a slow tool and a kill":    {request, execution, func(r *rig) *rig { return r.wait(hold).kill().wait(10 * hold) }, executionCounts},
		"a tool of over an hour":    {request, execution, func(r *rig) *rig { return r.wait(hold).wait(11 * hold) }, requestCounts},
		"a stop while it runs":      {request, execution, (*rig).stop, requestCounts},
		"a late request":            {execution, request, func(r *rig) *rig { return r.wait(hold) }, executionCounts},
		"a late request, a kill":    {execution, request, func(r *rig) *rig { return r.wait(hold).kill() }, executionCounts},
		"both, in a run that lasts": {slices.Concat(request, execution), written(1, "9<1 /work"), func(r *rig) *rig { return r.wait(hold) }, executionCounts},
	} {
		t.Run(name, func(t *testing.T) {
			run := func(yaml string) *rig {
				r := c.between(onDisk(t, yaml).post("otlp", c.first))
				return r.post("otlp", c.second, nextRequest, nextExecution, written(1, "1 invoke_agent"))
			}
			r := run("")
			equal(t, "types", r.sent.values(span.KeyType), c.want)
			equal(t, "the agent's tool calls", strings.Fields(r.sent.values(keyToolCalls))[0], "1:2")
			wantUnchangedByASecondPass(t, r.config, r.sent)
			isSent := slices.ContainsFunc(run(splicing("step")).sent, func(s sentSpan) bool { return s.SpanID()[7] == 4 })
			equal(t, "the execution is sent", isSent, true)
			if !strings.Contains(name, "kill") { // the metrics start anew with the process
				equal(t, "metered", r.meteredCalls(toolCalls), 2)
				equal(t, "metered at rate 0", run("sampler: {rate: 0}").meteredCalls(toolCalls), 2)
			}
		})
	}
}

func TestARequestAndItsExecutionAreOneToolCallWhereverAStopFalls(t *testing.T) {
	const call, request = "2<1 chat model=m in=5 at=1-4", "3<2 /asked tool.name=find tool.call.id=c at=4-4"
	const execution = "4<1 execute_tool tool=find at=5-8 failed"
	const mcp = " /tools/call mcp.method.name=tools/call tool=find at=6-7"
	for name, turn := range map[string][]string{
		"a tool":                  {request, call, execution},
		"a tool that uses MCP":    {request, call, "5<4" + mcp, execution},
		"MCP alone":               {request, call, "5<1" + mcp},
		"MCP's client and server": {request, call, "6<5" + mcp + " scope=server", "5<1" + mcp},
		"a tool that ends first":  {request, execution + " at=2-3", call},
		"a quick tool in a step":  {request, call, "4<5 /ran tool.name=find tool.call.id=c at=5-5", "5<1 /step at=5-6"},
		"no execution":            {request, call},
	} {
		spans := slices.Concat(turn, []string{"1 invoke_agent"})
		for stops := range 1 << len(turn) {
			r, measured, seconds := onDisk(t, ""), uint64(0), 0.0
			for i, text := range spans {
				r.post("otlp", written(1, text))
				if stops>>i&1 != 0 {
					measured += r.flush().meteredCalls(toolCalls)
					seconds += r.toolSeconds()
					r.restartFrom(r.config.Store.Dir)
				}
			}
			what := fmt.Sprintf("%s, stops at %b", name, stops)
			equal(t, what, strings.Fields(r.wait(batchWait).sent.values("tracefix.total.tool_calls"))[0], "1:1")
			r.timeOut().wait(r.config.Splice.LongHold())
			if !strings.HasPrefix(name, "MCP") { // an MCP call has no metric
				equal(t, what+": measured", measured+r.meteredCalls(toolCalls), 1)
			}
			if slices.Contains(turn, execution) {
				equal(t, what+": seconds", seconds+r.toolSeconds(), 3)
			}
		}
	}
}

func TestARequestThatAStopHasReleasedIsMeasuredOnceAfterAKill(t *testing.T) {
	turn := written(1, "2<1 chat model=m in=5 at=1-4", "3<2 /asked tool.name=find tool.call.id=c at=4-4")
	execution, agent := written(1, "4<1 execute_tool tool=find at=5-8"), written(1, "1 invoke_agent")
	for _, yaml := range []string{"", "splice: {max_memory: 1KiB}"} {
		r := onDisk(t, yaml).post("otlp", turn).stop().kill().wait(50*time.Minute).post("otlp", execution, agent)
		equal(t, "tool calls", strings.Fields(r.sent.values("tracefix.total.tool_calls"))[0], "1:1")
		equal(t, "seconds", r.toolSeconds(), 3)
		equal(t, "measured again", r.kill().wait(2*time.Hour).meteredCalls(toolCalls), 0)

		r = onDisk(t, yaml).post("otlp", turn).stop().kill().wait(65 * time.Minute)
		equal(t, "measured without an execution", r.meteredCalls(toolCalls), 1)
		r.kill().wait(10*time.Minute).post("otlp", execution, agent)
		equal(t, "the late execution is measured", r.meteredCalls(toolCalls), 0)
	}
}

func TestQuickToolsThatAStopHasReleasedAreEachMeasured(t *testing.T) {
	const quick = "<1 /ran tool.name=find at=5-5 tool.call.id="
	r := onDisk(t, "").post("otlp", written(1, "2"+quick+"a", "3"+quick+"b")).stop()
	r.post("otlp", written(1, "4"+quick+"c", "5<1 execute_tool tool=find", "1 invoke_agent"))
	equal(t, "measured with their agent", r.meteredCalls(toolCalls), 4)
	equal(t, "measured in the end", r.wait(2*time.Hour).meteredCalls(toolCalls), 4)
}

func TestAToolAndItsMCPCallAnswerOneRequest(t *testing.T) {
	const request, mcp = "<2 /asked tool.name=find tool.call.id=c at=4-4", " /tools/call mcp.method.name=tools/call tool=find at=6-7"
	const tool = "<1 execute_tool tool=find at=5-8"
	r := onDisk(t, "").post("otlp", written(1, "3"+request, "4"+request, "2<1 chat model=m in=5 at=1-4")).stop()
	r.post("otlp", written(1, "6<5"+mcp)).stop().post("otlp", written(1, "5"+tool)).timeOut()
	r.post("otlp", written(1, "8<7"+mcp, "7"+tool, "1 invoke_agent"))
	equal(t, "tool calls", strings.Fields(r.sent.values("tracefix.total.tool_calls"))[0], "1:2")
}

func TestATraceInPiecesWaitsABatchForAnExecution(t *testing.T) {
	turn := written(1, "2<1 chat model=m in=5 at=1-4", "3<2 /asked tool.name=find tool.call.id=c at=4-4")
	agent, execution := written(1, "1 invoke_agent"), written(1, "4<1 execute_tool tool=find at=5-8")
	r := onDisk(t, "").post("otlp", turn, agent).kill().wait(5*time.Second).post("otlp", execution).wait(time.Second)
	equal(t, "types", r.sent.values(span.KeyType), "3:step")
	equal(t, "seconds", r.toolSeconds(), 3)

	r = onDisk(t, "").post("otlp", turn, agent).stop().post("otlp", execution)
	equal(t, "seconds after a stop", r.toolSeconds(), 3)

	r = onDisk(t, "").post("otlp", turn, agent).wait(batchWait - time.Millisecond)
	equal(t, "spans sent early", len(r.sent), 0)
	equal(t, "spans sent", len(r.wait(time.Millisecond).sent), 3)
	equal(t, "spans sent at once, with the execution", len(onDisk(t, "").post("otlp", turn, execution, agent).sent), 4)
}

func TestARequestForAToolInARunThatGoesOn(t *testing.T) {
	const call, request = "2<1 chat model=m in=5 at=1-4", "3<2 /asked tool.name=find tool.call.id=c at=4-4"
	for name, c := range map[string]struct{ other, top, want string }{
		"leaves with its agent":        {"1<9 invoke_agent", "9 invoke_agent", "1:1 9:1"},
		"gives way to a quick sibling": {"4<1 /ran tool.name=find tool.call.id=c at=5-5", "1 invoke_agent", "1:1 2:0"},
	} {
		r := onDisk(t, "").post("otlp", written(1, call, request, c.other)).timeOut().post("otlp", written(1, c.top))
		equal(t, name, r.sent.values("tracefix.total.tool_calls"), c.want)
	}
}
