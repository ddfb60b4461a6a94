package detect

import (
	"fmt"
	"slices"
	"strings"
)

func (f *fight) narrate(s *situation, c *cast) {
	finding := s.finding
	// sides holds, for each set of opponents, the names of the fields that they fight over.
	var sides []side
	for _, field := range f.Fields {
		values := []Value{}
		var opponents []string
		for _, label := range c.labels() {
			for _, taken := range field.Stances {
				if v := (Value{Text: taken.Text, Writer: label}); c.label(&taken.Actor) == label && !slices.Contains(values, v) {
					values, opponents = append(values, v), appendNew(opponents, label)
				}
			}
		}
		finding.Fields = append(finding.Fields, Field{Path: field.Field.path(), Values: values})
		s.addField(field.Field, !field.Substantial)
		sides = addSide(sides, list(opponents, 3), field)
	}
	slices.SortFunc(finding.Fields, func(a, b Field) int { return strings.Compare(a.Path, b.Path) })
	if slices.Contains(c.rivals, true) {
		s.traits = append(s.traits, "replicas")
	}

	var sentences []string
	for _, opposed := range sides {
		sentences = append(sentences, opposed.sentence(finding.Basis))
	}
	finding.Summary = strings.Join(sentences, "; ")
	if len(sides) == 0 {
		finding.Summary = list(c.labels(), 3) + " are likely undoing each other's writes"
		finding.Details = append(finding.Details, fmt.Sprintf(
			"%s came within seconds of the rival's. The log has no bodies for them, so it cannot show the field.", count(finding.Counts.Reverts, "write")))
	}
	if f.Unguarded > 0 {
		finding.Details = append(finding.Details, "In all, the configuration was missing for "+period(f.Unguarded)+", and its webhooks checked nothing then.")
	}
}

// side is one clause of an oscillation's summary: these opponents, over these fields.
type side struct {
	opponents string
	fields    []string
	recreates bool
}

func addSide(sides []side, opponents string, field *contested) []side {
	at := slices.IndexFunc(sides, func(s side) bool { return s.opponents == opponents })
	if at < 0 {
		at, sides = len(sides), append(sides, side{opponents: opponents})
	}
	if (field.Field == fieldID{Name: existence}) {
		sides[at].recreates = true
	} else {
		sides[at].fields = appendNew(sides[at].fields, field.Field.phrase(!field.Substantial))
	}
	return sides
}

func (s side) sentence(basis Basis) string {
	verb := " keep "
	if basis == Metadata {
		verb = " likely keep "
	}
	var deeds []string
	if s.recreates {
		deeds = append(deeds, "deleting and recreating the configuration")
	}
	if len(s.fields) > 0 {
		deeds = append(deeds, "undoing each other's "+list(slices.Sorted(slices.Values(s.fields)), 3))
	}
	return s.opponents + verb + strings.Join(deeds, " and ")
}

// phrase names a field within a sentence.
func (f fieldID) phrase(orderOnly bool) string {
	switch {
	case f.Name == webhookOrder:
		return "order of webhooks"
	case f.Name == existence && f.Webhook != "":
		return "list of webhooks"
	case orderOnly:
		return f.Name + " (list order only)"
	}
	return strings.TrimPrefix(f.Name, "clientConfig.")
}
