package outage

import (
	"slices"
	"strings"

	"github.com/tussle/tussle/detect/admission"
	"github.com/tussle/tussle/detect/engine"
	"github.com/tussle/tussle/detect/episode"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/fix"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/internal/words"
)

const maxPatchedConfigurations = 4

// Narrowing is what keeps an outage of a backend from blocking the cluster's recovery.
type Narrowing struct {
	Amendments []fix.Amendment     `json:"amendments,omitempty"`
	Exemption  admission.Exemption `json:"exemption,omitzero"`
}

// findNarrowing covers all webhooks of the backend, since a request that got past one would meet the next.
func (o *outage) findNarrowing(c *engine.Cluster, e *episode.Episode) {
	own, failing := findWebhook(c, o.Object, e.Subject.Name)
	// A webhook that has been turned off meanwhile keeps the patch that it had.
	if e.Subject.Kind != finding.Lockout || failing == nil || c.Parsed(failing).IsOff() {
		return
	}
	hit := slices.Clone(o.Exempt)
	if o.Deadlock != nil {
		hit = append(hit, o.Deadlock[0].Namespace)
	}
	refs := []finding.Object{own.Object}
	for _, w := range o.Backend.Webhooks {
		if len(refs) < maxPatchedConfigurations && w.Object.Name != "" {
			refs = words.AppendNew(refs, w.Object)
		}
	}
	o.Narrowing = Narrowing{}
	for _, ref := range refs {
		h := c.Histories.Find(ref)
		if h == nil {
			continue
		}
		var exemption admission.Exemption
		for _, part := range h.LastKnown().AllWebhooks() {
			failsClosed := func(w fix.Webhook) bool { return w == fix.Webhook{Name: part.Name, Object: ref} }
			if ref == own.Object && part == failing {
				exemption.Add(c.Parsed(part).Exempt(c.Surroundings, false, hit...))
			} else if slices.ContainsFunc(o.Backend.Webhooks, failsClosed) {
				exemption.Add(c.Parsed(part).Exempt(c.Surroundings, false))
			}
		}
		o.Narrowing.Add(ref, h.LastKnown(), exemption)
	}
}

// patchMissesNodeWriters reports whether the patch would leave a controller that is locked out of Nodes where it is.
func (o *outage) patchMissesNodeWriters() bool {
	usesPass := func(c admission.Change) bool { return strings.Contains(c.To, admission.NodesPass) }
	isLeftOut := func(user string) bool {
		return strings.HasPrefix(user, "system:") && !strings.HasPrefix(user, "system:serviceaccount:kube-system:")
	}
	return o.Nodes && slices.ContainsFunc(o.Narrowing.Exemption.Changes, usesPass) &&
		slices.ContainsFunc(o.Users.Names(), isLeftOut)
}

// Add takes the exemption of one configuration's webhooks.
func (n *Narrowing) Add(ref finding.Object, state *object.State, exemption admission.Exemption) {
	if a := fix.Amend(ref, state, exemption.Changes); a.Changes != nil {
		n.Amendments = append(n.Amendments, a)
	}
	n.Exemption.Add(exemption)
}

// Offer adds it to a lockout's fixes, unless the configuration is left over or comes from the control plane's files.
func (n *Narrowing) Offer(s *episode.Draft) {
	if slices.Contains(s.Situation.Traits, NoService) || slices.Contains(s.Situation.Traits, "static") {
		return
	}
	cost := fix.CostOf(n.Exemption) + " Other requests are still rejected until the backend is back."
	const title = "Exempt the requests that the cluster needs to recover, and keep failurePolicy: Fail"
	s.Lasting = fix.InManifests(s.Origin(), title, cost, n.Amendments...)
	if s.Lasting != nil {
		s.Situation.AddExemption(n.Exemption)
	} else if len(n.Exemption.Steps) > 0 && fix.BuilderOf(s.Object) != "" {
		s.Say(fix.NoPatchLasts(s.Object))
	}
	if len(n.Exemption.Left) > 0 {
		var resources []string
		for _, hazard := range n.Exemption.Left {
			resources = words.AppendNew(resources, hazard.Resource)
		}
		s.Say(fix.NoSafeExemption(words.List(resources, 6)))
	}
}
