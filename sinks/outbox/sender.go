package outbox

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/rs/zerolog"

	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/sinks"
)

const (
	firstRetry    = 250 * time.Millisecond
	longestRetry  = 30 * time.Second
	maxRetryAfter = time.Hour
)

// sender serves one sink, from its own goroutine. The outbox's lock guards its counts.
type sender struct {
	Route
	outbox *Outbox
	log    zerolog.Logger
	wake   chan struct{}
	stats  Stats
	// turns counts sends, so that the clusters can take turns.
	turns uint64
}

// attempt is one try at sending one batch.
type attempt struct {
	cluster *cluster
	queue   *queue
	entries []*entry
	rank    int
	batch   sinks.Batch
}

func newSender(o *Outbox, route Route) *sender {
	return &sender{
		Route: route, outbox: o, log: o.log.With().Str("sink", route.Name).Logger(),
		wake: make(chan struct{}, 1), stats: Stats{Sink: route.Name},
	}
}

func (s *sender) full(q *queue) bool {
	return len(q.Entries) >= queueLimit && (!s.Journal || len(q.Entries) >= journalLimit)
}

// admit makes space for one more message, or counts it as dropped. What is critical always gets in.
func (s *sender) admit(from *cluster, severity finding.Severity) bool {
	q := from.queue(s)
	if !s.full(q) {
		return true
	}
	if !q.overflowing {
		q.overflowing = true
		s.log.Error().Str("cluster", from.name).Int("depth", len(q.Entries)).Msg("the queue is full: dropping messages")
	}
	shed := q.shed()
	admitted := shed > 0 || severity == finding.Critical
	s.stats.Dropped += int64(shed)
	if !admitted {
		s.stats.Dropped++
	}
	return admitted
}

// run takes batches until ctx ends. A send that has begun goes on until sendCtx does.
func (s *sender) run(ctx, sendCtx context.Context) {
	retry := &backoff.ExponentialBackOff{
		InitialInterval: firstRetry, MaxInterval: longestRetry, Multiplier: 2, RandomizationFactor: 0.25,
	}
	for ctx.Err() == nil {
		sending, abort := context.WithCancel(sendCtx)
		a, due := s.take(abort)
		if a == nil {
			abort()
			select {
			case <-ctx.Done():
			case <-s.wake:
			case <-due:
			}
			continue
		}

		receipt, err := s.Sink.Send(sending, a.batch)
		aborted := err != nil && sending.Err() != nil
		abort()
		if aborted {
			continue
		}
		failure := &sinks.Error{}
		rejected := errors.As(err, &failure) && failure.Permanent
		split := rejected && len(a.entries) > 1
		if err == nil || rejected && !split {
			s.settle(a, receipt, err)
			retry.Reset()
			continue
		}

		wait := max(retry.NextBackOff(), min(failure.RetryAfter, maxRetryAfter))
		s.fail(a, err, wait, split)
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
}

// take picks the most urgent batch and, among equals, that of the cluster that was served longest ago.
// With none to send, it returns a channel for when to look again.
func (s *sender) take(abort context.CancelFunc) (*attempt, <-chan time.Time) {
	o := s.outbox
	o.mu.Lock()
	defer o.mu.Unlock()
	var chosen *attempt
	var soonest time.Time
	for _, from := range o.clusters {
		q := from.Queues[s.Name]
		if q == nil || len(q.Entries) == 0 || q.settled > from.committed {
			continue
		}
		a := &attempt{cluster: from, queue: q}
		if s.Batch > 1 {
			a.entries, a.rank = q.nextBatch(s.Batch, from.committed)
		} else if e, rank, due := q.nextMessage(s.GroupWait, from.committed, o.draining); e != nil {
			a.entries, a.rank = []*entry{e}, rank
		} else {
			soonest = fact.Earlier(soonest, due)
		}
		if a.entries != nil && (chosen == nil || cmp.Or(a.rank-chosen.rank, cmp.Compare(q.turn, chosen.queue.turn)) < 0) {
			chosen = a
		}
	}
	if chosen == nil {
		if soonest.IsZero() {
			return nil, nil
		}
		return nil, time.After(time.Until(soonest))
	}

	s.turns++
	chosen.queue.turn = s.turns
	chosen.queue.abort = abort
	chosen.batch = sinks.Batch{Receipt: chosen.queue.receipt(chosen.entries[0].subject), Runbooks: s.Runbooks}
	chosen.batch.Pages = s.Pages
	for _, e := range chosen.entries {
		chosen.batch.Messages = append(chosen.batch.Messages, e.Message)
	}
	if s.Fleet && s.merge(chosen) {
		s.finish(chosen)
		return nil, time.After(0)
	}
	s.markIfOver(chosen)
	for _, e := range chosen.entries {
		e.attempts++
	}
	return chosen, nil
}

// markIfOver keeps people from acting on a message that comes too late. A post that other clusters may share is
// left as it is, since the fight may go on there.
func (s *sender) markIfOver(a *attempt) {
	m := &a.batch.Messages[0]
	if m.Incident == nil || m.Type == sinks.Resolved || !a.queue.holds(sinks.Resolved, a.entries[0].subject) {
		return
	}
	if !s.Fleet || len(fightSignatures(m)) == 0 {
		m.Incident = new(*m.Incident)
		m.Incident.Over = true
	}
}

func (s *sender) fail(a *attempt, err error, wait time.Duration, split bool) {
	s.outbox.mu.Lock()
	s.stats.Failed++
	for _, e := range a.entries {
		e.alone = e.alone || split
	}
	s.outbox.mu.Unlock()
	a.describe(s.log.Warn()).Err(err).Stringer("retryIn", wait.Round(time.Millisecond)).Msg("delivery failed")
}

// settle ends a batch's time in the queue. rejection is nil if it was delivered.
func (s *sender) settle(a *attempt, receipt string, rejection error) {
	if rejection == nil {
		level := zerolog.InfoLevel
		if s.Journal || a.batch.Messages[0].Finding == nil {
			level = zerolog.DebugLevel
		}
		a.describe(s.log.WithLevel(level)).Msg("delivered")
	} else {
		a.describe(s.log.Error()).Err(rejection).Msg("the sink permanently rejected a message")
	}

	s.outbox.mu.Lock()
	defer s.outbox.mu.Unlock()
	if rejection == nil {
		s.stats.Delivered += int64(len(a.entries))
		a.queue.setReceipt(a.entries[0].subject, receipt)
		for _, e := range a.entries {
			delete(a.queue.Unresolved, e.subject)
		}
		if s.Fleet {
			a.recordPost()
		}
	} else {
		s.stats.Failed++
		s.stats.Rejected += int64(len(a.entries))
		for _, e := range a.entries {
			s.stats.Rejected += int64(a.queue.reject(e))
		}
	}
	s.finish(a)
}

func (s *sender) finish(a *attempt) {
	a.queue.finish(a.entries)
	a.queue.settled = a.cluster.touch()
	signal(s.outbox.wake)
}

func (a *attempt) describe(line *zerolog.Event) *zerolog.Event {
	first := a.batch.Messages[0]
	if first.Finding != nil {
		line = line.Str("finding", first.Finding.ID)
	}
	return line.Str("cluster", a.cluster.name).Str("type", string(first.Type)).Int("messages", len(a.entries))
}
