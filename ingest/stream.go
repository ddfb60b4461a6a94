package ingest

import (
	"context"
	"time"
)

// Stream is a live source of audit records.
type Stream interface {
	// Run delivers records until ctx ends or the input does, and then returns nil. It retries
	// temporary failures, so an error is final. No call of the receiver is in progress once it has returned.
	Run(ctx context.Context, to Receiver) error
}

// Receiver takes what a Stream reads. It is safe for concurrent use.
type Receiver interface {
	// Resume returns the Checkpoint of the source's latest batch, or nil if there has been none.
	Resume(source string) []byte
	// Deliver decodes a batch and returns what it held; the batch's memory may then be reused. It
	// blocks while the receiver is busy, until ctx ends. After an error the batch may or may not have
	// been taken, and is safe to deliver again. It works until Run returns, so a Stream can drain.
	Deliver(ctx context.Context, batch Batch) (Tally, error)
	// Health says that the stream is open and being read (nil), or why it is not just now.
	Health(problem error)
}

// Batch is a run of messages from one source. It may be empty, to move a checkpoint or report lag.
type Batch struct {
	// Source names an ordered part of the stream, such as a file or a partition. One source's batches
	// are delivered one at a time. It is empty where there is no order, as among HTTP requests.
	Source   string
	Messages []Message
	// Problems are the records that the Stream could not even pass on. They count as unreadable.
	Problems []Problem
	// Checkpoint is what the Stream needs to go on after this batch. It becomes durable together
	// with the batch's events. Nil leaves the source's checkpoint as it is.
	Checkpoint []byte
	// Lag is how much of the source waits behind this batch: messages in Kafka, bytes in a file.
	Lag int64
	// Await makes Deliver commit at once, and return only when the batch is durable.
	Await bool
	// Durable, if set, is called once the batch is durable. It must not block.
	Durable func()
}

// Message is a piece of input that can be decoded by itself.
type Message struct {
	Data []byte
	// Cluster, unless it is empty, takes the place of Options.Cluster.
	Cluster string
	// Sender is the file, the Kafka key or the address that it came from, if any.
	Sender string
	// Position is where it begins. If that has a Line, each event's position counts on from there.
	Position Position
}

// Pause reports whether the period passed before ctx ended.
func Pause(ctx context.Context, period time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(period):
		return true
	}
}
