package markdown

import (
	"regexp"
	"strings"

	"github.com/tussle/tussle/sinks/present"
)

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
