package detect

import "slices"

// contested is a field that is being taken back.
type contested struct {
	Field fieldID `json:"field"`
	// Stances has the values that parties set. The latest replace older ones of the same party.
	Stances []stance `json:"stances"`
	// Substantial says that some take-back changed more than the order of a list.
	Substantial bool `json:"substantial,omitempty"`
}

type stance struct {
	Actor actor  `json:"actor"`
	Text  string `json:"text"`
}

func findContested(fields []*contested, field fieldID) *contested {
	for _, c := range fields {
		if c.Field == field {
			return c
		}
	}
	return nil
}

// contestedIn finds or adds a field. It returns nil for a new one when the list is full.
func contestedIn(fields []*contested, field fieldID) (*contested, []*contested) {
	c := findContested(fields, field)
	if c == nil && len(fields) < maxFields {
		c = &contested{Field: field}
		fields = append(fields, c)
	}
	return c, fields
}

func (f *fight) contest(field fieldID, t takeBack) {
	var c *contested
	if c, f.Fields = contestedIn(f.Fields, field); c != nil {
		c.Substantial = c.Substantial || !reorders(t.victim.to, t.taker.to)
		c.take(t.victim.last.who, t.victim.to.String())
		c.take(t.taker.first.who, t.taker.to.String())
	}
}

func (c *contested) take(who *actor, text string) {
	own := func(s stance) bool { return sameReplica(&s.Actor, who) }
	switch {
	case slices.ContainsFunc(c.Stances, func(s stance) bool { return own(s) && s.Text == text }):
	case len(c.Stances) < maxFieldValues:
		c.Stances = append(c.Stances, stance{*who, text})
	case slices.ContainsFunc(c.Stances, own):
		c.Stances = append(slices.DeleteFunc(c.Stances, own), stance{*who, text})
	case len(c.Stances) < 2*maxFieldValues:
		c.Stances = append(c.Stances, stance{*who, text})
	}
}
