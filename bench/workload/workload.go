// Package workload makes seeded agent traffic and audits what a pipeline makes of it.
//
// One lap of runs is encoded ahead of time. A longer workload repeats the lap
// with new trace ids and current times written over the encoded bytes, so
// sending costs little CPU, and memory does not grow with the length.
package workload

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"iter"
	"math/rand/v2"
	"slices"
	"sort"
	"strconv"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

const (
	spansPerRun, spansPerLongRun = 20, 42 // about
	longRun                      = 10 * time.Minute
	// A run lasts about 8 s, so one every 25 ms keeps some 330 open.
	runInterval = 25 * time.Millisecond
	// A lap ends at whichever comes first.
	maxLapRuns  = 2500
	maxLapBytes = 100 << 20
	// epoch stands in for the start of a lap until it is sent.
	epoch = pcommon.Timestamp(1_700_000_000 * time.Second)
)

// Shape describes a workload.
type Shape struct {
	// Spans is about how many to send in all, and PerRequest how many at a time.
	Spans, PerRequest int
	// Text is the bytes of conversation on a model call. With 0, no span has any.
	Text int
	// Attributes is how many keys the application adds to a model call.
	Attributes int
	// JSON encodes requests as OTLP/JSON, not protobuf.
	JSON bool
	// OpenRuns, if set, makes the runs last ten minutes, and sends each span when it ends, with that many runs open.
	// The clock of such a workload runs Speed times as fast as a real one.
	OpenRuns int
	Speed    float64
}

// Compressed returns how long a stretch of the workload's time takes.
func (s Shape) Compressed(d time.Duration) time.Duration { return time.Duration(float64(d) / s.Speed) }

// Workload is a sequence of OTLP requests, with spans in order of ending.
type Workload struct {
	// Spans and Bytes are the exact totals.
	Spans, Bytes int

	shape     Shape
	runs      []*run
	templates []template
	laps      int
	lapTime   time.Duration
	// interval is the time between the starts of two runs.
	interval time.Duration
}

// template is an encoded request, and where in it each span has what changes from lap to lap.
type template struct {
	body   []byte
	spans  []*span
	places []place
}

type place struct{ traceID, start, end int }

// New plans and encodes a workload. The same shape gives the same workload.
func New(shape Shape) (*Workload, error) {
	w := &Workload{shape: shape, interval: runInterval}
	runs, plan := max(1, shape.Spans/spansPerRun), (*planner).planQuickSteps
	if shape.OpenRuns > 0 {
		runs, plan = max(1, shape.Spans/spansPerLongRun), (*planner).planLongSteps
		w.interval = longRun / time.Duration(shape.OpenRuns)
	}
	runBytes := 6000 + 4*shape.Text + 100*shape.Attributes // about
	w.laps = 1 + (runs-1)/min(maxLapRuns, maxLapBytes/runBytes)

	random := rand.New(rand.NewPCG(1, 2))
	var spans []*span
	for i := range runs / w.laps {
		start := time.Duration(i)*w.interval + time.Duration(random.Int64N(1e6))
		w.runs = append(w.runs, planRun(random, i, start, plan))
		spans = append(spans, w.runs[i].spans...)
	}
	if shape.OpenRuns > 0 {
		for _, s := range spans {
			s.start, s.end = shape.Compressed(s.start), shape.Compressed(s.end)
		}
	}
	slices.SortStableFunc(spans, func(a, b *span) int { return cmp.Compare(a.end, b.end) })
	w.Spans, w.lapTime = w.laps*len(spans), spans[len(spans)-1].end

	var marshaler ptrace.Marshaler = &ptrace.ProtoMarshaler{}
	if shape.JSON {
		marshaler = &ptrace.JSONMarshaler{}
	}
	writer := newWriter(random, shape)
	for len(spans) > 0 {
		batch := spans[:w.nextBatch(spans)]
		spans = spans[len(batch):]
		body, err := marshaler.MarshalTraces(writer.request(batch))
		if err != nil {
			return nil, err
		}
		w.templates = append(w.templates, template{body, batch, w.locate(body, batch)})
		w.Bytes += w.laps * len(body)
	}
	return w, nil
}

// nextBatch returns how many spans go into the next request. With real timing it leaves within 5 s, as an SDK's does.
func (w *Workload) nextBatch(spans []*span) int {
	spans = spans[:min(len(spans), w.shape.PerRequest)]
	if w.shape.OpenRuns == 0 {
		return len(spans)
	}
	leaves := spans[0].end + w.shape.Compressed(5*time.Second)
	return sort.Search(len(spans), func(i int) bool { return spans[i].end > leaves })
}

func (w *Workload) locate(body []byte, spans []*span) []place {
	places := make([]place, len(spans))
	var from place
	find := func(from *int, field []byte) int {
		at := *from + bytes.Index(body[*from:], field)
		*from = at + len(field)
		return at
	}
	for i, s := range spans {
		places[i] = place{
			find(&from.traceID, w.appendTraceID(nil, s.run.index)),
			find(&from.start, w.appendTime(nil, epoch, s.start)),
			find(&from.end, w.appendTime(nil, epoch, s.end)),
		}
	}
	return places
}

func (w *Workload) appendTraceID(to []byte, run int) []byte {
	id := traceID(run)
	if w.shape.JSON {
		return hex.AppendEncode(to, id[:])
	}
	return append(to, id[:]...)
}

func (w *Workload) appendTime(to []byte, lapStart pcommon.Timestamp, offset time.Duration) []byte {
	nanos := uint64(lapStart) + uint64(offset)
	if w.shape.JSON {
		return strconv.AppendUint(to, nanos, 10)
	}
	return binary.LittleEndian.AppendUint64(to, nanos)
}

// Request is one request of one lap.
type Request struct {
	workload *Workload
	template *template
	firstRun int
	lapStart pcommon.Timestamp
}

// Requests yields the workload in order. Each lap is dated to have just ended.
func (w *Workload) Requests() iter.Seq[Request] {
	if w.shape.OpenRuns > 0 {
		return w.timedRequests
	}
	return func(yield func(Request) bool) {
		for lap := range w.laps {
			start := pcommon.NewTimestampFromTime(time.Now().Add(-w.lapTime))
			for i := range w.templates {
				if !yield(Request{w, &w.templates[i], lap * len(w.runs), start}) {
					return
				}
			}
		}
	}
}

// timedRequests yields each request when its last span ends. The laps overlap, as if each were a process of its own.
func (w *Workload) timedRequests(yield func(Request) bool) {
	var requests []Request
	began := time.Now()
	for lap := range w.laps {
		start := began.Add(w.shape.Compressed(time.Duration(lap*len(w.runs)) * w.interval))
		for i := range w.templates {
			requests = append(requests, Request{w, &w.templates[i], lap * len(w.runs), pcommon.NewTimestampFromTime(start)})
		}
	}
	slices.SortStableFunc(requests, func(a, b Request) int { return a.due().Compare(b.due()) })
	for _, request := range requests {
		time.Sleep(time.Until(request.due()))
		if !yield(request) {
			return
		}
	}
}

func (r Request) due() time.Time {
	return r.lapStart.AsTime().Add(r.template.spans[len(r.template.spans)-1].end)
}

// Body writes the request over body, which may be nil, and returns it.
func (r Request) Body(body []byte) []byte {
	body = append(body[:0], r.template.body...)
	for i, s := range r.template.spans {
		at := r.template.places[i]
		r.workload.appendTraceID(body[:at.traceID], r.firstRun+s.run.index)
		r.workload.appendTime(body[:at.start], r.lapStart, s.start)
		r.workload.appendTime(body[:at.end], r.lapStart, s.end)
	}
	return body
}
