package detect

import (
	"slices"
	"time"
)

// Without bodies, a fight shows only in its timing: one writer keeps answering another.

// watchAnswers checks whether a write answers another writer's, and whether that has become a habit.
func (d *Detector) watchAnswers(h *history, i int) {
	e, rule := h.log[i], &d.rules.Oscillation
	if !e.edits() {
		return
	}
	about := fightOver(h.object)
	for _, rival := range provokers(h.since(e.at.Add(-rule.AnswerWithin), i)) {
		open := d.current(about, e.at)
		if open != nil && open.isParty(e.who) && open.isParty(rival) && (!sameWriter(e.who, rival) || open.areRivals(e.who, rival)) {
			d.addAnswers(open, rival, e)
			continue
		}
		start := later(e.at.Add(-rule.Window), d.spentUntil(about).Add(time.Nanosecond))
		habit := habitOf(e.who, rival, h.since(start, i), rule.AnswerWithin)
		if !habit.reaches(rule.Answers, rule.AnswerShare) {
			continue
		}
		if open != nil {
			d.addAnswers(open, rival, habit.answers...)
			continue
		}
		open = d.begin(newEpisode(about, Warning, Metadata, habit.answers[0].evidence()))
		open.Fight, open.First = &fight{}, habit.began
		d.addAnswers(open, rival, habit.answers...)
		d.fire(open, e.at)
		d.explainStorm(open, e.at)
	}
}

// edits reports whether a write may have changed a field. Creates and deletes, unless
// they replace the object, are left to the rule on existence, which needs no bodies.
func (e *entry) edits() bool {
	return e.replaces || e.mayChange() && !e.write.creates() && !e.write.deletes() && !e.resyncs
}

// isOpaque reports whether a lack of bodies hides what a write did. After a gap it is a
// missing write that does, and that one's writer may be the true rival.
func (e *entry) isOpaque() bool { return e.outcome == Accepted && !e.gap || e.unread }

// provokers returns who has written since the last entry's writer last did, where bodies do not tell the story.
func provokers(recent []*entry) []*actor {
	e := recent[len(recent)-1]
	var found []*actor
	for _, other := range slices.Backward(recent[:len(recent)-1]) {
		switch {
		case !other.edits():
		case sameReplica(other.who, e.who):
			return found
		case !other.isOpaque() && !e.isOpaque():
		case len(found) < maxSuspects && !slices.ContainsFunc(found, func(who *actor) bool { return sameReplica(who, other.who) }):
			found = append(found, other.who)
		}
	}
	return found
}

func (e *episode) areRivals(a, b *actor) bool {
	isRival := func(who *actor) bool {
		return slices.ContainsFunc(e.Shares, func(s share) bool { return s.Rival && sameReplica(&s.Actor, who) })
	}
	return isRival(a) && isRival(b)
}

func (d *Detector) addAnswers(e *episode, rival *actor, answers ...*entry) {
	f, enough := e.Fight, d.rules.Oscillation.Answers
	for _, answer := range answers {
		e.enlistRivals(rival, answer.who)
		if answer.at.Before(e.First) || !answer.claim(countedAsRevert) {
			continue
		}
		e.Reverts++
		d.extend(e, answer.evidence())
		f.Answers = append(f.Answers[max(0, len(f.Answers)-enough+1):], answer.at)
		if len(f.Answers) == enough && answer.at.Sub(f.Answers[0]).Abs() < time.Duration(enough-1)*time.Minute {
			f.Severe = true
		}
	}
	d.rateFight(e)
}
