package store

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/rs/zerolog"

	"tracefixd/setting"
)

const (
	testSegment = 256 << 10
	testRecords = 60 // three segments
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(t *testing.T, dir string) (*Store, *Log, func()) {
	t.Helper()
	s := must(Open(Config{Dir: dir, MaxSize: setting.GiB}, zerolog.Nop()))
	l := must(s.OpenLog("log", testSegment))
	closeBoth := sync.OnceFunc(func() {
		if err := errors.Join(l.Close(), s.Close()); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(closeBoth)
	return s, l, closeBoth
}

func record(n uint64) []byte { return bytes.Repeat(fmt.Appendf(nil, "<record%02d>", n), 1000) }

func add(t *testing.T, l *Log, content []byte) {
	t.Helper()
	if err := l.Wait(t.Context(), l.Append(func(b []byte, _ uint64) []byte { return append(b, content...) })); err != nil {
		t.Error(err)
	}
}

// filled returns a folder with testRecords records, as a clean stop or a crash leaves it.
func filled(t *testing.T, crash bool) string {
	dir := t.TempDir()
	_, l, closeBoth := open(t, dir)
	for n := range uint64(testRecords) {
		add(t, l, record(n))
	}
	if !crash {
		closeBoth()
		return dir
	}
	for _, s := range l.segments[:len(l.segments)-1] {
		_ = l.closeSegment(s)
	}
	copied := t.TempDir()
	if err := os.CopyFS(copied, os.DirFS(dir)); err != nil {
		t.Fatal(err)
	}
	return copied
}

// lost reads the whole log, and counts the records that are reported as lost.
func lost(t *testing.T, l *Log) (count int) {
	t.Helper()
	for n := range uint64(testRecords) {
		got, err := l.Read(n)
		if errors.Is(err, ErrDamaged) || errors.Is(err, ErrTrimmed) {
			count++
		} else if err != nil || !bytes.Equal(got, record(n)) {
			t.Fatalf("record %d came back wrong: %v", n, err)
		}
	}
	return count
}

func TestRecordsSurviveAStopAndACrash(t *testing.T) {
	for _, crash := range []bool{false, true} {
		s, l, _ := open(t, filled(t, crash))
		if end, _ := l.Synced(); lost(t, l) != 0 || end != testRecords || s.Damaged() != 0 {
			t.Errorf("crash %t: the log ends at %d, with %d damages", crash, end, s.Damaged())
		}
	}
}

func TestConcurrentAppendsShareRecords(t *testing.T) {
	_, l, _ := open(t, t.TempDir())
	const writers, each = 32, 20
	var group sync.WaitGroup
	for range writers {
		group.Go(func() {
			for range each {
				add(t, l, []byte("x"))
			}
		})
	}
	group.Wait()
	end, _ := l.Synced()
	total := 0
	for n := range end {
		total += len(must(l.Read(n)))
	}
	if total != writers*each || end >= writers*each {
		t.Errorf("%d bytes in %d records", total, end)
	}
}

func TestRecordLargerThanASegment(t *testing.T) {
	_, l, _ := open(t, t.TempDir())
	large := bytes.Repeat([]byte("large"), 1<<20)
	add(t, l, []byte("small"))
	add(t, l, large)
	if !bytes.Equal(must(l.Read(1)), large) {
		t.Error("the record came back wrong")
	}
}

func TestTrimGivesBackDisk(t *testing.T) {
	dir := filled(t, false)
	_, l, closeBoth := open(t, dir)
	add(t, l, []byte("last"))
	if err := l.Trim(testRecords); err != nil {
		t.Fatal(err)
	}
	closeBoth()
	_, l, _ = open(t, dir)
	if used := diskUsage(dir); used > 128<<10 || lost(t, l) != testRecords || string(must(l.Read(testRecords))) != "last" {
		t.Errorf("%d bytes on disk", used)
	}
}

// Whatever file is emptied or has a bit flipped, the rest is read, and nothing wrong is returned.
func TestDamageToAnyFile(t *testing.T) {
	harms := map[string]func([]byte) []byte{
		"emptied":     func([]byte) []byte { return nil },
		"first byte":  func(b []byte) []byte { return flip(b, 0) },
		"early byte":  func(b []byte) []byte { return flip(b, 22) },
		"middle byte": func(b []byte) []byte { return flip(b, len(bytes.TrimRight(b, "\x00"))/2) },
	}
	original := filled(t, true)
	for _, file := range must(filepath.Glob(filepath.Join(original, "log", "*[23]", "*"))) {
		for name, harm := range harms {
			relative := must(filepath.Rel(original, file))
			t.Run(relative+" "+name, func(t *testing.T) {
				dir := t.TempDir()
				if err := errors.Join(os.CopyFS(dir, os.DirFS(original)), os.WriteFile(filepath.Join(dir, relative), harm(must(os.ReadFile(file))), 0o600)); err != nil {
					t.Fatal(err)
				}
				s, l, _ := open(t, dir)
				allowed := 0
				if strings.HasSuffix(file, valueLogSuffix) {
					allowed = map[string]int{"emptied": testRecords / 2, "early byte": 1, "middle byte": 1}[name]
				}
				count := lost(t, l)
				if count > allowed {
					t.Errorf("%d records lost", count)
				}
				add(t, l, []byte("more"))
				if err := l.Trim(testRecords); err != nil {
					t.Fatal(err)
				}
				if aside, _ := os.ReadDir(s.Path(asideDir)); count > 0 && (s.Damaged() == 0 || len(aside) == 0) {
					t.Errorf("%d records lost, %d damages counted, %d set aside", count, s.Damaged(), len(aside))
				}
			})
		}
	}
}

func flip(content []byte, at int) []byte {
	if at < len(content) {
		content[at] ^= 0x10
	}
	return content
}

func TestUnfinishedWriteIsNotDamage(t *testing.T) {
	dir := filled(t, true)
	path := must(filepath.Glob(filepath.Join(dir, "log", "*3", "*"+valueLogSuffix)))[0]
	content := must(os.ReadFile(path))
	clear(content[len(bytes.TrimRight(content, "\x00"))-100:])
	// Badger logs a key only after its value is synced.
	keysPath := must(filepath.Glob(filepath.Join(filepath.Dir(path), "*.mem")))[0]
	keys, _, _ := bytes.Cut(must(os.ReadFile(keysPath)), loggedKey(testRecords-1))
	if err := errors.Join(os.WriteFile(path, content, 0o600), os.WriteFile(keysPath, keys, 0o600)); err != nil {
		t.Fatal(err)
	}
	if s, l, _ := open(t, dir); lost(t, l) != 1 || s.Damaged() != 0 {
		t.Errorf("%d damages", s.Damaged())
	}
}

func TestFolderIsRefused(t *testing.T) {
	busy, newer := t.TempDir(), t.TempDir()
	open(t, busy)
	if err := os.WriteFile(filepath.Join(newer, "format-2"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for dir, want := range map[string]string{busy: "another tracefixd", newer: "format-2"} {
		if _, err := Open(Config{Dir: dir}, zerolog.Nop()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
