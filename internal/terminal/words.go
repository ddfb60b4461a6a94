package terminal

import (
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"k8s.io/apimachinery/pkg/util/duration"
)

// Count writes "1 write" or "1,200 writes".
func Count[N int | int64](n N, noun string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(int(n), noun, "")
}

// Period writes a duration as kubectl does.
func Period(d time.Duration) string {
	if d < time.Second {
		return d.Round(time.Millisecond).String()
	}
	return duration.HumanDuration(d.Round(time.Second))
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
