package finding

import "time"

// Action is what a person has decided about a finding.
type Action string

// A finding that is Muted notifies nobody for a while. One that is Accepted is closed as intended.
const (
	Muted    Action = "muted"
	Accepted Action = "accepted"
)

// Decision is a mute or an acceptance. By and Reason are untrusted text.
type Decision struct {
	Action Action    `json:"action"`
	By     string    `json:"by"`
	Reason string    `json:"reason"`
	At     time.Time `json:"at"`
	// Until is when a mute ends, or ended. Lifted says why that was early, if it was.
	Until  time.Time `json:"until,omitzero"`
	Lifted string    `json:"lifted,omitempty"`
}

// Mutes reports whether the decision, which may be nil, is a mute that holds at a time.
func (d *Decision) Mutes(at time.Time) bool {
	return d != nil && d.Action == Muted && d.Lifted == "" && at.Before(d.Until)
}

// Lift returns a mute as it is once it has ended early.
func (d Decision) Lift(why string, at time.Time) Decision {
	d.Lifted = why
	d.Until = at.UTC()
	return d
}

// Sentence tells the decision, with times in a zone. It is empty for nil.
func (d *Decision) Sentence(zone *time.Location) string {
	if d == nil {
		return ""
	}
	if d.Action == Accepted {
		return "Accepted as intended by " + d.By + ": " + d.Reason
	}
	return "Muted until " + d.Until.In(zone).Format("2006-01-02 15:04 MST") + " by " + d.By + ": " + d.Reason
}

// CanBeAccepted reports whether findings of the kind are about a state, which someone may intend.
func (k Kind) CanBeAccepted() bool {
	return k == Weakened || k == Drift || k == LockoutRisk || k == FightRisk
}
