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
	TriggerID    string `json:"triggerID,omitempty"`
	TriggerField *Field `json:"triggerField,omitempty"`
}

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
	d.hear(e, fact.evidence())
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
