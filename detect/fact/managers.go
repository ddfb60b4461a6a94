package fact

import (
	"hash/maphash"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tussle/tussle/internal/words"
)

// maxOwnedDepth is deeper than any real object, and keeps a crafted one from taking long.
const maxOwnedDepth = 32

var pathSeed = maphash.MakeSeed()

// managerEntry is one entry of managedFields, reduced to what tells whether it has changed.
type managerEntry struct {
	managerID
	// stamp is in whole seconds. A write to a Scale leaves none.
	stamp time.Time
	// paths has a hash of each field that the manager owns, in order, and values sums the hashes of their contents.
	paths  []uint64
	values uint64
}

type managerID struct{ manager, operation, subresource string }

func readManagers(managedFields []gjson.Result, body gjson.Result) []managerEntry {
	var entries []managerEntry
	for _, raw := range managedFields {
		name := func(key string) string { return words.Intern(raw.Get(key).Str) }
		e := managerEntry{managerID: managerID{name("manager"), name("operation"), name("subresource")}}
		e.stamp = raw.Get("time").Time().UTC()
		e.own(raw.Get("fieldsV1"), body, 0, 0)
		e.paths = slices.Clone(e.paths)
		slices.Sort(e.paths)
		if !IsMadeUpManager(e.manager) {
			entries = append(entries, e)
		}
	}
	return entries
}

// IsMadeUpManager reports whether the apiserver itself gives the name, to fields whose writers it does not know.
func IsMadeUpManager(name string) bool {
	return name == "before-first-apply" || name == "ancient-changes"
}

// own walks a set of fields beside the value that it describes.
func (e *managerEntry) own(fields, value gjson.Result, path uint64, depth int) {
	isLeaf := true
	for key, inner := range fields.ForEach {
		if depth == maxOwnedDepth || !fields.IsObject() {
			break
		}
		isLeaf = false
		child := extendHash(path, key.Str)
		e.paths = append(e.paths, child)
		e.own(inner, ownedValue(value, key.Str), child, depth+1)
	}
	if isLeaf {
		e.values += extendHash(path, value.Raw)
	}
}

func extendHash(hash uint64, text string) uint64 {
	return maphash.Comparable(pathSeed, [2]uint64{hash, maphash.String(pathSeed, text)})
}

// ownedValue follows one step of a path: "f:name" to a member, or `k:{"name":"a"}` to an item of a list.
func ownedValue(parent gjson.Result, step string) gjson.Result {
	if name, isMember := strings.CutPrefix(step, "f:"); isMember {
		return parent.Get(gjson.Escape(name))
	}
	keys, isItem := strings.CutPrefix(step, "k:")
	if !isItem {
		return gjson.Result{}
	}
	for _, item := range parent.ForEach {
		if HasKeys(item, keys) {
			return item
		}
	}
	return gjson.Result{}
}

// HasKeys reports whether managedFields means a list's item by some keys, such as {"name":"a"}.
func HasKeys(item gjson.Result, keys string) bool {
	for key, want := range gjson.Parse(keys).ForEach {
		if item.Get(gjson.Escape(key.Str)).String() != want.String() {
			return false
		}
	}
	return true
}

// writerBetween returns the entry of whoever wrote between two versions, or nil if managedFields does not tell.
// It cannot for a write that only removed fields.
func writerBetween(before, after []managerEntry) *managerEntry {
	var advanced, rewrote []*managerEntry
	newest := newestStamp(after)
	for i := range after {
		e := &after[i]
		at := slices.IndexFunc(before, func(old managerEntry) bool { return old.managerID == e.managerID })
		switch {
		case at < 0 || e.stamp.After(before[at].stamp) || e.gainedOn(&before[at]):
			advanced = append(advanced, e)
		case len(e.paths) == len(before[at].paths) && e.values != before[at].values &&
			(e.stamp.IsZero() || e.stamp.Equal(newest)):
			// A second write within one second shows only in the values.
			rewrote = append(rewrote, e)
		}
	}
	if len(advanced) == 0 {
		advanced = rewrote
	}
	if len(advanced) > 1 {
		// Between two dumps, a controller has most often answered the write with a new status.
		advanced = slices.DeleteFunc(advanced, func(e *managerEntry) bool { return e.subresource == "status" })
	}
	if len(advanced) != 1 {
		return nil
	}
	return advanced[0]
}

func (e *managerEntry) gainedOn(old *managerEntry) bool {
	return slices.ContainsFunc(e.paths, func(path uint64) bool {
		_, had := slices.BinarySearch(old.paths, path)
		return !had
	})
}

func newestStamp(entries []managerEntry) (newest time.Time) {
	for _, e := range entries {
		newest = Later(newest, e.stamp)
	}
	return newest
}

// managerFromFields returns the one manager whose managedFields entry is as new as the request.
// The entries' times are whole seconds, so they often tie, and then it returns nothing.
func managerFromFields(managedFields []gjson.Result, who *Actor, at time.Time) string {
	var fresh []string
	for _, entry := range managedFields {
		manager := entry.Get("manager").Str
		if manager == who.Manager {
			return ""
		}
		if age := at.Sub(entry.Get("time").Time()); age.Abs() < 2*time.Second {
			fresh = append(fresh, manager)
		}
	}
	if len(fresh) != 1 {
		return ""
	}
	return words.Clip(fresh[0], words.MaxName)
}

// setNothing reports whether managedFields proves that a manager did not make the latest change.
// The apiserver stamps a manager's entry whenever it sets a field, so another's stamp would not be newer.
func setNothing(managedFields []gjson.Result, manager string) bool {
	// Stamps are whole seconds, and come from several apiservers' clocks.
	const tolerance = 5 * time.Second
	var own, newest time.Time
	for _, entry := range managedFields {
		stamp := entry.Get("time").Time()
		newest = Later(newest, stamp)
		if entry.Get("manager").Str == manager {
			own = Later(own, stamp)
		}
	}
	return !own.IsZero() && newest.Sub(own) > tolerance
}
