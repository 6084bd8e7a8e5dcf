package admin

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"tracefixd/internal/status/account"
	"tracefixd/internal/status/metrics"
	"tracefixd/sampler"
	"tracefixd/setting"
	"tracefixd/span"
)

func idleSource() Source {
	return Source{
		Version:  "v1.2.3",
		Snapshot: func() metrics.Snapshot { return metrics.Snapshot{} },
		Held: func(context.Context, span.TraceID) (account.Held, error) {
			return account.Held{Waiting: 9, Parked: 9}, nil
		},
		Refusals: &Refusals{},
		Ready:    func() error { return nil },
		Sampler:  func() *sampler.Sampler { return sampler.New(sampler.DefaultConfig()) },
	}
}

// serve returns the URL of a server that runs until the test ends.
func serve(t *testing.T, config Config, source Source) string {
	t.Helper()
	config.Listen = "127.0.0.1:0"
	server, err := Listen(config, source, zerolog.Nop())
	if err != nil {
		t.Fatal(err)
	}
	served := make(chan error)
	go func() { served <- server.Serve() }()
	t.Cleanup(func() {
		if err := errors.Join(server.Shutdown(context.Background()), <-served); err != nil {
			t.Error(err)
		}
	})
	return "http://" + server.Addr()
}

type reply struct {
	status int
	header http.Header
	body   string
}

func get(t *testing.T, url string, changes ...func(*http.Request)) reply {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, change := range changes {
		change(request)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return reply{response.StatusCode, response.Header, string(body)}
}

func TestRoutes(t *testing.T) {
	full := idleSource()
	full.Ready = func() error { return errors.New("the store is full") }
	usual, other := serve(t, DefaultConfig(), idleSource()), serve(t, Config{Pprof: true}, full)
	for _, c := range []struct {
		url    string
		status int
		want   string
	}{
		{usual + "/healthz", 200, "ok"},
		{other + "/healthz", 200, "ok"},
		{usual + "/readyz", 200, "ready"},
		{other + "/readyz", 503, "the store is full"},
		{other + "/", 200, "the store is full"},
		{usual + "/metrics", 200, `tracefixd_build_info{version="v1.2.3"} 1`},
		{usual + "/metrics", 200, "\ntracefixd_spans_forwarded_total 0"},
		{usual + "/metrics", 200, "\ngo_goroutines "},
		{usual + "/style.css", 200, "prefers-color-scheme: dark"},
		{usual + "/traces/", 200, "<h1>Status"},
		{usual + "/traces?id=+", 200, "<h1>Status"},
		{usual + "/runs", 200, "admin.history_size is 0"},
		{usual + "/nothing", 404, "not found"},
		{usual + "/debug/pprof/", 404, "not found"},
		{usual + "/debug/pprof/heap", 404, "not found"},
		{other + "/debug/pprof/heap?debug=1", 200, "heap profile"},
		{other + "/debug/pprof/cmdline", 404, "Unknown profile"},
	} {
		got := get(t, c.url)
		if got.status != c.status || !strings.Contains(got.body, c.want) || !strings.HasPrefix(got.header.Get("Content-Security-Policy"), "default-src 'none';") {
			t.Errorf("%s: %+v", c.url, got)
		}
	}
}

func TestTokenGuardsPagesAndProfilesOnly(t *testing.T) {
	url := serve(t, Config{Token: "sesame\n", Pprof: true}, idleSource())
	for path, isGuarded := range map[string]bool{
		"/": true, "/runs": true, "/traces/run": true, "/traces?id=run": true, "/debug/pprof/": true, "/debug/pprof/heap": true,
		"/metrics": false, "/healthz": false, "/readyz": false,
	} {
		for name, c := range map[string]struct {
			change  func(*http.Request)
			isRight bool
		}{
			"nothing":          {func(*http.Request) {}, false},
			"another password": {func(r *http.Request) { r.SetBasicAuth("sesame", "barley") }, false},
			"the password":     {func(r *http.Request) { r.SetBasicAuth("", "sesame") }, true},
			"the bearer token": {func(r *http.Request) { r.Header.Set("Authorization", "Bearer sesame") }, true},
		} {
			got := get(t, url+path, c.change)
			isAsked := got.status == http.StatusUnauthorized && strings.HasPrefix(got.header.Get("WWW-Authenticate"), "Basic ")
			if isAsked != (isGuarded && !c.isRight) {
				t.Errorf("%s with %s: status %d", path, name, got.status)
			}
		}
	}
}

func TestOtherSitesAndMethodsAreRefused(t *testing.T) {
	url := serve(t, DefaultConfig(), idleSource())
	for name, c := range map[string]struct {
		change func(*http.Request)
		status int
	}{
		"another host name": {func(r *http.Request) { r.Host = "shop.example" }, 403},
		"another origin":    {func(r *http.Request) { r.Header.Set("Origin", "https://shop.example") }, 403},
		"POST":              {func(r *http.Request) { r.Method = http.MethodPost }, 405},
	} {
		if got := get(t, url, c.change); got.status != c.status {
			t.Errorf("%s: status %d", name, got.status)
		}
	}
}

func TestPortIsHeldFromListenToShutdown(t *testing.T) {
	server, err := Listen(Config{Listen: "127.0.0.1:0"}, idleSource(), zerolog.Nop())
	if err != nil {
		t.Fatal(err)
	}
	if _, err := Listen(Config{Listen: server.Addr()}, idleSource(), zerolog.Nop()); err == nil || !strings.HasPrefix(err.Error(), "admin.listen: ") {
		t.Errorf("listening twice: %v", err)
	}
	if err := server.Shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}
	again, err := net.Listen("tcp", server.Addr())
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(again.Close(), server.Serve()); err != nil {
		t.Error(err)
	}
}

func TestEmptyAddressIsOff(t *testing.T) {
	server, err := Listen(Config{}, Source{}, zerolog.Nop())
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(server.Serve(), server.Shutdown(t.Context())); err != nil || server.Addr() != "" {
		t.Errorf("on %q: %v", server.Addr(), err)
	}
}

func TestValidate(t *testing.T) {
	for _, c := range []struct {
		config Config
		key    string
	}{
		{DefaultConfig(), ""},
		{Config{MaxSeries: 1}, ""},
		{Config{Listen: ":9464", MaxSeries: 1}, ""},
		{Config{Listen: "9464", MaxSeries: 1}, "listen"},
		{Config{Listen: "localhost:99999", MaxSeries: 1}, "listen"},
		{Config{HistorySize: -1, MaxSeries: 1}, "history_size"},
		{Config{}, "max_series"},
	} {
		err, blamed := c.config.Validate(), &setting.KeyError{}
		if errors.As(err, &blamed) != (err != nil) || blamed.Key != c.key {
			t.Errorf("%+v: %v", c.config, err)
		}
	}
}
