package historydb

import (
	"slices"
	"time"

	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/history"
	"github.com/tussle/tussle/sinks/present"
	"github.com/tussle/tussle/sinks/report"
)

const (
	// foldPeriod bounds the time that a folded row stands for.
	foldPeriod = 30 * time.Minute
	// In a fight over many fields, each sort of write comes in bursts. While the other sorts go on, it takes
	// shortestAbsence to end its run.
	shortestAbsence = time.Minute
	// fewestAlike is the first and the last, and enough between them to be worth a fold.
	fewestAlike = 4
	// Of writes that each set new values, it takes fewestVaried to be a loop, and a timeline shows the first shownValues.
	fewestVaried, shownValues = 10, 3
)

// fold replaces sorted rows, some of which may be folded already, by fewer that give the same counts. Within each
// foldPeriod, the first and the last write of each sort stay whole, and one row stands for those between them.
func fold(rows []queuedRow, shapes map[ID]shape, staysWhole func(Row) bool) (kept []queuedRow) {
	for len(rows) > 0 {
		end := rows[0].At.Truncate(foldPeriod).Add(foldPeriod)
		n := slices.IndexFunc(rows, func(r queuedRow) bool { return !r.At.Before(end) || staysWhole(r.Row) })
		if n < 0 {
			n = len(rows)
		}
		// A write that stays whole is a period by itself, so that what came before is counted apart.
		n = max(n, 1)
		for _, fight := range splitFights(rows[:n], shapes) {
			kept = append(kept, foldPeriodOf(fight, shapes)...)
		}
		rows = rows[n:]
	}
	return kept
}

// shape is the same for effects that differ only in their values.
type shape struct {
	id      ID
	outcome history.Outcome
}

// splitFights cuts the rows where a run of changes begins after all others have ended. Two fights may share their
// refusals and no-ops, and one row must not stand for those of both.
func splitFights(rows []queuedRow, shapes map[ID]shape) (fights [][]queuedRow) {
	changes := slices.DeleteFunc(slices.Clone(rows), func(r queuedRow) bool {
		effect := history.Effect{Request: history.Request{Outcome: shapes[r.Effect].outcome}}
		return r.Revealed == 0 && !effect.MayChange()
	})
	runs := runsOf(changes, resumptions(rows), func(id ID) ID { return shapes[id].id })
	slices.SortFunc(runs, func(a, b []queuedRow) int { return a[0].At.Compare(b[0].At) })
	var busyUntil time.Time
	for _, run := range runs {
		if run[0].At.After(busyUntil) {
			if n := countUntil(rows, run[0].At.Add(-1)); n > 0 {
				fights = append(fights, rows[:n])
				rows = rows[n:]
			}
		}
		busyUntil = fact.Later(busyUntil, run[len(run)-1].end())
	}
	return append(fights, rows)
}

func foldPeriodOf(rows []queuedRow, shapes map[ID]shape) (kept []queuedRow) {
	resumed := resumptions(rows)
	isVaried := func(r queuedRow) bool { return r.Varied }
	rare := slices.DeleteFunc(slices.Clone(rows), func(r queuedRow) bool { return !isVaried(r) })
	for _, run := range runsOf(slices.DeleteFunc(slices.Clone(rows), isVaried), resumed, func(id ID) ID { return id }) {
		if writesIn(run) >= fewestAlike {
			kept = append(kept, foldMiddle(run, 1, false)...)
		} else {
			rare = append(rare, run...)
		}
	}
	slices.SortFunc(rare, func(a, b queuedRow) int { return compareRows(a.Row, b.Row) })
	for _, run := range runsOf(rare, resumed, func(id ID) ID { return shapes[id].id }) {
		if writesIn(run) >= fewestVaried {
			run = foldMiddle(run, shownValues, true)
		}
		kept = append(kept, run...)
	}
	return kept
}

// resumptions returns when the writes went on after each pause in all of them.
func resumptions(rows []queuedRow) (times []time.Time) {
	busyUntil := rows[0].At
	for _, r := range rows {
		if r.At.Sub(busyUntil) > report.BurstGap {
			times = append(times, r.At)
		}
		busyUntil = fact.Later(busyUntil, r.end())
	}
	return times
}

// anyWithin reports whether one of some sorted times is in the period that ends at last.
func anyWithin(times []time.Time, last time.Time, period time.Duration) bool {
	next, _ := slices.BinarySearchFunc(times, last.Add(1-period), time.Time.Compare)
	return next < len(times) && !times[next].After(last)
}

// runsOf groups the rows whose effects are of one sort. A run ends at a pause, since a fold is read as an even one.
func runsOf(rows []queuedRow, resumed []time.Time, sortOf func(effect ID) ID) (runs [][]queuedRow) {
	const pauseFactor = 5
	keyOf := func(r queuedRow) [2]ID { return [2]ID{sortOf(r.Effect), sortOf(r.Revealed)} }
	for _, alike := range present.Group(rows, keyOf) {
		pauses := make([]time.Duration, len(alike))
		for i := 1; i < len(alike); i++ {
			pauses[i] = alike[i].At.Sub(alike[i-1].end())
		}
		usual := slices.Sorted(slices.Values(pauses))[len(pauses)/2]
		start := 0
		for i, pause := range pauses {
			if pause > pauseFactor*usual && (pause > shortestAbsence || anyWithin(resumed, alike[i].At, pause)) {
				runs = append(runs, alike[start:i])
				start = i
			}
		}
		runs = append(runs, alike[start:])
	}
	return runs
}

// foldMiddle keeps the first few rows and the last.
func foldMiddle(rows []queuedRow, first int, varied bool) []queuedRow {
	last := len(rows) - 1
	if last-first < 2 {
		return rows
	}
	middle := rows[first]
	middle.AuditID = ""
	middle.Manifest = 0
	middle.Folded = writesIn(rows[first:last])
	middle.Varied = varied
	for _, r := range rows[first:last] {
		middle.Until = fact.Later(middle.Until, r.end())
	}
	return append(rows[:first:first], middle, rows[last])
}

func writesIn(rows []queuedRow) (n int) {
	for _, r := range rows {
		n += max(r.Folded, 1)
	}
	return n
}

// end is the time of the last write that a row stands for.
func (r *Row) end() time.Time { return fact.Later(r.At, r.Until) }
