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

func (res *result) isTimed() bool {
	return slices.ContainsFunc(res.steps, func(step *node) bool { return step.start != 0 })
}

// readResult reads the result in f, which is all or part of the record value.
func readResult(value decode.Record, f *fields) *result {
	res := &result{digest: decode.HashID(value.Raw), duration: nanos(f[fieldDuration]), inputHash: noInputHash}
	if f[fieldOK].Type == gjson.False {
		res.failure = readFailure(f[fieldError])
	}
	if !f.has(fieldTrace) && f[fieldUsage].IsObject() { // a plain agent's result
		agent := &node{kind: agentNode}
		agent.readAgentOutput(f)
		res.steps = []*node{agent}
		return res
	}
	res.output = decode.Output.Of(f[fieldOutput].String())
	if first := f[fieldMessages].Get("0"); first.Get("role").Str == "user" {
		input := first.Get("content").String()
		res.input, res.inputHash = decode.Input.Of(input), sha256.Sum256(view.Bytes(input))
	}
	res.readEntries(f[fieldTrace], 0)
	return res
}

var noInputHash = sha256.Sum256(nil)

// readBareEntry adds a trace entry that is a record of its own.
func (res *result) readBareEntry(value decode.Record, f *fields) {
	res.digest, res.inputHash = decode.HashID(string(res.digest[:]), value.Raw), noInputHash
	res.readEntry(f, 0)
}

func (res *result) readEntries(entries decode.Record, parentNumber int) {
	forEach(entries, func(entry decode.Record) {
		if entry.IsObject() {
			var f fields
			f.read(entry)
			res.readEntry(&f, parentNumber)
		}
	})
}

func (res *result) readEntry(f *fields, parentNumber int) {
	n := newStep(f[fieldID].String(), f[fieldType].Str)
	res.steps = append(res.steps, n)
	n.parentNumber = parentNumber
	n.start, n.end = decode.Time(f[fieldStartedAt]), decode.Time(f[fieldFinishedAt])
	n.input = decode.Input.Of(f[fieldInput].String())
	n.readValue(f[fieldOutput])
	if f.has(fieldUsage) {
		n.usage = readUsage(f[fieldUsage])
	}
	if f.has(fieldError) {
		n.failure = readFailure(f[fieldError])
	}
	res.readEntries(f[fieldChildren], len(res.steps))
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
	n.output = decode.Output.Of(f[fieldOutput].String())
	n.finishReason = f[fieldFinishReason].Str
	n.usage = readUsage(f[fieldUsage])
	turn := int64(-1)
	unanswered := map[string]*node{}
	names := [...]string{"role", "content"}
	forEach(f[fieldMessages], func(message decode.Record) {
		var m [len(names)]decode.Record
		decode.Fields(message, names[:], m[:])
		if m[0].Str == "assistant" {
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
			kind: toolNode, name: p[partToolName].Str, toolCallID: id, turn: turn,
			input: decode.Arguments.Of(p[partInput].String()), repairs: span.RepairTime,
		}
		unanswered[id] = tool
		n.tools = append(n.tools, tool)
	case p[partType].Str == "tool-result" && tool != nil:
		output := p[partOutput]
		outcome := output.Get("type").Str
		if value := output.Get("value"); value.Exists() && outcome != "" {
			output = value
		}
		if p[partIsError].Bool() || outcome == "error-text" || outcome == "error-json" {
			tool.failure = decode.Failure("tool_error", output.String())
		} else {
			tool.output = decode.Result.Of(output.String())
		}
	}
}

// readFailure reads an error. A provider's error also holds the whole request, which is left unread.
func readFailure(thrown decode.Record) decode.Content {
	names := [...]string{"name", "code", "message", "statusCode", "data"}
	var e [len(names)]decode.Record
	decode.Fields(thrown, names[:], e[:])
	var attrs span.Attrs
	if status := e[3].Int(); status > 0 {
		attrs.Add("funkai.error.status_code", span.Int(status))
	}
	errorType := cmp.Or(identifier(e[0].Str), identifier(e[1].Str))
	return decode.Failure(errorType, cmp.Or(thrown.Str, e[2].Str, e[4].Get("error.message").Str), attrs...)
}

// identifier returns text if it can be a class name or a code. error.type is never stripped, so it must not be prose.
func identifier(text string) string {
	const longest = 64
	if len(text) > longest || strings.ContainsAny(text, " \t\r\n@/") {
		return ""
	}
	return text
}
