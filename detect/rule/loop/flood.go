package loop

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/tussle/tussle/detect/admission"
	"github.com/tussle/tussle/detect/engine"
	"github.com/tussle/tussle/detect/episode"
	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/fix"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/internal/words"
)

// The deployment controller finds its ReplicaSet by comparing Pod templates. If a webhook has changed the template,
// it takes the ReplicaSet for a stranger of the same name, and makes another under a new name, without end.

const maxColliding = 256

// collisions counts the names that one Deployment has given up.
type collisions struct {
	// Taken is the name that the latest create found to exist.
	Taken string        `json:"taken,omitempty"`
	First fact.Evidence `json:"first"`
	Last  time.Time     `json:"last"`
	Count int           `json:"count"`
	// Logged says that an audit log shows them, so that a watch of the API must not count them again.
	Logged bool `json:"logged,omitempty"`
}

type flood struct {
	ReplicaSets int `json:"replicaSets"`
	// Suspects has the webhooks that intercept new ReplicaSets, where no audit log says which one changed them.
	Suspects []fact.Mutation `json:"suspects,omitempty"`
	// surveyed says that they come from a list of all configurations, since not all are watched.
	surveyed bool
}

// add reports whether a rollout gives up a name. A controller with a stale cache finds one taken too, but then rests.
func (run *collisions) add(f *fact.Fact) (gaveUp bool) {
	gaveUp = f.Watched ||
		!f.Rollout.Exists && run.Taken != "" && run.Taken != f.Rollout.ReplicaSet && f.At.Sub(run.Last) <= reactWithin
	if f.At.Sub(run.Last) > churnWindow {
		run.Count = 0
	}
	if gaveUp && run.Count == 0 {
		run.First = f.Evidence
	}
	if gaveUp {
		run.Count++
	}
	run.Taken = ""
	if f.Rollout.Exists {
		run.Taken = f.Rollout.ReplicaSet
	}
	run.Last = f.At
	run.Logged = !f.Watched
	return gaveUp
}

func (r *rule) OnFact(c *engine.Cluster, f *fact.Fact) (changed bool) {
	if f.Survey != nil && f.Survey.Unwatched != nil {
		nameSuspects(c, f.Survey)
	}
	if f.Rollout == nil {
		return false
	}
	deployment := f.Rollout.Deployment
	run, known := r.Collisions.Get(deployment)
	if !known && !f.Watched && !f.Rollout.Exists || !f.At.After(run.Last) || f.Watched && run.Logged {
		return false
	}
	about := episode.Subject{Kind: finding.HotLoop, Object: deployment, Name: "replicasets"}
	open := c.Current(about, f.At)
	if run.add(f) && (open != nil || run.Count >= EnoughRecreations) {
		if open == nil {
			open = c.Begin(about, floods, finding.Metadata, run.First, &loop{Flood: &flood{}})
		}
		addReplicaSets(c, open, f, run.Count)
		run.Count = 0
	}
	r.Collisions.Add(deployment, run)
	return true
}

func addReplicaSets(c *engine.Cluster, e *episode.Episode, f *fact.Fact, made int) {
	l := e.Detail.(*loop)
	l.Flood.ReplicaSets += made
	e.AddParty(f.Who).Writes += made
	if !f.Watched {
		l.Flood.Suspects = nil
		l.Mutators.Note(f.Rollout.Mutations, nil, nil)
	} else if !l.Flood.surveyed {
		watched := map[finding.Object]*object.State{}
		for _, h := range c.Histories.Of(object.Mutating) {
			watched[h.Object] = h.Live()
		}
		l.Flood.Suspects = interceptingReplicaSets(c, f.Rollout.Deployment.Namespace, watched)
	}
	c.Extend(e, f.Evidence)
	c.FireRecurring(e, nil, f.At)
}

// nameSuspects is for someone who watches Deployments, but not the webhook configurations.
func nameSuspects(c *engine.Cluster, survey *fact.Survey) {
	for _, e := range c.All() {
		if l, isLoop := e.Detail.(*loop); isLoop && l.Flood != nil {
			l.Flood.Suspects = interceptingReplicaSets(c, e.Subject.Object.Namespace, survey.Unwatched)
			l.Flood.surveyed = true
		}
	}
}

func interceptingReplicaSets(
	c *engine.Cluster, namespace string, configurations map[finding.Object]*object.State,
) (found []fact.Mutation) {
	creation := admission.Request{
		Group: "apps", Resource: "replicasets", Namespace: namespace,
		Operations: []admissionv1.OperationType{admissionv1.Create},
	}
	for ref, state := range configurations {
		for _, part := range state.AllWebhooks() {
			webhook := c.Parsed(part)
			selected, _ := webhook.Selects(namespace, c.Namespaces)
			if ref.Kind == object.Mutating.Kind && selected && webhook.Covers(creation) && !webhook.IsOff() {
				found = append(found, fact.Mutation{Webhook: part.Name, Configuration: ref.Name})
			}
		}
	}
	slices.SortFunc(found, func(a, b fact.Mutation) int {
		return cmp.Or(cmp.Compare(a.Webhook, b.Webhook), cmp.Compare(a.Configuration, b.Configuration))
	})
	return found[:min(len(found), episode.MaxFields)]
}

func (l *loop) describeFlood(s *episode.Draft) {
	s.Situation.Add("replicaset-flood")
	cause, causes := l.Mutators.Describe(s), l.Mutators.Causes()
	var names []string
	for _, suspect := range l.Flood.Suspects {
		names = append(names, suspect.Webhook+" (in "+suspect.Configuration+")")
	}
	switch {
	case cause != "":
	case len(names) == 1:
		causes = l.Flood.Suspects
		s.AddWebhook(causes[0])
		cause = "the webhook " + causes[0].Webhook + " likely changes each"
		s.Sayf("Only %s intercepts new ReplicaSets there. An audit log would show what it changes.", names[0])
	case len(names) > 1:
		cause = "a webhook likely changes each"
		s.Sayf("These webhooks intercept new ReplicaSets there: %s. "+
			"An audit log would show which one changes them.", words.List(names, 8))
	default:
		cause = "something changes each"
	}
	s.Summary = fmt.Sprintf("This Deployment got %s in %s, because %s",
		words.Count(l.Flood.ReplicaSets, "new ReplicaSet"), words.Period(s.Lasted()), cause)
	s.Say("The deployment controller does not recognise a ReplicaSet whose Pod template was changed, so it creates " +
		"another one, and the Pods are replaced over and over.")
	s.Fix = fix.SkipReplicaSets(causes)
}
