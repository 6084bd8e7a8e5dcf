package store

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestZerosAheadOfSmallFramesAreNoDamageAndGoWithTheirSegment(t *testing.T) {
	dir := t.TempDir()
	q := openQueued(t, dir)
	q.segmentSize = 1 << 20
	var want strings.Builder
	for i := range 100 {
		check(q.add(0, fmt.Sprint(i)))
		fmt.Fprintf(&want, "%d/0 ", i)
	}
	first, frames := lastSegment(dir), int64(q.End())+frameHeader
	if size := must(os.Stat(first)).Size(); size <= frames || size > 2*frames {
		t.Errorf("%d bytes of frames are in a file of %d", frames, size)
	}
	crashed := t.TempDir()
	check(os.CopyFS(crashed, os.DirFS(dir)))

	q.startSegment()
	check(q.add(0, "last"))
	if size := must(os.Stat(first)).Size(); size != frames {
		t.Errorf("the finished segment has %d bytes, want %d", size, frames)
	}
	q.close()

	q = openQueued(t, crashed)
	check(q.add(0, "last"))
	q.close()
	for _, dir := range []string{dir, crashed} {
		q := openQueued(t, dir)
		q.want(q.a, want.String()+"last/0")
		if q.store.Damaged() != 0 {
			t.Error("the zeros count as damage")
		}
		q.close()
	}
}
