package detect

import (
	"slices"
	"time"
)

// current returns a subject's episode as it stands at the given time, or nil. Ending it here, and
// not only in Advance, makes the result the same however often the clock is moved.
func (d *Detector) current(about subject, at time.Time) *episode {
	if e, open := d.episodes.Get(about); open && d.settle(e, at) {
		return e
	}
	return nil
}

// openAt is current for a write that is no evidence of the subject. It ends nothing,
// so a bystander's false timestamp cannot.
func (d *Detector) openAt(about subject, at time.Time) *episode {
	if e, open := d.episodes.Peek(about); open && at.Before(e.Due) {
		return e
	}
	return nil
}

// settle does what has become due by now, and reports whether the episode is still open.
func (d *Detector) settle(e *episode, now time.Time) bool {
	switch {
	case e.Due.IsZero() || now.Before(e.Due):
		return true
	case e.Drift != nil && !e.fired():
		d.fire(e, e.Due)
		e.Due = time.Time{}
		return true
	case e.awaitsCause():
		d.speakUp(e)
		return d.settle(e, now)
	}
	d.end(e, e.Due)
	return false
}

// spentUntil returns the time up to which a subject's evidence belongs to episodes that are over.
func (d *Detector) spentUntil(about subject) time.Time {
	until, _ := d.spent.Peek(about)
	return until
}

func (d *Detector) begin(e *episode) *episode {
	if d.episodes.Len() == maxEpisodes {
		_, oldest, _ := d.episodes.GetOldest()
		oldest.Evicted = true
		d.end(oldest, later(oldest.Last, d.clock))
		d.evictions++
	}
	d.episodes.Add(e.Subject, e)
	return e
}

func (d *Detector) fire(e *episode, at time.Time) {
	e.ID, e.Detected = e.identify(d.cluster), at
	d.tell(Fired, e)
}

// raise tells of a severity that has risen since the episode fired.
func (d *Detector) raise(e *episode, severity Severity) {
	if severity > e.Severity {
		e.Severity = severity
		d.tell(Escalated, e)
	}
}

// extend adds evidence to an episode that ends when the evidence stops.
func (d *Detector) extend(e *episode, next evidence) {
	d.hear(e, next)
	d.scheduleEnd(e)
}

// hear adds evidence. While one apiserver's backlog is still arriving, the others have moved the
// clock past it, and the episode must not end between two batches.
func (d *Detector) hear(e *episode, next evidence) {
	e.note(next)
	e.Lag = max(0, d.clock.Sub(e.Last))
}

func (d *Detector) scheduleEnd(e *episode) {
	d.schedule(e, e.quietAfter(d.rules.Resolve.Min, d.rules.Resolve.Max))
}

func (d *Detector) schedule(e *episode, due time.Time) {
	e.Due = due
	if byClock := due.Add(e.Lag); !due.IsZero() && (d.nextDue.IsZero() || byClock.Before(d.nextDue)) {
		d.nextDue = byClock
	}
}

func (d *Detector) end(e *episode, at time.Time) {
	d.episodes.Remove(e.Subject)
	if e.fired() {
		e.Ended = at
		d.spent.Add(e.Subject, e.Last)
		d.summariseRepeats(e)
		d.tell(Ended, e)
	}
}

func (d *Detector) tell(transition Transition, e *episode) {
	// Findings are written when they are collected, so an update that still waits will carry the news.
	if !e.fired() || transition == Escalated && slices.ContainsFunc(d.updates, func(u pendingUpdate) bool { return u.episode == e }) {
		return
	}
	d.updates = append(d.updates, pendingUpdate{transition, e})
}

// Updates returns the transitions since the last call, in order. Each carries the finding as it now stands.
func (d *Detector) Updates() []Update {
	var updates []Update
	for _, pending := range d.updates {
		e := pending.episode
		updates = append(updates, Update{Transition: pending.transition, Finding: d.finding(e, pending.transition == Ended), Explained: e.Explained})
	}
	d.updates = nil
	return updates
}

// Open returns the findings that are firing, worst first.
func (d *Detector) Open() []Finding {
	var open []Finding
	for _, e := range d.episodes.Values() {
		if e.fired() {
			open = append(open, d.finding(e, false))
		}
	}
	slices.SortFunc(open, Compare)
	return open
}
