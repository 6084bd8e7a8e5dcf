package store

import (
	"slices"

	"tracefixd/otlp"
	"tracefixd/span"
	"tracefixd/span/tagged"
	"tracefixd/span/wire"
)

// Tx holds some entries of a Table for one goroutine, which must call Unlock.
type Tx[S State] struct {
	// Entries are in the order of the ids that Lock was given.
	Entries []*Entry[S]
	table   *Table[S]
}

// Reset replaces the state of e with that of a trace that is not known. If it stays so, the archive may
// return an older state, so the reason to forget must be one that the caller would find there again.
func (tx *Tx[S]) Reset(e *Entry[S]) {
	e.State = tx.table.config.New()
	e.Rewrite()
}

// Rewrite has the next commit write the whole state of e.
func (e *Entry[S]) Rewrite() { e.snapshot = true }

// Commit appends the changes of the entries, and records, to the journal as one. It returns the end to Sync,
// which covers all earlier commits too. Changes that no Tx commits are written when they leave memory.
func (tx *Tx[S]) Commit(records []otlp.Record) (end uint64) {
	return tx.table.save(tx.Entries, records)
}

// Commit appends records that no state has made.
func (t *Table[S]) Commit(records []otlp.Record) (end uint64) {
	t.lastUsed.Store(int64(t.config.Now()))
	return t.save(nil, records)
}

// Unlock gives the entries back.
func (tx *Tx[S]) Unlock() { tx.table.unlock(tx.Entries) }

// The fields of an entry, which is a block in the journal.
const (
	entryShared   = 1 // the distance to the commit's shared blocks
	entryTraceID  = 2
	entryFirst    = 3 // absent in a snapshot, as is entryPrevious
	entryPrevious = 4
	entryState    = 5
)

// encoder makes a Table's share of one commit.
type encoder struct {
	changes
	// offsets says where in shared each value is, and starts where in entries each entry is, or -1.
	offsets map[span.Shared]uint64
	starts  []int
}

var encoders = wire.Pool[encoder]{New: func() *encoder { return &encoder{offsets: map[span.Shared]uint64{}} }}

func (t *Table[S]) save(entries []*Entry[S], records []otlp.Record) (end uint64) {
	enc := encoders.Get()
	defer enc.recycle()
	share := enc.share
	written := 0
	for _, e := range entries {
		start := len(enc.entries)
		e.snapshot = e.snapshot || e.first == 0
		enc.entries = e.append(enc.entries, share)
		if len(enc.entries) == start {
			start = -1
		} else {
			written++
		}
		if start >= 0 && e.snapshot {
			enc.retain++
		}
		enc.starts = append(enc.starts, start)
	}
	if written+len(records) == 0 {
		return t.End()
	}
	enc.seal()
	entriesAt, end := t.commit(t.config.Now(), records, enc.changes)
	for i, e := range entries {
		if enc.starts[i] >= 0 {
			t.extend(e, entriesAt+uint64(enc.starts[i]))
			e.overhead = max(e.overhead, len(enc.shared)/written)
		}
	}
	return end
}

// extend notes the entry at position as the latest of e. If it is a snapshot, its segment has been retained.
func (t *Table[S]) extend(e *Entry[S], position uint64) {
	if e.snapshot {
		t.dropChain(e)
		e.first, e.overhead, e.snapshot = position, 0, false
	}
	e.last = position
	t.dropIfForgotten(e)
}

func (t *Table[S]) dropIfForgotten(e *Entry[S]) {
	if e.State.Summary().Stored == 0 {
		t.dropChain(e)
	}
}

func (t *Table[S]) dropChain(e *Entry[S]) {
	if e.first != 0 {
		t.retain(e.first, -1)
	}
	e.chain = chain{}
}

// append adds an unsealed block for e, unless there is nothing to say.
func (e *Entry[S]) append(b []byte, share span.Share) []byte {
	start := len(b)
	b = append(b, make([]byte, blockHeader)...)
	b = tagged.Fixed64(b, entryShared, 0)
	b = tagged.Text(b, entryTraceID, e.ID[:])
	if !e.snapshot {
		b = tagged.Uint(b, entryFirst, e.first)
		b = tagged.Uint(b, entryPrevious, e.last)
	}
	b, stateStart := tagged.BeginLong(b, entryState)
	b = e.State.Append(b, e.snapshot, share)
	if replacesChain := e.snapshot && e.first != 0; len(b) == stateStart && !replacesChain {
		return b[:start]
	}
	return tagged.End(b, stateStart)
}

// share writes a resource or a scope once a commit, however many spans have it.
func (enc *encoder) share(value span.Shared) uint64 {
	offset, known := enc.offsets[value]
	if !known {
		offset = uint64(len(enc.shared))
		enc.offsets[value] = offset
		enc.shared = appendBlock(enc.shared, value.Value())
	}
	return offset
}

// seal completes the entries, now that the place of the shared blocks is known.
func (enc *encoder) seal() {
	const sharedValueAt = blockHeader + 1
	sharedAt := len(enc.entries) + tagged.Size(commitShared, len(enc.shared)) - len(enc.shared)
	end := len(enc.entries)
	for _, start := range slices.Backward(enc.starts) {
		if start >= 0 {
			order.PutUint64(enc.entries[start+sharedValueAt:], uint64(sharedAt-start))
			sealBlock(enc.entries[start:end])
			end = start
		}
	}
}

func (enc *encoder) recycle() {
	clear(enc.offsets)
	enc.changes = changes{entries: wire.Emptied(enc.entries), shared: wire.Emptied(enc.shared)}
	enc.starts = enc.starts[:0]
	encoders.Put(enc)
}

// storedEntry is an entry as it is read back. Its state is a view into the block.
type storedEntry struct {
	id              span.TraceID
	first, previous uint64
	sharedAt        uint64
	state           string
}

func readEntry(content string, position uint64) storedEntry {
	entry := storedEntry{first: position}
	for r := tagged.Read(content); r.Next(); {
		switch r.Number() {
		case entryShared:
			entry.sharedAt = position + r.Fixed64()
		case entryTraceID:
			copy(entry.id[:], r.Text())
		case entryFirst:
			entry.first = r.Uint()
		case entryPrevious:
			entry.previous = r.Uint()
		case entryState:
			entry.state = r.Text()
		}
	}
	return entry
}
