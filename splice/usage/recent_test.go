package usage_test

import (
	"encoding/binary"
	"testing"
	"time"

	"tracefixd/span"
	"tracefixd/splice/usage"
)

func modelCall(input int, isClient bool) *span.Span {
	s := &span.Span{Type: span.TypeLLM, Start: 1e9, End: 2e9}
	binary.BigEndian.PutUint64(s.ID[:], uint64(input))
	s.Tokens.Set(span.Input, int64(input))
	s.Tokens.IsExact = isClient
	if isClient {
		s.TraceID[0] = 1
	}
	return s
}

// noteCalls notes a framework's calls with the inputs from first to last.
func noteCalls(r *usage.Recent, first, last int) {
	for input := first; input <= last; input++ {
		r.Note(modelCall(input, false), "")
	}
}

func wantHeld(t *testing.T, r *usage.Recent, want map[int]bool) {
	t.Helper()
	for input, isHeld := range want {
		client := modelCall(input, true)
		if r.AwaitsTwin(span.Borrowed{Record: string(client.AppendOutline(nil))}) == isHeld {
			t.Errorf("the call with input %d: want held %v", input, isHeld)
		}
	}
}

func TestRecentCallsAreFewWithoutAClient(t *testing.T) {
	var r usage.Recent
	noteCalls(&r, 1, 20_000)
	wantHeld(t, &r, map[int]bool{20_000: true, 16_000: true, 11_000: false})
}

func TestRecentCallsAreBoundedWithAClient(t *testing.T) {
	var r usage.Recent
	r.Note(modelCall(0, true), "")
	noteCalls(&r, 1, 130_000)
	wantHeld(t, &r, map[int]bool{0: false, 1: true})
	noteCalls(&r, 130_001, 140_000)
	wantHeld(t, &r, map[int]bool{1: false, 140_000: true})
}

func TestRecentCallsGoWithTime(t *testing.T) {
	const hold, aSecond = 12 * time.Second, 1000
	var r usage.Recent
	for second := range 60 {
		r.Note(modelCall(0, true), "")
		noteCalls(&r, second*aSecond+1, (second+1)*aSecond)
		r.Age(time.Duration(second)*time.Second, hold)
		wantHeld(t, &r, map[int]bool{max(second-11, 0)*aSecond + 1: true})
	}
	wantHeld(t, &r, map[int]bool{30 * aSecond: false})
}

func TestEachRecentCallIsSavedOnce(t *testing.T) {
	var r, restarted usage.Recent
	for _, calls := range [][2]int{{1, 10}, {11, 4000}, {4001, 5000}} {
		noteCalls(&r, calls[0], calls[1])
		restarted.Apply(r.AppendUnsaved(nil))
	}
	wantHeld(t, &restarted, map[int]bool{1: true, 11: true, 4096: true, 4097: true, 5000: true, 5001: false})
	if again := r.AppendUnsaved(nil); len(again) > 0 {
		t.Errorf("%d bytes are saved again", len(again))
	}
}
