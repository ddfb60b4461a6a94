package sinks

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tussle/tussle/detect"
)

func label(p detect.Party) string { return cmp.Or(p.Label, p.Manager, p.User) }

// groupTitle names a field and where it flips, with each name from the log passed through quote.
func groupTitle(g detect.FieldGroup, quote func(string) string) string {
	title := quote(g.Name)
	if len(g.Webhooks) > maxWebhooks {
		title += " in " + count(len(g.Webhooks), "webhook")
	} else if len(g.Webhooks) > 0 {
		title += " in " + quote(strings.Join(g.Webhooks, ", "))
	}
	if g.Partial {
		title += " (disputed terms only)"
	}
	return title
}

// describe puts a finding into plain sentences by topic, for sinks that take named texts.
func describe(f *detect.Finding) map[string]string {
	writers := listed(f.Writers, maxParties, "writer", func(p detect.Party) []string {
		return []string{fmt.Sprintf("%s (user %s): %s, %s", label(p), p.User, count(p.Writes, "write"), count(p.Conflicts, "conflict"))}
	})
	fields := listed(f.FieldGroups(), maxGroups, "field", func(g detect.FieldGroup) []string {
		title := groupTitle(g, func(name string) string { return name })
		return append([]string{title}, listed(g.Values, maxValues, "value", func(v detect.Value) []string {
			return []string{fmt.Sprintf("- %s (set by %s)", clip(v.Text, 400), v.Writer)}
		})...)
	})

	texts := map[string]string{}
	for topic, text := range map[string]string{
		"summary": f.Summary, "description": strings.Join(f.Details, "\n"), "advice": f.Advice, "command": f.Command,
		"writers": strings.Join(writers, "\n"), "fields": strings.Join(fields, "\n"), "evidence": strings.Join(f.Evidence, " "),
	} {
		if text != "" {
			texts[topic] = clip(text, 8000)
		}
	}
	return texts
}

// clip cuts text to at most limit bytes, between characters.
func clip(text string, limit int) string {
	const mark = "…"
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len(mark)], "") + mark
}
