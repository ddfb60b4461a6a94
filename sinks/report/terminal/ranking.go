package terminal

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/internal/words"
	"github.com/tussle/tussle/sinks/present"
	"github.com/tussle/tussle/sinks/report"
)

// Ranking writes who writes most.
func (p *Printer) Ranking(ranking *report.Ranking) error {
	const mostRows = 20
	s := &ranking.Summary
	shown, more := present.First(ranking.Top, mostRows)
	if len(shown) == 0 {
		p.Line("No write matches.")
	} else {
		p.usageTable(shown, len(s.Clusters) > 1)
	}
	if more > 0 {
		p.Line(p.Paint(Dim, "and "+words.Number(more)+" more, which -o json lists"))
	}
	var total fact.Usage
	for _, usage := range ranking.Top {
		total.Writes += usage.Writes
		total.Unknown += usage.Unknown
		total.Bytes += usage.Bytes
	}
	r := reportWriter{Printer: p, report: &report.Report{Summary: *s}}
	p.Line()
	p.Wrap("Read      ", Plain, fmt.Sprintf("%s (%s), %s. Counted %s, and %s of log.",
		words.Count(s.Events, "event"), humanize.Bytes(uint64(s.Bytes)), present.Span(s.From, s.To, p.Zone),
		words.Count(total.Writes, "write"), humanize.Bytes(uint64(total.Bytes))))
	if total.Unknown > 0 {
		p.Wrap("?         ", Plain, "Without its response, the log cannot show whether a patch changed anything.")
	}
	r.shortfalls()
	return p.Err()
}

func (p *Printer) usageTable(rows []fact.Usage, severalClusters bool) {
	var writers []finding.Writer
	for _, usage := range rows {
		writers = append(writers, finding.Writer{User: usage.User, Manager: usage.Manager})
	}
	cells := [][]string{{"WRITES", "NO-OPS", "REFUSED", "DRY RUNS", "LOG", "RESOURCE", "WRITER"}}
	for i, usage := range rows {
		writer := writers[i].Label(writers)
		if severalClusters {
			writer += " in " + usage.Cluster
		}
		name, subresource, _ := strings.Cut(usage.Resource, "/")
		name = object.Resource{Group: usage.Group, Name: name}.ShortName()
		cells = append(cells, []string{
			words.Number(usage.Writes), noOpShare(usage), words.Number(usage.Refused), words.Number(usage.DryRuns),
			humanize.Bytes(uint64(usage.Bytes)), strings.TrimSuffix(name+"/"+subresource, "/"), writer,
		})
	}
	lines := Table(cells)
	p.Line(p.Paint(Dim, lines[0]))
	p.Line(strings.Join(lines[1:], "\n"))
}

// busiest ranks what a watch saw change, whether or not that is a finding.
func (r *reportWriter) busiest() {
	s := &r.report.Summary
	if len(s.Busiest) == 0 {
		return
	}
	cells := [][]string{{"CHANGES", "BUSIEST OBJECTS", "WRITERS"}}
	for _, busy := range s.Busiest {
		cells = append(cells, []string{words.Number(busy.Changes), busy.Name(), busy.Who()})
	}
	lines := Table(cells)
	r.Line()
	r.Line(r.Paint(Dim, lines[0]))
	r.Line(strings.Join(lines[1:], "\n"))
}

func noOpShare(usage fact.Usage) string {
	switch {
	case usage.Writes == 0:
		return "-"
	case usage.Unknown > usage.Writes/2:
		return "?"
	}
	return fmt.Sprintf("%d%%", 100*usage.NoOps/usage.Writes)
}
