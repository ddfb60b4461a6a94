package sinks

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tussle/tussle/sinks/present"
)

// alertLifetime is how long Alertmanager keeps an alert that is not sent again. It is long, so that
// a restart of tussle does not pass for a recovery.
const alertLifetime = time.Hour

// clockSlack is how far before our own time an alert is said to have ended. Alertmanager ignores
// an end that is still in its future, and its clock may be behind.
const clockSlack = time.Minute

// Alertmanager sends findings to the Alertmanager API v2. Alertmanager forgets alerts when it
// restarts, so open findings should be refreshed every minute or so.
type Alertmanager struct {
	poster *poster
	labels map[string]string
}

type alert struct {
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
	StartsAt    time.Time         `json:"startsAt"`
	EndsAt      time.Time         `json:"endsAt"`
	// Page is what Alertmanager and karma show as the alert's source.
	Page string `json:"generatorURL,omitempty"`
}

var labelName = regexp.MustCompile(`^[a-zA-Z_]\w*$`)

// NewAlertmanager returns a sink for the Alertmanager at the endpoint. The labels are added to
// every alert, and replace tussle's own of the same names.
func NewAlertmanager(endpoint Endpoint, labels map[string]string) (*Alertmanager, error) {
	for name := range labels {
		if !labelName.MatchString(name) || name == "finding" {
			return nil, fmt.Errorf(
				`the label %q must have only letters, digits and underscores, and must not be "finding"`, name)
		}
	}
	poster, err := newPoster(endpoint)
	if err != nil {
		return nil, err
	}
	if !strings.HasSuffix(poster.url.Path, "/api/v2/alerts") {
		poster.url = poster.url.JoinPath("api/v2/alerts")
	}
	return &Alertmanager{poster: poster, labels: maps.Clone(labels)}, nil
}

// Send posts a finding, and passes over a change record. Labels are an alert's identity,
// so the receipt holds them: they stay as first sent until the severity rises, which ends that
// alert and starts another.
func (a *Alertmanager) Send(ctx context.Context, batch Batch) (string, error) {
	m := batch.Messages[0]
	f := m.Finding
	if f == nil {
		return batch.Receipt, nil
	}
	var sent map[string]map[string]string
	if json.Unmarshal([]byte(batch.Receipt), &sent) != nil || sent == nil {
		sent = map[string]map[string]string{}
	}
	now := time.Now().UTC()
	var alerts []alert
	current := alert{
		Labels: sent[f.ID], Annotations: batch.describe(m.incident()), StartsAt: f.DetectedAt, Page: batch.page(f),
	}
	if labels := a.labelsFor(m); current.Labels == nil {
		current.Labels = labels
	} else if (m.Type == Escalated || m.Type == Reminder) && labels["severity"] != current.Labels["severity"] {
		alerts = append(alerts, current.endingAt(now.Add(-clockSlack), now))
		current.Labels = labels
	}
	end := now.Add(alertLifetime)
	if m.Type == Resolved {
		end = now.Add(-clockSlack)
	}
	alerts = append(alerts, current.endingAt(end, now))
	sent[f.ID] = current.Labels
	if _, err := postJSON(ctx, a.poster, "", alerts); err != nil {
		return "", err
	}
	receipt, err := marshal(sent)
	return string(receipt), err
}

// endingAt also mends the start: the cluster's clock may be ahead of ours,
// and an alert that ends before it starts is refused.
func (a alert) endingAt(end, now time.Time) alert {
	a.EndsAt = end
	a.StartsAt = slices.MinFunc([]time.Time{a.StartsAt, end, now}, time.Time.Compare)
	return a
}

func (a *Alertmanager) labelsFor(m Message) map[string]string {
	f := m.Finding
	name := "Tussle"
	for word := range strings.FieldsFuncSeq(string(f.Kind), func(r rune) bool { return r == '-' }) {
		name += strings.ToUpper(word[:1]) + word[1:]
	}
	labels := map[string]string{
		"alertname": name, "finding": f.ID, "incident": present.IncidentID(f, nil),
		"kind": string(f.Kind), "severity": f.Severity.String(), "cluster": f.Cluster, "webhook": f.Webhook,
		"object_kind": f.Object.Kind, "object_namespace": f.Object.Namespace, "object": f.Object.Name,
	}
	maps.Copy(labels, a.labels)
	maps.DeleteFunc(labels, func(_, value string) bool { return value == "" })
	return labels
}
