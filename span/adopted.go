package span

import (
	"slices"
	"strconv"
	"strings"

	"tracefixd/span/tagged"
)

// EventRemovedFailure stands for a failed span that a rule spliced, on its nearest kept ancestor.
const EventRemovedFailure = "tracefix.removed_failure"

// maxRemovedFailures is how many such events a span gets. With more, KeyRemovedFailures has their number.
const maxRemovedFailures = 5

// IsMessage reports whether the event stands for a span of TypeMessage.
func (e *Event) IsMessage() bool { return strings.HasPrefix(e.Name, "message.") }

func isRemovedFailure(e Event) bool { return e.Name == EventRemovedFailure }

// Failed also holds for an outgoing call that got an error, but whose instrumentation set no status.
func (s *Span) Failed() bool {
	return s.Status == StatusError || s.Type == TypeHTTP && s.Status == StatusUnset && s.httpStatus() >= 400
}

func (s *Span) httpStatus() int64 {
	keys := []string{keyHTTPStatus, "http.status_code", "status"} // the last is Micrometer's
	if s.Type != TypeHTTP {
		keys = keys[:2]
	}
	for _, key := range keys {
		if v := s.Attrs.Get(key); v != nil && v.Kind == IntValue {
			return v.Int()
		} else if v != nil {
			code, _ := strconv.ParseInt(v.Str, 10, 16) // 0 is no status
			return code
		}
	}
	return 0
}

const keyHTTPStatus = "http.response.status_code"

// Adopted is what spliced spans leave to an ancestor: their messages, and a record of their failures.
type Adopted struct {
	Events []Event
	// Failures counts all the failures, of which only the first few have an event.
	Failures int
	// Size estimates the bytes that the events take.
	Size int
}

// AdoptFrom takes over a copy of what a spliced span leaves.
func (a *Adopted) AdoptFrom(spliced Borrowed) {
	var s Span
	s.Decode(spliced.Own().Record)
	left := Adopted{Failures: s.removedFailures()}
	left.Events = slices.DeleteFunc(s.Events, func(e Event) bool { return !e.IsMessage() && !isRemovedFailure(e) })
	if s.Failed() {
		left.Events = append(left.Events, s.failureEvent())
		left.Failures++
	}
	a.Add(&left)
}

// removedFailures counts the failures that s took over in an earlier pass through tracefixd.
func (s *Span) removedFailures() (count int) {
	for _, e := range s.Events {
		if isRemovedFailure(e) {
			count++
		}
	}
	if stated := s.Attrs.Get(KeyRemovedFailures); stated != nil && stated.Kind == IntValue {
		count = max(count, int(stated.Int()))
	}
	return count
}

func (s *Span) failureEvent() Event {
	e := Event{Time: s.End, Name: EventRemovedFailure}
	e.Attrs.AddStr(KeyType, s.Type.String())
	e.Attrs.AddStr("error.type", strings.Clone(s.Attrs.Str("error.type")))
	e.Attrs.AddStr(KeyErrorCause, strings.Clone(s.Attrs.Str(KeyErrorCause)))
	if code := s.httpStatus(); code > 0 {
		e.Attrs.Add(keyHTTPStatus, Int(code))
	}
	return e
}

// Add takes over all of other.
func (a *Adopted) Add(other *Adopted) {
	room := maxRemovedFailures - a.Failures
	for _, e := range other.Events {
		if isRemovedFailure(e) {
			room--
		}
		if room >= 0 || !isRemovedFailure(e) {
			a.addEvent(e)
		}
	}
	a.Failures += other.Failures
}

func (a *Adopted) addEvent(e Event) {
	const eventSize = 64
	a.Events, a.Size = append(a.Events, e), a.Size+eventSize+e.Attrs.Size()
}

// The fields of Adopted, beside its events, which have their number in a Span message.
const adoptedFailures = 1

// Append encodes a as a field.
func (a *Adopted) Append(b []byte, number tagged.Number) []byte {
	b, start := tagged.Begin(b, number)
	b = tagged.Uint(b, adoptedFailures, a.Failures)
	b = appendEvents(b, a.Events)
	return tagged.End(b, start)
}

// Read replaces a with a copy of the content of the field that Append wrote.
func (a *Adopted) Read(message string) {
	*a = Adopted{}
	for r := tagged.Read(strings.Clone(message)); r.Next(); {
		switch r.Number() {
		case adoptedFailures:
			a.Failures = int(r.Uint())
		case spanEvents:
			a.addEvent(readEvent(r.Text()))
		}
	}
}
