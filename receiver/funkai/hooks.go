package funkai

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// lookback bounds every search among neighbours in time, so that wide runs take linear time.
const lookback = 1024

// hook is one hook line: a step's start or finish, or a model call.
type hook struct {
	// digest is the same for a repeat.
	digest span.ID
	at     uint64
	call   *call

	finish         bool
	index          int64
	step, stepType string
	duration       uint64
	// value is what the step returned, until readValue has made returned and branches of it.
	value decode.Record
	// returned has the output, usage and tools of the step, and is nil if the step returned nothing.
	returned *node
	// branches are the indexes of the steps that the value of an all, a map or a race names.
	branches []*int64
}

var (
	errUnknownHook = errors.New("the hook is none of flow.onStepStart, flow.onStepFinish and agent.onStepFinish")
	errUntimedStep = errors.New(`a step's hook event needs its time: {"hook": ..., "at": Date.now(), "event": ...}`)
)

// readHook reads a line or a bare event.
func readHook(line *fields, room *room) (*hook, error) {
	event := line
	if line.Event.Exists() {
		event = &fields{}
		event.read(line.Event)
	}
	h := &hook{at: decode.Time(line.At)}
	switch {
	case event.StepID.Exists():
		h.call = readCall(event, h.at, room)
		h.digest = decode.HashID(line.At.Raw, event.StepID.Raw, event.Usage.Raw, event.ToolCalls.Raw)
		return h, nil
	case !event.Step.IsObject():
		return nil, errUnknownHook
	case h.at == 0:
		return nil, errUntimedStep
	}
	var step struct{ ID, Index, Type decode.Record }
	decode.Fields(event.Step, &step)
	h.step, h.index, h.stepType = step.ID.String(), step.Index.Int(), step.Type.Str
	h.finish, h.duration, h.value = event.Duration.Exists(), nanos(event.Duration), event.Result
	h.digest = decode.HashID(line.At.Raw, event.Step.Raw, event.Duration.Raw, h.value.Raw)
	return h, nil
}

// readValue is put off until it is needed, since the result has the same values.
func (h *hook) readValue() {
	if !h.value.Exists() {
		return
	}
	h.returned = newStep("", h.stepType)
	h.returned.readValue(h.value)
	addBranch := func(outcome decode.Record) {
		if index := outcome.Get("step.index"); index.Exists() {
			h.branches = append(h.branches, new(index.Int()))
		}
	}
	switch h.returned.stepType {
	case "all", "map":
		decode.Elements(h.value, addBranch)
	case "race":
		addBranch(h.value)
	}
	h.value = decode.Record{}
}

func readCall(event *fields, at uint64, room *room) *call {
	c := &call{at: at, agent: event.StepID.Str, usage: readUsage(event.Usage)}
	if colon := strings.LastIndexByte(c.agent, ':'); colon >= 0 {
		if turn, err := strconv.ParseInt(c.agent[colon+1:], 10, 64); err == nil {
			c.agent, c.turn = c.agent[:colon], turn
		}
	}
	room.each(event.ToolCalls, func(tool decode.Record) {
		c.tools = append(c.tools, new(decode.Field(tool, "toolName").Str))
	})
	return c
}

// sortHooks puts the hooks in order of time, and returns their model calls.
func (r *run) sortHooks() (calls []*call) {
	slices.SortStableFunc(r.hooks, func(a, b *hook) int { return cmp.Compare(a.at, b.at) })
	for i, h := range r.hooks {
		if h.call != nil {
			h.call.hook = i + 1
			calls = append(calls, h.call)
		}
	}
	return calls
}
