package report

import (
	"io"
	"strings"

	"github.com/mattn/go-runewidth"
)

// style is the parameter of an SGR escape sequence. The basic colors follow the user's theme.
type style string

const (
	plain   style = ""
	bold    style = "1"
	dim     style = "2"
	red     style = "31"
	green   style = "32"
	yellow  style = "33"
	blue    style = "34"
	magenta style = "35"
	cyan    style = "36"
)

// screen buffers lines and knows the column it is in. What it is given must already be escaped.
type screen struct {
	out    io.Writer
	color  bool
	width  int
	buffer []byte
	column int
	// spaces are written only when text follows them.
	spaces int
	err    error
}

// gutter is the space between columns.
const gutter = 2

func (s *screen) write(look style, text string) { s.repeat(look, text, runewidth.StringWidth(text), 1) }

// repeat writes text, which is width columns wide, count times.
func (s *screen) repeat(look style, text string, width, count int) {
	if text == "" || count <= 0 {
		return
	}
	for ; s.spaces > 0; s.spaces-- {
		s.buffer = append(s.buffer, ' ')
	}
	styled := s.color && look != plain
	if styled {
		s.buffer = append(append(append(s.buffer, "\x1b["...), look...), 'm')
	}
	for range count {
		s.buffer = append(s.buffer, text...)
	}
	if styled {
		s.buffer = append(s.buffer, "\x1b[0m"...)
	}
	s.column += width * count
}

func (s *screen) moveTo(column int) {
	s.spaces += max(column-s.column, 0)
	s.column = max(column, s.column)
}

// alignRight writes text so that it ends at a column.
func (s *screen) alignRight(look style, text string, end int) {
	width := runewidth.StringWidth(text)
	s.moveTo(end - width)
	s.repeat(look, text, width, 1)
}

// item writes text after a gutter, on the next line if this one is full and wrap is set.
func (s *screen) item(look style, text string, wrap bool) {
	if text == "" {
		return
	}
	if wrap && s.column+gutter+runewidth.StringWidth(text) > s.width {
		s.endLine()
	}
	s.moveTo(s.column + gutter)
	s.write(look, text)
}

// wrap writes text, and calls newLine between words where a line is full.
func (s *screen) wrap(look style, text string, newLine func()) {
	for word := range strings.FieldsSeq(text) {
		if s.column+1+runewidth.StringWidth(word) > s.width {
			newLine()
		}
		s.moveTo(s.column + 1)
		s.write(look, word)
	}
}

func (s *screen) endLine() {
	const flushAt = 64 << 10
	s.buffer, s.column, s.spaces = append(s.buffer, '\n'), 0, 0
	if len(s.buffer) >= flushAt {
		s.err = s.flush()
	}
}

func (s *screen) flush() error {
	if s.err == nil && len(s.buffer) > 0 {
		_, s.err = s.out.Write(s.buffer)
	}
	s.buffer = s.buffer[:0]
	return s.err
}
