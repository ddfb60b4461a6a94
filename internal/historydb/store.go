package historydb

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
)

// storeTimeout ends a transaction with a database that has stopped answering.
const storeTimeout = time.Minute

func (db *DB) store(ctx context.Context, b *batch) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	return db.write(ctx, func(t *tx) {
		clusters := b.clusters()
		for _, name := range slices.Sorted(maps.Keys(clusters)) {
			t.storeCluster(clusters[name])
		}
		// The findings come first, since a write that set one off is never folded.
		for _, u := range b.Updates {
			t.storeFinding(&u.Finding, u.Noted)
			t.storeTransition(u.Transition, &u.Finding)
		}
		for id, o := range b.Objects {
			t.storeRows(id, o, cmp.Or(db.keepsWhole, keptWhole))
		}
		for _, lifted := range b.Lifted {
			t.lift(lifted)
		}
		for _, gap := range b.Gaps {
			t.exec(`INSERT INTO gaps VALUES (?, ?, ?, ?, ?) ON CONFLICT (cluster, noted_at) DO UPDATE
				SET first_at = excluded.first_at, last_at = excluded.last_at, lost = excluded.lost
				WHERE excluded.lost >= gaps.lost`,
				text(gap.Cluster), nanos(gap.From), nanos(gap.To), gap.Lost, nanos(gap.Noted))
		}
	})
}

// clusters returns those that the batch is about, with the time that it covers of each.
func (b *batch) clusters() map[string]Cluster {
	all := map[string]Cluster{}
	note := func(name string, at time.Time) {
		all[name] = Cluster{Name: name, First: fact.Earlier(all[name].First, at), Last: fact.Later(all[name].Last, at)}
	}
	for _, o := range b.Objects {
		for _, row := range o.Rows {
			note(o.Cluster, row.At)
		}
	}
	for _, u := range b.Updates {
		// A finding about a stream goes by the wall clock, and not by the cluster's.
		note(u.Finding.Cluster, time.Time{})
	}
	for _, gap := range b.Gaps {
		note(gap.Cluster, gap.From)
	}
	return all
}

// storeCluster widens the time that the history covers. It also locks the cluster's row, so that
// a member that has lost the cluster takes turns with its successor.
func (t *tx) storeCluster(c Cluster) {
	t.exec(`INSERT INTO clusters VALUES (?, ?, ?, ?, FALSE, '{}') ON CONFLICT (name) DO UPDATE SET first_at = CASE
		WHEN excluded.first_at > 0 AND (clusters.first_at = 0 OR excluded.first_at < clusters.first_at)
		THEN excluded.first_at ELSE clusters.first_at END, last_at = GREATEST(clusters.last_at, excluded.last_at)`,
		text(c.Name), nanos(c.First), nanos(c.Last), nanos(time.Now()))
}

func (db *DB) storeStatuses(ctx context.Context, statuses map[string]Status) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	return db.write(ctx, func(t *tx) {
		for _, name := range slices.Sorted(maps.Keys(statuses)) {
			t.storeStatus(statuses[name])
		}
	})
}

func (t *tx) storeStatus(s Status) {
	// A watch remembers when it began for longer than the history does.
	if t.number("SELECT count(*) FROM clusters WHERE name = ? AND pruned", text(s.Name)) > 0 {
		s.First = time.Time{}
	}
	t.storeCluster(s.Cluster)
	// The detector's clock also takes back what an event with a false date has done.
	if !s.Last.IsZero() {
		t.exec("UPDATE clusters SET last_at = ?, seen = ? WHERE name = ?", nanos(s.Last), toJSON(t, s.Seen), text(s.Name))
	}
	if !s.Heard.IsZero() {
		t.exec("UPDATE clusters SET heard_at = ? WHERE name = ?", nanos(s.Heard), text(s.Name))
	}
	for i := range s.Open {
		t.storeFinding(&s.Open[i], s.Noted)
	}
	// The end of these was lost, or their state was.
	for _, f := range t.findingsWhere("cluster = ? AND urgency > 0 AND noted_at < ?", text(s.Name), nanos(s.Noted)) {
		f.Abandon(fact.Later(f.LastSeen, s.Last))
		t.storeFinding(&f.Finding, s.Noted)
		t.storeTransition(finding.Ended, &f.Finding)
	}
}

func (t *tx) storeFinding(f *finding.Finding, noted time.Time) {
	urgency := f.Severity
	if f.Status == finding.Resolved {
		urgency = 0
	}
	names := []string{f.Object.Namespace + "/" + f.Object.Name, f.Webhook}
	for _, field := range f.Fields {
		names = append(names, field.Webhook)
	}
	writers := slices.Clone(f.Sources)
	for _, party := range f.Writers {
		writers = append(writers, party.Label, party.User, party.Manager, party.Pod, party.Impersonator, party.Address)
	}
	names = append(names, f.Owner.QualifiedName())
	searchable := func(all []string) string { return strings.ToLower(text(strings.Join(slices.Compact(all), " "))) }
	t.exec(`INSERT INTO findings VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET
		incident = excluded.incident, object = excluded.object, urgency = excluded.urgency,
		first_at = excluded.first_at, last_at = excluded.last_at,
		noted_at = excluded.noted_at, trigger_id = excluded.trigger_id, names = excluded.names,
		writers = excluded.writers, detail = excluded.detail
		WHERE excluded.noted_at >= findings.noted_at`,
		f.ID, cmp.Or(f.Incident, f.ID), text(f.Cluster), objectID(f.Cluster, f.Object), string(f.Kind), int(urgency),
		nanos(f.FirstSeen), nanos(fact.Later(f.LastSeen, f.ResolvedAt)), nanos(noted), text(f.Trigger),
		searchable(names), searchable(writers), toJSON(t, f))
}

func (t *tx) storeTransition(transition finding.Transition, f *finding.Finding) {
	at := cmp.Or(f.ResolvedAt, f.LastSeen)
	if transition == finding.Fired {
		at = f.DetectedAt
	}
	t.exec("INSERT INTO transitions VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING",
		f.ID, nanos(at), string(transition), int(f.Severity))
}
