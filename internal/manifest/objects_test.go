package manifest_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"

	"github.com/tussle/tussle/detect"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/internal/manifest"
	"github.com/tussle/tussle/internal/pipeline"
)

func hwameiStor(t testing.TB) string {
	text, err := os.ReadFile("../../testdata/manifests/hwameistor.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestManifestsAsPeopleSaveThem(t *testing.T) {
	crlf := strings.ReplaceAll(hwameiStor(t), "\n", "\r\n")
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	for name, text := range map[string]string{"BOM": "\ufeff" + hwameiStor(t), "CRLF": crlf, "UTF-16": wide,
		"pasted":          "```yaml\n$ kubectl get -o yaml\n" + hwameiStor(t) + "```\n",
		"CR alone":        strings.ReplaceAll(hwameiStor(t), "\n", "\r"),
		"empty documents": "---\n\n---\n" + hwameiStor(t) + "---\n"} {
		rules := detect.DefaultRules()
		objects, err := manifest.ReadObjects([]string{"-"}, strings.NewReader(text), rules)
		if findings := pipeline.Check("c", rules, objects, time.Now()).Findings; err != nil || len(findings) != 1 ||
			findings[0].Kind != finding.Drift {
			t.Errorf("%s: %v, %v", name, findings, err)
		}
	}
}

func TestADocumentThatCannotBeUsedIsNamed(t *testing.T) {
	const cluster = "apiVersion: hwameistor.io/v1alpha1\nkind: Cluster\n"
	const named, deployment = "metadata:\n  name: a\n", "apiVersion: apps/v1\nkind: Deployment\n"
	for text, want := range map[string]string{
		cluster + "metadata:\nname: a\nspec:\nadmissionController:\nfailurePolicy: Fail": ":1: Cluster: metadata.name",
		cluster + named + "spec:\nadmissionController:\n  failurePolicy: Fail":           "is not under spec;",
		cluster + named + "spec:\n  admissionController:\n  failurePolicy: Fail":         "failurePolicy is not under",
		cluster + named + "sepc: {}":                               `unknown field "sepc"`,
		cluster + "spec: {}":                                       "metadata.name is not set",
		"kind: Cluster\n" + named:                                  `apiVersion is ""`,
		"apiVersion: hwameistor.io\nkind: Cluster\n" + named:       "write GROUP/VERSION",
		"apiVersion: hwameistor.io/v1\nkind: Cluster.\n" + named:   "one word",
		"kind: Namespace\n" + named + "  labels:\n  a: b":          `metadata has an unknown field "a"`,
		"kind: Namespace\n" + named + "labels: {a: b}":             `unknown field "labels"`,
		"kind: Service\n" + named + "spec:\n  selector:\n  a: b":   "spec.selector holds no labels",
		deployment + named + "spec:\n  template:\n  metadata: {}":  "metadata is not under spec.template",
		"apiVersion: v1\nkind: service\n" + named:                  "write Service",
		"apiVersion: v1\nkind: ConfigMap\nmetadata:\nname: a":      "ConfigMap: metadata.name",
		"apiVersion: v1\nkind: list\nitems: []":                    "write List",
		"apiVersion: v1\nkind: List\nitems: {kind: Namespace}":     "no list of items",
		`{"kind":"Namespace","metadata":{"name":"a"}}` + "\n}\n{}": "line 2: invalid character",

		// These are as they should be.
		cluster + named + "spec:\n  admissionController:\n  other: 1":            "",
		"kind: Namespace\n" + named + "  labels:\n":                              "",
		"apiVersion: batch/v1\nkind: Job\nmetadata: {generateName: a-}":          "",
		"apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\na: b": "",
		"apiVersion: v1\nkind: List\nitems:\n---\nkind: Namespace\n" + named:     "",
	} {
		_, err := manifest.ReadObjects([]string{"-"}, strings.NewReader(text), detect.DefaultRules())
		if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s\ngave %v, want %q", text, err, want)
		}
	}
}

func FuzzReadObjects(f *testing.F) {
	f.Add([]byte(hwameiStor(f)))
	f.Add([]byte(`[{"kind":"MutatingWebhookConfigurationList",` +
		`"items":[{},[],{"metadata":{"name":"a"},"webhooks":[{"name":"b"}]}]}]`))
	f.Fuzz(func(t *testing.T, text []byte) {
		rules := detect.DefaultRules()
		objects, _ := manifest.ReadObjects([]string{"-"}, bytes.NewReader(text), rules)
		for _, finding := range pipeline.Check("c", rules, objects, time.Now()).Findings {
			if finding.Summary == "" || finding.Advice == "" {
				t.Errorf("a finding without words: %+v", finding)
			}
		}
	})
}

func TestEachObjectKeepsItsLine(t *testing.T) {
	const item = `{"metadata": {"name": "a"}}`
	for text, want := range map[string]string{
		"# top\nkind: A\n---\nkind: BList\nitems:\n- metadata: {}\n\n- kind: C\n":                     "A:2 B:6 C:8",
		"kind: A\r---\rkind: B\r\n---\r\nkind: C\r":                                                   "A:1 B:3 C:5",
		"kind: A\n---\nkind: [\n---\nkind: B\n":                                                       "A:1 B:5",
		`{"kind": "A"}` + "\n\n" + `{"kind": "BList", "items": [` + "\n" + item + ",\n" + item + "]}": "A:1 B:4 B:5",
		"[\n" + `{"kind": "A"},` + "\n" + `{"kind": "BList", "items": [` + "\n" + item + "]}]":        "A:2 B:4",
	} {
		var got []string
		_ = manifest.Read([]string{"-"}, strings.NewReader(text), func(m manifest.Object) error {
			got = append(got, fmt.Sprintf("%s:%d", gjson.GetBytes(m.JSON, "kind").Str, m.Line))
			return nil
		})
		if strings.Join(got, " ") != want {
			t.Errorf("%s gave %v, want %s", text, got, want)
		}
	}
}

func TestALinkToADirectoryIsReadAsOne(t *testing.T) {
	directory, link := t.TempDir(), filepath.Join(t.TempDir(), "current")
	if err := os.WriteFile(filepath.Join(directory, "a.yaml"), []byte("kind: A\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(directory, link); err != nil {
		t.Skip(err)
	}
	var got []string
	err := manifest.Read([]string{link}, nil, func(m manifest.Object) error {
		got = append(got, m.File)
		return nil
	})
	if err != nil || !slices.Equal(got, []string{filepath.Join(link, "a.yaml")}) {
		t.Errorf("read %v, %v", got, err)
	}
}
