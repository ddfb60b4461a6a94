package detect_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"github.com/tussle/tussle/detect"
	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
)

var (
	replicaSets = user("system:serviceaccount:kube-system:replicaset-controller")
	person      = client{user: "dana@example.com", agent: "kubectl/v1.34.0", address: "10.0.0.9"}
)

func (w *world) rejectFor(who client, namespace string) {
	event := w.reject("pods", namespace, noEndpoints)
	event.User.Username, event.UserAgent = who.user, who.agent
}

func TestALockoutIsCriticalOnceItStopsPrograms(t *testing.T) {
	every := func(step func(w *world, round int)) func() *world {
		return func() *world {
			w := newWorld()
			return w.rounds(40, 10*time.Second, func(round int) { step(w, round) })
		}
	}
	warning, critical := []string{"warning lockout"}, []string{"critical lockout"}
	runScenarios(t, []scenario{
		{"a controller, in any namespace", every(func(w *world, _ int) { w.rejectFor(replicaSets, "shop") }),
			critical, []string{"Namespaces:[shop]"}},
		{"only a person", every(func(w *world, _ int) { w.rejectFor(person, "kube-system") }), warning, nil},
		{"a person, and then a controller", every(func(w *world, round int) {
			w.rejectFor(person, "shop")
			if round == 30 {
				w.rejectFor(replicaSets, "billing")
			}
		}), critical, []string{"Namespaces:[billing shop]"}},
		{"a controller, now and then", every(func(w *world, _ int) {
			w.rejectFor(replicaSets, "kube-system")
			w.log(replicaSets, "create", auditv1.ObjectReference{Resource: "pods", Namespace: "kube-system"}, 201)
		}), warning, []string{"intermittently"}},
	})
}

// atApiservers plays a Pod's creation each second at twenty apiservers in turn, and returns the findings.
func atApiservers(seconds int, fails func(apiserver, second int) bool) []finding.Finding {
	const apiservers = 20
	w, d, digester := newWorld(), detect.New("test", trusting()), detect.NewDigester(trusting())
	for second := range seconds {
		at := second % apiservers
		origin := fact.Origin{Name: fmt.Sprint("apiserver-", at), Bits: 1 << at}
		w.wait(time.Second)
		// The first apiserver gets requests only in the first half minute of every ten.
		if at == 0 && second%600 >= 30 {
			continue
		}
		if fails(at, second) {
			w.rejectFor(replicaSets, "shop")
			d.Observe(digester.Digest(w.events[len(w.events)-1], origin))
		} else {
			pods := fact.Header{Verb: "create", Resource: "pods", Namespace: "shop"}
			d.Observe(fact.Pass{Class: pods.Class(), Marks: 1 << (second % 61), Origins: origin.Bits}.Between(w.now, w.now))
		}
		d.Advance(w.now)
	}
	return final(d)
}

func TestOneApiserverWhoseCallsAllFailIsAnOutage(t *testing.T) {
	found := atApiservers(900, func(apiserver, _ int) bool { return apiserver == 3 })
	if len(found) != 1 || brief(found[0]) != "critical lockout" || found[0].Status != finding.Firing {
		t.Fatalf("findings = %+v", found)
	}
	mustSay(t, found[0], "all failed on apiserver-3,")

	found = atApiservers(900, func(apiserver, second int) bool { return apiserver == 3 && second < 600 })
	if len(found) != 1 || !strings.Contains(found[0].Resolution, "recovered") {
		t.Errorf("after its recovery, findings = %+v", found)
	}
	if found = atApiservers(3600, func(_, second int) bool { return second%600 < 25 }); len(found) > 0 {
		t.Errorf("blips at all apiservers gave %+v", found)
	}
}

func TestOneUsersDeedsAreOneIncidentOnlyIfOneActDidThem(t *testing.T) {
	for name, test := range map[string]struct {
		apart     time.Duration
		second    func(*world)
		incidents int
	}{
		"one delete of two objects": {time.Second, func(w *world) { w.delete(person) }, 1},
		"two deletes":               {time.Minute, func(w *world) { w.delete(person) }, 2},
		"a delete and a patch":      {time.Second, func(w *world) { w.patch(person, policy("Ignore")) }, 2},
	} {
		w := newWorld()
		w.name = "gadgets"
		w.create(deployer)
		w.name = "widgets"
		w.wait(time.Hour).delete(person)
		w.name = "gadgets"
		test.second(w.wait(test.apart))
		incidents := map[string]bool{}
		for _, f := range w.scan() {
			incidents[f.Incident] = true
		}
		if len(incidents) != test.incidents {
			t.Errorf("%s: %d incidents, want %d", name, len(incidents), test.incidents)
		}
	}
}

func TestAFightOverMoreFieldsThanAreFollowed(t *testing.T) {
	labelled := func(value string) edit {
		return func(c *admissionv1.MutatingWebhookConfiguration) {
			c.Labels = map[string]string{}
			for i := range 4000 {
				c.Labels[fmt.Sprint("key-", i)] = value
			}
		}
	}
	w := newWorld()
	d := w.rounds(5, time.Second, func(int) {
		w.patch(enforcer, labelled("a"))
		w.patch(operator, labelled("b"))
	}).scanWith(trusting())
	if found := final(d); len(found) != 1 || found[0].Kind != finding.Oscillation {
		t.Errorf("findings = %.300v", found)
	}
	if spots := strings.Join(d.BlindSpots(), " "); !strings.Contains(spots, "more fields at once") {
		t.Errorf("blind spots = %q", spots)
	}
}
