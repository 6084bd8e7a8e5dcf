package otlp

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const (
	firstRetry   = 200 * time.Millisecond
	longestRetry = 4 * time.Second
	longestHint  = 10 * time.Minute
	// A batch larger than a backend's rate limit never passes. One that is throttled this often is halved, down to smallBatch.
	throttlesBeforeSplit = 4
	smallBatch           = 64 << 10
)

// delivery is one batch on its way to the backend.
type delivery struct {
	*Forwarder
	receipt Receipt
	// suspects are the requests of one span that were refused since doubted.
	suspects [][]byte
	doubted  time.Time
}

// deliver returns once every span is accepted or set aside, or ctx is done.
func (f *Forwarder) deliver(ctx context.Context, batch Record) (Receipt, error) {
	d := delivery{Forwarder: f}
	err := d.narrow(ctx, batch)
	if err == nil {
		err = d.judge(ctx)
	}
	return d.receipt, err
}

// narrow sends a batch, and halves what the backend objects to until single suspects are left.
func (d *delivery) narrow(ctx context.Context, batch Record) error {
	request, divisible := batch.Request, batch.Count > 1
	if len(request) > maxRequest && divisible {
		return d.halve(ctx, batch)
	}
	r, err := d.insist(ctx, request, divisible && len(request) > smallBatch)
	if err != nil {
		return err
	}
	if r.answer != accepted && d.doubted.IsZero() {
		d.doubted = time.Now()
	}
	switch {
	case r.answer == accepted || batch.Count == 0:
		d.countAccepted(r, batch.Count)
	case divisible:
		return d.halve(ctx, batch)
	case r.answer == tooLarge && len(request) > smallBatch:
		d.giveUp(r, request)
	default:
		if d.suspects = append(d.suspects, request); len(d.suspects) == maxSuspects {
			return d.judge(ctx)
		}
	}
	return nil
}

func (d *delivery) halve(ctx context.Context, batch Record) error {
	first, second, err := halve(batch)
	d.receipt.Unreadable += batch.Count - first.Count - second.Count
	if err != nil {
		d.noisyLog.Error().Int("spans", batch.Count).Msg("a queued record is not OTLP; its spans are lost")
		return nil
	}
	if err := d.narrow(ctx, first); err != nil {
		return err
	}
	return d.narrow(ctx, second)
}

func (d *delivery) countAccepted(r reply, spans int) {
	rejected := min(r.rejected, spans)
	if rejected > 0 {
		d.noisyLog.Warn().Int("spans", rejected).Msg("the backend accepted a batch but dropped some of its spans")
	}
	d.receipt.Add(Receipt{Forwarded: spans - rejected, Rejected: rejected})
}

// insist sends request until the backend accepts it or blames it.
func (f *Forwarder) insist(ctx context.Context, request []byte, divisible bool) (reply, error) {
	pauses := newPauses()
	for throttles := 0; ; {
		r := f.attempt(ctx, request)
		if r.answer == accepted || r.answer == invalid || r.answer == tooLarge {
			return r, nil
		}
		if err := f.backOff(ctx, r, pauses); err != nil {
			return r, err
		}
		if r.answer == throttled {
			if throttles++; divisible && throttles == throttlesBeforeSplit {
				return r, nil
			}
		}
	}
}

func (f *Forwarder) attempt(ctx context.Context, request []byte) reply {
	sent := time.Now()
	r := f.client.Load().export(ctx, request)
	if r.answer == accepted && len(request) > 0 {
		f.health.succeed(sent)
	}
	return r
}

func newPauses() *backoff.ExponentialBackOff {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = firstRetry, longestRetry
	return pauses
}

// backOff reports a failure, and waits until the next attempt is due.
func (f *Forwarder) backOff(ctx context.Context, r reply, pauses *backoff.ExponentialBackOff) error {
	if ctx.Err() == nil {
		f.health.fail(r)
	}
	select {
	case <-time.After(max(pauses.NextBackOff(), min(r.wait, longestHint))):
	case <-ctx.Done():
	}
	return ctx.Err()
}
