package guard

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tussle/tussle/detect/admission"
	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/fix"
	"github.com/tussle/tussle/detect/history"
	"github.com/tussle/tussle/detect/object"
)

// What a loss has as its Member where it is not about one of a guard's own.
const (
	DeletedObject  = "(object)"
	RemovedWebhook = "(webhook)"
	Exposure       = "(exposure)"
)

// Loss is one way in which one guard was weakened.
type Loss struct {
	Webhook string `json:"webhook,omitempty"`
	Member  string `json:"member"`
	// Was and Is are JSON: of the member, or else of the whole guard or object. Either is empty for none.
	Was string `json:"was,omitempty"`
	Is  string `json:"is,omitempty"`
	// Covered names what the guard checked.
	Covered string     `json:"covered,omitempty"`
	By      fact.Actor `json:"by"`
	// Created marks an exposure that came with its configuration, and is all there is to it.
	Created bool `json:"created,omitempty"`
}

// Losses is what one object has lost.
type Losses []Loss

// IsAbout reports whether two losses concern the same thing.
func (l *Loss) IsAbout(other Loss) bool {
	return l.Webhook == other.Webhook && l.Member == other.Member
}

// Effect finishes a sentence that begins with the guard.
func (l *Loss) Effect() string {
	was, is := gjson.Parse(l.Was), gjson.Parse(l.Is)
	switch l.Member {
	case DeletedObject, RemovedWebhook:
		return "is deleted, and no longer checks " + l.Covered
	case Exposure:
		return admission.Guard{Result: is}.Exposure()
	case object.FailurePolicy:
		return "fails open: " + l.Covered + " can pass unchecked"
	}
	return cmp.Or(admission.Loss(l.Member, was, is), "had its "+l.Member+" changed")
}

func manifestOf(h *history.History, state *object.State) gjson.Result {
	if state == nil {
		return gjson.Result{}
	}
	return gjson.Parse(h.Schema.Manifest(h.Object, state))
}

// weakenings returns the ways in which a write made its object guard less.
func weakenings(step *history.Step) Losses {
	if len(step.Own) == 0 || step.Write.Creates() {
		return nil
	}
	before := manifestOf(step.History, step.Before)
	guards := admission.Guards(before)
	if step.Write.Deletes() {
		guards = slices.DeleteFunc(guards, admission.Guard.IsIdle)
		if step.Before != nil && len(guards) == 0 {
			return nil
		}
		return Losses{{Member: DeletedObject, Was: before.Raw, Covered: admission.Covered(guards...)}}
	}
	after := admission.Guards(manifestOf(step.History, step.Write.Result))
	// Only what the write itself changed is blamed on it.
	return compareGuards(slices.DeleteFunc(slices.Clone(guards), func(g admission.Guard) bool {
		isChanged := slices.ContainsFunc(step.Own, func(d object.Delta) bool { return d.Field.Webhook == g.Webhook })
		return !isChanged || isRenamed(g, guards, after)
	}), after)
}

// isRenamed reports whether a webhook is gone, and a new one sends as much to the same address.
func isRenamed(was admission.Guard, before, after []admission.Guard) bool {
	return !admission.FindGuard(after, was.Webhook).Exists() && slices.ContainsFunc(after, func(is admission.Guard) bool {
		return !admission.FindGuard(before, is.Webhook).Exists() && len(admission.Weakened(was, is)) == 0
	})
}

func compareGuards(before, after []admission.Guard) Losses {
	var losses Losses
	for _, was := range slices.DeleteFunc(before, admission.Guard.IsIdle) {
		is := admission.FindGuard(after, was.Webhook)
		if !is.Exists() {
			losses = append(losses, Loss{
				Webhook: was.Webhook, Member: RemovedWebhook, Was: was.Raw, Covered: admission.Covered(was),
			})
			continue
		}
		for _, member := range admission.Weakened(was, is) {
			losses = append(losses, Loss{
				Webhook: was.Webhook, Member: member, Was: was.Get(member).Raw, Covered: admission.Covered(was),
			})
		}
	}
	return losses
}

// exposures returns the webhooks that a write made send Secrets or Pods out of the cluster, or to somewhere new.
// Owners count too: whoever registers a webhook is its owner.
func exposures(step *history.Step) Losses {
	hasURL := func(webhook *object.Part) bool { return webhook.Get(object.URL).IsSet() }
	if len(step.Own) == 0 || !slices.ContainsFunc(step.Write.Result.AllWebhooks(), hasURL) {
		return nil
	}
	var before []admission.Guard
	if !step.Write.Creates() || step.Replaces {
		before = admission.Guards(manifestOf(step.History, step.Before))
	}
	after := admission.Guards(manifestOf(step.History, step.Write.Result))
	var losses Losses
	for _, is := range after {
		if was := admission.FindGuard(before, is.Webhook); is.ExposesMoreThan(was) {
			losses = append(losses, Loss{Webhook: is.Webhook, Member: Exposure, Was: was.Raw})
		}
	}
	for i := range losses {
		losses[i].Created = step.Write.Creates() && !step.Replaces && len(losses) == len(after)
	}
	return losses
}

// emergencyPatches returns the losses by which people end an outage: webhooks that were turned off, and those that
// were rejecting requests and now fail open. It needs no earlier state.
func emergencyPatches(step *history.Step, rejecting []string) Losses {
	var losses Losses
	before := admission.Guards(manifestOf(step.History, step.Before))
	for _, is := range admission.Guards(manifestOf(step.History, step.After())) {
		was := admission.FindGuard(before, is.Webhook)
		add := func(member, value string) {
			losses = append(losses, Loss{Webhook: is.Webhook, Member: member, Was: value, Covered: admission.Covered(is)})
		}
		if slices.Contains(rejecting, is.Webhook) && failsOpen(is) && !failsOpen(was) {
			add(object.FailurePolicy, `"Fail"`)
		}
		if isOff(is) && !isOff(was) {
			others := is.Get(object.MatchConditions + `.#(name!="` + fix.OffCondition + `")#`).Raw
			add(object.MatchConditions, strings.TrimPrefix(others, "[]"))
		}
	}
	return losses
}

func failsOpen(g admission.Guard) bool { return g.Get(object.FailurePolicy).Str == "Ignore" }

func isOff(g admission.Guard) bool {
	return g.Get(object.MatchConditions + `.#(name=="` + fix.OffCondition + `")`).Exists()
}
