package splice

import "tracefixd/span"

// marks say what a node is to the counting of tokens, and what has come below it. They are stored on disk.
type marks uint8

const (
	isTool marks = 1 << iota
	isCall
	// isSureCall is a call with usage that is no step in any case.
	isSureCall
	// callBelow does not pass a tool: the calls that a tool makes are not those of the model that asked for it.
	callBelow
	sourceBelow
)

func (t *tree) IsTool(n ref) bool         { return t.nodes[n].marks&isTool != 0 }
func (t *tree) HasSourceBelow(n ref) bool { return t.nodes[n].marks&sourceBelow != 0 }
func (t *tree) NestsCalls() bool          { return t.nestsCalls }
func (t *tree) AwaitsAny() bool           { return t.awaited > 0 }

// roleOf takes a span that may be a step for a call, until it is demoted.
func roleOf(o *span.Outline) span.Role {
	if o.MayBeStep && o.Role != span.RoleUnknown {
		return span.RoleCall
	}
	return o.Role
}

// mark tells the ledger and the ancestors of n what has come. Each gets a mark once, so the work is linear.
func (t *Trace) mark(n ref, o *span.Outline) {
	role := roleOf(o)
	t.ledger.Arrived(n, role)
	rising := t.nodes[n].marks & (callBelow | sourceBelow)
	if role.IsSource() {
		rising |= sourceBelow
	}
	switch {
	case o.IsTool:
		t.addMarks(n, isTool)
	case role.IsCall() && !o.MayBeStep:
		t.addMarks(n, isCall|isSureCall)
		rising |= callBelow
	case o.IsLLM:
		t.addMarks(n, isCall)
		rising |= callBelow
	}
	for rising != 0 && t.nodes[n].parent != none {
		if t.IsTool(n) {
			rising &^= callBelow
		}
		n = t.nodes[n].parent
		rising &^= t.nodes[n].marks
		t.addMarks(n, rising)
	}
}

func (t *tree) addMarks(n ref, more marks) {
	if more != 0 {
		nd := t.change(n)
		nd.marks |= more
		t.nestsCalls = t.nestsCalls || nd.marks&(isCall|callBelow) == isCall|callBelow
	}
}

// demoteSteps makes a step of each span that is a model call only for lack of another record, if there is one.
func (t *Trace) demoteSteps() {
	for _, w := range t.waiting {
		if !w.MayBeStep {
			continue
		}
		nd := &t.nodes[w.node]
		isInCall := nd.parent != none && t.nodes[nd.parent].marks&isSureCall != 0
		if nd.marks&callBelow == 0 && !isInCall {
			continue
		}
		var s span.Span
		s.Decode(w.packed.Record)
		s.BecomeStep()
		if isInCall {
			s.Tokens.Role = span.RoleCopy
		}
		step := *w
		step.packed.Record = string(s.Append(nil))
		step.Outline = span.Borrowed(step.packed).Outline()
		step.verdict = Verdict{Action: w.verdict.StepAction, Rule: w.verdict.StepRule}
		step.isDemoted = true
		t.replaceWaiting(w, &step)
		t.change(w.node).prune = w.verdict.pruneRule()
	}
}

func (v Verdict) pruneRule() uint16 {
	if v.Action == Prune {
		return v.Rule
	}
	return 0
}
