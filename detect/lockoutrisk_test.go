package detect_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/tussle/tussle/detect"
)

func TestLockoutRisk(t *testing.T) {
	const (
		pods      = `rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}]`
		all       = `rules: [{operations: ["*"], apiGroups: ["*"], apiVersions: ["*"], resources: ["*"]}]`
		spaced    = `rules: [{operations: ["*"], apiGroups: ["*"], apiVersions: ["*"], resources: ["*/*"], scope: Namespaced}]`
		byName    = `, namespaceSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, kube-node-lease, own]}]}`
		byLabel   = `, namespaceSelector: {matchExpressions: [{key: skip, operator: DoesNotExist}]}`
		namespace = `{"kind": "Namespace", "metadata": {"name": %q, "labels": {%s}}}`
	)
	for _, test := range []struct {
		name, webhook string
		namespaces    []string
		says, unseen  string
	}{
		{name: "Pods everywhere, by default fail-closed", webhook: pods, says: "pods in own; pods in kube-system"},
		{name: "exempt by name", webhook: pods + byName},
		{name: "names do not exempt Nodes", webhook: all + byName, says: "would block nodes"},
		{name: "namespaced and exempt", webhook: spaced + byName},
		{name: "labels unknown", webhook: pods + byLabel, unseen: "labels of own and kube-system"},
		{name: "labels known", webhook: pods + byLabel, says: "block pods in kube-system",
			namespaces: []string{fmt.Sprintf(namespace, "own", `"skip": "1"`), fmt.Sprintf(namespace, "kube-system", "")}},
		{name: "matchConditions", webhook: all + `, matchConditions: [{name: a, expression: "true"}]`, unseen: "matchConditions"},
		{name: "objects opt in", webhook: all + `, objectSelector: {matchLabels: {inject: "yes"}}`},
		{name: "custom resources", webhook: `rules: [{operations: ["*"], apiGroups: [example.com], apiVersions: ["*"], resources: ["*"]}]`},
		{name: "deletes only", webhook: `rules: [{operations: [DELETE], apiGroups: ["*"], apiVersions: ["*"], resources: ["*"]}]`},
		{name: "fail-open and slow on leases", webhook: all + ", failurePolicy: Ignore", says: "starve leader election"},
		{name: "fail-open and quick", webhook: all + ", failurePolicy: Ignore, timeoutSeconds: 3"},
	} {
		t.Run(test.name, func(t *testing.T) {
			manifest, err := yaml.YAMLToJSON([]byte(`{kind: ValidatingWebhookConfiguration, metadata: {name: c}, webhooks: [` +
				`{name: w.example.com, clientConfig: {caBundle: <redacted>, service: {namespace: own, name: s}}, ` + test.webhook + `}]}`))
			if err != nil {
				t.Fatal(err)
			}
			rules := detect.DefaultRules()
			objects := detect.NewObjects(rules)
			for _, object := range append(test.namespaces, string(manifest)) {
				if err := objects.Add([]byte(object)); err != nil {
					t.Fatal(err)
				}
			}
			findings, spots := detect.Check("test", rules, objects, epoch)
			if (len(findings) == 1) != (test.says != "") {
				t.Fatalf("findings = %+v, want one that says %q", findings, test.says)
			}
			if test.says != "" {
				mustSay(t, findings[0], test.says)
			}
			if got := strings.Join(spots, " "); (got == "") != (test.unseen == "") || !strings.Contains(got, test.unseen) {
				t.Errorf("blind spots = %q, want %q", got, test.unseen)
			}
		})
	}
}

func TestLockoutRiskInALog(t *testing.T) {
	risk := "info lockout-risk"
	runScenarios(t, []scenario{
		{"resolves when fixed", func() *world {
			w := newWorld(intercepting("nodes"))
			w.patch(admin, intercepting("widgets"))
			return w
		}, []string{risk}, []string{"Status:resolved"}},
		{"resolves when deleted", func() *world {
			w := newWorld(intercepting("nodes"))
			w.delete(admin)
			return w.wait(time.Minute)
		}, []string{risk}, []string{"Status:resolved"}},
		{"lasts through a replace", func() *world {
			w := newWorld(intercepting("nodes"))
			return w.rounds(8, time.Minute, func(int) { w.delete(deployer); w.create(deployer, intercepting("nodes")) })
		}, []string{risk}, []string{"Status:firing"}},
		{"does not flap with a fight", func() *world { return newWorld(intercepting("pods")).fight(50, time.Second) }, []string{criticalFight, risk}, nil},
	})
}
