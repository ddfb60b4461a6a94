// Package refusal finds writes that the apiserver keeps refusing: a storm of 409s on one object, a server-side
// apply of another manager's fields, and a writer that gets 403, 422 or a denial.
// Each ends when the refusals stop.
package refusal

import (
	"slices"
	"strings"
	"time"

	"github.com/tussle/tussle/detect/episode"
	"github.com/tussle/tussle/detect/fact"
)

// StormSettings says when a storm fires: on Conflicts responses of 409 within Window.
type StormSettings struct {
	Conflicts int           `yaml:"conflicts"`
	Window    time.Duration `yaml:"window"`
}

// StormDefaults applies where nothing is set.
var StormDefaults = StormSettings{Conflicts: 10, Window: 5 * time.Minute}

const (
	// A 409 within raceWithin of a change has only lost a race, as happens on any busy object.
	raceWithin = 5 * time.Second
	// EnoughRefusals must come over refusedFor, with no write passing in between.
	// Rights that arrive a moment after their Pod are no trouble.
	EnoughRefusals, refusedFor = 5, 2 * time.Minute
	// An operator denies evictions by design, for as long as it takes to move its Pod.
	evictionsDeniedFor = 10 * time.Minute
	// A controller's first retry comes within firstRetry, and it then doubles its wait up to client-go's longestBackoff.
	firstRetry, longestBackoff = time.Minute, 1000 * time.Second
)

// keepReplicas are the controllers whose Pods are missed at once. Others may use a quota as a queue.
var keepReplicas = []string{
	"system:serviceaccount:kube-system:replicaset-controller",
	"system:serviceaccount:kube-system:replication-controller",
	"system:serviceaccount:kube-system:statefulset-controller",
	"system:serviceaccount:kube-system:daemon-set-controller",
}

// A refused apply fires at once.
var applyRefused = episode.Warning("the apply has no effect, and a retry cannot help")

var (
	races   = episode.Info("most conflicts are ordinary races between writers")
	retries = episode.Info("no writer has been stuck for a minute")
)

func (r *stormRule) rate(st *storm, lasted time.Duration) episode.Rating {
	switch {
	case st.Stuck <= r.settings.Conflicts/2:
		return races
	case lasted < firstRetry:
		return retries
	}
	return episode.Warning("most conflicts happen although the object has not changed, so a writer is stuck")
}

func rateRefusals(who *fact.Actor, w *fact.Write) episode.Rating {
	isWork := w.Schema.Resource == "pods" || w.Schema.Resource == "jobs"
	switch {
	case who.IsPerson():
		return episode.Info("the writer is a person, who has seen the errors")
	case isWork && strings.HasPrefix(w.Refusal.Message, overQuota) && !slices.Contains(keepReplicas, who.User):
		return episode.Info("work waits for room in a quota, which may be how it is queued")
	}
	return episode.Warning("a program's writes have no effect")
}
