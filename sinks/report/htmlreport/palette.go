package htmlreport

import (
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/history"
	"github.com/tussle/tussle/sinks/report"
	"github.com/tussle/tussle/sinks/report/story"
)

// palette gives the first few values of a finding a style each.
type palette struct {
	styles map[fieldValue]style
	used   style
	// drawn is the field whose live value the chart follows.
	drawn *finding.Field
}

type fieldValue struct{ field, value string }

// newPalette also returns the style of each side of each comparison.
func newPalette(comparisons []story.Comparison) (p palette, sides [][]style) {
	p.styles = map[fieldValue]style{}
	sides = make([][]style, len(comparisons))
	for i, c := range comparisons {
		if p.drawn == nil {
			p.drawn = &c.Members[0]
		}
		for side := range c.Sides {
			sides[i] = append(sides[i], p.assign(c.Members, side))
		}
	}
	return p, sides
}

// assign gives one style to value i of every member. A group shows only the disputed terms,
// but writes carry whole values.
func (p *palette) assign(members []finding.Field, i int) style {
	field := members[0].Name
	assigned, known := p.styles[fieldValue{field, members[0].Values[i].Text}]
	if !known {
		assigned = min(p.used, otherValue)
		p.used++
	}
	for _, member := range members {
		p.styles[fieldValue{field, member.Values[i].Text}] = assigned
	}
	return assigned
}

func (p palette) styleOf(field, value string) style {
	if assigned, known := p.styles[fieldValue{field, value}]; known {
		return assigned
	}
	return otherValue
}

// style is what a mark in a chart stands for. Each has a pattern as well as a colour, and each value a letter.
type style int

const (
	valueA style = iota
	valueB
	valueC
	valueD
	otherValue
	unknownEffect
	noEffect
	blocked
	unchecked
	styles
)

// Class is the style's name in the style sheet.
func (i style) Class() string {
	return [styles]string{"a", "b", "c", "d", "other", "unknown", "noop", "blocked", "unchecked"}[i]
}

// Letter is empty but for the values that have one.
func (i style) Letter() string {
	if i > valueD {
		return ""
	}
	return string(rune('A' + i))
}

// Words names the style in a legend.
func (i style) Words() string {
	if i <= valueD {
		return "value " + i.Letter()
	}
	return map[style]string{
		otherValue: "a change", unknownEffect: "effect unknown", noEffect: "changed nothing",
		blocked: "blocked", unchecked: "let through unchecked",
	}[i]
}

func (p palette) styleOfStep(s *report.Step) style {
	switch {
	case s.Outcome == history.NoOp:
		return noEffect
	case len(s.Changes) == 0:
		return unknownEffect
	}
	best := otherValue
	for _, change := range s.Changes {
		best = min(best, p.styleOf(change.Name, change.After))
	}
	return best
}
