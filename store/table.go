package store

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"tracefixd/span"
)

// State is what a Table keeps for one trace.
type State interface {
	// Append encodes the whole state, or else what has changed since the last call, which may be nothing.
	Append(b []byte, snapshot bool, share span.Share) []byte
	// Apply adds what Append wrote. It keeps no view into encoded.
	Apply(encoded string, resolve span.Resolve)
	Summary() Summary
}

// Summary is what a Table knows of a State.
type Summary struct {
	// Due is when the state needs attention, on the Journal's clock. A state that is due Never is
	// finished, and is archived when it leaves memory.
	Due time.Duration
	// Stored and Memory estimate its bytes on disk and on the heap. A state with nothing Stored is forgotten.
	Stored, Memory int
	Waiting        Counts
	Run            Run
}

// Run is how a run stands that has not ended. The index keeps it, so its units are coarse.
type Run struct {
	IsOpen bool
	// Began is in seconds on the Journal's clock.
	Began, MicroUSD, Repeats int64
}

// Never is the time of a deadline that does not come.
const Never = time.Duration(math.MaxInt64)

// Counts are the spans that wait in a state, by a numbering of its own.
type Counts [2]int64

func (c *Counts) add(other Counts, times int64) {
	for i := range c {
		c[i] += times * other[i]
	}
}

// TableConfig describes a Table.
type TableConfig[S State] struct {
	// New returns the state of a trace that is not known.
	New func() S
	// Recycle, if set, is given each state that has left memory.
	Recycle func(S)
	// Now is the clock, which must go on from the Journal's.
	Now       func() time.Duration
	MaxMemory int
	// Remember is how long finished states stay in the archive.
	Remember time.Duration
}

// Table holds a State for each trace id. It is safe for concurrent use.
//
// On disk a state is a chain of entries in the Journal: a snapshot, and the changes since. Memory is a cache
// of those, so its size changes speed and never a result. A state that leaves it goes one of two ways.
// If it is open, the index notes where its chain ends. If it is finished, the archive takes a snapshot.
type Table[S State] struct {
	*Journal
	config  TableConfig[S]
	index   *index
	archive *archive
	shared  sharedCache
	// lastUsed is the time of the last Lock, and restedAt what it was at the last compaction for lack of use.
	lastUsed atomic.Int64
	restedAt int64
	// upkeep lets one Maintain or Checkpoint run at a time.
	upkeep sync.Mutex

	// mu guards the rest, and the entries that are not locked. No I/O happens under it.
	mu       sync.Mutex
	entries  map[span.TraceID]*Entry[S]
	open     lru
	finished lru
	// largest is a very large entry that is in use. It stays in memory, since each request would read it again.
	largest *Entry[S]
	// unlocked is closed, and replaced, when entries are unlocked.
	unlocked chan struct{}
	// nextDue is no later than the deadline of any entry in memory.
	nextDue time.Duration
	stats   TableStats
	failure error // why entries cannot leave memory
}

// lru lists entries, the least recently used first.
type lru struct {
	list.List
	memory int
}

// Entry is a trace's place in a Table. Its State may be used only by the Tx that holds it.
type Entry[S State] struct {
	ID    span.TraceID
	State S

	chain
	indexed indexed
	summary Summary // as the table's figures have it
	// overhead is its share of the resources and scopes that its spans refer to.
	overhead int
	// snapshot has the next commit write the whole state, and so start a new chain.
	snapshot       bool
	loaded, locked bool
	list           *lru
	element        *list.Element
}

// chain is where a state is in the journal: the positions of its snapshot and its latest entry, or zeros.
type chain struct{ first, last uint64 }

// TableStats describe a Table.
type TableStats struct {
	// Traces counts those in memory, in the index and in the archive.
	Traces int64
	// Memory is the size of the cache, and Live that of the open states on disk, without outdated entries.
	Memory, Live int64
	Waiting      Counts
	// Lost counts the waiting spans whose entries were damaged.
	Lost Counts
	// Forgotten counts the finished traces that were given up before their time, for lack of room.
	Forgotten int64
}

// OpenTable returns the table in a journal, with all that it held.
func OpenTable[S State](journal *Journal, config TableConfig[S]) (*Table[S], error) {
	t := &Table[S]{
		Journal: journal, config: config, entries: map[span.TraceID]*Entry[S]{}, unlocked: make(chan struct{}),
		index: newIndex(journal.store, journal.dir+"-index"),
	}
	t.lastUsed.Store(int64(config.Now())) // the last process may have ended before its rest
	var err error
	t.archive, err = openArchive(journal.Log)
	if err != nil {
		return nil, err
	}
	if err := t.loadJournal(); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return t, nil
}

// Close closes all but the Journal. Nothing is written: the next start reads the journal again.
func (t *Table[S]) Close() error { return errors.Join(t.index.close(), t.archive.log.close()) }

// Stats returns the current figures.
func (t *Table[S]) Stats() TableStats {
	archived := t.archive.traces()
	t.mu.Lock()
	defer t.mu.Unlock()
	stats := t.stats
	stats.Traces += archived
	stats.Memory = int64(t.open.memory + t.finished.memory)
	return stats
}

// live is Stats().Live for each request, which need not wait for the archive's lock.
func (t *Table[S]) live() int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.stats.Live
}

// Bounds on one Tx, and so on the memory and the size of one commit.
const (
	TxEntries = 2048
	txMemory  = 1 << 20
)

// Lock returns a Tx that holds the first of ids, and as many after it as are free and fit. It reads from
// disk those that are not in memory. Since it waits only while it holds none, two callers cannot deadlock.
func (t *Table[S]) Lock(ctx context.Context, ids []span.TraceID) (*Tx[S], error) {
	t.lastUsed.Store(int64(t.config.Now()))
	return t.lock(ctx, ids)
}

func (t *Table[S]) lock(ctx context.Context, ids []span.TraceID) (*Tx[S], error) {
	entries, err := t.lockAvailable(ctx, ids[:min(len(ids), TxEntries)])
	if err != nil {
		return nil, err
	}
	count, err := t.load(entries)
	if err != nil {
		t.unlock(entries)
		return nil, fmt.Errorf("read from store.dir: %w", err)
	}
	t.unlock(entries[count:])
	t.evict()
	return &Tx[S]{Entries: entries[:count], table: t}, nil
}

func (t *Table[S]) lockAvailable(ctx context.Context, ids []span.TraceID) ([]*Entry[S], error) {
	entries := make([]*Entry[S], 0, len(ids))
	for {
		t.mu.Lock()
		for _, id := range ids {
			e := t.entries[id]
			if e == nil {
				e = &Entry[S]{ID: id}
				t.entries[id] = e
			}
			if e.locked {
				break
			}
			e.locked = true
			entries = append(entries, e)
		}
		unlocked := t.unlocked
		t.mu.Unlock()
		if len(entries) > 0 {
			return entries, nil
		}
		select {
		case <-unlocked:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// unlock gives entries back. Those that are not loaded, or hold nothing, leave memory.
func (t *Table[S]) unlock(entries []*Entry[S]) {
	if len(entries) == 0 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, e := range entries {
		e.locked = false
		if e.loaded {
			t.place(e)
		} else {
			t.remove(e)
		}
	}
	close(t.unlocked)
	t.unlocked = make(chan struct{})
}

// place takes the summary of e anew, and makes it the most recently used. The caller holds t.mu.
func (t *Table[S]) place(e *Entry[S]) {
	const entryStored, entryMemory, veryLarge = 48, 256, 1 << 20
	summary := e.State.Summary()
	switch {
	case summary.Stored > 0:
		summary.Stored += e.overhead + entryStored
	case e.first != 0 || e.indexed.isSet:
		summary.Due = Never // moveOut removes what is left of it
	default:
		t.count(e.summary, -1)
		t.remove(e)
		return
	}
	summary.Memory += e.overhead + entryMemory
	to := &t.open
	if summary.Due == Never {
		to = &t.finished
	}
	if e.list == to {
		to.MoveToBack(e.element)
		to.memory -= e.summary.Memory
	} else {
		e.unlist()
		e.list, e.element = to, to.PushBack(e)
	}
	to.memory += summary.Memory
	t.count(e.summary, -1)
	t.count(summary, 1)
	e.summary = summary
	t.nextDue = min(t.nextDue, summary.Due)
	if summary.Memory > veryLarge && (t.largest == nil || summary.Memory > t.largest.summary.Memory) {
		t.largest = e
	}
}

// count adds a state to the figures, or with times -1 takes it out. The caller holds t.mu.
func (t *Table[S]) count(summary Summary, times int64) {
	if summary.Stored > 0 {
		t.stats.Traces += times
		t.stats.Waiting.add(summary.Waiting, times)
	}
	if summary.Due != Never {
		t.stats.Live += times * int64(summary.Stored)
	}
}

// remove takes e out of memory. The caller holds t.mu.
func (t *Table[S]) remove(e *Entry[S]) {
	e.unlist()
	delete(t.entries, e.ID)
	if t.largest == e {
		t.largest = nil
	}
}

func (e *Entry[S]) unlist() {
	if e.list != nil {
		e.list.Remove(e.element)
		e.list.memory -= e.summary.Memory
		e.list = nil
	}
}

// Due returns traces whose deadline has come, or has moved since they were indexed, and reports whether there are more.
func (t *Table[S]) Due() (ids []span.TraceID, more bool, err error) {
	now := t.config.Now()
	t.mu.Lock()
	if t.nextDue <= now {
		t.nextDue = Never
		for element := t.open.Front(); element != nil; element = element.Next() {
			e := element.Value.(*Entry[S])
			t.nextDue = min(t.nextDue, e.summary.Due)
			if e.summary.Due <= now {
				ids = append(ids, e.ID)
			}
		}
	}
	t.mu.Unlock()
	inMemory := len(ids)
	ids, err = t.index.appendDue(ids, now)
	more = len(ids)-inMemory == TxEntries
	seen := make(map[span.TraceID]bool, len(ids))
	return slices.DeleteFunc(ids, func(id span.TraceID) bool {
		isRepeat := seen[id]
		seen[id] = true
		return isRepeat
	}), more, err
}

// OpenIDs returns the traces that are not finished.
func (t *Table[S]) OpenIDs() ([]span.TraceID, error) {
	return t.findOpen(func(location) bool { return true })
}

// EachOpenRun visits the open runs, and may call visit under the table's lock.
// It may miss or repeat one that is entering or leaving memory meanwhile.
func (t *Table[S]) EachOpenRun(visit func(Run)) error {
	err := t.index.each(func(l location) {
		t.mu.Lock()
		defer t.mu.Unlock()
		e := t.entries[l.id]
		if l.summary.Run.IsOpen && (e == nil || e.list == nil) {
			visit(l.summary.Run)
		}
	})
	t.mu.Lock()
	defer t.mu.Unlock()
	for element := t.open.Front(); element != nil; element = element.Next() {
		if run := element.Value.(*Entry[S]).summary.Run; run.IsOpen {
			visit(run)
		}
	}
	return err
}

// findOpen returns the open traces that match. It may miss one that is entering or leaving memory meanwhile.
func (t *Table[S]) findOpen(match func(location) bool) ([]span.TraceID, error) {
	var ids []span.TraceID
	err := t.index.each(func(l location) {
		if match(l) {
			ids = append(ids, l.id)
		}
	})
	t.mu.Lock()
	defer t.mu.Unlock()
	ids = slices.DeleteFunc(ids, func(id span.TraceID) bool { return t.entries[id] != nil })
	for element := t.open.Front(); element != nil; element = element.Next() {
		e := element.Value.(*Entry[S])
		if !e.locked && match(location{e.ID, e.chain, e.summary}) {
			ids = append(ids, e.ID)
		}
	}
	return ids, err
}
