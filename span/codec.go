package span

import (
	"encoding/binary"
	"slices"
	"strings"

	"tracefixd/span/tagged"
)

// A record is a span or a memo as it waits, in memory and in the store. A span's record starts with its
// outline, which is all that the trace's tree needs. Its body is OTLP already, and is sent as it stands.
const (
	recordHead    = 1
	recordTokens  = 2
	recordContext = 3
	recordTool    = 11
	recordLeaves  = 4 // it has messages or a failure to leave to an ancestor
	// The outline ends here. AppendOutline and OnlyOutline leave out recordLeaves, as such a span leaves nothing.
	recordType      = 5
	recordBody      = 6
	recordEditable  = 7 // the attributes that an Edit may replace
	recordMemo      = 8
	recordTraceText = 9
	recordPart      = 10
)

// Append encodes the record of s, without its Origin, onto b.
func (s *Span) Append(b []byte) []byte {
	var leaves uint8
	if slices.ContainsFunc(s.Events, func(e Event) bool { return e.IsMessage() }) {
		leaves |= leavesMessages
	}
	if s.IsAmongSteps {
		leaves |= leavesNoChildren
	} else if s.Failed() || slices.ContainsFunc(s.Events, isRemovedFailure) {
		leaves |= leavesFailure
	}
	b = s.AppendOutline(b)
	b = tagged.Uint(b, recordLeaves, leaves)
	b = tagged.Uint(b, recordType, s.Type)
	b = tagged.Text(b, recordTraceText, s.TraceText)
	if s.Part != nil {
		b = s.Part.append(b, recordPart)
	}
	b, start := tagged.BeginLong(b, recordBody)
	b = s.appendBody(b)
	editable := len(s.Attrs)
	for i := range s.Attrs {
		if isEditable(s.Attrs[i].Key) {
			editable = min(editable, i)
		} else {
			b = s.Attrs[i].append(b, spanAttributes)
		}
	}
	b = tagged.End(b, start)
	for i := editable; i < len(s.Attrs); i++ {
		if isEditable(s.Attrs[i].Key) {
			b = s.Attrs[i].append(b, recordEditable)
		}
	}
	return b
}

// Decode replaces all of s but its Origin. The strings are views into record.
func (s *Span) Decode(record string) {
	s.readBody(s.decodeFacts(record))
	// The attributes of the body go first, as they are sent.
	if editable := slices.IndexFunc(s.Attrs, func(a Attr) bool { return !isEditable(a.Key) }); editable > 0 {
		s.Attrs = append(s.Attrs[editable:], s.Attrs[:editable]...)
	}
}

// decodeFacts is Decode for all but the body, which it returns.
func (s *Span) decodeFacts(record string) (body string) {
	origin := s.Origin
	s.Reset()
	var o Outline
	d, length := o.read(record)
	s.Origin, s.ID, s.Parent, s.Start, s.End = origin, o.ID, o.Parent, o.Start, o.End
	s.ParentElsewhere, s.Tentative, s.Repairs = o.ParentElsewhere, o.Tentative, o.Repairs
	s.Otherwise, s.HoldsLoop = o.Otherwise, o.HoldsLoop
	s.CallsTool, s.Inherits, s.NamesAgent = o.CallsTool, o.Inherits, o.NamesAgent
	s.Context, s.Tool, s.ToolHash = d.Context, d.Tool, d.ToolHash
	copy(s.TraceID[:], d.trace)
	s.Tokens.Read(d.tokens)
	for r := tagged.Read(record[length:]); r.Next(); {
		switch r.Number() {
		case recordType:
			s.Type = Type(r.Uint())
		case recordTraceText:
			s.TraceText = r.Text()
		case recordPart:
			s.Part = new(readPart(r.Text(), true))
		case recordBody:
			body = r.Text()
		case recordEditable:
			s.Attrs = append(s.Attrs, readAttr(r.Text()))
		}
	}
	return body
}

// AppendID appends a span id as a field, unless it is zero.
func AppendID(b []byte, number tagged.Number, id ID) []byte {
	if id.IsZero() {
		return b
	}
	return tagged.Fixed64(b, number, binary.LittleEndian.Uint64(id[:]))
}

// ReadID returns the id that AppendID wrote in the current field.
func ReadID(r *tagged.Reader) (id ID) {
	binary.LittleEndian.PutUint64(id[:], r.Fixed64())
	return id
}

// The fields of a Part. A Memo is stored as a Part whose Hints are its Facts.
const (
	partMender      = 1
	partGroup       = 2
	partWait        = 3
	partTrigger     = 4
	partFragment    = 5
	partProvisional = 6
	partHint        = 7
	partOpens       = 8
)

func (p *Part) append(b []byte, number tagged.Number) []byte {
	b, start := tagged.Begin(b, number)
	b = tagged.Text(b, partMender, p.Mender)
	b = AppendID(b, partGroup, p.Group)
	b = tagged.Uint(b, partWait, p.Wait)
	b = tagged.Flag(b, partTrigger, p.Trigger)
	b = tagged.Flag(b, partFragment, p.Fragment)
	b = tagged.Flag(b, partProvisional, p.Provisional)
	b = tagged.Text(b, partOpens, p.Opens)
	b = appendAttrs(b, partHint, p.Hints)
	return tagged.End(b, start)
}

func readPart(message string, withHints bool) (p Part) {
	for r := tagged.Read(message); r.Next(); {
		switch r.Number() {
		case partMender:
			p.Mender = r.Text()
		case partGroup:
			p.Group = ReadID(r)
		case partWait:
			p.Wait = Wait(r.Uint())
		case partTrigger:
			p.Trigger = true
		case partFragment:
			p.Fragment = true
		case partProvisional:
			p.Provisional = true
		case partOpens:
			p.Opens = r.Text()
		case partHint:
			if !withHints { // they come last
				return p
			}
			if p.Hints == nil { // a mender may hold those of many thousand parts
				p.Hints = make(Attrs, 0, 1+r.FieldsLeft())
			}
			p.Hints = append(p.Hints, readAttr(r.Text()))
		}
	}
	return p
}

// Append encodes the record of m onto b. It starts with recordMemo, which tells it from a span's.
func (m *Memo) Append(b []byte) []byte {
	b = append(tagged.Header(b, recordMemo, len(m.Kind)), m.Kind...)
	b = (&Span{TraceID: m.TraceID}).AppendOutline(b)
	b = tagged.Text(b, recordTraceText, m.TraceText)
	part := Part{
		Mender: m.Mender, Group: m.Group, Wait: m.Wait, Trigger: m.Trigger, Provisional: m.Provisional, Hints: m.Facts,
	}
	return part.append(b, recordPart)
}

// Decode replaces m. The strings are views into record.
func (m *Memo) Decode(record string) {
	kind := tagged.Read(record)
	kind.Next()
	var s Span
	s.decodeFacts(record[len(record)-kind.Remaining():])
	*m = Memo{
		TraceID: s.TraceID, TraceText: s.TraceText, Kind: kind.Text(), Mender: s.Part.Mender, Group: s.Part.Group,
		Wait: s.Part.Wait, Trigger: s.Part.Trigger, Provisional: s.Part.Provisional, Facts: s.Part.Hints,
	}
}

// Append encodes a as a field.
func (a Attrs) Append(b []byte, number tagged.Number) []byte {
	b, start := tagged.Begin(b, number)
	return tagged.End(appendAttrs(b, 1, a), start)
}

// Read replaces a, in its own room, with the content of the field that Append wrote.
func (a *Attrs) Read(message string) {
	*a = (*a)[:0]
	for r := tagged.Read(message); r.Next(); {
		*a = append(*a, readAttr(r.Text()))
	}
}

func isEditable(key string) bool {
	name, isOwn := strings.CutPrefix(key, OwnPrefix)
	if !isOwn {
		return strings.HasPrefix(key, UsagePrefix)
	}
	switch key {
	case KeyRepaired, KeyKept, KeyOriginalParent, KeyOriginalID, KeyRemovedFailures, KeyCost, KeyCostSource:
		return true
	}
	return strings.HasPrefix(name, "usage.") || strings.HasPrefix(key, TotalPrefix)
}
