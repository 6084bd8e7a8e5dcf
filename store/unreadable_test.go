package store

import (
	"bytes"
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"tracefixd/setting"
	"tracefixd/span"
)

// failAt has the reads fail that touch a page with the text BAD, until the given time has passed.
func failAt(s *Store, lasts time.Duration) {
	until := time.Now().Add(lasts)
	s.readAt = func(file *os.File, b []byte, offset int64) (int, error) {
		at := bytes.Index(must(os.ReadFile(file.Name())), []byte("BAD"))
		page := int64(at / pageSize * pageSize)
		if at >= 0 && offset < page+pageSize && page < offset+int64(len(b)) && time.Now().Before(until) {
			return 0, syscall.EIO
		}
		return file.ReadAt(b, offset)
	}
}

// onBadPage is text whose middle shares no page with other text.
var onBadPage = strings.Repeat("x", 2*pageSize) + "BAD" + strings.Repeat("x", 2*pageSize)

func TestAReadErrorCostsOnlyItsTraceAndOnlyIfItLastsOnAWorkingDisk(t *testing.T) {
	for name, c := range map[string]struct {
		lasts    time.Duration
		syncErr  error
		wantLost int
	}{
		"a bad page":      {time.Hour, nil, len(onBadPage)},
		"a passing error": {3 * time.Second, nil, 0},
		"a disk outage":   {time.Hour, syscall.EIO, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newTableRig(t, 64*setting.MiB, 1)
			r.write(1, onBadPage)
			r.write(1, "later")
			r.write(2, "other")
			r.pass(0)
			failAt(r.store, c.lasts)
			r.store.Sync = func(*os.File) error { return c.syncErr }
			tx, err := r.Lock(t.Context(), []span.TraceID{idOf(2), idOf(1)})
			if !errors.Is(err, c.syncErr) {
				t.Fatalf("%s: %v", name, err)
			}
			if err == nil {
				tx.Unlock()
			}
			r.store.Sync = func(*os.File) error { return nil }
			time.Sleep(time.Hour)
			want := onBadPage[c.wantLost:] + "later"
			if r.read(1) != want || r.read(2) != "other" || r.Stats().Lost[0] != int64(c.wantLost) {
				t.Errorf("%s: %d bytes are left; %+v", name, len(r.read(1)), r.Stats())
			}
			if r.store.Damaged() != int64(min(c.wantLost, 1)) {
				t.Errorf("%s: %d damages", name, r.store.Damaged())
			}
		})
	}
}

func TestABadPageHoldsUpNeitherAStartNorAQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		q := openQueued(t, dir)
		q.segmentSize = 1 << 20
		check(errors.Join(q.add(0, "first"), q.add(0, onBadPage), q.add(0, "last")))
		q.close()

		s := openStore(dir, setting.MiB)
		failAt(s, time.Hour)
		q = &queued{T: t, Journal: must(s.OpenJournal("j", 1<<20))}
		defer q.close()
		a := q.Queue(QueueID{Destination: "a"})
		q.want(a, "first/0 last/0")
		if s.Damaged() != 1 || a.Status().Receipts.Unreadable != 1 {
			t.Errorf("%d damages, %+v", s.Damaged(), a.Status())
		}
	})
}
