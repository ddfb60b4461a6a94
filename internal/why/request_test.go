package why

import (
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/tussle/tussle/ingest/kube"
)

func TestOnlyAnObjectThatExistsCanBeUpdatedOrDeleted(t *testing.T) {
	for operation, want := range map[admissionv1.OperationType]string{
		admissionv1.Update: "there is no pods/web in shop to update",
		admissionv1.Delete: "there is no pods/web in shop to delete",
	} {
		tracing := tracer{Options: Options{Operation: operation}}
		r := &request{target: kube.Target{Resource: pods, Namespace: "shop", Name: "web"}}
		if err := tracing.finish(r, nil, nil); err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
