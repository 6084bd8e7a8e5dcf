package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"tracefixd/internal/config"
)

func load(t *testing.T, text, endpoint string) (config.Config, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return config.Load(path, endpoint)
}

func mustLoad(t *testing.T, text string) *config.Config {
	t.Helper()
	c, err := load(t, text, "")
	if err != nil {
		t.Fatalf("%v, in:\n%s", err, text)
	}
	return &c
}

func printed(t *testing.T, c *config.Config) string {
	t.Helper()
	var out strings.Builder
	if err := c.Print(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile("../../" + path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "CANARY") {
		t.Errorf("got %v, want %q and no value", err, want)
	}
}

func TestMistakesGiveLineKeyAndExpectationButNoValue(t *testing.T) {
	t.Setenv("WORD", "CANARY")
	t.Setenv("EMPTY", "")
	for _, c := range [][2]string{
		{"CANARY", "line 1: expected keys with values, among receiver, admin"},
		{"\nsampling: CANARY", "line 2: sampling: unknown key; expected one of receiver, admin, sampler"},
		{"sampler: CANARY", "line 1: sampler: expected keys with values, among rate"},
		{"sampler:\n  rate: CANARY", "line 2: sampler.rate: expected a number"},
		{"sampler:\n  rate: ${WORD}", "line 2: sampler.rate: expected a number"},
		{"sampler:\n  rate: 0,1", "line 2: sampler.rate: expected a number"},
		{"sampler:\n  rate: 10", "line 2: sampler.rate: expected a share from 0 to 1"},
		{"sampler:\n  rate: NaN", "line 2: sampler.rate: expected a share from 0 to 1"},
		{"sampler:\n  rate: [CANARY]", "line 2: sampler.rate: expected a single value"},
		{"sampler:\n  rate: 1\n  rate: 0", "line 3: sampler.rate: already set on line 2"},
		{"sampler:\n  seed: -1", "line 2: sampler.seed: expected a whole number from 0"},
		{"sampler:\n  algorithm: CANARY", "line 2: sampler.algorithm: expected one of hash, w3c, llm-sdk"},
		{"sampler:\n  keep:\n    errors: CANARY", "line 3: sampler.keep.errors: expected true or false"},
		{"sampler:\n  keep:\n    errors: ${EMPTY}", "line 3: sampler.keep.errors: expected true or false"},
		{"splice:\n  hold: 30", "line 2: splice.hold: expected a duration"},
		{"splice:\n  hold: -1s", "line 2: splice.hold: expected a duration"},
		{"store:\n  max_size: 1,5GiB", "line 2: store.max_size: expected a size"},
		{"\nreceiver:\n  max_in_flight: 0", "line 3: receiver.max_in_flight: must be more than 0"},
		{"splice:\n  rules:\n  - action: keep\n    type: [llm, CANARY]", "line 4: splice.rules[0].type[1]: expected one of other, agent"},
		{"splice:\n  rules:\n  - {action: keep, type: llm}\n  - type: http", "line 4: splice.rules[1].action: expected one of keep"},
		{"splice:\n  rules:\n  - action: keep\n  - action: prune", "line 4: splice.rules[1]: can never match"},
		{"splice:\n  rules:\n  - action: prune\n    name:", "line 4: splice.rules[0].name: an empty list matches no span"},
		{"splice:\n  rules:\n  -", "line 3: splice.rules[0]: expected a value"},
		{"semconv:\n  keep: '[CANARY'", "line 2: semconv.keep[0]: expected a glob"},
		{"otlp:\n  endpoint: CANARY:4317", "line 2: otlp.endpoint: expected a URL"},
		{"otlp:\n  endpoint: http://me:CANARY@tempo", "line 2: otlp.endpoint: expected a URL without a user"},
		{"otlp:\n  headers: key=CANARY", "line 2: otlp.headers: expected keys with values"},
		{"otlp:\n  headers: {Authorization:Bearer CANARY}", "line 2: otlp.headers.Authorization:…: expected a header name"},
		{"otlp:\n  headers:\n    Key: \"CANARY\\n\"", "line 3: otlp.headers.Key: expected a header name"},
		{"otlp:\n  tls:\n    cert_file: c\n    key_file: -----BEGIN CANARY", "line 4: otlp.tls.key_file: expected the name of a file"},
		{"receiver: {token:CANARY}", "line 1: receiver.token:…: unknown key"},
		{"receiver:\n  token: *CANARY", "line 2: unknown anchor; expected YAML"},
		{"receiver:\n  token: !CANARY", "line 2: receiver.token: expected quotes"},
		{"receiver:\n  token: &CANARY", "line 2: receiver.token: expected quotes"},
		{"receiver:\n\ttoken: CANARY", "line 2: found character that cannot start any token; expected YAML, indented with spaces"},
		{"receiver:\n  token: ${TRACEFIXD_UNSET}", "line 2: receiver.token: the environment variable TRACEFIXD_UNSET is not set"},
		{"receiver:\n  token: ${env:WORD}", "line 2: receiver.token: expected ${NAME} or ${NAME:-default}"},
		{"receiver:\n  token: ${EMPTY:-${WORD}}", "line 2: receiver.token: expected ${NAME} or ${NAME:-default}"},
		{"log: {}\n---\nlog: CANARY", "expected one YAML document"},
	} {
		_, err := load(t, c[0], "")
		wantError(t, err, "config.yaml: "+c[1])
	}
}

func TestSpellingsThatMeanTheSame(t *testing.T) {
	t.Setenv("RATE", "0.5")
	t.Setenv("EMPTY", "")
	t.Setenv("TRICKY", "a: [b} #${RATE}")
	for _, c := range [][2]string{
		{"# ${TRACEFIXD_UNSET} ${env:X}\n---\n", ""},
		{"sampler:\nsplice: {rules: , hold: }\n---\n", ""},
		{"sampler: {rate: ${RATE}}", "sampler: {rate: 0.5}"},
		{"sampler: {rate: '${RATE:-1}', seed: ${EMPTY:-7}}", "sampler: {rate: .5, seed: 7}"},
		{"store: {dir: ${TRACEFIXD_UNSET:-/a:b}/${RATE}}", "store: {dir: '/a:b/0.5'}"},
		{"store:\n  dir: ${TRICKY}", "store: {dir: 'a: [b} #$${RATE}'}"},
		{"admin: {pprof: Yes, history_size: 1.5 mib}\nlog: {level: DEBUG}", "admin: {pprof: true, history_size: 1536KiB}\nlog: {level: debug}"},
		{"semconv: {keep: &k a.*, drop: *k}", "semconv: {keep: [a.*], drop: [a.*]}"},
		{"splice: {rules: {action: splice, type: http}}", "splice: {rules: [{action: splice, type: [http]}]}"},
	} {
		if got, want := printed(t, mustLoad(t, c[0])), printed(t, mustLoad(t, c[1])); got != want {
			t.Errorf("%q gives:\n%s\nwant:\n%s", c[0], got, want)
		}
	}
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	example := read(t, "config.example.yaml")
	crlf := strings.ReplaceAll(example, "\n", "\r\n")
	little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(example)
	for name, text := range map[string]string{"CRLF": crlf, "BOM": "\uFEFF" + example, "UTF-16LE": little, "UTF-16BE": big} {
		if keys := config.Differences(mustLoad(t, text), mustLoad(t, example)); len(keys) > 0 {
			t.Errorf("%s differs in %v", name, keys)
		}
	}
}

func TestWhatIsPrintedLoadsAgainAndHasNoSecret(t *testing.T) {
	for _, text := range []string{"", read(t, "config.example.yaml"), `
receiver: {grpc: "", http: "[::1]:0", token: CANARY, read_timeout: 1h0m10s, idle_timeout: 10m, agent_mcp: {service: "null"}}
sampler: {rate: 0.00001, seed: 4294967295, keep: {slower_than: 1500ms}}
semconv: {keep: ["*.id", "{a,b}"], rename: [{from: a, to: b}, {from: c, to: d, type: "string[]"}], prices: [{model: "a*", input: 0.0000001, cache_read: 0, output: 1e3}]}
splice: {inherit: app.tenant, rules: [{action: prune, name: "GET /$${id}", kind: server, status: ok, attributes: {"a.b": [1, true]}}]}
store: {max_size: 1GB}
otlp: {endpoint: "https://tempo/v1/traces?key=CANARY", protocol: http, headers: {Authorization: CANARY}}`,
	} {
		first := printed(t, mustLoad(t, text))
		if second := printed(t, mustLoad(t, first)); second != first || strings.Contains(first, "CANARY") {
			t.Errorf("printed:\n%s\nand then:\n%s", first, second)
		}
	}
}

func TestTheDaemonsEndpoint(t *testing.T) {
	for _, c := range []struct{ text, flag, want string }{
		{"", "", "no endpoint to send spans to: pass --endpoint"},
		{"", "CANARY", "--endpoint: expected a URL"},
		{"", "http://tempo/v1/traces", "--endpoint: endpoint: a gRPC endpoint has no path"},
		{"otlp: {endpoint: 'http://tempo:4317'}", "http://LOCALHOST:4317", "this daemon's own address"},
		{"receiver: {grpc: ':4317'}", "http://127.0.0.1:4317", "this daemon's own address"},
		{"otlp: {tls: {ca_file: /no/such/file}}", "https://tempo", "otlp.tls: ca_file"},
		{"", "http://localhost:14317", ""},
		{"receiver: {grpc: '0.0.0.0:4317'}", "http://tempo:4317", ""},
		{"", "stdout", ""},
	} {
		loaded, err := load(t, c.text, c.flag)
		if err == nil {
			err = loaded.CheckForDaemon()
		}
		if c.want != "" {
			wantError(t, err, c.want)
		} else if err != nil {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
