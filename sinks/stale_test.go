package sinks

import (
	"strings"
	"testing"
	"time"

	"github.com/tussle/tussle/detect/finding"
)

func TestALateAlertSaysSoAndHasNoCommand(t *testing.T) {
	endpoint, requests := receive(t, "ok")
	m := incident(Firing)
	m.Incident.Over = true
	for _, sink := range []sender{must(NewSlack(endpoint)), must(NewPagerDuty(endpoint, "routing-key"))} {
		sendLinked(t, sink, m)
		if body := (<-requests).body; !strings.Contains(body, "Already over") || strings.Contains(body, "kubectl") {
			t.Errorf("%T sent %s", sink, body)
		}
	}
	if m.Finding.Status == finding.Resolved {
		t.Error("the finding, which other sinks share, was changed")
	}
}

func TestAnUndoIsNeverTheOnlyCommandShown(t *testing.T) {
	for command, want := range map[string]string{
		strings.Repeat("x", 1000): "Copy it from the incident's page.",
		"echo `id`":               notExact,
	} {
		m := fight("a", Firing)
		m.Finding.Kind, m.Finding.Command, m.Finding.Undo = finding.Weakened, command, "kubectl delete"
		text := strings.Join(Batch{Pages: "https://tussle"}.newCard(m, true, messageBudget).Sections, "\n")
		if !strings.Contains(text, want) || strings.Contains(text, "kubectl delete") {
			t.Errorf("the card is %s", text)
		}
	}
}

func TestAnIncidentThatOutlastsItsOutageTellsOfEachEnd(t *testing.T) {
	began := time.Date(2026, 1, 31, 14, 0, 0, 0, time.UTC)
	outage := finding.Finding{
		Kind: finding.Lockout, Severity: finding.Critical, Status: finding.Resolved, Cluster: "prod",
		FirstSeen: began, LastSeen: began.Add(5 * time.Minute), ResolvedAt: began.Add(10 * time.Minute),
		Resolution: "ana deleted it.",
	}
	guard := finding.Finding{
		Kind: finding.Weakened, Severity: finding.Warning, Cluster: "prod", Summary: "it is gone",
		FirstSeen: outage.LastSeen, LastSeen: began.Add(30 * time.Minute), Resolution: "It is back.",
	}
	for want, m := range map[string]Message{
		"Down to warning: Weakened guard in prod: it is gone": {
			Type: Reminder, Finding: &guard, Incident: &Incident{Others: []finding.Finding{outage}},
		},
		"Resolved: Lockout in prod, after 30m. Lockout ended earlier, after 5m. ana deleted it. " +
			"Last to end: Weakened guard. It is back.": {
			Type: Resolved, Finding: &outage, Incident: &Incident{Others: []finding.Finding{guard}},
		},
	} {
		if got := (Batch{}).newCard(m, true, messageBudget).Text; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAnAlertSaysThatItsOutageIsRecovering(t *testing.T) {
	endpoint, requests := receive(t, "ok")
	m := fight("a", Firing)
	m.Finding.Kind, m.Finding.Recovering, m.Finding.Resolution = finding.Lockout, true, "ana relaxed it."
	for _, sink := range []sender{must(NewSlack(endpoint)), must(NewPagerDuty(endpoint, "routing-key"))} {
		sendLinked(t, sink, m)
		if body := (<-requests).body; !strings.Contains(body, "too early to be sure. ana relaxed it.") {
			t.Errorf("%T sent %s", sink, body)
		}
	}
}
