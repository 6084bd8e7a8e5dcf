package fix

import (
	"errors"
	"io"
	"os"
	"sync"

	"golang.org/x/term"

	"tracefixd/internal/status/account"
	"tracefixd/internal/status/metrics"
	"tracefixd/internal/status/report"
)

// Trees prints traces once nothing of them is waiting.
type Trees struct {
	printer report.Printer
	mu      sync.Mutex
	book    account.Book
}

// NewTrees returns Trees that write to out, with the width and colour that suit destination.
func NewTrees(out, destination io.Writer, explain bool) *Trees {
	width, isTerminal := terminalWidth(destination)
	return &Trees{printer: report.Printer{Out: out, Width: width, Color: isTerminal && os.Getenv("NO_COLOR") == "", Explain: explain}}
}

func terminalWidth(w io.Writer) (width int, isTerminal bool) {
	file, isFile := w.(*os.File)
	if !isFile {
		return 0, false
	}
	width, _, err := term.GetSize(int(file.Fd()))
	return max(width, 0), err == nil
}

// Read takes the pipeline's account.
func (t *Trees) Read(entries []account.Entry) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.book.Read(entries)
}

// Print prints the traces that are decided.
func (t *Trees) Print() error { return t.print((*account.Trace).IsDecided) }

// Finish prints the remaining traces, and the totals.
func (t *Trees) Finish(totals *metrics.Snapshot) error {
	return errors.Join(t.print(func(*account.Trace) bool { return true }), t.printer.Totals(totals))
}

func (t *Trees) print(ready func(*account.Trace) bool) error {
	t.mu.Lock()
	traces := t.book.Take(ready)
	t.mu.Unlock()
	for _, trace := range traces {
		if err := t.printer.Trace(trace); err != nil {
			return err
		}
	}
	return nil
}
