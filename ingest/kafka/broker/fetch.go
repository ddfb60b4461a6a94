package broker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/fetch"

	"github.com/tussle/tussle/ingest"
)

const (
	// fetchBytes is no limit on a message: a broker always returns the first batch whole.
	fetchBytes = 1 << 20
	fetchWait  = 2 * time.Second
	// portionBytes is small enough that records are still in the processor's cache when they are decoded.
	portionBytes = 128 << 10
	// maxThrottled is how long a quota may let nothing through before that counts as a failure.
	maxThrottled = 2 * time.Minute
	// maxHangUps allows for a pool in which several connections have expired.
	maxHangUps = 5
)

var errThrottled = errors.New("the broker has throttled every fetch for two minutes")

// Record is one message. Value is nil in a tombstone.
type Record struct {
	Offset     int64
	Key, Value []byte
	Headers    []kafka.Header
}

// Page is what one fetch returned. Its records stay in kafka-go's pooled buffers until they are taken.
type Page struct {
	// Position is the one after the page.
	Position
	// End is the partition's high watermark.
	End int64
	// Throttled is how long a quota held the page back.
	Throttled time.Duration
	records   []kafka.Record
}

// Read fetches from a position on. At the end of the partition it waits a moment for more.
func (c *Client) Read(ctx context.Context, from Partition, at Position) (*Page, error) {
	return c.read(ctx, from, at, fetchBytes, fetchWait)
}

func (c *Client) read(ctx context.Context, from Partition, at Position, size int32, wait time.Duration) (*Page, error) {
	page := &Page{Position: at}
	if err := c.fetch(ctx, page, from, size, wait); err != nil {
		return nil, c.Explain(fmt.Errorf("reading %s at offset %d: %w", from, at.Next, err))
	}
	return page, nil
}

func (c *Client) fetch(ctx context.Context, page *Page, from Partition, size int32, wait time.Duration) error {
	for hangUps := 0; page.Throttled < maxThrottled; {
		response, err := send[*fetch.Response](ctx, c, c.fetchPool, requestTimeout, &fetch.Request{
			ReplicaID: -1, SessionID: -1, SessionEpoch: -1,
			MinBytes: 1, MaxBytes: size, MaxWaitTime: int32(wait.Milliseconds()),
			Topics: []fetch.RequestTopic{{Topic: from.Topic, Partitions: []fetch.RequestPartition{{
				Partition: int32(from.ID), FetchOffset: page.Next, PartitionMaxBytes: size,
				CurrentLeaderEpoch: -1, LogStartOffset: -1,
			}}}},
		})
		switch {
		case hungUp(err) && hangUps < maxHangUps:
			// A SASL session has expired, perhaps during the wait for a quota. Retrying here keeps the reduced size.
			hangUps++
			continue
		case err != nil:
			return err
		case response.ErrorCode != 0:
			return codeError(response.ErrorCode)
		case len(response.Topics) > 0 && len(response.Topics[0].Partitions) > 0:
			return page.fill(&response.Topics[0].Partitions[0])
		}
		// In place of an answer that would exceed the quota, a broker sends no topics and a time to wait.
		// Asking for less keeps a large backlog from losing to the other partitions every time.
		throttle := max(time.Duration(response.ThrottleTimeMs)*time.Millisecond, 100*time.Millisecond)
		if !ingest.Pause(ctx, min(throttle, maxThrottled)) {
			return ctx.Err()
		}
		page.Throttled += throttle
		size = max(size/4, 1)
		hangUps = 0
	}
	return errThrottled
}

func (p *Page) fill(response *fetch.ResponsePartition) error {
	p.End = response.HighWatermark
	records := response.RecordSet.Records
	if response.ErrorCode != 0 || records == nil {
		return codeError(response.ErrorCode)
	}
	first := p.Next
	for {
		record, err := records.ReadRecord()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		// A broker returns whole batches, which may begin before the offset that was asked for.
		if record.Offset >= first {
			p.records = append(p.records, *record)
		}
	}
	if !p.Empty() {
		p.Position = after(&p.records[len(p.records)-1])
	}
	// Transaction markers and batches that compaction has emptied take up offsets but yield no
	// record. kafka-go hides where such a batch ends, so step through it.
	if stream, ok := records.(*protocol.RecordStream); ok && len(stream.Records) > 0 {
		p.Next = max(p.Next, first+1)
		if last, ok := stream.Records[len(stream.Records)-1].(interface{ Offset() int64 }); ok {
			p.Next = max(p.Next, last.Offset()+1)
		}
	}
	return nil
}

func after(record *kafka.Record) Position {
	return Position{Next: record.Offset + 1, Last: fingerprint(record)}
}

// Empty reports whether the page has no records left.
func (p *Page) Empty() bool { return len(p.records) == 0 }

// Each passes on the page's records a few at a time, with the position that follows them, and at
// least once. They are valid only during the call.
func (p *Page) Each(visit func(records []Record, next Position) error) error {
	b := buffers.Get().(*buffer)
	defer buffers.Put(b)
	for {
		b.records, b.text = b.records[:0], b.text[:0]
		var next Position
		for !p.Empty() && len(b.text) < portionBytes {
			record := &p.records[0]
			p.records = p.records[1:]
			next = after(record)
			key, keyErr := b.keep(record.Key)
			value, valueErr := b.keep(record.Value)
			if err := errors.Join(keyErr, valueErr); err != nil {
				return err
			}
			b.records = append(b.records, Record{record.Offset, key, value, record.Headers})
		}
		if p.Empty() {
			return visit(b.records, p.Position)
		}
		if err := visit(b.records, next); err != nil {
			return err
		}
	}
}

type buffer struct {
	records []Record
	text    []byte
}

var buffers = sync.Pool{New: func() any { return &buffer{text: make([]byte, 0, 2*portionBytes)} }}

// keep copies bytes out of kafka-go's buffers, and releases those.
func (b *buffer) keep(source kafka.Bytes) ([]byte, error) {
	if source == nil {
		return nil, nil
	}
	start, end := len(b.text), len(b.text)+source.Len()
	b.text = slices.Grow(b.text, end-start)[:end]
	_, err := io.ReadFull(source, b.text[start:end])
	return b.text[start:end:end], errors.Join(err, source.Close())
}
