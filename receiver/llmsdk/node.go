package llmsdk

import (
	"cmp"
	"strings"

	"github.com/cespare/xxhash/v2"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// Keys as the SDK spells them, and as 2.0.1 did.
const (
	keyAgentID  = "gen_ai.agent.id"
	keyToolName = "gen_ai.tool.name"
	keyCallID   = "gen_ai.tool.call.id"

	oldKeyAgentID    = "agent.id"
	oldKeyAgentModel = "agent.model"
	oldKeyModel      = "gen_ai.model"
	oldKeyToolName   = "tool.name"
)

// key stands for a text that is only ever compared. Zero is the empty text.
type key uint64

func keyOf(text string) key {
	if text == "" {
		return 0
	}
	return key(xxhash.Sum64String(text))
}

// node is a span with the evidence for its parent.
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
		n.agent = keyOf(n.Attrs.Str(span.KeyConversation))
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

// evidence lists what a part's hints keep for the Mender, which sees attributes only after the content policy.
func (n *node) evidence(f *decode.Facts) {
	decode.Int(f, "agent", &n.agent)
	decode.Int(f, "tool", &n.tool)
	decode.Int(f, "parent", &n.parentType)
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
		decode.MarkAmbiguous(n.Span)
	}
}
