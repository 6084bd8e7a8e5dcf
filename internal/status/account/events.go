package account

import (
	"unicode/utf8"

	"tracefixd/span"
	"tracefixd/span/tagged"
)

// Entry is what one transaction did to one trace.
type Entry struct {
	ID     span.TraceID
	Events Events
	// Position is the end of the commit that queued its spans, or 0.
	Position uint64
	// Run is the trace's summary afterwards. It is nil if the events did not reach the trace.
	Run *Run
}

// Events is a series of events of one trace, as fields of an entry.
type Events []byte

// The fields of an entry, of which the last are the events.
const (
	entryID = iota + 1
	entryPosition
	entryReceived // as in a Run
	eventReceived
	eventMended
	eventDecided
	eventLoss
	eventGap
)

// The fields of the events about a span.
const (
	spanID = iota + 1
	spanStart
	spanEnd
	spanName
	spanService
	spanAgent
	spanType
	spanParent
	spanFlags
	spanRepairs
	spanFate
	spanDialect
	spanStripped
	spanRule
	spanRuleText // of the spanRule before it
	spanReason
	spanWas
)

// The fields of a decision that the others lack. They have the same short numbers.
const (
	sentID    = spanName
	sentKept  = spanService
	sentUsage = spanAgent // what it counted, and what it inherited
)

// The bits of spanFlags.
const (
	flagFailed = 1 << iota
	flagParentElsewhere
)

// Ref names the span that an event is about, as the pipeline knew it until then.
type Ref struct {
	ID         span.ID
	Start, End uint64
}

// RefOf returns the Ref of s.
func RefOf(s *span.Span) Ref { return Ref{s.ID, s.Start, s.End} }

func (ref Ref) append(b []byte) []byte {
	b = span.AppendID(b, spanID, ref.ID)
	b = tagged.Fixed64(b, spanStart, ref.Start)
	return tagged.Fixed64(b, spanEnd, ref.End)
}

// Arrival is a span as it comes, or as it is mended.
type Arrival struct {
	*span.Span
	Service string
	// Agent is the name of the agent that the span is, or says that it belongs to.
	Agent string
	// Rules matched it as it is, and as what it may be demoted to. A reload may change them before its fate.
	Rules [2]Rule
}

func (a *Arrival) append(b []byte) []byte {
	var flags uint8
	if a.Status == span.StatusError {
		flags |= flagFailed
	}
	if a.ParentElsewhere {
		flags |= flagParentElsewhere
	}
	b = RefOf(a.Span).append(b)
	b = tagged.Text(b, spanName, Shortened(a.Name))
	b = tagged.Text(b, spanService, Shortened(a.Service))
	b = tagged.Text(b, spanAgent, Shortened(a.Agent))
	b = tagged.ExplicitUint(b, spanType, a.Type)
	b = tagged.Uint(b, spanFlags, flags)
	b = tagged.Uint(b, spanRepairs, a.Repairs)
	for _, rule := range a.Rules {
		if rule.Number > 0 {
			b = tagged.Uint(b, spanRule, rule.Number)
			b = tagged.Text(b, spanRuleText, Shortened(rule.Text))
		}
	}
	return b
}

// Received notes a span that has come. reason is why it is rejected, or why its run is recalled.
func (e *Events) Received(a *Arrival, fate Fate, reason string) {
	b, start := tagged.Begin(*e, eventReceived)
	b = span.AppendID(a.append(b), spanParent, a.Parent)
	b = tagged.Uint(b, spanFate, fate)
	b = tagged.Text(b, spanDialect, a.Dialect)
	b = tagged.Text(b, spanReason, reason)
	for _, key := range a.Stripped {
		b = tagged.Text(b, spanStripped, Shortened(key))
	}
	*e = tagged.End(b, start)
}

// Mended notes that a part has become another span.
func (e *Events) Mended(part Ref, a *Arrival) {
	b, start := tagged.Begin(*e, eventMended)
	b, was := tagged.Begin(a.append(b), spanWas)
	*e = tagged.End(tagged.End(part.append(b), was), start)
}

// Decided notes a span's fate. The edit of one that is not sent may be nil.
func (e *Events) Decided(ref Ref, fate Fate, rule uint16, edit *span.Edit) {
	b, start := tagged.Begin(*e, eventDecided)
	b = tagged.Uint(ref.append(b), spanFate, fate)
	b = tagged.Uint(b, spanRule, rule)
	if fate == Sent {
		if edit.ID != ref.ID {
			b = span.AppendID(b, sentID, edit.ID)
		}
		b = span.AppendID(b, spanParent, edit.Parent)
		b = tagged.Uint(b, sentKept, edit.Kept)
		b = tagged.Uint(b, spanRepairs, edit.Repairs)
		b = edit.Inherited.Append(edit.Counted.Append(b, sentUsage), sentUsage)
	}
	*e = tagged.End(b, start)
}

const longestText = 200

// Shortened cuts a text as the account does.
func Shortened(text string) string {
	if len(text) <= longestText {
		return text
	}
	return cut(text)
}

func cut(text string) string {
	end := longestText
	for end > longestText-utf8.UTFMax && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + "…"
}
