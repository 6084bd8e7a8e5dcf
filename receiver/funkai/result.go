package funkai

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// readResult reads what a flow returned. Its own usage is not read: wrapper steps double it.
func (r *run) readResult(f *fields) {
	r.hasResult, r.duration = true, nanos(f[fieldDuration])
	if f[fieldOK].Type == gjson.False {
		r.root.failure = readFailure(f[fieldError])
	}
	if !f.has(fieldTrace) && f[fieldUsage].IsObject() { // a plain agent's result
		r.add(agentNode, &r.root, "").readAgentOutput(f)
		return
	}
	r.root.output = f[fieldOutput].String()
	if first := f[fieldMessages].Get("0"); first.Get("role").Str == "user" {
		r.root.input = first.Get("content").String()
	}
	r.readEntries(f[fieldTrace], &r.root)
}

func (r *run) readEntries(entries decode.Record, parent *node) {
	forEach(entries, func(entry decode.Record) {
		if entry.IsObject() {
			var f fields
			f.read(entry)
			r.readEntry(&f, parent)
		}
	})
}

func (r *run) readEntry(f *fields, parent *node) {
	n := r.addStep(parent, f[fieldID].String(), f[fieldType].Str)
	n.start, n.end = decode.Time(f[fieldStartedAt]), decode.Time(f[fieldFinishedAt])
	n.input = f[fieldInput].String()
	n.readValue(f[fieldOutput])
	if f.has(fieldUsage) {
		n.usage = readUsage(f[fieldUsage])
	}
	if f.has(fieldError) {
		n.failure = readFailure(f[fieldError])
	}
	r.readEntries(f[fieldChildren], n)
}

func (r *run) addStep(parent *node, id, stepType string) *node {
	n := r.add(stepNode, parent, id)
	if n.stepType = cmp.Or(strings.ToLower(stepType), "step"); n.stepType == "agent" {
		n.kind = agentNode
	}
	return n
}

// readValue reads what a step returned.
func (n *node) readValue(value decode.Record) {
	if n.kind != agentNode || !value.IsObject() {
		n.output = value.String()
		return
	}
	var f fields
	f.read(value)
	n.readAgentOutput(&f)
}

func (n *node) readAgentOutput(f *fields) {
	n.output, n.finishReason, n.usage = f[fieldOutput].String(), f[fieldFinishReason].Str, readUsage(f[fieldUsage])
	turn := int64(-1)
	unanswered := map[string]*node{}
	names := [...]string{"role", "content"}
	forEach(f[fieldMessages], func(message decode.Record) {
		var m [len(names)]decode.Record
		if decode.Fields(message, names[:], m[:]); m[0].Str == "assistant" {
			turn++
		}
		forEach(m[1], func(part decode.Record) { n.readPart(part, turn, unanswered) })
	})
}

const (
	partType = iota
	partToolCallID
	partToolName
	partInput
	partOutput
	partIsError
)

var partNames = [...]string{"type", "toolCallId", "toolName", "input", "output", "isError"}

// readPart reads one part of an agent's message, the only record of its tool calls' ids and outcomes.
func (n *node) readPart(part decode.Record, turn int64, unanswered map[string]*node) {
	var p [len(partNames)]decode.Record
	decode.Fields(part, partNames[:], p[:])
	id := p[partToolCallID].Str
	switch tool := unanswered[id]; {
	case p[partType].Str == "tool-call":
		tool = &node{
			kind: toolNode, parent: n, name: p[partToolName].Str, toolCallID: id, turn: turn,
			input: p[partInput].String(), repairs: span.RepairTime,
		}
		unanswered[id], n.tools = tool, append(n.tools, tool)
	case p[partType].Str == "tool-result" && tool != nil:
		output := p[partOutput]
		outcome := output.Get("type").Str
		if value := output.Get("value"); value.Exists() && outcome != "" {
			output = value
		}
		if p[partIsError].Bool() || outcome == "error-text" || outcome == "error-json" {
			tool.failure = &failure{errorType: "tool_error", message: output.String()}
		} else {
			tool.output = output.String()
		}
	}
}

// readFailure reads an error. A provider's error also holds the whole request, which is left unread.
func readFailure(thrown decode.Record) *failure {
	names := [...]string{"name", "code", "message", "statusCode", "data"}
	var e [len(names)]decode.Record
	decode.Fields(thrown, names[:], e[:])
	return &failure{
		errorType:  cmp.Or(identifier(e[0].Str), identifier(e[1].Str)),
		message:    cmp.Or(thrown.Str, e[2].Str, e[4].Get("error.message").Str),
		statusCode: e[3].Int(),
	}
}

// identifier returns text if it can be a class name or a code. error.type is never stripped, so it must not be prose.
func identifier(text string) string {
	const longest = 64
	if len(text) > longest || strings.ContainsAny(text, " \t\r\n@/") {
		return ""
	}
	return text
}
