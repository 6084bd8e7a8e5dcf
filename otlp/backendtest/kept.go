package backendtest

import (
	"bytes"
	"sync"

	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// Kept is all that a backend has accepted.
type Kept struct {
	mu                     sync.Mutex
	json                   bytes.Buffer
	logRecords, dataPoints int
}

// Keep has the backend accept everything from now on, and keep it whole.
func (b *Backend) Keep() *Kept {
	k := &Kept{}
	b.Answer(k.Accept)
	return k
}

// Accept keeps a request.
func (k *Kept) Accept(r *Request) Reply {
	traces, _ := (&ptrace.JSONMarshaler{}).MarshalTraces(r.Traces) // none of them can fail
	logs, _ := (&plog.JSONMarshaler{}).MarshalLogs(r.Logs)
	metrics, _ := (&pmetric.JSONMarshaler{}).MarshalMetrics(r.Metrics)
	k.mu.Lock()
	defer k.mu.Unlock()
	k.json.Write(bytes.Join([][]byte{traces, logs, metrics, nil}, []byte("\n")))
	k.logRecords += r.Logs.LogRecordCount()
	k.dataPoints += r.Metrics.DataPointCount()
	return Reply{}
}

// JSON returns the requests as lines of OTLP/JSON.
func (k *Kept) JSON() string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.json.String()
}

// Counts returns the number of log records and of data points, repeats included.
func (k *Kept) Counts() (logRecords, dataPoints int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.logRecords, k.dataPoints
}
