package metrics

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"tracefixd/semconv"
	"tracefixd/span"
	"tracefixd/span/tagged"
	"tracefixd/span/view"
)

// The labels of a usage series. The numbers are stored on disk.
const (
	labelService = iota
	labelOperation
	labelProvider
	labelModel
	labelAgent
	labelTool
	labelError
	labelCount
)

var labelNames = [labelCount]string{
	"service_name", "gen_ai_operation_name", "gen_ai_provider_name", "gen_ai_request_model", "gen_ai_agent_name", "gen_ai_tool_name", "error_type",
}

const (
	// overflowLabel stands for every label but the operation's kind once there are too many series.
	overflowLabel = "_overflow"
	longestLabel  = 128
	otherError    = "_OTHER"
)

// durationBuckets are the conventions' 10 ms doubling to 82 s, continued for agent runs.
var durationBuckets = prometheus.ExponentialBuckets(0.01, 2, 18)

type series struct {
	labels [labelCount]string
	tokens span.Usage
	// usd is their cost, which would overflow as a counter.
	usd     float64
	calls   uint64
	seconds float64
	buckets []uint64
}

// Usage counts tokens, cost, calls, failures and durations. It is a prometheus.Collector, and safe for concurrent use.
type Usage struct {
	maxSeries int

	mu     sync.Mutex
	series map[string]*series // by encoded labels
	key    []byte
	twins  twins
	held   []heldSpan
	now    time.Duration // as Age was last told
	// later takes what is observed after Freeze. This mutex guards it too.
	later *Usage
}

// NewUsage returns a Usage with at most maxSeries sets of labels, besides a few for the overflow.
func NewUsage(maxSeries int) *Usage {
	return &Usage{maxSeries: maxSeries, series: map[string]*series{}, twins: newTwins()}
}

// AppendLabels encodes the labels of a mapped span, for Observe. They wait in the store with the span.
// It appends nothing if the span is no GenAI operation and has no tokens.
func AppendLabels(b []byte, s *span.Span, service string) []byte {
	if !semconv.IsMetered(s) {
		return b
	}
	labels := labelsOf(s, service)
	if labels[labelOperation] == "" && s.Tokens.Reported == 0 {
		return b
	}
	return appendLabels(b, &labels)
}

func appendLabels(b []byte, labels *[labelCount]string) []byte {
	b = tagged.Flag(b, labelsMark, true)
	for i, label := range labels {
		if i != labelAgent {
			b = appendLabel(b, i, label)
		}
	}
	return appendLabel(b, labelAgent, labels[labelAgent]) // last, as where Observe adds it
}

func appendLabel(b []byte, position int, label string) []byte {
	return tagged.Text(b, firstLabel+tagged.Number(position), label[:min(len(label), longestLabel)])
}

// The fields of encoded labels. The mark tells a span with none but empty ones from one that is not metered.
const (
	labelsMark = 1
	firstLabel = 2
)

func readLabels(encoded string) (labels [labelCount]string) {
	for r := tagged.Read(encoded); r.Next(); {
		if i := int(r.Number() - firstLabel); i >= 0 && i < labelCount {
			labels[i] = r.Text()
		}
	}
	return labels
}

func labelsOf(s *span.Span, service string) (labels [labelCount]string) {
	labels[labelService] = service
	for i := range s.Attrs {
		switch a := &s.Attrs[i]; a.Key {
		case semconv.KeyOperationName:
			labels[labelOperation] = a.Str
		case semconv.KeyProviderName:
			labels[labelProvider] = a.Str
		case semconv.KeyRequestModel:
			labels[labelModel] = a.Str
		case semconv.KeyResponseModel:
			labels[labelModel] = cmp.Or(labels[labelModel], a.Str)
		case semconv.KeyAgentName:
			labels[labelAgent] = a.Str
		case semconv.KeyToolName:
			labels[labelTool] = a.Str
		case semconv.KeyErrorType:
			labels[labelError] = a.Str
		}
	}
	labels[labelError] = cmp.Or(labels[labelError], otherError)
	if s.Status != span.StatusError {
		labels[labelError] = ""
	}
	if s.Type == span.TypeStep {
		labels[labelOperation] = "" // it has tokens, but is no call
	}
	return labels
}

// find returns the series with the given labels, or one for the overflow if it would be one too many.
func (u *Usage) find(encoded string) *series {
	s := u.series[encoded]
	if s == nil {
		encoded = withValidText(encoded)
		s = u.series[encoded]
	}
	if s == nil && len(u.series) >= u.maxSeries {
		encoded = overflowOf(encoded)
		s = u.series[encoded]
	}
	if s == nil {
		s = &series{labels: readLabels(encoded), buckets: make([]uint64, len(durationBuckets)+1)}
		u.series[encoded] = s
	}
	return s
}

// withValidText mends labels that were cut within a character, or are of a span whose text was not repaired.
func withValidText(encoded string) string {
	labels := readLabels(encoded)
	for i, label := range labels {
		labels[i] = strings.ToValidUTF8(label, "")
	}
	return string(appendLabels(nil, &labels))
}

func overflowOf(encoded string) string {
	labels := readLabels(encoded)
	overflow := [labelCount]string{overflowLabel, overflowLabel, overflowLabel, overflowLabel, overflowLabel, overflowLabel}
	if operation := labels[labelOperation]; operation == "" || durations[operation] != nil {
		overflow[labelOperation] = operation
	}
	if labels[labelError] != "" {
		overflow[labelError] = otherError
	}
	return string(appendLabels(nil, &overflow))
}

// Observe adds what a span counts to the series of its labels. isUnmeasured says that it is not another call.
// agent must be empty if the labels have one.
func (u *Usage) Observe(labels, agent string, counted *span.Usage, length time.Duration, isUnmeasured bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.observe(labels, agent, counted, length, isUnmeasured)
}

func (u *Usage) observe(labels, agent string, counted *span.Usage, length time.Duration, isUnmeasured bool) {
	u.key = appendLabel(append(u.key[:0], labels...), labelAgent, agent)
	s := cmp.Or(u.later, u).find(view.String(u.key))
	s.tokens.AddAll(counted)
	s.usd += span.USD(counted.Get(span.Cost))
	if !isUnmeasured && s.labels[labelOperation] != "" {
		bucket, _ := slices.BinarySearch(durationBuckets, length.Seconds())
		s.buckets[bucket]++
		s.calls++
		s.seconds += length.Seconds()
	}
}

func describe(name, help string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labelNames[:], nil)
}

// By span.Counter, as far as the conventions have a metric for it.
var tokenCounters = []*prometheus.Desc{
	describe("gen_ai_client_inference_usage_input_tokens_total", "Input tokens, cache included, before sampling."),
	describe("gen_ai_client_inference_usage_output_tokens_total", "Output tokens, reasoning included, before sampling."),
	describe("gen_ai_client_inference_usage_cache_read_input_tokens_total", "Input tokens read from a cache, before sampling."),
	describe("gen_ai_client_inference_usage_cache_write_input_tokens_total", "Input tokens written to a cache, before sampling."),
	describe("gen_ai_client_inference_usage_reasoning_output_tokens_total", "Output tokens spent on reasoning, before sampling."),
}

var (
	costCounter       = describe("tracefixd_cost_usd_total", "Cost of the tokens whose price is known, before sampling.")
	inferenceDuration = describe("gen_ai_client_inference_duration_seconds", "Length of model calls, before sampling.")
	agentDuration     = describe("gen_ai_invoke_agent_duration_seconds", "Length of agent and workflow runs, before sampling.")
	otherDuration     = describe("gen_ai_client_operation_duration_seconds", "Length of other GenAI operations, before sampling.")
	durations         = map[string]*prometheus.Desc{
		"chat": inferenceDuration, "generate_content": inferenceDuration, "text_completion": inferenceDuration,
		"invoke_agent": agentDuration, "invoke_workflow": agentDuration,
		"execute_tool": describe("gen_ai_execute_tool_duration_seconds", "Length of tool calls, before sampling."),
		"embeddings":   describe("gen_ai_client_embeddings_duration_seconds", "Length of embedding calls, before sampling."),
	}
)

// Describe sends nothing: which metrics exist depends on the spans.
func (*Usage) Describe(chan<- *prometheus.Desc) {}

// Collect sends every series.
func (u *Usage) Collect(out chan<- prometheus.Metric) {
	for _, s := range u.snapshot() {
		for c, count := range s.tokens.All() {
			if int(c) < len(tokenCounters) {
				out <- prometheus.MustNewConstMetric(tokenCounters[c], prometheus.CounterValue, float64(count), s.labels[:]...)
			}
		}
		if s.tokens.Has(span.Cost) {
			out <- prometheus.MustNewConstMetric(costCounter, prometheus.CounterValue, s.usd, s.labels[:]...)
		}
		if s.calls == 0 {
			continue
		}
		upTo, sum := map[float64]uint64{}, uint64(0)
		for i, bound := range durationBuckets {
			sum += s.buckets[i]
			upTo[bound] = sum
		}
		out <- prometheus.MustNewConstHistogram(cmp.Or(durations[s.labels[labelOperation]], otherDuration), s.calls, s.seconds, upTo, s.labels[:]...)
	}
}

func (u *Usage) snapshot() []series {
	u.mu.Lock()
	defer u.mu.Unlock()
	all := make([]series, 0, len(u.series))
	for _, s := range u.series {
		all = append(all, *s)
		all[len(all)-1].buckets = slices.Clone(s.buckets)
	}
	return all
}

// Model is the usage of one model.
type Model struct {
	Provider, Name  string
	Calls, Failures int64
	Tokens          span.Usage
	USD             float64
}

// LacksPrice reports whether the model has used tokens, and none had a cost.
func (m *Model) LacksPrice() bool { return m.Tokens.Reported != 0 && !m.Tokens.Has(span.Cost) }

// Models returns usage by model, the most input tokens first.
func (u *Usage) Models() []*Model {
	models := map[[2]string]*Model{}
	for _, s := range u.snapshot() {
		isCall := durations[s.labels[labelOperation]] == inferenceDuration || s.labels[labelOperation] == "embeddings"
		if !isCall && s.tokens.Reported == 0 {
			continue
		}
		key := [2]string{s.labels[labelProvider], s.labels[labelModel]}
		if models[key] == nil {
			models[key] = &Model{Provider: key[0], Name: key[1]}
		}
		m := models[key]
		m.Tokens.AddAll(&s.tokens)
		m.USD += s.usd
		if isCall {
			m.Calls += int64(s.calls)
		}
		if isCall && s.labels[labelError] != "" {
			m.Failures += int64(s.calls)
		}
	}
	return slices.SortedFunc(maps.Values(models), func(a, b *Model) int {
		return cmp.Or(cmp.Compare(b.Tokens.Get(span.Input), a.Tokens.Get(span.Input)), cmp.Compare(a.Name, b.Name))
	})
}
