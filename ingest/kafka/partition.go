package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/rs/zerolog"
	kafkago "github.com/segmentio/kafka-go"
	"golang.org/x/sync/errgroup"

	"github.com/tussle/tussle/ingest"
	"github.com/tussle/tussle/ingest/kafka/broker"
)

// confirmAfter is a gap between two pages in which the topic could have been deleted, created and filled again.
const confirmAfter = time.Second

var errRewound = errors.New("the position was moved to the partition's start")

// Partition returns a Stream of one partition, for a caller that runs the consumer group itself.
// Without a checkpoint it starts at offset, unless that is negative.
func (k *Source) Partition(topic string, id int, offset int64) ingest.Stream {
	client := broker.New(k.Brokers, k.Transport)
	return k.newPartitionReader(client, broker.Partition{Topic: topic, ID: id}, offset, k.FromNewest)
}

type partitionReader struct {
	*Source
	client    *broker.Client
	partition broker.Partition
	position  broker.Position
	// fromNewest is unset for a partition that was added while the stream ran.
	fromNewest bool
	// confirmed is when the position was last known to belong to the topic that now has this name.
	confirmed time.Time
	failure   outage
	// repeatLog is for what may be true of every fetch.
	repeatLog zerolog.Logger
	report    func(problem error)
	durable   func(offset int64)
}

func (k *Source) newPartitionReader(
	client *broker.Client, p broker.Partition, offset int64, fromNewest bool,
) *partitionReader {
	return &partitionReader{
		Source: k, client: client, partition: p, position: broker.Position{Next: offset}, fromNewest: fromNewest,
		repeatLog: k.Log.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Hour}),
		durable:   func(int64) {},
	}
}

func (r *partitionReader) Run(ctx context.Context, to ingest.Receiver) error {
	if r.report == nil {
		r.report = to.Health
	}
	err := r.open(ctx, to)
	if ctx.Err() != nil {
		return nil
	} else if err != nil {
		return err
	}
	return r.read(ctx, to)
}

// open settles where to start, and delivers that position so that a restart skips nothing after it.
func (r *partitionReader) open(ctx context.Context, to ingest.Receiver) error {
	if checkpoint := to.Resume(r.partition.String()); checkpoint != nil {
		position, err := broker.ParseCheckpoint(checkpoint)
		if err != nil {
			return fmt.Errorf("the stored position in %s is damaged: %w", r.partition, err)
		}
		r.position = position
	}
	var first, end int64
	err := broker.Retry(ctx, func() (err error) {
		first, end, err = r.client.Bounds(ctx, r.partition)
		if errors.Is(err, kafkago.TopicAuthorizationFailed) {
			return backoff.Permanent(err)
		}
		if r.failure.lasts(err) && ctx.Err() == nil {
			r.report(err)
		}
		return err
	})
	if err != nil {
		return err
	}
	isNew := r.position.Next < 0
	if isNew && r.fromNewest {
		r.position.Next = end
	} else if isNew {
		r.position.Next = first
	}
	batch := r.batch(nil, r.position, end)
	batch.Await = isNew && r.fromNewest
	if _, err := to.Deliver(ctx, batch); err != nil {
		return err
	}
	r.report(nil)
	return nil
}

// read fetches the next page while the receiver decodes the last.
func (r *partitionReader) read(ctx context.Context, to ingest.Receiver) error {
	fetched := make(chan *broker.Page)
	tasks, taskCtx := errgroup.WithContext(ctx)
	tasks.Go(func() error {
		defer close(fetched)
		for {
			page, err := r.nextPage(taskCtx)
			if err != nil {
				return err
			}
			select {
			case fetched <- page:
			case <-taskCtx.Done():
				return nil
			}
		}
	})
	tasks.Go(func() error {
		for page := range fetched {
			err := page.Each(func(records []broker.Record, next broker.Position) error {
				_, err := to.Deliver(taskCtx, r.batch(records, next, page.End))
				return err
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err := tasks.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

func (r *partitionReader) batch(records []broker.Record, next broker.Position, end int64) ingest.Batch {
	source := r.partition.String()
	messages := make([]ingest.Message, 0, len(records))
	for i := range records {
		if record := &records[i]; len(record.Value) > 0 {
			messages = append(messages, ingest.Message{
				Data:     record.Value,
				Cluster:  r.ClusterFrom.name(r.partition.Topic, record),
				Sender:   string(record.Key),
				Position: ingest.Position{Source: source, Offset: record.Offset},
			})
		}
	}
	dropRandomKeys(messages)
	return ingest.Batch{
		Source: source, Messages: messages, Lag: max(end-next.Next, 0),
		Checkpoint: next.Checkpoint(),
		Durable:    func() { r.durable(next.Next) },
	}
}

// dropRandomKeys forgets keys that never repeat. They name no sender, and would keep messages from being read together.
func dropRandomKeys(messages []ingest.Message) {
	const enoughToTell = 32
	if len(messages) < enoughToTell {
		return
	}
	keys := map[string]bool{}
	for _, m := range messages {
		keys[m.Sender] = true
	}
	if len(keys) < len(messages) {
		return
	}
	for i := range messages {
		messages[i].Sender = ""
	}
}

// nextPage tries until it has a page or ctx ends.
func (r *partitionReader) nextPage(ctx context.Context) (page *broker.Page, err error) {
	err = broker.Retry(ctx, func() (err error) {
		page, err = r.fetch(ctx)
		if err != nil {
			r.confirmed = time.Time{}
		}
		switch lasts := r.failure.lasts(err); {
		case ctx.Err() != nil, errors.Is(err, errRewound):
		case err == nil:
			r.report(nil)
		case lasts && r.isGone(ctx):
			r.repeatLog.Warn().Stringer("partition", r.partition).Msg("the topic no longer has this partition")
			r.report(nil)
		case lasts:
			r.report(err)
		}
		return err
	})
	return page, err
}

func (r *partitionReader) fetch(ctx context.Context) (*broker.Page, error) {
	page, err := r.client.Read(ctx, r.partition, r.position)
	if errors.Is(err, kafkago.OffsetOutOfRange) {
		return nil, r.rewind(ctx)
	} else if err != nil {
		return nil, err
	}
	if page.Throttled > 0 {
		r.repeatLog.Warn().Stringer("partition", r.partition).Msg("a Kafka quota is slowing the reading down")
		// The wait was no outage, so confirm need not spend quota on checking the position.
		if !r.confirmed.IsZero() {
			r.confirmed = time.Now()
		}
	}
	if r.confirmed.IsZero() || !page.Empty() {
		if err := r.confirm(ctx); err != nil {
			return nil, err
		}
	}
	r.position = page.Position
	return page, nil
}

// confirm checks, after a gap or a failure, that the message before the position is still the one that was read.
func (r *partitionReader) confirm(ctx context.Context) error {
	if time.Since(r.confirmed) > confirmAfter {
		match, err := r.client.Compare(ctx, r.partition, r.position.Last)
		if err != nil {
			return err
		}
		if match == broker.OtherMessage {
			first, _, err := r.client.Bounds(ctx, r.partition)
			if err != nil {
				return err
			}
			r.Log.Error().Stringer("partition", r.partition).Int64("offset", r.position.Next).
				Msg("the partition's messages differ from those that were read, so it was recreated or truncated; reading it " +
					"from its start")
			r.position = broker.Position{Next: first}
			return errRewound
		}
	}
	r.confirmed = time.Now()
	return nil
}

// rewind moves an offset that the partition does not hold to its oldest message. It always returns an error.
func (r *partitionReader) rewind(ctx context.Context) error {
	offset := r.position.Next
	first, end, err := r.client.Bounds(ctx, r.partition)
	switch {
	case err != nil:
		return err
	case offset < first:
		r.Log.Error().Stringer("partition", r.partition).Int64("offset", offset).Int64("lost", first-offset).
			Msg("Kafka deleted messages before they were read; going on from the oldest that is left")
	case offset > end:
		r.Log.Error().Stringer("partition", r.partition).Int64("offset", offset).Int64("end", end).
			Msg("the partition ends before the stored position, so it was recreated or truncated; reading it from its start")
	default:
		return r.client.Explain(kafkago.OffsetOutOfRange)
	}
	r.position = broker.Position{Next: first}
	return errRewound
}

// isGone reports whether the topic has been created again with fewer partitions.
func (r *partitionReader) isGone(ctx context.Context) bool {
	partitions, err := r.client.Partitions(ctx, r.partition.Topic)
	return err == nil && !slices.Contains(partitions, r.partition)
}
