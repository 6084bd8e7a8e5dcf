package migrate

import (
	"errors"
	"reflect"
	"slices"
	"testing"

	"tracefixd/receiver/decode"
	"tracefixd/receiver/frames"
	"tracefixd/receiver/llmsdk"
	"tracefixd/span"
)

// The tests in cmd/tracefixd/format_test.go migrate whole stores. These are for what those do not hold.

func TestAWithdrawalStillDropsTheHeldCopy(t *testing.T) {
	const fingerprint = 7 // of a span with no id that ends at 7
	held := &span.Span{End: fingerprint, Part: &span.Part{Mender: "llm-sdk"}}
	held.Part.Hints.Add("held", span.Int(fingerprint))
	held.Part.Hints.Add("placed", span.Bool(true))
	if mended := llmsdk.Format.Mend([]*span.Span{held}, nil); len(mended.Waiting) != 1 {
		t.Fatalf("without a withdrawal, got %+v", mended)
	}

	old := &span.Span{Part: &span.Part{Mender: "llm-sdk", Fragment: true}}
	old.Part.Hints.Add("withdrawn", span.Int(fingerprint))
	var memo span.Memo
	memo.Decode(pack(old, &origin{}).Record)
	memo.After = 1
	if mended := llmsdk.Format.Mend([]*span.Span{held}, []*span.Memo{&memo}); len(mended.Waiting)+len(mended.Ready) != 0 {
		t.Errorf("got %+v", mended)
	}
}

// A Mender is given a part that is due. The memo that it leaves must say what the one of format 1 is converted to.
func TestMemosAreThoseThatTheMendersLeave(t *testing.T) {
	id, parent, yes := span.ID{1}, span.ID{2}, span.Bool(true)
	agent := span.Attr{Key: "agent", Value: span.Int(5)}
	underAgent := span.Attr{Key: "parent", Value: span.Int(int64(span.TypeAgent))}
	evidence := span.Attrs{agent, underAgent, {Key: "tool", Value: span.Int(6)}}
	result := span.Attrs{{Key: "length", Value: span.Int(3)}, {Key: "anonymous", Value: yes}}
	with := func(s span.Span, hints span.Attrs, more ...span.Attr) *span.Span {
		s.Part = &span.Part{Hints: slices.Concat(hints, more)}
		return &s
	}
	plain := span.Span{ID: id, Parent: parent, Start: 10, End: 20}
	tool, remoteAgent := plain, plain
	tool.Type, remoteAgent.Type, remoteAgent.ParentElsewhere = span.TypeTool, span.TypeAgent, true

	for _, c := range []struct {
		format        *decode.Format
		part, oldMemo *span.Span
	}{
		{&frames.Format, with(plain, result), with(plain, result, span.Attr{Key: "alone", Value: yes})},
		{&llmsdk.Format, with(remoteAgent, evidence), with(remoteAgent, evidence)},
		{
			&llmsdk.Format, with(tool, evidence),
			with(span.Span{ID: parent, Start: 10, End: 10}, nil, agent, span.Attr{Key: "confirmed", Value: yes}),
		},
	} {
		c.part.Part.Due, c.oldMemo.Part.Mender = true, c.format.Name
		left := c.format.Mend([]*span.Span{c.part}, nil).Memos
		kind, facts := memoOf(c.oldMemo)
		facts.Delete("length") // it has become "result"
		if len(left) != 1 || left[0].Kind != kind || !reflect.DeepEqual(byKey(left[0].Facts), byKey(facts)) {
			t.Errorf("the memo %q has %v, and the Mender leaves %d", kind, facts, len(left))
			for _, memo := range left {
				t.Logf("%q has %v", memo.Kind, memo.Facts)
			}
		}
	}
}

func byKey(facts span.Attrs) map[string]span.Value {
	values := map[string]span.Value{}
	for _, fact := range facts {
		values[fact.Key] = fact.Value
	}
	return values
}

func TestImpossibleNumbersFail(t *testing.T) {
	for name, read := range map[string]func(*reader) int{
		"a count beyond the record": (*reader).count,
		"a number at its limit":     func(r *reader) int { return r.below(9) },
	} {
		if r := newReader("\x09rest"); read(r) != 0 || !errors.Is(r.err(), errMalformed) {
			t.Errorf("%s was read", name)
		}
	}
}
