package markdown

import (
	"regexp"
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

// hidden stands for a value that is not shown. Its spaces and brackets are part of that value.
const hidden = `\(hidden, fingerprint \w+\)`

// A backslash does not stop a ticket system from making links of addresses, or from notifying an @name.
// Code does. So only what is known to be harmless stays prose: words, numbers, dates and times.
var (
	harmless = regexp.MustCompile(`^(\pL+(['’-]\pL+)*|\d+([.,]\d+)*([a-z]+\d*)*%?|` +
		`\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d(\.\d+)?)$`)
	wordPattern = regexp.MustCompile(`(` + hidden + `|\S)+`)
	// punctuated splits a word from the punctuation around it.
	punctuated = regexp.MustCompile(`^([("]?)((?:` + hidden + `|.)+?)([)"]?[.,:;?]?)$`)
	listMarker = regexp.MustCompile(`^\d+[.)]$`)
	backticks  = regexp.MustCompile("`+")
)

// prose makes untrusted text into one line of Markdown that shows as that text, and has no other effect.
func prose(text string) string {
	var pieces []string
	isHarmless := func(word string) bool { return harmless.MatchString(punctuated.FindStringSubmatch(word)[2]) }
	for words := wordPattern.FindAllString(present.Safe(text), -1); len(words) > 0; {
		if isHarmless(words[0]) && (pieces != nil || !listMarker.MatchString(words[0])) {
			pieces = append(pieces, words[0])
			words = words[1:]
			continue
		}
		// Words that follow each other share one span.
		n := 1
		for n < len(words) && !isHarmless(words[n]) {
			n++
		}
		parts := punctuated.FindStringSubmatch(strings.Join(words[:n], " "))
		pieces = append(pieces, parts[1]+span(parts[2])+parts[3])
		words = words[n:]
	}
	return strings.Join(pieces, " ")
}

// span makes inline code of a line that is safe already.
func span(text string) string {
	fence := fenceFor(text, 1)
	if len(fence) > 1 {
		text = " " + text + " "
	}
	return fence + text + fence
}

// block makes a block of code.
func block(language, code string) string {
	var lines []string
	for line := range strings.Lines(code) {
		lines = append(lines, present.Safe(strings.TrimSuffix(line, "\n")))
	}
	fence := fenceFor(code, 3)
	return fence + language + "\n" + strings.Join(lines, "\n") + "\n" + fence
}

// fenceFor returns more backticks than the text has in a row.
func fenceFor(text string, least int) string {
	for _, run := range backticks.FindAllString(text, -1) {
		least = max(least, len(run)+1)
	}
	return strings.Repeat("`", least)
}

// row makes a table's line of untrusted cells. It spells a pipe out, as parsers disagree on how one is escaped in code.
func row(cells ...string) string {
	line := "|"
	for _, cell := range cells {
		line += " " + prose(strings.ReplaceAll(cell, "|", `\u007c`)) + " |"
	}
	return line
}
