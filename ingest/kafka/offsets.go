package kafka

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/tussle/tussle/ingest"
	"github.com/tussle/tussle/ingest/kafka/broker"
)

const (
	commitOffsetsEvery = time.Second
	lastCommitTimeout  = 5 * time.Second
	warnOfSharingEvery = time.Minute
)

// groupOffsets publishes durable offsets in the consumer group. Reading does not wait for it, so a
// restart after a crash is not held up until the dead member's session has run out.
type groupOffsets struct {
	*Source
	client  *broker.Client
	mu      sync.Mutex
	durable map[broker.Partition]broker.Committed
}

func (g *groupOffsets) set(p broker.Partition, offset int64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.durable[p] = broker.Committed{Offset: offset}
}

func (g *groupOffsets) publish(ctx context.Context) error {
	log := g.Log.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Minute})
	group := broker.Group{Name: g.Group, Topics: g.Topics, Session: g.Session, Protocol: "range"}
	return g.client.Join(ctx, group, g.serve, func(err error) {
		log.Warn().Err(err).Msg("offsets are not being committed to the consumer group; retrying")
	})
}

func (g *groupOffsets) serve(ctx context.Context, generation *broker.Generation) error {
	sharedLog := g.Log.Sample(&zerolog.BurstSampler{Burst: 1, Period: warnOfSharingEvery})
	others, shared := g.otherMembers(ctx, generation)
	commitCtx, cancel := broker.WithGrace(ctx, lastCommitTimeout)
	defer cancel()
	var committed map[broker.Partition]broker.Committed
	for last := false; !last; {
		if shared {
			sharedLog.Error().Str("group", g.Group).Strs("hosts", others).Msg("the consumer group has a second member: " +
				"each reads every partition, so alerts are sent twice. " +
				"Stop one, or give all of them a state topic to share the work. " +
				"A member that crashed while joining also counts, until its session runs out")
		}
		last = !ingest.Pause(ctx, commitOffsetsEvery)
		offsets := g.current(commitCtx)
		if len(offsets) == 0 || maps.Equal(offsets, committed) {
			continue
		}
		if err := generation.Commit(commitCtx, offsets); err != nil && !last {
			return err
		}
		committed = offsets
	}
	return nil
}

// current has every partition that still exists, assigned or not, because all of them are read here.
func (g *groupOffsets) current(ctx context.Context) map[broker.Partition]broker.Committed {
	existing, _ := g.client.Partitions(ctx, g.Topics...)
	g.mu.Lock()
	defer g.mu.Unlock()
	offsets := maps.Clone(g.durable)
	maps.DeleteFunc(offsets, func(p broker.Partition, _ broker.Committed) bool { return !slices.Contains(existing, p) })
	return offsets
}

// otherMembers reports whether the group has other members, and their hosts if the broker will say.
func (g *groupOffsets) otherMembers(ctx context.Context, generation *broker.Generation) (hosts []string, shared bool) {
	if hosts, err := generation.OtherHosts(ctx); err == nil {
		return hosts, len(hosts) > 0
	}
	partitions, _ := g.client.Partitions(ctx, g.Topics...)
	return nil, len(generation.Assigned) < len(partitions)
}
