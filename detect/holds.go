package detect

import (
	"slices"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// hold is a stretch of time in which one replica alone changed a field.
type hold struct {
	// first and last are its first and latest change. They are nil where the writer is unknown.
	first, last *entry
	from, to    value
	// restores says that the first change brought back a value that the field had before.
	restores bool
}

// holds is one field's latest holds, oldest first.
type holds struct {
	field fieldID
	ring  []hold
}

// holdTable has the holds of each field that has changed. The zero value is empty.
type holdTable struct {
	fields *simplelru.LRU[fieldID, *holds]
}

func (t *holdTable) all() []*holds {
	if t.fields == nil {
		return nil
	}
	return t.fields.Values()
}

// absorb notes a write's changes, and returns the fields in which it began a hold.
func (t *holdTable) absorb(e *entry, rule *OscillationRule) []*holds {
	capacity := max(32, 4*rule.TakeBacks)
	if e.write.creates() && len(e.own) == 1 {
		t.forgetFields("")
	}
	for _, change := range e.found {
		t.record(change, nil, capacity)
	}
	var begun []*holds
	for _, change := range e.own {
		if change.field.Webhook != "" && change.to == present {
			t.forgetFields(change.field.Webhook)
		}
		if field := t.record(change, e, capacity); field != nil {
			begun = append(begun, field)
		}
	}
	return begun
}

// record notes a change, by nobody if e is nil. It returns the field's holds if a new one began.
func (t *holdTable) record(d delta, e *entry, capacity int) *holds {
	if t.fields == nil {
		t.fields = must(simplelru.NewLRU[fieldID, *holds](maxTrackedFields, nil))
	}
	h, known := t.fields.Get(d.field)
	if !known {
		h = &holds{field: d.field}
		t.fields.Add(d.field, h)
	}
	if n := len(h.ring); n > 0 && e != nil {
		if current := &h.ring[n-1]; current.last != nil && sameReplica(current.last.who, e.who) {
			current.last, current.to = e, d.to
			return nil
		}
	}
	restores := slices.ContainsFunc(h.ring, func(earlier hold) bool { return earlier.from == d.to || earlier.to == d.to })
	if len(h.ring) >= capacity {
		h.ring = slices.Delete(h.ring, 0, 1)
	}
	h.ring = append(h.ring, hold{first: e, last: e, from: d.from, to: d.to, restores: restores})
	return h
}

// forgetFields ends what is known of who set which field, when the object or a webhook starts afresh.
// Who created and deleted it is kept.
func (t *holdTable) forgetFields(webhook string) {
	for _, h := range t.all() {
		if h.field.Name != existence && (webhook == "" || h.field.Webhook == webhook) {
			t.fields.Remove(h.field)
		}
	}
}

// takeBack is one writer's overwriting of another's change.
type takeBack struct {
	victim, taker *hold
}

func (t takeBack) amongReplicas() bool { return sameWriter(t.victim.last.who, t.taker.first.who) }

// takeBackAt reports whether hold i took the field back from the hold before it.
func (h *holds) takeBackAt(i int, rule *OscillationRule) (takeBack, bool) {
	if i < 1 || h.ring[i].first == nil || h.ring[i-1].last == nil {
		return takeBack{}, false
	}
	t := takeBack{victim: &h.ring[i-1], taker: &h.ring[i]}
	victim, taker := t.victim.last, t.taker.first
	delay := taker.at.Sub(victim.at)
	switch {
	case !t.taker.restores && delay > rule.Overwrite:
		return t, false
	case t.amongReplicas():
		// One CI user's runners also differ by address and may take turns. They move values
		// forward at their own pace, whereas replicas put theirs back or react at once.
		plausible := taker.who.Pod != "" || t.taker.restores || delay <= rule.AnswerWithin || h.field.Name == caBundleField
		return t, plausible && h.alternatesAt(i) || h.insists(victim.who) && h.insists(taker.who)
	case h.field == fieldID{Name: existence}:
		return t, !sameProgram(victim.who, taker.who)
	}
	return t, true
}

// alternatesAt reports whether holds i-1 and i lie in a run A, B, A, B.
func (h *holds) alternatesAt(i int) bool {
	same := func(a, b int) bool {
		return h.ring[a].first != nil && h.ring[b].first != nil && sameReplica(h.ring[a].first.who, h.ring[b].first.who)
	}
	for start := max(0, i-3); start < i && start+3 < len(h.ring); start++ {
		if same(start, start+2) && same(start+1, start+3) {
			return true
		}
	}
	return false
}

// insists reports whether a replica has come back to set a value that is its own alone.
// Three replicas that disagree need never alternate in pairs.
func (h *holds) insists(who *actor) bool {
	var own []value
	var others []value
	for _, held := range h.ring {
		if held.first != nil && sameReplica(held.first.who, who) {
			own = append(own, held.to)
		} else {
			others = append(others, held.to)
		}
	}
	return len(own) >= 2 && len(slices.Compact(own)) == 1 && !slices.Contains(others, own[0])
}

// takeBacksAfter lists the take-backs later than start.
func (h *holds) takeBacksAfter(start time.Time, rule *OscillationRule) []takeBack {
	var found []takeBack
	for i := range h.ring {
		if t, ok := h.takeBackAt(i, rule); ok && t.taker.first.at.After(start) {
			found = append(found, t)
		}
	}
	return found
}

// withoutBystanders keeps the take-backs among writers who each held the field more than once.
// Someone who edited it once in the middle of a fight is no party to that fight.
func withoutBystanders(all []takeBack) []takeBack {
	turns := map[string][]*hold{}
	for _, t := range all {
		for _, held := range []*hold{t.victim, t.taker} {
			if name := held.first.who.writerName(); !slices.Contains(turns[name], held) {
				turns[name] = append(turns[name], held)
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(t takeBack) bool {
		return len(turns[t.victim.first.who.writerName()]) < 2 || len(turns[t.taker.first.who.writerName()]) < 2
	})
}
