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
)

// fate is what a client's span counts. The numbers are stored on disk.
type fate uint8

const (
	undecided     fate = iota
	countsNothing      // its twin has its figures
	countsRest         // what its twin lacks
	countsAll          // it has left as the model call
)

// recentCounters are those that a client reports. The first four are at the positions of their numbers.
var recentCounters = [...]span.Counter{span.Input, span.Output, span.CacheRead, span.CacheWrite, span.Cost}

// caller hashes who made a call, and of which model. Either is 0 if it is not known.
type caller struct{ service, model uint16 }

func callerOf(s *span.Span, service string) caller {
	model := s.Attrs.Str("gen_ai.request.model")
	return caller{shortHash(service), shortHash(model[strings.LastIndexByte(model, '/')+1:])}
}

func shortHash(text string) uint16 {
	if text == "" {
		return 0
	}
	return uint16(xxhash.Sum64String(text)) | 1
}

func mayBeEqual(a, b uint16) bool { return a == b || a == 0 || b == 0 }

// recentCall is a model call in Recent.
type recentCall struct {
	period
	id       uint64 // hashes those of its trace and its span
	counts   [len(recentCounters)]int64
	response uint32
	// run hashes the id of the framework's trace. A client's call has it once it is paired.
	run uint32
	caller
	reported   span.CounterSet
	costSource span.CostSource
	side       side
	fate       fate
	failed     bool
	// isPaired says that it has its twin.
	isPaired bool
}

func recentCallOf(trace span.TraceID, id span.ID, times period, failed bool, tokens *span.Tokens) recentCall {
	run := xxhash.Sum64(trace[:])
	call := recentCall{
		period: times, id: run ^ binary.LittleEndian.Uint64(id[:]), run: uint32(run),
		response: tokens.Response, failed: failed, reported: tokens.Reported, costSource: tokens.CostSource,
	}
	for i, c := range recentCounters {
		call.counts[i] = tokens.Get(c)
	}
	if tokens.IsExact {
		call.side = byClient
	}
	return call
}

func (c *recentCall) has(counter span.Counter) bool { return c.reported&(1<<counter) != 0 }

func (c *recentCall) usage() span.Usage {
	usage := span.Usage{CostSource: c.costSource}
	for i, counter := range recentCounters {
		if c.has(counter) {
			usage.Set(counter, c.counts[i])
		}
	}
	return usage
}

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
	const raising = uint64(250 * time.Millisecond) // the time for an error to reach the framework
	isAround := c.contains(client.period) && c.end < client.end+raising
	return c.failed && client.failed && isAround && mayBeEqual(c.model, client.model)
}

// A call is saved as words: its times, its id, its counts, one for its run and caller, and one for all the rest.
const savedWords = 3 + len(recentCounters) + 2

const savedSize = 8 * savedWords

// The positions in the last word, above the response.
const reportedShift, costSourceShift, sideShift, fateShift, failedShift, pairedShift = 32, 48, 56, 57, 59, 60

func (c *recentCall) append(b []byte) []byte {
	b = binary.LittleEndian.AppendUint64(b, c.start)
	b = binary.LittleEndian.AppendUint64(b, c.end)
	b = binary.LittleEndian.AppendUint64(b, c.id)
	for _, n := range c.counts {
		b = binary.LittleEndian.AppendUint64(b, uint64(n))
	}
	b = binary.LittleEndian.AppendUint64(b, uint64(c.run)|uint64(c.service)<<32|uint64(c.model)<<48)
	rest := uint64(c.response) | uint64(c.reported)<<reportedShift | uint64(c.costSource)<<costSourceShift |
		uint64(c.side)<<sideShift | uint64(c.fate)<<fateShift
	if c.failed {
		rest |= 1 << failedShift
	}
	if c.isPaired {
		rest |= 1 << pairedShift
	}
	return binary.LittleEndian.AppendUint64(b, rest)
}

func readRecentCall(saved []byte) recentCall {
	word := func(i int) uint64 { return binary.LittleEndian.Uint64(saved[8*i:]) }
	whose, rest := word(savedWords-2), word(savedWords-1)
	call := recentCall{
		period: period{word(0), word(1)}, id: word(2), response: uint32(rest),
		run: uint32(whose), caller: caller{uint16(whose >> 32), uint16(whose >> 48)},
		reported: span.CounterSet(rest >> reportedShift), costSource: span.CostSource(rest >> costSourceShift),
		side: side(rest >> sideShift & 1), fate: fate(rest >> fateShift & 3),
		failed: rest>>failedShift&1 != 0, isPaired: rest>>pairedShift&1 != 0,
	}
	for i := range call.counts {
		call.counts[i] = int64(word(3 + i))
	}
	return call
}
