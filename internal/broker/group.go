package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/segmentio/kafka-go"
)

const (
	defaultSession = 10 * time.Second
	// leaveTimeout cuts short the wait for kafka-go, which cannot leave a group while it is joining.
	leaveTimeout = 2 * time.Second
)

// Group describes a membership of a consumer group.
type Group struct {
	Name   string
	Topics []string
	// Session is how long the broker waits for a silent member.
	Session time.Duration
	// Balancer assigns the partitions. The broker keeps members with different ones apart.
	Balancer kafka.GroupBalancer
}

// Generation is a member's time between two rebalances.
type Generation struct {
	ID       int
	Assigned []Partition
	client   *Client
	group    string
	member   string
}

// Attend keeps up a membership until ctx ends, and calls serve for each generation with a context
// that ends with it. The member rejoins when serve returns. If serve fails it first leaves, so that no
// request of its still under way can take effect later. Failures go to report and are retried,
// unless serve marks them with backoff.Permanent.
func (c *Client) Attend(ctx context.Context, group Group, serve func(context.Context, *Generation) error, report func(error)) error {
	err := Retry(ctx, func() error {
		err := c.attendOnce(ctx, group, serve)
		if ctx.Err() == nil && !errors.As(err, new(*backoff.PermanentError)) {
			report(err)
		}
		return err
	})
	if ctx.Err() != nil && errors.Is(err, context.Cause(ctx)) {
		return nil
	}
	return err
}

func (c *Client) attendOnce(ctx context.Context, group Group, serve func(context.Context, *Generation) error) error {
	// A member that watches a missing topic rebalances without pause, and may create the topic.
	if _, err := c.Partitions(ctx, group.Topics...); err != nil {
		return err
	}
	session := cmp.Or(group.Session, defaultSession)
	member, err := kafka.NewConsumerGroup(kafka.ConsumerGroupConfig{
		ID: group.Name, Brokers: c.brokers, Topics: group.Topics,
		Dialer: &kafka.Dialer{
			ClientID: c.transport.ClientID, Timeout: lookupTimeout,
			TLS: c.transport.TLS, SASLMechanism: c.transport.SASL,
		},
		GroupBalancers: []kafka.GroupBalancer{group.Balancer},
		SessionTimeout: session, HeartbeatInterval: session / 10,
		WatchPartitionChanges: true,
	})
	if err != nil {
		return backoff.Permanent(err)
	}
	defer leave(member)
	for ctx.Err() == nil {
		next, err := member.Next(ctx)
		switch {
		case errors.Is(err, kafka.RebalanceInProgress):
			continue
		case errors.Is(err, kafka.InvalidSessionTimeout), errors.Is(err, kafka.InvalidGroupId):
			return backoff.Permanent(c.Explain(err))
		case err != nil:
			return c.Explain(fmt.Errorf("joining group %q: %w", group.Name, err))
		}
		if err := c.serve(ctx, next, serve); err != nil {
			return err
		}
		if _, err := c.Partitions(ctx, group.Topics...); err != nil {
			return err
		}
	}
	return nil
}

func (c *Client) serve(ctx context.Context, joined *kafka.Generation, serve func(context.Context, *Generation) error) error {
	generation := &Generation{ID: int(joined.ID), client: c, group: joined.GroupID, member: joined.MemberID}
	for topic, assignments := range joined.Assignments {
		for _, assignment := range assignments {
			generation.Assigned = append(generation.Assigned, Partition{topic, assignment.ID})
		}
	}
	done := make(chan error)
	// The rebalance waits for a function that is started this way, so its last commit still counts.
	joined.Start(func(lasting context.Context) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(lasting, cancel)()
		done <- serve(ctx, generation)
	})
	return <-done
}

func leave(member *kafka.ConsumerGroup) {
	left := make(chan error, 1)
	go func() { left <- member.Close() }()
	select {
	case <-left:
	case <-time.After(leaveTimeout):
	}
}

// Mark is a group's committed place in a partition. Offset is negative where there is none.
type Mark struct {
	Offset int64
	Note   string
}

// Commit stores marks. The broker refuses it once the generation is over.
func (g *Generation) Commit(ctx context.Context, marks map[Partition]Mark) error {
	topics := map[string][]kafka.OffsetCommit{}
	for p, mark := range marks {
		topics[p.Topic] = append(topics[p.Topic], kafka.OffsetCommit{Partition: p.ID, Offset: mark.Offset, Metadata: mark.Note})
	}
	response, err := g.client.OffsetCommit(ctx, &kafka.OffsetCommitRequest{
		GroupID: g.group, GenerationID: g.ID, MemberID: g.member, Topics: topics,
	})
	if err == nil {
		for _, partitions := range response.Topics {
			for _, partition := range partitions {
				err = cmp.Or(err, partition.Error)
			}
		}
	}
	if err != nil {
		return g.client.Explain(fmt.Errorf("committing offsets for group %q: %w", g.group, err))
	}
	return nil
}

// Others returns the hosts of the group's other members.
func (g *Generation) Others(ctx context.Context) ([]string, error) {
	response, err := g.client.DescribeGroups(ctx, &kafka.DescribeGroupsRequest{GroupIDs: []string{g.group}})
	if err != nil {
		return nil, err
	}
	var hosts []string
	for _, group := range response.Groups {
		for _, member := range group.Members {
			if member.MemberID != g.member {
				hosts = append(hosts, member.ClientHost)
			}
		}
		err = cmp.Or(err, group.Error)
	}
	return hosts, err
}

// Marks returns what a group has committed for each of the partitions.
func (c *Client) Marks(ctx context.Context, group string, partitions []Partition) (map[Partition]Mark, error) {
	marks, topics := map[Partition]Mark{}, map[string][]int{}
	for _, p := range partitions {
		marks[p] = Mark{Offset: -1}
		topics[p.Topic] = append(topics[p.Topic], p.ID)
	}
	response, err := c.OffsetFetch(ctx, &kafka.OffsetFetchRequest{GroupID: group, Topics: topics})
	if err == nil {
		err = response.Error
		for topic, fetched := range response.Topics {
			for _, p := range fetched {
				if err = cmp.Or(err, p.Error); err == nil {
					marks[Partition{topic, p.Partition}] = Mark{p.CommittedOffset, p.Metadata}
				}
			}
		}
	}
	if err != nil && !errors.Is(err, kafka.GroupIdNotFound) {
		return nil, c.Explain(fmt.Errorf("fetching the offsets of group %q: %w", group, err))
	}
	return marks, nil
}
