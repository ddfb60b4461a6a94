package timeline

import (
	"slices"
	"strings"

	"github.com/tussle/tussle/internal/words"
	"github.com/tussle/tussle/sinks/present"
	"github.com/tussle/tussle/sinks/report"
	"github.com/tussle/tussle/sinks/report/terminal"
)

// OwnersOf returns the owners of each saved object to which the input shows no write.
func OwnersOf(histories []*report.History, find func(report.Subject) ([]report.Owner, bool)) (all []Writers) {
	for _, h := range histories {
		if len(h.Steps) > 0 {
			continue
		}
		owners, isSaved := find(h.Subject)
		spots := []string{}
		if owners == nil {
			spots = append(spots, "It has no managedFields, which name the owners. "+
				"kubectl leaves them out unless it is given --show-managed-fields.")
		}
		if isSaved {
			all = append(all, Writers{
				Subject: h.Subject, Writers: []*WriterCounts{}, Fields: []Blame{}, Owners: owners, BlindSpots: spots,
			})
		}
	}
	return all
}

func (w textWriter) owners(owners []report.Owner) {
	for _, o := range owners {
		title := o.Manager + " owns " + words.Count(len(o.Fields), "field")
		if o.Manager == "" {
			title = "No named manager owns " + words.Count(len(o.Fields), "field")
		}
		how := []string{strings.TrimSpace(o.Operation + " " + o.Subresource)}
		if !o.Time.IsZero() {
			how = append(how, "last at "+present.Time(o.Time, w.Zone))
		}
		how = slices.DeleteFunc(how, func(part string) bool { return part == "" })
		w.Line()
		w.Line(w.Paint(terminal.Bold, title), "  ", w.Paint(terminal.Dim, strings.Join(how, ", ")))
		for _, f := range o.Fields {
			var shared string
			if len(f.SharedWith) > 0 {
				shared = "shared with " + strings.Join(f.SharedWith, ", ")
			}
			text := f.Path + ": " + present.Shorten(f.Value, longestValue)
			w.Line(indent, w.Paint(terminal.Plain, text), "  ", w.Paint(terminal.Yellow, shared))
		}
	}
}
