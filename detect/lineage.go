package detect

import (
	"slices"
	"time"
)

// Outcome says what a write did.
type Outcome string

// The outcomes of a write.
const (
	// Changed is a write whose changes are known to be its own.
	Changed Outcome = "changed"
	NoOp    Outcome = "no-op"
	// Accepted is a successful write whose effect the log does not show.
	Accepted Outcome = "accepted"
	// Conflict is a refusal with 409, and Failed is any other refusal.
	Conflict Outcome = "conflict"
	Failed   Outcome = "failed"
)

// replaceWithin is how soon after deleting an object a program must create it again
// for the two to count as one write that replaces it.
const replaceWithin = 5 * time.Second

// entry is a write in its place in an object's history.
type entry struct {
	*Fact
	// All but the marks follow from the entries before this one.
	outcome Outcome
	// own holds the changes that this write made.
	own []delta
	// found holds changes that this write only brought to light. Nobody is blamed for them.
	found []delta
	// gap says that versions prove a write to be missing from the log just before this one.
	gap bool
	// replaces marks a create just after its own program's delete, and unread that no bodies show what that changed.
	replaces, unread bool
	// resyncs marks a PUT on the very version that its writer's last PUT left unchanged. Nothing can prove it idle, but it answers nobody.
	resyncs bool

	marks mark
}

// mark remembers what an entry has been counted in, so that replaying a history counts nothing twice.
type mark uint8

const (
	seen mark = 1 << iota
	countedAsRevert
	countedInFight
	countedInStorm
	countedAsGap
)

// claim sets a mark and reports whether it was unset.
func (e *entry) claim(m mark) bool {
	unset := e.marks&m == 0
	e.marks |= m
	return unset
}

// managerHint is the write's, if it set a field. Otherwise the fresh entry in managedFields is someone else's.
func (e *entry) managerHint() string {
	if !slices.ContainsFunc(e.own, delta.sets) {
		return ""
	}
	return e.write.managerHint
}

// mayChange reports whether the write changed the object or may have.
func (e *entry) mayChange() bool { return e.outcome == Changed || e.outcome == Accepted }

// lineage follows one object from write to write and works out what each did.
type lineage struct {
	// last is the latest write that showed the whole object, and unsure the successful writes since.
	last   *Fact
	unsure []*entry
	// submitted is last's entry where only the request showed the object, so that its version is unknown.
	submitted *entry
	// lost says that still earlier writes since last are no longer in unsure.
	lost bool
	// deletion is the write that deleted the object, while it does not exist.
	deletion *Fact
}

// live returns the object as it now stands, or nil where it is deleted or unknown.
func (l *lineage) live() *config {
	if l.last == nil || l.deletion != nil || l.lost || len(l.unsure) > 0 {
		return nil
	}
	return l.last.write.result
}

// apply classifies the next write. It may also prove earlier ones to have been no-ops, and returns how many.
func (l *lineage) apply(e *entry) (provenNoOps int) {
	*e = entry{Fact: e.Fact, marks: e.marks}
	switch w := e.write; {
	case w.code == statusConflict:
		e.outcome = Conflict
	case !w.succeeded():
		e.outcome = Failed
	case w.deletes():
		l.delete(e)
	case w.creates():
		l.create(e)
	case l.deletion != nil && w.terminating:
		// Finalizers keep a deleted object writable for a while.
		e.outcome = Accepted
	default:
		if l.deletion != nil && l.last != nil && w.uid != "" && w.uid == l.last.write.uid {
			// The delete was of the object before this one, and was logged after its successor's create.
			l.deletion = nil
		}
		if n := len(l.unsure); n > 0 && w.base != 0 {
			e.resyncs = l.unsure[n-1].write.base == w.base && sameWriter(l.unsure[n-1].who, e.who)
		}
		provenNoOps = l.proveNoOps(w.base)
		l.update(e)
	}
	return provenNoOps
}

func (l *lineage) delete(e *entry) {
	if l.deletion != nil {
		e.outcome = NoOp
		return
	}
	e.outcome, e.own = Changed, []delta{{fieldID{Name: existence}, present, absent}}
	l.deletion = e.Fact
}

func (l *lineage) create(e *entry) {
	e.outcome, e.own = Changed, []delta{{fieldID{Name: existence}, absent, present}}
	e.replaces = l.deletion != nil && sameProgram(l.deletion.who, e.who) && e.at.Sub(l.deletion.at) <= replaceWithin
	l.deletion = nil
	if before := l.live(); e.replaces && before != nil && e.write.result != nil {
		e.own = append(e.own, diff(before, e.write.result)...)
	} else {
		e.unread = e.replaces
	}
	*l = lineage{}
	if e.write.result != nil {
		l.last = e.Fact
	}
}

// proveNoOps uses a successful PUT's base: nothing changed since the object last had that version.
func (l *lineage) proveNoOps(base uint64) int {
	if base == 0 {
		return 0
	}
	from := len(l.unsure)
	if l.last != nil && l.last.write.version == base {
		from, l.lost = 0, false
	} else if put := l.submitted; put != nil && put.write.base == base {
		from, l.lost = 0, false
		if put.outcome == Accepted {
			put.outcome = NoOp
		}
	}
	for i := from - 1; i >= 0; i-- {
		if earlier := l.unsure[i].write.base; earlier == base {
			from = i
		} else if earlier != 0 {
			break
		}
	}
	proven := l.unsure[from:]
	for _, e := range proven {
		e.outcome = NoOp
	}
	l.unsure = l.unsure[:from]
	return len(proven)
}

func (l *lineage) update(e *entry) {
	w := e.write
	if l.deletion != nil {
		*l = lineage{}
		e.gap = true
	}
	e.outcome = Accepted
	if w.result == nil {
		if len(l.unsure) == maxLog {
			l.unsure, l.lost = l.unsure[1:], true
		}
		l.unsure = append(l.unsure, e)
		return
	}
	if w.version != 0 && (w.base == w.version || l.last != nil && l.last.write.version == w.version) {
		e.outcome = NoOp
	}
	if l.last != nil {
		deltas := diff(l.last.write.result, w.result)
		e.gap = l.live() != nil && !follows(l.last.write, w)
		switch {
		case w.tookNothing && slices.ContainsFunc(deltas, delta.sets):
			// A patch that changes nothing still returns the version that a missing write made.
			e.outcome, e.found, e.gap = NoOp, deltas, l.live() != nil
		case l.live() == nil || e.gap:
			e.found = deltas
		case len(deltas) > 0:
			e.outcome, e.own = Changed, deltas
		default:
			e.outcome = NoOp
		}
	}
	*l = lineage{last: e.Fact}
	if w.version == 0 {
		l.submitted = e
	}
}

// follows reports whether no other change lies between two writes, as far as their versions can tell.
func follows(previous, next *write) bool {
	if previous.uid != "" && next.uid != "" && previous.uid != next.uid {
		return false
	}
	if previous.version != 0 && next.base != 0 {
		return next.base == previous.version
	}
	step := next.generation - previous.generation
	return previous.generation == 0 || next.generation == 0 || step == 0 || step == 1
}

// isBlank reports whether no successful write has been seen.
func (l *lineage) isBlank() bool {
	return l.last == nil && l.deletion == nil && !l.lost && len(l.unsure) == 0
}
