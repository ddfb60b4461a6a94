package outage

import (
	"cmp"
	"time"

	"github.com/tussle/tussle/detect/engine"
	"github.com/tussle/tussle/detect/episode"
	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
)

// Settings says when an outage fires: on Requests failed calls over at least For, while no like request passes.
// Like requests have the same operation, resource and namespace, or are known to meet the webhook.
type Settings struct {
	Requests int           `yaml:"requests"`
	For      time.Duration `yaml:"for"`
	// MaxGap is the longest pause between failures, unless they are retries of one kind of request.
	// It is also the least time that the finding takes to resolve where no like request is seen to pass.
	MaxGap time.Duration `yaml:"maxGap"`
	// CountedFor, if set, stands in for For where metrics or Events show the calls.
	CountedFor time.Duration `yaml:"-"`
}

// Lasting is how long metrics or Events must show calls to fail.
func (s *Settings) Lasting() time.Duration { return cmp.Or(s.CountedFor, s.For) }

// Defaults applies to lockouts and bypasses alike.
var Defaults = Settings{Requests: 3, For: 2 * time.Minute, MaxGap: 20 * time.Minute}

const (
	// An outage is intermittent when so many calls, and one in so many, fail within the window.
	intermittentFailures, intermittentOneIn = 10, 5
	window                                  = 5 * time.Minute
	// recoveredAfter is how long like requests must pass for an outage to be over.
	// Meanwhile, failures that are rarer than one in strayOneIn do not keep it open.
	recoveredAfter = 2 * time.Minute
	strayOneIn     = 10
	// recentEvents is how old an Event may be to tell of an outage.
	recentEvents = 20 * time.Minute
)

// isMoreThanBlip reports whether the failures in a log make a finding: all requests fail, or all at one apiserver,
// or a good share of them, or all of one class. It notes which.
func (r *rule) isMoreThanBlip(c *engine.Cluster, e *episode.Episode, f *fact.Fact) bool {
	o, settings := outageOf(e), r.settings[e.Subject.Kind]
	mix, many := o.Traffic.Between(f.At.Add(-window), f.At), max(intermittentFailures, settings.Requests)
	switch {
	case o.Traffic.Overall.Reaches(settings.Requests, settings.For), len(o.OnlyAt) > 0:
		return true
	case mix.Failures >= many && mix.Spread >= settings.For && mix.FailsOneIn(intermittentOneIn),
		// A controller that backs off soon has only a few failures within the window.
		o.Requests >= many && f.At.Sub(e.First) >= settings.For && passesProveLittle(c, e):
		o.Intermittent = true
		return true
	case o.Traffic.Of(f.Call.Class).Reaches(settings.Requests, settings.For):
		o.Only = f.Call.Class
		return true
	}
	return false
}

// begun is where each outage starts. Its severity only rises, and a bypass stays a warning.
func begun(kind finding.Kind) episode.Rating {
	if kind == finding.Bypass {
		return episode.Warning("requests pass, but unchecked")
	}
	return episode.Warning("no controller or Node is known to be completely blocked")
}

var stopsPrograms = episode.Critical("a controller or a Node has every request of one kind rejected")

// rateCall rates an outage that a log shows, by the requests like this call's.
// People can read an error, and what fails now and then is retried.
func (r *rule) rateCall(e *episode.Episode, call *fact.FailedCall) episode.Rating {
	t, settings := &outageOf(e).Traffic, r.settings[e.Subject.Kind]
	for _, run := range []*Run{&t.Overall, t.Of(call.Class), t.At(call.Origin)} {
		if e.Subject.Kind == finding.Lockout && run.Reaches(settings.Requests, settings.For) && run.Programs {
			return stopsPrograms
		}
	}
	return begun(e.Subject.Kind)
}

// isProgramsRequest also covers Leases and new Nodes: whoever tried one, controllers and kubelets meet the same.
func isProgramsRequest(f *fact.Fact) bool {
	class := f.Call.Class
	return !f.Who.IsPerson() || class.Resource == "leases" || class.Resource == "nodes" && class.Operation == "CREATE"
}

// rateForeseen rates a lockout without a log, where the API or its metrics show every call to fail.
// It goes by the requests that the webhook would reject.
func rateForeseen(e *episode.Episode, foreseen victims, shown string) episode.Rating {
	switch {
	case foreseen.Nodes || foreseen.Leases || foreseen.System || foreseen.OwnNamespace:
		return episode.Critical(shown + ", and it intercepts requests that the cluster needs to recover")
	// Only controllers leave Events.
	case e.First.Sub(outageOf(e).LastEvent) <= recentEvents:
		return episode.Critical(shown + ", and Events say that it blocks a controller")
	}
	return begun(finding.Lockout)
}

// slowOneIn is the share of a webhook's calls that must be slow for it to be.
const slowOneIn = 10

// rate judges the calls of the last window, and reports whether the webhook is slow.
func (r *slowRule) rate(calls fact.Calls, interceptsLeases bool) (episode.Rating, bool) {
	isCommon := func(n int) bool { return n >= r.settings.Requests && n*slowOneIn >= calls.Total() }
	switch {
	case interceptsLeases && isCommon(calls.VerySlow-calls.Rejected):
		return episode.Warning("it intercepts Leases, and uses up more than half of a Lease renewal's deadline"), true
	case isCommon(calls.Stalled - calls.Failed()):
		return episode.Warning("its calls use up much of a request's deadline"), true
	}
	return episode.Info("requests are delayed, but pass"), isCommon(slowAnswers(calls))
}
