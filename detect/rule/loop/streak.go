package loop

import (
	"slices"
	"time"

	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/history"
	"github.com/tussle/tussle/detect/recent"
)

const (
	maxWriters = 16
	maxReturns = 100
)

// Streaks has the streaks of one object's writers, in order of use.
type Streaks []Streak

// Streak is one writer's recent successful writes to one object. It counts them in slices of time,
// because a fast loop overruns the history's log long before it has lasted a minute.
type Streak struct {
	Writer string  `json:"writer"`
	Slices []Slice `json:"slices"`
	// Returns has its writes of the last churnWindow that went back to an earlier state.
	Returns []Slice `json:"returns,omitempty"`
	// Changed is when it last may have changed the object.
	Changed time.Time `json:"changed,omitzero"`
}

// Slice is some writes that came close together.
type Slice struct {
	First  fact.Evidence `json:"first"`
	Last   time.Time     `json:"last"`
	Writes int           `json:"writes"`
	Effects
}

// Sum returns slices, which are in order, as one.
func Sum(all []Slice) Slice {
	sum := Slice{First: all[0].First}
	for _, slice := range all {
		sum.merge(slice)
	}
	return sum
}

func (s *Slice) merge(more Slice) {
	s.Last = fact.Later(s.Last, more.Last)
	s.Writes += more.Writes
	s.Add(more.Effects)
}

// Add counts a write, and returns its writer's streak and the write by itself.
// The streak is nil if the write is a reaction: one that soon follows another writer's change.
func (all *Streaks) Add(step *history.Step, window time.Duration) (*Streak, Slice) {
	s := all.use(step.Who.WriterKey())
	reacts := slices.ContainsFunc((*all)[:len(*all)-1], func(other Streak) bool {
		// A reaction changes the object once at most.
		return step.At.Sub(other.Changed).Abs() <= reactWithin &&
			(step.Outcome != history.Changed || other.Changed.After(s.Changed))
	})
	// One writer that moves a gauge at its leisure is an autoscaler, or a person.
	reacts = reacts || step.ChangesOnlyGauges() && step.At.Sub(s.Changed) > reactWithin
	if step.MayChange() && !step.Resyncs {
		s.Changed = step.At
	}
	if reacts {
		return nil, Slice{}
	}
	write := Slice{First: step.Evidence, Last: step.At, Writes: 1, Effects: effectsOf(step)}
	s.count(write, window)
	// The missing write may be a moment behind, and show a fight.
	if !step.Gap {
		s.noteReturn(write)
	}
	return s, write
}

func (all *Streaks) use(writer string) *Streak {
	s := Streak{Writer: writer}
	if at := slices.IndexFunc(*all, func(s Streak) bool { return s.Writer == writer }); at >= 0 {
		s = (*all)[at]
		*all = slices.Delete(*all, at, at+1)
	} else if len(*all) == maxWriters {
		*all = slices.Delete(*all, 0, 1)
	}
	*all = append(*all, s)
	return &(*all)[len(*all)-1]
}

func (s *Streak) count(write Slice, window time.Duration) {
	const slicesPerWindow = 100
	width := window / slicesPerWindow
	at, found := slices.BinarySearchFunc(s.Slices, write.Last.Truncate(width), func(slice Slice, start time.Time) int {
		return slice.First.At.Truncate(width).Compare(start)
	})
	if !found {
		s.Slices = slices.Insert(s.Slices, at, Slice{First: write.First})
	}
	s.Slices[at].merge(write)
	s.Slices = since(s.Slices, s.Slices[len(s.Slices)-1].Last.Add(-window))
}

func (s *Streak) noteReturn(write Slice) {
	s.Returns = since(s.Returns, write.Last.Add(-churnWindow))
	if write.returns() {
		// A recreation stands for its delete too.
		write.Writes += write.Recreations
		s.Returns = recent.Append(s.Returns, write, maxReturns)
	}
}

func since(all []Slice, start time.Time) []Slice {
	for len(all) > 0 && all[0].Last.Before(start) {
		all = all[1:]
	}
	return all
}

// IsHot reports whether the writes are enough and sustained. A burst at start-up and one write
// minutes later span a long time too, so writes must also fall in four separate spells.
func (s *Streak) IsHot(enough int, sustained time.Duration) bool {
	var writes, spells int
	var spellStart time.Time
	for _, slice := range s.Slices {
		writes += slice.Writes
		if slice.First.At.Sub(spellStart) >= sustained/spellsNeeded {
			spellStart = slice.First.At
			spells++
		}
	}
	return writes >= enough && spells >= min(spellsNeeded, enough) &&
		s.Slices[len(s.Slices)-1].Last.Sub(s.Slices[0].First.At) >= sustained
}

// Churn returns the writes that went back to an earlier state, if the latest is one and they are enough.
func (s *Streak) Churn(latest Slice, step *history.Step, enough int) []Slice {
	if !latest.returns() || step.Gap {
		return nil
	}
	sum := Sum(s.Returns)
	enough = min(enough, maxReturns)
	isEnough := len(s.Returns) >= enough || sum.Recreations >= EnoughRecreations
	// Ordinary objects go through the same states all day, and come and go.
	if step.History.Schema.Ordinary {
		isEnough = max(sum.Reorders, sum.Restarts) >= enough || sum.Undone >= EnoughRecreations
	}
	if !isEnough {
		return nil
	}
	return s.Returns
}
