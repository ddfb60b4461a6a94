package detect

import (
	"fmt"
	"slices"
	"time"
)

// storm is what a conflict storm has beside the common parts of an episode.
type storm struct {
	Sorts counted `json:"sorts"`
}

func stormOn(object Object) subject { return subject{Kind: ConflictStorm, Object: object} }

// conflicts reports a 409 that comes from writers meeting. A denial's code is whatever its webhook chose.
func (e *entry) conflicts() bool { return e.outcome == Conflict && e.write.refusal.Sort != denied }

func (d *Detector) watchStorm(h *history, i int) {
	e, rule, about := h.log[i], d.rules.ConflictStorm, stormOn(h.object)
	if !e.conflicts() {
		return
	}
	open := d.current(about, e.at)
	var recent []*entry
	for _, other := range slices.Backward(h.since(later(e.at.Add(-rule.Window), d.spentUntil(about).Add(time.Nanosecond)), i)) {
		if len(recent) >= rule.Conflicts && other.marks&countedInStorm != 0 {
			break
		}
		if other.conflicts() {
			recent = append(recent, other)
		}
	}
	slices.Reverse(recent)
	// A late 409 belongs to the storm around it, however few came before it.
	within := open != nil && !e.at.Before(open.First) && !e.at.After(open.Last)
	if len(recent) < rule.Conflicts && !within {
		return
	}
	if open == nil {
		open = d.begin(newEpisode(about, Warning, Metadata, recent[0].evidence()))
		open.Storm = &storm{}
	}
	for _, conflict := range recent {
		if conflict.claim(countedInStorm) {
			open.enlist(conflict.who).Conflicts++
			open.Storm.Sorts.add(string(conflict.write.refusal.Sort))
			d.extend(open, conflict.evidence())
		}
	}
	if cause := d.stormCause(h, open, e.at); cause != "" {
		open.CausedBy = cause
	} else if open.Explained && open.CausedBy != "" {
		// The storm has outlived its explanation, so nobody knows of it any more.
		d.speakUp(open)
	}
	turn := d.rules.Oscillation.AnswerWithin
	if !open.fired() {
		open.Explained = open.CausedBy != "" || tradesWrites(h.since(e.at.Add(-turn), i))
		d.fire(open, e.at)
	}
	if open.awaitsCause() {
		d.schedule(open, open.Detected.Add(2*turn))
	}
}

// tradesWrites reports whether the writer of the last entry and another have both just changed the object.
// In a fast fight the tenth 409 can come a moment before the fight is proved, and would page twice.
func tradesWrites(recent []*entry) bool {
	who := recent[len(recent)-1].who
	return slices.ContainsFunc(recent, func(e *entry) bool { return e.edits() && sameReplica(e.who, who) }) &&
		slices.ContainsFunc(recent, func(e *entry) bool { return e.edits() && !sameReplica(e.who, who) })
}

// awaitsCause reports a storm that keeps quiet for a moment, in case a fight turns out to explain it.
func (e *episode) awaitsCause() bool { return e.Explained && e.CausedBy == "" }

func (d *Detector) speakUp(s *episode) {
	s.CausedBy, s.Explained = "", false
	d.tell(Escalated, s)
	d.scheduleEnd(s)
}

// stormCause returns the id of an open finding that accounts for a storm.
func (d *Detector) stormCause(h *history, s *episode, at time.Time) string {
	candidates := []subject{applyTo(h.object), fightOver(h.object)}
	for _, writer := range h.streaks {
		candidates = append(candidates, writer.subject(h.object))
	}
	for _, about := range candidates {
		if cause := d.openAt(about, at); cause != nil && cause.explains(s.Storm) {
			return cause.ID
		}
	}
	return ""
}

func (e *episode) explains(s *storm) bool {
	refusedApplies := conflictSort(s.Sorts.names()[0]) == fieldOwned
	switch {
	case e.Refused != nil:
		return refusedApplies
	case e.Loop != nil:
		// Writes that change nothing make no version stale.
		return !refusedApplies && e.Loop.NoOps < e.Shares[0].Writes/2
	}
	return true
}

// explainStorm links a storm that fired first to the finding that turns out to be its cause.
// If nobody has been told of the storm yet, nobody needs to be.
func (d *Detector) explainStorm(cause *episode, at time.Time) {
	if s := d.current(stormOn(cause.Subject.Object), at); s != nil && s.CausedBy == "" && cause.explains(s.Storm) {
		s.CausedBy, s.Explained = cause.ID, s.Explained || slices.Contains(d.updates, pendingUpdate{Fired, s})
		d.scheduleEnd(s)
	}
}

func (s *storm) narrate(situation *situation, c *cast) {
	f, sorts := situation.finding, s.Sorts.ranked()
	situation.traits = append(situation.traits, sorts[0].Name)
	for i := range sorts {
		sorts[i].Name = conflictWords[conflictSort(sorts[i].Name)]
	}
	reason := "each for " + sorts[0].Name
	if len(sorts) > 1 {
		reason = "for " + listCounts(sorts, 3)
	}
	f.Summary = fmt.Sprintf("%s got %s (409), %s", list(c.labels(), 3), count(f.Counts.Conflicts, "conflict"), reason)
	if f.CausedBy != "" {
		situation.traits = append(situation.traits, "explained")
	}
}
