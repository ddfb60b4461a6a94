package terminal

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/internal/words"
	"github.com/tussle/tussle/sinks/present"
	"github.com/tussle/tussle/sinks/report"
)

// mostRows bounds the tables that rank something.
const mostRows = 20

// Ranking writes who writes most.
func (p *Printer) Ranking(ranking *report.Ranking) error {
	s := &ranking.Summary
	shown, more := present.First(ranking.Top, mostRows)
	if len(shown) == 0 {
		p.Line("No write matches.")
	} else {
		p.table(usageCells(shown, len(s.Clusters) > 1), more)
	}
	var total fact.Usage
	for _, usage := range ranking.Top {
		total.Writes += usage.Writes
		total.Unknown += usage.Unknown
		total.Bytes += usage.Bytes
	}
	p.Line()
	p.Wrap("Read      ", Plain, fmt.Sprintf("%s (%s), %s. Counted %s, and %s of log.",
		words.Count(s.Events, "event"), humanize.Bytes(uint64(s.Bytes)), present.Span(s.From, s.To, p.Zone),
		words.Count(total.Writes, "write"), humanize.Bytes(uint64(total.Bytes))))
	if total.Unknown > 0 {
		p.Wrap("?         ", Plain, "Without its response, the log cannot show whether a patch changed anything.")
	}
	p.shortfalls(s, nil)
	return p.Err()
}

func usageCells(rows []fact.Usage, severalClusters bool) [][]string {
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
	return cells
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

// calls shows how each webhook answered, whether or not that is a finding.
func (p *Printer) calls(calls []report.WebhookCalls) {
	shown, more := present.First(calls, mostRows)
	if len(shown) == 0 {
		return
	}
	cells := [][]string{{"CALLS", "FAILED", "DENIED", "MEAN MS", "OVER 1S", "TYPE", "WEBHOOK"}}
	for _, c := range shown {
		name := c.Webhook
		if c.Unchecked > 0 {
			name += " (failed open)"
		}
		mean := time.Duration(c.MeanSeconds * float64(time.Second)).Round(time.Millisecond)
		cells = append(cells, []string{
			words.Number(c.Calls), words.Number(c.Rejected + c.Unchecked), words.Number(c.Denied),
			words.Number(mean.Milliseconds()), words.Number(c.Slow), c.Type, name,
		})
	}
	p.Line()
	p.table(cells, more)
}

// busiest ranks what a watch saw change, whether or not that is a finding.
func (p *Printer) busiest(objects []report.Busy) {
	if len(objects) == 0 {
		return
	}
	cells := [][]string{{"CHANGES", "BUSIEST OBJECTS", "WRITERS"}}
	for _, busy := range objects {
		cells = append(cells, []string{words.Number(busy.Changes), busy.Name(), busy.Who()})
	}
	p.Line()
	p.table(cells, 0)
}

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
		p.table(rows, 0)
	}
	p.list("Not seen  ", s.Missing)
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
