package detect

import (
	"strings"
	"unique"
)

// The sizes of a Digester's caches.
const (
	cachedActors = 4096
	cachedParts  = 4096
)

// The sizes of a Detector's tables. What falls out of the first four is counted by Evictions.
const (
	maxObjects  = 2048
	maxEpisodes = 4096
	// maxEntries bounds the writes remembered over all objects.
	maxEntries      = 32768
	maxDeclarations = 1024
	// maxLog bounds the writes remembered for one object, and so how late a write may arrive.
	maxLog = 1024
	// maxOldEntries bounds those of them that are older than any rule's window.
	maxOldEntries    = 32
	maxTrackedFields = 2048
	maxCallKeys      = 4096
	// maxSuspects bounds the other writers that one write is tested against.
	maxSuspects = 4
	maxStreaks  = 16
)

// The sizes of one finding's lists.
const (
	maxShares       = 64
	maxFields       = 128
	maxFieldValues  = 4
	maxCounted      = 32
	evidenceEachEnd = 3
)

// The lengths to which text from the log is cut. Kubernetes names have at most 253 bytes.
const (
	maxNameBytes    = 256
	maxValueBytes   = 1024
	maxMessageBytes = 400
	maxNesting      = 32
)

// clip returns a copy of at most limit bytes, so that a long record is not kept alive by a short name.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return strings.Clone(text)
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

// intern shares one copy of a name that many facts repeat.
func intern(name string) string {
	if len(name) > maxNameBytes {
		name = clip(name, maxNameBytes)
	}
	return unique.Make(name).Value()
}

// must unwraps a result that fails only through a mistake in this package.
func must[T any](result T, err error) T {
	if err != nil {
		panic(err)
	}
	return result
}
