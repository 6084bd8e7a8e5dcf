package otlp

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/google/uuid"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// maxSuspects bounds the requests that a batch costs a backend that refuses everything.
const maxSuspects = 32

// judge sends each suspect again. One is to blame only if the backend has taken another span
// between its two refusals; a backend that takes none has an outage, such as a missing tenant.
func (d *delivery) judge(ctx context.Context) error {
	for pauses := newPauses(); len(d.suspects) > 0; {
		takesOthers := d.health.acceptedSince(d.doubted)
		r, err := d.insist(ctx, d.suspects[0], false)
		switch {
		case err != nil:
			return err
		case r.answer == accepted:
			d.countAccepted(r, 1)
		case takesOthers:
			d.giveUp(r, d.suspects[0])
		default:
			if err := d.probe(ctx, pauses); err != nil {
				return err
			}
			continue
		}
		d.suspects = d.suspects[1:]
	}
	d.doubted = time.Time{}
	return nil
}

// probe offers the backend a span that nothing is wrong with, and backs off if that fails too.
// An empty request would prove nothing: the Collector's receiver accepts it unseen.
func (f *Forwarder) probe(ctx context.Context, pauses *backoff.ExponentialBackOff) error {
	r := f.attempt(ctx, probeRequest())
	if r.answer == accepted {
		return nil
	}
	if r.answer == invalid || r.answer == tooLarge {
		r.kind += " for any span; check otlp.endpoint and otlp.headers"
	}
	return f.backOff(ctx, r, pauses)
}

func probeRequest() []byte {
	traces := ptrace.NewTraces()
	resource := traces.ResourceSpans().AppendEmpty()
	resource.Resource().Attributes().PutStr("service.name", "tracefixd")
	s := resource.ScopeSpans().AppendEmpty().Spans().AppendEmpty()
	s.SetName("tracefixd probe")
	s.SetTraceID(pcommon.TraceID(uuid.New()))
	s.SetSpanID(pcommon.SpanID{7: 1})
	s.SetStartTimestamp(pcommon.NewTimestampFromTime(time.Now()))
	s.SetEndTimestamp(s.StartTimestamp())
	return encode(traces).Request
}

func (d *delivery) giveUp(r reply, request []byte) {
	d.receipt.Refused++
	// The backend's own words are left out here: they may quote the span.
	path, err := d.setAside("refused.otlp.pb", request)
	if err != nil {
		d.noisyLog.Error().Str("reply", r.kind).Err(err).Msg("the backend refused a span, and it could not be set aside")
		return
	}
	d.noisyLog.Warn().Str("reply", r.kind).Str("path", path).Msg("the backend refused a span; it is set aside")
}
