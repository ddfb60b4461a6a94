package e2e

import (
	"os/exec"
	"strings"
	"testing"
)

// The patch of the first webhook adds to containers, which a ConfigMap does not have.
const unnamedFaults = `
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: faults}
webhooks:
  - name: patch.example.com
    failurePolicy: Ignore
    rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [configmaps]}]
    clientConfig: {url: URL/inject, caBundle: BUNDLE}
    sideEffects: None
    admissionReviewVersions: [v1]
  - name: condition.example.com
    matchConditions: [{name: not-system, expression: 'request.namespace != "kube-system"'}]
    rules:
      - {operations: [CREATE], apiGroups: [rbac.authorization.k8s.io], apiVersions: [v1], resources: [clusterroles]}
    clientConfig: {url: URL/check, caBundle: BUNDLE}
    sideEffects: None
    admissionReviewVersions: [v1]
`

func TestWhyExplainsErrorsThatNameNoWebhook(t *testing.T) {
	c := startCluster(t, "")
	url, ca := admitter(t, injectOrDeny)
	manifest := strings.NewReplacer("URL", url, "BUNDLE", ca).Replace(unnamedFaults)
	c.kubectl(t, "create", "-f", writeFile(t, "faults.yaml", manifest))
	t.Setenv("KUBECACHEDIR", t.TempDir())

	mustSay(t, c.why(t, c.refusal(t, "create", "configmap", "a")), "patch cannot be applied", "patch.example.com")

	const role = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: a}}"
	create := []string{"create", "-f", writeFile(t, "role.yaml", "---\n"+role)}
	printed := c.refusal(t, create...)
	mustSay(t, c.why(t, printed), "condition.example.com rejects some", "matchCondition not-system", "kubectl-create")
	mustSay(t, c.why(t, role, "-f", "-", "--probe"), "Refused after", "matchCondition not-system")
	output(t, "sh", "-c", c.whyJSON(t, printed).Findings[0].Command)
	eventually(t, "the request to pass", func() error {
		return exec.CommandContext(t.Context(), "kubectl", append(create, "--kubeconfig", c.kubeconfig)...).Run()
	})
}
