package admission

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tussle/tussle/detect/object"
)

// Rewrite is a field of a manifest that something in the cluster will change.
type Rewrite struct {
	Field object.FieldID
	// Cause names the kind of rewrite for the advice.
	Cause string
	// By will write To.
	By, To string
	// Rival is who will write the field back. It is empty for whatever applies the manifest.
	Rival string
	// Cure is the change to the manifest that leaves nothing to rewrite, if one is known.
	Cure Change `json:"-"`
}

// OptsOut reports whether the cure keeps the platform away from the whole configuration.
func (r Rewrite) OptsOut() bool {
	return r.Cure.Field == object.MetadataField(object.Labels, gardenerOptOut)
}

// The causes of rewrites that are no platform's.
const (
	Injected      = "injected"
	InjectedTwice = "injected-twice"
	SelfManaged   = "self-managed"
)

// injectors lists the annotations that ask for a caBundle. One that is a switch must be "true".
var injectors = []struct {
	annotation, by string
	isSwitch       bool
}{
	{"cert-manager.io/inject-ca-from", "cert-manager's cainjector", false},
	{"cert-manager.io/inject-ca-from-secret", "cert-manager's cainjector", false},
	{"cert-manager.io/inject-apiserver-ca", "cert-manager's cainjector", true},
	{"service.beta.openshift.io/inject-cabundle", "OpenShift's service CA operator", true},
}

// controllers lists the fields that products write into their own webhooks, known by the ends of their names.
var controllers = []struct {
	suffix, by, field, to string
	// when tells the declared values that the product will not leave alone.
	when func(gjson.Result) bool
}{
	{"validation.istio.io", "istiod", object.FailurePolicy, "Fail", isIgnore},
	{".istio.io", "istiod", object.CABundle, "its own CA", isDeclared},
	{".knative.dev", "Knative's webhook", object.CABundle, "its own CA", isDeclared},
	{".knative.dev", "Knative's webhook", object.Rules, "rules for the kinds that it serves", isDeclared},
	{".tekton.dev", "Tekton's webhook", object.CABundle, "its own CA", isDeclared},
	{".tekton.dev", "Tekton's webhook", object.Rules, "rules for the kinds that it serves", isDeclared},
	// These can be given a certificate, and then leave its CA alone.
	{".gatekeeper.sh", "Gatekeeper", object.CABundle, "its own CA", isPlaceholder},
	{"vault.hashicorp.com", "the Vault injector", object.CABundle, "its own CA", isPlaceholder},
	{".metallb.io", "MetalLB's controller", object.CABundle, "its own CA", isPlaceholder},
}

func isDeclared(value gjson.Result) bool { return value.Type != gjson.Null }
func isIgnore(value gjson.Result) bool   { return value.Str == "Ignore" }

// isPlaceholder knows the empty bundle, and the single newline that older CRD tools wrote.
func isPlaceholder(value gjson.Result) bool { return value.Raw == `""` || value.Str == "Cg==" }

// Injections returns the annotations with which an object asks for a caBundle.
func Injections(state *object.State) (annotations []string) {
	for _, injector := range injectors {
		value := state.Section(object.Annotations).Get(injector.annotation)
		if value.IsSet() && value.Parsed().String() != "" && (!injector.isSwitch || value.Parsed().Bool()) {
			annotations = append(annotations, injector.annotation)
		}
	}
	return annotations
}

// Rewrites returns what injectors and known controllers will change in a configuration's manifest.
func Rewrites(manifest gjson.Result, state *object.State) []Rewrite {
	var asked []Rewrite
	for _, injector := range injectors {
		if slices.Contains(Injections(state), injector.annotation) {
			asked = append(asked, Rewrite{Cause: Injected, By: injector.by, To: "the CA for " + injector.annotation})
		}
	}
	var found []Rewrite
	if len(asked) > 1 {
		for _, webhook := range state.Webhooks {
			field := object.FieldID{Webhook: webhook.Name, Name: object.CABundle}
			found = append(found, Rewrite{field, InjectedTwice, asked[0].By, asked[0].To, asked[1].To, Change{}})
		}
	}
	for _, webhook := range declaredPart(manifest).Get("webhooks").Array() {
		name := webhook.Get("name").Str
		if len(asked) > 0 && isDeclared(webhook.Get(object.CABundle)) {
			injected := asked[0]
			injected.Field = object.FieldID{Webhook: name, Name: object.CABundle}
			injected.Cure = Change{Field: injected.Field}
			found = append(found, injected)
		}
		for _, c := range controllers {
			field := object.FieldID{Webhook: name, Name: c.field}
			known := func(r Rewrite) bool { return r.Field == field }
			if strings.HasSuffix(name, c.suffix) && c.when(webhook.Get(c.field)) && !slices.ContainsFunc(found, known) {
				cure := Change{Field: field}
				if c.field == object.FailurePolicy {
					cure.To = object.Quote(c.to)
				}
				found = append(found, Rewrite{Field: field, Cause: SelfManaged, By: c.by, To: c.to, Cure: cure})
			}
		}
	}
	return found
}

// declaredPart returns what the deployer applies. An object from a cluster also holds what others
// have written since, so there only kubectl's record of the manifest tells.
func declaredPart(manifest gjson.Result) gjson.Result {
	metadata := manifest.Get("metadata")
	if metadata.Get("uid").Str+metadata.Get("resourceVersion").Str+metadata.Get("creationTimestamp").Str == "" {
		return manifest
	}
	return gjson.Parse(metadata.Get("annotations." + gjson.Escape("kubectl.kubernetes.io/last-applied-configuration")).Str)
}
