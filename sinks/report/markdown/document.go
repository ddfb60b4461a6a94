package markdown

import (
	"strings"

	"github.com/tussle/tussle/internal/words"
	"github.com/tussle/tussle/sinks/present"
)

// limits says how much a post-mortem holds: incidents that are told in full, items in a list,
// characters in a paragraph, and bytes in a command or a patch.
type limits struct{ incidents, items, text, code int }

// document gathers blocks of Markdown. Its methods take untrusted text, but for labels.
type document struct {
	limits
	blocks []string
}

func (d *document) String() string { return strings.Join(d.blocks, "\n\n") + "\n" }

func (d *document) add(block string) {
	if block != "" {
		d.blocks = append(d.blocks, block)
	}
}

func (d *document) shorten(text string) string { return present.Shorten(present.Safe(text), d.text) }

func (d *document) heading(level int, text string) {
	d.add(strings.Repeat("#", level) + " " + prose(d.shorten(text)))
}

func (d *document) paragraph(text string) { d.add(prose(d.shorten(text))) }

func (d *document) labelled(label, text string) {
	d.add(strings.TrimSpace("**" + label + "** " + prose(d.shorten(text))))
}

// more says what was left out, if anything was.
func (d *document) more(n int, noun string) {
	if n > 0 {
		d.add("*This leaves out " + words.Count(n, noun) + ".*")
	}
}

func (d *document) list(items []string) {
	var lines []string
	for _, item := range items {
		lines = append(lines, prose(d.shorten(item)))
	}
	d.bullets(lines)
}

// bullets takes lines that are Markdown already.
func (d *document) bullets(lines []string) {
	lines, more := present.First(lines, d.items)
	if len(lines) > 0 {
		d.add("- " + strings.Join(lines, "\n- "))
	}
	d.more(more, "more item")
}

// table takes its heading as the first row.
func (d *document) table(rows [][]string) {
	var lines []string
	for i, cells := range rows {
		for j := range cells {
			cells[j] = d.shorten(cells[j])
		}
		lines = append(lines, row(cells...))
		if i == 0 {
			lines = append(lines, "|"+strings.Repeat(" --- |", len(cells)))
		}
	}
	d.add(strings.Join(lines, "\n"))
}

// source is never cut, since half a command or a patch could do harm.
func (d *document) source(language, code string) {
	if len(code) > d.code {
		d.add("*This is too long for a ticket. The HTML report and `-o json` have it.*")
	} else if code != "" {
		d.add(block(language, code))
	}
}
