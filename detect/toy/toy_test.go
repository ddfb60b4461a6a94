// Package toy shows what it takes to add a kind of finding and a resource: a file and a line each.
package toy

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/tussle/tussle/detect"
	"github.com/tussle/tussle/detect/engine"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/ingest"
	"github.com/tussle/tussle/internal/pipeline"
	"github.com/tussle/tussle/sinks"
	"github.com/tussle/tussle/sinks/report"
	"github.com/tussle/tussle/sinks/report/htmlreport"
	"github.com/tussle/tussle/sinks/report/story"
	"github.com/tussle/tussle/sinks/report/terminal"
	"github.com/tussle/tussle/sinks/report/timeline"
)

func init() {
	builtIn := detect.NewRules
	detect.NewRules = func(r *detect.Rules) []engine.Rule { return append(builtIn(r), &nightOwlRule{}) }
	object.Schemas = append(object.Schemas, gizmo)
}

// patch is the nth write to a Gizmo, at n o'clock.
func patch(n int, members string) string {
	return fmt.Sprintf(`{"kind":"Event","apiVersion":"audit.k8s.io/v1","auditID":"%[1]d","stage":"ResponseComplete",`+
		`"verb":"patch","user":{"username":"elf"},"responseStatus":{"code":200},`+
		`"objectRef":{"resource":"gizmos","apiGroup":"toys.example.com","name":"robot"},`+
		`"responseObject":{"metadata":{"name":"robot","resourceVersion":"%[1]d"},%[2]s},`+
		`"stageTimestamp":"2026-03-01T0%[1]d:00:00.000000Z"}`+"\n", n, members)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestANewKindAndResourceReachEveryReader(t *testing.T) {
	events := patch(1, `"spec":{"turns":1}`) + patch(2, `"spec":{"turns":1},"status":{"wound":true}`) +
		patch(3, `"spec":{"turns":9}`)
	rules := detect.DefaultRules()
	options := ingest.Options{Stdin: strings.NewReader(events)}
	log, err := pipeline.Input{Paths: []string{"-"}, Options: options, Rules: rules}.Read(t.Context())
	check(t, err)
	report := log.Analyse(report.Window{})
	if len(report.Findings) != 1 {
		t.Fatalf("findings = %+v", report.Findings)
	}

	var text, page strings.Builder
	input := &log.Log
	check(t, terminal.NewPrinter(&text, time.UTC).Report(report, input.Activity(report.Findings, terminal.SparklineWidth)))
	check(t, htmlreport.Write(&page, story.New(input.Records(), report, timeline.Filter{}, time.UTC)))
	if !strings.Contains(page.String(), "<title>tussle: night-owl: robot") {
		t.Errorf("the page has another title: %.900s", &page)
	}
	shown := map[string]string{"terminal": text.String(), "HTML": page.String(), "Slack": post(t, &report.Findings[0])}
	for reader, got := range shown {
		for _, want := range []string{"night-owl", "Gizmo", "robot", "elf changed spec.turns of this wind-up toy at night"} {
			if !strings.Contains(got, want) {
				t.Errorf("%s lacks %q", reader, want)
			}
		}
	}
}

// post returns what Slack is sent for a finding.
func post(t *testing.T, f *finding.Finding) string {
	t.Helper()
	bodies := make(chan []byte, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- body
	}))
	defer server.Close()
	slack, err := sinks.NewSlack(sinks.Endpoint{URL: server.URL})
	check(t, err)
	_, err = slack.Send(t.Context(), sinks.Batch{Messages: []sinks.Message{{ID: "1", Type: sinks.Firing, Finding: f}}})
	check(t, err)
	return string(<-bodies)
}
