package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
	"golang.org/x/sys/unix"

	"tracefixd/span/view"
	"tracefixd/span/wire"
)

// segment is one Badger database, holding the records from first up to end.
type segment struct {
	dir string
	extent
	// values is the value log, open while the segment is writable. It never outgrows its one file.
	values *os.File

	mu       sync.Mutex // guards the fields below
	db       *badger.DB
	writable bool
	damaged  bool // and so to be set aside rather than removed
	reported bool // its damage has been counted
	gone     bool
	// unreadable says that opening it fails, and that this has been logged.
	unreadable bool
}

// extent is guarded by the Log's lock.
type extent struct {
	first, end uint64
	size       int64
	written    time.Time
}

// What Badger adds on disk.
const (
	segmentOverhead = 32 << 10
	recordOverhead  = 96
)

// sealFile marks a segment as closed cleanly, and vouches for its index.
const sealFile = "SEAL"

func badgerOptions(dir string, capacity int64) badger.Options {
	const smallest = 1 << 20
	return badger.DefaultOptions(dir).
		WithLogger(nil).WithMetricsEnabled(false).WithBypassLockGuard(true).WithDetectConflicts(false).
		// put syncs the value log alone: the index is of use only once it is sealed.
		WithSyncWrites(false).
		// Every frame goes to the value log, which is all that salvage reads.
		WithValueThreshold(frameHeader).WithValueLogFileSize(max(capacity, smallest)).
		// Keys are few, and never rewritten or deleted: no cache, filter or compaction pays.
		WithMemTableSize(smallest).WithBaseTableSize(smallest).WithNumMemtables(2).
		WithNumCompactors(0).WithNumLevelZeroTables(1 << 10).WithNumLevelZeroTablesStall(1 << 11).
		WithBlockCacheSize(0).WithCompression(options.None).WithBloomFalsePositive(0)
}

func createSegment(dir string, first uint64, capacity int64) (*segment, error) {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	s := &segment{dir: dir, writable: true, extent: extent{first: first, end: first, size: segmentOverhead}}
	var err error
	if s.db, err = badger.Open(badgerOptions(dir, capacity)); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	s.values, err = os.OpenFile(filepath.Join(dir, "000001"+valueLogSuffix), os.O_WRONLY, 0)
	if err = errors.Join(err, syncPath(dir), syncPath(filepath.Dir(dir))); err != nil {
		s.gone = true
		return nil, errors.Join(err, s.close(extent{}), os.RemoveAll(dir))
	}
	return s, nil
}

func key(position uint64) []byte { return binary.BigEndian.AppendUint64(nil, position) }

// put writes and syncs a frame. Only the segment's one writer calls it.
func (s *segment) put(position uint64, frame []byte) error {
	err := s.db.Update(func(txn *badger.Txn) error { return txn.Set(key(position), frame) })
	if err == nil && len(frame) >= worthUnmapping {
		// A fault maps more than was written, so unmap all of the file, which starts with the first value.
		err = s.visit(s.first, func(value []byte) error {
			unmap(value[:cap(value)])
			return nil
		})
	}
	if err != nil {
		return err
	}
	return s.values.Sync()
}

// get returns a copy of a record. The caller holds s.mu, and s.db is open.
func (s *segment) get(position uint64) (record []byte, err error) {
	defer func() {
		if recover() != nil || err != nil { // Badger slices by lengths that it has not checked
			record, err = nil, ErrDamaged
		}
	}()
	err = s.visit(position, func(value []byte) error {
		frame, at, ok := readFrame(value)
		if !ok || at != position {
			return ErrDamaged
		}
		record = slices.Clone(frameRecord(frame))
		return nil
	})
	return record, err
}

// visit shows use a value where Badger has mapped it, and then unmaps it.
func (s *segment) visit(position uint64, use func(value []byte) error) error {
	return s.db.View(func(txn *badger.Txn) error {
		item, err := txn.Get(key(position))
		if err != nil {
			return err
		}
		return item.Value(func(value []byte) error {
			defer unmap(value)
			return use(value)
		})
	})
}

const worthUnmapping = 16 << 10

// unmap takes the pages of a mapped file out of the process; what was written stays in the page cache.
// Mapped pages count as resident memory, and syncing them interrupts every other core once a page.
func unmap(mapped []byte) {
	if len(mapped) >= worthUnmapping {
		_ = unix.Madvise(view.Pages(mapped), unix.MADV_DONTNEED) // it is only advice
	}
}

// close gives up the segment's memory maps. One that was being written is sealed with its final extent.
func (s *segment) close(final extent) error {
	if s.db == nil {
		return nil
	}
	err := s.db.Close()
	wasWritable := s.writable
	if wasWritable {
		err = errors.Join(err, s.values.Close())
	}
	s.db, s.writable = nil, false
	if err != nil || !wasWritable || s.gone {
		return err
	}
	sum, err := indexChecksum(s.dir)
	if err != nil {
		return err
	}
	seal := make([]byte, frameHeader)
	seal = wire.AppendUint(wire.AppendUint(wire.AppendUint(seal, final.end), final.size), final.written.Unix())
	return writeSynced(filepath.Join(s.dir, sealFile), finishFrame(wire.AppendFixed32(seal, sum), final.first))
}

// readSeal returns what the segment in dir was sealed with.
func readSeal(dir string) (e extent, indexSum uint32, ok bool) {
	content, _ := os.ReadFile(filepath.Join(dir, sealFile)) // unreadable is unsealed
	frame, first, ok := readFrame(content)
	if !ok {
		return e, 0, false
	}
	r := wire.NewReader(string(frameRecord(frame)))
	return extent{first: first, end: r.Uint(), size: int64(r.Uint()), written: time.Unix(int64(r.Uint()), 0)}, r.Fixed32(), true
}

// openSealed opens the segment for reading. Badger is only shown an index that
// is intact, because it panics on a damaged one in goroutines of its own.
func (s *segment) openSealed() error {
	_, want, sealed := readSeal(s.dir)
	sum, err := indexChecksum(s.dir)
	if err != nil {
		return err
	}
	if !sealed || sum != want {
		return ErrDamaged
	}
	if s.db, err = badger.Open(badgerOptions(s.dir, 0).WithReadOnly(true)); err != nil {
		s.db = nil
		return fmt.Errorf("%w: Badger cannot open it", ErrDamaged)
	}
	return nil
}

// indexChecksum covers the names of a segment's files, and the content of all but the values.
func indexChecksum(dir string) (sum uint32, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		name := entry.Name()
		if name == sealFile || name == "DISCARD" { // unused, since values are never discarded
			continue
		}
		if sum = crc32.Update(sum, castagnoli, []byte(name)); strings.HasSuffix(name, valueLogSuffix) {
			continue
		}
		content, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			return 0, err
		}
		sum = crc32.Update(sum, castagnoli, content)
	}
	return sum, err
}
