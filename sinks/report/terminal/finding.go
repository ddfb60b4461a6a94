package terminal

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/internal/words"
	"github.com/tussle/tussle/sinks/present"
)

const noLabel = "           "

// incident tells its worst finding in full, and the others in brief.
func (r *reportWriter) incident(number int, in present.Incident) {
	f := in.Worst
	title := fmt.Sprintf("%d. %s %s", number, strings.ToUpper(f.Severity.String()), f.Kind.Info().Title)
	heading := r.Paint(SeverityStyles[f.Severity], title) + "  " + present.Safe(present.Subject(f))
	if where := present.Where(f.Object, f.Cluster, len(r.report.Summary.Clusters) > 1); where != "" {
		heading += r.Paint(Dim, " ("+where+")")
	}
	if state := in.State(); state != present.Open {
		heading += r.Paint(Green, "  ["+string(state)+"]")
	}
	r.Line()
	r.Line(heading)
	r.Wrap("   ", Bold, f.Summary)
	r.Line()

	if f.File != "" {
		r.Line(r.Paint(Dim, "   File    "), present.Safe(fmt.Sprintf("%s:%d", f.File, f.Line)))
	}
	r.parties(f)
	if f.Owner.Name != "" {
		r.Wrap("   Owner   ", Plain, f.Owner.Phrase())
	}
	r.fields(f)
	r.when(f)
	if f.Decision != nil && f.Status == finding.Firing {
		r.Wrap(noLabel, Yellow, f.Decision.Sentence(r.Zone))
	}
	r.list("   Details ", f.Details)
	r.list("   Also    ", in.WithoutGuards().Related())
	r.commands(in.WithoutGuards())
	r.guards(in)
	r.fixes(in.Fixed())
	r.furtherFixes(in)
	r.advice(number, f)
	if len(f.Evidence) > 0 {
		r.Wrap("   Proof   ", Dim, "first audit ID "+f.Evidence[0])
	}
	// Filters and mutes take the kind as JSON spells it.
	r.Wrap("   Finding ", Dim, f.ID+", of kind "+string(f.Kind))
}

func (r *reportWriter) commands(in present.Incident) {
	lastCost := ""
	for _, f := range in.Commands() {
		if purpose := in.Purpose(f); purpose != "" {
			r.Wrap("   For     ", Bold, purpose)
		}
		shown := *f
		if f.Cost == lastCost {
			shown.Cost = ""
		}
		r.command(&shown)
		lastCost = f.Cost
	}
}

// guards tells each further weakened guard with its own writer and command.
func (r *reportWriter) guards(in present.Incident) {
	const mostGuards = 20
	others := slices.DeleteFunc(in.Guards(), func(f *finding.Finding) bool { return f == in.Worst })
	guards, more := present.First(others, mostGuards)
	for _, f := range guards {
		r.Wrap("   Guard   ", Bold, fmt.Sprintf("%s (%s), %s", present.Subject(f), f.Object.Noun(), present.StateOf(f)))
		r.Wrap(noLabel, Plain, f.Summary)
		for _, party := range f.Writers {
			r.Wrap(noLabel, Dim, present.Identity(party.Writer, party.Label))
		}
		for _, id := range f.Evidence[:min(len(f.Evidence), 1)] {
			r.Wrap(noLabel, Dim, present.Time(f.FirstSeen, r.Zone)+", audit ID "+id)
		}
		if present.HasCommand(f) {
			r.command(f)
		}
	}
	if more > 0 {
		r.Wrap(noLabel, Dim, "and "+words.Count(more, "more guard")+"; -o json lists all")
	}
}

// copyable writes a command on one line, however long it is.
func (r *reportWriter) copyable(label, command string) {
	r.Line(r.Paint(Dim, label), r.Paint(Cyan, command))
}

func (r *reportWriter) command(f *finding.Finding) {
	label := "   Now     "
	if present.FollowsOutage(f) {
		label = "   Later   "
	}
	r.copyable(label, cmp.Or(present.AsFile(f, f.Command, "command"), f.Command))
	if f.Cost != "" {
		r.Wrap("   Cost    ", Plain, f.Cost)
	}
	if f.Undo != "" {
		r.copyable("   Undo    ", cmp.Or(present.AsFile(f, f.Undo, "undo"), f.Undo))
	}
}

// fixes writes the best in full, and names the others.
func (r *reportWriter) fixes(f *finding.Finding) {
	if len(f.Fixes) == 0 {
		return
	}
	best := f.Fixes[0]
	r.patch("   Patch   ", best)
	if best.Command != "" {
		r.copyable("   Apply   ", best.Command)
		r.Wrap("   Cost    ", Plain, best.Cost)
		r.copyable("   Undo    ", best.Undo)
	} else {
		r.Wrap("   Cost    ", Plain, best.Cost)
		r.Wrap("   Undo    ", Plain, best.Undo)
	}
	var others []string
	for _, other := range f.Fixes[1:] {
		others = append(others, other.Title+". Cost: "+other.Cost)
	}
	if others != nil {
		others[len(others)-1] += " (-o json has every patch.)"
	}
	r.list("   Or      ", others)
}

// furtherFixes writes the patches that the incident's other objects need as well.
func (r *reportWriter) furtherFixes(in present.Incident) {
	fixes, more := in.FurtherFixes()
	for _, fix := range fixes {
		r.patch("   And     ", fix)
		if told := in.Fixed().Fixes; len(told) == 0 || fix.Cost != told[0].Cost {
			r.Wrap("   Cost    ", Plain, fix.Cost)
		}
	}
	if more > 0 {
		r.Wrap(noLabel, Dim, "-o json has the patches for "+words.Count(more, "more object")+".")
	}
}

func (r *reportWriter) patch(label string, fix finding.Fix) {
	r.Wrap(label, Bold, fix.Title)
	r.Wrap(noLabel, Plain, fix.Where)
	// Every line has the same indent, so the block is still YAML when it is copied.
	for line := range strings.Lines(fix.Patch) {
		r.Line(noLabel, "  ", r.Paint(Cyan, strings.TrimSuffix(line, "\n")))
	}
}

// advice points to an earlier incident for what that has already said.
func (r *reportWriter) advice(number int, f *finding.Finding) {
	var paragraphs []string
	for _, paragraph := range present.Paragraphs(f.Advice) {
		if earlier, given := r.advised[paragraph]; given {
			paragraph = fmt.Sprintf("As for %d.", earlier)
		} else {
			r.advised[paragraph] = number
		}
		paragraphs = append(paragraphs, paragraph)
	}
	r.list("   Fix     ", slices.Compact(paragraphs))
}

func (r *reportWriter) parties(f *finding.Finding) {
	label := "   Who     "
	for _, party := range f.Writers {
		name := r.Paint(Bold, present.Name(party))
		if share := present.Share(party); share != "" {
			name += ": " + share
		}
		r.Line(r.Paint(Dim, label), name)
		r.Wrap(noLabel+"  ", Dim, present.Identity(party.Writer, party.Label))
		label = noLabel
	}
}

func (r *reportWriter) fields(f *finding.Finding) {
	const mostGroups, longestValue = 4, 300
	groups, more := present.First(f.FieldGroups(), mostGroups)
	label := "   Field   "
	for _, group := range groups {
		width := 0
		for _, value := range group.Values {
			width = max(width, utf8.RuneCountInString(present.Safe(value.Writer)))
		}
		r.Line(r.Paint(Dim, label), r.Paint(Bold, group.Name), present.Safe(present.FieldPlace(group)))
		for i, value := range group.Values {
			lead := fmt.Sprintf("%s  %-*s  ", noLabel, min(width, r.Width/2)+1, present.Safe(value.Writer)+":")
			left := longestValue
			for _, term := range group.Terms[i] {
				r.Wrap(lead, []Style{Green, Cyan}[i%2], present.Shorten(term, max(left, 1)))
				lead = strings.Repeat(" ", utf8.RuneCountInString(lead))
				if left -= utf8.RuneCountInString(term); left < 0 {
					break
				}
				left -= len(finding.TermSeparator)
			}
		}
		label = noLabel
	}
	if more > 0 {
		r.Wrap(noLabel, Dim, "and "+words.Count(more, "more field")+"; -o json lists all")
	}
}

func (r *reportWriter) when(f *finding.Finding) {
	if r.report.Summary.To.IsZero() {
		return
	}
	lasted := f.LastSeen.Sub(f.FirstSeen)
	when := present.Time(f.FirstSeen, r.Zone)
	if lasted >= time.Second {
		when = present.Span(f.FirstSeen, f.LastSeen, r.Zone) + " (" + words.Period(lasted) + ")"
	}
	if f.UnderWay {
		when = "already under way at " + when
	}
	input, end := r.report.Summary.Input(), r.report.Summary.To
	if until := r.report.Summary.Until; !until.IsZero() {
		input, end = "window", until
	}
	switch quiet := present.Pause(f, end); {
	case f.Status == finding.Resolved:
		when += ", over"
	case f.Recovering && present.CountsCalls(f):
		when += ", and requests pass again"
	case f.Recovering:
		when += ", and fixed for now"
	case quiet > 0:
		when += ", then quiet for the " + input + "'s last " + words.Period(quiet)
	default:
		when += ", up to the end of the " + input
	}
	r.Wrap("   When    ", Plain, when)
	if f.Resolution != "" {
		r.Wrap(noLabel, Plain, f.Resolution)
	}
	if f.Repair != "" {
		r.Wrap(noLabel, Dim, "That write has the audit ID "+f.Repair+".")
	}

	n, unit := present.Measure(f)
	if counts := r.activity[f.ID]; counts != nil && n > 1 && lasted >= time.Second {
		bars := r.Paint(SeverityStyles[f.Severity], sparkline(counts))
		r.Line(r.Paint(Dim, "   Rate    "), bars, "  ", words.Count(n, string(unit)), ", ", present.Rate(n, lasted))
	}
}

// sparkline draws counts as bars, scaled to the largest. A space is none at all.
func sparkline(counts []int) string {
	bars := []rune(" ▁▂▃▄▅▆▇█")
	most := max(1, slices.Max(counts))
	line := make([]rune, len(counts))
	for i, n := range counts {
		line[i] = bars[(n*(len(bars)-1)+most-1)/most]
	}
	return string(line)
}
