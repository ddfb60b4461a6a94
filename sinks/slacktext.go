package sinks

import (
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/tussle/tussle/detect"
)

// The most entries that a message lists before it says how many more there are.
const (
	maxParties  = 6
	maxGroups   = 5
	maxValues   = 4
	maxWebhooks = 2
)

// escape makes untrusted text inert in Slack's markup, and cuts it to limit characters as Slack
// counts them. Slack has no escape for its styling marks, so backticks, which could end the code
// span around a value, become quotes.
func escape(text string, limit int) string {
	var out strings.Builder
	length, cut := 0, 0
	for _, r := range text {
		piece := string(r)
		switch {
		case r == '&':
			piece = "&amp;"
		case r == '<':
			piece = "&lt;"
		case r == '>':
			piece = "&gt;"
		case r == '`':
			piece = "'"
		case !unicode.IsGraphic(r):
			piece = " "
		}
		if length += len(utf16.Encode([]rune(piece))); length > limit {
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

// listed renders the first few items, one a line, and counts the rest.
func listed[T any](items []T, most int, noun string, render func(T) []string) []string {
	var lines []string
	for _, item := range items[:min(len(items), most)] {
		lines = append(lines, render(item)...)
	}
	if len(items) > most {
		lines = append(lines, fmt.Sprintf("… and %s", count(len(items)-most, "more "+noun)))
	}
	return lines
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// slackTime shows a time in each reader's own zone.
func slackTime(t time.Time) string {
	return fmt.Sprintf("<!date^%d^{date_short_pretty} {time_secs}|%s>", t.Unix(), t.UTC().Format("2006-01-02 15:04:05 UTC"))
}

func status(t Type, f *detect.Finding) (emoji, words string) {
	emoji = map[detect.Severity]string{detect.Info: ":information_source:", detect.Warning: ":warning:", detect.Critical: ":rotating_light:"}[f.Severity]
	words = f.Severity.String() + " " + string(f.Kind)
	switch t {
	case Resolved:
		return ":white_check_mark:", "Resolved: " + string(f.Kind)
	case Escalated:
		return emoji, "Now " + f.Severity.String() + ": " + string(f.Kind)
	case Reminder:
		return emoji, "Still firing: " + words
	default:
		return emoji, strings.ToUpper(words[:1]) + words[1:]
	}
}

func headline(t Type, f *detect.Finding) []string {
	emoji, words := status(t, f)
	where := "Cluster " + code(f.Cluster, 100)
	if f.Object.Name != "" {
		where += " · " + escape(f.Object.Kind, 40) + " " + code(f.Object.Name, 260)
	}
	if f.Webhook != "" {
		where += " · webhook " + code(f.Webhook, 260)
	}
	summary := escape(f.Summary, 600)
	if t == Resolved {
		summary = "Over since " + slackTime(f.LastSeen) + ". It was: " + summary
	}
	return []string{fmt.Sprintf("%s *%s*", emoji, escape(words, 80)), summary, where}
}

func partyLines(f *detect.Finding) []string {
	return listed(f.Writers, maxParties, "writer", func(p detect.Party) []string {
		line := "• " + code(label(p), 100) + " as " + code(p.User, 160)
		if p.Impersonator != "" {
			line += " (impersonated by " + code(p.Impersonator, 100) + ")"
		}
		if p.Pod != "" {
			line += " in Pod " + code(p.Pod, 100)
		}
		return []string{line + ": " + count(p.Writes, "write") + ", " + count(p.Conflicts, "conflict")}
	})
}

func fieldLines(f *detect.Finding) []string {
	return listed(f.FieldGroups(), maxGroups, "field", func(g detect.FieldGroup) []string {
		title := groupTitle(g, func(name string) string { return code(name, 200) })
		return append([]string{title}, listed(g.Values, maxValues, "value", func(v detect.Value) []string {
			line := "• " + code(v.Text, 400)
			if v.Writer != "" {
				line += " set by " + code(v.Writer, 100)
			}
			return []string{line}
		})...)
	})
}

func measures(f *detect.Finding) string {
	parts := []string{"First seen " + slackTime(f.FirstSeen), "last " + slackTime(f.LastSeen)}
	for _, measure := range []struct {
		n    int
		noun string
	}{{f.Counts.Writes, "write"}, {f.Counts.Conflicts, "conflict"}, {f.Counts.Requests, "request"}} {
		if measure.n > 0 {
			parts = append(parts, count(measure.n, measure.noun))
		}
	}
	if f.Kind == detect.Oscillation && f.Basis == detect.Metadata {
		parts = append(parts, "judged from timing, as the log has no bodies")
	}
	return strings.Join(append(parts, "finding "+code(f.ID, 80)), " · ")
}

func paragraphs(texts ...string) []string {
	var lines []string
	for line := range strings.Lines(strings.Join(texts, "\n")) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, escape(line, 1200))
		}
	}
	return lines
}
