package report

import (
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/internal/words"
	"github.com/tussle/tussle/sinks/present"
)

// Busy counts the changes that a watch saw to one object.
type Busy struct {
	Object  finding.Object `json:"object"`
	Changes int            `json:"changes"`
	// Writers has the busiest first.
	Writers []BusyWriter `json:"writers"`
}

// BusyWriter is one field manager's share. Manager is empty for the changes that name nobody.
type BusyWriter struct {
	Manager string `json:"manager,omitempty"`
	Changes int    `json:"changes"`
}

// Name is the object's type, namespace and name.
func (b Busy) Name() string { return b.Object.Noun() + "/" + present.ObjectName(b.Object) }

// Who lists the first writers, with their shares if there are several.
func (b Busy) Who() string {
	const mostWriters = 3
	var names []string
	for _, w := range b.Writers {
		name := finding.Writer{Manager: w.Manager}.ShortName()
		if len(b.Writers) > 1 {
			name += " (" + words.Number(w.Changes) + ")"
		}
		names = append(names, name)
	}
	return words.List(names, mostWriters)
}

// WebhookCalls counts the calls to one webhook while "live" watched.
type WebhookCalls struct {
	Webhook string `json:"webhook"`
	// Type is "mutating" or "validating".
	Type  string `json:"type"`
	Calls int    `json:"calls"`
	// Rejected counts the failed calls that failed their requests, and Unchecked those that failed open.
	Rejected  int `json:"rejected"`
	Unchecked int `json:"unchecked"`
	// Denied counts the answers that said no.
	Denied      int     `json:"denied"`
	MeanSeconds float64 `json:"meanSeconds"`
	// Slow counts the calls that took over a second.
	Slow int `json:"slow"`
}
