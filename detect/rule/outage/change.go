package outage

import (
	"cmp"
	"slices"
	"time"

	"github.com/tussle/tussle/detect/engine"
	"github.com/tussle/tussle/detect/episode"
	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/fix"
	"github.com/tussle/tussle/detect/recent"
)

// An outage's cause can change, as when a backend comes back with another certificate, or a namesake fails next.

const maxRemedies = 8

// errorRun is the latest errors that were alike.
type errorRun struct {
	Trait   string       `json:"trait"`
	Address fact.Address `json:"address,omitzero"`
	Count   int          `json:"count"`
	// Lasting is the trait of the last run that was long enough for a lockout, and Remedies what each has called for.
	Lasting  string   `json:"lasting,omitempty"`
	Remedies []remedy `json:"remedies,omitempty"`
}

// remedy is what decides a lockout's command.
type remedy struct {
	Address fact.Address `json:"address,omitzero"`
	Fault   fix.Fault    `json:"fault"`
}

// trait is the failure that advice and commands are for.
func (o *outage) trait() string { return cmp.Or(o.Errors.Lasting, o.Failures.Top()) }

// dependsOnObject reports a fault of the one webhook, which some objects meet and others do not.
func (o *outage) dependsOnObject() bool { return o.trait() == BadCondition || o.trait() == BadPatch }

// followCause keeps a lockout's advice and command up to date, and tells people again if they need another command.
func (r *rule) followCause(c *engine.Cluster, e *episode.Episode, f *fact.Fact) {
	o, run, diagnosis := outageOf(e), &outageOf(e).Errors, Diagnose(f.Call, nil, f.At)
	if trait := diagnosis.Traits[0]; trait != run.Trait || o.Backend.Address != run.Address {
		*run = errorRun{Trait: trait, Address: o.Backend.Address, Lasting: run.Lasting, Remedies: run.Remedies}
	}
	run.Count++
	if e.HasFired() && o.hasLostConfiguration(c, f.At) {
		o.Object = f.Call.Object
		o.findBackend(c, e.Subject.Name)
	}
	if run.Count != r.settings[finding.Lockout].Requests {
		return
	}
	// A Service that is back must not have its webhooks deleted as left over.
	if run.Lasting == NoService && run.Trait != NoService {
		o.Traits = slices.DeleteFunc(o.Traits, func(known string) bool { return known == NoService })
	}
	run.Lasting = run.Trait
	next, earlier := remedy{run.Address, diagnosis.Fault}, run.Remedies
	if !e.HasFired() {
		run.Remedies = []remedy{next}
		return
	}
	isNext := func(other remedy) bool { return other == next }
	run.Remedies = recent.Append(slices.DeleteFunc(slices.Clone(earlier), isNext), next, maxRemedies)
	if len(earlier) > 0 && next.isElsewhere(earlier[len(earlier)-1]) {
		o.Object = f.Call.Object
		o.cause = cause{}
		e.Writers = nil
		r.investigate(c, e)
	} else if _, webhook := findWebhook(c, o.Object, e.Subject.Name); webhook != nil {
		o.readCABundle(webhook, f.At)
	}
	if len(earlier) > 0 && !slices.ContainsFunc(earlier, next.isCoveredBy) {
		c.Widen(e)
	}
}

// isElsewhere allows for the errors that name no backend.
func (r remedy) isElsewhere(other remedy) bool {
	return r.Address != other.Address && r.Address != fact.Address{} && other.Address != fact.Address{}
}

// isCoveredBy reports whether the command for an earlier remedy still works, as one that turns a webhook off does.
func (r remedy) isCoveredBy(earlier remedy) bool {
	turnsOff := earlier.Fault == fix.Hang || earlier.Fault == fix.BadPatch
	return !r.isElsewhere(earlier) && (turnsOff || r.Fault == earlier.Fault || r.Fault == fix.LeftOver)
}

// hasLostConfiguration reports whether calls still fail after one of the backend's configurations was deleted.
func (o *outage) hasLostConfiguration(c *engine.Cluster, at time.Time) bool {
	return slices.ContainsFunc(o.Backend.Webhooks, func(w fix.Webhook) bool {
		h := c.Histories.Find(w.Object)
		return h != nil && h.Deleted() && len(h.Log) > 0 && at.Sub(h.Log[len(h.Log)-1].At) > takesEffect
	})
}
