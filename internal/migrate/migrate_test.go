package migrate

import (
	"errors"
	"testing"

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
