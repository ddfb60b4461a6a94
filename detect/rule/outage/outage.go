// Package outage finds webhooks whose calls fail. In a lockout that rejects requests, and in a bypass it lets
// them through. The failures are in the log, in the apiserver's metrics or in Events, or follow from a Service
// that the API shows to be down. It also finds webhooks that are slow.
package outage

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tussle/tussle/detect/admission"
	"github.com/tussle/tussle/detect/engine"
	"github.com/tussle/tussle/detect/episode"
	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/fix"
	"github.com/tussle/tussle/detect/incident"
	"github.com/tussle/tussle/detect/recent"
	"github.com/tussle/tussle/internal/words"
)

const (
	maxCallKeys = 4096
	maxClasses  = 1024
	// Past maxNamespaces, an outage is taken to be in all.
	maxNamespaces = 1000
)

// NewRule returns the rule for one cluster.
func NewRule(lockout, bypass Settings) engine.Rule {
	return &rule{
		settings:          map[finding.Kind]*Settings{finding.Lockout: &lockout, finding.Bypass: &bypass},
		Seen:              recent.New[uint64, struct{}](maxCallKeys),
		backendNamespaces: recent.New[string, struct{}](maxClasses),
		survey:            &fact.Survey{},
		answered:          recent.New[string, time.Time](maxClasses),
		Passed:            recent.New[fact.Class, time.Time](maxClasses),
	}
}

func (*rule) Kinds() []finding.Kind { return []finding.Kind{finding.Lockout, finding.Bypass} }

func (*rule) NewDetail() episode.Detail { return &outage{} }

type rule struct {
	settings map[finding.Kind]*Settings
	// Seen has the keys of the latest failed calls.
	Seen recent.Map[uint64, struct{}] `json:"seen"`
	// SeesPasses is unset for a log that has only failures, where a long gap may hide any number of passes.
	SeesPasses bool `json:"seesPasses,omitempty"`
	// Passed has, for each class, its first pass after Reconfigured: the latest change that could break calls.
	Passed       recent.Map[fact.Class, time.Time] `json:"passed"`
	Reconfigured time.Time                         `json:"reconfigured,omitzero"`
	Deletions    []deletion                        `json:"deletions,omitempty"`
	// Timeouts has the latest requests that timed out behind no known webhook, and Unplaced counts all such.
	Timeouts []timeout `json:"timeouts,omitempty"`
	Unplaced int       `json:"unplaced,omitempty"`
	// EtcdFailed is when a request last failed in storage, which accounts for timeouts better than a webhook does.
	EtcdFailed time.Time `json:"etcdFailed,omitzero"`
	// Rejected and Unchecked count, by webhook, the failed calls that belong to no finding.
	Rejected  words.Tally `json:"rejected,omitempty"`
	Unchecked words.Tally `json:"unchecked,omitempty"`
	// Down has the webhooks whose backends the latest survey found down, and survey is that one.
	Down   []downSince `json:"down,omitempty"`
	survey *fact.Survey
	// Failing has the webhooks of which metrics have counted failures. Those have been read since countingSince,
	// and answered has when they last showed a webhook to answer.
	Failing       []*failing `json:"failing,omitempty"`
	countingSince time.Time
	answered      recent.Map[string, time.Time]
	// backendNamespaces has those of the backends that have lately failed.
	backendNamespaces recent.Map[string, struct{}]
}

type outage struct {
	Object   finding.Object `json:"object,omitzero"`
	Requests int            `json:"requests"`
	// Failures counts the traits of callFailures, and Message is the latest error.
	Failures words.Tally `json:"failures,omitempty"`
	Message  string      `json:"message,omitempty"`
	Errors   errorRun    `json:"errors,omitzero"`
	Victims  words.Tally `json:"victims"`
	Users    words.Tally `json:"users"`
	// Along has the webhooks that failed open for the same requests.
	Along   []string    `json:"along,omitempty"`
	Backend fix.Backend `json:"servedBy,omitzero"`
	Traffic Traffic     `json:"traffic,omitzero"`
	// Annotated says that the log shows which requests call the webhook, as it does for a mutating one.
	Annotated bool `json:"annotated,omitempty"`
	// Intermittent says that like requests passed in between.
	Intermittent bool `json:"intermittent,omitempty"`
	// Only is set where one class keeps failing while the webhook passes others.
	Only fact.Class `json:"only,omitzero"`
	// OnlyAt has the apiservers at which every call fails while their peers pass requests.
	OnlyAt []fact.Origin `json:"onlyAt,omitempty"`
	// Deadlock has the other lockouts, where each rejects the Pods of the next.
	Deadlock []fix.Blocked `json:"deadlock,omitempty"`
	// Namespaces has those of the requests, in order.
	Namespaces []string `json:"namespaces,omitempty"`
	// Recovering is the first like pass since the last failure that mattered.
	Recovering time.Time `json:"recovering,omitzero"`
	Repair     repair    `json:"repair,omitzero"`
	// FailsOpen says that the webhook of a lockout has failed open since.
	FailsOpen  bool   `json:"failsOpen,omitempty"`
	Resolution string `json:"-"`
	victims
	cause
	surveyed
	counted
}

// victims says which of a cluster's needs were hit.
type victims struct {
	Nodes  bool `json:"nodes,omitempty"`
	Leases bool `json:"leases,omitempty"`
	System bool `json:"system,omitempty"`
	// OwnNamespace says that requests in the backend's namespace failed, and OwnPods that new Pods were among them.
	OwnNamespace bool `json:"ownNamespace,omitempty"`
	OwnPods      bool `json:"ownPods,omitempty"`
}

func (v *victims) add(class fact.Class, backend fact.Address) {
	own := class.Namespace != "" && class.Namespace == backend.Namespace
	v.Nodes = v.Nodes || class.Group == "" && (class.Resource == "nodes" || class.Resource == "nodes/status")
	v.Leases = v.Leases || class.Resource == "leases"
	v.System = v.System || class.Namespace == admission.SystemNamespace
	v.OwnNamespace = v.OwnNamespace || own
	v.OwnPods = v.OwnPods || own && class.Resource == "pods" && class.Operation == "CREATE"
}

// outages returns the open lockouts and bypasses, which alone have no object in their subjects.
func outages(c *engine.Cluster) []*episode.Episode { return c.OnNoObject() }

func outageOf(e *episode.Episode) *outage { return e.Detail.(*outage) }

// OnFact leaves out what is doubted: failures and passes count for nothing without their times.
func (r *rule) OnFact(c *engine.Cluster, f *fact.Fact) bool {
	switch {
	case f.Backend != nil:
		return r.onBackendChange(f)
	case c.Doubting:
		return false
	case f.Survey != nil:
		return r.onSurvey(c, f)
	case f.EtcdFailed:
		r.EtcdFailed = fact.Later(r.EtcdFailed, f.At)
		return true
	case f.Pass != nil:
		return r.onPass(c, f)
	case f.Call == nil || wasAbandoned(f.Call) || r.Seen.Contains(f.Key):
		return false
	}
	r.Seen.Add(f.Key, struct{}{})
	if f.Call.Condition != "" {
		f = withConditionsWebhook(c, f)
	}
	if f.Call.Webhook == "" {
		r.onTimeout(c, f)
		return true
	}
	if f.Call.Open {
		passOutages(c, finding.Lockout, f.At, fact.PassOf(f.Key, f.Call.Class, f.Call.Origin, f.Call.Called))
		if e := c.OpenAt(episode.Subject{Kind: finding.Lockout, Name: f.Call.Webhook}, f.At); e != nil && f.At.After(e.Last) {
			outageOf(e).FailsOpen = true
		}
	} else if failureOf(f.Call).hangs() {
		r.placeTimeouts(c, f.Call)
	}
	r.onFailure(c, f)
	return true
}

func (r *rule) blips(kind finding.Kind) *words.Tally {
	if kind == finding.Bypass {
		return &r.Unchecked
	}
	return &r.Rejected
}

func (r *rule) onFailure(c *engine.Cluster, f *fact.Fact) {
	about := episode.Subject{Kind: finding.Lockout, Name: f.Call.Webhook}
	if f.Call.Open {
		about.Kind = finding.Bypass
	}
	settings := r.settings[about.Kind]
	e := c.Current(about, f.At)
	if !f.At.After(c.ResolvedUntil(about)) || e != nil && e.HasFired() && e.First.Sub(f.At) > settings.MaxGap {
		c.Unseen.TooLate++
		return
	}
	if e != nil && !e.HasFired() && r.isOver(c, e, f) {
		c.End(e, f.At)
		e = nil
	}
	if e == nil {
		e = c.Begin(about, begun(about.Kind), finding.Metadata, f.Evidence, &outage{})
	}
	o := outageOf(e)
	// The failures before this one may have been a blip of a namesake.
	if !e.HasFired() && f.Call.Object.Name != "" {
		o.Object = f.Call.Object
	}
	o.add(f)
	if !f.Call.Open {
		r.followCause(c, e, f)
	}
	r.backendNamespaces.Add(o.Backend.Address.Namespace, struct{}{})
	isNewClass := o.Traffic.Of(f.Call.Class) == nil
	failure := Failure{At: f.At, Class: f.Call.Class, Origin: f.Call.Origin, OfProgram: isProgramsRequest(f)}
	if f.Call.Class.Operation == "" && o.converts() {
		o.Traffic.Fail(failure, longestReadRetry, longestReadRetry)
	} else {
		o.Traffic.Fail(failure, settings.MaxGap, r.longestRetry(c, e))
	}
	o.noteLoneOrigin(f.Call.Origin, settings)
	if e.HasFired() && isNewClass && !o.converts() {
		o.findExemptions(c, e, nil)
		r.findDeadlock(c, e)
	}
	if e.HasFired() && r.isStray(c, e, f) {
		return
	}
	o.FailsOpen = false
	c.AddEvidence(e, f.Evidence)
	if !e.HasFired() {
		r.blips(about.Kind).Add(about.Name, 1)
	}
	if !e.HasFired() && r.isMoreThanBlip(c, e, f) {
		r.fire(c, e, f.At)
	}
	if e.HasFired() {
		c.Raise(e, r.rateCall(e, f.Call))
	}
	r.schedule(c, e)
}

// noteLoneOrigin looks for an apiserver whose calls have all failed for long enough, while others' passed.
func (o *outage) noteLoneOrigin(origin fact.Origin, settings *Settings) {
	run := o.Traffic.At(origin)
	if !run.Reaches(settings.Requests, settings.For) || !run.Alone || slices.Contains(o.OnlyAt, origin) {
		return
	}
	o.OnlyAt = recent.Append(o.OnlyAt, origin, maxOrigins)
	o.Intermittent = false
	o.Recovering = time.Time{}
}

// longestRetry is the longest gap between two failures of one class that still makes one outage.
func (r *rule) longestRetry(c *engine.Cluster, e *episode.Episode) time.Duration {
	maxGap := r.settings[e.Subject.Kind].MaxGap
	// A conversion webhook serves reads too, and those that pass are not counted.
	if r.SeesPasses && !outageOf(e).converts() {
		return max(c.Settings.Resolve.Max, maxGap)
	}
	return maxGap
}

// isOver reports whether the failures before this one were a blip, with which it has nothing to do.
// They were after a long pause, or once every class has passed again and too few requests fail to be intermittent.
func (r *rule) isOver(c *engine.Cluster, e *episode.Episode, f *fact.Fact) bool {
	t, maxGap := &outageOf(e).Traffic, r.settings[e.Subject.Kind].MaxGap
	if run := t.Of(f.Call.Class); run != nil && run.Failures > 0 && f.At.After(e.First) {
		return false
	}
	if f.At.Sub(e.Last) > maxGap || e.First.Sub(f.At) > maxGap {
		return true
	}
	if t.At(f.Call.Origin).Reaches(1, 0) {
		return false
	}
	return !t.HasRun() && IsNewSlot(f.At, e.Last) && !failsOneIn(c, e, intermittentOneIn, e.First, f.At)
}

// failsOneIn weighs failures against passes.
func failsOneIn(c *engine.Cluster, e *episode.Episode, n int, from, until time.Time) bool {
	return outageOf(e).Traffic.Between(from, until).FailsOneIn(n) || passesProveLittle(c, e)
}

// passesProveLittle holds where only some objects make calls fail, or where objects have to opt in and the log does
// not show which requests met the webhook.
func passesProveLittle(c *engine.Cluster, e *episode.Episode) bool {
	o := outageOf(e)
	_, webhook := findWebhook(c, o.Object, e.Subject.Name)
	return o.dependsOnObject() || !o.Annotated && webhook != nil && c.Parsed(webhook).IsOptIn()
}

// fire makes a finding of an episode, unless it is one.
func (r *rule) fire(c *engine.Cluster, e *episode.Episode, at time.Time) {
	if e.HasFired() {
		return
	}
	r.blips(e.Subject.Kind).Add(e.Subject.Name, -outageOf(e).Requests)
	r.investigate(c, e)
	r.findDeadlock(c, e)
	c.Fire(e, at)
}

func (o *outage) add(f *fact.Fact) {
	call := f.Call
	o.Requests++
	if o.Object.Name == "" && call.Object.Kind != "" {
		o.Object = call.Object
	}
	o.Annotated = call.Annotated && call.Object == o.Object
	o.Backend.Address = cmp.Or(call.Address, o.Backend.Address)
	if len(o.Along) < episode.MaxFields {
		o.Along = words.AppendNew(o.Along, call.Along...)
	}
	if !call.Open {
		o.Failures.Add(failureOf(call).trait, 1)
		o.Message = cmp.Or(call.Reply, call.Message)
	}
	victim := call.Verb + " " + call.Class.Resource
	if call.Class.Namespace != "" {
		victim += " in " + call.Class.Namespace
	}
	o.Victims.Add(victim, 1)
	o.victims.add(call.Class, o.Backend.Address)
	o.addNamespace(call.Class.Namespace)
	if call.Class.Resource == "pods" && f.Who.User == daemonSetController {
		o.addDaemonSetIn(call.Class.Namespace)
	}
	// A cluster has many nodes, and one problem.
	if strings.HasPrefix(f.Who.User, "system:node:") {
		o.Users.Add("kubelets", 1)
	} else {
		o.Users.Add(f.Who.User, 1)
	}
}

func (o *outage) addNamespace(name string) {
	if len(o.Namespaces) >= maxNamespaces {
		name = finding.AllNamespaces
	}
	if at, known := slices.BinarySearch(o.Namespaces, name); !known && name != "" {
		o.Namespaces = slices.Insert(o.Namespaces, at, name)
	}
}

func (o *outage) Cause(e *episode.Episode) incident.Cause {
	return incident.Cause{
		Object: o.Object, Backend: o.Backend.Address, Webhooks: append([]string{e.Subject.Name}, o.Along...),
		BrokenTLS: o.Failures.Of(BadTLS) > 0, Deadlock: fix.FirstOf(e.Subject.Name, o.Deadlock),
		BrokenTunnel: o.Failures.Top() == NoTunnel,
	}
}
