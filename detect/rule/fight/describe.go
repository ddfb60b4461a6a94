package fight

import (
	"slices"
	"strings"

	"github.com/tussle/tussle/detect/episode"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/detect/rule/contested"
	"github.com/tussle/tussle/internal/words"
)

func (f *fight) Describe(s *episode.Draft) {
	if f.isOnlyInStatus() {
		describeFromStatus(s, *f.Heal)
		return
	}
	if f.Heal != nil {
		describeHeal(s, *f.Heal)
	}
	var clauses []fightClause
	for i := range f.Fields {
		field := &f.Fields[i]
		values, opponents := valuesByParty(field, s.Parties)
		clauses = addToClause(clauses, words.List(opponents, 3), field.ID, field.Show(s, values))
	}
	slices.SortFunc(s.Fields, func(a, b finding.Field) int { return strings.Compare(a.Path, b.Path) })
	if contested.DescribeApplications(s) {
		contested.SayRolls(s, f.Rolls)
		return
	}
	if slices.ContainsFunc(s.Parties, func(p episode.Party) bool { return p.Rival }) {
		s.Situation.Add("replicas")
	}
	if min(len(s.Episode.PartyKeys()), len(s.Parties)) > 2 {
		s.Situation.Add("many-parties")
		s.Situation.Fill("{parties}", words.List(s.Parties.Labels(), 6))
	}
	f.Marks.Advise(s)
	if s.Lasting = f.Enforced.Fixes(s.Object, s.OriginOf); s.Lasting != nil {
		s.Situation.Add("template-patched")
	}

	var sentences []string
	for _, clause := range clauses {
		sentences = append(sentences, clause.sentence(s))
	}
	s.Summary = strings.Join(sentences, "; ")
	if len(clauses) == 0 {
		s.Summary = s.Parties.List() + " are likely undoing each other's writes"
		s.Sayf("%s came within seconds of a write by the other side. "+
			"The log has no bodies for them, so it cannot show the field.",
			words.Count(s.Counts.Reverts, "write"))
	}
	if len(clauses) == 0 && s.Episode.Severity == finding.Info {
		s.Summary = s.Parties.List() + " write right after each other, and may be undoing each other's writes"
		s.Say("This may be harmless: an injector that updates the object after each deploy looks the same.")
	}
	if mutated := f.Mutators.Describe(s); mutated != "" {
		s.Sayf("In the requests of one of the writers, %s.", mutated)
	} else {
		f.Fields.OfferPatches(s, f.Wiper)
	}
	contested.SayRolls(s, f.Rolls)
	if f.Wiper != nil {
		s.Situation.Add("wiped")
		s.Situation.Fill("{wiper}", s.Parties.Label(f.Wiper))
	}
	if f.Unguarded > 0 {
		contested.SayMissing(s, f.Unguarded)
	}
	if len(s.Parties) == 1 && s.Parties[0].Label == "horizontal-pod-autoscaler" {
		s.Summary = "Several HPAs likely keep undoing each other's " + object.Replicas
		s.Say("All HPAs write as one user, but these changes do not keep the steady pace of one HPA.")
	}
	// A watch of the API cannot tell one manager's replicas apart.
	if s.Basis == finding.Versions && len(s.Parties) == 1 {
		var fields []string
		for _, field := range s.Fields {
			fields = words.AppendNew(fields, object.FieldID{Webhook: field.Webhook, Name: field.Name}.Phrase(false))
		}
		s.Summary = s.Parties[0].Label + " keeps returning " + words.List(fields, 3) + " to earlier values"
		s.Situation.Add("maybe-replicas")
	}
}

// valuesByParty returns the field's values in the order of the parties, and the parties that set any.
func valuesByParty(c *contested.Field, parties episode.Parties) (values []finding.Value, labels []string) {
	for _, label := range parties.Labels() {
		for _, written := range c.Values {
			if parties.Label(&written.Actor) == label {
				values = words.AppendNew(values, finding.Value{Text: written.Text, Writer: label})
				labels = words.AppendNew(labels, label)
			}
		}
	}
	return values, labels
}

// fightClause is one clause of a fight's summary: these opponents, over these fields.
type fightClause struct {
	opponents string
	fields    []string
	recreates bool
}

func addToClause(clauses []fightClause, opponents string, field object.FieldID, phrase string) []fightClause {
	at := slices.IndexFunc(clauses, func(c fightClause) bool { return c.opponents == opponents })
	if at < 0 {
		at = len(clauses)
		clauses = append(clauses, fightClause{opponents: opponents})
	}
	if field == object.Itself {
		clauses[at].recreates = true
	} else {
		clauses[at].fields = words.AppendNew(clauses[at].fields, phrase)
	}
	return clauses
}

func (c fightClause) sentence(s *episode.Draft) string {
	verb := " keep "
	if s.Episode.Basis == finding.Metadata {
		verb = " likely keep "
	}
	var deeds []string
	if c.recreates {
		deeds = append(deeds, "deleting and recreating the "+s.Noun())
	}
	if len(c.fields) > 0 {
		deeds = append(deeds, "undoing each other's "+words.List(slices.Sorted(slices.Values(c.fields)), 3))
	}
	return c.opponents + verb + strings.Join(deeds, " and ")
}
