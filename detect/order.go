package detect

import (
	"cmp"
	"slices"
	"time"
)

// maxSkew is how far apart in time two writes may be and still be ordered by version.
// Beyond it a lower version means that etcd was restored.
const maxSkew = 10 * time.Minute

// arrange returns facts in the order in which they happened, each once.
func arrange(facts []*Fact) []*Fact {
	facts = slices.Clone(facts)
	slices.SortFunc(facts, compareFacts)
	facts = slices.CompactFunc(facts, func(a, b *Fact) bool { return a.key == b.key })

	// Apiservers' clocks differ, and a response may overtake an earlier one. So the writes
	// that show their resulting version are reordered by it, among their own places.
	places := map[Object][]int{}
	for i, fact := range facts {
		if fact.write != nil && fact.write.version != 0 {
			places[fact.write.object] = append(places[fact.write.object], i)
		}
	}
	for _, all := range places {
		for len(all) > 0 {
			n := 1
			for n < len(all) && versionsCompare(facts[all[n-1]], facts[all[n]]) {
				n++
			}
			sortPlaces(facts, all[:n])
			all = all[n:]
		}
	}
	return facts
}

func sortPlaces(facts []*Fact, places []int) {
	run := make([]*Fact, len(places))
	for i, place := range places {
		run[i] = facts[place]
	}
	slices.SortStableFunc(run, compareVersions)
	for i, place := range places {
		facts[place] = run[i]
	}
}

// versionsCompare reports whether two writes' versions say which came first.
func versionsCompare(a, b *Fact) bool {
	return a.write.version != 0 && b.write.version != 0 && a.write.uid == b.write.uid && a.at.Sub(b.at).Abs() <= maxSkew
}

// compareVersions puts a version's author before the no-ops that returned the same version.
func compareVersions(a, b *Fact) int {
	return cmp.Or(cmp.Compare(a.write.version, b.write.version), cmp.Compare(b.write.authorship(), a.write.authorship()))
}

// authorship is above zero where a write provably made its version, and below where it provably did not.
func (w *write) authorship() int {
	switch {
	case w.creates(), w.base != 0 && w.base != w.version:
		return 1
	case w.base != 0:
		return -1
	}
	return 0
}

// precedes reports whether a write that arrives late belongs before another of the same object.
func precedes(late, other *Fact) bool {
	if versionsCompare(late, other) {
		if order := compareVersions(late, other); order != 0 {
			return order < 0
		}
	}
	return compareFacts(late, other) < 0
}
