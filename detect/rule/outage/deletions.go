package outage

import (
	"slices"

	"github.com/tussle/tussle/detect/episode"
	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/recent"
	"github.com/tussle/tussle/internal/words"
)

const maxDeletions = 256

// deletion is a Service, workload or Namespace that is gone, and may have been a webhook's backend.
type deletion struct {
	fact.BackendChange
	Event fact.Evidence `json:"event"`
	Who   fact.Actor    `json:"who"`
}

func (r *rule) onBackendChange(f *fact.Fact) (changed bool) {
	change, before := f.Backend, len(r.Deletions)
	r.Deletions = slices.DeleteFunc(r.Deletions, func(d deletion) bool {
		// Whatever is created in a Namespace shows that it is there.
		same := d.Kind == change.Kind && d.Name == change.Name || d.Kind == fact.NamespaceKind && !change.Deleted
		return same && d.Namespace == change.Namespace && !d.Event.At.After(f.At)
	})
	if change.Deleted {
		r.Deletions = recent.Append(r.Deletions, deletion{*change, f.Evidence, *f.Who}, maxDeletions)
	}
	return change.Deleted || len(r.Deletions) != before
}

// findDeletions names who deleted the backend. They are no party: most often it was an uninstall that left something.
func (r *rule) findDeletions(e *episode.Episode) {
	o := outageOf(e)
	var gone, workload *deletion
	for i := range r.Deletions {
		d := &r.Deletions[i]
		switch {
		case d.Namespace != o.Backend.Address.Namespace || d.Event.At.After(e.Last):
		case d.Kind == fact.NamespaceKind, d.Kind == fact.ServiceKind && d.Name == o.Backend.Address.Service:
			// After a Namespace's deletion, Kubernetes' own controller deletes what was in it.
			if gone == nil {
				gone = d
			}
		case d.Kind != fact.ServiceKind && e.First.Sub(d.Event.At) <= triggerWithin:
			workload = d
		}
	}
	mayLackService := len(o.Failures) == 0 || o.Failures.Of(NoService) > 0
	if gone != nil && (mayLackService || gone.Kind == fact.NamespaceKind) {
		o.Traits = words.AppendNew(o.Traits, NoService)
		o.TriggerID = gone.Event.AuditID
		o.Trigger = describeEvent(e, gone.Event, &gone.Who, "deleted its "+gone.Kind+" "+gone.Name)
		o.Changed = nil
	}
	if workload != nil && (mayLackService || o.Failures.Of(NoEndpoints) > 0) {
		deed := "deleted the " + workload.Kind + " " + workload.Name + " in the backend's namespace"
		o.Clues = append(o.Clues, describeEvent(e, workload.Event, &workload.Who, deed))
	}
}
