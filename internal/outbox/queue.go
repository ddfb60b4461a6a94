package outbox

import (
	"maps"
	"slices"
	"time"

	"github.com/tussle/tussle/detect"
	"github.com/tussle/tussle/sinks"
)

const (
	// queueLimit bounds a lane, and journalLimit a journal's, which takes a whole backlog's findings
	// at once. Escalations and resolves may exceed it: there are few for each firing.
	queueLimit   = 1000
	journalLimit = 10000
	// patience is how many attempts a message gets before others may pass it.
	patience = 8
)

// subject names what a message is about. Messages with one subject are delivered in order.
type subject struct {
	finding string
	object  detect.Object
}

func (e *entry) subject() subject {
	if e.Finding != nil {
		return subject{finding: e.Finding.ID}
	}
	return subject{object: e.Change.Object}
}

func (e *entry) about(finding string) bool { return e.Finding != nil && e.Finding.ID == finding }

// rank puts alerts before change records, and both before what a receiver keeps failing on.
func (e *entry) rank() int {
	rank := 2 * (e.attempts / patience)
	if e.Type == sinks.Changed {
		rank++
	}
	return rank
}

func (l *lane) push(c *cluster, m sinks.Message) {
	l.Queue = append(l.Queue, &entry{Message: m, version: c.touch(), queued: time.Now()})
}

func (l *lane) holds(finding string) bool {
	return slices.ContainsFunc(l.Queue, func(e *entry) bool { return e.about(finding) })
}

// unsentFiring returns a finding's firing if the sink cannot have seen it. One that was loaded
// from a snapshot may have been in flight.
func (l *lane) unsentFiring(finding string) *entry {
	for _, e := range l.Queue {
		if e.about(finding) && e.unsentFiring() {
			return e
		}
	}
	return nil
}

func (e *entry) unsentFiring() bool {
	return e.Type == sinks.Firing && e.attempts == 0 && e.version > 0
}

// remove deletes the matching messages and counts them.
func (l *lane) remove(match func(*entry) bool) int {
	before := len(l.Queue)
	l.Queue = slices.DeleteFunc(l.Queue, match)
	return before - len(l.Queue)
}

// shed removes the oldest change record or else the oldest episode that has ended unsent, and
// counts the messages.
func (l *lane) shed() int {
	if at := slices.IndexFunc(l.Queue, func(e *entry) bool { return e.Type == sinks.Changed && e.attempts == 0 }); at >= 0 {
		l.Queue = slices.Delete(l.Queue, at, at+1)
		return 1
	}
	for _, e := range l.Queue {
		if e.unsentFiring() && l.Told[e.Finding.ID] == nil {
			return l.remove(func(other *entry) bool { return other.about(e.Finding.ID) })
		}
	}
	return 0
}

// next returns the batch to send, which is empty if there is none, and when it is due.
func (l *lane) next(pace Pace, committed uint64) ([]*entry, time.Time) {
	if l.settled > committed {
		return nil, time.Time{}
	}
	bulk := pace.bulk()
	var ready []*entry
	blocked := map[subject]bool{}
	for _, e := range l.Queue {
		if e.version <= committed && !blocked[e.subject()] {
			ready = append(ready, e)
		}
		if !bulk || e.version > committed {
			blocked[e.subject()] = true
		}
	}
	if len(ready) == 0 {
		return nil, time.Time{}
	}
	if !bulk {
		first := slices.MinFunc(ready, func(a, b *entry) int { return a.rank() - b.rank() })
		ready = slices.DeleteFunc(ready, func(e *entry) bool { return e != first && (pace.Linger == 0 || !l.together(first, e)) })
	}
	if ready[0].alone {
		ready = ready[:1]
	}
	return ready[:min(len(ready), max(pace.Batch, 1))], ready[0].queued.Add(pace.Linger)
}

// together reports whether two messages can be read as one.
func (l *lane) together(a, b *entry) bool {
	if a.Type != b.Type || a.Type == sinks.Changed {
		return false
	}
	thread := l.Threads[a.Finding.ID]
	return thread == l.Threads[b.Finding.ID] && (thread != "" || maps.Equal(parties(a.Finding), parties(b.Finding)))
}

func parties(f *detect.Finding) map[detect.Writer]bool {
	set := map[detect.Writer]bool{}
	for _, party := range f.Writers {
		set[detect.Writer{User: party.User, Manager: party.Manager}] = true
	}
	return set
}

func (l *lane) batch(entries []*entry) sinks.Batch {
	batch := sinks.Batch{Receipt: l.Receipts[l.Threads[entries[0].subject().finding]]}
	for _, e := range entries {
		batch.Messages = append(batch.Messages, e.Message)
	}
	return batch
}

// keep stores the receipt for a delivered batch.
func (l *lane) keep(entries []*entry, receipt string) {
	if receipt == "" {
		return
	}
	thread := l.Threads[entries[0].subject().finding]
	if thread == "" {
		thread = entries[0].ID
	}
	l.Receipts[thread] = receipt
	for _, e := range entries {
		l.Threads[e.subject().finding] = thread
	}
}

// disown takes back what follows a rejected firing, and counts the messages.
func (l *lane) disown(firing *entry) int {
	f := firing.Finding
	if l.Told[f.ID] != nil {
		l.Told[f.ID] = &told{Severity: f.Severity, Notified: time.Now(), Rejected: true}
	}
	return l.remove(func(e *entry) bool { return e != firing && e.about(f.ID) })
}

// finish removes a batch that was delivered or rejected.
func (l *lane) finish(entries []*entry) {
	l.remove(func(e *entry) bool { return slices.Contains(entries, e) })
	l.overflow = l.overflow && len(l.Queue) > 0
	for _, e := range entries {
		if e.Type != sinks.Resolved {
			continue
		}
		thread := l.Threads[e.Finding.ID]
		delete(l.Threads, e.Finding.ID)
		if !slices.Contains(slices.Collect(maps.Values(l.Threads)), thread) {
			delete(l.Receipts, thread)
		}
	}
}
