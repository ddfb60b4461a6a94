package detect_test

import (
	"testing"
	"time"

	"github.com/tussle/tussle/detect/finding"
)

const invalidTimeout = `MutatingWebhookConfiguration.admissionregistration.k8s.io "widgets" is invalid: ` +
	`webhooks[0].timeoutSeconds: Invalid value: 45: the timeout value must be between 1 and 30 seconds`

func (w *world) refuse(who client, code int32, message string) {
	w.logWrite(who, "update", code).ResponseStatus.Message = message
}

func TestRefusedWrites(t *testing.T) {
	refused := []string{"warning refused-writes: widget-operator"}
	retries := func(n int, every time.Duration, code int32, message string) func() *world {
		return func() *world {
			w := newWorld()
			return w.rounds(n, every, func(int) { w.refuse(operator, code, message) })
		}
	}
	const noRight = `mutatingwebhookconfigurations.admissionregistration.k8s.io "widgets" is forbidden: ` +
		`User "widget-operator" cannot update resource "mutatingwebhookconfigurations"`
	runScenarios(t, []scenario{
		{"a webhook's 409 that quotes the apiserver", retries(6, time.Minute, 409,
			`admission webhook "a" denied the request: no Pods here, because it is being terminated`), refused, nil},
		{name: "a Namespace that is being deleted", play: retries(6, time.Minute, 403,
			`pods "a" is forbidden: unable to create new content in namespace shop because it is being terminated`)},
		{"an invalid value", retries(30, 5*time.Second, 422, invalidTimeout), refused,
			[]string{"(422 Invalid): webhooks[0].timeoutSeconds: Invalid value: 45: the timeout", "30 times", "Correct it"}},
		{"a missing right, with long backoff", retries(5, 17*time.Minute, 403, noRight), refused,
			[]string{`(403 Forbidden): User "widget-operator" cannot update`, "ClusterRole"}},
		{"no message", retries(5, time.Minute, 403, ""), refused, []string{"does not give the reason"}},
		{name: "a right that comes late", play: retries(50, time.Second, 403, noRight)},
		{name: "refusals between writes that pass", play: func() *world {
			w := newWorld()
			return w.rounds(20, time.Minute, func(int) { w.refuse(operator, 422, invalidTimeout); w.put(operator) })
		}},
	})
}

func TestRefusedWritesEndWhenOnePasses(t *testing.T) {
	w := newWorld()
	w.deploys(func(int) { w.refuse(deployer, 422, invalidTimeout) })
	w.rounds(5, 50*time.Minute, func(i int) {
		w.wait(time.Duration(i)*20*time.Minute).refuse(deployer, 422, invalidTimeout)
	})
	if f := w.wait(day).scan()[0]; f.Status != finding.Firing {
		t.Errorf("a quiet day left it %s", f.Status)
	}
	w.put(deployer)
	if f := w.wait(11 * time.Minute).scan()[0]; f.Status != finding.Resolved {
		t.Errorf("a write that passed left it %s", f.Status)
	}
}
