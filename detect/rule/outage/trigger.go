package outage

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tussle/tussle/detect/engine"
	"github.com/tussle/tussle/detect/episode"
	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/history"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/internal/words"
)

// OnWrite notes changes that could break calls, so that a later pass can clear their writer.
func (r *rule) OnWrite(c *engine.Cluster, step *history.Step) {
	matters := func(d object.Delta) bool { return d.Field.IsAddress() || d.Field.Name == object.FailurePolicy }
	if step.History.Schema.HasWebhooks && slices.ContainsFunc(step.Own, matters) {
		r.Reconfigured = fact.Later(r.Reconfigured, step.At.Add(takesEffect))
		c.Unsaved[r] = true
	}
}

// findTrigger makes a party of whoever made the latest change that would account for the errors. Failing
// that it names a recent write that may bear on the webhook, without blaming its writer.
func (r *rule) findTrigger(e *episode.Episode, h *history.History) {
	o := outageOf(e)
	before := slices.DeleteFunc(slices.Clone(h.Log), func(write *history.Entry) bool { return write.At.After(e.First) })
	slices.Reverse(before)
	var superseded []object.FieldID
	for i, write := range before {
		for _, change := range write.Own {
			if change.Field.Webhook != e.Subject.Name || slices.Contains(superseded, change.Field) {
				continue
			}
			superseded = append(superseded, change.Field)
			replicas := o.readReplicaCAs(change, before[i:])
			if replicas || o.isExplainedBy(e, change) && r.mayBlame(e, write, change) {
				nameTrigger(e, write, &change)
				e.AddParty(write.Who).Writes++
				e.Basis = finding.Bodies
				return
			}
		}
		if write.Outcome == history.Accepted || write.Write.Creates() {
			break
		}
	}
	// Where the Service itself is seen to be down, a write that is merely recent would mislead.
	if o.Fault != "" {
		return
	}
	// These errors come from the other side, or from the way there, whatever caBundle holds.
	clearsCA := slices.Contains([]string{TLSAlert, NoTunnel, TunnelCannotDial, HTTPProxy}, o.Failures.Top())
	for _, write := range before {
		at := slices.IndexFunc(write.Own, func(change object.Delta) bool {
			isCleared := raisesTimeout(change) || clearsCA && change.Field.Name == object.CABundle
			return change.Field.Webhook == e.Subject.Name && !isCleared
		})
		switch {
		case e.First.Sub(write.At) > triggerWithin || r.passedAfter(e, write.At):
		case at >= 0:
			nameTrigger(e, write, &write.Own[at])
		case write.Write.Creates() || write.Outcome == history.Accepted:
			nameTrigger(e, write, nil)
		default:
			continue
		}
		return
	}
}

// isExplainedBy reports whether a change could cause the errors seen. A bypass shows none,
// so there a new CA may as well be a routine rotation.
func (o *outage) isExplainedBy(e *episode.Episode, change object.Delta) bool {
	switch change.Field.Name {
	case object.CABundle:
		return o.Failures.Of(BadTLS) > 0 || len(o.Failures) == 0 && removesCA(change)
	case object.FailurePolicy:
		return e.Subject.Kind == finding.Lockout && change.To.String() == "Fail"
	}
	return change.Field.IsAddress()
}

// mayBlame reports whether no call is known to have passed since a change. Where the log shows no passes,
// the change must be recent, or one that is sure to break the next call.
func (r *rule) mayBlame(e *episode.Episode, write *history.Entry, change object.Delta) bool {
	isRecent := e.First.Sub(write.At) <= triggerWithin
	return !r.passedAfter(e, write.At) && (isRecent || removesCA(change) || r.SeesPasses && change.Field.IsAddress())
}

// passedAfter reports whether a request like those that fail passed between a change and the outage.
func (r *rule) passedAfter(e *episode.Episode, changed time.Time) bool {
	return slices.ContainsFunc(outageOf(e).Traffic.Classes, func(failed ClassRun) bool {
		passed, _ := r.Passed.Peek(failed.Class)
		return passed.After(changed.Add(takesEffect)) && passed.Before(e.First)
	})
}

func raisesTimeout(d object.Delta) bool {
	return d.Field.Name == object.Timeout && d.To.Parsed().Int() > d.From.Parsed().Int()
}

func removesCA(d object.Delta) bool {
	isCA := d.Field.Name == object.CABundle || d.Field.Name == object.ConversionCABundle
	return isCA && isEmptyCA(d.To) && len(d.From.JSON()) > len(d.To.JSON())
}

// readReplicaCAs reports whether the latest CAs came from several replicas of one writer. Calls
// that reach the last of them pass, so a pass clears nobody.
func (o *outage) readReplicaCAs(latest object.Delta, newestFirst []*history.Entry) bool {
	if latest.Field.Name != object.CABundle || o.Failures.Of(BadTLS) == 0 {
		return false
	}
	last := newestFirst[0]
	var replicas []*fact.Actor
	for _, write := range newestFirst {
		if !slices.ContainsFunc(write.Own, func(d object.Delta) bool { return d.Field == latest.Field }) {
			continue
		}
		// One after another, a single replica's restarts look the same, but then no call passes by chance.
		if !write.Who.SameWriter(last.Who) || !o.Intermittent && last.At.Sub(write.At) > triggerWithin {
			break
		}
		if !slices.ContainsFunc(replicas, write.Who.SameReplica) {
			replicas = append(replicas, write.Who)
		}
	}
	if len(replicas) < 2 {
		return false
	}
	var names []string
	for _, replica := range replicas {
		names = append(names, cmp.Or(replica.Pod, replica.Address))
		o.Sources = words.AppendNew(o.Sources, replica.Pod, replica.Address)
	}
	o.Traits = append(o.Traits, "replicas")
	o.Clues = append(o.Clues, fmt.Sprintf(
		"%d replicas of %s each wrote their own CA, so a call fails unless it reaches the one that wrote last. "+
			"They are %s.", len(replicas), last.Who.Label(), words.List(names, 4)))
	return true
}

func nameTrigger(e *episode.Episode, write *history.Entry, change *object.Delta) {
	o, who := outageOf(e), write.Who.Label()
	deed := "wrote the configuration; the log does not show what changed"
	switch {
	case change != nil && change.Field.Name == finding.Existence:
		deed = describeChange(*change)
	case change != nil:
		deed = describeChange(*change)
		o.Changed = &changedField{ID: change.Field, Values: [2]setValue{
			{Text: change.From.String(), Writer: "an earlier write"}, {Text: change.To.String(), Writer: who},
		}}
	case write.Write.Creates():
		deed = "created the configuration"
	}
	o.TriggerID = write.AuditID
	o.Trigger = describeEvent(e, write.Evidence, write.Who, deed)
}

func describeChange(change object.Delta) string {
	switch {
	case change.To == object.Present:
		return "added the webhook"
	case change.Field.Name == object.FailurePolicy:
		return "set failurePolicy to " + change.To.String()
	case !change.To.IsSet():
		return "emptied " + change.Field.Phrase(false)
	}
	return "changed " + change.Field.Phrase(false)
}

func describeEvent(e *episode.Episode, event fact.Evidence, who *fact.Actor, deed string) string {
	if event.Watched {
		return fmt.Sprintf("%s before the outage was seen, %s %s.",
			words.Period(max(0, e.First.Sub(event.At))), who.Label(), deed)
	}
	return fmt.Sprintf("%s before the first failure, %s (%s) %s (audit ID %s).",
		words.Period(max(0, e.First.Sub(event.At))), who.Label(), who.User, deed, event.AuditID)
}
