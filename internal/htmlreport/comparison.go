package htmlreport

import (
	"slices"
	"strings"

	"github.com/tussle/tussle/detect"
	"github.com/tussle/tussle/internal/terminal"
	"github.com/tussle/tussle/internal/timeline"
)

// comparison sets the values of one field side by side.
type comparison struct {
	Field, Where string
	Sides        []side
	MoreSides    int
}

type side struct {
	Ink   ink
	Role  string
	Terms []term
}

// term is a part of a value. Shared says that every side has it.
type term struct {
	Text   string
	Shared bool
}

// palette gives the first few values of a finding an ink each.
type palette struct {
	inks map[fieldValue]ink
	// path is the field whose live value is drawn.
	path string
}

type fieldValue struct{ field, value string }

func (p palette) inkOf(path, value string) ink {
	_, field := detect.SplitPath(path)
	if i, known := p.inks[fieldValue{field, value}]; known {
		return i
	}
	return otherValue
}

func compare(f *detect.Finding) (comparisons []comparison, more int, values palette) {
	const mostFields, mostSides, mostTerms = 4, 4, 12
	groups := f.FieldGroups()
	slices.SortStableFunc(groups, func(a, b detect.FieldGroup) int { return len(b.Webhooks) - len(a.Webhooks) })
	values.inks = map[fieldValue]ink{}
	for _, group := range head(groups, mostFields) {
		c := comparison{Field: group.Name, MoreSides: max(0, len(group.Values)-mostSides)}
		if len(group.Webhooks) > 0 {
			c.Where = "in " + timeline.NameWebhooks(group.Webhooks)
		}
		if values.path == "" {
			values.path = pathOf(f, group)
		}
		for i, value := range head(group.Values, mostSides) {
			key := fieldValue{group.Name, value.Text}
			if _, known := values.inks[key]; !known {
				values.inks[key] = min(ink(len(values.inks)), otherValue)
			}
			s := side{Ink: values.inks[key], Role: role(f, i) + value.Writer}
			terms := strings.Split(value.Text, detect.TermSeparator)
			for _, text := range head(terms, mostTerms) {
				s.Terms = append(s.Terms, term{text, isShared(text, group.Values)})
			}
			if len(terms) > mostTerms {
				s.Terms = append(s.Terms, term{"and " + terminal.Count(len(terms)-mostTerms, "more term"), true})
			}
			c.Sides = append(c.Sides, s)
		}
		comparisons = append(comparisons, c)
	}
	return comparisons, max(0, len(groups)-mostFields), values
}

func role(f *detect.Finding, side int) string {
	switch {
	case f.Kind != detect.Drift:
		return "Set by "
	case side == 0:
		return "Declared by "
	}
	return "Live, set by "
}

func isShared(text string, values []detect.Value) bool {
	return len(values) > 1 && !slices.ContainsFunc(values, func(v detect.Value) bool {
		return !slices.Contains(strings.Split(v.Text, detect.TermSeparator), text)
	})
}

// pathOf returns the first path of a group.
func pathOf(f *detect.Finding, group detect.FieldGroup) string {
	for _, field := range f.Fields {
		if _, name := detect.SplitPath(field.Path); name == group.Name && slices.Equal(field.Values, group.Values) {
			return field.Path
		}
	}
	return ""
}
