package semconv

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"tracefixd/semconv/content"
	"tracefixd/span"
)

// commonKinds are the words that frameworks with typed spans agree on. They hold where a dialect lists no other.
var commonKinds = []kind{
	{"chain", opStep}, {"task", opStep}, {"prompt", opStep}, {"parser", opStep},
	{"llm", opChat}, {"generation", opChat}, {"inference", opChat}, {"chat_model", opChat},
	{"embedding", opEmbeddings}, {"reranker", opRerank}, {"retriever", opRetrieval},
	{"tool", opTool}, {"tool_call", opTool}, {"agent", opAgent}, {"workflow", opWorkflow},
}

func kindIn(kinds []kind, word string) *operation {
	for _, k := range kinds {
		isPrefix := k.word[len(k.word)-1] == '*'
		if isPrefix && matches(k.word, word) || len(k.word) == len(word) && strings.EqualFold(k.word, word) {
			return operations[k.operation]
		}
	}
	return nil
}

func commonKind(word string) *operation {
	name, isOperation := strings.CutPrefix(word, "gen_ai.")
	if isOperation {
		return operationNamed(name)
	}
	return kindIn(commonKinds, word)
}

// operationOf returns the operation that the span's kind or name gives, or nil.
func (d *dialect) operationOf(r *reading) *operation {
	word := r.span.Name
	if d.kindKey != "" {
		word = r.text(spanKind)
	}
	op := kindIn(d.kinds, word)
	if op == nil && r.has(spanKind) {
		op = commonKind(r.text(spanKind))
	}
	if r.has(operationName) {
		op = d.weighOperation(r, op)
	}
	if op == nil && r.span.Type == span.TypeOther && !r.has(mcpMethod) {
		op = operationInName(r.span.Name)
	}
	return op
}

// weighOperation chooses between what the span's kind gives, which may be nil, and a kind's word in its operation.
// Some tracers give the kind llm to all that has to do with a model.
func (d *dialect) weighOperation(r *reading, byKind *operation) *operation {
	stated := commonKind(r.text(operationName))
	switch {
	case byKind == nil:
		return stated
	case d.kindKey != "" || !byKind.isCall || stated == nil || stated.isCall:
		return byKind
	case r.namesModel() && stated.spanType == span.TypeAgent:
		return stepOperation // the framework's span around a call
	default:
		return stated
	}
}

// operationInName reads the name that the conventions give to the span of an agent or tool.
func operationInName(name string) *operation {
	verb, _, hasSubject := strings.Cut(name, " ")
	op := operations[verb]
	if hasSubject && op != nil && (op.spanType == span.TypeAgent || op.spanType == span.TypeTool) {
		return op
	}
	return nil
}

// weighEvidence gives an operation to a span whose producer names none that is known, by what else the span has.
func (r *reading) weighEvidence(d *dialect) {
	isUnknown := r.operation == nil
	if !isUnknown && r.operation != stepOperation || r.has(mcpMethod) || r.span.Type != span.TypeOther {
		return
	}
	hasUsage := r.has(inputTokens) || r.has(outputTokens)
	if hasUsage {
		r.readHints(requestModel)
		r.readHintedModel()
	}
	hasModel := r.namesModel()
	isRequest := r.span.Kind == span.KindServer && r.signs&signRoute != 0 && !r.has(operationName)

	switch {
	case hasUsage && !isRequest && (hasModel || isUnknown && r.soundsLikeCall(r.span.Name)):
		isStep := !isUnknown || r.has(operationName) || d.otherwise == span.TypeStep
		r.becomeCall()
		switch {
		case isStep:
			r.beTentative(span.TypeStep)
		case !r.has(providerName):
			r.beTentative(span.TypeOther) // it may be the application's own span, with a sum
		case r.isInstant(): // it may only log the usage of a call
			r.yieldToTwin()
		}
	case r.isOutgoingHTTP() || r.span.Kind == span.KindServer:
	case !isUnknown:
		r.sortChain()
	case hasModel && (r.has(providerName) && !r.has(operationName) || r.soundsLikeCall("")):
		r.becomeCall()
	case d.otherwise != span.TypeStep && r.isToolCall():
		r.become(opTool)
		if r.mayBeRequest() && !hasUsage {
			r.span.Tentative, r.span.Otherwise = true, span.TypeStep
		}
	default:
		r.sortChain()
	}
}

func (r *reading) isInstant() bool { return r.span.End-r.span.Start < uint64(time.Millisecond) }

// mayBeRequest reports whether a tool's span may only note that a model asked for the tool.
func (r *reading) mayBeRequest() bool {
	const stall = uint64(50 * time.Millisecond) // it takes no time, unless other threads have the interpreter
	return r.span.End-r.span.Start < stall && !r.holds(content.ToolResult) && r.span.Status != span.StatusError
}

func (r *reading) holds(slot content.Slot) bool {
	return slices.ContainsFunc(r.rules, func(by *rule) bool { return by.slot == slot })
}

func (r *reading) namesModel() bool {
	return r.has(requestModel) || r.has(responseModel) || r.has(someModel)
}

// callWords tell the kind of a model call from a word of its producer's. The first that fits holds.
var callWords = []kind{
	{"embed", opEmbeddings}, {"rerank", opRerank}, {"image", opMedia}, {"speech", opMedia}, {"transcri", opMedia},
	{"llm", opChat}, {"chat", opChat}, {"completion", opChat}, {"messages", opChat}, {"respons", opChat},
	{"generat", opChat}, {"inference", opChat},
}

func callWordIn(text string) int {
	text = strings.ToLower(text)
	return slices.IndexFunc(callWords, func(k kind) bool { return strings.Contains(text, k.word) })
}

func (r *reading) soundsLikeCall(name string) bool {
	return callWordIn(cmp.Or(r.text(operationName), name)) >= 0
}

// becomeCall makes the span a model call.
func (r *reading) becomeCall() {
	r.become(opChat)
	at := callWordIn(r.text(operationName))
	switch {
	case at >= 0:
		r.become(callWords[at].operation)
	case r.count(outputTokens) == 0 && callWordIn(r.span.Name+r.text(spanKind)+r.model()) == 0:
		r.become(opEmbeddings)
	}
}

// beTentative gives a model call another type in case its trace has another record of the call.
func (r *reading) beTentative(otherwise span.Type) {
	if r.operation != nil && r.operation.spanType == span.TypeLLM && r.span.Kind != span.KindServer {
		r.span.Tentative, r.span.Otherwise = true, otherwise
	}
}

// yieldToTwin is for a model call that a framework may have a span of its own for.
func (r *reading) yieldToTwin() {
	r.beTentative(span.TypeStep)
	if r.span.Tentative {
		r.span.Tokens.Role = span.RoleCall
	}
}

// becomeStep also takes away an operation that the producer gave by mistake.
func (r *reading) becomeStep() {
	r.become(opStep)
	r.unset(operationName)
}

// isModelsHelper reports whether a span is a private method of a model, to which LlamaIndex's tracers give the kind of a call.
func (r *reading) isModelsHelper() bool {
	return r.isModelCall() && !r.has(inputTokens) && strings.Contains(r.span.Name, "._") && !strings.HasSuffix(r.span.Name, ".__call__")
}

// isToolCall asks for more than a tool's name, which the spans inside a tool may carry too.
func (r *reading) isToolCall() bool {
	isCall := r.has(toolName) && strings.HasSuffix(r.span.Name, r.text(toolName)) ||
		r.has(toolCallID) || r.signs&signToolCall != 0 || r.holds(content.Arguments) || r.holds(content.ToolResult)
	return isCall && (r.has(toolName) || slices.ContainsFunc(r.hinted, func(h hinted) bool { return h.field == toolName }))
}

// isPlumbing knows ASGI's span for each chunk of a request or reply by its name too, and the messages of agent runtimes.
func (r *reading) isPlumbing() bool {
	name, scope := r.span.Name, r.span.Origin.Scope
	noun, _, _ := strings.Cut(name, ".")
	isExecutor := scope == "agent_framework" && slices.Contains([]string{"workflow", "executor", "edge_group", "message"}, noun)
	isRuntime := isExecutor || scope == "weave.openai_agents" || strings.HasPrefix(scope, "autogen ") || strings.HasPrefix(scope, "agent_runtime ")
	return r.signs&signPlumbing != 0 || isRuntime || r.span.Kind == span.KindInternal &&
		(strings.HasSuffix(name, " http send") || strings.HasSuffix(name, " http receive") ||
			strings.HasSuffix(name, " websocket send") || strings.HasSuffix(name, " websocket receive"))
}

// completeFields fills from hints what a span of its operation should have.
func (r *reading) completeFields(d *dialect) {
	switch {
	case r.isModelCall():
		r.readHints(providerName, requestModel)
		r.readHintedModel()
	case r.is(opTool):
		r.readHints(toolName, toolCallID)
	case r.is(opAgent) || r.is(opWorkflow):
		r.readHints(agentName)
	}
	r.readHints(conversationID)
	if d.refine == nil && d.kindKey == "" && r.has(spanKind) {
		r.nameSubject(r.span.Name)
	}
	r.dropPlaceholderModels()
	model := r.text(someModel)
	r.offerText(requestModel, model)
	if model != r.text(requestModel) {
		r.offerText(responseModel, model)
	}
}

// dropPlaceholderModels takes away what Azure's SDK and Spring AI write where they know no model.
func (r *reading) dropPlaceholderModels() {
	if r.text(requestModel) == opChat && r.has(responseModel) {
		r.unset(requestModel)
	}
	if r.text(responseModel) == "none" {
		r.unset(responseModel)
	}
}

// noteEmbeddings mends the operation that tracers of Bedrock give to any model.
func (r *reading) noteEmbeddings() {
	if (r.is(opChat) || r.is(opCompletion)) && r.count(outputTokens) == 0 && strings.Contains(r.model(), "embed") {
		r.become(opEmbeddings)
	}
}
