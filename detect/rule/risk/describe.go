package risk

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/tussle/tussle/detect/admission"
	"github.com/tussle/tussle/detect/episode"
	"github.com/tussle/tussle/detect/fix"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/internal/words"
)

type risk struct {
	Webhooks []riskyWebhook `json:"webhooks"`
	// Earlier has the hazards that a change has since removed, which a post-mortem still needs.
	Earlier []admission.Hazard `json:"earlier,omitempty"`
	Patch   patch              `json:"patch,omitzero"`

	// Only a review finds the rest.
	IsReview bool             `json:"isReview,omitempty"`
	Expired  expiry           `json:"expired,omitzero"`
	Expiring expiry           `json:"expiring,omitzero"`
	Delay    *admission.Delay `json:"delay,omitempty"`
	// Deadlock begins with one of the object's own webhooks.
	Deadlock []fix.Blocked `json:"deadlock,omitempty"`
}

type riskyWebhook struct {
	Name            string             `json:"name"`
	Hazards         []admission.Hazard `json:"hazards"`
	Unlabelled      []string           `json:"unlabelled,omitempty"`
	assumed, errors []string
}

// expiry is the webhooks whose CAs end, and the first time that one does.
type expiry struct {
	Webhooks    []string  `json:"webhooks"`
	At          time.Time `json:"at"`
	FailsClosed bool      `json:"failsClosed,omitempty"`
}

func (r *risk) noteExpiry(webhook *object.Part, now time.Time) {
	ca := admission.LastCA(webhook)
	e := &r.Expiring
	switch {
	case ca != nil && ca.NotAfter.Before(now):
		e = &r.Expired
	case ca == nil || ca.NotAfter.Sub(now) > expiryNotice || admission.IsRenewedWeekly(ca):
		return
	}
	if e.Webhooks == nil || ca.NotAfter.Before(e.At) {
		e.At = ca.NotAfter
	}
	e.Webhooks = append(e.Webhooks, webhook.Name)
	e.FailsClosed = e.FailsClosed || !admission.Parse(webhook).FailsOpen()
}

func hazardsOf(webhooks []riskyWebhook) (all []admission.Hazard) {
	for _, webhook := range webhooks {
		all = words.AppendNew(all, webhook.Hazards...)
	}
	return all
}

func (r *risk) remember(before *risk) {
	const most = 32
	present := hazardsOf(r.Webhooks)
	for _, hazard := range slices.Concat(before.Earlier, hazardsOf(before.Webhooks)) {
		if !hazard.Slow && !slices.Contains(present, hazard) && len(r.Earlier) < most {
			r.Earlier = words.AppendNew(r.Earlier, hazard)
		}
	}
}

func (r *risk) Describe(s *episode.Draft) {
	s.LastsUntilNow()
	var blocking []riskyWebhook
	var slow, assumed []string
	for _, webhook := range r.Webhooks {
		s.Situation.Webhooks = append(s.Situation.Webhooks, webhook.Name)
		assumed = words.AppendNew(assumed, webhook.assumed...)
		if slices.ContainsFunc(webhook.Hazards, func(h admission.Hazard) bool { return h.Slow }) {
			slow = append(slow, webhook.Name)
		} else {
			blocking = append(blocking, webhook)
		}
	}
	s.Summarize(slices.Concat(
		r.Expired.describe(s, "expired", "are"), describeBlocking(s, blocking), r.describeDeadlock(s),
		describeDelay(s, r.Delay),
		describeSlowLeases(s, slow), r.Expiring.describe(s, "expires", "will be"),
	))
	r.advise(s, blocking)
	if len(s.Situation.Webhooks) == 1 && r.Delay == nil {
		s.Webhook = s.Situation.Webhooks[0]
	}
	if len(r.Earlier) > 0 {
		s.Sayf("Until a later change, it would also have blocked %s.", listHazards(r.Earlier, 4))
	}
	if e := s.Episode; !e.Due.IsZero() && e.Ended.IsZero() {
		s.Say("The risk is gone for now. The finding stays open for a while, in case it comes back.")
	}
	if len(assumed) > 0 {
		s.Sayf("The input does not show the %s %s, so %s taken to have only the label %s.",
			words.Agree(len(assumed), "Namespace", "Namespaces"), words.List(assumed, 4),
			words.Agree(len(assumed), "it is", "each is"), admission.NameLabel)
	}
}

// advise offers the patch, and has the advice describe only what that leaves.
func (r *risk) advise(s *episode.Draft, blocking []riskyWebhook) {
	left := slices.DeleteFunc(slices.Clone(r.offerPatch(s)), func(h admission.Hazard) bool { return h.Slow })
	var unlabelled []string
	for _, webhook := range blocking {
		if s.Lasting == nil {
			unlabelled = append(unlabelled, webhook.Unlabelled...)
		}
	}
	s.Situation.AddHazards(left, unlabelled)
}

// describe and the other parts of a risk add their details, and return a summary if they apply.
func (e *expiry) describe(s *episode.Draft, expires, are string) []string {
	if e.Webhooks == nil {
		return nil
	}
	s.Situation.Add("ca-ends")
	s.Situation.Webhooks = words.AppendNew(s.Situation.Webhooks, e.Webhooks...)
	fate := "let through unchecked"
	if e.FailsClosed {
		fate = "rejected"
	}
	return []string{fmt.Sprintf("The caBundle of %s %s on %s, so matching requests %s %s",
		words.List(e.Webhooks, 2), expires, e.At.UTC().Format(time.DateOnly), are, fate)}
}

func (r *risk) describeDeadlock(s *episode.Draft) []string {
	if r.Deadlock == nil {
		return nil
	}
	s.Situation.Webhooks = words.AppendNew(s.Situation.Webhooks, r.Deadlock[0].Webhook)
	return []string{"If the backends go down together, none can start before the other: " +
		s.Situation.AddDeadlock(r.Deadlock[0], r.Deadlock[1:], "would reject")}
}

func describeSlowLeases(s *episode.Draft, webhooks []string) []string {
	if webhooks == nil {
		return nil
	}
	s.Situation.Add("starves-leases")
	return []string{fmt.Sprintf(
		"If its backend hangs, %s would delay each Lease in kube-system by more than %d s and starve leader election",
		words.List(webhooks, 2), admission.LeaseTimeout)}
}

func describeDelay(s *episode.Draft, delay *admission.Delay) []string {
	if delay == nil {
		return nil
	}
	s.Situation.Add("timeouts-add-up")
	s.Sayf("Mutating webhooks are called one after another, and failurePolicy: Ignore does not help a request that "+
		"times out. The webhooks are %s.",
		words.List(delay.Webhooks, 8))
	var shares []string
	for _, name := range slices.Sorted(maps.Keys(delay.ByConfiguration)) {
		shares = append(shares, fmt.Sprintf("%d s in %s", delay.ByConfiguration[name], name))
	}
	if len(shares) > 1 {
		s.Sayf("This happens only if the webhooks of several configurations hang at once, for example behind the same "+
			"firewall: %s.", words.List(shares, 8))
	}
	return []string{fmt.Sprintf("If %s hang, their timeouts add up to %d s, and writes to %s fail after %d s",
		words.Count(len(delay.Webhooks), "fail-open webhook"), delay.Seconds, delay.Resource, admission.WriteSeconds)}
}

func describeBlocking(s *episode.Draft, webhooks []riskyWebhook) []string {
	if webhooks == nil {
		return nil
	}
	const mostTold = 5
	var names []string
	for i, webhook := range webhooks {
		names = append(names, webhook.Name)
		if i < mostTold {
			s.Sayf("%s fails closed and intercepts %s.", webhook.Name, listHazards(webhook.Hazards, 12))
			for _, reason := range webhook.errors {
				s.Sayf("For some of those, %s, even while the backend is up.", reason)
			}
		}
	}
	blocked := hazardsOf(webhooks)
	if at := slices.IndexFunc(blocked, func(h admission.Hazard) bool { return h.Own }); at >= 0 {
		s.Sayf("That is a deadlock: its backend runs in %s, so once its last Pod is gone it rejects the replacement.",
			blocked[at].Namespace)
	}
	if slices.ContainsFunc(blocked, admission.Hazard.IsNewNodes) {
		s.Say("If its own Pod ever needs a new Node, as on Fargate or after scaling to zero, neither the Node nor the Pod " +
			"can start. Nodes are cluster-scoped, and a namespaceSelector never exempts a cluster-scoped resource.")
	}
	if slices.ContainsFunc(blocked, admission.Hazard.IsAPIService) {
		s.Say("Pods reach the API through the Service default/kubernetes, which apiservers must update " +
			"when they start and stop.")
	}
	if slices.ContainsFunc(blocked, admission.Hazard.IsReview) {
		s.Say("Kubelets and aggregated APIs need TokenReviews and SubjectAccessReviews. " +
			"In Kubernetes versions before 1.37, those go through webhooks too.")
	}
	return []string{"If its backend goes down, " + words.List(names, 2) + " would block " + listHazards(blocked, 2)}
}

// listHazards writes "nodes and clusterroles; pods and leases in kube-system".
func listHazards(hazards []admission.Hazard, mostPerPlace int) string {
	var places, clauses []string
	resources := map[string][]string{}
	for _, hazard := range hazards {
		places = words.AppendNew(places, hazard.Namespace)
		resources[hazard.Namespace] = words.AppendNew(resources[hazard.Namespace], path.Join(hazard.Resource, hazard.Name))
	}
	for _, place := range places {
		clause := words.List(resources[place], mostPerPlace)
		if place != "" {
			clause += " in " + place
		}
		clauses = append(clauses, clause)
	}
	return strings.Join(clauses, "; ")
}
