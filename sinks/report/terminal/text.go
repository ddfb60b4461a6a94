// Package terminal writes reports for people at a terminal. Whatever comes from a log stays plain text.
package terminal

import (
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/tussle/tussle/internal/words"
	"github.com/tussle/tussle/sinks/present"
)

// Style is an ANSI graphic rendition.
type Style string

// The styles in use.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Dim    Style = "2"
	Red    Style = "1;31"
	Green  Style = "32"
	Yellow Style = "1;33"
	Cyan   Style = "36"
)

// Printer writes lines of text. It keeps the first error, for Err.
type Printer struct {
	out    io.Writer
	colour bool
	// Width is the column at which Wrap breaks lines, and Zone the one in which times are shown.
	Width int
	Zone  *time.Location
	err   error
}

// NewPrinter returns a Printer that uses colour only if out is a terminal and NO_COLOR is not set.
func NewPrinter(out io.Writer, zone *time.Location) *Printer {
	const narrowest, usual, widest = 60, 100, 120
	p := &Printer{out: out, Width: usual, Zone: zone}
	if IsTerminal(out) {
		p.colour = os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
		if width, _, err := term.GetSize(int(out.(*os.File).Fd())); err == nil && width > 0 {
			p.Width = min(max(width-1, narrowest), widest)
		}
	}
	return p
}

// IsTerminal reports whether a person is watching what is written to out.
func IsTerminal(out io.Writer) bool {
	file, isFile := out.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}

// Paint makes text safe and styles it.
func (p *Printer) Paint(style Style, text string) string {
	text = present.Safe(text)
	if !p.colour || style == Plain || text == "" {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[0m"
}

// Line writes its parts, which must be safe already, and a newline.
func (p *Printer) Line(parts ...string) {
	if p.err == nil {
		_, p.err = fmt.Fprintln(p.out, strings.TrimRight(strings.Join(parts, ""), " "))
	}
}

// Wrap writes untrusted text after a label, broken at spaces, with later lines indented as far as the label.
func (p *Printer) Wrap(label string, style Style, text string) {
	indent := utf8.RuneCountInString(label)
	var line []string
	length := indent
	flush := func() {
		p.Line(p.Paint(Dim, label), p.Paint(style, strings.Join(line, " ")))
		label = strings.Repeat(" ", indent)
		line = nil
		length = indent
	}
	for word := range strings.SplitSeq(present.Safe(text), " ") {
		if len(line) > 0 && length+utf8.RuneCountInString(word) > p.Width {
			flush()
		}
		line = append(line, word)
		length += utf8.RuneCountInString(word) + 1
	}
	flush()
}

// list writes paragraphs under one label.
func (p *Printer) list(label string, paragraphs []string) {
	bullet := ""
	if len(paragraphs) > 1 {
		bullet = "- "
	}
	for _, paragraph := range paragraphs {
		p.Wrap(label+bullet, Plain, paragraph)
		label = strings.Repeat(" ", len(label))
	}
}

// Err returns the first error in writing.
func (p *Printer) Err() error { return p.err }

// Table lines up untrusted cells in columns, and returns a safe line for each row.
func Table(rows [][]string) []string {
	var table strings.Builder
	columns := tabwriter.NewWriter(&table, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = present.Safe(cell)
		}
		_, _ = fmt.Fprintln(columns, strings.Join(row, "\t")) // Nothing fails in writing to a strings.Builder.
	}
	_ = columns.Flush()
	return strings.Split(table.String(), "\n")[:len(rows)]
}

// table writes rows under a heading, which is the first of them, and counts those that were left out.
func (p *Printer) table(rows [][]string, more int) {
	lines := Table(rows)
	p.Line(p.Paint(Dim, lines[0]))
	p.Line(strings.Join(lines[1:], "\n"))
	if more > 0 {
		p.Line(p.Paint(Dim, "and "+words.Number(more)+" more, which -o json lists"))
	}
}
