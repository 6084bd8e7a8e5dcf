package span_test

import (
	"errors"
	"fmt"
	"math"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"tracefixd/span"
	"tracefixd/span/tagged"
)

func diff[T any](want, got T) string {
	return cmp.Diff(want, got, cmp.AllowUnexported(span.Value{}, span.Usage{}), cmpopts.EquateEmpty())
}

func usage(input, output int64) (u span.Usage) {
	u.Set(span.Input, input)
	u.Set(span.Output, output)
	return u
}

func everyKind() span.Attrs {
	return span.Attrs{
		{Key: "gen_ai.operation.name", Value: span.Str("chat")}, {Key: "int", Value: span.Int(math.MinInt64)}, {Key: "empty"},
		{Key: "double", Value: span.Double(-0.5)}, {Key: "bool", Value: span.Bool(true)}, {Key: "bytes", Value: span.Bytes("\xff")},
		{Key: "map", Value: span.Map(span.Attrs{{Key: "list", Value: span.Strings("a", "")}})},
	}
}

// valid returns a span with every stored field set.
func valid() *span.Span {
	return &span.Span{
		Origin: &span.Origin{
			Resource: everyKind(), ResourceSchema: "r", ResourceDropped: 1, Scope: "s", ScopeVersion: "v", ScopeAttrs: everyKind(), ScopeSchema: "u", ScopeDropped: 2,
		},
		TraceID: span.TraceID{1}, ID: span.ID{2}, Parent: span.ID{3}, TraceState: "a=b", Name: "name", Start: 10, End: math.MaxUint64, Flags: 0x301,
		Kind: span.KindConsumer, Status: span.StatusError, StatusMessage: "why", Attrs: everyKind(), DroppedAttrs: 3, DroppedEvents: 4, DroppedLinks: 5,
		Events:    []span.Event{{Time: 11, Name: "message.input", Attrs: everyKind(), DroppedAttrs: 6}, {Time: 12, Name: "retry"}},
		Links:     []span.Link{{TraceID: span.TraceID{4}, ID: span.ID{5}, TraceState: "c=d", Flags: 1, Attrs: everyKind(), DroppedAttrs: 7}},
		TraceText: "s:r", ParentElsewhere: true, Repairs: span.RepairHiddenFailure, Type: span.TypeStep,
		Tokens: span.Tokens{Usage: usage(40, 0), Role: span.RoleFinal, Source: 8, Response: 9},
		Part:   &span.Part{Mender: "m", Group: span.ID{6}, Wait: span.WaitRemember, Trigger: true, Fragment: true, Provisional: true, Hints: everyKind()},
	}
}

func TestPackedSpansReadBackIntoAUsedSpan(t *testing.T) {
	var shared []span.Shared
	share := func(value span.Shared) uint64 {
		shared = append(shared, value)
		return uint64(len(shared) - 1)
	}
	var unpacker span.Unpacker
	var got span.Span
	for _, want := range []*span.Span{valid(), {Origin: span.NewOrigin("other", "")}, valid()} {
		field := tagged.Read(string(pack(want).Append(nil, 1, share)))
		field.Next()
		unpacker.Unpack(span.ReadPacked(field.Text(), func(i uint64) span.Shared { return shared[i] }), &got)
		if d := diff(want, &got); d != "" {
			t.Error(d)
		}
	}
}

func TestAFieldOfALaterVersionIsPassedOver(t *testing.T) {
	want := valid()
	got := &span.Span{Origin: want.Origin}
	got.Decode(string(tagged.Text(want.Append(nil), 99, "new")))
	if d := diff(want, got); d != "" {
		t.Error(d)
	}
}

func TestTheOutlineIsAPrefix(t *testing.T) {
	s := valid()
	whole := span.Borrowed(pack(s))
	if got := whole.OnlyOutline().Record; got != string(s.AppendOutline(nil)) {
		t.Errorf("got %q", got)
	}
	want := span.Outline{
		ID: s.ID, Parent: s.Parent, Start: s.Start, End: s.End, Repairs: s.Repairs, Role: s.Tokens.Role,
		ParentElsewhere: true, Failed: true, HasMessages: true, HasFailure: true,
	}
	if d := diff(want, whole.Outline()) + diff(s.Tokens, whole.Tokens()); d != "" {
		t.Error(d)
	}
}

func TestAnEntryToAServiceIsATopUnlessItsParentIsLocal(t *testing.T) {
	for _, c := range []struct {
		kind  span.Kind
		flags uint32
		top   bool
	}{
		{span.KindServer, 0, true}, {span.KindConsumer, 1, true}, {span.KindServer, 0x101, false},
		{span.KindServer, 0x301, true}, {span.KindClient, 0, false}, {span.KindInternal, 0x300, true},
	} {
		s := valid()
		s.Kind, s.Flags, s.ParentElsewhere = c.kind, c.flags, false
		if err := s.Tidy(); err != nil || s.ParentElsewhere != c.top {
			t.Errorf("%+v: error %v", c, err)
		}
	}
}

func TestTidy(t *testing.T) {
	type edit = func(*span.Span)
	repeat := func(others int) edit {
		return func(s *span.Span) {
			s.Attrs = span.Attrs{{Key: "k", Value: span.Int(1)}, {Value: span.Int(1)}}
			for i := range others {
				s.Attrs.Add(fmt.Sprint(i), span.Int(0))
			}
			s.Attrs.Add("k", span.Int(2))
		}
	}
	lastWins := func(s *span.Span) { s.Attrs = s.Attrs[2:] }
	for i, c := range []struct {
		fault, mended edit
		repairs       span.Repairs
	}{
		{func(*span.Span) {}, func(*span.Span) {}, 0},
		{func(s *span.Span) { s.End = 0 }, func(s *span.Span) { s.End = s.Start }, span.RepairTime},
		{func(s *span.Span) { s.Start = 0 }, func(s *span.Span) { s.Start = s.End }, span.RepairTime},
		{func(s *span.Span) { s.End = 9 }, func(s *span.Span) { s.End = s.Start }, span.RepairEndTime},
		{func(s *span.Span) { s.Events[0].Time = 0 }, func(s *span.Span) { s.Events[0].Time = s.Start }, span.RepairTime},
		{func(s *span.Span) { s.Kind, s.Status = 6, 3 }, func(s *span.Span) { s.Kind, s.Status, s.StatusMessage = 0, 0, "" }, span.RepairEnum},
		{func(s *span.Span) { s.Name = "" }, func(s *span.Span) { s.Name = "unnamed" }, span.RepairName},
		{func(s *span.Span) { s.Parent = span.ID{} }, func(s *span.Span) { s.ParentElsewhere = false }, 0},
		{func(s *span.Span) { s.Links[0].ID = span.ID{} }, func(s *span.Span) { s.Links, s.DroppedLinks = nil, 6 }, span.RepairLink},
		{func(s *span.Span) { s.Attrs[0].Key = "a\xff" }, func(s *span.Span) { s.Attrs[0].Key = "a\uFFFD" }, span.RepairText},
		{func(s *span.Span) { s.Links[0].Attrs[0].Str = "\xe2\x82" }, func(s *span.Span) { s.Links[0].Attrs[0].Str = "\uFFFD" }, span.RepairText},
		{repeat(1), lastWins, span.RepairKeys},
		{repeat(500), lastWins, span.RepairKeys},
	} {
		got, want := valid(), valid()
		c.fault(got)
		c.fault(want)
		c.mended(want)
		want.Repairs |= c.repairs
		err := got.Tidy()
		if got.TidyText(); err != nil || diff(want, got) != "" {
			t.Errorf("case %d: error %v:\n%s", i, err, diff(want, got))
		}
	}
	for want, s := range map[error]*span.Span{
		span.ErrNoTraceID: {ID: span.ID{1}, End: 1}, span.ErrNoSpanID: {TraceID: span.TraceID{1}, End: 1}, span.ErrNoTime: {TraceID: span.TraceID{1}, ID: span.ID{1}},
	} {
		if err := s.Tidy(); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestAnEditEndsUpInAttributes(t *testing.T) {
	s := &span.Span{Origin: &span.Origin{}, ID: span.ID{7: 1}, Parent: span.ID{7: 2}, Tokens: span.Tokens{Usage: usage(40, 5)}}
	edit := span.Edit{
		ID: span.ID{7: 3}, Parent: span.ID{7: 4}, Kept: span.KeptPinned, Repairs: span.RepairLoop,
		Counted: usage(30, 5), Inherited: usage(math.MaxInt64, 1),
	}
	edit.Adopted.AdoptFrom(span.Borrowed(pack(valid())))
	edit.Apply(s)
	if s.ID != edit.ID || s.Parent != edit.Parent || len(s.Events) != 2 || s.Events[1].Name != span.EventRemovedFailure {
		t.Fatalf("got %+v", s)
	}
	want := span.Attrs{
		{Key: span.KeyOriginalID, Value: span.Str("0000000000000001")}, {Key: span.KeyOriginalParent, Value: span.Str("0000000000000002")},
		{Key: span.KeyKept, Value: span.Str("pinned")}, {Key: span.KeyRepaired, Value: span.Strings("loop")},
		{Key: "tracefix.usage.input_tokens", Value: span.Int(40)}, {Key: span.KeyUsageInherited, Value: span.Bool(true)},
		{Key: "gen_ai.usage.input_tokens", Value: span.Int(math.MaxInt64)}, {Key: "gen_ai.usage.output_tokens", Value: span.Int(6)},
	}
	if d := diff(want, s.Attrs); d != "" {
		t.Error(d)
	}
}

func pack(s *span.Span) span.Packed {
	return span.Packed{Origin: s.Origin.Pack(), Record: string(s.Append(nil))}
}
