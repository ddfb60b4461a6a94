package detect_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tussle/tussle/detect"
	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
)

// watch feeds events one at a time, as they would arrive.
func (w *world) watch() (updates []finding.Update, d *detect.Detector) {
	rules := trusting()
	d = detect.New("test", rules)
	d.RecordChanges()
	for _, f := range digest(rules, w.events) {
		d.Observe([]*fact.Packed{f})
		d.Advance(f.When())
		updates = append(updates, d.Updates()...)
	}
	d.Advance(w.now)
	return append(updates, d.Updates()...), d
}

func TestLife(t *testing.T) {
	storm := func(w *world, n int) *world {
		return w.rounds(n, 7*time.Second, func(int) { w.conflict(operator, stale) })
	}
	brewing := func() *world {
		w := newWorld().fight(1, 0)
		return w.rounds(10, 0, func(int) { w.conflict(operator, stale) })
	}
	for _, test := range []struct {
		name string
		w    *world
		want []string
	}{
		{"fires once and resolves once", newWorld().fight(300, time.Second).wait(10 * time.Minute),
			[]string{"fired critical oscillation", "resolved critical oscillation"}},
		{"stays open for ten minutes", newWorld().fight(300, time.Second).wait(9 * time.Minute),
			[]string{"fired critical oscillation"}},
		{"stays open for three of its longest gaps", newWorld().fight(4, time.Hour).wait(110 * time.Minute),
			[]string{"fired warning oscillation"}},
		{"escalates when it speeds up", newWorld().fight(4, 5*time.Minute).fight(4, time.Second),
			[]string{"fired warning oscillation", "escalated critical oscillation"}},
		{"one more round after the end is no new fight", newWorld().fight(9, time.Second).wait(time.Hour).fight(1, time.Hour),
			[]string{"fired critical oscillation", "resolved critical oscillation"}},
		{"a second fight is a second finding", newWorld().fight(9, time.Second).wait(time.Hour).fight(9, time.Second),
			[]string{"fired critical oscillation", "resolved critical oscillation", "fired critical oscillation"}},
		{"an explained storm notifies nobody", storm(newWorld().fight(9, time.Second), 10).wait(time.Hour),
			[]string{"fired critical oscillation", "fired warning conflict-storm, explained", "resolved critical oscillation",
				"resolved warning conflict-storm, explained"}},
		{"a storm that was sent is resolved too", storm(newWorld(), 10).fight(9, time.Second).wait(time.Hour),
			[]string{"fired warning conflict-storm", "fired critical oscillation", "resolved warning conflict-storm",
				"resolved critical oscillation"}},
		{"409s in a fight that is brewing page nobody", brewing().fight(2, time.Second).wait(time.Minute),
			[]string{"fired info conflict-storm", "fired critical oscillation"}},
		{"unless the writer stays stuck", storm(brewing(), 20),
			[]string{"fired info conflict-storm", "escalated warning conflict-storm"}},
		{"a storm that outlives its cause speaks up", storm(newWorld().fight(9, time.Second), 100),
			[]string{"fired critical oscillation", "fired warning conflict-storm, explained", "escalated warning conflict-storm",
				"resolved critical oscillation"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			updates, _ := test.w.watch()
			var got []string
			for _, u := range updates {
				line := fmt.Sprint(u.Transition, " ", u.Finding.Severity, " ", u.Finding.Kind)
				if u.Explained {
					line += ", explained"
				}
				got = append(got, line)
			}
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Errorf("updates (-want +got):\n%s", diff)
			}
		})
	}
}

func TestAStormExplainedBeforeItIsCollectedNotifiesNobody(t *testing.T) {
	w := newWorld()
	w.rounds(10, time.Second, func(int) { w.conflict(operator, stale) }).fight(9, time.Second)
	if storm := w.scanWith(trusting()).Updates()[0]; storm.Finding.Kind != finding.ConflictStorm || !storm.Explained {
		t.Errorf("first update = %+v", storm)
	}
}

func TestAFalseTimestampDoesNotRestartAFight(t *testing.T) {
	w := newWorld().fight(30, time.Second)
	w.patch(admin, annotate("x"))
	w.skew(1, 30*time.Minute).fight(30, time.Second)
	rules := trusting()
	d := detect.New("test", rules)
	for _, f := range digest(rules, w.events) {
		d.Observe([]*fact.Packed{f})
	}
	if updates := d.Updates(); len(updates) != 1 || updates[0].Finding.Counts.Reverts != 119 {
		t.Errorf("updates = %+v, want one fight of 119 take-backs", updates)
	}
}

func TestABacklogBehindTheClockIsStillOneFinding(t *testing.T) {
	w, rules := newWorld().fight(30, time.Second), trusting()
	w.rounds(9, time.Minute, func(int) { w.reject("pods", "shop", noEndpoints) })
	d, now := detect.New("test", rules), w.now.Add(3*time.Hour)
	for _, f := range digest(rules, w.events) {
		d.Advance(now)
		d.Observe([]*fact.Packed{f})
	}
	if updates := d.Updates(); len(updates) != 2 {
		t.Fatalf("got %d updates, want the fight and the lockout firing", len(updates))
	}
	d.Advance(now.Add(21 * time.Minute))
	if diff := cmp.Diff(w.wait(time.Hour).scan(), final(d)); diff != "" {
		t.Errorf("findings (-scan +backlog):\n%s", diff)
	}
}

func TestChangesSumUpAFight(t *testing.T) {
	w := newWorld().fight(50, time.Second)
	w.patch(admin, timeout(7))
	_, d := w.fight(50, time.Second).wait(time.Hour).watch()
	changes := d.Changes()
	// The create, five writes before the fight fires, the bystander, and the sum.
	if len(changes) != 8 {
		t.Fatalf("got %d changes, want 8", len(changes))
	}
	want := []finding.FieldChange{{Path: "webhooks[hook.example.com].timeoutSeconds", Webhook: hookName,
		Name: "timeoutSeconds", Before: "10", After: "7"}}
	if diff := cmp.Diff(want, changes[6].Fields); diff != "" || changes[6].Writer.User != "admin" {
		t.Errorf("the bystander's change, by %q (-want +got):\n%s", changes[6].Writer.User, diff)
	}
	if sum := changes[7]; sum.Repeats != 195 || sum.Finding == "" {
		t.Errorf("sum = %+v, want 195 repeats", sum)
	}
}

func TestALateWriteReplaysAForgottenStorm(t *testing.T) {
	w, rules := newWorld(), detect.DefaultRules()
	w.patch(admin, timeout(7))
	late := digest(rules, w.events[1:])
	w.lose()
	w.rounds(12, time.Second, func(int) { w.conflict(operator, stale) })
	// So many other findings come and go that nothing is left of the storm but its writes.
	w.wait(time.Hour).rounds(4200, 0, func(i int) {
		for range 3 {
			status := w.wait(time.Minute).reject("pods", "shop", noEndpoints).ResponseStatus
			status.Message = strings.ReplaceAll(status.Message, "hook.", fmt.Sprint("hook-", i, "."))
		}
	})
	d := detect.New("test", rules)
	for batch := range slices.Chunk(w.events, 100) {
		d.Observe(digest(rules, batch))
		d.Advance(batch[len(batch)-1].StageTimestamp.Time)
	}
	d.Advance(w.now.Add(time.Hour))
	if told := len(d.Updates()); told != 2*4201 {
		t.Fatalf("got %d updates, want each finding to fire and resolve", told)
	}
	d.Observe(late)
	if updates := d.Updates(); len(updates) > 0 {
		t.Errorf("updates = %+v", updates)
	}
}

func TestTablesAreBounded(t *testing.T) {
	w := newWorld()
	for i := range 3000 {
		w.name = fmt.Sprint("object-", i)
		w.create(user(w.name))
	}
	d := w.scanWith(trusting())
	if kept, evicted := d.Seen().Configurations, d.Evictions(); kept != 2048 || evicted != 3001-2048 {
		t.Errorf("kept %d and evicted %d", kept, evicted)
	}
	if spots := strings.Join(d.BlindSpots(), " "); !strings.Contains(spots, "to limit memory use") {
		t.Errorf("blind spots = %q", spots)
	}
}

func TestAdvice(t *testing.T) {
	for _, test := range []struct {
		a, b string
		flip [2]edit
		says []string
	}{
		{"admissionsenforcer", "kruise-manager", [2]edit{excluding("a"), excluding()},
			[]string{`"template" annotation`, "lifts the protection of kube-system"}},
		{"admissionsenforcer", "helm-controller", [2]edit{excluding("a"), excluding()},
			[]string{"kubernetes.azure.com/managedby", "spec.postRenderers"}},
		{"argocd-controller", "cert-manager-cainjector", [2]edit{bundle(""), bundle("ca")},
			[]string{"- .webhooks[]?.clientConfig.caBundle", "RespectIgnoreDifferences", "cainjector owns"}},
		{"helm", "pilot-discovery", [2]edit{policy("Ignore"), policy("Fail")},
			[]string{"base.validationFailurePolicy", "failurePolicy: Fail"}},
		{"one", "other", [2]edit{timeout(1), timeout(2)}, []string{"Give timeoutSeconds one owner", "Cost:"}},
	} {
		w := newWorld()
		w.rounds(4, time.Second, func(int) { w.patch(user(test.a), test.flip[0]); w.patch(user(test.b), test.flip[1]) })
		for _, words := range test.says {
			mustSay(t, w.scan()[0], words)
		}
	}
}
