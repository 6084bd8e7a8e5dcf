package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tracefixd/bench/rig"
)

func TestALivePythonAgentReachesJaeger(t *testing.T) {
	serverPython, serverScript := installScript(t, "conformance/harness/server.py")
	agentPython, agentScript := installScript(t, "conformance/python/langgraph-openinference.py")
	backend := startJaeger(t)
	daemon := startDaemon(t, backend.splicing(spliceJob))
	model := freeAddresses(t, 1)
	_, port, _ := strings.Cut(model[0], ":")
	server, err := rig.Command{Binary: serverPython, Args: []string{serverScript, port}, Dir: t.TempDir(), Listens: model}.Start()
	must(t, err)
	own(t, server)

	// With no other variables, the agent finds none of the developer's keys or tracing settings.
	agent := exec.Command(agentPython, agentScript)
	agent.Env = []string{"MODEL_URL=http://" + model[0], "OTEL_EXPORTER_OTLP_ENDPOINT=http://" + daemon.HTTP}
	output, err := agent.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}

	// The tools run side by side, so the order in which they start is open.
	const tree = "invoke_agent support(chat gpt-5-mini, execute_tool %s, execute_tool %s, chat gpt-5-mini)"
	trace := backend.awaitTree(t, backend.awaitTraceOf(t, "shop"),
		fmt.Sprintf(tree, "get_weather", "lookup_order"), fmt.Sprintf(tree, "lookup_order", "get_weather"))
	truth := getJSON(t, "http://"+model[0]+"/truth")
	trace.wantSum(t, inputTokens, truth.Get("input_tokens").Int())
	trace.wantSum(t, outputTokens, truth.Get("output_tokens").Int())
	trace.wantSum(t, "gen_ai.usage.cache_read.input_tokens", truth.Get("cache_read_tokens").Int())
	trace.wantSum(t, "gen_ai.usage.reasoning.output_tokens", truth.Get("reasoning_tokens").Int())
	trace.wantNoContent(t)
}

// installScript installs what a script of the repository pins, and returns the Python that has it.
func installScript(t *testing.T, path string) (python, script string) {
	t.Helper()
	_, err := exec.LookPath("uv")
	if err != nil {
		t.Skip("uv is not installed")
	}
	script, err = filepath.Abs(filepath.Join(rig.Root, path))
	must(t, err)
	run(t, rig.Root, "uv", "sync", "--script", script)
	found, err := exec.Command("uv", "python", "find", "--script", script).Output()
	must(t, err)
	return strings.TrimSpace(string(found)), script
}

// awaitTraceOf returns the id of a trace of the service.
func (j jaeger) awaitTraceOf(t *testing.T, service string) string {
	t.Helper()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		id := j.get(t, "/api/traces?service="+service).Get("data.0.traceID").Str
		if id != "" {
			return id
		}
	}
	t.Fatalf("Jaeger has no trace of %s", service)
	return ""
}
