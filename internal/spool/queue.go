package spool

import (
	"context"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"tracefixd/otlp"
	"tracefixd/span"
	"tracefixd/span/view"
)

// reader tracks what has been handed to the forwarder.
type reader struct {
	// next is where reading goes on.
	next mark
	// out lists the records whose spans are not all settled, oldest first.
	out []handedOut
	// settled counts all spans that have ever left the queue.
	settled int64
}

type handedOut struct {
	end      mark
	queuedAt time.Time
	// lost counts the spans of damaged records just before this one.
	lost int64
}

// Next returns the spans of the next record that has any, as requests.
func (s *Spool) Next(ctx context.Context, until <-chan time.Time) []otlp.Record {
	for {
		synced, changed := s.log.Synced()
		var retry <-chan time.Time
		for s.next.position < synced && retry == nil { // only this goroutine changes s.next
			spans, err := s.readNext()
			if len(spans) > 0 {
				return requestsOf(spans)
			}
			if err != nil {
				retry = time.After(time.Second)
			}
		}
		select {
		case <-changed:
		case <-retry:
		case <-until:
			return nil
		case <-ctx.Done():
			return nil
		}
	}
}

// requestsOf encodes spans, about requestSize stored bytes to a request.
func requestsOf(spans []span.Outgoing) (records []otlp.Record) {
	const requestSize = 256 << 10
	for len(spans) > 0 {
		count, size := 0, 0
		for ; count < len(spans) && size < requestSize; count++ {
			size += len(spans[count].Body) + len(spans[count].Edit)
		}
		request, _ := (&ptrace.ProtoMarshaler{}).MarshalTraces(otlp.Build(spans[:count])) // it cannot fail
		records = append(records, otlp.Record{Request: request, Count: count})
		spans = spans[count:]
	}
	return records
}

func (s *Spool) readNext() (spans []span.Outgoing, err error) {
	record := handedOut{end: s.next}
	err = s.read(s.next.position, func(kind byte, content []byte) {
		switch kind {
		case outboxSection:
			spans = readOutbox(spans, view.String(content))
		case checkpointSection:
			c := readCheckpoint(view.String(content))
			record.end, record.queuedAt = c.queued, c.at
		}
	})
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	record.end.position = s.next.position + 1
	record.lost = record.end.spans - s.next.spans - int64(len(spans))
	if last := len(s.out) - 1; last >= 0 && record.end.spans == s.next.spans {
		s.out[last].end = record.end
	} else {
		s.out = append(s.out, record)
	}
	s.next = record.end
	s.advance()
	return spans, nil
}

// Done settles the oldest spans that Next has returned.
func (s *Spool) Done(receipt otlp.Receipt) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.receipts.Add(receipt)
	s.settled += int64(receipt.Total())
	s.advance()
}

// advance moves the head of the queue past the records that are settled.
func (s *Spool) advance() {
	for len(s.out) > 0 {
		oldest := &s.out[0]
		s.settled += oldest.lost
		s.receipts.Unreadable += int(oldest.lost)
		if oldest.lost = 0; s.settled < oldest.end.spans {
			return
		}
		s.delivered, s.out = oldest.end, s.out[1:]
	}
}
