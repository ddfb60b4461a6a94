package detect_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"github.com/tussle/tussle/detect/finding"
)

const invalidTimeout = `MutatingWebhookConfiguration.admissionregistration.k8s.io "widgets" is invalid: ` +
	`webhooks[0].timeoutSeconds: Invalid value: 45: the timeout value must be between 1 and 30 seconds`

func (w *world) refuse(who client, code int32, message string) {
	w.logWrite(who, "update", code).ResponseStatus.Message = message
}

func TestRefusedWrites(t *testing.T) {
	refused := []string{"warning refused-writes: widget-operator"}
	retries := func(n int, every time.Duration, code int32, message string) func() *world {
		return func() *world {
			w := newWorld()
			return w.rounds(n, every, func(int) { w.refuse(operator, code, message) })
		}
	}
	const noRight = `mutatingwebhookconfigurations.admissionregistration.k8s.io "widgets" is forbidden: ` +
		`User "widget-operator" cannot update resource "mutatingwebhookconfigurations"`
	runScenarios(t, []scenario{
		{"a webhook's 409 that quotes the apiserver", retries(6, time.Minute, 409,
			`admission webhook "a" denied the request: no Pods here, because it is being terminated`), refused, nil},
		{name: "a Namespace that is being deleted", play: retries(6, time.Minute, 403,
			`pods "a" is forbidden: unable to create new content in namespace shop because it is being terminated`)},
		{"an invalid value", retries(30, 5*time.Second, 422, invalidTimeout), refused,
			[]string{"(422 Invalid): webhooks[0].timeoutSeconds: Invalid value: 45: the timeout", "30 times", "Correct it"}},
		{"a missing right, with long backoff", retries(5, 17*time.Minute, 403, noRight), refused,
			[]string{`(403 Forbidden): User "widget-operator" cannot update`, "ClusterRole"}},
		{"a field that cannot change", retries(5, time.Minute, 422, `Widget "a" is invalid: spec.selector: `+
			`Invalid value: v1.LabelSelector{MatchLabels:nil}: field is immutable`), refused,
			[]string{"Invalid value: field is immutable", "under a new name"}},
		{"a large client-side apply", retries(5, time.Minute, 422, `Widget "a" is invalid: metadata.annotations: `+
			`Too long: must have at most 262144 bytes`), refused, []string{"ServerSideApply=true"}},
		{"no message", retries(5, time.Minute, 403, ""), refused, []string{"does not give the reason"}},
		{name: "a right that comes late", play: retries(50, time.Second, 403, noRight)},
		{name: "refusals between writes that pass", play: func() *world {
			w := newWorld()
			return w.rounds(20, time.Minute, func(int) { w.refuse(operator, 422, invalidTimeout); w.put(operator) })
		}},
	})
}

func TestRefusedWritesEndWhenOnePasses(t *testing.T) {
	w := newWorld()
	w.deploys(func(int) { w.refuse(deployer, 422, invalidTimeout) })
	w.rounds(5, 50*time.Minute, func(i int) {
		w.wait(time.Duration(i)*20*time.Minute).refuse(deployer, 422, invalidTimeout)
	})
	if f := w.wait(day).scan()[0]; f.Status != finding.Firing {
		t.Errorf("a quiet day left it %s", f.Status)
	}
	w.put(deployer)
	if f := w.wait(11 * time.Minute).scan()[0]; f.Status != finding.Resolved {
		t.Errorf("a write that passed left it %s", f.Status)
	}
}

// backoff is when a controller tries again after its first refusal.
func backoff(tries int) (waits []time.Duration) {
	for i := range tries {
		waits = append(waits, min(5*time.Millisecond<<i, 1000*time.Second))
	}
	return waits
}

// refusePod logs a write and its retries. A create has no name unless the controller chose it.
func (w *world) refusePod(who client, verb, name string, code int32, message string, waits ...time.Duration) *world {
	for _, wait := range waits {
		ref := auditv1.ObjectReference{Resource: "pods", Namespace: "shop", Name: name}
		w.log(who, verb, ref, code).ResponseStatus.Message = message
		w.wait(wait)
	}
	return w
}

const (
	unsigned = `admission webhook "images.example.com" denied the request: no signature`
	noRoom   = `pods "web-x7k2p" is forbidden: exceeded quota: team, requested: pods=1, used: pods=9, limited: pods=9`
)

func TestRefusedPods(t *testing.T) {
	replicaSets, statefulSets := builtIn("replicaset-controller"), builtIn("statefulset-controller")
	jobs, kubelet := builtIn("job-controller"), client{user: "system:node:a", agent: "kubelet/v1"}
	retried := func(who client, verb, name string, code int32, message string) *world {
		return emptyWorld().refusePod(who, verb, name, code, message, backoff(17)...)
	}
	mutated := retried(jobs, "patch", "mail-x7k2p", 422,
		`Pod "mail-x7k2p" is invalid: spec: Forbidden: pod updates may not add or remove containers`)
	for _, event := range mutated.events {
		event.Annotations = map[string]string{"mutation.webhook.admission.k8s.io/round_0_index_0": `{` +
			`"configuration":"tracing","webhook":"sidecar.example.com","mutated":true}`}
	}
	brief := emptyWorld()
	brief.rounds(6, 3*time.Minute, func(int) { brief.refusePod(replicaSets, "create", "", 400, unsigned, backoff(9)...) })
	passing := emptyWorld()
	passing.rounds(9, 30*time.Second, func(int) {
		passing.refusePod(statefulSets, "create", "db-0", 400, unsigned, time.Second)
		passing.refusePod(statefulSets, "create", "db-0", 201, "", time.Second)
	})
	for _, c := range []struct {
		name string
		w    *world
		// want has the severity and the object, or nothing.
		want, says string
	}{
		{"a named Pod", retried(statefulSets, "create", "db-0", 400, unsigned), "warning db-0", "Do not exempt the"},
		{"no name", retried(replicaSets, "create", "", 400, unsigned), "warning *", "cannot create a new Pod"},
		{"a log that begins at the longest backoff", emptyWorld().
			refusePod(replicaSets, "create", "", 400, unsigned, backoff(24)[18:]...), "warning *", "6 times"},
		{"Pod Security", retried(replicaSets, "create", "", 403,
			`pods "web-x7k2p" is forbidden: violates PodSecurity "baseline:latest": hostPort`), "warning web-*", "/enforce"},
		{"no ServiceAccount", retried(replicaSets, "create", "", 403, `pods "web-" is forbidden: error looking up `+
			`service account shop/web: serviceaccount "web" not found`), "warning web-*", "create what it refers to"},
		{"replicas over a quota", retried(replicaSets, "create", "", 403, noRoom), "warning web-*", "resourcequota"},
		{"a Job that waits for a quota", retried(jobs, "create", "", 403, noRoom), "info web-*", "resourcequota"},
		{"a finalizer that cannot be removed", mutated, "warning mail-x7k2p", "sidecar.example.com (in tracing)"},
		{"a denied kubelet", retried(kubelet, "delete", "db-0", 403, unsigned), "warning db-0", "images.example.com"},
		{"a Namespace that cannot be emptied", retried(builtIn("namespace-controller"), "deletecollection", "", 400,
			unsigned), "warning *", "cannot delete each Pod"},
		{"no right to create", retried(operator, "create", "", 403,
			`pods is forbidden: User "widget-operator" cannot create resource "pods"`), "warning *", "ClusterRole"},
		{name: "a kubelet whose Pod is gone", w: retried(kubelet, "patch", "db-0", 403,
			`pods "db-0" is forbidden: node "a" can only update pod status for pods with spec.nodeName set to itself`)},
		{name: "a terminating Namespace", w: retried(replicaSets, "create", "", 403,
			`pods "web-" is forbidden: unable to create new content in namespace shop because it is being terminated`)},
		{name: "a few seconds at each deploy", w: brief},
		{name: "refusals between creates that pass", w: passing},
	} {
		t.Run(c.name, func(t *testing.T) {
			var got []string
			for _, f := range final(c.w.scanWith(judging("pods"))) {
				got = append(got, fmt.Sprint(f.Severity, " ", f.Object.Name))
				mustSay(t, f, c.says)
			}
			if strings.Join(got, ", ") != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestABadMatchConditionIsOnlyALockout(t *testing.T) {
	w := emptyWorld().refusePod(builtIn("replicaset-controller"), "create", "", 403,
		`pods "web-" is forbidden: expression 'object.a' resulted in error: no such key: a`, backoff(17)...)
	if found := final(w.scanWith(judging("pods"))); len(found) != 1 || found[0].Kind != finding.Lockout {
		t.Errorf("want one lockout, got %+v", found)
	}
}

func TestEachDenyingWebhookIsOneIncident(t *testing.T) {
	w := emptyWorld()
	w.rounds(6, 30*time.Second, func(int) {
		w.refusePod(builtIn("replicaset-controller"), "create", "", 400, unsigned, 0)
		w.refusePod(builtIn("statefulset-controller"), "create", "db-0", 400, unsigned, 0)
		w.refusePod(builtIn("statefulset-controller"), "create", "cache-0", 400,
			`admission webhook "labels.example.com" denied the request: no team`, 0)
	})
	incidents := map[string]string{}
	for _, f := range final(w.scanWith(judging("pods"))) {
		incidents[f.Object.Name] = cmp.Or(f.Incident, f.ID)
	}
	if len(incidents) != 3 || incidents["*"] != incidents["db-0"] || incidents["cache-0"] == incidents["db-0"] {
		t.Errorf("the incidents are %v", incidents)
	}
}

func TestRefusalsWithoutANameEndWithTheRetries(t *testing.T) {
	w := emptyWorld().refusePod(builtIn("replicaset-controller"), "create", "", 400, unsigned, backoff(20)...)
	if f := final(w.wait(time.Hour).scanWith(judging("pods")))[0]; f.Status != finding.Resolved {
		t.Errorf("an hour without a retry left it %s", f.Status)
	}
}
