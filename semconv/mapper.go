// Package semconv reads a span in its producer's dialect and rewrites it in
// the OpenTelemetry GenAI conventions, without its content.
//
// To add a dialect, write a dialect_*.go file and name it in dialects.
package semconv

import (
	"math/bits"
	"slices"
	"strings"

	"tracefixd/semconv/content"
	"tracefixd/semconv/price"
	"tracefixd/span"
)

// Mapper maps spans. It is safe for concurrent use.
type Mapper struct {
	// HashKey is the secret of the hashes of tool arguments. Set it before the first use.
	HashKey uint64

	config Config
	prices *price.List
	table  *table
	policy *content.Policy
	tally  *content.Tally
	// rulesHash identifies the part of the config that all destinations share.
	rulesHash uint32
}

// New returns a Mapper for a valid config.
func New(config Config) *Mapper {
	return &Mapper{
		config: config, table: compile(), policy: content.NewPolicy(config.Mask, config.Unmask),
		tally: &content.Tally{}, rulesHash: config.hashRules(), prices: price.NewList(config.Prices),
	}
}

// StrippedKeys lists the keys whose values this Mapper has stripped or cut for their shape, the most frequent first.
func (m *Mapper) StrippedKeys() []content.StrippedKey { return m.tally.Rows() }

// Scratch is one goroutine's working memory. The zero value is ready.
type Scratch struct {
	reading reading
	context []byte
	// standIn is the span that a log record or a data point is read as.
	standIn span.Span
}

// reading is the state of one call to Map.
type reading struct {
	*Mapper
	progress
	facts

	// entries and rules run parallel to the span's attributes until those are stripped.
	entries []*entry
	rules   []*rule
	hinted  []hinted
	// items and name back the arrays and the name that the span is given.
	items span.Attrs
	name  []byte

	evidence evidence
}

// progress is the part of a reading that starts from zero for each span.
type progress struct {
	span    *span.Span
	dialect dialectID
	signs   sign
	// isMeasured says that the span will not be sent.
	isMeasured bool
	// operation is nil until it is known, and for a span that has none.
	operation *operation
	// cacheLeftOut is the dialect's word that its input count excludes the cache.
	cacheLeftOut bool
	// database and statement are the span's db.system.name and db.query.text, as they came.
	database, statement string
	// errorClass and errorCause are empty where they cannot be told.
	errorClass                   string
	errorCause                   content.Cause
	failed, nameIsSubstitute     bool
	strippedCount, strippedBytes int
}

// Map rewrites s and sets its Type, Tokens, Dialect and Stripped. The keys of
// s must be unique. Afterwards s may point into scratch, until its next use.
func (m *Mapper) Map(s *span.Span, scratch *Scratch) { m.read(progress{span: s}, scratch) }

// Measure is Map for a span that is only counted, and never sent. It leaves the attributes
// that say what the span is and whose, and drops the others, its events and its links unjudged.
func (m *Mapper) Measure(s *span.Span, scratch *Scratch) {
	m.read(progress{span: s, isMeasured: true}, scratch)
}

func (m *Mapper) read(start progress, scratch *Scratch) {
	r, s := &scratch.reading, start.span
	r.Mapper, r.progress, r.found, r.items = m, start, 0, r.items[:0]

	if len(r.config.Rename) > 0 && s.Attrs.Get(KeyDialect) == nil {
		r.rename()
	}
	r.recognise()
	r.collect()
	if !r.isAI() && !r.isSecondPass() && len(r.hinted) > 0 && r.hintsAtAI() {
		r.dialect = idGenAI
		r.collect()
	}
	s.Dialect = dialects[r.dialect].name
	switch {
	case r.rewrites():
		r.interpret()
	case s.Type != span.TypeOther:
	case r.isAI():
		s.Type = r.earlierType()
	case r.isOutgoingHTTP():
		s.Type = span.TypeHTTP
	case r.isPlumbing():
		s.Type = span.TypeStep
	}
	r.moveTokens() // before the name changes
	r.readCost()
	if r.rewrites() { // a span that a Mender made of mapped parts keeps these from them
		s.Inherits = true
		r.hashArguments()
	}

	r.readFailure()
	if m.config.Content != ContentNone && r.isAI() && !r.isMeasured {
		r.rebuildContent()
	}
	r.stripSpan()
	r.writeFailure()
	if r.rewrites() {
		r.writeFields()
		r.writeName()
		r.writeMarks()
	}
	r.writeStripped()
	r.shortenSpan()
}

// MapOrigin applies the content policy to o's attributes, in place.
func (m *Mapper) MapOrigin(o *span.Origin) {
	// A server's URL is its own address, as a resource's is.
	r := reading{Mapper: m, progress: progress{span: &span.Span{Kind: span.KindServer}, dialect: idNotAI}}
	for _, attrs := range [...]*span.Attrs{&o.Resource, &o.ScopeAttrs} {
		r.stripList(attrs, elsewhere)
		r.shortenList(attrs)
	}
	scope, ok := m.policy.AdmitName(o.Scope)
	if !ok {
		scope = ""
	}
	o.Scope = scope
	for _, text := range [...]*string{&o.ScopeVersion, &o.ScopeSchema, &o.ResourceSchema} {
		*text = m.policy.MaskLabel(*text)
	}
	if len(m.config.Keep) > 0 {
		o.Tidy() // masking may have made two keys of a kept map equal
	}
}

func (r *reading) isAI() bool { return r.dialect != idNotAI }

// isSecondPass reports whether the span has been through tracefixd before.
func (r *reading) isSecondPass() bool { return r.signs&signSecondPass != 0 }

func (r *reading) rewrites() bool { return r.isAI() && !r.isSecondPass() }

// recognise looks up every key and chooses the dialect.
func (r *reading) recognise() {
	s := r.span
	r.entries = slices.Grow(r.entries[:0], len(s.Attrs))[:len(s.Attrs)]
	r.dialect = idNotAI
	for i := range s.Attrs {
		e := r.table.entry(s.Attrs[i].Key)
		r.entries[i] = e
		r.dialect = max(r.dialect, e.marks)
		r.signs |= e.rules[idNotAI].sign & (signSecondPass | signEventName)
	}
	if r.signs&signEventName != 0 {
		r.dialect = max(r.dialect, r.table.names.find(r.attr(keyEventName), idNotAI))
	}
	if r.isSecondPass() {
		r.dialect = earlierDialect(s.Attrs.Get(KeyDialect))
	} else {
		r.dialect = r.table.recognise(s, r.dialect)
		r.findHints()
	}
}

func earlierDialect(mark *span.Value) dialectID {
	if mark == nil {
		return idNotAI
	}
	at := slices.IndexFunc(dialects, func(d *dialect) bool { return d.name == mark.Str })
	return dialectID(max(at, int(idGenAI)))
}

// collect finds each attribute's rule, and reads the fields and signs. It changes no attribute.
func (r *reading) collect() {
	s := r.span
	r.rules = slices.Grow(r.rules[:0], len(s.Attrs))[:len(s.Attrs)]
	for i, e := range r.entries {
		a, rule := &s.Attrs[i], e.rules[r.dialect]
		if rule.sign&signByValue == 0 || rule.sign != signRoot && content.IsClass(a.Str) { // then a second pass sees it too
			r.signs |= rule.sign
		}
		if rule.sign == signRoot && strings.EqualFold(a.Text(), "true") {
			r.signs |= signRoot
			s.ParentElsewhere = !s.Parent.IsZero()
		}
		switch {
		case rule.sign == signDatabase && content.IsClass(a.Str): // one token, so that it is sent too
			r.database = a.Str
		case rule.sign == signStatement:
			r.statement = a.Str
		case rule.failure != "" && r.rewrites() && rule.isFailure(&a.Value):
			r.fail()
		}
		if (rule.action == actMove || rule.action == actCopy) && (r.isAI() || rule.field.isCount()) {
			rule = r.take(a, rule)
		}
		r.rules[i] = rule
	}
}

// take reads a field from a, and returns the rule that disposes of a.
func (r *reading) take(a *span.Attr, by *rule) *rule {
	f, value := by.field, a.Value
	switch {
	case isBlank(&value):
		return by
	case r.fit(f, &value):
		if !r.has(f) || by.rank < r.ranks[f] {
			r.set(f, value)
			r.ranks[f] = by.rank
		}
		return by
	case by.action == actCopy:
		return by
	case f.isCount() || f == errorType || !r.convert(&value, fields[f].as):
		return &unfitRule
	}
	if fields[f].key != "" {
		r.tally.Add(fields[f].key)
	}
	return &textRule
}

// fit gives v the field's type, and holds it to the content policy.
func (r *reading) fit(f field, v *span.Value) bool {
	switch {
	case !r.convert(v, fields[f].as):
		return false
	case f.isCount():
		return v.Int() >= 0
	case f != errorType && r.config.Keep.Match(fields[f].key):
		r.policy.Mask(v, f.class())
		return true
	}
	if f.class().IsName() {
		v.Str = strings.TrimSpace(v.Str) // a role read from YAML ends in a line break
	}
	return r.policy.Admit(v, f.class())
}

// offer sets a field that no attribute has set, if v suits it.
func (r *reading) offer(f field, v span.Value) {
	if !r.has(f) && !isBlank(&v) && r.fit(f, &v) {
		r.set(f, v)
	}
}

func (r *reading) offerText(f field, text string) { r.offer(f, span.Str(text)) }

// attr returns the string under key, as the span came.
func (r *reading) attr(key string) string { return r.span.Attrs.Str(key) }

func (r *reading) writeFields() {
	for rest := r.found >> firstWritten << firstWritten; rest != 0; rest &= rest - 1 {
		f := field(bits.TrailingZeros64(rest))
		if r.config.Drop.Match(fields[f].key) {
			r.noteStripped(fields[f].key, sizeOf(&r.values[f]))
			r.unset(f) // so that it does not come back in the span's name
			continue
		}
		r.span.Attrs.Add(fields[f].key, r.values[f])
	}
}

// writeMarks leaves what a second pass needs to come to the same result.
func (r *reading) writeMarks() {
	s := r.span
	s.Attrs.Add(KeyDialect, span.Str(s.Dialect))
	if s.Type != r.impliedType() {
		s.Attrs.Set(KeyType, span.Str(s.Type.String()))
	}
}

// earlierType returns the type that the span had in its first pass.
func (r *reading) earlierType() (earlier span.Type) {
	if name := r.attr(KeyType); name != "" && earlier.UnmarshalText([]byte(name)) == nil {
		return earlier
	}
	return r.impliedType()
}
