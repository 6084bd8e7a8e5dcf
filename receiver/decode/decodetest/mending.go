package decodetest

import (
	"regexp"
	"testing"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// Watched returns format with a Mender that fails the test if content matches a hint or a
// memo that it is given, and that adds to *read how many parts and memos those are.
func Watched(t testing.TB, format decode.Format, content *regexp.Regexp, read *int) decode.Format {
	mend, decodeBody := format.Mend, format.Decode
	format.Decode = func(body []byte, options decode.Options, sink decode.Sink) error {
		return decodeBody(body, options, stripping{sink})
	}
	var check func(attrs span.Attrs)
	check = func(attrs span.Attrs) {
		for _, a := range attrs {
			if found := content.FindString(a.Str); found != "" {
				t.Errorf("%s holds %q", a.Key, found)
			}
			check(a.Items)
		}
	}
	format.Mend = func(parts []*span.Span, memos []*span.Memo) span.Mended {
		*read += len(parts) + len(memos)
		for _, s := range parts {
			check(s.Part.Hints)
		}
		for _, m := range memos {
			check(m.Facts)
		}
		return mend(parts, memos)
	}
	return format
}

// stripping is a sink whose content policy leaves nothing of what must wait.
type stripping struct{ decode.Sink }

func (stripping) Filter(s *span.Span) { strip(s) }
