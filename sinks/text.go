package sinks

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tussle/tussle/detect"
)

// longValue is the length from which the terms that values share are left out.
const longValue = 200

func label(p detect.Party) string { return cmp.Or(p.Label, p.Manager, p.User) }

// distinguish leaves out the terms that all of a field's long values share, so that cutting them
// short does not cut off the difference. Values that differ only in order are left whole.
func distinguish(values []detect.Value) []detect.Value {
	if len(values) < 2 || !slices.ContainsFunc(values, func(v detect.Value) bool { return len(v.Text) > longValue }) {
		return values
	}
	holders := map[string]int{}
	for _, v := range values {
		for _, term := range slices.Compact(slices.Sorted(strings.SplitSeq(v.Text, detect.TermSeparator))) {
			holders[term]++
		}
	}
	short, differ := slices.Clone(values), false
	for i, v := range values {
		terms := strings.Split(v.Text, detect.TermSeparator)
		all := len(terms)
		own := slices.DeleteFunc(terms, func(term string) bool { return holders[term] == len(values) })
		differ = differ || len(own) > 0
		if shared := all - len(own); shared > 0 {
			short[i].Text = strings.Join(slices.Insert(own, 0, "("+count(shared, "shared term")+")"), detect.TermSeparator)
		}
	}
	if !differ {
		return values
	}
	return short
}

// describe puts a finding into plain sentences by topic, for sinks that take named texts.
func describe(f *detect.Finding) map[string]string {
	writers := listed(f.Writers, maxParties, "writer", func(p detect.Party) []string {
		return []string{fmt.Sprintf("%s (user %s): %s, %s", label(p), p.User, count(p.Writes, "write"), count(p.Conflicts, "conflict"))}
	})
	fields := listed(f.FieldGroups(), maxGroups, "field", func(g detect.FieldGroup) []string {
		title := g.Name
		if len(g.Webhooks) > maxWebhooks {
			title += " in " + count(len(g.Webhooks), "webhook")
		} else if len(g.Webhooks) > 0 {
			title += " in " + strings.Join(g.Webhooks, ", ")
		}
		return append([]string{title}, listed(distinguish(g.Values), maxValues, "value", func(v detect.Value) []string {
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
