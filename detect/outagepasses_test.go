package detect_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"github.com/tussle/tussle/detect"
	"github.com/tussle/tussle/detect/finding"
)

func (w *world) pass(resource, namespace string) *world {
	w.log(admin, "create", auditv1.ObjectReference{Resource: resource, Namespace: namespace}, 201)
	return w
}

// timeOut logs a request in shop that got 504 after 5 s, and that may name the webhook that it waited for.
func (w *world) timeOut(resource string, named bool) {
	event := w.log(admin, "create", auditv1.ObjectReference{Resource: resource, Namespace: "shop"}, 504)
	event.RequestReceivedTimestamp = metav1.NewMicroTime(w.now.Add(-5 * time.Second))
	event.ResponseStatus.Message = "Timeout: request did not complete within requested timeout"
	if named {
		event.Annotations = map[string]string{"failed-open.mutation.webhook.admission.k8s.io/round_0_index_0": hookName}
	}
}

// failing rejects Pods in shop for three minutes.
func (w *world) failing(cause string) *world {
	return w.rounds(10, 20*time.Second, func(int) { w.reject("pods", "shop", cause) })
}

// mixed has one call fail, and so many pass, every few seconds.
func (w *world) mixed(rounds, passes int) *world {
	return w.rounds(rounds, 6*time.Second, func(int) {
		w.reject("pods", "shop", badCA)
		w.rounds(passes, 0, func(int) { w.pass("pods", "shop") })
	})
}

func TestOutagesAreJudgedByWhatPassed(t *testing.T) {
	lockout := []string{"critical lockout"}
	runScenarios(t, []scenario{
		{name: "rollouts", play: func() *world {
			w := newWorld()
			return w.rounds(20, 3*time.Minute, func(int) {
				w.rounds(3, 5*time.Second, func(int) { w.reject("nodes", "", noEndpoints) }).pass("nodes", "")
			})
		}},
		{name: "one call in twenty fails", play: func() *world { return newWorld().mixed(60, 19) }},
		{"one call in three fails", func() *world { return newWorld().mixed(30, 2) }, []string{"warning lockout"},
			[]string{"intermittently"}},
		{"few fail, but few objects opt in", func() *world {
			return newWorld(func(c *admissionv1.MutatingWebhookConfiguration) {
				c.Webhooks[0].ObjectSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"inject": "yes"}}
			}).mixed(60, 19)
		}, []string{"warning lockout"}, nil},
		{"hourly retries, while other requests pass", func() *world {
			w := newWorld()
			return w.rounds(4, time.Hour, func(int) { w.pass("pods", "other").reject("pods", "shop", noEndpoints) })
		}, lockout, []string{"rejected 4 requests"}},
		{name: "failures in several namespaces, while the webhook passes another", play: func() *world {
			w := newWorld(intercepting("gadgets"))
			return w.rounds(9, time.Minute, func(i int) {
				w.reject("gadgets", fmt.Sprint("team-", i), noEndpoints)
				w.pass("gadgets", "other")
			})
		}},
		{"recovery", func() *world {
			return newWorld().failing(noEndpoints).pass("pods", "shop").wait(121 * time.Second)
		}, lockout, []string{"Status:resolved", "The backend recovered"}},
		{"a recovery that is too young", func() *world {
			return newWorld().failing(noEndpoints).pass("pods", "shop").wait(time.Minute)
		}, lockout, []string{"Status:firing"}},
		{"a recovery with a stray failure", func() *world {
			w := newWorld().failing(noEndpoints)
			w.rounds(60, time.Second, func(int) { w.pass("pods", "shop") }).reject("pods", "shop", noEndpoints)
			return w.wait(61 * time.Second)
		}, lockout, []string{"Status:resolved"}},
		{"a relaxed webhook", func() *world {
			w := newWorld().failing(noEndpoints)
			w.patch(admin, policy(admissionv1.Ignore))
			w.failOpen()
			return w.wait(121 * time.Second)
		}, lockout, []string{"Status:resolved", "relaxed: admin set failurePolicy to Ignore"}},
		{"a patch that the log lacks", func() *world {
			w := (&world{now: epoch}).failing(noEndpoints)
			w.failOpen()
			return w.wait(121 * time.Second)
		}, lockout, []string{"Status:resolved", "relaxed: its calls still fail"}},
		{"a repair that is the first write in the log", func() *world {
			w := newWorld()
			w.lose()
			w.failing(noEndpoints).patch(admin, func(c *admissionv1.MutatingWebhookConfiguration) {
				c.Webhooks[0].MatchConditions = []admissionv1.MatchCondition{{Name: "tussle-off", Expression: "false"}}
			})
			return w.pass("pods", "shop").wait(121 * time.Second)
		}, lockout, []string{"Status:resolved", "relaxed: admin turned it off"}},
		{"the delete of a configuration that the log never showed", func() *world {
			w := (&world{now: epoch, name: "unseen"}).failing(noEndpoints)
			w.delete(admin)
			return w.pass("pods", "shop").wait(121 * time.Second)
		}, lockout, []string{"Status:resolved", "admin deleted the configuration unseen"}},
		{"a busy namespace is let in, and another still fails", func() *world {
			w := newWorld().failing(noEndpoints)
			w.reject("pods", "busy", noEndpoints)
			return w.rounds(9, 0, func(int) {
				w.rounds(30, 2*time.Second, func(int) { w.pass("pods", "busy") }).reject("pods", "shop", noEndpoints)
			})
		}, lockout, []string{"Status:firing", "com rejected 20 requests"}},
		{"kube-system is hit later", func() *world {
			w := (&world{now: epoch}).failing(noEndpoints)
			w.reject("pods", "kube-system", noEndpoints)
			return w
		}, []string{"critical lockout"}, []string{"values: [kube-system]", "in the namespace widget-system"}},
		{"silence", func() *world { return newWorld().failing(noEndpoints).wait(time.Hour) },
			lockout, []string{"the recovery is not confirmed"}},
	})
}

func TestARecoveringLockoutNamesTheWriteThatEndedIt(t *testing.T) {
	w := newWorld().failing(noEndpoints)
	repair := w.patch(admin, policy(admissionv1.Ignore))
	lockout := func() finding.Finding {
		all := w.scan()
		return all[slices.IndexFunc(all, func(f finding.Finding) bool { return f.Kind == finding.Lockout })]
	}
	w.pass("pods", "shop")
	if f := lockout(); !f.Recovering || f.Repair != string(repair.AuditID) || !strings.Contains(f.Resolution, "admin") {
		t.Errorf("while it recovers: %+v", f)
	}
	w.failing(noEndpoints)
	if f := lockout(); f.Recovering || f.Repair+f.Resolution != "" {
		t.Errorf("once it fails again: %+v", f)
	}
}

func TestBlipsAreCounted(t *testing.T) {
	w := newWorld().mixed(2, 1).wait(time.Hour).failing(noEndpoints)
	w.failOpen()
	got := w.scanWith(detect.DefaultRules()).Blips()
	widgets := finding.Object{Kind: "MutatingWebhookConfiguration", Name: "widgets"}
	want := finding.Blip{Cluster: "test", Webhook: hookName, Object: widgets, Rejected: 2, Unchecked: 1}
	if len(got) != 1 || !reflect.DeepEqual(got[0], want) {
		t.Errorf("blips = %+v, want %+v", got, want)
	}
}

func TestALockoutsFirstMinuteHasItsCommand(t *testing.T) {
	begun := func(failures int) *world {
		w := newWorld()
		return w.rounds(failures, 5*time.Second, func(int) { w.reject("pods", "shop", noEndpoints) })
	}
	lockout := begun(30).scan()[0]
	d := begun(10).scanWith(detect.DefaultRules())
	before, _ := d.MarshalBinary()
	got := d.Blips()[0]
	if !got.RejectingSince.Equal(lockout.FirstSeen) || got.Command == "" || got.Command != lockout.Command ||
		got.Cost != lockout.Cost || got.Undo != lockout.Undo {
		t.Errorf("blip = %+v, want the start and command of %+v", got, lockout)
	}
	if after, _ := d.MarshalBinary(); len(d.Open()) > 0 || string(after) != string(before) {
		t.Error("asking for blips changed the detector")
	}
	for name, w := range map[string]*world{
		"a pass since": begun(10).pass("pods", "shop"),
		"too few":      begun(2),
		"long ago":     begun(10).wait(10*time.Minute).pass("leases", "other"),
	} {
		if got := w.scanWith(detect.DefaultRules()).Blips()[0]; !got.RejectingSince.IsZero() || got.Command != "" {
			t.Errorf("%s: blip = %+v", name, got)
		}
	}
}

// called gives the latest request the annotation of a call to the webhook, as some configuration has it.
func (w *world) called(configuration string) *world {
	w.events[len(w.events)-1].Annotations = map[string]string{
		"mutation.webhook.admission.k8s.io/round_0_index_0": `{"configuration":"` + configuration + `","webhook":"` +
			hookName + `","mutated":false}`,
	}
	return w
}

func TestOnlyRequestsThatMetTheWebhookShowThatItWorks(t *testing.T) {
	// between has a call fail every five minutes, with something else after each.
	between := func(namespace func(round int) string, other func(*world)) func() *world {
		return func() *world {
			w := newWorld()
			return w.rounds(4, 5*time.Minute, func(round int) {
				w.reject("pods", namespace(round), "EOF")
				other(w.called("widgets").wait(time.Minute))
			})
		}
	}
	inShop, inNew := func(int) string { return "shop" }, func(round int) string { return fmt.Sprint("ci-", round) }
	// refused is for a validating webhook, whose calls leave no annotation.
	refused := func(code int32, message string) func(*world) {
		return func(w *world) {
			w.events[len(w.events)-1].Annotations = nil
			*w.reject("pods", "shop", "").ResponseStatus = metav1.Status{Code: code, Message: message}
		}
	}
	lockout := []string{"critical lockout"}
	runScenarios(t, []scenario{
		{name: "like requests that called it", play: between(inShop, func(w *world) {
			w.pass("pods", "shop").called("widgets")
		})},
		{"like requests that its selector left out", between(inShop, func(w *world) { w.pass("pods", "shop") }),
			lockout, nil},
		{name: "other requests that called it", play: between(inNew, func(w *world) {
			w.pass("pods", "other").called("widgets")
		})},
		{"other requests that called a namesake", between(inNew, func(w *world) {
			w.pass("pods", "other").called("next-revision")
		}), lockout, nil},
		{name: "its own denials", play: between(inShop,
			refused(400, `admission webhook "`+hookName+`" denied the request: no`))},
		{"another webhook's denials", between(inShop,
			refused(400, `admission webhook "other.example.com" denied the request: no`)), lockout, nil},
		{name: "a quota, which comes after it", play: between(inShop,
			refused(403, `pods "web" is forbidden: exceeded quota: pods, requested: pods=1`))},
		{"PodSecurity, which may come before it", between(inShop,
			refused(403, `pods "web" is forbidden: violates PodSecurity "restricted:latest"`)), lockout, nil},
		{name: "requests that called it, and that PodSecurity then refused", play: between(inShop, func(w *world) {
			*w.reject("pods", "shop", "").ResponseStatus = metav1.Status{Code: 403, Message: "violates PodSecurity"}
			w.called("widgets")
		})},
		{"requests that it was not called for, and that another webhook let through", between(inShop, func(w *world) {
			w.failOpen().Annotations = map[string]string{"failed-open.validating.webhook.admission.k8s.io/0": "a.example.org"}
		}), []string{"critical lockout", "warning bypass"}, nil},
		{"requests that its selector leaves out, after a new CA", func() *world {
			w := between(inShop, func(*world) {})()
			w.patch(injector, bundle("new"))
			return w.pass("pods", "shop").wait(3 * time.Minute)
		}, lockout, []string{"Status:firing"}},
		{"a controller that backs off, among objects that have not opted in", func() *world {
			w := newWorld(func(c *admissionv1.MutatingWebhookConfiguration) {
				c.Webhooks[0].ObjectSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"check": "true"}}
			})
			return w.rounds(17, 0, func(round int) {
				w.reject("pods", "shop", noEndpoints)
				w.pass("pods", "shop").wait(5 * time.Millisecond << round)
			})
		}, []string{"warning lockout"}, nil},
		{"requests that pass once it is narrowed", func() *world {
			w := between(inShop, func(*world) {})()
			w.patch(deployer, excluding("team"))
			return w.pass("pods", "shop").wait(3 * time.Minute)
		}, lockout, []string{"Status:resolved", "The webhook was relaxed"}},
	})
}

func TestErrorsThatNameNoWebhook(t *testing.T) {
	const expression = `object.metadata.labels.team == "a"`
	conditional := func(c *admissionv1.MutatingWebhookConfiguration) {
		c.Webhooks = append(c.Webhooks, c.Webhooks[0])
		c.Webhooks[1].Name = "second.example.com"
		c.Webhooks[1].MatchConditions = []admissionv1.MatchCondition{{Name: "team", Expression: expression}}
	}
	failing := func(w *world, code int32, message string, calls ...string) func() *world {
		w.rounds(10, 20*time.Second, func(int) {
			event := w.reject("widgets", "shop", "")
			*event.ResponseStatus = metav1.Status{Code: code, Message: message}
			event.Annotations = map[string]string{}
			for i, webhook := range calls {
				key := fmt.Sprint("mutation.webhook.admission.k8s.io/round_0_index_", 9+i)
				event.Annotations[key] = `{"configuration":"widgets","webhook":"` + webhook + `","mutated":false}`
			}
		})
		return func() *world { return w }
	}
	const (
		badCondition = `widgets "a" is forbidden: expression '` + expression + `' resulted in error: `
		badPatch     = `Internal error occurred: add operation does not apply: doc is missing path: "/a/b": missing value`
		onlySecond   = `widgets -p '{"webhooks":[{"name":"second.example.com",`
	)
	lockout := []string{"critical lockout"}
	runScenarios(t, []scenario{
		{"a condition of a known webhook", failing(newWorld(conditional), 403, badCondition+"no such key: labels"),
			lockout, []string{"no such key: labels", onlySecond + `"failurePolicy":"Ignore"}]}'`}},
		{"a condition of an unknown one", failing(newWorld(), 403, badCondition+"cannot convert hunter2"),
			lockout, []string{"(unnamed webhook) rejected 10", "resulted in error: (hidden)", "Command: Cost:"}},
		{name: "a policy's expression", play: failing(newWorld(conditional), 403, `widgets "a" is forbidden: `+
			`ValidatingAdmissionPolicy 'p' with binding 'b' denied request: expression 'x' resulted in error: no such key: x`)},
		{"a patch that leaves no valid object", failing(newWorld(conditional), 500,
			"Internal error occurred: json: cannot unmarshal hunter2", "second.example.com"),
			lockout, []string{"does not fit: json: cannot unmarshal]"}},
		{"a patch that fits other objects", func() *world {
			w := newWorld()
			return w.rounds(17, 0, func(round int) {
				w.reject("pods", "shop", "").ResponseStatus.Message = badPatch
				w.called("widgets").pass("pods", "shop").called("widgets").wait(5 * time.Millisecond << round)
			})
		}, []string{"warning lockout"}, []string{"Status:firing"}},
		{"a patch that does not fit", failing(newWorld(conditional), 500, badPatch, hookName, "second.example.com"),
			lockout, []string{"its patch cannot be applied", onlySecond + `"matchConditions":[{"name":"tussle-off"`}},
	})
}

func TestAdviceFollowsTheCause(t *testing.T) {
	uninstalled := func() *world {
		w := newWorld()
		service := auditv1.ObjectReference{Resource: "services", Namespace: "widget-system", Name: "hook"}
		w.log(deployer, "delete", service, 200)
		return w.failing(`service "hook" not found`).failing(`service "hook" not found`)
	}
	lockout := []string{"critical lockout"}
	runScenarios(t, []scenario{
		{"the Service is back, with another certificate", func() *world { return uninstalled().failing(badCA) },
			lockout, []string{"Put the CA that signed", `"failurePolicy":"Ignore"`}},
		{"one other error", func() *world {
			w := uninstalled()
			w.reject("pods", "shop", "EOF")
			return w
		}, lockout, []string{"The Service is gone", "kubectl delete"}},
		{"a longer timeout sets nothing off", func() *world {
			w := newWorld()
			w.patch(deployer, timeout(30))
			return w.failing("context deadline exceeded")
		}, lockout, []string{"Fields:[]", "Trigger: "}},
	})
}

func TestPeopleAreToldAgainIfTheyNeedAnotherCommand(t *testing.T) {
	const noService = `service "hook" not found`
	namesake := func(w *world) {
		w.name = "gadgets"
		w.create(deployer, func(c *admissionv1.MutatingWebhookConfiguration) {
			c.Webhooks[0].ClientConfig.Service.Name = "gadget"
		})
		w.rounds(5, time.Second, func(int) {
			status := w.reject("pods", "shop", noEndpoints).ResponseStatus
			status.Message = strings.Replace(status.Message, "https://hook.", "https://gadget.", 1)
			w.called("gadgets")
		})
	}
	for name, story := range map[string]struct {
		first string
		next  func(*world)
		// command is a part of the one that is now offered.
		command string
		isNews  bool
	}{
		"it crashes in another way": {noEndpoints, func(w *world) { w.failing("connection refused") }, "Ignore", false},
		"it hangs":                  {noEndpoints, func(w *world) { w.failing("i/o timeout") }, "tussle-off", true},
		"it no longer hangs":        {"i/o timeout", func(w *world) { w.failing(noEndpoints) }, "tussle-off", false},
		"its Service is back":       {noService, func(w *world) { w.failing(badCA) }, "Ignore", true},
		"a namesake fails":          {noEndpoints, namesake, "configuration gadgets -p", true},
	} {
		w, rules := newWorld().failing(story.first), trusting()
		d := w.scanWith(rules)
		d.Updates()
		w.events = nil
		story.next(w)
		d.Observe(digest(rules, w.events))
		updates, open := d.Updates(), d.Open()
		if len(updates) > 0 != story.isNews || len(open) != 1 || !strings.Contains(open[0].Command, story.command) {
			t.Errorf("%s: %d updates, and open is %+v", name, len(updates), open)
		}
	}
}

func TestACommandLeavesOutAConfigurationThatIsGone(t *testing.T) {
	w := newWorld()
	w.name = "gadgets"
	w.create(deployer, func(c *admissionv1.MutatingWebhookConfiguration) { c.Webhooks[0].Name = "b.example.com" })
	w.failing(`service "hook" not found`).delete(deployer)
	command := w.failing(`service "hook" not found`).scan()[0].Command
	if !strings.Contains(command, "delete mutatingwebhookconfiguration/widgets") || strings.Contains(command, "gadgets") {
		t.Error(command)
	}
}

func TestHangs(t *testing.T) {
	timeouts := func(named func(int) bool, edits ...edit) *world {
		w := newWorld(edits...)
		return w.rounds(12, 15*time.Second, func(i int) { w.timeOut("widgets", named(i)) })
	}
	some, none := func(i int) bool { return i%4 == 2 }, func(int) bool { return false }
	lockout := []string{"critical lockout"}
	runScenarios(t, []scenario{
		{"some name the webhook", func() *world { return timeouts(some, policy(admissionv1.Ignore)) },
			lockout, []string{"blocked 12 requests", `"expression":"false"`}},
		{"none does, but one webhook may take that long", func() *world { return timeouts(none) }, lockout,
			[]string{hookName}},
		{name: "its timeout is shorter", play: func() *world { return timeouts(none, timeout(2)) }},
		{"only the timeouts of the backend's webhooks together are that long", func() *world {
			return timeouts(none, timeout(3), func(c *admissionv1.MutatingWebhookConfiguration) {
				c.Webhooks = append(c.Webhooks, c.Webhooks[0])
				c.Webhooks[1].Name = "second.example.com"
			})
		}, lockout, []string{"This turns 2 webhooks off"}},
		{name: "etcd fails too", play: func() *world {
			w := newWorld()
			return w.rounds(12, 15*time.Second, func(int) {
				w.timeOut("widgets", false)
				w.reject("pods", "shop", "").ResponseStatus.Message = "etcdserver: request timed out"
			})
		}},
		{name: "some requests wait for longer than it may take", play: func() *world {
			w := newWorld()
			return w.rounds(12, 15*time.Second, func(i int) {
				w.timeOut("widgets", false)
				if i == 3 {
					w.events[len(w.events)-1].RequestReceivedTimestamp.Time = w.now.Add(-34 * time.Second)
				}
			})
		}},
		{name: "everything times out", play: func() *world {
			w := newWorld()
			return w.rounds(12, 15*time.Second, func(int) {
				w.timeOut("pods", false)
				w.timeOut("widgets", false)
			})
		}},
	})
	spots := strings.Join(timeouts(none, timeout(2)).scanWith(detect.DefaultRules()).BlindSpots(), " ")
	if !strings.Contains(spots, "12 requests timed out") {
		t.Errorf("blind spots = %q", spots)
	}
}

func TestAFailedRequestWasNotLetThrough(t *testing.T) {
	w := newWorld()
	w.rounds(5, time.Minute, func(int) { w.failOpen().ResponseStatus.Code = 403 })
	if findings := w.scan(); len(findings) > 0 {
		t.Errorf("findings = %+v", findings)
	}
}

func TestCauses(t *testing.T) {
	rotated := func() *world {
		w := newWorld(bundle("the old CA")).pass("pods", "shop")
		w.put(injector, bundle("the new CA"))
		return w.wait(time.Minute)
	}
	service := auditv1.ObjectReference{Resource: "services", Namespace: "widget-system", Name: "hook"}
	lockout := []string{"critical lockout"}
	runScenarios(t, []scenario{
		{"a CA after which no call passed", func() *world { return rotated().wait(9 * time.Hour).failing(badCA) },
			[]string{"critical lockout: injector"}, []string{"changed caBundle"}},
		{"a CA after which one did", func() *world { return rotated().pass("pods", "shop").failing(badCA) }, lockout, nil},
		{"replicas with their own CAs", func() *world {
			w := newWorld()
			w.rounds(3, time.Second, func(i int) { w.patch(injector.inPod(fmt.Sprint(i)), bundle(fmt.Sprint("CA ", i))) })
			return w.pass("pods", "shop").mixed(30, 1)
		}, []string{"warning lockout: injector"}, []string{"3 replicas of injector", "one certificate"}},
		{"a deleted Service", func() *world {
			w := newWorld()
			w.log(deployer, "delete", service, 200)
			return w.wait(time.Hour).failing(`service "hook" not found`)
		}, lockout, []string{"deployer (deployer) deleted its Service hook", "kubectl delete mutatingwebhookconfiguration/"}},
		{"a port that the Service lacks", func() *world { return newWorld().failing("no service port 8443 found") },
			lockout, []string{"does not have the port", "targetPort"}},
		{"an overlay address", func() *world { return newWorld().failing("Address is not allowed") },
			lockout, []string{"hostNetwork"}},
		{"a file on the control plane", func() *world {
			w := &world{now: epoch, name: "guard.static.k8s.io"}
			w.create(admin)
			return w.failing(noEndpoints)
		}, lockout, []string{"no patch can change it", "Command: Cost:"}},
	})
}

func TestALockoutThatComesBackIsNews(t *testing.T) {
	w := newWorld().failing(noEndpoints)
	w.patch(admin, policy(admissionv1.Ignore))
	w.rounds(30, 10*time.Second, func(int) { w.failOpen() })
	w.patch(deployer, policy(admissionv1.Fail))
	var lockouts []finding.Finding
	for _, f := range w.failing(noEndpoints).scan() {
		if f.Kind == finding.Lockout {
			lockouts = append(lockouts, f)
		}
	}
	if len(lockouts) != 2 || lockouts[0].Incident == lockouts[1].Incident ||
		brief(lockouts[0]) != "critical lockout: deployer" {
		t.Errorf("lockouts = %+v", lockouts)
	}
}

func TestOneDeadBackendIsOneIncident(t *testing.T) {
	w := newWorld()
	w.name = "second"
	w.create(deployer, func(c *admissionv1.MutatingWebhookConfiguration) { c.Webhooks[0].Name = "b.example.org" })
	w.rounds(10, 20*time.Second, func(int) {
		for _, swap := range [][]string{{}, {hookName, "b.example.org"},
			{hookName, "c.example.com", "widget-system", "other"}} {
			status := w.reject("pods", "shop", noEndpoints).ResponseStatus
			status.Message = strings.NewReplacer(swap...).Replace(status.Message)
		}
	})
	rules := detect.DefaultRules()
	rules.Contexts = map[string]string{"test": "prod's"}
	found := map[string]finding.Finding{}
	for _, f := range final(w.scanWith(rules)) {
		found[f.Webhook] = f
	}
	first := found[hookName]
	if first.Incident != first.ID || found["b.example.org"].Incident != first.ID ||
		found["c.example.com"].Incident == first.ID {
		t.Errorf("findings = %+v", found)
	}
	for _, words := range []string{`kubectl --context 'prod'\''s' patch`, "configuration second -p", "For cluster test."} {
		mustSay(t, first, words)
	}
}

func TestACommandForManyConfigurationsStaysShort(t *testing.T) {
	w := newWorld()
	for i := range 20 {
		w.name = fmt.Sprint("more-", i)
		w.create(deployer, func(c *admissionv1.MutatingWebhookConfiguration) { c.Webhooks[0].Name = w.name + ".example.com" })
	}
	f := w.failing(noEndpoints).scan()[0]
	if len(f.Command) > 600 || !strings.Contains(f.Command, "widgets; do c=mutatingwebhookconfiguration/$c; for w in") {
		t.Errorf("command = %s", f.Command)
	}
}

func TestADoubtedTimeEndsNothing(t *testing.T) {
	w, rules := newWorld().fight(9, time.Second).failing(noEndpoints), trusting()
	d, believed := w.scanWith(rules), len(w.events)
	before := d.Open()
	w.wait(6*time.Hour).fight(1, 0).reject("pods", "shop", noEndpoints)
	d.ObserveDoubted(digest(rules, w.events[believed:]))
	for i, f := range d.Open() {
		if f.ID != before[i].ID || !f.LastSeen.Equal(before[i].LastSeen) {
			t.Errorf("%s was last seen at %v, and is now %s at %v", before[i].ID, before[i].LastSeen, f.ID, f.LastSeen)
		}
	}
	if len(before) != 2 || len(d.Open()) != 2 {
		t.Errorf("%d findings were open, and %d are", len(before), len(d.Open()))
	}
}
