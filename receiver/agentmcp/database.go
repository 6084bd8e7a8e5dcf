package agentmcp

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"io"
	"net/url"
	"os"
	"path/filepath"

	_ "modernc.org/sqlite" // registers the driver
)

// stamp changes when a database does.
type stamp struct{ main, wal fileStamp }

type fileStamp struct {
	exists         bool
	size, modified int64
}

func stampOf(path string) (s stamp) {
	// SQLite keeps the log beside a link's target.
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	for name, file := range map[string]*fileStamp{path: &s.main, path + "-wal": &s.wal} {
		if info, err := os.Stat(name); err == nil {
			*file = fileStamp{true, info.Size(), info.ModTime().UnixNano()}
		}
	}
	return s
}

// errChanged asks for another reading.
var errChanged = errors.New("the database changed while it was read")

// snapshot is one consistent reading of the database. After its first error
// every query finds nothing, and withSnapshot returns that error.
type snapshot struct {
	tx  *sql.Tx
	err error
}

// withSnapshot opens the database only for the time of read, so that an idle
// follower holds no memory, lock or replaced file.
func withSnapshot(ctx context.Context, path string, read func(*snapshot)) error {
	before := stampOf(path)
	wal, err := inWALMode(path)
	if err != nil {
		return err
	}
	query := "mode=ro&_pragma=busy_timeout(2000)"
	// No log means no writer. A plain reader would create the log and its
	// index, which fails on a read-only mount and can lock out their owner.
	closed := wal && !before.wal.exists
	if closed {
		query += "&immutable=1"
	}
	err = transact(ctx, (&url.URL{Scheme: "file", Path: filepath.ToSlash(path), RawQuery: query}).String(), read)
	if closed && stampOf(path) != before {
		return errChanged
	}
	return err
}

func transact(ctx context.Context, uri string, read func(*snapshot)) error {
	db, err := sql.Open("sqlite", uri)
	if err != nil {
		return err
	}
	defer db.Close()
	s := snapshot{}
	if s.tx, err = db.BeginTx(ctx, &sql.TxOptions{ReadOnly: true}); err != nil {
		return err
	}
	defer func() { _ = s.tx.Rollback() }() // nothing was written
	read(&s)
	return s.err
}

func inWALMode(path string) (bool, error) {
	const versionAt, walVersion = 18, 2
	f, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer f.Close()
	var version [1]byte
	if _, err := f.ReadAt(version[:], versionAt); err != nil && !errors.Is(err, io.EOF) {
		return false, err
	}
	return version[0] == walVersion, nil
}

// each calls visit for every row of a query.
func (s *snapshot) each(visit func(*sql.Rows) error, query string, args ...any) {
	if s.err != nil {
		return
	}
	rows, err := s.tx.Query(query, args...)
	if err != nil {
		s.err = err
		return
	}
	defer rows.Close()
	for err == nil && rows.Next() {
		err = visit(rows)
	}
	s.err = errors.Join(s.err, err, rows.Err())
}

// holds reports whether the row at m is still the one that was marked.
func (s *snapshot) holds(table string, m mark) bool {
	return m == mark{} || s.mark("SELECT rowid, id FROM "+table+" WHERE rowid = ?", m.Row) == m
}

// mark returns the row that a query for rowid and id finds, or the zero mark.
func (s *snapshot) mark(query string, args ...any) (m mark) {
	s.each(func(rows *sql.Rows) error { return rows.Scan(&m.Row, &m.ID) }, query, args...)
	return m
}

// inList is the SQL that tests for a value of list, which makes its argument.
const inList = " IN (SELECT value FROM json_each(?))"

func list[T string | int64](values []T) string {
	text, _ := json.Marshal(values) // strings and numbers cannot fail
	return string(text)
}
