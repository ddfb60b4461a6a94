package admission

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tussle/tussle/detect/object"
)

// WriteSeconds is the most time that the apiserver gives a write.
const WriteSeconds = 34

// maxExamples bounds the kinds of request that are tried against every webhook.
const maxExamples = 4096

// Delay is a kind of request that fails if fail-open mutating webhooks hang, since they are called in turn.
type Delay struct {
	Resource string
	Seconds  int
	Webhooks []string
	// ByConfiguration has each configuration's share of Seconds.
	ByConfiguration map[string]int
	// unknownSeconds is what webhooks may add whose conditions cannot be judged.
	unknownSeconds int
}

// Delays is what FindDelays found.
type Delays struct {
	// Longest has each delay under the name of the configuration with the largest share in it.
	Longest map[string]*Delay
	// Cut says that not every kind of request was tried.
	Cut bool
	// Unknown says that such conditions decide whether there is another delay.
	Unknown bool
}

// waiter is a webhook after whose timeout the next one is called.
type waiter struct {
	*Webhook
	configuration       string
	namespaces, objects selector
}

// example is a request with the labels of its namespace and its object.
type example struct {
	Request
	namespace, object labels.Set
}

// FindDelays adds up timeouts over mutating configurations, given by name.
func FindDelays(mutating map[string]*object.State) Delays {
	waiters := findWaiters(mutating)
	delays := Delays{Longest: map[string]*Delay{}}
	tried := map[string]bool{}
	var conditions evaluator
	for _, w := range waiters {
		for request := range w.examples() {
			key := fmt.Sprint(request)
			if tried[key] {
				continue
			}
			if len(tried) == maxExamples {
				delays.Cut = true
				return delays
			}
			tried[key] = true
			delays.keep(request.delayBy(waiters, &conditions))
		}
	}
	return delays
}

func findWaiters(mutating map[string]*object.State) []waiter {
	var waiters []waiter
	for _, name := range slices.Sorted(maps.Keys(mutating)) {
		for _, part := range mutating[name].Webhooks {
			w := Parse(part)
			if !w.Readable || !w.FailsOpen() || w.IsOff() {
				continue
			}
			for i := range w.Rules {
				// A request for one version of a resource is sent to the webhooks of the others too.
				w.Rules[i].APIVersions = []string{"*"}
			}
			waiters = append(waiters, waiter{w, name, selectorOf(&w.NamespaceSelector), selectorOf(&w.ObjectSelector)})
		}
	}
	return waiters
}

// examples yields requests that the webhook is called for. A new Pod stands for a wildcard.
func (w waiter) examples() iter.Seq[example] {
	return func(yield func(example) bool) {
		e := example{namespace: w.namespaces.example(), object: w.objects.example()}
		for _, rule := range w.Rules {
			e.Namespace = metav1.NamespaceDefault
			if rule.Scope != nil && *rule.Scope == admissionv1.ClusterScope {
				e.Namespace = ""
			}
			for _, group := range rule.APIGroups {
				for _, resource := range rule.Resources {
					for _, operation := range rule.Operations {
						e.Group = strings.Trim(group, "*")
						e.Resource = strings.Replace(strings.TrimSuffix(resource, "/*"), "*", "pods", 1)
						e.Operations = []admissionv1.OperationType{operation}
						if operation == admissionv1.OperationAll {
							e.Operations = creating
						}
						if !yield(e) {
							return
						}
					}
				}
			}
		}
	}
}

func (e example) delayBy(waiters []waiter, conditions *evaluator) *Delay {
	delay := &Delay{Resource: e.Resource, ByConfiguration: map[string]int{}}
	attempt := e.sketch(e.Operations[0], "", nil)
	for _, w := range waiters {
		if !w.Covers(e.Request) || !w.objects.Matches(e.object) || e.Namespace != "" && !w.namespaces.Matches(e.namespace) {
			continue
		}
		seconds := int(w.Get(object.Timeout).Parsed().Int())
		switch conditions.judge(w.Conditions, true, &attempt, attempt.Resource).Outcome {
		case Unknown:
			delay.unknownSeconds += seconds
		case Called:
			delay.Seconds += seconds
			delay.ByConfiguration[w.configuration] += seconds
			delay.Webhooks = append(delay.Webhooks, w.Name)
		}
	}
	return delay
}

func (d *Delays) keep(delay *Delay) {
	if delay.Seconds < WriteSeconds {
		d.Unknown = d.Unknown || delay.Seconds+delay.unknownSeconds >= WriteSeconds
		return
	}
	shares := delay.ByConfiguration
	largest := slices.MaxFunc(slices.Sorted(maps.Keys(shares)), func(a, b string) int { return shares[a] - shares[b] })
	if kept := d.Longest[largest]; kept == nil || delay.Seconds > kept.Seconds {
		d.Longest[largest] = delay
	}
}
