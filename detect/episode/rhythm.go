package episode

import (
	"slices"
	"time"

	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/recent"
)

const (
	// Memory is how long trouble that comes and goes counts as the same trouble.
	Memory = 7 * 24 * time.Hour
	// longPause separates two rounds of such trouble, and roundLength is the most that one round takes.
	longPause, roundLength = 15 * time.Minute, time.Minute
	// Pauses that are alike, and no longer than longestPeriod, come from a timer.
	keptPauses, longestPeriod = 3, 2 * time.Hour
)

// Rhythm is how an episode's evidence comes and goes. It decides whether a quiet spell means that the trouble is over.
type Rhythm struct {
	// MayRecur marks a kind whose warnings are given once, however often they recur.
	MayRecur bool `json:"chronic,omitempty"`
	// Recurs says that a warning about the same parties was resolved within Memory.
	Recurs bool `json:"recurs,omitempty"`
	// Pauses has the latest long ones, and Resumed is when the last of them ended.
	Pauses  []time.Duration `json:"pauses,omitempty"`
	Resumed time.Time       `json:"resumed,omitzero"`
}

func (r *Rhythm) notePause(from, to time.Time) {
	if pause := to.Sub(from); pause >= longPause {
		r.Pauses = recent.Append(r.Pauses, pause, keptPauses)
		r.Resumed = to
	}
}

// HasJustResumed reports whether a time is in the first round after a long pause.
func (r *Rhythm) HasJustResumed(at time.Time) bool { return at.Sub(r.Resumed) <= roundLength }

// ComesAndGoes reports whether the episode pauses unevenly, and so stays open for Memory.
// Even pauses come from a timer, and that trouble is over once it misses some rounds.
func (e *Episode) ComesAndGoes() bool {
	if !e.MayRecur || e.Severity == finding.Critical || e.CausedBy != "" {
		return false
	}
	if len(e.Pauses) == 0 {
		return e.Recurs && e.Severity == finding.Warning
	}
	least, most := slices.Min(e.Pauses), slices.Max(e.Pauses)
	return len(e.Pauses) < keptPauses || most > longestPeriod || most-least > most/8
}

// Resolved is what is left of a subject's latest finished episode.
type Resolved struct {
	Subject Subject `json:"subject"`
	// Until is its last evidence.
	Until    time.Time `json:"until"`
	Incident string    `json:"incident,omitempty"`
	// WarnedOf stands for the parties, if it was a warning.
	WarnedOf uint64 `json:"warnedOf,omitempty,string"`
}

// AsResolved returns what is kept of the episode once it is over.
func (e *Episode) AsResolved() Resolved {
	r := Resolved{Subject: e.Subject, Until: e.Last, Incident: e.IncidentID()}
	if e.Severity == finding.Warning && e.CausedBy == "" {
		r.WarnedOf = e.partiesHash()
	}
	return r
}

func (e *Episode) partiesHash() uint64 { return fact.Hash(e.PartyKeys()...) }

// Continues reports whether the episode is the return of a warning about the same parties.
func (e *Episode) Continues(earlier Resolved) bool {
	return e.MayRecur && e.Severity != finding.Critical && e.CausedBy == "" &&
		earlier.WarnedOf == e.partiesHash() && e.First.Sub(earlier.Until) <= Memory
}
