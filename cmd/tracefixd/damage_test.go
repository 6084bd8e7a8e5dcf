package main

import (
	"bytes"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"tracefixd/otlp/backendtest"
)

const backlogRequests, runsInRequest = 12, 10

// leaveBacklog returns a store of three segments as a crash leaves it, in which the last run of each request is unfinished.
func leaveBacklog(t *testing.T) (dir string) {
	s := newSite(t, settings{"splice.hold": "1h", "otlp.drain_timeout": "0s"})
	s.backend.SetDown(true)
	for n := range backlogRequests {
		if n%4 == 0 {
			s.start()
		}
		s.send(slices.Concat(newRuns(runsInRequest-1).request(wholeRun, 200), newRuns(1).request(wholeRun[1:], 200)))
		if n == 3 || n == 7 {
			s.stop()
		}
	}
	s.kill()
	return s.storeDir()
}

const backlogSpans = backlogRequests * (runsInRequest*9 - 1)

func flipAt(place func(content []byte) int) func([]byte) []byte {
	return func(content []byte) []byte {
		if len(content) > 0 {
			content[place(content)] ^= 0x10
		}
		return content
	}
}

func TestDamagedStore(t *testing.T) {
	t.Parallel()
	original := leaveBacklog(t)
	const request, segment, frameStart = backlogSpans / backlogRequests, backlogSpans / 3, "\xF7tf2"
	empty := func([]byte) []byte { return nil }
	middle := flipAt(func(b []byte) int { return len(b) / 2 })
	firstMark := flipAt(func([]byte) int { return 0 })
	lastLength := flipAt(func(b []byte) int { return bytes.LastIndex(b, []byte(frameStart)) + 5 })
	for name, c := range map[string]struct {
		segments []int
		harm     func([]byte) []byte
		// mostLost is in spans. inQueue says that they are known one by one, from the records after them.
		mostLost int
		inQueue  bool
	}{
		"oldest segment emptied":       {[]int{0}, empty, segment, true},
		"middle segment emptied":       {[]int{1}, empty, segment, true},
		"middle segment flipped":       {[]int{1}, middle, request, true},
		"middle segment cut short":     {[]int{1}, func(b []byte) []byte { return b[:len(b)/2] }, segment, true},
		"newest segment flipped":       {[]int{2}, middle, request, false},
		"newest segment's first mark":  {[]int{2}, firstMark, request, false},
		"last frame's length":          {[]int{2}, lastLength, request, false},
		"last frame followed by zeros": {[]int{2}, func(b []byte) []byte { return append(b, make([]byte, 4096)...) }, 0, true},
		"a frame cut off by a crash":   {[]int{2}, func(b []byte) []byte { return append(b, frameStart...) }, 0, true},
		"everything emptied":           {[]int{0, 1, 2}, empty, backlogSpans, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, settings{"splice.hold": "0s"})
			check(os.CopyFS(s.storeDir(), os.DirFS(original)))
			files := s.segments()
			for _, position := range c.segments {
				file := files[position]
				check(os.WriteFile(file, c.harm(must(os.ReadFile(file))), 0o600))
			}
			s.wantWholeOnceDrained(s.start().sendRuns(1))
			f := s.figures()
			lost := backlogSpans + len(wholeRun)
			for _, trace := range s.arrived() {
				lost -= len(trace)
			}
			if lost > c.mostLost || c.inQueue && f.dropped("damaged") < lost {
				t.Errorf("%d spans are lost, and %d counted as damaged", lost, f.dropped("damaged"))
			}
			if lost > 0 && lost < backlogSpans {
				equal(t, "damages", f.sum("store_damage_total"), 1)
				equal(t, "set aside", len(s.setAside()), 1)
				contains(t, s.log(), "damaged")
			}
		})
	}
}

func (s *site) segments() []string {
	return must(filepath.Glob(filepath.Join(s.storeDir(), "traces", "*.log")))
}

func TestFilesDeletedUnderARunningDaemon(t *testing.T) {
	for name, victim := range map[string]func(*site) string{
		"the store":   (*site).storeDir,
		"its journal": func(s *site) string { return filepath.Join(s.storeDir(), "traces") },
		"a segment":   func(s *site) string { return s.segments()[0] },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, nil)
			s.backend.SetDown(true)
			before := s.start().sendRuns(10)
			check(os.RemoveAll(victim(s)))
			after := s.sendRuns(10)
			s.awaitLog("deleted while in use")
			output, _ := s.command().CombinedOutput()
			contains(t, string(output), "another tracefixd is using")

			s.kill()
			s.backend.SetDown(false)
			s.start().wantWholeOnceDrained(before, after)
		})
	}
}

func TestAStoreThatCannotBeWrittenRefusesSendersAndStillStops(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil).start()
	s.send(newRuns(1).request(wholeRun[1:], 0))
	check(os.RemoveAll(s.storeDir()))
	check(os.WriteFile(s.storeDir(), nil, 0o400)) // in the folder's way, for any user
	equal(t, "status", s.post("/v1/traces", newRuns(1).request(wholeRun, 0)).status, http.StatusServiceUnavailable)
	status, _ := s.get("/readyz")
	equal(t, "/readyz", status, http.StatusServiceUnavailable)
	s.signal(syscall.SIGTERM)
	backendtest.Await(t, "the exit", func() bool {
		select {
		case <-s.exited:
			return true
		default:
			return false
		}
	})
	contains(t, s.log(), "cannot write to store.dir")
}
