package agentmcp

import (
	"bytes"
	"encoding/json"
	"errors"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/rs/zerolog"
	"github.com/tidwall/gjson"
)

// cursor says which tasks have been delivered: all up to Last, except those in Open.
type cursor struct {
	Last mark `json:"last"`
	// Open has the ids of the tasks that are not delivered yet, oldest first.
	Open []string `json:"open"`
	// Seen spans the creation times of the tasks up to Last.
	Seen period `json:"seen"`
	// Skip is what Seen was when Last was lost. Tasks created in it are passed
	// over until the table has been read to its end again.
	Skip period `json:"skip,omitzero"`
	// Stalled has the open tasks whose rows so far were delivered, each with the time of its last event then.
	Stalled map[string]uint64 `json:"stalled,omitempty"`
}

// mark names a row of a table. SQLite reuses and renumbers rowids, so it holds only while the row there has this id.
type mark struct {
	Row int64  `json:"row"`
	ID  string `json:"id"`
}

// period is a range of Unix nanoseconds, ends included. The zero period is empty.
type period struct {
	From uint64 `json:"from"`
	To   uint64 `json:"to"`
}

func (p *period) include(at uint64) {
	if at == 0 {
		return
	}
	if p.From == 0 || at < p.From {
		p.From = at
	}
	p.To = max(p.To, at)
}

func (p *period) has(at uint64) bool { return at != 0 && p.From <= at && at <= p.To }

// cursorFile keeps a cursor in a file, and again in a copy beside it for when that file is damaged.
type cursorFile string

func (file cursorFile) copyPath() string { return string(file) + ".copy" }

// storedCursor is the JSON of either file.
type storedCursor struct {
	cursor
	// Sum is the CRC-32 of the cursor's JSON. Early versions wrote none.
	Sum *uint32 `json:"sum,omitempty"`
}

func (c *cursor) checksum() uint32 {
	text, _ := json.Marshal(c) // strings and numbers cannot fail
	return crc32.ChecksumIEEE(text)
}

// load returns the saved cursor, or the most that can be known of it, and logs what that costs.
// It reports whether there was a file. Without one the copy is ignored: that is how a user asks for everything again.
func (file cursorFile) load(log *zerolog.Logger) (c cursor, found bool) {
	text, err := os.ReadFile(string(file))
	if errors.Is(err, fs.ErrNotExist) {
		return cursor{}, false
	}
	if c, ok := parseCursor(text); ok {
		return c, true
	}
	warning := log.Warn().Err(err).Str("file", string(file))
	copied, _ := os.ReadFile(file.copyPath()) // a copy that cannot be read is as good as none
	if c, ok := parseCursor(copied); ok {
		warning.Msg("the agent-mcp cursor is damaged; its copy is used, so no task is sent twice")
		return c, true
	}
	c = salvageCursor(text)
	if c.Last == (mark{}) {
		warning.Msg("the agent-mcp cursor is damaged and has no copy; every task is sent again, under the same ids")
	} else {
		warning.Msg("the agent-mcp cursor is cut short and has no copy; some tasks may be sent again, under the same ids")
	}
	return c, true
}

func parseCursor(text []byte) (c cursor, ok bool) {
	var stored storedCursor
	if json.Unmarshal(text, &stored) != nil {
		return cursor{}, false
	}
	if stored.Sum == nil {
		return stored.cursor, gjson.GetBytes(text, "last.id").Exists() && gjson.GetBytes(text, "open").Exists()
	}
	return stored.cursor, *stored.Sum == stored.checksum()
}

// salvageCursor reads the start of a file that was cut short. The result may send a task again, but skips none.
func salvageCursor(text []byte) cursor {
	if json.Valid(text) {
		return cursor{} // it is all there, and some of it is wrong
	}
	// closed reads the text up to an end, with the brackets that are open there closed.
	closed := func(end int, brackets string) (c cursor, ok bool) {
		err := json.Unmarshal(append(text[:end:end], brackets...), &c)
		return c, err == nil
	}
	for _, endOfOpen := range [...]string{"]", `"open":null`} {
		if at := bytes.Index(text, []byte(endOfOpen)); at >= 0 {
			if c, ok := closed(at+len(endOfOpen), "}"); ok {
				return c
			}
		}
	}
	// Open is in the table's order, so it is right up to its last entry, whose row is looked up by id.
	for _, endOfID := range [...]string{`"`, `",`} {
		if c, ok := closed(bytes.LastIndex(text, []byte(endOfID))+1, "]}"); ok && len(c.Open) > 0 {
			return cursor{Last: mark{ID: c.Open[len(c.Open)-1]}, Open: c.Open}
		}
	}
	return cursor{}
}

// save writes the copy first, so that it is never the older of the two.
func (file cursorFile) save(c *cursor) error {
	text, err := json.Marshal(storedCursor{cursor: *c, Sum: new(c.checksum())})
	if err != nil {
		return err
	}
	for _, path := range [...]string{file.copyPath(), string(file)} {
		if err := replaceFile(path, text); err != nil {
			return err
		}
	}
	// Some systems cannot sync a directory. The renames then last as well as they make them.
	if dir, err := os.Open(filepath.Dir(string(file))); err == nil {
		_ = dir.Sync()
		_ = dir.Close()
	}
	return nil
}

// replaceFile works in one step, so that a crash leaves the old text or the new.
func replaceFile(path string, text []byte) error {
	temporary := path + ".new"
	f, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(text)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(temporary, path)
}
