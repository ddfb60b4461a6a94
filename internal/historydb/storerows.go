package historydb

import (
	"cmp"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/internal/store"
	"github.com/tussle/tussle/sinks/report"
)

// keptWhole is how many of an object's latest writes are never folded. It is all that a detector
// remembers of one, and so all that it can still classify anew.
const keptWhole = 5120

// objectRow is a row of the table objects.
type objectRow struct {
	id                             ID
	first, last, changed, foldedAt time.Time
	writer                         string
	deleted                        bool
	unfolded                       int
}

func (t *tx) storeRows(id ID, b *objectBatch, whole int) {
	o := objectRow{id: id, writer: "{}"}
	t.each("SELECT first_at, last_at, changed_at, writer, deleted, folded_at, unfolded FROM objects WHERE id = ?",
		values{id}, values{
			stamp{&o.first}, stamp{&o.last}, stamp{&o.changed}, &o.writer, &o.deleted, stamp{&o.foldedAt}, &o.unfolded,
		}, func() {})
	// Within the time that is folded, a write cannot be told from those that were counted. Only a replay brings one.
	rows := slices.DeleteFunc(distinct(b.Rows), func(r queuedRow) bool {
		return !o.foldedAt.IsZero() && !r.At.Before(o.first) && !r.At.After(o.foldedAt)
	})
	t.noteRows(&o, rows, b.Effects)
	if o.unfolded > 3*whole {
		rows = t.foldOldest(&o, b, rows, whole)
	}
	t.insertRows(id, b, rows)
	t.exec(`INSERT INTO objects VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET
		first_at = excluded.first_at, last_at = excluded.last_at, changed_at = excluded.changed_at,
		writer = excluded.writer, deleted = excluded.deleted, folded_at = excluded.folded_at, unfolded = excluded.unfolded`,
		id, text(b.Cluster), text(b.Object.Kind), text(b.Object.Group), text(b.Object.Namespace), text(b.Object.Name),
		nanos(o.first), nanos(o.last), nanos(o.changed), o.writer, o.deleted, nanos(o.foldedAt), o.unfolded)
}

func compareRows(a, b Row) int { return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.Key, b.Key)) }

// distinct sorts rows, and makes one of each write's. Those that came later are later in the list.
func distinct(rows []queuedRow) []queuedRow {
	slices.SortStableFunc(rows, func(a, b queuedRow) int { return compareRows(a.Row, b.Row) })
	kept := rows[:0]
	for _, row := range rows {
		last := len(kept) - 1
		switch {
		case last < 0 || compareRows(kept[last].Row, row.Row) != 0:
			kept = append(kept, row)
		case row.Revises:
			row.Manifest = cmp.Or(row.Manifest, kept[last].Manifest)
			kept[last] = row
		}
	}
	return kept
}

// noteRows brings what is known of an object up to some sorted rows.
func (t *tx) noteRows(o *objectRow, rows []queuedRow, effects map[ID]*Effect) {
	o.unfolded += len(rows)
	var latest *Effect
	for _, row := range rows {
		o.first = fact.Earlier(o.first, row.At)
		o.last = fact.Later(o.last, row.At)
		if at := row.At.Add(row.Delay); effects[row.Effect].mayChange() && !at.Before(o.changed) {
			o.changed = at
			latest = effects[row.Effect]
		}
	}
	if latest != nil {
		o.writer = toJSON(t, latest.Writer)
		o.deleted = slices.ContainsFunc(latest.Changes, func(c Change) bool { return c.Deletes() })
	}
}

// foldOldest folds all but the latest of an object's stored and new rows. It returns those still to be stored.
func (t *tx) foldOldest(o *objectRow, b *objectBatch, added []queuedRow, whole int) []queuedRow {
	// The period that was folded last is folded again, together with what has come since.
	folded := o.foldedAt
	from := max(0, nanos(folded.Truncate(foldPeriod))-1)
	shapes := map[ID]shape{}
	var effect ID
	var stored shape
	t.each("SELECT id, shape, outcome FROM effects WHERE object = ? AND last_at > ?", values{o.id, from},
		values{&effect, &stored.id, &stored.outcome}, func() { shapes[effect] = stored })
	for id, e := range b.Effects {
		shapes[id] = shape{e.shape(), e.Outcome}
	}
	var all []queuedRow
	t.eachRow(" WHERE object = ? AND at > ?", values{o.id, from}, func(row Row) { all = append(all, queuedRow{Row: row}) })
	early := func(row queuedRow) bool { return !row.At.After(folded) }
	all = distinct(append(all, slices.DeleteFunc(slices.Clone(added), early)...))
	o.unfolded = len(all) - countUntil(all, folded)
	if o.unfolded <= 2*whole {
		return added
	}
	o.foldedAt = all[len(all)-whole-1].At
	old := all[:countUntil(all, o.foldedAt)]
	o.unfolded = len(all) - len(old)

	kept := fold(old, shapes, t.beginnings(b.Cluster, o))
	until := nanos(o.foldedAt)
	t.exec("DELETE FROM writes WHERE object = ? AND at > ? AND at <= ?", o.id, from, until)
	// An effect or a manifest that only these rows had goes with them, unless one that is kept has it.
	effects, manifests := spansOf(kept)
	for table, needed := range map[string]map[ID]span{"effects": effects, "manifests": manifests} {
		t.exec("DELETE FROM "+table+" WHERE object = ? AND first_at > ? AND last_at <= ? AND id NOT IN "+
			listOf(slices.Collect(maps.Keys(needed))), o.id, from, until)
	}
	isFolded := func(row queuedRow) bool { return !early(row) && !row.At.After(o.foldedAt) }
	return append(kept, slices.DeleteFunc(added, isFolded)...)
}

// countUntil counts the sorted rows that are no later than a time.
func countUntil(rows []queuedRow, last time.Time) int {
	return sort.Search(len(rows), func(i int) bool { return rows[i].At.After(last) })
}

// beginnings returns what tells whether a row is among those with which a finding began. Reports show those one by one.
func (t *tx) beginnings(cluster string, o *objectRow) (isBeginning func(Row) bool) {
	var trigger string
	var first time.Time
	var firsts []time.Time
	triggers := map[string]bool{}
	t.each("SELECT trigger_id, first_at FROM findings WHERE cluster = ? AND object = ?", values{text(cluster), o.id},
		values{&trigger, stamp{&first}}, func() {
			triggers[trigger] = trigger != ""
			firsts = append(firsts, first)
		})
	slices.SortFunc(firsts, time.Time.Compare)
	return func(row Row) bool {
		next, _ := slices.BinarySearchFunc(firsts, row.At.Add(-report.BurstGap), time.Time.Compare)
		return triggers[row.AuditID] || next < len(firsts) && firsts[next].Sub(row.At) <= report.BurstGap
	}
}

// span is the times of the first and the last row that refer to something.
type span struct{ first, last int64 }

func spansOf(rows []queuedRow) (effects, manifests map[ID]span) {
	effects, manifests = map[ID]span{}, map[ID]span{}
	widen := func(spans map[ID]span, id ID, at int64) {
		if s, known := spans[id]; known {
			spans[id] = span{min(s.first, at), max(s.last, at)}
		} else if id != 0 {
			spans[id] = span{at, at}
		}
	}
	for _, row := range rows {
		at := nanos(row.At)
		widen(effects, row.Effect, at)
		widen(effects, row.Revealed, at)
		widen(manifests, row.Manifest, at)
	}
	return effects, manifests
}

func (t *tx) insertRows(object ID, b *objectBatch, rows []queuedRow) {
	var news, revisions, effects, manifests []values
	for _, r := range rows {
		row := values{
			object, nanos(r.At), r.Key, text(r.AuditID), int64(r.Delay), r.Effect, r.Revealed, r.Manifest,
			r.Folded, nanos(r.Until), r.Varied,
		}
		if r.Revises {
			revisions = append(revisions, row)
		} else {
			news = append(news, row)
		}
	}
	t.insert("writes", news, "DO NOTHING")
	t.insert("writes", revisions, `(object, at, event) DO UPDATE SET
		delay = excluded.delay, effect = excluded.effect, revealed = excluded.revealed,
		manifest = CASE WHEN excluded.manifest = 0 THEN writes.manifest ELSE excluded.manifest END`)

	// What the batch lacks belongs to rows that were stored before.
	effectSpans, manifestSpans := spansOf(rows)
	for id, s := range effectSpans {
		if e := b.Effects[id]; e != nil {
			effects = append(effects, values{
				object, id, s.first, s.last, e.shape(), text(e.Writer.User), text(e.Writer.Manager), text(e.Verb),
				string(e.Outcome), toJSON(t, e),
			})
		}
	}
	for id, s := range manifestSpans {
		if manifest := b.Manifests[id]; manifest != "" {
			manifests = append(manifests, values{object, id, s.first, s.last, store.Compress([]byte(manifest))})
		}
	}
	for table, added := range map[string][]values{"effects": effects, "manifests": manifests} {
		t.insert(table, added, "(object, id) DO UPDATE SET first_at = LEAST("+table+".first_at, excluded.first_at), "+
			"last_at = GREATEST("+table+".last_at, excluded.last_at)")
	}
}

// eachRow visits those that a WHERE clause selects.
func (t *tx) eachRow(where string, args values, visit func(Row)) {
	var r Row
	t.each("SELECT at, event, audit_id, delay, effect, revealed, manifest, folded, last_at, varied FROM writes"+where,
		args, values{
			stamp{&r.At}, &r.Key, &r.AuditID, &r.Delay, &r.Effect, &r.Revealed, &r.Manifest, &r.Folded, stamp{&r.Until},
			&r.Varied,
		}, func() { visit(r) })
}
