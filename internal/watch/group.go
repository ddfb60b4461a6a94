package watch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/segmentio/kafka-go"
	"golang.org/x/sync/errgroup"

	"github.com/tussle/tussle/ingest"
	"github.com/tussle/tussle/internal/broker"
	"github.com/tussle/tussle/internal/store"
)

// groupCommitEvery is longer than on a local disk, because every commit adds to the state topic.
const groupCommitEvery = 5 * time.Second

// balancer has a name of its own, so that the broker keeps a reader in single mode out of the group.
// That reader's commits would wipe the notes that lead to the state.
type balancer struct{ kafka.RoundRobinGroupBalancer }

func (balancer) ProtocolName() string { return "tussle-state-topic" }

// member is a Watcher in group mode.
type member struct {
	*Watcher
	source          *ingest.Kafka
	client          *broker.Client
	stateTopic      string
	statePartitions int
	census          census
}

// RunGroup shares the source's partitions with the other members of its consumer group, until ctx
// ends. Each partition is a shard whose state is kept in stateTopic.
func (w *Watcher) RunGroup(ctx context.Context, source *ingest.Kafka, stateTopic string) error {
	m := &member{Watcher: w, source: source, client: broker.New(source.Brokers, source.Transport), stateTopic: stateTopic}
	if err := m.prepare(ctx); ctx.Err() != nil {
		return nil
	} else if err != nil {
		return err
	}
	tasks, taskCtx := errgroup.WithContext(ctx)
	tasks.Go(func() error {
		m.keepCensus(taskCtx)
		return nil
	})
	tasks.Go(func() error {
		group := broker.Group{Name: source.Group, Topics: source.Topics, Session: source.Session, Balancer: balancer{}}
		return m.client.Attend(taskCtx, group, func(lasting context.Context, generation *broker.Generation) error {
			return m.serve(lasting, generation, func() bool { return ctx.Err() != nil })
		}, func(err error) { w.health.set(starting, err) })
	})
	return tasks.Wait()
}

func (m *member) prepare(ctx context.Context) error {
	partitions, err := m.client.Partitions(ctx, m.source.Topics...)
	if err != nil {
		return err
	}
	if _, err := m.client.Marks(ctx, m.source.Group, partitions); broker.Refused(err) {
		return err
	}
	m.statePartitions, err = store.PrepareTopic(ctx, m.client, m.stateTopic, len(partitions))
	return err
}

// serve runs a shard for each assigned partition, until the generation ends or one of them fails.
func (m *member) serve(ctx context.Context, generation *broker.Generation, leaving func() bool) error {
	m.Log.Info().Int("generation", generation.ID).Str("partitions", fmt.Sprint(generation.Assigned)).Msg("joined the group")
	m.health.set(starting, nil)
	if len(generation.Assigned) == 0 {
		<-ctx.Done()
		return nil
	}
	marks, err := m.client.Marks(ctx, m.source.Group, generation.Assigned)
	if ctx.Err() != nil {
		return nil
	} else if err != nil {
		return err
	}
	shards, ctx := errgroup.WithContext(ctx)
	for partition, mark := range marks {
		shards.Go(func() error { return m.own(ctx, generation, partition, mark, leaving) })
	}
	err = shards.Wait()
	if errors.Is(err, kafka.TopicAuthorizationFailed) || errors.Is(err, kafka.MessageSizeTooLarge) {
		return backoff.Permanent(err)
	}
	return err
}

func (m *member) own(ctx context.Context, generation *broker.Generation, partition broker.Partition, mark broker.Mark, leaving func() bool) error {
	fence := func(ctx context.Context) error {
		return generation.Commit(ctx, map[broker.Partition]broker.Mark{partition: mark})
	}
	s := m.newShard(mode{commitEvery: groupCommitEvery, heardElsewhere: func() bool {
		return partition != m.census.watchman(m.source) || m.census.othersHeard.Load()
	}})
	home := broker.Partition{Topic: m.stateTopic, ID: (partition.ID + slices.Index(m.source.Topics, partition.Topic)) % m.statePartitions}
	claim := store.Claim{Group: m.source.Group, Partition: partition, Generation: generation.ID, Note: mark.Note}
	topic, entries, err := store.OpenTopic(ctx, m.client, home, claim)
	if err == nil {
		if err = s.restore(entries); err != nil {
			err = fmt.Errorf("the state of %s cannot be used: %w: %w", partition, err, store.ErrUnusable)
		}
	}
	switch {
	case ctx.Err() != nil:
		return nil
	// Records are also missing if this member has been replaced, and its successor has tidied up.
	case errors.Is(err, store.ErrUnusable) && fence(ctx) == nil:
		return backoff.Permanent(err)
	case err != nil:
		return err
	}

	stream := m.source.Partition(partition.Topic, partition.ID, mark.Offset)
	s.save = func(ctx context.Context, changes store.Entries) (err error) {
		if checkpoint := changes[lanePrefix+partition.String()]; checkpoint != nil {
			if mark.Offset, err = strconv.ParseInt(string(checkpoint), 10, 64); err != nil {
				return err
			}
		}
		return topic.Commit(ctx, changes, func(note string) error {
			mark.Note = note
			return fence(ctx)
		})
	}
	// In a rebalance the whole group is waiting, and the next owner sends what is left.
	return s.run(ctx, []ingest.Stream{stream}, leaving)
}
