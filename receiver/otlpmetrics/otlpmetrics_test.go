package otlpmetrics

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"go.opentelemetry.io/collector/pdata/pmetric"
	"google.golang.org/protobuf/encoding/protowire"

	"tracefixd/receiver/decode"
	"tracefixd/receiver/decode/decodetest"
)

type counter struct {
	decodetest.Discard
	points int
}

func (c *counter) Metrics(metrics pmetric.Metrics) { c.points += metrics.DataPointCount() }

// nest puts content into a field of each number, the outermost first.
func nest(content []byte, numbers ...protowire.Number) []byte {
	if len(numbers) == 0 {
		return content
	}
	return protowire.AppendBytes(protowire.AppendTag(nil, numbers[0], protowire.BytesType), nest(content, numbers[1:]...))
}

const onePoint = `{"resourceMetrics":[{"scopeMetrics":[{"metrics":[{"name":"a\"{","gauge":{"dataPoints":[{"asInt":"1"}]}}]}]}]}`

func TestWhatIsRead(t *testing.T) {
	for _, c := range []struct {
		format decode.Format
		body   string
		points int
	}{
		{JSON, onePoint, 1},
		{JSON, "\uFEFF" + strings.ReplaceAll(onePoint, ",", ",\r\n") + "\r\n", 1},
		{JSON, "{}", 0},
		{Proto, "", 0},
		{Proto, string(nest(bytes.Repeat(nest(nil, 1), 1000), 1, 2, 2, 5)), 1000},
	} {
		var sink counter
		if err := c.format.Decode([]byte(c.body), decodetest.Options(), &sink); err != nil || sink.points != c.points {
			t.Errorf("%.40q: %d points, %v", c.body, sink.points, err)
		}
	}
}

func TestWhatIsRefused(t *testing.T) {
	deep := []protowire.Number{1, 1, 1, 2}
	for range 100 {
		deep = append(deep, 5, 1)
	}
	for name, c := range map[string]struct {
		format  decode.Format
		body    string
		isLimit bool
	}{
		"traces":        {JSON, `{"resourceSpans":[]}`, false},
		"two requests":  {JSON, onePoint + onePoint, false},
		"a wrong type":  {JSON, `{"resourceMetrics":"CANARY"}`, false},
		"text":          {Proto, "CANARY", false},
		"other fields":  {Proto, string(nest(nil, 9)), false},
		"deep JSON":     {JSON, `{"resourceMetrics":` + strings.Repeat("[", 1e6), true},
		"many objects":  {JSON, `{"resourceMetrics":[` + strings.Repeat("{},", maxObjects) + `{}]}`, true},
		"deep protobuf": {Proto, string(nest(nil, deep...)), true},
		"many points":   {Proto, string(nest(bytes.Repeat(nest(nil, 1), maxObjects), 1, 2, 2, 10)), true},
		"many buckets":  {Proto, string(nest(make([]byte, maxWeight), 1, 2, 2, 10, 1, 8, 2)), true},
	} {
		err := c.format.Decode([]byte(c.body), decodetest.Options(), &counter{})
		if _, isLimit := errors.AsType[*decode.LimitError](err); err == nil || isLimit != c.isLimit || strings.Contains(err.Error(), "CANARY") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(onePoint))
	f.Add(nest(nest(nil, 1), 1, 2, 2, 9))
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, format := range []decode.Format{JSON, Proto} {
			var sink counter
			if err := format.Decode(body, decodetest.Options(), &sink); err != nil && sink.points > 0 {
				t.Errorf("%d points, and %v", sink.points, err)
			}
		}
	})
}
