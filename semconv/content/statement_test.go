package content

import (
	"strings"
	"testing"
)

const same, stripped = "(same)", "(stripped)"

var statements = []struct{ system, text, want string }{
	{"postgresql", "SELECT o.id, \"o\".\"total\"\nFROM \"orders\" o WHERE id = $1 AND token = t.token LIMIT 10", same},
	{"postgresql", `SELECT 1 WHERE a = 'it''s X' AND b = E'it\'s X' AND c = 'X'::text`, `SELECT 1 WHERE a = ? AND b = E? AND c = ?::text`},
	{"postgresql", `INSERT INTO t VALUES ('C:\', 'X')`, `INSERT INTO t VALUES (?, ?)`},
	{"postgresql", `INSERT INTO t VALUES ('C:\', 'X', 'D:\', 'X')`, `INSERT INTO t VALUES (?`},
	{"postgresql", `SELECT $$X$$, $a$ X $$ X $a$, a$b$ FROM t`, `SELECT ?, ?, a$b$ FROM t`},
	{"postgresql", "/* X /* X */ X's */ SELECT a -- X's\nFROM t WHERE b = 'X", "SELECT a  \nFROM t WHERE b = ?"},
	{"postgresql", "SELECT a #> b FROM t WHERE card = 4111111111111111", "SELECT a #> b FROM t WHERE card = [card]"},
	{"postgresql", "refresh_totals", same},
	{"mysql", "SELECT `a b`, `c` FROM t WHERE d IN (\"X\", 'say \\'X\\' X', 0x58) # X", "SELECT ?, `c` FROM t WHERE d IN (\"?\", ?, ?)"},
	{"sqlite", `update "t" set "a" = "X", "b" = "u"."b" where "c" like "X"`, `update "t" set "a" = "?", "b" = "u"."b" where "c" like "?"`},
	{"microsoft.sql_server", `SELECT [a] FROM t WHERE b = N'X' AND c = @p0`, `SELECT [a] FROM t WHERE b = N? AND c = @p0`},
	{"oracle.db", `SELECT q'[X's X]' FROM dual`, `SELECT q? FROM dual`},
	{"oracle.db", `CREATE USER app IDENTIFIED BY X`, `CREATE USER app IDENTIFIED ?`},
	{"", `select id from t where a = 'X'`, `select id from t where a = ?`},
	{"", `select id from orders`, same},
	{"cassandra", `select id from orders`, same},
	{"mongodb", `{"find":"X","filter":{"a":{"$in":["X",1]},"X X":2}}`, `{"find":"?","filter":{"a":{"$in":["?",1]},"?":2}}`},
	{"mongodb", `find {'name': 'X'}`, `find {'name': ?}`},
	{"mongodb", `db.orders.find({name: "X", note: /X X/i})`, `db.orders.find({name: "?", note: ?i})`},
	{"mongodb", `find`, same},
	{"neo4j", `MATCH (a {name: "X"})-->(b) RETURN b`, `MATCH (a {name: "?"})-->(b) RETURN b`},
	{"", `query Find($id: ID) { a(b: """X " X""") { c } }`, `query Find($id: ID) { a(b: "?") { c } }`},
	{"redis", "GET cart:17", same},
	{"redis", "SET ? ?", same},
	{"redis", "SET cart:17 X X\nGET X", "SET cart:17 ?"},
	{"redis", "AUTH X", "AUTH ?"},
	{"redis", "GET user:jane@example.com", "GET user:[email]"},
	{"chroma", "SELECT X", stripped},
	{"pg_vector", "X", stripped},
	{"", "select a gift for my mother", stripped},
	{"", "SET k X", "SET k ?"},
	{"acme", "refunds (and returns)", stripped},
	{"postgresql", "what is the refund policy", stripped},
	{"elasticsearch", "where is my parcel", stripped},
}

func TestStatements(t *testing.T) {
	for _, c := range statements {
		got, ok := defaults.Statement(c.text, c.system)
		if !ok {
			got = stripped
		} else if again, _ := defaults.Statement(got, c.system); again != got {
			t.Errorf("%s became %s, and then %s", c.text, got, again)
		}
		if want := strings.Replace(c.want, same, c.text, 1); got != want {
			t.Errorf("%s\n got %s\nwant %s", c.text, got, want)
		}
	}
}

func FuzzStatement(f *testing.F) {
	for _, c := range statements {
		f.Add(c.system, c.text)
	}
	f.Fuzz(func(t *testing.T, system, text string) {
		defaults.Statement(text, system)
		const secret = "hunter two"
		quoted := "'" + strings.ReplaceAll(text+secret+text, "'", "''") + "'"
		if got, _ := defaults.Statement("SELECT "+quoted+", "+quoted, "postgresql"); strings.Contains(got, secret) {
			t.Errorf("a literal is left in %q", got)
		}
	})
}

func TestIncomingURL(t *testing.T) {
	for target, want := range map[string]string{
		"/orders/17/My%20File.pdf":         "/orders/17/My%20File.pdf",
		"/a?q=X&empty=&X&ids[]=X=X#X":      "/a?q=REDACTED&empty=&REDACTED&ids[]=REDACTED",
		"/ask/where%20is%20my%20X/now?a=1": "/ask/REDACTED",
		"/a?is+X=1":                        "/a?REDACTED",
	} {
		if got := defaults.IncomingURL(target); got != want || defaults.IncomingURL(got) != got {
			t.Errorf("%s became %s", target, got)
		}
	}
}
