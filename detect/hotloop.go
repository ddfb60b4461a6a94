package detect

import (
	"fmt"
	"slices"
	"time"
)

// streak is one writer's recent successful writes to one object. It counts them in slices of time,
// because a fast loop overruns the history's log long before it has lasted a minute.
type streak struct {
	Writer string   `json:"writer"`
	Slices []*slice `json:"slices"`
}

type slice struct {
	First  evidence  `json:"first"`
	Last   time.Time `json:"last"`
	Writes int       `json:"writes"`
	effects
}

// effects counts the writes whose effect is known.
type effects struct {
	NoOps   int `json:"noOps,omitempty"`
	Changes int `json:"changes,omitempty"`
}

// loop is what a hot loop has beside the common parts of an episode.
type loop struct {
	effects
	// Fields has what changes, with the latest two values.
	Fields []*contested `json:"fields,omitempty"`
	// Hidden says that a writer who is missing from the log changes the object in between.
	Hidden bool `json:"hidden,omitempty"`
}

func (s *streak) subject(object Object) subject {
	return subject{Kind: HotLoop, Object: object, Name: s.Writer}
}

func (d *Detector) watchLoop(h *history, i, provenNoOps int) {
	e, rule := h.log[i], &d.rules.HotLoop
	if !e.write.succeeded() {
		return
	}
	var effect effects
	switch {
	case e.outcome == Changed:
		effect.Changes++
	case e.outcome == NoOp || provenNoOps > 0:
		// Without bodies, each PUT's base proves the one before it.
		effect.NoOps++
	}
	run := h.streakOf(e.who)
	run.add(e, effect, rule)
	about := run.subject(h.object)
	if fight := d.openAt(fightOver(h.object), e.at); fight != nil && fight.isParty(e.who) || !run.isHot(rule) || d.hasRival(h, i) {
		return
	}
	open := d.current(about, e.at)
	if !e.at.After(d.spentUntil(about)) {
		return
	}
	if open == nil {
		open = d.begin(newEpisode(about, Warning, Metadata, run.Slices[0].First))
		open.Loop = &loop{}
		for _, part := range run.Slices {
			open.addLoopWrites(e.who, part.Writes, part.effects)
			open.note(part.First)
		}
		d.fire(open, e.at)
		d.explainStorm(open, e.at)
	} else {
		open.addLoopWrites(e.who, 1, effect)
	}
	if e.write.result != nil {
		open.Basis = Bodies
	}
	open.Loop.notice(e)
	d.extend(open, e.evidence())
}

func (e *episode) addLoopWrites(who *actor, writes int, effect effects) {
	e.enlist(who).Writes += writes
	e.Loop.NoOps += effect.NoOps
	e.Loop.Changes += effect.Changes
}

func (l *loop) notice(e *entry) {
	l.Hidden = l.Hidden || e.gap
	for _, change := range e.own {
		var c *contested
		if c, l.Fields = contestedIn(l.Fields, change.field); c != nil {
			c.Stances = []stance{{*e.who, change.from.String()}, {*e.who, change.to.String()}}
			c.Substantial = c.Substantial || !reorders(change.from, change.to)
		}
	}
}

// streakOf returns a writer's streak, and keeps the streaks in order of use.
func (h *history) streakOf(who *actor) *streak {
	run := &streak{Writer: who.writerName()}
	if at := slices.IndexFunc(h.streaks, func(s *streak) bool { return s.Writer == run.Writer }); at >= 0 {
		run = h.streaks[at]
		h.streaks = slices.Delete(h.streaks, at, at+1)
	} else if len(h.streaks) == maxStreaks {
		h.streaks = slices.Delete(h.streaks, 0, 1)
	}
	h.streaks = append(h.streaks, run)
	return run
}

func (s *streak) add(e *entry, effect effects, rule *LoopRule) {
	const slicesPerWindow = 100
	width := rule.Window / slicesPerWindow
	at, found := slices.BinarySearchFunc(s.Slices, e.at.Truncate(width), func(part *slice, start time.Time) int {
		return part.First.At.Truncate(width).Compare(start)
	})
	if !found {
		s.Slices = slices.Insert(s.Slices, at, &slice{First: e.evidence()})
	}
	part := s.Slices[at]
	part.Last = later(part.Last, e.at)
	part.Writes++
	part.NoOps += effect.NoOps
	part.Changes += effect.Changes
	for start := s.Slices[len(s.Slices)-1].Last.Add(-rule.Window); s.Slices[0].Last.Before(start); {
		s.Slices = s.Slices[1:]
	}
}

// isHot reports whether the writes are enough and sustained. A burst at start-up and one write
// minutes later span a long time too, so writes must also fall in four separate spells.
func (s *streak) isHot(rule *LoopRule) bool {
	const spellsNeeded = 4
	writes, spells := 0, 0
	var spellStart time.Time
	for _, part := range s.Slices {
		writes += part.Writes
		if part.First.At.Sub(spellStart) >= rule.For/spellsNeeded {
			spellStart = part.First.At
			spells++
		}
	}
	return writes >= rule.Writes && spells >= min(spellsNeeded, rule.Writes) &&
		s.Slices[len(s.Slices)-1].Last.Sub(s.Slices[0].First.At) >= rule.For
}

// hasRival reports whether someone else may be why the writer of entry i keeps writing.
func (d *Detector) hasRival(h *history, i int) bool {
	e := h.log[i]
	if len(h.streaks) == 1 {
		return false
	}
	// A fight need not be proved yet: one change to the same field, or two rounds of answers, will do.
	recent, rule := h.since(e.at.Add(-d.rules.HotLoop.Window), i), &d.rules.Oscillation
	var tried []*actor
	for _, other := range slices.Backward(recent) {
		switch {
		case !other.mayChange() || sameWriter(other.who, e.who):
		case h.holds.sharesField(other, e.who):
			return true
		case len(tried) < maxSuspects && !slices.ContainsFunc(tried, func(who *actor) bool { return sameWriter(who, other.who) }):
			tried = append(tried, other.who)
			if habitOf(e.who, other.who, recent, rule.AnswerWithin).reaches(2, rule.AnswerShare) ||
				habitOf(other.who, e.who, recent, rule.AnswerWithin).reaches(2, rule.AnswerShare) {
				return true
			}
		}
	}
	return false
}

// sharesField reports whether a write changed a field that the given writer has changed too.
func (t *holdTable) sharesField(e *entry, who *actor) bool {
	return slices.ContainsFunc(e.own, func(change delta) bool {
		field, known := t.fields.Peek(change.field)
		return known && slices.ContainsFunc(field.ring, func(held hold) bool { return held.first != nil && sameWriter(held.first.who, who) })
	})
}

func (l *loop) narrate(s *situation, c *cast) {
	f := s.finding
	f.Counts.NoOps = l.NoOps
	var changing []string
	for _, field := range l.Fields {
		shown := Field{Path: field.Field.path()}
		for _, taken := range field.Stances {
			shown.Values = append(shown.Values, Value{Text: taken.Text, Writer: c.label(&taken.Actor)})
		}
		f.Fields, changing = append(f.Fields, shown), appendNew(changing, field.Field.phrase(!field.Substantial))
		s.addField(field.Field, !field.Substantial)
	}
	var effect string
	switch known := l.NoOps + l.Changes; {
	case l.Hidden && known < f.Counts.Writes/2:
		effect = "and a writer that is missing from the log changes it in between"
	case known < f.Counts.Writes/2:
		effect = "and the log has no bodies to show whether anything changes"
	case l.Changes <= 1:
		effect = "and nothing changes"
		s.traits = append(s.traits, "no-op")
	case l.Changes < l.NoOps:
		effect = fmt.Sprintf("and only %d of those writes changed anything", l.Changes)
		s.traits = append(s.traits, "no-op")
	case len(changing) > 0:
		effect = "and keeps changing " + list(changing, 3)
	default:
		effect = "and keeps changing it"
	}
	f.Summary = fmt.Sprintf("%s wrote this configuration %s in %s, %s", list(c.labels(), 3), count(f.Counts.Writes, "time"), period(f.LastSeen.Sub(f.FirstSeen)), effect)
}
