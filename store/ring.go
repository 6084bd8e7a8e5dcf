package store

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Ring keeps the latest bytes that it was given, in a bounded folder. It is for what may be lost: it is synced only
// for Notes, passes over damage, and drops what it cannot write. It is safe for concurrent use.
type Ring struct {
	store *Store
	dir   string
	limit int64

	mu      sync.Mutex
	files   []ringFile // oldest first
	head    *os.File   // the last of them, if this process has made it
	written int64      // to head
	synced  int64      // of those
	counted int64
	pending []byte // the frame that Append adds to, or empty
	// isSynced says that sync will be called, so that a full file is synced too.
	isSynced bool
}

type ringFile struct{ number, size int64 }

// start is the position of the file's first frame. The checksums of the frames that it held under an earlier number do not fit it.
func (f ringFile) start() uint64 { return uint64(f.number) * 0x9E3779B97F4A7C15 }

const ringSuffix = ".ring"

// OpenRing opens the ring with the given name, which takes at most limit bytes.
func (s *Store) OpenRing(name string, limit int64) *Ring {
	r := &Ring{store: s, dir: s.Path(name), limit: limit}
	entries, _ := os.ReadDir(r.dir) // the first write makes it
	for _, entry := range entries {
		number, notNumber := strconv.ParseInt(strings.TrimSuffix(entry.Name(), ringSuffix), 10, 64)
		info, err := entry.Info()
		if notNumber == nil && err == nil {
			r.files = append(r.files, ringFile{number, info.Size()})
		}
	}
	r.makeRoom(0)
	r.count()
	return r
}

func (r *Ring) path(f ringFile) string {
	return filepath.Join(r.dir, fmt.Sprintf("%0*d%s", positionDigits, f.number, ringSuffix))
}

// fileSize is the step in which the oldest bytes go.
func (r *Ring) fileSize() int64 { return r.limit / 8 }

// Append has fill add to the pending frame. What one call adds stays together.
func (r *Ring) Append(fill func(frame []byte) []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.pending) == 0 {
		r.pending = append(r.pending, make([]byte, frameHeader)...)
	}
	r.pending = fill(r.pending)
	if r.IsFull(r.pending) {
		r.flushLocked()
	}
}

// IsFull reports whether a frame is to be written before it gets more.
func (r *Ring) IsFull(frame []byte) bool {
	const fullFrame = 64 << 10
	return int64(len(frame)) > frameHeader+min(fullFrame, r.fileSize()/4)
}

// Flush writes the pending frame, which then outlasts the process.
func (r *Ring) Flush() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.flushLocked()
}

// sync is Flush, after which what was appended also outlasts a loss of power.
func (r *Ring) sync() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.flushLocked()
	r.syncHead()
}

func (r *Ring) syncHead() {
	if r.head == nil || r.synced == r.written {
		return
	}
	err := r.store.Sync(r.head)
	if r.synced == 0 {
		err = errors.Join(err, r.store.syncPath(r.dir))
	}
	if err != nil {
		r.fail(err)
	}
	r.synced = r.written
}

func (r *Ring) fail(err error) {
	r.closeHead() // no frame may follow a partial one
	r.store.noisyLog.Debug().Err(err).Str("ring", filepath.Base(r.dir)).Msg("a part of a ring is not saved")
}

func (r *Ring) flushLocked() {
	const largestSpare = 256 << 10
	if len(r.pending) > frameHeader && int64(len(r.pending)) <= r.limit {
		err := r.write(r.pending)
		r.count()
		if err != nil {
			r.fail(err)
		}
	}
	r.pending = r.pending[:0]
	if cap(r.pending) > largestSpare {
		r.pending = nil
	}
}

func (r *Ring) write(frame []byte) error {
	size := int64(len(frame))
	if r.head == nil || r.written+size > r.fileSize() {
		if r.isSynced {
			r.syncHead()
		}
		r.closeHead()
		if err := r.startFile(max(size, r.fileSize())); err != nil {
			return err
		}
	}
	last := &r.files[len(r.files)-1]
	sealFrame(frame, last.start()+uint64(r.written))
	count, err := r.head.Write(frame)
	r.written += int64(count)
	last.size = max(last.size, r.written)
	return err
}

// startFile begins a file that may grow to size. It takes over the oldest if it can,
// since writing over cached pages costs a third of what new ones do.
func (r *Ring) startFile(size int64) (err error) {
	var next ringFile
	if len(r.files) > 0 {
		next.number = r.files[len(r.files)-1].number + 1
	}
	flags := os.O_WRONLY | os.O_CREATE | os.O_TRUNC
	if r.sizeLocked()+size > r.limit && r.files[0].size <= size && os.Rename(r.path(r.files[0]), r.path(next)) == nil {
		next.size, r.files, flags = r.files[0].size, r.files[1:], os.O_WRONLY
	} else if err := cmp.Or(r.store.needRoom(2*admissionReserve+size), r.store.makeDir(r.dir)); err != nil {
		return err // spans need the disk more
	}
	r.makeRoom(size)
	r.head, err = os.OpenFile(r.path(next), flags, 0o600)
	if err == nil || next.size > 0 {
		r.files, r.written, r.synced = append(r.files, next), 0, 0
	}
	return err
}

func (r *Ring) closeHead() {
	if r.head != nil {
		_ = r.head.Close()
		r.head = nil
	}
}

// makeRoom deletes the oldest files until size more bytes fit.
func (r *Ring) makeRoom(size int64) {
	for len(r.files) > 0 && r.sizeLocked()+size > r.limit {
		_ = os.Remove(r.path(r.files[0])) // it may be gone
		r.files = r.files[1:]
	}
}

// RingsSize returns the bytes on disk of all the store's rings.
func (s *Store) RingsSize() int64 { return s.ringsSize.Load() }

// count brings the ring's share of RingsSize up to date.
func (r *Ring) count() {
	size := r.sizeLocked()
	r.store.ringsSize.Add(size - r.counted)
	r.counted = size
}

func (r *Ring) sizeLocked() (size int64) {
	for _, f := range r.files {
		size += f.size
	}
	return size
}

// Each visits all that the ring holds, oldest first, a frame at a time. A frame is valid only during its visit.
// Appends go on meanwhile.
func (r *Ring) Each(visit func(frame []byte)) {
	r.mu.Lock()
	r.flushLocked()
	files := slices.Clone(r.files)
	r.mu.Unlock()
	var payload []byte
	reader := bufio.NewReader(nil)
	for _, f := range files {
		file, err := os.Open(r.path(f))
		if err != nil { // it has made room
			continue
		}
		reader.Reset(file)
		for position := f.start(); ; position += frameHeader + uint64(len(payload)) {
			payload, err = readRingFrame(reader, position, payload)
			if err != nil {
				break
			}
			visit(payload)
		}
		_ = file.Close()
	}
}

func readRingFrame(from io.Reader, position uint64, spare []byte) (payload []byte, err error) {
	var header [frameHeader]byte
	_, err = io.ReadFull(from, header[:])
	length, sum, ok := parseHeader(header[:], position)
	if err != nil || !ok {
		return spare, errors.Join(errDamaged, err)
	}
	payload = slices.Grow(spare[:0], int(length))[:length]
	_, err = io.ReadFull(from, payload)
	if err == nil && checksum(payload) != sum {
		err = errDamaged
	}
	return payload, err
}

// Close writes the pending frame, and closes the ring's file.
func (r *Ring) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.flushLocked()
	r.closeHead()
}
