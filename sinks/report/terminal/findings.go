package terminal

import (
	"cmp"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/internal/words"
	"github.com/tussle/tussle/sinks/present"
	"github.com/tussle/tussle/sinks/report"
)

// Findings writes a line for each finding of a history.
func (p *Printer) Findings(result *report.Report) error {
	s := &result.Summary
	rows := [][]string{{"ID", "SEVERITY", "KIND", "STATUS", "BEGAN", "LASTED", "CLUSTER", "OBJECT", "WRITERS"}}
	for _, f := range result.Findings {
		var writers []string
		for _, party := range f.Writers {
			writers = append(writers, party.Label)
		}
		rows = append(rows, []string{
			f.ID, f.Severity.String(), string(f.Kind), p.status(&f), present.Time(f.FirstSeen, p.Zone),
			words.Period(f.LastSeen.Sub(f.FirstSeen)), f.Cluster, cmp.Or(present.ObjectName(f.Object), f.Webhook, "-"),
			cmp.Or(words.List(writers, 3), "-"),
		})
	}
	switch {
	case s.Empty != "" && len(rows) == 1:
		p.Line(p.Paint(Yellow, s.Empty))
	case len(rows) == 1:
		p.Line("No finding matches. The history covers ", present.Span(s.From, s.To, p.Zone), ".")
	default:
		for _, line := range Table(rows) {
			p.Line(line)
		}
	}
	(&reportWriter{Printer: p}).list("Not seen  ", s.Missing)
	return p.Err()
}

func (p *Printer) status(f *finding.Finding) string {
	switch d := f.Decision; {
	case d != nil && d.Action == finding.Accepted:
		return "accepted by " + d.By
	case f.Status == finding.Resolved:
		return "over"
	case d != nil:
		return "muted by " + d.By + " until " + present.Time(d.Until, p.Zone)
	case f.Recovering:
		return "recovering"
	}
	return "open"
}
