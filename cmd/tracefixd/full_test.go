package main

import (
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

// fill sends runs until it is asked to retry, and returns those that were acknowledged.
func (s *site) fill(cause string) (sent []runs) {
	s.Helper()
	for range 1000 {
		r := newRuns(30)
		a := s.post("/v1/traces", r.request(wholeRun, 1000))
		if a.status == http.StatusOK {
			sent = append(sent, r)
			continue
		}
		if contains(s, a.body, cause); a.status != http.StatusServiceUnavailable || a.retryAfter == "" {
			s.Fatalf("got %+v", a)
		}
		status, body := s.get("/readyz")
		equal(s, "/readyz", status, http.StatusServiceUnavailable)
		contains(s, body, cause)
		status, _ = s.get("/healthz")
		equal(s, "/healthz", status, http.StatusOK)
		s.figures()
		return sent
	}
	s.Fatal("the store never filled")
	return nil
}

// wantResumed checks that service comes back unaided, with nothing lost and the disk given back.
func (s *site) wantResumed(sent []runs) {
	s.Helper()
	s.backend.SetDown(false)
	last := newRuns(1)
	s.await("service", func() bool { return s.post("/v1/traces", last.request(wholeRun, 0)).status == http.StatusOK })
	s.wantWholeOnceDrained(append(sent, last)...)
	s.await("the disk to come back", func() bool { return s.diskUsed()-diskUsage(filepath.Join(s.storeDir(), "history")) < 2<<20 })
	status, _ := s.get("/readyz")
	equal(s, "/readyz", status, http.StatusOK)
	equal(s, "damage", s.figures().sum("store_damage_total"), 0)
}

func TestStoreAtItsLimit(t *testing.T) {
	t.Parallel()
	s := newSite(t, settings{"store.max_size": "8MiB"})
	s.backend.SetDown(true)
	sent := s.start().fill("store.max_size")
	if used := s.diskUsed(); used < 7<<20 || used > 9<<20 {
		t.Errorf("full at %d bytes", used)
	}
	s.wantResumed(sent)
}

// onSmallDisk returns a running site whose backend is down, and whose store has a filesystem of 32 MiB to itself.
func onSmallDisk(t *testing.T) *site {
	t.Parallel()
	disk := t.TempDir()
	if output, err := exec.Command("mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", disk).CombinedOutput(); err != nil {
		t.Skipf("cannot mount a tmpfs: %v: %s", err, output)
	}
	t.Cleanup(func() { check(exec.Command("umount", disk).Run()) })
	s := newSite(t, settings{"store.dir": filepath.Join(disk, "store"), "otlp.drain_timeout": "200ms"})
	s.backend.SetDown(true)
	return s.start()
}

// takeTheRest fills the store's disk with another file.
func (s *site) takeTheRest() (giveBack func()) {
	path := s.storeDir() + ".other"
	if err := os.WriteFile(path, make([]byte, 32<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		s.Fatal(err)
	}
	return func() { check(os.Remove(path)) }
}

const diskFull = "nearly full"

func TestBacklogFillsTheDisk(t *testing.T) {
	s := onSmallDisk(t)
	s.wantResumed(s.fill(diskFull))
}

func TestKillWhileBacklogFillsTheDisk(t *testing.T) {
	s := onSmallDisk(t)
	sent := s.fill(diskFull)
	s.kill()
	sent = append(sent, s.start().fill(diskFull)...)
	s.kill()
	s.start().wantResumed(sent)
}

func TestAnotherFileFillsTheDisk(t *testing.T) {
	s := onSmallDisk(t)
	sent := []runs{s.sendRuns(100)}
	s.stop() // so that part of the backlog is in an older segment
	sent = append(sent, s.start().sendRuns(100))
	giveBack := s.takeTheRest()
	equal(t, "requests taken on a full disk", len(s.fill(diskFull)), 0)
	s.backend.SetDown(false)
	s.wantWholeOnceDrained(sent...)
	giveBack()
	s.wantResumed(sent)
}

func TestRestartWhileAnotherFileFillsTheDisk(t *testing.T) {
	for name, end := range map[string]func(*site){"kill": (*site).kill, "stop": (*site).stop} {
		t.Run(name, func(t *testing.T) {
			s := onSmallDisk(t)
			sent := s.sendRuns(100)
			giveBack := s.takeTheRest()
			end(s)
			equal(t, "requests taken on a full disk", len(s.start().fill(diskFull)), 0)
			s.backend.SetDown(false)
			s.wantWholeOnceDrained(sent)
			giveBack()
			s.wantResumed([]runs{sent})
		})
	}
}

func TestRequestLargerThanTheDiskHoldsUpNoOther(t *testing.T) {
	s := onSmallDisk(t)
	sent := s.sendRuns(1)
	a := s.post("/v1/traces", newRuns(740).request(wholeRun, 4200))
	equal(t, "status", a.status, http.StatusServiceUnavailable)
	contains(t, a.body, diskFull)
	s.wantResumed([]runs{sent})
}
