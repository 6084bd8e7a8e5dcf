package splice

import (
	"tracefixd/span"
	"tracefixd/splice/usage"
)

// marks say what a node is to the counting of tokens, and what has come below it. They are stored on disk.
type marks uint8

const (
	isTool marks = 1 << iota
	isCall
	// isSureCall is a call with usage which the calls inside it can leave the counting to.
	isSureCall
	// callBelow does not pass a tool: the calls that a tool makes are not those of the model that asked for it.
	callBelow
	sourceBelow
	// lacksCall is a demoted model call that none of its twins has yet stood in for.
	lacksCall
	// isCountedStart and isMeteredStart say that a span of no length has left as a call, in the totals and in the metrics.
	// The second is also for one that has ended before the client's span inside it.
	isCountedStart
	isMeteredStart
)

func (t *tree) IsTool(n ref) bool         { return t.nodes[n].marks&isTool != 0 }
func (t *tree) HasSourceBelow(n ref) bool { return t.nodes[n].marks&sourceBelow != 0 }
func (t *tree) NestsCalls() bool          { return t.nestsCalls }
func (t *tree) AwaitsAny() bool           { return t.awaited > 0 }

// roleOf takes a tentative model call for one, until it is demoted.
func roleOf(o *span.Outline) span.Role {
	if o.Tentative && o.Role != span.RoleUnknown && !o.Role.IsCall() {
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
	case o.Role.IsCall() && o.Role != span.RoleSingle:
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

// demoteCalls demotes each tentative model call of which there is another record, inside it or around it.
func (t *Trace) demoteCalls() {
	var lastCalls map[ref]*waitingSpan
	for _, w := range t.waiting {
		if !w.Tentative || w.IsTool {
			continue
		}
		nd := &t.nodes[w.node]
		isInCall := nd.parent != none && t.nodes[nd.parent].marks&isSureCall != 0
		hasCallInside := nd.marks&callBelow != 0 && w.Role != span.RoleCall
		switch {
		case !hasCallInside && !isInCall:
		case w.Role == span.RoleCall: // it stays a twin, which may add a count
			t.addMarks(w.node, lacksCall)
			t.demote(w, w.Role)
		case isInCall:
			t.demote(w, span.RoleCopy)
		case w.Role == span.RoleSingle:
			if lastCalls == nil {
				lastCalls = t.lastCallsByParent()
			}
			t.demote(w, roleAbove(lastCalls[w.node]))
		default:
			t.demote(w, w.Role)
		}
	}
}

// settleTwins demotes each tentative model call that goes, if a span beside it counts that call.
// Where a demoted span counts a call, one of its twins is that call.
func (s *Splicer) settleTwins(t *Trace) {
	for _, w := range s.going {
		if w.share == nil {
			continue
		}
		switch first := t.ledger.FirstTwin(int(w.position)); {
		case first == none:
		case t.nodes[first].marks&lacksCall != 0 && w.IsLLM && !w.isDemoted:
			t.change(first).marks &^= lacksCall
			w.share.Twin = false
		case w.Tentative && t.nodes[first].marks&isSureCall != 0 && !w.counts():
			*w.share = usage.Share{Twin: true}
			t.demote(w, w.Role)
		}
	}
}

// demote makes w what it is if it is no call, with the given role for its tokens.
// One that is not tentative becomes of no type and keeps its verdict, so that no rule for steps removes it.
func (t *Trace) demote(w *waitingSpan, role span.Role) {
	var s span.Span
	s.Decode(w.packed.Record)
	s.Otherwise = w.Otherwise
	s.Demote()
	s.Tokens.Role = role
	demoted := *w
	demoted.packed.Record = string(s.Append(nil))
	demoted.Outline = demoted.packed.Outline()
	if w.Tentative {
		demoted.verdict = Verdict{Action: w.verdict.DemotedAction, Rule: w.verdict.DemotedRule}
	}
	demoted.isDemoted = true
	t.replaceWaiting(w, &demoted)
	nd := t.change(w.node)
	nd.prune, nd.toolHash = w.verdict.pruneRule(), 0
}

func (v Verdict) pruneRule() uint16 {
	if v.Action == Prune {
		return v.Rule
	}
	return 0
}
