package loop

import (
	"slices"
	"time"

	"github.com/tussle/tussle/detect/history"
	"github.com/tussle/tussle/detect/object"
)

// lookBack is how many earlier entries are searched for a value that returns.
const lookBack = 32

// Effects counts writes by what they are known to have done.
type Effects struct {
	NoOps   int `json:"noOps,omitempty"`
	Changes int `json:"changes,omitempty"`
	// Reorders only moved the items of a list, and Flips brought an earlier value back.
	Reorders int `json:"reorders,omitempty"`
	Flips    int `json:"flips,omitempty"`
	// VitalFlips did so in one of the schema's Vital fields, or brought yet another CA. They only decide the severity.
	VitalFlips int `json:"vitalFlips,omitempty"`
	// Undone changed nothing, as a webhook put back what they changed.
	Undone int `json:"undone,omitempty"`
	// Rolls replaced a workload's Pods, and Restarts did so without a new image.
	Rolls    int `json:"rolls,omitempty"`
	Restarts int `json:"restarts,omitempty"`
	// Recreations followed the same program's delete, and Absent is the time in between.
	Recreations int           `json:"recreations,omitempty"`
	Absent      time.Duration `json:"absent,omitempty"`
}

// Add adds more.
func (e *Effects) Add(more Effects) {
	e.NoOps += more.NoOps
	e.Changes += more.Changes
	e.Reorders += more.Reorders
	e.Flips += more.Flips
	e.VitalFlips += more.VitalFlips
	e.Undone += more.Undone
	e.Rolls += more.Rolls
	e.Restarts += more.Restarts
	e.Recreations += more.Recreations
	e.Absent += more.Absent
}

// returns reports whether some writes went back to an earlier state. Even slow ones then add up to a loop.
func (e *Effects) returns() bool { return e.Reorders+e.Flips+e.Recreations+e.Undone+e.Restarts > 0 }

// effectsOf counts one write. Without bodies, each PUT's base tells of the one before it.
func effectsOf(step *history.Step) Effects {
	switch {
	case step.Outcome == history.Changed:
		return effectsOfChange(step)
	case (step.Outcome == history.NoOp || step.ProvenNoOps > 0) && step.Write.Mutations != "":
		return Effects{NoOps: 1, Undone: 1}
	case step.Outcome == history.NoOp || step.ProvenNoOps > 0:
		return Effects{NoOps: 1}
	case step.ProvenChange != nil && step.ProvenChange.Who.SameWriter(step.Who):
		return Effects{Changes: 1}
	case step.Gap && len(step.Revealed) == 0 && step.Write.Version != 0:
		// The object is as it was before the missing write, so this one undid that.
		return Effects{Flips: 1}
	}
	return Effects{}
}

func effectsOfChange(step *history.Step) Effects {
	effects := Effects{Changes: 1}
	earlier := step.History.Log[max(0, step.Index-lookBack):step.Index]
	if step.Write.Creates() {
		for _, e := range slices.Backward(earlier) {
			if e.Write.Deletes() && e.MayChange() && e.Who.SameProgram(step.Who) {
				effects.Recreations = 1
				effects.Absent = step.At.Sub(e.At)
			}
			if e.MayChange() {
				break
			}
		}
	}
	if step.RollsPods() {
		effects.Rolls = 1
		effects.Restarts = 1
	}
	for _, change := range step.Unexpected() {
		if change.Field.Leaf() == "image" {
			effects.Restarts = 0
		}
		switch {
		case change.Field == object.Itself:
		case change.Reorders():
			effects.Reorders = 1
		case wasEarlier(change, earlier):
			effects.Flips = 1
			if step.History.Schema.IsVital(change.Field) {
				effects.VitalFlips = 1
			}
		case change.Field.Leaf() == "caBundle":
			effects.VitalFlips = 1
		}
	}
	return effects
}

func wasEarlier(change object.Delta, earlier []*history.Entry) bool {
	undoes := func(d object.Delta) bool { return d.From == change.To && d.Field == change.Field }
	return slices.ContainsFunc(earlier, func(e *history.Entry) bool { return slices.ContainsFunc(e.Own, undoes) })
}
