package frames

import (
	"cmp"
	"slices"
	"strings"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

const (
	// hintLength marks a result, and holds its durationMs in nanoseconds or noLength.
	hintLength       = "length"
	noLength   int64 = -1
	// hintAnonymous marks a frame that does not give the call's span id, so that its own id is made up.
	hintAnonymous = "anonymous"
	// hintAlone marks the memo of a frame that was sent without its other half.
	hintAlone = "alone"
)

func isResult(s *span.Span) bool { return s.Part.Hints.Get(hintLength) != nil }

func isAnonymous(s *span.Span) bool { return s.Part.Hints.Get(hintAnonymous) != nil }

// join is the Mender. A group has the frames of one requestId and toolCallId,
// which is one call unless the model used the id again. Every frame that is
// used up leaves a memo, by which its repeats are known.
func join(parts []*span.Span) (ready, waiting []*span.Span) {
	calls, results, waiting := distinct(parts)
	pair := func(call, result *span.Span) {
		waiting = leaveMemo(leaveMemo(waiting, call, false), result, false)
		if !call.Part.Memo && !result.Part.Memo {
			ready = append(ready, merge(call, result))
		}
	}
	calls, results = pairByID(calls, results, pair)
	for _, s := range pairByTime(calls, results, pair) {
		switch {
		case s.Part.Memo:
		case !s.Part.Due:
			waiting = append(waiting, s)
		default:
			waiting = leaveMemo(waiting, s, true)
			ready = append(ready, alone(s))
		}
	}
	return ready, waiting
}

// distinct drops repeats. It returns the frames that lack their other half, be they sent or not, and all memos.
func distinct(parts []*span.Span) (calls, results, memos []*span.Span) {
	type identity struct {
		id     span.ID
		result bool
	}
	seen := map[identity]bool{}
	for _, wantMemo := range [...]bool{true, false} {
		for _, s := range parts {
			key := identity{s.ID, isResult(s)}
			if s.Part.Memo != wantMemo || seen[key] {
				continue
			}
			seen[key] = true
			if s.Part.Memo {
				memos = append(memos, s)
			}
			switch {
			case s.Part.Memo && s.Part.Hints.Get(hintAlone) == nil:
			case key.result:
				results = append(results, s)
			default:
				calls = append(calls, s)
			}
		}
	}
	return calls, results, memos
}

// pairByID pairs on parentSpanId, and returns the rest.
func pairByID(calls, results []*span.Span, pair func(call, result *span.Span)) (restCalls, restResults []*span.Span) {
	unpaired := map[span.ID]*span.Span{}
	for _, call := range calls {
		unpaired[call.ID] = call
	}
	results = slices.DeleteFunc(results, func(result *span.Span) bool {
		call := unpaired[result.ID]
		if call != nil {
			delete(unpaired, result.ID)
			pair(call, result)
		}
		return call != nil
	})
	return slices.DeleteFunc(calls, func(call *span.Span) bool { return unpaired[call.ID] == nil }), results
}

// pairByTime gives a result the latest call before it where one of the two lacks the span id, and returns the rest.
func pairByTime(calls, results []*span.Span, pair func(call, result *span.Span)) (rest []*span.Span) {
	frames := slices.Concat(calls, results)
	slices.SortStableFunc(frames, func(a, b *span.Span) int { return cmp.Compare(a.End, b.End) })
	for _, s := range frames {
		if last := len(rest) - 1; last >= 0 && isResult(s) && !isResult(rest[last]) && (isAnonymous(s) || isAnonymous(rest[last])) {
			pair(rest[last], s)
			rest = rest[:last]
		} else {
			rest = append(rest, s)
		}
	}
	return rest
}

func leaveMemo(memos []*span.Span, s *span.Span, alone bool) []*span.Span {
	if s.Part.Memo {
		return memos
	}
	part := &span.Part{Mender: name, Group: s.Part.Group, Wait: span.WaitRemember, Memo: true, Hints: slices.Clone(s.Part.Hints)}
	if alone {
		part.Hints.Add(hintAlone, span.Bool(true))
	}
	return append(memos, &span.Span{Origin: s.Origin, TraceID: s.TraceID, ID: s.ID, Start: s.Start, End: s.End, Part: part})
}

// merge completes call with its result, and returns it.
func merge(call, result *span.Span) *span.Span {
	call.End = result.End
	if length := result.Part.Hints.Get(hintLength).Int(); length != noLength {
		call.End = call.Start + uint64(length)
	}
	if call.End < call.Start {
		call.End = call.Start
		call.Repairs |= span.RepairEndTime
	}
	if isAnonymous(call) {
		call.ID = result.ID
	}
	call.Status, call.StatusMessage = result.Status, result.StatusMessage
	call.Repairs |= result.Repairs
	call.Attrs = union(call.Attrs, result.Attrs)
	for _, event := range result.Events {
		if at := slices.IndexFunc(call.Events, func(e span.Event) bool { return e.Name == event.Name }); at >= 0 {
			call.Events[at].Attrs = union(call.Events[at].Attrs, event.Attrs)
		} else {
			event.Time = call.End
			call.Events = append(call.Events, event)
		}
	}
	return call
}

// strippedPrefix starts the attributes that say how much content a frame lost.
const strippedPrefix = span.OwnPrefix + "stripped."

// union adds the attributes that attrs lacks, and sums what was stripped.
func union(attrs, more span.Attrs) span.Attrs {
	for _, attr := range more {
		if old := attrs.Get(attr.Key); old == nil {
			attrs = append(attrs, attr)
		} else if strings.HasPrefix(attr.Key, strippedPrefix) {
			*old = span.Int(old.Int() + attr.Int())
		}
	}
	return attrs
}

// alone completes a frame whose other half never came.
func alone(s *span.Span) *span.Span {
	if isResult(s) {
		s.Repairs |= span.RepairTime // the start is worked out from the end
	} else {
		decode.MarkUnfinished(s)
	}
	return s
}
