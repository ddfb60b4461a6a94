package detect_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	authnv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"sigs.k8s.io/yaml"

	"github.com/tussle/tussle/detect"
	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
)

var (
	dana    = client{user: "dana", agent: "kubectl/v1.34.3", address: "203.0.113.7", manager: "kubectl-patch"}
	byDana  = []string{"warning weakened: dana via kubectl-patch"}
	robot   = user("robot")
	failing = policy(admissionv1.Ignore)
)

// merging overwrites fields of the first webhook with some in YAML.
func merging(fields string) edit {
	return func(c *admissionv1.MutatingWebhookConfiguration) {
		if err := yaml.Unmarshal([]byte("{"+fields+"}"), &c.Webhooks[0]); err != nil {
			panic(err)
		}
	}
}

func sendingTo(url string) edit {
	return merging(fmt.Sprintf("clientConfig: {service: null, url: %q}", url))
}

func TestWhatGuardsLess(t *testing.T) {
	const name = "kubernetes.io/metadata.name"
	spaces := func(key, operator, values string) string { return term("namespaceSelector", key, operator, values) }
	for _, test := range []struct{ before, after, says string }{
		{"", "failurePolicy: Ignore", "fails open: CREATE of widgets can pass unchecked"},
		{"failurePolicy: Ignore", "failurePolicy: Fail", ""},
		{"", "timeoutSeconds: 2", ""},
		{"", "name: renamed.example.com", ""},
		{"", "name: renamed.example.com, failurePolicy: Ignore", "no longer checks CREATE of widgets"},
		{"", "matchPolicy: Exact", "another version"},
		{"", except("shop"), "now skips the namespace shop"},
		{except("a, b"), except("b, a, shop"), "now skips the namespace shop"},
		{except("a, b"), except("a"), ""},
		{"", spaces(name, "In", "a"), "all namespaces but a"},
		{spaces("tier", "In", "a, b"), spaces("tier", "In", "a, c"), "namespaces labelled tier=b"},
		{spaces("tier", "In", "a"), spaces("tier", "Exists", ""), ""},
		{"", spaces("tier", "Exists", ""), "namespaces without the label tier"},
		{"", spaces("skip", "DoesNotExist", ""), "namespaces with the label skip"},
		{spaces("skip", "DoesNotExist", ""), spaces("skip", "NotIn", "a"), ""},
		{"", "objectSelector: {matchLabels: {check: me}}", "objects whose label check is not me"},
		{rule("CREATE, UPDATE", "a.io", "b, c"), rule("CREATE", "a.io", "b, c"), "no longer checks UPDATE of b and c"},
		{rule("CREATE", "a.io", "b, c"), rule(`"*"`, "a.io", `"*"`), ""},
		{rule(`"*"`, "a.io", "b"), rule("CONNECT, DELETE, UPDATE, CREATE", "a.io", "b"), ""},
		{rule("CREATE", "a.io", "b, b/scale"), rule("CREATE", "a.io", `"*"`), "CREATE of b/scale"},
		{rule("CREATE", "a.io", `"*"`), rule("CREATE", "a.io", "b"), "all resources in a.io"},
		{"", `matchConditions: [{name: a, expression: "false"}]`, "is turned off"},
		{"", `matchConditions: [{name: a, expression: "object.big"}]`, "skips requests unless object.big"},
		{`matchConditions: [{name: a, expression: "false"}]`, "matchConditions: []", ""},
		{"", "clientConfig: {service: {namespace: mine, name: s}}", "to mine/s:443, not widget-system/hook:443"},
		{"", "clientConfig: {caBundle: Cg==}", ""},
		{"rules: []", "failurePolicy: Ignore", ""},
	} {
		w := newWorld(merging(test.before))
		w.patch(dana, merging(test.after))
		findings := w.scan()
		switch {
		case len(findings) != min(len(test.says), 1):
			t.Errorf("%s to %s: %+v, want %q", test.before, test.after, findings, test.says)
		case test.says != "":
			mustSay(t, findings[0], test.says)
		}
	}
}

func TestAWebhookThatWasThereAlreadyIsNoNewName(t *testing.T) {
	w := newWorld(func(c *admissionv1.MutatingWebhookConfiguration) {
		c.Webhooks = append(c.Webhooks, c.Webhooks[0])
		c.Webhooks[1].Name = "twin.example.com"
	})
	w.put(dana, func(c *admissionv1.MutatingWebhookConfiguration) { c.Webhooks = c.Webhooks[:1] })
	if found := w.scan(); len(found) != 1 || !strings.Contains(found[0].Summary, "twin.example.com is deleted") {
		t.Errorf("findings = %+v", found)
	}
}

func TestADeletionLeadsTheSummary(t *testing.T) {
	w := newWorld()
	w.patch(dana, failing)
	w.wait(time.Minute).delete(dana)
	if found := w.scan(); len(found) != 1 || !strings.Contains(found[0].Summary, "the configuration is deleted") {
		t.Errorf("findings = %+v", found)
	}
}

func TestWhoMayWeakenAGuard(t *testing.T) {
	after := func(who client, edits ...edit) func() *world {
		return func() *world {
			w := newWorld()
			w.patch(who, edits...)
			return w
		}
	}
	// unowned begins after the object was created.
	unowned := func(then func(*world)) func() *world {
		return func() *world {
			w := newWorld()
			w.lose()
			w.patch(injector, bundle("ca"))
			then(w)
			return w
		}
	}
	daily := func(w *world, who client, change func(int) edit) {
		w.rounds(3, 24*time.Hour, func(day int) { w.patch(who, change(day)) })
	}
	release := func(day int) edit { return timeout(day + 1) }
	account := func(name string) client { return client{user: "system:serviceaccount:" + name, agent: "app/v1"} }
	role := func(name string) client { return client{user: "arn:aws:sts::1:assumed-role/" + name, agent: "helm/v4"} }
	enforcer := client{user: "unknown", agent: "admissionsenforcer/v0"}
	runScenarios(t, []scenario{
		{"a stranger", after(dana, failing), byDana, []string{"Address:203.0.113.7", "Status:firing", `"value":"Fail"`}},
		{"its creator", after(deployer, failing), nil, nil},
		{"a stranger under the creator's manager", after(client{user: "eve", agent: "deployer/v1"}, failing),
			[]string{"warning weakened: deployer"}, []string{"User:eve"}},
		{"a stranger who impersonates the creator", func() *world {
			w := newWorld()
			w.patch(dana, failing).ImpersonatedUser = &authnv1.UserInfo{Username: deployer.user}
			return w
		}, []string{"warning weakened: deployer via kubectl-patch"}, []string{"Impersonator:dana"}},
		{"its backend", after(account("widget-system:operator"), failing), nil, nil},
		{"another namespace's account", after(account("shop:web"), failing), []string{"warning weakened: web"}, nil},
		{"a stranger who first becomes the backend", after(account("shop:web"),
			merging("clientConfig: {service: {namespace: shop}}")), []string{"warning weakened: web"}, nil},
		{"a platform", after(user("gardener.cloud:system:gardenlet"), failing), nil, nil},
		{"AKS's terms", after(enforcer, merging(term("namespaceSelector", "control-plane", "NotIn", `"true"`))), nil, nil},
		{"other terms in its name", after(enforcer, merging(except("shop"))),
			[]string{"warning weakened: admissionsenforcer"}, nil},
		{"a pipeline's next session", func() *world {
			w := &world{now: epoch, name: "widgets"}
			w.create(role("deploy/run-1"))
			w.patch(role("deploy/run-2"), failing)
			return w
		}, nil, nil},
		{"a colleague of the creator", func() *world {
			w := &world{now: epoch, name: "widgets"}
			w.create(role("AWSReservedSSO_admin/ann"))
			w.patch(role("AWSReservedSSO_admin/bob"), failing)
			return w
		}, []string{"warning weakened: helm"}, nil},
		{"kubectl, with no owner known", unowned(func(w *world) { w.patch(dana, failing) }), byDana, nil},
		{"a program, with no owner known", unowned(func(w *world) { w.patch(robot, failing) }), nil, nil},
		{"a program, beside an injector", unowned(func(w *world) {
			daily(w, injector, func(day int) edit { return bundle(fmt.Sprint(day)) })
			w.patch(robot, failing)
		}), nil, nil},
		{"who has long managed it", unowned(func(w *world) { daily(w, dana, release); w.patch(dana, failing) }), nil, nil},
		{"who has only annotated it", unowned(func(w *world) {
			daily(w, dana, func(day int) edit { return annotate(fmt.Sprint(day)) })
			w.patch(dana, failing)
		}), byDana, nil},
		{"a program, beside who has long managed it", unowned(func(w *world) {
			daily(w, deployer, release)
			w.patch(robot, failing)
		}), []string{"warning weakened: robot"}, nil},
		{"whoever follows a write that is missing", func() *world {
			w := newWorld()
			w.patch(deployer, failing)
			w.lose()
			w.put(dana, annotate("ticket"))
			return w
		}, nil, nil},
	})
}

func TestAWeakeningLastsUntilTheGuardIsBack(t *testing.T) {
	firing, resolved := []string{"Status:firing"}, []string{"Status:resolved"}
	opened := func(then func(*world)) func() *world {
		return func() *world {
			w := newWorld()
			w.patch(dana, failing, merging(except("shop")))
			then(w.wait(time.Hour))
			return w
		}
	}
	deleted := func(then func(*world)) func() *world {
		return func() *world {
			w := newWorld()
			w.delete(dana)
			then(w.wait(time.Hour))
			return w
		}
	}
	closed, everywhere := policy(admissionv1.Fail), excluding()
	runScenarios(t, []scenario{
		{"forgotten", opened(func(w *world) { w.wait(90 * 24 * time.Hour) }), byDana, firing},
		{"an upgrade leaves it", opened(func(w *world) { w.patch(deployer, timeout(5)) }), byDana, firing},
		{"half restored", opened(func(w *world) { w.patch(dana, closed) }), byDana, []string{"firing", "skips the"}},
		{"restored", opened(func(w *world) { w.patch(robot, closed, everywhere) }), byDana, []string{"Restored by robot"}},
		{"uninstalled", opened(func(w *world) { w.delete(deployer) }), byDana, resolved},
		{"the owner decides", opened(func(w *world) { w.patch(deployer, closed, merging(except("a, shop"))) }),
			byDana, resolved},
		{"deleted", deleted(func(*world) {}), byDana, []string{"firing", "CREATE of widgets", "create -f -"}},
		{"deleted, with no bodies", deleted(func(w *world) { w.withoutBodies() }), byDana, []string{"cannot give a command"}},
		{"put back", deleted(func(w *world) { w.create(dana) }), byDana, resolved},
		{"put back weaker", deleted(func(w *world) { w.create(dana, failing) }), byDana, []string{"firing", "fails open"}},
		{"deployed again", deleted(func(w *world) { w.create(deployer, failing) }), byDana, resolved},
		{"putting it back makes no owner", deleted(func(w *world) {
			w.create(dana)
			w.wait(time.Hour).patch(dana, failing)
		}), slices.Concat(byDana, byDana), firing},
	})
}

func TestSendingSecretsOut(t *testing.T) {
	registered := func(url, resource string) func() *world {
		return func() *world {
			w := &world{now: epoch, name: "sync"}
			w.create(dana, failing, timeout(1), sendingTo(url), intercepting(resource))
			return w
		}
	}
	runScenarios(t, []scenario{
		{"Secrets", registered("https://a.example/x", "secrets"), byDana,
			[]string{"sends secrets to a.example,", "kubectl delete mutatingwebhookconfiguration sync"}},
		{"everything", registered("https://10.1.2.3", "*"), byDana, []string{"secrets and pods"}},
		{"a name like a Service's", registered("https://a.b.svc.example", "pods"), byDana, nil},
		{"to a Service", registered("https://a.b.svc:8443", "pods"), nil, nil},
		{"to loopback", registered("https://[::1]:8443", "pods"), nil, nil},
		{"other kinds", registered("https://a.example", "widgets"), nil, nil},
		{"in two steps", func() *world {
			w := registered("https://a.example", "widgets")()
			w.patch(dana, intercepting("secrets"))
			return w
		}, byDana, []string{`"op":"replace"`}},
		{"removed", func() *world {
			w := registered("https://a.example", "secrets")()
			w.wait(time.Hour).delete(client{user: "erin", agent: dana.agent})
			return w
		}, byDana, []string{"Status:resolved"}},
	})
}

func TestWeakeningAPolicy(t *testing.T) {
	const (
		binding = "ValidatingAdmissionPolicyBinding"
		policy  = "ValidatingAdmissionPolicy"
		rules   = `[{operations: [CREATE], apiGroups: [apps], apiVersions: [v1], resources: [deployments]}]`
	)
	for _, test := range []struct{ kind, before, after, says string }{
		{binding, "validationActions: [Deny]", "validationActions: [Audit, Warn]", "no longer denies"},
		{binding, "validationActions: [Audit]", "validationActions: [Deny]", ""},
		{binding, "policyName: a", "policyName: b", "another policy"},
		{binding, "paramRef: {name: strict}", "paramRef: {name: lax}", "parameters"},
		{binding, "policyName: a", "policyName: a, matchResources: {" + except("shop") + "}", "namespace shop"},
		{binding, "policyName: a", "policyName: a, matchResources: {resourceRules: " + rules + "}", "checks only"},
		{binding, "policyName: a, matchResources: {resourceRules: " + rules + "}", "policyName: a", ""},
		{policy, "failurePolicy: Fail", "failurePolicy: Ignore", "fails open"},
		{policy, "validations: [{expression: a}]", "validations: [{expression: 'true'}]", "lost or changed 1 validation"},
		{policy, "validations: [{expression: a}]", "validations: [{expression: b}, {expression: a, message: m}]", ""},
		{policy, "variables: [{name: v, expression: a}]", "variables: [{name: v, expression: b}]", "1 variable"},
		{policy, "failurePolicy: Fail", "matchConstraints: {excludeResourceRules: " + rules + "}", "now excludes CREATE"},
	} {
		w := &world{now: epoch}
		resource := strings.Replace(strings.ToLower(test.kind)+"s", "policys", "policies", 1)
		write := func(who client, verb, spec string) {
			raw, err := yaml.YAMLToJSON(fmt.Appendf(nil, "{kind: %s, metadata: {name: p}, spec: {%s}}", test.kind, spec))
			if err != nil {
				t.Fatal(err)
			}
			ref := auditv1.ObjectReference{APIGroup: "admissionregistration.k8s.io", Resource: resource, Name: "p"}
			w.log(who, verb, ref, 200).ResponseObject = &runtime.Unknown{Raw: raw}
		}
		write(deployer, "create", test.before)
		write(dana, "patch", test.after)
		findings := w.scan()
		if len(findings) != min(len(test.says), 1) {
			t.Fatalf("%s to %s: %+v, want %q", test.before, test.after, findings, test.says)
		}
		if test.says != "" {
			mustSay(t, findings[0], test.says)
			write(dana, "patch", test.before)
			mustSay(t, w.scan()[0], "Status:resolved")
		}
	}
}

func TestAWeakeningInAFightIsPartOfIt(t *testing.T) {
	w := newWorld()
	w.rounds(30, 10*time.Second, func(int) {
		w.patch(robot, failing)
		w.wait(time.Second).patch(deployer, policy(admissionv1.Fail))
	})
	findings := w.scan()
	if len(findings) != 2 || findings[1].CausedBy != findings[0].ID || findings[1].Incident != findings[0].Incident {
		t.Errorf("want a fight and one weakening in its incident: %+v", findings)
	}
}

func TestAProgramsWeakeningIsToldOnce(t *testing.T) {
	closed := policy(admissionv1.Fail)
	round := func(w *world) func(int) {
		return func(int) {
			w.patch(robot, failing)
			w.wait(time.Second).patch(deployer, closed)
		}
	}
	for name, test := range map[string]struct {
		play func(*world)
		// told has what people hear of the weakening.
		told []string
	}{
		"it lasts":   {func(w *world) { w.patch(robot, failing) }, []string{"escalated"}},
		"for a bit":  {func(w *world) { w.patch(robot, failing); w.patch(robot, closed) }, []string{"escalated", "resolved"}},
		"each day":   {func(w *world) { w.rounds(2, 24*time.Hour, round(w)) }, []string{"escalated", "resolved"}},
		"in a fight": {func(w *world) { w.rounds(30, time.Second, round(w)) }, nil},
		"it wins the fight": {
			func(w *world) { w.rounds(30, time.Second, round(w)).patch(robot, failing) }, []string{"escalated"},
		},
		"it replaces": {func(w *world) { w.delete(robot); w.create(robot) }, nil},
	} {
		w, d := newWorld(), detect.New("test", trusting())
		test.play(w)
		var told []string
		advance := func(to time.Time) {
			d.Advance(to)
			for _, update := range d.Updates() {
				if update.Finding.Kind == finding.Weakened && !update.Explained {
					told = append(told, string(update.Transition))
				}
			}
		}
		for _, f := range digest(trusting(), w.events) {
			advance(f.When())
			d.Observe([]*fact.Packed{f})
			advance(f.When())
		}
		for minute := range 3 * 24 * 60 {
			advance(w.now.Add(time.Duration(minute) * time.Minute))
		}
		if !slices.Equal(told, test.told) {
			t.Errorf("%s: people hear %q, want %q", name, told, test.told)
		}
	}
}

func TestUndoingAWeakeningIsNoneItself(t *testing.T) {
	resolved := []string{"Status:resolved"}
	undone := func(first, then edit) func() *world {
		return func() *world {
			w := newWorld(first, failing)
			saved := w.stored.DeepCopy()
			w.patch(dana, then)
			w.patch(dana, func(c *admissionv1.MutatingWebhookConfiguration) { c.Webhooks = saved.Webhooks })
			return w
		}
	}
	runScenarios(t, []scenario{
		{"another backend", undone(nothing, sendingTo("https://a.example")), byDana, resolved},
		{"Secrets sent out", undone(sendingTo("https://a.example"), intercepting("*")), byDana, resolved},
	})
}

func TestAnEmergencyPatchIsNotForgotten(t *testing.T) {
	owner := client{user: deployer.user, agent: dana.agent}
	off := merging(`matchConditions: [{name: tussle-off, expression: "false"}]`)
	for name, test := range map[string]struct {
		message string
		// unseen says that the log begins after the configuration was created.
		unseen bool
		play   func(*world)
		undo   string
	}{
		"by a stranger":         {noEndpoints, false, func(w *world) { w.patch(dana, failing) }, `"value":"Fail"`},
		"by the owner":          {noEndpoints, false, func(w *world) { w.patch(owner, failing) }, `"value":"Fail"`},
		"with no earlier state": {noEndpoints, true, func(w *world) { w.patch(dana, failing) }, `"value":"Fail"`},
		"turned off":            {noEndpoints, true, func(w *world) { w.patch(dana, off) }, `"op":"remove"`},
		"deleted":               {noEndpoints, false, func(w *world) { w.delete(dana) }, "create -f -"},
		"the owner exempts":     {noEndpoints, false, func(w *world) { w.patch(owner, merging(except("a"))) }, ""},
		"a leftover is deleted": {`service "hook" not found`, false, func(w *world) { w.delete(dana) }, ""},
	} {
		w := newWorld()
		if test.unseen {
			w.lose()
		}
		test.play(w.failing(test.message))
		findings := w.wait(24 * time.Hour).scan()
		switch f := findings[len(findings)-1]; {
		case len(findings) != 1+min(len(test.undo), 1):
			t.Errorf("%s: %+v", name, findings)
		case test.undo == "":
		case f.Status != finding.Firing || f.Incident != findings[0].ID || !strings.Contains(f.Command, test.undo):
			t.Errorf("%s: want it open, in the outage's incident: %+v", name, f)
		}
	}
}

func TestTrustingAUserResolvesTheirFinding(t *testing.T) {
	w := newWorld()
	w.patch(dana, failing)
	rules := detect.DefaultRules()
	stored, err := w.scanWith(rules).MarshalBinary()
	if err != nil {
		t.Fatal(err)
	}
	for pattern, open := range map[string]int{"da*": 0, "dan": 1} {
		rules.Weakened.TrustedUsers = []string{pattern}
		restored := detect.New("test", rules)
		err := restored.UnmarshalBinary(stored)
		if err != nil || len(restored.Open()) != open || len(w.scanWith(rules).Open()) != open {
			t.Errorf("trusting %q: %v, %+v", pattern, err, restored.Open())
		}
	}
}

func TestASavedObjectIsTheFirstChangesBefore(t *testing.T) {
	w := newWorld(bundle("ca"))
	w.lose()
	before := w.stored.DeepCopy()
	w.patch(dana, failing)
	manifest := before.DeepCopy()
	manifest.ObjectMeta = metav1.ObjectMeta{Name: before.Name}
	manifest.Webhooks[0].ClientConfig.CABundle = nil
	later, recreated := before.DeepCopy(), before.DeepCopy()
	later.ResourceVersion = "9"
	recreated.UID = "other"
	for name, test := range map[string]struct {
		saved   *admissionv1.MutatingWebhookConfiguration
		cluster string
		blamed  bool
	}{
		"saved before":        {before, "test", true},
		"a manifest":          {manifest, "test", true},
		"saved after":         {later, "test", false},
		"an earlier namesake": {recreated, "test", false},
		"of another cluster":  {before, "other", false},
	} {
		rules := detect.DefaultRules()
		objects := detect.NewObjects(rules)
		text, _ := json.Marshal(test.saved)
		if err := objects.Of(test.cluster).Add(text); err != nil {
			t.Fatal(err)
		}
		d := detect.New("test", rules)
		d.Seed(objects)
		d.RecordChanges()
		d.Observe(digest(rules, w.events))
		changes := fmt.Sprint(d.Changes())
		if (len(d.Open()) == 1) != test.blamed || strings.Contains(changes, "failurePolicy") != test.blamed ||
			strings.Contains(changes, "caBundle") {
			t.Errorf("%s: %+v, with the changes %s", name, d.Open(), changes)
		}
	}
}

func TestACreatesRecordShowsWhatWasCreated(t *testing.T) {
	rules := detect.DefaultRules()
	d := detect.New("test", rules)
	d.RecordChanges()
	d.Observe(digest(rules, newWorld().events))
	if changes := fmt.Sprint(d.Changes()); !strings.Contains(changes, "(unset) CREATE widgets") {
		t.Errorf("changes = %s", changes)
	}
}

func TestDeletingWhatARulePinsIsDrift(t *testing.T) {
	remove := func(c *admissionv1.MutatingWebhookConfiguration) { c.Webhooks[0].Name = "other.example.com" }
	for name, test := range map[string]struct {
		play func(*world)
		says string
	}{
		"the object":  {func(w *world) { w.delete(deployer) }, "was deleted by deployer"},
		"the webhook": {func(w *world) { w.patch(deployer, remove) }, hookName + " was deleted by deployer"},
		"for a while": {func(w *world) { w.delete(deployer); w.wait(time.Hour).create(deployer) }, "Status:resolved"},
		"to replace":  {func(w *world) { w.delete(deployer); w.create(deployer) }, ""},
	} {
		rules := detect.DefaultRules()
		target := fact.DriftTarget{Name: "widgets", Webhook: hookName, Field: "failurePolicy"}
		rules.Drift.Rules = []fact.DriftRule{{Name: "closed", Value: "Fail", Target: target}}
		w := newWorld()
		test.play(w)
		findings := final(w.wait(time.Hour).scanWith(rules))
		if len(findings) != min(len(test.says), 1) {
			t.Fatalf("%s: %+v", name, findings)
		}
		if test.says != "" {
			mustSay(t, findings[0], test.says)
		}
	}
}
