package detect

import "time"

// habit is how one writer's turns relate to a rival's writes.
//
// A turn is a burst: an enforcer may patch two dozen webhooks one by one. Following the rival
// closely is no answer when it could not have been otherwise: when the rival was busy with
// someone else or had long been writing unanswered, or when the writer itself never paused.
type habit struct {
	within time.Duration

	turns int
	// answers has the first write of each turn that answered, and began is the first write that was answered.
	answers []*entry
	began   time.Time

	turnStart, ownLast time.Time
	// provocation is the rival's latest write, and pending says that the writer has not written since.
	provocation *entry
	pending     bool
	// spellStart is when the rival's present run of writes began, and busy says that a third writer took part in it.
	spellStart time.Time
	busy       bool

	thirdSinceRival, thirdSinceOwn bool
}

// habitOf splits a writer's writes into turns, and finds those that answer the rival.
func habitOf(who, rival *actor, log []*entry, within time.Duration) *habit {
	same := sameWriter
	if sameWriter(who, rival) {
		same = sameReplica
	}
	h := &habit{within: within}
	for _, e := range log {
		switch {
		case !e.mayChange() || e.write.deletes() || e.resyncs:
		case e.edits() && same(e.who, who):
			h.ownWrite(e)
		case e.edits() && same(e.who, rival):
			h.rivalWrite(e)
		default:
			h.thirdSinceRival, h.thirdSinceOwn = true, true
		}
	}
	return h
}

func (h *habit) reaches(answers int, share float64) bool {
	return len(h.answers) >= answers && float64(len(h.answers)) >= share*float64(h.turns)
}

// burstGap is the longest pause within a turn, and spellGap the longest within a run of writes.
func (h *habit) burstGap() time.Duration { return h.within / 5 }
func (h *habit) spellGap() time.Duration { return 3 * h.within }

func (h *habit) rivalWrite(e *entry) {
	if h.pending && e.at.Sub(h.provocation.at) <= h.spellGap() {
		h.busy = h.busy || h.thirdSinceRival
	} else {
		h.spellStart, h.busy = e.at, false
	}
	h.provocation, h.pending, h.thirdSinceRival = e, true, false
}

func (h *habit) ownWrite(e *entry) {
	rolling := e.at.Sub(h.ownLast) <= h.burstGap()
	prompt := h.provocation != nil && e.at.Sub(h.provocation.at) <= h.within
	if sameTurn := !h.pending && !h.thirdSinceOwn && (rolling || prompt); !sameTurn {
		restless := rolling && e.at.Sub(h.turnStart) > h.within
		// Two writers that both write every few seconds are trouble even if neither waits for the other.
		fresh := e.at.Sub(h.spellStart) <= h.within || e.at.Sub(h.ownLast) <= h.spellGap()
		if h.pending && prompt && fresh && !h.busy && !restless && (e.isOpaque() || h.provocation.isOpaque()) {
			if h.answers = append(h.answers, e); h.began.IsZero() {
				h.began = h.spellStart
			}
		}
		h.turns++
		h.turnStart = e.at
	}
	h.ownLast, h.pending, h.thirdSinceOwn = e.at, false, false
}
