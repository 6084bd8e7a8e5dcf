package agentmcp

import (
	"cmp"
	"slices"
	"strings"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// A task's row names its parent task, but only the parent's events name the call that delegated it.

// link says where a task's span goes. It may be incomplete or a guess while rows are missing.
type link struct {
	// root is the id of the root task, or empty.
	root      string
	rootKnown bool
	// callerTask is the task that delegated this one, and caller the span of its tool call, or zero.
	callerTask string
	caller     span.ID
	// callerKnown says that no further row can change caller.
	callerKnown bool
	// calledAs is the agent's name in the call's arguments.
	calledAs string
}

// learn adds what a parent tells of t. What is known is never replaced by a guess.
func (t *task) learn(told *link) {
	if told.callerTask != "" && t.row != nil && t.row.parentID != told.callerTask {
		return
	}
	if told.rootKnown || !t.rootKnown {
		t.root, t.rootKnown = told.root, told.rootKnown
	}
	if !t.callerKnown && told.callerTask != "" {
		t.callerTask, t.caller, t.callerKnown, t.calledAs = told.callerTask, told.caller, told.callerKnown, told.calledAs
	}
}

func (t *task) parentID() string { return cmp.Or(t.state.parentID, t.callerTask) }

// isLinked reports whether no further row can move the task's span.
func (t *task) isLinked() bool { return t.rootKnown && (t.root == t.id || t.callerKnown) }

// delegation is a call of the tool that starts a task.
type delegation struct {
	call span.ID
	// child is the key of the task that the result names, or zero.
	child span.ID
	// prompt is a hash of the prompt, which is empty where the cut arguments lost it.
	prompt     span.ID
	agent      string
	start, end uint64
	// opened says that the call's first event is there, from which its span id comes.
	opened bool
}

// child is what a delegated task can be recognised by when no result names it.
type child struct {
	key, prompt span.ID
	start       uint64
}

func (t *task) asChild() *child { return &child{key: t.key, prompt: t.promptHash, start: t.start} }

// parent is what a task can tell its children.
type parent struct {
	id, root  string
	rootKnown bool
	// final says that delegations are all there will be.
	final       bool
	delegations []*delegation
}

func (t *task) asParent() *parent {
	p := &parent{id: t.id, root: t.root, rootKnown: t.rootKnown, final: t.isFinished || t.hasAllRows()}
	for _, c := range t.calls {
		answered := c.close != nil && !c.close.isError
		if c.first().tool != delegationTool || answered && c.close.child.IsZero() {
			continue
		}
		d := &delegation{call: c.id, prompt: decode.HashID(""), start: c.start, end: c.end, opened: c.open != nil}
		if d.opened {
			d.prompt, d.agent = c.open.promptHash, c.open.agent
		}
		if answered {
			d.child = c.close.child
		}
		p.delegations = append(p.delegations, d)
	}
	return p
}

// tell yields, by their keys, the links of the tasks that a result names, and then those of the other children.
// These, as when the parent was cancelled first, go under the one call that fits, and under none if there are several.
func (p *parent) tell(children []*child, yield func(key span.ID, told *link)) {
	linkTo := func(d *delegation, known bool) *link {
		return &link{
			root: p.root, rootKnown: p.rootKnown,
			callerTask: p.id, caller: d.call, callerKnown: known, calledAs: d.agent,
		}
	}
	named := map[span.ID]bool{}
	unanswered := map[span.ID][]*delegation{}
	for _, d := range p.delegations {
		if d.child.IsZero() {
			unanswered[d.prompt] = append(unanswered[d.prompt], d)
		} else if !named[d.child] {
			named[d.child] = true
			yield(d.child, linkTo(d, d.opened || p.final))
		}
	}
	for _, c := range children {
		if named[c.key] {
			continue
		}
		calls, fits := unanswered[c.prompt], &delegation{}
		if len(calls) == 0 {
			calls = unanswered[decode.HashID("")]
		}
		if len(calls) == 1 && calls[0].start <= c.start && (calls[0].end == 0 || c.start <= calls[0].end) {
			fits = calls[0]
		}
		yield(c.key, linkTo(fits, p.final))
	}
}

// linkAll finds the caller and the root of each task, as far as the rows tell.
func (ts *tables) linkAll() {
	children := map[string][]*child{}
	for _, t := range ts.tasks {
		if t.state.parentID != "" {
			children[t.state.parentID] = append(children[t.state.parentID], t.asChild())
		}
	}
	for _, t := range ts.tasks {
		t.asParent().tell(children[t.id], func(key span.ID, told *link) {
			if delegated := ts.byKey[key]; delegated != nil {
				delegated.learn(told)
			}
		})
	}
	reachedFrom := make(map[*task]*task, len(ts.tasks))
	for _, t := range ts.tasks {
		ts.findRoot(t, reachedFrom)
	}
}

// findRoot sets the root of t and its ancestors. reachedFrom makes sure that all calls together visit each task once.
func (ts *tables) findRoot(t *task, reachedFrom map[*task]*task) {
	var path []*task
	above := t
	for ; above != nil && reachedFrom[above] == nil; above = ts.byKey[keyOf(above.parentID())] {
		reachedFrom[above] = t
		path = append(path, above)
	}
	if len(path) == 0 {
		return
	}
	top := path[len(path)-1]
	root, known := "", true
	switch {
	case above != nil && reachedFrom[above] == t: // a loop, in which any task may as well be the root
		loop := path[slices.Index(path, above):]
		root = slices.MinFunc(loop, func(a, b *task) int { return strings.Compare(a.id, b.id) }).id
	case above != nil:
		root, known = above.root, above.rootKnown
	case top.parentID() == "":
		root, known = top.id, top.row != nil
	case top.row != nil && top.depth <= 1:
		root = cmp.Or(top.recordedRoot(), top.parentID())
	default:
		known = false
	}
	for _, below := range path {
		if !known && below.recordedRoot() != "" {
			root, known = below.recordedRoot(), true
		}
	}
	for _, below := range path {
		below.root, below.rootKnown = root, known
	}
}

func (t *task) recordedRoot() string {
	if t.usage == nil {
		return ""
	}
	return t.usage.rootID
}

// parentSpan returns the span that the task's span goes under. Without its call it
// goes under its parent task, and without that under its root.
func (t *task) parentSpan() (span.ID, span.Repairs) {
	switch {
	case t.root == t.id && t.parentID() != "":
		return span.ID{}, span.RepairLoop
	case t.root == t.id:
		return span.ID{}, 0
	case !t.caller.IsZero():
		return t.caller, 0
	}
	return keyOf(cmp.Or(t.parentID(), t.root)), span.RepairParent
}

// agent returns the agent's name. A task that failed before its first response has it only in its caller's arguments.
func (t *task) agent() string {
	if t.usage != nil {
		return t.usage.agent
	}
	return t.calledAs
}
