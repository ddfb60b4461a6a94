package refusal

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/tussle/tussle/detect/engine"
	"github.com/tussle/tussle/detect/episode"
	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/history"
	"github.com/tussle/tussle/detect/incident"
	"github.com/tussle/tussle/detect/recent"
	"github.com/tussle/tussle/internal/words"
)

const maxRefusedWriters = 16

// NewWritesRule returns the rule for a writer whose writes keep getting 403, 422 or a denial.
func NewWritesRule() engine.Rule { return &writesRule{} }

type writesRule struct{}

func (*writesRule) Kinds() []finding.Kind { return []finding.Kind{finding.RefusedWrites} }

func (*writesRule) NewDetail() episode.Detail { return &refusedWrites{} }

// refusals is one writer's refused writes to one object, since its last that passed.
type refusals struct {
	Writer string        `json:"writer"`
	First  fact.Evidence `json:"first"`
	Last   time.Time     `json:"last"`
	Count  int           `json:"count"`
}

type refusedWrites struct {
	Count int `json:"count"`
	// The rest describes the latest.
	Verb    string       `json:"verb"`
	Code    int          `json:"code"`
	Refusal fact.Refusal `json:"refusal"`
}

func (*writesRule) OnWrite(c *engine.Cluster, step *history.Step) {
	h, w := step.History, step.Write
	mayEndRun := w.Succeeded() && history.HasNote(h, "refusals")
	if !step.IsNew || !w.IsRejected() && !mayEndRun {
		return
	}
	about := episode.Subject{Kind: finding.RefusedWrites, Object: h.Object, Name: step.Who.WriterKey()}
	runs := history.Note[[]refusals](h, "refusals")
	run := takeRefusals(runs, about.Name)
	if w.Succeeded() {
		c.NoteSuccess(about, step)
		return
	}
	if run.Count == 0 {
		run.First = step.Evidence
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
		open = c.Begin(about, rateRefusals(step.Who), finding.Metadata, run.First, &refusedWrites{})
		for _, earlier := range step.Since(run.First.At) {
			if earlier.Write.IsRejected() && earlier.Who.SameWriter(step.Who) {
				open.Note(earlier.Evidence)
			}
		}
	}
	r := open.Detail.(*refusedWrites)
	*r = refusedWrites{Count: r.Count + run.Count, Verb: verb, Code: w.Code, Refusal: *w.Refusal}
	open.AddParty(step.Who)
	c.Extend(open, step.Evidence)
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
	s.Summary = fmt.Sprintf("%s cannot %s this %s (%s): %s", s.Parties.List(), r.Verb, s.Noun(), status,
		cmp.Or(r.Refusal.Message, "the log does not give the reason"))
	s.Sayf("It was refused %s in %s, so its change has not taken effect.",
		words.Count(r.Count, "time"), words.Period(s.Lasted()))
}
