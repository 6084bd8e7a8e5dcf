package semconv

import (
	"slices"
	"strings"

	"tracefixd/span"
)

// The operations that dialects name.
const (
	opChat       = "chat"
	opCompletion = "text_completion"
	opEmbeddings = "embeddings"
	opTool       = "execute_tool"
	opAgent      = "invoke_agent"
	opWorkflow   = "invoke_workflow"
	opRetrieval  = "retrieval"
	opRerank     = "rerank"
	opMedia      = "generate_image"
	// These two only set the type, and are not written.
	opStep  = "(step)"
	opOther = "(other)"
)

// operation is what the conventions say about one value of gen_ai.operation.name.
type operation struct {
	// name is empty where the span keeps its name, its kind and the value it came with.
	name     string
	spanType span.Type
	kind     span.Kind
	// subject is the field that follows the operation in the span's name, if that is a written one.
	subject field
	isCall  bool
}

var (
	stepOperation  = &operation{spanType: span.TypeStep}
	otherOperation = &operation{}
	agentOperation = &operation{spanType: span.TypeAgent}
	operations     = listOperations()
)

func listOperations() map[string]*operation {
	all := map[string]*operation{opOther: otherOperation}
	add := func(like operation, names ...string) {
		for _, name := range names {
			op := like
			op.name = name
			all[name] = &op
		}
	}
	alias := func(op *operation, names ...string) {
		for _, name := range names {
			all[name] = op
		}
	}
	add(operation{spanType: span.TypeLLM, kind: span.KindClient, subject: requestModel, isCall: true},
		opChat, opCompletion, opEmbeddings, opRerank, "generate_content", "realtime_inference")
	add(operation{spanType: span.TypeLLM, kind: span.KindClient}, "fetch_response")
	add(operation{spanType: span.TypeTool, kind: span.KindInternal, subject: toolName}, opTool)
	add(operation{spanType: span.TypeAgent, kind: span.KindInternal, subject: agentName}, opAgent, opWorkflow,
		"invoke_runner")
	add(operation{spanType: span.TypeAgent, kind: span.KindClient, subject: agentName}, "create_agent")
	add(operation{kind: span.KindInternal, subject: agentName}, "plan")
	add(operation{kind: span.KindInternal}, opRetrieval, "user_speech")
	add(operation{kind: span.KindClient}, "create_memory", "update_memory", "upsert_memory", "search_memory",
		"delete_memory", "create_memory_store", "delete_memory_store")

	alias(all[opChat], "chat.completions", "chat_completion", "chat_completions", "responses", "response",
		"completion_with_tools")
	alias(all[opCompletion], "completion", "completions", "text_completions")
	alias(all[opRetrieval], "vector_db_retrieve")
	alias(all[opEmbeddings], "embedding", "embed")
	alias(&operation{spanType: span.TypeMedia, isCall: true}, opMedia, "image_generation", "text_to_speech",
		"speech_to_text", "transcription")
	alias(stepOperation, opStep, "chain", "step", "agent_step", "execute_task", "execute_event_loop_cycle",
		"model_chunk", "model_step", "model_generation")
	for noun, name := range map[string]string{"tool": opTool, "function": opTool, "agent": opAgent, "model": opChat} {
		for _, verb := range [...]string{"call", "run", "invoke", "invocation", "execute", "execution"} {
			for _, joint := range [...]string{"_", ".", ""} {
				alias(all[name], verb+joint+noun, noun+joint+verb)
			}
		}
	}
	return all
}

// operationNamed returns nil for a name that says nothing about its span.
func operationNamed(name string) *operation {
	if name == "" {
		return nil
	}
	if op := operations[name]; op != nil {
		return op
	}
	if op := operations[strings.ToLower(name)]; op != nil {
		return op
	}
	if strings.HasPrefix(name, "invoke_") {
		return agentOperation
	}
	return nil
}

// become sets the span's operation.
func (r *reading) become(name string) { r.operation = operations[name] }

func (r *reading) is(name string) bool { return r.operation != nil && r.operation.name == name }

func (r *reading) isModelCall() bool { return r.operation != nil && r.operation.isCall }

// isTop reports whether nothing above the span was traced with it.
func (r *reading) isTop() bool { return r.span.Parent.IsZero() || r.span.ParentElsewhere }

// interpret decides what an AI span is, and completes its fields.
func (r *reading) interpret() {
	d := dialects[r.dialect]
	if d.kindWins && r.has(spanKind) {
		r.unset(operationName)
	}
	r.operation = operationNamed(r.text(operationName))
	if r.operation == nil && d.kindKey == "" {
		r.readHints(spanKind)
	}
	if r.operation == nil {
		r.operation = d.operationOf(r)
	}
	if d.refine != nil {
		d.refine(r)
	}
	r.noteClient()
	r.noteLiteLLM()
	r.noteSubgraph()
	r.readHintedUsage()
	wasCall := r.isModelCall()
	r.weighEvidence(d)
	if !wasCall && r.isModelCall() && !r.has(inputTokens) {
		r.readHintedUsage() // now also from its response and events
	}
	if d.topIsWorkflow {
		r.promoteTop()
	}
	if r.isModelCall() && !r.has(operationName) && !r.has(inputTokens) && (r.has(spanKind) || !wasCall) {
		r.beTentative(span.TypeStep) // frameworks give the kind or the model to the spans around a call and inside it too
	}
	if r.signs&signPlumbing != 0 {
		r.becomeStep()
	}
	r.completeFields(d)
	r.noteEmbeddings()
	if op := r.operation; op != nil && op.name != "" {
		r.set(operationName, span.Str(op.name))
	}
	if !r.values[stream].Bool() {
		r.unset(stream) // the conventions record only that a call streamed
	}
	r.normaliseProvider()
	r.normaliseFinishReasons()
	if r.span.Type == span.TypeOther {
		r.span.Type = r.chooseType(d)
	}
	r.chooseKind()
	if r.has(errorType) && r.span.Status == span.StatusUnset || r.is(opTool) && r.hasFailedResult() {
		r.fail()
	}
}

func (r *reading) chooseType(d *dialect) span.Type {
	switch {
	case r.isMCP():
		return span.TypeMCP
	case r.operation != nil:
		return r.operation.spanType
	case r.isOutgoingHTTP():
		return span.TypeHTTP
	case r.span.Kind == span.KindServer:
		return span.TypeOther
	case r.isPlumbing():
		return span.TypeStep
	default:
		return d.otherwise
	}
}

// impliedType is the type of an AI span that has no KeyType.
func (r *reading) impliedType() span.Type {
	if r.isMCP() {
		return span.TypeMCP
	}
	if op := operationNamed(r.text(operationName)); op != nil {
		return op.spanType
	}
	return span.TypeStep
}

// isMCP is false for a framework's tool span that merely carries MCP attributes.
func (r *reading) isMCP() bool { return r.has(mcpMethod) && !strings.HasPrefix(r.span.Name, opTool) }

func (r *reading) isOutgoingHTTP() bool {
	switch r.span.Kind {
	case span.KindClient:
		return r.signs&(signHTTPMethod|signURL) != 0 ||
			r.signs&signMicrometer != 0 && isHTTPMethod(r.attr("method"))
	case span.KindUnspecified, span.KindInternal:
		return r.signs&(signHTTPMethod|signURL|signRoute) == signHTTPMethod|signURL
	default:
		return false
	}
}

func isHTTPMethod(text string) bool {
	return slices.Contains([]string{"GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"}, text)
}

// callsRemoteAgent trusts the client kind only from plain gen_ai: frameworks set it on agents in their own process.
func (r *reading) callsRemoteAgent() bool {
	return r.span.Kind == span.KindClient && (r.dialect == idGenAI || r.signs&signServer != 0) && r.is(opAgent)
}

func (r *reading) chooseKind() {
	s, op := r.span, r.operation
	switch {
	case s.Kind == span.KindServer || s.Kind == span.KindConsumer: // the entry to a service stays one
	case s.Type == span.TypeMCP || s.Type == span.TypeHTTP || s.Type == span.TypeMedia:
		s.Kind = span.KindClient
	case r.callsRemoteAgent():
	case op != nil && op.kind != span.KindUnspecified:
		s.Kind = op.kind
	case s.Kind == span.KindUnspecified:
		s.Kind = span.KindInternal
	}
}
