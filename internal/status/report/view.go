// Package report arranges the account of a trace as rows, for the trace page and the terminal, and prints them on the latter.
package report

import (
	"cmp"
	"slices"

	"tracefixd/internal/status/account"
	"tracefixd/span"
)

// maxIndent is the depth beyond which rows are not indented further.
const maxIndent = 16

// Row is one span in its place in a tree.
type Row struct {
	*account.Span
	Depth int
	// Left and Width place the span's bar, as shares of the view's duration.
	Left, Width float64
	// Missing is the id of a parent that is not in the view, or zero.
	Missing span.ID
	// Loop says that the row stands at the top because its parent is below it.
	Loop bool

	// rails has bit d set if the row's ancestor at depth d+1, or the row itself, has a later sibling.
	rails uint32
}

// Guide is a piece of the lines that draw a tree.
type Guide uint8

// The guides.
const (
	Gap    Guide = iota
	Rail         // passes by
	Branch       // leads to the row and goes on
	Corner       // leads to the row and ends
)

// Indent is the number of guides before the row.
func (r *Row) Indent() int { return min(r.Depth, maxIndent) }

// Guide returns the guide at a level below Indent.
func (r *Row) Guide(level int) Guide {
	switch own, goesOn := level == r.Indent()-1, r.rails&(1<<level) != 0; {
	case own && goesOn:
		return Branch
	case own:
		return Corner
	case goesOn:
		return Rail
	}
	return Gap
}

// Duration is the length of the row's span in nanoseconds.
func (r *Row) Duration() uint64 { return max(r.End, r.Start) - cmp.Or(r.Start, r.End) }

// View is a trace as a forest: parents before their children, siblings by start time.
type View struct {
	Rows       []Row
	Start, End uint64
	// Usage adds up what the sent spans count.
	Usage  span.Usage
	Failed int
}

// Duration is the time from the first start to the last end, in nanoseconds.
func (v *View) Duration() uint64 { return v.End - v.Start }

// Before arranges every span of a trace as it was received.
func Before(t *account.Trace) View {
	nodes := make([]node, len(t.Spans))
	for i, s := range t.Spans {
		nodes[i] = node{span: s, id: s.ID, parentID: s.Parent}
	}
	return arrange(nodes)
}

// After arranges the spans that were sent, as they were sent.
func After(t *account.Trace) View {
	nodes := make([]node, 0, len(t.Spans))
	for _, s := range t.Spans {
		if s.Fate == account.Sent {
			nodes = append(nodes, node{span: s, id: s.SentID, parentID: s.SentParent})
		}
	}
	return arrange(nodes)
}

const none = -1

// node is a span with links to others, by index.
type node struct {
	span                   *account.Span
	id, parentID           span.ID
	parent, child, sibling int
	// walk is the search for loops that first passed the node, from 1.
	walk int
	loop bool
}

func arrange(nodes []node) View {
	findParents(nodes)
	cutLoops(nodes)
	v := View{Rows: make([]Row, 0, len(nodes))}
	var rails uint32
	for at, depth := linkChildren(nodes), 0; at != none; at, depth = next(nodes, at, depth) {
		n := &nodes[at]
		if level := min(depth, maxIndent) - 1; level >= 0 {
			if rails &^= 1 << level; n.sibling != none {
				rails |= 1 << level
			}
		}
		row := Row{Span: n.span, Depth: depth, Loop: n.loop, rails: rails}
		if n.parent == none && !n.loop {
			row.Missing = n.parentID
		}
		v.add(row)
	}
	v.placeBars()
	return v
}

// findParents gives the children of a shared id to the first span that had it, as splicing does.
func findParents(nodes []node) {
	byID := make(map[span.ID]int, len(nodes))
	for i := range slices.Backward(nodes) {
		byID[nodes[i].id] = i
	}
	for i := range nodes {
		n := &nodes[i]
		n.parent, n.child = none, none
		if parent, found := byID[n.parentID]; found && !n.parentID.IsZero() {
			n.parent = parent
		}
	}
}

// cutLoops cuts each loop at the span that closed it, which is the last to arrive.
func cutLoops(nodes []node) {
	for from := range nodes {
		at := from
		for ; at != none && nodes[at].walk == 0; at = nodes[at].parent {
			nodes[at].walk = from + 1
		}
		if at == none || nodes[at].walk != from+1 {
			continue
		}
		last := at
		for member := nodes[at].parent; member != at; member = nodes[member].parent {
			last = max(last, member)
		}
		nodes[last].parent, nodes[last].loop = none, true
	}
}

// linkChildren chains siblings by start time, and returns the first top.
func linkChildren(nodes []node) (first int) {
	order := make([]int, len(nodes))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int {
		return cmp.Or(cmp.Compare(nodes[a].span.Start, nodes[b].span.Start), cmp.Compare(a, b))
	})
	first = none
	for _, at := range slices.Backward(order) {
		head := &first
		if parent := nodes[at].parent; parent != none {
			head = &nodes[parent].child
		}
		nodes[at].sibling, *head = *head, at
	}
	return first
}

// next returns the node after at in a depth-first walk, and its depth.
func next(nodes []node, at, depth int) (int, int) {
	if child := nodes[at].child; child != none {
		return child, depth + 1
	}
	for nodes[at].sibling == none && depth > 0 {
		at, depth = nodes[at].parent, depth-1
	}
	return nodes[at].sibling, depth
}

func (v *View) add(row Row) {
	v.Rows = append(v.Rows, row)
	v.Usage.AddAll(&row.Usage)
	if row.IsFailure() {
		v.Failed++
	}
	if row.Start == 0 { // it has no time, and would stretch the view back to 1970
		return
	}
	v.Start, v.End = min(cmp.Or(v.Start, row.Start), row.Start), max(v.End, row.Start, row.End)
}

func (v *View) placeBars() {
	whole := float64(v.Duration())
	for i := range v.Rows {
		if r := &v.Rows[i]; r.Start != 0 && whole > 0 {
			r.Left, r.Width = float64(r.Start-v.Start)/whole, float64(r.Duration())/whole
		}
	}
}
