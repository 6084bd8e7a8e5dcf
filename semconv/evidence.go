package semconv

import (
	"slices"
	"strings"

	"tracefixd/semconv/content"
	"tracefixd/span"
)

// commonKinds are the words that frameworks with typed spans agree on. They hold where a dialect lists no other.
var commonKinds = []kind{
	{"llm", opChat}, {"generation", opChat}, {"inference", opChat}, {"chat_model", opChat},
	{"embedding", opEmbeddings}, {"reranker", opRerank}, {"retriever", opRetrieval},
	{"tool", opTool}, {"tool_call", opTool}, {"agent", opAgent}, {"workflow", opWorkflow},
	{"chain", opStep}, {"task", opStep}, {"prompt", opStep}, {"parser", opStep},
}

func kindIn(kinds []kind, word string) *operation {
	for _, k := range kinds {
		if matches(k.word, word) || len(k.word) == len(word) && strings.EqualFold(k.word, word) {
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

// operationOf returns the operation that a dialect's kind gives, or nil.
func (d *dialect) operationOf(r *reading) *operation {
	word := r.span.Name
	if d.kindKey != "" {
		word = r.text(spanKind)
	}
	op := kindIn(d.kinds, word)
	if op == nil && r.has(spanKind) {
		op = commonKind(r.text(spanKind))
	}
	return op
}

// weighEvidence gives an operation to a span whose producer names none that is known, by what else the span has.
func (r *reading) weighEvidence(d *dialect) {
	isUnknown := r.operation == nil
	if !isUnknown && r.operation != stepOperation || r.has(mcpMethod) || r.span.Type != span.TypeOther {
		return
	}
	hasUsage := r.has(inputTokens) || r.has(outputTokens)
	if hasUsage {
		r.readHints(requestModel, someModel)
	}
	hasModel := r.has(requestModel) || r.has(responseModel) || r.has(someModel)
	isRequest := r.span.Kind == span.KindServer && r.signs&signRoute != 0 && !r.has(operationName)
	verb, _, hasSubject := strings.Cut(r.span.Name, " ")
	named := operations[verb]

	switch {
	case isUnknown && hasSubject && named != nil && named.name == verb && !named.isCall && named.subject != 0:
		r.operation = named // the conventions' name, without their attribute
	case hasModel && hasUsage && !isRequest:
		r.becomeCall(!isUnknown || r.has(operationName) || !r.has(providerName))
	case !isUnknown || r.isOutgoingHTTP():
	case hasModel && r.span.Kind != span.KindServer && (r.has(providerName) && !r.has(operationName) || r.soundsLikeCall()):
		r.becomeCall(false)
	case d.otherwise != span.TypeStep && r.isToolCall():
		r.become(opTool)
	case r.signs&signLangChain != 0 && r.isTop():
		r.become(opWorkflow)
		r.nameSubject(r.span.Name)
	case r.signs&signGraphNode != 0, isRunnable(r.span.Name):
		r.become(opStep)
	}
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

func (r *reading) soundsLikeCall() bool { return callWordIn(r.text(operationName)) >= 0 }

// becomeCall makes the span a model call. One that mayBeStep is so only if its trace has no other record of the call.
func (r *reading) becomeCall(mayBeStep bool) {
	r.become(opChat)
	at := callWordIn(r.text(operationName))
	switch {
	case at >= 0:
		r.become(callWords[at].operation)
	case !r.has(outputTokens) && callWordIn(r.span.Name+r.text(spanKind)+r.text(requestModel)) == 0:
		r.become(opEmbeddings)
	}
	r.span.MayBeStep = mayBeStep && r.operation.spanType == span.TypeLLM && r.span.Kind != span.KindServer
}

// isToolCall asks for more than a tool's name, which the spans inside a tool may carry too.
func (r *reading) isToolCall() bool {
	isCall := r.has(toolCallID) || r.signs&signToolCall != 0 ||
		slices.ContainsFunc(r.rules, func(by *rule) bool { return by.slot == content.Arguments })
	return isCall && (r.has(toolName) || slices.ContainsFunc(r.hinted, func(h hinted) bool { return h.field == toolName }))
}

// isRunnable knows the class names of LangChain's plumbing.
func isRunnable(name string) bool {
	return strings.HasPrefix(name, "Runnable") || strings.HasPrefix(name, "ChannelWrite") ||
		strings.HasSuffix(name, "PromptTemplate") || strings.HasSuffix(name, "OutputParser")
}

// isASGIMessage reports whether the span is one of those that Python's servers make for each chunk of a request or reply.
func (r *reading) isASGIMessage() bool {
	name := r.span.Name
	return r.signs&signASGI != 0 || r.span.Kind == span.KindInternal &&
		(strings.HasSuffix(name, " http send") || strings.HasSuffix(name, " http receive") ||
			strings.HasSuffix(name, " websocket send") || strings.HasSuffix(name, " websocket receive"))
}

// completeFields fills from hints what a span of its operation should have.
func (r *reading) completeFields(d *dialect) {
	switch {
	case r.isModelCall():
		r.readHints(providerName, requestModel)
		if !r.has(requestModel) && !r.has(responseModel) {
			r.readHints(someModel)
		}
	case r.is(opTool):
		r.readHints(toolName, toolCallID)
	}
	r.readHints(conversationID)
	if d.refine == nil && d.kindKey == "" && r.has(spanKind) {
		r.nameSubject(r.span.Name)
	}
	model := r.text(someModel)
	r.offerText(requestModel, model)
	if model != r.text(requestModel) {
		r.offerText(responseModel, model)
	}
}
