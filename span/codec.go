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
	recordTraceID  = 1
	recordID       = 2
	recordParent   = 3
	recordStart    = 4
	recordLength   = 5
	recordTraits   = 6
	recordRepairs  = 7
	recordTokens   = 8
	recordContext  = 9
	recordToolHash = 10
	recordLeaves   = 11 // it has messages or a failure to leave to an ancestor
	// The outline ends here. AppendOutline and OnlyOutline leave out recordLeaves, as such a span leaves nothing.
	recordType      = 12
	recordBody      = 13
	recordEditable  = 14 // the attributes that an Edit may replace
	recordMemo      = 15
	recordTraceText = 16
	recordPart      = 17
)

// The bits of recordTraits.
const (
	traitParentElsewhere = 1 << iota
	traitTool
	traitLLM
	traitTentative
	traitAgent
	traitCallsTool
	traitInherits
	traitNamesAgent
	traitFailed
	otherwiseShift = iota // Span.Otherwise has the bits from here on
)

func (s *Span) traits() (traits uint16) {
	for bit, has := range [...]bool{
		s.ParentElsewhere, s.Type == TypeTool, s.Type == TypeLLM, s.Tentative,
		s.Type == TypeAgent, s.CallsTool, s.Inherits, s.NamesAgent, s.Status == StatusError,
	} {
		if has {
			traits |= 1 << bit
		}
	}
	return traits | uint16(s.Otherwise)<<otherwiseShift
}

// The bits of recordLeaves.
const (
	leavesMessages = 1 << iota
	leavesFailure
	leavesNoChildren
)

// AppendOutline encodes onto b a record with only what the tree needs of s.
func (s *Span) AppendOutline(b []byte) []byte {
	b = tagged.Text(b, recordTraceID, s.TraceID[:])
	b = AppendID(b, recordID, s.ID)
	b = AppendID(b, recordParent, s.Parent)
	b = tagged.Fixed64(b, recordStart, s.Start)
	b = tagged.Uint(b, recordLength, s.End-s.Start)
	b = tagged.Uint(b, recordTraits, s.traits())
	b = tagged.Uint(b, recordRepairs, s.Repairs)
	b = s.Tokens.Append(b, recordTokens)
	b = tagged.Text(b, recordContext, s.Context)
	return tagged.Fixed32(b, recordToolHash, s.ToolHash)
}

// Append encodes the record of s, without its Origin, onto b.
func (s *Span) Append(b []byte) []byte {
	var leaves uint8
	if slices.ContainsFunc(s.Events, func(e Event) bool { return e.IsMessage() }) {
		leaves |= leavesMessages
	}
	if s.Failed() || slices.ContainsFunc(s.Events, isRemovedFailure) {
		leaves |= leavesFailure
	}
	if s.IsAmongSteps {
		leaves |= leavesNoChildren
	}
	b = s.AppendOutline(b)
	b = tagged.Uint(b, recordLeaves, leaves)
	b = tagged.Uint(b, recordType, s.Type)
	b = tagged.Text(b, recordTraceText, s.TraceText)
	if s.Part != nil {
		b = s.Part.append(b, recordPart)
	}
	b, start := tagged.Begin(b, recordBody)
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
	o, d, length := readOutline(record)
	s.Origin, s.ID, s.Parent, s.Start, s.End = origin, o.ID, o.Parent, o.Start, o.End
	s.ParentElsewhere, s.Tentative, s.Repairs = o.ParentElsewhere, o.Tentative, o.Repairs
	s.Otherwise = o.Otherwise
	s.CallsTool, s.Inherits, s.NamesAgent = o.CallsTool, o.Inherits, o.NamesAgent
	s.Context, s.ToolHash = d.Context, d.ToolHash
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

// Outline is what a trace's tree needs to know of a span.
type Outline struct {
	ID, Parent ID
	Start, End uint64
	Repairs    Repairs
	// Role is that of its Tokens, and RoleUnknown if it reports none.
	Role                       Role
	ParentElsewhere            bool
	IsTool, IsLLM, Tentative   bool
	IsAgent, CallsTool, Failed bool
	Inherits, NamesAgent       bool
	Otherwise                  Type
	// HasMessages and HasFailure say what it would leave to an ancestor if it were spliced.
	HasMessages, HasFailure bool
	IsAmongSteps            bool
}

// Details are the parts of an outline that only a span's arrival needs. They are views into its record.
type Details struct {
	Context       Context
	ToolHash      uint32
	trace, tokens string
}

// Tokens returns the span's claim to usage.
func (d *Details) Tokens() (tokens Tokens) {
	tokens.Read(d.tokens)
	return tokens
}

// readOutline returns the outline in a record, and its length.
func readOutline(record string) (o Outline, d Details, length int) {
	for r := tagged.Read(record); r.Next() && r.Number() <= recordLeaves; {
		switch r.Number() {
		case recordTraceID:
			d.trace = r.Text()
		case recordID:
			o.ID = ReadID(&r)
		case recordParent:
			o.Parent = ReadID(&r)
		case recordStart:
			o.Start, o.End = r.Fixed64(), r.Fixed64()
		case recordLength:
			o.End += r.Uint()
		case recordTraits:
			traits := r.Uint()
			o.ParentElsewhere, o.Tentative = traits&traitParentElsewhere != 0, traits&traitTentative != 0
			o.Otherwise = Type(traits >> otherwiseShift)
			o.IsTool, o.IsLLM = traits&traitTool != 0, traits&traitLLM != 0
			o.IsAgent, o.CallsTool, o.Failed = traits&traitAgent != 0, traits&traitCallsTool != 0, traits&traitFailed != 0
			o.Inherits, o.NamesAgent = traits&traitInherits != 0, traits&traitNamesAgent != 0
		case recordRepairs:
			o.Repairs = Repairs(r.Uint())
		case recordTokens:
			d.tokens = r.Text()
			o.Role = readRole(d.tokens)
		case recordContext:
			d.Context = Context(r.Text())
		case recordToolHash:
			d.ToolHash = r.Fixed32()
		case recordLeaves:
			o.HasMessages, o.HasFailure = r.Uint()&leavesMessages != 0, r.Uint()&leavesFailure != 0
			o.IsAmongSteps = r.Uint()&leavesNoChildren != 0
			continue
		}
		length = len(record) - r.Remaining()
	}
	return o, d, length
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

// The fields of Tokens.
const (
	tokensRole       = 1 // always first
	tokensSource     = 2
	tokensResponse   = 3
	tokensUsage      = 4
	tokensOutputCost = 5
)

// Append encodes t as a field, unless it reports nothing.
func (t *Tokens) Append(b []byte, number tagged.Number) []byte {
	if t.Reported == 0 {
		return b
	}
	b, start := tagged.Begin(b, number)
	b = tagged.ExplicitUint(b, tokensRole, t.Role)
	b = tagged.Fixed32(b, tokensSource, t.Source)
	b = tagged.Fixed32(b, tokensResponse, t.Response)
	b = t.Usage.Append(b, tokensUsage)
	b = tagged.Uint(b, tokensOutputCost, t.OutputCost)
	return tagged.End(b, start)
}

// Read replaces t with the content of the field that Append wrote.
func (t *Tokens) Read(message string) {
	*t = Tokens{}
	for r := tagged.Read(message); r.Next(); {
		switch r.Number() {
		case tokensRole:
			t.Role = Role(r.Uint())
		case tokensSource:
			t.Source = r.Fixed32()
		case tokensResponse:
			t.Response = r.Fixed32()
		case tokensUsage:
			t.Usage.Read(r.Text())
		case tokensOutputCost:
			t.OutputCost = int64(r.Uint())
		}
	}
}

func readRole(tokens string) Role {
	r := tagged.Read(tokens)
	r.Next()
	return max(Role(r.Uint()), RoleWrapper)
}

// usageCostSource is the field of a Usage that is no count.
const usageCostSource = 16

// Append encodes u as a field, unless it reports nothing. Each count's number is its Counter plus one.
func (u *Usage) Append(b []byte, number tagged.Number) []byte {
	if u.Reported == 0 {
		return b
	}
	b, start := tagged.Begin(b, number)
	for c, n := range u.All() {
		b = tagged.ExplicitUint(b, tagged.Number(c+1), n)
	}
	b = tagged.Uint(b, usageCostSource, u.CostSource)
	return tagged.End(b, start)
}

// Read replaces u with the content of the field that Append wrote.
func (u *Usage) Read(message string) {
	*u = Usage{}
	for r := tagged.Read(message); r.Next(); {
		if int(r.Number()) <= len(u.counts) {
			u.Set(Counter(r.Number()-1), int64(r.Uint()))
		} else if r.Number() == usageCostSource {
			u.CostSource = CostSource(r.Uint())
		}
	}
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
)

func (p *Part) append(b []byte, number tagged.Number) []byte {
	b, start := tagged.Begin(b, number)
	b = tagged.Text(b, partMender, p.Mender)
	b = AppendID(b, partGroup, p.Group)
	b = tagged.Uint(b, partWait, p.Wait)
	b = tagged.Flag(b, partTrigger, p.Trigger)
	b = tagged.Flag(b, partFragment, p.Fragment)
	b = tagged.Flag(b, partProvisional, p.Provisional)
	b = appendAttrs(b, partHint, p.Hints)
	return tagged.End(b, start)
}

func readPart(message string, withHints bool) (p Part) {
	for r := tagged.Read(message); r.Next(); {
		switch r.Number() {
		case partMender:
			p.Mender = r.Text()
		case partGroup:
			p.Group = ReadID(&r)
		case partWait:
			p.Wait = Wait(r.Uint())
		case partTrigger:
			p.Trigger = true
		case partFragment:
			p.Fragment = true
		case partProvisional:
			p.Provisional = true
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
	b = tagged.Text(b, recordTraceID, m.TraceID[:])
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
