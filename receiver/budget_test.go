package receiver

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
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

func TestOfHalfReadBodiesTheLargestWaitsAndTheOthersGiveWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const mib = 1 << 20
		b := newBudget(Config{MaxRequestSize: 32 * mib, MaxInFlight: 64 * mib})
		grow := func(c *claim, size int64) error { return b.grow(c, size, size) }
		var first, second, late claim
		if err := errors.Join(grow(&first, 25*mib), grow(&second, 23*mib)); err != nil {
			t.Fatal(err)
		}
		secondGrown := make(chan error)
		go func() { secondGrown <- grow(&second, 24*mib) }()
		synctest.Wait()
		if grow(&late, 2*ordinarySize) == nil || grow(&late, ordinarySize) != nil {
			t.Error("only ordinary requests may pass one that waits")
		}
		firstGrown := make(chan error)
		go func() { firstGrown <- grow(&first, 32*mib) }()
		if <-secondGrown == nil {
			t.Error("the second should have given way")
		}
		b.release(&second)
		if err := <-firstGrown; err != nil {
			t.Error(err)
		}
		b.endReading(&first)
		b.endReading(&late)
		began := time.Now()
		if grow(&second, 32*mib) == nil || time.Since(began) != longestWait {
			t.Error("a request should give up after longestWait")
		}
	})
}

func TestLargestRequestAlwaysFits(t *testing.T) {
	config := DefaultConfig()
	config.MaxRequestSize = 2 * config.MaxInFlight
	b, size := newBudget(config), int64(config.MaxRequestSize)
	_, err := b.awaitTurn(t.Context(), int(size))
	if err := errors.Join(err, config.Validate(), b.grow(&claim{}, size, size)); err != nil {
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
		case a.status == 0: // on a busy machine an upload can look stalled, and is cut off
			return codes.Unavailable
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
			var decoding atomic.Int32
			f.setIngest(func([]byte) error {
				defer decoding.Add(-1)
				if decoding.Add(1) > 2 || f.held() > 32<<20 {
					t.Errorf("%d bodies are decoded at once, and %d bytes are held", decoding.Load(), f.held())
				}
				time.Sleep(50 * time.Millisecond)
				return nil
			})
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
			// The heap has no bodies, only the connections at both ends. All bodies together are 1,600 MiB.
			if passed.Load() == 0 || passed.Load()+busy.Load() != senders || peak > 100<<20 {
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
	eventually(t, "both large requests came", func() bool { return f.held() == 48<<20 && waiting.Load() == 1 })
	err := call(t.Context(), conn, exportCall, large[:8<<20])
	if wantCode(t, err, codes.Unavailable, "receiver.max_in_flight (64MiB)") == 0 {
		t.Error("no RetryInfo")
	}
	f.wantRefused("busy")
	for range senders {
		all.Go(func() { f.send("POST /v1/traces", chunked(small), asProto).want(t, 200, "") })
		all.Go(func() { wantCode(t, call(t.Context(), conn, exportCall, small), codes.OK, "") })
	}
	eventually(t, "all small requests were in flight at once", func() bool { return waiting.Load() == 1+2*senders })
}

// stallers each announce a body, send a part of it and fall silent. They return a wait for the reply's text.
var stallers = map[string]func(f *fixture, announced, sent int) (reply func() string){
	"http": func(f *fixture, announced, sent int) func() string {
		conn := f.rawPost(announced)
		_, _ = conn.Write(make([]byte, sent))
		return func() string { return readAnswer(f.t, conn).body }
	},
	// gRPC's own client cannot stop inside a message.
	"grpc": func(f *fixture, announced, sent int) func() string {
		transport := &http.Transport{Protocols: new(http.Protocols)}
		transport.Protocols.SetUnencryptedHTTP2(true)
		body, upload := io.Pipe()
		f.t.Cleanup(func() {
			_ = upload.CloseWithError(io.ErrUnexpectedEOF)
			transport.CloseIdleConnections()
		})
		reply := make(chan string, 1)
		go func() {
			response, err := (&http.Client{Transport: transport}).Post("http://"+f.GRPCAddr()+exportCall, "application/grpc", body)
			if err != nil {
				reply <- err.Error()
				return
			}
			reply <- response.Header.Get("Grpc-Message")
			_ = response.Body.Close()
		}()
		_, _ = upload.Write(append(binary.BigEndian.AppendUint32([]byte{0}, uint32(announced)), make([]byte, sent)...))
		return func() string { return <-reply }
	},
}

func TestStalledUploadsHoldWhatTheySentAndLetBatchesPass(t *testing.T) {
	const announced = 24 << 20
	for name, stall := range stallers {
		for _, sent := range []int{0, 100 << 10, announced - 1} {
			t.Run(fmt.Sprint(name, "/", sent), func(t *testing.T) {
				f := start(t, nil)
				stall(f, announced, sent)
				stall(f, announced, sent)
				eventually(t, "both were read", func() bool { return f.held() > int64(max(2*sent, firstStep)) })
				if held := f.held(); held > int64(2*(sent+longestStep)) {
					t.Errorf("they hold %d bytes", held)
				}
				batch := protoBody(5000, 0)
				f.post("/v1/traces", batch, asProto).want(t, 200, "")
				wantCode(t, call(t.Context(), f.dial(compressing()), exportCall, batch), codes.OK, "")
			})
		}
	}
}

func TestBatchesPassWhenStalledUploadsHaveFilledTheBudget(t *testing.T) {
	const size, batches = 200 << 10, 10
	f := start(t, func(c *Config) { c.MaxRequestSize, c.MaxInFlight = 2*setting.MiB, 4*setting.MiB })
	f.setIngest(func([]byte) error { return nil })
	for range 18 {
		stallers["http"](f, size, size-1)
	}
	eventually(t, "all were read, or on a slow machine cut off", func() bool {
		f.mu.Lock()
		defer f.mu.Unlock()
		return f.held() == int64(18-len(f.reasons))*size
	})
	var all sync.WaitGroup
	for range batches {
		all.Go(func() { f.post("/v1/traces", make([]byte, firstStep*7), asProto).want(t, 200, "") })
	}
	all.Wait()
}

func TestStalledUploadsAreCutOffWhenTheirRoomIsNeeded(t *testing.T) {
	const size = 24 << 20
	for name, stall := range stallers {
		t.Run(name, func(t *testing.T) {
			f := start(t, nil)
			f.setIngest(func([]byte) error { return nil })
			reply := stall(f, size, size-1)
			stall(f, size, size-1)
			eventually(t, "both were read", func() bool { return f.held() == 2*size })
			f.post("/v1/traces", make([]byte, 32<<20), asProto).want(t, 200, "")
			if text := reply(); !strings.Contains(text, "stalled") {
				t.Errorf("the stalled upload got %q", text)
			}
		})
	}
}
