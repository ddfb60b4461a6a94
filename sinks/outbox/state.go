package outbox

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tussle/tussle/detect"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/sinks"
	"github.com/tussle/tussle/sinks/present"
)

// In format 1 each alert stands for the one finding whose id it has. Format 2 does not say which members were
// named, and holds values that are now hidden.
const stateFormat = 3

// cluster is one cluster's share of the outbox. Its exported fields are stored.
type cluster struct {
	Format int                     `json:"format"`
	Open   map[string]*openFinding `json:"episodes,omitempty"`
	// Queues is keyed by the sink's name.
	Queues map[string]*queue `json:"lanes,omitempty"`

	name string
	// byIncident indexes Open.
	byIncident index
	// version counts changes, and committed is the latest that is safely stored.
	version, committed uint64
}

type openFinding struct {
	// Outline is enough of the finding to resolve it, should it vanish without an update.
	Outline   finding.Finding `json:"outline"`
	Explained bool            `json:"explained,omitempty"`
}

// index has the ids of the findings in each group.
type index map[string]map[string]bool

func (x index) add(group, id string) {
	if x[group] == nil {
		x[group] = map[string]bool{}
	}
	x[group][id] = true
}

func (x index) remove(group, id string) {
	delete(x[group], id)
	if len(x[group]) == 0 {
		delete(x, group)
	}
}

func newCluster(name string) *cluster {
	return &cluster{
		Format: stateFormat, Open: map[string]*openFinding{}, Queues: map[string]*queue{},
		name: name, byIncident: index{},
	}
}

func (c *cluster) setOpen(f *finding.Finding, explained bool) {
	c.removeOpen(f.ID)
	c.Open[f.ID] = &openFinding{Outline: outline(*f), Explained: explained}
	c.byIncident.add(present.IncidentID(f, nil), f.ID)
}

func (c *cluster) removeOpen(id string) {
	if known := c.Open[id]; known != nil {
		c.byIncident.remove(present.IncidentID(&known.Outline, nil), id)
		delete(c.Open, id)
	}
}

func (c *cluster) queue(to *sender) *queue {
	if c.Queues[to.Name] == nil {
		c.Queues[to.Name] = newQueue()
		c.Queues[to.Name].Destination = to.Destination
	}
	return c.Queues[to.Name]
}

// touch marks the cluster as changed, and returns its new version.
func (c *cluster) touch() uint64 {
	c.version++
	return c.version
}

// UnmarshalJSON gives a stored queue the maps that were left out as empty.
func (q *queue) UnmarshalJSON(data []byte) error {
	type plain queue
	*q = *newQueue()
	return json.Unmarshal(data, (*plain)(q))
}

func (c *cluster) intact() bool {
	malformed := func(e *entry) bool {
		return e == nil || (e.Type == sinks.Changed) != (e.Change != nil) || (e.Change == nil) == (e.Finding == nil) ||
			e.Change != nil && e.Incident != nil
	}
	for _, q := range c.Queues {
		if q == nil || q.Threads == nil || q.Receipts == nil || q.Members == nil || q.EndedWarnings == nil ||
			!filled(q.Alerts) || !filled(q.Posts) || !filled(q.Unresolved) || slices.ContainsFunc(q.Entries, malformed) {
			return false
		}
		for _, r := range q.Unresolved {
			if r.Message.Type != sinks.Resolved || malformed(&entry{Message: r.Message}) {
				return false
			}
		}
	}
	return c.Queues != nil && filled(c.Open)
}

// filled reports whether neither a map nor any of its values is nil.
func filled[T any](m map[string]*T) bool {
	return m != nil && !slices.Contains(slices.Collect(maps.Values(m)), nil)
}

// Snapshot is a cluster's state at one moment.
type Snapshot struct {
	Data []byte

	of      *cluster
	version uint64
}

// Snapshot returns a cluster's state, to be stored and then passed to Committed.
func (o *Outbox) Snapshot(name string) (Snapshot, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	c := o.clusters[name]
	if c == nil {
		c = newCluster(name)
	}
	data, err := json.Marshal(c)
	if err != nil {
		return Snapshot{}, fmt.Errorf("encoding the outbox of cluster %q: %w", name, err)
	}
	return Snapshot{Data: data, of: c, version: c.version}, nil
}

// Committed says that a snapshot is safely stored, which lets its messages go out.
func (o *Outbox) Committed(s Snapshot) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if s.of != nil && s.version > s.of.committed {
		s.of.committed = s.version
		o.wakeSenders()
	}
}

// CommitAll lets every queued message go out. It is for a caller that stores nothing, and so needs no snapshots.
func (o *Outbox) CommitAll() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, c := range o.clusters {
		if c.version > c.committed {
			c.committed = c.version
			o.wakeSenders()
		}
	}
}

// Load replaces a cluster's state with a committed snapshot's Data, and resumes its sends.
func (o *Outbox) Load(name string, data []byte) error {
	c, err := decodeCluster(name, data)
	if err != nil {
		return fmt.Errorf("reading the outbox of cluster %q: %w", name, err)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.fitQueues(c)
	o.drop(name)
	o.clusters[name] = c
	o.wakeSenders()
	return nil
}

func decodeCluster(name string, data []byte) (*cluster, error) {
	c := newCluster(name)
	c.Format = 0
	err := json.Unmarshal(data, c)
	switch {
	case c.Format > stateFormat:
		return nil, fmt.Errorf("it has format %d, from a newer tussle; this one reads format %d",
			c.Format, stateFormat)
	case err != nil:
		return nil, fmt.Errorf("it is damaged: %w", err)
	case c.Format < 1 || !c.intact():
		return nil, errors.New("it is damaged")
	}
	if c.Format == 1 {
		for _, q := range c.Queues {
			for finding := range q.Alerts {
				q.Members[finding] = finding
			}
		}
	}
	if c.Format < 3 {
		c.upgradeFormat2()
	}
	c.Format = stateFormat
	c.buildIndexes()
	return c, nil
}

func (c *cluster) buildIndexes() {
	for id, open := range c.Open {
		c.byIncident.add(present.IncidentID(&open.Outline, nil), id)
	}
	for _, q := range c.Queues {
		for _, e := range q.Entries {
			q.indexEntry(e)
		}
		for member, alertID := range q.Members {
			q.byAlert.add(alertID, member)
		}
	}
}

// upgradeFormat2 takes each member as named, and hides the values that are no longer shown.
func (c *cluster) upgradeFormat2() {
	screen := func(findings []finding.Finding) {
		for i := range findings {
			detect.ScreenStoredFinding(&findings[i])
		}
	}
	for _, e := range c.Open {
		detect.ScreenStoredFinding(&e.Outline)
	}
	for _, q := range c.Queues {
		for member, alertID := range q.Members {
			if a := q.Alerts[alertID]; a != nil {
				a.markNamed(member)
			}
		}
		for _, a := range q.Alerts {
			screen(a.Ended)
		}
		for _, e := range q.Entries {
			if e.Change != nil {
				detect.ScreenStoredChange(e.Change)
				continue
			}
			detect.ScreenStoredFinding(e.Finding)
			screen(cmp.Or(e.Incident, &sinks.Incident{}).Others)
		}
	}
	c.touch()
}
