package span_test

import (
	"errors"
	"fmt"
	"math"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"tracefixd/span"
	"tracefixd/span/wire"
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
		Tokens: span.Tokens{Usage: usage(40, 0), Role: span.RoleSettled, Source: 8, Response: 9},
		Part:   &span.Part{Mender: "m", Group: span.ID{6}, Wait: span.WaitRemember, Trigger: true, Fragment: true, Provisional: true, Hints: everyKind()},
	}
}

func TestPackedSpansReadBackIntoAUsedSpan(t *testing.T) {
	spans := []*span.Span{valid(), {Origin: span.NewOrigin("other", "")}, valid()}
	var writer span.PackWriter
	var record []byte
	for _, s := range spans {
		record = writer.Append(record, span.Packed{Origin: s.Origin.Pack(), Body: string(s.Append(nil))})
	}
	var reader span.PackReader
	var unpacker span.Unpacker
	var got span.Span
	r := wire.NewReader(string(record))
	for _, want := range spans {
		if err := errors.Join(unpacker.Unpack(reader.Read(&r), &got), r.Err()); err != nil || diff(want, &got) != "" {
			t.Errorf("error %v:\n%s", err, diff(want, &got))
		}
	}
}

func TestASpanThatIsCutShortIsAnError(t *testing.T) {
	encoded := string(valid().Append(nil))
	for size := range len(encoded) {
		if new(span.Span).Decode(encoded[:size]) == nil {
			t.Errorf("%d bytes of %d were read", size, len(encoded))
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
		Counted: usage(30, 5), Inherited: usage(math.MaxInt64, 1), Adopted: []string{string(valid().Append(nil))},
	}
	outgoing := span.Outgoing{Packed: span.Packed{Origin: s.Origin.Pack(), Body: string(s.Append(nil))}, Edit: string(edit.Append(nil))}
	if err := new(span.Unpacker).Finish(outgoing, s); err != nil || s.ID != edit.ID || s.Parent != edit.Parent || len(s.Events) != 1 {
		t.Fatalf("error %v: %+v", err, s)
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
