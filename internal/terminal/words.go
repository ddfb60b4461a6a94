package terminal

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/tussle/tussle/detect"
)

// Count writes "1 write" or "1,200 writes".
func Count[N int | int64](n N, noun string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(int(n), noun, "")
}

// Period writes a duration in its two largest units.
func Period(d time.Duration) string {
	const day = 24 * time.Hour
	pair := func(large time.Duration, largeUnit string, small time.Duration, smallUnit string) string {
		d = d.Round(small)
		if d%large == 0 {
			return fmt.Sprintf("%d %s", d/large, largeUnit)
		}
		return fmt.Sprintf("%d %s %d %s", d/large, largeUnit, d%large/small, smallUnit)
	}
	switch {
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%d s", d.Round(time.Second)/time.Second)
	case d < time.Hour:
		return pair(time.Minute, "min", time.Second, "s")
	case d < day:
		return pair(time.Hour, "h", time.Minute, "min")
	}
	return pair(day, "d", time.Hour, "h")
}

// Rate writes how often something happened, per the smallest unit in which it happened at least once.
func Rate(n int, over time.Duration) string {
	rate, unit := float64(n)/over.Seconds(), "a second"
	for _, larger := range []string{"a minute", "an hour"} {
		if rate < 1 {
			rate, unit = rate*60, larger
		}
	}
	return humanize.FtoaWithDigits(rate, 1) + " " + unit
}

// Distinguish shortens values to the terms in which they differ, and counts the terms that all share.
// Values that differ in order alone are left whole.
func Distinguish(values ...string) (distinct []string, shared int) {
	terms := make([][]string, len(values))
	for i, value := range values {
		terms[i] = strings.Split(value, detect.TermSeparator)
	}
	everywhere := func(term string) bool {
		return !slices.ContainsFunc(terms, func(of []string) bool { return !slices.Contains(of, term) })
	}
	differ := false
	for _, of := range terms {
		own := slices.DeleteFunc(slices.Clone(of), everywhere)
		shared, differ = len(of)-len(own), differ || len(own) > 0
		if len(own) == 0 {
			own = []string{"(nothing more)"}
		}
		distinct = append(distinct, strings.Join(own, detect.TermSeparator))
	}
	if !differ {
		return values, 0
	}
	return distinct, shared
}

// Sparkline draws counts as bars, scaled to the largest. A space is none at all.
func Sparkline(counts []int) string {
	bars := []rune(" ▁▂▃▄▅▆▇█")
	most := max(1, slices.Max(counts))
	line := make([]rune, len(counts))
	for i, n := range counts {
		line[i] = bars[(n*(len(bars)-1)+most-1)/most]
	}
	return string(line)
}

// Shorten cuts text to a number of characters, and marks the cut.
func Shorten(text string, most int) string {
	if runes := []rune(text); len(runes) > most {
		return string(runes[:most-1]) + "…"
	}
	return text
}
