package ingest

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
	"time"
)

// PassSlotWidth is the time that one PassSlot covers. Slots begin at multiples of it in Unix time.
const PassSlotWidth = 10 * time.Second

// The limits of Tally.Passed. Together they take about 85 MB.
const (
	maxPassSlots   = 2_000_000
	maxPassClasses = 50_000
)

// RequestClass is a kind of request: all that a webhook's rules can tell of it, and the webhooks that it met.
type RequestClass struct {
	Cluster, Verb, Group, Resource, Subresource, Namespace string
	// Called has " CONFIGURATION/WEBHOOK " for each mutating webhook, or is "*" where those could not be read.
	Called string
}

// PassSlot sums up the requests of one class that passed within one PassSlotWidth.
type PassSlot struct {
	// First and Last are stage timestamps, in Unix microseconds.
	First, Last int64
	// Marks has one bit set for each request, chosen by a hash of its stage timestamp. So a repeated
	// event changes nothing.
	Marks uint64
	// Origins has the Bits of each request's Origin.
	Origins uint64
}

// Count estimates the number of requests. It is close up to about 100, and never above 311.
func (s PassSlot) Count() int {
	unset := max(float64(bits.OnesCount64(^s.Marks)), 0.5)
	return int(math.Round(-64 * math.Log(unset/64)))
}

// PassAt returns the slot of a single request. One of unknown origin counts for every apiserver.
func PassAt(at time.Time, origin Origin) PassSlot {
	micros := at.UnixMicro()
	origins := cmp.Or(origin.Bits, math.MaxUint64)
	return PassSlot{First: micros, Last: micros, Marks: 1 << (mix(uint64(micros)) >> 58), Origins: origins}
}

// mix takes two rounds, or evenly spaced times would fall on the bits too evenly for Count.
func mix(number uint64) uint64 {
	const multiplier = 0x9e3779b97f4a7c15
	hash := number * multiplier
	return (hash ^ hash>>32) * multiplier
}

func (s PassSlot) index() int64 { return s.First / int64(PassSlotWidth/time.Microsecond) }

func bySlot(a, b PassSlot) int { return cmp.Compare(a.index(), b.index()) }

// AppendSlot appends s, or joins it to the last slot if they cover the same time.
func AppendSlot(slots []PassSlot, s PassSlot) []PassSlot {
	if len(slots) == 0 || slots[len(slots)-1].index() != s.index() {
		return append(slots, s)
	}
	last := &slots[len(slots)-1]
	*last = PassSlot{min(last.First, s.First), max(last.Last, s.Last), last.Marks | s.Marks, last.Origins | s.Origins}
	return slots
}

// mergeSlots adds more to slots, both in order. It leaves out, and counts, the new slots beyond free.
func mergeSlots(slots, more []PassSlot, free int) (merged []PassSlot, dropped int64) {
	if len(more) == 0 {
		return slots, 0
	}
	// Input mostly comes in order of time, so most slots stay where they are.
	start, _ := slices.BinarySearchFunc(slots, more[0], bySlot)
	later := slices.Clone(slots[start:])
	merged = slices.Grow(slots[:start], len(later)+min(len(more), free))
	for _, s := range more {
		for len(later) > 0 && later[0].index() <= s.index() {
			merged = append(merged, later[0])
			later = later[1:]
		}
		size := len(merged)
		merged = AppendSlot(merged, s)
		if len(merged)+len(later) > len(slots)+free {
			merged = merged[:size]
			dropped++
		}
	}
	return append(merged, later...), dropped
}

// AddPasses adds slots in any order to Passed. It changes them.
func (t *Tally) AddPasses(passes map[RequestClass][]PassSlot) {
	for class, slots := range passes {
		slices.SortFunc(slots, bySlot)
		joined := slots[:0]
		for _, s := range slots {
			joined = AppendSlot(joined, s)
		}
		passes[class] = joined
	}
	t.addPassed(passes)
}

func (t *Tally) addPassed(passed map[RequestClass][]PassSlot) {
	if len(passed) == 0 {
		return
	}
	if t.Passed == nil {
		t.Passed = make(map[RequestClass][]PassSlot, len(passed))
	}
	free, counted := 0, false
	for class, more := range passed {
		slots := t.Passed[class]
		switch {
		case slots == nil && len(t.Passed) >= maxPassClasses:
			t.PassedDropped += int64(len(more))
			continue
		case len(more) == 1 && len(slots) > 0 && more[0].index() == slots[len(slots)-1].index():
			// The usual case in a stream needs no new slot, which spares counting them for every message.
		case !counted:
			free, counted = t.freeSlots(), true
		}
		merged, dropped := mergeSlots(slots, more, max(free, 0))
		t.PassedDropped += dropped
		free -= len(merged) - len(slots)
		if len(merged) > 0 {
			t.Passed[class] = merged
		}
	}
}

func (t *Tally) freeSlots() int {
	free := maxPassSlots
	for _, slots := range t.Passed {
		free -= len(slots)
	}
	return free
}
