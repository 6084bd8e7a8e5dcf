package span

import (
	"errors"
	"slices"
	"strings"

	"tracefixd/span/wire"
)

// Kept is why a span was sent although a rule would remove it.
type Kept uint8

// The reasons. The numbers are stored on disk.
const (
	NotKept       Kept = iota
	KeptPinned         // a child was already sent under it
	KeptRoot           // it is a root with several children
	KeptUsage          // no other span could take its token counts
	KeptLongLived      // it lasted so long that children sent under it may be forgotten
	KeptMemory         // memory ran out, so children sent under it may be forgotten
)

// KeptNames names the reasons.
var KeptNames = [...]string{"", "pinned", "root", "usage", "long_lived", "memory"}

func (k Kept) String() string { return KeptNames[k] }

// Edit is what the rest of its trace decided about a span.
type Edit struct {
	ID, Parent ID
	Kept       Kept
	Repairs    Repairs
	// Counted is the part of the span's own usage that no other span counts.
	Counted Usage
	// Inherited is what removed spans below it counted.
	Inherited Usage
	// Adopted holds the bodies of removed spans below it whose message events move to it.
	Adopted []string
}

// IsMessage reports whether the event stands for a span of TypeMessage.
func (e *Event) IsMessage() bool { return strings.HasPrefix(e.Name, "message.") }

var usageKeys, repeatKeys = counterKeys(UsagePrefix), counterKeys(RepeatPrefix)

func counterKeys(prefix string) (keys [len(CounterNames)]string) {
	for c, name := range CounterNames {
		keys[c] = prefix + name
	}
	return keys
}

// Apply gives s its final form, in which all that the stages learned stands in attributes.
func (e *Edit) Apply(s *Span) error {
	if e.ID != s.ID {
		s.Attrs.Set(KeyOriginalID, Str(s.ID.String()))
	}
	if e.Parent != s.Parent && !s.Parent.IsZero() && s.Attrs.Get(KeyOriginalParent) == nil {
		s.Attrs.Add(KeyOriginalParent, Str(s.Parent.String()))
	}
	s.ID, s.Parent = e.ID, e.Parent
	if e.Kept != NotKept {
		s.Attrs.Set(KeyKept, Str(e.Kept.String()))
	}
	if s.Repairs |= e.Repairs; s.Repairs != 0 {
		s.Attrs.Set(KeyRepaired, Strings(s.Repairs.Names()...))
	}
	e.writeUsage(s)
	for _, body := range e.Adopted {
		var removed Span
		if err := removed.Decode(body); err != nil {
			return err
		}
		s.Events = append(s.Events, slices.DeleteFunc(removed.Events, func(e Event) bool { return !e.IsMessage() })...)
	}
	return nil
}

// Usage returns what the span counts in all.
func (e *Edit) Usage() Usage {
	usage := e.Counted
	usage.AddAll(&e.Inherited)
	return usage
}

func (e *Edit) writeUsage(s *Span) {
	if s.Tokens.Reported|e.Inherited.Reported == 0 {
		return
	}
	for c, n := range s.Tokens.All() {
		if !e.Counted.Has(c) || e.Counted.Get(c) != n {
			s.Attrs.Set(repeatKeys[c], Int(n))
		}
	}
	if e.Inherited.Reported != 0 {
		s.Attrs.Set(KeyUsageInherited, Bool(true))
	}
	// Last, because a second pass takes these out and puts them back at the end.
	usage := e.Usage()
	for c, n := range usage.All() {
		s.Attrs.Set(usageKeys[c], Int(n))
	}
}

// Append encodes e onto b.
func (e *Edit) Append(b []byte) []byte {
	b = append(append(append(b, e.ID[:]...), e.Parent[:]...), byte(e.Kept))
	b = e.Inherited.Append(e.Counted.Append(wire.AppendUint(b, e.Repairs)))
	b = wire.AppendUint(b, len(e.Adopted))
	for _, body := range e.Adopted {
		b = wire.AppendString(b, body)
	}
	return b
}

// Read replaces e with what Edit.Append wrote. Adopted holds views into the record.
func (e *Edit) Read(r *wire.Reader) {
	r.Fill(e.ID[:])
	r.Fill(e.Parent[:])
	e.Kept, e.Repairs, e.Adopted = Kept(r.Below(len(KeptNames))), Repairs(r.Uint()), nil
	e.Counted.Read(r)
	e.Inherited.Read(r)
	for range r.Count() {
		e.Adopted = append(e.Adopted, r.String())
	}
}

// Outgoing is a span whose form is final: as it was packed, and its encoded Edit.
type Outgoing struct {
	Packed
	Edit string
}

// Finish replaces s with the span as it is to be sent.
func (u *Unpacker) Finish(o Outgoing, s *Span) error {
	var edit Edit
	r := wire.NewReader(o.Edit)
	edit.Read(&r)
	if err := errors.Join(r.Err(), u.Unpack(o.Packed, s)); err != nil {
		return err
	}
	return edit.Apply(s)
}
