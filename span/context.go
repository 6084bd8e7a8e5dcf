package span

import (
	"iter"
	"strings"

	"tracefixd/span/tagged"
)

// KeyAgentName is the one key of a Context that only agents hand down, and that no agent receives.
const KeyAgentName = "gen_ai.agent.name"

// KeyConversation is the key that names a run's conversation.
const KeyConversation = "gen_ai.conversation.id"

// Context is the attributes that a span hands down to the AI spans below it, encoded. It has no key twice.
type Context string

// ContextAttr is one attribute of a Context, as an OTLP KeyValue.
type ContextAttr string

// AppendContext encodes a as the next attribute of a Context.
func (a *Attr) AppendContext(b []byte) []byte { return a.append(b, 1) }

// All yields each attribute's key, and the attribute.
func (c Context) All() iter.Seq2[string, ContextAttr] {
	return func(yield func(string, ContextAttr) bool) {
		for r := tagged.Read(string(c)); r.Next(); {
			a := ContextAttr(r.Text())
			if !yield(a.key(), a) {
				return
			}
		}
	}
}

func (a ContextAttr) key() string {
	r := tagged.Read(string(a))
	r.Next()
	return r.Text()
}

// Compare orders attributes by their keys.
func (a ContextAttr) Compare(b ContextAttr) int { return strings.Compare(a.key(), b.key()) }

// Text returns the attribute's value as text.
func (a ContextAttr) Text() string { return new(a.Decode()).Text() }

// Decode returns the attribute. Its strings are views into a.
func (a ContextAttr) Decode() Attr { return readAttr(string(a)) }
