package usage

import (
	"encoding/binary"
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

// recentCall is a model call in Recent.
type recentCall struct {
	period
	id         uint64 // hashes those of its trace and its span
	counts     [len(recentCounters)]int64
	response   uint32
	reported   span.CounterSet
	costSource span.CostSource
	side       side
	fate       fate
	failed     bool
	// isPaired says that it has its twin.
	isPaired bool
}

func idOf(trace span.TraceID, id span.ID) uint64 {
	return xxhash.Sum64(trace[:]) ^ binary.LittleEndian.Uint64(id[:])
}

func recentCallOf(id uint64, times period, failed bool, tokens *span.Tokens) recentCall {
	call := recentCall{
		period: times, id: id, response: tokens.Response, failed: failed,
		reported: tokens.Reported, costSource: tokens.CostSource,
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

// isAround reports whether a framework's call is the one that a client reports.
func (c *recentCall) isAround(client *recentCall) bool {
	const raising = uint64(250 * time.Millisecond) // the time for an error to reach the framework
	switch {
	case !c.has(span.Input) || !client.has(span.Input):
		return c.failed && client.failed && c.contains(client.period) && c.end < client.end+raising
	case c.counts[span.Input] != client.counts[span.Input] && !differsByCache(c.counts[:], client.counts[:]):
		return false
	case c.response != 0 && client.response != 0:
		return c.response == client.response && c.overlaps(client.period)
	}
	return c.counts[span.Output] == client.counts[span.Output] && c.contains(client.period)
}

func (c *recentCall) isInside(framework *recentCall) bool { return framework.isAround(c) }

// A call is saved as words: its times, its id, its counts, and one for all the rest.
const savedWords = 3 + len(recentCounters) + 1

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
	rest := word(savedWords - 1)
	call := recentCall{
		period: period{word(0), word(1)}, id: word(2), response: uint32(rest),
		reported: span.CounterSet(rest >> reportedShift), costSource: span.CostSource(rest >> costSourceShift),
		side: side(rest >> sideShift & 1), fate: fate(rest >> fateShift & 3),
		failed: rest>>failedShift&1 != 0, isPaired: rest>>pairedShift&1 != 0,
	}
	for i := range call.counts {
		call.counts[i] = int64(word(3 + i))
	}
	return call
}
