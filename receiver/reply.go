package receiver

import (
	"math"
	"strconv"

	"github.com/go-faster/jx"
	"google.golang.org/protobuf/encoding/protowire"

	"tracefixd/receiver/decode"
)

func (x *exchange) reply(status int, contentType string, body []byte) {
	header := x.w.Header()
	header.Set("Content-Type", contentType)
	header.Set("Content-Length", strconv.Itoa(len(body)))
	x.w.WriteHeader(status)
	_, _ = x.w.Write(body) // a sender that has gone will send again
}

// replyRefusal sends a google.rpc.Status in the request's encoding.
func (x *exchange) replyRefusal(r *refusal) {
	if r.retryAfter > 0 {
		x.w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(r.retryAfter.Seconds()))))
	}
	if x.encoding == decode.OTLPProto {
		x.reply(r.http, protoType, numberAndText(uint64(r.grpc), r.message))
		return
	}
	var e jx.Encoder
	e.Obj(func(e *jx.Encoder) {
		e.Field("code", func(e *jx.Encoder) { e.UInt32(uint32(r.grpc)) })
		e.Field("message", func(e *jx.Encoder) { e.StrEscape(r.message) })
	})
	x.reply(r.http, jsonType, append(e.Bytes(), '\n'))
}

// protoResponse encodes an Export...ServiceResponse, which has the same fields for every signal.
func protoResponse(outcome decode.Outcome) []byte {
	if outcome.Rejected == 0 {
		return nil
	}
	partialSuccess := numberAndText(uint64(outcome.Rejected), outcome.Message())
	return protowire.AppendBytes(protowire.AppendTag(nil, 1, protowire.BytesType), partialSuccess)
}

// numberAndText encodes a Status or an Export...PartialSuccess, which have the same two fields.
func numberAndText(number uint64, text string) []byte {
	message := protowire.AppendVarint(protowire.AppendTag(nil, 1, protowire.VarintType), number)
	return protowire.AppendString(protowire.AppendTag(message, 2, protowire.BytesType), text)
}

// jsonResponse encodes the Export...ServiceResponse of service.
func jsonResponse(service *otlpService, outcome decode.Outcome) []byte {
	if outcome.Rejected == 0 {
		return []byte("{}")
	}
	var e jx.Encoder
	e.Obj(func(e *jx.Encoder) {
		e.FieldStart("partialSuccess")
		e.Obj(func(e *jx.Encoder) {
			e.Field(service.rejectedKey, func(e *jx.Encoder) { e.Str(strconv.Itoa(outcome.Rejected)) })
			e.Field("errorMessage", func(e *jx.Encoder) { e.StrEscape(outcome.Message()) })
		})
	})
	return e.Bytes()
}

func eventsResponse(outcome decode.Outcome) []byte {
	var e jx.Encoder
	e.Obj(func(e *jx.Encoder) {
		e.Field("accepted", func(e *jx.Encoder) { e.Int(outcome.Accepted) })
		e.Field("rejected", func(e *jx.Encoder) { e.Int(outcome.Rejected) })
		if outcome.Rejected > 0 {
			e.Field("message", func(e *jx.Encoder) { e.StrEscape(outcome.Message()) })
		}
	})
	return append(e.Bytes(), '\n')
}
