package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// asideDir holds what could not be read or delivered. Only an operator removes it.
const asideDir = "set-aside"

// SetAside saves content that the backend refused, and returns its path.
// It fails once an eighth of the store's limit is set aside.
func (s *Store) SetAside(suffix string, content []byte) (string, error) {
	path, err := s.asidePath(suffix, int64(len(content)))
	if err != nil {
		return "", err
	}
	if err := os.WriteFile(path, content, 0o600); err != nil {
		return "", err
	}
	return path, errors.Join(s.syncPath(path), s.syncPath(filepath.Dir(path)))
}

// asidePath returns the name for a new file of the given size, if there is room for it.
func (s *Store) asidePath(suffix string, size int64) (string, error) {
	dir, limit := s.Path(asideDir), s.MaxSize()/8
	if s.asideSize.Load()+size > limit {
		s.asideSize.Store(diskUsage(dir)) // it may have been emptied
	}
	if s.asideSize.Load()+size > limit {
		return "", errors.New("the folder " + dir + " has reached an eighth of store.max_size")
	}
	if err := errors.Join(s.needRoom(size+indexReserve), s.makeDir(dir)); err != nil {
		return "", err
	}
	const block = 4096
	s.asideSize.Add(size + block)
	return filepath.Join(dir, time.Now().UTC().Format("20060102T150405.000000000-")+suffix), nil
}

// reportDamage counts and logs a damaged segment, and keeps it for inspection if there is room.
func (s *Store) reportDamage(segmentPath string) {
	s.damaged.Add(1)
	event := s.log.Error().Str("segment", segmentPath)
	path, err := s.asidePath("damaged-segment", diskUsage(segmentPath))
	if err == nil && os.Link(segmentPath, path) == nil {
		event = event.Str("path", path)
	}
	event.Msg("a part of the store is damaged; its intact records are delivered")
}

// diskUsage adds up the blocks under path.
func diskUsage(path string) (bytes int64) {
	const blockSize = 512
	// What cannot be read takes no room that we know of.
	_ = filepath.Walk(path, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			bytes += info.Sys().(*syscall.Stat_t).Blocks * blockSize
		}
		return nil
	})
	return bytes
}
