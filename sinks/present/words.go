// Package present is how findings read to people, whether in a terminal, on a page or in Slack.
// It returns plain text that may quote a log, which each medium escapes in its own way.
package present

import (
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
)

// First returns at most n items, and counts the rest.
func First[T any](items []T, n int) (first []T, more int) {
	n = min(n, len(items))
	return items[:n:n], len(items) - n
}

// Group gathers the items that share a key. The groups are in order of their first items.
func Group[T any, K comparable](items []T, key func(T) K) (groups [][]T) {
	places := map[K]int{}
	for _, item := range items {
		k := key(item)
		at, known := places[k]
		if !known {
			at = len(groups)
			places[k] = at
			groups = append(groups, nil)
		}
		groups[at] = append(groups[at], item)
	}
	return groups
}

// Distinct keeps the first item that has each key.
func Distinct[T any, K comparable](items []T, key func(T) K) (kept []T) {
	for _, group := range Group(items, key) {
		kept = append(kept, group[0])
	}
	return kept
}

// TrueFirst orders two items by whether something holds for each.
func TrueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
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

// Time writes a moment to the second, with its zone.
func Time(t time.Time, zone *time.Location) string { return t.In(zone).Format(time.DateTime + " MST") }

// Stamp writes a moment to the millisecond, in a form that the time flags read back.
func Stamp(t time.Time, zone *time.Location) string {
	return t.In(zone).Format(time.DateTime + ".000 MST")
}

// Span writes two moments, with the date once where they share it.
func Span(first, last time.Time, zone *time.Location) string {
	first, last = first.In(zone), last.In(zone)
	if first.Format(time.DateOnly) == last.Format(time.DateOnly) {
		return first.Format(time.DateTime) + " to " + last.Format(time.TimeOnly+" MST")
	}
	return first.Format(time.DateTime) + " to " + Time(last, zone)
}

// Shorten cuts text to a number of characters, and marks the cut.
func Shorten(text string, most int) string {
	if runes := []rune(text); len(runes) > most {
		return string(runes[:most-1]) + "…"
	}
	return text
}

// Safe replaces whatever a terminal would act on, or that would hide or reorder text, with its escape.
func Safe(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return safe.String()
}
