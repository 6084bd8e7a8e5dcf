// Package span holds the flat span that every stage reads and writes.
//
// A decoder fills a Span whose strings are views into the request, so a Span
// must not outlive the call that received it. [Span.Clone] and [Span.Append]
// make copies that may.
package span

import (
	"cmp"
	"slices"
	"strings"
)

// Kind is the OTLP span kind.
type Kind uint8

// The kinds, numbered as in OTLP.
const (
	KindUnspecified Kind = iota
	KindInternal
	KindServer
	KindClient
	KindProducer
	KindConsumer
)

// Status is the OTLP status code.
type Status uint8

// The status codes, numbered as in OTLP.
const (
	StatusUnset Status = iota
	StatusOK
	StatusError
)

// Two of OTLP's span flags say whether the parent is in another process, if its producer knows.
const (
	flagsParent       = 0x300
	flagsLocalParent  = 0x100
	flagsRemoteParent = 0x300
)

// Attributes that mark a span as tracefixd's output. Everything tracefixd adds starts with OwnPrefix.
const (
	OwnPrefix          = "tracefix."
	KeyRepaired        = "tracefix.repaired"
	KeyKept            = "tracefix.kept"
	KeyOriginalParent  = "tracefix.original_parent"
	KeyType            = "tracefix.type"
	KeyDialect         = "tracefix.dialect"
	KeyOriginalName    = "tracefix.original_name"
	KeyOriginalID      = "tracefix.original_span_id"
	KeyUsageInherited  = "tracefix.usage.inherited"
	KeyRemovedFailures = "tracefix.removed_failures"
	KeyErrorCause      = "tracefix.error.cause"
)

// Span is an OTLP span, and what the stages have learned about it.
type Span struct {
	Origin        *Origin
	TraceID       TraceID
	ID, Parent    ID
	TraceState    string
	Name          string
	Start, End    uint64 // Unix nanoseconds
	Flags         uint32
	Kind          Kind
	Status        Status
	StatusMessage string
	Attrs         Attrs
	Events        []Event
	Links         []Link

	DroppedAttrs, DroppedEvents, DroppedLinks uint32

	// TraceText is the trace id as the producer spelled it, where TraceID is derived from it.
	TraceText string
	// ParentElsewhere says that Parent is taken not to pass through this daemon.
	ParentElsewhere bool
	// IsAmongSteps says that its trace has nothing but steps, so that no span that is sent needs it, or its failure.
	IsAmongSteps bool
	// Repairs is written to the span as KeyRepaired when it is sent.
	Repairs Repairs
	// Part is set when the span must wait for others of its run before it is complete.
	Part *Part

	// Type, Tokens, Dialect and Stripped are set by the semconv stage. A decoder
	// may set Type and Tokens.Role where attributes cannot tell; semconv keeps them.
	Type   Type
	Tokens Tokens
	// Tentative says that the span is a model call only if no span above or below it records that call.
	// If one does, it is demoted to the type Otherwise. With RoleCall, only a span above it can do that.
	// A tentative tool call is demoted if it only notes a model's request, and another span has the execution.
	Tentative bool
	Otherwise Type
	// HoldsLoop says that each model call directly below it adds the usage of those before to its own.
	HoldsLoop bool
	// Inherits says that it is an AI span in its first pass, which receives the context of the spans above it.
	Inherits bool
	// Context is what it hands down. NamesAgent says that it has an agent's name, whether or not it hands that down.
	Context    Context
	NamesAgent bool
	// CallsTool says that it is a tool call, as some spans of TypeMCP are too. Tool is then the tool's name.
	// ToolHash is the same for calls of one tool with the same arguments, or 0 if those are not known.
	CallsTool bool
	ToolHash  uint32
	Tool      string
	// Dialect names the vocabulary that the span was read in. It is not stored.
	Dialect string
	// Stripped lists keys that the content policy removed. It is not stored.
	Stripped []string
}

// Event is a span event.
type Event struct {
	Time         uint64
	Name         string
	Attrs        Attrs
	DroppedAttrs uint32
}

// Link is a span link.
type Link struct {
	TraceID      TraceID
	ID           ID
	TraceState   string
	Flags        uint32
	Attrs        Attrs
	DroppedAttrs uint32
}

// Origin is the resource and instrumentation scope that spans share.
type Origin struct {
	Resource        Attrs
	ResourceSchema  string
	ResourceDropped uint32

	Scope        string
	ScopeVersion string
	ScopeAttrs   Attrs
	ScopeSchema  string
	ScopeDropped uint32

	// Unfinished says that its decoder may still set the schema URLs, which JSON puts after the spans.
	// The decoder clears it before it returns.
	Unfinished bool
}

// NewOrigin returns the origin for a producer that has no resource of its own.
func NewOrigin(service, scope string) *Origin {
	return &Origin{Resource: Attrs{{Key: "service.name", Value: Str(service)}}, Scope: scope}
}

// Service returns the resource's service.name.
func (o *Origin) Service() string { return o.Resource.Str("service.name") }

// Reset empties s for the next span and keeps its slices' room.
func (s *Span) Reset() {
	attrs, events, links, stripped := s.Attrs[:0], s.Events[:0], s.Links[:0], s.Stripped[:0]
	*s = Span{} // a literal with the slices would be built aside, and then copied
	s.Attrs, s.Events, s.Links, s.Stripped = attrs, events, links, stripped
}

// Demote takes back what made a model call or a tool call of s, and gives it the type Otherwise.
func (s *Span) Demote() {
	const keyOperation = "gen_ai.operation.name"
	if s.Otherwise == TypeAgent {
		s.Name = strings.TrimSpace("invoke_agent " + s.Attrs.Str(KeyAgentName))
		s.Attrs.Set(keyOperation, Str("invoke_agent"))
	} else {
		s.Name = cmp.Or(s.Attrs.Str(KeyOriginalName), s.Name)
		s.Attrs = slices.DeleteFunc(s.Attrs, func(a Attr) bool { return a.Key == KeyOriginalName || a.Key == keyOperation })
	}
	s.Type, s.Tentative, s.Otherwise = s.Otherwise, false, TypeOther
	s.CallsTool, s.Tool, s.ToolHash = false, "", 0
	s.Attrs.Set(KeyType, Str(s.Type.String()))
	if s.Kind == KindClient {
		s.Kind = KindInternal
	}
}

// Clone returns a copy that shares nothing with s but its Origin. It lacks what Decode does not restore.
func (s *Span) Clone() *Span {
	clone := &Span{Origin: s.Origin, Attrs: slices.Grow(Attrs(nil), len(s.Attrs))}
	rest := *s
	rest.Attrs = nil // a record does not keep their order
	clone.Decode(string(rest.Append(make([]byte, 0, 256))))
	clone.readBody(string(appendAttrs(make([]byte, 0, 1024), spanAttributes, s.Attrs)))
	return clone
}
