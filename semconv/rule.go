package semconv

import (
	"strings"

	"tracefixd/semconv/content"
	"tracefixd/span"
)

// dialect is one producer's vocabulary. A key, scope or name that ends in * is a prefix.
type dialect struct {
	name string
	// title, tested and notes are for the documentation. Without tested, no capture backs the dialect.
	title, tested, notes string

	// A span is the dialect's if it has kindKey, a marker, a token count of the
	// shared rules, one of the names (as its own or in event.name), or one of ownScopes.
	kindKey          string
	markers          []string
	names, ownScopes []string
	// scopes claim only spans that speak plain gen_ai.
	scopes []string

	// kinds gives the operation for a value of kindKey, beside commonKinds; or, without one, for the span's name.
	kinds []kind
	// kindWins says that the kind is more trustworthy than gen_ai.operation.name.
	kindWins bool
	// topIsWorkflow says that a step with nothing above it stands for the whole run.
	topIsWorkflow bool
	// otherwise is the type of a span that has no operation and is no HTTP call.
	otherwise span.Type

	// shared rules hold on every span, own rules only on the dialect's. The
	// longest key wins; of two rules for one field, the earlier.
	shared, own []rule
	// refine does what a table cannot. It sees the attributes as they came.
	refine func(*reading)
}

// kind pairs a dialect's word with an operation of the conventions, opStep or opOther.
type kind struct {
	word, operation string
}

// action is what a rule does with an attribute.
type action uint8

const (
	actPass      action = iota // the application's own
	actHarmless                // listed as harmless in an AI namespace
	actOurs                    // added by tracefixd
	actMove                    // becomes a field
	actCopy                    // becomes a field, and stays
	actDiscard                 // repeats what the output says anyway
	actContent                 // content that its shape may not give away
	actUnfit                   // should have been a field, but cannot be
	actURL                     // a whole URL
	actURLPath                 // a URL from its path on
	actURLQuery                // a URL's query
	actStatement               // in a database's query language
)

// sign is something that an attribute's presence says about its span.
type sign uint16

const (
	signHTTPMethod sign = 1 << iota
	signURL
	signRoute
	signServer
	signSecondPass
	signEventName
	signDatabase
	signStatement
	signPlumbing
	signToolCall
	signUsageObject
	signAnthropicUsage // spelled as in Anthropic's API, whose input leaves the cache out
	signOpenAIUsage    // the input is spelled as in OpenAI's, where it includes the cache
	signCost
	signMicrometer
	signRoot // only where the value is true

	// signByValue are those that the key alone does not show.
	signByValue = signRoot | signHTTPMethod | signMicrometer
)

// rule is one row of a dialect's table.
type rule struct {
	keys   []string
	action action
	field  field
	slot   content.Slot
	// class overrides what the key's words say. compile sets it for every key that is not a prefix.
	class content.Class
	as    ValueType
	sign  sign
	// failure is the value, in any letter case, that says the span failed; "*" is any.
	failure string

	// compile sets these. rank orders rules that fill the same field or slot.
	rank     uint16
	isPrefix bool
}

func move(to field, keys ...string) rule { return rule{keys: keys, action: actMove, field: to} }

// copyTo is for keys of OpenTelemetry's general conventions, which users may query as they are.
func copyTo(to field, keys ...string) rule { return rule{keys: keys, action: actCopy, field: to} }

// harmless keys pass if their values look like labels, whatever their words say.
func harmless(keys ...string) rule { return rule{keys: keys, action: actHarmless} }

// anyShape keys pass even if their values read as text.
func anyShape(keys ...string) rule {
	return rule{keys: keys, action: actHarmless, class: content.Harmless}
}

func typed(as ValueType, keys ...string) rule { return rule{keys: keys, action: actHarmless, as: as} }

func discard(keys ...string) rule { return rule{keys: keys, action: actDiscard} }

// These name the keys that hold each part of the conversation.
var (
	input           = holding(content.Input)
	output          = holding(content.Output)
	instructions    = holding(content.System)
	toolDefinitions = holding(content.Tools)
	toolArguments   = holding(content.Arguments)
	toolResult      = holding(content.ToolResult)
	query           = holding(content.Query)
	reasoning       = holding(content.Reasoning)
	replyText       = holding(content.ReplyText)
	toolCalls       = holding(content.ToolCalls)
)

func holding(slot content.Slot) func(keys ...string) rule {
	return func(keys ...string) rule { return rule{keys: keys, action: actContent, slot: slot} }
}

func errorText(keys ...string) rule {
	return rule{keys: keys, action: actContent, class: content.ErrorText}
}

// strip names content that neither its key nor its shape gives away. A prefix closes a namespace to strings.
func strip(keys ...string) rule { return rule{keys: keys, action: actContent} }

// classFor returns the class of one of the rule's keys.
func (r *rule) classFor(key string) content.Class {
	switch {
	case r.class != content.Unclassified:
		return r.class
	case r.action == actMove || r.action == actCopy:
		return r.field.class()
	case r.action == actDiscard:
		return content.Label
	}
	class := content.ClassOf(key)
	if r.action == actHarmless && class >= content.Result {
		return content.Label
	}
	return class
}

// rootMarker names a vendor's flag for a span whose parent the vendor does not export.
func rootMarker(key string) rule { return harmless(key).shows(signRoot) }

func (r rule) shows(s sign) rule {
	r.sign = s
	return r
}

func (r *rule) isFailure(v *span.Value) bool {
	return !isBlank(v) && (r.failure == "*" || strings.EqualFold(r.failure, v.Text()))
}

func (r rule) failsOn(value string) rule {
	r.failure = value
	return r
}
