package detect

import (
	"slices"
	"time"
)

// history is what a Detector remembers of one configuration. Everything but the log, the origin
// and the streaks follows from those, and is worked out again when a write arrives late.
type history struct {
	object Object
	log    []*entry
	// origin is the lineage before the log's first entry.
	origin origin
	// horizon is the time of the newest write that has left the log. Nothing older can be placed.
	horizon time.Time
	// seed is the object as a file gave it. It stands until the first successful write.
	seed    *config
	streaks []*streak

	lineage lineage
	holds   holdTable
	// analysed is how many entries the lineage and the holds cover.
	analysed int
	// lastBatch is the batch that the log's last entry came in.
	lastBatch int
}

// origin is what is left of the writes that fell out of the log.
type origin struct {
	last, deletion *Fact
	lost           bool
}

func (o *origin) absorb(e *entry) {
	switch w := e.write; {
	case w.deletes():
		o.deletion = e.Fact
	case w.result != nil:
		*o = origin{last: e.Fact}
	case e.mayChange():
		o.deletion, o.lost = nil, true
	}
}

// placement says what became of a write that was offered to a history.
type placement int

const (
	inOrder placement = iota
	late
	duplicate
	tooLate
)

// insert places a write. Those of one batch come arranged, so once one is last, the rest follow it.
func (h *history) insert(fact *Fact, batch int) placement {
	at := len(h.log)
	if h.lastBatch != batch {
		if !fact.at.After(h.horizon) {
			return tooLate
		}
		at = h.placeOf(fact)
	}
	if h.has(fact, at) {
		return duplicate
	}
	if h.log = slices.Insert(h.log, at, &entry{Fact: fact}); at == len(h.log)-1 {
		h.lastBatch = batch
		return inOrder
	}
	if at < h.analysed {
		h.rewind()
	}
	return late
}

func (h *history) placeOf(fact *Fact) int {
	at := len(h.log)
	for at > 0 && precedes(fact, h.log[at-1].Fact) {
		at--
	}
	// A write that shows no version stays in its place by time, and may hide a later version behind it.
	const reach = 8
	for i := at - 1; i >= 0 && fact.write.version != 0 && at-i < reach; i-- {
		if other := h.log[i]; other.write.version != 0 {
			if !precedes(fact, other.Fact) {
				break
			}
			at = i
		}
	}
	return at
}

// newestUnseen returns the latest time among the entries that no rule has seen.
func (h *history) newestUnseen() time.Time {
	var newest time.Time
	for _, e := range h.log[h.analysed:] {
		if e.marks&seen == 0 {
			newest = later(newest, e.at)
		}
	}
	return newest
}

// has looks for another copy of a fact around the place where it belongs.
func (h *history) has(fact *Fact, place int) bool {
	// Versions move a write by a few places at most, unless clocks are far apart.
	const reach = 64
	return slices.ContainsFunc(h.log[max(0, place-reach):min(len(h.log), place+reach)],
		func(e *entry) bool { return e.key == fact.key })
}

func (h *history) rewind() {
	h.lineage = lineage{last: h.origin.last, deletion: h.origin.deletion, lost: h.origin.lost}
	h.holds, h.analysed = holdTable{}, 0
}

// recall rebuilds what follows from the log, without judging it again.
func (h *history) recall(rule *OscillationRule) {
	h.rewind()
	for _, e := range h.log {
		h.lineage.apply(e)
		h.holds.absorb(e, rule)
	}
	h.analysed = len(h.log)
}

// trim bounds an analysed log by age and length. Among old entries it prefers those that changed
// something, so that a slow fight stays visible behind a fast loop.
func (h *history) trim(rules *Rules) {
	window := max(rules.Oscillation.Window, rules.ConflictStorm.Window)
	newest := h.log[len(h.log)-1].at
	if len(h.log) > maxOldEntries && newest.Sub(h.log[maxOldEntries].at) > window {
		h.forget(len(h.log)-len(h.since(newest.Add(-window), len(h.log)-1)), maxOldEntries/2)
		// A restart would know no more than the log, and must reach the same findings.
		h.recall(&rules.Oscillation)
	}
	if len(h.log) > maxLog {
		// Here the holds keep what the log loses, or one fast fight would hide every other.
		h.forget(len(h.log)-maxLog/2, maxLog/4)
		h.analysed = len(h.log)
	}
}

// forget drops the n oldest entries, but for the newest few among them that tell of a change.
func (h *history) forget(n, spare int) {
	keptFrom := n
	for i := n - 1; i >= 0 && spare > 0; i-- {
		if h.log[i].tellsOfChange() {
			keptFrom, spare = i, spare-1
		}
	}
	var kept []*entry
	for i, e := range h.log[:n] {
		if i >= keptFrom && e.tellsOfChange() {
			kept = append(kept, e)
			continue
		}
		if i < keptFrom {
			h.origin.absorb(e)
		}
		h.horizon = later(h.horizon, e.at)
	}
	clear(h.log[:n])
	h.log = h.log[n-len(kept):]
	copy(h.log, kept)
}

func (e *entry) tellsOfChange() bool { return e.mayChange() || e.gap || len(e.found) > 0 }

// live returns the object as it now stands, or nil where it is deleted or unknown.
func (h *history) live() *config {
	if h.seed != nil {
		return h.seed
	}
	return h.lineage.live()
}

func (h *history) deleted() bool { return h.lineage.deletion != nil }

// lastKnown returns the latest state that was seen, however much has been written since.
func (h *history) lastKnown() *config {
	if h.lineage.last != nil {
		return h.lineage.last.write.result
	}
	return h.seed
}

// since returns the entries up to index i that are no older than the given time.
func (h *history) since(start time.Time, i int) []*entry {
	// Versions put a few entries out of time's order, which blurs the edge and no more.
	from, _ := slices.BinarySearchFunc(h.log[:i], start, func(e *entry, start time.Time) int { return e.at.Compare(start) })
	if h.log[i].at.Before(start) {
		from = i + 1
	}
	return h.log[from : i+1]
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
