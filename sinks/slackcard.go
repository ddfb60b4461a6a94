package sinks

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/internal/words"
	"github.com/tussle/tussle/sinks/present"
)

// card is one message, rendered in Slack's markup. The bot stores cards in its receipts.
type card struct {
	// Alert is the id of the incident or the finding.
	Alert    string   `json:"finding"`
	Text     string   `json:"text"`
	Sections []string `json:"sections"`
	Footer   string   `json:"footer"`
}

var emojis = map[finding.Severity]string{
	finding.Info: ":information_source:", finding.Warning: ":warning:", finding.Critical: ":rotating_light:",
}

// newCard says what is broken, then what to do, and then who and which field. A brief card stops after
// what to do. It takes about budget characters at most.
func (b Batch) newCard(m Message, brief bool, budget int) card {
	in := m.incident()
	f := in.Worst
	if m.Type == Resolved {
		return b.resolvedCard(m)
	}
	title := status(m)
	text := title + " in " + where(m, unquoted) + ": " + f.Summary
	if f.Object.Name != "" {
		text += " (" + in.Subject() + ")"
	}
	c := card{Alert: m.AlertID(), Text: escape(text, fallbackLimit), Footer: footer(f, b.runbook(f))}

	// The headline and the commands take the space that they need. The other sections share what is left.
	add := func(lines []string, limit int) {
		if len(lines) > 0 {
			section := fit(lines, limit)
			c.Sections = append(c.Sections, section)
			budget -= len(section)
		}
	}
	add(b.headline(m, title), sectionLimit)
	if m.onlySpreads() {
		return c
	}
	when := "To stop it now"
	if commands := in.Commands(); len(commands) > 0 && present.FollowsOutage(commands[0]) {
		when = "Once the backend works again"
	}
	add(titled(when, b.commandLines(in, slackStyle)), sectionLimit)
	add(titled("To end it for good", fixLines(in, slackStyle)), min(sectionLimit, max(budget/2, 400)))
	rest := [][]string{titled("What to do", paragraphs(b.advice(f)))}
	if !brief {
		rest = append(rest, titled("Who", partyLines(f, code)), titled("Field", fieldLines(f, code)),
			titled("Details", paragraphs(f.Details)))
	}
	for i, lines := range rest {
		add(lines, min(sectionLimit, max(budget/(len(rest)-i), 400)))
	}
	return c
}

func (b Batch) resolvedCard(m Message) card {
	in := m.incident()
	first, last := in.Lasted()
	line := func(quote quoter) string {
		text := ""
		if subject := present.Subject(m.Finding); subject != m.Finding.Cluster {
			text = " on " + quote(subject, 260) + strings.TrimPrefix(in.Subject(), subject)
		}
		return text + " in " + where(m, quote) + ", after " + words.Period(last.Sub(first)) + "."
	}
	title, how := "Resolved: "+m.Finding.Kind.Info().Title, howItEnded(m.Finding)
	// The worst finding's last words may be long out of date.
	final := slices.MaxFunc(in.Findings(), func(a, b *finding.Finding) int { return a.LastSeen.Compare(b.LastSeen) })
	if f := m.Finding; final.Kind != f.Kind && !f.ResolvedAt.IsZero() && final.LastSeen.After(f.ResolvedAt) {
		how = fmt.Sprintf(" %s ended earlier, after %s.%s Last to end: %s.%s", f.Kind.Info().Title,
			words.Period(f.LastSeen.Sub(f.FirstSeen)), how, final.Kind.Info().Title, howItEnded(final))
	}
	c := card{
		Alert: m.AlertID(), Text: escape(title+line(unquoted)+how, fallbackLimit),
		Sections: []string{":white_check_mark: *" + escape(title, 80) + "*" + line(code) + escape(how, 600)},
	}
	if page := b.page(m.Finding); page != "" {
		c.Footer = link(page, "Open the incident")
	}
	return c
}

// howItEnded has a space before each sentence.
func howItEnded(f *finding.Finding) (how string) {
	if f.Resolution != "" {
		how = " " + f.Resolution
	}
	if decided := f.Decision.Sentence(time.UTC); !strings.Contains(how, decided) {
		how += " " + decided
	}
	return how
}

func status(m Message) string {
	severity, title := m.Finding.Severity.String(), m.Finding.Kind.Info().Title
	switch {
	case m.isOver():
		return "Already over, was " + severity + ": " + title
	case m.Type == Escalated:
		return "Now " + severity + ": " + title
	case m.Type == Joined:
		return "Same incident, " + severity + ": " + title
	case m.Type == Reminder && m.hasEased():
		return "Down to " + severity + ": " + title
	case m.Type == Reminder:
		return "Still " + severity + ": " + title
	}
	return strings.ToUpper(severity[:1]) + severity[1:] + ": " + title
}

// where names a message's cluster, and counts the others.
func where(m Message, quote quoter) string {
	text := quote(m.Finding.Cluster, 100)
	if m.Incident != nil && len(m.Incident.Clusters) > 0 {
		text += " and " + words.Count(len(m.Incident.Clusters), "more cluster")
	}
	return text
}

func (b Batch) headline(m Message, title string) []string {
	f := m.Finding
	place := "Cluster " + code(f.Cluster, 100)
	if f.Object.Name != "" {
		place += " · " + escape(f.Object.Kind, 64) + " " + code(present.ObjectName(f.Object), 320)
	}
	if f.Webhook != "" {
		place += " · webhook " + code(f.Webhook, 260)
	}
	if f.Owner.Name != "" {
		place += " · " + escape(f.Owner.Title(), 400)
	}
	top := fmt.Sprintf("%s *%s*", emojis[f.Severity], escape(title, 80))
	if page := b.page(f); page != "" {
		top += " · " + link(page, "Open the incident")
	}
	lines := []string{top, escape(f.Summary, 600), place}
	if note := recoveryNote(f); note != "" {
		lines = append(lines, escape(note, 600))
	}
	if f.Decision != nil {
		lines = append(lines, escape(f.Decision.Sentence(time.UTC), 600))
	}
	if m.Incident != nil && len(m.Incident.Clusters) > 0 {
		const mostClusters = 10
		clusters := m.Incident.Clusters
		lines = append(lines, "Also in "+words.Count(len(clusters), "other cluster")+": "+
			escape(words.List(clusters, mostClusters), 600))
	}
	for _, related := range m.incident().Related() {
		lines = append(lines, "Also: "+escape(related, 800))
	}
	return lines
}

// advice shortens the steps if there is a runbook to link to. It keeps those that are quick to read, and
// none if the card has a command or a patch with its cost.
func (b Batch) advice(f *finding.Finding) []string {
	steps := present.Paragraphs(f.Advice)
	switch {
	case b.runbook(f) == "":
		return steps
	case f.Command != "" && f.Cost != "" && !f.Recovering, len(f.Fixes) > 0:
		return nil
	}
	const quickToRead = 700
	for len(steps) > 1 && len(strings.Join(steps, " ")) > quickToRead {
		steps = steps[:len(steps)-1]
	}
	return steps
}

func footer(f *finding.Finding, runbook string) string {
	since := "First seen "
	if f.UnderWay {
		since = "Already under way "
	}
	parts := []string{since + slackTime(f.FirstSeen), "last " + slackTime(f.LastSeen)}
	if n, unit := present.Measure(f); n > 0 {
		parts = append(parts, words.Count(n, string(unit)))
	}
	if present.IsGuess(f) {
		parts = append(parts, "inferred from timing, as the log has no bodies")
	}
	parts = append(parts, "finding "+code(f.ID, 80))
	if runbook != "" {
		parts = slices.Insert(parts, 0, link(runbook, "Runbook"))
	}
	return strings.Join(parts, " · ")
}
