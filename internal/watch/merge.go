package watch

import (
	"bytes"
	"time"
)

const (
	// A lane's reader is made to wait once it has this many ticks waiting, or of them this many
	// facts, which are far larger.
	maxQueued, maxQueuedFacts = 4096, 256
	// linger gives events that were written together, to several partitions, time to all arrive.
	linger = 200 * time.Millisecond
	// stalledAfter is how long a lane with a backlog may hold up the others without making progress.
	stalledAfter = 10 * time.Second
	// reachTicks is how many of a lane's last ticks must agree on how far it has got.
	reachTicks = 3
)

// parcel is a digested batch.
type parcel struct {
	ticks      []tick
	facts      int
	earliest   time.Time
	checkpoint []byte
	durable    func()
	urgent     bool
}

type lane struct {
	name          string
	queue         []*parcel
	queued, facts int
	lag           int64
	// reach is the time up to which the lane has delivered; moved, when it last made progress.
	reach, moved time.Time
	checkpoint   []byte
}

// merge brings lanes into step. Partitions have no order among them, and in a backlog one may be
// hours ahead of another; a detector that read them so would see each party of a fight alone.
type merge struct {
	lanes map[string]*lane
	// since is when the ticks now waiting began to arrive. It is zero if none are.
	since time.Time
}

func (m *merge) lane(name string) *lane {
	if m.lanes[name] == nil {
		m.lanes[name] = &lane{name: name}
	}
	return m.lanes[name]
}

func (l *lane) full() bool { return l.queued >= maxQueued || l.facts >= maxQueuedFacts }

// behind reports whether the lane is working through a backlog.
func (l *lane) behind(now time.Time) bool {
	return l.lag > 0 && (l.queued > 0 || now.Sub(l.moved) < stalledAfter)
}

func earliest(ticks []tick) time.Time {
	first := ticks[0].at
	for _, t := range ticks[1:] {
		if t.at.Before(first) {
			first = t.at
		}
	}
	return first
}

// add queues a parcel, and reports whether a wait of linger begins with it.
func (m *merge) add(l *lane, p *parcel, lag int64, now time.Time) (begins bool) {
	if len(p.ticks) > 0 || lag != l.lag || p.checkpoint != nil && !bytes.Equal(p.checkpoint, l.checkpoint) {
		l.moved = now
	}
	if p.checkpoint != nil {
		l.checkpoint = p.checkpoint
	}
	l.queue, l.queued, l.lag = append(l.queue, p), l.queued+len(p.ticks), lag
	if len(p.ticks) == 0 {
		return false
	}
	for _, t := range p.ticks {
		if t.fact != nil {
			p.facts, l.facts = p.facts+1, l.facts+1
		}
	}
	p.earliest, l.reach = earliest(p.ticks), earliest(p.ticks[max(0, len(p.ticks)-reachTicks):])
	if !m.since.IsZero() {
		return false
	}
	m.since = now
	return len(m.lanes) > 1
}

// slowest returns the lane with a backlog that has got least far, or nil.
func (m *merge) slowest(now time.Time) (slowest *lane) {
	for _, l := range m.lanes {
		if l.behind(now) && (slowest == nil || l.reach.Before(slowest.reach)) {
			slowest = l
		}
	}
	return slowest
}

func (m *merge) lingering(now time.Time) bool {
	for _, l := range m.lanes {
		if l.full() {
			return false
		}
	}
	return len(m.lanes) > 1 && now.Sub(m.since) < linger
}

// release passes on each lane's ticks as far as the slowest backlog has got, and each parcel
// that is used up. The unnamed lane has no order, and a caller waiting, so it is never held back.
func (m *merge) release(now time.Time, hurry bool, take func(*lane, []tick), finish func(*lane, *parcel)) {
	if !hurry && m.lingering(now) {
		return
	}
	slowest, waiting := m.slowest(now), false
	for _, l := range m.lanes {
		due := l.queued
		if slowest != nil && slowest != l && l.name != "" {
			due = l.due(slowest.reach)
		}
		l.release(due, now, take, finish)
		waiting = waiting || l.queued > 0
	}
	if !waiting {
		m.since = time.Time{}
	}
}

// due counts the queued ticks up to the last one within the horizon, so a stray time holds up nothing.
func (l *lane) due(horizon time.Time) int {
	due := l.queued
	for i := len(l.queue) - 1; i >= 0; i-- {
		p := l.queue[i]
		if len(p.ticks) == 0 || p.earliest.After(horizon) {
			due -= len(p.ticks)
			continue
		}
		for at := len(p.ticks) - 1; p.ticks[at].at.After(horizon); at-- {
			due--
		}
		break
	}
	return due
}

func (l *lane) release(due int, now time.Time, take func(*lane, []tick), finish func(*lane, *parcel)) {
	for len(l.queue) > 0 {
		p := l.queue[0]
		n := min(due, len(p.ticks))
		if n > 0 {
			take(l, p.ticks[:n])
			p.ticks, due, l.queued, l.moved = p.ticks[n:], due-n, l.queued-n, now
		}
		if len(p.ticks) > 0 {
			if n > 0 {
				p.earliest = earliest(p.ticks)
			}
			return
		}
		finish(l, p)
		l.queue[0], l.queue, l.facts = nil, l.queue[1:], l.facts-p.facts
	}
}
