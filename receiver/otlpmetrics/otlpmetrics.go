// Package otlpmetrics decodes OTLP metrics with pdata, within limits that pdata does not have.
package otlpmetrics

import (
	"context"
	"errors"

	"github.com/go-faster/jx"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"golang.org/x/sync/semaphore"

	"tracefixd/receiver/decode"
	"tracefixd/span"
	"tracefixd/span/view"
)

// Sink is a decode.Sink that takes metrics too.
type Sink interface {
	// Metrics may change metrics, and keeps nothing of them.
	Metrics(metrics pmetric.Metrics)
}

// The two encodings.
var (
	JSON = decode.Format{
		Name: "otlp-metrics", Signal: span.Metrics, Encoding: decode.OTLPJSON, Decode: decodeJSON, Recognizes: recognizes,
	}
	Proto = decode.Format{Name: "otlp-metrics-proto", Signal: span.Metrics, Encoding: decode.OTLPProto, Decode: decodeProto}
)

// pdata's own errors quote the body.
var errMalformed = errors.New("the body is not one request of OTLP metrics")

func recognizes(record decode.Record) bool {
	return decode.Field(record, "resourceMetrics").Exists()
}

func decodeJSON(body []byte, options decode.Options, sink decode.Sink) error {
	body = decode.Text(body)
	size := measure{maxDepth: options.MaxDepth}
	if err := size.json(body); err != nil {
		return err
	}
	if !jx.Valid(body) {
		return errMalformed
	}
	hasList, hasOther := false, false
	err := jx.DecodeBytes(body).ObjBytes(func(d *jx.Decoder, key []byte) error {
		isList := view.String(key) == "resourceMetrics" || view.String(key) == "resource_metrics"
		hasList, hasOther = hasList || isList, hasOther || !isList
		return d.Skip()
	})
	if err != nil || hasOther && !hasList {
		return decode.ErrOtherFormat
	}
	return deliver(body, &pmetric.JSONUnmarshaler{}, size.weight, sink)
}

func decodeProto(body []byte, options decode.Options, sink decode.Sink) error {
	size := measure{maxDepth: options.MaxDepth}
	if err := size.proto(body, request, 1); err != nil {
		return err
	}
	if len(body) > 0 && size.weight == 0 { // only fields that a request does not have
		return errMalformed
	}
	return deliver(body, &pmetric.ProtoUnmarshaler{}, size.weight, sink)
}

// decoding bounds what all requests together take in pdata's form.
var decoding = semaphore.NewWeighted(maxWeight)

func deliver(body []byte, unmarshaler pmetric.Unmarshaler, weight int64, sink decode.Sink) error {
	metricsSink, takesMetrics := sink.(Sink)
	if !takesMetrics {
		return decode.ErrOtherFormat
	}
	_ = decoding.Acquire(context.Background(), weight) // it fails only with its context
	defer decoding.Release(weight)
	metrics, err := unmarshaler.UnmarshalMetrics(body)
	if err != nil {
		return errMalformed
	}
	metricsSink.Metrics(metrics)
	return nil
}
