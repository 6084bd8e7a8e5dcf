package fix

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/dustin/go-humanize"
)

// progress shows on a terminal how much input has been written to it.
type progress struct {
	terminal    io.Writer // nil elsewhere
	total, done int64
	last        time.Time
	showing     bool
}

func newProgress(out io.Writer, files []string) progress {
	p := progress{last: time.Now()}
	if _, isTerminal := terminalWidth(out); isTerminal {
		p.terminal = out
	}
	for _, name := range files {
		if info, err := os.Stat(name); err == nil {
			p.total += info.Size()
		}
	}
	return p
}

func (p *progress) Write(input []byte) (int, error) {
	const every = 200 * time.Millisecond
	p.done += int64(len(input))
	if p.terminal != nil && time.Since(p.last) >= every {
		line := "read " + humanize.IBytes(uint64(p.done))
		if p.done <= p.total {
			line += fmt.Sprintf(" of %s (%d%%)", humanize.IBytes(uint64(p.total)), 100*p.done/max(p.total, 1))
		}
		p.show(line)
		p.last = time.Now()
	}
	return len(input), nil
}

// clear makes room for other output.
func (p *progress) clear() {
	if p.showing {
		p.show("")
	}
}

func (p *progress) show(line string) {
	const eraseLine = "\r\x1b[K"
	_, _ = io.WriteString(p.terminal, eraseLine+line)
	p.showing = line != ""
}
