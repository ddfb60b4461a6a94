package outage

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tussle/tussle/detect/engine"
	"github.com/tussle/tussle/detect/episode"
	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/internal/words"
)

// rejectionsBy returns what Events say of a webhook.
func rejectionsBy(survey *fact.Survey, webhook string) []fact.Rejection {
	return slices.DeleteFunc(slices.Clone(survey.Rejections), func(r fact.Rejection) bool { return r.Webhook != webhook })
}

// currentRejections leaves out the Events that may tell of an earlier outage than one that began at a time: those
// that are old, that the Service belies, or after which the configuration or the Service was written.
func currentRejections(c *engine.Cluster, survey *fact.Survey, webhook string, began time.Time) []fact.Rejection {
	return slices.DeleteFunc(rejectionsBy(survey, webhook), func(r fact.Rejection) bool {
		service, isRead := survey.Services[r.Address]
		isBelied := isRead && slices.Contains([]string{NoService, NoEndpoints, NoPort},
			failureOf(&fact.FailedCall{Message: r.Message}).trait)
		isOutdated := r.Last.Before(fact.Later(survey.Written[webhook], service.Written)) ||
			began.Sub(r.Last) > recentEvents
		return isBelied || isOutdated && r.Last.Before(began) ||
			!r.Last.After(c.ResolvedUntil(episode.Subject{Kind: finding.Lockout, Name: webhook}))
	})
}

func latestOf(rejections []fact.Rejection) *fact.Rejection {
	if len(rejections) == 0 {
		return nil
	}
	return new(slices.MaxFunc(rejections, func(a, b fact.Rejection) int { return a.Last.Compare(b.Last) }))
}

// judgeEvents finds the lockouts that metrics do not show, as they cannot be read or the controllers are backing off.
func (r *rule) judgeEvents(c *engine.Cluster, f *fact.Fact) {
	settings := r.settings[finding.Lockout]
	// Where there are metrics, they get the time to show that calls pass.
	if !r.countingSince.IsZero() && f.At.Sub(r.countingSince) < settings.Lasting() {
		return
	}
	var webhooks []string
	for _, rejection := range f.Survey.Rejections {
		webhooks = words.AppendNew(webhooks, rejection.Webhook)
	}
	for _, webhook := range webhooks {
		about := episode.Subject{Kind: finding.Lockout, Name: webhook}
		answered, _ := r.answered.Peek(webhook)
		blocked := latestOf(slices.DeleteFunc(currentRejections(c, f.Survey, webhook, f.At), func(e fact.Rejection) bool {
			return answered.After(e.First) || !isStillRetried(e, f.At, settings)
		}))
		if blocked != nil && isCalled(c, about, "") {
			r.judgeBlocked(c, about, blocked, f)
		}
	}
}

// isStillRetried reports whether an Event tells of a controller that keeps being rejected. A controller doubles its
// wait each time, so its next failure is due before as much time has passed again.
func isStillRetried(event fact.Rejection, now time.Time, settings *Settings) bool {
	lasted := event.Last.Sub(event.First)
	return event.Count >= max(intermittentFailures, settings.Requests) && lasted >= settings.Lasting() &&
		now.Sub(event.Last) <= lasted
}

func (r *rule) judgeBlocked(c *engine.Cluster, about episode.Subject, event *fact.Rejection, f *fact.Fact) {
	evidenceAt := func(at time.Time) fact.Evidence {
		return fact.Evidence{Key: fact.Hash(event.Victim, strconv.FormatInt(at.Unix(), 10)), At: at, Watched: true}
	}
	e := c.Current(about, f.At)
	if e == nil {
		first := evidenceAt(fact.Later(event.First, c.ResolvedUntil(about)))
		e = c.Begin(about, begun(about.Kind), finding.Metadata, first, &outage{})
	}
	o := outageOf(e)
	// A log, the metrics or the Service know better.
	if o.Requests > 0 || o.Calls.Total() > 0 || o.Fault != "" || !event.Last.After(o.FailedAfter) {
		return
	}
	o.FailedAfter = event.Last
	o.Recovering = time.Time{}
	c.AddEvidence(e, evidenceAt(event.Last))
	r.explainCounted(c, e, f.Survey, f.At)
}

func (o *outage) noteEvents(rejections []fact.Rejection) {
	o.Events = nil
	for _, rejection := range rejections {
		o.Events.Add(rejection.Victim, rejection.Count)
		o.LastEvent = fact.Later(o.LastEvent, rejection.Last)
		o.victims.add(fact.Class{Namespace: rejection.Namespace}, o.Backend.Address)
		o.addNamespace(rejection.Namespace)
		if strings.HasPrefix(rejection.Victim, "DaemonSet ") {
			o.addDaemonSetIn(rejection.Namespace)
		}
	}
}

func (o *outage) describeEvents(s *episode.Draft) {
	if len(o.Events) > 0 {
		s.Sayf("Events say that it blocked %s, last at %s.", o.Events.List(4), o.LastEvent.Format(time.RFC3339))
	}
}

// unexplainedEvents tells of failed calls that made no finding, unless the webhook has been seen to answer since.
func (r *rule) unexplainedEvents(c *engine.Cluster) (spots []finding.BlindSpot) {
	latest := map[string]fact.Rejection{}
	var webhooks []string
	for _, rejection := range r.survey.Rejections {
		_, webhook := findWebhook(c, finding.Object{}, rejection.Webhook)
		isOpen := c.OpenAt(episode.Subject{Kind: finding.Lockout, Name: rejection.Webhook}, c.Clock) != nil
		answered, _ := r.answered.Peek(rejection.Webhook)
		if webhook == nil || isOpen || answered.After(rejection.Last) ||
			c.Parsed(webhook).FailsOpen() || c.Parsed(webhook).IsOff() ||
			c.Clock.Sub(rejection.Last) > recentEvents || rejection.Last.Before(latest[rejection.Webhook].Last) {
			continue
		}
		latest[rejection.Webhook] = rejection
		webhooks = words.AppendNew(webhooks, rejection.Webhook)
	}
	for _, webhook := range webhooks {
		last := latest[webhook]
		spots = append(spots, finding.BlindSpot{Topic: "events of " + webhook, Text: fmt.Sprintf(
			"An Event says that %s blocked %s at %s, and the API does not show whether its calls still fail. The error: %s.",
			webhook, last.Victim, last.Last.Format(time.RFC3339), last.Message)})
	}
	return spots
}
