package broker

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/segmentio/kafka-go"
)

// failoverTime is enough for Kafka to notice a dead broker and replace it, and for the news to arrive here.
const failoverTime = 30 * time.Second

// Refused tells an error that the broker meant, and will repeat, from an outage.
func Refused(err error) bool {
	code, ok := errors.AsType[kafka.Error](err)
	switch {
	// kafka-go makes these two up when it has lost a broker.
	case !ok, code == kafka.BrokerNotAvailable, code == kafka.Unknown:
		return false
	default:
		return !code.Temporary() || code == kafka.UnknownTopicOrPartition
	}
}

// Retry calls try until it succeeds, returns a backoff.Permanent error, or ctx ends.
func Retry(ctx context.Context, try func() error) error { return retry(ctx, 0, try) }

// RideOut repeats a call for as long as a new leader or a new login may take, unless the broker refuses it.
// A topic that was just created seems to be missing, and MSK turns down credentials that are about to be renewed, so
// those two refusals are waited out too.
func RideOut(ctx context.Context, call func() error) error {
	return retry(ctx, failoverTime, func() error {
		err := call()
		if Refused(err) && !isAny(err, kafka.UnknownTopicOrPartition, kafka.SASLAuthenticationFailed) {
			return backoff.Permanent(err)
		}
		return err
	})
}

func retry(ctx context.Context, limit time.Duration, try func() error) error {
	pauses := backoff.NewExponentialBackOff()
	// The first tries are quick: when SASL sessions expire, every pooled connection fails once.
	pauses.InitialInterval = 10 * time.Millisecond
	pauses.MaxInterval = time.Second
	_, err := backoff.Retry(ctx, func() (struct{}, error) { return struct{}{}, try() },
		backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(limit))
	return err
}

// WithGrace returns a context that ends a period after ctx does, so that work can finish but
// cannot hold up a shutdown for long.
func WithGrace(ctx context.Context, period time.Duration) (context.Context, context.CancelFunc) {
	graceful, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(period, cancel) })
	return graceful, func() {
		stop()
		cancel()
	}
}
