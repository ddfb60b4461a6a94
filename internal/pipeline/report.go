package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/tussle/tussle/detect"
	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/ingest"
	"github.com/tussle/tussle/internal/words"
	"github.com/tussle/tussle/sinks/report"
)

// Analyse finds what was going on within a window. Earlier events still count as history, so a finding
// keeps its true start and id.
func (l *Log) Analyse(window report.Window) *report.Report {
	return l.Report(window, func(c report.Cluster) (*detect.Detector, []finding.Finding) {
		d, findings := l.replay(c, window.Until)
		if window.Until.IsZero() || !window.Until.Before(c.End) {
			return d, findings
		}
		// Some of what was going on by then is proved only by later events.
		known := map[string]bool{}
		for _, f := range findings {
			known[f.ID] = true
		}
		_, inTheEnd := l.replay(c, time.Time{})
		return d, append(findings, slices.DeleteFunc(inTheEnd, func(f finding.Finding) bool { return known[f.ID] })...)
	})
}

// replay gives a new detector a cluster's facts in one step: up to a time, or all of them if that is zero.
func (l *Log) replay(c report.Cluster, until time.Time) (*detect.Detector, []finding.Finding) {
	step := Step{First: c.Start, Now: cmp.Or(l.ends[c.Name], c.End)}
	if !until.IsZero() && until.Before(step.Now) {
		step.Now = until
	}
	step.Believed = slices.DeleteFunc(slices.Concat(c.Facts, l.passes[c.Name]), func(f *fact.Packed) bool {
		isAhead := f.When().After(step.Now)
		if isAhead && (until.IsZero() || !f.When().After(until)) {
			step.Doubted = append(step.Doubted, f)
		}
		return isAhead
	})
	d := NewDetector(c.Name, l.Rules, l.Objects)
	ended := Detect(d, step).Ended()
	return d, append(d.Open(), ended...)
}

// Judge returns a detector that has seen a cluster, and its open and ended findings.
type Judge func(report.Cluster) (*detect.Detector, []finding.Finding)

// Report sums up a log.
func (l *Log) Report(window report.Window, judge Judge) *report.Report {
	result := report.New()
	s := &result.Summary
	addTally(s, l.Tally)
	l.addScope(s)
	s.BlindSpots = append(s.BlindSpots, l.BlindSpots...)
	for _, cluster := range l.Clusters {
		addCluster(s, cluster.Name, cluster.Start, cluster.End)
		d, findings := judge(cluster)
		findings = slices.DeleteFunc(findings, func(f finding.Finding) bool { return !window.Holds(&f) })
		result.Findings = append(result.Findings, findings...)
		s.Blips = append(s.Blips, blipsWithin(window, cluster, d.Blips(), findings)...)
		seen := d.Seen()
		s.Writes += seen.Writes
		s.Changes += seen.Watched
		s.Bodiless += seen.Bodiless
		s.Configurations += seen.Configurations
		for _, spot := range append(d.BlindSpots(), l.describeDoubt(cluster)...) {
			if len(l.Clusters) > 1 {
				spot = cluster.Name + ": " + spot
			}
			s.BlindSpots = append(s.BlindSpots, spot)
		}
	}
	if s.Configurations == 0 && s.Events > 0 && len(l.Rules.Resources) == 0 && window.Until.IsZero() {
		s.BlindSpots = append(s.BlindSpots, "The log has no write to a webhook configuration: "+
			"either there was none, or the audit policy or the export leaves them out.")
	}
	if window.Until.Before(s.To) {
		s.Until = window.Until
	}
	if !window.Overlaps(s.From, s.To) || window != (report.Window{}) && l.Tally.Counted == 0 && s.Versions == 0 {
		s.SayEmpty("The log has no event in the time that was asked for.")
	}
	slices.SortFunc(result.Findings, finding.Compare)
	return result
}

// blipsWithin leaves out the webhooks whose calls all failed before the window, and those whose calls were still
// failing at its end and went on to be a lockout.
func blipsWithin(w report.Window, c report.Cluster, blips []finding.Blip, findings []finding.Finding) []finding.Blip {
	failedWithin := map[string]bool{}
	if !w.Since.IsZero() {
		for call := range detect.Calls(c.Facts) {
			failedWithin[call.Webhook] = failedWithin[call.Webhook] || w.Overlaps(call.Time, call.Time)
		}
	}
	return slices.DeleteFunc(blips, func(b finding.Blip) bool {
		if b.RejectingSince.IsZero() {
			return !w.Since.IsZero() && !failedWithin[b.Webhook]
		}
		return slices.ContainsFunc(findings, func(f finding.Finding) bool {
			return f.Kind == finding.Lockout && f.Webhook == b.Webhook && f.LastSeen.After(b.RejectingSince)
		})
	})
}

func (l *Log) describeDoubt(c report.Cluster) []string {
	end := l.ends[c.Name]
	if end.IsZero() || !c.End.After(end) {
		return nil
	}
	return []string{fmt.Sprintf("The last event is dated %s after the rest, so its timestamp may be wrong. "+
		"Findings are shown as they stood at %s.",
		duration.HumanDuration(c.End.Sub(end)), end.UTC().Format(time.RFC3339))}
}

// RankWriters counts the writes within the window to the objects that are wanted.
func (in Input) RankWriters(ctx context.Context, wanted func(string, finding.Object) bool) (*report.Ranking, error) {
	writes := []string{"create", "update", "patch", "delete", "deletecollection"}
	in.Options.Select = func(r ingest.Request) bool { return slices.Contains(writes, r.Verb) }
	meter := fact.NewMeter()
	tally, err := in.visit(ctx, func(event *ingest.Event) {
		at := event.StageTimestamp.Time
		if event.ObjectRef != nil && in.Window.Overlaps(at, at) && wanted(event.Cluster, fact.ObjectOf(event.ObjectRef)) {
			meter.Add(event.Cluster, &event.Event, event.Bytes)
		}
	})
	if err != nil {
		return nil, err
	}
	ranking := &report.Ranking{SchemaVersion: report.SchemaVersion, Summary: report.New().Summary, Top: meter.Ranking()}
	for i, usage := range ranking.Top {
		ranking.Top[i].Cluster = tally.StableName(usage.Cluster)
	}
	addTally(&ranking.Summary, tally)
	for name, span := range tally.Spans {
		addCluster(&ranking.Summary, tally.StableName(name), span.First, span.Last)
	}
	slices.Sort(ranking.Summary.Clusters)
	return ranking, nil
}

func addCluster(s *report.Summary, name string, first, last time.Time) {
	s.Clusters = append(s.Clusters, name)
	s.From = fact.Earlier(s.From, first.UTC())
	s.To = fact.Later(s.To, last.UTC())
}

// addTally says what was read, and what the reader knows that it has left out or could not tell apart.
func addTally(s *report.Summary, t ingest.Tally) {
	s.Events, s.Unreadable, s.Cut = t.Events, t.Unreadable, t.Cut
	s.Versions = t.Objects
	s.OtherRecords, s.OtherFiles, s.Files, s.Bytes = t.OtherRecords, t.OtherFiles, t.Files, t.Bytes
	for _, problem := range t.Problems {
		s.Problems = append(s.Problems, report.Problem{Place: problem.Position.String(), Reason: problem.Reason})
	}
	for _, gap := range t.Gaps {
		s.SayMissing(describeGap(gap))
	}
	if t.OtherFiles > 0 {
		var names []string
		for _, file := range t.Skipped {
			names = append(names, file.Position.Source)
		}
		if more := int(t.OtherFiles) - len(names); more > 0 {
			names = append(names, fmt.Sprintf("%d more", more))
		}
		s.BlindSpots = append(s.BlindSpots, "No audit event was recognised in "+english.WordSeries(names, "and")+
			". Scan such a file by itself to see why.")
	}
	if t.PassedDropped > 0 {
		s.BlindSpots = append(s.BlindSpots, "There were too many kinds of successful request to track them all, so a "+
			"brief failure may be reported as an outage. Scan a shorter time, or fewer clusters.")
	}
	if t.NoClusterField > 0 {
		s.BlindSpots = append(s.BlindSpots, "The field that --cluster-field names is missing from "+
			english.Plural(int(t.NoClusterField), "event", "")+", so clusters may be mixed.")
	}
	if t.Unreadable > 0 {
		s.BlindSpots = append(s.BlindSpots, english.Plural(int(t.Unreadable), "record", "")+
			" could not be read, so writes or failed calls may be missing.")
	}
	if t.Cut > 0 {
		s.BlindSpots = append(s.BlindSpots, fmt.Sprintf("The platform cut %s short. They still have their writer, object "+
			"and status, but have lost most bodies, and the "+
			"annotations that show a bypass.", english.Plural(int(t.Cut), "event", "")))
	}
}

// describeGap words a gap as a blind spot. Its times can be given to --since and --until.
func describeGap(gap ingest.Gap) string {
	text := gap.Source + " is incomplete"
	if !gap.From.IsZero() {
		text += " from " + gap.From.UTC().Format(time.RFC3339)
	}
	if !gap.To.IsZero() {
		text += " until " + gap.To.UTC().Add(time.Second-1).Format(time.RFC3339)
	}
	return text + ": " + strings.TrimSuffix(gap.Reason, ".") + "."
}

// addScope says which resources were judged, and which of those that were asked for the log does not have.
func (l *Log) addScope(s *report.Summary) {
	if l.Tally.Events == 0 {
		s.Scope = "Only " + words.List(addResources(s, l.Watched), 9) + "."
		return
	}
	addResources(s, object.DefaultResources())
	s.Scope = words.List(slices.Concat(report.DefaultScope, addResources(s, l.written)), 11) + "."
	if !slices.ContainsFunc(l.Rules.Resources, func(name string) bool { return strings.EqualFold(name, object.All) }) {
		s.Scope += " Add others with --resources."
	}
	for _, name := range l.Rules.Resources {
		means := func(r object.Resource) bool { return r.Is(name) }
		if !slices.ContainsFunc(slices.Concat(l.written, object.DefaultResources()), means) {
			s.BlindSpots = append(s.BlindSpots, fmt.Sprintf("The log has no write to %q: either there was none, "+
				"or the name is misspelt, or the audit policy or the export leaves them out.", name))
		}
	}
	if l.overflowed {
		s.BlindSpots = append(s.BlindSpots, "To limit memory use, objects that were seldom written were forgotten while "+
			"reading, which can hide a slow fight. Ask for fewer --resources, or for one --object.")
	}
}

// addResources notes that resources were judged, and returns their short names.
func addResources(s *report.Summary, resources []object.Resource) (names []string) {
	for _, resource := range resources {
		s.Resources = append(s.Resources, resource.String())
		names = append(names, resource.ShortName())
	}
	return names
}

func byName(a, b object.Resource) int { return strings.Compare(a.String(), b.String()) }
