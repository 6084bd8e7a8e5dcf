package llmsdk

import (
	"cmp"
	"strings"

	"github.com/cespare/xxhash/v2"

	"tracefixd/span"
)

// Keys as the SDK spells them, and as 2.0.1 did.
const (
	keyAgentID      = "gen_ai.agent.id"
	keyConversation = "gen_ai.conversation.id"
	keyToolName     = "gen_ai.tool.name"
	keyCallID       = "gen_ai.tool.call.id"

	oldKeyAgentID    = "agent.id"
	oldKeyAgentModel = "agent.model"
	oldKeyModel      = "gen_ai.model"
	oldKeyToolName   = "tool.name"
)

// The names of a part's hints.
const (
	hintAgent      = "agent"
	hintTool       = "tool"
	hintParentType = "parent"
)

// key stands for a text that is only ever compared. Zero is the empty text.
type key uint64

func keyOf(text string) key {
	if text == "" {
		return 0
	}
	return key(xxhash.Sum64String(text))
}

// node is a span with the evidence for its place in a run.
type node struct {
	*span.Span
	// order is the order of arrival. The SDK emits spans as they end.
	order int
	// agent is the agent's id. For a model call it is the conversation id, by default the same.
	agent key
	// tool is the name of a tool or MCP call, without its namespace.
	tool key
	// parentType is the type of the parent that the SDK gave, where known.
	parentType span.Type
	// taken says that a child has been found for this tool.
	taken     bool
	ambiguous bool
}

func (n *node) readEvidence() {
	switch n.Type {
	case span.TypeAgent:
		n.agent = keyOf(n.agentID())
	case span.TypeTool:
		n.agent, n.tool = keyOf(n.agentID()), toolKey(cmp.Or(n.Attrs.Str(keyToolName), n.Attrs.Str(oldKeyToolName)))
	case span.TypeLLM:
		n.agent = keyOf(n.Attrs.Str(keyConversation))
	case span.TypeMCP:
		n.tool = toolKey(n.Attrs.Str("mcp.tool"))
	default:
	}
}

func (n *node) agentID() string { return cmp.Or(n.Attrs.Str(keyAgentID), n.Attrs.Str(oldKeyAgentID)) }

// toolKey drops the namespace: an agent knows the MCP tool "search" as "docs__search".
func toolKey(name string) key {
	if at := strings.LastIndex(name, "__"); at >= 0 {
		name = name[at+len("__"):]
	}
	return keyOf(name)
}

// appendHints keeps the evidence for the Mender, which sees attributes only after the content policy.
func (n *node) appendHints(hints span.Attrs) span.Attrs {
	if n.agent != 0 {
		hints.Add(hintAgent, span.Int(int64(n.agent)))
	}
	if n.tool != 0 {
		hints.Add(hintTool, span.Int(int64(n.tool)))
	}
	if n.parentType != span.TypeOther {
		hints.Add(hintParentType, span.Int(int64(n.parentType)))
	}
	return hints
}

func (n *node) readHints(hints span.Attrs) {
	for i := range hints {
		switch hint := &hints[i]; hint.Key {
		case hintAgent:
			n.agent = key(hint.Int())
		case hintTool:
			n.tool = key(hint.Int())
		case hintParentType:
			n.parentType = span.Type(hint.Int())
		}
	}
}

func (n *node) isTop() bool { return n.Parent.IsZero() || n.ParentElsewhere }

// inside is a strict order, so parent links that follow it close no loop.
func (n *node) inside(outer *node) bool {
	if n.Start == outer.Start && n.End == outer.End {
		return n.order < outer.order
	}
	return n.Start >= outer.Start && n.End <= outer.End
}

func (n *node) markIfAmbiguous() {
	if n.ambiguous {
		n.Attrs.Set(keyAmbiguous, span.Bool(true))
	}
}
