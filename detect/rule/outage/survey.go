package outage

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tussle/tussle/detect/admission"
	"github.com/tussle/tussle/detect/engine"
	"github.com/tussle/tussle/detect/episode"
	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/fix"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/internal/words"
)

// surveyed is what the API shows of an outage, with no request needed.
type surveyed struct {
	// Down is the trait of the failure that any call would meet. It is empty once that is over.
	Down string `json:"down,omitempty"`
	// Fault keeps the latest Down, and Selector is that of the Service.
	Fault    string `json:"fault,omitempty"`
	Selector string `json:"selector,omitempty"`
	// Events counts, by object, the rejections that Events tell of, and LastEvent is the latest.
	Events    words.Tally `json:"events,omitempty"`
	LastEvent time.Time   `json:"lastEvent,omitzero"`
}

// downSince is the first of the surveys in a row that found a webhook's backend down.
type downSince struct {
	Webhook string        `json:"webhook"`
	Since   fact.Evidence `json:"since"`
}

// downWebhook is a webhook whose calls are bound to fail.
type downWebhook struct {
	*admission.Webhook
	holder finding.Object
	trait  string
}

func (w downWebhook) subject() episode.Subject {
	if w.FailsOpen() {
		return episode.Subject{Kind: finding.Bypass, Name: w.Name}
	}
	return episode.Subject{Kind: finding.Lockout, Name: w.Name}
}

// faultOf returns the trait of the failure that a webhook's calls meet at a Service, if they are sure to.
func faultOf(webhook *object.Part, service fact.Service) string {
	const defaultPort = 443
	port := cmp.Or(webhook.Get(object.Service).Parsed().Get("port").Int(), defaultPort)
	switch {
	case !service.Exists:
		return NoService
	case service.External:
		return ""
	case !service.Ready:
		return NoEndpoints
	case !slices.Contains(service.Ports, port):
		return NoPort
	}
	return ""
}

// findDown also names the webhooks whose Services could not be read.
func findDown(c *engine.Cluster, survey *fact.Survey) (down []downWebhook, unknown []string) {
	histories := c.Histories.WithWebhooks()
	for _, h := range histories {
		for _, part := range h.Live().AllWebhooks() {
			address := fact.AddressOf(part)
			service, known := survey.Services[address]
			switch trait := faultOf(part, service); {
			case address.Service == "" || c.Parsed(part).IsOff():
			case !known:
				unknown = append(unknown, part.Name)
			case trait != "":
				down = append(down, downWebhook{c.Parsed(part), h.Object, trait})
			}
		}
	}
	slices.SortStableFunc(down, func(a, b downWebhook) int { return finding.CompareObjects(a.holder, b.holder) })
	return down, unknown
}

func (r *rule) onSurvey(c *engine.Cluster, f *fact.Fact) (changed bool) {
	c.CatchUp()
	r.survey = f.Survey
	changed = r.judgeServices(c, f)
	changed = r.onMetrics(c, f) || changed
	r.judgeEvents(c, f)
	r.endCounted(c, f.At)
	return changed
}

func (r *rule) judgeServices(c *engine.Cluster, f *fact.Fact) (changed bool) {
	down, unknown := findDown(c, f.Survey)
	before := r.Down
	r.Down = slices.DeleteFunc(slices.Clone(before), func(d downSince) bool {
		isIt := func(w downWebhook) bool { return w.Name == d.Webhook }
		return !slices.Contains(unknown, d.Webhook) && !slices.ContainsFunc(down, isIt)
	})
	var judged []episode.Subject
	for _, w := range down {
		at := slices.IndexFunc(r.Down, func(d downSince) bool { return d.Webhook == w.Name })
		if at < 0 {
			at = len(r.Down)
			r.Down = append(r.Down, downSince{w.Name, f.Evidence})
		}
		about, since := w.subject(), r.Down[at].Since
		if !slices.Contains(judged, about) {
			judged = append(judged, about)
			r.judgeDown(c, w, since, f)
		}
	}
	for _, e := range outages(c) {
		o := outageOf(e)
		if o.Down != "" && !slices.Contains(judged, e.Subject) && !slices.Contains(unknown, e.Subject.Name) {
			o.Down = ""
			o.Recovering = f.At
			c.Schedule(e, f.At.Add(min(recoveredAfter, r.settings[e.Subject.Kind].For)))
		}
	}
	return !slices.Equal(before, r.Down)
}

// judgeDown makes a finding of a backend that is down for longer than a restart takes, or keeps one open.
func (r *rule) judgeDown(c *engine.Cluster, w downWebhook, since fact.Evidence, f *fact.Fact) {
	about := w.subject()
	e := c.Current(about, f.At)
	if (e == nil || !e.HasFired()) && f.At.Sub(since.At) < r.settings[about.Kind].For {
		return
	}
	if e == nil {
		// A webhook that was relaxed, and then made strict again, has a finding behind it.
		if !since.At.After(c.ResolvedUntil(about)) {
			since = f.Evidence
		}
		e = c.Begin(about, begun(about.Kind), finding.Metadata, since, &outage{})
	}
	o := outageOf(e)
	o.Object = w.holder
	o.Backend.Address = fact.AddressOf(w.Part)
	o.Down = w.trait
	o.Fault = w.trait
	o.Selector = f.Survey.Services[o.Backend.Address].Selector
	o.Recovering = time.Time{}
	if o.Requests == 0 {
		o.Failures = words.Tally{{Name: w.trait, Count: 1}}
	}
	c.AddEvidence(e, f.Evidence)
	var foreseen victims
	if about.Kind == finding.Lockout {
		foreseen = o.foresee(c, w.Webhook, rejectionsBy(f.Survey, w.Name))
	}
	r.fire(c, e, f.At)
	r.completeBackend(c, e, f.Survey)
	if about.Kind == finding.Lockout {
		o.findExemptions(c, e, w.Part)
		c.Raise(e, rateForeseen(e, foreseen, "its Service is down"))
	}
	r.schedule(c, e)
}

// completeBackend makes the command fit a webhook's neighbours, which may have been relaxed or removed meanwhile.
func (r *rule) completeBackend(c *engine.Cluster, e *episode.Episode, survey *fact.Survey) {
	o, webhook := outageOf(e), e.Subject.Name
	o.Backend = backendOf(c, o.Backend.Address, o.Object, []string{webhook})
	o.Backend.Complete = survey.Complete
	for _, ref := range slices.SortedFunc(maps.Keys(survey.Unwatched), finding.CompareObjects) {
		if c.Histories.Find(ref) == nil {
			addWebhooks(c, &o.Backend, ref, survey.Unwatched[ref], nil)
		}
	}
	if o.Down != "" || o.Intermittent {
		return
	}
	// The fault may be in one webhook's path or caBundle. A neighbour that still answers is left to do its work.
	all := len(o.Backend.Webhooks)
	o.Backend.Webhooks = slices.DeleteFunc(o.Backend.Webhooks, func(w fix.Webhook) bool {
		answered, _ := r.answered.Peek(w.Name)
		return w.Name != webhook && answered.After(e.First)
	})
	o.Backend.Shared = o.Backend.Shared || len(o.Backend.Webhooks) < all
}

// foresee takes as victims the vital requests that the webhook would reject, and what Events say that it did.
// It returns the first.
func (o *outage) foresee(c *engine.Cluster, w *admission.Webhook, rejections []fact.Rejection) (foreseen victims) {
	for _, hazard := range w.Assess(c.Surroundings).Hazards {
		class := fact.Class{Resource: hazard.Resource, Namespace: hazard.Namespace}
		if hazard.Own {
			class.Operation = "CREATE"
		}
		foreseen.add(class, o.Backend.Address)
		o.victims.add(class, o.Backend.Address)
	}
	o.noteEvents(rejections)
	return foreseen
}

// describeSurveyed tells of an outage in which no failed request has been seen.
func (o *outage) describeSurveyed(s *episode.Draft) {
	address, isLockout := o.Backend.Address, s.Episode.Subject.Kind == finding.Lockout
	s.Situation.Add(o.Fault)
	if o.Down != "" {
		s.LastsUntilNow()
	}
	effect := "fails open, so every request that it should check goes unchecked"
	if isLockout {
		effect = "rejects every request that it intercepts"
	}
	s.Summary = fmt.Sprintf("%s %s: %s", s.Webhook, effect, phraseOf(o.Fault))
	s.Sayf("Its Service is %s/%s. The API shows the Service's current state, but not how "+
		"long it has been down.", address.Namespace, address.Service)
	o.describeCalls(s)
	o.describeEvents(s)
	if isLockout && o.Nodes {
		s.Say("It intercepts writes to Nodes, so Nodes cannot join the cluster or report their status.")
	}
	if isLockout {
		o.describeHarm(s)
	}
	switch {
	case o.Fault == NoService && (isLockout || o.Backend.Complete && !o.Backend.Shared):
		o.offerFix(s, fix.LeftOver)
	case isLockout:
		o.offerFix(s, fix.Refused)
	default:
		s.Fix = fix.Inspect(address, o.Fault == NoEndpoints, o.Selector)
	}
}

// surveyedEnd says how an outage ended, if a survey is all that showed it.
func (o *outage) surveyedEnd() string {
	switch {
	case o.Requests > 0 || o.Fault == "":
		return ""
	case o.Down != "":
		return "Its Service can no longer be read. It may still be down."
	}
	return "It no longer calls a Service that is down."
}
