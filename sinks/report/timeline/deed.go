package timeline

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/history"
	"github.com/tussle/tussle/internal/words"
	"github.com/tussle/tussle/sinks/report"
)

const changedTheObject = "changed the object"

// briefDeed finishes a sentence that begins with a writer, and leaves the fields to a diff.
func (a Action) briefDeed(changes []finding.FieldChange) string {
	reason := ""
	if a.Refusal != "" {
		reason = ", for " + a.Refusal
	}
	switch {
	case a.Outcome == history.Unattributed:
		return changedTheObject + ", in writes that the log does not show"
	case a.Outcome == history.NoOp:
		return "wrote the object, and changed nothing"
	case a.Outcome == history.Conflict:
		return "was refused with a 409 conflict" + reason
	case a.Outcome == history.Failed:
		return strings.TrimSpace(fmt.Sprintf("was refused with a %d%s", a.Code, cmp.Or(reason, " "+http.StatusText(a.Code))))
	case len(changes) == 0 && a.Outcome != history.Changed:
		return "wrote the object, and the log does not show what changed"
	case len(changes) > 0 && changes[0].Creates():
		return "created the object"
	case len(changes) > 0 && changes[0].Deletes():
		return "deleted the object"
	}
	return changedTheObject
}

// deed also names the first few fields.
func (a Action) deed(changes []finding.FieldChange) string {
	const mostPlaces = 3
	if brief := a.briefDeed(changes); brief != changedTheObject || len(changes) == 0 {
		return brief
	}
	return "changed " + words.List(places(changes), mostPlaces)
}

// Deed says what the entry's writer did.
func (e *Entry) Deed() string { return e.deed(e.Changes) }

// DeedOf says what a step's writer did.
func DeedOf(s *report.Step) string { return actionOf(s).deed(s.Changes) }

// Deed says what the writer did each time.
func (r *Repeat) Deed() string { return r.deed(r.changes()) }

func (r *Repeat) changes() (changes []finding.FieldChange) {
	for _, flip := range r.Flips {
		changes = append(changes, flip.change)
		for _, webhook := range flip.Webhooks {
			changes = append(changes, finding.FieldChange{Webhook: webhook, Name: flip.change.Name})
		}
	}
	return changes
}
