// Package diagnosis says why one webhook fails, from its error and from what the cluster shows behind it.
// The outage rule reads the error; this package walks on to the Service, the Pods and the CA.
package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tussle/tussle/detect/admission"
	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/detect/rule/outage"
	"github.com/tussle/tussle/internal/words"
)

// recentEvents is how old an Event may be to tell of an outage.
const recentEvents = 20 * time.Minute

// Cluster is what is known of a cluster beside one webhook's backend. The zero value is nothing.
type Cluster struct {
	// Hooks is all there are if Complete is set.
	Hooks      []*Hook
	Complete   bool
	Namespaces admission.Namespaces
	Rejections []fact.Rejection
	Platform   admission.Platform
}

// Case is one webhook that is suspected of failing. It has a Complaint, a Hook or both.
type Case struct {
	*Cluster
	Complaint *Complaint
	Hook      *Hook
	Backend   Backend
	// Certificate has the one from which cert-manager is to inject the CA.
	Certificate Listed[Certificate]
	Now         time.Time
}

// cause is a Diagnosis, with where it comes from.
type cause struct {
	outage.Diagnosis
	call *fact.FailedCall
	// foreseen says that the cluster shows it, so that it holds now and for every call.
	foreseen bool
}

func (c *cause) is(traits ...string) bool {
	return slices.ContainsFunc(c.Traits, func(trait string) bool { return slices.Contains(traits, trait) })
}

// isInService reports whether the call failed before anything was dialled.
func (c *cause) isInService() bool { return c.is(outage.NoService, outage.NoPort, outage.NoEndpoints) }

// standsAlone reports whether the backend answered or was not called, so that a Service that is down is no explanation.
func (c *cause) standsAlone() bool {
	return c.is(outage.PlainHTTP, outage.BadTLS, outage.TLSAlert, outage.Expired, outage.WrongName, outage.WrongPath,
		outage.BadAnswer, outage.BadPatch, outage.BadCondition)
}

// Fails reports whether there is a finding to make, for which the Pods, workloads and the rest are worth reading.
func (c *Case) Fails() bool { return c.cause() != nil }

// cause weighs an error, which may be old, against what the cluster shows now.
func (c *Case) cause() *cause {
	told, shown := c.told(), c.shown()
	_, isServiceKnown := c.serviceError()
	switch {
	case c.Hook != nil && c.Hook.isOff():
		return nil
	case told == nil, told.isInService() && isServiceKnown:
		return shown
	// A Service without endpoints refuses or drops connections, where the apiserver dials its cluster IP.
	case shown != nil && (shown.isInService() && !told.standsAlone() || told.is(outage.OtherFailure)):
		return shown
	}
	return told
}

func (c *Case) diagnose(call *fact.FailedCall) *cause {
	var part *object.Part
	if c.Hook != nil {
		part = c.Hook.Part
	}
	return &cause{Diagnosis: outage.Diagnose(call, part, c.Now), call: call}
}

// told returns the cause that the complaint gives, or else the latest Event.
func (c *Case) told() *cause {
	if c.hasMoved() {
		return nil
	}
	if c.Complaint != nil && !c.isCanceled(c.Complaint.Call) {
		return c.diagnose(c.Complaint.Call)
	}
	events := c.events()
	if len(events) == 0 || c.Hook.FailsOpen() {
		return nil
	}
	latest := slices.MaxFunc(events, func(a, b fact.Rejection) int { return a.Last.Compare(b.Last) })
	if c.Hook.lastWrite().After(latest.Last) {
		return nil
	}
	return c.diagnose(&fact.FailedCall{Message: latest.Message})
}

// isCanceled reports whether the caller gave up. The error does not say after how long, so it proves no fault.
func (c *Case) isCanceled(call *fact.FailedCall) bool { return c.diagnose(call).is(outage.Canceled) }

// hasMoved reports whether the webhook now calls another backend than the error names.
func (c *Case) hasMoved() bool {
	return c.Complaint != nil && c.Hook != nil && c.Complaint.Call.Address != fact.Address{} &&
		c.Complaint.Call.Address != c.Hook.Address()
}

// events returns the recent ones about the webhook. They do not tell it from a namesake on another backend.
func (c *Case) events() []fact.Rejection {
	isNamesake := func(h *Hook) bool { return h.Name == c.Hook.Name && h.Address() != c.Hook.Address() }
	if c.Hook == nil || slices.ContainsFunc(c.Hooks, isNamesake) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(c.Rejections), func(r fact.Rejection) bool {
		return r.Webhook != c.Hook.Name || c.Now.Sub(r.Last) > recentEvents ||
			c.isCanceled(&fact.FailedCall{Message: r.Message})
	})
}

// shown returns the cause that any call is bound to meet.
func (c *Case) shown() *cause {
	if c.Hook == nil {
		return nil
	}
	message, _ := c.serviceError()
	if message = cmp.Or(message, c.bundleError()); message == "" {
		return nil
	}
	found := c.diagnose(&fact.FailedCall{Message: message})
	found.foreseen = true
	return found
}

// Clear says what was checked of a webhook that does not fail, as far as can be seen.
func (c *Case) Clear() string {
	if c.Complaint != nil && c.isCanceled(c.Complaint.Call) {
		return "The caller gave up, or lost its connection, before " + c.name() + " had answered. Now and then that is " +
			"harmless, as when a controller restarts. If it keeps happening, the webhook may be slow or hang: " +
			`"tussle why -f FILE --probe" times a request, and waits for the webhook's own error.`
	}
	h := c.Hook
	subject := fmt.Sprintf("%s, in the %s %s", h.Name, h.Holder.Kind, h.Holder.Name)
	sentences := []string{"The API shows nothing wrong with " + subject + "."}
	switch {
	case h.isOff():
		return subject + ", is never called now: it has no rules, or a matchCondition that is false."
	case c.hasMoved():
		sentences = append(sentences, fmt.Sprintf("The error is out of date, or from another cluster: it names %s, "+
			"and the webhook calls %s.", describeAddress(c.Complaint.Call.Address), describeAddress(h.Address())))
	case c.Complaint != nil:
		sentences = append(sentences, "The error says that "+c.told().Phrase+", which is no longer true. "+
			"Try the request again.")
	}
	if ready, _ := c.endpoints(); ready > 0 {
		sentences = append(sentences, fmt.Sprintf("It calls %s, which has %s on port %d.",
			describeAddress(h.Address()), words.Count(ready, "ready endpoint"), c.containerPort()))
	} else if h.Service() == nil || c.isExternalName() {
		sentences = append(sentences, "It calls "+describeAddress(h.Address())+", whose backend the API does not show.")
	}
	if ca := admission.LastCA(h.Part); ca != nil {
		sentences = append(sentences, "Its CA is valid until "+ca.NotAfter.UTC().Format(time.DateOnly)+".")
	}
	sentences = append(sentences,
		`Problems with a firewall, the URL path or the serving certificate `+
			`show up only when the webhook is called: `+
			`give "tussle why" the error, or an object and --probe.`)
	if h.FailsOpen() {
		sentences = append(sentences, `It fails open, so clients never see its errors: "tussle live" counts them.`)
	}
	return strings.Join(sentences, " ")
}

// LacksTunnel reports whether a Case that Fails has a cause that is the same for every backend.
func (c *Case) LacksTunnel() bool { return c.cause().is(outage.NoTunnel) }

func describeAddress(a fact.Address) string {
	if a.Service == "" {
		return a.Host
	}
	return "the Service " + a.Namespace + "/" + a.Service
}
