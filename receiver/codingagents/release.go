package codingagents

import (
	"cmp"
	"encoding/binary"
	"slices"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// release sends what can go of each turn, and keeps the rest.
func (s *session) release() {
	sortEvents(s.events)
	runs, remembered := s.recall()
	nodes, strays := match(runs, append(remembered, s.events...))
	for _, e := range strays {
		if !s.isLast(e) {
			s.keep(e)
		}
	}
	s.isHurried = s.isHurried && !slices.ContainsFunc(nodes, func(n *node) bool { return n.is(isLogged) })
	for _, root := range place(nodes) {
		hasEvents := func(n *node) bool { return len(n.members) > 0 }
		if hasEvents(root) || slices.ContainsFunc(root.nodes, hasEvents) {
			(&turn{session: s, root: root}).release()
		}
	}
}

// isLast reports whether e can wait no longer, since its session or its turn is about to be forgotten.
func (s *session) isLast(e *event) bool {
	return e.part.Part.Due && e.part.Part.Wait == span.WaitRemember || e.start < s.keptFrom
}

// turn is the state of releasing one turn.
type turn struct {
	*session
	root *node
	// isOver says that no more of it is expected, and isPaused that what is complete need not wait.
	isOver, isPaused bool
	// origin is for the spans that no event gives.
	origin *span.Origin
	sent   []*node
}

func (t *turn) release() {
	root := t.root
	t.isOver = root.opened < t.endedBefore || root.end < t.keptFrom
	t.isPaused = t.isOver || t.isSilent || t.isHurried && (root.is(endsTurn) || root.isLone)
	var ready []*node
	hasNews := !t.isUnknown() && len(root.members) > 0
	isNeeded := !root.sentID.IsZero() || hasNews && root.is(endsTurn)
	for _, n := range root.nodes {
		isNeeded = isNeeded || hasNews && (t.isOver || n.isSent())
		if t.isReady(n) {
			ready, isNeeded = append(ready, n), isNeeded || !n.isSent()
		} else {
			t.keepAll(n)
		}
	}
	isRootReady := t.isPaused && isNeeded && (!root.isSent() || hasNews)
	isCommand := t.isOver && hasNews && !isNeeded // a prompt without calls is only remembered
	if len(ready) == 0 && !isRootReady && !isCommand {
		t.keepAll(root)
		return
	}
	if isNeeded {
		t.chooseIDs()
	}
	for _, n := range ready {
		t.send(n)
	}
	switch {
	case root.isLone:
	case isRootReady:
		t.send(root)
	case !isCommand: // its events wait on, and must find it again
		t.keepAll(root)
		root.stamps = slices.Clip(root.stamps[:len(root.stamps)-len(root.members)])
		for _, e := range root.members {
			root.sources &^= 1 << e.source
		}
	}
	t.remember(root, t.sent)
}

func (t *turn) keepAll(n *node) {
	for _, e := range n.members {
		t.keep(e)
	}
}

// isReady reports whether the events of n can go now. A run without any is sent for the sake of its calls.
// What is sent cannot be taken back, so a call whose end or turn is unknown waits for as long as it can.
func (t *turn) isReady(n *node) bool {
	isDue := slices.ContainsFunc(n.members, func(e *event) bool { return e.part.Part.Due })
	switch {
	case slices.ContainsFunc(n.members, t.isLast):
		return true
	case len(n.members) == 0 || !t.isPaused && !isDue:
		return false
	case n.isSent():
		return true
	case t.isUnknown() || n.kind != kindRun && !n.is(isComplete):
		return false
	case n.isOnlyAnEnd() && n.kind == kindModel:
		return t.isOver && n.agent == "" // a subagent may work on
	}
	// A subagent's tool is reported after it.
	for above := n; above != t.root && !t.isOver && !above.isSent(); above = above.parent {
		if above.kind == kindRun && (above.parent.kind != kindTool || !above.parent.is(isComplete)) {
			return false
		}
	}
	return true
}

// isUnknown reports whether what is missing may show the turn to be part of another: its prompt, or how its session began.
func (t *turn) isUnknown() bool {
	root := t.root
	switch {
	case !root.sentID.IsZero() || root.isLone || slices.ContainsFunc(root.members, t.isLast):
		return false
	case root.is(isFirst): // a subagent's session begins in the trace of its turn, and is linked before its prompt is logged
		return t.about == nil || t.about.trace == root.trace && !root.is(isLogged)
	}
	return root.sources == 0 && root.turn.IsZero()
}

// own returns the event whose span keeps its ids, or nil.
func (n *node) own() *event {
	for _, e := range n.members {
		if e.is(keepsIDs) {
			return e
		}
	}
	return nil
}

// chooseIDs decides, once, whether the turn is in the agent's own trace.
// If the agent's root has not come, a model call tells its id.
func (t *turn) chooseIDs() {
	root := t.root
	all := append([]*node{root}, root.nodes...)
	for _, n := range all {
		if len(n.members) > 0 && t.origin == nil {
			t.origin = n.members[0].part.Origin
		}
	}
	hasTools := slices.ContainsFunc(root.nodes, func(n *node) bool { return n.kind == kindTool })
	root.isLone = root.isLone || t.about != nil && t.about.is(isAside) && !hasTools && !root.isSent()
	if !root.sentID.IsZero() {
		return
	}
	root.sentTrace, root.sentID = traceOf(root.session, root.stamp), root.stamp
	for _, n := range all {
		own := n.own()
		switch {
		case own == nil:
		case n == root:
			root.sentTrace, root.sentID, root.traits = own.trace, own.part.ID, root.traits|inOwnTrace
			return
		case n.kind == kindModel && n.agent == "" && !n.is(isAside|isUtility):
			root.sentTrace, root.sentID, root.traits = own.trace, own.part.Parent, root.traits|inOwnTrace
			root.span = root.sentID
			return
		}
	}
	// Such spans may be below another program's.
	root.isLone = root.isLone || root.sources == 0 && !slices.ContainsFunc(root.nodes, func(n *node) bool { return n.own() == nil })
}

func traceOf(session string, stamp span.ID) span.TraceID {
	return span.DeriveTraceID(session + "|" + stamp.String())
}

// send makes the span of n, after those above it.
func (t *turn) send(n *node) {
	if n.isSent() {
		t.sendLate(n)
		return
	}
	root, own := t.root, n.own()
	if own != nil && !root.isLone && (!root.is(inOwnTrace) || own.trace != root.sentTrace && !n.is(isAside)) {
		t.sendStep(n)
		own = nil
	}
	s := t.merge(n, own)
	switch {
	case own != nil:
		s.TraceID = own.trace
	case n == root:
		s.TraceID, s.ID = n.sentTrace, n.sentID
	case n.kind == kindRun:
		s.ID = n.stamp
	default:
		s.ID = n.lead().stamp
	}
	switch {
	case own == nil && root.isLone:
		s.TraceID = traceOf(n.session, s.ID)
	case n != root && (own == nil || !root.isLone && !n.is(isAside) && !n.hasOwnAncestors()):
		if n.parent != root && !n.parent.isSent() {
			t.send(n.parent)
		}
		s.TraceID, s.Parent = n.parent.sentTrace, n.parent.sentID
	}
	if s.Tokens.Reported != 0 && s.Tokens.Response == 0 { // so that two calls are never taken for twins
		s.Tokens.Response = max(binary.BigEndian.Uint32(s.ID[:]), 1)
	}
	n.sending = sending{sentTrace: s.TraceID, sentID: s.ID, state: sent, reported: s.Tokens.Reported}
	if s.Status == span.StatusError {
		n.state = sentAsFailed
	}
	n.members = nil
	if n != t.root {
		t.sent = append(t.sent, n)
	}
	t.Made = append(t.Made, s)
}

// hasOwnAncestors reports whether the turn and the tools above n are sent as the agent's own spans, so that n is no orphan.
func (n *node) hasOwnAncestors() bool {
	for above := n.parent; above != nil; above = above.parent {
		isOwn := above.own() != nil && !above.isSent() || above.is(keepsIDs) && above.sentID == above.span
		isImplied := above.sources == 0 && !above.isSent() && above.parent != nil && above.parent.kind == kindTool
		if !isOwn && !isImplied {
			return false
		}
	}
	return true
}

// merge returns the span that the events of n give together. The agent's own span leads, and then the logs.
func (t *turn) merge(n *node, own *event) *span.Span {
	s := &span.Span{Origin: t.origin, Attrs: make(span.Attrs, 0, 12)}
	members := slices.Clone(n.members)
	if own != nil {
		s = own.part.Clone()
		members = slices.DeleteFunc(members, func(e *event) bool { return e == own })
	} else {
		t.describe(s, n)
	}
	for _, e := range members {
		decode.Merge(s, e.part)
		if s.Tokens.Reported == 0 || e.is(isLogged) && e.part.Tokens.Reported != 0 {
			s.Tokens = e.part.Tokens
		}
		if e.is(wraps) { // the model knows a call by the id of its wrapper
			s.Attrs.Delete(keyCallID)
			s.Attrs.AddStr(keyCallID, e.part.Attrs.Str(keyCallID))
		}
	}
	s.Part = nil
	s.Attrs.Delete(keyDialect) // it is mapped as a whole
	s.Attrs.Set(span.KeyConversation, span.Str(n.session))
	if n.kind != kindRun {
		s.Attrs.Delete(keyAgentName)
	}
	if n.kind == kindModel && t.about != nil && t.about.part.Attrs.Str(keyProvider) != "" {
		s.Attrs.Set(keyProvider, *t.about.part.Attrs.Get(keyProvider))
	}
	if n.kind != kindRun && !n.is(isComplete) {
		decode.MarkUnfinished(s)
	}
	return s
}

// describe gives a span that is not the agent's own its name and times.
func (t *turn) describe(s *span.Span, n *node) {
	s.Start, s.End = n.start, n.end
	switch {
	case n.kind != kindRun && len(n.members) == 0: // a wrapper that was taken for the first tool that it ran
		decode.ExecuteTool.Describe(s, n.name)
	case n.kind != kindRun:
		first := n.members[0].part
		s.Origin, s.Name, s.Type, s.Kind = first.Origin, first.Name, first.Type, first.Kind
	case n.agent == "":
		decode.InvokeAgent.Describe(s, n.product)
	default:
		decode.InvokeAgent.Describe(s, cmp.Or(n.name, "subagent"))
		if !n.is(isAnonymous) {
			s.Attrs.AddStr(keyAgentID, n.agent)
		}
	}
}

// sendStep sends an agent's own span whose call is sent under other ids.
func (t *turn) sendStep(n *node) {
	own := n.own()
	if own != nil && own.part.ID != n.sentID {
		step := bare(own.part)
		step.TraceID, step.Name = own.trace, cmp.Or(own.part.Attrs.Str(keyOriginalName), step.Name)
		t.Made = append(t.Made, step)
	}
}

// sendLate is for events whose call has been sent. Tokens or a failure that it lacked go into a span below it.
// That claims all the call's tokens, and so counts those that the call has not.
func (t *turn) sendLate(n *node) {
	t.sendStep(n)
	if len(n.members) == 0 {
		return
	}
	late := &span.Span{Origin: n.members[0].part.Origin, Name: "late report", Type: span.TypeStep}
	late.TraceID, late.Parent, late.Start, late.End = n.sentTrace, n.sentID, n.end, n.end
	late.ID = decode.HashID(late.Name, string(n.sentID[:]), string(n.members[0].stamp[:]))
	for _, e := range n.members {
		for counter, count := range e.part.Tokens.AllTokens() {
			if count > 0 && n.reported&(1<<counter) == 0 {
				late.Tokens, n.reported = decode.CallTokens(&e.part.Tokens.Usage, late.ID), n.reported|e.part.Tokens.Reported
				for _, key := range [...]string{keyProvider, keyModel} { // for the price
					late.Attrs.Delete(key)
					late.Attrs.AddStr(key, e.part.Attrs.Str(key))
				}
			}
		}
		if n.state != sentAsFailed && e.part.Status == span.StatusError {
			decode.Failure(e.part.Attrs.Str("error.type"), "").AddTo(late)
			n.state = sentAsFailed
		}
	}
	if late.Tokens.Reported != 0 || late.Status == span.StatusError {
		t.Made = append(t.Made, late)
	}
	n.members = nil
	if n != t.root {
		t.sent = append(t.sent, n)
	}
}
