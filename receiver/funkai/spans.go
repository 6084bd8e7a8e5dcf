package funkai

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"strconv"

	"tracefixd/receiver/decode"
	"tracefixd/span"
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

// run writes the spans of r that have not been sent, and returns the ids that it has used.
func (w *writer) run(r *run) *sentRun {
	if r.sent != nil {
		for range r.dropUseless() {
			w.sink.Reject(r.position, "the record came after its run was sent")
		}
	}
	r.assemble()
	ids, nodes := w.number(r)
	w.trace, w.traceText = ids.trace, ids.traceText
	// Calls go before the totals that they are part of, and the root last, as if each had been sent when it ended.
	for _, calls := range [...]bool{true, false} {
		for _, n := range nodes {
			if (n.kind == callNode) == calls {
				w.sink.Span(r.position, w.node(n))
			}
		}
	}
	if r.sent == nil {
		w.sink.Span(r.position, w.root(r))
	}
	return ids
}

// number gives the run its trace id and the nodes their span ids, and returns the nodes that are new.
func (w *writer) number(r *run) (ids *sentRun, unsent []*node) {
	known := 0
	if r.sent != nil {
		ids = &sentRun{trace: r.sent.trace, traceText: r.sent.traceText, seed: r.sent.seed, spans: r.sent.spans}
		known = r.fromResult
	} else {
		ids = &sentRun{seed: w.identity(r)}
		ids.trace = ids.seed
		if caller, _, linked := decode.Traceparent(r.traceparent); linked {
			ids.trace = caller
		} else if id := decode.TraceID(r.runID); !id.IsZero() && !r.timeless {
			ids.trace, ids.traceText = id, r.runID
		}
	}
	seed := string(ids.seed[:])
	r.root.id = decode.HashID(seed)
	for i, n := range r.nodes {
		number := i
		if i >= known {
			number = ids.spans
			ids.spans++
		}
		n.id = decode.HashID(seed, strconv.Itoa(number))
	}
	return ids, r.nodes[known:]
}

func (w *writer) root(r *run) *span.Span {
	s := w.begin(&r.root)
	if _, caller, linked := decode.Traceparent(r.traceparent); linked {
		s.Parent, s.ParentElsewhere = caller, true
	} else if r.traceparent != "" {
		s.Repairs |= span.RepairParent
	}
	decode.InvokeWorkflow.Describe(s, r.flow)
	s.Attrs.AddStr("funkai.run.id", r.runID)
	return s
}

// identity is the same for a replay of the run, and differs for any other run.
// Without a time nothing tells the two apart, and every copy counts as a run.
func (w *writer) identity(r *run) (id span.TraceID) {
	if r.timeless {
		_, _ = rand.Read(id[:]) // it cannot fail
		return id
	}
	b := w.scratch[:0]
	b = append(b, r.runID...)
	if r.runID == "" {
		b = binary.BigEndian.AppendUint64(append(b, r.root.name...), r.root.start)
		// Runs that began together may differ in nothing but their input.
		input := noInputHash
		if r.result != nil {
			input = r.result.inputHash
		}
		b = append(b, input[:]...)
		nodes := r.nodes[:r.steps]
		if r.steps == 0 {
			nodes = r.nodes
		}
		for _, n := range nodes {
			b = append(b, n.name...)
			used := sizeOf(&n.usage)
			for _, number := range [...]uint64{n.start, n.end, uint64(used.in), uint64(used.out)} {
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
	n.failure.AddTo(s)
	n.input.AddTo(s)
	n.output.AddTo(s)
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
		if n.usage.Reported != 0 { // copied from whatever the step returned
			s.Tokens = span.Tokens{Usage: n.usage, Role: span.RoleWrapper}
		}
	case agentNode:
		decode.InvokeAgent.Describe(s, n.name)
		s.Attrs.AddStr("funkai.agent.name", n.agentName)
		if n.finishReason != "" {
			s.Attrs.Add("gen_ai.response.finish_reasons", span.Strings(n.finishReason))
		}
		s.Tokens = agentTokens(n)
	case callNode:
		decode.Chat.Describe(s, n.name)
		s.Attrs.AddStr("gen_ai.agent.name", n.parent.name)
		s.Tokens = decode.CallTokens(&n.usage, n.id)
	case toolNode:
		decode.ExecuteTool.Describe(s, n.name)
		s.Attrs.AddStr("gen_ai.agent.name", n.parent.name)
		s.Attrs.AddStr("gen_ai.tool.call.id", n.toolCallID)
	}
	return s
}

func agentTokens(n *node) span.Tokens {
	if n.usage.Reported == 0 || n.inexact || n.hasAgentBelow { // its usage leaves sub-agents out
		return decode.OwnTokens(&n.usage, &n.counted)
	}
	return span.Tokens{Usage: n.usage, Role: span.RoleTotal}
}
