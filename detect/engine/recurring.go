package engine

import (
	"slices"
	"time"

	"github.com/tussle/tussle/detect/episode"
	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/history"
)

// Fights, loops and refusals consist of writes. They end when those stop, and may recur.

// Extend adds evidence to such an episode.
func (c *Cluster) Extend(e *episode.Episode, next fact.Evidence) {
	c.AddEvidence(e, next)
	c.ScheduleEnd(e)
}

// ScheduleEnd sets when it ends if no more evidence comes: after three times its longest gap, within the
// bounds of the settings, or after a week if it comes and goes.
func (c *Cluster) ScheduleEnd(e *episode.Episode) {
	if e.ComesAndGoes() {
		c.Schedule(e, e.Last.Add(max(episode.Memory, c.Settings.Resolve.Max)))
	} else {
		c.Schedule(e, e.QuietAfter(c.Settings.Resolve.Min, c.Settings.Resolve.Max))
	}
}

// FireRecurring fires such an episode, unless it has fired.
// Given the object's history, it also works out whether the input has its start.
func (c *Cluster) FireRecurring(e *episode.Episode, h *history.History, at time.Time) {
	if e.HasFired() {
		return
	}
	// A log's first write shows no change, so the first evidence may be two or three pauses in.
	const pauses = 3
	isCreation := func(write *history.Entry) bool { return write.Write.Creates() && !write.At.After(e.First) }
	e.UnderWay = h != nil && !c.Began.IsZero() && e.First.Sub(c.Began) <= pauses*e.LongestGap &&
		!slices.ContainsFunc(h.Log, isCreation)
	e.MayRecur = true
	c.Fire(e, at)
	c.ScheduleEnd(e)
}

// Worsen sets a higher severity. What turns critical ends soon after it stops, however slow it was before.
func (c *Cluster) Worsen(e *episode.Episode, rating episode.Rating) {
	if rating.Severity <= e.Severity {
		return
	}
	if rating.Severity == finding.Critical && len(e.Pauses) > 0 {
		e.LongestGap = 0
	}
	c.Raise(e, rating)
	c.ScheduleEnd(e)
}

// NoteSuccess cuts short the wait for a finding about refusals, once the refused writer gets through.
func (c *Cluster) NoteSuccess(about episode.Subject, step *history.Step) {
	e := c.OpenAt(about, step.At)
	if e == nil || step.At.Before(e.Last) || !e.Writers[0].Actor.SameWriter(step.Who) {
		return
	}
	if soon := step.At.Add(c.Settings.Resolve.Min); soon.Before(e.Due) {
		c.Schedule(e, soon)
	}
}

// IsActive tells an episode that is going on from one that is only remembered.
func (c *Cluster) IsActive(e *episode.Episode, at time.Time) bool {
	return at.Sub(e.Last) <= c.Settings.Resolve.Min
}

// WindowStart is the start of a window that ends at a time, less what belongs to a subject's finished episodes.
func (c *Cluster) WindowStart(about episode.Subject, end time.Time, window time.Duration) time.Time {
	return fact.Later(end.Add(-window), c.ResolvedUntil(about).Add(time.Nanosecond))
}

// ShortestFix is how long any fix must last: a deleted object may be about to be created again.
const ShortestFix = time.Minute

// FixMustLast is how long a fix to an object has to last before its finding resolves. One that cannot be verified
// takes longer, and during a fight, whose other party may undo it, it has to outlast the rounds.
func (c *Cluster) FixMustLast(ref finding.Object, at time.Time, doubtful bool) time.Duration {
	if fight := c.FightOver(ref, at); fight != nil {
		return max(c.Settings.Resolve.Min, 3*fight.LongestGap)
	}
	if doubtful {
		return c.Settings.Resolve.Min
	}
	return min(ShortestFix, c.Settings.Resolve.Min)
}
