package refusal

import (
	"fmt"
	"slices"
	"time"

	"github.com/tussle/tussle/detect/engine"
	"github.com/tussle/tussle/detect/episode"
	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/history"
	"github.com/tussle/tussle/detect/incident"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/internal/words"
)

// NewStormRule returns the rule for many 409s on one object.
func NewStormRule(settings StormSettings) engine.Rule { return &stormRule{settings} }

type stormRule struct{ settings StormSettings }

func (*stormRule) Kinds() []finding.Kind { return []finding.Kind{finding.ConflictStorm} }

func (*stormRule) NewDetail() episode.Detail { return &storm{} }

type storm struct {
	Reasons words.Tally `json:"sorts"`
	// Stuck rises with each 409 that follows no change, and falls with each that does.
	Stuck int `json:"stuck,omitempty"`
}

// isCollision reports a 409 that comes from writers meeting. A denial's code is whatever its webhook chose.
func isCollision(e *history.Entry) bool {
	return e.Outcome == history.Conflict && e.Write.Refusal.Reason != fact.Denied
}

func (r *stormRule) OnWrite(c *engine.Cluster, step *history.Step) {
	// A replayed 409 that has been counted brings no news, even if its storm has been forgotten.
	if !isCollision(step.Entry) || step.Has(history.CountedInStorm) || step.Design == object.Busy {
		return
	}
	about, enough := episode.Subject{Kind: finding.ConflictStorm, Object: step.History.Object}, r.settings.Conflicts
	open := c.Current(about, step.At)
	var collisions []*history.Entry
	// raced has those that came just after a change, which any busy object gives.
	raced, placed := map[*history.Entry]bool{}, 0
	for _, other := range slices.Backward(step.Since(c.WindowStart(about, step.At, r.settings.Window))) {
		if len(collisions) >= enough && other.Has(history.CountedInStorm) {
			break
		}
		if isCollision(other) {
			collisions = append(collisions, other)
		}
		for ; other.MayChange() && placed < len(collisions); placed++ {
			next := collisions[placed]
			raced[next] = next.At.Sub(other.At) <= raceWithin && next.Write.Refusal.Reason != fact.FieldOwned
		}
	}
	slices.Reverse(collisions)
	// A late 409 belongs to the storm around it, however few came before it.
	within := open != nil && !step.At.Before(open.First) && !step.At.After(open.Last)
	if len(collisions) < enough && !within {
		return
	}
	if open == nil {
		open = c.Begin(about, episode.Rating{}, finding.Metadata, collisions[0].Evidence, &storm{})
	}
	st := open.Detail.(*storm)
	for _, collision := range collisions {
		if collision.Claim(history.CountedInStorm) {
			replica := open.AddParty(collision.Who)
			// Each replica of a program may try once to create what they all need.
			isFirstTry := collision.Write.Refusal.Reason == fact.AlreadyExists &&
				(replica.Conflicts == 0 || !replica.Actor.SameReplica(collision.Who))
			replica.Conflicts++
			st.count(collision, raced[collision] || isFirstTry, enough)
			c.Extend(open, collision.Evidence)
		}
	}
	c.Worsen(open, r.rate(st, open.Last.Sub(open.First)))
	if open.HasFired() {
		reviewCause(c, open, step.At)
	} else {
		c.FireRecurring(open, nil, step.At)
	}
}

func (st *storm) count(collision *history.Entry, raced bool, most int) {
	st.Reasons.Add(string(collision.Write.Refusal.Reason), 1)
	if raced {
		st.Stuck = max(0, st.Stuck-1)
	} else {
		st.Stuck = min(most, st.Stuck+1)
	}
}

func (st *storm) Cause(e *episode.Episode) incident.Cause {
	return incident.Cause{Object: e.Subject.Object, Sort: st.Reasons.Top()}
}

// reviewCause keeps the cause of a storm up to date.
func reviewCause(c *engine.Cluster, e *episode.Episode, at time.Time) {
	if cause, _ := c.Incidents.CauseOf(e, at); cause != nil {
		e.CausedBy = cause.ID
	} else if e.Explained {
		// The storm has outlived its explanation, so nobody knows of it any more.
		e.CausedBy = ""
		e.Incident = ""
		e.Explained = false
		c.Escalate(e)
	}
}

func (st *storm) Describe(s *episode.Draft) {
	s.Situation.Add(st.Reasons.Top())
	reasons := st.Reasons.Ranked()
	for i := range reasons {
		reasons[i].Name = fact.Reason(reasons[i].Name).Phrase()
	}
	why := "for " + reasons.List(3)
	if len(reasons) == 1 {
		why = "each for " + reasons[0].Name
	}
	s.Summary = fmt.Sprintf("%s got %s (409), %s", s.Parties.List(), words.Count(s.Counts.Conflicts, "conflict"), why)
	if s.Episode.CausedBy != "" {
		s.Situation.Add("explained")
	} else if s.Episode.Severity == finding.Info {
		if s.Episode.Rating == retries {
			s.Say("No writer was stuck for long. A controller gets such conflicts while its cache catches up.")
		} else {
			s.Sayf("Most of the conflicts came from replicas or writers that raced to write the %s.", s.Noun())
		}
		s.Situation.Add("raced")
	}
}
