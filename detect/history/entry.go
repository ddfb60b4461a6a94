// Package history puts each object's writes in order, however late they arrive, and works out what each did.
package history

import (
	"slices"

	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/object"
)

// Entry is a write in its place in an object's history. All but its marks follow from the entries before it.
type Entry struct {
	*fact.Fact
	Outcome Outcome
	// Own holds the changes that this write made.
	Own []object.Delta
	// Revealed holds changes that this write only brought to light. Nobody is blamed for them.
	Revealed []object.Delta
	// Gap says that versions prove a write to be missing from the log just before this one.
	Gap bool
	// Replaces marks a create just after its own program's delete, and
	// Unread says that no bodies show what that changed.
	Replaces, Unread bool
	// Resyncs marks a write that is no reaction to a rival, such as a PUT on the same version as its writer's last.
	Resyncs bool
	// Proven marks a PUT without a body that changed the object, as the next one's base shows.
	Proven bool
	// Design says how much of the write happens by design.
	Design object.Role

	marks Mark
	// place is the entry's time in nanoseconds, or just after that of the entry before it, if that is later.
	place int64
	// recorded is what the entry's last Record said.
	recorded verdict
}

// Mark remembers what an entry has been counted in, so that replaying a history counts nothing twice.
type Mark uint8

// The marks. They are stored, so new ones go last.
const (
	Seen Mark = 1 << iota
	CountedAsRevert
	CountedInFight
	CountedInStorm
	CountedAsGap
)

// Has reports whether a mark is set.
func (e *Entry) Has(m Mark) bool { return e.marks&m != 0 }

// Claim sets a mark and reports whether it was unset.
func (e *Entry) Claim(m Mark) bool {
	unset := !e.Has(m)
	e.marks |= m
	return unset
}

// Release clears a mark and reports whether it was set.
func (e *Entry) Release(m Mark) bool {
	set := e.Has(m)
	e.marks &^= m
	return set
}

// ManagerHint is empty unless the write set a field, since only that stamps its entry in managedFields.
func (e *Entry) ManagerHint() string {
	if e.Write.ManagerHint == "" || !slices.ContainsFunc(e.Own, object.Delta.Sets) {
		return ""
	}
	return e.Write.ManagerHint
}

// MayChange reports whether the write changed the object or may have.
func (e *Entry) MayChange() bool { return e.Outcome == Changed || e.Outcome == Accepted }

// TellsOfChange also covers a write that brought someone else's change to light.
func (e *Entry) TellsOfChange() bool { return e.MayChange() || e.Gap || len(e.Revealed) > 0 }

// Edits reports whether a write may have changed a field of an object that goes on existing.
func (e *Entry) Edits() bool {
	edits := e.Replaces || e.MayChange() && !e.Write.Creates() && !e.Write.Deletes() && !e.Resyncs
	return edits && e.Design != object.Routine
}

// roleOf returns the role of one of the write's changes.
func (e *Entry) roleOf(change object.Delta) object.Role {
	if e.Design == object.Routine {
		return object.Routine
	}
	return e.Write.Schema.RoleOfField(change.Field, e.Who.User, e.Who.Manager)
}

// Unexpected returns the write's own changes, less those that happen by design.
func (e *Entry) Unexpected() []object.Delta {
	isRoutine := func(change object.Delta) bool { return e.roleOf(change) == object.Routine }
	if !slices.ContainsFunc(e.Own, isRoutine) {
		return e.Own
	}
	return slices.DeleteFunc(slices.Clone(e.Own), isRoutine)
}

// ChangesOnlyGauges reports whether all that the write changed goes up and down by design.
func (e *Entry) ChangesOnlyGauges() bool {
	isOther := func(change object.Delta) bool { return !e.roleOf(change).IsGauge() }
	return len(e.Own) > 0 && !slices.ContainsFunc(e.Unexpected(), isOther)
}

// RollsPods reports whether the write makes a controller replace the object's Pods.
func (e *Entry) RollsPods() bool {
	return !e.Write.Creates() &&
		slices.ContainsFunc(e.Own, func(change object.Delta) bool { return e.Write.Schema.RollsPods(change.Field) })
}

// noteDesign fills in Design. A write is routine too if all that it changed is.
func (e *Entry) noteDesign() {
	e.Design = e.Role()
	isUnexpected := func(change object.Delta) bool { return e.roleOf(change) != object.Routine }
	if len(e.Own) > 0 && !slices.ContainsFunc(e.Own, isUnexpected) {
		e.Design = object.Routine
	}
}

// mayUndo reports whether two writes reach the same fields. One to /status cannot undo one to the spec.
func (e *Entry) mayUndo(other *Entry) bool {
	return (e.Write.Subresource == fact.Status) == (other.Write.Subresource == fact.Status)
}

// IsOpaque reports whether a lack of bodies hides what a write did. It is false after a gap,
// since the writer of the missing write may be the true rival.
func (e *Entry) IsOpaque() bool { return e.Outcome == Accepted && !e.Gap || e.Unread }
