package admission

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tussle/tussle/internal/words"
)

// Criteria is what decides whether a webhook, an admission policy or its binding takes a request.
type Criteria struct {
	admissionv1.MatchResources
	Conditions []admissionv1.MatchCondition
	FailsOpen  bool
}

// CriteriaOf returns those of a webhook as the apiserver stores it.
func CriteriaOf(w *admissionv1.MutatingWebhook) Criteria {
	c := Criteria{Conditions: w.MatchConditions}
	c.FailsOpen = w.FailurePolicy != nil && *w.FailurePolicy == admissionv1.Ignore
	c.NamespaceSelector = w.NamespaceSelector
	c.ObjectSelector = w.ObjectSelector
	c.MatchPolicy = w.MatchPolicy
	for _, rule := range w.Rules {
		c.ResourceRules = append(c.ResourceRules, admissionv1.NamedRuleWithOperations{RuleWithOperations: rule})
	}
	return c
}

// Judge says whether the attempt is taken, and by which clause.
func (c Criteria) Judge(a *Attempt) Verdict {
	if a.Resource.Group == admissionv1.GroupName {
		return Verdict{LeftOut, "webhook configurations and admission policies are exempt from admission"}
	}
	if _, excluded := c.match(c.ExcludeResourceRules, a); excluded {
		return Verdict{LeftOut, "its excludeResourceRules cover it"}
	}
	matched, covered := c.match(c.ResourceRules, a)
	if !covered {
		return Verdict{LeftOut, c.explainRules(a)}
	}
	rules := Verdict{Called, "its rules cover " + a.Class()}
	if matched != a.Resource {
		rules.Reason += " as " + matched.GroupVersion().String() + ", by matchPolicy: Equivalent"
	}
	verdict := Combine(rules, c.judgeNamespace(a), c.judgeObject(a))
	if verdict.Outcome == LeftOut || len(c.Conditions) == 0 {
		return verdict
	}
	conditions := new(evaluator).judge(c.Conditions, c.FailsOpen, a, matched)
	conditions.Reason = cmp.Or(conditions.Reason, "its matchConditions hold")
	return Combine(verdict, conditions)
}

// Combine returns the verdict of clauses that must all hold.
func Combine(clauses ...Verdict) Verdict {
	for _, outcome := range []Outcome{LeftOut, Unknown, Failed} {
		if at := slices.IndexFunc(clauses, func(v Verdict) bool { return v.Outcome == outcome }); at >= 0 {
			return clauses[at]
		}
	}
	var reasons []string
	for _, clause := range clauses {
		if clause.Reason != "" {
			reasons = append(reasons, clause.Reason)
		}
	}
	return Verdict{Called, strings.Join(reasons, "; ")}
}

// Class writes "CREATE of deployments.apps".
func (a *Attempt) Class() string {
	return fmt.Sprintf("%s of %s", a.Operation, a.Resource.GroupResource())
}

// match returns the version of the resource that the first fitting rule asks for. The request's own comes first.
func (c Criteria) match(rules []admissionv1.NamedRuleWithOperations, a *Attempt) (schema.GroupVersionResource, bool) {
	tries := [][]schema.GroupVersionResource{{a.Resource}}
	if c.MatchPolicy == nil || *c.MatchPolicy == admissionv1.Equivalent {
		tries = append(tries, a.Equivalents)
	}
	for _, versions := range tries {
		for _, rule := range rules {
			isNamed := len(rule.ResourceNames) == 0 || slices.Contains(rule.ResourceNames, a.Name)
			for _, version := range versions {
				if isNamed && a.as(version).matches(rule.RuleWithOperations) {
					return version, true
				}
			}
		}
	}
	return a.Resource, false
}

// explainRules names the part of a rule that alone keeps it from matching, if there is one.
func (c Criteria) explainRules(a *Attempt) string {
	if len(c.ResourceRules) == 0 {
		return "it has no rules"
	}
	for _, rule := range c.ResourceRules {
		fitsWith := func(widen func(*admissionv1.NamedRuleWithOperations)) bool {
			wider := rule
			widen(&wider)
			_, fits := c.match([]admissionv1.NamedRuleWithOperations{wider}, a)
			return fits
		}
		lead := "its rules cover " + a.Resource.GroupResource().String() + " only "
		switch {
		case fitsWith(func(r *admissionv1.NamedRuleWithOperations) { r.Operations = anyOperation }):
			return lead + "for " + words.List(strings.Fields(strings.Trim(fmt.Sprint(rule.Operations), "[]")), 4) +
				c.explainCreation(a)
		case fitsWith(func(r *admissionv1.NamedRuleWithOperations) { r.Scope = nil }):
			return lead + "with scope: " + string(*rule.Scope)
		case fitsWith(func(r *admissionv1.NamedRuleWithOperations) { r.APIVersions = []string{"*"} }):
			return lead + "in apiVersions " + words.List(rule.APIVersions, 4) + ", and this is " + a.Resource.Version
		case fitsWith(func(r *admissionv1.NamedRuleWithOperations) { r.ResourceNames = nil }):
			return lead + "for the resourceNames " + words.List(rule.ResourceNames, 4)
		}
	}
	return "its rules do not cover " + a.Class()
}

var anyOperation = []admissionv1.OperationType{admissionv1.OperationAll}

// AnyRequest is the rule that matches all.
var AnyRequest = admissionv1.NamedRuleWithOperations{RuleWithOperations: admissionv1.RuleWithOperations{
	Operations: anyOperation,
	Rule:       admissionv1.Rule{APIGroups: []string{"*"}, APIVersions: []string{"*"}, Resources: []string{"*/*"}},
}}

// explainCreation answers why an object that exists was not mutated when it was made.
func (c Criteria) explainCreation(a *Attempt) string {
	creation := *a
	creation.Operation = admissionv1.Create
	creation.OldObject = nil
	if _, covered := c.match(c.ResourceRules, &creation); !covered || a.Operation != admissionv1.Update {
		return ""
	}
	switch verdict := c.Judge(&creation); verdict.Outcome {
	case Called:
		return "; it would be called for a CREATE"
	case LeftOut:
		return "; a CREATE is left out too, since " + verdict.Reason
	default:
		return "; for a CREATE, " + verdict.Reason
	}
}

func (c Criteria) judgeNamespace(a *Attempt) Verdict {
	declared := cmp.Or(c.NamespaceSelector, &metav1.LabelSelector{})
	selects := selectorOf(declared)
	has, name := a.NamespaceLabels, a.Namespace
	switch {
	case selects.Empty():
		return Verdict{Outcome: Called}
	case a.isNamespace():
		has, name = cmp.Or(a.Object, a.OldObject).GetLabels(), a.Name
	case a.Namespace == "":
		return Verdict{Called, "its namespaceSelector does not apply, since a " + a.Kind.Kind + " is cluster-scoped"}
	case has == nil:
		has = labels.Set{NameLabel: name}
		if selected, certain := (&Webhook{NamespaceSelector: *declared}).Selects(name, nil); selected && !certain {
			return Verdict{Unknown, "its namespaceSelector depends on the labels of " + name + ", which are unknown"}
		}
		selects = selects.only(NameLabel)
	}
	if unmet := selects.unmet(has, "the namespace "+name); unmet != "" {
		return Verdict{LeftOut, "its namespaceSelector " + unmet}
	}
	return Verdict{Called, "its namespaceSelector selects " + name}
}

// judgeObject takes an update if the object is selected before it or after.
func (c Criteria) judgeObject(a *Attempt) Verdict {
	selects := selectorOf(cmp.Or(c.ObjectSelector, &metav1.LabelSelector{}))
	if selects.Empty() {
		return Verdict{Outcome: Called}
	}
	unmet := selects.unmet(cmp.Or(a.Object, a.OldObject).GetLabels(), "the object")
	switch {
	case unmet == "":
		return Verdict{Called, "its objectSelector selects the object"}
	case a.OldObject != nil && selects.Matches(labels.Set(a.OldObject.GetLabels())):
		return Verdict{Called, "its objectSelector selects the object as it was before"}
	}
	return Verdict{LeftOut, "its objectSelector " + unmet}
}
