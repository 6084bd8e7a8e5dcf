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
	nodes := match(s.recall(), s.events)
	s.isHurried = s.isHurried && !slices.ContainsFunc(nodes, func(n *node) bool { return n.is(isLogged) })
	for _, root := range place(nodes) {
		hasEvents := func(n *node) bool { return len(n.members) > 0 }
		if hasEvents(root) || slices.ContainsFunc(root.nodes, hasEvents) {
			(&turn{session: s, root: root}).release()
		}
	}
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
	t.isOver = root.opened < t.endedBefore
	t.isPaused = t.isOver || t.isSilent || t.isHurried
	var ready []*node
	for _, n := range root.nodes {
		if t.isReady(n) {
			ready = append(ready, n)
		} else {
			t.keepAll(n)
		}
	}
	isRootReady := t.isPaused && (root.isSent || len(ready) > 0 || !root.sentID.IsZero() || root.is(endsTurn))
	if len(ready) == 0 && !isRootReady && !t.isOver {
		t.keepAll(root)
		return
	}
	t.chooseIDs(ready)
	for _, n := range ready {
		t.send(n)
	}
	awaitsOwnSpan := root.is(keepsIDs) && root.own() == nil
	switch {
	case root.isLone:
	case isRootReady && !awaitsOwnSpan:
		t.send(root)
	case !t.isOver: // its events wait on, and must find it again
		t.keepAll(root)
		root.sources, root.stamps = 0, nil
	}
	t.remember(root, t.sent)
}

func (t *turn) keepAll(n *node) {
	for _, e := range n.members {
		t.keep(e)
	}
}

// isReady reports whether the events of n can go now. A run without any is sent for the sake of its calls.
func (t *turn) isReady(n *node) bool {
	isDue, isLast := false, false
	for _, e := range n.members {
		isDue = isDue || e.part.Part.Due
		isLast = isLast || e.part.Part.Due && e.part.Part.Wait == span.WaitRemember
	}
	switch {
	case len(n.members) == 0 || !t.isPaused && !isDue:
		return false
	case isLast || n.isSent || n.is(keepsIDs):
		return true
	case n.kind == kindTool && n.key.IsZero() && n.sources == 1<<note: // a note on a span that has not come
		return false
	case n.kind != kindRun && (!n.is(isComplete) || n.isOnlyAnEnd()):
		return t.isOver && n.agent == "" // a subagent may work on
	}
	// A subagent's tool is reported after it.
	for above := n; above != t.root && !t.isOver && !above.isSent; above = above.parent {
		if above.kind == kindRun && (above.parent.kind != kindTool || !above.parent.is(isComplete)) {
			return false
		}
	}
	return true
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
func (t *turn) chooseIDs(ready []*node) {
	root := t.root
	all := append([]*node{root}, ready...)
	for _, n := range all {
		if len(n.members) > 0 && t.origin == nil {
			t.origin = n.members[0].part.Origin
		}
	}
	hasTools := slices.ContainsFunc(root.nodes, func(n *node) bool { return n.kind == kindTool })
	root.isLone = root.isLone || t.about != nil && t.about.is(isAside) && !hasTools && !root.isSent
	if root.isSent || !root.sentID.IsZero() {
		root.traits &^= keepsIDs
		root.mark(keepsIDs, !root.trace.IsZero() && root.sentTrace == root.trace && root.sentID == root.span)
		return
	}
	for _, n := range all {
		if own := n.own(); own != nil && n.agent == "" {
			root.trace, root.span = own.trace, own.part.Parent
			if n == root {
				root.span = own.part.ID
			}
			root.sentTrace, root.sentID = root.trace, root.span
			root.traits |= keepsIDs
			return
		}
	}
	if len(ready) > 0 || root.is(endsTurn) {
		root.sentTrace, root.sentID = traceOf(root), root.stamp
	}
}

func traceOf(n *node) span.TraceID { return span.DeriveTraceID(n.session + "|" + n.stamp.String()) }

// send makes the span of n, after those above it.
func (t *turn) send(n *node) {
	if n.isSent {
		t.sendLate(n)
		return
	}
	own := n.own()
	if !t.root.is(keepsIDs) {
		t.sendStep(own)
		own = nil
	}
	s := t.merge(n, own)
	switch {
	case own != nil:
		s.TraceID = own.trace
	case t.root.isLone:
		s.TraceID, s.ID = traceOf(n), n.stamp
	case n == t.root:
		s.TraceID, s.ID = n.sentTrace, n.sentID
	default:
		if n.parent != t.root && !n.parent.isSent {
			t.send(n.parent)
		}
		s.TraceID, s.ID, s.Parent = n.parent.sentTrace, n.stamp, n.parent.sentID
	}
	if s.Tokens.Reported != 0 && s.Tokens.Response == 0 { // so that two calls are never taken for twins
		s.Tokens.Response = max(binary.BigEndian.Uint32(s.ID[:]), 1)
	}
	n.sentTrace, n.sentID, n.isSent, n.members = s.TraceID, s.ID, true, nil
	n.mark(hasTokens, s.Tokens.Reported != 0)
	n.mark(hasFailed, s.Status == span.StatusError)
	if n != t.root {
		t.sent = append(t.sent, n)
	}
	t.Made = append(t.Made, s)
}

// merge returns the span that the events of n give together. The agent's own span leads, and then the logs.
func (t *turn) merge(n *node, own *event) *span.Span {
	s := &span.Span{Origin: t.origin}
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
	s.Attrs.Set(keyConversation, span.Str(n.session))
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
	if n.kind != kindRun {
		lead := n.members[0].part
		s.Origin, s.Name, s.Type, s.Kind = lead.Origin, lead.Name, lead.Type, lead.Kind
		return
	}
	if n.agent == "" {
		decode.InvokeAgent.Describe(s, n.product)
		return
	}
	decode.InvokeAgent.Describe(s, cmp.Or(n.name, "subagent"))
	if !n.is(isAnonymous) {
		s.Attrs.AddStr(keyAgentID, n.agent)
	}
}

// sendStep sends an agent's own span whose call is sent under other ids.
func (t *turn) sendStep(own *event) {
	if own != nil {
		step := bare(own.part)
		step.TraceID, step.Name = own.trace, cmp.Or(own.part.Attrs.Str(keyOriginalName), step.Name)
		t.Made = append(t.Made, step)
	}
}

// sendLate is for events whose call has been sent. Tokens or a failure that it lacked go into a span below it.
func (t *turn) sendLate(n *node) {
	t.sendStep(n.own())
	if len(n.members) == 0 {
		return
	}
	late := &span.Span{Origin: t.origin, TraceID: n.sentTrace, Parent: n.sentID, Start: n.end, End: n.end, Name: "late report"}
	late.ID = decode.HashID(late.Name, string(n.sentID[:]), string(n.members[0].stamp[:]))
	for _, e := range n.members {
		if !n.is(hasTokens) && late.Tokens.Reported == 0 {
			late.Tokens = decode.CallTokens(&e.part.Tokens.Usage, late.ID)
		}
		if !n.is(hasFailed) && late.Status != span.StatusError && e.part.Status == span.StatusError {
			decode.Failure(e.part.Attrs.Str("error.type"), "").AddTo(late)
		}
	}
	if late.Tokens.Reported != 0 || late.Status == span.StatusError {
		t.Made = append(t.Made, late)
	}
	n.mark(hasTokens, late.Tokens.Reported != 0)
	n.mark(hasFailed, late.Status == span.StatusError)
	n.traits, n.members = n.traits|isAmended, nil
	if n != t.root {
		t.sent = append(t.sent, n)
	}
}
