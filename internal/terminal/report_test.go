package terminal

import (
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/tussle/tussle/detect"
	"github.com/tussle/tussle/internal/analysis"
)

func render(t *testing.T, report *analysis.Report) string {
	t.Helper()
	var out strings.Builder
	if err := NewPrinter(&out, time.UTC).Report(report, nil); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestLogTextCannotActOnTheTerminal(t *testing.T) {
	const evil = "a\x1b[2J\r\nFORGED\u202e\u009b\x07"
	writer := detect.Writer{User: evil, Manager: evil, Pod: evil + "p", Impersonator: evil}
	text := render(t, &analysis.Report{
		Summary: analysis.Summary{Events: 1, BlindSpots: []string{evil}, Problems: []analysis.Problem{{Place: evil, Reason: evil}}},
		Findings: []detect.Finding{{
			ID: evil, Severity: detect.Warning, Cluster: evil, Object: detect.Object{Kind: evil, Name: evil}, Summary: evil, Details: []string{evil},
			Writers: []detect.Party{{Writer: writer, Label: evil}}, Evidence: []string{evil}, Command: evil,
			Fields: []detect.Field{{Path: "webhooks[" + evil + "]." + evil, Values: []detect.Value{{Text: evil, Writer: evil}}}},
		}},
	})
	if strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) || strings.Contains(text, "\nFORGED") {
		t.Errorf("unsafe output: %q", text)
	}
	if !strings.Contains(text, `a\x1b[2J\r\nFORGED\u202e`) {
		t.Errorf("the text is not shown escaped: %s", text)
	}
}

func TestOneFlipInManyWebhooksIsOneEntry(t *testing.T) {
	finding := detect.Finding{Severity: detect.Critical}
	for _, name := range strings.Split("abcdefghijklmnopqrstuvwx", "") {
		values := []detect.Value{{Text: "added", Writer: "enforcer"}, {Text: "(unset)", Writer: "owner"}}
		if name == "c" {
			values = []detect.Value{{Text: "own; added", Writer: "enforcer"}, {Text: "own", Writer: "owner"}}
		}
		finding.Fields = append(finding.Fields, detect.Field{Path: "webhooks[" + name + "].namespaceSelector", Values: values})
	}
	text := render(t, &analysis.Report{Findings: []detect.Finding{finding}})
	if strings.Count(text, "namespaceSelector") != 1 || !strings.Contains(text, "in 24 webhooks") {
		t.Errorf("report:\n%s", text)
	}
}
