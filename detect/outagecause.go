package detect

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// triggerWithin is how long before the first failure a write may be to be named beside it.
const triggerWithin = 10 * time.Minute

// investigate looks for the failing webhook's configuration, and in its history for a cause.
func (d *Detector) investigate(e *episode) {
	d.catchUp()
	o, webhook := e.Outage, e.Subject.Name
	if o.Object.Name == "" {
		var holders []Object
		for _, h := range d.histories.Values() {
			if known := h.lastKnown(); known != nil && !h.deleted() && findPart(known.webhooks, webhook) != nil &&
				(o.Object.Kind == "" || o.Object.Kind == h.object.Kind) {
				holders = append(holders, h.object)
			}
		}
		if len(holders) != 1 {
			return
		}
		o.Object = holders[0]
	}
	h, known := d.histories.Peek(o.Object)
	if !known {
		return
	}
	if state := h.lastKnown(); state != nil {
		o.Backend = cmp.Or(o.Backend, findPart(state.webhooks, webhook).backend())
	}
	if fight := d.openAt(fightOver(o.Object), e.Last); fight != nil && fight.Fight.breaksCalls(webhook) {
		e.CausedBy = fight.ID
	}
	before := slices.DeleteFunc(slices.Clone(h.log), func(write *entry) bool { return write.at.After(e.First) })
	slices.Reverse(before)
	if !e.blameCause(before) {
		e.mentionLastWrite(before)
	}
}

// breaksCalls reports whether a fight is over how a webhook is reached.
func (f *fight) breaksCalls(webhook string) bool {
	return slices.ContainsFunc(f.Fields, func(c *contested) bool {
		return c.Field.Webhook == webhook && strings.HasPrefix(c.Field.Name, "clientConfig.")
	})
}

// blameCause makes a party of whoever made the latest change that would account for the errors.
func (e *episode) blameCause(newestFirst []*entry) bool {
	var superseded []fieldID
	for _, write := range newestFirst {
		for _, change := range write.own {
			if change.field.Webhook != e.Subject.Name || slices.Contains(superseded, change.field) {
				continue
			}
			// A missing CA breaks the next call, however long that is in coming.
			if e.Outage.explainedBy(change) && (e.First.Sub(write.at) <= triggerWithin || change.removesCA()) {
				e.nameTrigger(write, &change)
				e.enlist(write.who).Writes++
				e.Basis = Bodies
				return true
			}
			superseded = append(superseded, change.field)
		}
		if write.outcome == Accepted || write.write.creates() {
			break
		}
	}
	return false
}

// mentionLastWrite names a recent write that may bear on the webhook, without blaming its writer.
func (e *episode) mentionLastWrite(newestFirst []*entry) {
	for _, write := range newestFirst {
		at := slices.IndexFunc(write.own, func(change delta) bool { return change.field.Webhook == e.Subject.Name })
		switch {
		case e.First.Sub(write.at) > triggerWithin:
		case at >= 0:
			e.nameTrigger(write, &write.own[at])
		case write.write.creates() || write.outcome == Accepted:
			e.nameTrigger(write, nil)
		default:
			continue
		}
		return
	}
}

func (e *episode) nameTrigger(write *entry, change *delta) {
	who := write.who.writer().Label(nil)
	deed := "wrote the configuration; the log does not show what changed"
	switch {
	case change != nil && change.to.isSet():
		deed = "changed " + change.field.phrase(false)
	case change != nil:
		deed = "emptied " + change.field.phrase(false)
	case write.write.creates():
		deed = "created the configuration"
	}
	e.Outage.TriggerID = write.auditID
	e.Outage.Trigger = period(e.First.Sub(write.at)) + " before the first failure, " + who + " (" + write.who.User + ") " + deed + " (audit ID " + write.auditID + ")."
	if change != nil {
		e.Outage.TriggerField = &Field{Path: change.field.path(), Values: []Value{
			{Text: change.from.String(), Writer: "an earlier write"}, {Text: change.to.String(), Writer: who},
		}}
	}
}

// explainedBy reports whether a change could cause the errors seen. A bypass shows none,
// so there a new CA may as well be a routine rotation.
func (o *outage) explainedBy(change delta) bool {
	if change.field.Name == caBundleField {
		return slices.Contains(o.Failures.names(), "tls") || len(o.Failures) == 0 && change.removesCA()
	}
	return strings.HasPrefix(change.field.Name, "clientConfig.")
}

// removesCA also covers the placeholder of a byte or two that manifests carry.
func (d delta) removesCA() bool {
	return d.field.Name == caBundleField && len(d.to.json()) <= len(`"Cg=="`) && len(d.from.json()) > len(d.to.json())
}
