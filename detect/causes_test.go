package detect_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestOnlyADeadTunnelJoinsOutagesOfSeveralBackends(t *testing.T) {
	for cause, want := range map[string]int{
		"No agent available":            1,
		"No SSH tunnels currently open": 1,
		"proxy error from 127.0.0.1:6443 while dialing 10.42.0.3:8443, code 502: 502 Bad Gateway": 2,
	} {
		w := newWorld()
		elsewhere := strings.NewReplacer(hookName, "check.other.io", "widget-system", "other")
		w.rounds(9, 20*time.Second, func(int) {
			w.reject("pods", "shop", cause)
			status := w.reject("services", "shop", cause).ResponseStatus
			status.Message = elsewhere.Replace(status.Message)
		})
		findings, incidents := w.scan(), map[string]bool{}
		for _, f := range findings {
			incidents[f.Incident] = true
		}
		if len(findings) != 2 || len(incidents) != want {
			t.Errorf("%s: %d findings in %d incidents, want 2 in %d", cause, len(findings), len(incidents), want)
		}
	}
}

func TestANewCAIsNotBlamedForTheBackendsAlert(t *testing.T) {
	w := newWorld(bundle("old"))
	w.put(injector, bundle("new"))
	w.rounds(9, 20*time.Second, func(int) { w.reject("pods", "shop", "remote error: tls: internal error") })
	f := w.scan()[0]
	mustSay(t, f, "Leave caBundle alone")
	if text := fmt.Sprintf("%+v", f); strings.Contains(text, "injector") {
		t.Error(text)
	}
}

func TestCausesInALog(t *testing.T) {
	canceledAfter := func(took time.Duration) func() *world {
		return func() *world {
			w := newWorld()
			return w.rounds(9, 20*time.Second, func(int) {
				event := w.reject("pods", "shop", "context canceled")
				event.RequestReceivedTimestamp = metav1.NewMicroTime(event.StageTimestamp.Add(-took))
			})
		}
	}
	critical := []string{"critical lockout"}
	runScenarios(t, []scenario{
		{name: "callers that leave at once", play: canceledAfter(20 * time.Millisecond)},
		{"callers that wait first", canceledAfter(5 * time.Second), critical, []string{"callers give up", "tussle-off"}},
		{"callers in a log without durations", canceledAfter(0), critical, []string{"callers give up"}},
		{"a kubelet's certificate", rejections(9, 20*time.Second, "pods", "shop",
			"x509: certificate is valid for ip-10-0-0-1.ec2.internal, not hook.widget-system.svc"),
			critical, []string{"kubelet answers", "another port"}},
	})
}
