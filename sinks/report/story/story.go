// Package story works out what a report tells: the verdict, and each incident with its impact and its fix.
// The HTML report, the web pages and the Markdown post-mortem all show this one model.
// Its text may quote a log, so each of them escapes it in its own way.
package story

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tussle/tussle/detect"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/internal/words"
	"github.com/tussle/tussle/sinks/present"
	"github.com/tussle/tussle/sinks/report"
	"github.com/tussle/tussle/sinks/report/timeline"
)

// Story is a report with the writes and calls behind its findings.
type Story struct {
	*report.Index
	Summary *report.Summary
	Zone    *time.Location
	// Incidents has the most urgent first.
	Incidents []present.Incident
	// Objects has the writers of each object that was written in the time shown.
	Objects []timeline.Writers

	filter timeline.Filter
}

// New tells a report that was made from the records, for the filter's window and object.
func New(records []report.Records, result *report.Report, filter timeline.Filter, zone *time.Location) *Story {
	index := report.NewIndex(records, result.Findings, filter.KeepsObject)
	return &Story{
		Index: index, Summary: &result.Summary, Zone: zone, Incidents: present.ByUrgency(result.Findings),
		Objects: timeline.WritersOf(index.Histories, filter.Window), filter: filter,
	}
}

// Clip returns the part of a stretch of time that is shown. It is empty where there is none.
func (s *Story) Clip(first, last time.Time) (from, to time.Time) {
	window := s.filter.Window
	if first.Before(window.Since) {
		first = window.Since
	}
	if !window.Until.IsZero() && last.After(window.Until) {
		last = window.Until
	}
	if last.Before(first) {
		return first, first
	}
	return first, last
}

func (s *Story) beganEarlier(f *finding.Finding) bool {
	return f.FirstSeen.Before(s.filter.Window.Since)
}

// StepsOf returns the steps during a finding, within the time shown.
func (s *Story) StepsOf(f *finding.Finding) []*report.Step {
	return slices.DeleteFunc(slices.Clone(s.HistoryOf(f).During(f)), func(step *report.Step) bool {
		return !s.filter.Window.Overlaps(step.Time, step.Time)
	})
}

// CallsOf returns the failed calls that a finding counts, within the time shown.
func (s *Story) CallsOf(f *finding.Finding) []detect.Call {
	from, to := s.Clip(f.FirstSeen, f.LastSeen)
	return report.CallsBetween(s.Calls[f.ID], from, to)
}

// HistoriesOf returns the past of each of an incident's objects that was written.
func (s *Story) HistoriesOf(in present.Incident) (histories []*report.History) {
	for _, f := range present.Distinct(in.Findings(), func(f *finding.Finding) finding.Object { return f.Object }) {
		if h := s.HistoryOf(f); len(h.Steps) > 0 {
			histories = append(histories, h)
		}
	}
	return histories
}

func (s *Story) inCluster(name string) string {
	if len(s.Summary.Clusters) > 1 {
		return " in cluster " + name
	}
	return ""
}

// Where goes beside an object's name: its kind, and its cluster if there are several.
func (s *Story) Where(subject report.Subject) string {
	return cmp.Or(subject.Object.Kind, "object unknown") + s.inCluster(subject.Cluster)
}

// Scope says which time, clusters and objects are shown.
func (s *Story) Scope() string {
	all := s.Summary
	from, to := s.Clip(all.From, all.To)
	scope := present.Span(from, to, s.Zone)
	if !from.Equal(all.From) || !to.Equal(all.To) {
		scope += ", part of a longer " + all.Input()
	}
	if len(all.Clusters) > 1 {
		scope += ", " + words.Count(len(all.Clusters), "cluster")
	} else if len(all.Clusters) == 1 && all.Clusters[0] != "default" {
		scope += ", cluster " + all.Clusters[0]
	}
	if s.filter.Object != "" {
		scope += ", " + s.filter.Object + " only"
	}
	if s.filter.Namespace != "" {
		scope += ", in the namespace " + s.filter.Namespace
	}
	return scope
}

// Read says how much input there was, and which resources were judged.
func (s *Story) Read() (read string) {
	all := s.Summary
	if all.IsWatch() {
		read = "This report rests on " + words.Count(all.Versions, "version") + " of objects, from a watch of the API."
	} else if all.Files > 0 {
		read = fmt.Sprintf("The whole log has %s (%s in %s).",
			words.Count(all.Events, "audit event"), humanize.Bytes(uint64(all.Bytes)), words.Count(all.Files, "file"))
	}
	if all.Scope != "" {
		read += " These resources were judged: " + all.Scope
	}
	return read
}

// BlindSpots has the first few of them, and of the records that could not be read.
func (s *Story) BlindSpots() []string {
	const mostNotes = 20
	notes, more := present.First(s.Summary.BlindSpots, mostNotes)
	if more > 0 {
		notes = append(notes, "-o json lists "+words.Count(more, "more blind spot")+".")
	}
	problems, _ := present.First(s.Summary.Problems, mostNotes)
	for _, problem := range problems {
		notes = append(notes, "A record could not be read at "+problem.Place+": "+problem.Reason)
	}
	return notes
}
