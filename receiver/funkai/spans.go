package funkai

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"strconv"

	"tracefixd/receiver/decode"
	"tracefixd/span"
	"tracefixd/span/view"
)

// writer gives the sink the spans of one run after another.
type writer struct {
	sink   decode.Sink
	origin *span.Origin

	span      span.Span
	trace     span.TraceID
	traceText string
	scratch   []byte
}

func (w *writer) run(r *run) {
	identity := w.identity(r)
	w.trace, w.traceText = identity, ""
	if id := decode.TraceID(r.id); !id.IsZero() && !r.timeless {
		w.trace, w.traceText = id, r.id
	}
	seed := string(identity[:])
	r.root.id = decode.HashID(seed)
	for i, n := range r.nodes {
		n.id = decode.HashID(seed, strconv.Itoa(i))
	}
	trace, caller, linked := decode.Traceparent(r.traceparent)
	if linked {
		w.trace, w.traceText = trace, ""
	} else if r.traceparent != "" {
		r.root.repairs |= span.RepairParent
	}
	// Calls go before the totals that they are part of, and the root last, as if each had been sent when it ended.
	for _, calls := range [...]bool{true, false} {
		for _, n := range r.nodes {
			if (n.kind == callNode) == calls {
				w.sink.Span(r.position, w.node(n))
			}
		}
	}
	s := w.begin(&r.root)
	if linked {
		s.Parent, s.ParentElsewhere = caller, true
	}
	decode.InvokeWorkflow.Describe(s, r.root.name)
	s.Attrs.AddStr("funkai.run.id", r.id)
	addMessages(s, &r.root)
	w.sink.Span(r.position, s)
}

// identity is the same for a replay of the run, and differs for any other run.
// Without a time nothing tells the two apart, and every copy counts as a run.
func (w *writer) identity(r *run) (id span.TraceID) {
	if r.timeless {
		_, _ = rand.Read(id[:]) // it cannot fail
		return id
	}
	b := w.scratch[:0]
	b = append(b, r.id...)
	if r.id == "" {
		b = binary.BigEndian.AppendUint64(append(b, r.root.name...), r.root.start)
		// Runs that began together may differ in nothing but their input.
		input := sha256.Sum256(view.Bytes(r.root.input))
		b = append(b, input[:]...)
		nodes := r.nodes[:r.steps]
		if r.steps == 0 {
			nodes = r.nodes
		}
		for _, n := range nodes {
			b = append(b, n.name...)
			for _, number := range [...]uint64{n.start, n.end, uint64(n.usage.Get(span.Input)), uint64(n.usage.Get(span.Output))} {
				b = binary.BigEndian.AppendUint64(b, number)
			}
		}
	}
	w.scratch = b
	sum := sha256.Sum256(b)
	return span.TraceID(sum[:len(id)])
}

func (w *writer) begin(n *node) *span.Span {
	s := &w.span
	s.Reset()
	s.Origin, s.TraceID, s.TraceText, s.ID = w.origin, w.trace, w.traceText, n.id
	s.Start, s.End, s.Repairs = n.start, n.end, n.repairs
	if f := n.failure; f != nil {
		decode.MarkFailed(s, f.errorType, f.message)
		if f.statusCode > 0 {
			s.Attrs.Add("funkai.error.status_code", span.Int(f.statusCode))
		}
	}
	if n.unfinished {
		decode.MarkUnfinished(s)
	}
	return s
}

func (w *writer) node(n *node) *span.Span {
	s := w.begin(n)
	s.Parent = n.parent.id
	s.Attrs.AddStr("funkai.step.type", n.stepType)
	switch n.kind {
	case stepNode:
		s.Name, s.Kind, s.Type = n.name, span.KindInternal, span.TypeStep
		addMessages(s, n)
		if n.usage.Reported != 0 { // copied from whatever the step returned
			s.Tokens = span.Tokens{Usage: n.usage, Role: span.RoleWrapper}
		}
	case agentNode:
		decode.InvokeAgent.Describe(s, n.name)
		s.Attrs.AddStr("funkai.agent.name", n.agentName)
		if n.finishReason != "" {
			s.Attrs.Add("gen_ai.response.finish_reasons", span.Strings(n.finishReason))
		}
		addMessages(s, n)
		s.Tokens = agentTokens(n)
	case callNode:
		decode.Chat.Describe(s, n.name)
		s.Attrs.AddStr("gen_ai.agent.name", n.parent.name)
		s.Tokens = decode.CallTokens(&n.usage, n.id)
	case toolNode:
		decode.ExecuteTool.Describe(s, n.name)
		s.Attrs.AddStr("gen_ai.agent.name", n.parent.name)
		s.Attrs.AddStr("gen_ai.tool.call.id", n.toolCallID)
		s.Attrs.AddStr("gen_ai.tool.call.arguments", n.input)
		s.Attrs.AddStr("gen_ai.tool.call.result", n.output)
	}
	return s
}

func agentTokens(n *node) span.Tokens {
	if n.usage.Reported == 0 || n.inexact || n.hasAgentBelow { // its usage leaves sub-agents out
		return decode.OwnTokens(&n.usage, &n.counted)
	}
	return span.Tokens{Usage: n.usage, Role: span.RoleTotal}
}

func addMessages(s *span.Span, n *node) {
	s.Attrs.AddStr("gen_ai.input.messages", n.input)
	s.Attrs.AddStr("gen_ai.output.messages", n.output)
}
