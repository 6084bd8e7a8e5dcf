package semconv

import (
	"cmp"

	"github.com/cespare/xxhash/v2"

	"tracefixd/semconv/content"
	"tracefixd/span"
)

// hashArguments starts the ToolHash of a tool call that has arguments. It must come before they are stripped.
func (r *reading) hashArguments() {
	s := r.span
	if s.ToolHash != 0 || s.Type != span.TypeTool && s.Type != span.TypeMCP {
		return
	}
	var bySlot [content.SlotCount]uint64
	note := func(slot content.Slot, a *span.Attr) {
		if (slot == content.Arguments || slot == content.Input) && !isBlank(&a.Value) {
			bySlot[slot] += r.hashAttr(a)
		}
	}
	for i, by := range r.rules {
		note(by.slot, &s.Attrs[i])
	}
	for _, e := range s.Events {
		for i := range e.Attrs {
			slot := r.ruleFor(e.Attrs[i].Key).slot
			if e.Attrs[i].Key == "content" {
				slot = r.ruleFor(e.Name).slot
			}
			note(slot, &e.Attrs[i])
		}
	}
	arguments := cmp.Or(bySlot[content.Arguments], bySlot[content.Input])
	if arguments != 0 {
		s.ToolHash = max(uint32(arguments), 1)
	}
}

// addToolToHash completes a ToolHash. The scope, type and kind tell apart
// the records of one call by two instrumentations, or by a client and its server.
func addToolToHash(s *span.Span, tool string) {
	seed := uint64(s.ToolHash)<<16 | uint64(s.Type)<<8 | uint64(s.Kind)
	s.ToolHash = max(uint32(hashText(hashText(seed, cmp.Or(tool, s.Name)), s.Origin.Scope)), 1)
}

// hashAttr does not depend on the order of a map's entries.
func (r *reading) hashAttr(a *span.Attr) uint64 {
	hash := hashText(hashText(r.HashKey+uint64(a.Int()), a.Key), a.Str)
	for i := range a.Items {
		if a.Kind == span.ArrayValue {
			hash *= 31
		}
		hash += r.hashAttr(&a.Items[i])
	}
	return hash
}

func hashText(seed uint64, text string) uint64 {
	var digest xxhash.Digest
	digest.ResetWithSeed(seed)
	_, _ = digest.WriteString(text) // it cannot fail
	return digest.Sum64()
}
