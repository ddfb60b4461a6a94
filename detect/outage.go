package detect

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// outage is what a lockout or a bypass has beside the common parts of an episode.
type outage struct {
	Object   Object `json:"object,omitzero"`
	Requests int    `json:"requests"`
	// Failures counts the traits of callFailures, and Message is the latest error.
	Failures counted `json:"failures,omitempty"`
	Message  string  `json:"message,omitempty"`
	Backend  string  `json:"backend,omitempty"`
	Victims  counted `json:"victims"`
	Users    counted `json:"users"`
	// Minutes has the latest minutes with a failure, and Steady says that three were consecutive.
	Minutes []int64 `json:"minutes"`
	Steady  bool    `json:"steady,omitempty"`

	Nodes  bool `json:"nodes,omitempty"`
	Leases bool `json:"leases,omitempty"`
	System bool `json:"system,omitempty"`
	// OwnNamespace says that requests in the backend's namespace were rejected, and OwnPods that Pods were among them.
	OwnNamespace bool `json:"ownNamespace,omitempty"`
	OwnPods      bool `json:"ownPods,omitempty"`

	// Trigger describes the write that came just before the failures, and TriggerField is what it changed.
	Trigger      string `json:"trigger,omitempty"`
	TriggerField *Field `json:"triggerField,omitempty"`
}

// triggerWithin is how long before the first failure a write may be to be named beside it.
const triggerWithin = 10 * time.Minute

func (d *Detector) observeCall(fact *Fact) {
	if d.callKeys.Contains(fact.key) {
		return
	}
	d.callKeys.Add(fact.key, struct{}{})
	call := fact.call
	about, rule := subject{Kind: Lockout, Name: call.webhook}, d.rules.Lockout
	if call.open {
		about.Kind, rule = Bypass, d.rules.Bypass
	}
	e := d.current(about, fact.at)
	if !fact.at.After(d.spentUntil(about)) || e != nil && e.First.Sub(fact.at) > rule.MaxGap {
		d.unseen.TooLate++
		return
	}
	if e == nil {
		e = d.begin(newEpisode(about, Warning, Metadata, fact.evidence()))
		e.Outage = &outage{}
	}
	e.note(fact.evidence())
	e.Outage.add(fact)
	if e.Outage.isCritical() && !call.open {
		d.raise(e, Critical)
	}
	if !e.fired() && e.Outage.Requests >= rule.Requests && e.Last.Sub(e.First) >= rule.For {
		d.investigate(e)
		d.fire(e, fact.at)
	}
	if e.fired() {
		d.schedule(e, e.quietAfter(rule.MaxGap+time.Nanosecond, d.rules.Resolve.Max))
	} else {
		d.schedule(e, e.Last.Add(rule.MaxGap+time.Nanosecond))
	}
}

func (o *outage) add(fact *Fact) {
	call := fact.call
	o.Requests++
	if o.Object.Name == "" && call.object.Kind != "" {
		o.Object = call.object
	}
	if !call.open {
		o.Failures.add(failureOf(call.message).trait)
		o.Message, o.Backend = call.message, cmp.Or(call.backend, o.Backend)
	}
	victim := call.verb + " " + call.resource
	if call.namespace != "" {
		victim += " in " + call.namespace
	}
	o.Victims.add(victim)
	// A cluster has many nodes, and one problem.
	if strings.HasPrefix(fact.who.User, "system:node:") {
		o.Users.add("kubelets")
	} else {
		o.Users.add(fact.who.User)
	}

	own := call.namespace != "" && call.namespace == o.Backend
	o.Nodes = o.Nodes || call.resource == "nodes" && call.verb == verbCreate
	o.Leases = o.Leases || call.resource == "leases"
	o.System = o.System || call.namespace == systemNamespace
	o.OwnNamespace = o.OwnNamespace || own
	o.OwnPods = o.OwnPods || own && call.resource == "pods" && call.verb == verbCreate
	o.noteMinute(fact.at.Unix() / 60)
}

func (o *outage) noteMinute(minute int64) {
	const remembered = 8
	at, known := slices.BinarySearch(o.Minutes, minute)
	if known {
		return
	}
	o.Minutes = slices.Insert(o.Minutes, at, minute)
	for i := 2; i < len(o.Minutes); i++ {
		o.Steady = o.Steady || o.Minutes[i]-o.Minutes[i-2] == 2
	}
	o.Minutes = o.Minutes[max(0, len(o.Minutes)-remembered):]
}

func (o *outage) isCritical() bool {
	return o.Nodes || o.Steady && (o.Leases || o.System || o.OwnNamespace)
}

// investigate looks for the failing webhook's configuration, and in its history for a cause.
func (d *Detector) investigate(e *episode) {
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
	if fight := d.current(fightOver(o.Object), e.Last); fight != nil && fight.Fight.breaksCalls(webhook) {
		e.CausedBy = fight.ID
	}
	for _, write := range slices.Backward(h.log) {
		if lead := e.First.Sub(write.at); lead > triggerWithin || lead >= 0 && e.blame(write, lead) {
			break
		}
	}
}

// breaksCalls reports whether a fight is over how a webhook is reached.
func (f *fight) breaksCalls(webhook string) bool {
	return slices.ContainsFunc(f.Fields, func(c *contested) bool {
		return c.Field.Webhook == webhook && strings.HasPrefix(c.Field.Name, "clientConfig.")
	})
}

// blame names a write that came just before the failures, if it may bear on the webhook.
// Its writer becomes a party only where the change would account for the error.
func (e *episode) blame(write *entry, lead time.Duration) bool {
	o, webhook := e.Outage, e.Subject.Name
	who := write.who.writer().Label(nil)
	opening := period(lead) + " before the first failure, " + who + " (" + write.who.User + ") "
	closing := " (audit ID " + write.auditID + ")."
	switch {
	case write.write.creates():
		o.Trigger = opening + "created the configuration" + closing
		return true
	case write.outcome == Accepted:
		o.Trigger = opening + "wrote the configuration; the log does not show what changed" + closing
		return true
	}
	var culprit *delta
	for i, change := range write.own {
		if change.field.Webhook == webhook && (culprit == nil || o.explainedBy(change.field)) {
			culprit = &write.own[i]
		}
	}
	if culprit == nil {
		return false
	}
	deed := "changed"
	if !culprit.to.isSet() {
		deed = "emptied"
	}
	o.Trigger = opening + deed + " " + culprit.field.phrase(false) + closing
	o.TriggerField = &Field{Path: culprit.field.path(), Values: []Value{
		{Text: culprit.from.String(), Writer: "an earlier write"}, {Text: culprit.to.String(), Writer: who},
	}}
	if o.explainedBy(culprit.field) {
		e.enlist(write.who).Writes++
		e.Basis = Bodies
	}
	return true
}

// explainedBy reports whether a change to a field could cause the errors seen. A bypass shows none.
func (o *outage) explainedBy(field fieldID) bool {
	tls := slices.Contains(o.Failures.names(), "tls")
	if field.Name == caBundleField {
		return tls || len(o.Failures) == 0
	}
	return strings.HasPrefix(field.Name, "clientConfig.")
}
