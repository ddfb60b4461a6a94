package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/tussle/tussle/internal/broker"
)

// ErrUnusable marks state in a topic that trying again will not make readable.
var ErrUnusable = errors.New("the state was left as it is; to start afresh, use another consumer group")

// These options are valid, and there is no stream that could fail.
var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithZeroFrames(true))
		return encoder
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(1<<30))
		return decoder
	})
)

func compress(value []byte) []byte { return compressor().EncodeAll(value, nil) }

// parseNote returns nil for an offset that was committed without state, or reset by hand.
func parseNote(text string) (*note, error) {
	var n note
	if !strings.HasPrefix(text, `{"tussle":`) {
		return nil, nil
	}
	err := json.Unmarshal([]byte(text), &n)
	if n.Format > format {
		return nil, fmt.Errorf("it %w: %w", newerError(n.Format), ErrUnusable)
	} else if err != nil {
		return nil, fmt.Errorf("the committed note is damaged (%w): %w", err, ErrUnusable)
	}
	return &n, nil
}

func (t *Topic) load(ctx context.Context, text string) (Entries, error) {
	n, err := parseNote(text)
	if err != nil {
		return nil, err
	}
	if n != nil && n.Topic != t.home.Topic {
		return nil, fmt.Errorf("the group keeps its state in topic %q: %w", n.Topic, ErrUnusable)
	} else if n != nil {
		t.home.ID = n.Partition
	}
	// Reading everything also finds what members wrote before they crashed or were fenced off.
	found, err := t.scan(ctx)
	if err != nil {
		return nil, err
	}
	entries := Entries{}
	if n != nil {
		if t.current, err = found.manifest(n.Manifest); err != nil {
			return nil, err
		}
	}
	for name, b := range t.current {
		if entries[name], err = found.value(b); err != nil {
			return nil, err
		}
		for _, key := range b.keys() {
			delete(found, key)
		}
	}
	t.superseded = slices.Collect(maps.Keys(found))
	return entries, nil
}

// chunks holds records by key.
type chunks map[string][]byte

func (t *Topic) scan(ctx context.Context) (chunks, error) {
	first, end, err := t.client.Bounds(ctx, t.home)
	found, page := chunks{}, broker.Page{Next: first}
	for err == nil && page.Next < end {
		err = t.client.Read(ctx, t.home, page.Next, &page)
		found.add(t.prefix, page.Records)
	}
	return found, err
}

func (c chunks) add(prefix string, records []broker.Record) {
	for _, record := range records {
		if key := string(record.Key); len(record.Value) == 0 {
			delete(c, key)
		} else if strings.HasPrefix(key, prefix) {
			c[key] = slices.Clone(record.Value)
		}
	}
}

func (c chunks) value(b blob) ([]byte, error) {
	var packed []byte
	for _, key := range b.keys() {
		if c[key] == nil {
			return nil, fmt.Errorf("record %s is missing, as happens unless cleanup.policy is compact alone: %w", key, ErrUnusable)
		}
		packed = append(packed, c[key]...)
	}
	value, err := decompressor().DecodeAll(packed, []byte{})
	if err != nil {
		return nil, fmt.Errorf("record %s is damaged (%w): %w", b.ID, err, ErrUnusable)
	}
	return value, nil
}

func (c chunks) manifest(b blob) (manifest, error) {
	listing, err := c.value(b)
	if err != nil {
		return nil, err
	}
	m := manifest{}
	if err := json.Unmarshal(listing, &m); err != nil {
		return nil, fmt.Errorf("record %s is damaged (%w): %w", b.ID, err, ErrUnusable)
	}
	return m, nil
}

// List returns when each entry of a snapshot was last written. Any member may call it on any
// partition's note. It fails if the snapshot has been replaced and compacted away meanwhile.
func List(ctx context.Context, client *broker.Client, committedNote string) (map[string]time.Time, error) {
	n, err := parseNote(committedNote)
	if n == nil {
		return nil, err
	}
	found, page := chunks{}, broker.Page{Next: n.Offset, End: n.Offset + 1}
	for len(found) < n.Manifest.Chunks && page.Next < page.End {
		if err := client.Read(ctx, broker.Partition{Topic: n.Topic, ID: n.Partition}, page.Next, &page); err != nil {
			return nil, err
		}
		found.add(n.Manifest.ID+"/", page.Records)
	}
	m, err := found.manifest(n.Manifest)
	written := make(map[string]time.Time, len(m))
	for name, b := range m {
		written[name] = time.Unix(b.Written, 0)
	}
	return written, err
}
