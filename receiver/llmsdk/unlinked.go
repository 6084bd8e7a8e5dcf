package llmsdk

import (
	"slices"

	"tracefixd/span"
)

// stitchUnlinked moves the trace of a nested agent that was not handed its
// tool's context under that tool. Spans keep their ids, as in every form.
func (b *batch) stitchUnlinked() {
	var roots []*record
	var tools timeline[*node]
	for _, r := range b.records {
		if r.Type == span.TypeTool {
			tools.add(0, r.Start, r.End, &r.node)
		} else if r.Type == span.TypeAgent && r.Parent.IsZero() {
			roots = append(roots, r)
		}
	}
	moves := traceMoves{}
	for _, root := range roots {
		// If the request begins after the agent did, part of its trace may have left already.
		if !b.complete && b.firstEnd > root.Start {
			continue
		}
		if target := moves.adopt(root, toolsWrapping(&tools, &root.node)); target != nil {
			b.moves = append(b.moves, &move{from: root.TraceID, to: *target, root: root.ID, tool: root.Parent})
		}
	}
	if len(moves) == 0 {
		return
	}
	if b.complete {
		b.withdrawMoved(moves)
	}
	for _, r := range b.records {
		if target := moves.outermost(r.TraceID); target != nil {
			r.TraceID, r.TraceText = target.id, target.text
			r.Repairs |= span.RepairStitched
		}
	}
}

// toolsWrapping returns the tools of other traces that begin and end with root.
func toolsWrapping(tools *timeline[*node], root *node) []*node {
	found := slices.DeleteFunc(toolsAround(tools, 0, root), func(tool *node) bool {
		return tool.TraceID == root.TraceID || !wraps(tool, root)
	})
	return slices.CompactFunc(found, func(a, b *node) bool { return a.ID == b.ID })
}

// withdrawMoved withdraws each span that moves from its own trace, and from those on its way.
func (b *batch) withdrawMoved(moves traceMoves) {
	for _, r := range b.records {
		from := traceName{r.TraceID, r.TraceText}
		for depth := 0; moves[from.id] != nil && depth < maxNesting; depth++ {
			b.withdrawn.add(r, from)
			from = *moves[from.id]
		}
	}
}

type traceName struct {
	id   span.TraceID
	text string
}

// traceMoves maps a trace to the one it moves into.
type traceMoves map[span.TraceID]*traceName

// adopt puts root under the one tool that wraps it, and returns the trace that it moves into, or nil.
func (h traceMoves) adopt(root *record, tools []*node) *traceName {
	root.ambiguous = len(tools) > 1
	if len(tools) != 1 {
		return nil
	}
	tool := tools[0]
	target := h.outermost(tool.TraceID)
	if target == nil {
		target = &traceName{tool.TraceID, tool.TraceText}
	}
	if earlier := h.outermost(root.TraceID); target.id == root.TraceID || earlier != nil && earlier.id != target.id {
		return nil
	}
	h[root.TraceID] = target
	root.Parent, root.parentType = tool.ID, span.TypeTool
	root.Repairs |= span.RepairParent
	return target
}

// outermost returns the trace that id ends up in, or nil if it stays.
func (h traceMoves) outermost(id span.TraceID) *traceName {
	target := h[id]
	if target == nil {
		return nil
	}
	for h[target.id] != nil {
		target = h[target.id]
	}
	for id != target.id { // shorten the way for the next span
		next := h[id].id
		h[id] = target
		id = next
	}
	return target
}
