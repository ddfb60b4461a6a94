package detect_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tussle/tussle/detect"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/history"
	"github.com/tussle/tussle/detect/object"
)

// turns plays eight rounds, a minute apart, in which second answers first within a second.
func (t *thing) turns(first, second func()) *world {
	return t.rounds(8, time.Minute, func(int) {
		first()
		t.wait(time.Second)
		second()
	})
}

func (t *thing) specFight(a client, aSpec string, b client, bSpec string) *world {
	return t.turns(func() { t.setSpec(a, aSpec) }, func() { t.setSpec(b, bSpec) })
}

func containers(list string) string { return "'template':{'spec':{'containers':[" + list + "]}}" }

func replicasFight() *world {
	t := newDeployment("'replicas':2")
	return t.turns(func() {
		t.scale(autoscaler, 5)
		t.report(builtIn("deployment-controller"), fmt.Sprintf("'observedGeneration':%d", t.at))
	}, func() { t.setSpec(argo, "'replicas':2") })
}

func TestFightsOverOrdinaryObjects(t *testing.T) {
	for _, c := range []struct {
		name, parties, field, says string
		play                       func() *world
	}{
		{"an HPA against a deployer", "argocd-controller, horizontal-pod-autoscaler", "spec.replicas",
			"set minReplicas in the HPA", replicasFight},
		{"the same without bodies", "argocd-controller, horizontal-pod-autoscaler", "", "An HPA owns",
			func() *world { return replicasFight().withoutBodies() }},
		{"the same without the bodies of status", "argocd-controller, horizontal-pod-autoscaler", "spec.replicas",
			"horizontal-pod-autoscaler", func() *world {
				w := replicasFight()
				for _, event := range w.events {
					if event.ObjectRef.Subresource == "status" {
						event.ResponseObject = nil
					}
				}
				return w
			}},
		{"KEDA scales to zero", "argocd-controller, keda", "spec.replicas", "minReplicaCount", func() *world {
			t := newDeployment("'replicas':2")
			return t.turns(func() { t.scale(user("keda"), 0) }, func() { t.setSpec(argo, "'replicas':2") })
		}},
		{"two HPAs", "horizontal-pod-autoscaler", "spec.replicas", "More than one autoscaler", func() *world {
			t := newDeployment("'replicas':2")
			return t.turns(func() { t.scale(autoscaler, 8) }, func() { t.scale(autoscaler, 2) })
		}},
		{"KEDA against another HPA", "horizontal-pod-autoscaler, keda", "spec.replicas", "More than one autoscaler",
			func() *world {
				t := newDeployment("'replicas':2")
				return t.turns(func() { t.scale(user("keda"), 8) }, func() { t.scale(autoscaler, 2) })
			}},
		{"a sidecar", "argocd-controller, injector", "spec.template.spec.containers[proxy]",
			`- .spec.template.spec.containers[] | select(.name == "proxy")`, func() *world {
				plain, injected := containers("{'name':'app'}"), containers("{'name':'proxy','image':'p'},{'name':'app'}")
				return newDeployment(plain).specFight(injector, injected, argo, plain)
			}},
		{"an empty object", "gadget-operator, widget-operator", "spec.volumes[tmp].emptyDir", "as their own", func() *world {
			return newWidget().specFight(operator, "'volumes':[{'name':'tmp','emptyDir':{}}]", rival,
				"'volumes':[{'name':'tmp'}]")
		}},
		{"role aggregation", "clusterrole-aggregation-controller, deployer", "rules", "aggregationRule", func() *world {
			t := emptyWorld().newThing("ClusterRole", "clusterroles.rbac.authorization.k8s.io", "view", "'rules':[]")
			return t.turns(func() { t.set(deployer, "'rules':[]") },
				func() { t.set(builtIn("clusterrole-aggregation-controller"), "'rules':[{'verbs':['get']}]") })
		}},
		{"a pull secret", "deployer, injector", "imagePullSecrets[hub]", "pull-secret patchers", func() *world {
			t := emptyWorld().newThing("ServiceAccount", "serviceaccounts", "shop/app", "'secrets':[]")
			return t.turns(func() { t.set(deployer, "'secrets':[]") },
				func() { t.set(injector, "'imagePullSecrets':[{'name':'hub'}]") })
		}},
		{"two Ingress controllers", "nginx, traefik", "status.loadBalancer.ingress", "ingressClassName", func() *world {
			t := emptyWorld().newThing("Ingress", "ingresses.networking.k8s.io", "shop/web", "'spec':{}")
			return t.turns(func() { t.report(user("nginx"), "'loadBalancer':{'ingress':[{'ip':'10.0.0.1'}]}") },
				func() { t.report(user("traefik"), "'loadBalancer':{'ingress':[{'ip':'10.0.0.2'}]}") })
		}},
		{"two controllers with a phase each", "gadget-operator, widget-operator", "status.phase", "as their own",
			func() *world {
				t := newWidget()
				return t.turns(func() { t.report(operator, "'phase':'Ready'") }, func() { t.report(rival, "'phase':'Lost'") })
			}},
		{"a person against an operator", "dana via kubectl-patch, widget-operator", "spec.size", "does not last",
			func() *world { return newWidget().specFight(dana, "'size':2", operator, "'size':3") }},
		{"a finalizer that is put back at once", "deployer, widget-operator", "metadata.finalizers[example.com/keep]",
			"example.com/keep", func() *world {
				t := newWidget()
				return t.turns(func() { t.setMetadata(deployer, "") },
					func() { t.setMetadata(operator, "'finalizers':['example.com/keep']") })
			}},
		{"a CRD's caBundle", "argocd-controller, cainjector", "spec.conversion.webhook.clientConfig.caBundle",
			"while the CRD has", func() *world {
				ca := "'conversion':{'webhook':{'clientConfig':{'caBundle':'%s'}}}"
				return emptyWorld().
					newThing("CustomResourceDefinition", "customresourcedefinitions.apiextensions.k8s.io", "w.example.com",
						"'spec':{}").
					specFight(argo, fmt.Sprintf(ca, "Cg=="), user("cainjector"), fmt.Sprintf(ca, "YWJj"))
			}},
	} {
		t.Run(c.name, func(t *testing.T) {
			found := final(c.play().scanWith(judging("all")))
			if len(found) != 1 || !strings.HasSuffix(brief(found[0]), "oscillation: "+c.parties) {
				t.Fatalf("want a fight of %s, got %+v", c.parties, found)
			}
			var paths []string
			for _, field := range found[0].Fields {
				paths = append(paths, field.Path)
			}
			if got := strings.Join(paths, " "); got != c.field {
				t.Errorf("the fields are %q, want %q", got, c.field)
			}
			mustSay(t, found[0], c.says)
		})
	}
}

func TestWhatTakesTurnsByDesign(t *testing.T) {
	kubelet := client{user: "system:node:a", agent: "kubelet/v1"}
	newNode := func() *thing { return emptyWorld().newThing("Node", "nodes", "a", "'spec':{}") }
	for name, play := range map[string]func() *world{
		"a restless autoscaler": func() *world {
			t := newDeployment("'replicas':2")
			return t.rounds(60, 5*time.Second, func(i int) { t.scale(autoscaler, 2+i%2) })
		},
		"an HPA with a short sync period": func() *world {
			t := newDeployment("'replicas':2")
			return t.rounds(60, 2*time.Second, func(i int) { t.scale(autoscaler, 2+i%2) })
		},
		"KEDA and its own HPA": func() *world {
			t := newDeployment("'replicas':0")
			return t.rounds(12, 30*time.Second, func(int) {
				t.scale(user("keda"), 1)
				t.wait(3 * time.Second)
				t.scale(autoscaler, 4)
				t.wait(time.Minute)
				t.scale(user("keda"), 0)
			})
		},
		"a controller reports on each change of the spec": func() *world {
			t := newWidget()
			return t.turns(func() { t.setSpec(deployer, fmt.Sprintf("'size':%d", t.at)) },
				func() { t.report(operator, fmt.Sprintf("'seen':%d", t.at)) })
		},
		"one job stops a workload and another starts it": func() *world {
			t := newDeployment("'replicas':2")
			return t.rounds(8, time.Hour, func(int) {
				t.scale(user("backup"), 0)
				t.wait(3 * time.Minute)
				t.scale(user("resume"), 2)
			})
		},
		"controllers pass a condition on at each renewal": func() *world {
			t := newWidget()
			return t.rounds(9, 30*time.Minute, func(int) {
				t.report(operator, "'conditions':[{'type':'Issuing','status':'True'}]")
				t.wait(2 * time.Second)
				t.report(rival, "'conditions':[]")
			})
		},
		"the steps of one pipeline": func() *world {
			t, apply, set := newDeployment(containers("{'name':'app'}")), dana, dana
			apply.manager, set.manager = "kubectl-client-side-apply", "kubectl-set"
			return t.turns(func() { t.setSpec(apply, containers("{'name':'app','image':'app'}")) },
				func() { t.setSpec(set, containers(fmt.Sprintf("{'name':'app','image':'app:%d'}", t.at))) })
		},
		"a backup's progress": func() *world {
			t := emptyWorld().newThing("Backup", "backups.velero.io", "velero/nightly", "'spec':{}")
			return t.rounds(700, time.Second, func(i int) { t.report(operator, fmt.Sprintf("'progress':{'done':%d}", i)) })
		},
		"a status ConfigMap": func() *world {
			t := emptyWorld().newThing("ConfigMap", "configmaps", "kube-system/cluster-autoscaler-status", "'data':{}")
			return t.rounds(60, 5*time.Second, func(i int) { t.set(operator, fmt.Sprintf("'data':{'at':'%d'}", i)) })
		},
		"a Lease": func() *world {
			return emptyWorld().newThing("Lease", "leases.coordination.k8s.io", "shop/l", "'spec':{}").
				specFight(operator, "'holderIdentity':'a'", rival, "'holderIdentity':'b'")
		},
		"a flapping Node": func() *world {
			t := newNode()
			return t.turns(func() {
				t.report(builtIn("node-controller"), "'conditions':[{'type':'Ready','status':'Unknown'}]")
				t.setSpec(builtIn("node-controller"), "'taints':[{'key':'unreachable'}]")
			}, func() {
				t.report(kubelet, "'conditions':[{'type':'Ready','status':'True'}]")
				t.setSpec(user("cilium-operator"), "")
			})
		},
		"a StatefulSet's Pod": func() *world {
			t := emptyWorld().newThing("Pod", "pods", "shop/db-0", "'spec':{}")
			return t.turns(func() { t.remove(admin) }, func() { t.make(builtIn("statefulset-controller")) })
		},
		"a namespace for each test run": func() *world {
			t := emptyWorld().newThing("Namespace", "namespaces", "preview", "'spec':{}")
			return t.rounds(8, time.Second, func(int) {
				t.remove(user("janitor"))
				t.wait(time.Minute)
				t.make(deployer)
			})
		},
	} {
		for _, level := range []string{"with bodies", "without"} {
			w := play()
			if level == "without" {
				w.withoutBodies()
			}
			if found := final(w.scanWith(judging("all", "leases"))); len(found) > 0 {
				t.Errorf("%s, %s: %s", name, level, found[0].Summary)
			}
		}
	}
}

func TestHandovers(t *testing.T) {
	for name, play := range map[string]func(*thing, int){
		"a finalizer that one adds and another removes": func(t *thing, _ int) {
			t.setMetadata(operator, "'finalizers':['example.com/backup']")
			t.wait(time.Second)
			t.setMetadata(rival, "")
		},
		"two who move one value forward": func(t *thing, i int) {
			t.setSpec(deployer, fmt.Sprintf("'image':'app:%d'", i))
			t.wait(time.Minute)
			t.setSpec(operator, fmt.Sprintf("'image':'app:%d@digest'", i))
		},
	} {
		widget := newWidget()
		widget.rounds(12, time.Minute, func(i int) { play(widget, i) })
		if found := final(widget.scanWith(judging("all"))); len(found) > 0 {
			t.Errorf("%s: %s", name, found[0].Summary)
		}
	}
}

func TestWhichResourcesAreJudged(t *testing.T) {
	deployment, widget := replicasFight(), newWidget().specFight(operator, "'size':2", rival, "'size':3")
	for name, want := range map[string][2]int{
		"pods": {0, 0}, "all": {1, 1}, "deploy": {1, 0}, "Deployment": {1, 0}, "deployments.apps": {1, 0},
		"deployments.example.com": {0, 0}, "widget": {0, 1}, "widgets.example.com": {0, 1}, "widgets.example.org": {0, 0},
	} {
		got := [2]int{len(final(deployment.scanWith(judging(name)))), len(final(widget.scanWith(judging(name))))}
		if got != want {
			t.Errorf("%s finds %v, want %v", name, got, want)
		}
	}
}

func TestNamesakesAreTwoObjects(t *testing.T) {
	a := newDeployment("'replicas':1")
	b := a.newThing("Deployment", "deployments.apps", "staging/checkout", "'spec':{'replicas':2}")
	w := a.turns(func() { a.setSpec(operator, "'replicas':1") }, func() { b.setSpec(rival, "'replicas':2") })
	if found := final(w.scanWith(judging("all"))); len(found) > 0 {
		t.Error(found[0].Summary)
	}
}

func TestACustomObjectIsTheSameWithoutBodies(t *testing.T) {
	want := finding.Object{Kind: "widgets", Group: "example.com", Namespace: "shop", Name: "big"}
	w := newWidget().specFight(operator, "'size':2", rival, "'size':3")
	for i := range len(w.events) / 2 {
		w.events[2*i].ResponseObject = nil
	}
	writes := slices.Collect(detect.Writes(nil, "", digest(judging("all"), w.events)))
	isOther := func(w history.Write) bool { return w.Object != want }
	if len(writes) != len(w.events) || slices.ContainsFunc(writes, isOther) {
		t.Errorf("want %d writes to %v, got %+v", len(w.events), want, writes)
	}
}

func TestFieldRules(t *testing.T) {
	slow := newWidget()
	slow.rounds(8, 10*time.Minute, func(int) {
		slow.setSpec(operator, "'pool':{'size':2}")
		slow.setSpec(rival, "'pool':{'size':3}")
	})
	rules := judging("widgets")
	rules.Fields = []object.FieldRule{{Resources: []string{"gadgets"}, Ignore: []string{"spec"}}}
	if found := final(slow.scanWith(rules)); len(found) != 1 {
		t.Errorf("another resource's rule gives %+v", found)
	}
	rules.Fields = []object.FieldRule{{Resources: []string{"widgets"}, Ignore: []string{"spec.p*"}}}
	if found := final(slow.scanWith(rules)); len(found) != 0 {
		t.Errorf("an ignored field gives %+v", found)
	}

	fast := newWidget()
	fast.rounds(8, 5*time.Second, func(int) {
		fast.setSpec(operator, "'pool':{'size':2}")
		fast.setSpec(rival, "'pool':{'size':3}")
	})
	rules.Fields = []object.FieldRule{{Resources: []string{"all"}, Vital: []string{"spec.pool"}}}
	if found := final(fast.scanWith(rules)); len(found) != 1 || found[0].Severity != finding.Critical {
		t.Errorf("a vital field gives %+v", found)
	}
}

func TestOrdinaryObjectsSurviveARestart(t *testing.T) {
	w, rules := replicasFight(), judging("deployments")
	w.newThing("Widget", "widgets.example.com", "shop/big", "'spec':{}")
	want := final(w.scanWith(rules))
	for cut := range w.events {
		before := detect.New("test", judging("all"))
		before.Observe(digest(judging("all"), w.events[:cut]))
		state, err := before.MarshalBinary()
		if err != nil {
			t.Fatal(err)
		}
		if err := detect.New("test", detect.DefaultRules()).UnmarshalBinary(state); err != nil {
			t.Fatalf("without --resources: %v", err)
		}
		after := detect.New("test", rules)
		if err := after.UnmarshalBinary(state); err != nil {
			t.Fatal(err)
		}
		after.Observe(digest(rules, w.events[cut:]))
		after.Advance(w.now)
		if diff := cmp.Diff(want, final(after)); diff != "" {
			t.Fatalf("a restart after %d events (-want +got):\n%s", cut, diff)
		}
	}
}

func TestPodsPushOutNothingElse(t *testing.T) {
	w := newWorld().fight(2, time.Second)
	deployment := w.newThing("Deployment", "deployments.apps", "shop/checkout", "'spec':{'replicas':2}")
	round := func(int) {
		deployment.scale(autoscaler, 5)
		deployment.setSpec(argo, "'replicas':2")
	}
	w.rounds(2, time.Second, round)
	for i := range 10_000 {
		w.newThing("Pod", "pods", fmt.Sprintf("shop/p-%d", i), "'spec':{}")
	}
	d := w.fight(2, time.Second).rounds(2, time.Second, round).scanWith(judging("all"))
	if found := final(d); len(found) != 2 || d.Evictions() != 0 {
		t.Errorf("want two fights and no loss, got %d evictions and %+v", d.Evictions(), found)
	}
}

func TestSecretsStaySecret(t *testing.T) {
	for _, c := range [][3]string{
		{"Secret", "secrets", "'data':{'tls.key':'%s'}"},
		{"Secret", "secrets", "'stringData':{'name':'%s'}"},
		{"ConfigMap", "configmaps", "'binaryData':{'a':'%s'}"},
		{"Deployment", "deployments.apps", "'spec':{" + containers("{'name':'app','env':[{'name':'A','value':'%s'}]}") + "}"},
		{"Deployment", "deployments.apps", "'spec':{" + containers("{'env':[{'name':'A','value':'%s'},{'name':'A'}]}") + "}"},
		{"Widget", "widgets.example.com", "'spec':{'extraEnv':{'name':'%s'}}"},
		{"Widget", "widgets.example.com", "'spec':{'env':['A=%s']}"},
		{"Widget", "widgets.example.com", "'spec':{'db':{'adminPassword':'%s'}}"},
		{"Widget", "widgets.example.com", "'spec':{'manifests':[{'kind':'Secret','data':{'a':'%s'}}]}"},
	} {
		target := emptyWorld().newThing(c[0], c[1], "shop/a", "'spec':{}")
		write := func(who client, value string) func() {
			return func() {
				target.metadata = fmt.Sprintf("'annotations':{'kubectl.kubernetes.io/last-applied-configuration':'%s',"+
					"'example.com/copy':'{%[1]s}','checksum/config':'%[1]s'}", value)
				target.set(who, fmt.Sprintf(c[2], value))
			}
		}
		w := target.turns(write(operator, "canary-1"), write(rival, "canary-2"))
		d := detect.New("test", judging("all"))
		d.RecordChanges()
		facts := digest(judging("all"), w.events)
		d.Observe(facts)
		state, err := d.MarshalBinary()
		found := final(d)
		if err != nil || len(found) != 1 || len(found[0].Fields) != 3 {
			t.Fatalf("%s: want a fight over three fields, got %v, %+v", c[2], err, found)
		}
		shown := fmt.Sprintf("%+v %+v %s", found, d.Changes(), state)
		withBodies := judging("all")
		withBodies.KeepBodies = true
		for write := range detect.Writes(nil, "", digest(withBodies, w.events)) {
			shown += fmt.Sprintf("%s %v", write.Manifest, write.Changes)
		}
		if at := strings.Index(shown, "canary"); at >= 0 {
			t.Errorf("%s shows %s", c[2], shown[max(0, at-80):at+8])
		}
	}
}
