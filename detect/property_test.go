package detect_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"github.com/tussle/tussle/detect"
	"github.com/tussle/tussle/detect/finding"
)

// randomWorld strings together incidents and harmless activity of every kind.
func randomWorld(random *rand.Rand) *world {
	w := hwameistor()
	for range 3 + random.IntN(6) {
		n := 1 + random.IntN(30)
		every := []time.Duration{time.Second, 8 * time.Second, time.Minute, 15 * time.Minute}[random.IntN(4)]
		steps := []func(int){
			func(int) { w.fight(1, 0) },
			func(int) { w.fight(1, 0).conflict(operator, stale) },
			func(int) { w.put(operator, nothing) },
			func(int) { w.conflict(deployer, applyRefused) },
			func(i int) { w.patch(injector.inPod(fmt.Sprint(i%2)), bundle(fmt.Sprint(i%2))) },
			func(int) { w.delete(admin); w.create(operator) },
			func(int) { w.reject("pods", "kube-system", badCA) },
			func(int) { w.failOpen() },
			func(int) { w.refuse(injector, 422, invalidTimeout) },
			func(i int) { w.put(operator, timeout(5+i%2)) },
			func(i int) { w.patch([]client{dana, deployer}[i%2], excluding([]string{"a"}[i%2:]...)) },
			func(i int) { w.patch([]client{injector, deployer}[i%2], excluding([]string{"b"}[i%2:]...)) },
			func(int) { w.reject("pods", "shop", noEndpoints); w.pass("pods", "shop") },
			func(i int) { w.timeOut("pods", i%3 == 1) },
			func(int) { w.pass("pods", "kube-system") },
			func(i int) { w.declare([]string{"Fail", "Ignore"}[i%2]) },
			func(i int) { w.patch(admin, policy(admissionv1.Fail), intercepting([]string{"nodes", "widgets"}[i%2])) },
		}
		w.rounds(n, every, steps[random.IntN(len(steps))]).wait(time.Duration(random.IntN(30)) * time.Minute)
	}
	if random.IntN(3) == 0 {
		w.withoutBodies()
	}
	return w
}

func forRandomWorlds(t *testing.T, check func(t *testing.T, w *world, random *rand.Rand)) {
	kinds := map[finding.Kind]bool{}
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 0))
		w := randomWorld(random)
		for _, f := range w.scan() {
			kinds[f.Kind] = true
		}
		if check(t, w, random); t.Failed() {
			t.Fatalf("seed %d", seed)
		}
	}
	if len(kinds) != 10 {
		t.Errorf("the worlds give only %v", kinds)
	}
}

func TestOrderAndRepeatsDoNotMatterToAScan(t *testing.T) {
	forRandomWorlds(t, func(t *testing.T, w *world, random *rand.Rand) {
		want := w.scan()
		for range len(w.events) {
			w.events = append(w.events, w.events[random.IntN(len(w.events))])
		}
		random.Shuffle(len(w.events), func(i, j int) { w.events[i], w.events[j] = w.events[j], w.events[i] })
		if diff := cmp.Diff(want, w.scan()); diff != "" {
			t.Errorf("findings (-in order +shuffled):\n%s", diff)
		}
	})
}

// A stream in order gives a scan's findings, however it is batched, redelivered, clocked and restarted.
func TestAStreamEqualsAScan(t *testing.T) {
	forRandomWorlds(t, func(t *testing.T, w *world, random *rand.Rand) {
		rules := trusting()
		facts, d := digest(rules, w.events), detect.New("test", rules)
		var updates []finding.Update
		for done := 0; done < len(facts); {
			next := min(len(facts), done+1+random.IntN(8))
			d.Observe(facts[max(0, done-random.IntN(3)):next])
			if done = next; random.IntN(2) == 0 {
				d.Advance(facts[done-1].When())
			}
			updates = append(updates, d.Updates()...)
			if random.IntN(4) == 0 {
				d = restart(t, d)
			}
		}
		d.Advance(w.now)
		if diff := cmp.Diff(w.scan(), final(d, updates...)); diff != "" {
			t.Errorf("findings (-scan +stream):\n%s", diff)
		}
	})
}

func restart(t *testing.T, d *detect.Detector) *detect.Detector {
	t.Helper()
	state, err := d.MarshalBinary()
	if err != nil {
		t.Fatal(err)
	}
	d = detect.New("test", trusting())
	if err := d.UnmarshalBinary(state); err != nil {
		t.Fatal(err)
	}
	return d
}

// Each party talks to its own apiserver, and each apiserver sends a batch now and then.
func TestAFightSplitOverApiserversIsOneFinding(t *testing.T) {
	for name, w := range map[string]*world{"bodies": newWorld().fight(90, time.Second),
		"metadata": newWorld().fight(90, time.Second).withoutBodies()} {
		want := w.scan()
		rules := trusting()
		d := detect.New("test", rules)
		var updates []finding.Update
		for batch := range slices.Chunk(w.events, 50) {
			for _, server := range []string{operator.user, deployer.user, enforcer.user} {
				d.Observe(digest(rules, slices.DeleteFunc(slices.Clone(batch),
					func(e *auditv1.Event) bool { return e.User.Username != server })))
				updates = append(updates, d.Updates()...)
			}
		}
		d.Advance(w.now)
		got := final(d, updates...)
		if len(updates) != 1 || len(got) != 1 || got[0].ID != want[0].ID || !cmp.Equal(got[0].Writers, want[0].Writers) {
			t.Errorf("%s: %d updates (-scan +stream):\n%s", name, len(updates), cmp.Diff(want, got))
		}
		if spots := strings.Join(d.BlindSpots(), " "); strings.Contains(spots, "no matching write in the log") {
			t.Errorf("%s: writes that came late still count as missing: %s", name, spots)
		}
	}
}

func TestClockSkewDoesNotShiftBlame(t *testing.T) {
	w := newWorld()
	w.rounds(20, time.Second, func(i int) {
		w.fight(1, 0)
		skewed := w.patch(admin, bundle(fmt.Sprint(i)))
		skewed.StageTimestamp.Time = skewed.StageTimestamp.Add(-2500 * time.Millisecond)
	})
	if findings := w.scan(); len(findings) != 1 || brief(findings[0]) != criticalFight || len(findings[0].Fields) != 1 {
		t.Errorf("findings = %+v", findings)
	}
}

// FuzzDigest gives the detector whatever bodies and messages a log may hold.
func FuzzDigest(f *testing.F) {
	w := newWorld(bundle("ca"), excluding("a"), annotate("x"))
	f.Add(w.events[0].ResponseObject.Raw,
		[]byte(`{"webhooks":[{"name":"hook.example.com","rules":[[]],"clientConfig":5}]}`), applyRefused)
	f.Add([]byte(`{"metadata":{"name":"a","labels":[1],"finalizers":["x"]}}`), []byte(`[`),
		w.reject("pods", "", badCA).ResponseStatus.Message)
	f.Fuzz(func(t *testing.T, a, b []byte, message string) {
		w := hwameistor()
		w.rounds(4, time.Minute, func(int) {
			w.patch(enforcer).ResponseObject = &runtime.Unknown{Raw: a}
			w.patch(operator).ResponseObject = &runtime.Unknown{Raw: b}
			w.declare("").ResponseObject = &runtime.Unknown{Raw: a}
			w.conflict(deployer, message)
			w.refuse(deployer, 403, message)
			w.reject("pods", "", "").ResponseStatus = &metav1.Status{Code: 403, Message: message}
			w.reject("pods", "", "").ResponseStatus.Message = message
		})
		d := w.scanWith(trusting())
		if before, after := d.Open(), restart(t, d).Open(); len(before) != len(after) {
			t.Errorf("%d findings before a restart, %d after", len(before), len(after))
		}
		_ = detect.NewObjects(detect.DefaultRules()).Add(a)
	})
}
