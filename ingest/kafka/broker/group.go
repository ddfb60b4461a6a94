package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/heartbeat"
	"github.com/segmentio/kafka-go/protocol/leavegroup"

	"github.com/tussle/tussle/ingest"
)

const (
	defaultSession = 10 * time.Second
	leaveTimeout   = 2 * time.Second
	// maxHeartbeatGap keeps a long session from delaying the news of a rebalance.
	maxHeartbeatGap = 3 * time.Second
)

// Group describes a membership of a consumer group.
type Group struct {
	Name   string
	Topics []string
	// Session is how long the broker waits for a silent member.
	Session time.Duration
	// Protocol names the way of sharing partitions. The broker keeps members with different ones apart.
	Protocol string
}

// Serve does a member's work for one generation. Its context ends when a rebalance begins, and the group then waits
// for it to return, so a last commit still counts.
type Serve func(context.Context, *Generation) error

// Join keeps up a membership until ctx ends. If serve fails, the member leaves before it joins again, so that no
// request of its still under way can take effect later. Failures go to report and are retried, unless serve marks
// them with backoff.Permanent.
func (c *Client) Join(ctx context.Context, group Group, serve Serve, report func(error)) error {
	group.Session = cmp.Or(group.Session, defaultSession)
	err := Retry(ctx, func() error {
		m := &member{client: c, group: group}
		defer m.leave(ctx)
		err := m.run(ctx, serve)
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

type member struct {
	client *Client
	group  Group
	// id is empty until the coordinator has given one.
	id string
}

func (m *member) run(ctx context.Context, serve Serve) error {
	for ctx.Err() == nil {
		generation, err := m.join(ctx)
		switch {
		case isAny(err, kafka.InvalidSessionTimeout, kafka.InvalidGroupId):
			return backoff.Permanent(m.client.Explain(err))
		case err != nil:
			return m.client.Explain(fmt.Errorf("joining group %q: %w", m.group.Name, err))
		}
		if err := m.serve(ctx, generation, serve); err != nil {
			return err
		}
	}
	return nil
}

// serve sends heartbeats until serve has returned, however long it takes to finish.
func (m *member) serve(ctx context.Context, generation *Generation, serve Serve) error {
	serveCtx, endGeneration := context.WithCancel(ctx)
	defer endGeneration()
	beatCtx, stopBeating := context.WithCancel(context.WithoutCancel(ctx))
	beatErr := make(chan error)
	go func() { beatErr <- m.beat(beatCtx, generation, endGeneration) }()
	err := serve(serveCtx, generation)
	stopBeating()
	return cmp.Or(err, <-beatErr)
}

func (m *member) beat(ctx context.Context, generation *Generation, endGeneration func()) error {
	defer endGeneration()
	request := &heartbeatRequest{GroupID: m.group.Name, GenerationID: int32(generation.ID), MemberID: m.id}
	for ingest.Pause(ctx, min(m.group.Session/10, maxHeartbeatGap)) {
		err := RideOut(ctx, func() error {
			response, err := send[*heartbeat.Response](ctx, m.client, m.client.groupPool, m.group.Session/2, request)
			if err != nil {
				return err
			}
			return codeError(heartbeatCode(response))
		})
		switch {
		case ctx.Err() != nil, isAny(err, kafka.UnknownMemberId, kafka.IllegalGeneration):
			return nil
		case errors.Is(err, kafka.RebalanceInProgress), err == nil && m.partitionsChanged(ctx, generation):
			endGeneration()
		case err != nil:
			return m.client.Explain(fmt.Errorf("sending a heartbeat to group %q: %w", m.group.Name, err))
		}
	}
	return nil
}

// heartbeatRequest goes to the group's coordinator. kafka-go's own lacks Group, and so goes to any broker.
type heartbeatRequest heartbeat.Request

func (r *heartbeatRequest) Group() string { return r.GroupID }

func (*heartbeatRequest) ApiKey() protocol.ApiKey { return protocol.Heartbeat } //nolint:revive // kafka-go names it

// heartbeatCode works around kafka-go, which reads the error code first where brokers write the throttle time first.
// The code then ends up in the low half of that time, except in version 0, which has none.
func heartbeatCode(response *heartbeat.Response) int16 {
	return cmp.Or(int16(response.ThrottleTimeMs), response.ErrorCode)
}

// partitionsChanged is for the leader to notice: when it joins again, the whole group rebalances.
func (m *member) partitionsChanged(ctx context.Context, generation *Generation) bool {
	if !generation.leads {
		return false
	}
	existing, _ := m.client.Partitions(ctx, m.group.Topics...)
	return !slices.Equal(existing, generation.shared)
}

// leave saves the others the wait for this member's session to run out.
func (m *member) leave(ctx context.Context) {
	if m.id == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveTimeout)
	defer cancel()
	_ = RideOut(ctx, func() error {
		_, err := send[*leavegroup.Response](ctx, m.client, m.client.groupPool, leaveTimeout, &leavegroup.Request{
			GroupID: m.group.Name, Members: []leavegroup.RequestMember{{MemberID: m.id}},
		})
		return err
	})
}
