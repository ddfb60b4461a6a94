// Package engine runs rules over one cluster's facts, and keeps what they share.
package engine

import (
	"github.com/tussle/tussle/detect/episode"
	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/history"
)

// Rule finds trouble in one cluster. It also implements those of the interfaces below that it needs.
// Its exported fields are its state, and are stored as JSON under the first of its kinds.
type Rule interface {
	Kinds() []finding.Kind
	// NewDetail returns an empty detail, for a stored one to be read into.
	NewDetail() episode.Detail
}

// WriteRule sees each write to an object, and sees it again when a late write makes the history replay.
type WriteRule interface {
	Rule
	OnWrite(*Cluster, *history.Step)
}

// RoutineRule is a WriteRule that also sees the writes that happen by design.
type RoutineRule interface {
	WriteRule
	SeesRoutine()
}

// StateRule judges an object as it stands: after it has changed, when a file gives it, and after a restart.
type StateRule interface {
	Rule
	OnState(c *Cluster, h *history.History, cause fact.Evidence)
}

// FactRule sees each fact that is not a write to an object. It reports whether its own state changed.
type FactRule interface {
	Rule
	OnFact(*Cluster, *fact.Fact) (changed bool)
}

// DueDetail is asked before its episode ends by time. It returns true if it has set another Due.
type DueDetail interface {
	OnDue(*Cluster, *episode.Episode) (goesOn bool)
}

// SeedRule takes what files say of a cluster, before the objects' states are judged.
type SeedRule interface {
	Rule
	OnSeed(*Cluster, *Seeds)
}

// RestoreRule drops what was stored under settings that no longer hold.
type RestoreRule interface {
	Rule
	OnRestore(*Cluster)
}

// BlindRule says what it could not judge.
type BlindRule interface {
	Rule
	BlindSpots(*Cluster) []finding.BlindSpot
}
