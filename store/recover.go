package store

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"

	"tracefixd/span"
	"tracefixd/span/tagged"
	"tracefixd/span/view"
)

// chainsAtOnce bounds the memory of recovery. A journal with more traces is scanned more than once.
var chainsAtOnce = 200_000

// loadJournal finds the latest chain of each trace, and passes each through the cache once, which fills the index anew.
func (t *Table[S]) loadJournal() error {
	end := t.End() // eviction may append snapshots meanwhile
	for from := int64(0); from <= math.MaxUint32; {
		chains, upTo, err := t.findChains(from, end)
		if err != nil {
			return err
		}
		inDiskOrder := func(a, b span.TraceID) int { return cmp.Compare(chains[a].last, chains[b].last) }
		for _, id := range slices.SortedFunc(maps.Keys(chains), inDiskOrder) {
			if err := t.loadChain(id, chains[id]); err != nil {
				return err
			}
		}
		from = upTo
	}
	return nil
}

// findChains returns the chains of the traces whose hash is at least from, and below upTo.
func (t *Table[S]) findChains(from int64, end uint64) (chains map[span.TraceID]chain, upTo int64, err error) {
	chains, upTo = map[span.TraceID]chain{}, math.MaxUint32+1
	isOutside := func(id span.TraceID, _ chain) bool {
		hash := int64(xxhash.Sum64(id[:]) >> 32)
		return hash < from || hash >= upTo
	}
	floor := t.last.floor
	err = t.eachFrame(floor, end, func(payload []byte, payloadAt uint64) {
		eachEntry(payload, payloadAt, func(content []byte, position uint64) {
			entry := readEntry(view.String(content), position)
			found := chain{entry.first, position}
			// A chain that began before the floor has since been replaced or archived.
			if found.first >= floor && !isOutside(entry.id, found) {
				chains[entry.id] = found
			}
			if len(chains) > chainsAtOnce && upTo > from+1 {
				upTo = (from + upTo) / 2
				maps.DeleteFunc(chains, isOutside)
			}
		})
	})
	return chains, upTo, err
}

// eachEntry visits the entries in a frame's payload.
func eachEntry(payload []byte, payloadAt uint64, visit func(content []byte, position uint64)) {
	for r := tagged.Read(view.String(payload)); r.Next(); {
		if r.Number() == commitEntries {
			blocks := view.Bytes(r.Text())
			eachBlock(blocks, payloadAt+uint64(len(payload)-r.Remaining()-len(blocks)), visit)
		}
	}
}

func (t *Table[S]) loadChain(id span.TraceID, found chain) error {
	entries, err := t.lockAvailable(context.Background(), []span.TraceID{id})
	if err != nil {
		return err
	}
	e := entries[0]
	e.chain = found
	reader := t.newReader()
	defer reader.recycle()
	err = t.readChain(e, reader)
	if err == nil {
		e.loaded = true
		t.retain(e.first, 1)
		t.dropIfForgotten(e)
	}
	t.unlock(entries)
	t.evict()
	return err
}
