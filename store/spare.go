package store

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// A busy log writes over the files of its trimmed segments. Their blocks are allotted and
// their pages cached, so a write and its sync take a third of the CPU, and of the time.

const spareSuffix = ".spare"

// spares are the files that wait to be reused. The Log's lock guards them.
type spares struct {
	paths []string
	limit int
}

// keepSpares sets how many spares the log may have, and deletes the others.
func (l *Log) keepSpares(limit int) (err error) {
	l.mu.Lock()
	kept := min(limit, len(l.spares.paths))
	others := l.spares.paths[kept:]
	l.spares = spares{l.spares.paths[:kept:kept], limit}
	l.mu.Unlock()
	for _, path := range others {
		err = errors.Join(err, os.RemoveAll(path))
	}
	return err
}

// discard makes a spare of the file of a trimmed segment, or else deletes it.
func (l *Log) discard(s *segment) error {
	l.mu.Lock()
	isWanted := len(l.spares.paths) < l.spares.limit && s.size() >= l.segmentSize
	l.mu.Unlock()
	spare := l.path(s) + spareSuffix
	var file unix.Stat_t
	isOurs := unix.Stat(l.path(s), &file) == nil && file.Nlink == 1 // set-aside, or a backup, may have a link to it
	if !isWanted || !isOurs || os.Rename(l.path(s), spare) != nil {
		return os.RemoveAll(l.path(s))
	}
	if os.Truncate(spare, l.segmentSize) != nil { // or it could stay larger than its next segment, uncounted
		return os.RemoveAll(spare)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.spares.paths = append(l.spares.paths, spare)
	return nil
}

// takeSpare gives a new segment a spare as its file, and reports whether it could.
func (l *Log) takeSpare(s *segment) bool {
	l.mu.Lock()
	last := len(l.spares.paths) - 1
	if last < 0 {
		l.mu.Unlock()
		return false
	}
	spare := l.spares.paths[last]
	l.spares.paths = l.spares.paths[:last]
	l.mu.Unlock()

	if l.reuse(spare, s) != nil {
		_ = os.Remove(spare) // making a new file will tell what is wrong
		return false
	}
	return true
}

// reuse marks the spare as empty before it renames it, so that no crash leaves a segment that looks damaged.
func (l *Log) reuse(spare string, s *segment) error {
	file, err := os.OpenFile(spare, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.Write(appendEndMark(nil, s.start))
	if err := errors.Join(err, l.store.Sync(file), file.Close()); err != nil {
		return err
	}
	if err := errors.Join(os.Rename(spare, l.path(s)), l.store.syncPath(l.dir)); err != nil {
		return err
	}
	file, err = os.OpenFile(l.path(s), os.O_RDWR, 0)
	if err == nil {
		s.file.Store(file)
		s.allotted = l.segmentSize
	}
	return err
}

// sparesSize returns the bytes that the spares take.
func (l *Log) sparesSize() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return int64(len(l.spares.paths)) * l.segmentSize
}

// sparesWanted is 0 unless the table is busy and has room. Content must not outlast its segment.
func (t *Table[S]) sparesWanted(now time.Duration, others int64) int {
	const most = 8
	maxSize := t.store.MaxSize()
	if t.isResting(now) || t.holdsContent() || others+t.DiskSize() > maxSize/2 || t.store.needRoom(maxSize/4) != nil {
		return 0
	}
	return int(min(maxSize/16/t.segmentSize, most))
}
