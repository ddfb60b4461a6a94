// Package risk finds trouble that has not happened yet: a webhook that would lock the cluster out if its
// backend went down, and a manifest that will start a fight.
package risk

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tussle/tussle/detect/admission"
	"github.com/tussle/tussle/detect/engine"
	"github.com/tussle/tussle/detect/episode"
	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/fix"
	"github.com/tussle/tussle/detect/history"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/detect/recent"
	"github.com/tussle/tussle/detect/rule/guard"
	"github.com/tussle/tussle/internal/words"
)

const cachedAssessments = 256

// NewLockoutRule returns the rule for a webhook that would lock the cluster out if its backend went down.
func NewLockoutRule() engine.Rule {
	return &riskRule{
		assessments: recent.New[*object.Part, admission.Assessment](cachedAssessments),
		exemptions:  recent.New[*object.Part, admission.Exemption](cachedAssessments),
	}
}

func (*riskRule) Kinds() []finding.Kind { return []finding.Kind{finding.LockoutRisk} }

func (*riskRule) NewDetail() episode.Detail { return &risk{} }

type riskRule struct {
	gathered    risk
	assessments recent.Map[*object.Part, admission.Assessment]
	exemptions  recent.Map[*object.Part, admission.Exemption]
	// delays and served are set in a review of files. The latter has the webhooks that fail closed on a Service.
	delays admission.Delays
	served []*admission.Webhook
}

func (r *riskRule) assess(c *engine.Cluster, webhook *object.Part) admission.Assessment {
	a, known := r.assessments.Get(webhook)
	if !known {
		a = admission.Parse(webhook).Assess(c.Surroundings)
		r.assessments.Add(webhook, a)
	}
	return a
}

// OnSeed forgets what was judged without the Namespaces' labels.
func (r *riskRule) OnSeed(_ *engine.Cluster, seeds *engine.Seeds) {
	r.assessments.Purge()
	r.exemptions.Purge()
	if seeds.Review == nil {
		return
	}
	r.served = nil
	mutating := map[string]*object.State{}
	for _, seed := range seeds.Objects {
		if seed.Object.Kind == object.Mutating.Kind {
			mutating[seed.Object.Name] = seed.State
		}
		for _, part := range seed.State.AllWebhooks() {
			if w := admission.Parse(part); !w.FailsOpen() && admission.BackendNamespace(part) != "" {
				r.served = append(r.served, w)
			}
		}
	}
	r.delays = admission.FindDelays(mutating)
}

func (r *riskRule) OnState(c *engine.Cluster, h *history.History, cause fact.Evidence) {
	if h.Live() == nil && !h.Deleted() || !h.Schema.HasWebhooks {
		return
	}
	found, doubtful := r.find(c, h)
	about := episode.Subject{Kind: finding.LockoutRisk, Object: h.Object}
	switch e := c.Current(about, cause.At); {
	case e != nil && e.Detail.(*risk).IsReview && !c.IsReview() && cause.Key == 0:
		// After a restart, it waits for the next review.
	case found != nil && e == nil:
		c.Fire(c.Begin(about, found.rate(), finding.Bodies, cause, found), cause.At)
	case found != nil:
		found.remember(e.Detail.(*risk))
		e.Detail = found
		c.Raise(e, found.rate())
		c.Schedule(e, time.Time{})
	case e != nil && e.Due.IsZero():
		lasts := c.FixMustLast(h.Object, cause.At, doubtful)
		if c.FightOver(h.Object, cause.At) == nil && mayBeginFight(h) {
			lasts = max(lasts, rivalReturns)
		}
		c.Schedule(e, cause.At.Add(lasts))
	}
}

// RestsOn leaves out the caBundle, which is renewed as a matter of course, and what cannot widen the risk.
func (*risk) RestsOn(field object.FieldID) bool {
	return field.Webhook != "" && field.Name != object.CABundle && field.Name != object.Timeout
}

// mayBeginFight reports whether the latest change came from a program that undid another's, or overruled the owner.
func mayBeginFight(h *history.History) bool {
	for _, write := range slices.Backward(h.Log) {
		if len(write.Own) == 0 {
			continue
		}
		reverts := slices.ContainsFunc(h.Owners.Fields(), func(field *history.FieldOwners) bool {
			latest, isRevert := field.LatestRevert()
			return isRevert && latest.Undoing.Restores && latest.At().Equal(write.At)
		})
		overrules := !h.Deleted() && guard.MaintainersOf(h).IsOutsider(write.Who, write.At)
		return !write.Who.UsesKubectl() && (reverts || overrules)
	}
	return false
}

// find returns an object's risks, or nil, and whether it may have more.
func (r *riskRule) find(c *engine.Cluster, h *history.History) (found *risk, doubtful bool) {
	if c.IsWaived(finding.LockoutRisk, h.Live()) {
		return nil, false
	}
	// Most objects have no risk, and this runs for each of their writes.
	found = &r.gathered
	*found = risk{IsReview: c.IsReview()}
	for _, webhook := range h.Live().AllWebhooks() {
		a := r.assess(c, webhook)
		doubtful = doubtful || a.Doubtful()
		if len(a.Hazards) > 0 && len(found.Webhooks) < episode.MaxFields {
			found.Webhooks = append(found.Webhooks, riskyWebhook{
				Name: webhook.Name, Hazards: a.Hazards, Unlabelled: a.Unlabelled, assumed: a.Assumed, errors: a.Errors,
			})
		}
		if c.IsReview() {
			found.noteExpiry(webhook, c.Clock)
			r.findDeadlock(c, c.Parsed(webhook), found)
		}
	}
	if h.Object.Kind == object.Mutating.Kind {
		found.Delay = r.delays.Longest[h.Object.Name]
	}
	if len(found.Webhooks)+len(found.Expired.Webhooks)+len(found.Expiring.Webhooks)+len(found.Deadlock) == 0 &&
		found.Delay == nil {
		return nil, doubtful
	}
	found = new(*found)
	r.findPatch(c, h, found)
	return found, doubtful
}

// findDeadlock notes the first of an object's webhooks that is among some that would each block the next one's Pods.
func (r *riskRule) findDeadlock(c *engine.Cluster, own *admission.Webhook, found *risk) {
	others := admission.Cycle(own, func(from *admission.Webhook) (blocked []*admission.Webhook) {
		for _, other := range r.served {
			if other.Name == own.Name {
				other = own
			}
			if from.BlocksPodsOf(other, c.Surroundings) {
				blocked = append(blocked, other)
			}
		}
		return blocked
	})
	if others == nil || found.Deadlock != nil {
		return
	}
	for _, w := range append([]*admission.Webhook{own}, others...) {
		found.Deadlock = append(found.Deadlock, fix.Blocked{Webhook: w.Name, Namespace: admission.BackendNamespace(w.Part)})
	}
}

func (r *riskRule) BlindSpots(c *engine.Cluster) []finding.BlindSpot {
	const most = 10
	var spots []finding.BlindSpot
	var ruleless []string
	for _, h := range c.Histories.WithWebhooks() {
		var doubts, unlabelled []string
		for _, webhook := range h.Live().AllWebhooks() {
			a := r.assess(c, webhook)
			doubts = words.AppendNew(doubts, a.Doubts...)
			unlabelled = words.AppendNew(unlabelled, a.Unlabelled...)
			if c.IsReview() && !webhook.Get(object.Rules).IsSet() {
				ruleless = words.AppendNew(ruleless, webhook.Name)
			}
		}
		if len(unlabelled) > 0 {
			doubts = append(doubts,
				"its selector depends on the labels of "+words.List(unlabelled, 4)+", and those Namespaces are not in the input")
		}
		if len(doubts) > 0 {
			text := fmt.Sprintf("The lockout risk of %s could only be "+
				"partly checked: %s.", h.Object.Name, strings.Join(doubts, "; "))
			spots = words.AppendNew(spots, finding.BlindSpot{Topic: text, Text: text})
		}
	}
	slices.SortFunc(spots, func(a, b finding.BlindSpot) int { return strings.Compare(a.Text, b.Text) })
	if len(spots) > most {
		rest := "The same holds for " + words.Count(len(spots)-most, "more configuration") + "."
		spots = append(spots[:most], finding.BlindSpot{Topic: "more risks", Text: rest})
	}
	if len(ruleless) > 0 {
		slices.Sort(ruleless)
		spots = append(spots, finding.BlindSpot{Topic: "no rules", Text: fmt.Sprintf(
			"%s %s no rules yet. If a controller adds them, check the cluster once it has.",
			words.List(ruleless, most), words.Agree(len(ruleless), "has", "have"))})
	}
	if r.delays.Unknown {
		const text = "The timeouts of fail-open webhooks may add up to more than a write's deadline. " +
			"That depends on matchConditions whose result is unknown."
		spots = append(spots, finding.BlindSpot{Topic: "conditional timeouts", Text: text})
	}
	if r.delays.Cut {
		const text = "The webhooks match too many kinds of request, so tussle did not add up the timeouts for all of them."
		spots = append(spots, finding.BlindSpot{Topic: "timeouts", Text: text})
	}
	return spots
}
