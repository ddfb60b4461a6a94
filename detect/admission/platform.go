package admission

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/internal/words"
)

// Platform is a managed Kubernetes service. The zero value is none in particular.
type Platform string

// The platforms. EKS is not known to rewrite webhooks.
const (
	AKS      Platform = "aks"
	EKS      Platform = "eks"
	GKE      Platform = "gke"
	Gardener Platform = "gardener"
)

// The causes of the platforms' rewrites.
const (
	OnAKS      = "on-aks"
	OnGKE      = "on-gke"
	OnGardener = "on-gardener"
)

// Kruise restores its webhooks from the annotation KruiseTemplate. If that is empty, it takes a new copy of them.
const (
	Kruise         = "OpenKruise"
	KruiseTemplate = "template"
)

// restorers lists the owners that put their own webhooks back, by a part of their configurations' names.
var restorers = []struct{ name, owner string }{
	{"kruise-", Kruise},
	{"kyverno", "Kyverno"},
	{"datadog-webhook", "the Datadog cluster agent"},
}

// RestorerOf names the product that undoes edits to a configuration's webhooks, if there is one.
func RestorerOf(configuration string) string {
	for _, restorer := range restorers {
		if strings.Contains(configuration, restorer.name) {
			return restorer.owner
		}
	}
	return ""
}

// Label gives Namespaces the labels that the platform puts on them.
func (p Platform) Label(namespaces Namespaces) {
	if p == Gardener {
		namespaces[SystemNamespace] = labels.Merge(gardenerSystem, namespaces[SystemNamespace])
	}
}

// Rewrites returns what the platform will change in a configuration, and someone else change back.
func (p Platform) Rewrites(manifest gjson.Result, state *object.State) []Rewrite {
	isSet := func(section, key string) bool { return state.Section(section).Get(key).Parsed().Bool() }
	const aksOptOut = "admissions.enforcer/disabled"
	isGardeners := state.Section(object.Labels).Get("resources.gardener.cloud/managed-by").Parsed().Str == "gardener"
	owner := RestorerOf(manifest.Get("metadata.name").Str)
	var found []Rewrite
	for _, part := range state.Webhooks {
		w := Parse(part)
		switch {
		case p == AKS && !isSet(object.Annotations, aksOptOut) && !isSet(object.Labels, aksOptOut):
			found = append(found, w.enforcements(manifest, owner)...)
		case p == GKE && owner != "" && selectorOf(&w.NamespaceSelector).Matches(labels.Set{NameLabel: SystemNamespace}):
			found = append(found, Rewrite{
				Field: w.field(object.NamespaceSelector), Cause: OnGKE, By: "GKE Autopilot",
				To: "a matchExpression that exempts GKE's namespaces",
			})
		case p == Gardener && !isSet(object.Labels, gardenerOptOut) && !isGardeners:
			found = append(found, w.remediations()...)
		}
	}
	for i := range found {
		found[i].Rival = cmp.Or(found[i].Rival, owner)
	}
	return found
}

// aksTerms are what AKS's enforcer adds to every namespaceSelector.
var aksTerms = []metav1.LabelSelectorRequirement{
	{Key: "control-plane", Operator: metav1.LabelSelectorOpNotIn, Values: []string{"true"}},
	{Key: "kubernetes.azure.com/managedby", Operator: metav1.LabelSelectorOpNotIn, Values: []string{"aks"}},
}

// enforcements judges the selector that will be written back. A server-side apply owns a selector whole,
// so any that a manifest declares is contested, even an empty one.
func (w *Webhook) enforcements(manifest gjson.Result, owner string) []Rewrite {
	rewrite := Rewrite{
		Field: w.field(object.NamespaceSelector), Cause: OnAKS, By: "the AKS admissions enforcer",
		To: "matchExpressions that exempt AKS's namespaces", Cure: w.withTerms(aksTerms...),
	}
	wanted := w.Get(object.NamespaceSelector).Parsed()
	template := gjson.Parse(manifest.Get("metadata.annotations." + KruiseTemplate).Str)
	switch copied := webhookIn(template, w.Name); {
	case owner == Kruise && copied.Exists():
		wanted = copied.Get(object.NamespaceSelector)
		rewrite.Rival = Kruise + ` from the annotation "` + KruiseTemplate + `"`
	case owner == "":
		wanted = webhookIn(declaredPart(manifest).Get("webhooks"), w.Name).Get(object.NamespaceSelector)
	}
	var restored Webhook
	_ = json.Unmarshal([]byte(wanted.Raw), &restored.NamespaceSelector) // One that is unset has no terms.
	lacks := func(term metav1.LabelSelectorRequirement) bool { return !restored.hasTerm(term) }
	if owner == "" && !isDeclared(wanted) || !slices.ContainsFunc(aksTerms, lacks) {
		return nil
	}
	return []Rewrite{rewrite}
}

func webhookIn(list gjson.Result, name string) gjson.Result {
	for _, webhook := range list.Array() {
		if webhook.Get("name").Str == name {
			return webhook
		}
	}
	return gjson.Result{}
}

// hasTerm reports whether the namespaceSelector has a term, perhaps with more values.
func (w *Webhook) hasTerm(term metav1.LabelSelectorRequirement) bool {
	return slices.ContainsFunc(w.NamespaceSelector.MatchExpressions, func(own metav1.LabelSelectorRequirement) bool {
		lacks := func(value string) bool { return !slices.Contains(own.Values, value) }
		return own.Key == term.Key && own.Operator == term.Operator && !slices.ContainsFunc(term.Values, lacks)
	})
}

// IsAKSExemption reports whether a new namespaceSelector skips no more than the old one with AKS's terms would.
func IsAKSExemption(before, after gjson.Result) bool {
	was := termsByKey(before)
	added, _ := selectorOf(&metav1.LabelSelector{MatchExpressions: aksTerms}).Requirements()
	for _, term := range added {
		was[term.Key()] = append(was[term.Key()], term)
	}
	return skippedBy("namespaces", was, termsByKey(after)) == nil
}

const (
	// gardenerTimeout is the longest timeout, in seconds, that Gardener leaves alone.
	gardenerTimeout = 15
	gardenerOptOut  = "remediation.webhook.shoot.gardener.cloud/exclude"
)

// The labels that Gardener matches selectors against.
var (
	gardenerSystem = labels.Set{
		NameLabel: SystemNamespace, "gardener.cloud/purpose": SystemNamespace, "shoot.gardener.cloud/no-cleanup": "true",
	}
	gardenerDefault = labels.Set{NameLabel: metav1.NamespaceDefault}
	gardenerPods    = labels.Set{"shoot.gardener.cloud/no-cleanup": "true", "origin": "gardener"}
)

// gardenerMatcher is some requests that a webhook on Gardener must not block. It asks a selector only if it
// has labels for it, and never reads matchConditions.
type gardenerMatcher struct {
	group, resources  string
	isNamespaced      bool
	namespace, object labels.Set
}

var gardenerLeases = gardenerMatcher{"coordination.k8s.io", "leases", true, gardenerSystem, labels.Set{}}

var gardenerMatchers = []gardenerMatcher{
	{"", "pods pods/status", true, gardenerSystem, gardenerPods},
	{"", "configmaps endpoints secrets serviceaccounts services services/status", true, gardenerSystem, nil},
	{"", "endpoints services services/status", true, gardenerDefault, nil},
	{"", "namespaces namespaces/status", false, gardenerSystem, gardenerSystem},
	{"apps", "controllerrevisions daemonsets daemonsets/status deployments deployments/scale " +
		"replicasets replicasets/status replicasets/scale", true, gardenerSystem, nil},
	{"networking.k8s.io", "networkpolicies", true, gardenerSystem, nil},
	{"rbac.authorization.k8s.io", "roles rolebindings", true, gardenerSystem, nil},
	{"coordination.k8s.io", "leases", true, nil, nil},
	{"", "nodes nodes/status", false, nil, nil},
	{"rbac.authorization.k8s.io", "clusterroles clusterrolebindings", false, nil, nil},
	{"apiextensions.k8s.io", "customresourcedefinitions customresourcedefinitions/status", false, nil, nil},
	{"apiregistration.k8s.io", "apiservices apiservices/status", false, nil, nil},
	{"certificates.k8s.io", "certificatesigningrequests certificatesigningrequests/status " +
		"certificatesigningrequests/approval", false, nil, nil},
	{"scheduling.k8s.io", "priorityclasses", false, nil, nil},
}

func (m gardenerMatcher) matches(w *Webhook) bool {
	request := Request{Group: m.group, Operations: writing}
	if m.isNamespaced {
		request.Namespace = SystemNamespace
	}
	return (m.namespace == nil || selectorOf(&w.NamespaceSelector).Matches(m.namespace)) &&
		(m.object == nil || selectorOf(&w.ObjectSelector).Matches(m.object)) &&
		slices.ContainsFunc(strings.Fields(m.resources), func(resource string) bool {
			request.Resource = resource
			return w.Covers(request)
		})
}

// remediations returns what Gardener changes in a webhook.
func (w *Webhook) remediations() (found []Rewrite) {
	add := func(field, to string, cure Change) {
		found = append(found, Rewrite{
			Field: w.field(field), Cause: OnGardener, By: "Gardener's webhook remediator", To: to, Cure: cure,
		})
	}
	var namespaces []string
	failsOpen := false
	for _, m := range gardenerMatchers {
		switch {
		case w.FailsOpen() || !m.matches(w):
		case m.namespace == nil:
			failsOpen = true
		default:
			namespaces = words.AppendNew(namespaces, m.namespace[NameLabel])
		}
	}
	// Only the label keeps Fail, or keeps a webhook on the workloads in default.
	optOut := Change{Field: object.MetadataField(object.Labels, gardenerOptOut), To: `"true"`}
	if failsOpen {
		add(object.FailurePolicy, "Ignore", optOut)
	}
	if namespaces != nil {
		var e Exemption
		if next := *w; !slices.Contains(namespaces, metav1.NamespaceDefault) {
			next.skipNamespaces(&e, namespaces)
		}
		add(object.NamespaceSelector, "matchExpressions that "+
			"exempt "+strings.Join(namespaces, " and "), append(e.Changes, optOut)[0])
	}
	longest := gardenerTimeout
	if gardenerLeases.matches(w) {
		longest = LeaseTimeout
	}
	if int(w.Get(object.Timeout).Parsed().Int()) > longest {
		add(object.Timeout, strconv.Itoa(longest), Change{Field: w.field(object.Timeout), To: strconv.Itoa(longest)})
	}
	return found
}
