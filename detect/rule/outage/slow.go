package outage

import (
	"fmt"
	"slices"
	"time"

	"github.com/tussle/tussle/detect/admission"
	"github.com/tussle/tussle/detect/engine"
	"github.com/tussle/tussle/detect/episode"
	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/incident"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/detect/recent"
	"github.com/tussle/tussle/internal/words"
)

// NewSlowRule returns the rule for a webhook that answers, but late. It must do so for as long as a lockout must last.
func NewSlowRule(lockout Settings) engine.Rule {
	return &slowRule{settings: lockout, recent: recent.New[fact.Callee, samples](maxFailing)}
}

func (*slowRule) Kinds() []finding.Kind { return []finding.Kind{finding.SlowWebhook} }

func (*slowRule) NewDetail() episode.Detail { return &slowness{} }

type slowRule struct {
	settings Settings
	// recent has the samples of the webhooks that have had a slow call. A restart only delays a finding.
	recent recent.Map[fact.Callee, samples]
}

type slowness struct {
	Object  finding.Object `json:"object,omitzero"`
	Address fact.Address   `json:"address,omitzero"`
	Calls   fact.Calls     `json:"calls"`
	Timeout int64          `json:"timeout,omitempty"`
	Leases  bool           `json:"leases,omitempty"`
}

// slowAnswers leaves out the calls that failed, which are a lockout's or a bypass's.
func slowAnswers(calls fact.Calls) int { return max(0, calls.Slow-calls.Failed()) }

// delays also counts the calls that failed open late: their requests pass, and nothing else tells of the wait.
func delays(calls fact.Calls) int { return max(slowAnswers(calls), calls.VerySlow-calls.Rejected) }

func (r *slowRule) OnFact(c *engine.Cluster, f *fact.Fact) (changed bool) {
	if f.Survey == nil || f.Survey.Metrics == nil || c.Doubting {
		return false
	}
	for _, callee := range f.Survey.Metrics.Calls.Callees() {
		next := sample{f.Survey.Metrics.From, f.Evidence, f.Survey.Metrics.Calls[callee]}
		earlier, known := r.recent.Get(callee)
		if known || delays(next.Calls) > 0 {
			all := earlier.with(next, window)
			r.recent.Add(callee, all)
			r.judge(c, callee, all)
		}
	}
	return false
}

func (r *slowRule) judge(c *engine.Cluster, callee fact.Callee, all samples) {
	next := all[len(all)-1]
	// The kind keeps a mutating webhook apart from a validating one of its name.
	about := episode.Subject{Kind: finding.SlowWebhook, Object: finding.Object{Kind: callee.Kind}, Name: callee.Webhook}
	e := c.Current(about, next.Seen.At)
	if e != nil {
		e.Detail.(*slowness).Calls = e.Detail.(*slowness).Calls.Plus(next.Calls)
	}
	lately := all.since(c.ResolvedUntil(about), delays)
	if delays(next.Calls) == 0 || !lately.lasts(r.settings.Lasting()) {
		return
	}
	found := &slowness{Calls: lately.Calls}
	if e != nil {
		found = e.Detail.(*slowness)
	}
	found.locate(c, callee)
	rating, isSlow := r.rate(lately.Calls, found.Leases)
	if !isSlow {
		return
	}
	if e == nil {
		e = c.Begin(about, rating, finding.Metadata, lately.First, found)
		c.Fire(e, next.Seen.At)
	}
	c.AddEvidence(e, next.Seen)
	c.Raise(e, rating)
	c.Schedule(e, e.QuietAfter(c.Settings.Resolve.Min, c.Settings.Resolve.Max))
}

func (s *slowness) locate(c *engine.Cluster, callee fact.Callee) {
	h, webhook := findWebhook(c, finding.Object{Kind: callee.Kind}, callee.Webhook)
	if webhook == nil {
		return
	}
	s.Object = h.Object
	s.Address = fact.AddressOf(webhook)
	s.Timeout = webhook.Get(object.Timeout).Parsed().Int()
	hazards := c.Parsed(webhook).Assess(c.Surroundings).Hazards
	s.Leases = slices.ContainsFunc(hazards, func(h admission.Hazard) bool { return h.Resource == "leases" })
}

func (s *slowness) Describe(d *episode.Draft) {
	d.Webhook = d.Episode.Subject.Name
	d.Object = s.Object
	d.Counts.Requests = s.Calls.Slow
	d.Resolution = "Its calls have not been slow for a while."
	d.Situation.Webhooks = []string{d.Webhook}
	d.Situation.Backend = s.Address.Namespace
	d.Summary = fmt.Sprintf("%s is slow: %d of %s took over a second, and the average call took %s",
		d.Webhook, s.Calls.Slow, words.Count(s.Calls.Total(), "call"), s.Calls.Mean().Round(10*time.Millisecond))
	if s.Calls.VerySlow > 0 {
		d.Sayf("%d took over 2.5 s, and %d over 10 s.", s.Calls.VerySlow, s.Calls.Stalled)
	}
	if s.Timeout > 0 {
		d.Sayf("A call fails after %d s, which is its timeoutSeconds.", s.Timeout)
	}
	if s.Leases {
		d.Situation.Add("slow-leases")
		d.Say("It intercepts Leases. A controller waits about 5 s for a Lease renewal, and loses its leadership if " +
			"renewals keep failing.")
	}
	if s.Calls.Stalled > 0 {
		d.Sayf("A write fails after %d s, whatever the failurePolicy, and mutating webhooks are called one after another, "+
			"so their delays add up.",
			admission.WriteSeconds)
	}
}

func (s *slowness) Cause(*episode.Episode) incident.Cause {
	return incident.Cause{Object: s.Object, Backend: s.Address}
}
