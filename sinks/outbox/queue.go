package outbox

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/sinks"
	"github.com/tussle/tussle/sinks/present"
)

const (
	// queueLimit bounds a queue, and journalLimit a journal's, which takes a whole backlog's findings
	// at once. Escalations and resolves may exceed it: there are few for each firing.
	queueLimit   = 1000
	journalLimit = 10000
	// attemptsPerTurn is how often a message is tried before others may overtake it.
	attemptsPerTurn = 8
	// urgencies is the number of values that urgency has.
	urgencies = 2*int(finding.Critical) + 1
)

// queue is what one sink has still to be sent about one cluster, and what it already knows.
// Its exported fields are stored.
type queue struct {
	Entries []*entry `json:"queue,omitempty"`
	// Alerts has the open alerts whose firing is queued or was sent.
	Alerts map[string]*alert `json:"told,omitempty"`
	// Members has the alert of each open finding, for a sink that takes incidents.
	Members map[string]string `json:"members,omitempty"`
	// EndedWarnings has the time when each warning ended, by warningKeys.
	EndedWarnings map[string]time.Time `json:"said,omitempty"`
	// Unresolved has the alerts whose resolve the sink rejected.
	Unresolved map[string]*rejectedResolve `json:"unresolved,omitempty"`
	// Destination is that of the route by which the alerts were sent.
	Destination string `json:"destination,omitempty"`
	// Posts has the alerts that other clusters may share.
	Posts map[string]*post `json:"posts,omitempty"`
	// Each alert has a thread, and each thread the sink's last receipt. Alerts of format 1 may share a thread.
	Threads  map[string]string `json:"threads,omitempty"`
	Receipts map[string]string `json:"receipts,omitempty"`

	// bySubject indexes Entries, and byAlert Members.
	bySubject map[string][]*entry
	byAlert   index
	// settled is the cluster's version after the last delivery.
	settled uint64
	// turn is when the sender last served this queue.
	turn uint64
	// abort cancels the send in flight.
	abort context.CancelFunc
	// overflowing is set once dropping has been logged. mayShed is false while shed is known to find nothing.
	overflowing, mayShed bool
}

func newQueue() *queue {
	return &queue{
		Alerts: map[string]*alert{}, Members: map[string]string{}, EndedWarnings: map[string]time.Time{},
		Posts: map[string]*post{}, Threads: map[string]string{}, Receipts: map[string]string{},
		Unresolved: map[string]*rejectedResolve{}, bySubject: map[string][]*entry{}, byAlert: index{},
	}
}

// entry is a queued message.
type entry struct {
	sinks.Message

	// subject is the id of the message's alert, or names a change's object. Each subject's messages go out in order.
	subject string
	version uint64
	queued  time.Time
	// delay is how much longer than the sink's GroupWait it waits.
	delay    time.Duration
	attempts int
	// alone is set once a batch that held it was rejected, to find out which message was at fault.
	alone bool
	// removed marks it for deletion from the queue.
	removed bool
}

// urgency is lowest for the worst finding. At each severity, news comes before the rest. Change records come last.
func (e *entry) urgency() int {
	switch e.Type {
	case sinks.Changed:
		return urgencies - 1
	case sinks.Firing, sinks.Escalated, sinks.Joined:
		return 2 * int(finding.Critical-e.Finding.Severity)
	}
	return 2*int(finding.Critical-e.Finding.Severity) + 1
}

// isUnsent is false for what was loaded from a snapshot, which may have been in flight.
func (e *entry) isUnsent(kind sinks.Type) bool {
	return e.Type == kind && e.attempts == 0 && e.version > 0
}

// push also ends the delay of what the message would queue behind.
func (q *queue) push(c *cluster, m sinks.Message) *entry {
	if m.Incident != nil {
		if waiting := q.unsent(sinks.Joined, m.Incident.ID); waiting != nil {
			waiting.delay = 0
		}
	}
	pushed := &entry{Message: m, version: c.touch(), queued: time.Now()}
	q.Entries = append(q.Entries, pushed)
	q.indexEntry(pushed)
	return pushed
}

func (q *queue) indexEntry(e *entry) {
	if e.Change != nil {
		e.subject = fmt.Sprintf("%#v", e.Change.Object)
	} else {
		e.subject = e.AlertID()
	}
	q.bySubject[e.subject] = append(q.bySubject[e.subject], e)
	q.mayShed = q.mayShed || e.Type == sinks.Changed || e.Type == sinks.Resolved
}

// unsent returns an alert's latest message of a type, if the sink cannot have seen it.
func (q *queue) unsent(kind sinks.Type, alertID string) *entry {
	for _, e := range slices.Backward(q.bySubject[alertID]) {
		if e.isUnsent(kind) {
			return e
		}
	}
	return nil
}

// remove deletes messages and counts them.
func (q *queue) remove(entries ...*entry) int {
	isRemoved := func(e *entry) bool { return e.removed }
	for _, e := range slices.Clone(entries) {
		e.removed = true
		q.bySubject[e.subject] = slices.DeleteFunc(q.bySubject[e.subject], isRemoved)
		if len(q.bySubject[e.subject]) == 0 {
			delete(q.bySubject, e.subject)
		}
	}
	q.Entries = slices.DeleteFunc(q.Entries, isRemoved)
	return len(entries)
}

// shed removes the oldest change record, or else the messages of the oldest alert that ended before
// it was sent, and counts them.
func (q *queue) shed() int {
	if !q.mayShed {
		return 0
	}
	for _, e := range q.Entries {
		if e.Type == sinks.Changed && e.attempts == 0 {
			return q.remove(e)
		}
	}
	for _, e := range q.Entries {
		if e.isUnsent(sinks.Firing) && q.Alerts[e.subject] == nil {
			return q.remove(q.bySubject[e.subject]...)
		}
	}
	q.mayShed = false
	return 0
}

// rank orders subjects, lowest first. A subject is as urgent as its most urgent message, unless the
// receiver keeps failing on its first.
func (q *queue) rank(subject string) int {
	entries := q.bySubject[subject]
	if turns := entries[0].attempts / attemptsPerTurn; turns > 0 {
		return entries[0].urgency() + urgencies*turns
	}
	return slices.MinFunc(entries, func(a, b *entry) int { return a.urgency() - b.urgency() }).urgency()
}

// nextBatch returns the oldest committed messages, and their best rank.
func (q *queue) nextBatch(size int, committed uint64) (batch []*entry, rank int) {
	if q.Entries[0].alone {
		size = 1
	}
	for _, e := range q.Entries {
		if len(batch) == size || e.version > committed {
			break
		}
		batch = append(batch, e)
	}
	rank = math.MaxInt
	for _, e := range present.Distinct(batch, func(e *entry) string { return e.subject }) {
		rank = min(rank, q.rank(e.subject))
	}
	return batch, rank
}

// nextMessage returns the most urgent committed message that has waited long enough. Without one, due
// is when the first will have, if any waits.
func (q *queue) nextMessage(wait time.Duration, committed uint64, hurry bool) (best *entry, rank int, due time.Time) {
	now := time.Now()
	for _, e := range q.Entries {
		if e.version > committed || q.bySubject[e.subject][0] != e {
			continue
		}
		if readyAt := e.queued.Add(wait + e.delay); !hurry && now.Before(readyAt) {
			due = fact.Earlier(due, readyAt)
			continue
		}
		if r := q.rank(e.subject); best == nil || r < rank {
			best, rank = e, r
		}
		if rank == 0 {
			break
		}
	}
	return best, rank, due
}

// holds reports whether an alert has a message of a type in the queue, even one that the sink may have seen.
func (q *queue) holds(kind sinks.Type, alertID string) bool {
	return slices.ContainsFunc(q.bySubject[alertID], func(e *entry) bool { return e.Type == kind })
}

func (q *queue) receipt(alertID string) string { return q.Receipts[q.Threads[alertID]] }

// setReceipt stores what the sink last returned for an alert.
func (q *queue) setReceipt(alertID, receipt string) {
	if receipt != "" {
		q.Threads[alertID] = cmp.Or(q.Threads[alertID], alertID)
		q.Receipts[q.Threads[alertID]] = receipt
	}
}

func (q *queue) dropReceipt(alertID string) {
	thread, found := q.Threads[alertID]
	delete(q.Threads, alertID)
	if thread == alertID || found && !slices.Contains(slices.Collect(maps.Values(q.Threads)), thread) {
		delete(q.Receipts, thread)
	}
}

// markStale makes an alert due for a refresh at a sink that keeps a copy of it.
func (q *queue) markStale(alertID string) {
	if a := q.Alerts[alertID]; a != nil {
		a.LastSeen = time.Time{}
	}
}

// finish removes a batch that was delivered or rejected.
func (q *queue) finish(entries []*entry) {
	q.remove(entries...)
	q.overflowing = q.overflowing && len(q.Entries) > 0
	for _, e := range entries {
		if e.Type == sinks.Resolved {
			q.dropReceipt(e.subject)
			delete(q.Posts, e.subject)
		}
	}
}
