package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"tracefixd/otlp/backendtest"
)

// program is the real binary, which the tests drive from outside.
var program string

func TestMain(m *testing.M) {
	dir := must(os.MkdirTemp("", "tracefixd-test-"))
	defer os.RemoveAll(dir)
	program = filepath.Join(dir, "tracefixd")
	if output, err := exec.Command("go", "build", "-o", program, ".").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v: %s", err, output))
	}
	m.Run()
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// settings maps keys such as splice.hold to their values.
type settings map[string]any

// site is a daemon's folder and backend, and the process that currently runs there.
type site struct {
	*testing.T
	backend  *backendtest.Backend
	dir      string
	settings settings
	process  *exec.Cmd
	exited   chan struct{}
	// ready is the log line with the addresses, or nil while no daemon listens.
	ready atomic.Pointer[gjson.Result]
}

func newSite(t *testing.T, changes settings) *site {
	s := &site{T: t, backend: backendtest.Start(t, nil), dir: t.TempDir()}
	s.settings = settings{
		"receiver.grpc": "127.0.0.1:0", "receiver.http": "127.0.0.1:0", "admin.listen": "127.0.0.1:0",
		"store.dir": s.path("store"), "otlp.endpoint": s.backend.URL, "log.level": "debug",
	}
	s.configure(changes)
	return s
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }
func (s *site) storeDir() string        { return s.settings["store.dir"].(string) }
func (s *site) log() string             { return string(must(os.ReadFile(s.path("stderr")))) }
func (s *site) stdout() string          { return string(must(os.ReadFile(s.path("stdout")))) }

func (s *site) configure(changes settings) {
	maps.Copy(s.settings, changes)
	sections := map[string]settings{}
	for key, value := range s.settings {
		section, name, _ := strings.Cut(key, ".")
		if sections[section] == nil {
			sections[section] = settings{}
		}
		sections[section][name] = value
	}
	check(os.WriteFile(s.path("config.yaml"), must(yaml.Marshal(sections)), 0o600))
}

func (s *site) command(args ...string) *exec.Cmd {
	command := exec.Command(program, append([]string{"--config", s.path("config.yaml")}, args...)...)
	command.Dir = s.dir
	return command
}

// launch runs a daemon, with a new log.
func (s *site) launch(args ...string) {
	stdout, stderr := must(os.Create(s.path("stdout"))), must(os.Create(s.path("stderr")))
	defer stdout.Close()
	defer stderr.Close()
	process, exited := s.command(args...), make(chan struct{})
	process.Stdout, process.Stderr = stdout, stderr
	check(process.Start())
	go func() {
		_ = process.Wait() // stop reads the status
		close(exited)
	}()
	s.process, s.exited = process, exited
	s.Cleanup(func() {
		if s.process != process {
			return
		}
		if s.kill(); s.Failed() {
			s.Logf("the last daemon's log:\n%s", s.log())
		}
	})
}

// start returns once a daemon listens.
func (s *site) start(args ...string) *site {
	s.Helper()
	s.launch(args...)
	s.awaitListening()
	return s
}

func (s *site) awaitListening() {
	s.Helper()
	s.ready.Store(new(gjson.Parse(s.awaitLog("tracefixd is ready"))))
}

func (s *site) await(what string, done func() bool) {
	s.Helper()
	backendtest.Await(s, what, func() bool {
		select {
		case <-s.exited:
			s.Fatalf("the daemon ended with %s, before %s", s.process.ProcessState, what)
		default:
		}
		return done()
	})
}

// awaitLog returns the first line that has text.
func (s *site) awaitLog(text string) (line string) {
	s.Helper()
	s.await("the log line "+text, func() bool {
		for line = range strings.Lines(s.log()) {
			if strings.Contains(line, text) {
				return true
			}
		}
		return false
	})
	return line
}

func (s *site) kill() {
	_ = s.process.Process.Kill() // it may have ended
	s.ready.Store(nil)
	<-s.exited
}

func (s *site) signal(signal os.Signal) { check(s.process.Process.Signal(signal)) }

// stop expects a clean exit after SIGTERM.
func (s *site) stop() {
	s.Helper()
	s.ready.Store(nil)
	s.signal(syscall.SIGTERM)
	if <-s.exited; !s.process.ProcessState.Success() {
		s.Fatalf("the daemon ended with %s", s.process.ProcessState)
	}
}

// reload returns once the daemon has said what it made of the changes.
func (s *site) reload(changes settings) {
	s.Helper()
	before := strings.Count(s.log(), "reloaded")
	s.configure(changes)
	s.signal(syscall.SIGHUP)
	s.await("the reload", func() bool { return strings.Count(s.log(), "reloaded") > before })
}

func (s *site) address(listener string) string { return s.ready.Load().Get(listener).Str }

func (s *site) get(path string) (status int, body string) {
	s.Helper()
	response, err := http.Get("http://" + s.address("admin") + path)
	if err != nil {
		s.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

// figures is one scrape of /metrics.
type figures string

// sum adds up the series whose name and labels start with prefix, after tracefixd_.
func (f figures) sum(prefix string) (total int) {
	for line := range strings.Lines(string(f)) {
		if strings.HasPrefix(line, "tracefixd_"+prefix) {
			words := strings.Fields(line)
			total += int(must(strconv.ParseFloat(words[len(words)-1], 64)))
		}
	}
	return total
}

func (f figures) dropped(reason string) int { return f.sum(`spans_dropped_total{reason="` + reason) }

// figures checks on each scrape that every span is accounted for.
func (s *site) figures() figures {
	s.Helper()
	_, body := s.get("/metrics")
	f := figures(body)
	in, out := f.sum("spans_received_total")+f.sum("spans_recovered_total"), f.sum("spans_forwarded_total")+f.sum("spans_waiting")+f.sum("spans_dropped_total")
	if in != out || !strings.Contains(body, "tracefixd_spans_waiting") || strings.Contains(body, "} -") {
		s.Fatalf("%d spans came in and %d are accounted for:\n%s", in, out, body)
	}
	return f
}

// drained waits until no span waits.
func (s *site) drained() (f figures) {
	s.Helper()
	s.await("an empty queue", func() bool {
		f = s.figures()
		return f.sum("spans_waiting") == 0
	})
	return f
}

func equal[T cmp.Ordered](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func contains(t testing.TB, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Errorf("%q is not in %q", part, text)
	}
}
