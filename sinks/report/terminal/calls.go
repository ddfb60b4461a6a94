package terminal

import (
	"strings"
	"time"

	"github.com/tussle/tussle/internal/words"
	"github.com/tussle/tussle/sinks/present"
)

// calls shows how each webhook answered, whether or not that is a finding.
func (r *reportWriter) calls() {
	const mostRows = 20
	shown, more := present.First(r.report.Summary.Calls, mostRows)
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
	lines := Table(cells)
	r.Line()
	r.Line(r.Paint(Dim, lines[0]))
	r.Line(strings.Join(lines[1:], "\n"))
	if more > 0 {
		r.Line(r.Paint(Dim, "and "+words.Number(more)+" more, which -o json lists"))
	}
}
