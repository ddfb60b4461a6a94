//go:build unix

package historydb

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/internal/testkit/timelinetest"
	"github.com/tussle/tussle/sinks/report"
	"github.com/tussle/tussle/sinks/report/timeline"
)

// randomLife has fights, loops with ever new values, people at work, gaps in the log, and an outage.
func randomLife(random *rand.Rand, acts, longest int) *timelinetest.Cluster {
	c := timelinetest.New()
	c.Create("helm")
	for act := range acts {
		c.Pause = time.Duration(1+random.IntN(900)) * time.Millisecond
		c.Bodiless = random.IntN(5) == 0
		switch n := 1 + random.IntN(longest); random.IntN(7) {
		case 0, 1:
			c.Fight(n)
		case 2:
			for i := range n {
				c.Patch("rotator", timelinetest.Note(fmt.Sprint(act, "-", i)))
			}
		case 3:
			c.Patch("admin", timelinetest.Timeout(int32(1+random.IntN(30)), 1))
			c.Refuse("intern", http.StatusForbidden)
		case 4:
			c.Deaf = true
			c.Patch("ghost", timelinetest.Note("unseen"))
			c.Deaf = false
		case 5:
			c.Delete("admin")
			c.Create("helm")
		case 6:
			for range n {
				c.TimeOut("a.example.com")
			}
		}
	}
	return c
}

// deliver gives facts in batches of any size, with crashes between them.
func deliver(w *watcher, random *rand.Rand, facts []*fact.Packed) {
	for len(facts) > 0 {
		n := min(len(facts), 1+random.IntN(60))
		w.see(facts[:n])
		facts = facts[n:]
		if random.IntN(4) == 0 {
			w.drain()
		}
		if random.IntN(6) == 0 {
			w.crash()
		}
	}
	w.see(nil)
	w.drain()
}

func testEqualsLog(t *testing.T, open opener) {
	db := open()
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 1))
		c := randomLife(random, 12, 8)
		facts := slices.Clone(factsOf(c))
		// Some come late, and some twice.
		for range 10 {
			i := random.IntN(len(facts))
			j := min(len(facts)-1, i+random.IntN(20))
			facts[i], facts[j] = facts[j], facts[i]
			facts = slices.Insert(facts, j, facts[i])
		}
		name := fmt.Sprint("seed-", seed)
		deliver(newWatcher(t, db, name), random, facts)
		sameAsLog(t, load(t, db, Scope{Cluster: name}), c, true)
	}
}

func sameAsLog(t *testing.T, stored timelinetest.Scan, c *timelinetest.Cluster, unfold bool) {
	t.Helper()
	logged := c.Scan()
	name := stored.Log.Stored[0].Cluster
	stored.Log.Stored[0].Cluster = "default"
	findings := logged.Report.Findings
	same(t, name, reports(t, stored.Log, findings, unfold), reports(t, logged.Log, findings, unfold))
	if calls := stored.Log.Stored[0].Calls; calls != nil {
		same(t, name+", failed calls", report.Requests(calls), len(logged.Log.Records()[0].Calls))
	}
}

func testFoldedEqualsLog(t *testing.T, open opener) {
	db := open()
	db.keepsWhole = 20
	// In the last three, one fight turns into another, and they share their refusals.
	for _, seed := range []uint64{0, 1, 2, 3, 4, 5, 25, 45, 53} {
		random := rand.New(rand.NewPCG(seed, 2))
		c := randomLife(random, 8, 200)
		name := fmt.Sprint("seed-", seed)
		deliver(newWatcher(t, db, name), random, factsOf(c))
		// With few rows to spend, each write that is loaded stands for many.
		for _, mostRows := range []int{0, 2 * db.count(t, "writes")} {
			sameAsLog(t, load(t, db, Scope{Cluster: name, MaxRows: mostRows}), c, false)
		}
	}
	if db.count(t, "(SELECT DISTINCT varied FROM writes WHERE folded > 0) AS sorts") != 2 {
		t.Error("not every sort of fold was made")
	}
}

func testFoldIsSmall(t *testing.T, open opener) {
	db := open()
	db.keepsWhole = 50
	c := timelinetest.New()
	c.Pause = 20 * time.Millisecond
	c.Create("helm")
	c.Fight(500)
	for i := range 2000 {
		c.Patch("rotator", timelinetest.Note(fmt.Sprint(i)))
	}
	w := newWatcher(t, db, "default")
	for some := range slices.Chunk(factsOf(c), 100) {
		w.see(some)
		w.drain()
	}
	for _, table := range []string{"writes", "effects", "manifests"} {
		if n := db.count(t, table); n > 400 {
			t.Errorf("4,001 writes left %d rows in %s", n, table)
		}
	}
	var total int64
	check(t, db.read(t.Context(), func(t *tx) { total = t.number("SELECT sum(times) FROM requests") }))
	same(t, "the writes that an analyst counts", total, 4001)
	w.commit()
	same(t, "batches left in the state", len(w.state), 0)
	same(t, "bytes queued", db.Stats.Queued.Load(), 0)
}

func testBurstsFoldAsOne(t *testing.T, open opener) {
	db := open()
	db.keepsWhole = 20
	c := timelinetest.New()
	c.Pause = 100 * time.Millisecond
	c.Create("helm")
	for range 20 {
		c.Fight(5)
		for i := range 100 {
			c.Patch("annotator", timelinetest.Note(fmt.Sprint(i%2)))
		}
	}
	w := newWatcher(t, db, "default")
	for some := range slices.Chunk(factsOf(c), 50) {
		w.see(some)
		w.drain()
	}
	if n := db.count(t, "writes WHERE folded > 0"); n == 0 || n > 12 {
		t.Errorf("20 bursts of a fight, amid other writes, are in %d folded rows", n)
	}
	sameAsLog(t, load(t, db, Scope{}), c, false)
}

func testStateAt(t *testing.T, open opener) {
	db := open()
	db.keepsWhole = 10
	c := timelinetest.New()
	c.Create("helm")
	c.Fight(50)
	c.Patch("admin", timelinetest.Timeout(7, 0))
	newWatcher(t, db, "default").play(c)
	stored := historiesOf(t, load(t, db, Scope{Manifests: true}).Log, nil)[0]
	logged := historiesOf(t, c.Scan().Log, nil)[0]
	known, folded := 0, 0
	for at := timelinetest.Start; !at.After(c.Now); at = at.Add(500 * time.Millisecond) {
		got, want := timeline.StateAt(stored, at, time.UTC), timeline.StateAt(logged, at, time.UTC)
		if got.Reason == timeline.FoldedWrites {
			folded++
			continue
		}
		known++
		same(t, at.String(), string(got.Manifest)+got.Explanation, string(want.Manifest)+want.Explanation)
	}
	if known < 30 || folded < 300 {
		t.Errorf("the state is known at %d moments, and refused at %d", known, folded)
	}
}

func testReplay(t *testing.T, open opener) {
	db := open()
	db.keepsWhole = 20
	c := timelinetest.New()
	c.Create("helm")
	c.Fight(60)
	newWatcher(t, db, "default").play(c)
	// A watch that has lost its state begins in the middle, where it cannot tell what the first write changed.
	for _, from := range []int{0, 100, 230} {
		again := newWatcher(t, db, "default")
		again.see(factsOf(c)[from:])
		again.drain()
		sameAsLog(t, load(t, db, Scope{}), c, false)
	}
}

func testGap(t *testing.T, open opener) {
	db := open()
	c := timelinetest.New()
	c.Create("helm")
	c.Fight(30)
	facts := factsOf(c)
	w := newWatcher(t, db, "default")
	w.see(facts[:1])
	// Another worker's queue has taken the room.
	db.Stats.Queued.Add(maxQueued)
	w.see(facts[1:41])
	w.see(facts[41:81])
	w.crash()
	db.Stats.Queued.Add(-maxQueued)
	w.see(facts[81:])
	w.drain()

	same(t, "writes stored", db.count(t, "writes"), 41)
	same(t, "writes lost", db.Stats.Lost.Load(), 80)
	same(t, "findings that fired within the gap", db.count(t, "transitions WHERE transition = 'fired'") > 0, true)
	want := []string{"The history has a gap from 2026-03-02 09:00:02 to 09:01:21 UTC, " +
		"where 80 requests could not be stored. Alerts were not affected."}
	same(t, "a report", load(t, db, Scope{}).Report.Summary.Missing, want)
	list, err := List(t.Context(), db, FindingQuery{Open: true})
	check(t, err)
	same(t, "a list", list.Summary.Missing, want)
	later := report.Window{Since: timelinetest.Start.Add(90 * time.Second)}
	same(t, "a later time", load(t, db, Scope{Window: later}).Report.Summary.Missing, nil)
}

func testHostileText(t *testing.T, open opener) {
	db := open()
	const hostile = "a\x00b\xff'; DROP TABLE writes; -- ? $1 %"
	c := timelinetest.New()
	c.Object.Name = "w\x00'?"
	c.Create(hostile)
	for range 10 {
		c.Patch(hostile, timelinetest.Timeout(1, 0))
		c.Patch("other", timelinetest.Timeout(2, 0))
	}
	newWatcher(t, db, "east\x00").play(c)
	stored := load(t, db, Scope{})
	same(t, "writes", len(historiesOf(t, stored.Log, nil)[0].Steps), 21)
	for part, want := range map[string]int{"DROP table": 1, "$1 %": 1, "%%": 0, "o_her": 0} {
		page, err := db.Findings(t.Context(), FindingQuery{Writer: part})
		check(t, err)
		same(t, "findings with the writer "+part, len(page.Items), want)
	}
}

func testPaging(t *testing.T, open opener) {
	db := open()
	c := timelinetest.New()
	for i := range 7 {
		c.Object.Name = fmt.Sprint("hook-", i)
		c.Create("helm")
	}
	c.Fight(5)
	c.Delete("admin")
	newWatcher(t, db, "default").play(c)

	var objects []string
	for q := (ObjectQuery{Name: "HOOK", Webhooks: true, Paging: Paging{Limit: 3}}); ; {
		page, err := db.Objects(t.Context(), q)
		check(t, err)
		for _, o := range page.Items {
			objects = append(objects, fmt.Sprint(o.Object.Name, " ", o.Writer.User, " ", o.Deleted))
		}
		if q.After = page.Next; q.After == "" {
			break
		}
	}
	same(t, "objects", objects[4:], []string{"hook-4 helm false", "hook-5 helm false", "hook-6 admin true"})

	last := finding.Object{Kind: widget.Kind, Name: "hook-6"}
	var auditIDs []string
	for q := (WriteQuery{Cluster: "default", Object: last, Paging: Paging{Limit: 4}}); ; {
		page, err := db.Writes(t.Context(), q)
		check(t, err)
		check(t, page.check())
		for _, row := range page.Items {
			auditIDs = append(auditIDs, row.AuditID)
		}
		if q.After = page.Next; q.After == "" {
			break
		}
	}
	same(t, "writes", []any{len(auditIDs), auditIDs[0], auditIDs[21]}, []any{22, "id-28", "id-7"})

	cut := load(t, db, Scope{Cluster: "default", Object: last, MaxRows: 10})
	if missing := strings.Join(cut.Report.Summary.Missing, ""); !strings.Contains(missing, "earliest are left out") {
		t.Errorf("a cut report says %q", missing)
	}
	_, err := db.Writes(t.Context(), WriteQuery{Paging: Paging{After: "nonsense"}})
	same(t, "a bad cursor", fmt.Sprintf("%T", err), "historydb.QueryError")
}

func testPruneByAge(t *testing.T, open opener) {
	db := open()
	db.Limits = Limits{Keep: 30 * 24 * time.Hour, MaxBytes: 1 << 30}
	c := timelinetest.New()
	c.Object.Name = "gone"
	c.Create("helm")
	c.Delete("helm")
	c.Object.Name = "widget"
	c.Create("helm")
	c.Fight(10)
	c.Patch("admin", timelinetest.Timeout(3, 0))
	c.Now = c.Now.Add(40 * 24 * time.Hour)
	before := c.Now
	c.Patch("intern", timelinetest.Timeout(30, 0))
	w := newWatcher(t, db, "default")
	w.play(c)
	w.see(nil)
	check(t, w.queue.storeAll(t.Context()))

	stored := load(t, db, Scope{Manifests: true, Window: report.Window{Since: timelinetest.Start}})
	same(t, "findings", len(stored.Report.Findings), 0)
	for table, want := range map[string]int{"objects": 1, "writes": 2, "effects": 2, "manifests": 2, "transitions": 0} {
		same(t, table, db.count(t, table), want)
	}
	state := timeline.StateAt(historiesOf(t, stored.Log, nil)[0], before, time.UTC)
	same(t, "a state from before the oldest day", gjson.GetBytes(state.Manifest, "webhooks.0.timeoutSeconds").Int(), 3)
	if missing := strings.Join(stored.Report.Summary.Missing, ""); !strings.Contains(missing, "complete from 2026-03-12") {
		t.Errorf("the report says %q", missing)
	}

	check(t, db.write(t.Context(), func(t *tx) {
		t.exec("UPDATE clusters SET heard_at = ?", nanos(time.Now().Add(-32*24*time.Hour)))
	}))
	w.drain()
	for _, table := range []string{"clusters", "objects", "writes", "effects", "manifests", "findings"} {
		same(t, table+" of a cluster that is gone", db.count(t, table), 0)
	}
}

func testFutureDate(t *testing.T, open opener) {
	db := open()
	db.Limits = Limits{Keep: 30 * 24 * time.Hour, MaxBytes: 1 << 30}
	c := timelinetest.New()
	c.Now = time.Now().Add(-time.Hour)
	c.Create("helm")
	c.Fight(2)
	c.Now = c.Now.AddDate(5, 0, 0)
	c.Patch("admin", timelinetest.Timeout(3, 0))
	newWatcher(t, db, "default").play(c)
	same(t, "writes", db.count(t, "writes"), 10)
}

func testPruneBySize(t *testing.T, open opener) {
	const most = 1 << 20
	db := open()
	db.Limits = Limits{Keep: 30 * 24 * time.Hour, MaxBytes: most}
	c := timelinetest.New()
	c.Pause = time.Minute
	c.Create("helm")
	for i := range 3000 {
		c.Patch("rotator", timelinetest.Note(fmt.Sprint(i)))
	}
	w := newWatcher(t, db, "default")
	for some := range slices.Chunk(factsOf(c), 500) {
		w.see(some)
		w.drain()
	}
	used, err := db.measure(t.Context(), db.dialect.usedBytes)
	check(t, err)
	steps := historiesOf(t, load(t, db, Scope{}).Log, nil)[0].Steps
	if used > most || used < most/2 || !steps[len(steps)-1].Time.Equal(c.Now) {
		t.Errorf("%d bytes hold %d writes, up to %s", used, len(steps), steps[len(steps)-1].Time)
	}
	same(t, "the time that is kept", c.Now.Sub(steps[0].Time), time.Duration(len(steps)-1)*time.Minute)
}
