package outbox

import (
	"maps"
	"slices"
	"time"

	"github.com/tussle/tussle/sinks"
)

// A sink that rejects a message usually has a wrong or a revoked credential, which someone will repair.
// This file brings it up to date then.

const (
	// reofferAfter is when a sink that rejected a message is tried again.
	reofferAfter = 15 * time.Minute
	// reofferResolveFor is how long that goes on for an alert that has ended.
	reofferResolveFor = 24 * time.Hour
)

// rejectedResolve is the end of an alert that is still open at the sink. It is stored.
type rejectedResolve struct {
	Message sinks.Message `json:"message"`
	Due     time.Time     `json:"due,omitzero"`
	Expires time.Time     `json:"expires"`
}

// reject records that the sink refused a message, and counts the other messages that are given up with it.
func (q *queue) reject(e *entry) int {
	now := time.Now()
	switch a := q.Alerts[e.subject]; e.Type {
	case sinks.Firing:
		return q.rejectAlert(e)
	case sinks.Escalated, sinks.Joined, sinks.Reminder:
		if a != nil {
			a.RemindAt = now.Add(reofferAfter)
		}
	case sinks.Resolved:
		if q.Unresolved[e.subject] == nil && len(q.Unresolved) < queueLimit {
			q.Unresolved[e.subject] = &rejectedResolve{Message: e.Message, Expires: now.Add(reofferResolveFor)}
		}
		if r := q.Unresolved[e.subject]; r != nil {
			r.Due = now.Add(reofferAfter)
		}
	case sinks.Refresh, sinks.Changed:
	}
	return 0
}

// rejectAlert removes the other messages of an alert that the sink knows nothing of, and counts them.
func (q *queue) rejectAlert(firing *entry) int {
	id := firing.subject
	if q.Alerts[id] != nil {
		q.Alerts[id] = &alert{Severity: firing.Finding.Severity, Notified: time.Now(), Rejected: true}
	}
	delete(q.Posts, id)
	q.dropReceipt(id)
	// Warnings that the sink never got must not suppress their repeats.
	clear(q.EndedWarnings)
	return q.remove(slices.DeleteFunc(slices.Clone(q.bySubject[id]), func(e *entry) bool { return e == firing })...)
}

// reofferResolves leaves out an alert that is open again, which the old resolve would end.
func (q *queue) reofferResolves(c *cluster) {
	now := time.Now()
	for _, id := range slices.Sorted(maps.Keys(q.Unresolved)) {
		switch r := q.Unresolved[id]; {
		case now.After(r.Expires):
			delete(q.Unresolved, id)
			c.touch()
		case !now.Before(r.Due) && q.Alerts[id] == nil && len(q.bySubject[id]) == 0:
			q.push(c, r.Message)
		}
	}
}

// catchUp is for a restart or a reload, which may have repaired the sink. What it rejected is due at once. If it now
// leads to other people, they are told of each open alert.
func (q *queue) catchUp(destination string) {
	moved := q.Destination != "" && q.Destination != destination
	q.Destination = destination
	for _, r := range q.Unresolved {
		r.Due = time.Time{}
	}
	for id, a := range q.Alerts {
		switch {
		case a.Rejected:
			a.Notified = time.Time{}
		case !a.RemindAt.IsZero(), moved && !q.holds(sinks.Firing, id):
			a.RemindAt = time.Now()
		}
	}
}
