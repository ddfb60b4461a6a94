package outage

import (
	"slices"

	"github.com/tussle/tussle/detect/admission"
	"github.com/tussle/tussle/detect/engine"
	"github.com/tussle/tussle/detect/episode"
	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/fix"
)

// lacksPods reports whether new Pods might end a lockout.
func (o *outage) lacksPods() bool {
	mayBeDown := []string{NoEndpoints, Refused, Unreachable, Dropped, TunnelCannotDial}
	return o.Backend.Address.Service != "" && slices.Contains(mayBeDown, o.trait())
}

// blocksPodsOf goes by the requests that failed and, where only the API shows the lockout, by the webhook's rules.
func blocksPodsOf(c *engine.Cluster, e, other *episode.Episode) bool {
	o, namespace := outageOf(e), outageOf(other).Backend.Address.Namespace
	if namespace == o.Backend.Address.Namespace {
		return false
	}
	if o.Down == "" {
		return o.Traffic.Of(fact.Class{Operation: "CREATE", Resource: "pods", Namespace: namespace}).Reaches(1, 0)
	}
	_, own := findWebhook(c, o.Object, e.Subject.Name)
	_, theirs := findWebhook(c, outageOf(other).Object, other.Subject.Name)
	return own != nil && theirs != nil && c.Parsed(own).BlocksPodsOf(c.Parsed(theirs), c.Surroundings)
}

// findDeadlock looks for lockouts that each reject the Pods of the next one's backend, and notes it in all of them.
func (r *rule) findDeadlock(c *engine.Cluster, e *episode.Episode) {
	if e.Subject.Kind != finding.Lockout || !outageOf(e).lacksPods() || outageOf(e).Deadlock != nil ||
		!r.hitsBackends(outageOf(e)) {
		return
	}
	others := admission.Cycle(e, func(from *episode.Episode) (blocked []*episode.Episode) {
		for _, other := range outages(c) {
			if other.Subject.Kind == finding.Lockout && outageOf(other).lacksPods() && blocksPodsOf(c, from, other) {
				blocked = append(blocked, other)
			}
		}
		return blocked
	})
	if others == nil {
		return
	}
	all := append([]*episode.Episode{e}, others...)
	for i, member := range all {
		o := outageOf(member)
		o.Deadlock = nil
		for _, other := range slices.Concat(all[i+1:], all[:i]) {
			o.Deadlock = append(o.Deadlock, outageOf(other).asBlocked(other.Subject.Name))
		}
		o.findNarrowing(c, member)
		c.Widen(member)
	}
}

// hitsBackends spares a look at every other lockout, unless this one may block a backend that has failed.
func (r *rule) hitsBackends(o *outage) bool {
	return o.Down != "" || slices.ContainsFunc(o.Namespaces, r.backendNamespaces.Contains)
}

func (o *outage) describeDeadlock(s *episode.Draft) {
	if o.Deadlock != nil {
		s.Sayf("It is a deadlock, since no backend can start before the other: %s.",
			s.Situation.AddDeadlock(o.asBlocked(s.Webhook), o.Deadlock, "rejects"))
	}
}

func (o *outage) asBlocked(webhook string) fix.Blocked {
	return fix.Blocked{Webhook: webhook, Namespace: o.Backend.Address.Namespace}
}
