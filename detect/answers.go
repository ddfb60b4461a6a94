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
		habit := countTurns(h.since(start, i), e.who, rival, rule.AnswerWithin)
		if len(habit.answers) < rule.Answers || float64(len(habit.answers)) < rule.AnswerShare*float64(habit.turns) {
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

// edits reports whether a write may have changed a field. Creates and deletes
// are left to the rule on existence, which needs no bodies.
func (e *entry) edits() bool { return e.mayChange() && !e.write.creates() && !e.write.deletes() }

// isOpaque reports whether a lack of bodies hides what a write did. After a gap it is a
// missing write that does, and that one's writer may be the true rival.
func (e *entry) isOpaque() bool { return e.outcome == Accepted && !e.gap }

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
		case len(found) < 4 && !slices.ContainsFunc(found, func(who *actor) bool { return sameReplica(who, other.who) }):
			found = append(found, other.who)
		}
	}
	return found
}

// habit is how one writer's turns relate to a rival's writes.
type habit struct {
	turns int
	// answers has the first write of each turn that answered, and began is the first write that was answered.
	answers []*entry
	began   time.Time
}

// countTurns splits a writer's writes into turns, and finds those that answer the rival.
//
// A turn is a burst: an enforcer may patch two dozen webhooks one by one. Following the rival
// closely is no answer when it could not have been otherwise: when the rival had been writing
// unanswered for a while, or was busy with someone else, or the writer itself never paused.
func countTurns(log []*entry, who, rival *actor, within time.Duration) habit {
	same := sameWriter
	if sameWriter(who, rival) {
		same = sameReplica
	}
	burstGap, spellGap := within/5, 3*within
	var (
		h                   habit
		turnStart, ownLast  time.Time
		spellStart          time.Time // of the rival's writes since the writer's last
		provocation         *entry    // the rival's latest write
		pending             bool      // the rival has written since the writer last did
		thirdSinceRival     bool
		thirdSinceOwn, busy bool
	)
	for _, e := range log {
		switch {
		case !e.mayChange():
		case !e.edits() || !same(e.who, who) && !same(e.who, rival):
			thirdSinceRival, thirdSinceOwn = true, true
		case same(e.who, rival):
			if !pending || e.at.Sub(provocation.at) > spellGap {
				spellStart, busy = e.at, false
			} else {
				busy = busy || thirdSinceRival
			}
			provocation, pending, thirdSinceRival = e, true, false
		default:
			rolling := e.at.Sub(ownLast) <= burstGap
			sameTurn := !pending && !thirdSinceOwn && h.turns > 0 && (rolling || provocation != nil && e.at.Sub(provocation.at) <= within)
			if !sameTurn {
				restless := rolling && e.at.Sub(turnStart) > within
				if pending && !busy && !restless && e.at.Sub(spellStart) <= within && (e.isOpaque() || provocation.isOpaque()) {
					if h.answers = append(h.answers, e); h.began.IsZero() {
						h.began = spellStart
					}
				}
				h.turns++
				turnStart = e.at
			}
			ownLast, pending, thirdSinceOwn = e.at, false, false
		}
	}
	return h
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
