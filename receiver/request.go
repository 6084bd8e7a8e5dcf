package receiver

import (
	"context"
	"errors"
	"io"

	"tracefixd/receiver/decode"
)

// request is what either transport knows before it reads a body.
type request struct {
	format *decode.Format
	// service and updated are those of decode.Options.
	service, updated string
	body             io.Reader
	// size is the length of body as sent, or negative if that is not known.
	size int64
	// compression is nil for a plain body.
	compression *compression
	// interrupt makes reads of body fail, also one that is under way. It does not block.
	interrupt func()
}

// ingest reads a body within the limits and hands it on.
func (s *Server) ingest(ctx context.Context, r request) (outcome decode.Outcome, refused *refusal) {
	buffer := &buffer{budget: s.budget, mappings: &s.mappings}
	defer buffer.release()
	defer func() {
		if cause := recover(); cause != nil {
			decode.LogPanic(s.log.Error(), cause).Msg("a request failed on a bug in tracefixd")
			refused = refuse(panicked, "tracefixd failed on this request; its log has the details")
		}
	}()
	body, err := buffer.read(r)
	if err != nil {
		return outcome, s.readRefusal(err)
	}
	options := s.config.Options()
	options.Service, options.Updated = r.service, r.updated
	done, err := s.budget.awaitTurn(ctx, len(body))
	if err == nil {
		defer done()
		store, decodeErr := s.ingester.Decode(r.format, body, options)
		if decodeErr != nil {
			return outcome, ingestRefusal(Explain(decodeErr, body))
		}
		buffer.free() // its room stays taken, for what was made of it
		outcome, err = store(ctx)
	}
	switch {
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return outcome, refuse(unavailable, "the request was given up before it was stored")
	case err != nil:
		return outcome, ingestRefusal(err)
	case outcome.Rejected > 0:
		s.noisyLog.Warn().Str("format", r.format.Name).Int("rejected", outcome.Rejected).Str("why", outcome.Message()).
			Msg("records rejected")
	}
	return outcome, nil
}
