package detect_test

import (
	"testing"
	"time"

	"github.com/tussle/tussle/detect"
	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
)

func TestAFightInAnApplicationsStatusIsToldOnceAndEndsWithTheHeals(t *testing.T) {
	now := time.Date(2026, time.March, 2, 9, 0, 0, 0, time.UTC)
	heal := fact.Heal{
		Object: finding.Object{Kind: "Deployment", Group: "apps", Namespace: "shop", Name: "web"}, Kind: "Deployment",
		Owner: finding.Owner{Tool: finding.ArgoCD, Kind: "Application", Name: "shop"}, Heals: 9,
	}
	detector := detect.New("test", detect.DefaultRules())
	var told []finding.Update
	for minute := range 90 {
		now = now.Add(time.Minute)
		// The rival takes two of every five minutes to answer, and stops after an hour.
		if minute < 60 && minute%5 >= 2 {
			heal.Finished = now.Add(-time.Duration(minute%5) * time.Minute)
			reading := fact.Applications{Read: now, Undone: []fact.Heal{heal}}
			detector.Observe([]*fact.Packed{reading.Fact(now)})
		}
		detector.Advance(now)
		told = append(told, detector.Updates()...)
		if minute == 30 {
			stored, err := detector.MarshalBinary()
			if err != nil {
				t.Fatal(err)
			}
			detector = detect.New("test", detect.DefaultRules())
			if err := detector.UnmarshalBinary(stored); err != nil {
				t.Fatal(err)
			}
		}
	}
	if len(told) != 2 || told[1].Transition != finding.Ended || told[1].Finding.Summary != told[0].Finding.Summary ||
		told[1].Finding.ResolvedAt.Format(time.TimeOnly) != "10:10:00" {
		t.Errorf("told = %+v", told)
	}
}

func TestAnApplicationsStatusMayNameNoObject(t *testing.T) {
	digester := detect.NewDigester(detect.DefaultRules())
	for resource, want := range map[string]int{`"kind":"Service","name":"web",`: 1, `"kind":"Service",`: 0, ``: 0} {
		status := digester.ReadApplicationStatus([]byte(`{"metadata":{"namespace":"argocd","name":"shop"},
			"apiVersion":"argoproj.io/v1alpha1","spec":{"syncPolicy":{"automated":{"selfHeal":true}}},
			"status":{"resources":[{`+resource+`"status":"OutOfSync"}],"operationState":{"phase":"Succeeded",
			"operation":{"sync":{"autoHealAttemptsCount":9}},
			"syncResult":{"resources":[{`+resource+`"status":"Synced"}]}}}}`), "")
		if len(status.Undone) != want {
			t.Errorf("{%s} gave the heals %+v", resource, status.Undone)
		}
	}
}
