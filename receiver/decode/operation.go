package decode

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"

	"tracefixd/span"
)

// Operation is a gen_ai.operation.name, for producers that have no spans of their own.
type Operation struct {
	name, subjectKey string
	kind             span.Kind
	spanType         span.Type
}

const keyOperation = "gen_ai.operation.name"

// KeyAmbiguous is the attribute that MarkAmbiguous sets.
const KeyAmbiguous = span.OwnPrefix + "ambiguous"

// The operations.
var (
	InvokeWorkflow = Operation{"invoke_workflow", "gen_ai.agent.name", span.KindInternal, span.TypeAgent}
	InvokeAgent    = Operation{"invoke_agent", "gen_ai.agent.name", span.KindInternal, span.TypeAgent}
	Chat           = Operation{"chat", "gen_ai.request.model", span.KindClient, span.TypeLLM}
	ExecuteTool    = Operation{"execute_tool", "gen_ai.tool.name", span.KindInternal, span.TypeTool}
)

// Describe names and types s as this operation on subject: an agent, model or tool, which may be unknown.
func (o *Operation) Describe(s *span.Span, subject string) {
	s.Name, s.Kind, s.Type = o.name, o.kind, o.spanType
	s.Attrs.AddStr(keyOperation, o.name)
	if subject != "" {
		s.Name += " " + subject
		s.Attrs.AddStr(o.subjectKey, subject)
	}
}

// MarkUnfinished says that the producer never reported the end of s.
func MarkUnfinished(s *span.Span) { s.Attrs.Set(keyUnfinished, span.Bool(true)) }

// IsUnfinished reports whether s has been through MarkUnfinished.
func IsUnfinished(s *span.Span) bool { return s.Attrs.Bool(keyUnfinished) }

const keyUnfinished = span.OwnPrefix + "unfinished"

// MarkAmbiguous says that the evidence fits several parents of s, or several runs.
func MarkAmbiguous(s *span.Span) { s.Attrs.Set(KeyAmbiguous, span.Bool(true)) }

// HashID derives a span id from texts that together identify a span.
func HashID(texts ...string) (id span.ID) {
	var sum uint64
	var digest xxhash.Digest
	for _, text := range texts {
		digest.ResetWithSeed(sum)
		_, _ = digest.WriteString(text) // it cannot fail
		sum = digest.Sum64()
	}
	binary.BigEndian.PutUint64(id[:], max(sum, 1))
	return id
}

// SetCount reports value as counter c, if it is a count.
func SetCount(usage *span.Usage, c span.Counter, value Record) {
	if n, ok := Count(value); ok {
		usage.Set(c, n)
	}
}

// ReadUsage reads the counts of input, output, cache reads, cache writes and reasoning, in that order.
func ReadUsage(counts ...Record) (usage span.Usage) {
	for c, count := range counts {
		SetCount(&usage, span.Counter(c), count)
	}
	return usage
}

// CallTokens returns the tokens of the model call with the given span id. The
// id stands in for a response id, so that two calls are never taken for twins.
func CallTokens(usage *span.Usage, id span.ID) span.Tokens {
	if usage.Reported == 0 {
		return span.Tokens{}
	}
	return span.Tokens{Usage: *usage, Role: span.RoleCall, Response: max(binary.BigEndian.Uint32(id[:]), 1)}
}

// OwnTokens returns the tokens of an agent whose total leaves out the agents below
// it: what other spans have not counted of it, or a mere repeat if that is nothing.
func OwnTokens(total, counted *span.Usage) span.Tokens {
	rest := total.Beyond(counted)
	switch {
	case total.Reported == 0:
		return span.Tokens{}
	case rest.Reported == 0:
		return span.Tokens{Usage: *total, Role: span.RoleCopy}
	}
	return span.Tokens{Usage: rest, Role: span.RoleFinal}
}
