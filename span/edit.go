package span

import "tracefixd/span/tagged"

// Kept is why a span was sent although a rule would remove it.
type Kept uint8

// The reasons.
const (
	NotKept       Kept = iota
	KeptPinned         // a child was already sent under it
	KeptRoot           // it is a root that has, or may yet get, several children
	KeptUsage          // no other span could take its token counts
	KeptLongLived      // it lasted so long that children sent under it may be forgotten
	KeptFailure        // it failed, and no ancestor could record that
)

// KeptNames names the reasons.
var KeptNames = [...]string{"", "pinned", "root", "usage", "long_lived", "failure"}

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
	Adopted   Adopted
	// Context is what it lacks, and receives from its trace.
	Context []ContextAttr
	// Totals is nil unless it is an agent or a top.
	Totals *Totals
}

var usageKeys, repeatKeys = counterKeys(UsagePrefix), counterKeys(RepeatPrefix)

func counterKeys(prefix string) (keys [len(CounterNames)]string) {
	for c, name := range CounterNames {
		keys[c] = prefix + name
	}
	return keys
}

// Apply writes what the stages learned into the attributes of s, but for the context.
func (e *Edit) Apply(s *Span) {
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
	s.Repairs |= e.Repairs
	if s.Repairs != 0 {
		s.Attrs.Set(KeyRepaired, Strings(s.Repairs.Names()...))
	}
	s.Events = append(s.Events, e.Adopted.Events...)
	if earlier := s.Attrs.Get(KeyRemovedFailures); earlier != nil {
		*earlier = Int(earlier.Int() + int64(e.Adopted.Failures))
	} else if e.Adopted.Failures > maxRemovedFailures {
		s.Attrs.Add(KeyRemovedFailures, Int(int64(e.Adopted.Failures)))
	}
	if e.Totals != nil {
		e.Totals.write(&s.Attrs)
	}
	e.writeUsage(s)
}

// AppendFinal appends the fields of OTLP's Span message for a record, with the edit and its context.
// The body is copied unread: protobuf takes fields in any order, so the edit's can follow it. scratch is reused.
func (e *Edit) AppendFinal(b []byte, record Borrowed, scratch *Span) []byte {
	body := scratch.decodeFacts(record.Record)
	e.Apply(scratch)
	b = scratch.appendIdentity(b)
	b = append(b, body...)
	for _, attr := range e.Context {
		b = tagged.Text(b, spanAttributes, attr)
	}
	b = appendAttrs(b, spanAttributes, scratch.Attrs)
	return appendEvents(b, scratch.Events)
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
	for c, n := range s.Tokens.AllTokens() {
		if !e.Counted.Has(c) || e.Counted.Get(c) != n {
			s.Attrs.Set(repeatKeys[c], Int(n))
		}
	}
	if e.Inherited.Reported != 0 {
		s.Attrs.Set(KeyUsageInherited, Bool(true))
	}
	usage := e.Usage()
	if usage.Has(Cost) {
		s.Attrs.Set(KeyCost, Double(USD(usage.Get(Cost))))
		s.Attrs.Set(KeyCostSource, Str(usage.CostSource.String()))
	}
	// Last, because a second pass takes these out and puts them back at the end.
	for c, n := range usage.AllTokens() {
		s.Attrs.Set(usageKeys[c], Int(n))
	}
}
