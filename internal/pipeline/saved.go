package pipeline

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/ingest"
	"github.com/tussle/tussle/internal/words"
	"github.com/tussle/tussle/sinks/report"
)

// savedVersions gathers the objects in saved output of kubectl get.
type savedVersions struct {
	digester *fact.Digester
	mu       sync.Mutex
	versions []*fact.Version
	// dumps, unless it is nil, takes one version of each object.
	dumps map[finding.Object]dump
}

func (s *savedVersions) add(object ingest.Object) error {
	arrival := fact.Modified
	switch object.Event {
	case "ADDED":
		arrival = fact.Added
	case "DELETED":
		arrival = fact.Deleted
	}
	version, err := s.digester.ReadVersion(object.JSON, "", arrival)
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.versions = append(s.versions, version)
		if _, known := s.dumps[version.Object()]; s.dumps != nil && !known {
			s.dumps[version.Object()] = dump{version, string(object.JSON)}
		}
	}
	return err
}

// addTo gives the versions to the named cluster. Objects name none, so beside one cluster's audit log they are its.
func (s *savedVersions) addTo(log *Log, cluster string) {
	facts := fact.Replay(s.versions)
	if len(facts) == 0 {
		return
	}
	if cluster == "" && len(log.Clusters) == 1 {
		cluster = log.Clusters[0].Name
	}
	cluster = cmp.Or(cluster, "default")
	at := slices.IndexFunc(log.Clusters, func(c report.Cluster) bool { return c.Name == cluster })
	if at < 0 {
		at = len(log.Clusters)
		log.Clusters = append(log.Clusters, report.Cluster{Name: cluster, Start: facts[0].When()})
	}
	log.dumps = s.dumps
	log.dumped = cluster
	c := &log.Clusters[at]
	c.Facts = append(c.Facts, facts...)
	if last := facts[len(facts)-1].When(); last.After(c.End) {
		c.End = last
		log.ends[cluster] = last
	}
	for _, version := range s.versions {
		log.Watched = words.AppendNew(log.Watched, version.Resource())
	}
	slices.SortFunc(log.Watched, byName)
	if log.Tally.Events > 0 {
		return
	}
	if !slices.ContainsFunc(s.versions, (*fact.Version).HasManagedFields) {
		log.BlindSpots = append(log.BlindSpots, "No object in the input has managedFields, which name the writers and give "+
			"the times. kubectl leaves them out unless it is given --show-managed-fields.")
	}
	if !slices.ContainsFunc(facts, (*fact.Packed).IsWrite) {
		log.BlindSpots = append(log.BlindSpots, "The input has one version of each object, so it shows no change. "+
			`Save a few minutes of "kubectl get -w --show-managed-fields -o json", or use "tussle live".`)
	}
}

// dump is a saved object. Its body only leads the way through managedFields: all that is shown comes from the version,
// in which secrets are hidden.
type dump struct {
	version *fact.Version
	body    string
}

// Owners says who owns each field of a saved object, and reports whether the input has that object.
// There are no owners where it lacks managedFields.
func (l *Log) Owners(s report.Subject) (owners []report.Owner, isSaved bool) {
	d, isSaved := l.dumps[s.Object]
	if !isSaved || s.Cluster != l.dumped {
		return nil, false
	}
	body, state := gjson.Parse(d.body), d.version.State()
	var sets []gjson.Result
	for _, entry := range body.Get("metadata.managedFields").Array() {
		name := func(key string) string { return words.Clip(entry.Get(key).Str, words.MaxName) }
		sets = append(sets, entry.Get("fieldsV1"))
		owners = append(owners, report.Owner{
			Manager: name("manager"), Operation: name("operation"), Subresource: name("subresource"),
			Time: entry.Get("time").Time().UTC(),
		})
	}
	if owners == nil {
		return nil, true
	}
	var nobody report.Owner
	for _, id := range fieldsOf(state) {
		field := report.OwnedField{Path: id.Path(), Value: state.Get(id).String()}
		holders := holdersOf(id.PathIn(state), sets, body)
		if holders == nil {
			nobody.Fields = append(nobody.Fields, field)
		}
		for _, i := range holders {
			field.SharedWith = nil
			for _, other := range holders {
				if owners[other].Manager != owners[i].Manager {
					field.SharedWith = words.AppendNew(field.SharedWith, owners[other].Manager)
				}
			}
			owners[i].Fields = append(owners[i].Fields, field)
		}
	}
	return slices.DeleteFunc(append(owners, nobody), func(o report.Owner) bool { return o.Fields == nil }), true
}

// fieldsOf leaves out the type, and the order of each list, which nobody owns.
func fieldsOf(state *object.State) (ids []object.FieldID) {
	for _, section := range state.Sections {
		for _, f := range section.Fields {
			switch section.Name {
			case object.Annotations, object.Finalizers, object.Labels, object.Owners:
				ids = append(ids, object.MetadataField(section.Name, f.Name))
			case object.Body, object.Status:
				if !strings.HasSuffix(f.Name, "[]") {
					ids = append(ids, object.FieldID{Name: f.Name})
				}
			}
		}
	}
	for _, webhook := range state.Webhooks {
		for _, f := range webhook.Fields {
			ids = append(ids, object.FieldID{Webhook: webhook.Name, Name: f.Name})
		}
	}
	return ids
}

// holdersOf returns the indexes of the sets that hold a field. A set that ends above the field holds a value that is
// owned whole, such as a selector, unless another set goes deeper.
func holdersOf(path object.Path, sets []gjson.Result, value gjson.Result) (holders []int) {
	sets = slices.Clone(sets)
	for depth, step := range path {
		value = valueAt(value, step)
		var reached []int
		goesOn := false
		for i := range sets {
			sets[i] = setAt(sets[i], step, value)
			isEnd := depth == len(path)-1 || len(sets[i].Map()) == 0
			if sets[i].Exists() && isEnd {
				reached = append(reached, i)
			}
			goesOn = goesOn || !isEnd
		}
		if !goesOn {
			return reached
		}
	}
	return nil
}

func valueAt(parent gjson.Result, step object.Step) gjson.Result {
	if step.By == "" {
		return parent.Get(gjson.Escape(step.Name))
	}
	for _, item := range parent.ForEach {
		key := item.Get(step.By).String()
		if step.By == object.KindAndName {
			key = item.Get("kind").Str + "/" + item.Get("name").Str
		}
		if key == step.Name {
			return item
		}
	}
	return gjson.Result{}
}

// setAt follows a step through a set of fields. An item is told by its contents, as the set may use other keys.
func setAt(set gjson.Result, step object.Step, value gjson.Result) gjson.Result {
	if step.By == "" {
		return set.Get(gjson.Escape("f:" + step.Name))
	}
	for key, inner := range set.ForEach {
		form, text, _ := strings.Cut(key.Str, ":")
		if form == "v" && gjson.Parse(text).Str == step.Name || form == "k" && fact.HasKeys(value, text) {
			return inner
		}
	}
	return gjson.Result{}
}
