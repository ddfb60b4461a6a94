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

// reducer turns messages into ticks. Each lane runs it on its own goroutine.
type reducer struct {
	digester *detect.Digester
	// quick skips what holds no fact; thorough skips nothing.
	quick, thorough *ingest.Decoder
}

func newReducer(digester *detect.Digester, cluster string, scopes map[string]string) *reducer {
	return &reducer{
		digester: digester,
		quick:    ingest.NewDecoder(ingest.Options{Needles: digester.Needles(), Cluster: cluster, Scopes: scopes}),
		thorough: ingest.NewDecoder(ingest.Options{}),
	}
}

// reduce gives each message's facts, framed by its first and last time so that skipped events move the clock.
func (r *reducer) reduce(messages []ingest.Message) ([]tick, ingest.Tally) {
	var total ingest.Tally
	var facts []tick
	visit := func(event *ingest.Event) { facts = r.appendFacts(facts, event.Cluster, event) }
	ticks := make([]tick, 0, len(messages))
	for _, message := range messages {
		facts = facts[:0]
		tally := r.quick.Decode(message.Data, storable(message.Cluster), message.Position, visit)
		total.Add(tally)
		start, suspect := len(ticks), false
		for cluster, span := range tally.Spans {
			ticks, suspect = append(ticks, tick{cluster: cluster, at: span.First}), mayEndInStray(span)
		}
		if suspect && len(tally.Spans) == 1 {
			ticks = r.appendEveryEvent(ticks[:start], ticks[start].cluster, message)
			continue
		}
		slices.SortFunc(ticks[start:], func(a, b tick) int { return a.at.Compare(b.at) })
		ticks = append(ticks, facts...)
		if tally.Events > 1 {
			for _, cluster := range slices.Sorted(maps.Keys(tally.Spans)) {
				ticks = append(ticks, tick{cluster: cluster, at: tally.Spans[cluster].Last})
			}
		}
	}
	return ticks, total
}

func mayEndInStray(span ingest.Span) bool {
	length := span.Last.Sub(span.First)
	return length > farAhead || length > maxStep && time.Until(span.Last) > maxStep
}

func (r *reducer) appendFacts(ticks []tick, cluster string, event *ingest.Event) []tick {
	for _, fact := range r.digester.Digest(&event.Event) {
		ticks = append(ticks, tick{cluster, fact.Time(), fact})
	}
	return ticks
}

// appendEveryEvent is for a message whose last time may be a stray, which would hide the true one.
func (r *reducer) appendEveryEvent(ticks []tick, cluster string, message ingest.Message) []tick {
	r.thorough.Decode(message.Data, "", message.Position, func(event *ingest.Event) {
		before := len(ticks)
		if ticks = r.appendFacts(ticks, cluster, event); len(ticks) == before {
			ticks = append(ticks, tick{cluster: cluster, at: event.StageTimestamp.Time})
		}
	})
	return ticks
}

// storable makes a name of what may be any bytes, such as a message key.
func storable(name string) string {
	if len(name) <= maxName && utf8.ValidString(name) {
		return name
	}
	return strings.ToValidUTF8(name[:min(len(name), maxName)], "\uFFFD")
}
