package sinks

import (
	"cmp"
	"context"
	"time"

	"github.com/tussle/tussle/internal/words"
	"github.com/tussle/tussle/sinks/present"
)

// PagerDuty sends findings to the PagerDuty Events API v2, keyed by the id of the message's incident or finding.
type PagerDuty struct {
	poster     *poster
	routingKey string
}

type pagerDutyEvent struct {
	RoutingKey string           `json:"routing_key"`
	Action     string           `json:"event_action"`
	DedupKey   string           `json:"dedup_key"`
	Client     string           `json:"client"`
	Payload    pagerDutyPayload `json:"payload,omitzero"`
	Links      []pagerDutyLink  `json:"links,omitempty"`
}

type pagerDutyLink struct {
	Href string `json:"href"`
	Text string `json:"text"`
}

type pagerDutyPayload struct {
	Summary   string            `json:"summary"`
	Source    string            `json:"source"`
	Severity  string            `json:"severity"`
	Timestamp time.Time         `json:"timestamp"`
	Component string            `json:"component,omitempty"`
	Class     string            `json:"class"`
	Details   map[string]string `json:"custom_details"`
}

// NewPagerDuty returns a sink for one integration. The endpoint is the API's, such as
// https://events.pagerduty.com/v2/enqueue.
func NewPagerDuty(endpoint Endpoint, routingKey string) (*PagerDuty, error) {
	poster, err := newPoster(endpoint, routingKey)
	if err != nil {
		return nil, err
	}
	return &PagerDuty{poster: poster, routingKey: routingKey}, nil
}

// Send triggers or resolves the message's alert. It passes over a change record.
func (p *PagerDuty) Send(ctx context.Context, batch Batch) (string, error) {
	m := batch.Messages[0]
	if m.Finding == nil {
		return "", nil
	}
	event := pagerDutyEvent{RoutingKey: p.routingKey, Action: "resolve", DedupKey: m.AlertID(), Client: "tussle"}
	if m.Type != Resolved {
		event.Action = "trigger"
		event.Payload = batch.pagerDutyPayload(m)
		for _, link := range []pagerDutyLink{{batch.page(m.Finding), "Incident"}, {batch.runbook(m.Finding), "Runbook"}} {
			if link.Href != "" {
				event.Links = append(event.Links, link)
			}
		}
	}
	_, err := postJSON(ctx, p.poster, "", event)
	return "", err
}

func (b Batch) pagerDutyPayload(m Message) pagerDutyPayload {
	f, in := m.Finding, m.incident()
	summary := f.Cluster + ": " + f.Summary
	if len(in.Objects()) > 1 {
		summary += " (" + in.Subject() + ")"
	}
	if m.isOver() {
		summary = "Already over: " + summary
	}
	// PagerDuty takes 1,024 characters in a summary and 255 in a name. A cut adds its mark to these limits.
	const longestSummary, longestName = 1021, 252
	return pagerDutyPayload{
		Summary: words.Shorten(summary, longestSummary), Source: words.Shorten(f.Cluster, longestName),
		Severity: f.Severity.String(), Timestamp: f.DetectedAt, Class: string(f.Kind), Details: b.describe(in),
		Component: words.Shorten(cmp.Or(present.ObjectName(f.Object), f.Webhook), longestName),
	}
}
