package outage

import (
	"cmp"
	"slices"
	"time"

	"github.com/tussle/tussle/detect/engine"
	"github.com/tussle/tussle/detect/episode"
	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/history"
	"github.com/tussle/tussle/detect/object"
)

const mayBeDown = " The backend may still be down."

// repair is the write with which the failures ended. It holds only for the recovery that it was found for.
type repair struct {
	Recovering time.Time `json:"recovering,omitzero"`
	AuditID    string    `json:"auditID,omitempty"`
	Words      string    `json:"words"`
}

// hasCurrentRepair reports whether Repair was worked out for the present recovery, and not for one that was undone.
func (o *outage) hasCurrentRepair() bool { return o.Repair.Recovering.Equal(o.Recovering) }

// OnDue says how an outage ended.
func (o *outage) OnDue(c *engine.Cluster, e *episode.Episode) bool {
	if e.HasFired() {
		o.Repair = findRepair(c, e)
		o.Resolution = cmp.Or(o.Repair.Words, o.surveyedEnd(), o.describeRecovery())
	}
	return false
}

func (o *outage) describeRecovery() string {
	switch {
	case o.Recovering.IsZero():
		return "The failures stopped, but no call to the webhook has been seen to succeed since, so the recovery is not " +
			"confirmed."
	case o.isOnlyCounted():
		return "Its calls no longer fail in this way."
	case o.FailsOpen:
		return "The webhook was relaxed: its calls still fail, and now let requests through unchecked."
	}
	return "The backend recovered: the kind of request that was failing succeeds again."
}

// findRepair returns the zero value if no write came with the end of the failures.
func findRepair(c *engine.Cluster, e *episode.Episode) repair {
	o, name := outageOf(e), e.Subject.Name
	from, until := e.Last.Add(-takesEffect), cmp.Or(o.Recovering, e.Last.Add(recoveredAfter)).Add(takesEffect)
	if o.isOnlyCounted() {
		from = o.FailedAfter
	}
	for _, h := range o.holders(c, name) {
		for _, write := range h.Log {
			// What is flipped in a fight repairs nothing.
			if !write.At.After(from) || !write.At.Before(until) || write.Has(history.CountedInFight) {
				continue
			}
			if words := o.describeRepair(c, name, h, write); words != "" {
				return repair{o.Recovering, write.AuditID, words}
			}
		}
	}
	return repair{}
}

// holders returns the configurations that may hold the webhook. Often the repair is the first write to show it.
func (o *outage) holders(c *engine.Cluster, name string) []*history.History {
	if h, _ := findWebhook(c, o.Object, name); h != nil {
		return []*history.History{h}
	}
	if o.Object.Name != "" {
		return nil
	}
	holders := slices.DeleteFunc(c.Histories.WithWebhooks(), func(h *history.History) bool {
		return h.LastKnown() != nil && h.LastKnown().Webhook(name) == nil
	})
	slices.SortFunc(holders, func(a, b *history.History) int { return finding.CompareObjects(a.Object, b.Object) })
	return holders
}

// describeRepair says what a write did for an outage that ended with it.
func (o *outage) describeRepair(c *engine.Cluster, name string, h *history.History, write *history.Entry) string {
	if o.converts() {
		return describeConversionRepair(write)
	}
	who := write.Who.Label()
	if write.Write.Deletes() {
		return who + " deleted the configuration " + h.Object.Name + "." + mayBeDown
	}
	if write.Outcome == history.Accepted {
		if left := write.Write.Result.Webhook(name); left != nil && c.Parsed(left).IsOff() {
			return "The webhook was relaxed: " + who + " turned it off." + mayBeDown
		}
		return "It ended after " + who + " wrote the configuration " + h.Object.Name +
			"; the log does not show what changed." + mayBeDown
	}
	for _, change := range write.Own {
		switch {
		case change.Field.Webhook != name:
		case change.To == object.Absent:
			return who + " removed the webhook." + mayBeDown
		case change.Field.IsAddress():
			return "Calls succeed again, after " + who + " " + describeChange(change) + "."
		case change.Field.Name == object.FailurePolicy && change.To.String() == "Fail":
			return "It no longer fails open, since " + who + " " + describeChange(change) + "." + mayBeDown
		case write.Write.Schema.IsVital(change.Field):
			return "The webhook was relaxed: " + who + " " + describeChange(change) + "." + mayBeDown
		}
	}
	return ""
}

func (r *rule) schedule(c *engine.Cluster, e *episode.Episode) {
	o := outageOf(e)
	switch {
	case !e.HasFired() && o.Traffic.HasRun():
		c.Schedule(e, e.Last.Add(r.longestRetry(c, e)+time.Nanosecond))
	case !e.HasFired():
		c.Schedule(e, e.Last.Add(window))
	case o.Recovering.IsZero():
		c.Schedule(e, e.QuietAfter(r.settings[e.Subject.Kind].MaxGap+time.Nanosecond, c.Settings.Resolve.Max))
	}
}

func (r *rule) onPass(c *engine.Cluster, f *fact.Fact) (changed bool) {
	passOutages(c, finding.Lockout, f.At, f.Pass)
	passOutages(c, finding.Bypass, f.At, f.Pass)
	// A log of nothing but failures has the refused requests too.
	if f.Pass.IsRefused {
		return false
	}
	changed = !r.SeesPasses
	r.SeesPasses = true
	class := f.Pass.Class
	last, _ := r.Passed.Peek(class)
	if !r.Reconfigured.IsZero() && f.At.After(r.Reconfigured) && !last.After(r.Reconfigured) {
		// With more classes than there is room for, the table turns over for ever, and is not worth storing each time.
		evicted := r.Passed.Add(class, f.At)
		changed = changed || !evicted
	}
	waiting := len(r.Timeouts)
	r.Timeouts = slices.DeleteFunc(r.Timeouts, func(t timeout) bool {
		return t.Call.Class == class && f.At.After(t.At)
	})
	return changed || len(r.Timeouts) != waiting
}

// passOutages tells a kind's open episodes of a request that passed, if it is like those that failed.
func passOutages(c *engine.Cluster, kind finding.Kind, at time.Time, pass *fact.Pass) {
	for _, e := range outages(c) {
		if e.Subject.Kind != kind || !e.IsOpenAt(at) || at.Before(e.First) || !isLike(c, e, pass) {
			continue
		}
		o := outageOf(e)
		isOwn := func(origin fact.Origin) bool { return origin.IsIn(pass) }
		if len(o.OnlyAt) > 0 && !slices.ContainsFunc(o.OnlyAt, isOwn) {
			continue
		}
		o.Traffic.Pass(pass, at)
		due := e.Due
		switch {
		case !e.HasFired() && !o.Traffic.HasRun():
			due = e.Last.Add(window)
		case e.HasFired() && o.Recovering.IsZero() && at.After(e.Last):
			o.Recovering = at
			o.Repair = findRepair(c, e)
			due = at.Add(min(recoveredAfter, c.Settings.Resolve.Min))
		}
		c.Schedule(e, due)
	}
}

// isLike reports whether a request that passed must have met the webhook: its annotations say so, one like it has
// failed, or the rules say so.
func isLike(c *engine.Cluster, e *episode.Episode, pass *fact.Pass) bool {
	o, name, class := outageOf(e), e.Subject.Name, pass.Class
	met := o.Annotated && pass.Met(o.Object.Name, name)
	// An objectSelector or a condition leaves some requests of a class out, and a bad patch may fit most objects.
	isSpared := o.Annotated && pass.Missed(o.Object.Name, name) || o.Intermittent && o.dependsOnObject()
	switch {
	case pass.IsRefused && !pass.IsOverQuota && pass.DeniedBy != name && !met:
		return false
	case isSpared && !o.mayBeRelaxed(c, e):
		return false
	case o.Only != fact.Class{}:
		return class == o.Only
	case met:
		return true
	}
	if o.Traffic.Of(class) != nil {
		return true
	}
	sameResource := func(failed ClassRun) bool {
		return failed.Class.Resource == class.Resource && failed.Class.Group == class.Group
	}
	if !slices.ContainsFunc(o.Traffic.Classes, sameResource) {
		return false
	}
	h, webhook := findWebhook(c, o.Object, e.Subject.Name)
	return webhook != nil && h.Live() != nil && c.Parsed(webhook).SurelyIntercepts(class, c.Namespaces)
}

// mayBeRelaxed reports whether a write since the last failure may have changed which requests meet the webhook.
func (o *outage) mayBeRelaxed(c *engine.Cluster, e *episode.Episode) bool {
	c.CatchUp()
	selects := func(d object.Delta) bool {
		return d.Field == object.Itself || d.Field.Webhook == e.Subject.Name && !d.Field.IsAddress()
	}
	h := c.Histories.Find(o.Object)
	return h != nil && slices.ContainsFunc(h.Log, func(write *history.Entry) bool {
		return write.At.After(e.Last.Add(-takesEffect)) && (write.Outcome == history.Accepted || write.Gap ||
			slices.ContainsFunc(write.Own, selects) || slices.ContainsFunc(write.Revealed, selects))
	})
}

// isStray reports a failure among so many passes that the recovery stands.
func (r *rule) isStray(c *engine.Cluster, e *episode.Episode, f *fact.Fact) bool {
	o, at := outageOf(e), f.At
	if o.Recovering.IsZero() || at.Before(o.Recovering) {
		return false
	}
	// Where one class has failed all along, the others may only have been exempted.
	settings := r.settings[e.Subject.Kind]
	if o.Traffic.Of(f.Call.Class).Reaches(settings.Requests, settings.For) {
		o.Recovering = time.Time{}
		return false
	}
	if o.Traffic.Between(o.Recovering, at).Passes >= strayOneIn && !failsOneIn(c, e, strayOneIn, o.Recovering, at) {
		return true
	}
	// What passed between a repair and its undoing says nothing about the backend.
	wasRepaired := o.Repair.AuditID != "" && o.hasCurrentRepair()
	o.Intermittent = o.Intermittent || !wasRepaired
	o.Recovering = time.Time{}
	return false
}

// Around returns the webhooks that fail closed and have just rejected requests, and
// whether the written object has lost its Service, in which case deleting it is the cure.
func Around(c *engine.Cluster, step *history.Step) (rejecting []string, leftOver bool) {
	for _, e := range outages(c) {
		o := outageOf(e)
		if !e.IsOpenAt(step.At) || step.At.Before(e.First) || step.At.Sub(e.Last) > triggerWithin {
			continue
		}
		if e.Subject.Kind == finding.Lockout && !o.hangs() {
			rejecting = append(rejecting, e.Subject.Name)
		}
		// Without a body, the log cannot say which configuration has the webhook.
		mayBeOwn := o.Object == step.History.Object || step.Before == nil || step.Before.Webhook(e.Subject.Name) != nil
		leftOver = leftOver || mayBeOwn && (o.trait() == NoService || slices.Contains(o.Traits, NoService))
	}
	return rejecting, leftOver
}
