package semconv

import "tracefixd/span"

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

	// kinds gives the operation for a value of kindKey or, without one, for the span's name.
	kinds []kind
	// kindWins says that the kind is more trustworthy than gen_ai.operation.name.
	kindWins bool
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
	actPass     action = iota // the application's own
	actHarmless               // listed as harmless in an AI namespace
	actOurs                   // added by tracefixd
	actMove                   // becomes a field
	actCopy                   // becomes a field, and stays
	actDiscard                // repeats what the output says anyway
	actContent                // conversation content, or not listed as harmless
	actUnfit                  // should have been a field, but cannot be
	actURL                    // a whole URL
	actURLPart                // a URL's path or query
)

// sign is something that an attribute's presence says about its span.
type sign uint8

const (
	signHTTPMethod sign = 1 << iota
	signURL
	signRoute
	signServer
	signSettled
	signEventName
	signRoot // only where the value is true
)

// rule is one row of a dialect's table.
type rule struct {
	keys   []string
	action action
	field  field
	slot   slot
	as     ValueType
	sign   sign
	// failure is the value, in any letter case, that says the span failed; "*" is any.
	failure string

	// rank orders rules that fill the same field or slot. compile sets it.
	rank uint16
}

func move(to field, keys ...string) rule { return rule{keys: keys, action: actMove, field: to} }

// copyTo is for keys of OpenTelemetry's general conventions, which users may query as they are.
func copyTo(to field, keys ...string) rule { return rule{keys: keys, action: actCopy, field: to} }

func harmless(keys ...string) rule { return rule{keys: keys, action: actHarmless} }

func typed(as ValueType, keys ...string) rule { return rule{keys: keys, action: actHarmless, as: as} }

func discard(keys ...string) rule { return rule{keys: keys, action: actDiscard} }

// content names keys that hold a part of the conversation.
func content(of slot, keys ...string) rule { return rule{keys: keys, action: actContent, slot: of} }

// strip names content that has no place in the conventions, and closes namespaces.
func strip(keys ...string) rule { return content(noSlot, keys...) }

// rootMarker names a vendor's flag for a span whose parent the vendor does not export.
func rootMarker(key string) rule { return harmless(key).shows(signRoot) }

func (r rule) shows(s sign) rule {
	r.sign = s
	return r
}

func (r rule) failsOn(value string) rule {
	r.failure = value
	return r
}
