package splice

import (
	"fmt"
	"slices"
	"strings"

	"tracefixd/setting"
	"tracefixd/span"
)

// Action is what a rule does to the spans it matches.
type Action uint8

// The actions. The numbers are stored on disk.
const (
	NoAction Action = iota
	Keep            // send the span, even below a pruned one
	Splice          // remove the span, and re-parent its children
	Prune           // remove the span and all below it
)

var actionNames = []string{"keep", "splice", "prune"}

func (a Action) String() string {
	if a == NoAction {
		return ""
	}
	return actionNames[a-1]
}

// UnmarshalText reads an action's name.
func (a *Action) UnmarshalText(text []byte) error {
	err := span.ParseName(a, actionNames, string(text))
	*a++
	return err
}

// Removes reports whether the action takes the span out of its trace.
func (a Action) Removes() bool { return a >= Splice }

// Rule matches a span when each field that is set does; a field matches when any of its values does.
type Rule struct {
	Action     Action                   `yaml:"action"`
	Type       []span.Type              `yaml:"type,omitempty"`
	Name       setting.Globs            `yaml:"name,omitempty"`
	Service    setting.Globs            `yaml:"service,omitempty"`
	Scope      setting.Globs            `yaml:"scope,omitempty"`
	Kind       []span.Kind              `yaml:"kind,omitempty"`
	Status     []span.Status            `yaml:"status,omitempty"`
	Attributes map[string]setting.Globs `yaml:"attributes,omitempty"`
}

// field is one condition of a rule, for checking and printing.
type field struct {
	key    string
	values []string
}

func (r *Rule) fields() []field {
	fields := []field{
		{"type", spell(r.Type)}, {"name", spell(r.Name)}, {"service", spell(r.Service)},
		{"scope", spell(r.Scope)}, {"kind", spell(r.Kind)}, {"status", spell(r.Status)},
	}
	fields = slices.DeleteFunc(fields, func(f field) bool { return f.values == nil })
	own := len(fields)
	for key, values := range r.Attributes {
		fields = append(fields, field{"attributes." + key, spell(values)})
	}
	slices.SortFunc(fields[own:], func(a, b field) int { return strings.Compare(a.key, b.key) })
	return fields
}

// spell keeps the difference between a field left out (nil) and an empty list.
func spell[T fmt.Stringer](values []T) []string {
	if values == nil {
		return nil
	}
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = value.String()
	}
	return texts
}

// String describes the rule on one line.
func (r *Rule) String() string {
	words := []string{r.Action.String()}
	for _, f := range r.fields() {
		words = append(words, f.key+"="+strings.Join(f.values, ","))
	}
	return strings.Join(words, " ")
}

// Validate refuses a rule that can never match.
func (r *Rule) Validate() error {
	if r.Action == NoAction {
		return setting.Errorf("action", "expected one of %s", strings.Join(actionNames, ", "))
	}
	for _, f := range r.fields() {
		key, isAttribute := strings.CutPrefix(f.key, "attributes.")
		switch {
		case len(f.values) == 0:
			return setting.Errorf(f.key, "an empty list matches no span; give a value or leave the field out")
		case isAttribute && strings.HasPrefix(key, span.OwnPrefix):
			return setting.Errorf(f.key, "rules never match the attributes that tracefixd adds")
		case isAttribute && (key == "" || setting.IsPattern(key)):
			return setting.Errorf(f.key, "expected an exact attribute key; only its value may be a glob")
		case f.key == "name" && slices.Contains(f.values, ""):
			return setting.Errorf(f.key, "no span has an empty name")
		}
	}
	return nil
}

func (r *Rule) matches(s *span.Span) bool {
	if !allows(r.Type, s.Type) || !allows(r.Kind, s.Kind) || !allows(r.Status, s.Status) ||
		r.Name != nil && !r.Name.Match(s.Name) ||
		r.Scope != nil && !r.Scope.Match(s.Origin.Scope) ||
		r.Service != nil && !r.Service.Match(s.Origin.Service()) {
		return false
	}
	for key, globs := range r.Attributes {
		if !attributeMatches(s, key, globs) {
			return false
		}
	}
	return true
}

func allows[T comparable](values []T, value T) bool {
	return values == nil || slices.Contains(values, value)
}

// attributeMatches looks for key on the span, among its token counts, then on its resource.
func attributeMatches(s *span.Span, key string, globs setting.Globs) bool {
	value := s.Attrs.Get(key)
	if name, ok := strings.CutPrefix(key, span.UsagePrefix); ok {
		if c := slices.Index(span.CounterNames[:], name); c >= 0 && s.Tokens.Has(span.Counter(c)) {
			value = new(span.Int(s.Tokens.Get(span.Counter(c))))
		}
	}
	if value == nil {
		value = s.Origin.Resource.Get(key)
	}
	if value != nil && value.Kind == span.ArrayValue {
		return slices.ContainsFunc(value.Items, func(item span.Attr) bool { return globs.Match(item.Text()) })
	}
	return value != nil && globs.Match(value.Text())
}

// Rules is an ordered list in which the first match wins.
type Rules []Rule

// Validate refuses a rule that an earlier one leaves nothing to match.
func (rules Rules) Validate() error {
	for later := range rules {
		for earlier := range later {
			if shadows(rules[earlier].fields(), rules[later].fields()) {
				return setting.Errorf(fmt.Sprintf("[%d]", later), "can never match: rule %d comes first and matches all the same spans", earlier+1)
			}
		}
	}
	return nil
}

// shadows reports whether every condition of earlier is implied by one of later.
func shadows(earlier, later []field) bool {
	for _, broad := range earlier {
		at := slices.IndexFunc(later, func(f field) bool { return f.key == broad.key })
		if at < 0 || slices.ContainsFunc(later[at].values, func(v string) bool { return !slices.Contains(broad.values, v) }) {
			return false
		}
	}
	return true
}

// Verdict is the first rule that matched a span. Its zero value means none.
type Verdict struct {
	Action Action
	// Rule counts from 1.
	Rule uint16
	// DemotedAction and DemotedRule are the verdict on a tentative call once it is demoted.
	DemotedAction Action
	DemotedRule   uint16
}

// Match judges a mapped span.
func (rules Rules) Match(s *span.Span) Verdict {
	verdict := rules.first(s)
	if len(rules) == 0 || !s.Tentative && s.Type != span.TypeAgent {
		return verdict
	}
	demoted := *s
	demoted.Attrs = slices.Clone(s.Attrs)
	if !s.Tentative {
		demoted.Otherwise = span.TypeStep // as the twin of the agent above it
	}
	demoted.Demote()
	otherwise := rules.first(&demoted)
	switch {
	case s.Tentative:
	case verdict.Action != NoAction:
		otherwise = verdict
	case otherwise.Action == Prune: // the run's calls are below it
		otherwise.Action = Splice
	}
	verdict.DemotedAction, verdict.DemotedRule = otherwise.Action, otherwise.Rule
	return verdict
}

func (rules Rules) first(s *span.Span) Verdict {
	for i := range rules {
		if !rules[i].matches(s) {
			continue
		}
		if s.Attrs.Get(span.KeyKept) != nil { // an earlier daemon sent children under it
			return Verdict{Action: Keep}
		}
		return Verdict{Action: rules[i].Action, Rule: uint16(i + 1)}
	}
	return Verdict{}
}

// FilterMessages drops the message events of s that a rule would remove if they were spans of their own.
// It calls hit with the verdict on each.
func (rules Rules) FilterMessages(s *span.Span, hit func(Verdict)) {
	s.Events = slices.DeleteFunc(s.Events, func(e span.Event) bool {
		if !e.IsMessage() {
			return false
		}
		verdict := rules.Match(&span.Span{Origin: s.Origin, Type: span.TypeMessage, Name: e.Name, Attrs: e.Attrs})
		hit(verdict)
		return verdict.Action.Removes()
	})
}
