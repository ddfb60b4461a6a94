package diagnosis

import (
	"fmt"
	"html"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tussle/tussle/detect/fix"
	"github.com/tussle/tussle/detect/rule/outage"
)

const (
	failed = `Internal error occurred: failed calling webhook "check.example.com": failed to call webhook: `
	post   = failed + `Post "https://hook.system.svc:443/check?timeout=10s": `
	verify = post + "tls: failed to verify certificate: x509: "
)

// The errors are as kube-apiserver 1.34 words them.
var errorsByCause = map[string]string{
	noService:   post + `service "hook" not found`,
	noEndpoints: post + `no endpoints available for service "hook"`,
	noPort:      post + `no service port 443 found for service "hook"`,
	refused:     post + "dial tcp 10.0.0.1:443: connect: connection refused",
	timeout:     post + "context deadline exceeded",
	wrongPath:   failed + "the server could not find the requested resource",
	badTLS:      verify + "certificate signed by unknown authority",
	wrongName:   verify + "certificate is valid for a.system.svc, b.system.svc, not hook.system.svc",
	expired: verify + "certificate has expired or is not yet valid: " +
		"current time 2026-03-02T09:00:00Z is after 2026-03-01T00:00:00Z",
}

func gist(complaints []Complaint) string {
	var gists []string
	for _, c := range complaints {
		if c.Call == nil {
			gists = append(gists, "denied by "+c.Webhook+c.Policy+" "+c.Quotes)
			continue
		}
		cause := outage.Diagnose(c.Call, nil, time.Time{}).Traits[0]
		gists = append(gists, fmt.Sprint(c.Webhook, c.Converts.Kind, " ", cause, " ", c.Call.Address, c.path, c.certificate))
	}
	return strings.Join(gists, "; ")
}

func wrapped(text string, width int, between string) string {
	lines := regexp.MustCompile(fmt.Sprintf(`\S.{0,%d}\S(?: |$)|\S+`, width)).FindAllString(text, -1)
	for i := range lines {
		lines[i] = strings.TrimSpace(lines[i])
	}
	return strings.Join(lines, between)
}

func TestAnErrorIsReadAsPeopleHaveIt(t *testing.T) {
	for cause, text := range errorsByCause {
		want := gist(ReadComplaints(text))
		if !strings.HasPrefix(want, "check.example.com "+cause+" ") {
			t.Errorf("%s is read as %s", cause, want)
		}
		forms := map[string]string{
			"kubectl":    `Error from server (InternalError): error when creating "a.yaml": ` + text + "\r\n",
			"Helm":       "Error: UPGRADE FAILED: 1 error occurred:\n\t* " + text + "\n\nError: context deadline exceeded\n",
			"Argo CD":    "one or more objects failed to apply, reason: " + text + " (retried 5 times).",
			"JSON":       `{"error":` + strconv.Quote(text) + `,"last":"dial tcp: i/o timeout"}`,
			"JSON twice": strconv.Quote(`{"error":` + strconv.Quote(text+"\n") + `}`),
			"Unicode":    strings.ReplaceAll(text, `"`, `\u0022`),
			"CSV":        `1,"` + strings.ReplaceAll(text, `"`, `""`) + `",2`,
			"HTML":       html.EscapeString(text),
			"colours":    "\x1b[31m" + text + "\x1b[0m",
			"a chat":     regexp.MustCompile(`"([^"]*)"`).ReplaceAllString(text, "“$1”"),
			"a shell":    strings.ReplaceAll(text, `"`, ""),
			"a log":      post + "EOF\n" + text + "\nE0302 sync failed: no endpoints available\n",
		}
		for width := 30; width < 130; width++ {
			line := regexp.MustCompile(fmt.Sprintf(".{%d}", width))
			forms[fmt.Sprint("a terminal of ", width)] = line.ReplaceAllString(text, "$0\r\n")
			forms[fmt.Sprint("YAML of ", width)] = "message: '" + wrapped(text, width, "\n    ") + "'\nreason: FailedCreate"
			forms[fmt.Sprint("quoted YAML of ", width)] = wrapped(strconv.Quote(text), width, "\\\n  \\ ")
			forms[fmt.Sprint("Terraform of ", width)] = "│ " + wrapped(text, width, "\n│ ")
		}
		for form, written := range forms {
			if got := gist(ReadComplaints(written)); got != want {
				t.Errorf("%s in %s: got %q, want %q", cause, form, got, want)
			}
		}
	}
}

func TestOtherComplaints(t *testing.T) {
	const denial = `admission webhook "gate.example.com" denied the request: `
	second := strings.ReplaceAll(errorsByCause[wrongPath], "check", "second")
	for text, want := range map[string]string{
		"":                                 "",
		"Error: context deadline exceeded": "",
		denial + "no":                      "denied by gate.example.com ",
		denial + errorsByCause[refused]:    "denied by gate.example.com check.example.com",
		denial + "no\n" + second:           "denied by gate.example.com ; second.example.com wrong-path {  }",
		errorsByCause[timeout] + ", " + second: "check.example.com timeout {system hook }/check; " +
			"second.example.com wrong-path {  }",
		`ValidatingAdmissionPolicy 'no-root' with binding 'all' denied request: no`: "denied by no-root ",
		`conversion webhook for example.com/v1, Kind=Gizmo failed: Post "https://a.b.svc:443/convert": EOF`: "Gizmo " +
			"dropped {b a }/convert",
		`failed calling admission webhook "old.example.com": Post https://a.b.svc:443/?timeout=30s: x509: unknown`: "" +
			"old.example.com tls {b a }/",
		"Failed calling webhook, failing open check.example.com: " + strings.SplitN(errorsByCause[refused], ": ", 2)[1]: "" +
			"check.example.com refused {system hook }/check",
		`failed calling webhook "cut.example.com":`: "cut.example.com other {  }",
	} {
		if got := gist(ReadComplaints(text)); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func FuzzReadComplaints(f *testing.F) {
	for _, text := range errorsByCause {
		f.Add(text)
	}
	f.Add(`admission webhook "a.b" denied the request: conversion webhook for a/v1, Kind=B`)
	f.Fuzz(func(t *testing.T, text string) {
		for _, c := range ReadComplaints(text) {
			if c.IsUnnamed() && c.Call == nil {
				t.Fatalf("%+v is about nothing", c)
			}
			if subject := (&Case{Cluster: &Cluster{}, Complaint: &c}); c.Call != nil && subject.Fails() {
				if found := subject.Finding(fix.Kubectl{}); found.Advice == "" {
					t.Fatalf("%+v has no advice", found)
				}
			}
		}
	})
}

// The causes, as the knowledge files name them.
const (
	noService      = "no-service"
	noPort         = "no-port"
	noEndpoints    = "no-endpoints"
	refused        = "refused"
	unreachable    = "unreachable"
	addressRefused = "address-refused"
	timeout        = "timeout"
	plainHTTP      = "plain-http"
	badTLS         = "tls"
	expired        = "expired"
	wrongName      = "wrong-name"
	wrongPath      = "wrong-path"
	badAnswer      = "bad-answer"
	other          = "other"
)
