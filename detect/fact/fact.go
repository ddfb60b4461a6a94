// Package fact reduces audit events, of up to 150 kB each, to the few hundred bytes that rules need.
package fact

import (
	"hash/fnv"
	"net/http"
	"strconv"
	"time"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/gitops"
	"github.com/tussle/tussle/detect/object"
)

// Fact is what one event means for one object, webhook or declared value. It is immutable.
type Fact struct {
	Evidence
	// Who may be nil for a Pass. It is for a Survey, Applications and an Inventory.
	Who *Actor

	// Exactly one of these is set.
	Write        *Write
	Call         *FailedCall
	Declaration  *Declaration
	Deployer     *gitops.Deployer
	Pass         *Pass
	Backend      *BackendChange
	Rollout      *Rollout
	Survey       *Survey
	Applications *Applications
	Inventory    *Inventory
	// EtcdFailed marks a request that failed in storage.
	EtcdFailed bool
}

// Evidence identifies an event. For an object from a file it has only a time.
type Evidence struct {
	// Key is equal for two deliveries of one event. A client may choose its audit ID, so the key covers more than that.
	Key     uint64    `json:"key,string"`
	At      time.Time `json:"at"`
	AuditID string    `json:"auditID,omitempty"`
	// Watched says that it comes from the API, and not from an audit event.
	Watched bool `json:"watched,omitempty"`
}

// Write is an attempt to change an object.
type Write struct {
	Schema *object.Schema
	Object finding.Object
	Verb   string
	// Subresource is empty for a write to the object itself.
	Subresource string
	Code        int
	UID         string
	// Base is the resourceVersion that a PUT started from, and Version the one that resulted. Zero is unknown.
	Base, Version uint64
	Generation    int64
	// Result is the object after the write, where a body shows it.
	Result *object.State
	// Partial says that Result has nothing but the replicas, which is all that a Scale shows.
	Partial bool
	// ManagerHint is the manager that managedFields suggests, where the log has no URI.
	ManagerHint string
	Refusal     *Refusal
	Mutations   Mutations
	// SetNothing says that managedFields shows this patch to have set no field.
	SetNothing bool
	// Terminating says that the object is deleted and waits for its finalizers.
	Terminating bool
	// Cut says that the platform dropped the bodies.
	Cut bool
	// Unchanged says that a watch of the object showed no version for a write that has no body.
	Unchanged bool
	Watch     *Watch

	// role is the fact's Role, if hasRole is set. It is asked for often, and takes many patterns to work out.
	role    object.Role
	hasRole bool
}

// The verbs that write.
const (
	Create           = "create"
	Update           = "update"
	Patch            = "patch"
	Delete           = "delete"
	DeleteCollection = "deletecollection"
)

// The subresources that are told from the object itself.
const (
	Status = "status"
	Scale  = "scale"
	// An Eviction counts as a write only where it is denied.
	Eviction = "eviction"
)

// Succeeded reports whether the apiserver accepted the write.
func (w *Write) Succeeded() bool { return w.Code < http.StatusMultipleChoices }

// Creates also covers a server-side apply of an object that did not exist.
func (w *Write) Creates() bool {
	return w.Succeeded() && (w.Verb == Create || w.Code == http.StatusCreated)
}

// Deletes reports a successful delete.
func (w *Write) Deletes() bool { return w.Succeeded() && w.Verb == Delete }

// IsRejected reports a 403, a 422 or a webhook's denial, which a retry will meet again.
func (w *Write) IsRejected() bool {
	return w.Refusal != nil && (w.Code != http.StatusConflict || w.Refusal.Reason == Denied)
}

// CanChange reports whether a field is within the write's reach. A custom resource may have no /status.
func (w *Write) CanChange(field object.FieldID) bool {
	section, _ := object.CutSegment(field.Name)
	if w.Subresource == Status {
		return section == Status || section == "metadata"
	}
	return section != Status || w.Subresource != "" || w.Schema.IsCustom()
}

// Hash is stable across releases and machines, since ids and snapshots depend on it.
func Hash(parts ...string) uint64 {
	text := make([]byte, 0, 512)
	for _, part := range parts {
		text = append(append(text, part...), 0)
	}
	hash := fnv.New64a()
	_, _ = hash.Write(text)
	return hash.Sum64()
}

// Earlier returns the earlier of two times. It takes the zero time for none.
func Earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// lookAt identifies one look at the API.
func lookAt(topic string, at time.Time) Evidence {
	return Evidence{Key: Hash(topic, strconv.FormatInt(at.UnixMicro(), 10)), At: at.UTC(), Watched: true}
}
