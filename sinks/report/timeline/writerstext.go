package timeline

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/internal/words"
	"github.com/tussle/tussle/sinks/present"
	"github.com/tussle/tussle/sinks/report"
	"github.com/tussle/tussle/sinks/report/terminal"
)

// WriteWriters writes who writes each object, for a person.
func WriteWriters(p *terminal.Printer, objects []Writers) error {
	w := textWriter{p}
	for i, o := range objects {
		w.heading(i, o.Subject)
		if len(o.Writers) > 0 {
			w.Line()
			w.counts(o.Writers)
		}
		w.owners(o.Owners)
		w.blames(o.Fields)
		w.blindSpots(o.BlindSpots)
	}
	return p.Err()
}

func (w textWriter) counts(counts []*WriterCounts) {
	cells := [][]string{{"WRITER", "WRITES", "CHANGES", "NO-OPS", "UNKNOWN", "409s", "FAILED"}}
	for _, a := range counts {
		row := []string{a.Label}
		for _, n := range []int{a.Writes, a.Changes, a.NoOps, a.Unknown, a.Conflicts, a.Failures} {
			row = append(row, strconv.Itoa(n))
		}
		cells = append(cells, row)
	}
	rows := terminal.Table(cells)
	w.Line(w.Paint(terminal.Dim, rows[0]))
	for i, a := range counts {
		w.Line(w.Paint(terminal.Bold, rows[i+1]))
		w.Wrap(indent+"is       ", terminal.Plain, present.Identity(a.Writer, ""))
		when := present.Span(a.First, a.Last, w.Zone)
		if a.First.Equal(a.Last) {
			when = present.Time(a.First, w.Zone)
		}
		w.Wrap(indent+"active   ", terminal.Plain, when)
		if len(a.Fields) > 0 {
			w.Wrap(indent+"changed  ", terminal.Plain, strings.Join(places(a.changed), "; "))
		}
	}
}

// blames gives one entry to a field that one writer set to one value in many webhooks.
func (w textWriter) blames(blames []Blame) {
	if len(blames) == 0 {
		return
	}
	w.Line()
	w.Line(w.Paint(terminal.Dim, "LAST SET"))
	type setting struct {
		field, value string
		writer       *report.Author
	}
	var origin *Blame
	settingOf := func(b Blame) setting { return setting{b.change.Subject(), b.Value, b.Writer} }
	for _, same := range present.Group(blames, settingOf) {
		first := same[0]
		var changes []finding.FieldChange
		for _, b := range same {
			changes = append(changes, b.change)
		}
		if first.Path == finding.Existence {
			origin = &first
			continue
		}
		w.Line(w.Paint(terminal.Bold, places(changes)[0]))
		w.Wrap(indent+"to  ", terminal.Plain, present.Shorten(first.Value, longestValue))
		w.blamed(slices.MaxFunc(same, func(a, b Blame) int { return a.Time.Compare(b.Time) }))
	}
	if origin != nil {
		title := "any other field, as created"
		if origin.Value == finding.Absent {
			title = "the whole object, deleted"
		}
		w.Line(w.Paint(terminal.Bold, title))
		w.blamed(*origin)
	}
}

func (w textWriter) blamed(b Blame) {
	words := b.Writer.Name() + " at " + present.Stamp(b.Time, w.Zone)
	if b.Writer == nil {
		words = "a write that the log does not show, before " + present.Stamp(b.Time, w.Zone)
	}
	if b.Stale {
		words += ", unless a later write without a body changed it"
	}
	w.Wrap(indent+"by  ", terminal.Plain, words)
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
