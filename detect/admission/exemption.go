package admission

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/internal/words"
)

// Change sets one field of a configuration. From and To are JSON, and are empty where the field is unset.
type Change struct {
	Field object.FieldID `json:"field"`
	From  string         `json:"from,omitempty"`
	To    string         `json:"to,omitempty"`
}

// Exemption is what lets the requests of a recovery past some webhooks. It leaves failurePolicy alone.
type Exemption struct {
	Changes []Change `json:"changes,omitempty"`
	// Steps say what the changes do, as in "set scope", and Unchecked what the webhooks no longer see.
	Steps     []string `json:"steps,omitempty"`
	Unchecked []string `json:"unchecked,omitempty"`
	// Left has the hazards that are the webhooks' very purpose, so that to exempt them would turn a guard off.
	Left []Hazard `json:"left,omitempty"`
	// Doubtful says that there may be more of those.
	Doubtful bool `json:"doubtful,omitempty"`
}

// Add joins another webhook's to it.
func (e *Exemption) Add(other Exemption) {
	e.Changes = append(e.Changes, other.Changes...)
	e.Steps = words.AppendNew(e.Steps, other.Steps...)
	e.Unchecked = words.AppendNew(e.Unchecked, other.Unchecked...)
	e.Left = words.AppendNew(e.Left, other.Left...)
	e.Doubtful = e.Doubtful || other.Doubtful
}

// NodesPass names the condition that lets kubelets, and the controllers and plugins in kube-system, write Nodes.
const NodesPass = "not-the-system-on-nodes"

// passes are the matchConditions for hazards of which a selector or a scope would exempt far too much.
var passes = []struct {
	isFor                  func(Hazard) bool
	name, expression, lets string
}{
	{
		func(h Hazard) bool { return h.Slow }, "not-leader-election",
		"request.resource.resource != 'leases' || request.namespace != 'kube-system'",
		"Leases in kube-system",
	},
	{
		Hazard.IsAPIService, "not-the-apiserver",
		"request.userInfo.username != 'system:apiserver'",
		"the apiserver's own writes",
	},
	{
		func(h Hazard) bool { return h.IsNewNodes() || h.Existing }, NodesPass,
		"request.resource.resource != 'nodes' || " +
			"!request.userInfo.groups.exists(g, g in ['system:nodes', 'system:serviceaccounts:kube-system'])",
		"writes to Nodes by kubelets and by the service accounts of kube-system",
	},
	{
		// Tenants must not get at that Namespace: its labels and owners decide what other guards allow there.
		func(h Hazard) bool { return h.Resource == "namespaces" }, "not-the-control-plane-on-kube-system",
		"request.resource.resource != 'namespaces' || !has(request.name) || request.name != 'kube-system' || " +
			"!request.userInfo.groups.exists(g, g in ['system:masters', 'system:serviceaccounts:kube-system'])",
		"writes to the Namespace kube-system by system:masters or its own service accounts",
	},
}

// Exempt returns the least that keeps the webhook from blocking a recovery, or new Pods in some further namespaces.
func (w *Webhook) Exempt(around Surroundings, failsOpen bool, namespaces ...string) Exemption {
	if !w.Readable {
		return Exemption{Doubtful: true}
	}
	// The patch has to hold whatever labels the unseen Namespaces have.
	around.Backends = cmp.Or(around.Backends, &Backends{})
	var e Exemption
	next := *w
	hazards := func() []Hazard { return next.assess(around, failsOpen).Hazards }
	next.keepToNamespaces(&e, hazards())
	for _, hazard := range hazards() {
		if hazard.Namespace != "" && !hazard.Slow && !hazard.IsAPIService() {
			namespaces = append(slices.Clip(namespaces), hazard.Namespace)
		}
	}
	next.skipNamespaces(&e, namespaces)
	next.addPasses(&e, hazards())
	rest := next.assess(around, failsOpen)
	e.Left = rest.Hazards
	e.Doubtful = rest.Doubtful()
	return e
}

// keepToNamespaces takes cluster-scoped kinds out of the rules that match them only by a wildcard.
func (w *Webhook) keepToNamespaces(e *Exemption, hazards []Hazard) {
	rules := slices.Clone(w.Rules)
	for i, rule := range rules {
		isCaught := func(h Hazard) bool { return h.SelectedBy() == "" && h.isMatchedBy(rule) }
		if isWildcard(rule) && slices.ContainsFunc(hazards, isCaught) {
			rules[i].Scope = new(admissionv1.NamespacedScope)
		}
	}
	if from, to := toJSON(w.Rules), toJSON(rules); from != to {
		w.Rules = rules
		e.Changes = append(e.Changes, Change{w.field(object.Rules), from, to})
		e.Steps = append(e.Steps, "set scope: Namespaced on the wildcard rules")
		e.Unchecked = append(e.Unchecked, "the cluster-scoped kinds that those rules match, Namespaces included")
	}
}

// isWildcard reports whether a rule names no resource, and would still match some if it were kept to namespaces.
func isWildcard(rule admissionv1.RuleWithOperations) bool {
	hasNamespaced := func(group string) bool { return group == "*" || group == "" || group == "rbac.authorization.k8s.io" }
	isNamed := func(resource string) bool {
		name, _, _ := strings.Cut(resource, "/")
		return slices.ContainsFunc(vitals, func(v vital) bool {
			return v.where.Namespace == "" && !v.where.Own && slices.Contains(v.resources, name)
		})
	}
	return (rule.Scope == nil || *rule.Scope == admissionv1.AllScopes) &&
		slices.ContainsFunc(rule.APIGroups, hasNamespaced) && !slices.ContainsFunc(rule.Resources, isNamed)
}

func (h Hazard) isMatchedBy(rule admissionv1.RuleWithOperations) bool {
	return slices.ContainsFunc(vitals, func(v vital) bool {
		request := Request{Group: v.group, Resource: h.Resource, Namespace: h.Namespace, Operations: v.operations}
		return slices.Contains(v.resources, h.Resource) && request.matches(rule)
	})
}

// skipNamespaces exempts namespaces by name, unless the selector asks for those and no others.
func (w *Webhook) skipNamespaces(e *Exemption, namespaces []string) {
	var names []string
	for _, name := range namespaces {
		if selected, _ := w.Selects(name, nil); selected && len(validation.IsDNS1123Label(name)) == 0 {
			names = words.AppendNew(names, name)
		}
	}
	term := metav1.LabelSelectorRequirement{Key: NameLabel, Operator: metav1.LabelSelectorOpNotIn, Values: names}
	next := *w.NamespaceSelector.DeepCopy()
	next.MatchExpressions = append(next.MatchExpressions, term)
	if names == nil || selectsNoName(selectorOf(&next)) {
		return
	}
	e.Changes = append(e.Changes, w.withTerms(term))
	e.Steps = append(e.Steps, "add {key: "+NameLabel+", operator: NotIn, values: ["+strings.Join(names, ", ")+
		"]} to the namespaceSelector")
	before, after := gjson.Parse(toJSON(w.NamespaceSelector)), gjson.Parse(toJSON(next))
	e.Unchecked = append(e.Unchecked, skippedBy("namespaces", termsByKey(before), termsByKey(after))...)
	w.NamespaceSelector = next
}

// selectsNoName tries each name that the selector has, and one that it has not.
func selectsNoName(s selector) bool {
	byName, names := s.only(NameLabel), []string{"\x00"}
	terms, _ := byName.Requirements()
	for _, term := range terms {
		names = append(names, term.ValuesUnsorted()...)
	}
	return !slices.ContainsFunc(names, func(name string) bool { return byName.Matches(labels.Set{NameLabel: name}) })
}

// withTerms adds those terms to the namespaceSelector that it lacks. A patch replaces the list, so it has them all.
func (w *Webhook) withTerms(terms ...metav1.LabelSelectorRequirement) Change {
	all := slices.Clone(w.NamespaceSelector.MatchExpressions)
	for _, term := range terms {
		if !w.hasTerm(term) {
			all = append(all, term)
		}
	}
	return Change{w.field(NamespaceTerms), toJSON(w.NamespaceSelector.MatchExpressions), toJSON(all)}
}

// NamespaceTerms is the field that holds a namespaceSelector's expressions.
const NamespaceTerms = object.NamespaceSelector + ".matchExpressions"

func (w *Webhook) addPasses(e *Exemption, hazards []Hazard) {
	conditions := slices.Clone(w.Conditions)
	for _, pass := range passes {
		isTaken := slices.ContainsFunc(conditions, func(c admissionv1.MatchCondition) bool { return c.Name == pass.name })
		if slices.ContainsFunc(hazards, pass.isFor) && !isTaken && len(conditions) < maxMatchConditions &&
			!w.isOnlyForNewNodes() {
			conditions = append(conditions, admissionv1.MatchCondition{Name: pass.name, Expression: pass.expression})
			e.Steps = append(e.Steps, "add the matchCondition "+pass.name)
			e.Unchecked = append(e.Unchecked, pass.lets)
		}
	}
	if len(conditions) > len(w.Conditions) {
		// Kustomize replaces this list, where the apiserver would merge it.
		e.Changes = append(e.Changes, Change{w.field(object.MatchConditions), toJSON(w.Conditions), toJSON(conditions)})
		w.Conditions = conditions
	}
}

// isOnlyForNewNodes reports whether nothing would be left to check without kubelets, which create all Nodes.
func (w *Webhook) isOnlyForNewNodes() bool {
	return !slices.ContainsFunc(requestsOf(w.Get(object.Rules).Parsed()), func(r request) bool {
		return r.resource != "nodes" || r.operation != string(admissionv1.Create)
	})
}

func (w *Webhook) field(name string) object.FieldID {
	return object.FieldID{Webhook: w.Name, Name: name}
}

// toJSON is empty for a nil list.
func toJSON[T any](value T) string {
	text, _ := json.Marshal(value) // The API's types always encode.
	return strings.TrimPrefix(string(text), "null")
}
