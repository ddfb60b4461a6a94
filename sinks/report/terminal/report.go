package terminal

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/internal/words"
	"github.com/tussle/tussle/sinks/present"
	"github.com/tussle/tussle/sinks/report"
)

// SparklineWidth is the number of slices of time that Report draws for a finding.
const SparklineWidth = 24

// Report writes the result of a scan or a check, most urgent first. Activity may be nil.
func (p *Printer) Report(report *report.Report, activity map[string][]int) error {
	r := reportWriter{Printer: p, report: report, activity: activity, advised: map[string]int{}}
	incidents := present.ByUrgency(report.Findings)
	unended := present.UnendedBlips(report.Summary.Blips, len(report.Summary.Clusters) > 1, p.Zone)
	r.verdict(incidents, unended)
	// These come first, because their requests may be failing right now.
	for _, f := range unended {
		r.stillFailing(f)
	}
	for i, in := range incidents {
		r.incident(i+1, in)
	}
	p.calls(report.Summary.Calls)
	p.busiest(report.Summary.Busiest)
	r.summary()
	return p.Err()
}

type reportWriter struct {
	*Printer
	report   *report.Report
	activity map[string][]int
	// advised has the number of the first incident that gave each paragraph of advice.
	advised map[string]int
}

// SeverityStyles has the colour of each severity.
var SeverityStyles = map[finding.Severity]Style{finding.Critical: Red, finding.Warning: Yellow, finding.Info: Cyan}

func (r *reportWriter) verdict(incidents []present.Incident, unended []*finding.Finding) {
	parts := present.BySeverity(incidents, func(severity finding.Severity, n int) string {
		return r.Paint(SeverityStyles[severity], fmt.Sprintf("%d %s", n, severity))
	})
	s := &r.report.Summary
	if len(unended) > 0 {
		r.Line(r.Paint(SeverityStyles[unended[0].Severity], "Requests are still being rejected."))
	}
	if s.Empty != "" {
		r.Line(r.Paint(Yellow, s.Empty))
	}
	switch {
	case len(incidents) > 0:
		r.Line(r.Paint(Bold, words.Count(len(incidents), "problem")), ": ", strings.Join(parts, ", "))
	case len(unended) > 0 || s.Empty != "":
	case len(s.Blips) > 0:
		r.Line(r.Paint(Bold, "No findings, but some calls to webhooks failed."))
	case len(s.BlindSpots) > 0:
		r.Line(r.Paint(Bold, "No findings in what could be seen."))
	default:
		r.Line(r.Paint(Green, "No findings."))
	}
}

func (r *reportWriter) stillFailing(f *finding.Finding) {
	r.Line()
	r.Line(r.Paint(SeverityStyles[f.Severity], "Still failing"), r.Paint(Dim, " (counts as "+f.Severity.String()+")"))
	r.Wrap("   ", Bold, f.Summary)
	if f.Command != "" {
		r.Line()
		r.command(f)
	}
}

func (r *reportWriter) summary() {
	s := &r.report.Summary
	r.Line()
	read := words.Count(s.Configurations, "webhook configuration")
	span := present.Span(s.From, s.To, r.Zone)
	switch {
	case s.IsHistory:
		read = "A history of " + span
	case s.Events > 0:
		size := humanize.Bytes(uint64(s.Bytes))
		if s.Files > 0 {
			size += " in " + words.Count(s.Files, "file")
		}
		writes := ": " + words.Count(s.Writes, "write") + " to " + read
		// Beside findings on other objects, a count of none would read as a contradiction.
		if s.Configurations == 0 && len(r.report.Findings) > 0 {
			writes = ""
		}
		read = fmt.Sprintf("%s (%s), %s", words.Count(s.Events, "event"), size, span) + writes
	case s.Versions > 0 || !s.To.IsZero() && s.Configurations == 0:
		read = fmt.Sprintf("%s of objects, %s: %s", words.Count(s.Versions, "version"),
			span, words.Count(s.Changes, "change"))
	}
	if len(s.Clusters) > 1 {
		read += " in " + words.Count(len(s.Clusters), "cluster")
	}
	// "why" can answer from an error's text alone.
	if s.Configurations > 0 || !s.To.IsZero() || s.IsHistory || len(r.report.Findings) == 0 {
		r.Wrap("Read      ", Plain, read+".")
	}
	if s.Scope != "" {
		r.Wrap("Judged    ", Plain, s.Scope)
	}
	r.shortfalls(s, r.report.Waived)
}

// shortfalls says what was left out.
func (p *Printer) shortfalls(s *report.Summary, waived []report.Waived) {
	if s.OtherFiles+s.OtherRecords > 0 {
		p.Wrap("Skipped   ", Plain, fmt.Sprintf("%s and %s of other logs.",
			words.Count(s.OtherFiles, "file"), words.Count(s.OtherRecords, "record")))
	}
	var reasons []string
	for _, w := range waived {
		reasons = append(reasons, fmt.Sprintf("%s of %s: %s", w.Kind.Info().Title, present.Subject(&w.Finding), w.Reason))
	}
	p.list("Waived    ", reasons)
	p.list("Blips     ", present.Blips(s.Blips, len(s.Clusters) > 1))
	p.list("Not seen  ", s.BlindSpots)
	const mostProblems = 10
	var problems []string
	for _, problem := range s.Problems[:min(len(s.Problems), mostProblems)] {
		problems = append(problems, problem.Place+": "+problem.Reason)
	}
	if more := s.Unreadable - int64(len(problems)); more > 0 {
		problems = append(problems, "and "+words.Number(more)+" more")
	}
	p.list("Not read  ", problems)
}
