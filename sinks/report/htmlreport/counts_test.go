package htmlreport

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/history"
	"github.com/tussle/tussle/internal/testkit/timelinetest"
	"github.com/tussle/tussle/sinks/report"
	"github.com/tussle/tussle/sinks/report/story"
	"github.com/tussle/tussle/sinks/report/timeline"
)

func expectLanes(t *testing.T, c *chart, want ...string) {
	t.Helper()
	var got []string
	for _, l := range c.Lanes {
		got = append(got, l.Label+": "+l.Note)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("lanes (-want +got):\n%s", diff)
	}
}

func TestOnlyAMissingWriteHasAnUnknownWriter(t *testing.T) {
	for isLogged, bystander := range map[bool]string{true: "tagger: 1 write", false: "unknown writer: 1 write"} {
		c := timelinetest.New()
		c.Create("helm")
		c.Now = c.Now.Add(time.Hour)
		c.Fight(10)
		c.Bodiless, c.Deaf = true, !isLogged
		c.Patch("tagger", timelinetest.Note("x"))
		c.Bodiless, c.Deaf = false, false
		c.Fight(10)
		expectLanes(t, firstChart(c.Scan()), "enforcer: 40 writes", "operator: 20 writes, 20 refused", bystander)
	}
}

func TestAWriteToTheStatusLeavesTheSpecKnown(t *testing.T) {
	field := finding.Field{Path: "spec.replicas", Name: "spec.replicas", Values: []finding.Value{{Text: "2"}, {Text: "5"}}}
	var steps []*report.Step
	add := func(second int, request history.Request, changes ...finding.FieldChange) {
		effect := &history.Effect{Request: request, Changes: changes}
		at := timelinetest.Start.Add(time.Duration(second) * time.Second)
		steps = append(steps, &report.Step{Write: history.Write{Time: at, Effect: effect}})
	}
	scale := func(second int, from, to string) {
		change := finding.FieldChange{Path: field.Path, Name: field.Name, Before: from, After: to}
		add(second, history.Request{Outcome: history.Changed, HasBody: true}, change)
	}
	scale(0, "5", "2")
	add(1, history.Request{Outcome: history.Accepted, Subresource: "status"})
	add(9, history.Request{Outcome: history.Unattributed}, finding.FieldChange{Path: "status.replicas"})
	scale(9, "2", "5")
	scale(10, "5", "2")
	values, _ := paletteOf(field)
	lane := valueLane{began: steps[0].Time, ended: steps[4].Time}
	lane.follow(newAxis(steps[0].Time, steps[4].Time), steps, values, steps[4].Time)
	if got, want := lane.shares(), "A 90%, B 10% of the time"; got != want {
		t.Errorf("the value is %q, want %q", got, want)
	}
}

func TestAChartAddsUpToItsFindingWhateverIsInItsMargins(t *testing.T) {
	c := timelinetest.New()
	c.Create("helm")
	c.Now = c.Now.Add(time.Hour)
	c.Fight(200)
	c.Pause = 10 * time.Second
	c.Patch("operator", nil)
	scan := c.Scan()
	if got := scan.Report.Findings[0].Counts.Writes; got != 600 {
		t.Fatalf("the fight counts %d writes", got)
	}
	expectLanes(t, firstChart(scan), "enforcer: 400 writes", "operator: 200 writes, 200 refused")
}

func TestTimeoutsThatNameNoWebhookCountEverywhere(t *testing.T) {
	c := timelinetest.New()
	c.Pause = 10 * time.Second
	for range 10 {
		c.TimeOut("")
		c.TimeOut("")
		c.TimeOut("a.example.com")
	}
	scan := c.Scan()
	f := scan.Report.Findings[0]
	if bars := scan.Log.Activity(scan.Report.Findings, 1)[f.ID]; f.Counts.Requests != 30 || fmt.Sprint(bars) != "[30]" {
		t.Errorf("the lockout counts %d requests and its sparkline %v, want 30", f.Counts.Requests, bars)
	}
	expectLanes(t, firstChart(scan), "update leases: 30 blocked requests")

	var page strings.Builder
	filter := timeline.Filter{Window: report.Window{Since: timelinetest.Start.Add(45 * time.Second)}}
	if err := Write(&page, story.New(scan.Log.Records(), scan.Report, filter, time.UTC)); err != nil {
		t.Fatal(err)
	}
	for _, phrase := range []string{"and blocked 26 requests", "26 blocked requests"} {
		if !strings.Contains(page.String(), phrase) {
			t.Errorf("the page of a window lacks %q", phrase)
		}
	}
}

func TestThePageNeedsOnlyStoredRecords(t *testing.T) {
	scan := capture(t, "selector-fight")
	records := scan.Log.Records()
	var stored bytes.Buffer
	var writes []history.Write
	if err := gob.NewEncoder(&stored).Encode(slices.Collect(records[0].Writes)); err != nil {
		t.Fatal(err)
	}
	if err := gob.NewDecoder(&stored).Decode(&writes); err != nil {
		t.Fatal(err)
	}
	records[0].Writes = slices.Values(writes)
	var page strings.Builder
	if err := Write(&page, story.New(records, scan.Report, timeline.Filter{}, time.UTC)); err != nil {
		t.Fatal(err)
	}
	if page.String() != render(t, scan) {
		t.Error("the page differs from that of the log")
	}
}

func TestALoopCountsItsNoOpsToo(t *testing.T) {
	c := timelinetest.New()
	c.Create("helm")
	c.Now = c.Now.Add(time.Hour)
	c.Pause = 100 * time.Millisecond
	for range 100 {
		c.Patch("injector", timelinetest.Timeout(5, 0))
		c.Patch("injector", nil)
		c.Patch("injector", timelinetest.Timeout(10, 0))
	}
	scan := c.Scan()
	if got := scan.Report.Findings[0].Counts; got.Writes != 300 || got.NoOps != 100 {
		t.Errorf("the loop counts %+v, want 300 writes and 100 no-ops", got)
	}
	expectLanes(t, firstChart(scan), "injector: 300 writes")
}
