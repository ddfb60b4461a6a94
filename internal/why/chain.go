package why

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tussle/tussle/detect/admission"
	"github.com/tussle/tussle/ingest/kube"
)

// link is a webhook, or a policy with one of its bindings.
type link struct {
	Step
	criteria admission.Criteria
	// binding is set for a policy that has one.
	binding *binding
}

// policy and binding have what the mutating and the validating ones share.
type (
	policy struct {
		metav1.PartialObjectMetadata
		Spec struct {
			MatchConstraints admissionv1.MatchResources
			MatchConditions  []admissionv1.MatchCondition
			FailurePolicy    admissionv1.FailurePolicyType
		}
	}
	binding struct {
		metav1.PartialObjectMetadata
		Spec struct {
			PolicyName        string
			MatchResources    admissionv1.MatchResources
			ValidationActions []string
		}
	}
)

// readChain returns the links in the apiserver's order: each phase has its policies first.
func (q *Inquiry) readChain(ctx context.Context, catalog *kube.Catalog) (chain []link) {
	for _, phase := range []string{"Mutating", "Validating"} {
		chain = append(chain, q.readPolicies(ctx, catalog, phase+"AdmissionPolicy")...)
		for _, hook := range q.cluster.Hooks {
			if strings.HasPrefix(hook.Holder.Kind, phase) {
				chain = append(chain, link{Step: stepOf(hook), criteria: admission.CriteriaOf(hook.Spec)})
			}
		}
	}
	return chain
}

func (q *Inquiry) readPolicies(ctx context.Context, catalog *kube.Catalog, kind string) (links []link) {
	ofPolicies, err := catalog.Find(kind + "." + kube.AdmissionGroup)
	ofBindings, bindingErr := catalog.Find(kind + "Binding." + kube.AdmissionGroup)
	if err != nil || bindingErr != nil {
		// The cluster is older than this kind of policy.
		return nil
	}
	const unknown = "such admission policies are not listed"
	bindings := list[binding](ctx, q, kube.Target{Resource: ofBindings}, unknown)
	if !bindings.Known {
		return nil
	}
	for _, p := range list[policy](ctx, q, kube.Target{Resource: ofPolicies}, unknown).Items {
		unbound := link{Step: Step{Name: p.Name, Kind: kind}, criteria: admission.Criteria{
			MatchResources: p.Spec.MatchConstraints, Conditions: p.Spec.MatchConditions,
			FailsOpen: p.Spec.FailurePolicy == admissionv1.Ignore,
		}}
		before := len(links)
		for _, b := range bindings.Items {
			if b.Spec.PolicyName == p.Name {
				bound := unbound
				bound.Configuration = b.Name
				bound.binding = &b
				links = append(links, bound)
			}
		}
		if len(links) == before {
			links = append(links, unbound)
		}
	}
	return links
}

func (l *link) mutates() bool { return strings.HasPrefix(l.Kind, "Mutating") }

// judge also reports whether the object's labels or content had a say.
func (l *link) judge(a *admission.Attempt) (step Step, readsObject bool) {
	verdict := l.criteria.Judge(a)
	if l.hook == nil {
		verdict = admission.Combine(verdict, l.judgeBinding(a))
	}
	step = l.Step
	step.Called = verdict.Outcome == admission.Called || verdict.Outcome == admission.Unknown
	step.Unknown = verdict.Outcome == admission.Unknown
	step.Rejects = verdict.Outcome == admission.Failed && (l.binding == nil || l.mutates() || l.binding.denies())
	step.Reason = verdict.Reason
	readsObject = strings.Contains(step.Reason, "its objectSelector") ||
		strings.Contains(step.Reason, "its matchCondition") && l.hasCondition(objectPattern)
	return step, readsObject
}

var objectPattern, bodyPattern = regexp.MustCompile(`\bobject\b`), regexp.MustCompile(`\bobject\.\??(?:spec|type)\b`)

// readsBody reports whether a condition looks where the apiserver fills in defaults.
func (l *link) readsBody() bool { return l.hasCondition(bodyPattern) }

func (l *link) hasCondition(like *regexp.Regexp) bool {
	return slices.ContainsFunc(l.criteria.Conditions, func(c admissionv1.MatchCondition) bool {
		return like.MatchString(c.Expression)
	})
}

func (b *binding) denies() bool {
	return slices.Contains(b.Spec.ValidationActions, string(admissionv1.Deny))
}

func (l *link) judgeBinding(a *admission.Attempt) admission.Verdict {
	if l.binding == nil {
		return admission.Verdict{Outcome: admission.LeftOut, Reason: "no binding puts it into effect"}
	}
	if l.mutates() && a.Operation == admissionv1.Delete {
		return admission.Verdict{Outcome: admission.LeftOut, Reason: "a DELETE has no object to mutate"}
	}
	narrowing := admission.Criteria{MatchResources: l.binding.Spec.MatchResources}
	if len(narrowing.ResourceRules) == 0 {
		// A binding without rules takes whatever its policy does.
		narrowing.ResourceRules = []admissionv1.NamedRuleWithOperations{admission.AnyRequest}
	}
	verdict := narrowing.Judge(a)
	switch actions := l.binding.Spec.ValidationActions; {
	case verdict.Outcome == admission.Unknown:
		verdict.Reason = "its binding may match, but " + verdict.Reason
	case verdict.Outcome != admission.Called:
		verdict.Reason = "its binding does not match, since " + verdict.Reason
	case len(actions) > 0:
		verdict.Reason = fmt.Sprintf("its binding matches the request, with validationActions %v", actions)
	default:
		verdict.Reason = "its binding matches the request"
	}
	return verdict
}
