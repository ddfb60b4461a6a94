package outage

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tussle/tussle/detect/engine"
	"github.com/tussle/tussle/detect/episode"
	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/fix"
	"github.com/tussle/tussle/detect/history"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/internal/words"
)

const (
	// triggerWithin is how long before the first failure a write may be to be named beside it, for no other reason.
	triggerWithin = 10 * time.Minute
	// takesEffect is how long apiservers may go on calling a webhook as it was before a change.
	takesEffect = time.Second
)

// cause is what the log shows of why an outage began.
type cause struct {
	// Trigger describes the write that came before the failures, and Changed is what it changed.
	Trigger   string        `json:"trigger,omitempty"`
	TriggerID string        `json:"triggerID,omitempty"`
	Changed   *changedField `json:"changed,omitempty"`
	// Clues are further sentences, and Traits select advice.
	Clues  []string `json:"clues,omitempty"`
	Traits []string `json:"traits,omitempty"`
	// Sources has the Pods and addresses of the replicas that each wrote their own CA.
	Sources []string `json:"sources,omitempty"`
	// Exempt has the namespaces that the webhook intercepts although a recovery needs them.
	Exempt []string `json:"exempt,omitempty"`
	// DaemonSetsIn has the namespaces in which it rejected a DaemonSet's Pods.
	DaemonSetsIn []string  `json:"daemonSetsIn,omitempty"`
	Narrowing    Narrowing `json:"narrowing,omitzero"`
}

// changedField has the value before the write, and the one after.
type changedField struct {
	ID     object.FieldID `json:"id"`
	Values [2]setValue    `json:"values"`
}

type setValue struct {
	Text   string `json:"text"`
	Writer string `json:"writer"`
}

// findWebhook returns a webhook as it was last seen, if exactly one configuration fits what is known of it.
func findWebhook(c *engine.Cluster, known finding.Object, name string) (holder *history.History, webhook *object.Part) {
	if known.Name != "" {
		if h := c.Histories.Find(known); h != nil {
			return h, h.LastKnown().Webhook(name)
		}
		return nil, nil
	}
	for _, ref := range c.Holding(name) {
		if cmp.Or(known.Kind, ref.Kind) != ref.Kind {
			continue
		}
		if holder != nil {
			return nil, nil
		}
		holder = c.Histories.Find(ref)
		webhook = holder.LastKnown().Webhook(name)
	}
	return holder, webhook
}

// unnamedWebhook stands for one whose matchCondition fails, where no body shows which has that condition.
const unnamedWebhook = "(unnamed webhook)"

// withConditionsWebhook names the first webhook that fails closed on a call's condition.
func withConditionsWebhook(c *engine.Cluster, f *fact.Fact) *fact.Fact {
	c.CatchUp()
	named, call := *f, *f.Call
	named.Call = &call
	call.Webhook = unnamedWebhook
	isIt := func(expression gjson.Result) bool {
		return words.Shorten(expression.Str, fact.MaxCondition) == call.Condition
	}
	histories := c.Histories.WithWebhooks()
	slices.SortFunc(histories, func(a, b *history.History) int { return finding.CompareObjects(a.Object, b.Object) })
	for _, h := range histories {
		for _, part := range h.LastKnown().AllWebhooks() {
			expressions := part.Get(object.MatchConditions).Parsed().Get("#.expression").Array()
			if !h.Deleted() && slices.ContainsFunc(expressions, isIt) && c.Parsed(part).MayReject(call.Class, c.Namespaces) {
				call.Webhook = part.Name
				call.Object = h.Object
				return &named
			}
		}
	}
	return &named
}

// investigate looks for the failing webhook's configuration and backend, and in their past for a cause.
func (r *rule) investigate(c *engine.Cluster, e *episode.Episode) {
	c.CatchUp()
	o, name := outageOf(e), e.Subject.Name
	if o.converts() {
		r.investigateConversion(c, e)
		return
	}
	h, webhook := o.findBackend(c, name)
	for _, failed := range o.Traffic.Classes {
		o.victims.add(failed.Class, o.Backend.Address)
	}
	o.findExemptions(c, e, webhook)
	if h != nil {
		r.findTrigger(e, h)
	}
	r.findDeletions(e)
	if e.Subject.Kind == finding.Bypass && o.Fault == "" && o.Traits == nil && o.Backend.Address != (fact.Address{}) {
		o.borrowCause(c, e)
	}
	if webhook != nil && o.Fault == "" {
		o.readCABundle(webhook, e.Last)
	}
}

// findBackend notes the webhook's configuration and the webhooks beside it, and returns what findWebhook does.
func (o *outage) findBackend(c *engine.Cluster, name string) (*history.History, *object.Part) {
	h, webhook := findWebhook(c, o.Object, name)
	if h != nil {
		o.Object = h.Object
	}
	address := cmp.Or(o.Backend.Address, fact.AddressOf(webhook))
	o.Backend = backendOf(c, address, o.Object, append([]string{name}, o.Along...))
	return h, webhook
}

// backendOf gathers the webhooks at an address. The named ones are among them, whether or not a body has shown them.
func backendOf(c *engine.Cluster, address fact.Address, holder finding.Object, names []string) fix.Backend {
	b := fix.Backend{Address: address}
	holders := slices.Clone(c.Calling(address))
	for _, name := range names[1:] {
		holders = words.AppendNew(holders, c.Holding(name)...)
	}
	slices.SortFunc(holders, finding.CompareObjects)
	unsure := false
	for _, ref := range holders {
		h := c.Histories.Find(ref)
		addWebhooks(c, &b, ref, h.LastKnown(), names[1:])
		unsure = unsure || h.Live() == nil
	}
	// A product's configurations are installed together, so whoever saw one arrive saw them all.
	h := c.Histories.Find(holder)
	b.Complete = h != nil && h.WasSeenWhole()
	for _, name := range names {
		if !slices.ContainsFunc(b.Webhooks, func(w fix.Webhook) bool { return w.Name == name }) {
			b.Webhooks = append(b.Webhooks, fix.Webhook{Name: name})
			unsure = true
		}
	}
	b.Complete = b.Complete && !unsure
	return b
}

// addWebhooks adds those of a configuration that are on the backend, or are named.
func addWebhooks(c *engine.Cluster, b *fix.Backend, ref finding.Object, state *object.State, names []string) {
	before := len(b.Webhooks)
	for _, part := range state.AllWebhooks() {
		if fact.AddressOf(part) == b.Address || slices.Contains(names, part.Name) {
			b.Webhooks = append(b.Webhooks, fix.Webhook{Name: part.Name, Object: ref, FailsOpen: c.Parsed(part).FailsOpen()})
		}
	}
	found := len(b.Webhooks) - before
	b.Shared = b.Shared || found > 0 && found < len(state.AllWebhooks())
}

// readCABundle adds what a webhook's caBundle shows of the cause.
func (o *outage) readCABundle(webhook *object.Part, at time.Time) {
	caBundle := webhook.Get(object.CABundle)
	o.addBundleFault(judgeCABundle(caBundle, o.trait(), o.Message, at))
	hasNoError := o.Message == "" && cmp.Or(o.Failures.Top(), OtherFailure) == OtherFailure
	switch {
	case !hasNoError || o.Traits != nil || !isEmptyCA(caBundle):
	// A survey has ruled out that the Service is down, which a log cannot.
	case fact.AddressOf(webhook).Service != "" && o.isOnlyCounted():
		o.addBundleFault(bundleFault{EmptyCA, "caBundle is empty, which is the likely cause."})
	default:
		o.Clues = words.AppendNew(o.Clues,
			"caBundle is empty, so even a healthy backend fails unless a public CA has signed its certificate.")
	}
}

func (o *outage) addBundleFault(found bundleFault) {
	if found.trait != "" {
		o.Traits = words.AppendNew(o.Traits, found.trait)
		o.Clues = words.AppendNew(o.Clues, found.clue)
	}
}

// borrowCause gives a bypass the error of a webhook that fails closed on the same backend at the same time.
func (o *outage) borrowCause(c *engine.Cluster, e *episode.Episode) {
	// The other faults may be those of one webhook's path, port or caBundle.
	ofBackend := []string{
		NoService, NoEndpoints, Refused, Unreachable, Dropped, UnknownHost, NoTunnel, TunnelCannotDial, HTTPProxy,
		TimedOut, Expired, TLSAlert,
	}
	for _, other := range outages(c) {
		theirs := outageOf(other)
		if other.Subject.Kind == finding.Lockout && theirs.Message != "" && !other.Last.Before(e.First.Add(-window)) &&
			theirs.Backend.Address == o.Backend.Address && slices.Contains(ofBackend, theirs.Failures.Top()) {
			o.Traits = words.AppendNew(o.Traits, theirs.Failures.Top())
			source := other.Subject.Name + " calls the same backend and fails closed, so its errors"
			if other.Subject.Name == e.Subject.Name {
				source = "Its errors from when it failed closed"
			}
			o.Clues = append(o.Clues, fmt.Sprintf("%s show the cause: %s.", source, phraseOf(theirs.Failures.Top())))
			return
		}
	}
}
