package outbox

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tussle/tussle/detect"
	"github.com/tussle/tussle/sinks"
)

// Sink makes one attempt to deliver a batch, as package sinks describes.
type Sink interface {
	Send(ctx context.Context, batch sinks.Batch) (receipt string, err error)
}

// Route is a sink, with what it takes and how.
type Route struct {
	// Name identifies the sink in stored state, logs and metrics.
	Name string
	Sink Sink
	Filter
	// Journal marks a record that pages nobody. It also gets explained, muted and old findings.
	Journal bool
	Changes bool
	// Remind is the time between reminders of an open finding. Zero sends none.
	Remind time.Duration
	Pace
}

// Pace is what a kind of sink needs from its queue. The zero value sends each message alone, at once.
type Pace struct {
	// Batch is the most messages in one send.
	Batch int
	// Linger is how long a message waits for others of the same type and parties. Where it is
	// set, only such messages share a batch.
	Linger time.Duration
	// Resend is the time between refreshes of an open finding, and Grow the same for one that has
	// new evidence.
	Resend, Grow time.Duration
}

// bulk reports whether unrelated messages share a batch.
func (p Pace) bulk() bool { return p.Batch > 1 && p.Linger == 0 }

// Filter selects findings. An empty list selects all; clusters are patterns.
type Filter struct {
	MinSeverity detect.Severity
	Kinds       []detect.Kind
	Clusters    []string
}

func (r *Filter) takes(f *detect.Finding) bool {
	return f.Severity >= r.MinSeverity && r.covers(f.Cluster) && (len(r.Kinds) == 0 || slices.Contains(r.Kinds, f.Kind))
}

func (r *Filter) covers(cluster string) bool {
	return len(r.Clusters) == 0 || slices.ContainsFunc(r.Clusters, func(pattern string) bool { return matches(pattern, cluster) })
}

// Mute silences the findings that match all of its patterns, until a time.
type Mute struct {
	// Object matches a configuration's or a webhook's name, and Writer any party's user or manager.
	Object, Writer, Cluster string
	Kinds                   []detect.Kind
	Until                   time.Time
}

func (m *Mute) silences(f *detect.Finding, now time.Time) bool {
	wrote := func(p detect.Party) bool { return matches(m.Writer, p.User) || matches(m.Writer, p.Manager) }
	return now.Before(m.Until) &&
		(m.Cluster == "" || matches(m.Cluster, f.Cluster)) &&
		(m.Object == "" || matches(m.Object, f.Object.Name) || matches(m.Object, f.Webhook)) &&
		(m.Writer == "" || slices.ContainsFunc(f.Writers, wrote)) &&
		(len(m.Kinds) == 0 || slices.Contains(m.Kinds, f.Kind))
}

// matches reports whether a name fits a pattern in which * stands for any text. Unlike path.Match
// it crosses slashes, which cloud users' and clusters' names hold. An absent name fits nothing.
func matches(pattern, name string) bool {
	parts := strings.Split(pattern, "*")
	if len(parts) == 1 || name == "" {
		return name != "" && pattern == name
	}
	rest, ok := strings.CutPrefix(name, parts[0])
	for _, part := range parts[1 : len(parts)-1] {
		if ok {
			_, rest, ok = strings.Cut(rest, part)
		}
	}
	return ok && strings.HasSuffix(rest, parts[len(parts)-1])
}
