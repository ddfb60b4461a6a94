package diagnosis

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tussle/tussle/detect/admission"
	"github.com/tussle/tussle/detect/episode"
	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/fix"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/detect/rule/outage"
	"github.com/tussle/tussle/internal/words"
)

// inquiry is a Case that fails, while its finding is written.
type inquiry struct {
	*Case
	*episode.Draft
	cause   *cause
	hazards []admission.Hazard
}

// Finding returns the lockout or the bypass of a Case that Fails.
func (c *Case) Finding(kubectl fix.Kubectl) finding.Finding {
	q := &inquiry{Case: c, cause: c.cause()}
	e := &episode.Episode{Detail: q}
	e.Subject = episode.Subject{Kind: finding.Lockout, Name: c.name()}
	e.Basis = finding.Metadata
	e.First, e.Last, e.Detected = c.Now, c.Now, c.Now
	e.Evidence = []fact.Evidence{{At: c.Now, Watched: c.Hook != nil}}
	if c.Hook != nil {
		e.Subject.Object = c.Hook.Holder
	}
	// A condition fails only for some of the requests that an outage would block.
	if c.Hook != nil && !q.cause.is(outage.BadCondition) {
		q.hazards = c.Hook.Assess(admission.Surroundings{Namespaces: c.Namespaces}).Hazards
	}
	if c.failsOpen() {
		e.Subject.Kind = finding.Bypass
	}
	e.Rating = q.rate()
	e.ID = e.Identify(kubectl.Cluster)
	return e.Finding(kubectl, c.Now, c)
}

func (c *Case) name() string {
	switch {
	case c.Hook != nil:
		return c.Hook.Name
	case c.converts():
		return c.Complaint.Converts.String() + "/conversion"
	}
	return c.Complaint.Webhook
}

func (c *Case) converts() bool { return c.Complaint != nil && !c.Complaint.Converts.Empty() }

func (c *Case) failsOpen() bool {
	if c.Hook == nil {
		return c.Complaint.FailedOpen
	}
	return c.Hook.FailsOpen()
}

func (c *Case) address() fact.Address {
	if c.Hook == nil {
		return c.Complaint.Call.Address
	}
	return c.Hook.Address()
}

func (q *inquiry) rate() episode.Rating {
	stopsRecovery := func(h admission.Hazard) bool { return h.IsNewNodes() || h.Existing || isVitalNamespace(h) }
	switch {
	case q.failsOpen():
		return episode.Warning("requests pass, but unchecked")
	case slices.ContainsFunc(q.hazards, stopsRecovery):
		return episode.Critical("its calls fail, and it intercepts requests that the cluster needs to recover")
	case len(q.events()) > 0 || q.Complaint != nil && q.Complaint.ByController:
		return episode.Critical("its calls fail, and Events say that it blocks a controller")
	}
	return episode.Warning("no controller or Node is known to be completely blocked")
}

func isVitalNamespace(h admission.Hazard) bool {
	return h.Own || h.Namespace != "" && !h.IsAPIService()
}

// Describe walks from the configuration to the layer that fails.
func (q *inquiry) Describe(s *episode.Draft) {
	q.Draft = s
	s.Webhook = q.name()
	s.Situation.Webhooks = []string{s.Webhook}
	s.Situation.Backend = q.address().Namespace
	s.Situation.Add(q.cause.Traits...)
	if q.converts() {
		s.Situation.Add("conversion")
	}
	s.Summary = fmt.Sprintf("%s %s: %s", s.Webhook, q.effect(), q.phrase())
	q.describeCall()
	q.explainCause()
	if shown := q.shown(); shown != nil && shown.Traits[0] != q.cause.Traits[0] {
		s.Say("The API also shows that " + shown.Phrase + ".")
	}
	q.describeHarm()
	q.offerFix()
}

func (q *inquiry) effect() string {
	switch {
	case q.converts() && q.cause.is(outage.BadAnswer):
		return "fails reads and writes that need a conversion between versions"
	case q.converts():
		return "fails every read and write that needs a conversion between versions"
	case q.failsOpen():
		return "fails open, so the requests that it should check go unchecked"
	case q.cause.is(outage.BadCondition, outage.BadPatch, "too-large"):
		return "rejects some of the requests that it intercepts"
	}
	return "rejects the requests that it intercepts"
}

func (q *inquiry) explainCause() {
	switch {
	case q.cause.is(outage.NoService):
		q.explainNoService()
	case q.cause.is(outage.NoPort):
		q.explainNoPort()
	case q.cause.is(outage.NoEndpoints):
		q.explainNoEndpoints()
	case q.cause.is(outage.Refused, outage.PlainHTTP, outage.TunnelCannotDial):
		q.explainTargetPort()
	case q.cause.is(outage.Dropped, outage.TLSAlert):
		q.describePods()
	case q.cause.is(outage.UnknownHost) && q.Hook != nil:
		q.show(q.Hook.addressField())
	case q.cause.is(outage.TimedOut, outage.Unreachable):
		q.explainNetwork()
	case q.cause.is(outage.BadTLS, outage.Expired, outage.WrongName):
		q.explainCertificate()
	case q.cause.is(outage.WrongPath):
		q.explainPath()
	case q.cause.is(outage.BadCondition):
		q.explainCondition()
	case q.cause.is(outage.BadAnswer):
		q.Say("The network and TLS work, but the reply is an error or is not valid. The backend's own log says why.")
	case q.cause.is(outage.OtherFailure):
		q.Say("The error is cut short, or is not one that tussle knows, so it does not show which layer fails.")
	}
}

var bundlePhrases = map[string]string{
	outage.EmptyCA:    "its caBundle is empty",
	"wrong-ca":        "its caBundle has the wrong CA for the backend's certificate",
	outage.ExpiredCA:  "the CA in its caBundle has expired",
	"expired-serving": "its backend's certificate has expired",
}

func (q *inquiry) phrase() string {
	return cmp.Or(bundlePhrases[q.cause.Traits[len(q.cause.Traits)-1]], q.cause.Phrase)
}

func (q *inquiry) describeCall() {
	if q.Hook == nil {
		if q.address() != (fact.Address{}) {
			q.Say("The call went to " + describeAddress(q.address()) + ".")
		}
		return
	}
	at := ""
	if q.Hook.Service() != nil {
		at = fmt.Sprintf(" on port %d", q.Hook.port())
	}
	q.Sayf("It is in the %s %s, and calls %s%s.", q.Hook.Holder.Kind, q.Hook.Holder.Name, describeAddress(q.address()), at)
	if owner := Whose(q.Hook.Meta); owner != "" {
		q.Say(owner)
	}
	switch told := q.told(); {
	case q.hasMoved():
		q.Sayf("The error names %s, so it is out of date or from another cluster.", describeAddress(q.Complaint.Call.Address))
	case told != nil && q.cause.foreseen && told.Traits[0] != q.cause.Traits[0] && !told.is(outage.OtherFailure):
		q.Say("The error says that " + told.Phrase + ". The API now shows a different fault, which a call would hit first.")
	case !q.cause.foreseen && (q.Complaint == nil || q.cause.call != q.Complaint.Call):
		q.Sayf("The latest Event has this error, and the API does not show whether calls still fail: %s.",
			q.cause.call.Message)
	}
	if q.Complaint != nil && q.Hook.FailsOpen() && !q.Complaint.FailedOpen {
		q.Say("It has failurePolicy: Ignore now, so the request that got this error should pass.")
	}
}

func (q *inquiry) describeHarm() {
	var victims words.Tally
	var last time.Time
	for _, event := range q.events() {
		victims.Add(event.Victim, event.Count)
		last = fact.Later(last, event.Last)
	}
	if len(victims) > 0 {
		q.Sayf("Events say that it blocked %s, last at %s.", victims.List(4), last.Format(time.RFC3339))
	}
	if q.failsOpen() {
		return
	}
	for _, hazard := range q.hazards {
		switch {
		case hazard.IsNewNodes():
			q.Situation.Add("cluster-scoped")
			q.Say("It intercepts writes to Nodes, so no Node can join the cluster. " +
				"A namespaceSelector never exempts a cluster-scoped resource.")
		case isVitalNamespace(hazard):
			q.Situation.Add("vital-namespaces")
			q.Situation.Exempt = words.AppendNew(q.Situation.Exempt, hazard.Namespace)
		}
		if hazard.Own && q.cause.is(outage.NoEndpoints) {
			q.Sayf("It blocks its own recovery: it rejects new Pods in %s, where its backend runs.", hazard.Namespace)
		}
	}
}

// Repeats reports whether an earlier case, which also Fails, already tells of this one's fault.
func (c *Case) Repeats(earlier *Case) bool {
	if c.Hook == nil || earlier.Hook == nil || c.converts() || earlier.converts() {
		return false
	}
	return c.Hook == earlier.Hook || c.failsOpen() == earlier.failsOpen() &&
		c.cause().Traits[0] == earlier.cause().Traits[0] && earlier.sharesFault(c.Hook)
}

// sharesFault reports whether another webhook is bound to fail in the same way. The rest keep guarding.
func (c *Case) sharesFault(h *Hook) bool {
	cause, shown, own := c.cause(), c.shown(), c.Hook
	switch {
	case cause.is(outage.BadCondition):
		return h == own || c.Complaint.failedCondition(h) != ""
	case own == nil || h.Address() != own.Address():
		return false
	case cause.is(outage.NoService), shown != nil && shown.is(outage.NoService):
		return true
	case cause.is(outage.NoEndpoints), shown != nil && shown.is(outage.NoEndpoints):
		return (&Case{Hook: h, Backend: c.Backend}).lacksEndpoints() || h.port() == own.port()
	case h.port() != own.port():
		return false
	case cause.is(outage.WrongPath, outage.BadAnswer, outage.BadPatch, outage.OtherFailure):
		return h.path() == own.path()
	case cause.is(outage.BadTLS, outage.ExpiredCA):
		sibling := &Case{Hook: h, Backend: c.Backend, Now: c.Now}
		return bytes.Equal(h.Spec.ClientConfig.CABundle, own.Spec.ClientConfig.CABundle) || sibling.bundleError() != ""
	}
	return true
}

func (c *Case) lacksEndpoints() bool {
	ready, _ := c.endpoints()
	return c.Backend.Slices.Known && ready == 0
}

func (q *inquiry) offerFix() {
	switch {
	case fix.IsStatic(q.name()) || fix.IsStatic(q.Object.Name):
		q.Situation.Add("static")
	case q.converts():
		// Going without conversion can lose data, so it is offered only where there is no backend to bring back.
		if q.cause.is(outage.NoService) && q.isUninstalled() {
			q.Fix = fix.WithoutConversion(q.address())
		}
	case q.failsOpen():
	case q.Hook != nil:
		q.Fix = fix.Relieve(q.sharers(), q.fault())
		if !q.cause.is(outage.BadCondition) {
			q.narrowing().Offer(q.Draft)
		}
	case !q.Complete:
		unseen := fix.Backend{Address: q.address(), Webhooks: []fix.Webhook{{Name: q.name()}}}
		q.Fix = fix.Relieve(unseen, q.cause.Fault)
	}
}

// narrowing covers the webhooks that share the fault, beginning with the failing one's configuration.
func (q *inquiry) narrowing() *outage.Narrowing {
	holders := []finding.Object{q.Hook.Holder}
	for _, w := range q.sharers().Webhooks {
		holders = words.AppendNew(holders, w.Object)
	}
	var n outage.Narrowing
	for _, holder := range holders {
		var state object.State
		var exemption admission.Exemption
		for _, h := range q.Hooks {
			if h.Holder != holder {
				continue
			}
			state.Webhooks = append(state.Webhooks, h.Part)
			if q.sharesFault(h) && !h.FailsOpen() {
				exemption.Add(h.Exempt(admission.Surroundings{Namespaces: q.Case.Namespaces}, false))
			}
		}
		n.Add(holder, &state, exemption)
	}
	return &n
}

// fault leaves a configuration in place if its product may only be missing its Service.
func (q *inquiry) fault() fix.Fault {
	if q.cause.Fault == fix.LeftOver && !q.isUninstalled() {
		return fix.Refused
	}
	return q.cause.Fault
}

func (q *inquiry) isUninstalled() bool {
	return q.Backend.Services.isEmpty() && q.Backend.Workloads.isEmpty()
}

// sharers are the webhooks that the command has to get a request past.
func (q *inquiry) sharers() fix.Backend {
	b := fix.Backend{Address: q.address(), Complete: true, Healer: fix.HealerOf(q.Origin())}
	var holders []finding.Object
	for _, h := range q.Hooks {
		if q.sharesFault(h) && (!h.isOff() || q.fault() == fix.LeftOver) {
			b.Webhooks = append(b.Webhooks, fix.Webhook{Name: h.Name, Object: h.Holder, FailsOpen: h.FailsOpen()})
			holders = append(holders, h.Holder)
		}
	}
	b.Shared = slices.ContainsFunc(q.Hooks, func(h *Hook) bool {
		isListed := func(w fix.Webhook) bool { return w.Name == h.Name && w.Object == h.Holder }
		return slices.Contains(holders, h.Holder) && !slices.ContainsFunc(b.Webhooks, isListed)
	})
	return b
}

// show adds one of the webhook's fields with whoever wrote it last. More steps lead to a member within it.
func (q *inquiry) show(field string, within ...string) {
	if q.Hook == nil {
		return
	}
	id := object.FieldID{Webhook: q.Hook.Name, Name: field}
	if q.Hook.converts() {
		id = object.FieldID{Name: "spec.conversion.webhook." + field}
	}
	value := cmp.Or(q.Hook.Get(field).String(), finding.Unset)
	q.showWritten(id, value, lastWriter(q.Hook.Meta, q.Hook.managedPath(field, within)...))
}

func (q *inquiry) showWritten(id object.FieldID, value string, by writer) {
	q.Show(id, finding.Value{Text: value, Writer: cmp.Or(by.manager, "an unknown writer")})
	if by.manager == "" {
		q.Sayf("managedFields does not show who last wrote %s, because it keeps no record of a field that "+
			"was removed or zeroed.", id.Name)
		return
	}
	q.Sayf("%s was last written by %s.", id.Name, by)
	party := finding.Party{Writer: finding.Writer{Manager: by.manager}, Label: by.manager}
	q.Writers = words.AppendNew(q.Writers, party)
	q.Situation.Managers = append(q.Situation.Managers, by.manager)
}
