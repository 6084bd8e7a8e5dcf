package agentmcp

import (
	"slices"

	"tracefixd/receiver/assemble"
	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// A task whose rows are not all in one request waits in a group of its own, since
// an event does not tell its trace. Parents and children talk to each other by memos.

// The kinds of memo. They are stored on disk.
const (
	kindLink  = "link"  // a parent tells a child its link
	kindChild = "child" // a child asks its parent for that
	kindSent  = "sent"  // spans of the task have left
)

func groupOf(key span.ID) decode.Group { return decode.Group{Mender: formatName, Key: key} }

// hasEnded reports whether the task's last row of each table has come, and all its responses.
func (t *task) hasEnded() bool {
	var responses, counted int64
	lastEvent := false
	for _, e := range t.events {
		lastEvent = lastEvent || isLastEvent(e.kind)
		if e.kind == modelResponse {
			responses++
		}
	}
	if t.usage != nil {
		counted = t.usage.modelCalls
	}
	return t.row != nil && isFinal(t.status) && lastEvent && responses == counted
}

// looksWhole is false for an ended task with a sign of a row that a later one has overtaken.
func (t *task) looksWhole() bool {
	var tools int64
	for _, c := range t.calls {
		if c.open == nil || c.close == nil && (t.status == completed || !c.isModel()) {
			return false
		}
		if !c.isModel() {
			tools++
		}
	}
	return t.usage != nil && !t.usage.running && tools >= t.usage.toolCalls
}

// hasAllRows reports whether no earlier request can have had a row that t lacks.
// Only the counts in a usage row can show that.
func (t *task) hasAllRows() bool { return t.hasEnded() && t.looksWhole() }

func (t *task) leavesAtOnce() bool {
	return t.isFinished || !t.context && t.hasAllRows() && t.isLinked()
}

// hold has the task's rows wait for the others.
func (w *writer) hold(t *task) {
	// Only the rows that come last run the Mender, or a long task would be read again for each of its events.
	trigger := t.row != nil && isFinal(t.status) || t.usage != nil && !t.usage.running ||
		slices.ContainsFunc(t.events, func(e *event) bool { return isLastEvent(e.kind) })
	rows := heldRows{task: t, maxEvents: w.maxEvents}
	groupOf(t.key).Hold(w.sink, w.origin, t.position, trigger, rows.facts)
	if t.state.parentID != "" && !t.callerKnown {
		question := decode.NewMemo(kindChild, span.WaitHold, t.asChild().facts)
		w.sink.Memo(groupOf(keyOf(t.state.parentID)).Address(question, false))
	}
	// A child must learn its link before it is due, even if the parent runs on for hours.
	if slices.ContainsFunc(t.events, func(e *event) bool { return !e.child.IsZero() }) {
		w.sink.Memo(groupOf(t.key).Address(decode.NewTimer(span.WaitHold), false))
	}
}

// tellChildren sends links to the children for which skip is false. Once the parent has left, they wait no longer.
func tellChildren(sink decode.Sink, p *parent, children []*child, hasLeft bool, skip func(key span.ID) bool) {
	p.tell(children, func(key span.ID, told *link) {
		if skip == nil || !skip(key) {
			sink.Memo(groupOf(key).Address(decode.NewMemo(kindLink, span.WaitRemember, told.facts), hasLeft))
		}
	})
}

// notes are the memos of a task's group.
type notes struct {
	links    []*link
	children []*child
	asked    map[span.ID]bool // the keys of children
	sent     *sentTask
	// waited says that the task has had a moment for rows that were overtaken.
	waited bool
	// kept are the memos of links and children.
	kept []*span.Memo
}

func readNotes(memos []*span.Memo) (n notes) {
	n.asked = map[span.ID]bool{}
	for _, m := range memos {
		switch {
		case m.Kind == kindLink:
			told := &link{}
			decode.ReadFacts(m.Facts, told.facts)
			n.links = append(n.links, told)
			n.kept = append(n.kept, m)
		case m.Kind == kindSent && !n.sent.hasLeft():
			n.sent = &sentTask{stored: m}
			decode.ReadFacts(m.Facts, n.sent.facts)
		case m.Kind == kindChild:
			c := &child{}
			decode.ReadFacts(m.Facts, c.facts)
			if !n.asked[c.key] {
				n.asked[c.key] = true
				n.children = append(n.children, c)
				if m.Wait != span.WaitRemember { // the question has run the Mender, and now only waits for its answer
					m = decode.NewMemo(kindChild, span.WaitRemember, c.facts)
				}
				n.kept = append(n.kept, m)
			}
		case m.Kind == decode.KindTimer:
			n.waited = n.waited || m.Due && m.Wait == span.WaitMoment
		}
	}
	return n
}

// mend is the Mender. It makes a task's spans once its rows and its link are there, or when it is due.
func mend(parts []*span.Span, memos []*span.Memo) span.Mended {
	var out decode.MendedSink
	n := readNotes(memos)
	hasLeft := n.sent.hasLeft()
	if hasLeft {
		tellChildren(&out, &n.sent.parent, n.children, true, func(key span.ID) bool { return !n.asked[key] })
		n.kept = nil
		if n.sent.rows == nil { // none was missing, so these are repeats
			parts = nil
		}
	}
	if len(parts) > 0 {
		rows := readHeld(parts, &n)
		t := rows.task
		ended := t.hasEnded() && (n.waited || t.looksWhole())
		leaves := parts[0].Part.Due || ended && t.isLinked() && !t.context || hasLeft && n.waited
		p := t.asParent()
		p.final = p.final || leaves
		tellChildren(&out, p, n.children, leaves, nil)
		if leaves {
			w := writer{sink: &out, origin: parts[0].Origin, maxEvents: rows.maxEvents}
			w.task(t)
			if !t.context {
				w.awaitChildren(p, nil)
				out.Memos = []*span.Memo{w.remember(t, p)}
			}
			return out.Mended
		}
		if !n.waited && isFinal(t.status) {
			out.Memos = append(out.Memos, decode.NewTimer(span.WaitMoment))
		}
	}
	out.Waiting = parts
	out.Memos = append(out.Memos, n.kept...)
	if n.sent != nil {
		out.Memos = append(out.Memos, n.sent.stored)
	}
	return out.Mended
}

// awaitChildren has the trace wait for the tasks that p has started, but for those that leave with it in body.
func (w *writer) awaitChildren(p *parent, body *tables) {
	for _, d := range p.delegations {
		switch {
		case p.root == "":
		case d.child.IsZero(): // if the task's rows have come, it leaves as soon as it learns that its parent has
			w.sink.Memo(assemble.Await(decode.TraceID(p.root), decode.HashID(), span.WaitMoment))
		case body == nil || body.byKey[d.child] == nil || !body.byKey[d.child].leavesAtOnce():
			w.sink.Memo(assemble.Await(decode.TraceID(p.root), d.child, span.WaitHold))
		}
	}
}

// readHeld puts a task together from its earlier rows, from those that wait, and from what its parent has told.
func readHeld(parts []*span.Span, n *notes) *heldRows {
	var ts tables
	var all heldRows
	var links []*link
	add := func(rows *heldRows) {
		t := ts.task(rows.id, 0)
		all.task, all.maxEvents = t, rows.maxEvents
		t.addRow(rows.row)
		t.addUsage(rows.usage)
		t.events = append(t.events, rows.events...)
		if rows.rootKnown || rows.callerTask != "" {
			links = append(links, &rows.link)
		}
	}
	if n.sent != nil {
		add(n.sent.rows)
		all.hasLeft, all.hasCountedAll = n.sent.rows.hasLeft, n.sent.rows.hasCountedAll
	}
	for _, part := range parts {
		rows := &heldRows{}
		decode.ReadFacts(part.Part.Hints, rows.facts)
		add(rows)
	}
	all.pairEvents()
	ts.linkAll()
	for _, told := range append(links, n.links...) {
		all.learn(told)
	}
	return &all
}
