package fact

import (
	"strings"
	"testing"

	"github.com/tussle/tussle/detect/object"
)

func TestARejectionKeepsNoValue(t *testing.T) {
	pods := object.Plain.For("", "pods")
	for message, want := range map[string]string{
		`Pod "a" is invalid: data[k]: Invalid value: "hun\"ter2": too long`:  "data[k]: Invalid value: (hidden): too long",
		`Pod "a" is invalid: spec: Invalid value: {"env":"hunter2"}: frozen`: "spec: Invalid value",
		`Pod "a" is invalid: spec.pin: Invalid value: 1234567890: too big`:   "spec.pin: Invalid value",
		`Pod "a" is invalid: [a: Invalid value: -1: no, b: Duplicate value: "hunter2"]`: "" +
			"a: Invalid value: -1: no, b: Duplicate value",
		"Pod \"a\" is invalid: spec: Forbidden: may not change\n- hunter2": "spec: Forbidden: may not change",
		`admission webhook "x" denied the request: hunter2 is too short`:   `admission webhook "x" denied the request`,
		`admission webhook "x" denied the request: Pod "a" is invalid: hunter2 is short`: "" +
			`admission webhook "x" denied the request`,
		`pods "a" is forbidden: ValidatingAdmissionPolicy 'x' denied request: it is forbidden: hunter2`: "" +
			`ValidatingAdmissionPolicy 'x' denied request`,
	} {
		if got := rejectionOf(message, pods).Message; got != want {
			t.Errorf("%s\n gave %s\n want %s", message, got, want)
		}
	}
}

func FuzzRejection(f *testing.F) {
	f.Add("spec.a", "detail")
	f.Add("the value ", " is forbidden: ")
	f.Fuzz(func(t *testing.T, field, detail string) {
		if strings.Contains(field+detail, "hunter2") {
			return
		}
		refusal := rejectionOf(`Pod "a" is invalid: `+field+`: Invalid value: "hunter2": `+detail, object.Mutating)
		if strings.Contains(refusal.Message, "hunter2") {
			t.Error(refusal.Message)
		}
		denial := rejectionOf(`admission webhook "x" denied the request: `+field+"hunter2"+detail+"hunter2", object.Mutating)
		if denial.Reason != Denied || strings.Contains(denial.Message, "hunter2") {
			t.Errorf("a denial gave %+v", denial)
		}
	})
}
