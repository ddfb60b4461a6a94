package detect

import (
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"
	"k8s.io/apimachinery/pkg/util/duration"
)

func count(n int, noun string) string { return english.Plural(n, noun, "") }

// list joins up to most items as a sentence does, and counts the rest.
func list(items []string, most int) string {
	if len(items) > most+1 {
		items = append(items[:most:most], fmt.Sprintf("%d more", len(items)-most))
	}
	return english.WordSeries(items, "and")
}

// listCounts writes "nodes (28) and pods in shop (18)".
func listCounts(tally counted, most int) string {
	var items []string
	for _, n := range tally.ranked() {
		items = append(items, fmt.Sprintf("%s (%d)", n.Name, n.Count))
	}
	return list(items, most)
}

// period writes a duration as kubectl does.
func period(d time.Duration) string {
	if d < time.Second {
		return d.Round(time.Millisecond).String()
	}
	return duration.HumanDuration(d.Round(time.Second))
}

// agree picks the verb that goes with a number of subjects.
func agree(subjects int, one, many string) string { return english.PluralWord(subjects, one, many) }

// appendNew adds those of more that a short list lacks.
func appendNew[T comparable](items []T, more ...T) []T {
	for _, item := range more {
		if !slices.Contains(items, item) {
			items = append(items, item)
		}
	}
	return items
}
