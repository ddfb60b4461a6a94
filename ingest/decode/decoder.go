// Package decode finds the audit events in text of any known form. It frames the text into records,
// and unwraps each record by one recursive walk that a table of keys steers.
package decode

import (
	"bytes"
	"cmp"
	"maps"
	"sync"

	authnv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tussle/tussle/ingest"
	"github.com/tussle/tussle/ingest/internal/unpack"
)

// Decoder holds what the walkers of one run share.
type Decoder struct {
	options      ingest.Options
	walkers      sync.Pool
	clusters     clusterNames
	clusterField []byte
	// parsesAll turns the fast paths off.
	parsesAll bool
}

// New returns a Decoder.
func New(options ingest.Options) *Decoder {
	options.Cluster = cmp.Or(options.Cluster, "default")
	d := &Decoder{options: options, clusters: clusterNames{scopes: map[string]string{}}}
	if options.ClusterField != "" {
		d.clusterField = []byte(options.ClusterField)
	}
	outermost, _, _ := bytes.Cut(d.clusterField, []byte("."))
	isInEvent := roleOf(outermost) >= roleAuditID
	d.parsesAll = isInEvent || options.Select == nil
	maps.Copy(d.clusters.scopes, options.Scopes)
	return d
}

// NewWalker returns a Walker that calls visit for each wanted event.
func (d *Decoder) NewWalker(visit func(*ingest.Event)) *Walker {
	return &Walker{
		decoder: d, visit: visit, cluster: d.options.Cluster, passes: map[ingest.RequestClass]*classPasses{},
		parsed: map[string]clusterID{}, claimed: map[string]ingest.Cluster{}, verdicts: map[string]*verdict{},
		called:   map[string]string{},
		gkeTails: map[string]clusterID{}, users: map[string]authnv1.UserInfo{}, addresses: map[string][]string{},
		origins: map[string]string{}, statuses: map[string]*metav1.Status{}, annotations: map[string]map[string]string{},
		clients: map[string]*client{}, rowLabels: map[string]*envelope{},
	}
}

// Decode reads one message in any known form: a Kafka message, an HTTP body or a run of whole lines.
// It calls visit for each event, in order, on the caller's goroutine. It is safe for concurrent use.
func (d *Decoder) Decode(m ingest.Message, visit func(*ingest.Event)) ingest.Tally {
	w, ok := d.walkers.Get().(*Walker)
	if !ok {
		w = d.NewWalker(nil)
	}
	w.visit = visit
	w.sender = m.Sender
	w.cluster = cmp.Or(m.Cluster, d.options.Cluster)
	if unpack.IsPacked(m.Data) {
		w.readPacked(m.Data, m.Position)
	} else {
		w.readPlain(m.Data, m.Position)
	}
	counts := w.Take()
	if counts.PartialAnswer {
		counts.Gaps = []ingest.Gap{{Source: m.Position.Source, Reason: ReasonPartialAnswer}}
	}
	w.MovePasses(&counts.Tally)

	// What the walker holds would keep the message alive.
	clear(w.members[:cap(w.members)])
	w.record = nil
	w.delivery = delivery{}
	w.visit = nil
	d.walkers.Put(w)
	return counts.Tally
}

func (w *Walker) readPlain(message []byte, at ingest.Position) {
	w.counts.Bytes = int64(len(message))
	f, refusal := framerFor(message)
	if f == nil {
		w.counts.Report(at, refusal)
		return
	}
	s := splitter{framer: f, at: at}
	w.block.sizes.Reset()
	var current record
	s.split(message, true, w.block.sizes, func(r record) {
		current = r
		w.read(f, &current, w.block.sizes)
	})
}

func (w *Walker) readPacked(message []byte, at ingest.Position) {
	text, err := unpack.Open(bytes.NewReader(message))
	if err != nil {
		w.counts.Report(at, unpack.Reason(err))
		return
	}
	reader := NewBlockReader(at)
	for !reader.Done {
		reader.Next(text, &w.block)
		if reader.Size > MaxExpansion {
			reader.Stop(&w.block, ReasonExpands)
		}
		w.ReadBlock(&w.block, w.sender)
	}
	if reader.Refusal != "" {
		w.counts.Report(at, reader.Refusal)
	}
	w.counts.Bytes = reader.Size
}

// Count tallies the events of a message, and decodes none of them.
func Count(m ingest.Message, clusterField string) ingest.Tally {
	skipAll := func(ingest.Request) bool { return false }
	return New(ingest.Options{ClusterField: clusterField, Select: skipAll}).Decode(m, nil)
}
