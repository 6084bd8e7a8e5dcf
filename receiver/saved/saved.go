// Package saved reads spans as people download or print them: Jaeger's JSON, Zipkin v2, the SDKs' console
// output, and bare spans. It renames their fields, and leaves the values to otlpin's tolerant reading.
package saved

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"tracefixd/receiver/decode"
	"tracefixd/receiver/otlpin"
)

// Format is for files. It has no route, since it passes over whatever text surrounds the spans.
var Format = decode.Format{Name: "spans", Decode: decodeSpans, Recognizes: recognizes}

var errRepeated = errors.New("the resources are too large to be repeated for their spans")

// recognizes looks only at the first objects, since a refused request is offered too.
func recognizes(record decode.Record) (found bool) {
	w := walker{
		budget: 32,
		span:   func(f *fields, _ *enclosing) { found = found || f.SpanID.Exists() },
		reject: func(string) {},
	}
	w.walk(record, enclosing{})
	return found
}

func decodeSpans(body []byte, options decode.Options, sink decode.Sink) error {
	text := Text(body)
	r := request{service: options.Service, shared: findShared(text), maxSize: 4*len(text) + 64<<20}
	r.json = make([]byte, 0, len(text))
	w := walker{span: r.add, reject: r.reject, budget: math.MaxInt}
	w.walkText(text)
	switch {
	case len(r.json) > r.maxSize:
		return errRepeated
	case len(r.notes) == 0:
		return decode.ErrOtherFormat
	case !slices.ContainsFunc(r.notes, func(n note) bool { return n.problem == "" }):
		return fmt.Errorf("no span can be read: %s", r.notes[0].problem)
	}
	return otlpin.JSON.Decode(r.finish(), options, &tagSink{Sink: sink, notes: r.notes})
}
