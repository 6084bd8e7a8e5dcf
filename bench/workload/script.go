package workload

import (
	"bytes"
	"context"
	"iter"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

// Script is a workload that only tracefixd can do right, and of whose output only the totals are known.
type Script struct {
	// Items counts the spans or log records.
	Items    int
	method   string
	requests iter.Seq[[]byte]
	// expected has no count of spans and runs if only the tokens are known.
	expected Findings
}

// Send delivers the script over gRPC, and returns each request's time to acknowledgement, in rising order.
func (s *Script) Send(ctx context.Context, address string) (waits []time.Duration, err error) {
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	for body := range s.requests {
		start := time.Now()
		if err := conn.Invoke(ctx, s.method, body, new([]byte), grpc.ForceCodec(rawCodec{})); err != nil {
			return nil, err
		}
		waits = append(waits, time.Since(start))
	}
	slices.Sort(waits)
	return waits, nil
}

// ScriptAudit checks the traces that are made of a Script. It is safe for concurrent use.
type ScriptAudit struct {
	mu       sync.Mutex
	findings Findings
	last     time.Time
}

// NewAudit starts an audit of one pass of s through a pipeline.
func (s *Script) NewAudit() *ScriptAudit {
	return &ScriptAudit{findings: s.expected}
}

// Serve is an OTLP/gRPC backend on address that records what it is sent, until stop is called.
func (a *ScriptAudit) Serve(address string) (stop func(), err error) {
	return serve(address, a.record)
}

func (a *ScriptAudit) record(body []byte) error {
	traces, err := (&ptrace.ProtoUnmarshaler{}).UnmarshalTraces(body)
	if err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	f := &a.findings
	a.last, f.Content = time.Now(), f.Content || bytes.Contains(body, []byte(canary))
	for _, resource := range traces.ResourceSpans().All() {
		for _, scope := range resource.ScopeSpans().All() {
			for _, s := range scope.Spans().All() {
				f.Spans++
				if s.ParentSpanID().IsEmpty() {
					f.Runs++
				}
				if tokens, ok := s.Attributes().Get("gen_ai.usage.input_tokens"); ok {
					f.Tokens += tokens.Int()
				}
			}
		}
	}
	return nil
}

// Progress reports whether every span and token has arrived, and when the latest did.
func (a *ScriptAudit) Progress() (complete bool, last time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.findings.Spans >= a.findings.Expected && a.findings.Tokens >= a.findings.ExpectedTokens, a.last
}

// Findings sums up what has arrived so far.
func (a *ScriptAudit) Findings() Findings {
	a.mu.Lock()
	defer a.mu.Unlock()
	findings := a.findings
	if findings.Expected == 0 {
		findings.Expected, findings.AllRuns = findings.Spans, findings.Runs
	}
	findings.Missing, findings.Unwanted = max(findings.Expected-findings.Spans, 0), max(findings.Spans-findings.Expected, 0)
	return findings
}
