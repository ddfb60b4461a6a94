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
	"time"

	"github.com/tussle/tussle/detect"
)

// Type says why a message is sent.
type Type string

// The types of message. Refresh carries an open finding's latest state to a sink that keeps a
// copy of it, and notifies nobody.
const (
	Firing    Type = "tussle.finding.firing"
	Escalated Type = "tussle.finding.escalated"
	Reminder  Type = "tussle.finding.reminder"
	Refresh   Type = "tussle.finding.refresh"
	Resolved  Type = "tussle.finding.resolved"
	Changed   Type = "tussle.change"
)

// Message is one thing to tell. It has a Change if its type is Changed, and a Finding otherwise.
type Message struct {
	// ID is the same on every attempt, and holds no full stop.
	ID      string          `json:"id"`
	Type    Type            `json:"type"`
	Time    time.Time       `json:"time"`
	Finding *detect.Finding `json:"finding,omitempty"`
	Change  *detect.Change  `json:"change,omitempty"`
}

// Batch is what one call of Send delivers. It is never empty.
type Batch struct {
	Messages []Message
	// Receipt is what Send last returned for these findings, if anything.
	Receipt string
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
