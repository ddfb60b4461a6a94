package historydb

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/internal/store"
)

const (
	webhookKinds = "('MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration')"
	// maxPageBytes ends a page of writes early, where each has a large diff or manifest of its own.
	maxPageBytes = 1 << 20
)

// Clusters implements Reader.
func (db *DB) Clusters(ctx context.Context) ([]Cluster, error) {
	all := []Cluster{}
	err := db.read(ctx, func(t *tx) {
		var c Cluster
		var gap Gap
		var seen string
		gaps := map[string][]Gap{}
		t.each("SELECT cluster, first_at, last_at, lost FROM gaps ORDER BY first_at", nil,
			values{&c.Name, stamp{&gap.From}, stamp{&gap.To}, &gap.Lost}, func() { gaps[c.Name] = append(gaps[c.Name], gap) })
		t.each("SELECT name, first_at, last_at, heard_at, pruned, seen FROM clusters", nil,
			values{&c.Name, stamp{&c.First}, stamp{&c.Last}, stamp{&c.Heard}, &c.Pruned, &seen}, func() {
				c.Gaps = gaps[c.Name]
				c.Seen = fromJSON[Seen](t, seen)
				all = append(all, c)
			})
	})
	slices.SortFunc(all, func(a, b Cluster) int { return cmp.Compare(a.Name, b.Name) })
	return all, err
}

func (p Paging) limit(most int) int {
	if p.Limit < 1 {
		return most
	}
	return min(p.Limit, most)
}

// parse reads the cursor into the places, and reports whether there is one.
func (p Paging) parse(t *tx, form string, into ...any) bool {
	if _, err := fmt.Sscanf(p.After, form, into...); err != nil && p.After != "" {
		t.fail(QueryError("the cursor is not one that an earlier page returned"))
	}
	return p.After != ""
}

// Findings implements Reader.
func (db *DB) Findings(ctx context.Context, q FindingQuery) (Page[Finding], error) {
	page := Page[Finding]{Items: []Finding{}}
	err := db.read(ctx, func(t *tx) {
		var where conditions
		where.addIf(q.Incident != "", "incident = coalesce((SELECT incident FROM findings WHERE id = ?), ?)",
			text(q.Incident), text(q.Incident))
		where.addIf(q.Cluster != "", "cluster = ?", text(q.Cluster))
		where.addIf(q.Open, "urgency > 0")
		where.addIf(q.Past, "urgency = 0")
		where.addIf(!q.Since.IsZero(), "(urgency > 0 OR last_at >= ?)", nanos(q.Since))
		where.addIf(!q.Until.IsZero(), "first_at <= ?", nanos(q.Until))
		where.addContains("names", q.Object)
		where.addContains("writers", q.Writer)
		const cursor = "%d.%d.%s"
		var urgency, first int64
		var id, detail, last string
		hasCursor := q.parse(t, cursor, &urgency, &first, &id)
		where.addIf(hasCursor, "(urgency, first_at, id) < (?, ?, ?)", urgency, first, text(id))
		limit := q.limit(MaxFindings)
		t.each("SELECT urgency, first_at, id, detail FROM findings"+where.String()+
			" ORDER BY urgency DESC, first_at DESC, id DESC LIMIT ?", append(where.args, limit+1),
			values{&urgency, &first, &id, &detail}, func() {
				if len(page.Items) == limit {
					page.Next = last
					return
				}
				last = fmt.Sprintf(cursor, urgency, first, id)
				page.Items = append(page.Items, Finding{Finding: fromJSON[finding.Finding](t, detail)})
			})
		t.showDecisions(page.Items)
		for i := range page.Items {
			if q.Incident != "" {
				t.addLife(&page.Items[i])
			}
		}
	})
	page.Items = slices.DeleteFunc(page.Items, func(f Finding) bool { return q.Open && f.Status == finding.Resolved })
	return page, err
}

func (t *tx) findingsWhere(where string, args ...any) (found []Finding) {
	var detail string
	t.each("SELECT detail FROM findings WHERE "+where, args, values{&detail},
		func() { found = append(found, Finding{Finding: fromJSON[finding.Finding](t, detail)}) })
	return found
}

func (t *tx) addLife(f *Finding) {
	var step Transition
	var severity int
	// Where the times are equal, a finding fires first and resolves last.
	t.each(`SELECT at, transition, severity FROM transitions WHERE finding = ?
		ORDER BY transition <> 'fired', transition = 'resolved', at, severity`,
		values{f.ID}, values{stamp{&step.At}, &step.Transition, &severity}, func() {
			step.Severity = finding.Severity(severity)
			f.Transitions = append(f.Transitions, step)
		})
	t.eachDecision(" WHERE finding = ?", values{f.ID}, func(d Decided) { f.Decisions = append(f.Decisions, d.Decision) })
}

// Objects implements Reader.
func (db *DB) Objects(ctx context.Context, q ObjectQuery) (Page[Object], error) {
	page := Page[Object]{Items: []Object{}}
	err := db.read(ctx, func(t *tx) {
		const order = "cluster, kind, namespace, name, id"
		var where conditions
		where.addIf(true, "kind <> ''")
		where.addIf(q.Cluster != "", "cluster = ?", text(q.Cluster))
		where.addIf(q.Webhooks, "kind IN "+webhookKinds)
		where.addContains("lower(name)", q.Name)
		var id, last ID
		hasCursor := q.parse(t, "%d", &id)
		where.addIf(hasCursor, "("+order+") > (SELECT "+order+" FROM objects WHERE id = ?)", id)
		var o Object
		var writer string
		limit := q.limit(MaxObjects)
		t.each("SELECT "+order+", api_group, last_at, changed_at, writer, deleted FROM objects"+where.String()+
			" ORDER BY "+order+" LIMIT ?", append(where.args, limit+1), values{
			&o.Cluster, &o.Object.Kind, &o.Object.Namespace, &o.Object.Name, &id, &o.Object.Group,
			stamp{&o.Last}, stamp{&o.Changed}, &writer, &o.Deleted,
		}, func() {
			if len(page.Items) == limit {
				page.Next = fmt.Sprintf("%d", last)
				return
			}
			last = id
			o.Writer = fromJSON[finding.Writer](t, writer)
			page.Items = append(page.Items, o)
		})
	})
	return page, err
}

// Writes implements Reader.
func (db *DB) Writes(ctx context.Context, q WriteQuery) (Writes, error) {
	page := Writes{Page: Page[Row]{Items: []Row{}}, Effects: map[ID]*Effect{}, Manifests: map[ID]string{}}
	err := db.read(ctx, func(t *tx) {
		const cursor = "%d.%d"
		object := objectID(q.Cluster, q.Object)
		var where conditions
		where.addIf(true, "object = ?", object)
		where.addIf(!q.Since.IsZero(), "at >= ? AND (at >= ? OR last_at >= ?)",
			nanos(q.Since.Add(-foldPeriod)), nanos(q.Since), nanos(q.Since))
		where.addIf(!q.Until.IsZero(), "at <= ?", nanos(q.Until))
		var at, key int64
		hasCursor := q.parse(t, cursor, &at, &key)
		where.addIf(hasCursor, "(at, event) < (?, ?)", at, key)
		limit := q.limit(MaxWrites)
		var rows []Row
		t.eachRow(where.String()+" ORDER BY at DESC, event DESC LIMIT ?", append(where.args, limit+1),
			func(row Row) { rows = append(rows, row) })
		size := 0
		for some := range slices.Chunk(rows[:min(len(rows), limit)], 128) {
			if size < maxPageBytes {
				size += t.addToPage(&page, object, some, q.Manifests)
			}
		}
		if n := len(page.Items); n < len(rows) {
			page.Next = fmt.Sprintf(cursor, nanos(rows[n-1].At), rows[n-1].Key)
		}
	})
	return page, err
}

// addToPage adds rows with what they refer to, and returns the size of that.
func (t *tx) addToPage(page *Writes, object ID, rows []Row, withManifests bool) (size int) {
	page.Items = append(page.Items, rows...)
	var effects, manifests []ID
	for _, row := range rows {
		for _, id := range []ID{row.Effect, row.Revealed} {
			if id != 0 && page.Effects[id] == nil {
				effects = append(effects, id)
			}
		}
		if withManifests && row.Manifest != 0 && page.Manifests[row.Manifest] == "" {
			manifests = append(manifests, row.Manifest)
		}
	}
	var id ID
	var content []byte
	if effects != nil {
		t.each("SELECT id, detail FROM effects WHERE object = ? AND id IN "+listOf(effects), values{object},
			values{&id, &content}, func() {
				page.Effects[id] = fromJSON[*Effect](t, string(content))
				size += len(content)
			})
	}
	if manifests != nil {
		t.each("SELECT id, json_zstd FROM manifests WHERE object = ? AND id IN "+listOf(manifests), values{object},
			values{&id, &content}, func() {
				manifest, err := store.Decompress(content)
				t.fail(err)
				page.Manifests[id] = string(manifest)
				size += len(manifest)
			})
	}
	return size
}
