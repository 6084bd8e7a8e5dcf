package llmsdk

import (
	"slices"

	"tracefixd/span"
)

// toolsAround returns the tools under k that could have run child, in the order they end.
func toolsAround(tools *timeline[*node], k key, child *node) (found []*node) {
	start := child.Start
	if child.Type == span.TypeMCP {
		start += 2 * tick // it is computed from a duration on another clock
	}
	named := false
	for tool := range tools.around(k, start, child.End) {
		if child.Type != span.TypeAgent || child.inside(tool) && (tool.agent != child.agent || tool.agent == 0) {
			found = append(found, tool)
			named = named || child.tool != 0 && tool.tool == child.tool
		}
	}
	if named {
		found = slices.DeleteFunc(found, func(tool *node) bool { return tool.tool != child.tool })
	}
	return found
}

// innermost drops the tools of outer agents, which enclose whatever a nested agent's tool does.
func innermost(tools []*node) []*node {
	if len(tools) < 2 {
		return tools
	}
	inner := tools[0]
	for _, tool := range tools[1:] {
		if tool.agent != inner.agent && tool.inside(inner) {
			inner = tool
		}
	}
	return slices.DeleteFunc(tools, func(tool *node) bool { return tool.agent != inner.agent && inner.inside(tool) })
}

func endsWith(tool, child *node) bool { return tool.End-child.End <= tightEnd }

func wraps(tool, child *node) bool {
	return endsWith(tool, child) && child.Start <= tool.Start+tightStart
}

// chooseTool returns the tool that ran child: the only one, or else the one
// that ends with it. Tools that end in the same tick are paired with their
// children in order, which is likely but not sure.
func chooseTool(child *node, tools []*node) (chosen *node, sure bool) {
	if len(tools) == 1 {
		return tools[0], true
	}
	if len(tools) == 0 || !endsWith(tools[0], child) {
		return nil, len(tools) == 0
	}
	free := slices.IndexFunc(tools, func(tool *node) bool { return !tool.taken && endsWith(tool, child) })
	chosen = tools[max(free, 0)]
	chosen.taken = true
	return chosen, free <= 0 && tools[1].End > chosen.End+tick
}
