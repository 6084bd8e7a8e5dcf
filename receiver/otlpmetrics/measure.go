package otlpmetrics

import (
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"

	"tracefixd/receiver/decode"
)

// In pdata an object, such as a data point or an attribute, takes some 100 bytes however short it was, and a number 8.
const (
	objectWeight, numberWeight = 8, 1
	maxObjects                 = 500_000
	maxWeight                  = maxObjects * objectWeight
)

// measure weighs a request before pdata reads it.
type measure struct {
	maxDepth int
	weight   int64
}

func (m *measure) add(weight int64, depth int) error {
	m.weight += weight
	switch {
	case m.weight > maxWeight:
		return &decode.LimitError{Setting: "the limit on one request of metrics", Limit: strconv.Itoa(maxObjects) + " objects"}
	case depth > m.maxDepth:
		return decode.DepthError(decode.Options{MaxDepth: m.maxDepth})
	}
	return nil
}

func (m *measure) json(body []byte) (err error) {
	depth, inString := 0, false
	for i := 0; i < len(body) && err == nil; i++ {
		switch c := body[i]; {
		case c == '"':
			inString = !inString
		case inString && c == '\\':
			i++
		case inString:
		case c == '{':
			depth++
			err = m.add(objectWeight, depth)
		case c == '[':
			depth++
			err = m.add(0, depth)
		case c == '}' || c == ']':
			depth--
		case c == ',':
			err = m.add(numberWeight, depth)
		}
	}
	return err
}

// message is one of the messages in opentelemetry/proto/metrics/v1/metrics.proto.
type message uint8

const (
	request message = iota + 1
	resourceMetrics
	resource
	scopeMetrics
	scope
	metric
	numbers
	numberPoint
	histogram
	histogramPoint
	exponential
	exponentialPoint
	buckets
	summary
	summaryPoint
	exemplar
	keyValue
	anyValue
	array
	keyValues
	entityRef
	flat    // any message without lists
	varints // not a message, but packed numbers
)

// nested has the fields of each message that are messages themselves.
var nested = [varints]map[protowire.Number]message{
	request:          {1: resourceMetrics},
	resourceMetrics:  {1: resource, 2: scopeMetrics, 1000: scopeMetrics},
	resource:         {1: keyValue, 3: entityRef},
	scopeMetrics:     {1: scope, 2: metric},
	scope:            {3: keyValue},
	metric:           {5: numbers, 7: numbers, 9: histogram, 10: exponential, 11: summary, 12: keyValue},
	numbers:          {1: numberPoint},
	numberPoint:      {5: exemplar, 7: keyValue},
	histogram:        {1: histogramPoint},
	histogramPoint:   {8: exemplar, 9: keyValue},
	exponential:      {1: exponentialPoint},
	exponentialPoint: {1: keyValue, 8: buckets, 9: buckets, 11: exemplar},
	buckets:          {2: varints},
	summary:          {1: summaryPoint},
	summaryPoint:     {6: flat, 7: keyValue},
	exemplar:         {7: keyValue},
	keyValue:         {2: anyValue},
	anyValue:         {5: array, 6: keyValues},
	array:            {1: anyValue},
	keyValues:        {1: keyValue},
	entityRef:        {3: varints, 4: varints},
}

func (m *measure) proto(data []byte, kind message, depth int) (err error) {
	for len(data) > 0 && err == nil {
		number, wireType, size := protowire.ConsumeField(data)
		if size < 0 || wireType == protowire.StartGroupType {
			return errMalformed
		}
		_, _, tagSize := protowire.ConsumeTag(data)
		content, _ := protowire.ConsumeBytes(data[tagSize:size]) // pdata refuses another wire type
		data = data[size:]
		switch inner := nested[kind][number]; inner {
		case 0:
		case varints:
			err = m.add(int64(size)*numberWeight, depth)
		default:
			err = m.add(objectWeight, depth+1)
			if err == nil {
				err = m.proto(content, inner, depth+1)
			}
		}
	}
	return err
}
