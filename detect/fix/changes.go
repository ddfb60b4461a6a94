package fix

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
)

// PatchStep is one operation of a JSON patch.
type PatchStep struct {
	Op    string          `json:"op"`
	Path  string          `json:"path"`
	Value json.RawMessage `json:"value,omitempty"`
}

// Patch is a JSON patch of one object.
type Patch struct {
	Object finding.Object
	// Where a step of Undo has no value, that is the one now at its path.
	Steps, Undo []PatchStep
}

// scripts first saves the values that the undo needs, and cannot hold itself.
func (c Patch) scripts(k Kubectl) (run, undo, backup string) {
	var saves, files, steps []string
	target := asTarget(c.Object)
	for _, step := range c.Undo {
		text := strings.ReplaceAll(string(toJSON(step)), "'", `'\''`)
		if step.Op != "remove" && len(step.Value) == 0 {
			file := k.backup(c.Object.Name, fmt.Sprintf("-%d.json", len(files)+1))
			member := indexPattern.ReplaceAllString(strings.ReplaceAll(step.Path, "/", "."), "[$1]")
			saves = append(saves, save(target+" -o jsonpath='{"+member+"}'", file))
			files = append(files, file)
			text = strings.TrimSuffix(text, "}") + `,"value":'"$(cat ` + file + `)"'}`
		}
		steps = append(steps, text)
	}
	run = strings.Join(append(saves, patchWith(target, c.Steps)), " && ")
	undo = jsonPatch(target, "'["+strings.Join(steps, ",")+"]'")
	if len(files) > 0 {
		return call + " get " + target + " && " + run, undo + " && rm " + strings.Join(files, " "), files[0]
	}
	return run, undo, ""
}

var indexPattern = regexp.MustCompile(`\.(\d+)`)

func jsonPatch(target, patch string) string {
	return fmt.Sprintf("%s patch %s --type=json -p %s", call, target, patch)
}

func patchWith(target string, steps []PatchStep) string {
	return jsonPatch(target, shellQuote(string(toJSON(steps))))
}

// Create brings an object back from its manifest, and then patches it.
type Create struct {
	Object   finding.Object
	Manifest string
	Then     []PatchStep
}

func (c Create) scripts(Kubectl) (run, undo, backup string) {
	run = fmt.Sprintf("printf %%s %s | %s create -f -", shellQuote(c.Manifest), call)
	if len(c.Then) > 0 {
		run += " && " + patchWith(asTarget(c.Object), c.Then)
	}
	return run, call + " delete " + asTarget(c.Object), ""
}

// Delete removes objects, and keeps a copy.
type Delete struct {
	Objects []finding.Object
	// OnlyWith makes it fail unless these are still all the webhooks of its one object.
	OnlyWith []string
}

func (c Delete) scripts(k Kubectl) (run, undo, backup string) {
	objects, check := asArguments(c.Objects), ""
	if c.OnlyWith != nil {
		objects = asTarget(c.Objects[0])
		check = " -o jsonpath='{.webhooks[*].name}' | grep -Fx " + shellQuote(strings.Join(c.OnlyWith, " "))
	}
	backup = k.backup(c.Objects[0].Name, ".yaml")
	// If they are gone, no empty file may be left to stand in the way.
	run = fmt.Sprintf("%[1]s get %[2]s%[3]s && %[4]s && %[1]s delete %[2]s",
		call, objects, check, save("-o yaml "+objects, backup))
	return run, fmt.Sprintf("%s create -f %[2]s && rm %[2]s", call, backup), backup
}

// StopConversion turns conversion off in every CRD that names a Service.
type StopConversion struct{ Service fact.Address }

// WithoutConversion returns that fix, if the Service is known.
func WithoutConversion(service fact.Address) Fix {
	if !IsName(service.Service) || !IsName(service.Namespace) {
		return Fix{}
	}
	return Fix{StopConversion{service}, "This turns conversion off in every CRD that uses this backend, and saves " +
		"the settings in " + backupFile + ". Objects can then be listed and deleted, but an object that is written in " +
		"another version loses the fields that differ between versions. The undo does not bring those back."}
}

// scripts finds no such CRD when it is run twice, and so leaves its copies alone.
func (c StopConversion) scripts(k Kubectl) (run, undo, backup string) {
	service := c.Service.Service + "." + c.Service.Namespace
	backup = k.backup(service, "")
	find := `{{range .items}}{{$s := .spec.conversion.webhook.clientConfig.service}}` +
		`{{if $s}}{{if eq "` + service + `" (print $s.name "." $s.namespace)}}{{println .metadata.name}}{{end}}{{end}}{{end}}`
	run = fmt.Sprintf(`mkdir -p %[2]s && %[1]s get crd -o go-template='%[3]s' | while read -r c; do %[4]s && `+
		`%[1]s patch crd "$c" --type=merge -p '{"spec":{"conversion":{"strategy":"None","webhook":null}}}'; done`,
		call, backup, find, save(`crd "$c" -o jsonpath='{.spec.conversion}'`, backup+`/"$c"`))
	undo = fmt.Sprintf(`for f in %[2]s/*; do `+
		`%[1]s patch crd "${f##*/}" --type=merge -p "{\"spec\":{\"conversion\":$(cat "$f")}}" && rm "$f"; done`,
		call, backup)
	return run, undo, backup
}

// Describe shows a Service, or the Pods of a selector in its namespace.
type Describe struct {
	Service fact.Address
	Pods    string
}

// Inspect returns what shows why a Service is down, for an outage that no patch would end.
func Inspect(service fact.Address, lacksPods bool, selector string) Fix {
	if !IsName(service.Namespace) || !IsName(service.Service) {
		return Fix{}
	}
	if _, err := labels.Parse(selector); !lacksPods || err != nil {
		selector = ""
	}
	return Fix{Change: Describe{service, selector}}
}

func (c Describe) scripts(Kubectl) (run, undo, backup string) {
	what := "service " + c.Service.Service
	if c.Pods != "" {
		what = "pods -l " + shellQuote(c.Pods)
	}
	return fmt.Sprintf("%s -n %s describe %s", call, c.Service.Namespace, what), "", ""
}

func asTarget(ref finding.Object) string { return strings.ToLower(ref.Kind) + " " + ref.Name }

func asArguments(refs []finding.Object) string {
	var names []string
	for _, ref := range refs {
		names = append(names, strings.ToLower(ref.Kind)+"/"+ref.Name)
	}
	return strings.Join(names, " ")
}
