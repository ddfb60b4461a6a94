package kubectl

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/tussle/tussle/ingest"
)

func asJSON(version int) string {
	return fmt.Sprintf(`{"apiVersion":"v1","kind":"Secret","metadata":{"resourceVersion":"%d"},"type":"Opaque"}`, version)
}

func indented(version int) string { return gjson.Get(asJSON(version), "@pretty").Raw }

func asYAML(version int) string {
	return fmt.Sprintf("apiVersion: v1\nkind: Secret\nmetadata:\n  resourceVersion: \"%d\"\ntype: Opaque\n", version)
}

func nested(lead, yaml string) string {
	return lead + strings.ReplaceAll(strings.TrimSpace(yaml), "\n", "\n  ") + "\n"
}

// read returns the objects and the problems, in order.
func read(text string) (found []string) {
	var tally ingest.Tally
	takeProblems := func() {
		for _, p := range tally.Problems {
			found = append(found, fmt.Sprintf("line %d: %.9s", p.Position.Line, p.Reason))
		}
		tally.Problems = nil
	}
	Read(strings.NewReader(text), "dump", &tally, func(object ingest.Object) error {
		takeProblems()
		fields := gjson.GetManyBytes(object.JSON, "kind", "metadata.resourceVersion")
		found = append(found, strings.TrimSpace(object.Event+" "+fields[0].Str+fields[1].Str))
		return nil
	})
	takeProblems()
	return found
}

func TestEachWayOfSavingIsRead(t *testing.T) {
	both, events := []string{"Secret1", "Secret2"}, []string{"ADDED Secret1", "DELETED Secret2"}
	yamlEvent := func(event string, version int) string {
		return nested("object:\n  ", asYAML(version)) + "type: " + event + "\n"
	}
	for name, c := range map[string]struct {
		text string
		want []string
	}{
		"indented JSON":  {indented(1) + indented(2), both},
		"one line":       {asJSON(1) + asJSON(2), both},
		"an array":       {"[\n  " + asJSON(1) + ",\n  " + asJSON(2) + "\n]", both},
		"YAML":           {asYAML(1) + "---\n" + asYAML(2), both},
		"appended dumps": {asYAML(1) + asYAML(2), both},
		"dated dumps":    {"Sun Mar  1 09:00:00 UTC 2026\n" + asYAML(1) + "Sun Mar  1 09:00:05 UTC 2026\n" + asYAML(2), both},
		"pasted":         {"```\n$ kubectl get secret -w -o json\n" + indented(1) + indented(2) + "^C\n```\n", both},
		"Windows":        {"\ufeff" + strings.ReplaceAll(asYAML(1)+"---\n"+asYAML(2), "\n", "\r\n"), both},
		"CR alone":       {strings.ReplaceAll(asYAML(1)+"---\n"+asYAML(2), "\n", "\r"), both},
		"a List": {"apiVersion: v1\nitems:\n" + nested("- ", asYAML(1)) + nested("- ", asYAML(2)) +
			"kind: List\n", both},
		"a raw list":  {`{"kind":"PodList","items":[{"metadata":{"resourceVersion":"1"}}]}`, []string{"Pod1"}},
		"YAML events": {yamlEvent("ADDED", 1) + "---\n" + yamlEvent("DELETED", 2), events},
		"JSON events": {
			`{"type":"ADDED","object":` + asJSON(1) + "}\n" + `{"type":"BOOKMARK","object":{}}` + "\n" +
				`{"type":"DELETED","object":` + asJSON(2) + "}\n", events,
		},
		"cut in the middle": {
			asJSON(1) + "\n" + asJSON(9)[:30] + "\n" + asJSON(2), []string{"Secret1", "line 2: cut short", "Secret2"},
		},
		"a cut event": {yamlEvent("ADDED", 1) + "---\n" + yamlEvent("ADDED", 2)[:40],
			[]string{events[0], "line 9: cut short"}},
		"a manifest": {"apiVersion: v1\nkind: Pod\nmetadata: {name: a}\n", []string{"line 1: it has no"}},
	} {
		if !IsOutput([]byte(c.text)) {
			t.Errorf("%s is not recognised", name)
		}
		if diff := cmp.Diff(c.want, read(c.text)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestAuditLogsAreNotTakenForObjects(t *testing.T) {
	for _, text := range []string{
		`{"kind":"Event","apiVersion":"audit.k8s.io/v1","level":"Metadata"}`,
		`{"kind":"Event","auditID":"a"}`,
		`{"type":"k8s_cluster","protoPayload":{}}`,
		"time,message\n1,kind: a\n",
	} {
		if IsOutput([]byte(text)) {
			t.Errorf("%s is taken for objects", text)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(indented(1) + asYAML(2))
	f.Add(`{"kind":"List","items":[{},1]}`)
	f.Fuzz(func(t *testing.T, text string) {
		found := read(text + "\n" + asJSON(7) + "\n")
		if len(found) == 0 || found[len(found)-1] != "Secret7" {
			t.Errorf("the object after the text was lost: %q", found)
		}
	})
}
