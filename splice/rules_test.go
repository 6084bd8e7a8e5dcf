package splice

import (
	"strings"
	"testing"

	"tracefixd/setting"
	"tracefixd/span"
)

func globs(patterns ...string) (list setting.Globs) {
	for _, pattern := range patterns {
		list = append(list, setting.MustGlob(pattern))
	}
	return list
}

func attribute(key, pattern string) map[string]setting.Globs {
	return map[string]setting.Globs{key: globs(pattern)}
}

func TestRuleFields(t *testing.T) {
	s := &span.Span{
		Origin: testOrigin, Name: "GET /health/live", Type: span.TypeHTTP, Kind: span.KindClient, Status: span.StatusError,
		Attrs: span.Attrs{{Key: "code", Value: span.Int(503)}, {Key: "tags", Value: span.Strings("a", "b")}},
	}
	s.Tokens.Set(span.Input, 0)
	for _, c := range []struct {
		rule Rule
		want bool
	}{
		{Rule{}, true},
		{Rule{Type: []span.Type{span.TypeStep, span.TypeHTTP}}, true},
		{Rule{Type: []span.Type{span.TypeStep}}, false},
		{Rule{Name: globs("POST*", "GET /health*")}, true},
		{Rule{Name: globs("GET")}, false},
		{Rule{Service: globs("sh?p"), Scope: globs("test")}, true},
		{Rule{Service: globs("shop"), Scope: globs("other")}, false},
		{Rule{Kind: []span.Kind{span.KindClient}, Status: []span.Status{span.StatusError}}, true},
		{Rule{Kind: []span.Kind{span.KindServer}}, false},
		{Rule{Status: []span.Status{span.StatusOK}}, false},
		{Rule{Attributes: attribute("code", "5*")}, true},
		{Rule{Attributes: attribute("code", "4*")}, false},
		{Rule{Attributes: attribute("tags", "b")}, true},
		{Rule{Attributes: attribute("absent", "*")}, false},
		{Rule{Attributes: attribute("service.name", "shop")}, true},
		{Rule{Attributes: attribute("gen_ai.usage.input_tokens", "0")}, true},
	} {
		c.rule.Action = Splice
		if got := (Rules{c.rule}).Match(s).Action == Splice; got != c.want {
			t.Errorf("%s: matched %t", &c.rule, got)
		}
	}
}

func TestRulesThatCanNeverMatch(t *testing.T) {
	http := []span.Type{span.TypeHTTP}
	for want, err := range map[string]error{
		"action: expected":      (&Rule{Type: http}).Validate(),
		"type: an empty list":   (&Rule{Action: Splice, Type: []span.Type{}}).Validate(),
		"that tracefixd adds":   (&Rule{Action: Keep, Attributes: attribute("tracefix.kept", "*")}).Validate(),
		"exact attribute key":   (&Rule{Action: Keep, Attributes: attribute("http.*", "*")}).Validate(),
		"rule 1 comes first":    Rules{{Action: Splice, Type: http}, {Action: Keep, Type: http, Name: globs("POST")}}.Validate(),
		"expected one of keep,": new(Action).UnmarshalText([]byte("drop")),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestMessageEventsFollowTheRules(t *testing.T) {
	s := &span.Span{Origin: testOrigin, Events: []span.Event{{Name: "message.input"}, {Name: "exception"}}}
	hits := 0
	Rules{{Action: Splice, Type: []span.Type{span.TypeMessage}}}.FilterMessages(s, func(v Verdict) { hits += int(v.Rule) })
	if len(s.Events) != 1 || s.Events[0].Name != "exception" || hits != 1 {
		t.Errorf("events %v, %d hits", s.Events, hits)
	}
}
