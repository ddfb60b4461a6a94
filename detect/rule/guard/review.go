package guard

import (
	"slices"

	"github.com/tidwall/gjson"

	"github.com/tussle/tussle/detect/admission"
	"github.com/tussle/tussle/detect/history"
	"github.com/tussle/tussle/detect/object"
)

// Undoes reports whether what looks like a loss only takes back an earlier one, as the way back to an address does.
func (l *Loss) Undoes(earlier Losses, step *history.Step) bool {
	if l.Member == DeletedObject {
		return earlier.areAllCreated() && len(earlier) >= len(step.Before.AllWebhooks())
	}
	is := admission.FindGuard(admission.Guards(manifestOf(step.History, step.After())), l.Webhook)
	return slices.ContainsFunc(earlier, func(old Loss) bool {
		was := admission.Guard{Result: gjson.Parse(old.Was)}
		switch {
		case old.Member == DeletedObject:
			was = admission.FindGuard(admission.Guards(was.Result), l.Webhook)
			return l.Member == Exposure && !is.ExposesMoreThan(was)
		case old.Webhook != l.Webhook:
			return false
		case old.Member == RemovedWebhook:
			return l.Member == Exposure && !is.ExposesMoreThan(was)
		case old.Member == Exposure && old.Was == "":
			// The webhook came with the exposure, so it never was a guard.
			return l.Member != Exposure
		case old.Member == Exposure:
			return l.Member != Exposure && admission.Loss(l.Member, was.Get(l.Member), is.Get(l.Member)) == ""
		case l.Member == Exposure:
			return !object.Differ(is.Get(old.Member).Raw, old.Was) && object.Differ(gjson.Get(l.Was, old.Member).Raw, old.Was)
		}
		return old.Member == l.Member && admission.Loss(l.Member, was.Result, is.Get(l.Member)) == ""
	})
}

// Remaining returns the losses that hold for a state. Where a deleted guard is back, what it now lacks is lost.
func (all Losses) Remaining(h *history.History, state *object.State, deleted bool) Losses {
	guards := admission.Guards(manifestOf(h, state))
	var left Losses
	for _, l := range all {
		was, is := gjson.Parse(l.Was), admission.FindGuard(guards, l.Webhook)
		var lacks Losses
		switch {
		case l.Member == Exposure:
			if is.ExposesMoreThan(admission.Guard{Result: was}) {
				left = append(left, l)
			}
		case deleted:
			left = append(left, l)
		case state == nil:
			// It was created again, with no body to show how.
		case l.Member == DeletedObject:
			lacks = compareGuards(admission.Guards(was), guards)
		case l.Member == RemovedWebhook:
			lacks = compareGuards([]admission.Guard{{Webhook: l.Webhook, Result: was}}, guards)
		case !is.Exists() || admission.Loss(l.Member, was, is.Get(l.Member)) != "":
			left = append(left, l)
		}
		for _, lack := range lacks {
			lack.By = l.By
			if !slices.ContainsFunc(all, func(other Loss) bool { return other != l && other.IsAbout(lack) }) {
				left = append(left, lack)
			}
		}
	}
	return left
}

func (l *Loss) valueIn(guards []admission.Guard) string {
	guard := admission.FindGuard(guards, l.Webhook)
	switch l.Member {
	case DeletedObject:
		return ""
	case RemovedWebhook, Exposure:
		return guard.Raw
	case admission.Address:
		// A new CA is no decision on where requests go.
		return guard.Get(object.URL).Raw + guard.Get(object.Service).Raw
	}
	return guard.Get(l.Member).Raw
}

// Undecided returns the losses that an owner's write leaves alone. It changes the list.
func (all Losses) Undecided(step *history.Step) Losses {
	before := admission.Guards(manifestOf(step.History, step.Before))
	after := admission.Guards(manifestOf(step.History, step.After()))
	return slices.DeleteFunc(all, func(l Loss) bool {
		rewritten := object.Differ(l.valueIn(before), l.valueIn(after)) && len(step.Own) > 0
		return l.Member != Exposure && (rewritten || step.Write.Creates() || step.Write.Deletes())
	})
}

// Update notes in each loss how the object now stands, and returns what takes them all back.
func (all Losses) Update(h *history.History, after *object.State) Repair {
	manifest := manifestOf(h, after)
	guards := admission.Guards(manifest)
	for i := range all {
		l := &all[i]
		l.Is = l.valueIn(guards)
		if l.Member == admission.Address {
			l.Is = admission.FindGuard(guards, l.Webhook).Get(l.Member).Raw
		}
	}
	steps := repair(all, manifest)
	return Repair{Steps: steps, Undo: undoOf(steps, manifest), Only: all.areAllCreated() && len(all) == len(guards)}
}
