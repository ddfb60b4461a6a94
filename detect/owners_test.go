package detect_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"

	"github.com/tussle/tussle/detect"
	"github.com/tussle/tussle/detect/finding"
)

var argoController = client{
	user: "system:serviceaccount:argocd:argocd-application-controller", agent: "argocd-application-controller/v3",
	manager: "argocd-controller",
}

const shopSource = "'source':{'repoURL':'https://bot:s3cret@example.com/shop.git','path':'prod'}"

func trackedBy(application string) string {
	return "'annotations':{'argocd.argoproj.io/tracking-id':'" + application + ":apps/Deployment:shop/checkout'}"
}

func (w *world) newApplication(name, spec string) *thing {
	return w.newThing("Application", "applications.argoproj.io", name, "'spec':{"+spec+"}")
}

// scaledAgainst has an HPA fight a deployer over a Deployment with some marks.
func scaledAgainst(who client, marks string) *thing {
	t := newDeployment("'replicas':2")
	t.setMetadata(who, marks)
	t.turns(func() { t.scale(autoscaler, 5) }, func() { t.setSpec(who, "'replicas':2") })
	return t
}

// onlyFinding judges Deployments and widgets alone, so owners are read without being asked for.
func onlyFinding(t *testing.T, w *world) finding.Finding {
	t.Helper()
	found := final(w.scanWith(judging("deployments", "widgets.example.com")))
	if len(found) != 1 || found[0].Advice == "" {
		t.Fatalf("want one finding with advice, got %+v", found)
	}
	return found[0]
}

func mustNotSay(t *testing.T, f finding.Finding, words string) {
	t.Helper()
	if text := fmt.Sprintf("%+v", f); strings.Contains(text, words) {
		t.Errorf("the finding says %q: %s", words, text)
	}
}

func TestTheOwnerAndItsSourceSurviveARestart(t *testing.T) {
	d := scaledAgainst(argoController, trackedBy("shop"))
	d.newApplication("argocd/shop", shopSource)
	d.newApplication("team/shop", "'source':{'repoURL':'https://example.com/other.git'}")
	rules := judging("deployments")
	state, err := d.scanWith(rules).MarshalBinary()
	if err != nil || strings.Contains(string(state), "s3cret") {
		t.Fatalf("%v: %s", err, state)
	}
	restored := detect.New("test", rules)
	if err := restored.UnmarshalBinary(state); err != nil {
		t.Fatal(err)
	}
	const want = "Argo CD Application argocd/shop, from prod in https://example.com/shop.git"
	if got := restored.Open()[0].Owner.Phrase(); got != want {
		t.Errorf("the owner is %s", got)
	}
}

func TestTheCommandAddsToAnApplicationsListsAndTheUndoTakesThatBack(t *testing.T) {
	run := func(command, document string) (string, error) {
		_, quoted, _ := strings.Cut(command, " -p ")
		patch, err := jsonpatch.DecodePatch([]byte(strings.Trim(quoted, "'")))
		if err != nil {
			t.Fatal(err)
		}
		patched, err := patch.Apply([]byte(strings.ReplaceAll(document, "'", `"`)))
		return strings.ReplaceAll(string(patched), `"`, "'"), err
	}
	const lists = "'ignoreDifferences':[{'kind':'Service'}],'syncPolicy':{'syncOptions':['ServerSideApply=true']}"
	for _, spec := range []string{"'project':'a'", "'syncPolicy':{'automated':{}}", lists} {
		d := scaledAgainst(argoController, trackedBy("shop"))
		before := "{" + d.newApplication("argocd/shop", spec).body + "}"
		best := onlyFinding(t, d.world).Fixes[0]
		after, err := run(best.Command, before)
		if err != nil || !strings.Contains(after, "['.spec.replicas']") || !strings.Contains(after, "'RespectIgnore") ||
			spec == lists && !strings.Contains(after, "'ServerSideApply=true','Respect") {
			t.Errorf("%s becomes %s: %v", before, after, err)
		}
		if undone, err := run(best.Undo, after); err != nil || undone != before {
			t.Errorf("%s comes back as %s: %v", before, undone, err)
		}
		if lost, err := run(best.Command, "{'spec':{"+lists+"}}"); spec != lists && err == nil {
			t.Errorf("lists that came later are replaced: %s", lost)
		}
	}
}

func TestAChildApplicationIsChangedInItsParent(t *testing.T) {
	for marks, parent := range map[string]string{
		"'labels':{'app.kubernetes.io/instance':'root'}":             "argocd/root (apps in https://example.com/root.git)",
		"'ownerReferences':[{'kind':'ApplicationSet','name':'all'}]": "ApplicationSet argocd/all",
	} {
		d := scaledAgainst(argoController, trackedBy("shop"))
		d.newApplication("argocd/root", "'source':{'repoURL':'https://example.com/root.git','path':'apps'}")
		d.newApplication("argocd/shop", shopSource).setMetadata(argoController, marks)
		if best := onlyFinding(t, d.world).Fixes[0]; best.Command != "" || !strings.Contains(best.Where, parent) {
			t.Errorf("the fix is %+v", best)
		}
	}
}

func TestAnApplicationsHealsNameTheOwnerWithoutBodies(t *testing.T) {
	d := scaledAgainst(argoController, "")
	d.withoutBodies()
	heal := func(name, cluster string) {
		const deployment = "{'group':'apps','kind':'Deployment','name':'checkout'"
		d.newApplication(name, "'destination':{'name':'"+cluster+"'}").report(argoController,
			"'resources':["+deployment+",'namespace':'shop'}],'operationState':{'startedAt':'"+d.now.Format(time.RFC3339)+
				"','operation':{'sync':{'resources':["+deployment+"}]}}}")
	}
	heal("argocd/far", "other")
	heal("argocd/near", "in-cluster")
	if got := onlyFinding(t, d.world).Owner.Name; got != "near" {
		t.Errorf("the owner is %q", got)
	}
}

func TestFluxGetsItsOwnFixes(t *testing.T) {
	marks := func(group string) string {
		return fmt.Sprintf("'labels':{'%s.toolkit.fluxcd.io/name':'shop','%[1]s.toolkit.fluxcd.io/namespace':'flux'}", group)
	}
	d := scaledAgainst(user("kustomize-controller"), marks("kustomize"))
	d.newThing("Kustomization", "kustomizations.kustomize.toolkit.fluxcd.io", "flux/shop",
		"'spec':{'path':'./prod','sourceRef':{'kind':'GitRepository','name':'all'}}")
	d.newThing("GitRepository", "gitrepositories.source.toolkit.fluxcd.io", "flux/all",
		"'spec':{'url':'ssh://git@example.com/all'}")
	f := onlyFinding(t, d.world)
	for _, words := range []string{"./prod in ssh://git@example.com/all", "replicas: null", "- /spec/replicas", "1.9"} {
		mustSay(t, f, words)
	}

	for mode, fixes := range map[string]int{"enabled": 2, "warn": 1} {
		d = scaledAgainst(user("helm-controller"), marks("helm"))
		d.newThing("HelmRelease", "helmreleases.helm.toolkit.fluxcd.io", "flux/shop",
			"'spec':{'driftDetection':{'mode':'"+mode+"'}}")
		if got := onlyFinding(t, d.world).Fixes; len(got) != fixes {
			t.Errorf("with drift detection %s, the fixes are %+v", mode, got)
		}
	}
}

func TestFluxIgnoresAWebhookByItsPosition(t *testing.T) {
	w := newWorld()
	w.name = "widgets.example.com"
	w.create(deployer)
	w.rounds(4, time.Second, func(int) {
		w.patch(user("helm-controller"), bundle("placeholder"))
		w.patch(injector, bundle("ca"))
	})
	mustSay(t, w.scan()[0], "- /webhooks/0/clientConfig/caBundle")
	mustSay(t, w.scan()[0], `name: widgets\.example\.com`)
}

func TestAListOfACustomResourceIsNeverFrozen(t *testing.T) {
	route := func(weight string) string { return "'routes':[{'name':'a','weight':" + weight + "}]" }
	widget := newWidget()
	widget.setMetadata(argoController, "'labels':{'app.kubernetes.io/instance':'shop'}")
	widget.specFight(operator, route("1"), argoController, route("2"))
	f := onlyFinding(t, widget.world)
	mustSay(t, f, `.spec.routes[] | select(.name == "a") | .weight`)
	mustNotSay(t, f, "RespectIgnoreDifferences=true")

	widget.newApplication("argocd/shop", "'syncPolicy':{'syncOptions':['RespectIgnoreDifferences=true']}")
	f = onlyFinding(t, widget.world)
	mustSay(t, f, `{"op":"remove","path":"/spec/syncPolicy/syncOptions/0"}`)
	mustSay(t, f, "syncOptions: []")
	mustSay(t, f, "also resets whatever else")
}

func TestNoPatchDoesHarm(t *testing.T) {
	for name, flip := range map[string][2]edit{
		"failing open": {policy("Fail"), policy("Ignore")},
		"losing a CA":  {bundle("ca"), bundle("")},
	} {
		w := newWorld()
		w.rounds(4, time.Second, func(int) {
			w.patch(argo, flip[0])
			w.patch(operator, flip[1])
		})
		if fixes := w.scan()[0].Fixes; fixes != nil {
			t.Errorf("%s is offered: %+v", name, fixes)
		}
	}

	image := func(tag string) string { return containers("{'name':'app','image':'" + tag + "'}") }
	f := onlyFinding(t, newDeployment(image("a")).specFight(operator, image("b"), argo, image("a")))
	mustSay(t, f, "image: b")
	mustNotSay(t, f, "jqPathExpressions")

	env := func(value string) string {
		return containers("{'name':'app','env':[{'name':'A','value':'" + value + "'}]}")
	}
	f = onlyFinding(t, newDeployment(env("a")).specFight(operator, env("s3cret"), argo, env("a")))
	if len(f.Fixes) != 1 || !strings.Contains(f.Fixes[0].Patch, "jqPathExpressions") {
		t.Errorf("a hidden value gets %+v", f.Fixes)
	}
}

func TestAnEmptyFieldIsRemovedUnlessTheDeployerReplacesTheObject(t *testing.T) {
	play := func(write func(*world, client, ...edit)) []finding.Fix {
		w := newWorld()
		return w.rounds(4, time.Second, func(int) {
			w.patch(injector, bundle("ca"))
			write(w, user("helm"), bundle(""))
		}).scan()[0].Fixes
	}
	patched := play(func(w *world, who client, edits ...edit) { w.patch(who, edits...) })
	if len(patched) != 1 || !strings.Contains(patched[0].Patch, "caBundle: null") {
		t.Errorf("an empty caBundle gets %+v", patched)
	}
	if replaced := play((*world).put); replaced != nil {
		t.Errorf("a deployer that replaces the object gets %+v", replaced)
	}
}

func TestTwoApplicationsAreAFightButAMoveIsNot(t *testing.T) {
	d := newDeployment("'replicas':2")
	d.turns(func() { d.setMetadata(argoController, trackedBy("blue")) },
		func() { d.setMetadata(argoController, trackedBy("team_green")) })
	f := onlyFinding(t, d.world)
	if f.Kind != finding.Oscillation || len(f.Fixes) != 2 {
		t.Fatalf("the finding is %+v", f)
	}
	mustSay(t, f, "1. Set spec.syncPolicy.automated.prune to false in team/green. 2. Remove")
	mustNotSay(t, f, "leader election")

	d = scaledAgainst(argoController, trackedBy("blue"))
	d.setMetadata(argoController, trackedBy("green"))
	d.turns(func() { d.scale(autoscaler, 5) }, func() { d.setSpec(argoController, "'replicas':2") })
	if f = onlyFinding(t, d.world); f.Owner.Name != "green" || !strings.Contains(f.Summary, "spec.replicas") {
		t.Errorf("after a move, the finding is %+v", f)
	}
}

func TestAValueThatIsMadeAnewIsNeverDeclared(t *testing.T) {
	hashed := newWidget()
	hashed.setMetadata(argoController, trackedBy("shop"))
	hashed.specFight(operator, "'selector':{'app':'a','rollouts-pod-template-hash':'abc'}",
		argoController, "'selector':{'app':'a'}")
	f := onlyFinding(t, hashed.world)
	mustSay(t, f, "Have Argo CD ignore")
	mustNotSay(t, f, "to the value from")

	// Only the latest few values are kept, whichever round the log ends in.
	for rounds := 5; rounds < 10; rounds++ {
		counted := newWidget()
		counted.setMetadata(argoController, trackedBy("shop"))
		counted.rounds(rounds, time.Minute, func(i int) {
			counted.setSpec(operator, fmt.Sprintf("'size':%d", 2+i))
			counted.setSpec(argoController, "'size':1")
		})
		mustNotSay(t, onlyFinding(t, counted.world), "to the value from")
	}
}
