package history

import (
	"slices"
	"time"

	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/object"
)

// MaxSuspects bounds the other writers that one write is tested against.
const MaxSuspects = 4

// ReactionStats is how one writer's turns relate to a rival's writes. Without bodies, a fight shows only in that.
//
// A turn is a burst: an enforcer may patch two dozen webhooks one by one. Following the rival closely is
// no reaction when it could not have been otherwise: when the rival was busy with someone else or had
// long been writing alone, or when the writer itself never paused.
type ReactionStats struct {
	// Reactions has the first write of each turn that was one, and Began is the first write that got one.
	Reactions []*Entry
	Began     time.Time

	within             time.Duration
	turns              int
	turnStart, ownLast time.Time
	// rivalLast is the rival's latest write, and pending says that the writer has not written since.
	rivalLast *Entry
	pending   bool
	// runStart is when the rival's present run of writes began, and busy says that a third writer took part in it.
	runStart time.Time
	busy     bool

	thirdSinceRival, thirdSinceOwn bool
}

// ReactionsOf splits a writer's writes into turns, and finds those that follow the rival within the given time.
func ReactionsOf(who, rival *fact.Actor, log []*Entry, within time.Duration) *ReactionStats {
	same := (*fact.Actor).SameWriter
	if who.SameWriter(rival) {
		same = (*fact.Actor).SameReplica
	}
	s := &ReactionStats{within: within}
	for _, e := range log {
		switch {
		case !e.MayChange() || e.Write.Deletes() || e.Resyncs || e.Design == object.Routine:
		case !e.mayUndo(log[len(log)-1]):
		case e.Edits() && same(e.Who, who):
			s.ownWrite(e)
		case e.Edits() && same(e.Who, rival):
			s.rivalWrite(e)
		default:
			s.thirdSinceRival = true
			s.thirdSinceOwn = true
		}
	}
	return s
}

// Reach reports whether there are so many reactions, and in such a share of the writer's turns.
func (s *ReactionStats) Reach(reactions int, share float64) bool {
	return len(s.Reactions) >= reactions && float64(len(s.Reactions)) >= share*float64(s.turns)
}

// burstGap is the longest pause within a turn, and runGap the longest within a run of writes.
func (s *ReactionStats) burstGap() time.Duration { return s.within / 5 }
func (s *ReactionStats) runGap() time.Duration   { return 3 * s.within }

func (s *ReactionStats) rivalWrite(e *Entry) {
	if s.pending && e.At.Sub(s.rivalLast.At) <= s.runGap() {
		s.busy = s.busy || s.thirdSinceRival
	} else {
		s.runStart = e.At
		s.busy = false
	}
	s.rivalLast = e
	s.pending = true
	s.thirdSinceRival = false
}

func (s *ReactionStats) ownWrite(e *Entry) {
	rolling := e.At.Sub(s.ownLast) <= s.burstGap()
	prompt := s.rivalLast != nil && e.At.Sub(s.rivalLast.At) <= s.within
	if sameTurn := !s.pending && !s.thirdSinceOwn && (rolling || prompt); !sameTurn {
		restless := rolling && e.At.Sub(s.turnStart) > s.within
		// Two writers that both write every few seconds are trouble even if neither waits for the other.
		fresh := e.At.Sub(s.runStart) <= s.within || e.At.Sub(s.ownLast) <= s.runGap()
		isNewWork := e.Write.Schema.Ordinary && e.Write.Subresource == fact.Status && e.At.Sub(s.turnStart) > longRound
		if s.pending && prompt && fresh && !s.busy && !restless && !isNewWork && (e.IsOpaque() || s.rivalLast.IsOpaque()) {
			s.Reactions = append(s.Reactions, e)
			if s.Began.IsZero() {
				s.Began = s.runStart
			}
		}
		s.turns++
		s.turnStart = e.At
	}
	s.ownLast = e.At
	s.pending = false
	s.thirdSinceOwn = false
}

// Suspects returns who has written since the last entry's writer last did, where no bodies show what they changed.
func (s *Step) Suspects(within time.Duration) []*fact.Actor {
	e, start := s.Entry, s.At.Add(-within)
	var found []*fact.Actor
	for _, other := range slices.Backward(s.History.Log[:s.Index]) {
		switch {
		case other.At.Before(start):
			return found
		case !other.Edits() || !other.mayUndo(e):
		case other.Who.SameReplica(e.Who):
			return found
		case !other.IsOpaque() && !e.IsOpaque(), other.scalesBeside(e):
		case e.Write.Schema.Ordinary && areStepsOfOne(other.Who, e.Who):
		case len(found) < MaxSuspects && !slices.ContainsFunc(found, other.Who.SameReplica):
			found = append(found, other.Who)
		}
	}
	return found
}
