package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"unique"

	"tracefixd/span"
	"tracefixd/span/tagged"
	"tracefixd/span/view"
)

// load brings locked entries into memory, in order, until they fill a Tx. It returns how many are to be used.
func (t *Table[S]) load(entries []*Entry[S]) (count int, err error) {
	var fresh []*Entry[S]
	var indexed []location
	var lost Counts
	reader := entryReader{log: t.Log, cache: &t.shared}
	for memory := 0; count < len(entries) && memory < txMemory && err == nil; count++ {
		e := entries[count]
		if e.loaded {
			memory += e.summary.Memory
			continue
		}
		fresh = append(fresh, e)
		err = t.read(e, &reader)
		summary := e.State.Summary()
		memory += summary.Memory
		if e.first != 0 {
			indexed = append(indexed, location{e.ID, e.chain, e.summary})
			lost.add(e.summary.Waiting, 1)
			lost.add(summary.Waiting, -1)
		}
	}
	if err == nil {
		err = t.index.remove(indexed)
	}
	if err != nil {
		return 0, fmt.Errorf("read from store.dir: %w", err)
	}
	for _, e := range fresh {
		e.loaded = true
		if e.first != 0 {
			e.overhead = reader.sharedBytes / len(indexed)
		}
	}
	if lost != (Counts{}) {
		t.mu.Lock()
		t.stats.Lost.add(lost, 1)
		t.mu.Unlock()
	}
	return count, nil
}

// read gives e its state: from its chain, or else from the archive, or else a new one.
func (t *Table[S]) read(e *Entry[S], reader *entryReader) error {
	e.State = t.config.New()
	found, isOpen, err := t.index.get(e.ID)
	if err != nil {
		return err
	}
	if isOpen {
		e.chain, e.summary = found.chain, found.summary
		return t.readChain(e, reader)
	}
	snapshot, err := t.archive.get(e.ID)
	applySnapshot(e.State, snapshot)
	return err
}

func (t *Table[S]) readChain(e *Entry[S], reader *entryReader) error {
	const readCost = 512 // a read takes about as long as decoding this many bytes
	var entries []storedEntry
	cost := 0
	for position := e.last; position != 0; {
		content, err := t.readBlock(position)
		if errors.Is(err, errDamaged) {
			e.Rewrite() // with what the later entries say
			break
		} else if err != nil {
			return err
		}
		entry := readEntry(view.String(content), position)
		entries = append(entries, entry)
		cost += readCost + len(content)
		position = entry.previous
	}
	for _, entry := range slices.Backward(entries) {
		if err := reader.apply(e.State, entry); err != nil {
			return err
		}
	}
	// A snapshot pays once the chain costs twice as much to read, so that writing stays linear.
	if cost > 2*(e.summary.Stored+2*readCost) {
		e.Rewrite()
	}
	return nil
}

// entryReader applies entries, and fetches the shared blocks that they refer to.
type entryReader struct {
	log   *Log
	cache *sharedCache
	// seen and sharedBytes tell how much memory the shared values of all its entries take.
	seen        map[span.Shared]bool
	sharedBytes int
}

func (r *entryReader) apply(state State, entry storedEntry) (err error) {
	state.Apply(entry.state, func(offset uint64) span.Shared {
		value, unread := r.cache.get(r.log, entry.sharedAt+offset)
		err = errors.Join(err, unread)
		if r.seen == nil {
			r.seen = map[span.Shared]bool{}
		}
		if !r.seen[value] {
			r.seen[value] = true
			r.sharedBytes += len(value.Value())
		}
		return value
	})
	return err
}

// sharedCache holds the shared blocks that were read lately, by position. Its zero value is ready.
type sharedCache struct {
	mu     sync.Mutex
	values map[uint64]span.Shared
	bytes  int
}

// get returns an empty value for a damaged block: its spans are still worth sending.
func (c *sharedCache) get(log *Log, position uint64) (span.Shared, error) {
	const maxBytes, overhead = 2 << 20, 64
	c.mu.Lock()
	value, known := c.values[position]
	c.mu.Unlock()
	if known {
		return value, nil
	}
	content, err := log.readBlock(position)
	value = unique.Make(view.String(content))
	if err != nil && !errors.Is(err, errDamaged) {
		return value, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.values == nil || c.bytes > maxBytes+2*len(content) {
		c.values, c.bytes = map[uint64]span.Shared{}, 0
	}
	c.values[position] = value
	c.bytes += len(content) + overhead
	return value, nil
}

// recover replays the journal from its floor, through the cache, and so fills the index anew.
func (t *Table[S]) recover() error {
	floor := t.last.floor
	return t.eachFrame(floor, t.End(), func(payload []byte, payloadAt uint64) error {
		for r := tagged.Read(view.String(payload)); r.Next(); {
			if r.Number() != commitEntries {
				continue
			}
			blocks := view.Bytes(r.Text())
			blocksAt := payloadAt + uint64(len(payload)-r.Remaining()-len(blocks))
			if err := t.replay(blocks, blocksAt, floor); err != nil {
				return err
			}
		}
		return nil
	})
}

// replay applies the entries of one commit.
func (t *Table[S]) replay(blocks []byte, blocksAt, floor uint64) error {
	var ids []span.TraceID
	var entries []storedEntry
	var positions []uint64
	eachBlock(blocks, blocksAt, func(content []byte, position uint64) {
		// A chain that began before the floor has since been replaced or archived.
		if entry := readEntry(view.String(content), position); entry.first >= floor {
			ids = append(ids, entry.id)
			entries = append(entries, entry)
			positions = append(positions, position)
		}
	})
	for done := 0; done < len(ids); {
		tx, err := t.Lock(context.Background(), ids[done:])
		if err != nil {
			return err
		}
		reader := entryReader{log: t.Log, cache: &t.shared}
		for _, e := range tx.Entries {
			err = errors.Join(err, t.replayEntry(e, entries[done], positions[done], &reader))
			done++
		}
		for _, e := range tx.Entries {
			e.overhead = max(e.overhead, reader.sharedBytes/len(tx.Entries))
		}
		tx.Unlock()
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *Table[S]) replayEntry(e *Entry[S], entry storedEntry, position uint64, reader *entryReader) error {
	if entry.previous == 0 {
		e.State, e.snapshot = t.config.New(), false
	}
	// The chain on disk will not do if an entry of it was lost.
	isBroken := e.snapshot || entry.previous != 0 && e.last != entry.previous
	err := reader.apply(e.State, entry)
	t.retain(entry.first, 1)
	t.dropChain(e)
	e.first, e.snapshot = entry.first, false
	t.extend(e, position)
	e.snapshot = isBroken
	return err
}
