package fix

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"tracefixd/internal/fix/chunk"
	"tracefixd/internal/pipeline"
	"tracefixd/receiver"
	"tracefixd/receiver/decode"
	"tracefixd/receiver/otlpin"
	"tracefixd/receiver/saved"
)

// file is the state of reading one file, a chunk at a time.
type file struct {
	name string
	// format is nil until a chunk has told it.
	format *decode.Format
	// isAuto says that no format was given.
	isAuto bool
	// passedOver explains the first chunk that had nothing to read. Around saved spans and OTLP such text is no fault.
	passedOver error
	// isDamaged says that such a chunk had the remains of spans.
	isDamaged, hasRecords bool
}

// prepare returns no request for a chunk that is passed over.
func (f *file) prepare(p *pipeline.Pipeline, c chunk.Chunk, options decode.Options) (*pipeline.Request, error) {
	if f.format == nil {
		f.format = recognize(c)
	}
	// Spans may stand anywhere in other text, so a chunk that no format claims is searched for them.
	format := cmp.Or(f.format, &saved.Format)
	if f.isAuto && format == receiver.OTLPJSON {
		requests := receiver.OTLPRequests(c.Body)
		if len(bytes.TrimSpace(requests)) == 0 {
			f.passedOver = cmp.Or(f.passedOver, otlpin.ErrMetrics) // nothing else is recognised and left out
			return nil, nil
		}
		c.Body = requests
	}
	request, err := p.Prepare(format, c.Body, options)
	switch {
	case err != nil && f.format == nil:
		if f.passedOver == nil {
			f.passedOver = receiver.Unrecognized(c.Body, err)
		}
		f.isDamaged = f.isDamaged || !errors.Is(err, decode.ErrOtherFormat)
		return nil, nil
	case format == &saved.Format && errors.Is(err, decode.ErrOtherFormat):
		f.passedOver = cmp.Or(f.passedOver, receiver.Explain(err, c.Body))
		return nil, nil
	}
	f.format, f.hasRecords = format, true
	return request, receiver.Explain(err, c.Body)
}

// finish returns what is left to say of the file.
func (f *file) finish() error {
	if (f.format == &saved.Format || f.format == receiver.OTLPJSON) && f.hasRecords && !f.isDamaged {
		return nil
	}
	return f.passedOver
}

func (f *file) where(c chunk.Chunk) string {
	if c.FirstLine > 1 {
		return fmt.Sprintf("%s, from line %d", f.name, c.FirstLine)
	}
	return f.name
}

// recognize names OTLP by its format for traces, which in a file reads logs too and says that metrics make no trace.
func recognize(c chunk.Chunk) *decode.Format {
	if c.Format != nil {
		return c.Format
	}
	format := receiver.Recognize(c.Body)
	if format != nil && format.Encoding == decode.OTLPJSON {
		return receiver.OTLPJSON
	}
	return format
}
