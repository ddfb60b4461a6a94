package historydb

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/internal/words"
	"github.com/tussle/tussle/sinks/present"
	"github.com/tussle/tussle/sinks/report"
)

// Summarize says what a history covers of a window, and what it could not see or store.
func Summarize(clusters []Cluster, window report.Window) report.Summary {
	s := report.New().Summary
	s.IsHistory = true
	s.SayMissing(Notes(clusters, window)...)
	var resources []string
	for _, c := range clusters {
		s.Clusters = append(s.Clusters, c.Name)
		s.From = fact.Earlier(s.From, c.First)
		s.To = fact.Later(s.To, c.Last)
		resources = words.AppendNew(resources, c.Resources...)
		for _, spot := range c.BlindSpots {
			s.BlindSpots = append(s.BlindSpots, inCluster(clusters, c, spot))
		}
		// They have no times of their own.
		if window == (report.Window{}) {
			s.Blips = append(s.Blips, c.Blips...)
		}
	}
	s.Scope = words.List(slices.Concat(report.DefaultScope, resources), 11) + ", as set for watch."
	if len(clusters) == 0 {
		s.SayEmpty("The history is empty: watch has not stored any event there yet.")
	} else if !window.Overlaps(s.From, s.To) {
		s.SayEmpty("The history has no event in the time that was asked for.")
	}
	return s
}

// Notes words what is missing from a window: the gaps and, if it begins before that, what has been dropped.
func Notes(clusters []Cluster, window report.Window) (notes []string) {
	var pruned []string
	var keptFrom time.Time
	for _, c := range clusters {
		for _, gap := range c.Gaps {
			if window.Overlaps(gap.From, gap.To) {
				notes = append(notes, inCluster(clusters, c, fmt.Sprintf("The history has a gap from %s, where %s could not "+
					"be stored. Alerts were not affected.", present.Span(gap.From, gap.To, time.UTC),
					words.Count(gap.Lost, "request"))))
			}
		}
		if c.Pruned && !window.Since.IsZero() && window.Since.Before(c.First) {
			pruned = append(pruned, c.Name)
			keptFrom = fact.Later(keptFrom, c.First)
		}
	}
	if pruned != nil {
		where := ""
		if len(pruned) < len(clusters) {
			where = " in " + words.List(pruned, 3)
		}
		notes = append(notes, "The history"+where+" is complete from "+present.Time(keptFrom, time.UTC)+
			". Older entries were dropped because of --history-keep or --history-max-size.")
	}
	return notes
}

func inCluster(all []Cluster, c Cluster, note string) string {
	if len(all) > 1 {
		return c.Name + ": " + note
	}
	return note
}

// List reports all the findings that a query selects, in the order of Reader.Findings.
func List(ctx context.Context, r Reader, q FindingQuery) (*report.Report, error) {
	clusters, err := clustersNamed(ctx, r, &q.Cluster)
	if err != nil {
		return nil, err
	}
	result := report.New()
	result.Summary = Summarize(clusters, report.Window{Since: q.Since, Until: q.Until})
	result.Summary.Blips = nil
	result.Findings, err = allFindings(ctx, r, q)
	return result, err
}
