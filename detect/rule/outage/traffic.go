package outage

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
	"time"

	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/recent"
)

const (
	// slotWidth is that of ingest.PassSlot. Only slots that are over are weighed, so that
	// the verdict does not depend on how the passes within one were batched.
	slotWidth  = 10 * time.Second
	maxRuns    = 32
	maxOrigins = 16
	// briefRun is the length up to which one apiserver's run may be its share of a blip.
	briefRun = time.Minute
)

// Traffic is one webhook's failures, and the like requests that passed since the first of them.
type Traffic struct {
	// Overall is the run over all classes.
	Overall Run        `json:"overall"`
	Classes []ClassRun `json:"classes,omitempty"`
	// Origins has the runs of the apiservers that failed last.
	Origins []OriginRun `json:"origins,omitempty"`
	Slots   []slot      `json:"slots,omitempty"`
}

// Run is the failures since a like request last passed.
type Run struct {
	First    time.Time `json:"first,omitzero"`
	Last     time.Time `json:"last,omitzero"`
	Failures int       `json:"failures,omitempty"`
	Passed   time.Time `json:"passed,omitzero"`
	// Programs says that not all of them were people's requests.
	Programs bool `json:"programs,omitempty"`
	// Alone says that they went on after a request of another class, or to another apiserver, had passed.
	Alone bool `json:"alone,omitempty"`
}

// ClassRun is the run of one class of request.
type ClassRun struct {
	Class fact.Class `json:"class"`
	Run
}

// OriginRun is the run of one apiserver.
type OriginRun struct {
	Origin fact.Origin `json:"origin"`
	Run
}

// Failure is a failed call, as far as runs are concerned.
type Failure struct {
	At        time.Time
	Class     fact.Class
	Origin    fact.Origin
	OfProgram bool
}

type slot struct {
	Start    time.Time `json:"start"`
	Failures int       `json:"failures,omitempty"`
	// Passes has a bit for each request that passed, chosen by a hash, so that a repeat changes nothing.
	Passes uint64 `json:"passes,omitempty,string"`
}

func (r *Run) fail(f Failure, maxGap time.Duration, anyPassed time.Time) {
	at := f.At
	if !at.After(r.Passed) {
		return
	}
	if r.Failures == 0 || at.Sub(r.Last) > maxGap {
		*r = Run{First: at, Last: at, Passed: r.Passed}
	}
	if at.Before(r.First) {
		r.First = at
	}
	r.Last = fact.Later(r.Last, at)
	r.Failures++
	r.Programs = r.Programs || f.OfProgram
	r.Alone = r.Alone || anyPassed.After(r.First) && at.After(anyPassed)
}

func (r *Run) pass(at time.Time) {
	r.Passed = fact.Later(r.Passed, at)
	switch {
	case r.Failures == 0 || at.Before(r.First):
	case at.Before(r.Last):
		// It arrived late, and only the latest failure is sure to have come after it.
		r.First = r.Last
		r.Failures = 1
	default:
		r.Failures = 0
	}
}

// Reaches reports whether the run has so many failures over so long a time. A nil Run has none.
func (r *Run) Reaches(failures int, period time.Duration) bool {
	return r != nil && r.Failures >= failures && r.Last.Sub(r.First) >= period
}

// Of returns the run of a class that has failed, or nil.
func (t *Traffic) Of(class fact.Class) *Run {
	if at := slices.IndexFunc(t.Classes, func(c ClassRun) bool { return c.Class == class }); at >= 0 {
		return &t.Classes[at].Run
	}
	return nil
}

// At returns the run of an apiserver that has failed, or nil.
func (t *Traffic) At(origin fact.Origin) *Run {
	if at := slices.IndexFunc(t.Origins, func(o OriginRun) bool { return o.Origin == origin }); at >= 0 {
		return &t.Origins[at].Run
	}
	return nil
}

// Fail notes a failure. A run ends at a gap above maxGap or, within one class, above maxClassGap.
func (t *Traffic) Fail(f Failure, maxGap, maxClassGap time.Duration) {
	if t.Of(f.Class) == nil && len(t.Classes) < maxRuns {
		t.Classes = append(t.Classes, ClassRun{Class: f.Class})
	}
	if t.At(f.Origin) == nil && f.Origin.Bits != 0 {
		t.Origins = recent.Append(t.Origins, OriginRun{Origin: f.Origin}, maxOrigins)
	}
	t.Overall.fail(f, maxGap, t.Overall.Passed)
	cmp.Or(t.Of(f.Class), &Run{}).fail(f, maxClassGap, t.Overall.Passed)
	cmp.Or(t.At(f.Origin), &Run{}).fail(f, maxGap, t.Overall.Passed)
	t.slotAt(f.At).Failures++
}

// Pass notes like requests that passed.
func (t *Traffic) Pass(pass *fact.Pass, at time.Time) {
	t.Overall.pass(at)
	cmp.Or(t.Of(pass.Class), &Run{}).pass(at)
	// An apiserver that gets few requests must not add up blips, so another's recovery ends its brief run too.
	recovers := slices.ContainsFunc(t.Origins, func(o OriginRun) bool { return o.Failures > 0 && o.Origin.IsIn(pass) })
	for i := range t.Origins {
		if o := &t.Origins[i]; o.Origin.IsIn(pass) || recovers && o.Last.Sub(o.First) < briefRun {
			o.pass(at)
		}
	}
	t.slotAt(at).Passes |= pass.Marks
}

// HasRun reports whether some class has failed, and not passed since.
func (t *Traffic) HasRun() bool {
	return slices.ContainsFunc(t.Classes, func(c ClassRun) bool { return c.Failures > 0 })
}

func (t *Traffic) slotAt(at time.Time) *slot {
	start := at.Truncate(slotWidth)
	t.Slots = slices.DeleteFunc(t.Slots, func(s slot) bool { return start.Sub(s.Start) > window })
	i, found := slices.BinarySearchFunc(t.Slots, start,
		func(s slot, start time.Time) int { return s.Start.Compare(start) })
	if !found {
		t.Slots = slices.Insert(t.Slots, i, slot{Start: start})
	}
	return &t.Slots[i]
}

// IsNewSlot reports whether a time lies in a later slot than another.
func IsNewSlot(at, earlier time.Time) bool { return at.Truncate(slotWidth).After(earlier) }

// Mix is what failed and what passed in some time.
type Mix struct {
	Failures, Passes int
	// Spread is from the first slot with a failure to the last.
	Spread time.Duration
}

// Between sums up the slots from the one that holds from, to the last that is over at until.
func (t *Traffic) Between(from, until time.Time) Mix {
	var mix Mix
	var first time.Time
	for _, s := range t.Slots {
		if s.Start.Before(from.Truncate(slotWidth)) || !IsNewSlot(until, s.Start) {
			continue
		}
		mix.Failures += s.Failures
		// The estimate of linear counting.
		unset := max(float64(bits.OnesCount64(^s.Passes)), 0.5)
		mix.Passes += int(math.Round(-64 * math.Log(unset/64)))
		if s.Failures > 0 {
			first = cmp.Or(first, s.Start)
			mix.Spread = s.Start.Sub(first)
		}
	}
	return mix
}

// FailsOneIn reports whether at least one request in n failed.
func (m Mix) FailsOneIn(n int) bool { return m.Failures > 0 && n*m.Failures >= m.Failures+m.Passes }
