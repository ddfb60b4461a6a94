// Package htmlreport writes the result of a scan as one page that loads nothing from the network.
package htmlreport

import (
	"bytes"
	_ "embed" // The page's template.
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/sinks/present"
	"github.com/tussle/tussle/sinks/report"
	"github.com/tussle/tussle/sinks/report/story"
	"github.com/tussle/tussle/sinks/report/timeline"
)

// maxBytes is the size that a page stays under, whatever the log holds.
const maxBytes = 2_000_000

var (
	//go:embed page.html
	pageSource   string
	pageTemplate = template.Must(Parts("").Funcs(template.FuncMap{
		"policy": func() string { return Policy("") + "; form-action 'none'" },
	}).Parse(pageSource))
)

// limits says how many of each thing a page shows. The most urgent incidents come first.
type limits struct{ charts, incidents, rows, objects int }

func (r limits) halved() limits {
	return limits{r.charts / 2, r.incidents / 2, r.rows / 2, r.objects / 2}
}

// builder adds to a story what only a page has: charts, and the words to search for.
type builder struct{ *story.Story }

// Write writes the page of a story.
func Write(out io.Writer, told *story.Story) error {
	for r := (limits{charts: 30, incidents: 200, rows: 1000, objects: 100}); ; r = r.halved() {
		var page bytes.Buffer
		if err := pageTemplate.Execute(&page, builder{told}.page(r)); err != nil {
			return fmt.Errorf("writing the page: %w", err)
		}
		if page.Len() < maxBytes || r == (limits{}) {
			_, err := page.WriteTo(out)
			return err
		}
	}
}

type page struct {
	*story.Story
	Verdict   story.Verdict
	Rows      []row
	Incidents []incident
	// Objects has the first few, and OtherObjects the rest, which are folded away.
	Objects, OtherObjects []object
	// The next two count what did not fit.
	MoreRows, MoreObjects int
}

type row struct {
	story.Row
	// Keywords is what the filter searches.
	Keywords string
	// Linked says that the page tells the incident in full.
	Linked bool
}

type incident struct {
	story.Incident
	// Styles has that of each side of each comparison.
	Styles [][]style
	Chart  *chart
	// Indexed says that the page has a list to go back to.
	Indexed bool
}

type object struct {
	Name, Where string
	Writers     []*timeline.WriterCounts
	MoreWriters int
}

func (b builder) page(r limits) page {
	p := page{Story: b.Story, Verdict: b.Verdict()}
	incidents, moreRows := present.First(b.Incidents, r.rows)
	p.MoreRows = moreRows
	for i, in := range incidents {
		p.Rows = append(p.Rows, row{Row: b.Row(i), Keywords: b.keywords(in), Linked: i < r.incidents})
		if i < r.incidents {
			p.Incidents = append(p.Incidents, b.incident(i, i < r.charts))
		}
	}
	if len(p.Incidents) > 0 && slices.Contains(p.Verdict.Sentences, p.Incidents[0].Course) {
		p.Incidents[0].Course = ""
	}
	p.addObjects(r.objects)
	return p
}

func (b builder) incident(index int, charted bool) incident {
	in := incident{Incident: b.Incident(index), Indexed: len(b.Incidents) > 1}
	var values palette
	values, in.Styles = newPalette(in.Comparisons)
	// One write to a guard has no course to draw.
	isOneWrite := in.Kind == finding.Weakened && in.Counts.Writes <= 1
	if charted && !isOneWrite && (!present.IsState(in.Finding) || story.HasWrongValue(in.Finding)) {
		in.Chart = b.chart(&in.Incident, values)
	}
	return in
}

// addObjects puts those of the most urgent incidents first.
func (p *page) addObjects(most int) {
	const mostWriters, mostUnfolded = 8, 3
	places := map[report.Subject]int{}
	for i, in := range slices.Backward(p.Story.Incidents) {
		for _, f := range in.Findings() {
			places[report.Subject{Cluster: f.Cluster, Object: f.Object}] = i - len(p.Story.Incidents)
		}
	}
	objects := slices.Clone(p.Story.Objects)
	slices.SortStableFunc(objects, func(a, b timeline.Writers) int { return places[a.Subject] - places[b.Subject] })
	objects, p.MoreObjects = present.First(objects, most)
	for i, written := range objects {
		o := object{Name: present.ObjectName(written.Object), Where: p.Where(written.Subject)}
		o.Writers, o.MoreWriters = present.First(written.Writers, mostWriters)
		if i < mostUnfolded {
			p.Objects = append(p.Objects, o)
		} else {
			p.OtherObjects = append(p.OtherObjects, o)
		}
	}
}

// keywords has each word once that names something in the incident. Advice and counts are left out,
// as they mention what is not there.
func (b builder) keywords(in present.Incident) string {
	var all []string
	add := func(texts ...string) { all = append(all, strings.Fields(strings.ToLower(strings.Join(texts, " ")))...) }
	for _, f := range in.Findings() {
		add(f.Kind.Info().Title, string(f.Kind), f.Cluster, f.Object.Kind, present.ObjectName(f.Object), f.Webhook, f.ID)
		add(f.Owner.QualifiedName())
		add(f.Sources...)
		for _, p := range f.Writers {
			add(p.Label, p.User, p.Manager, p.Pod, p.Address, p.Impersonator)
		}
		for _, s := range []*report.Step{b.HistoryOf(f).Trigger(f), b.HistoryOf(f).Repair(f)} {
			if s != nil {
				add(s.AuditID, s.Writer.User, s.Writer.Manager, s.Writer.Pod, s.Writer.Address)
			}
		}
	}
	for _, f := range in.Findings() {
		add(f.Summary)
		add(f.Evidence...)
		for _, field := range f.Fields {
			add(field.Webhook, field.Name)
		}
		add(f.Details...)
	}
	const longest = 8000
	words := present.Distinct(all, func(word string) string { return word })
	return present.Shorten(present.Safe(strings.Join(words, " ")), longest)
}
