package detect_test

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	authnv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"github.com/tussle/tussle/detect"
	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
)

var epoch = time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)

const hookName = "hook.example.com"

// world plays an apiserver that holds one webhook configuration, and keeps its audit log.
type world struct {
	now     time.Time
	name    string
	stored  *admissionv1.MutatingWebhookConfiguration
	version int
	events  []*auditv1.Event
}

// client is who sends a request.
type client struct{ user, agent, pod, address, manager string }

func user(name string) client { return client{user: name, agent: name + "/v1", address: "10.0.0.1"} }

func (c client) inPod(pod string) client    { c.pod = pod; return c }
func (c client) from(address string) client { c.address = address; return c }

var (
	deployer = user("deployer")
	operator = user("widget-operator")
	enforcer = user("enforcer")
	injector = user("injector")
	admin    = user("admin")
)

// edit changes the configuration's first webhook, or the whole of it.
type edit func(*admissionv1.MutatingWebhookConfiguration)

func nothing(*admissionv1.MutatingWebhookConfiguration) {}

func timeout(seconds int) edit {
	return func(c *admissionv1.MutatingWebhookConfiguration) { c.Webhooks[0].TimeoutSeconds = new(int32(seconds)) }
}

func bundle(text string) edit {
	return func(c *admissionv1.MutatingWebhookConfiguration) { c.Webhooks[0].ClientConfig.CABundle = []byte(text) }
}

func policy(p admissionv1.FailurePolicyType) edit {
	return func(c *admissionv1.MutatingWebhookConfiguration) { c.Webhooks[0].FailurePolicy = &p }
}

func annotate(text string) edit {
	return func(c *admissionv1.MutatingWebhookConfiguration) { c.Annotations = map[string]string{"release": text} }
}

func excluding(keys ...string) edit {
	return func(c *admissionv1.MutatingWebhookConfiguration) {
		selector := &metav1.LabelSelector{}
		for _, key := range keys {
			selector.MatchExpressions = append(selector.MatchExpressions,
				metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpDoesNotExist})
		}
		c.Webhooks[0].NamespaceSelector = selector
	}
}

func intercepting(resource string) edit {
	return func(c *admissionv1.MutatingWebhookConfiguration) {
		c.Webhooks[0].Rules = []admissionv1.RuleWithOperations{{
			Operations: []admissionv1.OperationType{admissionv1.Create},
			Rule:       admissionv1.Rule{APIGroups: []string{"*"}, APIVersions: []string{"*"}, Resources: []string{resource}},
		}}
	}
}

// newWorld starts an hour after the deployer has installed the configuration.
func newWorld(edits ...edit) *world {
	w := &world{now: epoch, name: "widgets"}
	w.create(deployer, edits...)
	return w.wait(time.Hour)
}

func (w *world) wait(d time.Duration) *world {
	w.now = w.now.Add(d)
	return w
}

func (w *world) log(who client, verb string, ref auditv1.ObjectReference, code int32) *auditv1.Event {
	w.now = w.now.Add(10 * time.Millisecond)
	event := &auditv1.Event{
		AuditID: types.UID(fmt.Sprintf("audit-%d", len(w.events))), Stage: auditv1.StageResponseComplete, Verb: verb,
		RequestURI: "/apis/" + ref.Resource, User: authnv1.UserInfo{Username: who.user},
		UserAgent: who.agent, SourceIPs: []string{who.address},
		ObjectRef: &ref, ResponseStatus: &metav1.Status{Code: code}, StageTimestamp: metav1.NewMicroTime(w.now),
	}
	if who.pod != "" {
		event.User.Extra = map[string]authnv1.ExtraValue{"authentication.kubernetes.io/pod-name": {who.pod}}
	}
	if who.manager != "" {
		event.RequestURI += "?fieldManager=" + who.manager
	}
	w.events = append(w.events, event)
	return event
}

func (w *world) logWrite(who client, verb string, code int32) *auditv1.Event {
	return w.log(who, verb, auditv1.ObjectReference{Resource: "mutatingwebhookconfigurations",
		APIGroup: "admissionregistration.k8s.io", Name: w.name}, code)
}

func body[T any](object T) *runtime.Unknown {
	raw, err := json.Marshal(object)
	if err != nil {
		panic(err)
	}
	return &runtime.Unknown{Raw: raw}
}

func (w *world) create(who client, edits ...edit) {
	w.version++
	w.stored = &admissionv1.MutatingWebhookConfiguration{
		TypeMeta: metav1.TypeMeta{Kind: "MutatingWebhookConfiguration"},
		ObjectMeta: metav1.ObjectMeta{Name: w.name, UID: types.UID("uid-" + strconv.Itoa(w.version)),
			ResourceVersion: strconv.Itoa(w.version), Generation: 1},
		Webhooks: []admissionv1.MutatingWebhook{{
			Name: hookName, FailurePolicy: new(admissionv1.Fail), TimeoutSeconds: new(int32(10)),
			ClientConfig: admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{Namespace: "widget-system",
				Name: "hook"}},
		}},
	}
	for _, change := range append([]edit{intercepting("widgets")}, edits...) {
		change(w.stored)
	}
	w.logWrite(who, "create", 201).ResponseObject = body(w.stored)
}

func (w *world) delete(who client) { w.logWrite(who, "delete", 200) }

func (w *world) patch(who client, edits ...edit) *auditv1.Event {
	next := w.stored.DeepCopy()
	for _, change := range edits {
		change(next)
	}
	if !reflect.DeepEqual(next.Webhooks, w.stored.Webhooks) {
		next.Generation++
	}
	if !reflect.DeepEqual(next, w.stored) {
		w.version++
		next.ResourceVersion = strconv.Itoa(w.version)
	}
	w.stored = next
	event := w.logWrite(who, "patch", 200)
	event.ResponseObject = body(next)
	return event
}

func (w *world) put(who client, edits ...edit) {
	base := w.stored.ResourceVersion
	event := w.patch(who, edits...)
	event.Verb, event.ObjectRef.ResourceVersion = "update", base
}

func (w *world) conflict(who client, message string) *auditv1.Event {
	event := w.logWrite(who, "update", 409)
	event.ResponseStatus.Message = message
	return event
}

// lose drops the latest event, as a shipper may.
func (w *world) lose() { w.events = w.events[:len(w.events)-1] }

// rounds repeats a step, with a wait after each.
func (w *world) rounds(n int, every time.Duration, step func(round int)) *world {
	for round := range n {
		step(round)
		w.wait(every)
	}
	return w
}

// fight has the operator undo, a moment later, what the enforcer does in each round.
func (w *world) fight(n int, every time.Duration) *world {
	return w.rounds(n, every, func(int) {
		w.patch(enforcer, excluding("control-plane"))
		w.wait(200 * time.Millisecond)
		w.put(operator, excluding())
	})
}

// withoutBodies turns the log into one at the Metadata level.
func (w *world) withoutBodies() *world {
	for _, event := range w.events {
		event.RequestObject, event.ResponseObject = nil, nil
	}
	return w
}

// atRequestLevel keeps only what a create or a PUT submitted.
func (w *world) atRequestLevel() *world {
	for _, event := range w.events {
		if event.Verb != "patch" {
			event.RequestObject = event.ResponseObject
		}
		event.ResponseObject = nil
	}
	return w
}

// skew moves the time of the nth event from the end, as another apiserver's clock would.
func (w *world) skew(n int, by time.Duration) *world {
	stamp := &w.events[len(w.events)-n].StageTimestamp
	stamp.Time = stamp.Add(by)
	return w
}

func digest(rules detect.Rules, events []*auditv1.Event) []*fact.Packed {
	digester := detect.NewDigester(rules)
	var facts []*fact.Packed
	for _, event := range events {
		// A reader uses its buffer again, so no fact may point into a body.
		lent := event.DeepCopy()
		facts = append(facts, digester.Digest(lent, fact.Origin{})...)
		for _, body := range []*runtime.Unknown{lent.RequestObject, lent.ResponseObject} {
			if body != nil {
				clear(body.Raw)
			}
		}
		ref, at := event.ObjectRef, event.StageTimestamp.Time
		called, failedOpen := "", false
		for key, value := range event.Annotations {
			failedOpen = failedOpen || strings.HasPrefix(key, "failed-open.")
			called += fmt.Sprintf(" %s/%s ", gjson.Get(value, "configuration"), gjson.Get(value, "webhook"))
		}
		if event.ResponseStatus.Code < 300 && !failedOpen {
			request := fact.Header{Verb: event.Verb, Group: ref.APIGroup, Resource: ref.Resource, Namespace: ref.Namespace}
			pass := fact.Pass{
				Class: request.Class(), Marks: 1 << (at.UnixMilli() / 10 % 61), Origins: math.MaxUint64, Called: called,
			}
			facts = append(facts, pass.Between(at, at)...)
		}
	}
	return facts
}

func (w *world) scanWith(rules detect.Rules) *detect.Detector {
	d := detect.New("test", rules)
	d.Observe(digest(rules, w.events))
	d.Advance(w.now)
	return d
}

func (w *world) scan() []finding.Finding { return final(w.scanWith(trusting())) }

// trusting lets the usual parties weaken a guard, which most timelines do in passing.
func trusting() detect.Rules {
	rules := detect.DefaultRules()
	rules.Weakened.TrustedUsers = []string{enforcer.user, operator.user, admin.user}
	return rules
}

// final returns each finding as it stands in the end.
func final(d *detect.Detector, earlier ...finding.Update) []finding.Finding {
	findings := d.Open()
	for _, update := range append(earlier, d.Updates()...) {
		if update.Transition == finding.Ended {
			findings = append(findings, update.Finding)
		}
	}
	slices.SortFunc(findings, finding.Compare)
	return findings
}

// brief writes a finding as "critical oscillation: enforcer, operator".
func brief(f finding.Finding) string {
	var labels []string
	for _, party := range f.Writers {
		labels = append(labels, party.Label)
	}
	slices.Sort(labels)
	return strings.TrimSuffix(fmt.Sprintf("%s %s: %s", f.Severity, f.Kind, strings.Join(labels, ", ")), ": ")
}

// scenario is a timeline and what it must give: findings in brief, and words that the first one says.
type scenario struct {
	name string
	play func() *world
	want []string
	says []string
}

func runScenarios(t *testing.T, scenarios []scenario) {
	t.Helper()
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			findings := s.play().scan()
			var got []string
			for _, f := range findings {
				got = append(got, brief(f))
			}
			if diff := cmp.Diff(s.want, got); diff != "" {
				t.Fatalf("findings (-want +got):\n%s", diff)
			}
			for _, words := range s.says {
				mustSay(t, findings[0], words)
			}
		})
	}
}

func mustSay(t *testing.T, f finding.Finding, words string) {
	t.Helper()
	if text := fmt.Sprintf("%+v", f); !strings.Contains(text, words) {
		t.Errorf("the finding does not say %q: %s", words, text)
	}
}
