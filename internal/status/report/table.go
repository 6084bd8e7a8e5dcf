package report

import (
	"math"

	"github.com/mattn/go-runewidth"

	"tracefixd/internal/status/account"
	"tracefixd/span"
)

// cells are the texts of a row that decide the widths of columns.
type cells struct {
	name, input, output, cost string
	nameWidth                 int
}

// columns are widths on the terminal. The name's includes the tree's guides.
type columns struct{ name, bar, input, output, cost int }

const (
	guideWidth    = 3
	typeWidth     = len("message")
	durationWidth = len("59m59s")
	// markWidth leaves room for the commonest note at the end of a row.
	markWidth        = gutter + len("failed")
	minName          = 16
	minBar, maxBar   = 10, 30
	minNameAfterTree = 8
)

var (
	guides      = [...]string{Gap: "   ", Rail: "│  ", Branch: "├─ ", Corner: "└─ "}
	guidesBelow = [...]string{Gap: "   ", Rail: "│  ", Branch: "│  ", Corner: "   "}
	toneStyles  = [...]style{Quiet: dim, Removed: magenta, Changed: cyan, Warning: yellow, Failure: red}
	typeStyles  = [span.TypeStep + 1]style{span.TypeAgent: magenta, span.TypeLLM: blue, span.TypeTool: green, span.TypeMCP: cyan, span.TypeMedia: yellow}
)

// measure fills p.cells and shares out the terminal's width: names first, then the bar.
func (p *Printer) measure(v *View) (c columns) {
	p.cells = p.cells[:0]
	deepest := 0
	for i := range v.Rows {
		r := &v.Rows[i]
		row := cells{name: Escape(r.Name), input: tokens(&r.Usage, span.Input, " in"), output: tokens(&r.Usage, span.Output, " out")}
		row.cost = Cost(&r.Usage)
		row.nameWidth = runewidth.StringWidth(row.name)
		p.cells, deepest = append(p.cells, row), max(deepest, r.Indent()*guideWidth)
		c.name = max(c.name, r.Indent()*guideWidth+row.nameWidth)
		c.input, c.output = max(c.input, withGutter(len(row.input))), max(c.output, withGutter(len(row.output)))
		c.cost = max(c.cost, withGutter(len(row.cost)))
	}
	room := p.screen.width - 3*gutter - typeWidth - durationWidth - c.input - c.output - c.cost
	if v.Failed > 0 {
		room -= markWidth
	}
	c.name = min(c.name, max(room-minBar, minName, deepest+minNameAfterTree))
	c.bar = min(max(room-c.name, minBar), maxBar)
	return c
}

// withGutter lets an empty column take no room.
func withGutter(width int) int { return width + min(width, 1)*gutter }

// rows prints the view that was last measured.
func (p *Printer) rows(v *View, c columns, notesOf func(*Row) []Note) {
	out := &p.screen
	for i := range v.Rows {
		r, row := &v.Rows[i], &p.cells[i]
		text := plain
		if r.Fate != account.Sent {
			text = dim
		}
		p.guides(r, &guides)
		if room := c.name - out.column; row.nameWidth > room {
			out.write(text, runewidth.Truncate(row.name, room, "…"))
		} else {
			out.repeat(text, row.name, row.nameWidth, 1)
		}
		out.moveTo(c.name + gutter)
		out.write(dim, r.Type.String())
		out.moveTo(c.name + gutter + typeWidth + gutter)
		p.bar(r, c.bar)
		end := out.column + gutter + durationWidth
		out.alignRight(text, Duration(r.Duration()), end)
		out.alignRight(text, row.input, end+c.input)
		out.alignRight(text, row.output, end+c.input+c.output)
		out.alignRight(text, row.cost, end+c.input+c.output+c.cost)
		p.notes(r, notesOf(r), i+1 < len(v.Rows) && v.Rows[i+1].Depth > r.Depth)
		out.endLine()
	}
}

func (p *Printer) guides(r *Row, pieces *[Corner + 1]string) {
	for level := range r.Indent() {
		if guide := r.Guide(level); pieces[guide] == pieces[Gap] {
			p.screen.moveTo(p.screen.column + guideWidth)
		} else {
			p.screen.repeat(dim, pieces[guide], guideWidth, 1)
		}
	}
}

func (p *Printer) bar(r *Row, width int) {
	from := min(int(math.Round(r.Left*float64(width))), width-1)
	to := max(min(int(math.Round((r.Left+r.Width)*float64(width))), width), from+1)
	look, piece := typeStyles[r.Type], "━"
	if r.Fate != account.Sent {
		look, piece = dim, "─"
	} else if r.Failed {
		look = red
	}
	p.screen.repeat(dim, "·", 1, from)
	p.screen.repeat(look, piece, 1, to-from)
	p.screen.repeat(dim, "·", 1, width-to)
}

// notes puts bare labels at the end of the row, and each note with a detail on a line below it.
func (p *Printer) notes(r *Row, notes []Note, hasChildren bool) {
	if len(notes) == 0 {
		return
	}
	out := &p.screen
	newLine := func() {
		out.endLine()
		p.guides(r, &guidesBelow)
		start := out.column
		if hasChildren {
			out.repeat(dim, "│", 1, 1)
		}
		out.moveTo(start + guideWidth)
	}
	for _, note := range notes {
		if note.Detail == "" && out.column+gutter+len(note.Label) <= out.width {
			out.moveTo(out.column + gutter)
		} else {
			newLine()
		}
		if out.write(toneStyles[note.Tone], note.Label); note.Detail != "" {
			out.write(dim, ":")
			out.wrap(dim, note.Detail, newLine)
		}
	}
}
