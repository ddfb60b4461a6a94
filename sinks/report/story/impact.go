package story

import (
	"slices"
	"time"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/history"
	"github.com/tussle/tussle/internal/words"
	"github.com/tussle/tussle/sinks/present"
	"github.com/tussle/tussle/sinks/report"
)

// Figure is a number that says how bad an incident was.
type Figure struct{ Value, Label string }

// counts returns a finding's counts within the time shown. The detector counts from the finding's
// start, and stops at the window's end.
func (s *Story) counts(f *finding.Finding) finding.Counts {
	if !s.beganEarlier(f) {
		return f.Counts
	}
	if present.CountsCalls(f) {
		return finding.Counts{Requests: report.Requests(s.CallsOf(f))}
	}
	outcomes := map[history.Outcome]int{}
	for _, step := range s.StepsOf(f) {
		if step.Author.IsParty(f) {
			outcomes[step.Outcome] += step.Times()
		}
	}
	return finding.Counts{
		Writes:    outcomes[history.Changed] + outcomes[history.NoOp] + outcomes[history.Accepted],
		Conflicts: outcomes[history.Conflict], NoOps: outcomes[history.NoOp], Requests: outcomes[history.Failed],
	}
}

func (s *Story) impact(f *finding.Finding) []Figure {
	var figures []Figure
	add := func(n int, label string) {
		if n > 0 {
			figures = append(figures, Figure{words.Number(n), label})
		}
	}
	requests := func(n int, fate string) { add(n, words.Agree(n, "request", "requests")+" "+fate) }
	counts, during := s.counts(f), "from first to last"
	switch f.Kind.Info().Unit {
	case "":
		if !HasWrongValue(f) {
			return nil
		}
		during = "not as expected"
		if f.Kind == finding.Weakened {
			during = "weakened"
		}
	case finding.UnitRejected:
		requests(counts.Requests, "blocked")
	case finding.UnitUnchecked:
		requests(counts.Requests, "unchecked")
		during = "unguarded"
	case finding.UnitRefusal:
		requests(counts.Requests, "refused")
	default:
		requests(counts.Writes+counts.Conflicts, "wasted")
		if present.IsGuess(f) {
			add(counts.Reverts, "answered a rival's write")
		} else {
			add(counts.Reverts, "undid a rival's change")
		}
		add(counts.NoOps, "changed nothing")
		add(counts.Conflicts, "refused with 409")
	}
	if s.beganEarlier(f) {
		during += ", within the time shown"
	}
	from, to := s.Clip(f.FirstSeen, f.LastSeen)
	if lasted := to.Sub(from); lasted >= time.Second {
		figures = append(figures, Figure{words.Period(lasted), during})
	}
	if gone := timeAbsent(s.StepsOf(f)); gone > 0 && f.Kind.Info().Unit == finding.UnitWrite {
		figures = append(figures, Figure{words.Period(gone), "absent, while it was deleted"})
	}
	return figures
}

// HasWrongValue reports whether a finding about a state shows a value that the object had. A risk only foresees one.
func HasWrongValue(f *finding.Finding) bool { return len(f.Fields) > 0 && f.Kind != finding.FightRisk }

// timeAbsent is how long some steps left their object deleted, where their times are known.
func timeAbsent(steps []*report.Step) (total time.Duration) {
	if slices.ContainsFunc(steps, (*report.Step).IsFolded) {
		return 0
	}
	var deleted *report.Step
	for _, s := range steps {
		if s.Creates() && deleted != nil {
			total += s.Time.Sub(deleted.Time)
		}
		if s.Deletes() {
			deleted = s
		} else if s.MayChange() {
			deleted = nil
		}
	}
	return total
}
