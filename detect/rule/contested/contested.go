// Package contested keeps the fields that a fight or a loop keeps changing.
package contested

import (
	"slices"
	"time"

	"github.com/tussle/tussle/detect/admission"
	"github.com/tussle/tussle/detect/engine"
	"github.com/tussle/tussle/detect/episode"
	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/history"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/internal/words"
)

const maxFieldValues = 4

// Field is a field that keeps changing.
type Field struct {
	ID   object.FieldID `json:"field"`
	Path object.Path    `json:"path,omitempty"`
	// Values has what parties set. The latest replace older ones of the same party.
	Values []Value `json:"stances"`
	// Substantial says that some change was of more than the order of a list.
	Substantial bool `json:"substantial,omitempty"`
}

// Value is one that a party has set.
type Value struct {
	Actor fact.Actor `json:"actor"`
	Text  string     `json:"text"`
	// JSON is set where a patch could declare the value.
	JSON string `json:"json,omitempty"`
	// Varies says that it has replaced other values of its party.
	Varies bool `json:"varies,omitempty"`
}

// Fields is those of one finding.
type Fields []Field

// Find returns a field, or nil.
func (fields Fields) Find(id object.FieldID) *Field {
	if at := slices.IndexFunc(fields, func(c Field) bool { return c.ID == id }); at >= 0 {
		return &fields[at]
	}
	return nil
}

// Note returns a field that a write has changed, valid until the next call.
// Once the list is full, a new one is not kept.
func Note(fields *Fields, id object.FieldID, write *history.Entry, orderOnly bool) *Field {
	field := fields.Find(id)
	if field == nil {
		field = &Field{ID: id}
		if len(*fields) < episode.MaxFields {
			*fields = append(*fields, *field)
			field = fields.Find(id)
		}
	}
	field.Substantial = field.Substantial || !orderOnly
	if field.Path == nil && write.Write.Result != nil {
		field.Path = id.PathIn(write.Write.Result)
	}
	return field
}

// IDs names the fields.
func (fields Fields) IDs() (ids []object.FieldID) {
	for _, field := range fields {
		ids = append(ids, field.ID)
	}
	return ids
}

// AddValue notes what a party has set.
func (c *Field) AddValue(who *fact.Actor, value object.Value) {
	text := value.String()
	for i := range c.Values {
		if known := &c.Values[i]; known.Text == text && known.Actor.SameReplica(who) {
			return
		}
	}
	added := Value{Actor: *who, Text: text, JSON: Declarable(c.ID, value)}
	own := func(v Value) bool { return v.Actor.SameReplica(who) }
	switch {
	case len(c.Values) < maxFieldValues:
		c.Values = append(c.Values, added)
	case slices.ContainsFunc(c.Values, own):
		added.Varies = true
		c.Values = append(slices.DeleteFunc(c.Values, own), added)
	case len(c.Values) < 2*maxFieldValues:
		c.Values = append(c.Values, added)
	}
}

// Show adds the field to a finding, and returns what a sentence calls it.
func (c *Field) Show(s *episode.Draft, values []finding.Value) string {
	s.Show(c.ID, values...)
	s.Situation.AddField(c.ID, !c.Substantial)
	return c.ID.Phrase(!c.Substantial)
}

// Marks is what an object's annotations tell of the cause of a fight or a loop.
type Marks struct {
	Injections []string `json:"injections,omitempty"`
	Remediated bool     `json:"remediated,omitempty"`
}

// Read takes them from a state, which may be nil.
func (m *Marks) Read(state *object.State) {
	if state == nil {
		return
	}
	m.Injections = admission.Injections(state)
	m.Remediated = m.Remediated || state.Section(object.Annotations).Get("gardener.cloud/warning").IsSet()
}

// Advise lets the advice depend on them.
func (m *Marks) Advise(s *episode.Draft) {
	if m.Remediated {
		s.Situation.Add("gardener")
	}
	if len(m.Injections) > 1 {
		s.Situation.Add(admission.InjectedTwice)
		s.Situation.Fill("{injections}", words.List(m.Injections, 4))
	}
}

// IsAbout lets the change log fold the writes that only repeat a finding.
func (fields Fields) IsAbout(id object.FieldID) bool { return fields.Find(id) != nil }

// Summary has two values of each field, for the record of those writes.
func (fields Fields) Summary() (summary []engine.FieldSummary) {
	for _, field := range fields {
		summary = append(summary, engine.FieldSummary{
			Field: field.ID, Before: field.Values[0].Text, After: field.Values[len(field.Values)-1].Text,
			OrderOnly: !field.Substantial,
		})
	}
	return summary
}

// SayMissing tells how long an object did not exist between its deletes and creates.
func SayMissing(s *episode.Draft, missing time.Duration) {
	consequence := ""
	if s.Object.HasWebhooks() {
		consequence = ", and requests went unchecked then"
	}
	s.Sayf("In all, the %s was missing for %s%s.", s.Noun(), words.Period(missing), consequence)
}
