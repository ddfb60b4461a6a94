package outbox

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/rs/zerolog"

	"github.com/tussle/tussle/sinks"
)

const (
	firstRetry    = 250 * time.Millisecond
	longestRetry  = 30 * time.Second
	maxRetryAfter = time.Hour
)

// courier serves one sink, from its own goroutine. The outbox's lock guards its counts.
type courier struct {
	Route
	outbox *Outbox
	log    zerolog.Logger
	wake   chan struct{}
	stats  Stats
	// turns counts sends, so that the clusters can take turns.
	turns uint64
}

// trip is one attempt at one batch.
type trip struct {
	cluster *cluster
	lane    *lane
	entries []*entry
	batch   sinks.Batch
}

func newCourier(o *Outbox, route Route) *courier {
	return &courier{
		Route: route, outbox: o, log: o.log.With().Str("sink", route.Name).Logger(),
		wake: make(chan struct{}, 1), stats: Stats{Sink: route.Name},
	}
}

func (c *courier) full(l *lane) bool {
	return len(l.Queue) >= queueLimit && (!c.Journal || len(l.Queue) >= journalLimit)
}

// admit makes room for one more message, or counts it as dropped.
func (c *courier) admit(from *cluster) bool {
	l := from.lane(c.Name)
	if !c.full(l) {
		return true
	}
	if !l.overflow {
		l.overflow = true
		c.log.Error().Str("cluster", from.name).Int("depth", len(l.Queue)).Msg("the queue is full: dropping messages")
	}
	shed := l.shed()
	c.stats.Dropped += int64(max(shed, 1))
	return shed > 0
}

func (c *courier) run(ctx context.Context) {
	retry := &backoff.ExponentialBackOff{InitialInterval: firstRetry, MaxInterval: longestRetry, Multiplier: 2, RandomizationFactor: 0.25}
	for ctx.Err() == nil {
		sending, abort := context.WithCancel(ctx)
		t, due := c.take(abort)
		if t == nil {
			abort()
			select {
			case <-ctx.Done():
			case <-c.wake:
			case <-due:
			}
			continue
		}

		receipt, err := c.Sink.Send(sending, t.batch)
		aborted := err != nil && sending.Err() != nil
		abort()
		if aborted {
			continue
		}
		failure := &sinks.Error{}
		rejected := errors.As(err, &failure) && failure.Permanent
		split := rejected && c.bulk() && len(t.entries) > 1
		if err == nil || rejected && !split {
			c.settle(t, receipt, err)
			retry.Reset()
			continue
		}

		wait := max(retry.NextBackOff(), min(failure.RetryAfter, maxRetryAfter))
		c.fail(t, err, wait, split)
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
}

// take picks a batch from the cluster that was served longest ago. With none to send, it returns
// a channel for when a lingering one falls due.
func (c *courier) take(abort context.CancelFunc) (*trip, <-chan time.Time) {
	o := c.outbox
	o.mu.Lock()
	defer o.mu.Unlock()
	var chosen *trip
	var soonest time.Time
	for _, from := range o.clusters {
		l := from.Lanes[c.Name]
		if l == nil || len(l.Queue) == 0 || chosen != nil && l.turn >= chosen.lane.turn {
			continue
		}
		switch entries, due := l.next(c.Pace, from.committed); {
		case len(entries) == 0:
		case o.draining || !time.Now().Before(due):
			chosen = &trip{cluster: from, lane: l, entries: entries}
		case soonest.IsZero() || due.Before(soonest):
			soonest = due
		}
	}
	if chosen == nil {
		if soonest.IsZero() {
			return nil, nil
		}
		return nil, time.After(time.Until(soonest))
	}

	c.turns++
	chosen.lane.turn, chosen.lane.abort = c.turns, abort
	chosen.batch = chosen.lane.batch(chosen.entries)
	for _, e := range chosen.entries {
		e.attempts++
	}
	return chosen, nil
}

func (c *courier) fail(t *trip, err error, wait time.Duration, split bool) {
	c.outbox.mu.Lock()
	c.stats.Failed++
	for _, e := range t.entries {
		e.alone = e.alone || split
	}
	c.outbox.mu.Unlock()
	t.describe(c.log.Warn()).Err(err).Stringer("retryIn", wait.Round(time.Millisecond)).Msg("delivery failed")
}

// settle ends a batch's time in the queue. rejection is nil if it was delivered.
func (c *courier) settle(t *trip, receipt string, rejection error) {
	if rejection == nil {
		level := zerolog.InfoLevel
		if c.Journal || t.batch.Messages[0].Finding == nil {
			level = zerolog.DebugLevel
		}
		t.describe(c.log.WithLevel(level)).Msg("delivered")
	} else {
		t.describe(c.log.Error()).Err(rejection).Msg("the sink rejected a message for good")
	}

	c.outbox.mu.Lock()
	defer c.outbox.mu.Unlock()
	if rejection == nil {
		c.stats.Delivered += int64(len(t.entries))
		t.lane.keep(t.entries, receipt)
	} else {
		c.stats.Failed++
		c.stats.Rejected += int64(len(t.entries))
		for _, e := range t.entries {
			if e.Type == sinks.Firing {
				c.stats.Rejected += int64(t.lane.disown(e))
			}
		}
	}
	t.lane.finish(t.entries)
	t.lane.settled = t.cluster.touch()
	signal(c.outbox.wake)
}

func (t *trip) describe(line *zerolog.Event) *zerolog.Event {
	first := t.batch.Messages[0]
	if first.Finding != nil {
		line = line.Str("finding", first.Finding.ID)
	}
	return line.Str("cluster", t.cluster.name).Str("type", string(first.Type)).Int("messages", len(t.entries))
}
