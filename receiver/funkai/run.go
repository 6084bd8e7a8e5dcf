package funkai

import (
	"cmp"
	"time"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// run is what a body says about one run of a flow.
type run struct {
	position        int
	id, traceparent string
	hasResult       bool
	hasRecords      bool
	// duration is the flow's own, in nanoseconds.
	duration uint64
	// timeless says that nothing gave a time, and the time of receipt stands in.
	timeless bool
	hooks    []hook
	records  []*call

	root node
	// nodes has all nodes but the root. The first steps of them are the flow's steps.
	nodes []*node
	steps int
}

type nodeKind uint8

const (
	stepNode nodeKind = iota
	agentNode
	callNode
	toolNode
)

// node becomes a span.
type node struct {
	kind       nodeKind
	parent     *node
	id         span.ID
	name       string
	stepType   string // empty unless the node is a step of the flow
	start, end uint64
	repairs    span.Repairs
	unfinished bool
	failure    *failure
	// input and output are content.
	input, output string
	finishReason  string

	// usage is a call's own, or the total that a step reports.
	usage span.Usage
	// counted is how much of an agent's usage the calls count.
	counted span.Usage
	// inexact says that calls elsewhere count a part of it.
	inexact, hasAgentBelow bool
	// agentName is the name that an agent's hooks or records give.
	agentName string
	hasCalls  bool
	// tools are the tool calls in an agent's messages.
	tools []*node

	// toolCallID and turn, the number of the model call that asked for it, are a tool's.
	toolCallID string
	turn       int64
	// from and to bound when a tool ran.
	from, to uint64
}

type failure struct {
	errorType, message string
	statusCode         int64
}

// call is a model call, as a hook or a usage record reports it.
type call struct {
	position       int
	agent, model   string
	workflow, step string
	usage          span.Usage
	at             uint64 // when the call and its tools had ended
	turn           int64
	tools          []string
	hook           int // position among the run's hooks, from 1
	claimed        bool
}

// size is what hooks, records and steps all report.
type size struct{ in, out int64 }

func sizeOf(u *span.Usage) size { return size{u.Get(span.Input), u.Get(span.Output)} }

func (s size) minus(other size) size { return size{s.in - other.in, s.out - other.out} }

func (s size) fits(room size) bool { return s.in <= room.in && s.out <= room.out }

// room is how much of the agent's usage no call has counted.
func (n *node) room() size { return sizeOf(&n.usage).minus(sizeOf(&n.counted)) }

func (r *run) add(kind nodeKind, parent *node, name string) *node {
	n := &node{kind: kind, parent: parent, name: name}
	r.nodes = append(r.nodes, n)
	return n
}

// assemble builds the tree: steps from the result or else from the hooks, then the model calls under them.
func (r *run) assemble() {
	calls := r.sortHooks()
	if len(r.nodes) == 0 {
		r.stepsFromHooks()
	}
	r.steps = len(r.nodes)
	r.settleTimes(calls)
	for _, step := range r.nodes[:r.steps] {
		for _, tool := range step.tools {
			tool.start, tool.end, tool.from, tool.to = step.start, step.start, step.start, step.end
		}
		r.nodes = append(r.nodes, step.tools...)
	}
	records := enrich(calls, r.records)
	r.placeCalls(calls)
	r.placeRecords(records)
	for _, n := range r.nodes {
		if n.kind == agentNode {
			// A walk stops at the first mark, since all above it is marked too.
			for above := n.parent; above != nil && !above.hasAgentBelow; above = above.parent {
				above.hasAgentBelow = true
			}
		}
	}
}

// settleTimes gives the root and every step a start and an end.
func (r *run) settleTimes(calls []*call) {
	var first, last uint64
	include := func(at uint64) {
		if at != 0 {
			first, last = min(cmp.Or(first, at), at), max(last, at)
		}
	}
	for _, step := range r.nodes {
		include(step.start)
		if step.parent == &r.root { // a race's loser may outlast the flow
			include(step.end)
		}
	}
	if first == 0 || !r.hasResult {
		for _, c := range calls {
			include(c.at)
		}
	}
	root := &r.root
	if root.start == 0 && root.end > r.duration && r.duration > 0 {
		root.start = root.end - r.duration
	}
	if root.start = cmp.Or(root.start, first, root.end); root.start == 0 {
		r.timeless, root.start = true, uint64(time.Now().UnixNano())-r.duration
		root.repairs |= span.RepairTime
	}
	root.end = cmp.Or(root.end, max(last, root.start+r.duration))
	for _, step := range r.nodes {
		if step.start == 0 {
			step.start, step.end = cmp.Or(step.end, step.parent.start), cmp.Or(step.end, step.parent.end)
			step.repairs |= span.RepairTime
		} else if step.end == 0 {
			step.end, step.unfinished = max(root.end, step.start), true
		}
	}
}

// nanos reads a duration in milliseconds.
func nanos(millis decode.Record) uint64 {
	const longest = 365 * 24 * time.Hour
	if n := millis.Float() * float64(time.Millisecond); n > 0 && n < float64(longest) {
		return uint64(n)
	}
	return 0
}

var counterNames = [...]string{
	span.Input: "inputTokens", span.Output: "outputTokens",
	span.CacheRead: "cacheReadTokens", span.CacheWrite: "cacheWriteTokens", span.Reasoning: "reasoningTokens",
}

func readUsage(object decode.Record) (usage span.Usage) {
	var counts [len(counterNames)]decode.Record
	decode.Fields(object, counterNames[:], counts[:])
	for c := range counts {
		decode.SetCount(&usage, span.Counter(c), counts[c])
	}
	return usage
}
