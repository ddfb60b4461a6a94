package history

import (
	"slices"
	"time"

	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/gitops"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/detect/recent"
)

const maxTrackedFields = 2048

// Settings are the periods and counts that a history depends on.
type Settings struct {
	// Window is how far back rules look.
	Window time.Duration
	// Reverts is how many of one field a rule needs to see.
	Reverts int
	// Overwrite is how soon a new value must replace another writer's to count as a revert.
	Overwrite time.Duration
	// ReactWithin is how soon after a write another counts as a reaction to it.
	ReactWithin time.Duration
}

// Ownership is a stretch of time in which one replica alone changed a field.
type Ownership struct {
	// First and Last are its first and latest change. They are nil where the writer is unknown.
	First, Last *Entry
	From, To    object.Value
	// Restores says that the first change brought back a value that the field had before.
	Restores bool
	// isAnotherHPA says that only its timing tells its writer from the one before.
	isAnotherHPA bool
}

// FieldOwners is one field's latest ownerships, oldest first.
type FieldOwners struct {
	Field    object.FieldID
	turns    []Ownership
	settings *Settings
	// pause is the time between the latest two changes in a row by one replica.
	pause time.Duration
	// isVital is nil until it is asked for.
	isVital *bool
}

// IsVital reports whether flipping the field does harm. Each round of a fight asks.
func (f *FieldOwners) IsVital(schema *object.Schema) bool {
	if f.isVital == nil {
		f.isVital = new(schema.IsVital(f.Field))
	}
	return *f.isVital
}

// Owners has the ownerships of each field that has changed.
type Owners struct {
	fields   recent.Map[object.FieldID, *FieldOwners]
	settings *Settings
	// latest is the last write that changed something.
	latest *Entry
}

// Fields returns the fields that have changed, the latest last.
func (o *Owners) Fields() []*FieldOwners {
	if o.fields.LRU == nil {
		return nil
	}
	return o.fields.Values()
}

// find returns a field that has changed, or nil.
func (o *Owners) find(id object.FieldID) (field *FieldOwners) {
	if o.fields.LRU != nil {
		field, _ = o.fields.Peek(id)
	}
	return field
}

// apply notes a write's changes, and returns the fields in which it began an ownership.
func (o *Owners) apply(e *Entry) []*FieldOwners {
	if e.Write.Creates() && len(e.Own) == 1 {
		o.forgetFields("")
	}
	for _, change := range o.trackable(e.Revealed) {
		o.field(change.Field).record(change, nil)
	}
	var taken []*FieldOwners
	for _, change := range o.trackable(e.Own) {
		if change.Field.Webhook != "" && change.To == object.Present {
			o.forgetFields(change.Field.Webhook)
		}
		if role := e.roleOf(change); role != object.Routine && role != object.Remade {
			taken = append(taken, o.noteRefill(e, change)...)
			if field := o.field(change.Field); field.record(change, e) {
				taken = append(taken, field)
			}
		} else if o.find(change.Field) != nil {
			o.fields.Remove(change.Field)
		}
	}
	if len(e.Own) > 0 && e.Design != object.Routine {
		o.latest = e
	}
	return taken
}

// noteRefill looks for an item under a new name, which at once takes the place of one that another writer has wiped.
// No single item goes round then, so the turns are those of the list, which it returns.
func (o *Owners) noteRefill(e *Entry, added object.Delta) []*FieldOwners {
	wipe := o.latest
	if wipe == nil || !added.Adds() || wipe.Who.SameWriter(e.Who) || e.At.Sub(wipe.At) > o.settings.ReactWithin ||
		o.find(added.Field) != nil {
		return nil
	}
	const mostCompared = 64
	for _, removed := range wipe.Own[:min(len(wipe.Own), mostCompared)] {
		id, alike := object.CommonList(removed.Field, added.Field)
		if !alike || !removed.Removes() || !o.wasSetBy(removed.Field, e.Who) {
			continue
		}
		list := o.field(id)
		if n := len(list.turns); n > 0 && list.turns[n-1].Last == e {
			return nil
		}
		list.record(object.Delta{Field: id, From: object.Present, To: object.Absent}, wipe)
		list.record(object.Delta{Field: id, From: object.Absent, To: object.Present}, e)
		return []*FieldOwners{list}
	}
	return nil
}

// wasSetBy reports whether the field's turn before the present one was a writer's.
func (o *Owners) wasSetBy(id object.FieldID, who *fact.Actor) bool {
	field := o.find(id)
	if field == nil || len(field.turns) < 2 {
		return false
	}
	last := field.turns[len(field.turns)-2].Last
	return last != nil && last.Who.SameWriter(who)
}

// IsTooWide reports whether the write changed more fields than are followed.
func (e *Entry) IsTooWide() bool { return len(e.Own) > maxTrackedFields }

// trackable returns as many changes as can be followed, those of known fields first.
// Otherwise a wide write would push its own fields out, and none would ever have a past.
func (o *Owners) trackable(changes []object.Delta) []object.Delta {
	if len(changes) <= maxTrackedFields {
		return changes
	}
	var known, others []object.Delta
	for _, change := range changes {
		if o.find(change.Field) != nil {
			known = append(known, change)
		} else {
			others = append(others, change)
		}
	}
	return append(known, others...)[:maxTrackedFields]
}

func (o *Owners) field(id object.FieldID) *FieldOwners {
	if o.fields.LRU == nil {
		o.fields = recent.New[object.FieldID, *FieldOwners](maxTrackedFields)
	}
	field, known := o.fields.Get(id)
	if !known {
		field = &FieldOwners{Field: id, settings: o.settings}
		o.fields.Add(id, field)
	}
	return field
}

// forgetFields ends what is known of who set which field, when the object or a webhook starts afresh.
// Who created and deleted it is kept.
func (o *Owners) forgetFields(webhook string) {
	for _, f := range o.Fields() {
		if f.Field.Name != finding.Existence && (webhook == "" || f.Field.Webhook == webhook) {
			o.fields.Remove(f.Field)
		}
	}
}

// SharesField reports whether a write changed a field that the given writer has changed too.
func (o *Owners) SharesField(e *Entry, who *fact.Actor) bool {
	isTheirs := func(turn Ownership) bool { return turn.First != nil && turn.First.Who.SameWriter(who) }
	return slices.ContainsFunc(e.Own, func(change object.Delta) bool {
		field := o.find(change.Field)
		return field != nil && slices.ContainsFunc(field.turns, isTheirs)
	})
}

// hidesReplica reports whether only a manager is known of the writer, so that each change may be another replica's.
func (e *Entry) hidesReplica() bool { return e.Watched && e.Who.User == "" }

// changesApplication reports whether Argo CD took the object for another Application, which is like another writer.
func (e *Entry) changesApplication() bool {
	return e.Who.DeploysFor() == gitops.Application && slices.ContainsFunc(e.Own, func(change object.Delta) bool {
		return !change.Adds() && !change.Removes() && gitops.NamesApplication(change.Field)
	})
}

// record notes a change, by nobody if e is nil, and reports whether a new ownership began.
func (f *FieldOwners) record(change object.Delta, e *Entry) bool {
	isAnotherHPA := false
	if n := len(f.turns); n > 0 && e != nil && !e.hidesReplica() {
		current := &f.turns[n-1]
		if current.Last != nil && current.Last.Who.SameReplica(e.Who) && !e.changesApplication() {
			isAnotherHPA = f.isAnotherHPA(change, e)
			f.pause = e.At.Sub(current.Last.At)
			if !isAnotherHPA {
				current.Last = e
				current.To = change.To
				return false
			}
		}
	}
	restores := false
	for i := len(f.turns) - 1; i >= 0 && !restores; i-- {
		restores = f.turns[i].From == change.To || f.turns[i].To == change.To
	}
	if len(f.turns) >= max(32, 4*f.settings.Reverts) {
		f.turns[0] = Ownership{}
		f.turns = f.turns[1:]
	}
	f.turns = append(f.turns, Ownership{
		First: e, Last: e, From: change.From, To: change.To, Restores: restores, isAnotherHPA: isAnotherHPA,
	})
	return true
}
