package fact

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/gitops"
	"github.com/tussle/tussle/detect/object"
)

// Arrival says how a version of an object came to be seen.
type Arrival int

// Listed is an object as it was found at the start of a watch, or after a gap in it: nobody is blamed
// for how it differs from the version before. The others are the types of a watch's events.
const (
	Listed Arrival = iota
	Added
	Modified
	Deleted
)

// Get marks a Write that changes nothing, and only shows an object as a list found it.
const Get = "get"

// Watch is what only a write that was seen in a watch of the API has. It is not stored.
type Watch struct {
	// Patience is how long to wait for the audit event that names the user.
	Patience time.Duration
	// Untracked says that the object has no managedFields.
	Untracked bool
	// Missed counts the generations between the version before and this one.
	Missed int64
}

// Version is an object as the API showed it at one moment.
type Version struct {
	arrival      Arrival
	schema       *object.Schema
	object       finding.Object
	decoded      object.Decoded
	created      time.Time
	managers     []managerEntry
	declarations []*Declaration
	deployer     *gitops.Deployer
}

// ReadVersion reads an object's JSON, and keeps no reference to it. Without its resource's name, that is guessed.
func (d *Digester) ReadVersion(body []byte, resource string, arrival Arrival) (*Version, error) {
	parsed := gjson.ParseBytes(body)
	apiVersion, kind := parsed.Get("apiVersion").Str, parsed.Get("kind").Str
	v := &Version{arrival: arrival, schema: d.catalog.ForKind(apiVersion, kind)}
	if resource != "" {
		v.schema = d.catalog.For(v.schema.Group, resource)
	}
	v.decoded, _ = d.bodies.Decode(v.schema, parsed)
	if apiVersion == "" || kind == "" || v.decoded.Name == "" {
		return nil, errors.New("not a Kubernetes object: expected apiVersion, kind and metadata.name")
	}
	v.object = v.schema.Ref(v.decoded.Namespace, v.decoded.Name)
	v.created = parsed.Get("metadata.creationTimestamp").Time().UTC()
	v.managers = readManagers(v.decoded.ManagedFields, parsed)
	v.decoded.ManagedFields = nil
	if arrival == Deleted {
		parsed = gjson.Result{}
	}
	v.deployer = gitops.Read(v.schema.Group, v.schema.Resource, parsed)
	for _, rule := range d.driftRules {
		source := &rule.Source
		if source.Kind == kind && source.APIGroup == v.schema.Group && source.Names(v.decoded.Namespace, v.decoded.Name) {
			v.declarations = append(v.declarations, rule.Declare(v.decoded.Namespace, v.decoded.Name, parsed))
		}
	}
	return v, nil
}

// HasManagedFields reports whether the version can name its writer.
func (v *Version) HasManagedFields() bool { return len(v.managers) > 0 }

// Object names the version's object.
func (v *Version) Object() finding.Object { return v.object }

// State returns the object's fields, with fingerprints for what is hidden.
func (v *Version) State() *object.State { return v.decoded.State }

// Resource returns the type of the version's object.
func (v *Version) Resource() object.Resource {
	return object.Resource{Group: v.schema.Group, Name: v.schema.Resource}
}

// Sequence turns each object's successive versions into the writes that made them.
type Sequence struct {
	// Patience is how long a Detector that also gets audit events waits for the one that names a version's user.
	Patience time.Duration
	latest   map[finding.Object]*Version
	clock    time.Time
}

// Next returns the facts in a version that was seen at the given time.
func (s *Sequence) Next(v *Version, at time.Time) []*Packed {
	if s.latest == nil {
		s.latest = map[finding.Object]*Version{}
	}
	before := s.latest[v.object]
	replaced := before != nil && before.decoded.UID != v.decoded.UID
	var facts []Fact
	switch {
	case v.arrival == Deleted && replaced:
		return nil
	case v.arrival == Deleted:
		delete(s.latest, v.object)
		return s.declare(v, s.write(v, Delete, nil, at))
	case before != nil && !replaced && v.decoded.Version != 0 && v.decoded.Version == before.decoded.Version:
		return nil
	case v.arrival == Listed, v.arrival == Modified && before == nil:
		facts = append(facts, s.write(v, Get, nil, at))
	case before == nil:
		facts = append(facts, s.write(v, Create, writerBetween(nil, v.managers), at))
	case replaced:
		facts = append(facts, s.write(before, Delete, nil, at), s.write(v, Create, writerBetween(nil, v.managers), at))
	default:
		facts = append(facts, s.write(v, Update, v.writerSince(before), at))
		facts[0].Write.Base = before.decoded.Version
		facts[0].Write.Watch.Missed = max(0, v.decoded.Generation-before.decoded.Generation-1)
		facts = append(facts, collision(before, v, facts[0])...)
	}
	s.latest[v.object] = v
	return s.declare(v, facts...)
}

// writerSince returns the entry of whoever made the version. It has no manager, or is nil, if that is unknown.
func (v *Version) writerSince(before *Version) *managerEntry {
	if by := writerBetween(before.managers, v.managers); by != nil {
		return by
	}
	changes := object.Diff(before.decoded.State, v.decoded.State)
	isOutside := func(d object.Delta) bool { return !d.Field.IsWithin(object.FieldID{Name: Status}) }
	if len(changes) == 0 || slices.ContainsFunc(changes, isOutside) {
		return nil
	}
	// Anyone else who set a value would have an entry too. And a count that falls to zero is left out, as happens
	// all through a rollout.
	isOwners := func(d object.Delta) bool { return d.Sets() || d.From.Parsed().Type == gjson.Number }
	owners := slices.DeleteFunc(slices.Clone(v.managers), func(e managerEntry) bool { return e.subresource != Status })
	if len(owners) == 1 && slices.ContainsFunc(changes, isOwners) {
		return &owners[0]
	}
	return &managerEntry{managerID: managerID{subresource: Status}}
}

func (s *Sequence) write(v *Version, verb string, by *managerEntry, at time.Time) Fact {
	// Rules order writes by time too, so no two may share one.
	s.clock = Later(s.clock.Add(time.Microsecond), at.UTC())
	who, subresource := &Actor{}, ""
	if by != nil {
		who.Manager = by.manager
		who.Program = by.manager
		subresource = by.subresource
	}
	w := &Write{
		Schema: v.schema, Object: v.object, Verb: verb, Code: http.StatusOK, UID: v.decoded.UID,
		Subresource: subresource, Watch: &Watch{Patience: s.Patience, Untracked: !v.HasManagedFields()},
	}
	if verb != Delete {
		w.Result = v.decoded.State
		w.Version = v.decoded.Version
		w.Generation = v.decoded.Generation
		w.Terminating = v.decoded.Terminating
	}
	// The key is the same for whoever watches, unless the versions were taken out of a file.
	number := cmp.Or(v.decoded.Version, uint64(s.clock.UnixMicro()))
	key := Hash(v.object.Kind, v.object.Namespace, v.object.Name, w.UID, strconv.FormatUint(number, 10), verb)
	return Fact{Evidence: Evidence{Key: key, At: s.clock, Watched: true}, Who: who, Write: w}
}

// declare adds what a version declares to the facts of its writes.
func (s *Sequence) declare(v *Version, writes ...Fact) []*Packed {
	last := writes[len(writes)-1]
	for _, declared := range v.declarations {
		f := Fact{Evidence: last.Evidence, Who: last.Who, Declaration: declared}
		f.Key = Hash(strconv.FormatUint(last.Key, 10), declared.Key.Rule)
		declared.Cause = f.Evidence
		if last.Who.Manager != "" {
			declared.Who = last.Who
		}
		writes = append(writes, f)
	}
	if v.deployer != nil {
		f := Fact{Evidence: last.Evidence, Who: last.Who, Deployer: v.deployer}
		f.Key = Hash(strconv.FormatUint(last.Key, 10), "deployer")
		writes = append(writes, f)
	}
	return wholeEach(writes)
}

// Replay returns the facts in versions that were saved, in any order, and so have only the times in their metadata.
func Replay(versions []*Version) []*Packed {
	// A resourceVersion counts the writes to a whole cluster.
	slices.SortStableFunc(versions, func(a, b *Version) int {
		// Of the copies of one version, the one that tells who made it comes first.
		order := []Arrival{Modified, Added, Listed, Deleted}
		return cmp.Or(cmp.Compare(a.decoded.Version, b.decoded.Version),
			slices.Index(order, a.arrival)-slices.Index(order, b.arrival))
	})
	s := Sequence{clock: time.Unix(0, 0).UTC()}
	deleted := map[finding.Object]bool{}
	var facts []*Packed
	for _, v := range versions {
		// kubectl calls the objects that it starts with ADDED too, and does so again when it is run again.
		if v.arrival == Added && !deleted[v.object] {
			v.arrival = Listed
		}
		deleted[v.object] = v.arrival == Deleted
		facts = append(facts, s.Next(v, Later(v.created, newestStamp(v.managers)))...)
	}
	return facts
}

// Judges reports whether a resource is among those that were asked for.
func (d *Digester) Judges(r object.Resource) bool {
	return d.catalog.Judged(r.Group, r.Name) != nil
}

// Inventory is all that a list of the API found. What was known before and is not in it went while nobody watched.
type Inventory struct {
	Scopes   []Scope
	Objects  map[finding.Object]bool
	Declared map[DeclarationKey]bool
}

// Scope is what one list covered. An empty Namespace is all.
type Scope struct{ Group, Resource, Namespace string }

// Covers reports whether an object would have been found.
func (i *Inventory) Covers(group, resource, namespace string) bool {
	return slices.Contains(i.Scopes, Scope{group, resource, ""}) ||
		slices.Contains(i.Scopes, Scope{group, resource, namespace})
}

// Inventory returns the objects seen so far, by lists that began at the given time.
func (s *Sequence) Inventory(scopes []Scope, began time.Time) *Packed {
	inventory := &Inventory{Scopes: scopes, Objects: map[finding.Object]bool{}, Declared: map[DeclarationKey]bool{}}
	for ref, v := range s.latest {
		inventory.Objects[ref] = true
		for _, declared := range v.declarations {
			inventory.Declared[declared.Key] = true
		}
	}
	return Whole(&Fact{Evidence: lookAt("inventory", began), Inventory: inventory})
}

// Deletion returns the write by which an object went before an inventory. Nobody is known to have made it.
func Deletion(schema *object.Schema, ref finding.Object, inventory Evidence) *Fact {
	inventory.Key = Hash(strconv.FormatUint(inventory.Key, 10), ref.Kind, ref.Namespace, ref.Name)
	w := &Write{Schema: schema, Object: ref, Verb: Delete, Code: http.StatusOK, Watch: &Watch{}}
	return &Fact{Evidence: inventory, Who: &Actor{}, Write: w}
}
