// Package store keeps opaque records on disk until they are no longer needed.
//
// One Badger database used as a queue never gives back disk or mapped memory,
// so a Log is a series of small ones, each deleted as a whole.
package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/gofrs/flock"
	"github.com/rs/zerolog"
	"golang.org/x/sys/unix"

	"tracefixd/setting"
)

// Config is the store section of the configuration.
type Config struct {
	Dir     string       `yaml:"dir"`
	MaxSize setting.Size `yaml:"max_size"`
}

// DefaultConfig returns the defaults.
func DefaultConfig() Config { return Config{Dir: "./tracefixd-data", MaxSize: setting.GiB} }

// Validate checks the folder's name and the limit.
func (c *Config) Validate() error {
	if c.Dir == "" {
		return setting.Errorf("dir", "expected the name of a folder")
	}
	if c.MaxSize < setting.MiB {
		return setting.Errorf("max_size", "expected a size of at least 1MiB")
	}
	return nil
}

// formatFile is empty, and locked while the store is open. The version is in its name, where damage cannot reach.
const (
	formatPrefix = "format-"
	formatFile   = formatPrefix + "1"
)

// Badger writes through memory maps, so a full disk would kill the process
// rather than fail a call. Senders are refused with admissionReserve left, and
// nothing at all is written with less than writeReserve.
const (
	admissionReserve = 8 << 20
	writeReserve     = 2 << 20
)

// ErrDiskFull says that the store's filesystem has too little room.
var ErrDiskFull = errors.New("the disk that holds store.dir is nearly full")

// Store is a folder of logs.
type Store struct {
	config    Config
	lock      *flock.Flock
	log       zerolog.Logger
	damaged   atomic.Int64
	asideSize atomic.Int64
}

// Open locks the folder, creating it if need be.
func Open(config Config, log zerolog.Logger) (*Store, error) {
	if err := os.MkdirAll(config.Dir, 0o700); err != nil {
		return nil, fmt.Errorf("store.dir: %w", err)
	}
	entries, err := os.ReadDir(config.Dir)
	if err != nil {
		return nil, fmt.Errorf("store.dir: %w", err)
	}
	for _, entry := range entries {
		if other, _ := filepath.Match(formatPrefix+"[0-9]*", entry.Name()); other && entry.Name() != formatFile {
			return nil, fmt.Errorf("store.dir: %s is in %s, and this version of tracefixd reads %s", config.Dir, entry.Name(), formatFile)
		}
	}
	s := &Store{config: config, log: log, lock: flock.New(filepath.Join(config.Dir, formatFile))}
	locked, err := s.lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("store.dir: %w", err)
	}
	if !locked {
		return nil, fmt.Errorf("store.dir: another tracefixd is using %s", config.Dir)
	}
	s.asideSize.Store(diskUsage(s.Path(asideDir)))
	return s, nil
}

// Close unlocks the folder. The logs must be closed first.
func (s *Store) Close() error { return s.lock.Unlock() }

// Path returns the path of a file in the store's folder.
func (s *Store) Path(name string) string { return filepath.Join(s.config.Dir, name) }

// MaxSize returns the configured limit in bytes.
func (s *Store) MaxSize() int64 { return int64(s.config.MaxSize) }

// Damaged counts the times that damage was found.
func (s *Store) Damaged() int64 { return s.damaged.Load() }

func (s *Store) needRoom(bytes int64) error {
	var fs unix.Statfs_t
	if err := unix.Statfs(s.config.Dir, &fs); err != nil {
		return fmt.Errorf("store.dir: %w", err)
	}
	if fs.Bavail*uint64(fs.Bsize) < uint64(bytes) {
		return ErrDiskFull
	}
	return nil
}

// syncPath flushes a file, or a folder's list of names.
func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

func writeSynced(path string, content []byte) error {
	if err := os.WriteFile(path, content, 0o600); err != nil {
		return err
	}
	return errors.Join(syncPath(path), syncPath(filepath.Dir(path)))
}
