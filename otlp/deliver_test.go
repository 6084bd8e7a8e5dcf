package otlp

import (
	"bytes"
	"cmp"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"tracefixd/otlp/backendtest"
	"tracefixd/setting"
)

type (
	export   = backendtest.Request
	response = backendtest.Reply
)

func good(count int) []string { return slices.Repeat([]string{"good"}, count) }

func sizeOf(e *export) int { return (&ptrace.ProtoMarshaler{}).TracesSize(e.Traces) }

func TestRequestsStayUnderFourMiB(t *testing.T) {
	overBoth(t, func(r *rig) {
		r.backend.Answer(func(e *export) response {
			if sizeOf(e) >= 4<<20 {
				r.Errorf("a request of %d bytes", sizeOf(e))
			}
			return response{}
		})
		// The large span comes when its batch is nearly full.
		r.send(4<<10, good(120)...)
		r.send(3800<<10, "large")
		r.send(4<<10, good(1200)...)
		r.want(Receipt{Forwarded: 1321})
		if r.wantArrived(map[string]int{"good": 1320, "large": 1}); r.backend.Requests() > 30 {
			r.Errorf("%d requests", r.backend.Requests())
		}
	})
}

func TestBatchIsSplitToFitTheBackend(t *testing.T) {
	for name, refusal := range map[string]response{
		"size limit":        {Status: http.StatusRequestEntityTooLarge, Message: "grpc: received message larger than max"},
		"size limit as 400": {Status: http.StatusBadRequest},
		"rate limit":        {Status: http.StatusTooManyRequests},
	} {
		t.Run(name, func(t *testing.T) {
			overBoth(t, func(r *rig) {
				r.backend.Answer(func(e *export) response {
					if sizeOf(e) > 150<<10 {
						return refusal
					}
					return response{}
				})
				r.send(2<<10, good(100)...)
				r.want(Receipt{Forwarded: 100})
				r.wantArrived(map[string]int{"good": 100})
			})
		})
	}
}

func TestSpanTooLargeForTheBackendIsSetAside(t *testing.T) {
	overBoth(t, func(r *rig) {
		r.backend.Answer(func(e *export) response { // gRPC refuses it by itself
			if sizeOf(e) > 4<<20 {
				return response{Status: http.StatusRequestEntityTooLarge}
			}
			return response{}
		})
		r.send(5<<20, "huge")
		r.send(10, "good")
		r.want(Receipt{Forwarded: 1, Refused: 1})
		r.wantArrived(map[string]int{"good": 1})
	})
}

func TestBatchesOvertakeASlowOneButAreSettledInOrder(t *testing.T) {
	overBoth(t, func(r *rig) {
		r.backend.Answer(func(e *export) response {
			if e.Spans[0].Name == "slow" {
				<-e.HTTP.Context().Done()
				return response{Status: http.StatusServiceUnavailable}
			}
			return response{}
		})
		r.send(batchSize, append([]string{"slow"}, good(10)...)...)
		backendtest.Await(r, "the batches behind the slow one", func() bool { return len(r.backend.Spans()) == 10 })
		r.stop()
		if r.settled().Total() != 0 {
			r.Errorf("settled %+v past a batch that was cut short", r.settled())
		}
	})
}

func TestAttemptTimesOut(t *testing.T) {
	overBoth(t, func(r *rig) {
		r.config.Timeout = 100 * time.Millisecond
		r.backend.Answer(func(e *export) response {
			<-e.HTTP.Context().Done()
			return response{Status: http.StatusServiceUnavailable}
		})
		r.send(10, "good")
		r.wantKept("")
	})
}

func TestRetryHintIsObeyed(t *testing.T) {
	overBoth(t, func(r *rig) {
		var first atomic.Pointer[time.Time]
		r.backend.Answer(func(*export) response {
			if first.CompareAndSwap(nil, new(time.Now())) {
				return response{Status: http.StatusTooManyRequests, RetryAfter: time.Second}
			}
			if waited := time.Since(*first.Load()); waited < time.Second {
				r.Errorf("retried after %s", waited)
			}
			return response{}
		})
		r.send(10, "good")
		r.want(Receipt{Forwarded: 1})
	})
}

func TestBatchThatIsGivenUpDuringItsPauseIsNotSent(t *testing.T) {
	r := newRig(t, HTTP)
	r.backend.Answer(func(*export) response {
		if r.dropped.Load() > 0 {
			return response{}
		}
		time.AfterFunc(500*time.Millisecond, func() { r.dropped.Store(1) })
		return response{Status: http.StatusTooManyRequests, RetryAfter: time.Second}
	})
	r.send(10, "old")
	r.want(Receipt{Dropped: 1})
}

func TestRetryAfterMayBeADate(t *testing.T) {
	if wait := retryAfter(time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)); wait.Round(time.Hour) != time.Hour || retryAfter("soon") != 0 {
		t.Errorf("got %s", wait)
	}
}

func keepsTheData(r *rig, failure response, reason string) {
	r.backend.Always(failure)
	r.send(10, good(1000)...)
	r.wantKept(reason)
	if r.backend.Requests() > 200 {
		r.Errorf("%d requests to a backend that takes nothing", r.backend.Requests())
	}
	r.backend.Always(response{})
	r.want(Receipt{Forwarded: 1000})
	if health := r.forwarder.Health(); !health.FailingSince.IsZero() {
		r.Errorf("still failing: %+v", health)
	}
}

func TestFailuresThatBlameNoSpanKeepTheData(t *testing.T) {
	t.Parallel()
	for status, reason := range map[int]string{
		http.StatusUnauthorized:          "check otlp.headers",
		http.StatusForbidden:             "check otlp.headers",
		http.StatusNotFound:              "check otlp.endpoint",
		http.StatusInternalServerError:   "too large for us",
		http.StatusServiceUnavailable:    "too large for us",
		http.StatusBadRequest:            "for any span",
		http.StatusRequestEntityTooLarge: "for any span",
	} {
		t.Run(http.StatusText(status), func(t *testing.T) {
			overBoth(t, func(r *rig) { keepsTheData(r, response{Status: status, Message: "too large for us"}, reason) })
		})
	}
}

func TestRepliesThatAreNotOTLPKeepTheData(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		raw    http.HandlerFunc
		reason string
	}{
		"web page": {func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>Sign in</html>") }, "not OTLP"},
		"text":     {func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "Welcome") }, "not OTLP"},
		"redirect": {func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/login", http.StatusFound) }, "HTTP 302"},
		"hang-up":  {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, "no reply"},
	} {
		t.Run(name, func(t *testing.T) { keepsTheData(newRig(t, HTTP), response{Raw: c.raw}, c.reason) })
	}
}

func TestWebServerOverGRPCKeepsTheData(t *testing.T) {
	for _, status := range []int{http.StatusOK, http.StatusFound, http.StatusBadRequest} {
		t.Run(http.StatusText(status), func(t *testing.T) {
			r := newRig(t, GRPC)
			site := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(status)
				_, _ = io.WriteString(w, "<html>Sign in</html>")
			}))
			site.Config.Protocols = &http.Protocols{}
			site.Config.Protocols.SetUnencryptedHTTP2(true)
			site.Start()
			t.Cleanup(site.Close)
			r.aimAt(site.URL)
			r.send(10, "good")
			r.wantKept("text/html")
		})
	}
}

func poisonIsSetAside(r *rig, answer func(*export) response) {
	r.backend.Answer(func(e *export) response {
		if slices.ContainsFunc(e.Spans, func(s backendtest.Span) bool { return s.Name == "poison" }) {
			return answer(e)
		}
		return response{}
	})
	names := good(200)
	names[0], names[77], names[199] = "poison", "poison", "poison"
	r.send(10, names...)
	r.want(Receipt{Forwarded: 197, Refused: 3})
	for _, request := range r.aside {
		saved, err := (&ptrace.ProtoUnmarshaler{}).UnmarshalTraces(request)
		if err != nil || saved.SpanCount() != 1 || !bytes.Contains(request, []byte("poison")) {
			r.Errorf("set aside %q: %v", request, err)
		}
	}
	if log := r.logged(); !strings.Contains(log, "set aside") || strings.Contains(log, "poison") {
		r.Errorf("log: %s", log)
	}
}

func TestPoisonIsSetAside(t *testing.T) {
	t.Parallel()
	for _, status := range []int{http.StatusBadRequest, http.StatusInternalServerError} {
		t.Run(http.StatusText(status), func(t *testing.T) {
			overBoth(t, func(r *rig) {
				poisonIsSetAside(r, func(*export) response { return response{Status: status, Message: "bad: poison"} })
				r.wantArrived(map[string]int{"good": 197})
			})
		})
	}
}

func TestPoisonThatBreaksEveryConnectionIsSetAside(t *testing.T) {
	overBoth(t, func(r *rig) {
		poisonIsSetAside(r, func(e *export) response {
			_ = e.Conn.Close()
			return response{Status: http.StatusServiceUnavailable}
		})
	})
}

func TestRecordThatIsNotOTLPIsCounted(t *testing.T) {
	r := newRig(t, HTTP)
	r.queued += 2
	r.arrivals <- []Record{{Request: []byte("\xff"), Count: 2}}
	r.start()
	r.want(Receipt{Unreadable: 2})
}

func TestBackendThatStartsToRefuseEverythingCostsNoSpan(t *testing.T) {
	overBoth(t, func(r *rig) {
		r.send(10, "good")
		r.want(Receipt{Forwarded: 1})
		r.backend.Always(response{Status: http.StatusBadRequest})
		r.send(10, "good")
		backendtest.Await(r, "a failure", func() bool { return r.forwarder.Health().Failures > 0 })
		r.backend.Always(response{})
		r.want(Receipt{Forwarded: 2})
	})
}

func TestPartialSuccessIsCountedAndNotRetried(t *testing.T) {
	overBoth(t, func(r *rig) {
		r.backend.Always(response{Rejected: 3})
		r.send(10, good(10)...)
		r.want(Receipt{Forwarded: 7, Rejected: 3})
		r.send(10, "good") // the backend claims more than it was sent
		r.want(Receipt{Forwarded: 7, Rejected: 4})
		r.wantArrived(map[string]int{"good": 11})
	})
}

func TestReasonForAPartialSuccessIsReported(t *testing.T) {
	overBoth(t, func(r *rig) {
		r.config.Headers = map[string]setting.Secret{"X-Key": "hunter2"}
		r.backend.Always(response{Rejected: 1, Message: `span "ask Alice" is too old for hunter2`})
		r.send(10, "ask Alice", "good")
		r.want(Receipt{Forwarded: 1, Rejected: 1})
		want := "span … is too old for " + setting.Secret("hunter2").String()
		if got := r.forwarder.Health().LastRejection; got != want || !strings.Contains(r.logged(), want) {
			r.Errorf("got %q, and the log %s", got, r.logged())
		}
	})
}

func TestPartialSuccessInJSON(t *testing.T) {
	if r := (&httpTransport{Target: &Target{}}).readSuccess("application/json", []byte(`{"partialSuccess":{"rejectedSpans":"2"}}`)); r.answer != accepted || r.rejected != 2 {
		t.Errorf("got %+v", r)
	}
}

func TestCompression(t *testing.T) {
	for compression, want := range map[Compression]string{Gzip: "gzip", Uncompressed: ""} {
		t.Run(compression.String(), func(t *testing.T) {
			overBoth(t, func(r *rig) {
				r.config.Compression = compression
				r.backend.Answer(func(e *export) response {
					if got := cmp.Or(e.HTTP.Header.Get("Content-Encoding"), e.HTTP.Header.Get("Grpc-Encoding")); got != want {
						r.Errorf("the encoding is %q", got)
					}
					return response{}
				})
				r.send(1000, "good")
				r.want(Receipt{Forwarded: 1})
			})
		})
	}
}

func TestReloadMayChangeCompressionUnderABatch(t *testing.T) {
	overBoth(t, func(r *rig) {
		r.backend.Always(response{Status: http.StatusNotFound})
		r.send(10, "good")
		r.wantKept("otlp.endpoint")
		r.config.Compression = Uncompressed
		client, err := NewClient(r.target())
		if err != nil {
			r.Fatal(err)
		}
		r.Cleanup(r.forwarder.client.Load().Close)
		r.forwarder.SetClient(client)
		r.backend.Always(response{})
		r.want(Receipt{Forwarded: 1})
	})
}

func TestTracesPathIsAddedOnce(t *testing.T) {
	for given, want := range map[string]string{
		"": "/v1/traces", "/": "/v1/traces", "/otlp": "/otlp/v1/traces", "/v1/traces": "/v1/traces", "/v1/traces/": "/v1/traces", "/otlp/?key=1": "/otlp/v1/traces?key=1",
	} {
		t.Run(given, func(t *testing.T) {
			r := newRig(t, HTTP)
			r.aimAt(r.backend.URL + given)
			r.backend.Answer(func(e *export) response {
				if e.HTTP.RequestURI != want {
					t.Errorf("posted to %s, want %s", e.HTTP.RequestURI, want)
				}
				return response{}
			})
			r.send(10, "good")
			r.want(Receipt{Forwarded: 1})
		})
	}
}

func TestEchoedCredentialsAreTakenOut(t *testing.T) {
	r := newRig(t, HTTP)
	r.aimAt(r.backend.URL + "?key=hunter2%2B")
	r.config.Headers = map[string]setting.Secret{"Authorization": "Bearer team-hunter3", "X-Scope-OrgID": "team"}
	r.backend.Answer(func(e *export) response {
		return response{Status: http.StatusUnauthorized, Message: "unknown: " + e.HTTP.RequestURI + e.HTTP.FormValue("key") + e.HTTP.Header.Get("Authorization")}
	})
	r.send(10, "good")
	if r.wantKept("unknown: /v1/traces"); strings.Contains(r.logged()+r.forwarder.Health().LastError, "hunter") {
		t.Errorf("log: %s", r.logged())
	}
}
