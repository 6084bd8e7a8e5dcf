package pipeline

import (
	"context"
	"time"

	"tracefixd/receiver/decode"
)

// Ingest takes one request through the stages, and returns once its spans are durable.
func (p *Pipeline) Ingest(
	ctx context.Context, format *decode.Format, body []byte, options decode.Options,
) (decode.Outcome, error) {
	if err := p.Ready(); err != nil {
		return decode.Outcome{}, unavailable(err)
	}
	request, err := p.Prepare(format, body, options)
	if err != nil {
		return decode.Outcome{}, err
	}
	outcome := request.Outcome
	// A commit that cannot be written holds up all later ones, and the disk's reserve covers only usual requests.
	if len(request.chunks) > 1 || request.size > chunkSize {
		err = p.traces.Log.CheckRoom(int64(request.size))
	}
	if err == nil {
		err = p.Submit(ctx, request)
	}
	if err != nil {
		return decode.Outcome{}, unavailable(err)
	}
	return outcome, nil
}

// Submit takes prepared requests on as if they were one, and returns once their spans are durable.
// The requests must not be used again.
func (p *Pipeline) Submit(ctx context.Context, requests ...*Request) error {
	return p.work(ctx, func(w *worker) error { return w.admit(ctx, requests...) })
}

func unavailable(cause error) error {
	return &decode.UnavailableError{Cause: cause, RetryAfter: time.Second}
}
