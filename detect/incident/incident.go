// Package incident finds the findings that have one cause, so that people are told once for all of them.
// Each rule declares a Cause, and the table in relations.go says what belongs with what.
package incident

import (
	"cmp"
	"slices"
	"time"

	"github.com/tussle/tussle/detect/episode"
	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/index"
	"github.com/tussle/tussle/detect/object"
)

// Cause is what a rule says of a finding, for it to be compared with others.
type Cause struct {
	Object finding.Object
	// Fields has those that are fought over, refused or weakened.
	Fields []object.FieldID
	// Sort is that of the refusal, or of the weakening.
	Sort string
	// Webhooks has an outage's own and those that fail with it, or all of a weakened configuration's.
	Webhooks []string
	Backend  fact.Address
	// Deadlock is the same for the webhooks that block each other's backends.
	Deadlock string
	// Healer is the Application whose status alone shows a fight.
	Healer string
	// BrokenTLS marks an outage with such errors, and ChangesLittle a loop that is mostly no-ops.
	BrokenTLS, ChangesLittle bool
	// BrokenTunnel marks an outage in which the control plane has no way into the cluster.
	BrokenTunnel bool
}

// Declarer is an episode's Detail that can be related to others.
type Declarer interface {
	Cause(*episode.Episode) Cause
}

// member is an episode with what it has declared.
type member struct {
	*episode.Episode
	Cause
	parties []string
}

func memberOf(e *episode.Episode) *member {
	// Writers that a watch of the API cannot name need not be the same.
	isUnnamed := func(writer string) bool { return writer == new(fact.Actor).WriterKey() }
	m := &member{Episode: e, parties: slices.DeleteFunc(e.PartyKeys(), isUnnamed)}
	if declarer, declares := e.Detail.(Declarer); declares {
		m.Cause = declarer.Cause(e)
	}
	return m
}

type (
	keysOf    func(*member) []string
	condition func(a, b *member) bool
)

type relation struct {
	// sides gives the keys of the findings that can stand on the left, and on the right.
	sides      [2]keysOf
	effect     Effect
	conditions []condition
}

func relate(left keysOf, effect Effect, right keysOf, conditions ...condition) relation {
	return relation{[2]keysOf{left, right}, effect, conditions}
}

// ofKind returns what limits some keys to the findings of some kinds.
func ofKind(kinds ...finding.Kind) func(keysOf) keysOf {
	return func(keys keysOf) keysOf {
		return func(m *member) []string {
			if !slices.Contains(kinds, m.Subject.Kind) {
				return nil
			}
			return keys(m)
		}
	}
}

const left, right = 0, 1

// key is a value that a finding has on one side of one relation.
type key struct {
	relation, side int
	value          string
}

// Open is one cluster's findings that have fired and not ended.
type Open struct {
	members map[*episode.Episode]*member
	index   *index.Index[key, *episode.Episode]
}

// NewOpen returns an Open with no findings.
func NewOpen() *Open {
	o := &Open{members: map[*episode.Episode]*member{}}
	o.index = index.New(o.declare, compareAge)
	return o
}

func compareAge(a, b *episode.Episode) int {
	return cmp.Or(a.Detected.Compare(b.Detected), cmp.Compare(a.ID, b.ID))
}

// Touch says that an episode has fired, changed or ended.
func (o *Open) Touch(e *episode.Episode) {
	if e.HasFired() {
		o.index.Touch(e)
	}
}

func (o *Open) declare(e *episode.Episode) (keys []key) {
	delete(o.members, e)
	if !e.Ended.IsZero() {
		return nil
	}
	m := memberOf(e)
	o.members[e] = m
	for i, r := range relations {
		for side, keysOf := range r.sides {
			for _, value := range keysOf(m) {
				keys = append(keys, key{i, side, value})
			}
		}
	}
	return keys
}

// relatives yields, oldest first for each key, the findings that stand opposite a member in a relation.
func (o *Open) relatives(m *member, at time.Time, i, side int, yield func(*episode.Episode) (more bool)) {
	for _, value := range relations[i].sides[side](m) {
		for _, other := range o.index.Find(key{i, 1 - side, value}) {
			pair := [2]*member{o.members[other], o.members[other]}
			pair[side] = m
			fails := func(holds condition) bool { return !holds(pair[left], pair[right]) }
			if other != m.Episode && other.IsOpenAt(at) && !slices.ContainsFunc(relations[i].conditions, fails) &&
				!yield(other) {
				break
			}
		}
	}
}

// CauseOf returns the finding of which an episode is a symptom, or nil.
func (o *Open) CauseOf(e *episode.Episode, at time.Time) (cause *episode.Episode, effect Effect) {
	m := memberOf(e)
	for i, r := range relations {
		if cause == nil && r.effect != Joins {
			o.relatives(m, at, i, left, func(other *episode.Episode) bool {
				cause, effect = other, r.effect
				return false
			})
		}
	}
	return cause, effect
}

// Oldest returns the first to have fired of the findings that are wanted, and whose incident an episode would join.
func (o *Open) Oldest(e *episode.Episode, at time.Time, wanted func(*episode.Episode) bool) (oldest *episode.Episode) {
	m := memberOf(e)
	take := func(other *episode.Episode) bool {
		if wanted(other) && (oldest == nil || compareAge(other, oldest) < 0) {
			oldest = other
		}
		return !wanted(other)
	}
	for i, r := range relations {
		if r.effect == Joins {
			o.relatives(m, at, i, left, take)
			o.relatives(m, at, i, right, take)
		}
	}
	return oldest
}

// Admit gives a finding that fires its cause and its incident. Earlier is the last finding on its subject.
func (o *Open) Admit(e *episode.Episode, earlier episode.Resolved) {
	cause, effect := o.CauseOf(e, e.Detected)
	if cause != nil && effect != Foretold {
		e.CausedBy = cause.ID
		e.Explained = e.Explained || effect == Silences
	}
	if e.Continues(earlier) {
		e.Recurs = true
		e.Incident = earlier.Incident
		return
	}
	// An outage that comes back is news, even while the rest of its old incident is open.
	isWanted := func(other *episode.Episode) bool { return e.MayRecur || other.IncidentID() != earlier.Incident }
	first := o.Oldest(e, e.Detected, isWanted)
	if cause != nil && isWanted(cause) && (first == nil || compareAge(cause, first) < 0) {
		first = cause
	}
	if first != nil {
		e.Incident = first.IncidentID()
	}
}

// Adopt links the symptoms and risks that fired before their cause, and returns them.
// A symptom that nobody has been told of yet may then stay untold.
func (o *Open) Adopt(cause *episode.Episode, isUntold func(*episode.Episode) bool) (adopted []*episode.Episode) {
	m := memberOf(cause)
	for i, r := range relations {
		if r.effect == Joins {
			continue
		}
		o.relatives(m, cause.Detected, i, right, func(e *episode.Episode) bool {
			switch {
			case e.CausedBy != "":
				return true
			case r.effect == Foretold:
				e.Incident = cmp.Or(e.Incident, cause.IncidentID())
			default:
				e.CausedBy = cause.ID
				cause.Incident = cmp.Or(cause.Incident, e.IncidentID())
				if r.effect == Silences && isUntold(e) {
					e.Explained = true
					e.Incident = cause.Incident
				}
			}
			adopted = append(adopted, e)
			return true
		})
	}
	return adopted
}
