package watch

import (
	"slices"
	"time"

	"github.com/tussle/tussle/detect"
)

const (
	// maxStep is the longest step forward that is believed on the word of one event.
	maxStep = 5 * time.Minute
	// A longer one needs this many different times in a row, or no contradiction within jumpPatience.
	jumpWitnesses = 3
	jumpPatience  = 2 * time.Second
	// farAhead of both the wall clock and the cluster's own, a time is most likely false.
	// Patience does not help it, and it needs more witnesses.
	farAhead     = 12 * time.Hour
	farWitnesses = 16
	// maxDoubted bounds the run of ticks that all have the same few times.
	maxDoubted = 256
	// misledAfter events in a row from far before a clock that is far ahead, the clock is wrong.
	misledAfter = 1000
	// activeFor is how long after its last event a lane goes on setting a cluster's pace.
	activeFor = 5 * time.Second
)

// clock tells a cluster's time from its events alone, so that silence resolves nothing.
type clock struct {
	// first and latest are the ends of what it has believed. Only latest outlasts a restart.
	first, latest time.Time
	marks         map[string]mark
	// doubted is the current run of ticks that are more than a step ahead.
	doubted      []laneTick
	doubtedSince time.Time
	farBehind    int

	// facts are ready for the detector. strays counts the ticks refused as false.
	facts  []*detect.Fact
	strays int
}

type laneTick struct {
	tick
	lane string
}

// mark is how far a lane has got, and when by the wall clock it was last heard.
type mark struct{ at, heard time.Time }

func (c *clock) isFar(at, now time.Time) bool {
	return at.After(now.Add(farAhead)) && at.After(c.latest.Add(farAhead))
}

func (c *clock) see(t laneTick, now time.Time) {
	if !t.at.After(c.latest.Add(maxStep)) {
		c.dropDoubted(now)
		c.believe(t, now)
		return
	}
	// A fact from a machine whose clock is merely off still counts, even if its time does not.
	if t.fact != nil && !c.isFar(t.at, now) {
		c.facts, t.fact = append(c.facts, t.fact), nil
	}
	if len(c.doubted) == 0 {
		c.doubtedSince = now
	}
	c.doubted = append(c.doubted, t)
	times, needed := c.doubtedTimes(), jumpWitnesses
	if !c.latest.IsZero() && c.isFar(times[0], now) {
		needed = farWitnesses
	}
	if len(times) >= needed || len(c.doubted) >= maxDoubted {
		c.jump(times[0], now)
	}
}

func (c *clock) doubtedTimes() []time.Time {
	times := make([]time.Time, len(c.doubted))
	for i, t := range c.doubted {
		times[i] = t.at
	}
	slices.SortFunc(times, time.Time.Compare)
	return slices.CompactFunc(times, time.Time.Equal)
}

// jump goes to the earliest doubted time, and judges the others from there.
func (c *clock) jump(to, now time.Time) {
	if c.latest.IsZero() {
		c.first = to
	}
	doubted := c.doubted
	c.latest, c.doubted = to, nil
	for _, t := range doubted {
		c.see(t, now)
	}
}

func (c *clock) dropDoubted(now time.Time) {
	for _, t := range c.doubted {
		if c.isFar(t.at, now) {
			c.strays++
		} else if t.fact != nil {
			c.facts = append(c.facts, t.fact)
		}
	}
	c.doubted = nil
}

func (c *clock) believe(t laneTick, now time.Time) {
	if t.fact != nil {
		c.facts = append(c.facts, t.fact)
	}
	if t.at.After(c.latest) {
		c.latest = t.at
	}
	if c.farBehind++; !t.at.Before(c.latest.Add(-farAhead)) {
		c.farBehind = 0
	}
	if at := c.marks[t.lane].at; at.After(t.at) {
		t.at = at
	}
	c.marks[t.lane] = mark{t.at, now}
}

// settle believes a jump that nothing has contradicted. At the end of the input there is no more to wait for.
func (c *clock) settle(now time.Time, ended bool) {
	for len(c.doubted) > 0 && (ended || now.Sub(c.doubtedSince) >= jumpPatience) {
		first := c.doubtedTimes()[0]
		if c.isFar(first, now) && (!ended || !c.latest.IsZero()) {
			break
		}
		c.jump(first, now)
	}
	if ended {
		c.dropDoubted(now)
		clear(c.marks)
	}
}

// time is the cluster's time: as far as the slowest active lane has got.
func (c *clock) time(now time.Time) time.Time {
	at := c.latest
	for lane, m := range c.marks {
		if now.Sub(m.heard) >= activeFor {
			delete(c.marks, lane)
		} else if m.at.Before(at) {
			at = m.at
		}
	}
	return at
}

// misled reports that the clock followed false times into the future, and true ones are back.
func (c *clock) misled(now time.Time) bool {
	return c.farBehind >= misledAfter && c.latest.After(now.Add(farAhead))
}
