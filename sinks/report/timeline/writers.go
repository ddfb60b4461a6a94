package timeline

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/history"
	"github.com/tussle/tussle/sinks/present"
	"github.com/tussle/tussle/sinks/report"
)

// Writers says who writes one object, and who set each field last.
type Writers struct {
	report.Subject
	// Writers has the busiest first.
	Writers []*WriterCounts `json:"writers"`
	// Fields has those that changed since the last create or delete, which is the field "existence".
	Fields []Blame `json:"fields"`
	// Owners is set in place of those two where the input has the object, but no write to it.
	Owners     []report.Owner `json:"owners,omitempty"`
	BlindSpots []string       `json:"blindSpots"`
}

// WriterCounts counts one writer's writes. Writes, the successful ones, is the sum of Changes, NoOps and Unknown.
type WriterCounts struct {
	*report.Author
	Writes    int       `json:"writes"`
	Changes   int       `json:"changes"`
	NoOps     int       `json:"noOps"`
	Unknown   int       `json:"unknown"`
	Conflicts int       `json:"conflicts"`
	Failures  int       `json:"failures"`
	First     time.Time `json:"first"`
	Last      time.Time `json:"last"`
	// Fields has the paths that it changed.
	Fields []string `json:"fields"`

	changed []finding.FieldChange
}

// Blame is the last known change of a field.
type Blame struct {
	Path  string `json:"path"`
	Value string `json:"value"`
	// Writer is nil where the log lacks the write. Time is then when the change came to light.
	Writer  *report.Author `json:"writer,omitempty"`
	Time    time.Time      `json:"time"`
	AuditID string         `json:"auditID,omitempty"`
	// Stale says that a later write without a body may have changed the field again.
	Stale bool `json:"stale,omitempty"`

	change finding.FieldChange
}

// WritersOf returns the Writers of each history with a write in the window. Blame also draws on earlier writes.
func WritersOf(histories []*report.History, window report.Window) []Writers {
	var all []Writers
	for _, h := range histories {
		if steps := (Filter{Window: window}).steps(h); len(steps) > 0 {
			all = append(all, Writers{
				Subject: h.Subject, Writers: countByAuthor(steps), BlindSpots: blindSpots(steps),
				Fields: blame(Filter{Window: report.Window{Until: window.Until}}.steps(h)),
			})
		}
	}
	return all
}

func countByAuthor(steps []*report.Step) []*WriterCounts {
	all := []*WriterCounts{}
	for _, own := range present.Group(steps, func(s *report.Step) *report.Author { return s.Author }) {
		if own[0].Author != nil {
			all = append(all, count(own))
		}
	}
	slices.SortStableFunc(all, func(a, b *WriterCounts) int { return b.Writes - a.Writes })
	return all
}

// count sums up the steps of one author.
func count(steps []*report.Step) *WriterCounts {
	c := &WriterCounts{Author: steps[0].Author, First: steps[0].Time, Fields: []string{}}
	outcomes, changed := map[history.Outcome]int{}, map[string]finding.FieldChange{}
	for _, s := range steps {
		outcomes[s.Outcome] += s.Times()
		c.Last = fact.Later(c.Last, s.Time)
		for _, change := range s.Changes {
			if change.SetBy.Manager == "" {
				changed[change.Path] = change
			}
		}
	}
	c.Changes = outcomes[history.Changed]
	c.NoOps = outcomes[history.NoOp]
	c.Unknown = outcomes[history.Accepted]
	c.Conflicts = outcomes[history.Conflict]
	c.Failures = outcomes[history.Failed]
	c.Writes = c.Changes + c.NoOps + c.Unknown
	for _, path := range slices.Sorted(maps.Keys(changed)) {
		c.Fields = append(c.Fields, path)
		c.changed = append(c.changed, changed[path])
	}
	return c
}

func blame(steps []*report.Step) []Blame {
	// A later body would have revealed any change, so only the last write that may have made one matters.
	var stale bool
	blames, gone := []Blame{}, map[string]bool{}
	for _, s := range slices.Backward(steps) {
		if s.Succeeded() && (s.MayChange() || s.HasBody) {
			stale = s.Outcome == history.Accepted && !s.HasBody
			break
		}
	}
	seen := map[string]bool{}
	for _, s := range slices.Backward(steps) {
		for _, change := range s.Changes {
			if !seen[change.Path] && !gone[change.Webhook] {
				seen[change.Path] = true
				blames = append(blames, Blame{
					Path: change.Path, Value: change.After, change: change,
					Writer: authorOf(s, change), Time: s.Time, AuditID: s.AuditID, Stale: stale,
				})
			}
			// Whoever adds or removes a webhook sets all of its fields.
			if change.Webhook != "" && change.Name == finding.Existence {
				gone[change.Webhook] = true
			}
		}
		if s.Creates() || s.Deletes() {
			break
		}
	}
	slices.SortFunc(blames, func(a, b Blame) int {
		return cmp.Or(cmp.Compare(a.change.Subject(), b.change.Subject()), cmp.Compare(a.Path, b.Path))
	})
	return blames
}

// authorOf is the write's, unless a webhook made the change within the request.
func authorOf(s *report.Step, change finding.FieldChange) *report.Author {
	if change.SetBy.Manager == "" {
		return s.Author
	}
	return &report.Author{Writer: change.SetBy, Label: change.SetBy.Manager}
}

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
