package watch

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tussle/tussle/ingest"
	"github.com/tussle/tussle/internal/broker"
	"github.com/tussle/tussle/internal/store"
)

const (
	// The census is taken often at first, when a wrong key is most likely to be noticed and fixed.
	firstCensus, censusEvery = time.Second, time.Minute
	// splitWindow is how lately two partitions must both have had a cluster's events.
	splitWindow  = 10 * time.Minute
	splitsLogged = 5
)

// census is what a member learns of the whole group from the snapshots that it has committed.
type census struct {
	// othersHeard says that some partition besides the watchman has clusters.
	othersHeard atomic.Bool
}

// watchman is the partition that complains if nothing has arrived on any.
func (*census) watchman(source *ingest.Kafka) broker.Partition {
	return broker.Partition{Topic: slices.Min(source.Topics)}
}

func (m *member) keepCensus(ctx context.Context) {
	// Until it is known, assume that there is nothing to complain of.
	m.census.othersHeard.Store(true)
	for wait := firstCensus; ; wait = min(wait+wait/2, censusEvery) {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		if err := m.takeCensus(ctx); err != nil {
			m.Log.Debug().Err(err).Msg("could not list the group's clusters")
		}
	}
}

func (m *member) takeCensus(ctx context.Context) error {
	partitions, err := m.client.Partitions(ctx, m.source.Topics...)
	if err != nil {
		return err
	}
	marks, err := m.client.Marks(ctx, m.source.Group, partitions)
	if err != nil {
		return err
	}
	othersHeard, seenOn := false, map[string][]string{}
	for partition, mark := range marks {
		entries, err := store.List(ctx, m.client, mark.Note)
		if err != nil {
			return err
		}
		for entry, written := range entries {
			name, isCluster := strings.CutPrefix(entry, clusterPrefix)
			othersHeard = othersHeard || isCluster && partition != m.census.watchman(m.source)
			if isCluster && time.Since(written) < splitWindow {
				seenOn[name] = append(seenOn[name], partition.String())
			}
		}
	}
	m.census.othersHeard.Store(othersHeard)
	maps.DeleteFunc(seenOn, func(_ string, partitions []string) bool { return len(partitions) < 2 })
	m.metrics.splitClusters.Set(float64(len(seenOn)))
	for _, name := range slices.Sorted(maps.Keys(seenOn))[:min(len(seenOn), splitsLogged)] {
		m.Log.Error().Str("cluster", name).Strs("partitions", slices.Sorted(slices.Values(seenOn[name]))).Int("splitClusters", len(seenOn)).
			Msg("a cluster arrives on more than one partition, so its fights may be missed: key its messages by the cluster's name")
	}
	return nil
}
