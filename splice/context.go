package splice

import (
	"slices"
	"strings"

	"tracefixd/span"
)

// contexts holds what the spans of a trace hand down. Most have the same, so nodes share it.
type contexts struct {
	sets         []contextSet
	keys         []contextKey
	size         int
	conversation string
}

type contextSet struct {
	span.Context
	keys keySet
}

// keySet has a bit for each position in contexts.keys.
type keySet uint64

const maxKeys = 64

type contextKey struct {
	name string
	// only is the attribute, as long as the trace has one value for the key.
	only span.ContextAttr
}

// emptied returns contexts with the same room.
func (c *contexts) emptied() contexts {
	clear(c.sets)
	clear(c.keys)
	return contexts{sets: c.sets[:0], keys: c.keys[:0]}
}

// add returns the value for node.context.
func (c *contexts) add(context span.Context) int32 {
	const recent, setMemory, usual = 8, 32, 4
	for i := len(c.sets); i > max(len(c.sets)-recent, 0); i-- {
		if c.sets[i-1].Context == context {
			return int32(i)
		}
	}
	if c.sets == nil {
		c.sets, c.keys = make([]contextSet, 0, usual), make([]contextKey, 0, usual)
	}
	set := contextSet{Context: span.Context(strings.Clone(string(context)))}
	for name, attr := range set.All() {
		at := slices.IndexFunc(c.keys, func(key contextKey) bool { return key.name == name })
		switch {
		case at < 0 && len(c.keys) == maxKeys:
			continue
		case at < 0:
			at, c.keys = len(c.keys), append(c.keys, contextKey{name, attr})
			if name == span.KeyConversation || name == "session.id" && c.conversation == "" {
				c.conversation = attr.Text()
			}
		case c.keys[at].only != attr:
			c.keys[at].only = ""
		}
		set.keys |= 1 << at
	}
	c.sets = append(c.sets, set)
	c.size += len(context) + setMemory
	return int32(len(c.sets))
}

func (c *contexts) of(nd *node) contextSet {
	if nd.context == 0 {
		return contextSet{}
	}
	return c.sets[nd.context-1]
}

// inherit appends the attributes that w lacks, in the order of their keys. It returns the agent's name among them too.
func (t *Trace) inherit(w *waitingSpan, attrs []span.ContextAttr) (_ []span.ContextAttr, agent string) {
	own := t.contexts.of(&t.nodes[w.node]).keys
	for at, key := range t.contexts.keys {
		isAgent := key.name == span.KeyAgentName
		if own&(1<<at) != 0 || isAgent && (w.NamesAgent || w.IsAgent) {
			continue
		}
		attr := key.only
		if attr == "" || isAgent {
			attr = t.nearest(w.node, at)
		}
		if attr == "" {
			continue
		}
		attrs = append(attrs, attr)
		if isAgent {
			agent = attr.Decode().Str
		}
	}
	slices.SortFunc(attrs, span.ContextAttr.Compare) // that of contexts.keys depends on how the trace was read
	return attrs, agent
}

// nearest returns the attribute with the key at a position, from the nearest node at or above n that has it, or "".
func (t *Trace) nearest(n ref, position int) span.ContextAttr {
	hasKey := func(nd *node) bool { return t.contexts.of(nd).keys&(1<<position) != 0 }
	giver := &t.nodes[t.climb(n, uint8(position), hasKey)]
	for name, attr := range t.contexts.of(giver).All() {
		if name == t.contexts.keys[position].name {
			return attr
		}
	}
	return ""
}
