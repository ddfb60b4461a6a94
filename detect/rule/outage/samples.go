package outage

import (
	"slices"
	"time"

	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/recent"
)

// sample is the calls that one apiserver made to a webhook between two looks at its metrics.
type sample struct {
	From  time.Time     `json:"from"`
	Seen  fact.Evidence `json:"seen"`
	Calls fact.Calls    `json:"calls"`
}

// stretch sums up samples. Metrics do not say when in a sample its calls were made, and each apiserver tells of one
// blip at another time. So a stretch is sure to last only from the end of its first sample to the start of its last.
type stretch struct {
	First fact.Evidence `json:"first,omitzero"`
	Until time.Time     `json:"until,omitzero"`
	Calls fact.Calls    `json:"calls,omitzero"`
}

// add counts a sample's calls, and prolongs the stretch if some of them were troubled.
func (s *stretch) add(next sample, isTroubled bool) {
	if isTroubled && s.First.At.IsZero() {
		s.First = next.Seen
	}
	if isTroubled {
		s.Until = fact.Later(s.Until, next.From)
	}
	s.Calls = s.Calls.Plus(next.Calls)
}

// lasts includes the time that a call takes, since it is counted only when it ends.
func (s *stretch) lasts(period time.Duration) bool {
	return !s.Until.IsZero() && s.Until.Sub(s.First.At)+s.Calls.Mean() >= period
}

// samples has the latest of one webhook, in order.
type samples []sample

// with adds a sample, and drops those that are older than the period.
func (s samples) with(next sample, period time.Duration) samples {
	const most = 128
	s = recent.Append(s, next, most)
	return slices.DeleteFunc(s, func(old sample) bool { return next.Seen.At.Sub(old.Seen.At) > period })
}

// since sums up the samples that began no earlier than a time.
func (s samples) since(from time.Time, troubled func(fact.Calls) int) (sum stretch) {
	for _, one := range s {
		if !one.From.Before(from) {
			sum.add(one, troubled(one.Calls) > 0)
		}
	}
	return sum
}
