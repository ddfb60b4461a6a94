package detect

import (
	"fmt"
	"slices"
)

// refused is what an apply conflict has beside the common parts of an episode.
type refused struct {
	Fields []refusedField `json:"fields,omitempty"`
}

type refusedField struct {
	Field   fieldID `json:"field"`
	Manager string  `json:"manager"`
	// Live is the value that the owner set, where a body has shown it.
	Live string `json:"live,omitempty"`
}

func applyTo(object Object) subject { return subject{Kind: ApplyConflict, Object: object} }

// watchApply fires on the first refusal, since retrying an apply cannot help.
func (d *Detector) watchApply(h *history, i int) {
	e, about := h.log[i], applyTo(h.object)
	if e.outcome != Conflict || e.write.refusal.Sort != fieldOwned {
		return
	}
	open := d.current(about, e.at)
	if !e.at.After(d.spentUntil(about)) {
		return
	}
	if open == nil {
		open = d.begin(newEpisode(about, Warning, Metadata, e.evidence()))
		open.Refused = &refused{}
		d.fire(open, e.at)
	}
	open.enlist(e.who).Conflicts++
	d.extend(open, e.evidence())
	for _, owned := range e.write.refusal.Owned {
		if !open.Refused.add(owned, h.live()) {
			continue
		}
		if owner := onlyUserOf(owned.Manager, h.log[:i]); owner != nil {
			open.enlist(owner)
		}
	}
}

// add reports whether the field is new to the episode.
func (r *refused) add(owned ownedField, live *config) bool {
	if len(r.Fields) == maxFields || slices.ContainsFunc(r.Fields, func(f refusedField) bool { return f.Field == owned.Field && f.Manager == owned.Manager }) {
		return false
	}
	field := refusedField{Field: owned.Field, Manager: owned.Manager}
	if live != nil {
		if v := findPart(live.webhooks, owned.Field.Webhook).get(owned.Field.Name); v.isSet() {
			field.Live = v.String()
		}
	}
	r.Fields = append(r.Fields, field)
	return true
}

// onlyUserOf returns who writes under a manager's name, if the log shows exactly one such user.
func onlyUserOf(manager string, log []*entry) *actor {
	var found *actor
	for _, e := range log {
		if e.who.Manager == manager && e.mayChange() {
			if found != nil && found.User != e.who.User {
				return nil
			}
			found = e.who
		}
	}
	return found
}

func (r *refused) narrate(s *situation, c *cast) {
	f := s.finding
	var appliers, owners, fields []string
	for _, party := range c.parties {
		if party.Conflicts > 0 {
			appliers = append(appliers, party.Label)
		}
	}
	for _, field := range r.Fields {
		owners, fields = appendNew(owners, field.Manager), appendNew(fields, field.Field.phrase(false))
		s.addField(field.Field, false)
		shown := Value{Text: field.Live, Writer: field.Manager}
		if field.Live == "" {
			shown.Text = "(value not logged)"
		}
		f.Fields = append(f.Fields, Field{Path: field.Field.path(), Values: []Value{shown}})
	}
	s.owners = owners
	f.Summary = fmt.Sprintf("The server-side apply by %s is refused: another manager owns a field that it sets", list(appliers, 3))
	if len(owners) > 0 {
		f.Summary = fmt.Sprintf("The server-side apply by %s is refused: %s %s %s", list(appliers, 3), list(owners, 3), agree(len(owners), "owns", "own"), list(fields, 3))
	}
	f.Details = append(f.Details, "A refused apply changes nothing in this configuration, and a retry is refused again.")
}
