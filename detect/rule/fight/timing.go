package fight

import (
	"github.com/tussle/tussle/detect/engine"
	"github.com/tussle/tussle/detect/episode"
	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/history"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/detect/recent"
)

// onEdit finds a fight without bodies, where it shows only in its timing: one writer keeps reacting to another.
func (r *rule) onEdit(c *engine.Cluster, step *history.Step) {
	settings, about := &r.settings, fightOver(step.History.Object)
	for _, rival := range step.Suspects(settings.AnswerWithin) {
		open := c.Current(about, step.At)
		if open != nil && areOpponents(open, step.Who, rival) {
			r.addReactions(c, open, rival, step.Entry)
			continue
		}
		log := step.Since(c.WindowStart(about, step.At, settings.Window))
		stats := history.ReactionsOf(step.Who, rival, log, settings.AnswerWithin)
		if !stats.Reach(settings.Answers, settings.AnswerShare) {
			continue
		}
		if open != nil && !givesWay(c, open, step.Who, rival, stats.Began) {
			r.addReactions(c, open, rival, stats.Reactions...)
			continue
		}
		open = c.Begin(about, slowTurns, finding.Metadata, stats.Reactions[0].Evidence, &fight{})
		open.First = stats.Began
		r.addReactions(c, open, rival, stats.Reactions...)
		r.countWrites(c, step)
		c.FireRecurring(open, step.History, step.At)
	}
}

func areOpponents(e *episode.Episode, a, b *fact.Actor) bool {
	return e.IsParty(a) && e.IsParty(b) && (!a.SameWriter(b) || e.IsRival(a) && e.IsRival(b))
}

func (r *rule) addReactions(c *engine.Cluster, e *episode.Episode, rival *fact.Actor, reactions ...*history.Entry) {
	f, enough := fightOf(e), r.settings.Answers
	for _, reaction := range reactions {
		e.AddRivals(rival, reaction.Who)
		if reaction.At.Before(e.First) || !reaction.Claim(history.CountedAsRevert) {
			continue
		}
		e.Reverts++
		c.Extend(e, reaction.Evidence)
		f.Reactions = recent.Append(f.Reactions, reaction.At, enough)
		f.Busy = f.Busy || reaction.Design == object.Busy
		if reaction.Proven {
			f.Proven++
		}
	}
}
