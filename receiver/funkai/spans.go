package funkai

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"

	"tracefixd/receiver/assemble"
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

// run writes the spans of r that have not been sent, and returns what to remember of it, if asked and it is not too large.
func (w *writer) run(r *run, remember bool) *sentRun {
	s := cmp.Or(r.sent, &sentRun{})
	remember = remember && len(r.hooks)+len(r.usage) <= maxBatch
	if remember {
		s.keepRecords(r)
	}
	r.assemble()
	if r.sent == nil {
		w.chooseTrace(r, s)
	}
	if remember || r.sent != nil {
		r.nameNodes()
	}
	nodes := s.number(r)
	s.count(r, nodes)
	w.trace, w.traceText = s.trace, s.traceText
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
	if !remember {
		return nil
	}
	return s
}

func (w *writer) chooseTrace(r *run, s *sentRun) {
	s.seed, s.start, s.end = w.identity(r), r.root.start, r.root.end
	s.trace = s.seed
	if caller, _, linked := decode.Traceparent(r.traceparent); linked {
		s.trace = caller
	} else if id := decode.TraceID(r.runID); !id.IsZero() && !r.timeless {
		s.trace, s.traceText = id, r.runID
	}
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
	if r.isAmbiguous {
		decode.MarkAmbiguous(s)
	}
	return s
}

// awaitRoot has a caller's trace wait for a run that names it. Without a run id the root's is not known, and it waits in full.
func (w *writer) awaitRoot(r *run) {
	if caller, _, linked := decode.Traceparent(r.traceparent); linked {
		seed := w.identity(r)
		w.sink.Memo(assemble.Await(caller, rootID(seed), span.WaitLong))
	}
}

func rootID(seed span.TraceID) span.ID { return decode.HashID(string(seed[:])) }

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
			s.Tokens = span.Tokens{Usage: n.usage, Role: span.RoleCopy}
		}
	case agentNode:
		decode.InvokeAgent.Describe(s, n.name)
		s.Attrs.AddStr("funkai.agent.name", n.agentName)
		if n.finishReason != "" {
			s.Attrs.Add("gen_ai.response.finish_reasons", span.Strings(n.finishReason))
		}
		s.Tokens = decode.OwnTokens(&n.usage, &n.counted)
		if n.isTotal() {
			s.Tokens = span.Tokens{Usage: n.usage, Role: span.RoleTotal}
		}
	case callNode:
		decode.Chat.Describe(s, n.name)
		s.Attrs.AddStr("gen_ai.agent.name", n.parent.name)
		s.Tokens = decode.CallTokens(&n.usage, n.id)
	case toolNode:
		decode.ExecuteTool.Describe(s, n.name)
		s.Attrs.AddStr("gen_ai.agent.name", n.parent.name)
		s.Attrs.AddStr("gen_ai.tool.call.id", n.toolCallID)
	}
	if n.lateShare != nil {
		s.Tokens = span.Tokens{Usage: *n.lateShare, Role: span.RoleFinal}
		if sizeOf(n.lateShare) == (size{}) {
			s.Tokens = span.Tokens{Usage: n.usage, Role: span.RoleCopy}
		}
	}
	return s
}

// isTotal reports an agent whose usage covers all that is below it. That of one with sub-agents leaves them out.
func (n *node) isTotal() bool {
	return n.kind == agentNode && n.usage.Reported != 0 && !n.inexact && !n.hasAgentBelow
}
