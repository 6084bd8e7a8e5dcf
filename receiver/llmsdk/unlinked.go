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
	firstEnd := uint64(anyStart)
	for _, r := range b.records {
		firstEnd = min(firstEnd, r.End)
		if r.Type == span.TypeTool {
			tools.add(0, r.Start, r.End, &r.node)
		} else if r.Type == span.TypeAgent && r.Parent.IsZero() {
			roots = append(roots, r)
		}
	}
	hosts := traceHosts{}
	for _, root := range roots {
		// If the request begins after the agent did, part of its trace may have left already.
		if b.complete || firstEnd <= root.Start {
			hosts.adopt(root, toolsAround(&tools, 0, &root.node))
		}
	}
	if len(hosts) == 0 {
		return
	}
	if b.complete {
		b.withdrawMoved(hosts)
	}
	for _, r := range b.records {
		if host := hosts.outermost(r.TraceID); host != nil {
			r.TraceID, r.TraceText = host.id, host.text
			r.Repairs |= span.RepairStitched
		}
	}
}

// withdrawMoved withdraws each span that moves from its own trace, and from those on its way.
func (b *batch) withdrawMoved(hosts traceHosts) {
	for _, r := range b.records {
		from := traceName{r.TraceID, r.TraceText}
		for depth := 0; hosts[from.id] != nil && depth < maxNesting; depth++ {
			b.withdrawn.add(r, from)
			from = *hosts[from.id]
		}
	}
}

type traceName struct {
	id   span.TraceID
	text string
}

// traceHosts maps a trace to the one it moves into.
type traceHosts map[span.TraceID]*traceName

func (h traceHosts) adopt(root *record, tools []*node) {
	tools = slices.DeleteFunc(tools, func(tool *node) bool { return tool.TraceID == root.TraceID || !wraps(tool, &root.node) })
	tools = slices.CompactFunc(tools, func(a, b *node) bool { return a.ID == b.ID })
	if root.ambiguous = len(tools) > 1; len(tools) != 1 {
		return
	}
	tool := tools[0]
	host := h.outermost(tool.TraceID)
	if host == nil {
		host = &traceName{tool.TraceID, tool.TraceText}
	}
	if earlier := h.outermost(root.TraceID); host.id == root.TraceID || earlier != nil && earlier.id != host.id {
		return
	}
	h[root.TraceID] = host
	root.Parent, root.parentType = tool.ID, span.TypeTool
	root.Repairs |= span.RepairParent
}

// outermost returns the trace that id ends up in, or nil if it stays.
func (h traceHosts) outermost(id span.TraceID) *traceName {
	host := h[id]
	if host == nil {
		return nil
	}
	for h[host.id] != nil {
		host = h[host.id]
	}
	for id != host.id { // shorten the way for the next span
		next := h[id].id
		h[id], id = host, next
	}
	return host
}
