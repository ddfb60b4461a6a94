package detect

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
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

// period writes a duration no more exactly than a reader needs.
func period(d time.Duration) string {
	switch {
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < 10*time.Minute:
		d = d.Round(time.Second)
	default:
		d = d.Round(time.Minute)
	}
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

// agree picks the verb that goes with a number of subjects.
func agree(subjects int, one, many string) string { return english.PluralWord(subjects, one, many) }
