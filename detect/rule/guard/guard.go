// Package guard finds a webhook or an admission policy that someone other than its owner has made guard less.
// The finding ends when the guard is back, or its owner decides on it.
package guard

import (
	"cmp"
	"slices"
	"time"

	"github.com/tussle/tussle/detect/admission"
	"github.com/tussle/tussle/detect/engine"
	"github.com/tussle/tussle/detect/episode"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/history"
	"github.com/tussle/tussle/detect/incident"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/internal/words"
)

// NewRule returns the rule for one cluster.
func NewRule(settings Settings) engine.Rule { return &rule{settings: settings} }

type rule struct {
	settings Settings
	// standings has those of the latest two writes, which in a fight are those of the next two.
	standings [2]standing
}

func (*rule) Kinds() []finding.Kind { return []finding.Kind{finding.Weakened} }

func (*rule) NewDetail() episode.Detail { return &weakened{} }

// weakened is what one object has lost.
type weakened struct {
	Losses Losses `json:"losses"`
	// Back says that all is restored, which has to last Until. Losses then has the last that were.
	Back       bool      `json:"back,omitempty"`
	Until      time.Time `json:"until,omitzero"`
	Resolution string    `json:"resolution,omitempty"`
	Repair
	// Webhooks names all of the object's, for the outages that they may be in.
	Webhooks []string `json:"webhooks,omitempty"`
}

func weakeningOf(ref finding.Object) episode.Subject {
	return episode.Subject{Kind: finding.Weakened, Object: ref}
}

func (r *rule) OnWrite(c *engine.Cluster, step *history.Step) {
	h := step.History
	if !admission.HasGuards(h.Schema) || !step.TellsOfChange() || step.Write.Subresource != "" {
		return
	}
	about := weakeningOf(h.Object)
	e := c.Current(about, step.At)
	if !step.At.After(c.ResolvedUntil(about)) || e != nil && !step.IsNew && !step.At.After(e.Last) {
		return
	}
	role := r.roleOf(step, e)
	var earlier Losses
	if e != nil {
		earlier = e.Detail.(*weakened).outstanding()
		reviewLosses(c, e, step, role)
	}
	losses := slices.DeleteFunc(lossesBy(c, step, role), func(l Loss) bool { return l.Undoes(earlier, step) })
	switch {
	case len(losses) > 0:
		addLosses(c, step, losses)
	case role == owner || role != trusted && e == nil:
		MaintainersOf(h).Note(step)
	}
}

func (w *weakened) outstanding() Losses {
	if w.Back {
		return nil
	}
	return w.Losses
}

func addLosses(c *engine.Cluster, step *history.Step, losses Losses) {
	about := weakeningOf(step.History.Object)
	e := c.Current(about, step.At)
	if e == nil {
		basis := finding.Bodies
		if step.Before == nil && step.Write.Result == nil {
			basis = finding.Metadata
		}
		e = c.Begin(about, guardsLess, basis, step.Evidence, &weakened{})
	}
	w := e.Detail.(*weakened)
	wasBack := w.Back
	if wasBack {
		*w = weakened{}
	}
	grew := false
	for _, l := range losses {
		l.By = *step.Who
		// An earlier loss has the value to go back to.
		if !slices.ContainsFunc(w.Losses, l.IsAbout) && len(w.Losses) < episode.MaxFields {
			w.Losses = append(w.Losses, l)
			grew = true
		}
	}
	w.look(step.History, step.Before, step.After())
	if !step.Write.Deletes() || step.Who.UsesKubectl() {
		e.Rating = guardsLess
	}
	// Another writer, or more from the same, is news. The rounds of a fight are not.
	isNews := grew && !wasBack && e.CausedBy == "" && !e.Explained
	e.AddParty(step.Who)
	e.Count(step.Entry)
	c.AddEvidence(e, step.Evidence)
	switch {
	case !e.HasFired():
		e.Explained = !step.Who.UsesKubectl()
		c.Fire(e, step.At)
	case isNews:
		c.Widen(e)
	}
	scheduleWeakening(c, e, step.At)
}

// look notes how the object stands after a write.
func (w *weakened) look(h *history.History, before, after *object.State) {
	w.Repair = w.Losses.Update(h, after)
	names := words.AppendNew(before.WebhookNames(), after.WebhookNames()...)
	w.Webhooks = names[:min(len(names), episode.MaxFields)]
}

func (w *weakened) Cause(e *episode.Episode) incident.Cause {
	cause := incident.Cause{Object: e.Subject.Object, Webhooks: w.Webhooks}
	for _, l := range w.Losses {
		field := object.FieldID{Webhook: l.Webhook, Name: l.Member}
		if l.Member == admission.Address || l.Member == Exposure {
			field.Name = object.URL
		}
		cause.Fields = append(cause.Fields, field)
		cause.Sort = cmp.Or(cause.Sort, l.Member)
	}
	return cause
}

func (w *weakened) exposesOnly() bool {
	return !slices.ContainsFunc(w.Losses, func(l Loss) bool { return l.Member != Exposure })
}
