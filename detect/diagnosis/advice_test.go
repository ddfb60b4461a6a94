package diagnosis

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/tussle/tussle/detect/fix"
)

// answerTo goes the way of "tussle why", with the given webhooks as the whole cluster if there are any.
func answerTo(text string, hooks ...*Hook) string {
	c := &Case{Cluster: &Cluster{Hooks: hooks, Complete: hooks != nil}, Complaint: &ReadComplaints(text)[0], Now: now}
	if suspects := c.Complaint.Suspects(hooks); len(suspects) > 0 {
		c.Hook = suspects[0]
	}
	switch {
	case c.Complaint.Policy != "":
		return PolicyDenial(c.Complaint, nil)
	case c.Complaint.Call == nil:
		return Denial(c.Complaint, c.Hook)
	case c.Complaint.IsUnnamed() && c.Hook == nil:
		return Unnamed(c.Complaint, c.Cluster)
	case !c.Fails():
		return c.Clear()
	}
	return fmt.Sprintf("%+v", c.Finding(fix.Kubectl{}))
}

func expect(t *testing.T, answer, says, never string) {
	t.Helper()
	if !regexp.MustCompile("(?s)"+says).MatchString(answer) || strings.Contains(answer, never) {
		t.Errorf("want %q and never %q in %s", says, never, answer)
	}
}

const brokenCondition = `nodes "a" is forbidden: expression 'request.namespace != "x" && size(request.name) < 9' ` +
	"resulted in error: no such key: namespace"

func TestAnErrorAloneGetsAdviceThatFitsIt(t *testing.T) {
	const policyDenial = "ValidatingAdmissionPolicy 'p' with binding 'b' denied request: "
	for _, c := range []struct{ text, says, never string }{
		{post + "No agent available", "tunnel.*is down.*konnectivity-agent", "firewall"},
		{post + "proxy error from 127.0.0.1:6443 while dialing 10.42.0.3:8443, code 502: 502 Bad Gateway",
			"Check first that the Pod runs", "is down"},
		{post + "Forbidden", "NO_PROXY", "firewall"},
		{post + "proxyconnect tcp: dial tcp 10.1.1.1:3128: connect: connection refused", "NO_PROXY", "targetPort"},
		{post + "dial tcp: lookup hook.example.com on 10.0.0.2:53: no such host", "cannot resolve", "firewall"},
		{post + "http2: client connection lost", "cut before.*OOM", "firewall"},
		{post + "Address is not allowed", "hostNetwork", "firewall"},
		{post + "context canceled", "caller gave up.*--probe", "kubectl"},
		{post + "remote error: tls: internal error", "no serving certificate", "Restore the CA"},
		{post + "remote error: tls: bad certificate", "demands a client certificate", "Restore the CA"},
		{verify + "certificate is valid for ip-10-0-0-1.eu-west-1.compute.internal, not hook.system.svc",
			"kubelet answers.*10260", "Reissue"},
		{verify + "certificate is valid for hook.fargate-system.svc, not hook.system.svc", "Reissue", "kubelet"},
		{verify + `certificate signed by unknown authority (possibly because of "x509: cannot verify signature: ` +
			`insecure algorithm SHA1-RSA" while trying to verify candidate authority certificate "ca")`, "SHA-256", "caBundle"},
		{failed + "could not get REST client: unable to load root certificates: unable to parse bytes as PEM block",
			"cannot be read.*base64 once", "does not verify"},
		{failed + "the server responded with the status code 413 but did not return more information", "too large", "path"},
		{failed + `Post "https://localhost:5443/a": dial tcp [::1]:5443: connect: connection refused`,
			"provider", "more than localhost"},
		{`admission webhook "a.example.com" does not support dry run`, "NoneOnDryRun", "Change the object"},
		{policyDenial + "failed to configure binding: no params found", "paramRef", "Change the object"},
		{policyDenial + "failed expression: object.spec.replicas < 5", "Change the object", "paramRef"},
		{brokenCondition, "matchCondition.*kubectl get.*Ignore lets", "patch"},
		{`Internal error occurred: add operation does not apply: doc is missing path: "/metadata/labels/hunter2"`,
			"patch cannot be applied.*Ignore does not cover", "hunter2"},
	} {
		expect(t, answerTo(c.text), c.says, c.never)
	}
}

func TestAFailedConditionLeadsToItsWebhook(t *testing.T) {
	c := &Case{Cluster: &Cluster{}}
	install("failurePolicy: Fail", `matchConditions: [{name: other, expression: "true"}, `+
		`{name: short, expression: "request.namespace != \"x\" &&\n size(request.name) < 9"}]`)(c)
	for _, text := range []string{brokenCondition, strconv.Quote(brokenCondition), wrapped(brokenCondition, 30, "\n  ")} {
		expect(t, answerTo(text, c.Hooks...), "check.example.com rejects some.*matchCondition short.*Ignore", "sibling")
	}
	expect(t, answerTo(strings.Replace(brokenCondition, "9", "99", 1), c.Hooks...), "No webhook in the cluster", "kubectl")
}
