package store

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"tracefixd/span/tagged"
	"tracefixd/span/view"
)

// erasingFile is a segment's replacement while it is written.
const erasingFile = "erasing"

// ExpectContent must be called before content is committed. From then on the journal gives it up as soon as it can.
func (j *Journal) ExpectContent() {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.last.contentFrom == 0 {
		j.last.contentFrom = max(j.End(), 1)
	}
}

// holdsContent reports whether the journal may ever have been given content.
func (j *Journal) holdsContent() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.last.contentFrom != 0
}

// eraseContent zeroes the content and the entries in the segments that end by a position, a few at a time.
// Otherwise a destination that is down would keep on disk what only the others may have.
func (j *Journal) eraseContent(before uint64) error {
	const atOnce = 8
	for range atOnce {
		j.mu.Lock()
		from := j.last.contentFrom
		j.mu.Unlock()
		starts := j.starts()
		if from == 0 || len(starts) == 0 {
			return nil
		}
		e := j.extentAt(max(from, starts[0]))
		if e.start == starts[len(starts)-1] || e.next > before {
			return nil
		}
		if err := j.rewrite(e, eraseCommits); err != nil {
			return err
		}
		j.mu.Lock()
		j.last.contentFrom = e.next
		j.mu.Unlock()
		if err := j.joinToPrevious(e); err != nil {
			return err
		}
	}
	return nil
}

func eraseCommits(payload []byte) {
	start := 0
	for r := tagged.Read(view.String(payload)); r.Next(); start = len(payload) - r.Remaining() {
		if r.Number() == commitContent || r.Number() == commitEntries {
			clear(view.Bytes(r.Text()))
			tagged.Header(payload[start:start], commitErased, len(r.Text())) // as long as the header that it replaces
		}
	}
}

// rewrite replaces a finished segment with one in which change has edited each payload in place.
func (l *Log) rewrite(e extent, change func(payload []byte)) error {
	if err := l.store.needRoom(int64(e.limit-e.start) + indexReserve); err != nil {
		return err
	}
	path := filepath.Join(l.dir, erasingFile)
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	unread := l.eachFrame(e.start, e.limit, func(payload []byte, payloadAt uint64) {
		change(payload)
		frame := append(make([]byte, frameHeader, frameHeader+len(payload)), payload...)
		sealFrame(frame, payloadAt-frameHeader)
		_, unwritten := file.WriteAt(frame, int64(payloadAt-frameHeader-e.start))
		err = errors.Join(err, unwritten)
	})
	err = errors.Join(err, unread, file.Truncate(int64(e.limit-e.start)), l.store.Sync(file))

	l.writer <- struct{}{} // which would take the old file for deleted, and restore it
	defer func() { <-l.writer }()
	if err == nil {
		err = os.Rename(path, l.path(e.segment))
	}
	if err != nil {
		return errors.Join(err, file.Close(), os.Remove(path))
	}
	e.file.Store(file) // readers may be using the old one, so the garbage collector closes it
	return l.store.syncPath(l.dir)
}

// joinToPrevious moves a finished segment that is not retained to the end of the one before, if it fits there.
// Each rest starts a segment, and a long outage would otherwise keep a file open for each.
func (l *Log) joinToPrevious(e extent) error {
	l.writer <- struct{}{} // which may replace their files
	defer func() { <-l.writer }()
	previous := l.extentAt(e.start - 1)
	if e.start == 0 || previous.limit != e.start || int64(e.limit-previous.start) > l.segmentSize {
		return nil
	}
	from := io.NewSectionReader(e.file.Load(), 0, int64(e.limit-e.start))
	_, err := io.Copy(io.NewOffsetWriter(previous.opened, int64(e.start-previous.start)), from)
	if err := errors.Join(err, l.store.Sync(previous.opened)); err != nil || l.isDeleted(previous.segment) {
		return err
	}
	if err := os.Remove(l.path(e.segment)); err != nil {
		return err
	}
	l.mu.Lock()
	previous.end = e.end
	// Readers may be using its file, so the garbage collector closes it.
	l.segments = slices.DeleteFunc(l.segments, func(s *segment) bool { return s == e.segment })
	l.mu.Unlock()
	return l.store.syncPath(l.dir)
}
