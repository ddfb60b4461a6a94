package history

import (
	"slices"
	"sort"
	"time"

	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/object"
)

const (
	// maxLog bounds the writes remembered for one object, and so how late a write may arrive.
	// While writes are missing, an apiserver's stream may be minutes behind, and maxLagLog holds.
	maxLog, maxLagLog = 1024, 4096
	// maxOldEntries bounds those of them that are older than any rule's window.
	maxOldEntries = 32
)

// History is what is remembered of one object.
type History struct {
	Object finding.Object
	Schema *object.Schema
	Log    []*Entry
	// Seed is the object as a file gave it. It stands until the first successful write, whose "before" it is.
	Seed *object.State

	// before is what the writes that have left the log came to, and forgottenUntil the time of the newest of them.
	before         baseline
	forgottenUntil time.Time
	notes          notes
	resource       *resource

	// The rest follows from the log, and is worked out again when a write arrives late.
	Owners     Owners
	classifier classifier
	// classified is how many entries the classifier and the owners cover.
	classified int
	// lastBatch is the batch that the log's last entry came in.
	lastBatch int
	// completed is the time of the write that last gained a body.
	completed time.Time
	// missedLate says that a write came too late to be placed, since the log was last short.
	missedLate bool
	// unrecorded is the first entry that may differ from its Record, and usedSeed a seed that has none yet.
	unrecorded int
	usedSeed   *fact.Fact
}

// Placement says what became of a write that was offered to a history.
type Placement int

// A write is InOrder where it is the newest, and TooLate where it belongs before the log begins.
const (
	InOrder Placement = iota
	Late
	Duplicate
	// Completed is a second copy of a write, with the body that a watch has since shown.
	Completed
	TooLate
)

// insert places a write. Those of one batch come arranged, so once one is last, the rest follow it.
func (h *History) insert(f *fact.Fact, batch int) Placement {
	at := len(h.Log)
	if h.lastBatch != batch {
		if !f.At.After(h.forgottenUntil) {
			h.missedLate = true
			return TooLate
		}
		at = h.placeOf(f)
	}
	if i := h.indexOf(f, at); i >= 0 {
		return h.complete(i, f)
	}
	h.Log = slices.Insert(h.Log, at, &Entry{Fact: f})
	if at == len(h.Log)-1 {
		h.lastBatch = batch
		return InOrder
	}
	if at < h.classified {
		h.rewind()
	}
	return Late
}

func (h *History) placeOf(f *fact.Fact) int {
	at := len(h.Log)
	for at > 0 && precedes(f, h.Log[at-1].Fact) {
		at--
	}
	// The search above stops at a write without a version, so look a little further back for later versions.
	const reach = 8
	for i := at - 1; i >= 0 && f.Write.Version != 0 && at-i < reach; i-- {
		if other := h.Log[i]; other.Write.Version != 0 {
			if !precedes(f, other.Fact) {
				break
			}
			at = i
		}
	}
	return at
}

// indexOf looks for another copy of a fact around the place where it belongs.
func (h *History) indexOf(f *fact.Fact, place int) int {
	// Versions move a write by a few places at most, unless clocks are far apart.
	const reach = 64
	from := max(0, place-reach)
	for i, e := range h.Log[from:min(len(h.Log), place+reach)] {
		if e.Key == f.Key {
			return from + i
		}
	}
	return -1
}

func (h *History) complete(i int, f *fact.Fact) Placement {
	if f.Write.Watch == nil || f.Watched || h.Log[i].Write.Version != 0 {
		return Duplicate
	}
	h.Log[i].Fact = f
	h.Log[i].recorded = verdict{gainedBody: true}
	h.completed = f.At
	h.rewind()
	return Completed
}

func (h *History) rewind() {
	h.classifier = classifier{baseline: h.before}
	h.Owners = Owners{settings: h.Owners.settings}
	h.classified = 0
	h.unrecorded = 0
}

// Step is an entry that has just been classified, for the first time or in a replay.
type Step struct {
	*Entry
	History *History
	Index   int
	// Before is the latest state that was seen before the write, or nil.
	Before *object.State
	// IsNew is unset in a replay.
	IsNew bool
	// ProvenNoOps counts the earlier writes that this one proves to have changed nothing.
	ProvenNoOps int
	// ProvenChange is the PUT just before this one, if this one's base proves it to have changed the object.
	ProvenChange *Entry
	// Taken has the fields that this write took over from another writer or replica.
	Taken []*FieldOwners
	// MayAlterState says that the object may now stand differently, or be known for the first time.
	MayAlterState bool
}

// After returns the state that the write left. It is nil after a deletion, and where no body shows it.
func (s *Step) After() *object.State {
	if s.Write.Deletes() {
		return nil
	}
	return s.Write.Result
}

// Since returns the entries up to this one that are no older than the given time.
func (s *Step) Since(start time.Time) []*Entry { return s.History.since(start, s.Index) }

// Within returns the entries of the period that ends with this one.
func (s *Step) Within(period time.Duration) []*Entry { return s.Since(s.At.Add(-period)) }

func (h *History) since(start time.Time, last int) []*Entry {
	if h.Log[last].At.Before(start) {
		return nil
	}
	// Versions put a few entries out of time's order, so the start may be off by those few.
	from := sort.Search(last, func(i int) bool { return !h.Log[i].At.Before(start) })
	return h.Log[from : last+1]
}

// IsBehind reports whether some entries wait to be classified.
func (h *History) IsBehind() bool { return h.classified < len(h.Log) }

// IsOverfull reports whether late writes have piled up so that their replay must not wait.
func (h *History) IsOverfull() bool { return len(h.Log) > maxLog+maxLagLog }

// NewestUnseen returns the latest time among the entries that no rule has seen as they now are.
func (h *History) NewestUnseen() time.Time {
	newest := h.completed
	for _, e := range h.Log[h.classified:] {
		if !e.Has(Seen) {
			newest = fact.Later(newest, e.At)
		}
	}
	return newest
}

// Next classifies the first entry that waits.
func (h *History) Next() Step {
	e := h.Log[h.classified]
	step := Step{Entry: e, History: h, Index: h.classified, IsNew: !e.Has(Seen), Before: h.LastKnown()}
	wasKnown := h.classifier.live() != nil && !h.classifier.isSeeded()
	step.ProvenChange = h.classifier.provenChange(e)
	if h.classifier.startsFromSeed(e.Write) {
		h.usedSeed = h.classifier.last
	}
	// A PUT's base can prove earlier writes to have been no-ops.
	if e.Write.Base != 0 && (len(h.classifier.bodiless) > 0 || h.classifier.submitted != nil) {
		h.unrecorded = 0
	}
	step.ProvenNoOps = h.classifier.classify(e)
	e.place = e.At.UnixNano()
	if h.classified > 0 {
		e.place = max(e.place, h.Log[h.classified-1].place+1)
	}
	step.Taken = h.Owners.apply(e)
	if e.Write.Succeeded() {
		step.MayAlterState = e.TellsOfChange() || step.ProvenNoOps > 0 || !wasKnown
		h.Seed = nil
	}
	h.classified++
	return step
}

// reclassify rebuilds what follows from the log, without judging it again.
func (h *History) reclassify() {
	h.rewind()
	for h.IsBehind() {
		h.Next()
	}
	for _, e := range h.Log {
		e.recorded = e.verdict()
	}
	h.unrecorded = len(h.Log)
	h.usedSeed = nil
}

// trim bounds a classified log by age and length. Among old entries it prefers those that changed
// something, so that a slow fight stays visible behind a fast loop.
func (h *History) trim(window time.Duration) {
	last := len(h.Log) - 1
	newest := h.Log[last].At
	if last >= maxOldEntries && newest.Sub(h.Log[maxOldEntries].At) > window {
		h.forget(len(h.Log)-len(h.since(newest.Add(-window), last)), maxOldEntries/2)
		// A restart would know no more than the log, and must reach the same findings.
		h.reclassify()
		h.missedLate = false
	}
	if len(h.Log) <= maxLog {
		return
	}
	most, kept := maxLog, maxLog/2
	if h.awaitsWrites() {
		most, kept = maxLagLog, maxLagLog*3/4
	}
	if len(h.Log) > most {
		// The owners are not rebuilt from the shorter log, or one fast fight would hide every other.
		h.forget(len(h.Log)-kept, maxLog/4)
		h.classified = len(h.Log)
		h.unrecorded = len(h.Log)
	}
}

// awaitsWrites reports whether writes to the object may still be on their way.
func (h *History) awaitsWrites() bool {
	const latest = 16
	return h.missedLate || slices.ContainsFunc(h.Log[len(h.Log)-latest:], func(e *Entry) bool { return e.Gap })
}

// forget drops the n oldest entries, but for the newest few among them that may have changed the object.
func (h *History) forget(n, spare int) {
	keptFrom := n
	for i := n - 1; i >= 0 && spare > 0; i-- {
		if h.Log[i].TellsOfChange() {
			keptFrom = i
			spare--
		}
	}
	var kept []*Entry
	for i, e := range h.Log[:n] {
		if i >= keptFrom && e.TellsOfChange() {
			kept = append(kept, e)
			continue
		}
		if i < keptFrom {
			h.before.apply(e)
		}
		h.forgottenUntil = fact.Later(h.forgottenUntil, e.At)
	}
	clear(h.Log[:n])
	h.Log = h.Log[n-len(kept):]
	copy(h.Log, kept)
}

// Live returns the object as it now stands, or nil where it is deleted or unknown.
func (h *History) Live() *object.State {
	if h.Seed != nil {
		return h.Seed
	}
	return h.classifier.live()
}

// LastKnown returns the latest state that was seen, however much has been written since.
func (h *History) LastKnown() *object.State {
	if h.classifier.last != nil {
		return h.classifier.last.Write.Result
	}
	return h.Seed
}

// WasSeenWhole reports whether a file gave the object, or the log holds its creation.
func (h *History) WasSeenWhole() bool {
	return h.Seed != nil || slices.ContainsFunc(h.Log, func(e *Entry) bool { return e.Write.Creates() })
}

// Deleted reports whether the object is known not to exist.
func (h *History) Deleted() bool { return h.classifier.deletion != nil }

// IsBlank reports whether the log has shown no successful write.
func (h *History) IsBlank() bool { return h.classifier.isBlank() }
