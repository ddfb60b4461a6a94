package diagnosis

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"sigs.k8s.io/yaml"

	"github.com/tussle/tussle/detect/admission"
	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/fix"
)

var now = time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)

func listed[T any](manifests ...string) Listed[T] {
	l := Listed[T]{Known: true, Items: make([]T, len(manifests))}
	for i, manifest := range manifests {
		if err := yaml.Unmarshal([]byte(manifest), &l.Items[i]); err != nil {
			panic(err)
		}
	}
	return l
}

func bundleUntil(expiry time.Time) string {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	template := &x509.Certificate{NotAfter: expiry}
	signed, _ := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}))
}

// install gives a case the first of two webhooks on one Service. Pairs replace parts of the manifest.
func install(pairs ...string) func(*Case) {
	manifest := strings.NewReplacer(append(pairs, "BUNDLE", bundleUntil(now.AddDate(1, 0, 0)))...).Replace(`
kind: ValidatingWebhookConfiguration
metadata:
  name: gate
  annotations: {}
  managedFields:
    - manager: helm
      fieldsV1: {f:webhooks: {'k:{"name":"check.example.com"}': {f:clientConfig: {f:service: {f:path: {}}}}}}
    - {manager: certgen, fieldsV1: {f:webhooks: {'k:{"name":"check.example.com"}': {f:clientConfig: {f:caBundle: {}}}}}}
webhooks:
  - name: check.example.com
    failurePolicy: Fail
    clientConfig: {service: {namespace: system, name: hook, path: /check}, caBundle: BUNDLE}
    rules: &rules [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [widgets]}]
  - name: sibling.example.com
    clientConfig: {caBundle: BUNDLE, service: {namespace: system, name: hook, path: /sibling}}
    rules: *rules`)
	return func(c *Case) {
		text, _ := yaml.YAMLToJSON([]byte(manifest))
		c.Hooks, _ = ReadHooks(text)
		c.Hook = c.Hooks[0]
	}
}

func serving(targetPort string, port int, ready bool) func(*Case) {
	return func(c *Case) {
		c.Backend.Services = listed[corev1.Service](
			`{metadata: {name: hook}, spec: {selector: {app: hook}, ports: [{port: 443, targetPort: ` + targetPort + `}]}}`)
		c.Backend.Slices = listed[discoveryv1.EndpointSlice](
			fmt.Sprintf(`{ports: [{port: %d}], endpoints: [{conditions: {ready: %t}}]}`, port, ready))
	}
}

func pod(status string) func(*Case) {
	return func(c *Case) {
		c.Backend.Pods = listed[corev1.Pod](`{metadata: {name: hook-1, labels: {app: hook}}, ` +
			`spec: {containers: [{image: "hook:2", ports: [{name: https, containerPort: 9443}]}]}, status: ` + status + "}")
	}
}

func workload(fields string) func(*Case) {
	return func(c *Case) {
		c.Backend.Pods = listed[corev1.Pod]()
		c.Backend.Workloads = listed[Workload](`{kind: Deployment, ` + fields + "}")
	}
}

func policy(ingress string) func(*Case) {
	return func(c *Case) {
		c.Backend.Policies = listed[networkingv1.NetworkPolicy](`{metadata: {name: deny}, spec: {ingress: ` + ingress + "}}")
	}
}

func certificate(manifests ...string) func(*Case) {
	return func(c *Case) { c.Certificate = listed[Certificate](manifests...) }
}

func on(platform admission.Platform) func(*Case) { return func(c *Case) { c.Platform = platform } }

func TestTheWalkEndsAtTheLayerThatFails(t *testing.T) {
	const (
		makesPods   = "template: {metadata: {labels: {app: hook}}}"
		annotations = "annotations: {}"
		injected    = "annotations: {cert-manager.io/inject-ca-from: system/serving}"
		ready       = "conditions: [{type: Ready, status: 'True'}]"
		firstBundle = "caBundle: BUNDLE}"
	)
	type changes = []func(*Case)
	down := serving("https", 9443, false)
	event := func(age time.Duration) func(*Case) {
		return func(c *Case) {
			c.Rejections = []fact.Rejection{{
				Webhook: "check.example.com", Message: "context deadline exceeded", Victim: "Job a/b", Count: 2,
				Last: now.Add(-age),
			}}
		}
	}
	for _, c := range []struct {
		name, cause string
		changes     changes
		says, never string
	}{
		{"healthy", "", nil, "nothing wrong.*1 ready endpoint on port 9443", ""},
		{"recovered", noEndpoints, nil, "no longer true", "kubectl"},
		{"moved", timeout, changes{install("name: hook,", "name: new,"), func(c *Case) { c.Backend = Backend{} }},
			"out of date", "kubectl"},
		{"turned off", timeout, changes{install("failurePolicy: Fail", "matchConditions: [{expression: 'false'}]")},
			"never called now", "kubectl"},
		{"fails open", "", changes{down, install("Fail", "Ignore")}, "Kind:bypass", "patch"},
		{"a recent Event", "", changes{event(time.Minute)}, "critical.*time out.*Job a/b", ""},
		{"an old Event", "", changes{event(time.Hour)}, "nothing wrong", ""},
		{"no right to look", noEndpoints, changes{func(c *Case) { c.Backend = Backend{} }}, "no endpoints.*Ignore", ""},

		{"uninstalled", noService, changes{func(c *Case) {
			c.Backend = Backend{Services: listed[corev1.Service](), Workloads: listed[Workload]()}
		}}, "delete validatingwebhookconfiguration/gate", ""},
		{"a misspelt Service", "", changes{install("name: hook,", "name: hoook,")},
			"only the Service hook.*Ignore", "kubectl delete"},
		{"refused for want of endpoints", refused, changes{down, pod("{phase: Pending}")},
			"has no endpoints.*no Node yet", ""},
		{"unschedulable", noEndpoints, changes{down, pod(`{conditions: [{type: PodScheduled, status: "False", ` +
			`reason: Unschedulable, message: "0/3 nodes are available: 3 Insufficient cpu."}]}`)}, "hook-1: Pending.*cpu", ""},
		{"no image", noEndpoints, changes{down, pod(`{containerStatuses: [{name: hook, image: "hook:2", ` +
			`state: {waiting: {reason: ImagePullBackOff}}}]}`)}, "ImagePullBackOff for hook:2", ""},
		{"crashing", noEndpoints, changes{down, pod(`{containerStatuses: [{state: {waiting: {reason: CrashLoopBackOff}}, ` +
			`lastState: {terminated: {reason: OOMKilled, exitCode: 137, message: hunter2}}}]}`)}, "OOMKilled.*137", "hunter2"},
		{"a failing probe", noEndpoints, changes{down, pod(`{containerStatuses: [{state: {running: {}}}]}`)},
			"readiness", ""},
		{"a port's name", noEndpoints, changes{serving("webhook", 0, false)}, "none of its Pods has a port of that name", ""},
		{"scaled down", noEndpoints, changes{down, workload(`spec: {replicas: 0, ` + makesPods + `}, metadata: ` +
			`{managedFields: [{manager: downscaler, fieldsV1: {f:spec: {f:replicas: {}}}}]}`)}, "written by downscaler", "helm"},
		{"another selector", noEndpoints, changes{down, workload("spec: {}")}, "creates such Pods.*Service's selector", ""},
		{"a deadlock", noEndpoints, changes{down, install("widgets", "pods"), workload(`spec: {` + makesPods + `}, status: ` +
			`{conditions: [{type: ReplicaFailure, status: "True", message: '` + errorsByCause[noEndpoints] + `'}]}`)},
			`critical.*webhook check.example.com fail.*own recovery.*values: \[system, kube-system\]`, ""},
		{"a wrong targetPort", refused, changes{serving("8443", 8443, true)}, "declare only 9443", ""},

		{"GKE", timeout, changes{on(admission.GKE)}, "container's port 9443.*--allow tcp:9443", "security group"},
		{"GKE's open port", timeout, changes{on(admission.GKE), serving("10250", 10250, true)}, "allows that port", "gcloud"},
		{"EKS", timeout, changes{on(admission.EKS)}, "security group.*--port 9443", "GKE"},
		{"AKS", timeout, changes{on(admission.AKS)}, "konnectivity", "GKE"},
		{"any platform", timeout, nil, "TCP port 9443.*tussle-off.*sibling", "NetworkPolicy"},
		{"isolated", timeout, changes{policy("[{ports: [{port: 443}]}]")},
			"NetworkPolicy deny.*no rule allows port 9443", ""},
		{"admitted by name", timeout, changes{policy("[{ports: [{port: https}]}]")}, "time out", "NetworkPolicy"},
		{"admitted from Pods", timeout, changes{policy("[{from: [{podSelector: {}}]}]")}, "only to some sources", ""},

		{"a wrong path", wrongPath, nil, "path is /check.*hook:2.*written by helm", "sibling"},
		{"a merged writer", wrongPath, changes{install("helm", "ancient-changes")}, "not show who last wrote", "ancient"},
		{"a wrong CA", badTLS, nil, "wrong CA.*written by certgen.*sibling", "helm"},
		{"one empty CA", badTLS, changes{install(firstBundle, "}")}, "caBundle is empty", "sibling"},
		{"an empty CA, unasked", "", changes{install(firstBundle, "}")}, "caBundle is empty", ""},
		{"no PEM", "", changes{install("BUNDLE", "TFMwdExTMUNSVWRKVGc9PQ==")}, "no certificate in PEM", ""},
		{"an expired CA", "", changes{install("BUNDLE", bundleUntil(now.Add(-time.Hour)))}, "expired at 2026-03-02T08", ""},
		{"no Certificate", badTLS, changes{install(annotations, injected), certificate()}, "does not exist", ""},
		{"no cainjector", badTLS, changes{install(annotations, injected, firstBundle, "}"),
			certificate("status: {" + ready + "}")},
			"cainjector is not running", ""},
		{"not reloaded", expired, changes{install(annotations, injected),
			certificate("status: {notAfter: '2026-06-01T00:00:00Z', " + ready + "}")}, "serves an old one.*Restart", "certgen"},
		{"a missing name", wrongName, changes{install(annotations, injected),
			certificate("{spec: {dnsNames: [hook]}, status: {" + ready + "}}")}, "not include hook.system.svc", "certgen"},
	} {
		subject := &Case{Cluster: &Cluster{Complete: true}, Now: now}
		healthy := changes{install(), serving("https", 9443, true), pod("{" + ready + "}")}
		for _, change := range append(healthy, c.changes...) {
			change(subject)
		}
		if c.cause != "" {
			subject.Complaint = &ReadComplaints(errorsByCause[c.cause])[0]
		}
		var told string
		if subject.Fails() {
			told = fmt.Sprintf("%+v", subject.Finding(fix.Kubectl{}))
		} else {
			told = subject.Clear()
		}
		if !regexp.MustCompile("(?s)"+c.says).MatchString(told) || c.never != "" && strings.Contains(told, c.never) {
			t.Errorf("%s: want %q and never %q in %s", c.name, c.says, c.never, told)
		}
	}
}

func TestANamesakeOnAnotherBackendIsNoSuspect(t *testing.T) {
	stable, canary := &Case{Cluster: &Cluster{}}, &Case{Cluster: &Cluster{}}
	install()(stable)
	install("name: hook,", "name: canary,")(canary)
	suspects := ReadComplaints(errorsByCause[timeout])[0].Suspects(append(canary.Hooks, stable.Hooks...))
	if len(suspects) != 1 || suspects[0] != stable.Hook {
		t.Errorf("got %+v", suspects)
	}
}

func TestPlatformsAreRecognised(t *testing.T) {
	for clue, want := range map[string]admission.Platform{
		"v1.33.5-gke.1080000": admission.GKE, "v1.33.5-eks-113cf36": admission.EKS,
		"https://prod-1a2b.hcp.westeurope.azmk8s.io:443": admission.AKS, "v1.34.3+k3s1": "",
	} {
		if got := PlatformOf(clue); got != want {
			t.Errorf("%s: got %q", clue, got)
		}
	}
}
