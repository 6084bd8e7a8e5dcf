package store

import (
	"encoding/binary"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"

	"tracefixd/span"
	"tracefixd/span/tagged"
	"tracefixd/span/view"
)

// index is the open traces that have left memory, in Badger: by id, and by deadline.
//
// All that it says is in the journal too, and recovery fills it anew. So it is never synced, exists only
// while it holds something, and a crash or damage to it costs nothing.
type index struct {
	store *Store
	dir   string
	count atomic.Int64
	// nextDue is no later than any deadline in the index.
	nextDue atomic.Int64

	// mu lets readers share db. An update excludes them, so that nextDue stays true.
	mu sync.RWMutex
	db *badger.DB
}

// location is what the index says of a trace. Badger maps its tables, so this is kept small.
type location struct {
	id span.TraceID
	chain
	summary Summary
}

func newIndex(store *Store, dir string) *index {
	_ = os.RemoveAll(dir) // if that fails, so does open
	return &index{store: store, dir: dir}
}

func (x *index) open() (err error) {
	if err := errors.Join(os.RemoveAll(x.dir), x.store.makeDir(x.dir)); err != nil {
		return err
	}
	const table = 256 << 10
	config := badger.DefaultOptions(x.dir).
		WithLogger(nil).WithMetricsEnabled(false).WithDetectConflicts(false).
		WithMemTableSize(2 << 20).WithNumMemtables(2).WithBaseTableSize(table).WithBaseLevelSize(4 << 20).
		WithNumLevelZeroTables(2).WithNumLevelZeroTablesStall(6).WithNumCompactors(2).
		WithValueThreshold(1 << 10).WithValueLogFileSize(1 << 20). // no value is that large
		WithBlockCacheSize(0).WithCompression(options.None)
	config.TableSizeMultiplier = 1 // Badger keeps several buffers of twice the largest table
	x.db, err = badger.Open(config)
	x.nextDue.Store(int64(Never))
	return err
}

// size estimates the bytes on disk.
func (x *index) size() int64 {
	const bytesATrace = 200
	return x.count.Load() * bytesATrace
}

// The keys are idPrefix and the trace id, and duePrefix, the deadline and the trace id.
const (
	idPrefix  = 't'
	duePrefix = 'd'
)

func idKey(id span.TraceID) []byte { return append([]byte{idPrefix}, id[:]...) }

func dueKey(due time.Duration, id span.TraceID) []byte {
	return append(binary.BigEndian.AppendUint64([]byte{duePrefix}, uint64(due)), id[:]...)
}

// indexed is what the index has under a trace's id. The keys stay while the trace is in memory, since most
// traces leave again with the same deadline. The location is then out of date, and nobody reads it.
type indexed struct {
	isSet bool
	due   time.Duration
}

// indexChange replaces what the index has of a trace with a location, or with nothing if that has no chain.
type indexChange struct {
	was indexed
	location
}

func (x *index) update(changes []indexChange) error {
	if len(changes) == 0 {
		return nil
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	err := errors.Join(x.store.needRoom(indexReserve), x.store.makeDir(x.dir))
	if err == nil && x.db == nil {
		err = x.open()
	}
	if err != nil {
		return err
	}
	batch := x.db.NewWriteBatch()
	added := int64(0)
	for _, c := range changes {
		is := indexed{c.first != 0, c.summary.Due}
		if c.was.isSet && c.was != is {
			err = errors.Join(err, batch.Delete(dueKey(c.was.due, c.id)))
			added--
		}
		if is.isSet && c.was != is {
			err = errors.Join(err, batch.Set(dueKey(is.due, c.id), nil))
			x.nextDue.Store(min(x.nextDue.Load(), int64(is.due)))
			added++
		}
		if is.isSet {
			err = errors.Join(err, batch.Set(idKey(c.id), c.append(nil)))
		} else {
			err = errors.Join(err, batch.Delete(idKey(c.id)))
		}
	}
	if err := errors.Join(err, batch.Flush()); err != nil {
		return err
	}
	x.count.Add(added)
	return nil
}

// view reads, unless the index is empty.
func (x *index) view(read func(*badger.Txn) error) error {
	if x.count.Load() == 0 {
		return nil
	}
	x.mu.RLock()
	defer x.mu.RUnlock()
	if x.db == nil {
		return nil
	}
	return x.db.View(read)
}

func (x *index) get(id span.TraceID) (l location, found bool, err error) {
	err = x.view(func(txn *badger.Txn) error {
		item, err := txn.Get(idKey(id))
		if errors.Is(err, badger.ErrKeyNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		l, err = readLocation(item)
		found = err == nil
		return err
	})
	return l, found, err
}

// appendDue appends some of the traces that are due, the earliest first.
func (x *index) appendDue(ids []span.TraceID, now time.Duration) ([]span.TraceID, error) {
	from := time.Duration(x.nextDue.Load())
	if from > now {
		return ids, nil
	}
	err := x.view(func(txn *badger.Txn) error {
		keys := txn.NewIterator(badger.IteratorOptions{Prefix: []byte{duePrefix}})
		defer keys.Close()
		earliest, count := Never, 0
		// Seeking passes over the deleted keys, which an iterator would have to step through.
		for keys.Seek(dueKey(time.Duration(x.nextDue.Load()), span.TraceID{})); keys.Valid(); keys.Next() {
			key := keys.Item().Key()
			due := time.Duration(binary.BigEndian.Uint64(key[1:]))
			earliest = min(earliest, due)
			if due > now || count == TxEntries {
				break
			}
			ids = append(ids, span.TraceID(key[9:]))
			count++
		}
		x.nextDue.Store(int64(earliest))
		return nil
	})
	return ids, err
}

func (x *index) each(visit func(location)) error {
	return x.view(func(txn *badger.Txn) error {
		items := txn.NewIterator(badger.IteratorOptions{Prefix: []byte{idPrefix}})
		defer items.Close()
		for items.Rewind(); items.Valid(); items.Next() {
			l, err := readLocation(items.Item())
			if err != nil {
				return err
			}
			visit(l)
		}
		return nil
	})
}

// closeIfEmpty gives back Badger's memory and disk.
func (x *index) closeIfEmpty() error {
	if x.count.Load() > 0 {
		return nil
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.count.Load() > 0 {
		return nil
	}
	return x.closeLocked()
}

func (x *index) close() error {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.closeLocked()
}

func (x *index) closeLocked() error {
	// Closing writes a table. Without room for that, Badger is left as it is.
	if x.db == nil || x.store.needRoom(indexReserve) != nil || x.store.makeDir(x.dir) != nil {
		return nil
	}
	err := x.db.Close()
	x.db = nil
	return errors.Join(err, os.RemoveAll(x.dir))
}

// The fields of a location.
const (
	locationFirst    = 1
	locationLength   = 2 // from first to last
	locationDue      = 3
	locationStored   = 4
	locationBegan    = 5 // only of an open run
	locationMicroUSD = 6
	locationRepeats  = 7
	locationWaiting  = 8 // once for each count
)

func (l *location) append(b []byte) []byte {
	b = tagged.Uint(b, locationFirst, l.first)
	b = tagged.Uint(b, locationLength, l.last-l.first)
	b = tagged.Uint(b, locationDue, l.summary.Due)
	b = tagged.Uint(b, locationStored, l.summary.Stored)
	if run := &l.summary.Run; run.IsOpen {
		b = tagged.ExplicitUint(b, locationBegan, run.Began)
		b = tagged.Uint(b, locationMicroUSD, run.MicroUSD)
		b = tagged.Uint(b, locationRepeats, run.Repeats)
	}
	for i, count := range l.summary.Waiting {
		b = tagged.Uint(b, locationWaiting+tagged.Number(i), count)
	}
	return b
}

func readLocation(item *badger.Item) (l location, err error) {
	l.id = span.TraceID(item.Key()[1:])
	err = item.Value(func(value []byte) error {
		for r := tagged.Read(view.String(value)); r.Next(); {
			switch r.Number() {
			case locationFirst:
				l.first, l.last = r.Uint(), r.Uint()
			case locationLength:
				l.last += r.Uint()
			case locationDue:
				l.summary.Due = time.Duration(r.Uint())
			case locationStored:
				l.summary.Stored = int(r.Uint())
			case locationBegan:
				l.summary.Run.IsOpen, l.summary.Run.Began = true, int64(r.Uint())
			case locationMicroUSD:
				l.summary.Run.MicroUSD = int64(r.Uint())
			case locationRepeats:
				l.summary.Run.Repeats = int64(r.Uint())
			default:
				l.summary.Waiting[r.Number()-locationWaiting] = int64(r.Uint())
			}
		}
		return nil
	})
	return l, err
}
