// Package terminal writes reports for people at a terminal. Whatever comes from a log stays plain text.
package terminal

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// Safe replaces whatever a terminal would act on, or that would hide or reorder text, with its escape.
func Safe(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return safe.String()
}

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
	// Width is the column at which Wrap breaks lines, and Zone the time zone of Time.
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
	if text = Safe(text); !p.colour || style == Plain || text == "" {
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
		label, line, length = strings.Repeat(" ", indent), nil, indent
	}
	for word := range strings.SplitSeq(Safe(text), " ") {
		if len(line) > 0 && length+utf8.RuneCountInString(word) > p.Width {
			flush()
		}
		line, length = append(line, word), length+utf8.RuneCountInString(word)+1
	}
	flush()
}

// Err returns the first error in writing.
func (p *Printer) Err() error { return p.err }

// Time writes a moment to the second, with its zone.
func (p *Printer) Time(t time.Time) string { return t.In(p.Zone).Format(time.DateTime + " MST") }

// Span writes two moments, with the date once where they share it.
func (p *Printer) Span(first, last time.Time) string {
	first, last = first.In(p.Zone), last.In(p.Zone)
	if first.Format(time.DateOnly) == last.Format(time.DateOnly) {
		return first.Format(time.DateTime) + " to " + last.Format(time.TimeOnly+" MST")
	}
	return first.Format(time.DateTime) + " to " + p.Time(last)
}
