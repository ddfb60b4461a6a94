package htmlreport

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/internal/testkit/timelinetest"
	"github.com/tussle/tussle/sinks/report"
	"github.com/tussle/tussle/sinks/report/story"
	"github.com/tussle/tussle/sinks/report/timeline"
)

func capture(t *testing.T, names ...string) timelinetest.Scan {
	t.Helper()
	var paths []string
	for _, name := range names {
		paths = append(paths, "../../../testdata/captures/"+name+".jsonl.zst")
	}
	return timelinetest.Read(t, paths...)
}

func render(t *testing.T, scan timelinetest.Scan) string {
	t.Helper()
	var page strings.Builder
	if err := Write(&page, story.New(scan.Log.Records(), scan.Report, timeline.Filter{}, time.UTC)); err != nil {
		t.Fatal(err)
	}
	return page.String()
}

func TestThePageTellsEachCapture(t *testing.T) {
	for name, phrases := range map[string][]string{
		"selector-fight": {
			"<h1>2 writers fought over widget-mutating-webhook-configuration", `class="cross"`,
			"11:40:31.134 UTC, admissionsenforcer changed namespaceSelector in mwidget.example.com and mgadget.example.com",
		},
		"replicas":           {"<b>vault-k8s (injector-5f7b-aaaaa)", "(injector-5f7b-bbbbb)</b>", "CN=injector-1"},
		"recreate-loop":      {"<b>4s</b> absent"},
		"noop-loop":          {"One writer kept rewriting", `<rect class="noop"`},
		"apply-conflict":     {"were refused", "<b>34</b> refused with 409"},
		"gatekeeper-fargate": {"blocked 46 requests", "28 blocked requests", "last change before it", "<pre>kubectl patch"},
		"fail-open":          {"97 unchecked requests", "</b> unguarded"},
		"hwameistor":         {"Expected, from Cluster hwameistor-cluster", "Expected value", "not as expected"},
		"calm":               {"<h1>No fights, lockouts or drift", "cert-manager-cainjector"},
		"busy":               {"in what the log shows", "no write to a webhook configuration"},
	} {
		page := render(t, capture(t, name))
		for _, phrase := range phrases {
			if !strings.Contains(page, phrase) {
				t.Errorf("the page for %s lacks %q", name, phrase)
			}
		}
	}
}

func firstChart(scan timelinetest.Scan) *chart {
	return builder{story.New(scan.Log.Records(), scan.Report, timeline.Filter{}, time.UTC)}.incident(0, true).Chart
}

func TestAChartCountsEachWriteAndTimesEachValue(t *testing.T) {
	c := timelinetest.New()
	c.Now = c.Now.Add(-time.Hour)
	c.Create("helm")
	c.Now = c.Now.Add(time.Hour)
	c.Fight(100)
	c.Patch("admin", timelinetest.Note("x"))
	c.Fight(100)
	chart := firstChart(c.Scan())
	var lanes []string
	for _, l := range chart.Lanes {
		lanes = append(lanes, fmt.Sprint(l.Label, ": ", l.Note, l.Styles, l.Role))
	}
	const want = "enforcer: 400 writes[0]; operator: 200 writes, 200 refused[1]; admin: 1 write[]as a bystander"
	if got := strings.Join(lanes, "; "); got != want {
		t.Errorf("lanes are %q, want %q", got, want)
	}
	if got, want := chart.ValueLanes[0].Note, "A 75%, B 25% of the time in a.example.com"; got != want {
		t.Errorf("the value lane says %q, want %q", got, want)
	}
}

func TestWithoutBodiesThePageClaimsNoValue(t *testing.T) {
	c := timelinetest.New()
	c.Bodiless = true
	c.Fight(20)
	page := render(t, c.Scan())
	if !strings.Contains(page, "likely fought") || !strings.Contains(page, "effect unknown") ||
		!strings.Contains(page, `id="unseen"`) || strings.Contains(page, "Live value") {
		t.Error(page)
	}
}

func TestManyFindingsWithLongValuesFit(t *testing.T) {
	c := timelinetest.New()
	for i := range 300 {
		c.Object.Name = fmt.Sprint("widget-", i)
		c.Create("helm")
		for range 4 {
			c.Patch(fmt.Sprint("one-", i), timelinetest.Note(strings.Repeat("<", 1000)))
			c.Patch(fmt.Sprint("two-", i), timelinetest.Note(strings.Repeat("&", 1000)))
		}
	}
	page := render(t, c.Scan())
	rows := strings.Count(page, `<li class="`)
	if len(page) >= maxBytes || rows != 300 || !strings.Contains(page, "<figure>") {
		t.Errorf("%d bytes, %d rows, %d charts", len(page), rows, strings.Count(page, "<figure>"))
	}
}

func TestAnIncidentOfAnyKindOnAnyObjectIsShownOnce(t *testing.T) {
	web := finding.Finding{
		ID: "a", Kind: "toy", Severity: finding.Warning, Basis: finding.Versions, Summary: "it squeaks",
		Object:  finding.Object{Kind: "Deployment", Group: "apps", Namespace: "shop", Name: "web"},
		Writers: []finding.Party{{Writer: finding.Writer{Manager: "oiler"}}},
		Command: "oil web", Cost: "It drips.", Undo: "wipe web",
	}
	db := web
	db.ID, db.Incident, db.Object.Name, db.Command = "b", "a", "db", "oil db"
	var out strings.Builder
	result := &report.Report{Findings: []finding.Finding{web, db}}
	if err := Write(&out, story.New(nil, result, timeline.Filter{}, time.UTC)); err != nil {
		t.Fatal(err)
	}
	for phrase, want := range map[string]int{
		"<article": 1, "<h1>toy: shop/web and 1 more object": 1, "toy on shop/db (Deployment)": 2, "<dd>manager oiler": 1,
		"<pre>oil web": 2, "<pre>oil db": 1, "Cost: It drips.": 3, "Audit ID": 0, "about shop/web alone": 1,
	} {
		if got := strings.Count(out.String(), phrase); got != want {
			t.Errorf("the page has %q %d times, want %d", phrase, got, want)
		}
	}
}

func TestARiskSeenInAWatchClaimsNoLiveValueAndNoLog(t *testing.T) {
	now := time.Now()
	values := []finding.Value{{Text: "(unset)", Writer: "the manifest"}, {Text: "terms", Writer: "AKS"}}
	result := &report.Report{
		Summary: report.Summary{Versions: 3, From: now, To: now.Add(time.Minute), BlindSpots: []string{"Slow fights."}},
		Findings: []finding.Finding{{
			Kind: finding.FightRisk, Severity: finding.Info, FirstSeen: now, LastSeen: now.Add(time.Minute),
			Fields: []finding.Field{{Name: "namespaceSelector", Values: values}},
		}},
	}
	var out strings.Builder
	if err := Write(&out, story.New(nil, result, timeline.Filter{}, time.UTC)); err != nil {
		t.Fatal(err)
	}
	for phrase, want := range map[string]bool{
		"Wanted by AKS": true, "the watch shows": true,
		"Live": false, "not as expected": false, "<figure>": false, " log": false,
	} {
		if strings.Contains(out.String(), phrase) != want {
			t.Errorf("whether the page has %q is not %t", phrase, want)
		}
	}
}

func TestTicksAreFewRoundAndLocal(t *testing.T) {
	zone := time.FixedZone("IST", 5*3600+1800)
	for span := time.Duration(1); span < 1000*24*time.Hour; span *= 3 {
		ticks := newAxis(timelinetest.Start, timelinetest.Start.Add(span)).ticks(zone)
		if len(ticks) < 1 || len(ticks) > 5 {
			t.Errorf("%s has the ticks %v", span, ticks)
		}
	}
	if got := newAxis(timelinetest.Start, timelinetest.Start.Add(4*time.Hour)).ticks(zone)[0].Label; got != "15:00" {
		t.Errorf("the first tick is %s, want 15:00", got)
	}
}

func TestThePageTellsOfAMute(t *testing.T) {
	scan := capture(t, "selector-fight", "fail-open")
	for i := range scan.Report.Findings {
		scan.Report.Findings[i].Decision = &finding.Decision{Action: finding.Muted, By: "ana", Reason: "<b>soon"}
	}
	page := render(t, scan)
	for _, phrase := range []string{`<span class="tag">muted`, `class="decision">Muted until`, "by ana: &lt;b&gt;soon"} {
		if !strings.Contains(page, phrase) {
			t.Errorf("the page lacks %q", phrase)
		}
	}
}

func TestAChartBeginsWhereTheWritesThatAreLeftDo(t *testing.T) {
	c := timelinetest.New()
	c.Create("helm")
	c.Fight(100)
	scan := c.Scan()
	scan.Report.Summary.SayMissing("The earliest are left out.")
	began := scan.Report.Findings[0].FirstSeen
	for earlier, isCut := range map[time.Duration]bool{0: false, time.Hour: true} {
		scan.Report.Findings[0].FirstSeen = began.Add(-earlier)
		chart := firstChart(scan)
		if strings.Contains(chart.Caption, "began before the chart") != isCut || chart.Lanes[0].Bars[0].X > 20 {
			t.Errorf("%s earlier: the first bar is at %.0f%%: %s", earlier, chart.Lanes[0].Bars[0].X, chart.Caption)
		}
	}
}

func TestALongNameInAHeadingBreaksAtItsDotsAndSlashes(t *testing.T) {
	result := &report.Report{Findings: []finding.Finding{{
		Kind: finding.Drift, Severity: finding.Warning, Object: finding.Object{Namespace: "shop", Name: "a.example.<b>"},
	}}}
	page := render(t, timelinetest.Scan{Log: &report.Log{}, Report: result})
	const name = "shop/<wbr>a.<wbr>example.<wbr>&lt;b&gt;"
	for _, want := range []string{"<h1>Drift: " + name, "<h2>" + name} {
		if !strings.Contains(page, want) {
			t.Errorf("the page lacks %q", want)
		}
	}
}
