package cloud

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/time/rate"

	"github.com/tussle/tussle/ingest"
)

const pollEvery = 30 * time.Second

// Streams returns a Stream for each URL, which polls that log and reads each moment again for late
// events. Streams that draw on one quota share a rate limit. One that has no checkpoint starts at since.
//
// A Stream fails at once on settings that have never worked; later trouble is retried.
// A Batch's Lag is in seconds.
func Streams(ctx context.Context, urls []string, since time.Time, log zerolog.Logger) ([]ingest.Stream, error) {
	sources, err := open(ctx, urls, func(p *provider) rate.Limit { return p.followRate })
	if err != nil {
		return nil, err
	}
	var streams []ingest.Stream
	for _, s := range sources {
		if s.billed {
			return nil, fmt.Errorf("%s: each query of a Basic table is billed, so it is not polled: "+
				"send the log to an event hub, and read that as Kafka", s.name)
		}
		streams = append(streams, newStream(s, since, log))
	}
	return streams, nil
}

// Delay returns how long the events of a healthy cluster may take to come out of the URL's Stream.
func Delay(url string) time.Duration {
	if p := providerOf(url); p != nil {
		return p.delay
	}
	return 0
}

// stream polls one log. It runs once.
type stream struct {
	puller
	log    zerolog.Logger
	to     ingest.Receiver
	events int64
	// failed is the receiver's error. The position is then ahead of what was taken, so the run must end.
	failed error
}

func newStream(s *source, since time.Time, log zerolog.Logger) *stream {
	return &stream{
		puller: puller{source: s, position: newPosition(since, len(s.passes)), useArrival: s.byArrival},
		log:    log.With().Str("source", s.name).Logger(),
	}
}

func (s *stream) Run(ctx context.Context, to ingest.Receiver) error {
	s.to = to
	s.deliver = func(message []byte) error {
		return s.send(ctx, ingest.Message{Data: message, Position: ingest.Position{Source: s.name}})
	}
	checkpoint := to.Resume(s.name)
	if checkpoint != nil {
		if err := s.restore(checkpoint); err != nil {
			return fmt.Errorf("%s: the stored position cannot be used: %w", s.name, err)
		}
		s.client.worked = true
	}
	s.log.Info().Time("from", s.Passes[0]).Msg("polling")
	for first := checkpoint == nil; ; first = false {
		err := s.poll(ctx)
		switch {
		case ctx.Err() != nil:
			return nil
		case s.failed != nil:
			return s.failed
		case err != nil && !s.client.worked:
			return fmt.Errorf("%s: %w", s.name, err)
		case err != nil:
			to.Health(fmt.Errorf("%s: %w", s.name, err))
		case first && s.events == 0:
			s.log.Warn().Msg("no audit event yet. " + s.ifEmpty)
		}
		if !ingest.Pause(ctx, pollEvery) {
			return nil
		}
	}
}

// poll brings each pass up to date, the last one first so that records go out oldest first.
func (s *stream) poll(ctx context.Context) error {
	now := time.Now().UTC()
	for pass, behind := range slices.Backward(s.passes) {
		end := now.Add(-behind).Truncate(time.Millisecond)
		for s.Passes[pass].Before(end) {
			s.lost = nil
			if err := s.advance(ctx, pass, end); err != nil {
				return err
			}
			if err := s.send(ctx); err != nil {
				return err
			}
		}
	}
	s.to.Health(nil)
	return nil
}

// send delivers messages with the position after them. Without any, it ends a step.
func (s *stream) send(ctx context.Context, messages ...ingest.Message) error {
	checkpoint, err := json.Marshal(&s.position)
	if err != nil {
		return err
	}
	batch := ingest.Batch{Source: s.name, Messages: messages, Checkpoint: checkpoint}
	if behind := time.Since(s.Passes[0]) - s.passes[0]; behind > 4*pollEvery {
		batch.Lag = int64(behind.Seconds())
	}
	if len(messages) == 0 {
		for _, w := range s.lost {
			reason := fmt.Sprintf("%s for %s", errCut, w.from.Format(time.RFC3339))
			batch.Problems = append(batch.Problems, ingest.Problem{Position: ingest.Position{Source: s.name}, Reason: reason})
		}
	}
	s.to.Health(nil)
	tally, err := s.to.Deliver(ctx, batch)
	s.events += tally.Events
	s.failed = err
	return err
}
