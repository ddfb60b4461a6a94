package detect

import (
	"cmp"
	"hash/fnv"
	"time"
)

// Fact is what one audit event means for one configuration, webhook or declared value.
// It is small and immutable, and holds no body of any other resource.
type Fact struct {
	// key is equal for two deliveries of one event. A client may choose its audit ID,
	// so the key covers more than that.
	key     uint64
	at      time.Time
	auditID string
	who     *actor

	// Exactly one of these is set.
	write       *write
	call        *failedCall
	declaration *declaration
}

// Time returns when the request ended.
func (f *Fact) Time() time.Time { return f.at }

// write is an attempt to change a webhook configuration.
type write struct {
	object Object
	verb   string
	code   int
	uid    string
	// base is the resourceVersion that a PUT started from, and version the one that resulted. Zero is unknown.
	base, version uint64
	generation    int64
	// result is the configuration after the write, where a body shows it.
	result *config
	// managerHint is the manager that managedFields suggests, where the log has no URI.
	managerHint string
	// tookNothing says that managedFields shows this patch to have set no field.
	tookNothing bool
	refusal     *refusal
	// terminating says that the object is deleted and waits for its finalizers.
	terminating bool
	// cut says that the platform dropped the bodies.
	cut bool
}

const (
	verbCreate = "create"
	verbUpdate = "update"
	verbPatch  = "patch"
	verbDelete = "delete"

	statusCreated  = 201
	statusConflict = 409
)

func (w *write) succeeded() bool { return w.code < 300 }

// creates also covers a server-side apply of an object that did not exist.
func (w *write) creates() bool {
	return w.succeeded() && (w.verb == verbCreate || w.code == statusCreated)
}

func (w *write) deletes() bool { return w.succeeded() && w.verb == verbDelete }

// compareFacts orders by time. Of two copies of one event, the fuller comes first.
func compareFacts(a, b *Fact) int {
	if byTime := a.at.Compare(b.at); byTime != 0 {
		return byTime
	}
	return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(b.fullness(), a.fullness()))
}

func (f *Fact) fullness() int {
	switch {
	case f.write != nil && f.write.version != 0:
		return 2
	case f.write != nil && f.write.result != nil, f.declaration != nil && f.declaration.Known:
		return 1
	}
	return 0
}

// hashOf is stable across releases and machines, since ids and snapshots depend on it.
func hashOf(parts ...string) uint64 {
	hash := fnv.New64a()
	for _, part := range parts {
		_, _ = hash.Write(append([]byte(part), 0))
	}
	return hash.Sum64()
}
