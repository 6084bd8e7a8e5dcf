package migrate

import (
	"maps"
	"slices"

	"tracefixd/span"
)

// partsBySerial is the parts and memos that wait for their Menders. Serial numbers rise in order of arrival.
type partsBySerial map[uint64]storedSpan

// replay applies a section: the latest serial number, those of the parts that have left, and the parts that have come.
func (p partsBySerial) replay(section string, origins *origins) error {
	r := newReader(section)
	r.Uint()
	for range r.count() {
		delete(p, r.Uint())
	}
	list := spanList{origins: origins}
	var s span.Span
	for r.More() {
		serial, stored := r.Uint(), list.next(r)
		if decodeSpan(stored.body, &s) != nil || s.Part == nil {
			return errMalformed
		}
		p[serial] = stored.clone()
	}
	return r.err()
}

// byTrace empties p, and returns each trace's parts in order of arrival.
func (p partsBySerial) byTrace() map[span.TraceID][]storedSpan {
	traces := map[span.TraceID][]storedSpan{}
	for _, serial := range slices.Sorted(maps.Keys(p)) {
		id := newReader(p[serial].body).traceID()
		traces[id] = append(traces[id], p[serial])
	}
	clear(p)
	return traces
}

// convert returns a span, a fragment or a memo in format 2, and as it was decoded. It must have been decoded before.
func convert(stored storedSpan) (span.Packed, *span.Span) {
	s := new(span.Span)
	_ = decodeSpan(stored.body, s)
	return pack(s, stored.origin), s
}

func pack(s *span.Span, o *origin) span.Packed {
	if s.Part != nil && s.Part.Fragment {
		if kind, facts := memoOf(s); kind != "" {
			memo := span.Memo{
				TraceID: s.TraceID, TraceText: s.TraceText, Kind: kind, Facts: facts,
				Mender: s.Part.Mender, Group: s.Part.Group, Wait: s.Part.Wait, Trigger: s.Part.Trigger,
			}
			return memo.Pack()
		}
	}
	return span.Packed{Origin: o.packed, Record: string(s.Append(nil))}
}

// memoOf returns the kind and the facts that a memo of format 1 has now. It returns no kind for
// those that are fragments now: llm-sdk's messages, and the trace item of OpenAI Agents.
func memoOf(s *span.Span) (kind string, facts span.Attrs) {
	hints := s.Part.Hints
	facts = slices.Clone(hints)
	id, start, end := span.Bytes(string(s.ID[:])), span.Int(int64(s.Start)), span.Int(int64(s.End))
	switch {
	case s.Part.Mender == "activity-frames":
		facts.Add("id", id)
		facts.Add("time", end)
		facts.Add("result", span.Bool(hints.Get("length") != nil))
		return "frame", facts
	case s.Part.Mender != "llm-sdk":
		return "", nil
	case hints.Get("withdrawn") != nil:
		return "withdrawal", facts
	case s.Type == span.TypeMessage:
		return "", nil
	case s.Type == span.TypeOther:
		facts.Add("id", id)
		facts.Add("since", start)
		return "running", facts
	}
	facts.Add("id", id)
	facts.Add("parent_id", span.Bytes(string(s.Parent[:])))
	facts.Add("elsewhere", span.Bool(s.ParentElsewhere))
	facts.Add("type", span.Int(int64(s.Type)))
	facts.Add("start", start)
	facts.Add("end", end)
	return "sent", facts
}
