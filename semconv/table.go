package semconv

import (
	"cmp"
	"slices"
	"strings"

	"tracefixd/span"
)

// dialects goes from the general to the particular: of those that recognise a span, the last reads it.
var dialects = []*dialect{
	idNotAI: &notAI,
	idGenAI: &genAI,
	&mcp,
	&anthropicSDK,
	&logfire,
	&logfireAgents,
	&otelAgents,
	&openLIT,
	&openLLMetry,
	&laminar,
	&liteLLM,
	&pydanticAI,
	&strands,
	&liveKit,
	&datadog,
	&springAI,
	&langChain4j,
	&haystack,
	&llamaIndex,
	&monocle,
	&googleADK,
	&openInference,
	&crewAI,
	&codex,
	&claudeCode,
	&geminiCLI,
	&qwenCode,
	&opencode,
	&mlflow,
	&langfuse,
	&langSmith,
	&genkit,
	&mastra,
	&vercel,
	&voltAgent,
	&llmSDK,
}

// dialectID is a position in dialects.
type dialectID uint8

const (
	idNotAI dialectID = iota
	idGenAI
	idLimit dialectID = 37
)

// entry is all that is known about one key or prefix.
type entry struct {
	marks dialectID
	rules [idLimit]*rule
}

// table is the dialects compiled, so that an attribute costs one look-up.
type table struct {
	keys                     index[*entry]
	names, scopes, ownScopes index[dialectID]
	unknown                  *entry
}

// The rules that no table lists.
var (
	passRule    = rule{action: actPass}
	unfitRule   = rule{action: actUnfit}
	textRule    = rule{action: actContent}
	discardRule = rule{action: actDiscard}
)

// listing is a rule under one of its keys, and the dialects it holds for.
type listing struct {
	pattern     string
	rule        *rule
	first, last dialectID
}

func compile() *table {
	t := &table{}
	listings := listRules()
	t.unknown = resolve("", nil)
	byPattern := make(map[string][]listing)
	for _, l := range listings {
		byPattern[l.pattern] = append(byPattern[l.pattern], l)
	}
	prefixes := slices.DeleteFunc(listings, func(l listing) bool { return !l.rule.isPrefix })
	entries := make(map[string]*entry, len(byPattern))
	for pattern, own := range byPattern {
		entries[pattern] = resolve(pattern, slices.Concat(own, prefixes))
		t.keys.add(pattern, entries[pattern])
	}
	for at, d := range dialects {
		id := dialectID(at)
		for _, key := range d.markingKeys() {
			entries[key].marks = id
		}
		t.names.addAll(d.names, id)
		t.scopes.addAll(d.scopes, id)
		t.ownScopes.addAll(d.ownScopes, id)
	}
	return t
}

// listRules ranks the rules, with the conventions' own keys first.
func listRules() (listings []listing) {
	add := func(rules []rule, first, last dialectID) {
		for _, r := range rules {
			for _, key := range r.keys {
				ranked := r
				ranked.keys, ranked.rank = []string{key}, uint16(len(listings))
				ranked.isPrefix = strings.HasSuffix(key, "*")
				if !ranked.isPrefix {
					ranked.class = r.classFor(key)
				}
				listings = append(listings, listing{key, &ranked, first, last})
			}
		}
	}
	add(conventionRules(), idNotAI, idLimit)
	for at, d := range dialects {
		id := dialectID(at)
		add(d.shared, idNotAI, idLimit)
		if id == idGenAI {
			add(d.own, idGenAI, idLimit)
			continue
		}
		add(d.own, id, id)
		if d.kindKey != "" {
			add([]rule{move(spanKind, d.kindKey)}, id, id)
			add([]rule{harmless(d.kindKey)}, idNotAI, idLimit)
		}
	}
	return listings
}

// conventionRules lets every field be given under its own key.
func conventionRules() (rules []rule) {
	for f, spec := range fields {
		if spec.key != "" {
			rules = append(rules, move(field(f), spec.key))
		}
	}
	return rules
}

// resolve picks each dialect's rule for pattern: the longest match, then the one that holds for the fewest dialects.
func resolve(pattern string, candidates []listing) *entry {
	candidates = slices.DeleteFunc(candidates, func(l listing) bool { return !matches(l.pattern, pattern) })
	length := func(l listing) int {
		if l.pattern == pattern {
			return len(pattern) + 2 // more than any prefix of it
		}
		return len(l.pattern)
	}
	slices.SortStableFunc(candidates, func(a, b listing) int {
		return cmp.Or(length(b)-length(a), cmp.Compare(a.last-a.first, b.last-b.first))
	})
	e := &entry{}
	for id := range dialectID(len(dialects)) {
		e.rules[id] = &passRule
		holds := func(l listing) bool { return l.first <= id && id <= l.last }
		if at := slices.IndexFunc(candidates, holds); at >= 0 {
			e.rules[id] = candidates[at].rule
		}
	}
	return e
}

func (d *dialect) markingKeys() []string {
	keys := slices.Clone(d.markers)
	if d.kindKey != "" {
		keys = append(keys, d.kindKey)
	}
	for _, r := range d.shared {
		if r.action == actMove && r.field.isCount() {
			keys = append(keys, r.keys...)
		}
	}
	return keys
}

func (t *table) entry(key string) *entry { return t.keys.find(key, t.unknown) }

// recognise completes the choice of dialect that the span's keys began.
func (t *table) recognise(s *span.Span, byKeys dialectID) dialectID {
	id := max(byKeys, t.names.find(s.Name, idNotAI), t.ownScopes.find(s.Origin.Scope, idNotAI))
	if id == idNotAI && (s.Type != span.TypeOther && s.Type != span.TypeHTTP || s.Tokens.Reported != 0) {
		return idGenAI // the decoder knows it for an AI span
	}
	if id == idGenAI {
		return t.scopes.find(s.Origin.Scope, idGenAI)
	}
	return id
}

func matches(pattern, text string) bool {
	if prefix, ok := strings.CutSuffix(pattern, "*"); ok {
		return strings.HasPrefix(text, prefix)
	}
	return pattern == text
}

// index finds the value of a text, or else of its longest prefix.
type index[V any] struct {
	// exact goes by bucketOfText, which costs a fraction of a map's hash. prefixes go by first byte.
	exact    [1 << bucketBits][]indexed[V]
	prefixes [256][]indexed[V]
}

const bucketBits = 10

// bucketOfText hashes the length, and four bytes of a text that is not empty.
func bucketOfText(text string) uint32 {
	n := len(text)
	sample := uint32(text[0]) | uint32(text[n/2])<<8 | uint32(text[n*3/4])<<16 | uint32(text[n-1])<<24
	return (sample + uint32(n)<<5) * 0x9E3779B1 >> (32 - bucketBits)
}

type indexed[V any] struct {
	text  string
	value V
}

func (x *index[V]) add(pattern string, value V) {
	if prefix, ok := strings.CutSuffix(pattern, "*"); ok {
		list := &x.prefixes[prefix[0]]
		*list = append(*list, indexed[V]{prefix, value})
		slices.SortStableFunc(*list, func(a, b indexed[V]) int { return len(b.text) - len(a.text) })
		return
	}
	list := &x.exact[bucketOfText(pattern)]
	*list = slices.Insert(*list, 0, indexed[V]{pattern, value}) // the latest wins
}

func (x *index[V]) addAll(patterns []string, value V) {
	for _, pattern := range patterns {
		x.add(pattern, value)
	}
}

func (x *index[V]) find(text string, missing V) V {
	if text == "" {
		return missing
	}
	for _, p := range x.exact[bucketOfText(text)] {
		if p.text == text {
			return p.value
		}
	}
	for _, p := range x.prefixes[text[0]] {
		last := len(p.text) - 1
		if last < len(text) && text[last] == p.text[last] && text[:last] == p.text[:last] {
			return p.value
		}
	}
	return missing
}
