package funkai

import (
	"cmp"
	"slices"
	"time"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// run is what the records at hand say about one run of a flow.
type run struct {
	// records are without repeats. position is the least of theirs.
	records  []*record
	position int
	// seen has the digests of hooks and usage.
	seen map[span.ID]bool
	envelope
	result *result
	hooks  []*hook
	usage  []*call
	// resultAt and lastHookAt are positions of records.
	resultAt, lastHookAt int
	// completed says that one request had all that the run needs.
	completed bool
	// sent is set if the run has left, and records has only those that are late.
	sent *sentRun
	// borrowed are hooks of other runs that stand for equal ones of this.
	borrowed []*hook
	// isInDoubt says that a record may yet turn out to be another run's, and isGone that all of them have.
	isInDoubt, isGone bool
	// isAmbiguous says that several runs fit its calls, or several results its hooks.
	isAmbiguous bool

	// The rest is set by assemble.

	root node
	// nodes has all nodes but the root. The first steps of them are the flow's steps.
	nodes []*node
	steps int
	// timeless says that nothing gave a time, and the time of receipt stands in.
	timeless bool
}

// isNew reports whether the run sees the digest for the first time.
func (r *run) isNew(digest span.ID) bool {
	if r.seen[digest] {
		return false
	}
	if r.seen == nil {
		r.seen = map[span.ID]bool{}
	}
	r.seen[digest] = true
	return true
}

// add takes from the records what the run lacks.
func (r *run) add(records ...*record) {
	for _, rec := range records {
		before := len(r.hooks) + len(r.usage)
		known := r.envelope
		r.fill(&rec.envelope)
		for _, h := range rec.hooks {
			if r.isNew(h.digest) {
				r.hooks = append(r.hooks, h)
				r.lastHookAt = max(r.lastHookAt, rec.position)
			}
		}
		// Where nothing dates a run or names it, an equal usage record may as well be another call.
		dated := r.runID != "" || r.result != nil || len(r.hooks) > 0 || r.sent != nil
		for _, c := range rec.usage {
			if r.isNew(c.digest) || !dated {
				r.usage = append(r.usage, c)
			}
		}
		adds := len(r.hooks)+len(r.usage) > before || r.envelope != known
		if rec.result != nil && r.result == nil {
			r.result, r.resultAt, adds = rec.result, rec.position, true
		}
		r.completed = r.completed || rec.completes
		if adds || len(r.records) == 0 && r.sent == nil {
			r.records = append(r.records, rec)
			r.position = min(cmp.Or(r.position, rec.position), rec.position)
		}
	}
}

type nodeKind uint8

// The numbers are stored on disk.
const (
	stepNode nodeKind = iota
	agentNode
	callNode
	toolNode
)

// node becomes a span.
type node struct {
	kind   nodeKind
	parent *node
	// parentNumber counts the parent of a result's step among those steps, from 1. It is 0 for the root.
	parentNumber  int
	id, key       span.ID
	name          string
	stepType      string // empty unless the node is a step of the flow
	start, end    uint64
	repairs       span.Repairs
	unfinished    bool
	failure       decode.Content
	input, output decode.Content
	finishReason  string

	// usage is a call's own, or the total that a step reports.
	usage span.Usage
	// counted is how much of an agent's usage the calls count.
	counted span.Usage
	// lateShare is set if the run has left without this node, and is what it counts.
	lateShare *span.Usage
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

// call is a model call, as a hook or a usage record reports it.
type call struct {
	// digest is a usage record's, and the same for a repeat.
	digest         span.ID
	agent, model   string
	workflow, step string
	usage          span.Usage
	at             uint64 // when the call and its tools had ended
	turn           int64
	tools          []*string
	hook           int // position among the run's hooks, from 1
	claimed        bool
}

// size is what hooks, records and steps all report.
type size struct{ in, out int64 }

func sizeOf(u *span.Usage) size { return size{u.Get(span.Input), u.Get(span.Output)} }

func (s size) minus(other size) size { return size{s.in - other.in, s.out - other.out} }

func (s size) fits(room size) bool { return s.in <= room.in && s.out <= room.out }

// uncounted is how much of the agent's usage no call has counted.
func (n *node) uncounted() size { return sizeOf(&n.usage).minus(sizeOf(&n.counted)) }

func (r *run) addNode(kind nodeKind, parent *node, name string) *node {
	n := &node{kind: kind, parent: parent, name: name}
	r.nodes = append(r.nodes, n)
	return n
}

// assemble builds the tree: steps from the result or else from the hooks, then the model calls under them.
func (r *run) assemble() {
	r.root = node{name: r.flow, start: r.start, end: r.end}
	if r.result != nil {
		r.stepsFromResult()
	}
	calls := r.sortHooks()
	if len(r.nodes) == 0 {
		r.stepsFromHooks()
	}
	r.steps = len(r.nodes)
	r.fillTimes(calls)
	for _, step := range r.nodes[:r.steps] {
		for _, tool := range step.tools {
			tool.parent = step
			tool.start, tool.end = step.start, step.start
			tool.from, tool.to = step.start, step.end
		}
		r.nodes = append(r.nodes, step.tools...)
	}
	records := enrich(calls, slices.Clone(r.usage))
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

func (r *run) stepsFromResult() {
	r.root.failure, r.root.input, r.root.output = r.result.failure, r.result.input, r.result.output
	r.nodes = slices.Clone(r.result.steps)
	for _, step := range r.nodes {
		step.parent = &r.root
		if step.parentNumber > 0 {
			step.parent = r.nodes[step.parentNumber-1]
		}
	}
}

// interval spans the times that it has been given. 0 is no time.
type interval struct{ first, last uint64 }

func (i *interval) include(at uint64) {
	if at != 0 {
		i.first, i.last = min(cmp.Or(i.first, at), at), max(i.last, at)
	}
}

// fillTimes gives the root and every step a start and an end.
func (r *run) fillTimes(calls []*call) {
	var all interval
	for _, step := range r.nodes {
		all.include(step.start)
		if step.parent == &r.root { // a race's loser may outlast the flow
			all.include(step.end)
		}
	}
	if all.first == 0 || r.result == nil {
		for _, c := range calls {
			all.include(c.at)
		}
	}
	root := &r.root
	var duration uint64
	if r.result != nil {
		duration = r.result.duration
	}
	if root.start == 0 && root.end > duration && duration > 0 {
		root.start = root.end - duration
	}
	root.start = cmp.Or(root.start, all.first, root.end)
	if root.start == 0 {
		r.timeless, root.start = true, uint64(time.Now().UnixNano())-duration
		root.repairs |= span.RepairTime
	}
	root.end = cmp.Or(root.end, max(all.last, root.start+duration))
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

func readUsage(object decode.Record) span.Usage {
	var u struct{ InputTokens, OutputTokens, CacheReadTokens, CacheWriteTokens, ReasoningTokens decode.Record }
	decode.Fields(object, &u)
	return decode.ReadUsage(u.InputTokens, u.OutputTokens, u.CacheReadTokens, u.CacheWriteTokens, u.ReasoningTokens)
}
