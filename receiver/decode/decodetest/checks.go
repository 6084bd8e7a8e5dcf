package decodetest

import (
	"regexp"
	"testing"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// WantStrippable fails if content matches anywhere in spans but the places that the content policy strips.
// It empties those.
func WantStrippable(t *testing.T, spans []*span.Span, content *regexp.Regexp) {
	t.Helper()
	for _, s := range spans {
		strip(s)
		if found := content.Find(s.Append(nil)); found != nil {
			t.Errorf("%s holds %q", s.Name, found)
		}
	}
}

func strip(s *span.Span) {
	s.StatusMessage = ""
	for _, slot := range []decode.Slot{decode.Input, decode.Output, decode.Arguments, decode.Result} {
		s.Attrs.Delete(string(slot))
	}
}

// Benchmark measures the decoding of body.
func Benchmark(b *testing.B, format decode.Format, body []byte) {
	var sink Discard
	b.SetBytes(int64(len(body)))
	b.ReportAllocs()
	for b.Loop() {
		if err := format.Decode(body, Options(), &sink); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(sink.Spans), "ns/span")
}

// Fuzz seeds f and checks that no body makes the format panic, break the
// Mender's contract or yield an invalid span. Each body is sent twice, as a replay would be.
func Fuzz(f *testing.F, format decode.Format, seeds ...[]byte) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		d := New(t, format)
		if d.Try(body) != nil {
			return
		}
		d.Expire(span.WaitMoment, span.WaitHold)
		if err := d.Try(body); err != nil {
			t.Fatalf("only the replay failed: %v", err)
		}
		for _, s := range d.Finish() {
			if err := s.Tidy(); err != nil {
				t.Fatalf("span %s: %v", s.ID, err)
			}
		}
	})
}
