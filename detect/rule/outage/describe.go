package outage

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tussle/tussle/detect/episode"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/fix"
	"github.com/tussle/tussle/internal/words"
)

func (o *outage) hangs() bool {
	return o.Failures.Of(TimedOut)+o.Failures.Of(Hangs)+o.Failures.Of(Canceled) > 0
}

func (o *outage) Describe(s *episode.Draft) {
	s.Webhook = s.Episode.Subject.Name
	s.Counts.Requests = o.Requests
	s.Resolution = o.Resolution
	s.Recovering = !o.Recovering.IsZero() && !o.Intermittent && s.Episode.Ended.IsZero()
	if o.hasCurrentRepair() && (s.Recovering || o.Resolution != "") {
		s.Resolution = cmp.Or(o.Resolution, o.Repair.Words)
		s.Repair = o.Repair.AuditID
	}
	s.AddSources(o.Sources...)
	s.Namespaces = slices.Clone(o.Namespaces)
	if o.Object.Name != "" {
		s.Object = o.Object
	}
	s.Situation.Webhooks = []string{s.Webhook}
	s.Situation.Backend = o.Backend.Address.Namespace
	s.Situation.Add(o.Traits...)
	if fix.IsStatic(s.Webhook) || fix.IsStatic(o.Object.Name) {
		s.Situation.Add("static")
	}
	how := ""
	if o.Intermittent {
		how = "intermittently "
	}
	switch {
	case o.Requests == 0 && o.Fault != "":
		o.describeSurveyed(s)
	case o.isOnlyCounted():
		o.describeCounted(s, how)
	case s.Episode.Subject.Kind == finding.Bypass:
		o.describeBypass(s, how)
	case o.converts():
		o.describeConversion(s, how)
	default:
		o.describeLockout(s, how)
	}
	if o.Requests > 0 {
		o.describeCalls(s)
	}
	o.describeOrigins(s)
	if o.Trigger != "" {
		s.Say(o.Trigger)
		s.Trigger = o.TriggerID
	}
	s.Details = append(s.Details, o.Clues...)
	if o.Changed != nil {
		before, after := o.Changed.Values[0], o.Changed.Values[1]
		s.Show(o.Changed.ID, finding.Value{Text: before.Text, Writer: before.Writer},
			finding.Value{Text: after.Text, Writer: after.Writer})
	}
}

func (o *outage) describeOrigins(s *episode.Draft) {
	if len(o.OnlyAt) == 0 {
		return
	}
	var names []string
	for _, origin := range o.OnlyAt {
		names = append(names, origin.Name)
	}
	s.Sayf("These calls all failed on %s, while the same requests succeeded on other apiservers. "+
		"Check the network path from that apiserver to the backend, and that all these events come from one cluster.",
		words.List(names, 3))
}

func (o *outage) describeBypass(s *episode.Draft, how string) {
	s.Summary = fmt.Sprintf("%s %sfails open: %s went unchecked in %s",
		s.Webhook, how, words.Count(o.Requests, "request"), words.Period(s.Lasted()))
	s.Say("Let through: " + o.Victims.List(4) + ".")
	s.Say("Sent by: " + o.Users.List(3) + ".")
	switch {
	case o.Fault != "":
		s.Situation.Add(o.Fault)
		s.Say("The API shows why: " + phraseOf(o.Fault) + ".")
	case slices.Contains(o.Traits, ExpiredCA):
		s.Summary += ": " + o.reasonOf(OtherFailure)
	case len(o.Traits) == 0:
		s.Say("The audit log does not say why a call failed open; the apiserver's own log does.")
	}
	lacksService := o.Fault == NoService || slices.Contains(o.Traits, NoService)
	if lacksService && o.Backend.Complete && !o.Backend.Shared {
		o.offerFix(s, fix.LeftOver)
	}
}

// reasonOf words a trait, or what the caBundle shows if that says more.
func (o *outage) reasonOf(trait string) string {
	switch {
	case slices.Contains(o.Traits, EmptyCA) && trait == BadTLS:
		return phraseOf(trait) + ", as its caBundle is empty"
	case slices.Contains(o.Traits, ExpiredCA) && trait == OtherFailure:
		return "the CA in its caBundle has expired"
	}
	return cmp.Or(specialCaseOf(trait, o.Message).phrase, phraseOf(trait))
}

// describeFailures says what failed, and returns the reasons for the summary.
func (o *outage) describeFailures(s *episode.Draft) string {
	s.Situation.Add(o.trait())
	if special := specialCaseOf(o.trait(), o.Message); special.trait != "" {
		s.Situation.Add(special.trait)
	}
	s.Say("Blocked: " + o.Victims.List(4) + ".")
	s.Say("Sent by: " + o.Users.List(3) + ".")
	s.Say("Latest error: " + o.Message)
	var reasons []string
	for _, trait := range o.Failures.Names() {
		reasons = words.AppendNew(reasons, cmp.Or(specialCaseOf(trait, o.Message).phrase, phraseOf(trait)))
	}
	return words.List(reasons, 2)
}

func (o *outage) describeLockout(s *episode.Draft, how string) {
	reasons := o.describeFailures(s)
	verb, among := "rejected", ""
	if o.Failures.Top() == Hangs {
		verb = "blocked"
	}
	if o.Nodes {
		among = ", including writes to nodes,"
		if len(o.Victims) == 1 {
			among = " for nodes"
		}
	}
	s.Summary = fmt.Sprintf("%s %s%s %s%s in %s: %s", s.Webhook, how, verb,
		words.Count(o.Requests, "request"), among, words.Period(s.Lasted()), reasons)
	if s.Webhook == unnamedWebhook {
		s.Say("The error does not name the webhook, and the log shows no configuration with that expression. " +
			"Pass the configurations with --objects, or give the error to tussle why.")
	}
	// Exemptions are for the time in which a backend is down.
	if o.trait() != BadCondition {
		o.describeHarm(s)
	}
	switch {
	case o.hangs():
		o.offerFix(s, fix.Hang)
	case slices.Contains(s.Situation.Traits, NoService):
		o.offerFix(s, fix.LeftOver)
	case o.trait() == BadPatch:
		o.offerFix(s, fix.BadPatch)
	default:
		o.offerFix(s, fix.Refused)
	}
}

func (o *outage) describeHarm(s *episode.Draft) {
	o.describeDeadlock(s)
	if o.Failures.Of(Hangs) > 0 && len(o.Along) > 0 {
		s.Sayf("The same requests wait for %s too, and the timeouts add up to more than a request's deadline.",
			words.List(o.Along, 4))
	} else if o.Failures.Of(Hangs) > 0 {
		s.Say("The requests time out before the webhook call does, so failurePolicy makes no difference.")
	}
	if o.Nodes {
		s.Situation.Add("cluster-scoped")
		s.Say("If its own Pod is waiting for a new Node, it blocks its own recovery. " +
			"Nodes are cluster-scoped, and a namespaceSelector never exempts a cluster-scoped resource.")
	}
	if o.OwnPods && !slices.Contains(s.Situation.Traits, NoService) {
		s.Sayf("It blocks its own recovery: it rejects new Pods in %s, where its backend runs, "+
			"and its namespaceSelector does not exempt that namespace.", o.Backend.Address.Namespace)
	}
	if o.Leases {
		s.Say("It blocks Leases, so controllers lose leader election and Nodes may be marked NotReady.")
	}
	o.adviseExemptions(s)
}

func (o *outage) offerFix(s *episode.Draft, fault fix.Fault) {
	backend := o.Backend
	if len(backend.Webhooks) == 0 {
		// The first format stored no more than this.
		backend.Webhooks = []fix.Webhook{{Name: s.Webhook, Object: o.Object}}
	}
	// These are one webhook's faults, so the others on its backend are left to do their work.
	if o.dependsOnObject() && o.Object.Name != "" {
		backend = fix.Backend{Webhooks: []fix.Webhook{{Name: s.Webhook, Object: o.Object}}, Complete: true, Shared: true}
	}
	if !slices.Contains(s.Situation.Traits, "static") {
		backend.Healer = fix.HealerOf(s.Origin())
		s.Fix = fix.Relieve(backend, fault)
	}
}
