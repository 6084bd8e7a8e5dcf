package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"tracefixd/otlp"
	"tracefixd/setting"
	"tracefixd/span"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// openStore returns a store whose syncs cost nothing.
func openStore(dir string, maxSize setting.Size) *Store {
	s := must(Open(Config{Dir: dir, MaxSize: maxSize}, zerolog.Nop()))
	s.Sync = func(*os.File) error { return nil }
	return s
}

// queued is a journal with the queues a and b.
type queued struct {
	*testing.T
	*Journal
	a, b *Queue
}

func openQueued(t *testing.T, dir string) *queued {
	j := must(openStore(dir, setting.MiB).OpenJournal("j", 1<<10))
	return &queued{t, j, j.Queue(QueueID{Destination: "a"}), j.Queue(QueueID{Destination: "b"})}
}

func (q *queued) close() { check(errors.Join(q.Close(), q.store.Close())) }

func (q *queued) add(signal span.Signal, text string) error {
	_, end := q.commit(0, []otlp.Record{{Signal: signal, Request: []byte(text), Count: 1}}, changes{})
	return q.Sync(q.Context(), end)
}

// drain takes all that a queue has, as "text/signal".
func (q *queued) drain(queue *Queue) string {
	atOnce := make(chan time.Time)
	close(atOnce)
	var texts []string
	for records := queue.Next(q.Context(), atOnce); records != nil; records = queue.Next(q.Context(), atOnce) {
		for _, r := range records {
			texts = append(texts, fmt.Sprintf("%s/%d", r.Request, r.Signal))
			queue.Done(otlp.Receipt{Forwarded: r.Count})
		}
	}
	return strings.Join(texts, " ")
}

func (q *queued) want(queue *Queue, want string) {
	q.Helper()
	if got := q.drain(queue); got != want {
		q.Errorf("got %q, want %q", got, want)
	}
}

func segmentFiles(dir string) []string { return must(filepath.Glob(filepath.Join(dir, "j", "*"))) }

func TestEachQueueHasItsOwnCursor(t *testing.T) {
	dir := t.TempDir()
	q := openQueued(t, dir)
	logs := QueueID{"a", span.Logs}
	q.Queue(logs)
	check(errors.Join(q.add(0, "one"), q.add(span.Logs, "line"), q.add(0, "two")))
	q.want(q.a, "one/0 two/0")
	check(q.add(0, "three"))
	check(q.checkpoint(t.Context(), 0, 0, q.floor()))
	q.close()

	q = openQueued(t, dir)
	defer q.close()
	late := q.Queue(QueueID{Destination: "late"})
	q.want(q.Queue(logs), "line/1")
	if backlogs := q.KeepQueues([]QueueID{q.a.id, q.b.id, late.id}); len(backlogs) != 1 || backlogs[logs] != 0 {
		t.Errorf("the forgotten queues had %v", backlogs)
	}
	check(q.add(0, "four"))
	q.want(q.a, "three/0 four/0")
	q.want(q.b, "one/0 two/0 three/0 four/0")
	q.want(late, "four/0")
	check(q.checkpoint(t.Context(), 0, 0, q.floor()))
	if files := segmentFiles(dir); len(files) > 2 {
		t.Errorf("%d segments are left", len(files))
	}
}

func TestAFrameThatACrashCutShortIsNoDamage(t *testing.T) {
	original := t.TempDir()
	q := openQueued(t, original)
	check(q.add(0, "kept"))
	q.startSegment()
	check(q.add(0, "cut"))
	q.close()
	last := filepath.Base(segmentFiles(original)[1])
	for size := range must(os.Stat(filepath.Join(original, "j", last))).Size() - frameHeader { // without the end mark
		dir := t.TempDir()
		check(os.CopyFS(dir, os.DirFS(original)))
		check(os.Truncate(filepath.Join(dir, "j", last), size))
		q := openQueued(t, dir)
		check(q.add(0, "new"))
		q.want(q.a, "kept/0 new/0")
		if q.store.Damaged() != 0 {
			t.Errorf("%d bytes count as damage", size)
		}
		q.close()
	}
}

func TestAnyDamagedByteCostsOnlyItsFrame(t *testing.T) {
	original := t.TempDir()
	q := openQueued(t, original)
	q.segmentSize = 1 << 20
	check(q.add(0, "first"))
	from := q.End()
	check(q.add(0, "a frame's mark: "+frameMagic))
	to := q.End()
	check(q.add(0, "last"))
	q.close()
	content := must(os.ReadFile(segmentFiles(original)[0]))
	for at := from; at < to; at++ {
		content[at] ^= 0x40
		check(os.WriteFile(segmentFiles(original)[0], content, 0o600))
		q := openQueued(t, original)
		q.want(q.a, "first/0 last/0")
		if status := q.a.Status(); q.store.Damaged() != 1 || status.Receipts.Unreadable != 1 || status.Items != 0 {
			t.Errorf("byte %d: %d damages, %+v", at, q.store.Damaged(), status)
		}
		q.close()
		content[at] ^= 0x40
	}
}

func TestALastingSyncErrorMakesNoFilesAndLosesNothing(t *testing.T) {
	dir := t.TempDir()
	q := openQueued(t, dir)
	check(q.add(0, "before"))
	q.store.Sync = func(*os.File) error { return syscall.EIO }
	if q.add(0, "during") == nil || q.CheckRoom(0) == nil {
		t.Fatal("the error went unnoticed")
	}
	files := len(segmentFiles(dir))
	for range 20 {
		if !errors.Is(q.Sync(t.Context(), q.End()), syscall.EIO) || len(segmentFiles(dir)) != files {
			t.Fatalf("there are %d files, after %d", len(segmentFiles(dir)), files)
		}
	}
	q.want(q.a, "before/0")
	q.store.Sync = func(*os.File) error { return nil }
	check(errors.Join(q.add(0, "after"), q.CheckRoom(0)))
	q.close()

	q = openQueued(t, dir)
	defer q.close()
	q.want(q.b, "before/0 during/0 after/0")
}

func TestAnotherFormatOrDaemonIsRefused(t *testing.T) {
	config := Config{Dir: t.TempDir(), MaxSize: setting.MiB}
	first := must(Open(config, zerolog.Nop()))
	_, locked := Open(config, zerolog.Nop())
	check(errors.Join(first.Close(), os.Rename(first.Path(FormatFile), first.Path("format-3"))))
	_, later := Open(config, zerolog.Nop())
	if !strings.Contains(fmt.Sprint(locked), "another tracefixd") || !strings.Contains(fmt.Sprint(later), "format-3") {
		t.Errorf("got %v and %v", locked, later)
	}
}

func TestATemporaryStoreExistsOnlyWhileItIsNeeded(t *testing.T) {
	parent := t.TempDir()
	t.Setenv("TMPDIR", parent)
	j := must(Temporary(setting.MiB, zerolog.Nop()).OpenJournal("j", 1<<20))
	q := &queued{T: t, Journal: j}
	folders := func() int { return len(must(os.ReadDir(parent))) }
	before := folders()
	check(q.add(0, "spilled"))
	during := folders()
	q.close()
	if before != 0 || during != 1 || folders() != 0 {
		t.Errorf("%d, %d and %d folders", before, during, folders())
	}
}
