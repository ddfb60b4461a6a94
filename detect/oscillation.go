package detect

import (
	"slices"
	"time"
)

// fight is what an oscillation has beside the common parts of an episode.
type fight struct {
	Fields []*contested `json:"fields,omitempty"`
	// Answers has the times of the latest answers, where there are no bodies.
	Answers []time.Time `json:"answers,omitempty"`
	// Severe says that the field or the pace makes the fight critical.
	Severe bool `json:"severe,omitempty"`
	// Unguarded is how long the configuration did not exist between the parties' deletes and creates.
	Unguarded time.Duration `json:"unguarded,omitempty"`
}

func fightOver(object Object) subject { return subject{Kind: Oscillation, Object: object} }

// watchFields notes who changed which field, and looks for fields that are taken back.
func (d *Detector) watchFields(h *history, i int) {
	for _, field := range h.holds.absorb(h.log[i], &d.rules.Oscillation) {
		if latest, ok := field.takeBackAt(len(field.ring)-1, &d.rules.Oscillation); ok {
			d.watchTakeBack(h, field, latest)
		}
	}
}

func (d *Detector) watchTakeBack(h *history, field *holds, latest takeBack) {
	about, now := fightOver(h.object), latest.taker.first.at
	open := d.current(about, now)
	if !now.After(d.spentUntil(about)) {
		return
	}
	if open != nil && findContested(open.Fight.Fields, field.field) != nil && open.opposes(latest) {
		d.addTakeBacks(open, field, latest)
		return
	}
	start := later(now.Add(-d.rules.Oscillation.Window), d.spentUntil(about))
	takeBacks := d.disputes(field, start, open)
	if len(takeBacks) == 0 {
		return
	}
	if open != nil {
		d.addTakeBacks(open, field, takeBacks...)
		return
	}
	first := takeBacks[0]
	open = d.begin(newEpisode(about, Warning, Metadata, first.taker.first.evidence()))
	open.Fight = &fight{}
	// The fight began with the change that was taken back, unless that had long been at peace.
	// Installing something starts no fight; deleting it does.
	if undone := first.victim.last; !undone.write.creates() && open.First.Sub(undone.at) <= d.rules.Oscillation.Overwrite && undone.at.Before(open.First) {
		open.First = undone.at
	}
	d.addTakeBacks(open, field, takeBacks...)
	// The same flip in the other webhooks may be a write or two behind.
	for _, other := range h.holds.all() {
		d.addTakeBacks(open, other, d.disputes(other, start, open)...)
	}
	d.fire(open, now)
	d.explainStorm(open, now)
}

// disputes returns a field's take-backs since start, if they are enough to make it contested.
// Fewer will do among the parties of a fight that is already open.
func (d *Detector) disputes(field *holds, start time.Time, open *episode) []takeBack {
	rule := &d.rules.Oscillation
	all := field.takeBacksAfter(start, rule)
	if len(all) < 2 || open == nil && len(all) < rule.TakeBacks {
		return nil
	}
	repeated := withoutBystanders(all)
	if len(repeated) >= rule.TakeBacks {
		return repeated
	}
	if open != nil {
		if known := slices.DeleteFunc(repeated, func(t takeBack) bool { return !open.opposes(t) }); len(known) >= 2 {
			return known
		}
	}
	// One controller that reverts a different person each time is fighting all of them.
	taker := all[len(all)-1].taker.first.who
	if own := slices.DeleteFunc(all, func(t takeBack) bool { return !sameWriter(t.taker.first.who, taker) }); len(own) >= rule.TakeBacks && open == nil {
		return own
	}
	return nil
}

// opposes reports whether both sides of a take-back are already parties.
func (e *episode) opposes(t takeBack) bool {
	return e.isParty(t.victim.last.who) && e.isParty(t.taker.first.who)
}

func (d *Detector) addTakeBacks(e *episode, field *holds, takeBacks ...takeBack) {
	for _, t := range takeBacks {
		victim, taker := t.victim.last, t.taker.first
		e.enlistRivals(victim.who, taker.who)
		e.Fight.contest(field.field, t)
		if victim.write.result != nil || taker.write.result != nil {
			e.Basis = Bodies
		}
		if !taker.at.Before(e.First) && taker.claim(countedAsRevert) {
			e.Reverts++
			d.extend(e, taker.evidence())
			if victim.write.deletes() {
				e.Fight.Unguarded += taker.at.Sub(victim.at)
			}
		}
		e.Fight.Severe = e.Fight.Severe || field.isVital() || field.isFast(&d.rules.Oscillation)
	}
	d.rateFight(e)
}

func (e *episode) enlistRivals(a, b *actor) {
	for _, who := range []*actor{a, b} {
		s := e.enlist(who)
		s.Rival = s.Rival || sameWriter(a, b)
	}
}

func (h *holds) isVital() bool {
	return h.field.Name == caBundleField || h.field.Name == failurePolicyField || h.field.Name == existence
}

// isFast reports whether the latest two rounds, of two take-backs each, took less than a minute each.
func (h *holds) isFast(rule *OscillationRule) bool {
	const rounds = 2
	newest := len(h.ring) - 1
	earlier, ok := h.takeBackAt(newest-2*rounds, rule)
	return ok && h.ring[newest].first != nil && h.ring[newest].first.at.Sub(earlier.taker.first.at) < rounds*time.Minute
}

// rateFight makes a severe fight critical. Without bodies it takes 409s too, as proof of harm.
func (d *Detector) rateFight(e *episode) {
	if e.Fight.Severe && e.Severity != Critical &&
		(e.Basis == Bodies || slices.ContainsFunc(e.Shares, func(s share) bool { return s.Conflicts > 0 && e.isParty(&s.Actor) })) {
		d.raise(e, Critical)
	}
}

// tallyFight counts the writes made during a fight, from the start of its first turn to the end of its latest.
func (d *Detector) tallyFight(h *history, i int) {
	at, turn := h.log[i].at, d.rules.Oscillation.AnswerWithin
	e := d.openAt(fightOver(h.object), at)
	if e == nil || at.Sub(e.Last) > turn {
		return
	}
	for ; i >= 0 && e.First.Sub(h.log[i].at) <= turn && h.log[i].claim(countedInFight); i-- {
		if write := h.log[i]; write.outcome != NoOp || !write.at.Before(e.First) {
			e.tally(write)
		}
	}
	d.rateFight(e)
}
