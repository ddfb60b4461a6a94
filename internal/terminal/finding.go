package terminal

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tussle/tussle/detect"
)

const noLabel = "           "

func (r *reportWriter) finding(number int, f *detect.Finding) {
	subject := f.Object.Name
	if subject == "" {
		subject = f.Webhook
	}
	var where []string
	if f.Object.Kind != "" {
		where = append(where, strings.ToLower(strings.TrimSuffix(f.Object.Kind, "WebhookConfiguration")))
	}
	if len(r.report.Summary.Clusters) > 1 || f.Cluster != "default" {
		where = append(where, "cluster "+f.Cluster)
	}
	heading := r.Paint(severityStyles[f.Severity], fmt.Sprintf("%d. %s %s", number, strings.ToUpper(f.Severity.String()), f.Kind)) + "  " + Safe(subject)
	if len(where) > 0 {
		heading += r.Paint(Dim, " ("+strings.Join(where, ", ")+")")
	}
	r.Line()
	r.Line(heading)
	r.Wrap("   ", Bold, f.Summary)
	r.Line()

	r.parties(f)
	r.fields(f)
	r.when(f)
	r.list("   Details ", f.Details)
	for i := range r.report.Findings {
		switch other := &r.report.Findings[i]; {
		case other.CausedBy == f.ID && other.Kind == detect.ConflictStorm:
			r.Wrap("   Causes  ", Plain, "a conflict-storm: "+other.Summary)
		case other.ID == f.CausedBy:
			r.Wrap("   Cause   ", Plain, other.Summary)
		}
	}
	if f.Command != "" {
		// On one line, so that it can be copied.
		r.Line(r.Paint(Dim, "   Now     "), r.Paint(Cyan, f.Command))
	}
	r.advice(number, f)
	if len(f.Evidence) > 0 {
		r.Wrap("   Proof   ", Dim, fmt.Sprintf("first audit ID %s; finding %s", f.Evidence[0], f.ID))
	}
}

// advice points to an earlier finding for what that has already said.
func (r *reportWriter) advice(number int, f *detect.Finding) {
	var paragraphs []string
	for paragraph := range strings.SplitSeq(f.Advice, "\n") {
		if earlier, given := r.advised[paragraph]; given {
			paragraph = fmt.Sprintf("As for %d.", earlier)
		} else {
			r.advised[paragraph] = number
		}
		paragraphs = append(paragraphs, paragraph)
	}
	r.list("   Fix     ", slices.Compact(paragraphs))
}

func (r *reportWriter) parties(f *detect.Finding) {
	label := "   Who     "
	for _, party := range f.Writers {
		var facts []string
		if party.Writes > 0 {
			facts = append(facts, Count(party.Writes, "write"))
		}
		if party.Conflicts > 0 {
			facts = append(facts, Count(party.Conflicts, "conflict"))
		}
		identity := "user " + party.User
		if !strings.Contains(party.Label, party.Manager) || strings.HasSuffix(party.User, party.Label) && party.Label != party.Manager {
			identity += ", manager " + party.Manager
		}
		if party.Pod != "" && !strings.Contains(party.Label, party.Pod) {
			identity += ", Pod " + party.Pod
		}
		if party.Impersonator != "" {
			identity += ", impersonated by " + party.Impersonator
		}
		name := r.Paint(Bold, party.Label)
		if len(facts) > 0 {
			name += ": " + strings.Join(facts, ", ")
		}
		r.Line(r.Paint(Dim, label), name)
		r.Wrap(noLabel+"  ", Dim, identity)
		label = noLabel
	}
}

func (r *reportWriter) fields(f *detect.Finding) {
	const mostGroups, longestValue = 4, 300
	groups := f.FieldGroups()
	label := "   Field   "
	for _, group := range groups[:min(len(groups), mostGroups)] {
		title := r.Paint(Bold, group.Name)
		if len(group.Webhooks) > 2 {
			title += " in " + Count(len(group.Webhooks), "webhook")
		} else if len(group.Webhooks) > 0 {
			title += " in " + Safe(strings.Join(group.Webhooks, " and "))
		}
		width := 0
		for _, value := range group.Values {
			width = max(width, utf8.RuneCountInString(Safe(value.Writer)))
		}
		if group.Partial {
			title += r.Paint(Dim, " (disputed terms only)")
		}
		r.Line(r.Paint(Dim, label), title)
		for i, value := range group.Values {
			lead := fmt.Sprintf("%s  %-*s  ", noLabel, min(width, r.Width/2)+1, Safe(value.Writer)+":")
			for term := range strings.SplitSeq(Shorten(value.Text, longestValue), detect.TermSeparator) {
				r.Wrap(lead, []Style{Green, Cyan}[i%2], term)
				lead = strings.Repeat(" ", utf8.RuneCountInString(lead))
			}
		}
		label = noLabel
	}
	if more := len(groups) - mostGroups; more > 0 {
		r.Wrap(noLabel, Dim, "and "+Count(more, "more field")+"; -o json lists all")
	}
}

func (r *reportWriter) when(f *detect.Finding) {
	if r.report.Summary.Events == 0 {
		return
	}
	lasted := f.LastSeen.Sub(f.FirstSeen)
	when := r.Time(f.FirstSeen)
	if lasted >= time.Second {
		when = r.Span(f.FirstSeen, f.LastSeen) + " (" + Period(lasted) + ")"
	}
	switch quiet := r.report.Summary.To.Sub(f.LastSeen); {
	case f.Status == detect.Resolved:
		when += ", over"
	case quiet > time.Minute:
		when += ", then quiet for the log's last " + Period(quiet)
	default:
		when += ", up to the end of the log"
	}
	r.Wrap("   When    ", Plain, when)

	n, noun := f.Counts.Writes, "write"
	if f.Counts.Requests > 0 {
		n, noun = f.Counts.Requests, "failed call"
	} else if f.Kind == detect.ConflictStorm || f.Kind == detect.ApplyConflict {
		n, noun = f.Counts.Conflicts, "conflict"
	}
	if bars := r.activity[f.ID]; bars != nil && n > 1 && lasted >= time.Second {
		r.Line(r.Paint(Dim, "   Rate    "), r.Paint(severityStyles[f.Severity], Sparkline(bars)), "  ", Count(n, noun), ", ", Rate(n, lasted))
	}
}
