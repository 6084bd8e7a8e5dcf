// Package migrate rewrites a store in format 1 as format 2. Nothing else knows format 1.
//
// Format 1 has two logs. spool/ holds the queue, with journals of the traces' trees and of their parts.
// parked/ holds the spans of unsampled runs. Both are only read. The new store is built in a folder beside
// them, and counts from the moment that the format file is renamed. Until then a start begins again.
package migrate

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"github.com/rs/zerolog"

	"tracefixd/internal/pipeline"
	"tracefixd/store"
)

// The names in store.dir.
const (
	oldFormatFile = "format-1"
	spoolDir      = "spool"
	parkedDir     = "parked"
	asideDir      = "set-aside"
	stagingDir    = "migrating"
)

// Open is store.Open, after migrating the folder if it is in format 1. If ctx is done first, the folder stays as it was.
func Open(ctx context.Context, config store.Config, stages pipeline.Config, log zerolog.Logger) (*store.Store, error) {
	m := &migration{dir: config.Dir, log: log}
	if err := m.run(ctx, config, stages); err != nil {
		return nil, fmt.Errorf("store.dir: %w", err)
	}
	opened, err := store.Open(config, log)
	if err == nil {
		opened.CountDamage(int64(len(m.damaged)))
	}
	return opened, err
}

func (m *migration) path(name string) string { return filepath.Join(m.dir, name) }

func (m *migration) has(name string) bool {
	_, err := os.Stat(m.path(name))
	return err == nil
}

func (m *migration) run(ctx context.Context, config store.Config, stages pipeline.Config) error {
	formatFile := oldFormatFile
	if m.has(store.FormatFile) {
		formatFile = store.FormatFile
	}
	if !m.has(formatFile) || formatFile == store.FormatFile && !m.has(stagingDir) {
		return nil
	}
	// The lock stays with the file when it is renamed. A file that another daemon has just renamed is not made again.
	lock := flock.New(m.path(formatFile), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	locked, err := lock.TryLock()
	if err != nil {
		return err
	}
	if !locked || !m.has(formatFile) {
		return fmt.Errorf("another tracefixd is using %s", m.dir)
	}
	if formatFile == oldFormatFile {
		if err := m.migrate(ctx, config, stages); err != nil {
			return err
		}
	}
	return m.finish()
}

// migrate builds the new store, and switches to it.
func (m *migration) migrate(ctx context.Context, config store.Config, stages pipeline.Config) error {
	began := time.Now()
	m.log.Info().Str("dir", m.dir).Msg("migrating the store from format 1 to format 2; senders wait until it is done")
	config.Dir = m.path(stagingDir)
	if err := os.RemoveAll(config.Dir); err != nil {
		return err
	}
	if err := m.build(ctx, config, stages); err != nil {
		if errors.Is(err, store.ErrDiskFull) || errors.Is(err, syscall.ENOSPC) {
			err = fmt.Errorf("%w; free three times the size of %s, or let the previous version empty its queue",
				store.ErrDiskFull, m.dir)
		}
		err = fmt.Errorf("cannot migrate to format 2, and the store is left as it was: %w", err)
		return errors.Join(err, os.RemoveAll(config.Dir))
	}
	m.setDamagedAside()
	if err := syncDir(m.dir); err != nil {
		return err
	}
	if err := os.Rename(m.path(oldFormatFile), m.path(store.FormatFile)); err != nil {
		return err
	}
	m.log.Info().Int64("queued_spans", m.queued).Int64("waiting_spans", m.waiting).Int64("parked_spans", m.parked).
		Int64("lost_spans", m.lost).Int("traces", m.traces).Stringer("took", time.Since(began).Round(time.Millisecond)).
		Msg("migrated the store to format 2")
	return nil
}

// setDamagedAside keeps the damaged segments for inspection. Links take no room, and leave the old store as it is.
func (m *migration) setDamagedAside() {
	for _, dir := range m.damaged {
		event := m.log.Error().Str("segment", dir)
		name := fmt.Sprintf("format-1-%s-%s-damaged-segment", filepath.Base(filepath.Dir(dir)), filepath.Base(dir))
		path := filepath.Join(m.path(asideDir), name)
		_ = os.MkdirAll(m.path(asideDir), 0o700) // if that fails, so does the link
		if err := os.Link(filepath.Join(dir, valueLog), path); err == nil || errors.Is(err, fs.ErrExist) {
			event = event.Str("path", path)
		}
		event.Msg("a part of the store is damaged; its intact records are delivered")
	}
}

// finish moves the new logs into place, and deletes the old. The staging folder goes last: it says that this is to do.
func (m *migration) finish() error {
	staging := m.path(stagingDir)
	entries, err := os.ReadDir(staging)
	if err != nil {
		return err
	}
	if err := syncDir(m.dir); err != nil { // the switch is durable before anything relies on it
		return err
	}
	for _, entry := range entries {
		if entry.Name() != store.FormatFile {
			err = errors.Join(err, os.Rename(filepath.Join(staging, entry.Name()), m.path(entry.Name())))
		}
	}
	if err := errors.Join(err, syncDir(m.dir), syncDir(staging)); err != nil {
		return err
	}
	err = errors.Join(os.RemoveAll(m.path(spoolDir)), os.RemoveAll(m.path(parkedDir)), syncDir(m.dir))
	if err == nil {
		err = os.RemoveAll(staging)
	}
	if err != nil {
		m.log.Warn().Err(err).Msg("cannot delete the files of format 1; the next start tries again")
	}
	return nil
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
