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
)

const (
	// fetchBytes is no limit on a message: a broker always returns the first batch whole.
	fetchBytes = 1 << 20
	fetchWait  = 2 * time.Second
	// portionBytes is small enough that records are still in the processor's cache when they are decoded.
	portionBytes = 128 << 10
)

// Record is one message. Value is nil in a tombstone.
type Record struct {
	Offset     int64
	Key, Value []byte
	Headers    []kafka.Header
}

// Page is what one fetch returned. Its records stay in kafka-go's pooled buffers until they are taken.
type Page struct {
	// Next is the offset to fetch next, and End the partition's high watermark.
	Next, End int64
	records   []kafka.Record
}

// Read fetches from an offset on. At the end of the partition it waits a moment for more.
func (c *Client) Read(ctx context.Context, from Partition, offset int64) (*Page, error) {
	page := &Page{Next: offset}
	response, err := c.Fetch(ctx, &kafka.FetchRequest{
		Topic: from.Topic, Partition: from.ID, Offset: offset,
		MinBytes: 1, MaxBytes: fetchBytes, MaxWait: fetchWait,
	})
	if err == nil {
		err = response.Error
	}
	if err == nil {
		page.End, err = response.HighWatermark, page.fill(response.Records)
	}
	if err != nil {
		return nil, c.Explain(fmt.Errorf("reading %s at offset %d: %w", from, offset, err))
	}
	return page, nil
}

func (p *Page) fill(records kafka.RecordReader) error {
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
			p.records, p.Next = append(p.records, *record), record.Offset+1
		}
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

// Each passes on the page's records a few at a time, with the offset that follows them, and at
// least once. They are valid only during the call.
func (p *Page) Each(visit func(records []Record, next int64) error) error {
	b := buffers.Get().(*buffer)
	defer buffers.Put(b)
	for {
		for b.records, b.text = b.records[:0], b.text[:0]; len(p.records) > 0 && len(b.text) < portionBytes; p.records = p.records[1:] {
			record := &p.records[0]
			key, keyErr := b.keep(record.Key)
			value, valueErr := b.keep(record.Value)
			if err := errors.Join(keyErr, valueErr); err != nil {
				return err
			}
			b.records = append(b.records, Record{record.Offset, key, value, record.Headers})
		}
		if len(p.records) == 0 {
			return visit(b.records, p.Next)
		}
		if err := visit(b.records, p.records[0].Offset); err != nil {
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

// Bounds returns the offset of a partition's oldest message, and the one that its next will get.
func (c *Client) Bounds(ctx context.Context, of Partition) (first, end int64, err error) {
	response, err := c.ListOffsets(ctx, &kafka.ListOffsetsRequest{
		Topics: map[string][]kafka.OffsetRequest{of.Topic: {kafka.FirstOffsetOf(of.ID), kafka.LastOffsetOf(of.ID)}},
	})
	if err == nil {
		// The answer has an entry for each partition in the request.
		offsets := response.Topics[of.Topic][0]
		first, end, err = offsets.FirstOffset, offsets.LastOffset, offsets.Error
	}
	if err != nil {
		return 0, 0, c.Explain(fmt.Errorf("listing the offsets of %s: %w", of, err))
	}
	return first, end, nil
}
