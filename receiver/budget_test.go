package receiver

import (
	"errors"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"tracefixd/setting"
)

func TestFavouriteWaitsWhileOthersGiveWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const mib = 1 << 20
		b := newBudget(Config{MaxRequestSize: 4 * mib, MaxInFlight: 6 * mib})
		first, second, late := b.newBuffer(), b.newBuffer(), b.newBuffer()
		if err := errors.Join(b.reserve(first, 2*mib, true), b.reserve(second, 2*mib, true)); err != nil {
			t.Fatal(err)
		}
		grown := make(chan error)
		go func() { grown <- b.reserve(first, 4*mib, true) }()
		synctest.Wait()
		if b.reserve(late, 2*smallSize, true) == nil || b.reserve(late, smallSize, true) != nil {
			t.Error("only small requests may pass the favourite")
		}
		if b.reserve(second, 4*mib, true) == nil || <-grown != nil {
			t.Error("the second should have made room for the first")
		}
		first.release()
		began := time.Now()
		if b.reserve(first, 4*mib, false) != nil || b.reserve(second, mib, true) == nil || time.Since(began) != patience {
			t.Error("a favourite should give up when its patience ends")
		}
	})
}

func TestLargestRequestAlwaysFits(t *testing.T) {
	config := DefaultConfig()
	config.MaxRequestSize = 2 * config.MaxInFlight
	b := newBudget(config)
	if err := errors.Join(config.Validate(), b.reserve(b.newBuffer(), int64(config.MaxRequestSize), false)); err != nil {
		t.Error(err)
	}
}

// liveHeap returns the most memory that was in use while load ran, above what was before.
func liveHeap(load func()) (peak int64) {
	live := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before, done := live(), make(chan bool)
	go func() { load(); close(done) }()
	for {
		select {
		case <-done:
			return peak
		case <-time.After(10 * time.Millisecond):
			peak = max(peak, live()-before)
		}
	}
}

func TestCrowdOfLargestRequestsStaysWithinTheBudget(t *testing.T) {
	const senders = 200
	body := make([]byte, 8<<20)
	packed, bomb := gzipped(body), gzipped(make([]byte, 64<<20))
	overHTTP := func(a answer) codes.Code {
		switch {
		case a.status == http.StatusOK:
			return codes.OK
		case a.status == http.StatusRequestEntityTooLarge:
			return codes.ResourceExhausted
		case strings.Contains(a.body, "receiver.max_in_flight") && a.header.Get("Retry-After") != "":
			return codes.Unavailable
		}
		return codes.Unknown
	}
	type sender func(f *fixture, conn *grpc.ClientConn) codes.Code
	for name, send := range map[string]sender{
		"grpc": func(f *fixture, conn *grpc.ClientConn) codes.Code {
			return status.Code(call(f.t.Context(), conn, exportCall, body))
		},
		"http": func(f *fixture, _ *grpc.ClientConn) codes.Code { return overHTTP(f.post("/v1/traces", body, asProto)) },
		"chunked": func(f *fixture, _ *grpc.ClientConn) codes.Code {
			return overHTTP(f.send("POST /v1/traces", chunked(body), asProto))
		},
		"gzip": func(f *fixture, _ *grpc.ClientConn) codes.Code {
			return overHTTP(f.post("/v1/traces", packed, asProto, asGzip))
		},
		"bomb": func(f *fixture, _ *grpc.ClientConn) codes.Code {
			return overHTTP(f.post("/v1/traces", bomb, asProto, asGzip))
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, func(c *Config) { c.MaxRequestSize, c.MaxInFlight = 8*setting.MiB, 32*setting.MiB })
			f.setIngest(func([]byte) error { time.Sleep(50 * time.Millisecond); return nil })
			through := map[bool]codes.Code{true: codes.ResourceExhausted}[name == "bomb"]
			var passed, busy atomic.Int32
			peak := liveHeap(func() {
				var all sync.WaitGroup
				for range senders {
					conn := f.dial()
					all.Go(func() {
						switch send(f, conn) {
						case through:
							passed.Add(1)
						case codes.Unavailable:
							busy.Add(1)
						default:
						}
					})
				}
				all.Wait()
			})
			t.Logf("%d through, %d busy, peak %d MiB", passed.Load(), busy.Load(), peak>>20)
			// The margin is for the connections at both ends. All bodies together are 1,600 MiB.
			if passed.Load() == 0 || passed.Load()+busy.Load() != senders || peak > 200<<20 {
				t.Fail()
			}
		})
	}
}

func TestSmallRequestsPassWhileLargeOnesAreRefused(t *testing.T) {
	const senders = 300
	f := start(t, nil)
	var waiting atomic.Int32
	proceed := make(chan bool)
	f.setIngest(func([]byte) error { waiting.Add(1); <-proceed; return nil })
	conn, small, large := f.dial(), protoBody(20, 0), make([]byte, 24<<20)
	var all sync.WaitGroup
	defer all.Wait()
	defer close(proceed)
	for range 2 {
		all.Go(func() { f.post("/v1/traces", large, asProto).want(t, 200, "") })
	}
	eventually(t, "both large requests came", func() bool { return waiting.Load() == 2 })
	if wantCode(t, call(t.Context(), conn, exportCall, large[:1<<20]), codes.Unavailable, "receiver.max_in_flight (64MiB)") == 0 {
		t.Error("no RetryInfo")
	}
	f.wantRefused("busy")
	for range senders {
		all.Go(func() { f.send("POST /v1/traces", chunked(small), asProto).want(t, 200, "") })
		all.Go(func() { wantCode(t, call(t.Context(), conn, exportCall, small), codes.OK, "") })
	}
	eventually(t, "all small requests were in flight at once", func() bool { return waiting.Load() == 2+2*senders })
}

func TestAnnouncingASizeHoldsLittle(t *testing.T) {
	f := start(t, nil)
	f.rawPost(32 << 20)
	f.rawPost(16 << 20)
	eventually(t, "both were being read", func() bool { return f.held() == 2*stepSize })
	f.post("/v1/traces", protoBody(5000, 0), asProto).want(t, 200, "")
}
