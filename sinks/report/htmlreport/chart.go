package htmlreport

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tussle/tussle/detect"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/history"
	"github.com/tussle/tussle/internal/words"
	"github.com/tussle/tussle/sinks/present"
	"github.com/tussle/tussle/sinks/report"
	"github.com/tussle/tussle/sinks/report/story"
)

// chart is an incident over time: the field's value, a lane for each writer, and the requests that suffered.
type chart struct {
	ValueLanes []valueLane
	Lanes      []*lane
	Ticks      []tick
	// Events are the moments that a line marks across all lanes.
	Events      []event
	Legend      []style
	HasRefusals bool
	Caption     string
}

type event struct {
	X             float64
	Symbol, Words string
}

func (b builder) chart(in *story.Incident, values palette) *chart {
	c, f := &chart{}, in.Finding
	first, last := f.FirstSeen, f.LastSeen
	if in.Start != nil && in.Start.Time.Before(first) {
		first = in.Start.Time
	}
	if in.End != nil && in.End.Time.After(last) {
		last = in.End.Time
	}
	kept, isCut := b.earliestKept(f)
	if isCut {
		first = kept
	}
	first, last = b.Clip(first, last)
	a := newAxis(first, last)
	mark := func(at time.Time, symbol, words string) {
		if !at.Before(first) && at.Before(a.end()) {
			c.Events = append(c.Events, event{a.percent(at), symbol, strings.ToLower(words)})
		}
	}
	if in.Start != nil {
		mark(in.Start.Time, "▼", in.Start.Title)
	}
	mark(f.DetectedAt, "◆", "enough evidence for an alert")
	if in.End != nil {
		mark(in.End.Time, "✓", in.End.Title)
	}

	h := b.HistoryOf(f)
	steps := h.Between(b.Clip(a.start, a.end()))
	_, knownUntil := b.Clip(first, slices.MinFunc([]time.Time{a.end(), h.End}, time.Time.Compare))
	c.ValueLanes = valueLanes(f, steps, a, values, first, knownUntil)
	c.Ticks = a.ticks(b.Zone)
	// The lanes add up to the finding's own counts, so they leave out what happened in the margins.
	if !present.IsState(f) && !present.CountsCalls(f) {
		steps = b.StepsOf(f)
	}
	c.Lanes = append(writerLanes(f, steps, a, values), b.callLanes(f, h, a)...)
	if len(c.ValueLanes)+len(c.Lanes) == 0 {
		return nil
	}
	c.Caption = "The chart covers " + present.Span(first, last, b.Zone) + "."
	c.draw(a, b.Zone)
	if isCut {
		c.Caption += " It began before the chart does, but the earlier requests are missing here."
	}
	if slices.ContainsFunc(steps, (*report.Step).IsFolded) {
		c.Caption += " For a long run of writes, the history keeps only a count for every five minutes. " +
			"The live value is known only at the start and the end of such a run."
	}
	return c
}

// earliestKept is where a chart has to begin if the start of a finding is missing, which would look like calm.
func (b builder) earliestKept(f *finding.Finding) (at time.Time, isCut bool) {
	if calls := b.Calls[f.ID]; present.CountsCalls(f) && len(calls) > 0 {
		at = calls[0].Time
	} else if steps := b.HistoryOf(f).Steps; !present.IsState(f) && len(steps) > 0 {
		at = steps[0].Time
	}
	return at, len(b.Summary.Missing) > 0 && at.After(f.FirstSeen)
}

func (c *chart) draw(a axis, zone *time.Location) {
	tallest := 1
	for _, l := range c.Lanes {
		tallest = max(tallest, l.tallest)
	}
	var bars []bar
	for _, l := range c.ValueLanes {
		bars = append(bars, l.Bars...)
	}
	isSplit := slices.ContainsFunc(bars, func(b bar) bool { return b.Height < valueHeight })
	for _, l := range c.Lanes {
		l.draw(a, tallest, zone)
		c.HasRefusals = c.HasRefusals || len(l.Crosses) > 0
		bars = append(bars, l.Bars...)
	}
	c.Legend = stylesOf(bars)
	if tallest > 1 {
		c.Caption += " Each bar covers " + words.Period(a.slice) + ", and the tallest stands for " +
			words.Count(tallest, "request") + "."
	}
	if isSplit {
		c.Caption += " A bar of the live value that has several colors shows how long each value held."
	}
}

// writerLanes has the parties first, then the busiest bystanders.
func writerLanes(f *finding.Finding, steps []*report.Step, a axis, values palette) (lanes []*lane) {
	const mostLanes = 6
	for _, own := range present.Group(steps, func(s *report.Step) *report.Author { return s.Author }) {
		author := own[0].Author
		l := &lane{Label: author.Name(), noun: "write", party: author.IsParty(f)}
		isRepair := func(s *report.Step) bool { return f.Repair != "" && s.AuditID == f.Repair }
		if slices.ContainsFunc(own, isRepair) {
			l.Role = "which ended it"
			l.party = true
		} else if len(f.Writers) > 0 && !l.party && author != nil {
			l.Role = "as a bystander"
		}
		for _, s := range own {
			switch {
			case s.Outcome == history.Conflict, s.Outcome == history.Failed:
				l.refuse(a.bin(s.Time), s.Times())
			// Without a gap, what a body brings to light is the doing of earlier writes, which have their own lanes.
			case s.Succeeded(), s.Gap:
				l.add(a.bin(s.Time), values.styleOfStep(s), s.Times())
			}
		}
		lanes = append(lanes, l)
	}
	return busiest(lanes, mostLanes)
}

var callStyles = map[finding.Kind]style{finding.Lockout: blocked, finding.Bypass: unchecked}

// callLanes has a lane for each sort of request that one of the object's webhooks blocked or let through.
func (b builder) callLanes(f *finding.Finding, h *report.History, a axis) []*lane {
	const mostLanes = 4
	outages := h.Findings
	if present.CountsCalls(f) {
		outages = []*finding.Finding{f}
	}
	var calls []detect.Call
	for _, outage := range outages {
		calls = append(calls, report.CallsBetween(b.CallsOf(outage), a.start, a.end())...)
	}
	labelOf := func(call detect.Call) string { return strings.TrimSpace(call.Verb + " " + call.Resource) }
	var lanes []*lane
	for _, alike := range present.Group(calls, labelOf) {
		l := &lane{Label: labelOf(alike[0]), noun: callStyles[alike[0].Kind].Class() + " request"}
		for _, call := range alike {
			l.add(a.bin(call.Time), callStyles[call.Kind], call.Times)
		}
		lanes = append(lanes, l)
	}
	return busiest(lanes, mostLanes)
}

// busiest sorts lanes, and merges those that do not fit into the last.
func busiest(lanes []*lane, most int) []*lane {
	lanes = slices.DeleteFunc(lanes, func(l *lane) bool { return l.done+l.refused == 0 })
	slices.SortStableFunc(lanes, func(a, b *lane) int {
		return cmp.Or(present.TrueFirst(a.party, b.party), cmp.Compare(b.done+b.refused, a.done+a.refused))
	})
	if len(lanes) <= most {
		return lanes
	}
	rest := &lane{Label: words.Count(len(lanes)-most+1, "other"), noun: lanes[most-1].noun}
	for _, l := range lanes[most-1:] {
		rest.merge(l)
	}
	return append(lanes[:most-1], rest)
}
