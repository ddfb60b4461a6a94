// Package loop finds one writer that keeps writing an object with nobody to fight.
// A loop ends when its writes stop, as engine.ScheduleEnd says.
package loop

import (
	"slices"
	"time"

	"github.com/tussle/tussle/detect/engine"
	"github.com/tussle/tussle/detect/episode"
	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/history"
	"github.com/tussle/tussle/detect/incident"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/detect/recent"
	"github.com/tussle/tussle/detect/rule/contested"
)

// NewRule returns the rule for one cluster.
func NewRule(settings Settings) engine.Rule {
	return &rule{settings: settings, Collisions: recent.New[finding.Object, collisions](maxColliding)}
}

type rule struct {
	settings Settings
	// Collisions has the Deployments that have lately found a ReplicaSet's name taken.
	Collisions recent.Map[finding.Object, collisions] `json:"collisions"`
}

func (*rule) Kinds() []finding.Kind { return []finding.Kind{finding.HotLoop} }

func (*rule) NewDetail() episode.Detail { return &loop{} }

type loop struct {
	Effects
	// Fields has what changes, with the latest two values.
	Fields contested.Fields `json:"fields,omitempty"`
	// Hidden says that a writer who is missing from the log changes the object in between.
	Hidden   bool               `json:"hidden,omitempty"`
	Marks    contested.Marks    `json:"marks,omitzero"`
	Mutators contested.Mutators `json:"mutators,omitzero"`
	// Flood is set where the loop is that of a Deployment which keeps making ReplicaSets.
	Flood *flood `json:"flood,omitempty"`
	// Pending has the writer's writes since the latest evidence. They count once the loop goes on.
	Pending Slice `json:"pending,omitzero"`
}

func (l *loop) Repeated() engine.RepeatedFields { return l.Fields }

func (r *rule) OnWrite(c *engine.Cluster, step *history.Step) {
	if !step.IsNew || !step.Write.Succeeded() || step.Design == object.Busy {
		return
	}
	h, settings := step.History, &r.settings
	if e := c.FightOver(h.Object, step.At); e != nil && e.IsParty(step.Who) && c.IsActive(e, step.At) {
		return
	}
	streaks := history.Note[Streaks](h, "streaks")
	run, latest := streaks.Add(step, settings.Window)
	about := episode.Subject{Kind: finding.HotLoop, Object: h.Object, Name: step.Who.WriterKey()}
	if open := c.OpenAt(about, step.At); open != nil {
		open.Detail.(*loop).Pending.merge(Slice{Writes: 1, Effects: effectsOf(step)})
	}
	if run == nil {
		return
	}
	counted := run.Slices
	if !run.IsHot(settings.Writes, settings.For) {
		counted = run.Churn(latest, step, settings.Writes)
	}
	if counted == nil || len(*streaks) > 1 && hasRival(step, settings.Window) {
		return
	}
	open := c.Current(about, step.At)
	if !step.At.After(c.ResolvedUntil(about)) {
		return
	}
	rating := rate(step, Sum(counted), open)
	// A harmless resync may have gone on for weeks, and is not when this began.
	if open != nil && open.Severity == finding.Info && rating.Severity > finding.Info &&
		step.At.Sub(open.First) > churnWindow {
		c.End(open, step.At)
		open = nil
	}
	if open == nil {
		open = c.Begin(about, rating, finding.Metadata, counted[0].First, &loop{})
		open.First = open.First.Add(-counted[0].Absent)
		for _, slice := range counted {
			open.Note(slice.First)
		}
		open.Detail.(*loop).Pending = writesSince(step, open.First, Sum(counted))
	}
	l := open.Detail.(*loop)
	open.AddParty(step.Who).Writes += l.Pending.Writes
	l.Add(l.Pending.Effects)
	l.Pending = Slice{}
	if step.Write.Result != nil {
		open.Basis = finding.Bodies
	}
	l.notice(step.Entry)
	c.Extend(open, step.Evidence)
	c.Worsen(open, rating)
	c.FireRecurring(open, h, step.At)
}

// writesSince adds to the writes that prove a loop the writer's others, from the start of its first turn.
func writesSince(step *history.Step, first time.Time, proof Slice) Slice {
	var writes, noOps int
	for _, e := range step.Since(first.Add(-reactWithin)) {
		if e.Who.SameWriter(step.Who) && e.Write.Succeeded() && e.Outcome != history.Found {
			writes++
			if e.Outcome == history.NoOp {
				noOps++
			}
		}
	}
	// A fast loop overruns the history's log.
	proof.Writes = max(proof.Writes, writes)
	proof.NoOps = max(proof.NoOps, noOps)
	return proof
}

func (l *loop) notice(e *history.Entry) {
	l.Hidden = l.Hidden || e.Gap
	for _, change := range e.Unexpected() {
		// The apiserver writes a new Job's UID into its labels.
		if e.Write.UID != "" && change.To.String() == e.Write.UID {
			continue
		}
		field := contested.Note(&l.Fields, change.Field, e, change.Reorders())
		field.Values = []contested.Value{
			{Actor: *e.Who, Text: change.From.String()}, {Actor: *e.Who, Text: change.To.String()},
		}
	}
	l.Marks.Read(e.Write.Result)
	switch w := e.Write; {
	case w.Deletes():
	case e.Outcome == history.Changed && !w.Creates():
		l.Mutators.Note(w.Mutations, w.Result, e.Own)
	default:
		// Whatever a webhook has changed here, the writer did not get what it sent.
		l.Mutators.Note(w.Mutations, w.Result, nil)
	}
}

// hasRival reports whether someone else may be why a writer keeps writing. A fight need not be
// proved yet: one change to the same field, or two rounds of reactions, will do.
func hasRival(step *history.Step, window time.Duration) bool {
	log := step.Within(window)
	reacts := func(who, rival *fact.Actor) bool {
		return history.ReactionsOf(who, rival, log, reactWithin).Reach(2, reactShare)
	}
	var tried []*fact.Actor
	for _, other := range slices.Backward(log) {
		switch {
		case !other.MayChange() || other.Who.SameWriter(step.Who):
		case step.History.Owners.SharesField(other, step.Who):
			return true
		case len(tried) < history.MaxSuspects && !slices.ContainsFunc(tried, other.Who.SameWriter):
			tried = append(tried, other.Who)
			if reacts(step.Who, other.Who) || reacts(other.Who, step.Who) {
				return true
			}
		}
	}
	return false
}

func (l *loop) Cause(e *episode.Episode) incident.Cause {
	return incident.Cause{
		Object: e.Subject.Object, Fields: l.Fields.IDs(), ChangesLittle: l.NoOps >= e.Writers[0].Writes/2,
	}
}
