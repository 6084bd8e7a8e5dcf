package otlp

import (
	"context"
	"crypto/tls"
	"fmt"
	"strings"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"

	"tracefixd/span"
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
	// rejected counts the items of an accepted batch that the backend dropped.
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

// transport sends an encoded request, which is already compressed as configured.
type transport interface {
	send(ctx context.Context, body []byte) reply
	Close()
}

// Target is where one signal goes.
type Target struct {
	Config
	// Section is the key of the Config, for messages.
	Section string
	Signal  span.Signal
	// Form returns a record as the destination may have it. One that it cannot read comes back empty.
	Form func(Record) Record
	// OnLoss, if set, is given each request that the backend has refused, or of which it has rejected some.
	OnLoss func(receipt Receipt, request []byte)
}

// check returns advice to look at some of the target's keys.
func (t *Target) check(keys ...string) string {
	last := len(keys) - 1
	advice := "; check " + t.Section + "." + strings.Join(keys[:max(last, 1)], ", "+t.Section+".")
	if last > 0 {
		advice += " and " + t.Section + "." + keys[last]
	}
	return advice
}

// Client is a connection to a Target.
type Client struct {
	transport
	Target
}

// NewClient reads the TLS files. It connects when it first sends.
func NewClient(target Target) (*Client, error) {
	var secure *tls.Config
	var err error
	if target.Endpoint.url.Scheme == "https" {
		secure, err = target.TLS.Load()
	}
	if err != nil {
		return nil, fmt.Errorf("%s.tls: %w", target.Section, err)
	}
	c := &Client{Target: target}
	if target.Protocol == HTTP {
		c.transport = newHTTP(&c.Target, secure)
		return c, nil
	}
	c.transport, err = newGRPC(&c.Target, secure)
	if err != nil {
		return nil, fmt.Errorf("%s.endpoint: %w", target.Section, err)
	}
	return c, nil
}

// export makes one request, in timeout if that is above 0 and under the configured one.
// The reply's detail is safe to log.
func (c *Client) export(ctx context.Context, p payload, timeout time.Duration) reply {
	if timeout <= 0 || timeout > c.Timeout {
		timeout = c.Timeout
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
		r.detail = c.withoutSecrets(r.detail)
	}
	if r.detail != "" && !r.local {
		r.detail = withoutQuotes(r.detail, p.request())
	}
	return r
}

// readAccepted reads the reply to an accepted request. In protobuf it is the same for every signal.
func (t *Target) readAccepted(body []byte) reply {
	response := ptraceotlp.NewExportResponse()
	if response.UnmarshalProto(body) != nil {
		return t.notOTLP()
	}
	partial := response.PartialSuccess()
	return reply{answer: accepted, rejected: int(max(partial.RejectedSpans(), 0)), detail: partial.ErrorMessage()}
}

func (t *Target) notOTLP() reply {
	return reply{kind: "the reply is not OTLP" + t.check("endpoint", "protocol")}
}

// saysTooLarge recognizes a size limit where its status code also has other meanings.
func saysTooLarge(message string) bool {
	message = strings.ToLower(message)
	return strings.Contains(message, "larger than max") || strings.Contains(message, "too large")
}
