package detect

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
)

func (o *outage) narrate(s *situation, webhook string) {
	f := s.finding
	f.Webhook, f.Counts.Requests = webhook, o.Requests
	if o.Object.Name != "" {
		f.Object = o.Object
	}
	s.webhooks, s.backend = []string{webhook}, o.Backend
	lasted := f.LastSeen.Sub(f.FirstSeen)
	how := ""
	// Sparse is a minute with no failure in every three, or less than a failure every other minute.
	if !o.Steady && lasted >= 3*time.Minute || lasted > 2*time.Minute*time.Duration(o.Requests) {
		how = "intermittently "
	}
	if f.Kind == Bypass {
		f.Summary = fmt.Sprintf("%s %sfails open: %s went unchecked in %s", webhook, how, count(o.Requests, "request"), period(lasted))
		f.Details = append(f.Details, "Let through: "+listCounts(o.Victims, 4)+".", "For: "+listCounts(o.Users, 3)+".",
			"The audit log does not say why a call failed open; the apiserver's own log does.")
	} else {
		o.narrateLockout(s, how, lasted)
	}
	if o.Trigger != "" {
		f.Details, f.Trigger = append(f.Details, o.Trigger), o.TriggerID
	}
	if o.TriggerField != nil {
		f.Fields = append(f.Fields, *o.TriggerField)
	}
}

func (o *outage) narrateLockout(s *situation, how string, lasted time.Duration) {
	f := s.finding
	traits := o.Failures.names()
	s.traits = append(s.traits, traits[0])
	var reasons []string
	for _, trait := range traits {
		if at := slices.IndexFunc(callFailures, func(c callFailure) bool { return c.trait == trait }); at >= 0 {
			reasons = append(reasons, callFailures[at].words)
		}
	}
	if len(reasons) == 0 {
		reasons = []string{"its calls fail"}
	}
	among := ""
	if o.Nodes {
		among = ", new nodes among them,"
	}
	f.Summary = fmt.Sprintf("%s %srejected %s%s in %s: %s", f.Webhook, how, count(o.Requests, "request"), among, period(lasted), list(reasons, 2))
	f.Details = append(f.Details, "Blocked: "+listCounts(o.Victims, 4)+".", "For: "+listCounts(o.Users, 3)+".", "Latest error: "+o.Message)
	if o.Nodes {
		s.traits = append(s.traits, clusterScopedTrait)
		f.Details = append(f.Details, "If its own Pod is waiting for a new Node, it blocks its own recovery. "+selectorsMissClusterScope)
	}
	if o.OwnPods {
		f.Details = append(f.Details, "It blocks its own recovery: it rejects new Pods in "+o.Backend+", where its backend runs, and its namespaceSelector does not exempt that namespace.")
	}
	if o.Leases {
		f.Details = append(f.Details, "It rejects Leases, so controllers lose leader election and Nodes may be marked NotReady.")
	}
	f.Command = emergencyCommand(f.Object, f.Webhook)
}

// emergencyCommand makes one webhook fail open. Names from the log go in only
// if Kubernetes would accept them, which leaves nothing that a shell reads.
func emergencyCommand(object Object, webhook string) string {
	valid := func(name string) bool { return len(validation.IsDNS1123Subdomain(name)) == 0 }
	if !valid(webhook) {
		return ""
	}
	patch := `-p '{"webhooks":[{"name":"` + webhook + `","failurePolicy":"Ignore"}]}'`
	if valid(object.Name) {
		return "kubectl patch " + strings.ToLower(object.Kind) + " " + object.Name + " " + patch
	}
	// The log does not say which configuration has the webhook, so the command looks it up.
	return `kubectl patch $(kubectl get mutatingwebhookconfigurations,validatingwebhookconfigurations -o go-template=` +
		`'{{range $c := .items}}{{range .webhooks}}{{if eq .name "` + webhook + `"}}{{$c.kind}}/{{$c.metadata.name}} {{end}}{{end}}{{end}}') ` + patch
}
