package history

import (
	"slices"

	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/object"
)

var replicas = object.FieldID{Name: object.Replicas}

func (e *Entry) isByHPA() bool { return e.roleOf(object.Delta{Field: replicas}) == object.Scaled }

// sharesScaling reports whether a change of the replicas only carries on from another writer's. KEDA, Flagger and
// nightly downscalers scale to zero and back beside an HPA, which does nothing while there are no replicas.
// And one job may stop a workload for a while, for another to start it.
func (r Revert) sharesScaling() bool {
	undone, undoing := r.Undone.Last, r.Undoing.First
	if undone.isByHPA() || undoing.isByHPA() {
		return undone.switchesOnOrOff() || undoing.switchesOnOrOff()
	}
	return bothScale(undone, undoing) && undoing.switchesOnOrOff() && r.Delay() > 2*shortRound
}

func bothScale(a, b *Entry) bool {
	return a.Write.Subresource == fact.Scale && b.Write.Subresource == fact.Scale
}

// switchesOnOrOff reports whether a write scaled to zero or from it.
func (e *Entry) switchesOnOrOff() bool {
	return slices.ContainsFunc(e.Own, func(change object.Delta) bool {
		return change.Field == replicas && (change.From.JSON() == "0" || change.To.JSON() == "0")
	})
}

// scalesBeside reports whether one write is an HPA's and the other another autoscaler's. Their timing
// proves nothing, since both poll at fixed periods.
func (e *Entry) scalesBeside(other *Entry) bool {
	return bothScale(e, other) && (e.isByHPA() || other.isByHPA())
}

// isAnotherHPA reports whether a change undoes the one before it out of step. All HPAs write as one user, and each
// acts once in a sync period, which is 15 seconds by default. Two of them give a long pause and a short one in turn.
func (f *FieldOwners) isAnotherHPA(change object.Delta, e *Entry) bool {
	previous, within := f.turns[len(f.turns)-1].Last, f.settings.ReactWithin
	undone := object.Delta{Field: f.Field, From: change.To, To: change.From}
	return f.Field == replicas && f.pause > within && e.At.Sub(previous.At) < within && e.isByHPA() &&
		slices.Contains(previous.Own, undone)
}
