package detect

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/util/jsonpath"
)

// driftFields are the fields of a webhook that a rule may target.
var driftFields = []string{
	failurePolicyField, timeoutField, "sideEffects", "matchPolicy", "reinvocationPolicy", "admissionReviewVersions",
	namespaceSelectorField, objectSelectorField, rulesField, "matchConditions", caBundleField, serviceField, "clientConfig.url",
}

// driftRules returns the built-in rules and the configured ones, which replace those of the same name.
func (r *Rules) driftRules() []DriftRule {
	builtIn := slices.DeleteFunc(slices.Clone(knowledge().DriftRules), func(rule DriftRule) bool {
		return slices.ContainsFunc(r.Drift.Rules, func(own DriftRule) bool { return own.Name == rule.Name })
	})
	return append(builtIn, r.Drift.Rules...)
}

// DriftSources returns the resources whose bodies the drift rules need, the built-in rules included.
func (r *Rules) DriftSources() []DriftSource {
	var sources []DriftSource
	for _, rule := range r.driftRules() {
		if !rule.isLiteral() {
			sources = append(sources, rule.Source)
		}
	}
	return sources
}

func (r *DriftRule) isLiteral() bool { return r.Source == DriftSource{} }

func (r *DriftRule) targets(object Object) bool {
	return r.Target.Name == object.Name && (r.Target.Kind == "" || r.Target.Kind == object.Kind)
}

// literal is the rule's Value: a word, or JSON for a number, a list or an object.
func (r *DriftRule) literal() string {
	if gjson.Valid(r.Value) {
		return canonical(gjson.Parse(r.Value), keepOrder, 0)
	}
	return quoteJSON(r.Value)
}

func (r *DriftRule) validate(require func(ok bool, key, want string)) {
	require(r.Name != "", "name", "set")
	require(r.Target.Name != "", "target.name", "the name of a webhook configuration")
	require(slices.Contains([]string{"", mutatingKind, validatingKind}, r.Target.Kind), "target.kind", mutatingKind+" or "+validatingKind)
	require(slices.Contains(driftFields, r.Target.Field), "target.field", "one of "+strings.Join(driftFields, ", "))
	require(r.isLiteral() != (r.Value == ""), "value", "set, or else source, but not both")
	if r.isLiteral() {
		require(r.Target.Field != failurePolicyField || slices.Contains([]string{"", "Fail", "Ignore"}, r.Value), "value", "Fail or Ignore")
		return
	}
	s := &r.Source
	isName := func(name string) bool { return len(validation.IsDNS1123Subdomain(name)) == 0 }
	require(s.Kind != "", "source.kind", "the resource's kind, such as Cluster")
	require(isName(s.Resource), "source.resource", "the resource's plural in lower case, such as clusters")
	require(s.APIGroup == "" || isName(s.APIGroup), "source.apiGroup", "an API group with no version, such as example.com")
	require(s.APIGroup != "" || s.Resource != "secrets" && s.Kind != "Secret", "source.resource", "something other than Secrets, since the value is shown in alerts")
	_, err := s.parsePath()
	require(s.Path != "" && err == nil, "source.path", "a JSONPath such as .spec.failurePolicy")
}

// needle is the rarest string that every event about the source must hold.
func (s *DriftSource) needle() string {
	if s.Name != "" && len(validation.IsDNS1123Subdomain(s.Name)) == 0 {
		return s.Name
	}
	if strings.Contains(s.APIGroup, ".") && !strings.HasSuffix(s.APIGroup, ".k8s.io") {
		return s.APIGroup
	}
	return s.Resource
}

func (s *DriftSource) names(namespace, name string) bool {
	return cmp.Or(s.Namespace, namespace) == namespace && cmp.Or(s.Name, name) == name
}

func (s *DriftSource) parsePath() (*jsonpath.JSONPath, error) {
	path := jsonpath.New(s.Path).AllowMissingKeys(true)
	expression := strings.TrimSuffix(strings.TrimPrefix(s.Path, "{"), "}")
	return path, path.Parse("{." + strings.TrimPrefix(strings.TrimPrefix(expression, "$"), ".") + "}")
}

// read returns the declared value as canonical JSON, which is empty where nothing is declared.
func (s *DriftSource) read(object gjson.Result) string {
	path, err := s.parsePath()
	if err != nil {
		return ""
	}
	results, err := path.FindResults(object.Value())
	if err != nil || len(results) == 0 || len(results[0]) == 0 {
		return ""
	}
	encoded, err := json.Marshal(results[0][0].Interface())
	if err != nil || string(encoded) == `""` {
		return ""
	}
	return canonical(gjson.ParseBytes(encoded), keepOrder, 0)
}

// declaration is the value that one resource declares under one rule.
type declaration struct {
	Key declarationKey `json:"key"`
	// Known is unset after a write whose body was not logged. Value is empty where nothing is declared.
	Known bool     `json:"known"`
	Value string   `json:"value,omitempty"`
	Cause evidence `json:"cause"`
	Who   *actor   `json:"who,omitempty"`
}

type declarationKey struct {
	Rule string `json:"rule"`
	// Source is the resource's kind and name, as a finding shows them.
	Source string `json:"source"`
}

func (r *DriftRule) key(namespace, name string) declarationKey {
	if namespace != "" {
		name = namespace + "/" + name
	}
	return declarationKey{Rule: r.Name, Source: intern(fmt.Sprintf("%s %s", r.Source.Kind, name))}
}

func (r *request) addDeclarations() {
	ref := r.ObjectRef
	if r.code() >= 300 || ref.Subresource != "" {
		return
	}
	for i := range r.digester.driftRules {
		rule := &r.digester.driftRules[i]
		if rule.isLiteral() || rule.Source.Resource != ref.Resource || rule.Source.APIGroup != ref.APIGroup {
			continue
		}
		body := parseBody(r.ResponseObject)
		if !body.IsObject() && r.Verb != verbPatch {
			body = parseBody(r.RequestObject)
		}
		name := cmp.Or(ref.Name, body.Get("metadata.name").Str)
		if name == "" || !rule.Source.names(ref.Namespace, name) {
			continue
		}
		fact := r.add("declares " + rule.Name)
		declared := &declaration{Key: rule.key(ref.Namespace, name), Known: body.IsObject() || r.Verb == verbDelete, Cause: fact.evidence(), Who: fact.who}
		if declared.Known && r.Verb != verbDelete {
			declared.Value = rule.Source.read(body)
		}
		fact.declaration = declared
	}
}
