// Package words puts counts, lists and periods into sentences, and keeps text from a log short.
package words

import (
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/tussle/tussle/detect/recent"
)

// Number writes "1,200".
func Number[N int | int64](n N) string { return humanize.Comma(int64(n)) }

// Count writes "1 write" or "1,200 writes".
func Count[N int | int64](n N, noun string) string { return english.Plural(int(n), noun, "") }

// Agree picks the verb that goes with a number of subjects.
func Agree(subjects int, one, many string) string { return english.PluralWord(subjects, one, many) }

// List joins up to most items as a sentence does, and counts the rest.
func List(items []string, most int) string {
	if len(items) > most+1 {
		items = append(items[:most:most], Number(len(items)-most)+" more")
	}
	return english.WordSeries(items, "and")
}

// AppendNew adds those of more that a short list lacks.
func AppendNew[T comparable](items []T, more ...T) []T {
	for _, item := range more {
		if !slices.Contains(items, item) {
			items = append(items, item)
		}
	}
	return items
}

// Period writes a duration as kubectl does.
func Period(d time.Duration) string {
	if d < time.Second {
		return d.Round(time.Millisecond).String()
	}
	return duration.HumanDuration(d.Round(time.Second))
}

// MaxName is the length to which a name from the log is cut. Kubernetes names have at most 253 bytes.
const MaxName = 256

// Clip returns a copy of at most limit bytes, so that a long record is not kept alive by a short name.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return strings.Clone(text)
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

// Shorten is Clip without a copy of what is short enough.
func Shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return Clip(text, limit)
}

// Intern shares one copy of a name that many facts repeat.
func Intern(name string) string {
	if len(name) > MaxName {
		name = Clip(name, MaxName)
	}
	if name == "" {
		return ""
	}
	shared, known := interned.Get(name)
	if !known {
		shared = strings.Clone(name)
		interned.Add(shared, shared)
	}
	return shared
}

var interned = recent.NewCache[string, string](16384)
