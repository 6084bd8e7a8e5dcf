package account

import (
	"encoding/binary"
	"unicode/utf8"

	"tracefixd/span"
	"tracefixd/span/tagged"
	"tracefixd/span/view"
)

// Entry is what one transaction did to one trace.
type Entry struct {
	ID     span.TraceID
	Events Events
	// Position is the end of the commit that queued its spans, or 0.
	Position uint64
	// Run is the trace's summary afterwards. It is nil if the events did not reach the trace.
	Run *Run
	// Handle, if set, stays with the trace while that is in memory.
	Handle *Handle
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
	eventJournalEnd
	eventRemoved // the span of the event before it, by the rule that matched it
)

// An event about a span starts with a Ref, as it is in every one. These are the fields that may follow.
const (
	spanName = iota + 1
	spanService
	spanAgent
	spanDialect
	spanStripped
	spanReason
	spanRule
	spanRuleText // of the spanRule before it
	spanRepairs
	spanWas
	sentID
	sentParent
	sentKept
	sentUsage // what it counted, and what it inherited
)

// The bits of arrivalFlags.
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

const refSize = 24

func (ref Ref) append(b []byte) []byte {
	b = append(b, make([]byte, refSize)...)
	putRef((*[refSize]byte)(b[len(b)-refSize:]), ref.ID, ref.Start, ref.End)
	return b
}

func putRef(to *[refSize]byte, id span.ID, start, end uint64) {
	copy(to[:], id[:])
	binary.LittleEndian.PutUint64(to[8:], start)
	binary.LittleEndian.PutUint64(to[16:], end)
}

// readRef returns the Ref that an event starts with, and the rest.
func readRef(event string) (Ref, string) {
	b := view.Bytes(event)
	return Ref{span.ID(b), binary.LittleEndian.Uint64(b[8:]), binary.LittleEndian.Uint64(b[16:])}, event[refSize:]
}

// Arrival is a span as it comes, or as it is mended.
type Arrival struct {
	*span.Span
	Service string
	// Agent is the name of the agent that the span is, or says that it belongs to.
	Agent string
	// Rules matched it as it is, and as what it may be demoted to. A reload may change them before its fate.
	Rules [2]EncodedRule
}

// EncodedRule is a Rule as the fields of an event, or empty.
type EncodedRule string

// Encode is done once for all the spans that r matches.
func (r Rule) Encode() EncodedRule {
	return EncodedRule(appendText(tagged.Uint(nil, spanRule, r.Number), spanRuleText, r.Text))
}

// After the Ref, an arrival has these at fixed positions.
const (
	arrivalParent = 0
	arrivalType   = 8
	arrivalFlags  = 9
	arrivalFate   = 10
	arrivalFields = 11
)

func (a *Arrival) append(b []byte, fate Fate) []byte {
	b = append(b, make([]byte, refSize+arrivalFields)...)
	head := (*[refSize + arrivalFields]byte)(b[len(b)-refSize-arrivalFields:])
	putRef((*[refSize]byte)(head[:]), a.ID, a.Start, a.End)
	fixed := head[refSize:]
	copy(fixed[arrivalParent:], a.Parent[:])
	fixed[arrivalType], fixed[arrivalFate] = byte(a.Type), byte(fate)
	if a.Status == span.StatusError {
		fixed[arrivalFlags] |= flagFailed
	}
	if a.ParentElsewhere {
		fixed[arrivalFlags] |= flagParentElsewhere
	}
	b = appendText(b, spanName, a.Name)
	b = appendText(b, spanService, a.Service)
	if a.Agent != "" {
		b = appendText(b, spanAgent, a.Agent)
	}
	if a.Repairs != 0 {
		b = tagged.Uint(b, spanRepairs, a.Repairs)
	}
	for _, rule := range a.Rules {
		b = append(b, rule...)
	}
	return b
}

func appendText(b []byte, number tagged.Number, text string) []byte {
	text = Shortened(text)
	return append(tagged.Header(b, number, len(text)), text...)
}

// Received notes a span that has come. reason is why it is rejected, or why its run is recalled.
func (e *Events) Received(a *Arrival, fate Fate, reason string) {
	b, start := tagged.Begin(*e, eventReceived)
	b = appendText(a.append(b, fate), spanDialect, a.Dialect)
	if reason != "" {
		b = tagged.Text(b, spanReason, reason)
	}
	for _, key := range a.Stripped {
		b = appendText(b, spanStripped, key)
	}
	*e = tagged.End(b, start)
}

// Mended notes that a part has become another span.
func (e *Events) Mended(part Ref, a *Arrival) {
	b, start := tagged.Begin(*e, eventMended)
	b = part.append(tagged.Header(a.append(b, Waiting), spanWas, refSize))
	*e = tagged.End(b, start)
}

// Decided notes a span's fate, in the byte after the Ref. The edit of one that is not sent may be nil.
func (e *Events) Decided(ref Ref, fate Fate, rule uint16, edit *span.Edit) {
	b, start := tagged.Begin(*e, eventDecided)
	b = tagged.Uint(append(ref.append(b), byte(fate)), spanRule, rule)
	if fate == Sent {
		if edit.ID != ref.ID {
			b = span.AppendID(b, sentID, edit.ID)
		}
		b = span.AppendID(b, sentParent, edit.Parent)
		b = tagged.Uint(b, sentKept, edit.Kept)
		b = tagged.Uint(b, spanRepairs, edit.Repairs)
		b = edit.Inherited.Append(edit.Counted.Append(b, sentUsage), sentUsage)
	}
	*e = tagged.End(b, start)
}

// Removed is Decided for the span of the latest event, if the rule that matched it removes it at once.
func (e *Events) Removed(fate Fate) { *e = tagged.Uint(*e, eventRemoved, fate) }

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
