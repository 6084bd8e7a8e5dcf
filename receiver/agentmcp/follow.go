package agentmcp

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/rs/zerolog"
)

// Deliver takes a body for Format.Decode. It returns nil once the body is durable; after an error it gets the tasks again.
type Deliver func(ctx context.Context, body []byte) error

// Follow reads config.Database until ctx is done, and then returns nil. It hands
// each task, once it has ended or stalled, to deliver.
//
// What was delivered is kept in cursorPath and in a copy beside it, whose directory must exist.
// Only an invalid config is an error.
func Follow(ctx context.Context, config Config, cursorPath string, log zerolog.Logger, deliver Deliver) error {
	if err := config.Validate(); err != nil {
		return err
	}
	path, err := filepath.Abs(config.Database)
	if err != nil {
		return fmt.Errorf("find the agent-mcp database: %w", err)
	}
	log = log.With().Str("database", path).Logger()
	f := follower{path: path, file: cursorFile(cursorPath), deliver: deliver, log: log, swept: time.Now()}
	// Saving what was found repairs a damaged file, and gives a sound one its copy.
	f.progress.cursor, f.unsaved = f.file.load(&f.log)
	f.progress.waiting = map[string]wait{}
	ticker := time.NewTicker(config.Interval)
	defer ticker.Stop()
	for {
		err := f.poll(ctx)
		if ctx.Err() == nil {
			f.report(err)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
	}
}

type follower struct {
	path    string
	file    cursorFile
	deliver Deliver
	log     zerolog.Logger

	progress progress
	unsaved  bool
	stamp    stamp
	// changed is when the files were last seen to change, and looked when they were last read to the end.
	changed, looked time.Time
	// swept is when it last looked for stalled tasks.
	swept   time.Time
	problem string
}

// poll costs a few system calls while nothing happens. It keeps reading for a while
// after a change, since a file's time is coarse and is set before a commit is visible.
func (f *follower) poll(ctx context.Context) error {
	now := time.Now()
	if current := stampOf(f.path); current != f.stamp || f.changed.IsZero() {
		f.stamp, f.changed = current, now
		f.progress.unchecked = len(f.progress.Open)
	}
	if f.looked.Sub(f.changed) <= patience || f.progress.busy() || f.problem != "" {
		if err := f.deliverAll(ctx, (*reading).read); err != nil {
			return err
		}
		f.looked = now
	}
	if now.Sub(f.swept) < stall || len(f.progress.Open) == 0 {
		return nil
	}
	f.swept = now
	return f.deliverAll(ctx, (*reading).readStalled)
}

func (f *follower) deliverAll(ctx context.Context, read func(*reading, *snapshot)) (err error) {
	for more := true; more && err == nil; {
		more, err = f.advance(ctx, read)
	}
	return err
}

// advance delivers one body, and reports whether more may be ready.
func (f *follower) advance(ctx context.Context, read func(*reading, *snapshot)) (more bool, err error) {
	if err := f.save(); err != nil {
		return false, err
	}
	r := reading{progress: f.progress.clone(), now: time.Now()}
	err = withSnapshot(ctx, f.path, func(db *snapshot) { read(&r, db) })
	if errors.Is(err, errChanged) {
		return false, nil // the next poll sees the change
	}
	if err != nil {
		return false, fmt.Errorf("read: %w", err)
	}
	if len(r.body) > 0 {
		if err := f.deliver(ctx, r.body); err != nil {
			return false, fmt.Errorf("deliver: %w", err)
		}
		f.unsaved = true
	}
	if r.lostMark {
		f.log.Warn().Msg("the agent-mcp database was replaced or its newest tasks were deleted; " +
			"tasks created in the period already read are skipped")
	}
	f.progress = r.progress
	return r.more, f.save()
}

func (f *follower) save() error {
	if !f.unsaved {
		return nil
	}
	if err := f.file.save(&f.progress.cursor); err != nil {
		return fmt.Errorf("save the cursor: %w", err)
	}
	f.unsaved = false
	return nil
}

// report logs a problem when it begins, changes and ends.
func (f *follower) report(err error) {
	switch {
	case err == nil && f.problem != "":
		f.problem = ""
		f.log.Info().Msg("following the agent-mcp database")
	case err != nil && err.Error() != f.problem:
		f.problem = err.Error()
		f.log.Warn().Err(err).Msg("cannot follow the agent-mcp database; will keep trying")
	}
}
