package llmsdk

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"tracefixd/span"
)

// isOld reports a span of version 2.0.1, which gives no span a parent, and
// each agent, tool, MCP server and model call a trace id of its own.
func (r *record) isOld() bool {
	switch {
	case !r.Parent.IsZero() || r.TraceText == "":
		return false
	case r.Type == span.TypeLLM:
		return r.Attrs.Get(oldKeyModel) != nil
	}
	hasOldID := r.Attrs.Get(oldKeyAgentID) != nil && r.Attrs.Get(keyAgentID) == nil
	return hasOldID && (r.Type == span.TypeAgent || r.Type == span.TypeTool)
}

// oldExport puts the runs of one 2.0.1 export together.
type oldExport struct {
	parents map[*node]*node
	// runs has each agent under the trace id that newer versions give its run.
	// Calls made inside the run's tools carry that id already.
	runs                      map[string]*node
	agentsByID, agentsByModel timeline[*node]
	tools, toolsByAgent       timeline[*node]
	callsByTrace              timeline[*node]
	// outerRun has the run that a nested agent's model calls name.
	outerRun map[*node]*node
	// inOpenRun has the agents whose model calls name a run that has not ended.
	inOpenRun map[*node]bool
	// own has the trace that a span would have as a top, and traces the one it gets.
	own    map[*node]traceName
	traces map[*node]runTrace
}

type runTrace struct {
	traceName
	top *node
}

func stitchOld(records []*record) *oldExport {
	s := &oldExport{
		parents:   make(map[*node]*node, len(records)),
		runs:      map[string]*node{},
		outerRun:  map[*node]*node{},
		inOpenRun: map[*node]bool{},
		own:       make(map[*node]traceName, len(records)),
		traces:    make(map[*node]runTrace, len(records)),
	}
	var byType [span.TypeStep][]*record
	byEnd := func(a, b *record) int { return cmp.Compare(a.End, b.End) }
	for _, r := range slices.SortedStableFunc(slices.Values(records), byEnd) {
		byType[r.Type] = append(byType[r.Type], r)
		s.index(r)
	}
	for _, r := range byType[span.TypeTool] {
		s.attachTool(r)
	}
	s.attachCalls(byType[span.TypeLLM])
	for _, r := range byType[span.TypeAgent] {
		s.attachAgent(&r.node)
	}
	for _, r := range byType[span.TypeMCP] {
		s.attachMCP(r)
	}
	for _, r := range byType[span.TypeMedia] {
		s.attachToNamedRun(&r.node)
	}
	for _, r := range byType[span.TypeHTTP] {
		s.attachHTTP(&r.node)
	}
	s.apply(records)
	return s
}

func runText(agent *node) string { return agent.agentID() + ":" + agent.TraceText }

func ownTrace(r *record) traceName {
	switch {
	case r.Type == span.TypeAgent && r.Attrs.Get(oldKeyAgentID) != nil:
		text := runText(&r.node)
		return traceName{traceID(text), text}
	case r.Type == span.TypeMCP && r.tool != 0: // its trace id is the server's name, which all calls share
		return traceName{traceID(r.spanText), r.spanText}
	}
	return traceName{r.TraceID, r.TraceText}
}

func (s *oldExport) index(r *record) {
	n := &r.node
	s.own[n] = ownTrace(r)
	switch r.Type {
	case span.TypeAgent:
		s.runs[runText(n)] = n
		s.agentsByID.add(r.agent, r.Start, r.End, n)
		s.agentsByModel.add(keyOf(r.Attrs.Str(oldKeyAgentModel)), r.Start, r.End, n)
	case span.TypeTool:
		s.tools.add(0, r.Start, r.End, n)
		s.toolsByAgent.add(r.agent, r.Start, r.End, n)
	case span.TypeLLM, span.TypeMedia:
		s.callsByTrace.add(keyOf(r.TraceText), r.Start, r.End, n)
	default:
	}
}

func (s *oldExport) attachTool(tool *record) {
	if tool.spanText == "tool:"+tool.TraceText {
		tool.Attrs.Set(keyCallID, span.Str(tool.TraceText))
	}
	runs := slices.Collect(s.agentsByID.around(tool.agent, tool.Start, tool.End))
	runs = slices.DeleteFunc(runs, func(run *node) bool { return !tool.inside(run) })
	tool.ambiguous = len(runs) != 1
	if !tool.ambiguous {
		s.parents[&tool.node] = runs[0]
	}
}

// attachCalls takes the calls in the order they end.
func (s *oldExport) attachCalls(calls []*record) {
	latest := map[*node]*node{} // the last call that each agent got by its times alone
	for _, r := range calls {
		call := &r.node
		agent := s.agentsByID.first(call.agent, call.Start, call.End)
		if (agent == nil || call.agent == 0) && !r.standalone {
			agent = s.onlyCaller(call, call.Attrs.Str(oldKeyModel))
			// An agent makes one call at a time, so of two that overlap one is somebody else's.
			if previous := latest[agent]; agent != nil && previous != nil && previous.End > call.Start {
				delete(s.parents, previous)
				previous.ambiguous, call.ambiguous = true, true
			}
			latest[agent] = call
		}
		if agent != nil && !call.ambiguous {
			s.parents[call] = agent
			s.outerRun[agent] = cmp.Or(s.runs[call.TraceText], s.outerRun[agent])
			if s.runs[call.TraceText] == nil && namesRun(call.TraceText) {
				s.inOpenRun[agent] = true
			}
		}
	}
	for _, r := range calls {
		if s.parents[&r.node] == nil {
			s.attachToNamedRun(&r.node)
		}
	}
}

// onlyCaller returns the one agent that uses model, was running, and was not waiting for a tool.
func (s *oldExport) onlyCaller(call *node, model string) (caller *node) {
	for agent := range s.agentsByModel.around(keyOf(model), call.Start, call.End) {
		if tool := s.toolsByAgent.first(agent.agent, call.Start, call.End); tool != nil && call.End > call.Start {
			continue
		}
		if caller != nil {
			call.ambiguous = true
			return nil
		}
		caller = agent
	}
	return caller
}

// attachToNamedRun finds the parent of a call that carries a run's id but is no agent's own.
func (s *oldExport) attachToNamedRun(call *node) {
	run := s.runs[call.TraceText]
	if run == nil {
		return
	}
	tool, sure := chooseTool(call, toolsAround(&s.toolsByAgent, run.agent, call))
	s.parents[call], call.ambiguous = run, call.ambiguous || !sure
	if tool != nil && sure && s.parents[tool] == run {
		s.parents[call] = tool
	}
}

func (s *oldExport) attachAgent(agent *node) {
	if outer := s.outerRun[agent]; outer != nil && agent.inside(outer) {
		tool, sure := chooseTool(agent, toolsAround(&s.toolsByAgent, outer.agent, agent))
		s.parents[agent], agent.ambiguous = outer, !sure
		if tool != nil && sure {
			s.parents[agent] = tool
		}
		return
	}
	tools := slices.DeleteFunc(toolsAround(&s.tools, 0, agent), func(tool *node) bool { return !wraps(tool, agent) })
	agent.ambiguous = len(tools) > 1
	if len(tools) == 1 {
		s.parents[agent] = tools[0]
	}
}

func (s *oldExport) attachMCP(r *record) {
	if r.tool == 0 {
		return // a connection
	}
	call := &r.node
	tools := toolsAround(&s.tools, 0, call)
	tools = slices.DeleteFunc(tools, func(tool *node) bool { return tool.tool != call.tool && !wraps(tool, call) })
	// Tools of one agent can be paired by order: a mistake there moves nothing into a stranger's trace.
	oneAgent := !slices.ContainsFunc(tools, func(tool *node) bool { return tool.agent != tools[0].agent })
	tool, sure := chooseTool(call, tools)
	call.ambiguous = !sure
	if tool != nil && (sure || oneAgent) {
		s.parents[call] = tool
		return
	}
	r.TraceID, r.TraceText = s.own[call].id, s.own[call].text
}

func (s *oldExport) attachHTTP(http *node) {
	call := s.callsByTrace.first(keyOf(http.TraceText), anyStart, http.End)
	switch {
	case call == nil: // a failed model call leaves only its attempts
		_, model, _ := strings.Cut(http.Attrs.Str("llm.queue"), "/")
		if agent := s.onlyCaller(http, model); agent != nil {
			s.parents[http] = agent
		} else {
			s.attachToNamedRun(http)
		}
	case s.parents[call] == nil:
		s.parents[http], http.ambiguous = call, call.ambiguous
	default:
		s.parents[http], http.ambiguous = s.parents[call], call.ambiguous
	}
}

func (s *oldExport) apply(records []*record) {
	for _, r := range records {
		s.traceOf(&r.node)
	}
	first := map[spanRef]*record{}
	for _, r := range records {
		if trace := s.traces[&r.node]; trace.id != r.TraceID {
			r.TraceID, r.TraceText = trace.id, trace.text
			r.Repairs |= span.RepairStitched
		}
		// Stitching brings equal ids into one trace. The splice stage, which mends all
		// other shared ids, sees only ids, and could not tell whose the children are.
		ref := spanRef{r.TraceID, r.ID}
		if other := first[ref]; other == nil {
			first[ref] = r
		} else if other.Start != r.Start || other.End != r.End {
			r.Attrs.Set(span.KeyOriginalID, span.Str(r.ID.String()))
			r.ID = span.DeriveID(r.ID.String(), strconv.FormatUint(r.Start, 10)+"-"+strconv.FormatUint(r.End, 10))
			r.Repairs |= span.RepairSharedID
		}
	}
	for child, parent := range s.parents {
		child.Parent = parent.ID
		child.Repairs |= span.RepairParent
	}
}

// traceOf notes the trace of n and of the spans above it.
func (s *oldExport) traceOf(n *node) {
	top, traces := n, s.traces
	trace, known := traces[top]
	for !known && s.parents[top] != nil {
		top = s.parents[top]
		trace, known = traces[top]
	}
	if !known {
		trace = runTrace{s.own[top], top}
	}
	traces[top] = trace
	for ; n != top; n = s.parents[n] {
		traces[n] = trace
	}
}
