// Package kafka reads audit events from Kafka topics.
package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/rs/zerolog"
	kafkago "github.com/segmentio/kafka-go"
	"golang.org/x/sync/errgroup"

	"github.com/tussle/tussle/ingest"
	"github.com/tussle/tussle/ingest/kafka/broker"
)

const (
	newPartitionsEvery = 5 * time.Second
	// complainAfter keeps a change of leader from being reported: kafka-go takes up to six seconds to hear of one.
	complainAfter = 8 * time.Second
)

// Source is a Stream of every partition of some topics.
//
// It reads them all whatever its consumer group assigns to it, because a reader with half of a
// fight's events sees no fight. The group holds its offsets, and reveals a second reader.
type Source struct {
	Brokers []string
	// Transport holds the TLS and SASL settings, and the connections.
	Transport *kafkago.Transport
	Topics    []string
	Group     string
	// Session is how long the group waits for a silent member. Zero means ten seconds.
	Session time.Duration
	// FromNewest skips what a partition already holds, if there is no position in it yet.
	FromNewest  bool
	ClusterFrom ClusterFrom
	Log         zerolog.Logger
}

// ClusterFrom says which part of a Kafka message names its cluster: "key", "topic", "header:NAME",
// or "none". The zero value means none.
type ClusterFrom string

// UnmarshalText accepts the four forms.
func (c *ClusterFrom) UnmarshalText(text []byte) error {
	part, name, _ := strings.Cut(string(text), ":")
	switch part = strings.ToLower(part); {
	case part == "header" && name != "":
		*c = ClusterFrom("header:" + name)
	case name == "" && slices.Contains([]string{"key", "topic", "none"}, part):
		*c = ClusterFrom(part)
	default:
		return errors.New("use key, topic, header:NAME or none")
	}
	return nil
}

func (c ClusterFrom) name(topic string, record *broker.Record) string {
	switch header, isHeader := strings.CutPrefix(string(c), "header:"); {
	case c == "key":
		return string(record.Key)
	case c == "topic":
		return topic
	case isHeader:
		for _, h := range record.Headers {
			if strings.EqualFold(h.Key, header) {
				return string(h.Value)
			}
		}
	}
	return ""
}

// Run reads until ctx ends. It fails at once on settings that have never worked; later trouble is retried.
func (k *Source) Run(ctx context.Context, to ingest.Receiver) error {
	err := k.run(ctx, to)
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func (k *Source) run(ctx context.Context, to ingest.Receiver) error {
	client := broker.New(k.Brokers, k.Transport)
	committed, err := k.connect(ctx, client, to)
	if err != nil {
		return err
	}
	health := &partitionHealth{to: to, problems: map[broker.Partition]error{}}
	offsets := &groupOffsets{Source: k, client: client, durable: map[broker.Partition]broker.Committed{}}
	readers := map[broker.Partition]*partitionReader{}
	add := func(p broker.Partition, offset int64, fromNewest bool) *partitionReader {
		readers[p] = k.newPartitionReader(client, p, offset, fromNewest)
		readers[p].report = func(err error) { health.set(p, err) }
		readers[p].durable = func(offset int64) { offsets.set(p, offset) }
		return readers[p]
	}
	// All partitions report their lag first, so that the receiver can merge them in order of time.
	opening, openCtx := errgroup.WithContext(ctx)
	for p, c := range committed {
		reader := add(p, c.Offset, k.FromNewest)
		opening.Go(func() error { return reader.open(openCtx, to) })
	}
	if err := opening.Wait(); err != nil {
		return err
	}
	to.Health(nil)

	// The membership outlasts the readers, to commit their last offsets.
	memberCtx, leave := context.WithCancel(context.WithoutCancel(ctx))
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error { return offsets.publish(memberCtx) })
	tasks.Go(func() error {
		defer leave()
		reading, readCtx := errgroup.WithContext(ctx)
		for _, reader := range readers {
			reading.Go(func() error { return reader.read(readCtx, to) })
		}
		for ingest.Pause(readCtx, newPartitionsEvery) {
			// The readers report a failure here themselves.
			partitions, _ := client.Partitions(readCtx, k.Topics...)
			for _, p := range partitions {
				if readers[p] == nil {
					reader := add(p, -1, false)
					reading.Go(func() error { return reader.Run(readCtx, to) })
				}
			}
		}
		err := reading.Wait()
		_, flushErr := to.Deliver(memberCtx, ingest.Batch{Await: true})
		return errors.Join(err, flushErr)
	})
	return tasks.Wait()
}

// connect returns the group's offsets in every partition.
func (k *Source) connect(
	ctx context.Context, client *broker.Client, to ingest.Receiver,
) (committed map[broker.Partition]broker.Committed, err error) {
	if len(k.Brokers) == 0 || len(k.Topics) == 0 || k.Group == "" || k.Transport == nil {
		return nil, errors.New("reading Kafka needs brokers, a transport, a topic and a group")
	}
	// With a stored position these settings have worked before, and alerts may be waiting to go out.
	proven := to.Resume(broker.Partition{Topic: k.Topics[0]}.String()) != nil
	var failure outage
	err = broker.Retry(ctx, func() error {
		partitions, err := client.Partitions(ctx, k.Topics...)
		if err != nil && !proven {
			return backoff.Permanent(err)
		}
		reached := err == nil
		if reached {
			committed, err = client.CommittedOffsets(ctx, k.Group, partitions)
		}
		if broker.Refused(err) {
			return backoff.Permanent(err)
		}
		// A new Kafka cluster takes a moment to choose a group's coordinator.
		if failure.lasts(err) || !reached {
			to.Health(fmt.Errorf("waiting for %w", err))
		}
		return err
	})
	return committed, err
}

// outage times a run of failures.
type outage struct{ since time.Time }

// lasts takes the result of a call, and reports whether calls have been failing for long enough to say so.
func (o *outage) lasts(err error) bool {
	if err == nil {
		o.since = time.Time{}
		return false
	}
	if o.since.IsZero() {
		o.since = time.Now()
	}
	return time.Since(o.since) >= complainAfter
}

// partitionHealth reports a stream as unhealthy while any of its partitions is.
type partitionHealth struct {
	mu       sync.Mutex
	to       ingest.Receiver
	problems map[broker.Partition]error
}

func (h *partitionHealth) set(p broker.Partition, problem error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if problem != nil {
		h.problems[p] = problem
		h.to.Health(problem)
	} else if h.problems[p] != nil {
		delete(h.problems, p)
		if len(h.problems) == 0 {
			h.to.Health(nil)
		}
	}
}
