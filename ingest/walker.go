package ingest

import (
	"bytes"
	"time"
)

// walker reads records, one at a time, on one goroutine. It keeps its buffers between them.
type walker struct {
	decoder *Decoder
	visit   func(*Event)
	// cluster is for events whose envelope names none.
	cluster string

	tally Tally
	// span is the time of the latest events of one cluster, not yet in the tally.
	span   Span
	spanOf clusterName
	// damaged counts those unreadable records that were audit events, or should have held some.
	damaged int64

	// members and scratch are stacks: a step of the walk appends, and truncates when it returns.
	members []member
	scratch []byte
	// named remembers what the envelopes' words for a cluster resolved to.
	named map[string]clusterName

	stamps stampParser
	// block is for reading files and compressed messages.
	block block

	record record
	// unpacked counts the bytes that the record's payloads have expanded to.
	unpacked int
	// lines counts the line ends in the record's first counted bytes.
	counted, lines int
}

// envelope is what the wrappers around a value have said so far.
type envelope struct {
	// time is parsed only if the event has none of its own.
	time    []byte
	cluster clusterName
	columns []member
	// offset is where in the record the value, or the string that it came from, begins.
	offset int
	depth  int
	// wrapped is set inside something that carries logs, where other logs are to be expected.
	wrapped bool
	// sizes belongs to the record's buffer. It is nil once the text is a copy.
	sizes valueSizes
}

func (e *envelope) isCopy() bool { return e.sizes == nil }

// content is what a value turned out to hold.
type content uint8

const (
	nothingKnown content = iota
	otherLog
	// accounted means that the value's events and faults are in the tally.
	accounted
)

func (w *walker) read(f framer, r record, sizes valueSizes) {
	w.record, w.unpacked, w.counted, w.lines = r, 0, 0, 0
	w.members, w.scratch = w.members[:0], w.scratch[:0]
	env := envelope{sizes: sizes}
	if r.fault != "" {
		w.reject(&env, r.fault)
		return
	}
	for _, outer := range r.headers {
		w.absorb(outer, &env)
		env.wrapped = true
	}
	w.settle(f.read(w, r.text, env), &env)
}

func (w *walker) readBlock(f framer) {
	for _, r := range w.block.records {
		w.read(f, r, w.block.sizes)
	}
}

// settle counts a record, or an element of a list, in which no event was found.
func (w *walker) settle(found content, env *envelope) {
	switch {
	case found == accounted:
	case found == otherLog || env.wrapped:
		w.tally.OtherRecords++
	default:
		w.tally.report(w.position(env), reasonNotAudit)
	}
}

// reject reports an audit event that cannot be used.
func (w *walker) reject(env *envelope, reason string) content {
	w.damaged++
	w.tally.report(w.position(env), reason)
	return accounted
}

// count records an event, and returns the name of its cluster.
func (w *walker) count(env *envelope, at time.Time) string {
	cluster := env.cluster
	if cluster.name == "" {
		cluster.name = w.cluster
	}
	switch w.tally.Events++; {
	case cluster != w.spanOf:
		w.closeSpan()
		w.span, w.spanOf = Span{First: at, Last: at}, cluster
	case at.After(w.span.Last):
		w.span.Last = at
	case at.Before(w.span.First):
		w.span.First = at
	}
	return cluster.name
}

func (w *walker) closeSpan() {
	if w.spanOf.name != "" {
		w.tally.cover(w.spanOf, w.span)
	}
	w.spanOf = clusterName{}
}

func (w *walker) deliver(event *Event, env *envelope) content {
	event.Kind = "Event"
	if event.APIVersion == "" {
		event.APIVersion = "audit.k8s.io/v1"
	}
	if event.RequestReceivedTimestamp.IsZero() {
		event.RequestReceivedTimestamp = event.StageTimestamp
	}
	event.Cluster, event.Position = w.count(env, event.StageTimestamp.Time), w.position(env)
	w.visit(event)
	return accounted
}

// locate notes where value begins, so that an element of a long document has a line of its own.
func (w *walker) locate(value []byte, env *envelope) {
	if !env.isCopy() {
		env.offset = cap(w.record.text) - cap(value)
	}
}

func (w *walker) position(env *envelope) Position {
	if env.offset < w.counted {
		w.counted, w.lines = 0, 0
	}
	w.lines += bytes.Count(w.record.text[w.counted:env.offset], newline)
	w.counted = env.offset
	return w.record.at.after(env.offset, w.lines)
}

// split pushes the members of the object at the start of b.
func (w *walker) split(b []byte, sizes valueSizes) (members []member, end int, whole bool) {
	base := len(w.members)
	w.members, end, whole = appendMembers(w.members, b, sizes)
	return w.members[base:], end, whole
}

// unquote pushes the text of a JSON string.
func (w *walker) unquote(value []byte) []byte {
	base := len(w.scratch)
	w.scratch = appendUnquoted(w.scratch, value)
	return w.scratch[base:]
}

// takeTally returns what was counted since the last call.
func (w *walker) takeTally() (tally Tally, damaged int64) {
	w.closeSpan()
	tally, damaged = w.tally, w.damaged
	w.tally, w.damaged = Tally{}, 0
	return tally, damaged
}
