// Package decode has what the input formats share: the contract between a
// decoder and the pipeline, and tolerant readers for JSON, ids and times.
package decode

import (
	"errors"
	"fmt"

	"tracefixd/span"
)

// Sink takes what a decoder finds.
type Sink interface {
	// Span takes one span. It may change s, and keeps nothing of it but s.Origin, which it may read until the
	// decoder has returned. An origin does not change once it is given, unless it is marked Unfinished.
	// It makes s valid with span.Tidy, and rejects it under its position if it cannot.
	// position counts from 1 in the unit that Reject is given. It is 0 for a fragment that is only
	// a piece of a record, which the reply to the sender should not count.
	Span(position int, s *span.Span)
	// Memo takes a note for a Mender, and keeps nothing of m.
	Memo(m *span.Memo)
	// Filter applies the content policy to s in place, and keeps nothing of it. It is for content that must wait.
	Filter(s *span.Span)
	Rejecter
}

// LogSink is a Sink that takes log records too.
type LogSink interface {
	// Log may change record, and keeps nothing of it but its Origin, as Span does.
	// isUsed says that the Sink has been given whatever spans can be made of it.
	Log(position int, record *span.LogRecord, isUsed bool)
}

// Rejecter takes the records that fail alone.
type Rejecter interface {
	// Reject reports a record that cannot become a span. The reason must not quote the record.
	Reject(position int, reason string)
}

// Options are what a request says beside its body.
type Options struct {
	// Service names the service for formats that have no resource. It may be empty.
	Service string
	// Updated is the id of the record that the body updates, where the request's path names one.
	Updated string
	// MaxDepth limits the nesting of a body, and MaxAttributes the attributes,
	// events, links and nested values of one span.
	MaxDepth, MaxAttributes int
	// AnySignal has an OTLP format read both traces and logs, since a file has no route that tells which it holds.
	AnySignal bool
}

// ServiceOr returns the service's name, or fallback if the request gave none.
func (o Options) ServiceOr(fallback string) string {
	if o.Service == "" {
		return fallback
	}
	return o.Service
}

// Func decodes one body. An error means that the body as a whole was not
// understood, and voids everything given to the sink. It must not quote the body.
type Func func(body []byte, options Options, sink Sink) error

// Encoding is one of OTLP's encodings.
type Encoding uint8

// The encodings. A producer's own format is NotOTLP.
const (
	NotOTLP Encoding = iota
	OTLPJSON
	OTLPProto
)

// Format is one kind of input.
type Format struct {
	// Name is the format's name in routes and on the command line.
	Name string
	// Signal and Encoding say which of OTLP's routes and services this format reads, if any.
	Signal   span.Signal
	Encoding Encoding
	Decode   Func
	// Recognizes reports whether a JSON record looks like this format's. It
	// tells a file's format, and a sender which route it meant.
	Recognizes func(record Record) bool
	// Mend completes the spans whose Part.Mender is Name. It may be nil.
	Mend span.Mender
}

// ErrOtherFormat is returned, possibly wrapped, for a well-formed body in which no record is of the decoder's format.
var ErrOtherFormat = errors.New("the body holds no record of this format")

// LimitError refuses input past a limit, and names the setting that raises it.
type LimitError struct {
	Setting string
	Limit   string
}

func (e *LimitError) Error() string {
	return fmt.Sprintf("the input exceeds %s (%s)", e.Setting, e.Limit)
}
