package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/tussle/tussle/detect/episode"
	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/recent"
)

const maxEpisodes = 4096

// Update is a transition that waits to be collected.
type Update struct {
	Transition finding.Transition
	Episode    *episode.Episode
}

// episodes is the part of a Cluster that holds its findings, from their first evidence to their end.
type episodes struct {
	open recent.Map[episode.Subject, *episode.Episode]
	// byObject has the same episodes, each object's in order of subject.
	byObject map[finding.Object][]*episode.Episode
	resolved recent.Map[episode.Subject, episode.Resolved]
	// nextDue is no later than any episode's Due. Zero means that none is due.
	nextDue time.Time
	// updates has the transitions that wait to be collected, and waiting the same by episode.
	updates []Update
	waiting map[*episode.Episode][]finding.Transition
}

// Current returns a subject's episode as it stands at the given time, or nil. Ending it here, and
// not only in Advance, makes the result the same however often the clock is moved.
func (c *Cluster) Current(about episode.Subject, at time.Time) *episode.Episode {
	e := c.find(about)
	if e == nil || !c.Settle(e, at) {
		return nil
	}
	c.open.Get(about) // It is now the last to be evicted.
	c.touch(e)
	return e
}

// OpenAt is Current for an event that is no evidence of the subject. It ends nothing.
func (c *Cluster) OpenAt(about episode.Subject, at time.Time) *episode.Episode {
	if e := c.find(about); e != nil && e.IsOpenAt(at) {
		return e
	}
	return nil
}

// On returns the open episodes whose subject is an object. The list is not to be changed.
func (c *Cluster) On(ref finding.Object) []*episode.Episode { return c.byObject[ref] }

// OnNoObject returns the open episodes that are about something else, such as a webhook's calls.
func (c *Cluster) OnNoObject() []*episode.Episode { return c.On(finding.Object{}) }

func (c *Cluster) setOn(ref finding.Object, episodes []*episode.Episode) {
	c.byObject[ref] = episodes
	if len(episodes) == 0 {
		delete(c.byObject, ref)
	}
}

// find returns a subject's episode, or nil.
func (c *Cluster) find(about episode.Subject) *episode.Episode {
	const fasterThanHashing = 8
	siblings := c.On(about.Object)
	if len(siblings) > fasterThanHashing {
		e, _ := c.open.Peek(about)
		return e
	}
	for _, e := range siblings {
		if e.Subject.Kind == about.Kind && e.Subject.Name == about.Name {
			return e
		}
	}
	return nil
}

// All returns the open episodes, in order of subject.
func (c *Cluster) All() []*episode.Episode {
	return slices.SortedFunc(slices.Values(c.open.Values()), compareSubjects)
}

func compareSubjects(a, b *episode.Episode) int { return episode.CompareSubjects(a.Subject, b.Subject) }

// ResolvedUntil returns the time up to which a subject's evidence belongs to episodes that are over.
func (c *Cluster) ResolvedUntil(about episode.Subject) time.Time {
	latest, _ := c.resolved.Peek(about)
	return latest.Until
}

// FightOver returns the fight that is open over an object, or nil.
func (c *Cluster) FightOver(ref finding.Object, at time.Time) *episode.Episode {
	return c.OpenAt(episode.Subject{Kind: finding.Oscillation, Object: ref}, at)
}

// Begin opens an episode for a subject that has none.
func (c *Cluster) Begin(
	about episode.Subject, rating episode.Rating, basis finding.Basis, first fact.Evidence, detail episode.Detail,
) *episode.Episode {
	e := &episode.Episode{Detail: detail, Record: episode.Record{
		Subject: about, Rating: rating, Basis: basis, First: first.At, Last: first.At, Evidence: []fact.Evidence{first},
	}}
	c.Restore(e)
	return e
}

// Restore takes on an episode as it was stored.
func (c *Cluster) Restore(e *episode.Episode) {
	if c.open.Len() == maxEpisodes {
		_, oldest, _ := c.open.GetOldest()
		oldest.Evicted = true
		c.End(oldest, fact.Later(oldest.Last, c.Clock))
		c.Unseen.Evictions++
	}
	c.open.Add(e.Subject, e)
	siblings := c.On(e.Subject.Object)
	at, _ := slices.BinarySearchFunc(siblings, e, compareSubjects)
	c.setOn(e.Subject.Object, slices.Concat(siblings[:at], []*episode.Episode{e}, siblings[at:]))
	c.Schedule(e, e.Due)
}

// Fire makes an episode a finding, within its incident.
func (c *Cluster) Fire(e *episode.Episode, at time.Time) {
	if e.Accepted != nil {
		return
	}
	e.ID = e.Identify(c.name)
	e.Detected = at
	earlier, _ := c.resolved.Peek(e.Subject)
	c.Incidents.Admit(e, earlier)
	for _, symptom := range c.Incidents.Adopt(e, c.isUntold) {
		c.touch(symptom)
		if symptom.MayRecur {
			c.ScheduleEnd(symptom)
		}
	}
	c.notify(finding.Fired, e)
}

// Raise sets a severity if it is higher, and tells of that if the episode has fired.
func (c *Cluster) Raise(e *episode.Episode, rating episode.Rating) {
	if rating.Severity > e.Severity {
		e.Rating = rating
		c.Escalate(e)
	}
}

// Escalate tells of an episode again.
func (c *Cluster) Escalate(e *episode.Episode) {
	// Findings are written when they are collected, so an update that still waits will carry the news.
	if len(c.waiting[e]) == 0 {
		c.notify(finding.Escalated, e)
	}
}

// Widen tells of an episode that does more harm than was told, at the same severity.
func (c *Cluster) Widen(e *episode.Episode) {
	if !c.isUntold(e) && !slices.Contains(c.waiting[e], finding.Widened) {
		c.notify(finding.Widened, e)
	}
}

// AddEvidence adds evidence. While one apiserver's backlog is still arriving, the others have moved the
// clock past it, and the episode must not end between two batches.
func (c *Cluster) AddEvidence(e *episode.Episode, next fact.Evidence) {
	if c.Doubting && e.HasFired() && !e.Detected.After(c.Clock) {
		return
	}
	e.Note(next)
	e.Lag = max(0, c.Clock.Sub(e.Last))
}

// Schedule sets an episode's Due.
func (c *Cluster) Schedule(e *episode.Episode, due time.Time) {
	e.Due = due
	c.noteDue(e)
	c.touch(e)
}

func (c *Cluster) noteDue(e *episode.Episode) {
	if byClock := e.Due.Add(e.Lag); !e.Due.IsZero() && (c.nextDue.IsZero() || byClock.Before(c.nextDue)) {
		c.nextDue = byClock
	}
}

// touch says that an episode may have changed.
func (c *Cluster) touch(e *episode.Episode) {
	c.changed(e.Subject.Object)
	c.Incidents.Touch(e)
}

// End closes an episode.
func (c *Cluster) End(e *episode.Episode, at time.Time) {
	ref := e.Subject.Object
	c.open.Remove(e.Subject)
	c.setOn(ref, slices.DeleteFunc(slices.Clone(c.On(ref)), func(other *episode.Episode) bool { return other == e }))
	c.touch(e)
	if e.HasFired() {
		e.Ended = at
		c.RestoreResolved(e.AsResolved())
		c.Changes.sumUp(e)
		c.notify(finding.Ended, e)
	}
}

// Settle does what has become due by now, and reports whether the episode is still open.
func (c *Cluster) Settle(e *episode.Episode, now time.Time) bool {
	for !e.IsOpenAt(now) {
		if detail, waits := e.Detail.(DueDetail); waits && detail.OnDue(c, e) {
			continue
		}
		if !c.Doubting {
			c.End(e, e.Due)
		}
		return c.Doubting
	}
	return true
}

// Advance settles what is due by the clock.
func (c *Cluster) Advance() {
	if c.nextDue.IsZero() || c.Clock.Before(c.nextDue) {
		return
	}
	c.nextDue = time.Time{}
	var due []*episode.Episode
	for _, e := range c.open.Values() {
		if e.IsOpenAt(c.Clock.Add(-e.Lag)) {
			c.noteDue(e)
		} else {
			due = append(due, e)
		}
	}
	slices.SortFunc(due, func(a, b *episode.Episode) int { return cmp.Or(a.Due.Compare(b.Due), compareSubjects(a, b)) })
	for _, e := range due {
		if c.open.Contains(e.Subject) && c.Settle(e, c.Clock.Add(-e.Lag)) {
			c.noteDue(e)
		}
	}
}

// AdvanceLate shortens the lags to that of the late events, and settles what is then due.
func (c *Cluster) AdvanceLate(reached time.Time) {
	lag := max(0, c.Clock.Sub(reached))
	for _, e := range c.open.Values() {
		if e.Lag > lag {
			e.Lag = lag
			c.Schedule(e, e.Due)
		}
	}
	c.Advance()
}

func (c *Cluster) notify(transition finding.Transition, e *episode.Episode) {
	c.touch(e)
	if e.HasFired() {
		c.updates = append(c.updates, Update{transition, e})
		c.waiting[e] = append(c.waiting[e], transition)
	}
}

// isUntold reports whether the news that an episode has fired still waits to be collected.
func (c *Cluster) isUntold(e *episode.Episode) bool {
	return slices.Contains(c.waiting[e], finding.Fired)
}

// Updates returns the transitions since the last call, in order.
func (c *Cluster) Updates() []Update {
	updates := c.updates
	c.updates = nil
	clear(c.waiting)
	return updates
}

// AllResolved returns what ResolvedUntil knows, by object.
func (c *Cluster) AllResolved() map[finding.Object][]episode.Resolved {
	all := map[finding.Object][]episode.Resolved{}
	for _, r := range c.resolved.Values() {
		all[r.Subject.Object] = append(all[r.Subject.Object], r)
	}
	return all
}

// RestoreResolved adds to what ResolvedUntil knows.
func (c *Cluster) RestoreResolved(r episode.Resolved) {
	if oldest, _, _ := c.resolved.GetOldest(); c.resolved.Len() == maxEpisodes {
		c.changed(oldest.Object)
	}
	c.resolved.Add(r.Subject, r)
}
