package htmlreport

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/history"
	"github.com/tussle/tussle/sinks/present"
	"github.com/tussle/tussle/sinks/report"
)

const valueHeight = 24

// valueLane shows which value a field had. Where it changed within a slice, each value gets its share of the height.
type valueLane struct {
	Label, Note string
	Bars        []bar

	// held is the time that each value was in force, and heldDuring the part of it during the finding.
	held         [bins][styles]time.Duration
	heldDuring   [unknownEffect + 1]time.Duration
	began, ended time.Time
}

// valueLanes draws the palette's field. The lane goes on past the finding, to show the value that it left.
func valueLanes(f *finding.Finding, steps []*report.Step, a axis, values palette, from, to time.Time) []valueLane {
	field := values.drawn
	if field == nil {
		return nil
	}
	if from.Before(f.FirstSeen) {
		from = f.FirstSeen
	}
	if present.IsState(f) && len(field.Values) == 2 {
		both := []valueLane{{Label: "Expected value"}, {Label: "Live value"}}
		for i, value := range field.Values {
			both[i].Note = value.Text
			both[i].hold(a, from, f.LastSeen, values.styleOf(field.Name, value.Text))
			both[i].draw()
		}
		return both
	}
	b := valueLane{Label: "Live value", began: from, ended: f.LastSeen}
	b.follow(a, steps, values, to)
	b.draw()
	if len(b.Bars) == 0 {
		return nil
	}
	b.Note = b.shares()
	if field.Webhook != "" && len(f.Fields) > 1 {
		b.Note += " in " + field.Webhook
	}
	return []valueLane{b}
}

// follow replays the changes of one field. Where the log does not show its value, the lane stays empty.
func (b *valueLane) follow(a axis, steps []*report.Step, values palette, end time.Time) {
	field := values.drawn
	since, current := a.start, unknownEffect
	// The times of folded writes are estimates, so nothing is drawn from the change before one to the change after.
	isKnown := true
	for _, s := range steps {
		at := slices.IndexFunc(s.Changes, func(c finding.FieldChange) bool { return c.Path == field.Path })
		next := unknownEffect
		switch {
		case s.Outcome == history.Unattributed && (s.Gap || at >= 0):
			current = unknownEffect
			if at >= 0 {
				next = values.styleOf(field.Name, s.Changes[at].After)
			}
		case at >= 0:
			current = values.styleOf(field.Name, s.Changes[at].Before)
			next = values.styleOf(field.Name, s.Changes[at].After)
		case s.Creates(), s.Deletes(), s.Outcome == history.Accepted && !s.HasBody && mayReach(s, field):
		default:
			continue
		}
		// What the field held before the incident matters only if it is one of the contested values.
		if isKnown && s.Folded == nil && (s.Time.After(b.began) || current != otherValue) {
			b.hold(a, since, s.Time, current)
		}
		since, current = s.Time, next
		isKnown = s.Folded == nil
	}
	b.hold(a, since, end, current)
}

// mayReach reports whether a write can change a field. One to /status cannot change the spec.
func mayReach(s *report.Step, field *finding.Field) bool {
	return s.Subresource != "status" || !strings.HasPrefix(field.Path, "spec.")
}

func (b *valueLane) hold(a axis, from, to time.Time, value style) {
	b.heldDuring[value] += max(0, min(to.Sub(from), to.Sub(b.began), b.ended.Sub(from), b.ended.Sub(b.began)))
	for bin := a.bin(from); bin <= a.bin(to); bin++ {
		early, late := max(0, from.Sub(a.edge(bin))), max(0, a.edge(bin+1).Sub(to))
		b.held[bin][value] += max(0, a.slice-early-late)
	}
}

func (b *valueLane) draw() {
	const width = 100.0 / bins
	for bin := range bins {
		total, top := float64(sum(b.held[bin][:])), 0.0
		for i := range unknownEffect {
			if b.held[bin][i] == 0 {
				continue
			}
			height := tenths(valueHeight * float64(b.held[bin][i]) / total)
			mark := bar{X: float64(bin) * width, Width: width, Y: top, Height: height, Style: i}
			if n := len(b.Bars) - 1; n >= 0 && b.Bars[n].continuedBy(mark) {
				b.Bars[n].Width += width
			} else {
				b.Bars = append(b.Bars, mark)
			}
			top = tenths(top + height)
		}
	}
}

// continuedBy reports whether two bars of a value lane can be drawn as one.
func (b bar) continuedBy(next bar) bool {
	return b.Height == valueHeight && next.Height == valueHeight && b.Style == next.Style && b.X+b.Width == next.X
}

// shares says how much of the known time each lettered value was in force.
func (b *valueLane) shares() string {
	held := b.heldDuring[:unknownEffect]
	var shares []string
	for i := valueA; i <= valueD; i++ {
		if held[i] > 0 {
			share := fmt.Sprintf("%.0f%%", 100*float64(held[i])/float64(sum(held)))
			if share == "0%" {
				share = "under 1%"
			} else if share == "100%" && held[i] < sum(held) {
				share = "over 99%"
			}
			shares = append(shares, i.Letter()+" "+share)
		}
	}
	if len(shares) == 0 {
		return "other values"
	}
	return strings.Join(shares, ", ") + " of the time"
}
