package pipeline

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/tussle/tussle/detect"
	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/ingest"
	"github.com/tussle/tussle/ingest/decode"
)

const (
	// maxName is twice the longest name that Kubernetes gives anything.
	maxName = 512
	// maxJoined is the size past which a message is not worth copying.
	maxJoined = 128 << 10
)

// Tick is a moment in a cluster's log, with the fact found there if there is one.
type Tick struct {
	At   time.Time
	Fact *fact.Packed
	// Source is the file or partition where it was read, and Sender the file, Kafka key or address that it came from.
	Cluster, Source, Sender string
	// IsPass marks a fact that only tells of requests that passed, and is small.
	IsPass bool
}

// ByTime orders ticks.
func ByTime(a, b Tick) int { return a.At.Compare(b.At) }

// Digester reduces events to facts. It is safe for concurrent use.
type Digester struct {
	facts *fact.Digester
	// options has a reader decode only the events that the rules select.
	options ingest.Options
	decoder *decode.Decoder
}

// NewDigester returns a Digester for the events that the rules judge.
func NewDigester(rules detect.Rules, options ingest.Options) *Digester {
	facts := detect.NewDigester(rules)
	options.Select = func(r ingest.Request) bool { return facts.Selects(fact.Header(r)) }
	return &Digester{facts: facts, options: options, decoder: decode.New(options)}
}

func (d *Digester) event(event *ingest.Event) []*fact.Packed {
	return d.facts.Digest(&event.Event, fact.Origin(event.Origin))
}

// passes returns the facts for the requests that passed within some slots of time.
func passes(class ingest.RequestClass, slots []ingest.PassSlot) (facts []*fact.Packed) {
	passed := fact.Header{
		Verb: class.Verb, Group: class.Group, Resource: class.Resource, Subresource: class.Subresource,
		Namespace: class.Namespace,
	}.Class()
	for _, slot := range slots {
		pass := fact.Pass{Class: passed, Marks: slot.Marks, Origins: slot.Origins, Called: class.Called}
		facts = append(facts, pass.Between(time.UnixMicro(slot.First), time.UnixMicro(slot.Last))...)
	}
	return facts
}

// Messages digests a stream's batch. It decodes the messages of each cluster and sender as one where it can,
// which costs far less for small ones.
func (d *Digester) Messages(messages []ingest.Message) (ticks []Tick, total ingest.Tally) {
	bySender := func(a, b ingest.Message) int {
		return cmp.Or(strings.Compare(a.Cluster, b.Cluster), strings.Compare(a.Sender, b.Sender))
	}
	if !slices.IsSortedFunc(messages, bySender) {
		messages = slices.SortedStableFunc(slices.Values(messages), bySender)
	}
	for len(messages) > 0 {
		n := 1
		for n < len(messages) && bySender(messages[n], messages[0]) == 0 {
			n++
		}
		if joined, tally, ok := d.appendJoined(ticks, messages[:n]); ok {
			ticks = joined
			total.Add(tally)
		} else {
			for _, message := range messages[:n] {
				ticks, tally = d.appendMessage(ticks, message)
				total.Add(tally)
			}
		}
		messages = messages[n:]
	}
	return ticks, total
}

var joinBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// appendJoined declines unless every message is sound and their times are close together, since
// joining loses the place of a problem and most times.
func (d *Digester) appendJoined(ticks []Tick, messages []ingest.Message) (_ []Tick, tally ingest.Tally, ok bool) {
	cannotJoin := func(m ingest.Message) bool { return len(m.Data) > maxJoined || !bytes.HasPrefix(m.Data, []byte(`{"`)) }
	if len(messages) < 2 || slices.ContainsFunc(messages, cannotJoin) {
		return nil, tally, false
	}
	lines := joinBuffers.Get().(*bytes.Buffer)
	defer joinBuffers.Put(lines)
	lines.Reset()
	for _, message := range messages {
		lines.Write(message.Data)
		lines.WriteByte('\n')
	}
	joined := ingest.Message{Data: lines.Bytes(), Cluster: messages[0].Cluster, Sender: messages[0].Sender}
	ticks, tally = d.appendMessage(ticks, joined)
	ok = tally.Unreadable == 0 && tally.Cut == 0 && tally.Events+tally.OtherRecords >= int64(len(messages))
	for _, span := range tally.Spans {
		ok = ok && span.Last.Sub(span.First) <= maxStep
	}
	return ticks, tally, ok
}

// appendMessage adds a message's facts and passes, and its first and latest times so that skipped events move the
// clock. The tally that it returns has no passes.
func (d *Digester) appendMessage(ticks []Tick, message ingest.Message) ([]Tick, ingest.Tally) {
	message.Cluster = Storable(message.Cluster)
	message.Sender = Storable(message.Sender)
	start := len(ticks)
	tally := d.decoder.Decode(message, func(event *ingest.Event) {
		for _, f := range d.event(event) {
			ticks = append(ticks, Tick{At: f.When(), Fact: f, Cluster: event.Cluster, Sender: message.Sender})
		}
	})
	for class, slots := range tally.Passed {
		for _, f := range passes(class, slots) {
			ticks = append(ticks, Tick{At: f.When(), Fact: f, Cluster: class.Cluster, Sender: message.Sender, IsPass: true})
		}
	}
	tally.Passed = nil
	for cluster, span := range tally.Spans {
		ticks = append(ticks, Tick{At: span.First, Cluster: cluster, Sender: message.Sender})
		for _, at := range tally.Latest[cluster] {
			if at.After(span.First) {
				ticks = append(ticks, Tick{At: at, Cluster: cluster, Sender: message.Sender})
			}
		}
	}
	slices.SortStableFunc(ticks[start:], ByTime)
	return ticks, tally
}

// Storable makes a name of what may be any bytes, such as a message key.
func Storable(name string) string {
	if len(name) <= maxName && utf8.ValidString(name) {
		return name
	}
	return strings.ToValidUTF8(name[:min(len(name), maxName)], "\uFFFD")
}
