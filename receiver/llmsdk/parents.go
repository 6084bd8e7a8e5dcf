package llmsdk

import (
	"slices"

	"tracefixd/span"
)

// findParents sets each span's found parent. The SDK's own choice is merely the agent
// or tool that it opened last in the trace, and nothing for spans it never opened.
func (g *group) findParents() {
	for _, list := range [...][]*member{g.sent, g.spans} {
		for _, m := range list {
			g.index(m)
		}
	}
	g.findRunning()
	g.findAll(span.TypeTool, g.parentOfTool)
	g.findAll(span.TypeAgent, g.parentOfAgent)
	g.findAll(span.TypeLLM, g.parentOfCall)
	g.findAll(span.TypeMedia, g.parentOfCall)
	g.findAll(span.TypeMCP, g.parentByTime)
	g.findAll(span.TypeHTTP, g.parentOfRequest)
}

func (g *group) findAll(t span.Type, find func(*member) parentRef) {
	for _, m := range g.spans {
		if m.Type != t || m.Repairs&span.RepairParent != 0 { // stitching has given those their parent
			continue
		}
		if found := find(m); found.id != m.ID {
			m.found = found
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

func (g *group) parentOfTool(tool *member) parentRef {
	if agent := g.agentOf(tool); agent != nil {
		return under(&agent.node)
	}
	if run := g.runningByID[tool.agent]; run != nil && run.since <= tool.Start {
		return parentRef{id: run.span}
	}
	return g.chainStartOf(tool).given()
}

// chainStartOf climbs from tool through the tools of the same agent.
func (g *group) chainStartOf(tool *member) *member {
	var climbed []*member
	for tool.chainStart == nil {
		tool.chainStart = tool // also ends a climb that loops
		climbed = append(climbed, tool)
		above := g.byID[tool.Parent]
		if above != nil && above.Type == span.TypeTool && above.agent == tool.agent && tool.agent != 0 {
			tool = above
		}
	}
	start := tool.chainStart
	for _, m := range climbed {
		m.chainStart = start
	}
	return start
}

func (g *group) parentOfAgent(agent *member) parentRef {
	if agent.isTop() {
		return agent.given()
	}
	if found, ok := g.toolThatRan(agent, agent.given(), agent.parentType); ok {
		return found
	}
	// Runs side by side under one traceparent are chained like parallel tools.
	above := g.byID[agent.Parent]
	if above != nil && above.Type == span.TypeAgent && above.found.elsewhere && agent.End > above.End {
		return above.found
	}
	return agent.given()
}

// toolThatRan finds the tool that ran m, to which the SDK gave the parent given.
func (g *group) toolThatRan(m *member, given parentRef, givenType span.Type) (found parentRef, ok bool) {
	tools := innermost(toolsAround(&g.tools, 0, &m.node))
	tool, sure := chooseTool(&m.node, tools)
	stillRunning := givenType == span.TypeTool && g.byID[given.id] == nil
	if len(tools) == 0 || stillRunning && !endsWith(tools[0], &m.node) {
		return given, false
	}
	m.ambiguous = !sure
	switch {
	case tool != nil:
		return under(tool), true
	case slices.ContainsFunc(tools, func(tool *node) bool { return tool.ID == given.id }):
		return given, true
	}
	if shared := g.byID[tools[0].ID].found; !shared.isTop() {
		return shared, true // whichever tool it was, it is below this agent
	}
	return given, false
}

// parentOfCall finds the parent of a model call or a generated medium.
func (g *group) parentOfCall(call *member) parentRef {
	if own, ok := g.ownAgentOf(call); ok {
		return own
	}
	given, givenType := call.given(), call.parentType
	if request := g.requestOf(call); given.id.IsZero() && request != nil {
		given, givenType = request.given(), request.parentType
	}
	switch {
	case given.id.IsZero():
		return g.parentByTime(call)
	case call.agent == 0 && givenType == span.TypeTool:
		given, _ = g.toolThatRan(call, given, givenType)
	}
	return given
}

func (g *group) ownAgentOf(call *member) (found parentRef, ok bool) {
	if agent := g.agentOf(call); agent != nil {
		found = under(&agent.node)
	} else if run := g.runningByID[call.agent]; run != nil && run.confirmed && run.since <= call.End {
		found = parentRef{id: run.span}
	} else {
		return found, false
	}
	if found.id == call.Parent || call.Start == call.End {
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

func (g *group) parentByTime(m *member) parentRef {
	if !m.Parent.IsZero() {
		return m.given()
	}
	if m.agent == 0 {
		if found, ok := g.toolThatRan(m, parentRef{}, span.TypeOther); ok {
			return found
		}
	}
	if run := g.runningByID[m.agent]; run != nil && run.since <= m.End {
		return parentRef{id: run.span}
	}
	if agent := g.agents.first(0, m.End, m.End); agent != nil && agent.Start <= m.Start+2*tick && agent.Start < m.End+tick {
		return under(&agent.node)
	}
	if g.earliestRunning != nil && g.earliestRunning.since <= m.Start {
		return parentRef{id: g.earliestRunning.span}
	}
	if g.rootRequest != nil {
		return under(&g.rootRequest.node)
	}
	return parentRef{}
}

// parentOfRequest keeps an http span beside its model call, or under one that is a root.
func (g *group) parentOfRequest(request *member) parentRef {
	if !request.Parent.IsZero() {
		for call := range g.calls.around(0, request.Start, request.End) {
			opened := call.Parent == request.Parent && call.Start <= request.Start
			if opened || call.Parent.IsZero() && !call.found.id.IsZero() && g.requestOf(call) == request {
				return call.found
			}
		}
		return request.given()
	}
	for call := range g.calls.around(0, anyStart, request.End) {
		switch {
		case !call.Parent.IsZero():
		case call.found.id.IsZero():
			return under(&call.node)
		case g.rootRequest != nil && call.found.id == g.rootRequest.ID:
			return call.found
		}
	}
	if g.rootRequest == nil {
		g.rootRequest = request
	}
	return under(&g.rootRequest.node)
}
