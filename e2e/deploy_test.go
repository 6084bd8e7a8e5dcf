package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"tracefixd/bench/rig"
)

// parseYAML returns the documents of a YAML text, for looking up by path.
func parseYAML(t *testing.T, text []byte) (documents []gjson.Result) {
	t.Helper()
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document map[string]any
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return documents
		}
		must(t, err)
		encoded, err := json.Marshal(document)
		must(t, err)
		documents = append(documents, gjson.ParseBytes(encoded))
	}
}

func repoYAML(t *testing.T, path string) gjson.Result {
	t.Helper()
	return parseYAML(t, repoFile(t, path))[0]
}

// startShipped checks a shipped config as it stands. It then runs it with the
// test's own addresses and store folder, and nothing else changed.
func startShipped(t *testing.T, config []byte, backend jaeger) *rig.Daemon {
	t.Helper()
	dir, env := t.TempDir(), "TRACEFIXD_ENDPOINT="+backend.otlp
	must(t, os.WriteFile(filepath.Join(dir, "shipped.yaml"), config, 0o600))
	run(t, dir, env, tracefixdBinary(t), "check", "--config", "shipped.yaml")

	settings := rig.Settings{}
	for section, keys := range parseYAML(t, config)[0].Map() {
		for key, value := range keys.Map() {
			settings[section+"."+key] = value.Raw
		}
	}
	for _, key := range []string{"receiver.grpc", "receiver.http", "admin.listen", "store.dir"} {
		delete(settings, key)
	}
	if !strings.Contains(settings["otlp.endpoint"], "TRACEFIXD_ENDPOINT") {
		settings["otlp.endpoint"] = backend.otlp
	}
	return startDaemon(t, settings, env)
}

func TestShippedConfigsPassVerifyAndHealth(t *testing.T) {
	backend := startJaeger(t)
	sidecar := repoYAML(t, "deploy/kubernetes/sidecar.yaml").Get(`data.config\.yaml`)
	for name, config := range map[string][]byte{
		"compose": repoFile(t, "deploy/tracefixd.yaml"),
		"sidecar": []byte(sidecar.Str),
		"example": repoFile(t, "config.example.yaml"),
	} {
		t.Run(name, func(t *testing.T) {
			daemon := startShipped(t, config, backend)
			wantVerdict(t, daemon.HTTP, backend, "", "")
			for _, probe := range []string{"/readyz", "/healthz"} {
				run(t, t.TempDir(), tracefixdBinary(t), "health", "--url=http://"+daemon.Admin+probe)
			}
		})
	}
}

func TestComposeAcceptsTheStack(t *testing.T) {
	if _, err := exec.LookPath("docker-compose"); err != nil {
		t.Skip("docker-compose is not installed")
	}
	if output := run(t, rig.Root, "docker-compose", "--profile", "verify", "config", "--quiet"); output != "" {
		t.Error(output)
	}
}

// dashboardQueries returns the PromQL of the shipped dashboard.
func dashboardQueries(t *testing.T) (queries []string) {
	t.Helper()
	dashboard := repoFile(t, "deploy/compose/grafana/dashboards/agents.json")
	if !json.Valid(dashboard) {
		t.Fatal("the dashboard is not JSON")
	}
	for _, query := range gjson.GetBytes(dashboard, "panels.#.targets.#.expr|@flatten").Array() {
		queries = append(queries, strings.ReplaceAll(query.Str, "$__interval", "1m"))
	}
	if len(queries) == 0 {
		t.Fatal("the dashboard has no PromQL")
	}
	return queries
}

func TestPromtoolAcceptsTheAlertsAndTheDashboard(t *testing.T) {
	if _, err := exec.LookPath("promtool"); err != nil {
		t.Skip("promtool is not installed")
	}
	run(t, rig.Root, "promtool", "check", "config", "deploy/prometheus/prometheus.yaml")
	run(t, rig.Root, "promtool", "test", "rules", "deploy/prometheus/alerts_test.yaml")

	dir, rules := t.TempDir(), "groups:\n- name: dashboard\n  rules:\n"
	for i, query := range dashboardQueries(t) {
		rules += fmt.Sprintf("  - {record: panel_%d, expr: %q}\n", i, query)
	}
	must(t, os.WriteFile(filepath.Join(dir, "rules.yaml"), []byte(rules), 0o600))
	run(t, dir, "promtool", "check", "rules", "rules.yaml")
}

func port(address gjson.Result) string { return address.Str[strings.LastIndex(address.Str, ":")+1:] }

func wantAmong(t *testing.T, list gjson.Result, want string) {
	t.Helper()
	if !slices.ContainsFunc(list.Array(), func(item gjson.Result) bool { return item.Str == want }) {
		t.Errorf("%s lacks %q", list.Raw, want)
	}
}

func TestStackFilesAgree(t *testing.T) {
	services := repoYAML(t, "docker-compose.yml").Get("services")
	daemon, tempo := repoYAML(t, "deploy/tracefixd.yaml"), repoYAML(t, "deploy/compose/tempo.yaml")
	source := repoYAML(t, "deploy/compose/grafana/provisioning/datasources/tempo.yaml").Get("datasources.0")
	dashboards := repoYAML(t, "deploy/compose/grafana/provisioning/dashboards/agents.yaml").Get("providers.0.options.path").Str
	queryURL := "http://tempo:" + tempo.Get("server.http_listen_port").Raw
	ingest := tempo.Get("distributor.receivers.otlp.protocols.grpc.endpoint")

	wantAmong(t, services.Get("tracefixd.environment.TRACEFIXD_ENDPOINT"), "http://tempo:"+port(ingest))
	wantAmong(t, services.Get("verify.entrypoint"), "--url=http://tracefixd:"+port(daemon.Get("receiver.http")))
	wantAmong(t, services.Get("verify.entrypoint"), "--query-url="+queryURL)
	wantAmong(t, source.Get("url"), queryURL)
	wantAmong(t, ingest, "0.0.0.0:"+port(ingest))
	for _, key := range []string{"receiver.grpc", "receiver.http", "admin.listen"} {
		number := port(daemon.Get(key))
		wantAmong(t, daemon.Get(key), "0.0.0.0:"+number)
		wantAmong(t, services.Get("tracefixd.ports"), "127.0.0.1:"+number+":"+number)
	}

	data := path.Dir(daemon.Get("store.dir").Str)
	wantAmong(t, services.Get("tracefixd.volumes"), "tracefixd-data:"+data)
	wantAmong(t, services.Get("tracefixd.volumes"), "./deploy/tracefixd.yaml:/tracefixd.yaml:ro")
	for _, want := range []string{"VOLUME " + data, "deploy/tracefixd.yaml /tracefixd.yaml", `"--config", "/tracefixd.yaml"`} {
		if !bytes.Contains(repoFile(t, "Dockerfile"), []byte(want)) {
			t.Errorf("the Dockerfile lacks %s", want)
		}
	}
	tempoConfig := strings.TrimPrefix(services.Get("tempo.command.0").Str, "-config.file=")
	wantAmong(t, services.Get("tempo.volumes"), "./deploy/compose/tempo.yaml:"+tempoConfig+":ro")
	for _, key := range []string{"storage.trace.local.path", "storage.trace.wal.path"} {
		wantAmong(t, services.Get("tempo.volumes"), "tempo-data:"+path.Dir(tempo.Get(key).Str))
	}

	wantAmong(t, services.Get("grafana.volumes"), "./deploy/compose/grafana/dashboards:"+dashboards+":ro")
	wantAmong(t, services.Get("grafana.environment.GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"), dashboards+"/agents.json")
	for _, panel := range repoYAML(t, "deploy/compose/grafana/dashboards/agents.json").Get("panels").Array() {
		file := "deploy/compose/grafana/provisioning/datasources/" + panel.Get("datasource.type").Str + ".yaml"
		wantAmong(t, panel.Get("datasource.uid"), repoYAML(t, file).Get("datasources.0.uid").Str)
	}
	scraped := repoYAML(t, "deploy/prometheus/prometheus.yaml").Get("scrape_configs.0.static_configs.0.targets")
	wantAmong(t, scraped, "tracefixd:"+port(daemon.Get("admin.listen")))
}

func TestStackPublishesOnLoopbackAndMountsRealFiles(t *testing.T) {
	for name, service := range repoYAML(t, "docker-compose.yml").Get("services").Map() {
		for _, published := range service.Get("ports").Array() {
			if !strings.HasPrefix(published.Str, "127.0.0.1:") {
				t.Errorf("%s publishes %s", name, published)
			}
		}
		for _, volume := range service.Get(`volumes.#(%"./*")#`).Array() {
			source, _, _ := strings.Cut(volume.Str, ":")
			_, err := os.Stat(filepath.Join(rig.Root, source))
			must(t, err)
		}
	}
}

func TestSidecarManifestAgreesWithItsConfig(t *testing.T) {
	documents := parseYAML(t, repoFile(t, "deploy/kubernetes/sidecar.yaml"))
	config := parseYAML(t, []byte(documents[0].Get(`data.config\.yaml`).Str))[0]
	pod := documents[1].Get("spec.template.spec")
	sidecar := pod.Get("initContainers.0")

	wantAmong(t, pod.Get("volumes.#.configMap.name"), documents[0].Get("metadata.name").Str)
	wantAmong(t, sidecar.Get("volumeMounts.#.mountPath"), path.Dir(sidecar.Get("args.1").Str))
	wantAmong(t, sidecar.Get("volumeMounts.#.mountPath"), path.Dir(config.Get("store.dir").Str))
	drain, err := time.ParseDuration(config.Get("otlp.drain_timeout").Str)
	must(t, err)
	if grace := pod.Get("terminationGracePeriodSeconds").Float(); grace <= drain.Seconds() {
		t.Errorf("a grace period of %.0f s cuts short a drain of %s", grace, drain)
	}

	// The manifest counts on the daemon's default addresses.
	defaults := run(t, t.TempDir(), tracefixdBinary(t), "check", "--endpoint", "stdout")
	for _, text := range []string{
		pod.Get("containers.0.env.0.value").Str,
		sidecar.Get("startupProbe.exec.command.2").Str, sidecar.Get("livenessProbe.exec.command.2").Str,
	} {
		address, err := url.Parse(strings.TrimPrefix(text, "--url="))
		must(t, err)
		if address.Host == "" || !strings.Contains(defaults, address.Host) {
			t.Errorf("%s is not a default address:\n%s", text, defaults)
		}
	}
}
