package semconv

import (
	"strings"

	"github.com/tidwall/gjson"

	"tracefixd/span"
)

// LangChain gives every tracer the same names and metadata, so these rules hold in all dialects.

// metadata returns an entry of LangChain's, which has a key of its own or is in OpenInference's JSON.
func (r *reading) metadata(json, name string) string {
	for _, h := range r.hinted {
		a := &r.span.Attrs[h.position]
		if h.ending == name && !strings.Contains(a.Key, ".trace.") { // that is copied to all spans of the trace
			return unquoted(a.Str)
		}
	}
	return gjson.Get(json, name).Str
}

// sortChain finds, among chains, the one that is the agent or the graph, and those that are plumbing.
func (r *reading) sortChain() {
	name := strings.TrimPrefix(r.span.Name, "execute_task ") // as OpenLLMetry names a run
	if isRunnable(name) {
		r.become(opStep)
		return
	}
	json := r.attr("metadata")
	integration := r.metadata(json, "ls_integration")
	if json != "" && !r.has(conversationID) {
		r.offerText(conversationID, gjson.Get(json, "thread_id").Str)
	}
	isNode := strings.Contains(json, `"langgraph_node"`) || r.metadata("", "langgraph_node") != ""
	isOutermost := integration != "" && !isNode
	isClassName := name == "LangGraph" || name == "AgentExecutor"
	switch {
	case name == "AgentExecutor", name == r.metadata(json, "lc_agent_name"),
		integration == "langchain_create_agent" && (isOutermost || isClassName):
		r.become(opAgent)
	case isClassName, isOutermost && integration == "langgraph", isNode && r.isSubgraph(name):
		r.become(opWorkflow)
	case isNode:
		r.become(opStep)
	}
	if !isClassName {
		r.nameSubject(name)
	}
}

// What a node of the outermost graph invokes has that node's namespace as its checkpoint_ns, and so has all below it.

// isSubgraph reports whether a run is a graph that is all there is of the node with its name.
func (r *reading) isSubgraph(name string) bool {
	json := r.attr("metadata")
	if name != r.metadata(json, "langgraph_node") {
		return false
	}
	// In JavaScript the node itself has the namespace too, and only its tags differ.
	isInside := r.span.Origin.Resource.Str("telemetry.sdk.language") == "python" || strings.Contains(r.attr("langsmith.span.tags"), "seq:step")
	namespace := r.metadata(json, "checkpoint_ns")
	return isInside && namespace != "" && namespace == r.metadata(json, "langgraph_checkpoint_ns")
}

// doubtAgent is for the tracers that take any run for an agent whose name has that word.
// So do a middleware's hooks, the model's node in LangGraph's prebuilt agent, and a graph's functions, such as route_agent.
func (r *reading) doubtAgent() {
	if !r.is(opAgent) {
		return
	}
	name, json := r.span.Name, r.attr("metadata")
	node := r.metadata(json, "langgraph_node")
	isHook := strings.HasSuffix(name, ".before_agent") || strings.HasSuffix(name, ".after_agent")
	isFunction := name != node && r.metadata(json, "checkpoint_ns") == ""
	if isHook || node != "" && (name == "agent" || isFunction) {
		r.becomeStep()
	}
}

// promoteTop makes a workflow of a step that has a name of its own and nothing above it.
func (r *reading) promoteTop() {
	if r.operation == stepOperation && r.isTop() && r.span.Type == span.TypeOther && !isRunnable(r.span.Name) {
		r.become(opWorkflow)
		r.nameSubject(r.span.Name)
	}
}

func isRunnable(name string) bool {
	return strings.HasPrefix(name, "Runnable") || strings.HasPrefix(name, "ChannelWrite") ||
		strings.HasSuffix(name, "PromptTemplate") || strings.HasSuffix(name, "OutputParser")
}
