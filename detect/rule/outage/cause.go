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

// OnWrite notes changes that could break calls, so that a later pass can clear their writer.
func (r *rule) OnWrite(c *engine.Cluster, step *history.Step) {
	matters := func(d object.Delta) bool { return d.Field.IsAddress() || d.Field.Name == object.FailurePolicy }
	if step.History.Schema.HasWebhooks && slices.ContainsFunc(step.Own, matters) {
		r.Reconfigured = fact.Later(r.Reconfigured, step.At.Add(takesEffect))
		c.Unsaved[r] = true
	}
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

// investigate looks for the failing webhook's configuration and backend, and in their past for a cause.
func (r *rule) investigate(c *engine.Cluster, e *episode.Episode) {
	c.CatchUp()
	o, name := outageOf(e), e.Subject.Name
	if o.converts() {
		r.investigateConversion(c, e)
		return
	}
	h, webhook := findWebhook(c, o.Object, name)
	if h != nil {
		o.Object = h.Object
	}
	address := cmp.Or(o.Backend.Address, fact.AddressOf(webhook))
	o.Backend = backendOf(c, address, o.Object, append([]string{name}, o.Along...))
	for _, failed := range o.Traffic.Classes {
		o.victims.add(failed.Class, o.Backend.Address)
	}
	o.findExemptions(c, e, webhook)
	if h != nil {
		r.findTrigger(e, h)
	}
	r.findDeletions(e)
	if e.Subject.Kind == finding.Bypass && o.Fault == "" && o.Traits == nil && address != (fact.Address{}) {
		o.borrowCause(c, e)
	}
	if webhook != nil && o.Fault == "" {
		o.readCABundle(webhook, e.Last)
	}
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
	o.addBundleFault(judgeCABundle(caBundle, o.Failures.Top(), o.Message, at))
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
			o.Clues = append(o.Clues, fmt.Sprintf("%s calls the same backend and fails closed, so its errors "+
				"show the cause: %s.",
				other.Subject.Name, phraseOf(theirs.Failures.Top())))
			return
		}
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
			return change.Field.Webhook == e.Subject.Name && (change.Field.Name != object.CABundle || !clearsCA)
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
