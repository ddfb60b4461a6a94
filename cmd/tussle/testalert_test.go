package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

func runTestAlert(args ...string) (stdout, stderr string, err error) {
	var out, logs strings.Builder
	root := (&app{stdout: &out, stderr: &logs}).root()
	root.SetArgs(append([]string{"test-alert", "--hold=0"}, args...))
	err = root.Execute()
	return out.String(), logs.String(), err
}

func TestTestAlertReportsEachSink(t *testing.T) {
	heard := make(chan string, 10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/good" {
			http.Error(w, "no_service", http.StatusNotFound)
			return
		}
		body, _ := io.ReadAll(r.Body)
		heard <- gjson.GetBytes(body, "[type,data.cluster]").Raw
	}))
	defer server.Close()
	path := filepath.Join(t.TempDir(), "tussle.yaml")
	text := fmt.Sprintf("cluster: prod\nsinks: [{type: webhook, name: hook, url: %s/good, kinds: drift}]", server.URL)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("TUSSLE_CONFIG", path)
	t.Setenv("TUSSLE_SLACK_WEBHOOK_URL", server.URL+"/hunter2")

	stdout, stderr, err := runTestAlert()
	want := "ok      hook\nFAILED  slack: the receiver answered 404 Not Found: no_service\n"
	if stdout != want || err == nil {
		t.Fatalf("got %q, %v", stdout, err)
	}
	if !strings.Contains(stderr, "not signed") || strings.Contains(stderr, "hunter2") {
		t.Errorf("logged %s", stderr)
	}
	if got := <-heard + <-heard; got != `["tussle.finding.firing","prod"]["tussle.finding.resolved","prod"]` {
		t.Errorf("the webhook heard %s", got)
	}
	if stdout, _, err := runTestAlert("--sink=hook"); stdout != "ok      hook\n" || err != nil {
		t.Errorf("with --sink: got %q, %v", stdout, err)
	}
}

func TestTestAlertNeedsASink(t *testing.T) {
	for arg, want := range map[string]string{
		"--cluster=a":        "no sink is set",
		"--sink=pager":       `no sink is called "pager"`,
		"--slack-channel=C1": "--slack-bot-token",
		"--log-level=loud":   "use one of info, debug, warn, error",
	} {
		if _, _, err := runTestAlert(arg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", arg, err, want)
		}
	}
}

func TestTestAlertIsBackdatedForAlertmanagerAlone(t *testing.T) {
	heard := map[string]chan []byte{"/slack": make(chan []byte, 2), "/api/v2/alerts": make(chan []byte, 2)}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		heard[r.URL.Path] <- body
	}))
	defer server.Close()
	t.Setenv("TUSSLE_SLACK_WEBHOOK_URL", server.URL+"/slack")
	t.Setenv("TUSSLE_ALERTMANAGER_URL", server.URL)
	if _, _, err := runTestAlert(); err != nil {
		t.Fatal(err)
	}
	<-heard["/slack"]
	if text := gjson.GetBytes(<-heard["/slack"], "text").Str; !regexp.MustCompile(`after \d+m?s\.$`).MatchString(text) {
		t.Errorf("Slack heard %q, of an alert that lasted a moment", text)
	}
	if start := gjson.GetBytes(<-heard["/api/v2/alerts"], "0.startsAt").Time(); time.Since(start) < 10*time.Minute {
		t.Errorf("the alert starts at %s, so Alertmanager would wait before it notifies", start)
	}
}
