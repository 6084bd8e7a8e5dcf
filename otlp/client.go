package otlp

import (
	"context"
	"crypto/tls"
	"fmt"
	"strings"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
)

// silence is how long a connection may leave data or a ping unanswered. Otherwise one whose
// peer has vanished would be used again and again, until the kernel gives up on it.
const silence = 20 * time.Second

// answer is what a backend's reply means for a batch.
type answer uint8

const (
	// failed covers every reply that does not say whose fault it is. OTLP would drop
	// on a wrong token or a 500, and so drain the queue into nothing.
	failed answer = iota
	disconnected
	timedOut
	accepted
	throttled
	tooLarge
	invalid
)

type reply struct {
	answer answer
	// rejected counts the spans of an accepted batch that the backend dropped.
	rejected int
	// wait is the backend's retry hint.
	wait time.Duration
	// kind names a failure in a few fixed words, and detail is what the backend or the network said.
	kind, detail string
	// local says that detail is not the backend's.
	local bool
}

func (r reply) blamesRequest() bool { return r.answer == invalid || r.answer == tooLarge }

func (r reply) String() string {
	if r.detail == "" {
		return r.kind
	}
	return r.kind + ": " + r.detail
}

// transport sends an encoded ExportTraceServiceRequest, which is already compressed as configured.
type transport interface {
	send(ctx context.Context, body []byte) reply
	Close()
}

// Client is a connection to a backend.
type Client struct {
	transport
	config Config
}

// NewClient reads the TLS files. It connects when it first sends.
func NewClient(config Config) (*Client, error) {
	var secure *tls.Config
	var err error
	if config.Endpoint.url.Scheme == "https" {
		if secure, err = config.TLS.Load(); err != nil {
			return nil, fmt.Errorf("otlp.tls: %w", err)
		}
	}
	if config.Protocol == HTTP {
		return &Client{transport: newHTTP(config, secure), config: config}, nil
	}
	overGRPC, err := newGRPC(config, secure)
	if err != nil {
		return nil, fmt.Errorf("otlp.endpoint: %w", err)
	}
	return &Client{transport: overGRPC, config: config}, nil
}

// export makes one request, in timeout if that is above 0 and under otlp.timeout.
// The reply's detail is safe to log.
func (c *Client) export(ctx context.Context, p payload, timeout time.Duration) reply {
	if timeout <= 0 || timeout > c.config.Timeout {
		timeout = c.config.Timeout
	}
	if p.compression != c.config.Compression { // a reload has changed it
		p = join(c.config.Compression, Record{Request: p.request(), Count: p.count})
	}
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	r := c.send(ctx, p.body)
	switch {
	case r.answer != failed && r.answer != disconnected:
	case r.wait > 0:
		r.answer = throttled
	case time.Since(began) >= timeout*9/10: // a gRPC server, which knows the deadline, may be first to give up
		r.answer = timedOut
	}
	if r.detail != "" {
		r.detail = c.config.withoutSecrets(r.detail)
	}
	if r.detail != "" && !r.local {
		r.detail = withoutQuotes(r.detail, p.request())
	}
	return r
}

// partialSuccess reads the reply to an accepted request.
func partialSuccess(response ptraceotlp.ExportResponse, err error) reply {
	if err != nil {
		return reply{kind: "the reply is not OTLP; check otlp.endpoint and otlp.protocol"}
	}
	partial := response.PartialSuccess()
	return reply{answer: accepted, rejected: int(max(partial.RejectedSpans(), 0)), detail: partial.ErrorMessage()}
}

// saysTooLarge recognizes a size limit where its status code also has other meanings.
func saysTooLarge(message string) bool {
	message = strings.ToLower(message)
	return strings.Contains(message, "larger than max") || strings.Contains(message, "too large")
}
