package historydb

import (
	"fmt"
	"maps"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"github.com/tussle/tussle/detect"
	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/history"
	"github.com/tussle/tussle/internal/store"
)

// batch is what waits for the database. It is stored with the state, so its JSON is a stored format.
// To store it a second time changes nothing.
type batch struct {
	Format  int                 `json:"format"`
	Objects map[ID]*objectBatch `json:"objects,omitempty"`
	Updates []notedUpdate       `json:"updates,omitempty"`
	Lifted  []Decided           `json:"lifted,omitempty"`
	Gaps    []clusterGap        `json:"gaps,omitempty"`

	// size is roughly that of the JSON.
	size int
}

type objectBatch struct {
	Cluster   string         `json:"cluster"`
	Object    finding.Object `json:"object"`
	Rows      []queuedRow    `json:"rows"`
	Effects   map[ID]*Effect `json:"effects"`
	Manifests map[ID]string  `json:"manifests,omitempty"`

	effectIDs   map[*history.Effect]ID
	manifestIDs map[string]ID
}

type queuedRow struct {
	Row
	// Revises says that the row replaces one with its key. Any other gives way to that, which may know more.
	Revises bool `json:"revises,omitempty"`
}

// notedUpdate is a transition, with the time at which tussle saw it by its own clock.
type notedUpdate struct {
	Transition finding.Transition `json:"transition"`
	Finding    finding.Finding    `json:"finding"`
	Noted      time.Time          `json:"noted"`
}

// clusterGap is a gap that may still grow. Noted, which is when it began by tussle's clock, identifies it.
type clusterGap struct {
	Gap
	Cluster string    `json:"cluster"`
	Noted   time.Time `json:"noted"`
}

func (g *clusterGap) add(row queuedRow) {
	g.From = fact.Earlier(g.From, row.At)
	g.To = fact.Later(g.To, row.At)
	if !row.Revises {
		g.Lost++
	}
}

func newBatch() *batch { return &batch{Format: format, Objects: map[ID]*objectBatch{}} }

func (b *batch) isEmpty() bool { return len(b.Objects)+len(b.Updates)+len(b.Lifted)+len(b.Gaps) == 0 }

func (b *batch) object(cluster string, o finding.Object) *objectBatch {
	id := objectID(cluster, o)
	if b.Objects[id] == nil {
		b.Objects[id] = &objectBatch{
			Cluster: cluster, Object: o, Effects: map[ID]*Effect{}, Manifests: map[ID]string{},
			effectIDs: map[*history.Effect]ID{}, manifestIDs: map[string]ID{},
		}
	}
	return b.Objects[id]
}

const rowSize, findingSize = 150, 4000

func (b *batch) addWrite(o *objectBatch, r history.Record) {
	row := newRow(r.Time, r.Key)
	row.AuditID = r.AuditID
	row.Delay = r.Delay
	row.Effect = b.effectID(o, r.Effect)
	row.Revealed = b.effectID(o, r.Revealed)
	if row.Manifest = o.manifestIDs[r.Body]; row.Manifest == 0 && r.Body != "" {
		row.Manifest = idOf([]byte(r.Body))
		o.manifestIDs[r.Body] = row.Manifest
		o.Manifests[row.Manifest] = r.Body
		b.size += len(r.Body)
	}
	o.Rows = append(o.Rows, queuedRow{row, r.Revises})
	b.size += rowSize
}

func (b *batch) addCall(o *objectBatch, c detect.Call) {
	row := newRow(c.Time, c.Key)
	row.Effect = b.addEffect(o, storedCall(c))
	o.Rows = append(o.Rows, queuedRow{Row: row})
}

func (b *batch) effectID(o *objectBatch, e *history.Effect) ID {
	if e != nil && o.effectIDs[e] == 0 {
		o.effectIDs[e] = b.addEffect(o, storedEffect(e))
	}
	return o.effectIDs[e]
}

func (b *batch) addEffect(o *objectBatch, e *Effect) ID {
	encoded, _ := json.Marshal(e) // It has only text and numbers.
	id := idOf(encoded)
	o.Effects[id] = e
	b.size += len(encoded)
	return id
}

// merge adds a later batch.
func (b *batch) merge(later *batch) {
	for _, theirs := range later.Objects {
		own := b.object(theirs.Cluster, theirs.Object)
		own.Rows = append(own.Rows, theirs.Rows...)
		maps.Copy(own.Effects, theirs.Effects)
		maps.Copy(own.Manifests, theirs.Manifests)
	}
	b.Updates = append(b.Updates, later.Updates...)
	b.Lifted = append(b.Lifted, later.Lifted...)
	b.Gaps = append(b.Gaps, later.Gaps...)
	b.size += later.size
}

func (b *batch) encode() ([]byte, error) {
	encoded, err := json.Marshal(b)
	return store.Compress(encoded), err
}

func decodeBatch(packed []byte) (*batch, error) {
	encoded, err := store.Decompress(packed)
	if err != nil {
		return nil, err
	}
	b := &batch{size: len(encoded)}
	if err := json.Unmarshal(encoded, b); err != nil {
		return nil, err
	}
	if b.Format > format {
		return nil, fmt.Errorf("it has format %d, from a newer tussle", b.Format)
	}
	return b, nil
}
