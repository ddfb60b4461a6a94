// Package markdown writes a post-mortem for a ticket. Whatever comes from a log stays plain text.
package markdown

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/internal/words"
	"github.com/tussle/tussle/sinks/present"
	"github.com/tussle/tussle/sinks/report/story"
	"github.com/tussle/tussle/sinks/report/timeline"
)

// maxBytes is the size that a post-mortem stays under. Jira takes 32,767 characters in a field, and GitHub 65,536.
const maxBytes = 32_000

// attempts tells fewer incidents before it tells less of each. The last fits whatever the log holds.
var attempts = []limits{
	{incidents: 8, items: 20, text: 1200, code: 16_000},
	{incidents: 4, items: 20, text: 1200, code: 16_000},
	{incidents: 2, items: 20, text: 1200, code: 16_000},
	{incidents: 1, items: 20, text: 1200, code: 16_000},
	{incidents: 1, items: 10, text: 600, code: 4000},
	{incidents: 1, items: 4, text: 300, code: 1000},
	{incidents: 1, items: 2, text: 50, code: 200},
	{incidents: 0, items: 2, text: 100, code: 1000},
}

// Write writes the post-mortem of a story.
func Write(out io.Writer, told *story.Story) error {
	var text string
	for _, attempt := range attempts {
		w := writer{document: &document{limits: attempt}, Story: told}
		w.postMortem()
		if text = w.String(); len(text) < maxBytes {
			break
		}
	}
	_, err := io.WriteString(out, text)
	return err
}

type writer struct {
	*document
	*story.Story
}

func (w writer) postMortem() {
	// Notes are only listed, unless there is nothing else to tell.
	var told []int
	var listed []string
	hasProblems := len(w.Incidents) > 0 && w.Incidents[0].Worst.Severity > finding.Info
	for i, in := range w.Incidents {
		if i < w.incidents && (!hasProblems || in.Worst.Severity > finding.Info) {
			told = append(told, i)
		} else {
			r := w.Row(i)
			listed = append(listed, fmt.Sprintf("%s on %s%s (%s, %s, began %s): %s.",
				r.Title, r.Subject, r.InCluster, r.Severity, r.State, r.When, r.Summary))
		}
	}
	verdict := w.Verdict()
	w.verdict(verdict)
	for _, i := range told {
		w.incident(i, verdict.Sentences)
	}
	if len(listed) > 0 {
		w.heading(2, "Other findings")
		w.list(listed)
	}
	if spots := w.BlindSpots(); len(spots) > 0 {
		w.heading(2, "What could not be seen")
		w.list(spots)
	}
	w.add("---")
	w.paragraph("tussle wrote this post-mortem. It covers " + w.Scope() + ". " + w.Read())
}

func (w writer) verdict(v story.Verdict) {
	w.heading(1, v.Headline)
	w.labelled(v.Tally+".", strings.Join(v.Sentences, " "))
	if v.Command != nil {
		w.command(*v.Command)
	}
	if v.Fix != "" {
		w.labelled("To end it for good:", v.Fix+". The fix below has the details.")
	}
	var others []string
	for _, m := range v.Others {
		others = append(others, fmt.Sprintf("%s on %s (%s): %s", m.Title, m.Subject+m.InCluster, m.State, m.Lede))
	}
	if others != nil {
		w.labelled("Also in this "+w.Summary.Input()+":", "")
		w.list(others)
		w.more(v.MoreOthers, "more finding")
	}
	w.paragraph(v.Caveat)
}

func (w writer) incident(index int, verdict []string) {
	in := w.Incident(index)
	w.heading(2, fmt.Sprintf("%s: %s (%s, %s)", in.Title, in.Subject+in.InCluster, in.Severity, in.State))
	if index > 0 || !slices.Contains(verdict, in.Lede) {
		w.paragraph(in.Lede + " " + in.Course)
	}
	if in.Owner.Name != "" {
		w.paragraph("It is deployed by the " + in.Owner.Phrase() + ".")
	}
	w.list(in.Decisions)
	if len(in.Related) > 0 {
		w.paragraph("These findings have the same cause:")
		w.list(in.Related)
	}
	w.impact(&in)
	w.timeline(w.Timeline(index))
	w.writers(&in, w.Writers(index))
	w.fix(&in)
	w.paragraph("The finding is " + in.ID + ". " + in.RestsOn)
}

func (w writer) impact(in *story.Incident) {
	var figures []string
	for _, figure := range in.Impact {
		figures = append(figures, figure.Value+" "+figure.Label)
	}
	if len(figures)+len(in.Happened) == 0 {
		return
	}
	w.heading(3, "Impact")
	if in.FiguresOf != "" {
		w.paragraph("These figures are about " + in.FiguresOf + " alone.")
	}
	w.list(append(figures, in.Happened...))
}

// timeline leaves out the middle of a long one, since a post-mortem needs its start and its end.
func (w writer) timeline(moments []story.Moment) {
	if len(moments) == 0 {
		return
	}
	rows := [][]string{{"Time", "What happened"}}
	for _, m := range moments {
		what := m.Words
		if m.Object != "" {
			what = m.Object + ": " + what
		}
		if m.AuditID != "" {
			what += " The audit ID is " + m.AuditID + "."
		}
		rows = append(rows, []string{present.Stamp(m.Time, w.Zone), what})
	}
	if more := len(moments) - w.items; more > 0 {
		from := 1 + w.items/2
		gap := []string{"", "This leaves out " + words.Count(more, "event") + ", which tussle timeline shows."}
		rows = slices.Replace(rows, from, from+more, gap)
	}
	w.heading(3, "Timeline")
	w.table(rows)
}

func (w writer) writers(in *story.Incident, objects []timeline.Writers) {
	rows := [][]string{{"Writer", "Object", "Changes", "No-ops", "Effect unknown", "Conflicts"}}
	for _, o := range objects {
		for _, c := range o.Writers {
			rows = append(rows, []string{
				c.Label, present.ObjectName(o.Object), words.Number(c.Changes), words.Number(c.NoOps),
				words.Number(c.Unknown), words.Number(c.Conflicts),
			})
		}
	}
	var lines []string
	for _, party := range in.Parties {
		lines = append(lines, party.Name+" is "+party.Words+".")
	}
	for _, write := range []*story.Write{in.Start, in.End} {
		if write != nil {
			lines = append(lines, write.Title+": "+describe(write))
		}
	}
	if len(lines) == 0 && len(rows) == 1 {
		return
	}
	w.heading(3, "Writers")
	w.list(lines)
	if rows, more := present.First(rows, 1+w.items); len(rows) > 1 {
		w.table(rows)
		w.more(more, "more writer")
	}
	for _, c := range in.Comparisons {
		w.comparison(c)
	}
	w.more(in.MoreFields, "more field")
}

// comparison keeps each value in one span, so that it can be read and copied as a whole.
func (w writer) comparison(c story.Comparison) {
	var lines []string
	for _, side := range c.Sides {
		line := prose(w.shorten(side.Role)+":") + " " + span(w.shorten(strings.Join(side.Terms, finding.TermSeparator)))
		if side.MoreTerms > 0 {
			line += " and " + words.Count(side.MoreTerms, "more term")
		}
		lines = append(lines, line)
	}
	w.paragraph("These are the values of " + c.Field + c.Where + ":")
	w.bullets(lines)
	w.more(c.MoreSides, "more value")
}

func describe(write *story.Write) string {
	text := fmt.Sprintf("At %s, %s (%s).", write.When, write.What, write.Who)
	if write.AuditID != "" {
		text += " The audit ID is " + write.AuditID + "."
	}
	return text
}

func (w writer) fix(in *story.Incident) {
	if len(in.Commands)+len(in.Guards)+len(in.Fixes)+len(in.ToDo) == 0 {
		return
	}
	w.heading(3, "Fix")
	commands, more := present.First(in.Commands, w.items)
	for _, c := range commands {
		w.command(c)
	}
	w.more(more+in.MoreCommands, "more command")
	guards, more := present.First(in.Guards, w.items)
	for _, g := range guards {
		w.guard(g)
	}
	w.more(more+in.MoreGuards, "more guard")
	fixes, more := present.First(in.Fixes, w.items)
	for i, fix := range fixes {
		w.lastingFix(fix, i == 0)
	}
	w.more(more, "other way")
	further, more := present.First(in.FurtherFixes, w.items)
	for _, fix := range further {
		w.heading(4, "Also needed. "+fix.Title)
		w.paragraph(fix.Where)
		w.source("yaml", fix.Patch)
		w.paragraph("Cost: " + fix.Cost)
	}
	w.more(more+in.MoreFixes, "more patch")
	if len(in.ToDo) > 0 {
		w.heading(4, "What to do")
		w.list(in.ToDo)
	}
}

func (w writer) guard(g story.Guard) {
	w.heading(4, "Weakened guard "+g.Name)
	w.paragraph(g.Summary)
	var writes []string
	for _, write := range g.Writes {
		writes = append(writes, describe(&write))
	}
	w.list(writes)
	if g.Command != nil {
		w.command(*g.Command)
	}
}

func (w writer) command(c story.Command) {
	title := c.Title
	if c.Purpose != "" {
		title += " (" + c.Purpose + ")"
	}
	w.paragraph(title + ", run:")
	w.source("sh", c.Run)
	w.paragraph(c.Cost)
	w.undo(c.Undo)
}

func (w writer) undo(command string) {
	if command != "" {
		w.paragraph("To undo it, run:")
		w.source("sh", command)
	}
}

func (w writer) lastingFix(fix finding.Fix, isBest bool) {
	if isBest {
		w.heading(4, "To end it for good: "+fix.Title)
	} else {
		w.heading(4, "Or: "+fix.Title)
	}
	w.paragraph(fix.Where)
	w.source("yaml", fix.Patch)
	w.source("sh", fix.Command)
	w.paragraph("Cost: " + fix.Cost)
	if fix.Command != "" {
		w.undo(fix.Undo)
	} else {
		w.paragraph("Undo: " + fix.Undo)
	}
}
