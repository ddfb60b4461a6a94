package broker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
)

const (
	// fetchBytes is no limit on a message: a broker always returns the first batch whole.
	fetchBytes = 1 << 20
	fetchWait  = 2 * time.Second
)

// Record is one message. Value is nil in a tombstone.
type Record struct {
	Offset     int64
	Key, Value []byte
	Headers    []kafka.Header
}

// Page is what one fetch returned. Reading into it again reuses its memory.
type Page struct {
	Records []Record
	// Next is the offset to fetch next, and End the partition's high watermark.
	Next, End int64
	text      []byte
}

// Read fills the page from an offset on. At the end of the partition it waits a moment for more.
func (c *Client) Read(ctx context.Context, from Partition, offset int64, page *Page) error {
	response, err := c.Fetch(ctx, &kafka.FetchRequest{
		Topic: from.Topic, Partition: from.ID, Offset: offset,
		MinBytes: 1, MaxBytes: fetchBytes, MaxWait: fetchWait,
	})
	if err == nil {
		err = response.Error
	}
	if err == nil {
		*page = Page{Records: page.Records[:0], Next: offset, End: response.HighWatermark, text: page.text[:0]}
		err = page.fill(response.Records)
	}
	if err != nil {
		return c.Explain(fmt.Errorf("reading %s at offset %d: %w", from, offset, err))
	}
	return nil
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
		key, keyErr := p.keep(record.Key)
		value, valueErr := p.keep(record.Value)
		if err := errors.Join(keyErr, valueErr); err != nil {
			return err
		}
		// A broker returns whole batches, which may begin before the offset that was asked for.
		if record.Offset >= first {
			p.Records = append(p.Records, Record{record.Offset, key, value, record.Headers})
			p.Next = record.Offset + 1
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

// keep copies bytes out of kafka-go's pooled buffers, and releases those.
func (p *Page) keep(source kafka.Bytes) ([]byte, error) {
	if source == nil {
		return nil, nil
	}
	start, end := len(p.text), len(p.text)+source.Len()
	p.text = slices.Grow(p.text, end-start)[:end]
	_, err := io.ReadFull(source, p.text[start:end])
	return p.text[start:end:end], errors.Join(err, source.Close())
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
