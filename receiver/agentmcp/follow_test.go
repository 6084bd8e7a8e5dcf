package agentmcp

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
	"github.com/tidwall/gjson"

	"tracefixd/receiver/decode"
	"tracefixd/receiver/decode/decodetest"
)

// rig is agent-mcp's database and a daemon that follows it, on a simulated clock.
type rig struct {
	t            *testing.T
	path, cursor string
	db           *sql.DB
	daemon       *decodetest.Daemon
	log          bytes.Buffer
	full         atomic.Bool
	largest      atomic.Int64
	stop         func()
}

func withRig(t *testing.T, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		r := &rig{t: t, path: filepath.Join(dir, "agents #1 100%.db"), cursor: filepath.Join(dir, "cursor"), daemon: decodetest.New(t, Format)}
		r.start()
		defer func() {
			r.stop()
			r.closeDatabase()
		}()
		test(t, r)
	})
}

func (r *rig) start() {
	ctx, cancel := context.WithCancel(r.t.Context())
	done := make(chan error)
	config := DefaultConfig()
	config.Database = r.path
	go func() { done <- Follow(ctx, config, r.cursor, zerolog.New(&r.log), r.deliver) }()
	r.stop = func() {
		cancel()
		if err := <-done; err != nil {
			r.t.Error(err)
		}
	}
	synctest.Wait()
}

func (r *rig) deliver(_ context.Context, body []byte) error {
	if r.full.Load() {
		return errors.New("the store is full")
	}
	r.largest.Store(max(r.largest.Load(), int64(len(body))))
	return r.daemon.Try(body)
}

func (r *rig) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// create makes the tables with the columns that a sample's version has.
func (r *rig) create(journal, like string) {
	var err error
	if r.db, err = sql.Open("sqlite", r.path+"?_pragma=synchronous(off)&_pragma=journal_mode("+journal+")"); err != nil {
		r.t.Fatal(err)
	}
	r.db.SetMaxOpenConns(1)
	for _, table := range []string{"tasks", "task_events", "task_usage"} {
		names, _ := columns(decodetest.Lines(sample(r.t, like+"*."+table+".ndjson"))[0])
		names[0] += " text PRIMARY KEY"
		r.exec("CREATE TABLE " + table + "(" + strings.Join(names, ",") + ")")
	}
}

func (r *rig) closeDatabase() {
	if r.db != nil {
		_ = r.db.Close()
	}
}

func columns(line []byte) (names []string, values []any) {
	gjson.ParseBytes(line).ForEach(func(name, value decode.Record) bool {
		names, values = append(names, name.Str), append(values, value.Value())
		return true
	})
	return names, values
}

func (r *rig) exec(query string, args ...any) {
	r.t.Helper()
	if _, err := r.db.Exec(query, args...); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) insert(table string, lines ...[]byte) {
	for _, line := range lines {
		names, values := columns(line)
		r.exec(fmt.Sprintf("INSERT INTO %s(%s) VALUES(?%s)", table, strings.Join(names, ","), strings.Repeat(",?", len(names)-1)), values...)
	}
}

func (r *rig) load(scenario string) {
	for _, table := range []string{"tasks", "task_events", "task_usage"} {
		r.insert(table, decodetest.Lines(sample(r.t, scenario+"*."+table+".ndjson"))...)
	}
}

// play writes a scenario as agent-mcp does, a second a write: a task's status changes before its last event.
func (r *rig) play(scenario string, between func()) {
	type write struct {
		at string
		do func()
	}
	var writes []write
	at := func(line []byte, column string, do func()) {
		writes = append(writes, write{gjson.GetBytes(line, column).Str, do})
	}
	for _, line := range decodetest.Lines(sample(r.t, scenario+"*.tasks.ndjson")) {
		id, status := gjson.GetBytes(line, "id").Str, gjson.GetBytes(line, "status").Str
		at(line, "created_at", func() { r.insert("tasks", bytes.Replace(line, []byte(`"`+status+`"`), []byte(`"running"`), 1)) })
		at(line, "updated_at", func() { r.exec("UPDATE tasks SET status = ? WHERE id = ?", status, id) })
	}
	for _, table := range []string{"task_events", "task_usage"} {
		for _, line := range decodetest.Lines(sample(r.t, scenario+"*."+table+".ndjson")) {
			at(line, "created_at", func() { r.insert(table, line) })
		}
	}
	slices.SortStableFunc(writes, func(a, b write) int { return strings.Compare(a.at, b.at) })
	for _, w := range writes {
		w.do()
		r.pass(time.Second)
		between()
	}
}

// want checks that the daemon got exactly the spans that the scenarios' files give, each once.
func (r *rig) want(patterns ...string) {
	r.t.Helper()
	r.pass(2 * patience)
	want := decodetest.New(r.t, Format).Post(sample(r.t, patterns...)).Finish()
	if !slices.Equal(encoded(r.daemon.Sent), encoded(want)) || len(r.daemon.Rejected) > 0 {
		r.t.Errorf("got %d spans %s\nwant %d spans %s\nrejected %v, log %s", len(r.daemon.Sent), decodetest.Tree(r.daemon.Sent, label),
			len(want), decodetest.Tree(want, label), r.daemon.Rejected, &r.log)
	}
}

func TestFollowWhileWritten(t *testing.T) {
	for _, journal := range []string{"wal", "delete"} {
		for _, scenario := range []string{"02", "03", "04", "05"} {
			t.Run(journal+scenario, func(t *testing.T) {
				withRig(t, func(_ *testing.T, r *rig) {
					r.create(journal, scenario)
					r.play(scenario, func() {})
					r.want(scenario + "*.ndjson")
				})
			})
		}
	}
}

func TestFollowAcrossRestarts(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.create("wal", "02")
		r.play("02", func() {
			r.stop()
			r.start()
		})
		r.want("02*.ndjson")
		if info, err := os.Stat(r.cursor); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("cursor: %v, %v", info, err)
		}
	})
}

func TestFollowRetriesAndLogsOnce(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.pass(time.Minute)
		if _, err := os.Stat(r.path); err == nil || strings.Count(r.log.String(), "\n") != 1 {
			t.Errorf("a missing file: %v, log %s", err, &r.log)
		}
		r.full.Store(true)
		r.create("wal", "01")
		r.load("01")
		r.pass(time.Minute)
		if _, err := os.Stat(r.cursor); err == nil || strings.Count(r.log.String(), "the store is full") != 1 {
			t.Errorf("a refused body: cursor %v, log %s", err, &r.log)
		}
		r.full.Store(false)
		r.want("01*.ndjson")
	})
}

func TestFollowLeavesAClosedDatabaseAlone(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.create("wal", "01")
		r.load("01")
		r.closeDatabase()
		r.want("01*.ndjson")
		if files, _ := filepath.Glob(filepath.Dir(r.path) + "/*.db-*"); len(files) > 0 {
			t.Errorf("the follower made %v", files)
		}
	})
}

func TestFollowAReplacedFile(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.create("wal", "02")
		r.load("02")
		r.want("02*.ndjson")
		r.closeDatabase()
		if err := os.Remove(r.path); err != nil {
			t.Fatal(err)
		}
		r.create("wal", "01")
		r.load("01")
		r.load("03")
		r.want("0[123]*.ndjson")
	})
}

func TestFollowReusedRowids(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		r.create("wal", "01")
		r.load("01")
		r.load("02")
		r.want("0[12]*.ndjson")
		r.exec("DELETE FROM tasks WHERE rowid > 1; DELETE FROM task_events WHERE rowid > 9")
		r.load("03")
		r.want("0[123]*.ndjson")
		r.exec("DELETE FROM tasks WHERE rowid = 1; UPDATE tasks SET rowid = rowid - 1")
		r.load("04")
		r.want("0[1234]*.ndjson")
	})
}

const manyTasks = `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?)
	INSERT INTO tasks(id, status, prompt, created_at) SELECT 't' || i, ?, ?, '2027-01-01T00:00:00Z' FROM n`

func TestFollowPastStuckTasks(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.create("wal", "01")
		r.exec(manyTasks, 4*window, "running", "")
		r.load("01")
		r.want("01*.ndjson")
		r.exec("UPDATE tasks SET status = 'cancelled' WHERE id IN ('t1', 't1000')") // these get no event
		r.pass(4 * patience)
		if got := len(r.daemon.Sent); got != 5+2 {
			t.Errorf("%d spans after two old tasks ended", got)
		}
		// An idle follower does not read, so it cannot notice damage that keeps the file's size and time.
		r.closeDatabase()
		r.pass(time.Minute)
		info, _ := os.Stat(r.path)
		if err := errors.Join(os.WriteFile(r.path, make([]byte, info.Size()), 0o600), os.Chtimes(r.path, time.Time{}, info.ModTime())); err != nil {
			t.Fatal(err)
		}
		r.log.Reset()
		if r.pass(time.Minute); r.log.Len() > 0 {
			t.Errorf("the idle follower read the file: %s", &r.log)
		}
	})
}

func TestFollowSendsTheCallsOfATaskThatHasStalled(t *testing.T) {
	for status, want := range map[string]int{"running": 11, "awaiting_input": 0} {
		withRig(t, func(t *testing.T, r *rig) {
			r.create("wal", "02")
			r.load("02")
			r.exec("UPDATE tasks SET status = ?", status)
			r.exec("DELETE FROM task_events WHERE type = 'TASK_COMPLETED'")
			r.exec("UPDATE task_events SET created_at = '2000-01-01T00:10:00Z'") // the simulated clock starts at midnight
			if r.pass(25 * time.Minute); r.largest.Load() > 0 {
				t.Errorf("%s: rows were delivered early", status)
			}
			r.pass(10 * time.Minute)
			r.stop()
			r.largest.Store(0)
			r.start()
			if r.pass(time.Hour); r.largest.Load() > 0 {
				t.Errorf("%s: rows were delivered again", status)
			}
			if sent := r.daemon.Finish(); len(sent) != want {
				t.Errorf("%s: got %s", status, decodetest.Tree(sent, label))
			}
		})
	}
}

func TestFollowABacklogInBoundedBodies(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		const tasks = 3 * window
		r.create("wal", "01")
		r.exec(manyTasks, tasks, "cancelled", strings.Repeat("x", 5000))
		r.exec("UPDATE tasks SET prompt = ? WHERE id = 't1'", strings.Repeat("x", 2*fullBody))
		r.pass(time.Minute)
		if got := len(r.daemon.Sent); got != tasks || len(decodetest.Distinct(r.daemon.Sent)) != tasks || r.largest.Load() > fullBody+2*longestText {
			t.Errorf("%d spans, the largest body has %d bytes", got, r.largest.Load())
		}
	})
}

func (r *rig) writeCursor(text []byte) {
	if err := os.WriteFile(r.cursor, text, 0o600); err != nil {
		r.t.Fatal(err)
	}
}

func TestFollowRecoversADamagedCursorFromItsCopy(t *testing.T) {
	for name, damage := range map[string]func([]byte) []byte{
		"empty":     func([]byte) []byte { return nil },
		"cut":       func(text []byte) []byte { return text[:20] },
		"zeros":     func(text []byte) []byte { return make([]byte, len(text)) },
		"no fields": func([]byte) []byte { return []byte("{}") },
		"one digit": func(text []byte) []byte { return bytes.Replace(text, []byte(`"row":4`), []byte(`"row":9`), 1) },
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(t *testing.T, r *rig) {
				r.create("wal", "02")
				r.load("02")
				r.want("02*.ndjson")
				r.stop()
				r.writeCursor(damage(decodetest.Read(t, r.cursor)))
				r.load("01")
				r.start()
				r.want("0[12]*.ndjson")
				r.stop()
				r.start()
				if warnings := strings.Count(r.log.String(), "cursor is damaged"); warnings != 1 {
					t.Errorf("%d warnings in %s", warnings, &r.log)
				}
			})
		})
	}
}

func TestFollowFromEveryStartOfACursorWithoutACopy(t *testing.T) {
	// This is how the first release wrote it. Of six tasks, t2 and t4 were not delivered.
	const text = `{"last":{"row":6,"id":"t6"},"open":["t2","t4"],"seen":{"from":1798761600000000000,"to":1798761600000000000}}`
	for length := 0; length <= len(text); length += 4 {
		withRig(t, func(t *testing.T, r *rig) {
			r.stop()
			r.create("wal", "01")
			r.exec(manyTasks, 6, "cancelled", "")
			r.writeCursor([]byte(text[:length]))
			r.start()
			r.pass(2 * patience)
			want := "t1 t2 t3 t4 t5 t6"
			for _, c := range [][2]string{{`"t2"`, "t2 t3 t4 t5 t6"}, {`"t4"`, "t2 t4 t5 t6"}, {"]", "t2 t4"}} {
				if strings.Contains(text[:length], c[0]) {
					want = c[1]
				}
			}
			var sent []string
			for _, s := range r.daemon.Sent {
				sent = append(sent, s.TraceText)
			}
			warned := strings.Contains(r.log.String(), "no copy")
			if got := strings.Join(sent, " "); got != want || warned != (length < len(text)) {
				t.Errorf("%s: sent %s, want %s; log %s", text[:length], got, want, &r.log)
			}
		})
	}
}

func TestFollowSendsEverythingAgainWithoutTheCursor(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.create("wal", "01")
		r.load("01")
		r.want("01*.ndjson")
		r.stop()
		if err := os.Remove(r.cursor); err != nil {
			t.Fatal(err)
		}
		r.daemon.Sent = nil
		r.start()
		r.want("01*.ndjson")
	})
}
