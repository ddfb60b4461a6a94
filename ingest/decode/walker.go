package decode

import (
	"bytes"

	authnv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"github.com/tussle/tussle/ingest"
	"github.com/tussle/tussle/ingest/internal/scan"
	"github.com/tussle/tussle/ingest/internal/timestamp"
)

// Walker reads records, one at a time, on one goroutine. It keeps its buffers between them.
type Walker struct {
	decoder *Decoder
	visit   func(*ingest.Event)
	// cluster is for events whose envelope names none, and sender is where the text came from.
	cluster, sender string

	counts Counts
	run    clusterRun
	// origin is that of the latest event.
	origin ingest.Origin
	passes map[ingest.RequestClass]*classPasses
	// slots counts those in passes.
	slots int

	// members and scratch are stacks: a step of the walk appends, and truncates when it returns.
	members []member
	scratch []byte
	// These remember answers that many records share.
	parsed      map[string]clusterID
	claimed     map[string]ingest.Cluster
	origins     map[string]string
	verdicts    map[string]*verdict
	called      map[string]string
	gkeTails    map[string]clusterID
	users       map[string]authnv1.UserInfo
	addresses   map[string][]string
	statuses    map[string]*metav1.Status
	annotations map[string]map[string]string
	clients     map[string]*client
	rowLabels   map[string]*envelope

	// lookupKey is where the key to one of those is built.
	lookupKey [512]byte

	stamps timestamp.NativeParser
	// block is for reading messages.
	block Block

	record   *record
	delivery delivery
	// unpacked counts the bytes that the record's payloads have expanded to.
	unpacked int
	// lines counts the line ends in the record's first counted bytes.
	counted, lines int
}

// delivery is the event that is being delivered, and what it points to.
type delivery struct {
	ingest.Event
	ref               auditv1.ObjectReference
	request, response runtime.Unknown
}

// content is what a value turned out to hold.
type content uint8

const (
	nothingKnown content = iota
	otherLog
	// accounted means that the value's events and faults are in the tally.
	accounted
)

func (w *Walker) read(f framer, r *record, sizes scan.Sizes) {
	defer func() {
		// Without this, one bad record would crash a stream again at every restart.
		if recover() != nil {
			w.counts.Damaged++
			w.counts.Report(r.at, reasonPanic)
		}
	}()
	w.record = r
	w.counted, w.lines = 0, 0
	if r.isPlain && w.skip(r.text[:len(r.text)-1], bareQuoting, false, &noEnvelope) {
		return
	}
	w.unpacked = 0
	w.members, w.scratch = w.members[:0], w.scratch[:0]
	env := envelope{sizes: sizes}
	if r.fault != "" {
		w.reject(&env, r.fault)
		return
	}
	if r.isPlain && bytes.HasPrefix(r.text, nativeOpening) {
		w.settle(w.values(r.text[:len(r.text)-1], env), &env)
		return
	}
	for _, outer := range r.headers {
		w.absorb(outer, &env)
		env.wrapped = true
	}
	w.settle(f.read(w, r.text, env), &env)
}

// ReadBlock reads the records of a block, which came from sender.
func (w *Walker) ReadBlock(b *Block, sender string) {
	w.sender = sender
	for i := range b.records {
		w.read(b.framer, &b.records[i], b.sizes)
	}
}

// settle counts a record, or an element of a list, in which no event was found.
func (w *Walker) settle(found content, env *envelope) {
	switch {
	case found == accounted:
	case found == otherLog || env.wrapped:
		w.counts.OtherRecords++
	default:
		w.counts.Report(w.position(env), ReasonNotAudit)
	}
}

// reject reports an audit event that cannot be used.
func (w *Walker) reject(env *envelope, reason string) content {
	w.counts.Damaged++
	w.counts.Report(w.position(env), reason)
	return accounted
}

// locate notes where value begins, so that an element of a long document has a line of its own.
func (w *Walker) locate(value []byte, env *envelope) {
	if !env.isCopy() {
		env.offset = cap(w.record.text) - cap(value)
	}
}

func (w *Walker) position(env *envelope) ingest.Position {
	if env.offset < w.counted {
		w.counted, w.lines = 0, 0
	}
	w.lines += bytes.Count(w.record.text[w.counted:env.offset], newline)
	w.counted = env.offset
	return w.record.at.After(env.offset, w.lines)
}

// split pushes the members of the object at the start of b.
func (w *Walker) split(b []byte, sizes scan.Sizes) (members []member, end int, whole bool) {
	base := len(w.members)
	w.members, end, whole = appendMembers(w.members, b, sizes)
	return w.members[base:], end, whole
}

// unquote pushes the text of a JSON string.
func (w *Walker) unquote(value []byte) []byte {
	base := len(w.scratch)
	w.scratch = scan.AppendUnquoted(w.scratch, value)
	return w.scratch[base:]
}

// textOf is scan.Unquoted without an allocation.
func (w *Walker) textOf(value []byte) []byte {
	if scan.StartsWith(value, '"') && bytes.IndexByte(value, '\\') >= 0 {
		return w.unquote(value)
	}
	return scan.Unquoted(value)
}

// membersOf pushes the members of an object, which a table holds as a string of JSON text.
func (w *Walker) membersOf(value []byte) []member {
	text := bytes.TrimSpace(w.textOf(value))
	if !scan.StartsWith(text, '{') {
		return nil
	}
	members, _, _ := w.split(text, nil)
	return members
}

// stringNamed returns the text of a member that is a string, or nil.
func (w *Walker) stringNamed(members []member, key string) []byte {
	if value := valueNamed(members, key); scan.StartsWith(value, '"') {
		return w.textOf(value)
	}
	return nil
}

func remember[V any](cache map[string]V, key []byte, value V) {
	if len(cache) >= maxRemembered {
		clear(cache)
	}
	cache[string(key)] = value
}

// rememberShort is remember for keys of any length.
func rememberShort[V any](cache map[string]V, key []byte, value V) {
	const longest, most = 2048, 512
	if len(cache) == most {
		clear(cache)
	}
	if len(key) <= longest {
		cache[string(key)] = value
	}
}
