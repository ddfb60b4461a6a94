// Package report holds what a command has found. The packages below it each show that in one form.
package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
)

// SchemaVersion is that of all JSON output.
const SchemaVersion = 1

// Report is the result of scan and check. Its JSON is a contract.
type Report struct {
	SchemaVersion int               `json:"schemaVersion"`
	Summary       Summary           `json:"summary"`
	Findings      []finding.Finding `json:"findings"`
	Waived        []Waived          `json:"waived,omitempty"`
}

// Summary says what was read and what could not be seen.
type Summary struct {
	Events     int64 `json:"events"`
	Unreadable int64 `json:"unreadable"`
	// Versions counts those of objects, from a watch of the API, and Changes the writes that they show.
	Versions int64 `json:"versions,omitempty"`
	Changes  int   `json:"changes,omitempty"`
	// Cut counts events that a platform cut short, and Bodiless successful writes to configurations that show no result.
	Cut          int64 `json:"cut"`
	Bodiless     int   `json:"bodiless"`
	OtherRecords int64 `json:"otherRecords"`
	OtherFiles   int64 `json:"otherFiles"`
	Files        int64 `json:"files"`
	Bytes        int64 `json:"bytes"`
	// Writes counts successful writes to webhook configurations, and Configurations those that were written or given.
	Writes         int       `json:"writes"`
	Configurations int       `json:"configurations"`
	From           time.Time `json:"from,omitzero"`
	To             time.Time `json:"to,omitzero"`
	Clusters       []string  `json:"clusters"`
	Problems       []Problem `json:"problems"`
	BlindSpots     []string  `json:"blindSpots"`
	// Missing has those of the BlindSpots that say which stretches of the input are not there.
	Missing []string `json:"-"`
	// Resources has the types that were judged, and Scope says so in words.
	Resources []string `json:"resources,omitempty"`
	Scope     string   `json:"scope,omitempty"`
	// IsHistory says that a stored history was read, so that no events, files or bytes are counted.
	IsHistory bool `json:"history,omitempty"`
	// Until is set where later events were left out. To is still the end of what was read.
	Until time.Time `json:"-"`
	// Empty is a sentence that is set where the input has nothing of what was asked for.
	Empty string `json:"empty,omitempty"`
	// Blips has the failed calls that were too few or too brief to be a finding.
	Blips []finding.Blip `json:"blips,omitempty"`
	// Busiest has the objects that changed most often while "live" watched.
	Busiest []Busy `json:"busiest,omitempty"`
	// Calls has the webhooks that were called meanwhile.
	Calls []WebhookCalls `json:"calls,omitempty"`
}

// IsWatch reports whether only versions of objects were read, and no audit event.
func (s *Summary) IsWatch() bool { return s.Events == 0 && s.Versions > 0 }

// Input is the word for what was read.
func (s *Summary) Input() string {
	if s.IsHistory {
		return "history"
	}
	if s.IsWatch() {
		return "watch"
	}
	return "log"
}

// DefaultScope names the resources that are always judged.
var DefaultScope = []string{"Webhook configurations", "CRDs", "APIServices", "admission policies"}

// Problem is one of the first unreadable records.
type Problem struct {
	Place  string `json:"place"`
	Reason string `json:"reason"`
}

// New returns a report of nothing.
func New() *Report {
	return &Report{
		SchemaVersion: SchemaVersion, Findings: []finding.Finding{},
		Summary: Summary{Clusters: []string{}, Problems: []Problem{}, BlindSpots: []string{}},
	}
}

// Reaches reports whether any finding is at least so severe, or the lockout that calls still failing would become.
func (r *Report) Reaches(severity finding.Severity) bool {
	return slices.ContainsFunc(r.Findings, func(f finding.Finding) bool { return f.Severity >= severity }) ||
		slices.ContainsFunc(r.Summary.Blips, func(b finding.Blip) bool { return b.Severity >= severity })
}

// SayEmpty notes that the input has nothing of what was asked for.
func (s *Summary) SayEmpty(sentence string) {
	s.Empty = cmp.Or(s.Empty, sentence)
	s.BlindSpots = append(s.BlindSpots, sentence)
}

// SayMissing notes that some of the input is not there.
func (s *Summary) SayMissing(sentences ...string) {
	s.Missing = append(s.Missing, sentences...)
	s.BlindSpots = append(s.BlindSpots, sentences...)
}

// Waived is a finding that someone has accepted. It fails no check.
type Waived struct {
	finding.Finding
	Reason string `json:"reason"`
}

// Waive sets aside the findings for which there is a reason.
func (r *Report) Waive(reasonFor func(*finding.Finding) string) {
	r.Findings = slices.DeleteFunc(r.Findings, func(f finding.Finding) bool {
		reason := reasonFor(&f)
		if reason != "" {
			r.Waived = append(r.Waived, Waived{f, reason})
		}
		return reason != ""
	})
}

// Ranking is the result of "writers --top". Its JSON is a contract.
type Ranking struct {
	SchemaVersion int          `json:"schemaVersion"`
	Summary       Summary      `json:"summary"`
	Top           []fact.Usage `json:"top"`
}

// Window is a stretch of time. A zero end is open.
type Window struct {
	Since, Until time.Time
}

// Overlaps reports whether any moment from first to last lies in the window.
func (w Window) Overlaps(first, last time.Time) bool {
	return !last.Before(w.Since) && (w.Until.IsZero() || !first.After(w.Until))
}

// Holds reports whether a finding was open at any moment of the window, with or without evidence there.
func (w Window) Holds(f *finding.Finding) bool {
	return w.Overlaps(f.FirstSeen, cmp.Or(f.ResolvedAt, w.Since)) || w.Overlaps(f.FirstSeen, f.LastSeen)
}

// Owner is one entry of an object's managedFields, with the fields that it holds.
type Owner struct {
	// Manager is empty for the fields that no entry holds.
	Manager     string       `json:"manager,omitempty"`
	Operation   string       `json:"operation,omitempty"`
	Subresource string       `json:"subresource,omitempty"`
	Time        time.Time    `json:"time,omitzero"`
	Fields      []OwnedField `json:"fields"`
}

// OwnedField is a field with its value, as far as that may be shown.
type OwnedField struct {
	Path  string `json:"path"`
	Value string `json:"value"`
	// SharedWith has the other managers that own it.
	SharedWith []string `json:"sharedWith,omitempty"`
}
