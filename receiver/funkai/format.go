// Package funkai turns what a @funkai/agents flow leaves behind into one trace
// a run: its result, its hook events and its usage records, bare or in an envelope.
package funkai

import (
	"cmp"
	"errors"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

const (
	formatName = "funkai"
	scope      = "@funkai/agents"
)

// Format reads results, hook lines, usage records and envelopes, in any mixture and in any number of requests.
var Format = decode.Format{Name: formatName, Decode: decodeRuns, Recognizes: recognizes, Mend: mend}

var errStream = errors.New("funkai's stream parts have no times; send the flow's result or its hook events")

func recognizes(value decode.Record) bool {
	var f fields
	f.read(value)
	return f.kind() != unknownRecord
}

func decodeRuns(text []byte, options decode.Options, sink decode.Sink) error {
	origin := span.NewOrigin(options.ServiceOr(formatName), scope)
	b := body{writer: writer{sink: sink, origin: origin}, options: options, copies: copyCounter{}}
	err := decode.Records(text, options, sink, b.read)
	if err != nil || !b.understood {
		return cmp.Or(err, b.refusal)
	}
	if b.entries != nil {
		b.records = append(b.records, b.entries)
	}
	b.writeOrHold(b.records)
	return nil
}
