package outbox

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tussle/tussle/detect/finding"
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
	// Destination changes when the sink leads to other people. It is stored, so it is no secret, and it may be empty.
	Destination string
	Filter
	// Journal marks a record that pages nobody. It also gets explained, muted and old findings.
	Journal bool
	Changes bool
	// Remind is the time between reminders of an open finding. Zero sends none.
	Remind time.Duration
	// Runbooks and Pages are the URLs that messages link to.
	Runbooks, Pages string
	Pace
}

// Pace is what a kind of sink needs from its queue. The zero value sends each message alone, at once.
type Pace struct {
	// Batch is the most messages in one send. Above 1, they go in the order of the queue, and without a wait.
	Batch int
	// Incidents sends one alert for all the findings of an incident, and Fleet one for the same
	// fight in many clusters.
	Incidents, Fleet bool
	// NewsApart gives news within an incident an alert of its own, for a sink that notifies only once for each.
	NewsApart bool
	// GroupWait is how long a message waits for more of its incident's findings.
	GroupWait time.Duration
	// Resend is the time between refreshes of an open alert, and GroupInterval the same for one that has changed.
	Resend, GroupInterval time.Duration
}

// Filter selects the findings that fit all of its lists. An empty list selects all.
type Filter struct {
	MinSeverity finding.Severity `yaml:"minSeverity"`
	Kinds       []finding.Kind   `yaml:"kinds"`
	// The rest are patterns. Objects match an object's or a webhook's name, Namespaces the object's, that of
	// a writer's service account or one whose requests failed, and Writers any party's user or manager.
	Clusters   []string `yaml:"clusters"`
	Objects    []string `yaml:"objects"`
	Namespaces []string `yaml:"namespaces"`
	Writers    []string `yaml:"writers"`
	// Owners match the NAME or NAMESPACE/NAME of the Application, Kustomization or release that deploys the object.
	Owners []string `yaml:"owners"`
}

func (r *Filter) takes(f *finding.Finding) bool {
	return f.Severity >= r.MinSeverity && (len(r.Kinds) == 0 || slices.Contains(r.Kinds, f.Kind)) && r.covers(f)
}

// takesChange leaves out severity and kind, which a change does not have.
func (r *Filter) takesChange(c *finding.Change) bool {
	return r.covers(&finding.Finding{Cluster: c.Cluster, Object: c.Object, Writers: []finding.Party{{Writer: c.Writer}}})
}

func (r *Filter) covers(f *finding.Finding) bool {
	var writers []string
	namespaces := append([]string{f.Object.Namespace}, f.Namespaces...)
	for _, party := range f.Writers {
		writers = append(writers, party.User, party.Manager)
		if account, ok := strings.CutPrefix(party.User, "system:serviceaccount:"); ok {
			namespace, _, _ := strings.Cut(account, ":")
			namespaces = append(namespaces, namespace)
		}
	}
	inNamespace := selects(r.Namespaces, namespaces...) || slices.Contains(f.Namespaces, finding.AllNamespaces)
	return r.coversCluster(f.Cluster) && selects(r.Objects, f.Object.Name, f.Webhook) &&
		inNamespace && selects(r.Writers, writers...) && selects(r.Owners, f.Owner.Name, f.Owner.QualifiedName())
}

// coversCluster also tries each pattern in lower case, which is how the name of an AKS cluster is read.
func (r *Filter) coversCluster(name string) bool {
	return selects(r.Clusters, name) ||
		slices.ContainsFunc(r.Clusters, func(pattern string) bool { return matches(strings.ToLower(pattern), name) })
}

// selects reports whether any of the names fits any of the patterns, or there are no patterns.
func selects(patterns []string, names ...string) bool {
	return len(patterns) == 0 || slices.ContainsFunc(patterns, func(pattern string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return matches(pattern, name) })
	})
}

// Mute silences the findings that match all of its patterns, as a Filter's do, until a time.
type Mute struct {
	Object    string         `yaml:"object"`
	Namespace string         `yaml:"namespace"`
	Writer    string         `yaml:"writer"`
	Cluster   string         `yaml:"cluster"`
	Owner     string         `yaml:"owner"`
	Kinds     []finding.Kind `yaml:"kinds"`
	Until     time.Time      `yaml:"until"`
	// Reason is for the log.
	Reason string `yaml:"reason"`
}

// Silences reports whether the mute holds for a finding.
func (m *Mute) Silences(f *finding.Finding, now time.Time) bool {
	filter := Filter{
		Kinds: m.Kinds, Clusters: listOf(m.Cluster), Objects: listOf(m.Object),
		Namespaces: listOf(m.Namespace), Writers: listOf(m.Writer), Owners: listOf(m.Owner),
	}
	// One team's mute must not silence an outage that others may be in too.
	own := *f
	own.Namespaces = nil
	return now.Before(m.Until) && filter.takes(&own)
}

func listOf(pattern string) []string {
	if pattern == "" {
		return nil
	}
	return []string{pattern}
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
