package agentmcp

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

const delegationTool = "agent-mcp__task"

// place is where a task belongs.
type place struct {
	// root is the id of the root task, or empty if the body does not tell.
	root string
	// caller is the tool call that delegated the task.
	caller *call
	// cut says that the task's parent link closed a loop.
	cut bool
	// walk is the task from which the search for a root came here.
	walk *task
}

// link finds each task's caller and root.
func (ts *tables) link() {
	unanswered := map[request][]*call{}
	for _, t := range ts.tasks {
		for _, c := range t.calls {
			if c.first().tool != delegationTool {
				continue
			}
			// The result is cut, so often not valid JSON; gjson reads up to the field.
			if c.close == nil || c.close.isError {
				key := request{t.id, argument(c, "prompt")}
				unanswered[key] = append(unanswered[key], c)
			} else if child := ts.byID[gjson.Get(c.close.text, "task_id").Str]; child != nil && child.caller == nil {
				child.calledBy(t, c)
			}
		}
	}
	ts.linkUnanswered(unanswered)
	for _, t := range ts.tasks {
		ts.findRoot(t)
	}
}

func (t *task) calledBy(parent *task, c *call) {
	if !t.hasRow || t.parentID == parent.id {
		t.caller, t.parentID = c, parent.id
	}
}

// request is a delegation as both sides know it. prompt is empty where the cut arguments lost it.
type request struct{ parentID, prompt string }

func argument(c *call, name string) string {
	if c.open == nil {
		return ""
	}
	return gjson.Get(c.open.text, name).Str
}

// linkUnanswered places tasks that no result names, as when the parent was
// cancelled first: under the one call that fits, and not if there are several.
func (ts *tables) linkUnanswered(unanswered map[request][]*call) {
	for _, t := range ts.tasks {
		if t.caller != nil || t.parentID == "" {
			continue
		}
		calls := unanswered[request{t.parentID, t.prompt}]
		if len(calls) == 0 {
			calls = unanswered[request{t.parentID, ""}]
		}
		if len(calls) == 1 && calls[0].start <= t.start && (calls[0].end == 0 || t.start <= calls[0].end) {
			t.caller = calls[0]
		}
	}
}

// findRoot sets the root of t and its ancestors, visiting each task once.
func (ts *tables) findRoot(t *task) {
	var path []*task
	at := t
	for ; at != nil && at.walk == nil; at = ts.byID[at.parentID] {
		at.walk = t
		path = append(path, at)
	}
	if len(path) == 0 {
		return
	}
	top, root := path[len(path)-1], ""
	switch {
	case at != nil && at.walk == t:
		loop := path[slices.Index(path, at):]
		top = slices.MinFunc(loop, func(a, b *task) int { return strings.Compare(a.id, b.id) })
		top.parentID, top.caller, top.cut, root = "", nil, true, top.id
	case at != nil:
		root = at.root
	case top.parentID == "" && top.hasRow:
		root = top.id
	case top.parentID == "":
		root = cmp.Or(top.recordedRoot(), top.id)
	case top.depth <= 1:
		root = cmp.Or(top.recordedRoot(), top.parentID)
	}
	for _, below := range path {
		root = cmp.Or(root, below.recordedRoot())
	}
	for _, below := range path {
		below.root = root
	}
}

func (t *task) recordedRoot() string {
	if t.usage == nil {
		return ""
	}
	return t.usage.rootID
}

// parent returns the span that the task's span goes under. Without its call it
// goes under its parent task, and without that under its root.
func (t *task) parent() (span.ID, span.Repairs) {
	switch {
	case t.cut:
		return span.ID{}, span.RepairLoop
	case t.caller != nil:
		return t.caller.id, 0
	case t.root == t.id:
		return span.ID{}, 0
	}
	return decode.HashID(cmp.Or(t.parentID, t.root)), span.RepairParent
}

// agent returns the agent's name. A task that failed before its first response has it only in its caller's arguments.
func (t *task) agent() string {
	const longestName = 128 // the model wrote the arguments
	if t.usage != nil {
		return t.usage.agent
	}
	if t.caller != nil {
		if name := argument(t.caller, "agent_name"); len(name) <= longestName {
			return name
		}
	}
	return ""
}
