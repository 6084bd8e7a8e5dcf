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

func (h *half) memo() *span.Memo {
	m := &span.Memo{Kind: "frame", Wait: span.WaitRemember}
	m.Facts.Add("id", span.Bytes(string(h.id[:])))
	m.Facts.Add("time", span.Int(int64(h.time)))
	m.Facts.Add("result", span.Bool(h.result))
	m.Facts.Add("anonymous", span.Bool(h.anonymous))
	m.Facts.Add("alone", span.Bool(h.alone))
	return m
}

func sentHalf(facts span.Attrs) *half {
	return &half{
		id: facts.ID("id"), time: uint64(facts.Int("time")),
		result: facts.Bool("result"), anonymous: facts.Bool("anonymous"), alone: facts.Bool("alone"),
	}
}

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
		if call.span != nil && result.span != nil {
			mended.Ready = append(mended.Ready, merge(call.span, result.span))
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
		add(sentHalf(m.Facts))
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
	call.End = result.End
	if length := result.Part.Hints.Int(hintLength); length != noLength {
		call.End = call.Start + uint64(length)
	}
	if call.End < call.Start {
		call.End = call.Start
		call.Repairs |= span.RepairEndTime
	}
	if call.Part.Hints.Bool(hintAnonymous) {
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

// completeAlone completes a frame whose other half never came.
func completeAlone(s *span.Span) *span.Span {
	if isResult(s) {
		s.Repairs |= span.RepairTime // the start is worked out from the end
	} else {
		decode.MarkUnfinished(s)
	}
	return s
}
