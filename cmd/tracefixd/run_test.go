package main

import (
	"bytes"
	"database/sql"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"tracefixd/otlp/backendtest"
)

func TestReloadAppliesAllOrNothing(t *testing.T) {
	overBoth(t, func(s *site) {
		s.backend.Answer(func(r *backendtest.Request) (reply backendtest.Reply) {
			if r.HTTP.Header.Get("Authorization") != "Bearer new" || r.HTTP.Header.Get("X-Scope-OrgID") != "team-a" {
				reply.Status = http.StatusUnauthorized
			}
			return reply
		})
		s.configure(settings{"otlp.headers": settings{"Authorization": "Bearer old", "X-Scope-OrgID": "team-a"}})
		before := s.start().sendRuns(1)

		s.reload(settings{
			"splice.rules": rules, "otlp.headers": settings{"Authorization": "Bearer new", "X-Scope-OrgID": "team-a"},
			"otlp.tls": settings{"ca_file": s.path("missing.pem")}, "otlp.endpoint": strings.Replace(s.backend.URL, "http", "https", 1),
		})
		contains(s, s.awaitLog("the old one still applies"), "missing.pem")
		during := s.sendRuns(1)
		s.awaitFailures(2)
		equal(s, "waiting under the old rules and token", s.figures().sum("spans_waiting"), 2*len(wholeRun))

		s.reload(settings{"otlp.tls": settings{}, "otlp.endpoint": s.backend.URL, "store.max_size": "2GiB"})
		contains(s, s.awaitLog("need a restart"), `["store.max_size"]`)
		s.wantWholeOnceDrained(before, during, s.sendRuns(1))
		equal(s, "removed by the new rules", s.figures().sum("spans_dropped_total"), 5)
	})
}

func TestStdoutPrintsTreesAndOpensNoStore(t *testing.T) {
	t.Parallel()
	s := newSite(t, settings{"splice.rules": rules}).start("--endpoint", "stdout")
	s.sendRuns(1)
	s.await("a tree", func() bool { return strings.Contains(s.stdout(), "└─") })
	equal(t, "forwarded", s.drained().sum("spans_forwarded_total"), 4)
	s.stop()
	contains(t, s.stdout(), "tool")
	if _, err := os.Stat(s.storeDir()); !os.IsNotExist(err) || s.backend.Requests() > 0 {
		t.Errorf("the store: %v; %d requests to the backend", err, s.backend.Requests())
	}
}

// addTasks writes a captured scenario to agent-mcp's tables, in one transaction.
func addTasks(path, scenario string) {
	db := must(sql.Open("sqlite", path+"?_pragma=busy_timeout(10000)"))
	defer db.Close()
	tx := must(db.Begin())
	for _, table := range []string{"tasks", "task_events", "task_usage"} {
		for line := range bytes.Lines(must(os.ReadFile("../../testdata/producers/agent-mcp/" + scenario + "." + table + ".ndjson"))) {
			var names []string
			var values []any
			for name, value := range gjson.ParseBytes(line).ForEach {
				names, values = append(names, name.Str), append(values, value.Value())
			}
			columns := strings.Join(names, ",")
			must(tx.Exec(fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s(%s)", table, columns)))
			must(tx.Exec(fmt.Sprintf("INSERT INTO %s(%s) VALUES(?%s)", table, columns, strings.Repeat(",?", len(names)-1)), values...))
		}
	}
	check(tx.Commit())
}

func TestFollowerGoesOnAfterARestart(t *testing.T) {
	t.Parallel()
	database := filepath.Join(t.TempDir(), "agents.db")
	s := newSite(t, settings{"receiver.agent_mcp": settings{"database": database, "interval": "20ms"}})
	addTasks(database, "01-tool-calls")
	s.start().await("the first task", func() bool { return len(s.arrived()) == 1 })
	s.stop()
	first := len(s.backend.Spans())
	must(os.Stat(filepath.Join(s.storeDir(), "agent-mcp.cursor")))

	addTasks(database, "02-delegation")
	s.start().await("the second task", func() bool { return len(s.arrived()) == 2 })
	f := s.drained()
	equal(t, "received after the restart", f.sum("spans_received_total"), len(s.backend.Spans())-first)
	equal(t, "duplicates", f.dropped("duplicate"), 0)
}
