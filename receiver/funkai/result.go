package funkai

import (
	"cmp"
	"crypto/sha256"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"tracefixd/receiver/decode"
	"tracefixd/span"
	"tracefixd/span/view"
)

// result is what a flow returned. Its own usage is not read: wrapper steps double it.
type result struct {
	// digest is the same for a repeat.
	digest span.ID
	// received is when its request came, if it has had to wait.
	received uint64
	// duration is in nanoseconds.
	duration      uint64
	failure       decode.Content
	input, output decode.Content
	inputHash     [sha256.Size]byte
	// steps has each step before its children.
	steps []*node
}

// isTimed is false without a result.
func (res *result) isTimed() bool {
	return res != nil && slices.ContainsFunc(res.steps, func(step *node) bool { return step.start != 0 })
}

// readResult reads the result in f, which is all or part of the record value.
func readResult(value decode.Record, f *fields, room *room) *result {
	res := &result{digest: decode.HashID(value.Raw), duration: nanos(f.Duration), inputHash: noInputHash}
	if f.OK.Type == gjson.False {
		res.failure = readFailure(f.Error)
	}
	if !f.Trace.Exists() && f.Usage.IsObject() { // a plain agent's result
		agent := &node{kind: agentNode}
		agent.readAgentOutput(f)
		res.steps = []*node{agent}
		return res
	}
	res.output = decode.Output.Of(f.Output.String())
	if first := f.Messages.Get("0"); first.Get("role").Str == "user" {
		input := first.Get("content").String()
		res.input, res.inputHash = decode.Input.Of(input), sha256.Sum256(view.Bytes(input))
	}
	res.readEntries(f.Trace, 0, room)
	return res
}

var noInputHash = sha256.Sum256(nil)

func (res *result) readEntries(entries decode.Record, parentNumber int, room *room) {
	room.each(entries, func(entry decode.Record) {
		if entry.IsObject() {
			var f fields
			f.read(entry)
			res.readEntry(&f, parentNumber, room)
		}
	})
}

func (res *result) readEntry(f *fields, parentNumber int, room *room) {
	n := newStep(f.ID.String(), f.Type.Str)
	res.steps = append(res.steps, n)
	n.parentNumber = parentNumber
	n.start, n.end = decode.Time(f.StartedAt), decode.Time(f.FinishedAt)
	n.input = decode.Input.Of(f.Input.String())
	n.readValue(f.Output)
	if f.Usage.Exists() {
		n.usage = readUsage(f.Usage)
	}
	if f.Error.Exists() {
		n.failure = readFailure(f.Error)
	}
	res.readEntries(f.Children, len(res.steps), room)
}

func newStep(id, stepType string) *node {
	n := &node{kind: stepNode, name: id, stepType: cmp.Or(strings.ToLower(stepType), "step")}
	if n.stepType == "agent" {
		n.kind = agentNode
	}
	return n
}

// readValue reads what a step returned.
func (n *node) readValue(value decode.Record) {
	if n.kind != agentNode || !value.IsObject() {
		n.output = decode.Output.Of(value.String())
		return
	}
	var f fields
	f.read(value)
	n.readAgentOutput(&f)
}

func (n *node) readAgentOutput(f *fields) {
	n.output = decode.Output.Of(f.Output.String())
	n.finishReason = f.FinishReason.Str
	n.usage = readUsage(f.Usage)
	turn := int64(-1)
	unanswered := map[string]*node{}
	decode.Elements(f.Messages, func(message decode.Record) {
		var m struct{ Role, Content decode.Record }
		decode.Fields(message, &m)
		if m.Role.Str == "assistant" {
			turn++
		}
		decode.Elements(m.Content, func(part decode.Record) { n.readPart(part, turn, unanswered) })
	})
}

// readPart reads one part of an agent's message, the only record of its tool calls' ids and outcomes.
func (n *node) readPart(part decode.Record, turn int64, unanswered map[string]*node) {
	var p struct{ Type, ToolCallID, ToolName, Input, Output, IsError decode.Record }
	decode.Fields(part, &p)
	id := p.ToolCallID.Str
	switch tool := unanswered[id]; {
	case p.Type.Str == "tool-call":
		tool = &node{
			kind: toolNode, name: p.ToolName.Str, toolCallID: id, turn: turn,
			input: decode.Arguments.Of(p.Input.String()), repairs: span.RepairTime,
		}
		unanswered[id] = tool
		n.tools = append(n.tools, tool)
	case p.Type.Str == "tool-result" && tool != nil:
		output := p.Output
		outcome := output.Get("type").Str
		if value := output.Get("value"); value.Exists() && outcome != "" {
			output = value
		}
		if p.IsError.Bool() || outcome == "error-text" || outcome == "error-json" {
			tool.failure = decode.Failure("tool_error", output.String())
		} else {
			tool.output = decode.Result.Of(output.String())
		}
	}
}

// readFailure reads an error. A provider's error also holds the whole request, which is left unread.
func readFailure(thrown decode.Record) decode.Content {
	var e struct{ Name, Code, Message, StatusCode, Data decode.Record }
	decode.Fields(thrown, &e)
	var attrs span.Attrs
	if status := e.StatusCode.Int(); status > 0 {
		attrs.Add("funkai.error.status_code", span.Int(status))
	}
	errorType := cmp.Or(identifier(e.Name.Str), identifier(e.Code.Str))
	return decode.Failure(errorType, cmp.Or(thrown.Str, e.Message.Str, e.Data.Get("error.message").Str), attrs...)
}

// identifier returns text if it can be a class name or a code. error.type is never stripped, so it must not be prose.
func identifier(text string) string {
	const longest = 64
	if len(text) > longest || strings.ContainsAny(text, " \t\r\n@/") {
		return ""
	}
	return text
}
