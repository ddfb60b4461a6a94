package guard

import (
	"slices"
	"time"

	"github.com/tussle/tussle/detect/engine"
	"github.com/tussle/tussle/detect/episode"
	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/history"
)

// reviewLosses drops the losses that a write has repaired or that the owner has now decided on.
func reviewLosses(c *engine.Cluster, e *episode.Episode, step *history.Step, by role) {
	w := e.Detail.(*weakened)
	if w.Back || step.At.Before(e.Last) || step.Write.Result == nil && !step.Write.Deletes() && !step.Write.Creates() {
		return
	}
	h := step.History
	left := w.Losses.Remaining(h, step.After(), step.Write.Deletes())
	resolution := "Restored by " + step.Who.Label() + "."
	if (by == owner || by == trusted) && len(left) > 0 {
		left = left.Undecided(step)
		resolution = "Its owner, " + step.Who.Label() + ", has since set the field itself."
	}
	if len(left) > 0 {
		w.Losses = left
		w.look(h, step.Before, step.After())
		return
	}
	lasts := repairMustLast(c, e, step)
	// A program that deletes the object and at once creates it as it was only replaces it.
	if e.Explained && len(w.Losses) == 1 && w.Losses.Deletion() != nil && w.Losses[0].By.SameWriter(step.Who) &&
		step.At.Sub(e.Last) <= fightMayShow {
		e.Rating = replaced
		lasts = max(lasts, c.Settings.Resolve.Min)
	}
	c.AddEvidence(e, step.Evidence)
	restore(c, e, step.At, lasts, resolution)
}

// repairMustLast is how long a repair has to last, so that a guard that comes and goes is one finding.
func repairMustLast(c *engine.Cluster, e *episode.Episode, step *history.Step) time.Duration {
	lasts := c.FixMustLast(e.Subject.Object, step.At, false)
	isQuick := step.At.Sub(e.Last) <= quickRepair
	hasRelapsed := e.Writers[0].Writes > 1 || e.First.Sub(c.ResolvedUntil(e.Subject)) <= episode.Memory
	switch {
	case c.FightOver(e.Subject.Object, step.At) != nil:
		return lasts
	case step.Who.UsesKubectl() || e.IsParty(step.Who):
		return 0
	case !e.Writers[0].Actor.UsesKubectl() && (isQuick || hasRelapsed):
		return min(max(relapseWithin, 3*e.LongestGap), episode.Memory)
	case isQuick:
		return lasts
	}
	return 0
}

func restore(c *engine.Cluster, e *episode.Episode, at time.Time, lasts time.Duration, resolution string) {
	w := e.Detail.(*weakened)
	w.Back = true
	w.Resolution = resolution
	w.Until = at.Add(lasts)
	if lasts == 0 && !e.Explained {
		c.End(e, at)
	} else {
		scheduleWeakening(c, e, at)
	}
}

// OnState catches up with what OnWrite cannot see: a repair that arrived before the loss, and new settings.
func (r *rule) OnState(c *engine.Cluster, h *history.History, cause fact.Evidence) {
	e := c.OpenAt(weakeningOf(h.Object), cause.At)
	if e == nil || e.Detail.(*weakened).Back {
		return
	}
	w := e.Detail.(*weakened)
	at := fact.Later(cause.At, e.Last)
	isUntrusted := func(l Loss) bool { return !IsTrusted(&l.By, r.settings.TrustedUsers) }
	switch {
	case !slices.ContainsFunc(w.Losses, isUntrusted):
		restore(c, e, at, 0, "The user who made the change is now listed as trusted.")
	case h.Live() != nil && len(w.Losses.Remaining(h, h.Live(), false)) == 0:
		c.AddEvidence(e, fact.Evidence{Key: cause.Key, At: at, AuditID: cause.AuditID})
		restore(c, e, at, 0, "The change has been reverted.")
	case h.Live() != nil:
		// The command must fit the object as it now stands, also after a restart.
		w.Repair = w.Losses.Update(h, h.Live())
	}
}

// scheduleWeakening sets the next look at a weakening: to tell people of it, or to end it.
func scheduleWeakening(c *engine.Cluster, e *episode.Episode, now time.Time) {
	switch {
	case e.Severity == finding.Info:
		c.Schedule(e, now.Add(fightMayShow))
	case e.Explained:
		c.Schedule(e, fact.Later(e.Detected.Add(fightMayShow), now.Add(time.Second)))
	default:
		c.Schedule(e, e.Detail.(*weakened).Until)
	}
}

// OnDue tells people of a weakening that was held back, unless an open fight still explains it.
func (w *weakened) OnDue(c *engine.Cluster, e *episode.Episode) bool {
	if !e.Explained {
		return false
	}
	fight := c.FightOver(e.Subject.Object, e.Due)
	switch {
	case w.Back && (e.CausedBy != "" || e.Severity == finding.Info):
		isOver := !w.Until.After(e.Due)
		if !isOver {
			c.Schedule(e, w.Until)
		}
		return !isOver
	case fight != nil && fight.ID == e.CausedBy && !fight.Due.IsZero():
		c.Schedule(e, fight.Due)
		return true
	case w.Back:
		w.Until = fact.Later(w.Until, e.Due.Add(engine.ShortestFix))
	}
	e.Explained = false
	e.Rating = guardsLess
	c.Escalate(e)
	c.Schedule(e, w.Until)
	return true
}
