package migrate

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"tracefixd/store"
)

// keepFile holds the latest start of a span whose pin format 1 may have forgotten, for lack of memory.
const keepFile = "keep-started-by"

// KeepStartedBy returns the value for pipeline.Options, or 0 if no pin was forgotten.
func KeepStartedBy(s *store.Store) uint64 {
	text, _ := os.ReadFile(s.Path(keepFile)) // most stores have none
	by, _ := strconv.ParseUint(string(text), 10, 64)
	return by
}

func (m *migration) saveKeepStartedBy(trees *forest) error {
	by := trees.blindBefore
	for _, t := range trees.open {
		if t.isLossy {
			by = max(by, t.latest) // a parent starts before its children end
		}
	}
	if by == 0 {
		return nil
	}
	by = min(by, uint64(time.Now().Add(time.Minute).UnixNano())) // one wrong clock must not stop all splicing
	staging := m.path(stagingDir)
	file, err := os.OpenFile(filepath.Join(staging, keepFile), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(strconv.FormatUint(by, 10))
	return errors.Join(err, file.Sync(), file.Close(), syncDir(staging))
}
