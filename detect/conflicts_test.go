package detect_test

import (
	"fmt"
	"testing"
	"time"
)

const (
	stale = `Operation cannot be fulfilled on mutatingwebhookconfigurations "widgets": ` +
		`the object has been modified; please apply your changes to the latest version and try again`
	applyRefused = `Apply failed with 1 conflict: conflict with "widget-operator" using ` +
		`admissionregistration.k8s.io/v1: .webhooks[name="hook.example.com"].timeoutSeconds`
)

func conflicts(n int, every time.Duration, message string) func() *world {
	return func() *world {
		w := newWorld()
		return w.rounds(n, every, func(int) { w.conflict(deployer, message) })
	}
}

func TestConflicts(t *testing.T) {
	const exists = `mutatingwebhookconfigurations "widgets" already exists`
	storm, harmless := []string{"warning conflict-storm: deployer"}, []string{"info conflict-storm: deployer"}
	runScenarios(t, []scenario{
		{"ten stale updates", conflicts(10, 30*time.Second, stale), storm, []string{"10 conflicts", "stale resourceVersion"}},
		{"ten creates", conflicts(10, 10*time.Second, exists), storm, []string{"already exists", "update it instead"}},
		{"ten with no message", conflicts(10, 10*time.Second, ""), storm, []string{"does not give"}},
		{"a cache that soon catches up", conflicts(12, 2*time.Second, stale), harmless, []string{"cache catches up"}},
		{"one create by each replica", func() *world {
			w := newWorld()
			return w.rounds(100, 5*time.Second, func(i int) { w.conflict(deployer.inPod(fmt.Sprint("agent-", i)), exists) })
		}, harmless, []string{"raced"}},
		{name: "nine", play: conflicts(9, time.Second, stale)},
		{name: "too slow", play: conflicts(30, 40*time.Second, stale)},
		{name: "denials", play: conflicts(20, time.Second, `admission webhook "x" denied the request: no`)},
		{"one refused apply names the owner's user", func() *world {
			w := newWorld()
			w.put(operator, timeout(3))
			w.conflict(deployer, applyRefused)
			return w
		}, []string{"warning apply-conflict: deployer, widget-operator"},
			[]string{"widget-operator owns timeoutSeconds", "Text:3"}},
		{"several owners in one message", conflicts(1, 0,
			"Apply failed with 3 conflicts: conflicts with \"a\" using v1:\n- .webhooks[name=\"x\"].rules\n"+
				"- .metadata.labels.app.kubernetes.io/name\n"+
				"conflicts with \"b c\":\n- .webhooks[name=\"x\"].clientConfig.caBundle"),
			[]string{"warning apply-conflict: deployer"},
			[]string{"a and b c own rules, metadata.labels[app.kubernetes.io/name] and caBundle"}},
		{name: "a refused dry run", play: func() *world {
			w := newWorld()
			w.conflict(deployer, applyRefused).RequestURI += "?fieldManager=x&dryRun=All"
			return w
		}},
	})
}

func TestHotLoop(t *testing.T) {
	loop, harmless := []string{"warning hot-loop: widget-operator"}, []string{"info hot-loop: widget-operator"}
	writes := func(n int, every time.Duration, write func(w *world, i int)) *world {
		w := newWorld()
		return w.rounds(n, every, func(i int) { write(w, i) })
	}
	noOp := func(w *world, _ int) { w.put(operator, nothing) }
	runScenarios(t, []scenario{
		{"no-ops", func() *world { return writes(20, 5*time.Second, noOp) }, harmless,
			[]string{"20 times", "nothing changes"}},
		{"no-ops that bases prove", func() *world { return writes(40, 5*time.Second, noOp).withoutBodies() }, harmless,
			[]string{"nothing changes"}},
		{"patches with no bodies", func() *world {
			return writes(40, 5*time.Second, func(w *world, _ int) { w.patch(operator, nothing) }).withoutBodies()
		}, harmless, []string{"no bodies to show"}},
		{"self-churn faster than the log is long", func() *world {
			return writes(4000, 10*time.Millisecond, func(w *world, i int) { w.put(operator, annotate(fmt.Sprint(i))) })
		}, loop, []string{"4,000 times", "keeps changing metadata.annotations[release]"}},
		{"a rival that the log lacks", func() *world {
			return writes(40, 5*time.Second, func(w *world, _ int) {
				w.patch(enforcer, timeout(5))
				w.lose()
				w.put(operator, timeout(10))
			})
		}, loop, []string{"missing from the log"}},
		{name: "a slow resync", play: func() *world { return writes(100, 30*time.Second, noOp) }},
		{name: "a burst at start-up", play: func() *world { return writes(100, 300*time.Millisecond, noOp) }},
		{name: "a burst and one write much later", play: func() *world {
			w := writes(30, 100*time.Millisecond, noOp)
			noOp(w.wait(3*time.Minute), 0)
			return w
		}},
		{"the parties of a fight", func() *world { return newWorld().fight(200, time.Second) }, []string{criticalFight}, nil},
	})
}
