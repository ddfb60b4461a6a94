package pipeline

import (
	"slices"
	"time"

	"github.com/tussle/tussle/detect"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/internal/words"
	"github.com/tussle/tussle/sinks/report"
)

// Check judges objects as they stand, with no log. The findings bear the given time.
func Check(cluster string, rules detect.Rules, objects *detect.Objects, now time.Time) *report.Report {
	result := report.New()
	s := &result.Summary
	s.Clusters = []string{cluster}
	s.Configurations = objects.Len()
	s.BlindSpots = append(s.BlindSpots, objects.BlindSpots...)
	for _, review := range objects.Reviews() {
		d := NewDetector(cluster, WithoutWaiting(rules), review)
		Detect(d, Step{Now: now})
		for _, f := range d.Open() {
			f.File, f.Line = review.Place(f.Object)
			result.Findings = append(result.Findings, f)
		}
		s.BlindSpots = words.AppendNew(s.BlindSpots, review.BlindSpotsOf(d)...)
	}
	slices.SortFunc(result.Findings, finding.Compare)
	result.Waive(objects.Waiver)
	return result
}

// maxPatchRounds is more than the kinds of finding that one configuration can have.
const maxPatchRounds = 8

// Patches applies the first fix of each finding to the objects, and returns the findings that it took them from, in
// order, and those that remain. Two patches may replace one list, so an object is judged anew after each.
func Patches(objects *detect.Objects, check func() []finding.Finding) (patched, left []finding.Finding, err error) {
	for range maxPatchRounds {
		left = slices.DeleteFunc(check(), func(f finding.Finding) bool { return !objects.IsLastDefinition(&f) })
		changed := map[finding.Object]bool{}
		for _, f := range left {
			isRepeat := func(done finding.Finding) bool { return done.Fixes[0].Patch == f.Fixes[0].Patch }
			if len(f.Fixes) == 0 || f.Fixes[0].Patch == "" || changed[f.Object] || slices.ContainsFunc(patched, isRepeat) {
				continue
			}
			if err := objects.Patch(f.Object, f.Fixes[0].Patch); err != nil {
				return nil, nil, err
			}
			changed[f.Object] = true
			patched = append(patched, f)
		}
		if len(changed) == 0 {
			break
		}
	}
	return patched, left, nil
}
