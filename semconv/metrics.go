package semconv

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base32"
	"iter"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pmetric"

	"tracefixd/semconv/content"
	"tracefixd/span"
)

// KeySeries stands for the attributes of a series that the content policy has removed or changed.
const KeySeries = span.OwnPrefix + "series"

// MapMetrics applies the content policy to metrics, in place, and removes those without data points.
// Attributes that it changes get a hash of what they were, under key, so that two series never become one.
func (m *Mapper) MapMetrics(metrics pmetric.Metrics, key []byte, scratch *Scratch) {
	c := metricsCleaner{m, key, scratch}
	for _, resource := range metrics.ResourceMetrics().All() {
		origin := span.Origin{Resource: readAttrs(resource.Resource().Attributes()), ResourceSchema: resource.SchemaUrl()}
		origin.Tidy()
		m.MapOrigin(&origin)
		c.replace(resource.Resource().Attributes(), origin.Resource)
		resource.SetSchemaUrl(origin.ResourceSchema)
		for _, scope := range resource.ScopeMetrics().All() {
			c.cleanScope(scope)
		}
	}
}

type metricsCleaner struct {
	*Mapper
	key     []byte
	scratch *Scratch
}

func (c *metricsCleaner) cleanScope(metrics pmetric.ScopeMetrics) {
	scope := metrics.Scope()
	origin := span.Origin{
		Scope: scope.Name(), ScopeVersion: scope.Version(), ScopeAttrs: readAttrs(scope.Attributes()), ScopeSchema: metrics.SchemaUrl(),
	}
	origin.Tidy()
	c.MapOrigin(&origin)
	scope.SetName(origin.Scope)
	scope.SetVersion(origin.ScopeVersion)
	c.replace(scope.Attributes(), origin.ScopeAttrs)
	metrics.SetSchemaUrl(origin.ScopeSchema)

	metrics.Metrics().RemoveIf(func(metric pmetric.Metric) (isEmpty bool) {
		metric.SetName(c.cleanText(metric.Name()))
		metric.SetDescription(c.cleanText(metric.Description()))
		metric.SetUnit(c.cleanText(metric.Unit()))
		c.cleanInPlace(metric.Metadata(), &origin)
		isEmpty = true
		for attrs, exemplars := range pointsOf(metric) {
			isEmpty = false
			c.replace(attrs, c.clean(attrs, &origin))
			for _, exemplar := range exemplars.All() {
				c.cleanInPlace(exemplar.FilteredAttributes(), &origin)
			}
		}
		return isEmpty
	})
}

func (c *metricsCleaner) cleanText(text string) string {
	return c.policy.MaskLabel(strings.ToValidUTF8(text, "\uFFFD"))
}

// clean returns the attributes as the policy leaves them.
func (c *metricsCleaner) clean(attributes pcommon.Map, origin *span.Origin) span.Attrs {
	attrs := readAttrs(attributes)
	attrs.Tidy()
	r := c.readAsSpan("", attrs, origin, c.scratch)
	r.stripList(&attrs, elsewhere)
	for i := range attrs {
		r.shorten(&attrs[i].Value)
	}
	attrs.Tidy()
	return attrs
}

// cleanInPlace is for attributes that identify no series.
func (c *metricsCleaner) cleanInPlace(attributes pcommon.Map, origin *span.Origin) {
	if cleaned := c.clean(attributes, origin); !cleaned.Equal(readAttrs(attributes)) {
		putAttrs(attributes, cleaned)
	}
}

// replace gives attributes that identify a series their cleaned form.
func (c *metricsCleaner) replace(attributes pcommon.Map, cleaned span.Attrs) {
	original := readAttrs(attributes)
	if cleaned.Equal(original) {
		return
	}
	slices.SortStableFunc(original, func(a, b span.Attr) int { return strings.Compare(a.Key, b.Key) })
	hash := hmac.New(sha256.New, c.key)
	hash.Write([]byte(content.Spelled(span.Map(original))))
	const hashBytes = 10
	cleaned.Set(KeySeries, span.Str(strings.ToLower(base32.StdEncoding.EncodeToString(hash.Sum(nil)[:hashBytes]))))
	putAttrs(attributes, cleaned)
}

// pointsOf yields the attributes and the exemplars of each data point.
func pointsOf(metric pmetric.Metric) iter.Seq2[pcommon.Map, pmetric.ExemplarSlice] {
	switch metric.Type() {
	case pmetric.MetricTypeGauge:
		return withExemplars(metric.Gauge().DataPoints().All())
	case pmetric.MetricTypeSum:
		return withExemplars(metric.Sum().DataPoints().All())
	case pmetric.MetricTypeHistogram:
		return withExemplars(metric.Histogram().DataPoints().All())
	case pmetric.MetricTypeExponentialHistogram:
		return withExemplars(metric.ExponentialHistogram().DataPoints().All())
	case pmetric.MetricTypeSummary:
		return withExemplars(metric.Summary().DataPoints().All())
	default:
		return func(func(pcommon.Map, pmetric.ExemplarSlice) bool) {}
	}
}

var noExemplars = pmetric.NewExemplarSlice()

func withExemplars[P interface{ Attributes() pcommon.Map }](points iter.Seq2[int, P]) iter.Seq2[pcommon.Map, pmetric.ExemplarSlice] {
	return func(yield func(pcommon.Map, pmetric.ExemplarSlice) bool) {
		for _, point := range points {
			exemplars := noExemplars
			if sampled, ok := any(point).(interface{ Exemplars() pmetric.ExemplarSlice }); ok {
				exemplars = sampled.Exemplars()
			}
			if !yield(point.Attributes(), exemplars) {
				return
			}
		}
	}
}
