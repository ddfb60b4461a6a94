package timeline

import (
	"fmt"
	"strings"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/internal/words"
	"github.com/tussle/tussle/sinks/present"
	"github.com/tussle/tussle/sinks/report"
	"github.com/tussle/tussle/sinks/report/terminal"
)

const (
	indent       = "    "
	longestValue = 180
)

type textWriter struct{ *terminal.Printer }

// WriteTimelines writes timelines for a person.
func WriteTimelines(p *terminal.Printer, timelines []Timeline) error {
	w := textWriter{p}
	folded := false
	for i, t := range timelines {
		w.heading(i, t.Subject)
		for _, e := range t.Entries {
			w.Line()
			w.entry(&e)
			folded = folded || e.Type == FoldEntry
		}
		w.blindSpots(t.BlindSpots)
	}
	if folded {
		w.Line()
		w.Line(w.Paint(terminal.Dim, "--unfold shows each write; --at TIME shows an object as it then stood."))
	}
	return p.Err()
}

func (w textWriter) heading(number int, s report.Subject) {
	if number > 0 {
		w.Line()
	}
	where := present.Where(s.Object, s.Cluster, false)
	w.Line(w.Paint(terminal.Bold, "== "+present.ObjectName(s.Object)), w.Paint(terminal.Dim, " ("+where+")"))
}

func (w textWriter) blindSpots(spots []string) {
	if len(spots) > 0 {
		w.Line()
		w.Wrap("Not seen  ", terminal.Plain, strings.Join(spots, " "))
	}
}

func (w textWriter) entry(e *Entry) {
	when := w.Paint(terminal.Cyan, present.Stamp(e.Time, w.Zone)) + "  "
	switch e.Type {
	case WriteEntry:
		w.write(when, e)
	case UnattributedEntry:
		cause := "by this time; the writes before have no bodies"
		if e.step.Gap {
			cause = "by this time; a write is missing from the log"
		}
		w.Line(when, w.Paint(terminal.Bold, e.Writer.Name()), "  changed ", cause)
		w.diff(indent, e.Diff())
	case FoldEntry:
		w.fold(when, e)
	case FindingEntry:
		f := e.Finding
		title := "! " + strings.ToUpper(f.Severity.String()) + " " + f.Kind.Info().Title
		which := "  finding " + f.ID + ", as it last stood"
		w.Line(when, w.Paint(terminal.SeverityStyles[f.Severity], title), w.Paint(terminal.Dim, which))
		w.Wrap(indent, terminal.Plain, f.Summary)
	}
}

func (w textWriter) write(when string, e *Entry) {
	w.action(when, e.Action, e.Changes)
	for _, f := range e.setOff {
		title := strings.ToLower(f.Kind.Info().Title)
		note := ">>> This write set off the " + title + " below."
		if present.IsGuess(f) {
			note = ">>> This write likely set off the " + title + " below."
		} else if f.FirstSeen.After(e.Time) && !present.IsFight(f) {
			later := words.Period(f.FirstSeen.Sub(e.Time))
			note = fmt.Sprintf(">>> The last change before the %s, which began %s later.", title, later)
		}
		w.Line(indent, w.Paint(terminal.Yellow, note))
	}
	w.Wrap(indent, terminal.Dim, present.Identity(e.Writer.Writer, ""))
	if e.AuditID != "" {
		w.Wrap(indent, terminal.Dim, "audit ID "+e.AuditID)
	}
	w.diff(indent, e.Diff())
}

// action says who did what, and with which verb of the API.
func (w textWriter) action(lead string, a Action, changes []finding.FieldChange) {
	verb := ""
	if a.Verb != "" {
		verb = " (" + a.Verb + ")"
	}
	who := w.Paint(terminal.Bold, a.Writer.Name())
	w.Line(lead, who, "  ", present.Safe(a.briefDeed(changes)), w.Paint(terminal.Dim, verb))
}

func contents(create *report.Step) string {
	switch {
	case !create.HasBody:
		return "; the log does not show with what"
	case len(create.Webhooks) == 0:
		return ""
	}
	return " with " + present.Webhooks(create.Webhooks)
}

func (w textWriter) fold(when string, e *Entry) {
	f := e.Fold
	lasted := words.Period(max(0, f.Last.Sub(e.Time)))
	w.Line(when, w.Paint(terminal.Bold, words.Count(f.Requests, "request")+" in "+lasted+", folded"))
	w.Wrap(indent, terminal.Dim, "until "+present.Stamp(f.Last, w.Zone))
	if f.FirstAuditID != "" {
		w.Wrap(indent, terminal.Dim, "audit IDs "+f.FirstAuditID+" to "+f.LastAuditID)
	}
	for _, r := range f.Repeats {
		w.action(indent+words.Number(r.Times)+" × ", r.Action, r.changes())
		w.diff(indent+indent, r.Diff())
		if r.OtherFlips > 0 {
			w.Wrap(indent+indent, terminal.Dim, "and "+words.Count(r.OtherFlips, "change")+" between other values")
		}
	}
}
