package otlp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"
)

// simulation is a Forwarder and a backend without a network between them, on synctest's clock.
type simulation struct {
	*rig
	began  time.Time
	answer func(ctx context.Context, request []byte) reply

	counts                 sync.Mutex
	requests               int
	inFlight, mostInFlight int
	goodSpans              int
}

func simulate(t *testing.T, name string, test func(*simulation)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			s := &simulation{rig: &rig{T: t, config: DefaultConfig(), arrivals: make(chan []Record, 10_000)}}
			s.began = time.Now()
			s.config.Compression = Uncompressed
			s.aimAt("http://backend")
			s.startWith(&Client{transport: simulatedTransport{s}, Target: s.target()})
			test(s)
		})
	})
}

type simulatedTransport struct{ *simulation }

func (simulatedTransport) Close() {}

func (s simulatedTransport) send(ctx context.Context, request []byte) reply {
	s.counts.Lock()
	s.requests++
	s.inFlight++
	s.mostInFlight = max(s.mostInFlight, s.inFlight)
	s.counts.Unlock()
	sleep(ctx, 5*time.Millisecond+rand.N(5*time.Millisecond))
	r := s.answer(ctx, request)
	if ctx.Err() != nil {
		r = reply{answer: disconnected}
	}
	s.counts.Lock()
	defer s.counts.Unlock()
	s.inFlight--
	if r.answer == accepted {
		s.goodSpans += bytes.Count(request, []byte("\x2a\x04good"))
	}
	return r
}

// read returns one of the counts.
func (s *simulation) read(count *int) int {
	s.counts.Lock()
	defer s.counts.Unlock()
	return *count
}

// wantWithin checks that the queue drains in time, and that each good span has arrived once.
func (s *simulation) wantWithin(limit time.Duration, want Receipt) {
	s.Helper()
	began := time.Now()
	for s.settled().Total() < s.queued && time.Since(began) < limit {
		time.Sleep(100 * time.Millisecond)
	}
	if got := s.settled(); got != want || s.read(&s.goodSpans) != want.Forwarded {
		s.Errorf("got %+v with %d at the backend, want %+v", got, s.read(&s.goodSpans), want)
	}
	s.Logf("drained in %s, after %d requests", time.Since(began), s.read(&s.requests))
}

// failIf answers with failure when fails says so, and otherwise accepts.
func (s *simulation) failIf(failure answer, fails func(request []byte) bool) {
	s.answer = func(ctx context.Context, request []byte) reply {
		if !fails(request) {
			return reply{answer: accepted}
		}
		if failure == timedOut {
			<-ctx.Done()
		}
		return reply{answer: failure, kind: "failure"}
	}
}

func hasPoison(request []byte) bool { return bytes.Contains(request, []byte("poison")) }

func mixed(total, poisons int) []string {
	names := good(total)
	for _, at := range rand.Perm(total)[:poisons] {
		names[at] = "poison"
	}
	return names
}

func TestPoisonIsFoundInThirtySeconds(t *testing.T) {
	for name, failure := range map[string]answer{"500": failed, "400": invalid, "reset": disconnected} {
		for _, c := range [][2]int{{1, 1}, {40, 40}, {1100, 1}, {1100, 20}, {100_000, 1}, {100_000, 30}} {
			total, poisons := c[0], c[1]
			simulate(t, fmt.Sprintf("%s for %d of %d", name, poisons, total), func(s *simulation) {
				s.failIf(failure, hasPoison)
				s.send(100, mixed(total, poisons)...)
				s.wantWithin(30*time.Second, Receipt{Forwarded: total - poisons, Refused: poisons})
			})
		}
	}
}

func TestGoodSpansFlowPastPoison(t *testing.T) {
	simulate(t, "a poison each second", func(s *simulation) {
		s.failIf(failed, hasPoison)
		for tick := range 600 {
			s.send(100, mixed(100, 1-min(tick%10, 1))...)
			time.Sleep(100 * time.Millisecond)
			if behind := s.queued - s.read(&s.goodSpans); behind > 1000 {
				s.Fatalf("%d spans are held up", behind)
			}
		}
		s.wantWithin(30*time.Second, Receipt{Forwarded: 59_940, Refused: 60})
	})
	simulate(t, "one that is never answered", func(s *simulation) {
		s.failIf(timedOut, hasPoison)
		s.send(400, mixed(20_000, 1)...)
		time.Sleep(s.config.Timeout + 15*time.Second)
		if got := s.read(&s.goodSpans); got != 19_999 {
			s.Errorf("%d good spans have arrived", got)
		}
		s.wantWithin(time.Minute, Receipt{Forwarded: 19_999, Refused: 1})
	})
	simulate(t, "a backend that also fails at random", func(s *simulation) {
		s.failIf(failed, func(request []byte) bool { return hasPoison(request) || rand.IntN(50) == 0 })
		s.send(100, mixed(1100, 1)...)
		s.wantWithin(time.Minute, Receipt{Forwarded: 1099, Refused: 1})
	})
}

func TestSpanThatCannotBeSetAsideIsKept(t *testing.T) {
	simulate(t, "500", func(s *simulation) {
		s.saveErr = errors.New("the folder is full")
		s.failIf(failed, hasPoison)
		s.send(100, "poison")
		time.Sleep(time.Minute)
		if s.settled().Total() != 0 || !strings.Contains(s.logged(), "the folder is full") {
			s.Errorf("settled %+v, with the log %s", s.settled(), s.logged())
		}
		s.mu.Lock()
		s.saveErr = nil
		s.mu.Unlock()
		s.wantWithin(30*time.Second, Receipt{Refused: 1})
	})
}

func onDeadShard(request []byte, shards byte) bool {
	traces, _ := (&ptrace.ProtoUnmarshaler{}).UnmarshalTraces(request)
	for _, resource := range traces.ResourceSpans().All() {
		for _, s := range resource.ScopeSpans().At(0).Spans().All() {
			if s.TraceID()[15]%shards == 0 {
				return true
			}
		}
	}
	return false
}

func TestOutageSetsNothingAside(t *testing.T) {
	const outage = 5 * time.Minute
	var turn atomic.Int64
	atRandom := func(share float64) func([]byte) bool { return func([]byte) bool { return rand.Float64() < share } }
	inTurn := func(replicas int64) func([]byte) bool { return func([]byte) bool { return turn.Add(1)%replicas == 0 } }
	flapping := func(period int64) func([]byte) bool {
		return func([]byte) bool { return time.Now().UnixMilli()/period%2 == 0 }
	}
	for name, c := range map[string]struct {
		failure answer
		fails   func(request []byte) bool
	}{
		"500":                 {failed, atRandom(1)},
		"400":                 {invalid, atRandom(1)},
		"429":                 {throttled, atRandom(1)},
		"no reply":            {timedOut, atRandom(1)},
		"30% 500":             {failed, atRandom(0.3)},
		"60% 500":             {failed, atRandom(0.6)},
		"95% 500":             {failed, atRandom(0.95)},
		"one replica of 2":    {failed, inTurn(2)},
		"one replica of 4":    {failed, inTurn(4)},
		"one of 2 says 400":   {invalid, inTurn(2)},
		"flapping in 250 ms":  {failed, flapping(250)},
		"flapping in 5 s":     {disconnected, flapping(5000)},
		"one shard of 4":      {failed, func(request []byte) bool { return onDeadShard(request, 4) }},
		"429 but for a probe": {throttled, func(request []byte) bool { return !bytes.Contains(request, []byte(probeName)) }},
	} {
		for _, spans := range []int{1, 50} {
			simulate(t, fmt.Sprintf("%s, %d spans a second", name, spans), func(s *simulation) {
				s.failIf(c.failure, func(request []byte) bool { return time.Since(s.began) < outage && c.fails(request) })
				for time.Since(s.began) < outage {
					s.send(10, good(spans)...)
					time.Sleep(time.Second)
				}
				s.wantWithin(time.Minute, Receipt{Forwarded: s.queued})
			})
		}
	}
}

// backlog queues copies of one record of 600-byte spans.
func (s *simulation) backlog(spans int) {
	source := &rig{T: s.T, forwarder: s.forwarder, arrivals: make(chan []Record, 1)}
	source.send(545, good(800)...)
	record := <-source.arrivals
	for range spans / 800 {
		s.arrivals <- []Record{record[0]}
		s.queued += 800
	}
}

func TestSlowBackendGetsEnoughRequestsAtOnce(t *testing.T) {
	for name, latency := range map[string]func(since time.Duration) time.Duration{
		"2 s":      func(time.Duration) time.Duration { return 2 * time.Second },
		"1 to 3 s": func(time.Duration) time.Duration { return time.Second + rand.N(2*time.Second) },
		"2 s after a fast start": func(since time.Duration) time.Duration {
			return min(since/(20*time.Millisecond), 1) * 2 * time.Second
		},
	} {
		simulate(t, name, func(s *simulation) {
			s.answer = func(ctx context.Context, _ []byte) reply {
				sleep(ctx, latency(time.Since(s.began)))
				return reply{answer: accepted}
			}
			s.backlog(800_000)
			time.Sleep(7 * time.Second)
			before := s.read(&s.goodSpans)
			time.Sleep(20 * time.Second)
			if rate := (s.read(&s.goodSpans) - before) / 20; rate < 25_000 {
				s.Errorf("%d spans a second", rate)
			}
			if most := s.read(&s.mostInFlight); most*batchSize > maxHeld {
				s.Errorf("%d requests were in memory", most)
			}
		})
	}
}

func TestBackendThatServesOneAtATimeIsNotBuried(t *testing.T) {
	simulate(t, "2 s each", func(s *simulation) {
		serving := make(chan bool, 1)
		s.answer = func(ctx context.Context, _ []byte) reply {
			serving <- true
			sleep(ctx, 2*time.Second)
			<-serving
			return reply{answer: accepted}
		}
		s.backlog(240_000)
		s.wantWithin(4*time.Minute, Receipt{Forwarded: s.queued})
		if failures := s.forwarder.Health().Failures; failures > 0 {
			s.Errorf("%d requests timed out, with %d at once", failures, s.read(&s.mostInFlight))
		}
	})
}

func TestBackendInTroubleGetsFewRequests(t *testing.T) {
	for name, c := range map[string]struct {
		failure reply
		limit   int
	}{
		"500":        {reply{answer: failed}, 150},
		"400":        {reply{answer: invalid}, 150},
		"429":        {reply{answer: throttled}, 120},
		"retry hint": {reply{answer: failed, wait: 20 * time.Second}, 30},
	} {
		simulate(t, name, func(s *simulation) {
			const start, end = 7 * time.Second, 67 * time.Second
			s.answer = func(ctx context.Context, _ []byte) reply {
				if since := time.Since(s.began); since > start && since < end {
					return c.failure
				}
				sleep(ctx, 2*time.Second)
				return reply{answer: accepted}
			}
			s.backlog(400_000)
			time.Sleep(start + 3*time.Second)
			before := s.read(&s.requests)
			time.Sleep(end - start - 3*time.Second)
			if requests := s.read(&s.requests) - before; requests > c.limit {
				s.Errorf("%d requests in a minute", requests)
			}
			s.wantWithin(2*time.Minute, Receipt{Forwarded: s.queued})
		})
	}
}
