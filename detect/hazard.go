package detect

import (
	"encoding/json"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

const (
	systemNamespace    = "kube-system"
	nodeLeaseNamespace = "kube-node-lease"
	// ownNamespace stands for the namespace of the webhook's backend.
	ownNamespace = "(own)"
	// nameLabel is the one label that every namespace is known to have.
	nameLabel = "kubernetes.io/metadata.name"

	// leaseTimeout is the longest timeout, in seconds, that leaves leader election room to retry.
	leaseTimeout = 3
)

// vital is a kind of request that a cluster or a webhook's backend needs in order to recover.
type vital struct {
	group     string
	resources []string
	// namespace is empty for a cluster-scoped resource.
	namespace  string
	operations []admissionv1.OperationType
}

var (
	creating = []admissionv1.OperationType{admissionv1.Create}
	updating = []admissionv1.OperationType{admissionv1.Update}
	writing  = []admissionv1.OperationType{admissionv1.Create, admissionv1.Update}

	leaderElection = vital{"coordination.k8s.io", []string{"leases"}, systemNamespace, updating}
	vitals         = []vital{
		{"", []string{"nodes"}, "", writing},
		{"", []string{"nodes/status"}, "", updating},
		{"", []string{"pods"}, ownNamespace, creating},
		{"coordination.k8s.io", []string{"leases"}, systemNamespace, writing},
		{"coordination.k8s.io", []string{"leases"}, nodeLeaseNamespace, writing},
		{"", []string{"pods", "pods/binding", "serviceaccounts/token"}, systemNamespace, creating},
		{"", []string{"configmaps", "secrets", "serviceaccounts", "services", "endpoints"}, systemNamespace, writing},
		{"discovery.k8s.io", []string{"endpointslices"}, systemNamespace, writing},
		{"apps", []string{"daemonsets", "deployments", "replicasets"}, systemNamespace, writing},
		{"rbac.authorization.k8s.io", []string{"roles", "rolebindings"}, systemNamespace, writing},
		{"rbac.authorization.k8s.io", []string{"clusterroles", "clusterrolebindings"}, "", writing},
		{"authentication.k8s.io", []string{"tokenreviews"}, "", creating},
		{"authorization.k8s.io", []string{"subjectaccessreviews"}, "", creating},
		{"certificates.k8s.io", []string{"certificatesigningrequests"}, "", creating},
		{"certificates.k8s.io", []string{"certificatesigningrequests/approval", "certificatesigningrequests/status"}, "", updating},
	}
)

// hazard is a vital request that a webhook intercepts.
type hazard struct {
	Resource  string `json:"resource"`
	Namespace string `json:"namespace,omitempty"`
	// Own marks Pods in the backend's namespace, and Slow a fail-open webhook that only delays the request.
	Own  bool `json:"own,omitempty"`
	Slow bool `json:"slow,omitempty"`
}

// assessment is what one webhook is sure to intercept, and what keeps the rest from being known.
type assessment struct {
	hazards []hazard
	doubts  []string
	// unlabelled has the namespaces whose unknown labels would decide.
	unlabelled []string
}

func (a assessment) doubtful() bool { return len(a.doubts)+len(a.unlabelled) > 0 }

// namespaceLabels has the labels of the namespaces that were seen.
type namespaceLabels map[string]labels.Set

// backend returns the namespace of a webhook's Service, if it has one.
func (p *part) backend() string { return p.get(serviceField).parsed().Get("namespace").Str }

func assess(webhook *part, namespaces namespaceLabels) assessment {
	var (
		a                                 assessment
		rules                             []admissionv1.RuleWithOperations
		namespaceSelector, objectSelector metav1.LabelSelector
	)
	if !decodeField(webhook, rulesField, &rules) || !decodeField(webhook, namespaceSelectorField, &namespaceSelector) ||
		!decodeField(webhook, objectSelectorField, &objectSelector) {
		return assessment{doubts: []string{"its rules or selectors cannot be read"}}
	}
	// A webhook that objects must opt into leaves the cluster's own objects alone.
	if selector, err := metav1.LabelSelectorAsSelector(&objectSelector); err != nil || !selector.Matches(labels.Set{}) {
		return a
	}
	needs, slow := vitals, webhook.get(failurePolicyField).String() == string(admissionv1.Ignore)
	if slow {
		if webhook.get(timeoutField).parsed().Int() <= leaseTimeout {
			return a
		}
		needs = []vital{leaderElection}
	}
	for _, need := range needs {
		found := hazard{Namespace: need.namespace, Own: need.namespace == ownNamespace, Slow: slow}
		if found.Own {
			if found.Namespace = webhook.backend(); found.Namespace == "" {
				continue
			}
		}
		for _, found.Resource = range need.resources {
			if !slices.ContainsFunc(rules, func(rule admissionv1.RuleWithOperations) bool { return need.matches(rule, found.Resource) }) {
				continue
			}
			selected, certain := namespaces.selects(&namespaceSelector, found.Namespace)
			switch {
			case !selected:
			case webhook.get("matchConditions").isSet():
				a.doubts = appendNew(a.doubts, "its matchConditions are not evaluated")
			case !certain:
				a.unlabelled = appendNew(a.unlabelled, found.Namespace)
			case found.Own && webhook.get(objectSelectorField).isSet():
				a.doubts = appendNew(a.doubts, "the labels of its own Pods are unknown")
			default:
				a.hazards = append(a.hazards, found)
			}
		}
	}
	return a
}

func decodeField[T any](webhook *part, name string, into *T) bool {
	v := webhook.get(name)
	return !v.isSet() || json.Unmarshal([]byte(v.json()), into) == nil
}

// matches follows the apiserver's matcher, against which it is tested. That package
// is not imported because it would link a CEL interpreter into the binary.
func (v vital) matches(rule admissionv1.RuleWithOperations, resource string) bool {
	covers := func(patterns []string, name string) bool {
		return slices.Contains(patterns, "*") || slices.Contains(patterns, name)
	}
	scope := admissionv1.NamespacedScope
	if v.namespace == "" {
		scope = admissionv1.ClusterScope
	}
	name, sub, _ := strings.Cut(resource, "/")
	return (rule.Scope == nil || *rule.Scope == admissionv1.AllScopes || *rule.Scope == scope) &&
		covers(rule.APIGroups, v.group) && covers(rule.APIVersions, "v1") &&
		slices.ContainsFunc(rule.Operations, func(operation admissionv1.OperationType) bool {
			return operation == admissionv1.OperationAll || slices.Contains(v.operations, operation)
		}) &&
		slices.ContainsFunc(rule.Resources, func(pattern string) bool {
			wantName, wantSub, _ := strings.Cut(pattern, "/")
			return (wantName == "*" || wantName == name) && (wantSub == "*" || wantSub == sub)
		})
}

// selects reports whether a selector may select a namespace, and whether that is certain.
// No selector exempts a cluster-scoped resource.
func (n namespaceLabels) selects(selector *metav1.LabelSelector, namespace string) (selected, certain bool) {
	if namespace == "" {
		return true, true
	}
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return true, false
	}
	known, seen := n[namespace]
	known = labels.Merge(known, labels.Set{nameLabel: namespace})
	requirements, _ := parsed.Requirements()
	certain = true
	for _, requirement := range requirements {
		if !seen && requirement.Key() != nameLabel {
			certain = false
		} else if !requirement.Matches(known) {
			return false, true
		}
	}
	return true, certain
}
