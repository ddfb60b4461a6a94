package ingest

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"

	"github.com/cenkalti/backoff/v5"
	"github.com/segmentio/kafka-go"
	"golang.org/x/sync/errgroup"

	"github.com/tussle/tussle/internal/broker"
)

// Partition returns a Stream of one partition, for a caller that runs the consumer group itself.
// Its lane is "TOPIC/ID", and a checkpoint is the next offset in decimal. Without a checkpoint it
// starts at offset, unless that is negative.
func (k *Kafka) Partition(topic string, id int, offset int64) Stream {
	return &partitionReader{
		Kafka: k, client: broker.New(k.Brokers, k.Transport),
		partition: broker.Partition{Topic: topic, ID: id}, offset: offset, fromNewest: k.FromNewest,
		durable: func(int64) {},
	}
}

type partitionReader struct {
	*Kafka
	client     *broker.Client
	partition  broker.Partition
	offset     int64
	fromNewest bool
	report     func(problem error)
	durable    func(offset int64)
}

func (r *partitionReader) Run(ctx context.Context, to Receiver) error {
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
func (r *partitionReader) open(ctx context.Context, to Receiver) error {
	if checkpoint := to.Resume(r.partition.String()); checkpoint != nil {
		var err error
		if r.offset, err = strconv.ParseInt(string(checkpoint), 10, 64); err != nil {
			return fmt.Errorf("the stored position in %s is damaged: %w", r.partition, err)
		}
	}
	var first, end int64
	err := broker.Retry(ctx, func() (err error) {
		first, end, err = r.client.Bounds(ctx, r.partition)
		if errors.Is(err, kafka.TopicAuthorizationFailed) {
			return backoff.Permanent(err)
		}
		if err != nil && ctx.Err() == nil {
			r.report(err)
		}
		return err
	})
	if err != nil {
		return err
	}
	isNew := r.offset < 0
	if isNew && r.fromNewest {
		r.offset = end
	} else if isNew {
		r.offset = first
	}
	batch := r.batch(nil, r.offset, end)
	batch.Await = isNew && r.fromNewest
	if _, err = to.Deliver(ctx, batch); err == nil {
		r.report(nil)
	}
	return err
}

// read fetches the next page while the receiver decodes the last.
func (r *partitionReader) read(ctx context.Context, to Receiver) error {
	fetched := make(chan *broker.Page)
	tasks, taskCtx := errgroup.WithContext(ctx)
	tasks.Go(func() error {
		defer close(fetched)
		for {
			var page *broker.Page
			if err := broker.Retry(taskCtx, func() (err error) {
				page, err = r.fetch(taskCtx)
				return err
			}); err != nil {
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
			if err := page.Each(func(records []broker.Record, next int64) error {
				_, err := to.Deliver(taskCtx, r.batch(records, next, page.End))
				return err
			}); err != nil {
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

func (r *partitionReader) fetch(ctx context.Context) (*broker.Page, error) {
	page, err := r.client.Read(ctx, r.partition, r.offset)
	if err == nil {
		r.offset = page.Next
	} else if errors.Is(err, kafka.OffsetOutOfRange) && r.reposition(ctx) {
		return nil, err
	}
	if ctx.Err() == nil {
		r.report(err)
	}
	return page, err
}

// reposition moves an offset that the partition does not hold to its oldest message.
func (r *partitionReader) reposition(ctx context.Context) (moved bool) {
	first, end, err := r.client.Bounds(ctx, r.partition)
	switch {
	case err != nil, first <= r.offset && r.offset <= end:
		return false
	case r.offset < first:
		r.Log.Error().Stringer("partition", r.partition).Int64("offset", r.offset).Int64("lost", first-r.offset).
			Msg("Kafka deleted messages before they were read; going on from the oldest that is left")
	default:
		r.Log.Error().Stringer("partition", r.partition).Int64("offset", r.offset).Int64("end", end).
			Msg("the partition ends before the stored position, so it was recreated or truncated; reading it from its start")
	}
	r.offset = first
	return true
}

func (r *partitionReader) batch(records []broker.Record, next, end int64) Batch {
	lane, messages := r.partition.String(), make([]Message, 0, len(records))
	for i := range records {
		if record := &records[i]; len(record.Value) > 0 {
			messages = append(messages, Message{
				Data:     record.Value,
				Cluster:  r.ClusterFrom.name(r.partition.Topic, record),
				Position: Position{Source: lane, Offset: record.Offset},
			})
		}
	}
	return Batch{
		Lane: lane, Messages: messages, Lag: max(end-next, 0),
		Checkpoint: strconv.AppendInt(nil, next, 10),
		Durable:    func() { r.durable(next) },
	}
}

// partitionHealth reports a stream as unhealthy while any of its partitions is.
type partitionHealth struct {
	mu       sync.Mutex
	to       Receiver
	problems map[broker.Partition]error
}

func (h *partitionHealth) set(p broker.Partition, problem error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if problem != nil {
		h.problems[p] = problem
		h.to.Health(problem)
	} else if h.problems[p] != nil {
		if delete(h.problems, p); len(h.problems) == 0 {
			h.to.Health(nil)
		}
	}
}
