// Package sinks delivers findings to people and to other systems.
//
// Every sink has the method
//
//	Send(ctx context.Context, batch Batch) (receipt string, err error)
//
// which makes one attempt, and is safe for concurrent use. Queues and retries are the caller's
// job: an error is worth another attempt unless it is a permanent *Error. No error holds a
// secret, and a URL counts as one.
package sinks

import (
	"net/url"
	"slices"
	"time"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/sinks/present"
)

// Type says why a message is sent.
type Type string

// The types of message. Refresh carries an open finding's latest state to a sink that keeps a
// copy of it, and notifies nobody. Joined tells a sink that takes incidents of findings that came after its alert.
const (
	Firing    Type = "tussle.finding.firing"
	Escalated Type = "tussle.finding.escalated"
	Joined    Type = "tussle.finding.joined"
	Reminder  Type = "tussle.finding.reminder"
	Refresh   Type = "tussle.finding.refresh"
	Resolved  Type = "tussle.finding.resolved"
	Changed   Type = "tussle.change"
)

// Message is one thing to tell. It has a Change if its type is Changed, and a Finding otherwise.
type Message struct {
	// ID is the same on every attempt, and holds no full stop.
	ID      string           `json:"id"`
	Type    Type             `json:"type"`
	Time    time.Time        `json:"time"`
	Finding *finding.Finding `json:"finding,omitempty"`
	Change  *finding.Change  `json:"change,omitempty"`
	// Incident is set where the message stands for a whole incident, whose worst finding is Finding.
	// Slack and PagerDuty read it.
	Incident *Incident `json:"incident,omitempty"`
}

// Incident is what a message tells beside its finding.
type Incident struct {
	// ID is the same in all messages about the incident.
	ID string `json:"id"`
	// Others has its other findings, in any order. They need no details, fields or advice.
	Others []finding.Finding `json:"others,omitempty"`
	// Clusters names the other clusters that have the same trouble.
	Clusters []string `json:"clusters,omitempty"`
	// Spread marks a Joined message that tells only of the same trouble in more places.
	Spread bool `json:"spread,omitempty"`
	// Over marks a message that is sent only after the incident has ended.
	Over bool `json:"-"`
}

// AlertID identifies what a message is about to a receiver that keeps one alert for it.
func (m Message) AlertID() string {
	if m.Incident != nil {
		return m.Incident.ID
	}
	return m.Finding.ID
}

func (m Message) onlySpreads() bool {
	return m.Type == Joined && m.Incident != nil && m.Incident.Spread
}

func (m Message) isOver() bool { return m.Incident != nil && m.Incident.Over }

// hasEased reports whether a finding that was worse than the message's own has ended.
func (m Message) hasEased() bool {
	return m.Incident != nil && slices.ContainsFunc(m.Incident.Others, func(f finding.Finding) bool {
		return f.Status == finding.Resolved && f.Severity > m.Finding.Severity
	})
}

// incident is the message's findings, as people are shown them. What is over has no command and no advice.
func (m Message) incident() present.Incident {
	in := present.Incident{Worst: m.Finding}
	if m.Incident != nil {
		for _, f := range slices.SortedFunc(slices.Values(m.Incident.Others), finding.Compare) {
			in.Others = append(in.Others, &f)
		}
	}
	if m.isOver() {
		in.Worst = new(*m.Finding)
		for _, f := range in.Findings() {
			f.Status = finding.Resolved
			f.Advice = ""
		}
	}
	return in
}

// Batch is what one call of Send delivers. It has one message, but for Lines and Kafka, which take many.
type Batch struct {
	Messages []Message
	// Receipt is what Send last returned for this alert, if anything.
	Receipt string
	// Runbooks is the URL of a page with a heading for each kind of finding. If it is set, Slack links
	// there in place of long advice, and PagerDuty and Alertmanager get the link too.
	Runbooks string
	// Pages is the URL of watch's web pages, with no slash at its end. If it is set, each alert links to its incident.
	Pages string
}

// page returns the link to a finding's incident, or nothing.
func (b Batch) page(f *finding.Finding) string {
	if b.Pages == "" {
		return ""
	}
	return b.Pages + "/incidents/" + url.PathEscape(f.ID)
}

// runbook returns the link for a finding, or nothing.
func (b Batch) runbook(f *finding.Finding) string {
	if b.Runbooks == "" || !slices.Contains(finding.Kinds(), f.Kind) {
		return ""
	}
	return b.Runbooks + "#" + string(f.Kind)
}

// Error is a failure of which more is known than that it happened.
type Error struct {
	Reason string
	// Permanent means that the same batch would fail again.
	Permanent bool
	// RetryAfter is the least wait that the receiver asked for.
	RetryAfter time.Duration
}

func (e *Error) Error() string { return e.Reason }

func permanent(reason string) *Error { return &Error{Reason: reason, Permanent: true} }
