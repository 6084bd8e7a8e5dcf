package pipeline

import (
	"context"
	"fmt"
	"time"

	"tracefixd/receiver/decode"
	"tracefixd/setting"
)

// Ingest takes one request through the stages, and returns once its spans are durable.
func (p *Pipeline) Ingest(
	ctx context.Context, format *decode.Format, body []byte, options decode.Options,
) (decode.Outcome, error) {
	store, err := p.Decode(format, body, options)
	if err != nil {
		return decode.Outcome{}, err
	}
	return store(ctx)
}

// Decode is the half of Ingest that needs the body. It returns the other half, which may be called once.
func (p *Pipeline) Decode(
	format *decode.Format, body []byte, options decode.Options,
) (store func(context.Context) (decode.Outcome, error), err error) {
	err = p.Ready()
	if err != nil && p.traces.MayDrop() { // senders need not wait for the next Tick
		_ = p.traces.Maintain(context.Background(), p.parked.DiskSize()) // which reports any error
		err = p.Ready()
	}
	if err != nil {
		return nil, unavailable(err)
	}
	request, err := p.Prepare(format, body, options)
	if err != nil {
		return nil, err
	}
	if err := request.claims.check(); err != nil {
		return nil, err
	}
	return func(ctx context.Context) (decode.Outcome, error) {
		outcome := request.Outcome
		size := request.size()
		others := p.admitting.Add(size) - size
		defer p.admitting.Add(-size)
		if err := p.checkRoom(size, others); err != nil {
			return decode.Outcome{}, err
		}
		if err := p.Submit(ctx, request); err != nil {
			return decode.Outcome{}, unavailable(err)
		}
		return outcome, nil
	}, nil
}

// checkRoom returns why size more bytes cannot be stored beside those of other requests in progress, or nil.
func (p *Pipeline) checkRoom(size, others int64) error {
	if size <= chunkSize { // Ready and the disk's reserve cover the usual requests
		return nil
	}
	limit := p.options.Store.MaxSize()
	if size > limit {
		return fmt.Errorf("%w: it would take about %dMiB there; send fewer spans at once",
			&decode.LimitError{Setting: "store.max_size", Limit: setting.Size(limit).String()}, size>>20)
	}
	// Even an idle store is not empty, and without the margin a request just under the limit would be retried for ever.
	if p.traces.Used()+others+size > limit+limit/4 {
		return unavailable(fmt.Errorf("store.max_size (%s) has no room for a request this large at the moment",
			setting.Size(limit)))
	}
	// A commit that cannot be written holds up all later ones.
	if err := p.traces.Log.CheckRoom(others + size); err != nil {
		return unavailable(err)
	}
	return nil
}

// Submit takes prepared requests on as if they were one, and returns once their spans are durable.
// The requests must not be used again.
func (p *Pipeline) Submit(ctx context.Context, requests ...*Request) error {
	return p.work(ctx, func(w *worker) error { return w.admit(ctx, requests...) })
}

func unavailable(cause error) error {
	return &decode.UnavailableError{Cause: cause, RetryAfter: time.Second}
}
