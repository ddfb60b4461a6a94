package detect_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"slices"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"github.com/tussle/tussle/detect"
	"github.com/tussle/tussle/detect/finding"
)

const (
	noEndpoints = `no endpoints available for service "hook"`
	badCA       = "tls: failed to verify certificate: x509: certificate signed by unknown authority"
)

func (w *world) reject(resource, namespace, cause string) *auditv1.Event {
	event := w.log(admin, "create", auditv1.ObjectReference{Resource: resource, Namespace: namespace}, 500)
	event.ResponseStatus.Message = `Internal error occurred: failed calling webhook "` + hookName +
		`": failed to call webhook: Post "https://hook.widget-system.svc:443/secret-path?timeout=10s": ` + cause
	return event
}

func (w *world) failOpen() *auditv1.Event {
	event := w.log(admin, "create", auditv1.ObjectReference{Resource: "pods", Namespace: "shop"}, 201)
	event.Annotations = map[string]string{"failed-open.mutation.webhook.admission.k8s.io/round_0_index_2": hookName}
	return event
}

func rejections(n int, every time.Duration, resource, namespace, cause string) func() *world {
	return func() *world {
		w := newWorld()
		return w.rounds(n, every, func(int) { w.reject(resource, namespace, cause) })
	}
}

func TestLockout(t *testing.T) {
	critical := []string{"critical lockout"}
	runScenarios(t, []scenario{
		{"workloads", rejections(9, 20*time.Second, "pods", "shop", noEndpoints), critical,
			[]string{"no endpoints", "create pods in shop (9)", "kubectl patch mutatingwebhookconfiguration widgets -p"}},
		{"new nodes, however sparse", rejections(3, 10*time.Minute, "nodes", "", noEndpoints), critical,
			[]string{"cluster-scoped"}},
		{"leases", rejections(9, 20*time.Second, "leases", "kube-node-lease", "context deadline exceeded"), critical,
			[]string{"time out"}},
		{"its own Pods", rejections(9, 20*time.Second, "pods", "widget-system", noEndpoints), critical,
			[]string{"blocks its own recovery"}},
		{"kube-system, but sparse", rejections(9, 5*time.Minute, "pods", "kube-system", noEndpoints), critical,
			[]string{"values: [kube-system]"}},
		{"a network plugin is exempted, and a tenant is not", func() *world {
			w := newWorld()
			return w.rounds(9, 20*time.Second, func(int) {
				w.reject("pods", "calico-system", noEndpoints)
				w.reject("pods", "shop", noEndpoints)
			})
		}, critical, []string{"values: [calico-system]"}},
		{"another DaemonSet is left to the reader", func() *world {
			w := newWorld()
			return w.rounds(9, 20*time.Second, func(int) {
				w.reject("pods", "fabric", noEndpoints).User.Username = "system:serviceaccount:kube-system:daemon-set-controller"
			})
		}, critical, []string{"Pods of DaemonSets in fabric"}},
		{"one failure in ten minutes, all day", rejections(144, 10*time.Minute, "pods", "shop", noEndpoints), critical,
			[]string{"144 requests"}},
		{name: "a short outage", play: rejections(100, time.Second, "nodes", "", noEndpoints)},
		{name: "gaps above twenty minutes", play: rejections(9, 21*time.Minute, "pods", "shop", noEndpoints)},
		{name: "a denial that quotes a failure", play: func() *world {
			w := rejections(9, time.Minute, "pods", "shop", noEndpoints)()
			for _, event := range w.events[1:] {
				event.ResponseStatus.Message = `admission webhook "other" denied the request: ` + event.ResponseStatus.Message
			}
			return w
		}},
		{"an emptied caBundle is named with its writer", func() *world {
			w := newWorld(bundle("ca"))
			w.patch(deployer, bundle(""))
			w.put(enforcer, excluding("unrelated"))
			return w.wait(3*time.Second).rounds(9, 20*time.Second, func(int) { w.reject("pods", "shop", badCA) })
		}, []string{"critical lockout: deployer"}, []string{"deployer (deployer) emptied caBundle", "TLS"}},
		{"also when it was replaced long before, and clocks disagree", func() *world {
			w := newWorld(bundle("a real CA"))
			w.patch(admin, annotate("1"))
			w.conflict(operator, stale)
			w.put(operator, annotate("2"))
			w.skew(3, 25*time.Millisecond).skew(1, -15*time.Millisecond).wait(time.Hour).delete(deployer)
			w.create(deployer)
			return w.wait(time.Hour).rounds(9, 20*time.Second, func(int) { w.reject("pods", "shop", badCA) })
		}, []string{"critical lockout: deployer"}, []string{"emptied caBundle"}},
		{"a mutating webhook of the same name that did answer", func() *world {
			w := newWorld()
			return w.rounds(9, 20*time.Second, func(int) {
				w.reject("pods", "shop", badCA).Annotations = map[string]string{
					"mutation.webhook.admission.k8s.io/round_0_index_0": `{"configuration":"widgets","webhook":"` + hookName +
						`","mutated":true}`,
				}
			})
		}, critical, []string{"Object:{Kind: Name: "}},
		{"a rotation is not blamed for missing endpoints", func() *world {
			w := newWorld(bundle("old"))
			w.put(injector, bundle("new"))
			return w.rounds(9, 20*time.Second, func(int) { w.reject("pods", "shop", noEndpoints) })
		}, critical, nil},
		{"an unknown configuration is looked up by the command", func() *world {
			return rejections(9, time.Minute, "pods", "shop", noEndpoints)().withoutBodies()
		}, critical, []string{"Object:{Kind: Name: ", `(eq "hook.widget-system" `}},
	})
}

func TestAYoungSteadyLockoutIsNotCalledIntermittent(t *testing.T) {
	rules := detect.DefaultRules()
	rules.Lockout.For = time.Second
	w := rejections(9, time.Second, "pods", "shop", noEndpoints)()
	if summary := final(w.scanWith(rules))[0].Summary; strings.Contains(summary, "intermittent") {
		t.Error(summary)
	}
}

func TestALockoutWhoseRepairIsUndoneIsNotCalledIntermittent(t *testing.T) {
	w := newWorld()
	reject := func(int) { w.reject("pods", "shop", noEndpoints) }
	w.rounds(20, 10*time.Second, reject).patch(dana, failing)
	w.rounds(4, 10*time.Second, func(int) { w.pass("pods", "shop") }).patch(injector, policy(admissionv1.Fail))
	found := w.rounds(20, 10*time.Second, reject).scan()
	lockout := found[slices.IndexFunc(found, func(f finding.Finding) bool { return f.Kind == finding.Lockout })]
	if strings.Contains(lockout.Summary, "intermittent") || lockout.Counts.Requests != 40 {
		t.Error(lockout.Summary)
	}
}

func authorityUntil(t *testing.T, expiry time.Time) string {
	t.Helper()
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	template := &x509.Certificate{NotAfter: expiry}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}))
}

func TestBypass(t *testing.T) {
	bypasses := func(n int, every time.Duration, query string) func() *world {
		return func() *world {
			w := newWorld()
			return w.rounds(n, every, func(int) { w.failOpen().RequestURI += query })
		}
	}
	runScenarios(t, []scenario{
		{"lasting", bypasses(5, time.Minute, ""), []string{"warning bypass"},
			[]string{"5 requests went unchecked", "Name:widgets"}},
		{"after a rotation, which is not blamed", func() *world {
			w := newWorld(bundle("the old CA"))
			w.put(injector, bundle("the new CA"))
			return w.rounds(5, time.Minute, func(int) { w.failOpen() })
		}, []string{"warning bypass"}, []string{"changed caBundle"}},
		{"its CA has expired", func() *world {
			w := newWorld(bundle(authorityUntil(t, epoch)))
			return w.rounds(5, time.Minute, func(int) { w.failOpen() })
		}, []string{"warning bypass"}, []string{"the CA in its caBundle has expired", "Issue a new CA"}},
		{"a neighbour that fails closed has the error", func() *world {
			w := newWorld(bundle("a real CA"))
			neighbour := w.reject("pods", "shop", noEndpoints).ResponseStatus
			neighbour.Message = strings.Replace(neighbour.Message, hookName, "strict.example.com", 1)
			return w.rounds(5, time.Minute, func(int) { w.failOpen() })
		}, []string{"warning bypass"}, []string{"strict.example.com calls the same backend", "No Pod behind the Service"}},
		{"it had the error itself before it was made to fail open", func() *world {
			w := newWorld(bundle("a real CA"))
			w.reject("pods", "shop", noEndpoints)
			return w.rounds(5, time.Minute, func(int) { w.failOpen() })
		}, []string{"warning bypass"}, []string{"Its errors from when it failed closed show the cause"}},
		{name: "short", play: bypasses(90, time.Second, "")},
		{name: "dry runs", play: bypasses(5, time.Minute, "?dryRun=All")},
	})
}

func TestNamesakesThatFailOpenCountOnceAndAlwaysAlike(t *testing.T) {
	w := newWorld()
	w.rounds(5, time.Minute, func(int) {
		w.failOpen().Annotations["failed-open.validating.webhook.admission.k8s.io/round_0_index_0"] = hookName
	})
	// Each scan walks the annotations in another order.
	for range 20 {
		found := w.scan()
		if len(found) != 1 || found[0].Counts.Requests != 5 || found[0].Object.Kind != "MutatingWebhookConfiguration" {
			t.Fatalf("findings = %+v", found)
		}
	}
}

func TestLockoutKeepsLogTextOutOfTheCommand(t *testing.T) {
	w := rejections(9, time.Minute, "pods", "shop", noEndpoints)()
	if text := strings.Join(w.scan()[0].Details, " "); strings.Contains(text, "secret-path") {
		t.Errorf("the webhook's path is shown: %s", text)
	}
	for _, event := range w.events[1:] {
		event.ResponseStatus.Message = strings.Replace(event.ResponseStatus.Message, hookName, "x'; touch y; '", 1)
	}
	if command := w.scan()[0].Command; command != "" {
		t.Errorf("command = %q, want none", command)
	}
}
