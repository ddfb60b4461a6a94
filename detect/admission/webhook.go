// Package admission knows what webhooks mean: their defaults, which requests they intercept, and
// which of those a cluster cannot do without.
package admission

import (
	"cmp"
	"crypto/x509"
	"encoding/json"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/object"
)

// The namespaces that the cluster itself lives on.
const (
	SystemNamespace    = "kube-system"
	NodeLeaseNamespace = "kube-node-lease"
)

// NameLabel is the one label that every namespace is known to have.
const NameLabel = "kubernetes.io/metadata.name"

// Namespaces has the labels of the namespaces that were seen.
type Namespaces map[string]labels.Set

// Webhook is a webhook with its rules and selectors decoded.
type Webhook struct {
	*object.Part
	Rules                             []admissionv1.RuleWithOperations
	NamespaceSelector, ObjectSelector metav1.LabelSelector
	Conditions                        []admissionv1.MatchCondition
	// Readable is unset where the rules or the selectors are not what the API allows.
	Readable bool
}

// Parse decodes a webhook.
func Parse(part *object.Part) *Webhook {
	w := &Webhook{Part: part}
	w.Readable = decode(part.Get(object.Rules), &w.Rules) &&
		decode(part.Get(object.NamespaceSelector), &w.NamespaceSelector) &&
		decode(part.Get(object.ObjectSelector), &w.ObjectSelector) &&
		decode(part.Get(object.MatchConditions), &w.Conditions)
	return w
}

func decode[T any](value object.Value, into *T) bool {
	return !value.IsSet() || json.Unmarshal([]byte(value.JSON()), into) == nil
}

// BackendNamespace returns the namespace of a webhook's Service, if it has one.
func BackendNamespace(webhook *object.Part) string {
	return webhook.Get(object.Service).Parsed().Get("namespace").Str
}

// FailsOpen reports whether a request goes on when its call fails.
func (w *Webhook) FailsOpen() bool {
	return w.Get(object.FailurePolicy).String() == string(admissionv1.Ignore)
}

// IsOff reports whether the webhook is never called: it has no rules, or a condition that is plainly false.
func (w *Webhook) IsOff() bool {
	return w.Readable && len(w.Rules) == 0 || w.Get(object.MatchConditions).Parsed().Get(`#(expression=="false")`).Exists()
}

// IsOptIn reports whether objects need a label to be intercepted.
func (w *Webhook) IsOptIn() bool { return !selectorOf(&w.ObjectSelector).Matches(labels.Set{}) }

// Request is a kind of request.
type Request struct {
	// Resource may have a subresource after a slash. Namespace is empty for a cluster-scoped one.
	Group, Resource, Namespace string
	Operations                 []admissionv1.OperationType
	// Version is v1 if it is empty.
	Version string
}

// Covers reports whether one of the webhook's rules matches the request.
func (w *Webhook) Covers(r Request) bool { return slices.ContainsFunc(w.Rules, r.matches) }

// MayReject reports whether the webhook fails closed, and its rules and namespaceSelector may select a class.
func (w *Webhook) MayReject(class fact.Class, known Namespaces) bool {
	selected, certain := w.Selects(class.Namespace, known)
	return !w.FailsOpen() && !w.IsOff() && (selected || !certain) && w.Covers(requestOf(class))
}

func requestOf(class fact.Class) Request {
	operations := []admissionv1.OperationType{admissionv1.OperationType(class.Operation)}
	return Request{Group: class.Group, Resource: class.Resource, Namespace: class.Namespace, Operations: operations}
}

// SurelyIntercepts reports whether every request of a class is sent to the webhook, whatever object it is about.
func (w *Webhook) SurelyIntercepts(class fact.Class, known Namespaces) bool {
	selected, certain := w.Selects(class.Namespace, known)
	// For a Namespace itself, the namespaceSelector reads the object.
	depends := w.Get(object.ObjectSelector).IsSet() || w.Get(object.MatchConditions).IsSet() ||
		class.Resource == "namespaces" && w.Get(object.NamespaceSelector).IsSet()
	return selected && certain && !depends && w.Covers(requestOf(class))
}

// matches follows the apiserver's matcher, against which it is tested.
func (r Request) matches(rule admissionv1.RuleWithOperations) bool {
	covers := func(patterns []string, name string) bool {
		return slices.Contains(patterns, "*") || slices.Contains(patterns, name)
	}
	scope := admissionv1.NamespacedScope
	if r.Namespace == "" {
		scope = admissionv1.ClusterScope
	}
	name, sub, _ := strings.Cut(r.Resource, "/")
	return (rule.Scope == nil || *rule.Scope == admissionv1.AllScopes || *rule.Scope == scope) &&
		covers(rule.APIGroups, r.Group) && covers(rule.APIVersions, cmp.Or(r.Version, "v1")) &&
		slices.ContainsFunc(rule.Operations, func(operation admissionv1.OperationType) bool {
			return operation == admissionv1.OperationAll || slices.Contains(r.Operations, operation)
		}) &&
		slices.ContainsFunc(rule.Resources, func(pattern string) bool {
			wantName, wantSub, _ := strings.Cut(pattern, "/")
			return (wantName == "*" || wantName == name) && (wantSub == "*" || wantSub == sub)
		})
}

// Selects reports whether the webhook may select a namespace, and whether that is certain.
// No selector exempts a cluster-scoped resource.
func (w *Webhook) Selects(namespace string, known Namespaces) (selected, certain bool) {
	if namespace == "" {
		return true, true
	}
	selector, err := metav1.LabelSelectorAsSelector(&w.NamespaceSelector)
	if err != nil {
		return true, false
	}
	has, seen := known[namespace]
	has = labels.Merge(has, labels.Set{NameLabel: namespace})
	requirements, _ := selector.Requirements()
	certain = true
	for _, requirement := range requirements {
		if !seen && requirement.Key() != NameLabel {
			certain = false
		} else if !requirement.Matches(has) {
			return false, true
		}
	}
	return true, certain
}

// LastCA returns the certificate in a webhook's caBundle that expires last, or nil.
func LastCA(webhook *object.Part) *x509.Certificate {
	certificates := object.Certificates(webhook.Get(object.CABundle).Parsed())
	if len(certificates) == 0 {
		return nil
	}
	return slices.MaxFunc(certificates, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
}

// IsRenewedWeekly reports whether a CA is always near its end. Knative's library issues them for one week.
func IsRenewedWeekly(ca *x509.Certificate) bool {
	return slices.Contains(ca.Subject.Organization, "knative.dev")
}
