package otlp

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"

	"tracefixd/setting"
)

// silence is how long a connection may leave data or a ping unanswered. Otherwise one whose
// peer has vanished would be used again and again, until the kernel gives up on it.
const silence = 20 * time.Second

// answer is what a backend's reply means for a batch.
type answer uint8

const (
	// tryAgain covers every failure that does not blame the spans. OTLP would drop
	// on a wrong token or a 500, and so drain the queue into nothing.
	tryAgain answer = iota
	accepted
	throttled
	tooLarge
	invalid
)

type reply struct {
	answer answer
	// rejected counts the spans of an accepted batch that the backend dropped.
	rejected int
	wait     time.Duration
	// kind names a failure in a few fixed words, and detail is what the backend or the network said.
	kind, detail string
}

// transport sends one encoded ExportTraceServiceRequest.
type transport interface {
	send(ctx context.Context, request []byte) reply
	io.Closer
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
	c := &Client{config: config}
	if config.Protocol == HTTP {
		c.transport = newHTTP(config, secure)
	} else if c.transport, err = newGRPC(config, secure); err != nil {
		return nil, fmt.Errorf("otlp.endpoint: %w", err)
	}
	return c, nil
}

func (c *Client) export(ctx context.Context, request []byte) reply {
	ctx, cancel := context.WithTimeout(ctx, c.config.Timeout)
	defer cancel()
	r := c.send(ctx, request)
	if r.detail != "" {
		r.detail = c.safe(r.detail)
	}
	return r
}

// safe shortens a backend's message, and takes out any credential that it echoes.
func (c *Client) safe(detail string) string {
	const shortestSecret, longest = 4, 300
	address := c.config.Endpoint.url
	secrets := slices.Concat([]string{address.RawQuery}, slices.Concat(slices.Collect(maps.Values(address.Query()))...))
	for _, value := range c.config.Headers {
		secrets = append(secrets, strings.Fields(string(value))...)
	}
	// Longest first, or a short one that is part of another would leave the rest of that in view.
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	for _, secret := range secrets {
		if len(secret) >= shortestSecret {
			detail = strings.ReplaceAll(detail, secret, setting.Secret(secret).String())
		}
	}
	return strings.ToValidUTF8(detail[:min(len(detail), longest)], "")
}

// partialSuccess reads the reply to an accepted request.
func partialSuccess(response ptraceotlp.ExportResponse, err error) reply {
	if err != nil {
		return reply{kind: "the reply is not OTLP; check otlp.endpoint and otlp.protocol"}
	}
	return reply{answer: accepted, rejected: int(max(response.PartialSuccess().RejectedSpans(), 0))}
}

// saysTooLarge recognizes a size limit where its status code also has other meanings.
func saysTooLarge(message string) bool {
	message = strings.ToLower(message)
	return strings.Contains(message, "larger than max") || strings.Contains(message, "too large")
}

// gzipper compresses for both transports. It has the shape that gRPC asks for.
type gzipper struct{}

var gzipWriters = sync.Pool{New: func() any {
	writer, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // it fails only on an unknown level
	return writer
}}

func (gzipper) Type() string { return "gzip" }

func (gzipper) Do(to io.Writer, request []byte) error {
	writer := gzipWriters.Get().(*gzip.Writer)
	defer gzipWriters.Put(writer)
	writer.Reset(to)
	if _, err := writer.Write(request); err != nil {
		return err
	}
	return writer.Close()
}
