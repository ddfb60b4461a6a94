package sinks

import (
	"fmt"
	"html"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/tussle/tussle/sinks/present"
)

// Slack has no escape for its styling marks, so backticks, which could end the code span around a value, become quotes.
var inert = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "`", "'")

// escape makes untrusted text inert in Slack's markup, and cuts it to limit characters as Slack counts them.
func escape(text string, limit int) string {
	var out strings.Builder
	length, cut := 0, 0
	for _, r := range text {
		piece := inert.Replace(string(r))
		if !unicode.IsGraphic(r) {
			piece = " "
		}
		length += len(utf16.Encode([]rune(piece)))
		if length > limit {
			return out.String()[:cut] + "…"
		}
		out.WriteString(piece)
		if length < limit {
			cut = out.Len()
		}
	}
	return out.String()
}

func code(text string, limit int) string {
	if strings.TrimSpace(text) == "" {
		return "(empty)"
	}
	return "`" + escape(text, limit) + "`"
}

func link(url, label string) string { return "<" + escape(url, 1000) + "|" + label + ">" }

var slackStyle = textStyle{prose: escape, command: codeBlock}

const notExact = "It cannot be shown exactly here. Take it from the finding's JSON."

// codeBlock shows a command or a patch only if it can be shown exactly, since somebody will paste it.
func codeBlock(text string) string {
	const longest = 2300
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = escape(line, longest)
	}
	shown := strings.Join(lines, "\n")
	if len(shown) > longest || html.UnescapeString(shown) != text {
		return notExact
	}
	return "```" + shown + "```"
}

// slackTime shows a time in each reader's own zone.
func slackTime(t time.Time) string {
	return fmt.Sprintf("<!date^%d^{date_short_pretty} {time_secs}|%s>", t.Unix(), present.Time(t, time.UTC))
}

func paragraphs(texts []string) []string {
	var lines []string
	for line := range strings.Lines(strings.Join(texts, "\n")) {
		if line := strings.TrimSpace(line); line != "" {
			lines = append(lines, escape(line, 1200))
		}
	}
	return lines
}

func titled(title string, lines []string) []string {
	if len(lines) == 0 {
		return nil
	}
	return slices.Insert(lines, 0, "*"+title+"*")
}

// fit joins as many whole lines as the limit allows, so that no entity or code span is cut.
func fit(lines []string, limit int) string {
	const more = "…"
	var kept []string
	left := limit - len(more)
	for _, line := range lines {
		left -= len(line) + 1
		if left < 0 {
			return strings.Join(append(kept, more), "\n")
		}
		kept = append(kept, line)
	}
	return strings.Join(kept, "\n")
}
