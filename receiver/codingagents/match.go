package codingagents

import (
	"cmp"
	"slices"
	"time"

	"tracefixd/span"
)

// slack is how far apart the times may be that two events give for one call.
const slack = uint64(time.Second)

// node is a run or a call: the sum of its events. A run is remembered as a node, and a call as its events.
type node struct {
	event
	// sources has a bit for the source of each event. stamps are those of a run's events.
	sources uint8
	stamps  []*span.ID
	// opened and closed are the latest start and end that an event gives. The calls of a run do not move them.
	opened, closed uint64

	// The rest is not stored. members are those of the events that wait.
	events, members []*event
	// run is the one that it is part of, and parent that or a tool. A turn has neither.
	run, parent *node
	// nodes are all that is in a turn, parents first. spawners are its tools that have not yet found their subagent.
	nodes, spawners []*node
	// isLone says that the turn is none: its model calls are each a trace.
	isLone bool
}

func (n *node) fields(c *codec) {
	n.event.fields(c)
	number(c, 32, &n.sources)
	number(c, 33, &n.opened)
	number(c, 34, &n.closed)
	list(c, 35, &n.stamps, func(stamp *span.ID, c *codec) { c.id(1, stamp[:]) })
}

func newNode(e *event) *node {
	n := &node{event: *e}
	n.add(e)
	return n
}

func (n *node) has(from source) bool { return n.sources&(1<<from) != 0 }

func (n *node) lacks(from source) bool { return from == note || !n.has(from) }

func (n *node) add(e *event) {
	if n.sources == 0 && e.source != note { // a run that was only implied
		n.opened = 0
	}
	switch {
	case e.source == note && (!e.is(lacksStart) || !e.is(isComplete) || n.is(isComplete)):
	case e.source == spanEnd && e.kind == kindTool: // a log's time may include that of other tools
		n.start, n.end = e.start, e.end
	case e.is(lacksStart):
		n.end = max(n.end, e.end)
	default:
		n.start, n.end, n.opened = min(n.start, e.start), max(n.end, e.end), max(n.opened, e.start)
	}
	if e.source != note {
		n.closed = max(n.closed, e.end)
	}
	if e.is(keepsIDs) || n.trace.IsZero() {
		n.trace = e.trace
	}
	if n.agent == "" || n.is(isAnonymous) && e.agent != "" {
		n.agent, n.traits = e.agent, n.traits&^isAnonymous|e.traits&isAnonymous
	}
	n.traits |= e.traits &^ (isAnonymous | lacksAgent)
	if n.agent != "" || e.source != note && !e.is(lacksAgent) {
		n.traits &^= lacksAgent
	}
	n.id, n.turn, n.related = cmp.Or(n.id, e.id), cmp.Or(n.turn, e.turn), cmp.Or(n.related, e.related)
	n.span, n.sending = cmp.Or(n.span, e.span), cmp.Or(n.sending, e.sending)
	n.sources |= 1 << e.source
	n.events = append(n.events, e)
	if e.part != nil {
		n.members = append(n.members, e)
	}
	if n.kind == kindRun {
		n.stamps = append(n.stamps, &e.stamp)
	}
}

func sortEvents(events []*event) {
	slices.SortFunc(events, compareEvents)
}

// compareEvents gives an order that does not depend on that of arrival.
func compareEvents(a, b *event) int {
	if a.start != b.start {
		return cmp.Compare(a.start, b.start)
	}
	return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.end, b.end), slices.Compare(a.stamp[:], b.stamp[:]))
}

func distance(a, b uint64) uint64 { return max(a, b) - min(a, b) }

// anchor is the time on which the events of a call agree best.
func (e *event) anchor() uint64 {
	if e.kind == kindTool {
		return e.end
	}
	return e.start
}

// bucket holds the events and nodes that may be of one call.
type bucket struct {
	kind  kind
	hash  span.ID
	agent string
}

// A bucketOf returns false for an event that lacks what it goes by.
type bucketOf func(e *event) (_ bucket, ok bool)

func byID(e *event) (bucket, bool) {
	b := bucket{kind: e.kind, hash: e.id}
	if e.kind == kindRun && e.agent == "" {
		b.hash = cmp.Or(e.id, e.turn)
	}
	return b, !b.hash.IsZero()
}

func bySpan(e *event) (bucket, bool) { return bucket{kind: e.kind, hash: e.span}, !e.span.IsZero() }

// byFailure is for tools of one name that ran side by side, which their times tell apart badly.
func byFailure(e *event) (bucket, bool) {
	return bucket{kind: e.kind, hash: e.key}, e.kind == kindTool && e.is(fails) && e.source != note
}

func byKey(e *event) (bucket, bool) {
	b := bucket{kind: e.kind, hash: e.key}
	if e.kind == kindRun || e.key.IsZero() {
		b.agent = e.agent
	}
	return b, true
}

// match adds each event to the node of its run or call, and returns the nodes with the new ones. Of repeats, the first counts.
// strays are the notes that end a call which has not come.
func match(nodes []*node, events []*event) (_ []*node, strays []*event) {
	seen := map[span.ID]bool{}
	for _, n := range nodes {
		for _, stamp := range n.stamps {
			seen[*stamp] = true
		}
	}
	var bySource [note + 1][]*event
	for _, e := range events {
		if !seen[e.stamp] {
			seen[e.stamp], bySource[e.source] = true, append(bySource[e.source], e)
		}
	}
	alignBatches(bySource[logEnd])
	for from, rest := range bySource {
		slices.SortFunc(rest, func(a, b *event) int { return cmp.Or(cmp.Compare(a.anchor(), b.anchor()), compareEvents(a, b)) })
		rest = join(nodes, rest, byID, false)
		rest = join(nodes, rest, bySpan, false)
		rest = join(nodes, rest, byFailure, true)
		rest = join(nodes, rest, byKey, true)
		noted := map[[2]span.ID]*node{}
		for _, e := range rest {
			n := noted[[2]span.ID{e.id, e.span}]
			switch {
			case source(from) != note:
				nodes = append(nodes, newNode(e))
			case e.kind != kindTool: // it only adds to a call, and none has come
				if e.part != nil && e.is(isComplete) {
					strays = append(strays, e)
				}
			case n != nil:
				n.add(e)
			default:
				n = newNode(e)
				nodes, noted[[2]span.ID{e.id, e.span}] = append(nodes, n), n
			}
		}
	}
	return nodes, strays
}

// alignBatches is for tools that began together, and were logged together when the last had ended.
func alignBatches(events []*event) {
	isBatched := func(e *event) bool { return e.kind == kindTool && e.id.IsZero() && !e.span.IsZero() }
	starts := map[span.ID]uint64{}
	for _, e := range events {
		if isBatched(e) {
			starts[e.span] = min(e.start, cmp.Or(starts[e.span], e.start))
		}
	}
	for _, e := range events {
		if isBatched(e) {
			e.start, e.end, e.span = starts[e.span], starts[e.span]+e.end-e.start, span.ID{}
		}
	}
}

// queue is the nodes of a bucket that lack an event of some source, on either side of the time at hand.
type queue struct{ before, after []*node }

// join adds events of one source, in order of their anchors, each to the closer of its two neighbours.
// It returns those that are left. With byTime, only their times say that they belong together.
func join(nodes []*node, events []*event, bucketOf bucketOf, byTime bool) (rest []*event) {
	queues := map[bucket]*queue{}
	for _, e := range events {
		if b, ok := bucketOf(e); ok && queues[b] == nil {
			queues[b] = &queue{}
		}
	}
	if len(queues) == 0 {
		return events
	}
	for _, n := range nodes {
		// Calls without a key follow each other, so an event cannot pass over one that needs no more.
		b, ok := bucketOf(&n.event)
		if ok && queues[b] != nil && (n.lacks(events[0].source) || byTime && n.kind == kindModel && n.key.IsZero()) {
			queues[b].after = append(queues[b].after, n)
		}
	}
	for _, q := range queues {
		slices.SortStableFunc(q.after, func(a, b *node) int { return cmp.Compare(a.anchor(), b.anchor()) })
	}
	for _, e := range events {
		var n *node
		if b, ok := bucketOf(e); ok {
			n = queues[b].take(e, byTime)
		}
		if n != nil {
			n.add(e)
		} else {
			rest = append(rest, e)
		}
	}
	return rest
}

// take returns the node for e, or nil. Unless e is a note, no other event gets that node.
func (q *queue) take(e *event, byTime bool) *node {
	for len(q.after) > 0 && q.after[0].anchor() <= e.anchor() {
		q.before, q.after = append(q.before, q.after[0]), q.after[1:]
	}
	var previous, next *node
	if last := len(q.before) - 1; last >= 0 && q.before[last].accepts(e, byTime) {
		previous = q.before[last]
	}
	if len(q.after) > 0 && q.after[0].accepts(e, byTime) {
		next = q.after[0]
	}
	isNext := next != nil && (previous == nil || next.isCloser(e, previous))
	switch {
	case isNext && e.source != note:
		q.after = q.after[1:]
	case previous != nil && e.source != note:
		q.before = q.before[:len(q.before)-1]
		if e.is(lacksStart) { // those that began earlier will have no end
			q.before = nil
		}
	}
	if isNext {
		return next
	}
	return previous
}

// isCloser reports whether e fits n better than the other node. The events of a model call agree on its start.
func (n *node) isCloser(e *event, other *node) bool {
	if e.kind != kindModel && n.gap(e) != other.gap(e) {
		return n.gap(e) < other.gap(e)
	}
	return distance(n.anchor(), e.anchor()) < distance(other.anchor(), e.anchor())
}

// gap returns the time between n and e, which is 0 if they overlap.
func (n *node) gap(e *event) uint64 {
	start, end := max(n.start, e.start), min(n.end, e.end)
	if n.kind == kindRun && n.sources != 0 {
		start, end = max(n.opened, e.start), min(n.closed, e.end)
	}
	return start - min(start, end)
}

// isOnlyAnEnd reports whether the start of a model call is still unknown.
func (n *node) isOnlyAnEnd() bool { return n.is(lacksStart) && !n.has(logStart) && !n.has(spanStart) }

// accepts reports whether e may be of the call that is its neighbour.
func (n *node) accepts(e *event, byTime bool) bool {
	tolerance := slack
	if n.kind == kindModel && n.is(isComplete) && e.is(isComplete) && n.is(fails) != e.is(fails) { // such as a retry
		tolerance /= 20
	}
	isNear := n.gap(e) <= tolerance
	switch {
	case !byTime:
		return true
	case !n.lacks(e.source) || !n.id.IsZero() && !e.id.IsZero():
		return false
	case e.source == note && e.is(lacksStart):
		return n.start <= e.end && n.is(isUtility) == e.is(isUtility) && (!n.is(isComplete) || !e.is(fails) || n.is(fails) || isNear)
	case e.source == note: // a refused call has no other event
		return e.span.IsZero() && !e.is(isComplete) && isNear
	case n.is(fails) && e.is(succeeds), n.is(succeeds) && e.is(fails):
		return false
	case n.is(endsTurn) && e.start > n.closed, e.is(endsTurn) && n.opened > e.end: // the prompt of the next turn
		return false
	case n.kind != kindModel: // a subagent may have been sent without its beginning
		return isNear || n.sources == 0 && n.agent != "" && !n.is(isAnonymous) && e.start <= n.start
	case e.is(lacksStart) && n.is(isComplete): // a span ends just after its log. A request that failed has no end to come
		return n.is(lacksStart) && n.end <= e.end+slack/20 && isNear
	case e.is(lacksStart):
		return n.start <= e.end
	case e.source <= spanStart: // two copies of one event
		return distance(n.start, e.start) <= slack/20
	default: // calls that follow each other may begin within slack, but do not overlap
		return distance(n.opened, e.start) <= tolerance && (!n.is(isComplete) || e.start <= n.end) && n.opened <= e.end
	}
}
