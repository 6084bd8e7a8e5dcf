package store

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"unique"

	"tracefixd/span"
	"tracefixd/span/view"
	"tracefixd/span/wire"
)

// load brings locked entries into memory, in order, until they fill a Tx. It returns how many are to be used.
func (t *Table[S]) load(entries []*Entry[S]) (count int, err error) {
	reader := t.newReader()
	defer reader.recycle()
	now := t.config.Now()
	var due []*Entry[S]
	for memory := 0; count < len(entries) && memory < txMemory; count++ {
		e := entries[count]
		if !e.loaded {
			if err := t.read(e, reader); err != nil {
				return 0, err
			}
			e.loaded = true
			memory += e.State.Summary().Memory
		} else {
			memory += e.summary.Memory
		}
		if e.indexed.isSet && e.indexed.due <= now {
			due = append(due, e)
		}
	}
	return count, t.reindex(nil, due) // or Due would name them for ever
}

// read gives e its state: from its chain, or else from the archive, or else a new one.
func (t *Table[S]) read(e *Entry[S], reader *entryReader) error {
	found, isOpen, err := t.index.get(e.ID)
	if err != nil {
		return err
	}
	if !isOpen {
		snapshot, err := t.archive.get(e.ID)
		e.State = t.config.New()
		if snapshot != "" {
			applySnapshot(e.State, snapshot)
		}
		return err
	}
	e.chain, e.summary, e.indexed = found.chain, found.summary, indexed{true, found.summary.Due}
	if err := t.readChain(e, reader); err != nil {
		return err
	}
	if waiting := e.State.Summary().Waiting; waiting != found.summary.Waiting {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.stats.Lost.add(found.summary.Waiting, 1)
		t.stats.Lost.add(waiting, -1)
	}
	return nil
}

func (t *Table[S]) readChain(e *Entry[S], reader *entryReader) error {
	const readCost = 512 // a read takes about as long as decoding this many bytes
	isDamaged, err := reader.fetch(e.last)
	if err != nil {
		return err
	}
	e.State = t.config.New()
	err = reader.apply(e.State)
	if errors.Is(err, errDamaged) {
		e.State, isDamaged, err = t.config.New(), true, nil
	}
	e.overhead = reader.sharedBytes
	// A snapshot pays once the chain costs twice as much to read, so that writing stays linear.
	cost := len(reader.entries)*readCost + len(reader.blocks)
	if isDamaged || cost > 2*(e.State.Summary().Stored+2*readCost) {
		e.Rewrite()
	}
	return err
}

// entryReader reads one chain at a time, with the shared blocks that it refers to.
type entryReader struct {
	log   *Log
	cache *sharedCache
	// entries are the chain's, the latest first. They are views into blocks.
	entries []storedEntry
	blocks  []byte
	// sharedBytes is the size of the shared values that the chain has brought into memory.
	sharedBytes int
}

var readers = sync.Pool{New: func() any { return &entryReader{} }}

func (t *Table[S]) newReader() *entryReader {
	r := readers.Get().(*entryReader)
	r.log, r.cache = t.Log, &t.shared
	return r
}

func (r *entryReader) recycle() {
	clear(r.entries)
	*r = entryReader{entries: r.entries[:0], blocks: wire.Emptied(r.blocks)}
	readers.Put(r)
}

// fetch reads the chain that ends at position. After damage it has only the later entries.
func (r *entryReader) fetch(position uint64) (isDamaged bool, err error) {
	clear(r.entries)
	r.entries, r.blocks, r.sharedBytes = r.entries[:0], r.blocks[:0], 0
	for position != 0 {
		var content []byte
		r.blocks, content, err = r.log.readBlock(r.blocks, position)
		if errors.Is(err, errDamaged) {
			return true, nil
		} else if err != nil {
			return false, err
		}
		entry := readEntry(view.String(content), position)
		r.entries = append(r.entries, entry)
		position = entry.previous
	}
	return false, nil
}

// apply gives a state the entries. If a bug makes it panic, they count as damaged, and cost no other trace anything.
func (r *entryReader) apply(state State) (err error) {
	defer func() {
		if recover() != nil {
			r.log.store.reportDamage(r.log.dir)
			err = errDamaged
		}
	}()
	var sharedAt uint64
	resolve := func(offset uint64) span.Shared {
		value, isNew, unread := r.cache.get(r.log, sharedAt+offset)
		err = cmp.Or(err, unread)
		if isNew {
			r.sharedBytes += len(value.Value())
		}
		return value
	}
	for _, entry := range slices.Backward(r.entries) {
		sharedAt = entry.sharedAt
		state.Apply(entry.state, resolve)
	}
	return err
}

// sharedCache holds the shared blocks that were read lately, by position. Its zero value is ready.
type sharedCache struct {
	mu      sync.Mutex
	byPlace map[uint64]span.Shared
	// values are those in byPlace. Most are there many times, since each commit writes its own.
	values map[span.Shared]bool
	bytes  int
}

// get returns an empty value for a damaged block: its spans are still worth sending.
// isNew says that the cache did not hold the value under any position.
func (c *sharedCache) get(log *Log, position uint64) (value span.Shared, isNew bool, err error) {
	const maxBytes, overhead = 2 << 20, 32
	c.mu.Lock()
	value, known := c.byPlace[position]
	c.mu.Unlock()
	if known {
		return value, false, nil
	}
	_, content, err := log.readBlock(nil, position)
	value = unique.Make(view.String(content))
	if err != nil && !errors.Is(err, errDamaged) {
		return value, false, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.values == nil || c.bytes > maxBytes+2*len(content) {
		c.byPlace, c.values, c.bytes = map[uint64]span.Shared{}, map[span.Shared]bool{}, 0
	}
	isNew = !c.values[value]
	if isNew {
		c.bytes += len(content) + overhead
	}
	c.byPlace[position], c.values[value] = value, true
	c.bytes += overhead
	return value, isNew, nil
}
