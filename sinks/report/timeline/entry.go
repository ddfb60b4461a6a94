// Package timeline shows objects' pasts: each write, who set each field, and the state at a moment.
package timeline

import (
	"slices"
	"time"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/history"
	"github.com/tussle/tussle/internal/words"
	"github.com/tussle/tussle/sinks/report"
)

// Document is the JSON that timeline and writers print. It is a contract.
type Document[T Timeline | Writers | State] struct {
	SchemaVersion  int            `json:"schemaVersion"`
	Summary        report.Summary `json:"summary"`
	Configurations []T            `json:"configurations"`
}

// NewDocument wraps results for output.
func NewDocument[T Timeline | Writers | State](summary report.Summary, results []T) Document[T] {
	return Document[T]{SchemaVersion: report.SchemaVersion, Summary: summary, Configurations: append([]T{}, results...)}
}

// Timeline is one object's history, oldest first.
type Timeline struct {
	report.Subject
	Entries    []Entry  `json:"entries"`
	BlindSpots []string `json:"blindSpots"`
}

// EntryType says which of an Entry's parts is set.
type EntryType string

// The types of entry. An unattributed one has only its changes.
const (
	WriteEntry        EntryType = "write"
	UnattributedEntry EntryType = "unattributed"
	FoldEntry         EntryType = "fold"
	FindingEntry      EntryType = "finding"
)

// Action is who asked for what, and how that went.
type Action struct {
	Writer  *report.Author  `json:"writer,omitempty"`
	Verb    string          `json:"verb,omitempty"`
	Code    int             `json:"code,omitempty"`
	Outcome history.Outcome `json:"outcome,omitempty"`
	Refusal string          `json:"refusal,omitempty"`
}

func actionOf(s *report.Step) Action { return Action{s.Author, s.Verb, s.Code, s.Outcome, s.Refusal} }

// Entry is one item of a Timeline.
type Entry struct {
	Type EntryType `json:"type"`
	Time time.Time `json:"time"`

	Action
	AuditID string `json:"auditID,omitempty"`
	// SetOff has the ids of the findings that began with this write.
	SetOff  []string              `json:"setOff,omitempty"`
	Changes []finding.FieldChange `json:"changes,omitempty"`

	Fold    *Fold            `json:"fold,omitempty"`
	Finding *finding.Finding `json:"finding,omitempty"`

	step   *report.Step
	setOff []*finding.Finding
}

// Timelines returns the entries that pass a filter, for each history that has any.
func Timelines(histories []*report.History, filter Filter, unfold bool) []Timeline {
	var timelines []Timeline
	for _, h := range histories {
		steps := filter.steps(h)
		t := Timeline{Subject: h.Subject, Entries: []Entry{}, BlindSpots: blindSpots(steps)}
		if filter.Field != "" {
			// Writes of unknown effect do not pass that filter, but may have changed the field.
			t.BlindSpots = blindSpots(Filter{Writer: filter.Writer, Window: filter.Window}.steps(h))
		}
		triggers := triggersOf(h)
		var groups [][]*report.Step
		if unfold {
			groups = apart(steps)
		} else {
			groups = fold(steps, h.Findings, triggers)
		}
		for _, group := range groups {
			t.Entries = append(t.Entries, newEntry(group, triggers))
		}
		t.markFindings(h.Findings, filter)
		if len(t.Entries)+len(t.BlindSpots) > 0 {
			timelines = append(timelines, t)
		}
	}
	return timelines
}

// apart makes a group of each step, but for runs of those of which a history has kept only the count.
func apart(steps []*report.Step) (groups [][]*report.Step) {
	for len(steps) > 0 {
		n := 1
		for n < len(steps) && steps[0].Folded != nil && steps[n].Folded != nil {
			n++
		}
		groups = append(groups, steps[:n])
		steps = steps[n:]
	}
	return groups
}

// triggers has the findings that began with each write. A filter copies steps, so they go by time and audit ID.
type triggers map[history.Write][]*finding.Finding

func triggersOf(h *report.History) triggers {
	all := triggers{}
	for _, f := range h.Findings {
		if s := h.Trigger(f); s != nil {
			all[history.Write{Time: s.Time, AuditID: s.AuditID}] = append(all.of(s), f)
		}
	}
	return all
}

func (t triggers) of(s *report.Step) []*finding.Finding {
	if s.Author == nil || s.Folded != nil {
		return nil
	}
	return t[history.Write{Time: s.Time, AuditID: s.AuditID}]
}

func newEntry(group []*report.Step, triggers triggers) Entry {
	s := group[0]
	switch {
	case len(group) > 1 || s.Folded != nil:
		return Entry{Type: FoldEntry, Time: s.Time, Fold: summarise(group)}
	case s.Outcome == history.Unattributed:
		return Entry{Type: UnattributedEntry, Time: s.Time, Changes: s.Changes, step: s}
	}
	e := Entry{Type: WriteEntry, Time: s.Time, Action: actionOf(s), AuditID: s.AuditID, Changes: s.Changes, step: s}
	e.Writer = replicaOf(s)
	e.setOff = triggers.of(s)
	for _, f := range e.setOff {
		e.SetOff = append(e.SetOff, f.ID)
	}
	return e
}

// markFindings puts each finding after the last entry that is not later than its detection.
func (t *Timeline) markFindings(findings []*finding.Finding, filter Filter) {
	findings = slices.DeleteFunc(slices.Clone(findings), func(f *finding.Finding) bool { return !filter.keepsFinding(f) })
	slices.SortStableFunc(findings, func(a, b *finding.Finding) int { return a.DetectedAt.Compare(b.DetectedAt) })
	unplaced := len(t.Entries)
	t.Entries = append(t.Entries, make([]Entry, len(findings))...)
	for i, f := range slices.Backward(findings) {
		for ; unplaced > 0 && t.Entries[unplaced-1].Time.After(f.DetectedAt); unplaced-- {
			t.Entries[unplaced+i] = t.Entries[unplaced-1]
		}
		t.Entries[unplaced+i] = Entry{Type: FindingEntry, Time: f.DetectedAt, Finding: f}
	}
}

// blindSpots says what the log does not show of some steps.
func blindSpots(steps []*report.Step) []string {
	var unshown, gaps int
	for _, s := range steps {
		if s.Outcome == history.Accepted {
			unshown += s.Times()
		} else if s.Outcome == history.Unattributed && s.Gap {
			gaps += s.Times()
		}
	}
	spots := []string{}
	if unshown > 0 {
		spots = append(spots, "The effect of "+words.Count(unshown, "accepted write")+
			" is unknown: the log lacks the body before or after.")
	}
	if gaps > 0 {
		spots = append(spots, "In "+words.Count(gaps, "place")+
			" the versions show a write that is not in the log. Nobody is blamed for it.")
	}
	return spots
}

// replicaOf is a step's author with the Pod or address that made this write.
func replicaOf(s *report.Step) *report.Author {
	replica := &report.Author{Writer: s.Writer, Label: s.Author.Label}
	replica.Manager = s.Author.Manager
	return replica
}
