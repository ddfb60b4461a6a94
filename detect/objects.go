package detect

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tidwall/gjson"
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
	// A kind that is nearly one that matters must not pass as one that does not.
	group := head.GroupVersionKind().Group
	for _, kind := range o.kindsOfInterest() {
		if head.Kind != kind && strings.EqualFold(head.Kind, kind) {
			return fmt.Errorf("kind is %q: write %s", head.Kind, kind)
		}
	}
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
	default:
		if gjson.GetBytes(object, "webhooks.0.clientConfig").Exists() {
			return fmt.Errorf("kind is %q: write %s or %s", head.Kind, mutatingKind, validatingKind)
		}
	}
	return nil
}

func (o *Objects) kindsOfInterest() []string {
	kinds := []string{"Namespace", mutatingKind, validatingKind}
	for _, rule := range o.driftRules {
		kinds = append(kinds, rule.Source.Kind)
	}
	return kinds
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
