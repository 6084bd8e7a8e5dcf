package otlp

import (
	"context"
	"sync"
	"time"
)

const (
	// A batch is split into this many parts, so that one span in 4,000 is found in four steps.
	splitParts = 8
	// A batch larger than a backend's rate limit never passes. So one that is throttled
	// this often is split, unless it is under smallBatch.
	throttlesBeforeSplit = 4
	smallBatch           = 64 << 10
	// Most failures pass by themselves. Probes start at this one, or once failing has taken slowFailure.
	failuresBeforeProbes = 3
	slowFailure          = 5 * time.Second
	// A span is set aside at this many strikes. If a backend fails at random, at whatever rate,
	// a good span gets each strike with a chance of about 1 in 10, and all with 1 in 10^10.
	maxStrikes = 10
	// distrustTime is how long "invalid" counts as any other failure, once the backend has contradicted itself.
	distrustTime = 10 * time.Minute
)

// batch is a request on its way to the backend, with what its failures have shown.
type batch struct {
	payload
	// end counts the items that the queue had returned with its last.
	end int64
	// isPart says that it was split from a larger batch.
	isPart bool
	// failingSince is when it first failed, or for a part when it was split off.
	failingSince        time.Time
	failures, throttles int
	// refusals counts the replies that called it invalid.
	refusals int
	// strikes rises with each failure after which a round of probes passed, and falls when one failed.
	strikes int
	// suspect says that the latest round passed, so that its failures say nothing about the backend.
	suspect bool
	// exclusive and shortTimeout say how to send a suspect that broke its connection, or that got no reply in time.
	exclusive    bool
	shortTimeout time.Duration
}

// deliver returns once every span is accepted or set aside. If ctx is done first, the receipt is incomplete.
// The caller has acquired a slot of the window, which deliver releases.
func (f *Forwarder) deliver(ctx context.Context, b *batch) Receipt {
	if b.size > maxRequest && b.count > 1 {
		f.window.release()
		return f.deliverParts(ctx, b)
	}
	for {
		tookOthers := b.failures > 0 && f.health.acceptedSince(b.failingSince)
		sleep(ctx, f.window.delay())
		if f.isGivenUp(b) {
			f.window.release()
			return Receipt{Dropped: b.count}
		}
		r := f.attempt(ctx, b)
		f.window.release()
		switch {
		case r.answer == accepted:
			return b.reported(f.countAccepted(r, b))
		case ctx.Err() != nil:
			return Receipt{}
		case f.isGivenUp(b):
			return Receipt{Dropped: b.count}
		case !f.isAtFault(ctx, b, r, tookOthers): // it is sent again
		case b.count > 1:
			return f.deliverParts(ctx, b)
		case f.giveUp(r, b):
			return b.reported(Receipt{Refused: b.count})
		default:
			b.suspect = false
		}
		if !b.suspect { // a suspect has waited for its round
			sleep(ctx, retryPause(b.failures))
		}
		if f.window.acquire(ctx) != nil {
			return Receipt{}
		}
	}
}

func (f *Forwarder) isGivenUp(b *batch) bool { return b.end <= f.queue.Dropped() }

// reported tells the target of a loss, and returns the receipt.
func (b *batch) reported(receipt Receipt) Receipt {
	if b.client.OnLoss != nil && receipt.Forwarded < b.count {
		b.client.OnLoss(receipt, b.request())
	}
	return receipt
}

// attempt sends b once, and tells the window and the health what came of it.
func (f *Forwarder) attempt(ctx context.Context, b *batch) reply {
	var timeout time.Duration
	if b.suspect && b.strikes < maxStrikes-1 { // the last attempt has all the time
		timeout = b.shortTimeout
	}
	if b.suspect && b.exclusive {
		f.exclusive <- struct{}{}
		defer func() { <-f.exclusive }()
	}
	sent := time.Now()
	repliesBefore := f.window.replies.Load()
	r := f.send(ctx, &b.payload, timeout)
	switch {
	case r.answer == accepted:
		f.window.accepted(repliesBefore, time.Since(sent), f.config().Timeout)
		return r
	case ctx.Err() != nil:
	case b.suspect && r.answer != throttled: // it says nothing about the backend
	case r.blamesRequest() && b.isPart && b.refusals < 2: // as expected of some parts, until probes say otherwise
	case r.blamesRequest():
		f.window.failed(r)
	default:
		f.window.failed(r)
		f.health.fail(r)
	}
	b.failures++
	if b.failingSince.IsZero() {
		b.failingSince = sent
	}
	return r
}

// send makes one request. A timeout of 0 means the configured one.
func (f *Forwarder) send(ctx context.Context, p *payload, timeout time.Duration) reply {
	*p = f.client.Load().adopt(*p)
	sent := time.Now()
	r := p.client.export(ctx, *p, timeout)
	if r.answer == accepted {
		f.health.succeed(sent)
	}
	return r
}

// isAtFault reports whether b failed because of what it holds, so that sending it again is of no use.
// tookOthers says that the backend accepted another request between b's first failure and this attempt.
func (f *Forwarder) isAtFault(ctx context.Context, b *batch, r reply, tookOthers bool) bool {
	switch {
	case r.answer == throttled:
		b.suspect = false
		b.throttles++
		return b.throttles >= throttlesBeforeSplit && b.count > 1 && b.size > smallBatch
	case r.answer == tooLarge && b.size > smallBatch:
		return true
	case r.blamesRequest() && f.health.trusted():
		b.refusals++
		switch {
		case b.refusals == 1, b.refusals == 2 && b.count == 1:
			return false
		case tookOthers, b.count > 1 && !b.isPart:
			return true
		}
		// A backend that refuses everything has an outage, such as a missing tenant.
		b.suspect = f.probe(ctx).passed
		return false
	case b.suspect, b.failures >= failuresBeforeProbes, time.Since(b.failingSince) >= slowFailure:
		return f.failsWhileProbesPass(ctx, b, r)
	}
	return false
}

// failsWhileProbesPass judges a failure that does not say whose fault it is, such as a 500 or a timeout.
func (f *Forwarder) failsWhileProbesPass(ctx context.Context, b *batch, r reply) bool {
	probes := f.probe(ctx)
	b.suspect = probes.passed
	if probes.failed {
		b.strikes = max(b.strikes-1, 0)
	}
	if !probes.passed {
		return false
	}
	b.strikes++
	// A broken connection takes other requests with it, which would collect strikes too.
	b.exclusive = r.answer == disconnected
	if r.answer == timedOut {
		b.shortTimeout = max(f.config().Timeout/10, 4*probes.took)
	}
	return b.count > 1 || b.strikes >= maxStrikes
}

// deliverParts splits b and delivers the parts: side by side while maxSplit allows, and otherwise in turn.
func (f *Forwarder) deliverParts(ctx context.Context, b *batch) Receipt {
	f.splitting.Lock()
	parts := b.split(splitParts)
	f.splitting.Unlock()
	b.body = nil
	if len(parts) == 0 {
		f.noisyLog.Error().Int("count", b.count).Msgf("a queued record is not OTLP; its %ss are lost", f.item)
	}

	template := batch{end: b.end, isPart: true, failingSince: time.Now()}
	template.suspect, template.exclusive, template.shortTimeout = b.suspect, b.exclusive, b.shortTimeout
	receipts := make([]Receipt, len(parts))
	var all sync.WaitGroup
	for i := range parts {
		part := template
		part.payload, parts[i] = parts[i], payload{}
		if f.window.acquire(ctx) != nil {
			break
		}
		weight := part.weight()
		if !f.splitMemory.TryAcquire(weight) {
			receipts[i] = f.deliver(ctx, &part)
			continue
		}
		all.Go(func() {
			defer f.splitMemory.Release(weight)
			receipts[i] = f.deliver(ctx, &part)
		})
	}
	all.Wait()

	var total Receipt
	for _, receipt := range receipts {
		total.Add(receipt)
	}
	return total
}

func (f *Forwarder) countAccepted(r reply, b *batch) Receipt {
	if b.refusals > 0 {
		f.health.distrust()
	}
	rejected := min(r.rejected, b.count)
	if rejected > 0 || r.detail != "" {
		f.health.partialSuccess(rejected, r.detail)
	}
	return Receipt{Forwarded: b.count - rejected, Rejected: rejected}
}

// giveUp sets a single span aside. If it cannot be saved it is dropped only on
// the backend's word that it is invalid; otherwise giveUp reports false.
func (f *Forwarder) giveUp(r reply, b *batch) bool {
	path, err := f.setAside(services[b.client.Signal].refusedFile, b.request())
	switch {
	case err == nil:
		f.noisyLog.Warn().Str("reply", r.String()).Str("path", path).Msgf("the backend refused a %s; it is set aside", f.item)
	case r.blamesRequest():
		f.noisyLog.Error().Str("reply", r.String()).Err(err).
			Msgf("the backend refused a %s, and it could not be set aside", f.item)
	default:
		f.noisyLog.Error().Str("reply", r.String()).Err(err).
			Msgf("the backend keeps failing on a %s that cannot be set aside; it stays in the queue", f.item)
		return false
	}
	return true
}
