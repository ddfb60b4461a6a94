package ingest

import (
	"bytes"
	"cmp"
	"io"
	"maps"
	"sync"
)

// Options configures Read and NewDecoder. The zero value delivers every event.
type Options struct {
	// Needles lets events that hold none of these strings be counted without being decoded or
	// delivered. A few such events may be delivered all the same. A needle is ASCII, with no quotes
	// or slashes. If Needles is nil, every event is delivered.
	Needles []string
	// Cluster names the cluster where the input names none. If it is empty too, the name is "default".
	Cluster string
	// Scopes is the Tally.Scopes of an earlier run. With it, clusters that share a short name keep
	// the names that they had then.
	Scopes map[string]string
	// Stdin is what Read reads for the path "-". If it is nil, that is os.Stdin.
	Stdin io.Reader
	// Progress, if set, is called by Read, one call at a time, with the bytes read and the bytes to
	// read, as they are on disk. The total is 0 if it is not known.
	Progress func(done, total int64)
}

// Decoder reads audit events from messages. It is safe for concurrent use.
type Decoder struct {
	cluster string
	// wanted finds the needles, and unskippable finds signs of damage too.
	wanted, unskippable *needleSet
	clusters            clusterNames
	walkers             sync.Pool
}

// NewDecoder returns a Decoder. It does not use Stdin and Progress.
func NewDecoder(options Options) *Decoder {
	d := &Decoder{
		cluster:     cmp.Or(options.Cluster, "default"),
		wanted:      newNeedleSet(options.Needles),
		unskippable: newNeedleSet(withDamage(options.Needles)),
		clusters:    clusterNames{scopes: map[string]string{}},
	}
	maps.Copy(d.clusters.scopes, options.Scopes)
	return d
}

func (d *Decoder) newWalker() *walker {
	return &walker{decoder: d, cluster: d.cluster, named: map[string]clusterName{}}
}

// Decode reads one message in any form that Read knows: a Kafka message, an HTTP body or a run of
// whole lines. It calls visit for each event, in order, on the caller's goroutine.
//
// cluster, unless it is empty, takes the place of Options.Cluster. at is where the message begins.
// If it has a Line, each event's position counts on from there; otherwise all have the position at.
func (d *Decoder) Decode(message []byte, cluster string, at Position, visit func(*Event)) Tally {
	w, ok := d.walkers.Get().(*walker)
	if !ok {
		w = d.newWalker()
	}
	w.cluster, w.visit = cmp.Or(cluster, d.cluster), visit
	if isPacked(message) {
		w.readPacked(message, at)
	} else {
		w.readPlain(message, at)
	}
	tally, _ := w.takeTally()
	// What the walker holds would keep the message alive.
	clear(w.members[:cap(w.members)])
	w.record, w.visit = record{}, nil
	d.walkers.Put(w)
	return tally
}

func (w *walker) readPlain(message []byte, at Position) {
	w.tally.Bytes = int64(len(message))
	f, refusal := framerFor(message)
	if f == nil {
		w.tally.report(at, refusal)
		return
	}
	s := splitter{framer: f, at: at}
	w.block.sizes.reset()
	s.split(message, true, w.block.sizes, func(r record) { w.read(f, r, w.block.sizes) })
}

func (w *walker) readPacked(message []byte, at Position) {
	text, err := unpack(bytes.NewReader(message))
	if err != nil {
		w.tally.report(at, readFault(err))
		return
	}
	defer text.close()
	reader := blockReader{text: text, splitter: splitter{at: at}}
	for !reader.done {
		if reader.next(&w.block); reader.size > maxExpansion {
			reader.stop(&w.block, reasonExpands)
		}
		w.readBlock(reader.framer)
	}
	if w.tally.Bytes = reader.size; reader.refusal != "" {
		w.tally.report(at, reader.refusal)
	}
}
