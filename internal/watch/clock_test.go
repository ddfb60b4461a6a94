package watch

import (
	"slices"
	"testing"
	"time"

	"github.com/tussle/tussle/detect"
)

const (
	day  = 24 * time.Hour
	year = 365 * day
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// run returns n times, a step apart.
func run(from, step time.Duration, n int) (offsets []time.Duration) {
	for i := range n {
		offsets = append(offsets, from+time.Duration(i)*step)
	}
	return offsets
}

func TestClockFollowsWhatItCanBelieve(t *testing.T) {
	type times = []time.Duration
	live, replay := run(-2*time.Second, time.Second, 3), run(-year, time.Second, 3)
	for name, c := range map[string]struct {
		// Times count from the wall clock's.
		events times
		want   time.Duration
		strays int
	}{
		"a lone first event":            {times{-year}, -year, 0},
		"a late event":                  {append(live, -time.Hour), 0, 0},
		"a stray":                       {append(live, 70*year, time.Second), time.Second, 1},
		"a stray first":                 {slices.Concat(times{70 * year}, live), 0, 1},
		"a stray last":                  {append(live, day), 0, 0},
		"a stray, redelivered":          {slices.Concat(live, run(year, 0, 20), times{time.Second}), time.Second, 20},
		"a burst of strays":             {slices.Concat(live, run(year, time.Second, 10), times{time.Second}), time.Second, 10},
		"a machine an hour ahead":       {append(live, time.Hour, time.Second, time.Hour, 2*time.Second), 2 * time.Second, 0},
		"today's date in a replay":      {append(replay, 0, -year+time.Minute), -year + time.Minute, 0},
		"a long gap":                    {slices.Concat(replay, live), 0, 0},
		"a long gap, then one event":    {append(replay, -day), -day, 0},
		"a stray just after a long gap": {slices.Concat(replay, times{-time.Minute, year}, live), 0, 1},
		"a log set in the future":       {run(year, time.Second, 5), year + 4*time.Second, 0},
		"a sparse log that runs ahead":  {run(0, time.Hour, 100), 99 * time.Hour, 0},
		"a long gap in the future":      {slices.Concat(live, run(year, time.Second, 20)), year + 19*time.Second, 0},
	} {
		clock := clock{marks: map[string]mark{}}
		for _, offset := range c.events {
			clock.see(laneTick{tick: tick{at: noon.Add(offset), fact: new(detect.Fact)}}, noon)
		}
		now := noon
		for range 3 {
			now = now.Add(jumpPatience)
			clock.settle(now, false)
		}
		if got := clock.time(now).Sub(noon); got != c.want || clock.strays != c.strays {
			t.Errorf("%s: the clock is at %v with %d strays, want %v with %d", name, got, clock.strays, c.want, c.strays)
		}
		if clock.settle(now, true); len(clock.facts)+clock.strays != len(c.events) {
			t.Errorf("%s: of %d facts, %d were passed on and %d refused", name, len(c.events), len(clock.facts), clock.strays)
		}
	}
}

func TestClockKeepsPaceWithTheSlowestActiveLane(t *testing.T) {
	c := clock{latest: noon, marks: map[string]mark{}}
	c.see(laneTick{tick{at: noon.Add(-time.Hour)}, "slow"}, noon)
	c.see(laneTick{tick{at: noon}, "fast"}, noon)
	if got := c.time(noon); !got.Equal(noon.Add(-time.Hour)) {
		t.Errorf("with both lanes active: %v", got)
	}
	c.see(laneTick{tick{at: noon}, "fast"}, noon.Add(activeFor))
	if got := c.time(noon.Add(activeFor)); !got.Equal(noon) {
		t.Errorf("with the slow lane idle: %v", got)
	}
}
