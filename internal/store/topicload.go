package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tussle/tussle/internal/broker"
)

// ErrUnusable marks state in a topic that trying again will not make readable.
var ErrUnusable = errors.New("the state was left as it is; to start afresh, use another consumer group")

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
	next, end, err := t.client.Bounds(ctx, t.home)
	found := chunks{}
	for err == nil && next < end {
		next, _, err = found.read(ctx, t.client, t.home, next, t.prefix)
	}
	return found, err
}

// read applies one page of records whose keys have a prefix.
func (c chunks) read(ctx context.Context, client *broker.Client, from broker.Partition, offset int64, prefix string) (next, end int64, err error) {
	page, err := client.Read(ctx, from, offset)
	if err != nil {
		return 0, 0, err
	}
	return page.Next, page.End, page.Each(func(records []broker.Record, _ int64) error {
		for _, record := range records {
			if key := string(record.Key); len(record.Value) == 0 {
				delete(c, key)
			} else if strings.HasPrefix(key, prefix) {
				c[key] = slices.Clone(record.Value)
			}
		}
		return nil
	})
}

func (c chunks) value(b blob) ([]byte, error) {
	var packed []byte
	for _, key := range b.keys() {
		if c[key] == nil {
			return nil, fmt.Errorf("record %s is missing, as happens unless cleanup.policy is compact alone: %w", key, ErrUnusable)
		}
		packed = append(packed, c[key]...)
	}
	value, err := decompress(packed)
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
	found, home := chunks{}, broker.Partition{Topic: n.Topic, ID: n.Partition}
	for next, end := n.Offset, n.Offset+1; len(found) < n.Manifest.Chunks && next < end; {
		if next, end, err = found.read(ctx, client, home, next, n.Manifest.ID+"/"); err != nil {
			return nil, err
		}
	}
	m, err := found.manifest(n.Manifest)
	written := make(map[string]time.Time, len(m))
	for name, b := range m {
		written[name] = time.Unix(b.Written, 0)
	}
	return written, err
}
