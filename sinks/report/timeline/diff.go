package timeline

import (
	"math"
	"slices"
	"strings"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/internal/words"
	"github.com/tussle/tussle/sinks/present"
	"github.com/tussle/tussle/sinks/report/terminal"
)

// Flip is one change of one field, in any number of webhooks.
type Flip struct {
	Field     string   `json:"field"`
	Webhooks  []string `json:"webhooks,omitempty"`
	Before    string   `json:"before"`
	After     string   `json:"after"`
	OrderOnly bool     `json:"orderOnly,omitempty"`

	// change is the first of those that it stands for.
	change finding.FieldChange
}

// flipList folds the same change in many webhooks and writes into one Flip.
type flipList struct {
	listed []*Flip
	// others counts the changes that were left out, because their field already had the most flips allowed.
	others, most int
	byField      map[string][]*Flip
}

func newFlipList(most int) *flipList { return &flipList{most: most, byField: map[string][]*Flip{}} }

func (l *flipList) add(changes []finding.FieldChange, times int) {
	for _, c := range changes {
		name := c.Subject()
		flips := l.byField[name]
		at := slices.IndexFunc(flips, func(f *Flip) bool { return f.Before == c.Before && f.After == c.After })
		if at < 0 && len(flips) == l.most {
			l.others += times
			continue
		}
		if at < 0 {
			at = len(flips)
			flips = append(flips, &Flip{Field: name, Before: c.Before, After: c.After, OrderOnly: c.OrderOnly, change: c})
			l.byField[name] = flips
			l.listed = append(l.listed, flips[at])
		}
		if c.Webhook != "" {
			flips[at].Webhooks = words.AppendNew(flips[at].Webhooks, c.Webhook)
		}
	}
}

func flipsOf(changes []finding.FieldChange) []*Flip {
	flips := newFlipList(len(changes))
	flips.add(changes, 1)
	return flips.listed
}

// places names each changed field once, with the webhooks that it is in.
func places(changes []finding.FieldChange) []string {
	var valueless []finding.FieldChange
	for _, change := range changes {
		valueless = append(valueless, finding.FieldChange{Webhook: change.Webhook, Name: change.Name})
	}
	var names []string
	for _, flip := range flipsOf(valueless) {
		names = append(names, flip.place())
	}
	return names
}

func (f *Flip) place() string {
	switch {
	case len(f.Webhooks) == 0:
		return f.Field
	case f.Field == finding.WholeWebhook:
		return "presence of " + present.Webhooks(f.Webhooks)
	}
	return f.Field + " in " + present.Webhooks(f.Webhooks)
}

// WriteChanges writes one write's changes as a diff, for the first few fields.
func WriteChanges(p *terminal.Printer, lead string, changes []finding.FieldChange, most int) {
	flips, more := present.First(flipsOf(changes), most)
	textWriter{p}.diff(lead, diffOf(flips))
	if more > 0 {
		p.Wrap(lead, terminal.Dim, "and "+words.Count(more, "more field"))
	}
}

func (w textWriter) diff(lead string, lines []DiffLine) {
	for _, line := range lines {
		switch line.Sign {
		case Removed:
			w.Wrap(lead+"- ", terminal.Red, line.Text)
		case Added:
			w.Wrap(lead+"+ ", terminal.Green, line.Text)
		default:
			w.Wrap(lead, terminal.Plain, line.Text)
		}
	}
}

// Sign says what a line of a diff is.
type Sign string

// A Heading names the field whose terms follow.
const (
	Heading Sign = "heading"
	Removed Sign = "removed"
	Added   Sign = "added"
)

// DiffLine is one line of a diff, in a terminal or on a page.
type DiffLine struct {
	Sign Sign
	Text string
}

// Diff returns what a write changed.
func (e *Entry) Diff() []DiffLine {
	flips := flipsOf(e.Changes)
	if e.Type == WriteEntry && e.step.Creates() {
		return append([]DiffLine{{Added, "created" + contents(e.step)}}, diffOf(flips[1:])...)
	}
	return diffOf(flips)
}

// Diff returns what the writes changed.
func (r *Repeat) Diff() []DiffLine { return diffOf(r.Flips) }

func diffOf(flips []*Flip) (lines []DiffLine) {
	for _, flip := range flips {
		switch {
		case flip.Field == finding.Existence && flip.After == finding.Absent:
			lines = append(lines, DiffLine{Removed, "deleted"})
		case flip.Field == finding.Existence:
			lines = append(lines, DiffLine{Added, "created"})
		case flip.Field == finding.WholeWebhook && flip.After == finding.Absent:
			lines = append(lines, DiffLine{Removed, "webhook " + strings.Join(flip.Webhooks, ", ")})
		case flip.Field == finding.WholeWebhook:
			lines = append(lines, DiffLine{Added, "webhook " + strings.Join(flip.Webhooks, ", ")})
		default:
			lines = append(lines, flip.termDiff()...)
		}
	}
	return lines
}

// termDiff compares two values term by term, and leaves out the terms that they share.
func (f *Flip) termDiff() []DiffLine {
	removed, added, shared := f.change.Diff()
	title := f.place()
	if shared > 0 {
		title += ", beside " + words.Count(shared, "unchanged term")
	}
	if by := f.change.SetBy; by.Manager != "" {
		title += ", set by the webhook " + by.Manager + " (in " + by.WebhookConfiguration + ")"
	}
	if f.OrderOnly {
		title += ", list order only"
	}
	lines := []DiffLine{{Heading, title}}
	longest := math.MaxInt
	if f.Before == finding.Unset || f.After == finding.Unset {
		// No difference can hide in what is cut.
		longest = longestValue
	}
	for _, term := range removed {
		lines = append(lines, DiffLine{Removed, present.Shorten(term, longest)})
	}
	for _, term := range added {
		lines = append(lines, DiffLine{Added, present.Shorten(term, longest)})
	}
	return lines
}
