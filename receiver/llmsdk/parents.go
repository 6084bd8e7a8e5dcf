package llmsdk

import (
	"slices"

	"tracefixd/span"
)

// findParents sets each span's place. The SDK's own choice is merely the agent
// or tool that it opened last in the trace, and nothing for spans it never opened.
func (g *group) findParents() {
	for _, list := range [...][]*member{g.sent, g.spans} {
		for _, m := range list {
			g.index(m)
		}
	}
	g.findHomes()
	g.placeAll(span.TypeTool, g.placeTool)
	g.placeAll(span.TypeAgent, g.placeAgent)
	g.placeAll(span.TypeLLM, g.placeCall)
	g.placeAll(span.TypeMedia, g.placeCall)
	g.placeAll(span.TypeMCP, g.placeParentless)
	g.placeAll(span.TypeHTTP, g.placeRequest)
}

func (g *group) placeAll(t span.Type, find func(*member) place) {
	for _, m := range g.spans {
		if m.Type != t || m.Repairs&span.RepairParent != 0 { // stitching has settled those
			continue
		}
		if found := find(m); found.parent != m.ID {
			m.place = found
		}
	}
}

func (g *group) index(m *member) {
	g.byID[m.ID] = m
	switch m.Type {
	case span.TypeAgent:
		g.agents.add(0, m.Start, m.End, m)
		g.agentsByID.add(m.agent, m.Start, m.End, m)
	case span.TypeTool:
		g.tools.add(0, m.Start, m.End, &m.node)
	case span.TypeLLM, span.TypeMedia:
		g.calls.add(0, m.Start, m.End, m)
	case span.TypeHTTP:
		// Mirrored in time, so that a search finds the last one to end before a given moment.
		g.requests.add(0, 0, ^m.End, m)
		if m.memo != nil && m.Parent.IsZero() {
			g.rootRequest = m
		}
	default:
	}
}

// agentOf returns the run of m's agent that m ended in, if that has come.
func (g *group) agentOf(m *member) *member {
	if m.agent == 0 {
		return nil
	}
	if given := g.byID[m.Parent]; given != nil && given.Type == span.TypeAgent && given.agent == m.agent {
		return given
	}
	return g.agentsByID.first(m.agent, m.End, m.End)
}

func (g *group) placeTool(tool *member) place {
	if agent := g.agentOf(tool); agent != nil {
		return under(&agent.node)
	}
	if h := g.homes[tool.agent]; h != nil && h.since <= tool.Start {
		return place{parent: h.span}
	}
	return g.chainStartOf(tool).given()
}

// chainStartOf climbs from tool through the tools of the same agent.
func (g *group) chainStartOf(tool *member) *member {
	var climbed []*member
	for tool.chainStart == nil {
		tool.chainStart = tool // also ends a climb that loops
		climbed = append(climbed, tool)
		if above := g.byID[tool.Parent]; above != nil && above.Type == span.TypeTool && above.agent == tool.agent && tool.agent != 0 {
			tool = above
		}
	}
	start := tool.chainStart
	for _, m := range climbed {
		m.chainStart = start
	}
	return start
}

func (g *group) placeAgent(agent *member) place {
	if agent.isTop() {
		return agent.given()
	}
	if found, ok := g.placeInTool(agent, agent.given(), agent.parentType); ok {
		return found
	}
	// Runs side by side under one traceparent are chained like parallel tools.
	if above := g.byID[agent.Parent]; above != nil && above.Type == span.TypeAgent && above.place.elsewhere && agent.End > above.End {
		return above.place
	}
	return agent.given()
}

// placeInTool finds the tool that ran m, which the SDK placed at given.
func (g *group) placeInTool(m *member, given place, givenType span.Type) (found place, ok bool) {
	tools := innermost(toolsAround(&g.tools, 0, &m.node))
	tool, sure := chooseTool(&m.node, tools)
	stillRunning := givenType == span.TypeTool && g.byID[given.parent] == nil
	if len(tools) == 0 || stillRunning && !endsWith(tools[0], &m.node) {
		return given, false
	}
	m.ambiguous = !sure
	switch {
	case tool != nil:
		return under(tool), true
	case slices.ContainsFunc(tools, func(tool *node) bool { return tool.ID == given.parent }):
		return given, true
	}
	if shared := g.byID[tools[0].ID].place; !shared.isTop() {
		return shared, true // whichever tool it was, it is below this agent
	}
	return given, false
}

// placeCall places a model call or a generated medium.
func (g *group) placeCall(call *member) place {
	if own, ok := g.placeWithOwnAgent(call); ok {
		return own
	}
	given, givenType := call.given(), call.parentType
	if request := g.requestOf(call); given.parent.IsZero() && request != nil {
		given, givenType = request.given(), request.parentType
	}
	switch {
	case given.parent.IsZero():
		return g.placeParentless(call)
	case call.agent == 0 && givenType == span.TypeTool:
		given, _ = g.placeInTool(call, given, givenType)
	}
	return given
}

func (g *group) placeWithOwnAgent(call *member) (found place, ok bool) {
	if agent := g.agentOf(call); agent != nil {
		found = under(&agent.node)
	} else if h := g.homes[call.agent]; h != nil && h.confirmed && h.since <= call.End {
		found = place{parent: h.span}
	} else {
		return found, false
	}
	if found.parent == call.Parent || call.Start == call.End {
		return found, true
	}
	// An agent makes no call while it waits for a tool: the tool has passed the conversation id on.
	for tool := range g.tools.around(0, call.Start, call.End) {
		if tool.agent == call.agent && (tool.Start < call.Start || !call.Parent.IsZero()) {
			return found, false
		}
	}
	return found, true
}

// requestOf returns the http span of a call that the SDK did not open. A
// streamed call takes its start from that span, and a medium follows it.
func (g *group) requestOf(call *member) *member {
	for request := range g.requests.around(0, 0, ^call.End) {
		if call.Type == span.TypeMedia || request.Start == call.Start {
			return request
		}
		if request.End < call.Start {
			break
		}
	}
	return nil
}

func (g *group) placeParentless(m *member) place {
	if !m.Parent.IsZero() {
		return m.given()
	}
	if m.agent == 0 {
		if found, ok := g.placeInTool(m, place{}, span.TypeOther); ok {
			return found
		}
	}
	if h := g.homes[m.agent]; h != nil && h.since <= m.End {
		return place{parent: h.span}
	}
	if agent := g.agents.first(0, m.End, m.End); agent != nil && agent.Start <= m.Start+2*tick && agent.Start < m.End+tick {
		return under(&agent.node)
	}
	if g.running != nil && g.running.since <= m.Start {
		return place{parent: g.running.span}
	}
	if g.rootRequest != nil {
		return under(&g.rootRequest.node)
	}
	return place{}
}

// placeRequest keeps an http span beside its model call, or under one that is a root.
func (g *group) placeRequest(request *member) place {
	if !request.Parent.IsZero() {
		for call := range g.calls.around(0, request.Start, request.End) {
			opened := call.Parent == request.Parent && call.Start <= request.Start
			if opened || call.Parent.IsZero() && !call.place.parent.IsZero() && g.requestOf(call) == request {
				return call.place
			}
		}
		return request.given()
	}
	for call := range g.calls.around(0, anyStart, request.End) {
		switch {
		case !call.Parent.IsZero():
		case call.place.parent.IsZero():
			return under(&call.node)
		case g.rootRequest != nil && call.place.parent == g.rootRequest.ID:
			return call.place
		}
	}
	if g.rootRequest == nil {
		g.rootRequest = request
	}
	return under(&g.rootRequest.node)
}
