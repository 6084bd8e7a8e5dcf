package store

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unique"

	"tracefixd/setting"
)

// reusing returns a delivered journal whose next segment goes into a file full of older frames.
func reusing(t *testing.T, dir string) *queued {
	q := openQueued(t, dir)
	q.segmentSize = 2 << 10
	check(q.keepSpares(1))
	for i := 0; len(q.starts()) < 2; i++ {
		check(q.add(0, fmt.Sprint("old ", i)))
	}
	q.drain(q.a)
	q.drain(q.b)
	check(q.checkpoint(t.Context(), 0, 0, q.floor()))
	if q.sparesSize() == 0 {
		t.Fatal("there is no spare")
	}
	q.startSegment()
	return q
}

func lastSegment(dir string) string {
	files := must(filepath.Glob(filepath.Join(dir, "j", "*"+segmentSuffix)))
	return files[len(files)-1]
}

func TestAWriteThatStopsInAReusedFileIsNoDamage(t *testing.T) {
	for _, earlier := range []string{"", "kept/0 "} {
		original := t.TempDir()
		q := reusing(t, original)
		if earlier != "" {
			check(q.add(0, "kept"))
		}
		var synced []byte
		q.store.Sync = func(file *os.File) error {
			if strings.HasSuffix(file.Name(), spareSuffix) && synced == nil {
				synced = must(os.ReadFile(file.Name()))
			}
			return nil
		}
		if earlier != "" {
			synced = must(os.ReadFile(lastSegment(original)))
		}
		before := q.End()
		check(q.add(0, "cut"))
		from, to := int(before-q.extentAt(before).start), int(q.End()-q.extentAt(before).start)
		q.close()
		written := must(os.ReadFile(lastSegment(original)))
		if !bytes.Contains(written[to:], []byte("old ")) {
			t.Fatal("the file was not reused")
		}
		for stop := from + frameHeader; stop < to; stop++ {
			dir := t.TempDir()
			check(os.CopyFS(dir, os.DirFS(original)))
			torn := slices.Concat(written[:stop], synced[stop:])
			check(os.WriteFile(lastSegment(dir), torn, 0o600))
			if bytes.Equal(torn[:to], written[:to]) {
				continue // the older bytes happen to be the same
			}
			q := openQueued(t, dir)
			check(q.add(0, "new"))
			q.want(q.a, earlier+"new/0")
			if q.store.Damaged() != 0 {
				t.Errorf("a write of %d of %d bytes counts as damage", stop-from, to-from)
			}
			q.close()
		}
	}
}

// kill -9 stops a write between two pages, which may be within a header or the end mark.
func TestAWriteThatStopsAtAPageIsNoDamage(t *testing.T) {
	var older []byte
	for len(older) < 3*pageSize {
		older = append(older, "old "...)
	}
	const start = 1 << 20
	frame := func(size, offset int) []byte {
		b := bytes.Repeat([]byte("n"), size)
		sealFrame(b, uint64(start+offset))
		return appendEndMark(b, uint64(start+offset+size))
	}
	for kept := pageSize - 100; kept < pageSize; kept++ {
		data := bytes.Clone(older)
		copy(data, frame(kept, 0))
		copy(data[kept:pageSize], frame(50, kept))
		if length, _ := framesLength(data, start); length != kept && length != kept+50 {
			t.Errorf("after %d bytes of frames, %d are taken for frames", kept, length)
		}
	}
}

func TestASpareTakesNoMoreDiskThanIsCounted(t *testing.T) {
	q := openQueued(t, t.TempDir())
	defer q.close()
	q.segmentSize = 8 << 10
	check(q.keepSpares(1))
	check(q.add(0, strings.Repeat("x", 15<<10)))
	check(q.add(0, "next"))
	q.drain(q.a)
	q.drain(q.b)
	check(q.checkpoint(t.Context(), 0, 0, q.floor()))
	if size := must(os.Stat(q.spares.paths[0])).Size(); size != q.sparesSize() {
		t.Errorf("it has %d bytes, and %d are counted", size, q.sparesSize())
	}
}

func TestDamageInAReusedFileIsReportedAndBringsBackNothingOld(t *testing.T) {
	original := t.TempDir()
	q := reusing(t, original)
	check(q.add(0, "first"))
	from := q.End() - q.extentAt(q.End()).start
	check(q.add(0, "last"))
	to := q.End() - q.extentAt(q.End()).start
	q.close()
	for at := from; at < to; at++ {
		dir := t.TempDir()
		check(os.CopyFS(dir, os.DirFS(original)))
		content := must(os.ReadFile(lastSegment(dir)))
		content[at] ^= 0x40
		check(os.WriteFile(lastSegment(dir), content, 0o600))
		q := openQueued(t, dir)
		check(q.add(0, "new"))
		q.want(q.a, "first/0 new/0")
		if q.store.Damaged() != 1 {
			t.Errorf("byte %d: %d damages", at, q.store.Damaged())
		}
		q.close()
	}
}

func TestAReusedFileEndsWhereTheNextSegmentStarts(t *testing.T) {
	dir := t.TempDir()
	q := reusing(t, dir)
	check(q.add(0, "one"))
	q.startSegment()
	check(q.add(0, "two"))
	q.close()
	q = openQueued(t, dir)
	defer q.close()
	q.want(q.a, "one/0 two/0")
	if q.store.Damaged() != 0 {
		t.Error("its older bytes count as damage")
	}
}

func TestSparesAreKeptOnlyWhileBusyAndNeverOfContentOrLinkedFiles(t *testing.T) {
	for _, name := range []string{"busy", "content", "linked"} {
		r := newTableRig(t, 64*setting.MiB, 16<<10)
		if name == "content" {
			r.ExpectContent()
		}
		r.write(-1, "open")
		for n := 0; len(r.starts()) < 3; n++ {
			r.update([]int{n}, func(_ int, _ *Tx[*notes], e *Entry[*notes]) {
				e.State.text, e.State.due, e.State.shared = strings.Repeat("x", 20_000), Never, unique.Make("resource")
			})
		}
		for i, path := range segmentFiles(r.dir) {
			if name == "linked" {
				check(os.Link(path, filepath.Join(t.TempDir(), fmt.Sprint(i))))
			}
		}
		r.pass(0)
		spares := func() int { return len(must(filepath.Glob(filepath.Join(r.dir, "j", "*"+spareSuffix)))) }
		if (spares() > 0) != (name == "busy") {
			t.Errorf("%s: %d spares", name, spares())
		}
		r.pass(remember / 2)
		if spares() > 0 || r.read(-1) != "open" {
			t.Errorf("%s: %d spares at rest", name, spares())
		}
	}
}
