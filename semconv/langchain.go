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
	name := r.span.Name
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
	case isClassName, isOutermost && integration == "langgraph":
		r.become(opWorkflow)
	case isNode:
		r.become(opStep)
	}
	if !isClassName {
		r.nameSubject(name)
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
