package detect

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Objects is a cluster's state as files give it: webhook configurations,
// Namespaces, and the resources that drift rules read.
type Objects struct {
	driftRules   []DriftRule
	parts        *partCache
	order        []Object
	configs      map[Object]*config
	namespaces   namespaceLabels
	declarations []*declaration
}

// NewObjects returns an empty set, for rules that have passed Validate.
func NewObjects(rules Rules) *Objects {
	return &Objects{driftRules: rules.driftRules(), parts: newPartCache(), configs: map[Object]*config{}, namespaces: namespaceLabels{}}
}

// Len returns the number of webhook configurations.
func (o *Objects) Len() int { return len(o.order) }

// Add takes one Kubernetes object as JSON, in place of any earlier one of its name.
// Fields that a manifest leaves unset get the apiserver's defaults. Kinds that no rule reads are passed over.
func (o *Objects) Add(object []byte) error {
	var head metav1.PartialObjectMetadata
	if err := json.Unmarshal(object, &head); err != nil {
		return err
	}
	if head.Kind == "" {
		return errors.New("not a Kubernetes object: it has no kind")
	}
	group := head.GroupVersionKind().Group
	for i := range o.driftRules {
		if rule := &o.driftRules[i]; rule.Source.Kind == head.Kind && rule.Source.APIGroup == group && rule.Source.names(head.Namespace, head.Name) {
			o.declarations = append(o.declarations, &declaration{
				Key: rule.key(head.Namespace, head.Name), Known: true, Value: rule.Source.read(gjson.ParseBytes(object)),
			})
		}
	}
	switch head.Kind {
	case "Namespace":
		o.namespaces[head.Name] = labels.Set(head.Labels)
	case mutatingKind, validatingKind:
		if err := o.addConfig(object); err != nil {
			return fmt.Errorf("%s %q: %w", head.Kind, head.Name, err)
		}
	}
	return nil
}

func (o *Objects) addConfig(object []byte) error {
	// A mutating webhook has every field of a validating one.
	var manifest admissionv1.MutatingWebhookConfiguration
	if err := json.Unmarshal(withoutPlaceholderBundles(object), &manifest); err != nil {
		return err
	}
	if manifest.Name == "" {
		return errors.New("metadata.name is not set")
	}
	for i := range manifest.Webhooks {
		setDefaults(&manifest.Webhooks[i], manifest.TypeMeta)
		if err := checkWebhook(&manifest.Webhooks[i]); err != nil {
			return fmt.Errorf("webhooks[%d].%w", i, err)
		}
	}
	stored, _ := o.parts.readConfig(gjson.ParseBytes(must(json.Marshal(manifest))))
	name := Object{Kind: manifest.Kind, Name: stored.name}
	if o.configs[name] == nil {
		o.order = append(o.order, name)
	}
	o.configs[name] = stored.config
	return nil
}

// withoutPlaceholderBundles blanks each caBundle that is not base64. People redact it before they paste.
func withoutPlaceholderBundles(object []byte) []byte {
	text := string(object)
	for _, bundle := range gjson.Get(text, "webhooks.#."+caBundleField).Array() {
		if json.Unmarshal([]byte(bundle.Raw), new([]byte)) != nil {
			text = strings.Replace(text, `"caBundle":`+bundle.Raw, `"caBundle":null`, 1)
		}
	}
	return []byte(text)
}

func setDefaults(w *admissionv1.MutatingWebhook, of metav1.TypeMeta) {
	policy, match, timeout := admissionv1.Fail, admissionv1.Equivalent, int32(10)
	if strings.HasSuffix(of.APIVersion, "/v1beta1") {
		policy, match, timeout = admissionv1.Ignore, admissionv1.Exact, 30
	}
	setDefault(&w.FailurePolicy, policy)
	setDefault(&w.MatchPolicy, match)
	setDefault(&w.TimeoutSeconds, timeout)
	if of.Kind == mutatingKind {
		setDefault(&w.ReinvocationPolicy, admissionv1.NeverReinvocationPolicy)
	}
	if service := w.ClientConfig.Service; service != nil {
		setDefault(&service.Port, 443)
	}
	for i := range w.Rules {
		setDefault(&w.Rules[i].Scope, admissionv1.AllScopes)
	}
}

func setDefault[T any](field **T, fallback T) {
	if *field == nil {
		*field = &fallback
	}
}

// checkWebhook refuses what the apiserver would, where a guess could give a wrong verdict.
func checkWebhook(w *admissionv1.MutatingWebhook) error {
	if w.Name == "" {
		return errors.New("name is not set")
	}
	if *w.FailurePolicy != admissionv1.Fail && *w.FailurePolicy != admissionv1.Ignore {
		return fmt.Errorf("failurePolicy is %q: use Fail or Ignore", *w.FailurePolicy)
	}
	for i, rule := range w.Rules {
		if !slices.Contains([]admissionv1.ScopeType{admissionv1.AllScopes, admissionv1.ClusterScope, admissionv1.NamespacedScope}, *rule.Scope) {
			return fmt.Errorf("rules[%d].scope is %q: use Cluster, Namespaced or *", i, *rule.Scope)
		}
		if len(rule.Operations) == 0 || len(rule.APIGroups) == 0 || len(rule.APIVersions) == 0 || len(rule.Resources) == 0 {
			return fmt.Errorf("rules[%d] needs operations, apiGroups, apiVersions and resources", i)
		}
		for _, operation := range rule.Operations {
			if !slices.Contains([]string{"*", "CREATE", "UPDATE", "DELETE", "CONNECT"}, string(operation)) {
				return fmt.Errorf("rules[%d].operations has %q: use CREATE, UPDATE, DELETE, CONNECT or *", i, operation)
			}
		}
	}
	if _, err := metav1.LabelSelectorAsSelector(w.NamespaceSelector); err != nil {
		return fmt.Errorf("namespaceSelector: %w", err)
	}
	if _, err := metav1.LabelSelectorAsSelector(w.ObjectSelector); err != nil {
		return fmt.Errorf("objectSelector: %w", err)
	}
	return nil
}

// Seed gives the detector a starting state, from the first time that it hears of.
// What the log has already shown takes precedence. The detector does not change the objects.
func (d *Detector) Seed(objects *Objects) {
	if objects != nil {
		d.seeds, d.namespaces = objects, objects.namespaces
		d.hazards.Purge()
	}
}

func (d *Detector) plantSeeds(at time.Time) {
	seeds := d.seeds
	if seeds == nil {
		return
	}
	d.seeds = nil
	for _, declared := range seeds.declarations {
		if logged, known := d.declarations.Peek(declared.Key); !known || logged.Cause.Key == 0 {
			d.declarations.Add(declared.Key, declared)
		}
	}
	for _, object := range seeds.order {
		if h := d.historyOf(object); h.lineage.isBlank() {
			h.seed = seeds.configs[object]
			d.reviewState(h, evidence{At: at})
		}
	}
}

// Check judges objects as they stand, with no log and no waiting. The findings bear the given time.
func Check(cluster string, rules Rules, objects *Objects, at time.Time) (findings []Finding, blindSpots []string) {
	rules.Drift.For = 0
	d := New(cluster, rules)
	d.Seed(objects)
	d.Advance(at)
	return d.Open(), d.BlindSpots()
}
