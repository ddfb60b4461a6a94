package detect

import (
	"fmt"
	"strconv"

	"github.com/tussle/tussle/detect/internal/engine"
	"github.com/tussle/tussle/detect/internal/fact"
	"github.com/tussle/tussle/detect/internal/object"
)

// RecordChanges makes the detector keep each change for Changes.
func (d *Detector) RecordChanges() { d.cluster.Changes.On = true }

// Changes returns the changes since the last call. Those that repeat an open oscillation
// or hot loop are summed up hourly and when it resolves.
func (d *Detector) Changes() []Change {
	var changes []Change
	for _, record := range d.cluster.Changes.Records {
		changes = append(changes, d.change(&record))
	}
	d.cluster.Changes.Records = nil
	return changes
}

func (d *Detector) change(record *engine.Change) Change {
	c := Change{Cluster: d.name, Object: Object(record.Object), Fields: fieldChanges(record.Deltas)}
	switch e, sum := record.Write, record.Summary; {
	case sum != nil:
		c.ID = d.changeID(uint64(sum.RepeatsSince.UnixMicro()), sum.ID)
		c.Time = sum.Last
		c.Finding = sum.ID
		c.Repeats = sum.Repeats
		for _, field := range record.Fields {
			c.Fields = append(c.Fields, fieldChange(field))
		}
	case record.Revealed:
		c.ID = d.changeID(e.Key, "found")
		c.Time = e.At
	default:
		c.ID = d.changeID(e.Key, "own")
		c.Time = e.At
		c.Writer = Writer(e.Who.Shown())
		c.Verb = e.Write.Verb
		c.AuditID = e.AuditID
	}
	return c
}

func (d *Detector) changeID(key uint64, topic string) string {
	return fmt.Sprintf("%016x", fact.Hash(d.name, strconv.FormatUint(key, 10), topic))
}

func fieldChanges(deltas []object.Delta) []FieldChange {
	changes := make([]FieldChange, len(deltas))
	for i, d := range deltas {
		changes[i] = fieldChange(engine.FieldSummary{
			Field: d.Field, Before: d.From.String(), After: d.To.String(), OrderOnly: d.Reorders(),
		})
	}
	return changes
}

// Creates reports whether this is the change that brought the object into being, whatever the verb.
func (c FieldChange) Creates() bool { return c.becomes(object.Present) }

// Deletes reports whether this is the change that removed the object, whatever the verb.
func (c FieldChange) Deletes() bool { return c.becomes(object.Absent) }

func (c FieldChange) becomes(state object.Value) bool {
	return c.Path == object.Existence && c.After == state.String()
}

func fieldChange(s engine.FieldSummary) FieldChange {
	return FieldChange{
		Path: s.Field.Path(), Webhook: s.Field.Webhook, Name: s.Field.Name,
		Before: s.Before, After: s.After, OrderOnly: s.OrderOnly,
	}
}
