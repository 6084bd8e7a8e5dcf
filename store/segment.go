package store

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
)

// A segment's file is named for the position at which it starts.
const (
	positionDigits = 16
	segmentSuffix  = ".log"
)

// segment is one file of a Log. The file stays open, and is never mapped.
type segment struct {
	start    uint64
	file     atomic.Pointer[os.File] // nil before its first frame is written
	reported atomic.Bool             // its damage has been counted

	allotted int64 // how far the Log's writer has made the file reach beyond its frames

	// The Log's lock guards these.
	end      uint64
	retained int
}

func (s *segment) size() int64 { return int64(s.end - s.start) }

func (s *segment) close() error {
	if file := s.file.Load(); file != nil {
		return file.Close()
	}
	return nil
}

func (l *Log) openSegments() error {
	entries, err := os.ReadDir(l.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), spareSuffix) {
			_ = os.Remove(filepath.Join(l.dir, entry.Name())) // one that stays does no harm
		}
		digits, isSegment := strings.CutSuffix(entry.Name(), segmentSuffix)
		start, notNumber := strconv.ParseUint(digits, 10, 64)
		if !isSegment || notNumber != nil {
			continue
		}
		s := &segment{start: start}
		file, err := os.OpenFile(l.path(s), os.O_RDWR, 0)
		if err != nil {
			return err
		}
		s.file.Store(file)
		if before := l.segmentAt(start); before != nil {
			before.end = min(before.end, start)
		}
		l.segments = append(l.segments, s)
		size, err := file.Seek(0, io.SeekEnd)
		if err != nil {
			return err
		}
		s.end = start + uint64(size)
		l.end = s.end
	}
	if err != nil || len(l.segments) == 0 {
		return err
	}
	return l.cutAfterFrames()
}

// cutAfterFrames finds where the last segment ends, and removes what its file has beyond that.
func (l *Log) cutAfterFrames() error {
	last := len(l.segments) - 1
	s := l.segments[last]
	file := s.file.Load()
	data := make([]byte, s.size())
	if _, err := (extent{segment: s, log: l, opened: file}).readAt(data, 0); err != nil {
		return err
	}
	length, isMarked := framesLength(data, s.start)
	s.end = s.start + uint64(length)
	l.end = s.end
	if s.size() == 0 {
		l.segments = l.segments[:last]
		return errors.Join(s.close(), os.Remove(l.path(s)))
	}
	if isMarked {
		length += frameHeader
	}
	// A process that was killed may have written frames that it never synced, and that now count.
	return errors.Join(file.Truncate(int64(length)), l.store.Sync(file))
}

// write makes a frame durable. After a failure it writes the same bytes to the same place.
func (l *Log) write(s *segment, frame []byte, position uint64) (err error) {
	defer func() {
		if errors.Is(err, syscall.ENOSPC) {
			err = ErrDiskFull
		}
	}()
	if s.file.Load() == nil && !l.takeSpare(s) {
		if err := l.create(s); err != nil {
			return err
		}
	}
	file := s.file.Load()
	marked := appendEndMark(frame, position+uint64(len(frame)))
	if _, err := file.WriteAt(marked, int64(position-s.start)); err != nil {
		return err
	}
	l.allotAhead(s, int64(position-s.start), int64(len(marked)))
	if err := l.store.Sync(file); err != nil {
		return err
	}
	if position == s.start && position > 0 {
		l.cutSurplus(position - 1)
	}
	if isFull := int64(position-s.start)+int64(len(frame)) >= l.segmentSize; isFull && l.isSeldomRead {
		uncache(file)
	}
	if l.isDeleted(s) || position == s.start {
		return l.restoreDeleted()
	}
	return nil
}

// create makes the segment's file, with the content of the one that it had before, if any.
func (l *Log) create(s *segment) error {
	if err := l.store.makeDir(l.dir); err != nil {
		return err
	}
	file, err := os.OpenFile(l.path(s), os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if old := s.file.Load(); old != nil { // readers may be using it, so the garbage collector closes it
		_, err = io.Copy(file, io.NewSectionReader(old, 0, 1<<62))
		err = errors.Join(err, l.store.Sync(file))
	}
	if err := errors.Join(err, l.store.syncPath(l.dir)); err != nil {
		return errors.Join(err, file.Close())
	}
	s.file.Store(file)
	return nil
}

// isDeleted reports whether the segment's open file is no longer the one that a restart would find.
func (l *Log) isDeleted(s *segment) bool {
	file := s.file.Load()
	if file == nil {
		return false
	}
	named, missing := os.Stat(l.path(s))
	open, err := file.Stat() // second, since trim closes a file before it removes it
	if err != nil {
		return false
	}
	return missing != nil || !os.SameFile(open, named)
}

// checkFiles is for a log that nothing is written to, and so would not notice that its files are gone.
func (l *Log) checkFiles() error {
	l.mu.Lock()
	head := l.segmentAt(l.end)
	l.mu.Unlock()
	if head == nil || !l.isDeleted(head) {
		return nil
	}
	l.writer <- struct{}{}
	defer func() { <-l.writer }()
	return l.restoreDeleted()
}

// restoreDeleted writes deleted segments again from their open files, since senders were told that they are durable.
func (l *Log) restoreDeleted() error {
	l.mu.Lock()
	segments := slices.Clone(l.segments)
	l.mu.Unlock()
	for _, s := range segments {
		if !l.isDeleted(s) {
			continue
		}
		if err := l.create(s); err != nil {
			return err
		}
		l.store.log.Warn().Str("path", l.path(s)).Msg("a file in store.dir was deleted while in use, and is restored")
	}
	return nil
}
