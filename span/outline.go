package span

import (
	"encoding/binary"

	"tracefixd/span/tagged"
	"tracefixd/span/view"
)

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
	IsAmongSteps, HoldsLoop bool
}

// Gap returns how far apart two times are.
func Gap(a, b uint64) uint64 { return max(a, b) - min(a, b) }

// Details are the parts of an outline that are seldom needed after a span's arrival. They are views into its record.
type Details struct {
	Context       Context
	Tool          string
	ToolHash      uint32
	trace, tokens string
}

// Tokens returns the span's claim to usage.
func (d *Details) Tokens() (tokens Tokens) {
	tokens.Read(d.tokens)
	return tokens
}

// TraceID returns the id of the span's trace.
func (d *Details) TraceID() TraceID { return TraceID(view.Bytes(d.trace)) }

// Every span has a head, which is read often. So its figures are not tagged, but stand at these positions.
const (
	headTraceID  = 0
	headID       = 16
	headParent   = 24
	headStart    = 32
	headEnd      = 40
	headRepairs  = 48
	headToolHash = 52
	headTraits   = 56
	headRole     = 58
	headSize     = 59
)

// The bits of headTraits.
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
	otherwiseShift = iota // Span.Otherwise has the bits from here on, but for the last
	traitHoldsLoop = 1 << 15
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
	if s.HoldsLoop {
		traits |= traitHoldsLoop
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
	b = append(tagged.Header(b, recordHead, headSize), make([]byte, headSize)...)
	head := (*[headSize]byte)(b[len(b)-headSize:])
	copy(head[headTraceID:], s.TraceID[:])
	copy(head[headID:], s.ID[:])
	copy(head[headParent:], s.Parent[:])
	binary.LittleEndian.PutUint64(head[headStart:], s.Start)
	binary.LittleEndian.PutUint64(head[headEnd:], s.End)
	binary.LittleEndian.PutUint32(head[headRepairs:], uint32(s.Repairs))
	binary.LittleEndian.PutUint32(head[headToolHash:], s.ToolHash)
	binary.LittleEndian.PutUint16(head[headTraits:], s.traits())
	if s.Tokens.Reported != 0 {
		head[headRole] = byte(max(s.Tokens.Role, RoleWrapper))
	}
	b = s.Tokens.Append(b, recordTokens)
	b = tagged.Text(b, recordTool, s.Tool)
	return tagged.Text(b, recordContext, s.Context)
}

// read fills an empty Outline from a record, and returns the rest of the outline and its length.
func (o *Outline) read(record string) (d Details, length int) {
	for r := tagged.Read(record); r.Next(); length = len(record) - r.Remaining() {
		switch r.Number() {
		case recordHead:
			head := (*[headSize]byte)(view.Bytes(r.Text()))
			o.readHead(head)
			d.trace, d.ToolHash = r.Text()[headTraceID:headID], binary.LittleEndian.Uint32(head[headToolHash:])
		case recordTokens:
			d.tokens = r.Text()
		case recordContext:
			d.Context = Context(r.Text())
		case recordTool:
			d.Tool = r.Text()
		case recordLeaves:
			o.HasMessages, o.HasFailure = r.Uint()&leavesMessages != 0, r.Uint()&leavesFailure != 0
			o.IsAmongSteps = r.Uint()&leavesNoChildren != 0
			return d, length
		default:
			return d, length
		}
	}
	return d, length
}

func (o *Outline) readHead(head *[headSize]byte) {
	o.ID, o.Parent = ID(head[headID:]), ID(head[headParent:])
	o.Start, o.End = binary.LittleEndian.Uint64(head[headStart:]), binary.LittleEndian.Uint64(head[headEnd:])
	o.Repairs, o.Role = Repairs(binary.LittleEndian.Uint32(head[headRepairs:])), Role(head[headRole])
	traits := binary.LittleEndian.Uint16(head[headTraits:])
	o.ParentElsewhere, o.Tentative = traits&traitParentElsewhere != 0, traits&traitTentative != 0
	o.IsTool, o.IsLLM = traits&traitTool != 0, traits&traitLLM != 0
	o.IsAgent, o.CallsTool, o.Failed = traits&traitAgent != 0, traits&traitCallsTool != 0, traits&traitFailed != 0
	o.Inherits, o.NamesAgent = traits&traitInherits != 0, traits&traitNamesAgent != 0
	o.Otherwise, o.HoldsLoop = Type(traits&^traitHoldsLoop>>otherwiseShift), traits&traitHoldsLoop != 0
}
