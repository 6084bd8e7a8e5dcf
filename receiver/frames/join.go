package frames

import (
	"cmp"
	"slices"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

const (
	// hintLength marks a result, and holds its durationMs in nanoseconds or noLength.
	hintLength       = "length"
	noLength   int64 = -1
	// hintAnonymous marks a frame that does not give the call's span id, so that its own id is made up.
	hintAnonymous = "anonymous"
)

func isResult(s *span.Span) bool { return s.Part.Hints.Get(hintLength) != nil }

// half is a call frame or a result frame, as far as pairing needs it.
// Every frame that is used up is remembered as one, by which its repeats are known.
type half struct {
	id                span.ID
	time              uint64
	result, anonymous bool
	// alone says that the frame was sent without its other half.
	alone bool
	// span is nil once the frame has been sent.
	span *span.Span
}

func halfOf(s *span.Span) *half {
	return &half{id: s.ID, time: s.End, result: isResult(s), anonymous: s.Part.Hints.Bool(hintAnonymous), span: s}
}

func (h *half) facts(f *decode.Facts) {
	f.ID("id", &h.id)
	decode.Int(f, "time", &h.time)
	f.Bool("result", &h.result)
	f.Bool("anonymous", &h.anonymous)
	f.Bool("alone", &h.alone)
}

func (h *half) memo() *span.Memo { return decode.NewMemo("frame", span.WaitRemember, h.facts) }

// join is the Mender. A group has the frames of one requestId and toolCallId,
// which is one call unless the model used the id again.
func join(parts []*span.Span, memos []*span.Memo) span.Mended {
	mended := span.Mended{Memos: memos}
	pair := func(call, result *half) {
		for _, h := range [...]*half{call, result} {
			if h.span != nil {
				mended.Memos = append(mended.Memos, h.memo())
			}
		}
		switch {
		case result.span == nil:
		case call.span != nil:
			mended.Ready = append(mended.Ready, merge(call.span, result.span))
		default:
			mended.Ready = append(mended.Ready, endOf(call, result.span))
		}
	}
	calls, results := unpaired(parts, memos)
	calls, results = pairByID(calls, results, pair)
	for _, h := range pairByTime(calls, results, pair) {
		switch {
		case h.span == nil:
		case !h.span.Part.Due:
			mended.Waiting = append(mended.Waiting, h.span)
		default:
			h.alone = true
			mended.Memos = append(mended.Memos, h.memo())
			mended.Ready = append(mended.Ready, completeAlone(h.span))
		}
	}
	return mended
}

// unpaired returns the frames that lack their other half, be they sent or not, without repeats.
func unpaired(parts []*span.Span, memos []*span.Memo) (calls, results []*half) {
	type identity struct {
		id     span.ID
		result bool
	}
	seen := map[identity]bool{}
	add := func(h *half) {
		key := identity{h.id, h.result}
		switch {
		case seen[key], h.span == nil && !h.alone:
		case h.result:
			results = append(results, h)
		default:
			calls = append(calls, h)
		}
		seen[key] = true
	}
	for _, m := range memos {
		sent := &half{}
		decode.ReadFacts(m.Facts, sent.facts)
		add(sent)
	}
	for _, s := range parts {
		add(halfOf(s))
	}
	return calls, results
}

// pairByID pairs on parentSpanId, and returns the rest.
func pairByID(calls, results []*half, pair func(call, result *half)) (restCalls, restResults []*half) {
	open := map[span.ID]*half{}
	for _, call := range calls {
		open[call.id] = call
	}
	results = slices.DeleteFunc(results, func(result *half) bool {
		call := open[result.id]
		if call != nil {
			delete(open, result.id)
			pair(call, result)
		}
		return call != nil
	})
	return slices.DeleteFunc(calls, func(call *half) bool { return open[call.id] == nil }), results
}

// pairByTime gives a result the latest call before it where one of the two lacks the span id, and returns the rest.
func pairByTime(calls, results []*half, pair func(call, result *half)) (rest []*half) {
	halves := slices.Concat(calls, results)
	slices.SortStableFunc(halves, func(a, b *half) int { return cmp.Compare(a.time, b.time) })
	for _, h := range halves {
		last := len(rest) - 1
		if last >= 0 && h.result && !rest[last].result && (h.anonymous || rest[last].anonymous) {
			pair(rest[last], h)
			rest = rest[:last]
		} else {
			rest = append(rest, h)
		}
	}
	return rest
}

// merge completes call with its result, and returns it.
func merge(call, result *span.Span) *span.Span {
	setEnd(call, result)
	if call.Part.Hints.Bool(hintAnonymous) {
		call.ID = result.ID
	}
	decode.Merge(call, result)
	return call
}

// endOf makes a result the end of a call that has left as unfinished. It goes below that, since a sent span never changes.
func endOf(call *half, result *span.Span) *span.Span {
	result.ID, result.Start = call.id, call.time
	setEnd(result, result)
	result.End = max(result.End, result.Start+1) // with the same times, it would be a duplicate
	return result
}

// setEnd gives s, which has its start, the end that a result tells.
func setEnd(s, result *span.Span) {
	s.End = result.End
	if length := result.Part.Hints.Int(hintLength); length != noLength {
		s.End = s.Start + uint64(length)
	}
	if s.End < s.Start {
		s.End = s.Start
		s.Repairs |= span.RepairEndTime
	}
}

// completeAlone completes a frame whose other half never came.
func completeAlone(s *span.Span) *span.Span {
	if isResult(s) {
		s.Repairs |= span.RepairTime // the start is worked out from the end
	} else {
		s.Repairs |= span.RepairUnended
		decode.MarkUnfinished(s)
	}
	return s
}
