// Package store keeps on disk what must outlive a request.
//
//   - A [Log] holds bytes: append-only, checksummed, and synced once for many callers.
//   - A [Journal] is a Log of commits, which each [Queue] reads with a cursor of its own.
//   - A [Ring] holds the latest bytes of what may be lost.
//   - A [Table] holds state by trace id in a Journal, with a cache in memory. Badger says where the
//     traces that left the cache are, and an archive holds those that are finished.
package store

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/uuid"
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

// FormatFile is empty, and locked while the store is open. The version is in its name, where damage cannot reach.
const (
	formatPrefix = "format-"
	FormatFile   = formatPrefix + "2"
)

const keyFile = "key"

// Senders are refused when less than admissionReserve is free, which leaves room to finish what was accepted.
// Badger writes through memory maps, where a full disk kills the process, so it gets nothing below indexReserve.
const (
	admissionReserve = 8 << 20
	indexReserve     = 4 << 20
)

// ErrDiskFull says that the store's filesystem has too little room.
var ErrDiskFull = errors.New("the disk that holds store.dir is nearly full")

// Store is a folder of logs and indexes. It is safe for concurrent use.
type Store struct {
	// Sync makes a file, or a folder's list of names, durable. Tests replace it before they open a log.
	Sync func(*os.File) error
	// readAt reads from a segment. Tests replace it.
	readAt func(*os.File, []byte, int64) (int, error)

	config    Config
	log       zerolog.Logger
	noisyLog  zerolog.Logger
	temporary bool
	key       []byte
	damaged   atomic.Int64
	asideSize atomic.Int64
	ringsSize atomic.Int64
	room      atomic.Pointer[diskRoom]

	lockMu sync.Mutex
	lock   *flock.Flock
}

// Open locks the folder, creating it if need be.
func Open(config Config, log zerolog.Logger) (*Store, error) {
	s := newStore(config, log)
	entries, _ := os.ReadDir(config.Dir) // makeDir reports what is wrong with it
	for _, entry := range entries {
		isFormat, _ := filepath.Match(formatPrefix+"[0-9]*", entry.Name())
		if isFormat && entry.Name() != FormatFile {
			return nil, fmt.Errorf("store.dir: %s is in %s, and this version of tracefixd reads %s",
				config.Dir, entry.Name(), FormatFile)
		}
	}
	if err := s.makeDir(config.Dir); err != nil {
		return nil, fmt.Errorf("store.dir: %w", err)
	}
	s.asideSize.Store(diskUsage(s.Path(asideDir)))
	s.loadKey()
	return s, nil
}

// loadKey reads the store's key, or saves the new one. A lost key loses no record, so no error is reported.
func (s *Store) loadKey() {
	saved, _ := os.ReadFile(s.Path(keyFile))
	if len(saved) == len(s.key) {
		s.key = saved
		return
	}
	if os.WriteFile(s.Path(keyFile), s.key, 0o600) == nil {
		_ = s.syncPath(s.Path(keyFile))
	}
}

// Key returns a random secret that lasts as long as the store, for hashes of values that must not be guessed.
func (s *Store) Key() []byte { return s.key }

// IsTemporary reports whether Close deletes the store.
func (s *Store) IsTemporary() bool { return s.temporary }

// Temporary returns a store that is never synced, and that Close deletes. Its folder is made at the first write.
func Temporary(maxSize setting.Size, log zerolog.Logger) *Store {
	config := Config{Dir: filepath.Join(os.TempDir(), "tracefixd-"+uuid.NewString()), MaxSize: maxSize}
	s := newStore(config, log)
	s.Sync, s.temporary = func(*os.File) error { return nil }, true
	return s
}

func newStore(config Config, log zerolog.Logger) *Store {
	noisyLog := log.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Minute})
	return &Store{
		Sync: syncFile, readAt: (*os.File).ReadAt,
		config: config, log: log, noisyLog: noisyLog, key: []byte(rand.Text()),
	}
}

// Close unlocks the folder. The logs must be closed first.
func (s *Store) Close() error {
	var err error
	if s.lock != nil {
		err = s.lock.Unlock()
	}
	if s.temporary {
		err = errors.Join(err, os.RemoveAll(s.config.Dir))
	}
	return err
}

// Path returns the path of a file in the store's folder.
func (s *Store) Path(name string) string { return filepath.Join(s.config.Dir, name) }

// MaxSize returns the configured limit in bytes.
func (s *Store) MaxSize() int64 { return int64(s.config.MaxSize) }

// Damaged counts the times that damage was found.
func (s *Store) Damaged() int64 { return s.damaged.Load() }

// CountDamage adds to Damaged what was found before the store was opened.
func (s *Store) CountDamage(times int64) { s.damaged.Add(times) }

// makeDir makes sure that dir exists and that the store is locked, also after somebody has deleted it.
func (s *Store) makeDir(dir string) error {
	s.lockMu.Lock()
	defer s.lockMu.Unlock()
	_, missing := os.Stat(dir)
	_, unmarked := os.Stat(s.Path(FormatFile))
	if s.lock != nil && missing == nil && unmarked == nil {
		return nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if s.lock == nil || unmarked != nil {
		lock := flock.New(s.Path(FormatFile))
		locked, err := lock.TryLock()
		if err != nil {
			return err
		}
		if !locked {
			return fmt.Errorf("another tracefixd is using %s", s.config.Dir)
		}
		s.lock = lock
	}
	_ = s.syncPath(filepath.Dir(s.config.Dir)) // it is not ours, and may be unreadable
	return s.syncPath(s.config.Dir)
}

// needRoom returns ErrDiskFull unless bytes are free. A folder that is not there is left for the next write to make.
func (s *Store) needRoom(bytes int64) error {
	// No disk fills this fast, so one with plenty of room is not asked for every request.
	const plenty, lasts = 2 << 30, 100 * time.Millisecond
	if known := s.room.Load(); known != nil && known.free > uint64(bytes)+plenty && time.Since(known.at) < lasts {
		return nil
	}
	var fs unix.Statfs_t
	if unix.Statfs(s.config.Dir, &fs) != nil {
		return nil
	}
	free := fs.Bavail * uint64(fs.Bsize)
	s.room.Store(&diskRoom{free, time.Now()})
	if free < uint64(bytes) {
		return ErrDiskFull
	}
	return nil
}

type diskRoom struct {
	free uint64
	at   time.Time
}

func (s *Store) syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(s.Sync(file), file.Close())
}
