package store

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// An I/O error that lasts while the disk takes writes is damage. Otherwise one bad page would hold up all other records.

const (
	readRetries = 5
	readPause   = time.Second
	probeFile   = "probe"
)

// readAt is ReadAt on the segment's file. The pages that are lost for good are reported, and read as zeros.
func (e extent) readAt(b []byte, offset int64) (int, error) {
	for retries := 0; ; retries++ {
		n, err := e.log.store.readAt(e.opened, b, offset)
		if !errors.Is(err, syscall.EIO) || !e.log.takesWrites() {
			return n, err
		}
		if retries == readRetries || e.reported.Load() {
			return e.readPages(b, offset)
		}
		time.Sleep(readPause)
	}
}

func (e extent) readPages(b []byte, offset int64) (done int, err error) {
	for done < len(b) && err == nil {
		at := offset + int64(done)
		page := b[done:min(done+pageSize-int(at%pageSize), len(b))]
		var n int
		n, err = e.log.store.readAt(e.opened, page, at)
		if errors.Is(err, syscall.EIO) && e.log.takesWrites() {
			e.log.report(e)
			clear(page)
			n, err = len(page), nil
		}
		done += n
	}
	return done, err
}

// takesWrites reports whether the log's disk can make a new file durable.
func (l *Log) takesWrites() bool {
	path := filepath.Join(l.dir, probeFile)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return false
	}
	defer os.Remove(path)
	_, err = file.WriteString(probeFile)
	return errors.Join(err, l.store.Sync(file), file.Close()) == nil
}
