package detect

import (
	"fmt"
	"slices"
	"time"
)

// risk is what a lockout risk has beside the common parts of an episode.
type risk struct {
	Webhooks []riskyWebhook `json:"webhooks"`
}

type riskyWebhook struct {
	Name    string   `json:"name"`
	Backend string   `json:"backend,omitempty"`
	Hazards []hazard `json:"hazards"`
}

const (
	clusterScopedTrait        = "cluster-scoped"
	selectorsMissClusterScope = "Nodes are cluster-scoped, and a namespaceSelector never exempts a cluster-scoped resource."
)

func (d *Detector) assessed(webhook *part) assessment {
	a, known := d.hazards.Get(webhook)
	if !known {
		a = assess(webhook, d.namespaces)
		d.hazards.Add(webhook, a)
	}
	return a
}

func (d *Detector) reviewRisk(h *history, cause evidence) {
	live, about := h.live(), subject{Kind: LockoutRisk, Object: h.object}
	if live == nil && !h.deleted() {
		return
	}
	var risky []riskyWebhook
	doubtful := false
	if live != nil {
		for _, webhook := range live.webhooks {
			a := d.assessed(webhook)
			doubtful = doubtful || a.doubtful()
			if len(a.hazards) > 0 && len(risky) < maxFields {
				risky = append(risky, riskyWebhook{Name: webhook.name, Backend: webhook.backend(), Hazards: a.hazards})
			}
		}
	}
	e := d.current(about, cause.At)
	switch {
	case len(risky) > 0 && e == nil:
		e = d.begin(newEpisode(about, Info, Bodies, cause))
		e.Risk = &risk{risky}
		d.fire(e, cause.At)
	case len(risky) > 0:
		e.Risk.Webhooks, e.Due = risky, time.Time{}
	case e == nil:
	case doubtful || d.openAt(fightOver(h.object), cause.At) != nil:
		// A fix that cannot be verified, or that a rival may undo, has to last a while.
		if e.Due.IsZero() {
			d.schedule(e, cause.At.Add(d.rules.Resolve.Min))
		}
	case h.deleted():
		// It may be about to be created again.
		d.schedule(e, cause.At.Add(min(time.Minute, d.rules.Resolve.Min)))
	default:
		d.end(e, cause.At)
	}
}

func (r *risk) narrate(s *situation) {
	f := s.finding
	var blocked, slow []string
	for _, webhook := range r.Webhooks {
		s.webhooks = append(s.webhooks, webhook.Name)
		if webhook.Hazards[0].Slow {
			slow = append(slow, webhook.Name)
			continue
		}
		blocked, s.backend = append(blocked, webhook.Name), webhook.Backend
		if len(blocked) <= 5 {
			f.Details = append(f.Details, fmt.Sprintf("%s fails closed and intercepts %s.", webhook.Name, describeHazards(webhook.Hazards, 12)))
		}
	}
	if len(r.Webhooks) == 1 {
		f.Webhook = r.Webhooks[0].Name
	}
	if len(slow) > 0 {
		s.traits = append(s.traits, "slow-leases")
		starves := fmt.Sprintf("If its backend hangs, %s would delay each Lease in kube-system by more than %d s and starve leader election", list(slow, 2), leaseTimeout)
		if len(blocked) == 0 {
			f.Summary = starves
			return
		}
		f.Details = append(f.Details, starves+".")
	}
	var all []hazard
	for _, webhook := range r.Webhooks {
		for _, found := range webhook.Hazards {
			if !found.Slow {
				all = appendNew(all, found)
			}
		}
	}
	s.traits = append(s.traits, "fail-closed")
	f.Summary = fmt.Sprintf("If its backend goes down, %s would block %s", list(blocked, 2), describeHazards(all, 2))
	if slices.ContainsFunc(all, func(h hazard) bool { return h.Namespace == "" }) {
		s.traits = append(s.traits, clusterScopedTrait)
	}
	if slices.Contains(all, hazard{Resource: "nodes"}) {
		f.Details = append(f.Details, "If its own Pod ever needs a new Node, as on Fargate or after scaling to zero, neither can start. "+selectorsMissClusterScope)
	}
	if at := slices.IndexFunc(all, func(h hazard) bool { return h.Own }); at >= 0 {
		f.Details = append(f.Details, "Its backend runs in "+all[at].Namespace+", so once its last Pod is gone it rejects the replacement.")
	}
}

// describeHazards writes "nodes and tokenreviews; pods and leases in kube-system".
func describeHazards(hazards []hazard, mostPerPlace int) string {
	var places []string
	for _, found := range hazards {
		places = appendNew(places, found.Namespace)
	}
	text := ""
	for i, place := range places {
		var resources []string
		for _, found := range hazards {
			if found.Namespace == place {
				resources = appendNew(resources, found.Resource)
			}
		}
		if i > 0 {
			text += "; "
		}
		if text += list(resources, mostPerPlace); place != "" {
			text += " in " + place
		}
	}
	return text
}
