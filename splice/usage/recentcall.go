package usage

import (
	"encoding/binary"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"tracefixd/span"
)

// side is who has reported a call. The numbers are stored on disk.
type side uint8

const (
	byFramework side = iota
	byClient
	// byClientInside is for a client's span that is no root. Without times, it stands for a trace in which such a span has failed.
	byClientInside
)

// kin is the calls that are searched together.
type kin struct {
	side side
	// isWrapped says that an instrumentation of the client has reported the call, or is around the client's span.
	isWrapped bool
}

// fate is what a client's span counts. The numbers are stored on disk.
type fate uint8

const (
	undecided     fate = iota
	countsNothing      // its twin has its figures
	countsRest         // what its twin lacks
	countsAll          // it has left as the model call
)

// caller hashes who made a call, and of which model. Either is 0 if it is not known.
type caller struct{ service, model uint32 }

func callerOf(s *span.Span, service string) caller {
	model := s.Attrs.Str("gen_ai.request.model")
	return caller{nameHash(service), nameHash(model[strings.LastIndexByte(model, '/')+1:])}
}

func nameHash(text string) uint32 {
	if text == "" {
		return 0
	}
	return uint32(xxhash.Sum64String(text)) | 1
}

func mayBeEqual(a, b uint32) bool { return a == b || a == 0 || b == 0 }

// recentCall is a model call in Recent.
type recentCall struct {
	period
	id       uint64 // hashes those of its trace and its span
	counts   span.CallCounts
	response uint32
	// run is the framework's trace. A client's call has it once it is paired, and unless it is wrapped, the framework's caller too.
	run span.TraceID
	caller
	reported   span.CounterSet
	costSource span.CostSource
	family     span.Family
	kin
	fate   fate
	failed bool
	// isPaired says that it has its twin.
	isPaired bool
}

func recentCallOf(of side, trace span.TraceID, o *span.Outline, tokens *span.Tokens) recentCall {
	call := recentCall{
		period: period{o.Start, o.End}, id: xxhash.Sum64(trace[:]) ^ binary.LittleEndian.Uint64(o.ID[:]), run: trace,
		response: tokens.Response, family: tokens.Family, failed: o.Failed, kin: kin{of, tokens.WrapsClient},
	}
	call.setUsage(&tokens.Usage)
	return call
}

func (c *recentCall) setUsage(usage *span.Usage) {
	c.reported, c.costSource = usage.Reported, usage.CostSource
	c.counts = span.CallCounts{}
	c.counts.Add(usage)
}

func clientInside(trace span.TraceID) recentCall {
	return recentCall{id: xxhash.Sum64(trace[:]), kin: kin{side: byClientInside}}
}

func (c *recentCall) hasInput() bool { return c.reported&(1<<span.Input) != 0 }

func (c *recentCall) usage() span.Usage { return c.counts.Usage(c.reported, c.costSource) }

// countsAs reports whether a framework's call has the figures of a client's, at its time. Both must have an input.
func (c *recentCall) countsAs(client *recentCall) bool {
	switch {
	case c.counts[span.Input] != client.counts[span.Input] && !differsByCache(c.counts[:], client.counts[:]):
		return false
	case c.response != 0 && client.response != 0:
		return c.response == client.response && c.overlaps(client.period)
	}
	return c.counts[span.Output] == client.counts[span.Output] && c.contains(client.period)
}

// failsAs reports whether a framework's call has failed as it would by the failure of a client's.
func (c *recentCall) failsAs(client *recentCall) bool {
	return c.failed && client.failed && c.endsWith(client) && mayBeEqual(c.model, client.model)
}

// endsWith reports whether a framework's call is around a client's, and ends as soon as that has returned.
func (c *recentCall) endsWith(client *recentCall) bool {
	const returning = uint64(250 * time.Millisecond)
	return c.contains(client.period) && c.end < client.end+returning
}

// A call is saved as words: its times, its id, its counts, two for its run, one for its caller, and one for all the rest.
const savedWords = 3 + len(span.CallCounts{}) + 4

const savedSize = 8 * savedWords

// The positions in the last word, above the response.
const reportedShift, costSourceShift, familyShift, sideShift, fateShift, failedShift, pairedShift, wrappedShift = 32, 48, 50, 56, 58, 60, 61, 62

func (c *recentCall) append(b []byte) []byte {
	b = binary.LittleEndian.AppendUint64(b, c.start)
	b = binary.LittleEndian.AppendUint64(b, c.end)
	b = binary.LittleEndian.AppendUint64(b, c.id)
	for _, n := range c.counts {
		b = binary.LittleEndian.AppendUint64(b, uint64(n))
	}
	b = append(b, c.run[:]...)
	b = binary.LittleEndian.AppendUint64(b, uint64(c.service)|uint64(c.model)<<32)
	rest := uint64(c.response) | uint64(c.reported)<<reportedShift | uint64(c.costSource)<<costSourceShift |
		uint64(c.family)<<familyShift | uint64(c.side)<<sideShift | uint64(c.fate)<<fateShift
	if c.failed {
		rest |= 1 << failedShift
	}
	if c.isPaired {
		rest |= 1 << pairedShift
	}
	if c.isWrapped {
		rest |= 1 << wrappedShift
	}
	return binary.LittleEndian.AppendUint64(b, rest)
}

func readRecentCall(saved []byte) recentCall {
	word := func(i int) uint64 { return binary.LittleEndian.Uint64(saved[8*i:]) }
	whose, rest := word(savedWords-2), word(savedWords-1)
	call := recentCall{
		period: period{word(0), word(1)}, id: word(2), response: uint32(rest),
		run: span.TraceID(saved[8*(savedWords-4):]), caller: caller{uint32(whose), uint32(whose >> 32)},
		reported: span.CounterSet(rest >> reportedShift), costSource: span.CostSource(rest >> costSourceShift & 3),
		family: span.Family(rest >> familyShift & 63),
		kin:    kin{side(rest >> sideShift & 3), rest>>wrappedShift&1 != 0}, fate: fate(rest >> fateShift & 3),
		failed: rest>>failedShift&1 != 0, isPaired: rest>>pairedShift&1 != 0,
	}
	for i := range call.counts {
		call.counts[i] = int64(word(3 + i))
	}
	return call
}
