package watch

import (
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tussle/tussle/detect"
	"github.com/tussle/tussle/ingest"
)

// maxName is twice the longest name that Kubernetes gives anything.
const maxName = 512

// tick is a moment in a cluster's log, with the fact found there if there is one.
type tick struct {
	cluster string
	at      time.Time
	fact    *detect.Fact
}

// digest reduces messages to ticks. It has no state, so each lane runs it on its own goroutine.
// A message gives its facts, framed by its first and last time so that skipped events move the clock.
func digest(decoder *ingest.Decoder, digester *detect.Digester, messages []ingest.Message) ([]tick, ingest.Tally) {
	var total ingest.Tally
	var facts []tick
	visit := func(event *ingest.Event) {
		for _, fact := range digester.Digest(&event.Event) {
			facts = append(facts, tick{event.Cluster, fact.Time(), fact})
		}
	}
	ticks := make([]tick, 0, len(messages))
	for _, message := range messages {
		facts = facts[:0]
		tally := decoder.Decode(message.Data, storable(message.Cluster), message.Position, visit)
		start := len(ticks)
		for cluster, span := range tally.Spans {
			ticks = append(ticks, tick{cluster: cluster, at: span.First})
		}
		if len(ticks)-start > 1 {
			slices.SortFunc(ticks[start:], func(a, b tick) int { return a.at.Compare(b.at) })
		}
		ticks = append(ticks, facts...)
		if tally.Events > 1 {
			for _, cluster := range slices.Sorted(maps.Keys(tally.Spans)) {
				ticks = append(ticks, tick{cluster: cluster, at: tally.Spans[cluster].Last})
			}
		}
		total.Add(tally)
	}
	return ticks, total
}

// storable makes a name of what may be any bytes, such as a message key.
func storable(name string) string {
	if len(name) <= maxName && utf8.ValidString(name) {
		return name
	}
	return strings.ToValidUTF8(name[:min(len(name), maxName)], "\uFFFD")
}
