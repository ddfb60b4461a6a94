package story

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/internal/words"
	"github.com/tussle/tussle/sinks/present"
	"github.com/tussle/tussle/sinks/report"
	"github.com/tussle/tussle/sinks/report/timeline"
)

// Moment is one line of an incident's timeline.
type Moment struct {
	Time time.Time
	// Object is empty unless the incident has several.
	Object, Words, AuditID string
}

// Timeline has an incident's writes, with the repeats folded, and the turning points of its findings. It is in order.
func (s *Story) Timeline(index int) (moments []Moment) {
	in := s.Incidents[index]
	isSpread := len(in.Objects()) > 1
	add := func(at time.Time, o finding.Object, words, auditID string) {
		m := Moment{Time: at, Words: words, AuditID: auditID}
		if isSpread {
			m.Object = present.ObjectName(o)
		}
		if s.filter.Window.Overlaps(at, at) {
			moments = append(moments, m)
		}
	}
	for _, t := range timeline.Timelines(s.HistoriesOf(in), timeline.Filter{Window: s.during(in)}, false) {
		for _, e := range t.Entries {
			if e.Type != timeline.FindingEntry {
				add(e.Time, t.Object, describeEntry(&e), e.AuditID)
			}
		}
	}
	for _, f := range in.Findings() {
		what := "the " + strings.ToLower(f.Kind.Info().Title)
		if present.CountsCalls(f) {
			add(f.FirstSeen, f.Object, "A call to "+f.Webhook+" failed, and "+what+" began.", "")
			add(f.LastSeen, f.Object, "tussle last saw a failed call in "+what+".", "")
		} else if !present.IsState(f) {
			add(f.LastSeen, f.Object, "tussle last saw "+what+".", "")
		}
		add(f.DetectedAt, f.Object, "tussle had enough evidence to report "+what+".", "")
		if f.Status == finding.Resolved {
			add(f.ResolvedAt, f.Object, strings.TrimSpace("tussle closed "+what+". "+f.Resolution), "")
		}
	}
	slices.SortStableFunc(moments, func(a, b Moment) int { return a.Time.Compare(b.Time) })
	return moments
}

// Writers counts who wrote each of an incident's objects, over the same time as its Timeline.
func (s *Story) Writers(index int) []timeline.Writers {
	in := s.Incidents[index]
	return timeline.WritersOf(s.HistoriesOf(in), s.during(in))
}

// during is the time shown from the write that started an incident to the one that ended it.
func (s *Story) during(in present.Incident) report.Window {
	first, last := in.Lasted()
	times := []time.Time{first, last}
	for _, f := range in.Findings() {
		h := s.HistoryOf(f)
		for _, step := range slices.Concat(h.During(f), []*report.Step{h.Trigger(f), h.Repair(f)}) {
			if step != nil {
				times = append(times, step.Time)
			}
		}
	}
	first, last = s.Clip(slices.MinFunc(times, time.Time.Compare), slices.MaxFunc(times, time.Time.Compare))
	return report.Window{Since: first, Until: last}
}

func describeEntry(e *timeline.Entry) string {
	const mostRepeats = 4
	switch e.Type {
	case timeline.WriteEntry:
		return e.Writer.Name() + " " + e.Deed() + "."
	case timeline.UnattributedEntry:
		return "The object had changed by this time, in writes that the log does not show."
	}
	text := fmt.Sprintf("A run of %s began, and lasted %s.",
		words.Count(e.Fold.Requests, "request"), words.Period(max(0, e.Fold.Last.Sub(e.Time))))
	repeats, _ := present.First(e.Fold.Repeats, mostRepeats)
	for _, r := range repeats {
		text += fmt.Sprintf(" %s %s (%s).", r.Writer.Name(), r.Deed(), words.Count(r.Times, "time"))
	}
	return text
}

// Write is one that matters to an incident.
type Write struct {
	// Title says why it matters, What is a sentence without its full stop, and Who spells its writer out.
	Title, When, What, Who, AuditID string
	Time                            time.Time
}

func (s *Story) startAndEnd(f *finding.Finding) (start, end *Write) {
	title := "The write that started it"
	if present.CountsCalls(f) {
		title = "The last change before it"
	} else if present.IsGuess(f) {
		title = "Likely the write that started it"
	}
	h := s.HistoryOf(f)
	return s.describeWrite(title, h.Trigger(f)), s.describeWrite("The write that ended it", h.Repair(f))
}

// describeWrite returns nil for no step.
func (s *Story) describeWrite(title string, step *report.Step) *Write {
	if step == nil {
		return nil
	}
	return &Write{
		Title: title, Time: step.Time, When: present.Stamp(step.Time, s.Zone), AuditID: step.AuditID,
		What: step.Author.Name() + " " + timeline.DeedOf(step), Who: present.Identity(step.Writer, ""),
	}
}
