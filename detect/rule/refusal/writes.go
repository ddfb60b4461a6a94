package refusal

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tussle/tussle/detect/engine"
	"github.com/tussle/tussle/detect/episode"
	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/history"
	"github.com/tussle/tussle/detect/incident"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/detect/recent"
	"github.com/tussle/tussle/internal/words"
)

const (
	maxRefusedWriters = 16
	overQuota         = "exceeded quota"
)

// adviceTraits has the apiserver's words for the refusals that have advice of their own.
var adviceTraits = map[string]string{
	overQuota:                          "over-quota",
	"violates PodSecurity":             "pod-security",
	"pod updates may not":              "pod-update",
	fact.Immutable:                     "immutable",
	"updates to statefulset spec":      "immutable",
	"metadata.annotations: Too long: ": "annotations-too-long",
}

// NewWritesRule returns the rule for a writer whose writes keep getting 403, 422 or a denial.
func NewWritesRule() engine.Rule { return &writesRule{} }

type writesRule struct{}

func (*writesRule) Kinds() []finding.Kind { return []finding.Kind{finding.RefusedWrites} }

func (*writesRule) NewDetail() episode.Detail { return &refusedWrites{} }

// SeesRoutine lets a controller's success end its refusals.
func (*writesRule) SeesRoutine() {}

// refusals is one writer's refused writes to one object, since its last that passed.
type refusals struct {
	Writer string        `json:"writer"`
	First  fact.Evidence `json:"first"`
	Last   time.Time     `json:"last"`
	Count  int           `json:"count"`
}

// isRetriedAt reports whether a write at some time can be a controller's next try.
func (r *refusals) isRetriedAt(at time.Time) bool {
	pause := at.Sub(r.Last)
	return pause <= r.Last.Sub(r.First.At)+firstRetry || (pause-longestBackoff).Abs() <= raceWithin
}

type refusedWrites struct {
	Count int `json:"count"`
	// The rest describes the latest.
	Verb    string       `json:"verb"`
	Code    int          `json:"code"`
	Refusal fact.Refusal `json:"refusal"`
	// Unnamed says that the log does not name the object, and BuiltIn that the writer is Kubernetes itself.
	Unnamed bool `json:"unnamed,omitempty"`
	BuiltIn bool `json:"builtIn,omitempty"`
}

func (*writesRule) OnWrite(c *engine.Cluster, step *history.Step) {
	h, w := step.History, step.Write
	mayEndRun := w.Succeeded() && history.HasNote(h, "refusals")
	isRefused := w.IsRejected() && step.Design != object.Routine
	if !step.IsNew || !isRefused && !mayEndRun {
		return
	}
	about := episode.Subject{Kind: finding.RefusedWrites, Object: h.Object, Name: step.Who.WriterKey()}
	runs := history.Note[[]refusals](h, "refusals")
	run := takeRefusals(runs, about.Name)
	if w.Succeeded() {
		c.NoteSuccess(about, step)
		return
	}
	// The log may not show these writes passing, so only the end of the retries tells of that.
	hidesSuccess := w.IsUnnamed() || step.DesignedRole() == object.Routine
	if run.Count == 0 || hidesSuccess && !run.isRetriedAt(step.At) {
		run = refusals{Writer: about.Name, First: step.Evidence}
	}
	run.Last = fact.Later(run.Last, step.At)
	run.Count++
	open := c.Current(about, step.At)
	verb, patience := w.Verb, refusedFor
	if w.Subresource == fact.Eviction {
		verb, patience = "evict", evictionsDeniedFor
	}
	if open == nil && (run.Count < EnoughRefusals || run.Last.Sub(run.First.At) < patience) {
		*runs = recent.Append(*runs, run, maxRefusedWriters)
		return
	}
	if !step.At.After(c.ResolvedUntil(about)) {
		return
	}
	if open == nil {
		open = c.Begin(about, rateRefusals(step.Who, w), finding.Metadata, run.First, &refusedWrites{})
		for _, earlier := range step.Since(run.First.At) {
			if earlier.Write.IsRejected() && earlier.Who.SameWriter(step.Who) {
				open.Note(earlier.Evidence)
			}
		}
	}
	r := open.Detail.(*refusedWrites)
	*r = refusedWrites{
		Count: r.Count + run.Count, Verb: verb, Code: w.Code, Refusal: *w.Refusal,
		Unnamed: w.IsUnnamed(), BuiltIn: step.Who.Program == "kube-controller-manager",
	}
	open.AddParty(step.Who)
	c.Extend(open, step.Evidence)
	c.Worsen(open, rateRefusals(step.Who, w))
	// No success would cut short the week for which a recurring finding stays open.
	if r.Unnamed && !open.HasFired() {
		c.Fire(open, step.At)
	}
	c.FireRecurring(open, nil, step.At)
}

// takeRefusals removes a writer's run from the list, and returns it.
func takeRefusals(runs *[]refusals, writer string) refusals {
	run := refusals{Writer: writer}
	if at := slices.IndexFunc(*runs, func(r refusals) bool { return r.Writer == writer }); at >= 0 {
		run = (*runs)[at]
		*runs = slices.Delete(*runs, at, at+1)
	}
	return run
}

func (r *refusedWrites) Cause(*episode.Episode) incident.Cause {
	if denier := r.Refusal.Denier(); denier != "" {
		return incident.Cause{Sort: denier, Webhooks: []string{denier}}
	}
	return incident.Cause{Sort: string(r.Refusal.Reason)}
}

func (r *refusedWrites) Describe(s *episode.Draft) {
	s.Counts.Requests = r.Count
	s.Situation.Add(string(r.Refusal.Reason))
	status := "403 Forbidden"
	if r.Code == http.StatusUnprocessableEntity {
		status = "422 Invalid"
	} else if r.Code != http.StatusForbidden {
		status = fmt.Sprint(r.Code)
	}
	if r.Verb == "evict" {
		s.Situation.Add("eviction")
	}
	if r.BuiltIn {
		s.Situation.Add("built-in", "to-"+r.Verb)
	}
	for phrase, trait := range adviceTraits {
		if strings.Contains(r.Refusal.Message, phrase) {
			s.Situation.Add(trait)
		}
	}
	deed := r.Verb + " this " + s.Noun()
	if r.Verb == fact.DeleteCollection {
		deed = "delete each " + s.Noun()
	} else if r.Unnamed {
		deed = r.Verb + " a new " + s.Noun()
	}
	s.Summary = fmt.Sprintf("%s cannot %s (%s): %s", s.Parties.List(), deed, status,
		cmp.Or(r.Refusal.Message, "the log does not give the reason"))
	s.Sayf("It was refused %s in %s, so its change has not taken effect.",
		words.Count(r.Count, "time"), words.Period(s.Lasted()))
	for _, m := range r.Refusal.Mutations.All() {
		s.Sayf("The webhook %s (in %s) changed the request first, and may have made it invalid.", m.Webhook, m.Configuration)
	}
}
