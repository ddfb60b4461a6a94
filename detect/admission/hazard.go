package admission

import (
	"cmp"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/internal/words"
)

// LeaseTimeout is the longest timeout, in seconds, that leaves leader election room to retry.
const LeaseTimeout = 3

// vital is a kind of request that a cluster or a webhook's backend needs in order to recover.
type vital struct {
	group      string
	resources  []string
	operations []admissionv1.OperationType
	// where has all of the request's Hazard but its Resource.
	where Hazard
}

var (
	creating = []admissionv1.OperationType{admissionv1.Create}
	updating = []admissionv1.OperationType{admissionv1.Update}
	writing  = []admissionv1.OperationType{admissionv1.Create, admissionv1.Update}

	clusterWide = Hazard{}
	inSystem    = Hazard{Namespace: SystemNamespace}
	// Every apiserver that starts or stops updates the endpoints by which Pods reach the API.
	apiService = Hazard{Namespace: metav1.NamespaceDefault, Name: "kubernetes"}

	leaderElection = vital{"coordination.k8s.io", []string{"leases"}, updating, inSystem}
	vitals         = []vital{
		{"", []string{"nodes"}, creating, clusterWide},
		{"", []string{"nodes", "nodes/status"}, updating, Hazard{Existing: true}},
		{"", []string{"pods"}, creating, Hazard{Own: true}},
		{"coordination.k8s.io", []string{"leases"}, writing, inSystem},
		{"coordination.k8s.io", []string{"leases"}, writing, Hazard{Namespace: NodeLeaseNamespace}},
		{"", []string{"pods", "pods/binding", "serviceaccounts/token"}, creating, inSystem},
		{"", []string{"configmaps", "secrets", "serviceaccounts", "services", "endpoints"}, writing, inSystem},
		{"discovery.k8s.io", []string{"endpointslices"}, writing, inSystem},
		{"apps", []string{"daemonsets", "deployments", "replicasets"}, writing, inSystem},
		{"rbac.authorization.k8s.io", []string{"roles", "rolebindings"}, writing, inSystem},
		{"rbac.authorization.k8s.io", []string{"clusterroles", "clusterrolebindings"}, writing, clusterWide},
		{"certificates.k8s.io", []string{"certificatesigningrequests"}, creating, clusterWide},
		{"certificates.k8s.io", []string{"certificatesigningrequests/approval"}, updating, clusterWide},
		{"certificates.k8s.io", []string{"certificatesigningrequests/status"}, updating, clusterWide},
		{"apiextensions.k8s.io", []string{"customresourcedefinitions"}, writing, clusterWide},
		{"apiregistration.k8s.io", []string{"apiservices"}, writing, clusterWide},
		{"scheduling.k8s.io", []string{"priorityclasses"}, writing, clusterWide},
		{"authentication.k8s.io", []string{"tokenreviews"}, creating, clusterWide},
		{"authorization.k8s.io", []string{"subjectaccessreviews"}, creating, clusterWide},
		{"", []string{"namespaces"}, writing, Hazard{Name: SystemNamespace}},
		{"", []string{"services", "endpoints"}, updating, apiService},
		{"discovery.k8s.io", []string{"endpointslices"}, updating, apiService},
	}
)

// Hazard is a vital request that a webhook intercepts.
type Hazard struct {
	Resource string `json:"resource"`
	// Namespace is empty for a cluster-scoped resource. Name is set where only one object is vital.
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
	// Own marks the backend's Pods, and Slow a fail-open webhook that only delays the request.
	Own  bool `json:"own,omitempty"`
	Slow bool `json:"slow,omitempty"`
	// Existing marks updates of Nodes, which leave new ones free to join.
	Existing bool `json:"existing,omitempty"`
}

// IsNewNodes reports whether Nodes cannot join.
func (h Hazard) IsNewNodes() bool { return h == Hazard{Resource: "nodes"} }

// IsDeadlock reports whether the backend may need the request in order to come back.
func (h Hazard) IsDeadlock() bool { return h.Own || h.IsNewNodes() }

// IsReview reports whether the request is a token or access review, which from Kubernetes 1.37 reaches no webhook.
func (h Hazard) IsReview() bool {
	return h.Resource == "tokenreviews" || h.Resource == "subjectaccessreviews"
}

// IsAPIService reports whether the request is for the Service "kubernetes" or its endpoints.
func (h Hazard) IsAPIService() bool { return h.Name == apiService.Name }

// SelectedBy returns the namespace whose labels the namespaceSelector is asked about, if any.
// For a Namespace, those are its own.
func (h Hazard) SelectedBy() string { return cmp.Or(h.Namespace, h.Name) }

// Surroundings is what is known of the cluster around a webhook.
type Surroundings struct {
	Namespaces Namespaces
	// Backends is set where files are all there is to go on. A namespace that they do not show is
	// then taken to have only its name label.
	Backends *Backends
}

// Assessment is what one webhook intercepts, and what keeps the rest from being known.
type Assessment struct {
	Hazards []Hazard
	Doubts  []string
	// Unlabelled has the namespaces whose unknown labels would decide, and Assumed those
	// that gave a hazard by being taken to have none.
	Unlabelled, Assumed []string
	// Errors tells of the conditions that reject a vital request even while the backend is up.
	Errors []string

	evaluator evaluator
}

// Doubtful reports whether there may be more hazards.
func (a *Assessment) Doubtful() bool { return len(a.Doubts)+len(a.Unlabelled) > 0 }

// Assess finds the vital requests that a webhook would block or starve if its backend went down.
func (w *Webhook) Assess(around Surroundings) Assessment { return w.assess(around, w.FailsOpen()) }

// AssessFailingClosed is Assess for the webhook as it would be with failurePolicy: Fail.
func (w *Webhook) AssessFailingClosed(around Surroundings) Assessment { return w.assess(around, false) }

func (w *Webhook) assess(around Surroundings, failsOpen bool) Assessment {
	var a Assessment
	needs := vitals
	switch {
	case !w.Readable:
		return Assessment{Doubts: []string{"its rules or selectors cannot be read"}}
	case w.IsOff(), failsOpen && w.Get(object.Timeout).Parsed().Int() <= LeaseTimeout:
		return a
	case failsOpen:
		needs = []vital{leaderElection}
	}
	for _, need := range needs {
		hazard := need.where
		hazard.Slow = failsOpen
		var pods []labels.Set
		if hazard.Own {
			hazard.Namespace = BackendNamespace(w.Part)
			pods = around.Backends.PodLabels(w.Part)
		}
		if hazard.Own && hazard.Namespace == "" {
			continue
		}
		for _, resource := range need.resources {
			hazard.Resource = resource
			request := Request{Group: need.group, Resource: resource, Namespace: hazard.Namespace, Operations: need.operations}
			if w.Covers(request) {
				a.weigh(w, request, hazard, around, pods)
			}
		}
	}
	return a
}

// weigh adds a request that the rules cover as a hazard, as a doubt, or not at all.
// Pods has the labels of a backend's Pods, if the request is for those and they are known.
func (a *Assessment) weigh(w *Webhook, request Request, hazard Hazard, around Surroundings, pods []labels.Set) {
	namespace := hazard.SelectedBy()
	selected, certain := w.Selects(namespace, around.Namespaces)
	assumed := !certain && around.Backends != nil
	if assumed {
		selected, certain = w.Selects(namespace, Namespaces{namespace: nil})
	}
	// The cluster's own objects do not opt in, and a Namespace has the labels that were seen.
	objects := []labels.Set{nil}
	if pods != nil {
		objects = pods
	} else if hazard.Resource == "namespaces" {
		objects[0] = labels.Merge(around.Namespaces[namespace], labels.Set{NameLabel: namespace})
	}
	isSkipped := func(has labels.Set) bool { return !selected || !selectorOf(&w.ObjectSelector).Matches(has) }
	objects = slices.DeleteFunc(slices.Clone(objects), isSkipped)
	if len(objects) == 0 {
		return
	}
	conditions := a.evaluator.judgeConditions(w, request, hazard, objects)
	if conditions.Outcome == Failed && certain {
		a.Errors = words.AppendNew(a.Errors, conditions.Reason)
	}
	switch {
	case conditions.Outcome == LeftOut:
	case conditions.Outcome == Unknown:
		a.Doubts = words.AppendNew(a.Doubts, conditions.Reason)
	case !certain:
		a.Unlabelled = words.AppendNew(a.Unlabelled, namespace)
	case hazard.Own && pods == nil && w.Get(object.ObjectSelector).IsSet():
		a.Doubts = words.AppendNew(a.Doubts, "the labels of its own Pods are unknown")
	case assumed:
		a.Assumed = words.AppendNew(a.Assumed, namespace)
		fallthrough
	default:
		a.Hazards = append(a.Hazards, hazard)
	}
}

// BlocksPodsOf reports whether the webhook, with its backend down, keeps new Pods out of another's namespace.
// It leaves out what depends on something unknown.
func (w *Webhook) BlocksPodsOf(other *Webhook, around Surroundings) bool {
	namespace := BackendNamespace(other.Part)
	request := Request{Resource: "pods", Namespace: namespace, Operations: creating}
	if w.FailsOpen() || namespace == "" || namespace == BackendNamespace(w.Part) || !w.Covers(request) {
		return false
	}
	var a Assessment
	a.weigh(w, request, Hazard{Resource: "pods", Namespace: namespace}, around, around.Backends.PodLabels(other.Part))
	return len(a.Hazards) > 0
}

// Cycle returns the others on a shortest way from start back to itself, or nil.
func Cycle[T comparable](start T, next func(T) []T) []T {
	cameFrom := map[T]T{}
	for queue := []T{start}; len(queue) > 0; queue = queue[1:] {
		for _, reached := range next(queue[0]) {
			if reached == start {
				var way []T
				for at := queue[0]; at != start; at = cameFrom[at] {
					way = slices.Insert(way, 0, at)
				}
				return way
			}
			if _, seen := cameFrom[reached]; !seen {
				cameFrom[reached] = queue[0]
				queue = append(queue, reached)
			}
		}
	}
	return nil
}
