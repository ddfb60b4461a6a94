package ingest

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"github.com/segmentio/kafka-go"

	"github.com/tussle/tussle/internal/broker"
)

const (
	commitOffsetsEvery   = time.Second
	commitOffsetsTimeout = 5 * time.Second
	remindOfRivalEvery   = time.Minute
)

// groupOffsets publishes durable offsets in the consumer group. Reading does not wait for it, so a
// restart after a crash is not held up until the dead member's session has run out.
type groupOffsets struct {
	*Kafka
	client  *broker.Client
	mu      sync.Mutex
	durable map[broker.Partition]broker.Mark
}

func (g *groupOffsets) set(p broker.Partition, offset int64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.durable[p] = broker.Mark{Offset: offset}
}

func (g *groupOffsets) attend(ctx context.Context) error {
	log := g.Log.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Minute})
	group := broker.Group{Name: g.Group, Topics: g.Topics, Session: g.Session, Balancer: kafka.RangeGroupBalancer{}}
	return g.client.Attend(ctx, group, g.serve, func(err error) {
		log.Warn().Err(err).Msg("offsets are not being committed to the consumer group; retrying")
	})
}

func (g *groupOffsets) serve(ctx context.Context, generation *broker.Generation) error {
	rivalLog := g.Log.Sample(&zerolog.BurstSampler{Burst: 1, Period: remindOfRivalEvery})
	others, shared := g.rivals(ctx, generation)
	var committed map[broker.Partition]broker.Mark
	for last := false; !last; {
		if shared {
			rivalLog.Error().Str("group", g.Group).Strs("hosts", others).Msg("the consumer group has a second member: " +
				"each reads every partition, so alerts are sent twice. Stop one, or give all of them a state topic to share the work. " +
				"A member that crashed while joining also counts, until its session runs out")
		}
		last = !pause(ctx, commitOffsetsEvery)
		g.mu.Lock()
		// Every partition is read here, so every one is committed, assigned or not.
		marks := maps.Clone(g.durable)
		g.mu.Unlock()
		if maps.Equal(marks, committed) {
			continue
		}
		commitCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), commitOffsetsTimeout)
		err := generation.Commit(commitCtx, marks)
		cancel()
		if err != nil && !last {
			return err
		}
		committed = marks
	}
	return nil
}

// rivals reports whether the group has other members, and their hosts if the broker will say.
func (g *groupOffsets) rivals(ctx context.Context, generation *broker.Generation) (hosts []string, shared bool) {
	if hosts, err := generation.Others(ctx); err == nil {
		return hosts, len(hosts) > 0
	}
	partitions, _ := g.client.Partitions(ctx, g.Topics...)
	return nil, len(generation.Assigned) < len(partitions)
}
