package service

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	kafkago "github.com/segmentio/kafka-go"
	"golang.org/x/sync/errgroup"

	"github.com/tussle/tussle/ingest"
	"github.com/tussle/tussle/ingest/kafka/broker"
	"github.com/tussle/tussle/internal/store"
)

const (
	// groupProtocol is a name of tussle's own, so that the broker keeps a reader in single mode out of the group.
	// That reader's commits would wipe the notes that lead to the state.
	groupProtocol = "tussle-state-topic"
	// The view is refreshed often at first, when a wrong key is most likely to be noticed and fixed.
	firstRefresh, refreshEvery = time.Second, time.Minute
	// splitWindow is how lately two partitions must both have had a cluster's events.
	splitWindow  = 10 * time.Minute
	splitsLogged = 5
)

// member is a Service in group mode.
type member struct {
	*Service
	client          *broker.Client
	statePartitions int
	// othersClusters has those of every partition but the one that owns silence. It is nil until they are known.
	othersClusters atomic.Pointer[map[string]bool]
	// stopping tells the end of the process from the end of a generation.
	stopping func() bool
	// lastGeneration is the last one in which this member got to work.
	lastGeneration atomic.Int64
}

// runInGroup shares the partitions with the other members of the consumer group, until ctx ends.
// Each partition has a worker, whose state is kept in the state topic.
func (s *Service) runInGroup(ctx context.Context) error {
	source := s.Kafka
	m := &member{
		Service: s, client: broker.New(source.Brokers, source.Transport), stopping: func() bool { return ctx.Err() != nil },
	}
	if err := m.prepare(ctx); ctx.Err() != nil {
		return nil
	} else if err != nil {
		return err
	}
	tasks, taskCtx := errgroup.WithContext(ctx)
	tasks.Go(func() error {
		m.keepView(taskCtx)
		return nil
	})
	tasks.Go(func() error { return m.alertOnOutages(taskCtx) })
	tasks.Go(func() error {
		group := broker.Group{Name: source.Group, Topics: source.Topics, Session: source.Session, Protocol: groupProtocol}
		return m.client.Join(taskCtx, group, m.runGeneration, func(err error) { s.health.set(ownHealth, err) })
	})
	return tasks.Wait()
}

func (m *member) prepare(ctx context.Context) error {
	partitions, err := m.client.Partitions(ctx, m.Kafka.Topics...)
	if err != nil {
		return err
	}
	if _, err := m.client.CommittedOffsets(ctx, m.Kafka.Group, partitions); broker.Refused(err) {
		return err
	}
	m.statePartitions, err = store.PrepareTopic(ctx, m.client, m.StateTopic, len(partitions))
	return err
}

// runGeneration runs a worker for each assigned partition, until the generation ends or one of them fails.
func (m *member) runGeneration(ctx context.Context, generation *broker.Generation) error {
	m.Log.Info().Int("generation", generation.ID).Str("partitions", fmt.Sprint(generation.Assigned)).
		Msg("joined the group")
	owned, err := m.takeOver(ctx, generation)
	if ctx.Err() != nil {
		return nil
	}
	if err == nil {
		m.lastGeneration.Store(int64(generation.ID))
		m.health.set(ownHealth, nil)
		err = m.work(ctx, owned)
	}
	if errors.Is(err, kafkago.TopicAuthorizationFailed) || errors.Is(err, kafkago.MessageSizeTooLarge) {
		return backoff.Permanent(err)
	}
	return err
}

// takeOver loads the state of every assigned partition.
func (m *member) takeOver(ctx context.Context, generation *broker.Generation) ([]*ownedPartition, error) {
	if len(generation.Assigned) == 0 {
		return nil, nil
	}
	var offsets map[broker.Partition]broker.Committed
	err := broker.RideOut(ctx, func() (err error) {
		offsets, err = m.client.CommittedOffsets(ctx, m.Kafka.Group, generation.Assigned)
		return err
	})
	if err != nil {
		return nil, err
	}
	var owned []*ownedPartition
	loading, ctx := errgroup.WithContext(ctx)
	for _, partition := range generation.Assigned {
		p := &ownedPartition{member: m, generation: generation, partition: partition, committed: offsets[partition]}
		owned = append(owned, p)
		loading.Go(func() error { return p.load(ctx) })
	}
	return owned, loading.Wait()
}

func (m *member) work(ctx context.Context, owned []*ownedPartition) error {
	workers, ctx := errgroup.WithContext(ctx)
	for _, p := range owned {
		workers.Go(func() error { return p.run(ctx) })
	}
	<-ctx.Done()
	return workers.Wait()
}

// ownsSilence picks the one partition that alerts if nothing has arrived on any, or from an expected cluster.
func (m *member) ownsSilence(p broker.Partition) bool {
	return p == broker.Partition{Topic: slices.Min(m.Kafka.Topics)}
}

// keepView learns what the rest of the group sees, from the snapshots that it has committed.
func (m *member) keepView(ctx context.Context) {
	for wait := firstRefresh; ingest.Pause(ctx, wait); wait = min(wait+wait/2, refreshEvery) {
		if err := m.refreshView(ctx); err != nil {
			m.Log.Debug().Err(err).Msg("could not list the group's clusters")
		}
	}
}

func (m *member) refreshView(ctx context.Context) error {
	partitions, err := m.client.Partitions(ctx, m.Kafka.Topics...)
	if err != nil {
		return err
	}
	offsets, err := m.client.CommittedOffsets(ctx, m.Kafka.Group, partitions)
	if err != nil {
		return err
	}
	elsewhere := map[string]bool{}
	seenOn := map[string][]string{}
	for partition, committed := range offsets {
		entries, err := store.List(ctx, m.client, committed.Metadata)
		if err != nil {
			return err
		}
		for entry, written := range entries {
			name, isCluster := strings.CutPrefix(entry, clusterPrefix)
			if isCluster && !m.ownsSilence(partition) {
				elsewhere[name] = true
			}
			if isCluster && time.Since(written) < splitWindow {
				seenOn[name] = append(seenOn[name], partition.String())
			}
		}
	}
	m.othersClusters.Store(&elsewhere)
	maps.DeleteFunc(seenOn, func(_ string, partitions []string) bool { return len(partitions) < 2 })
	m.metrics.splitClusters.Set(float64(len(seenOn)))
	for _, name := range slices.Sorted(maps.Keys(seenOn))[:min(len(seenOn), splitsLogged)] {
		slices.Sort(seenOn[name])
		m.Log.Error().Str("cluster", name).Strs("partitions", seenOn[name]).Int("splitClusters", len(seenOn)).
			Msg("a cluster arrives on more than one partition, so its fights may be missed: " +
				"key its messages by the cluster's name")
	}
	return nil
}
