package fix

import (
	"slices"
	"strings"

	"github.com/tussle/tussle/detect/admission"
	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/gitops"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/internal/words"
)

const (
	aksEnforcer      = "admissionsenforcer"
	maxEnforcedTerms = 8
)

// EnforcedTerms has the terms, as JSON, that AKS's enforcer adds to the selectors that OpenKruise keeps restoring.
// They have changed over time, so those that were seen are the ones to declare.
type EnforcedTerms []string

// Note takes them from a write, if it is the enforcer's.
func (t *EnforcedTerms) Note(ref finding.Object, who *fact.Actor, before, after *object.State) {
	isEnforcer := strings.EqualFold(who.Manager, aksEnforcer) || strings.EqualFold(who.Program, aksEnforcer)
	if !isEnforcer || admission.RestorerOf(ref.Name) != admission.Kruise {
		return
	}
	for _, webhook := range after.AllWebhooks() {
		was := before.Webhook(webhook.Name)
		if was == nil || was == webhook {
			continue
		}
		for _, term := range termsOf(webhook) {
			if len(*t) < maxEnforcedTerms && !slices.Contains(*t, term) && !slices.Contains(termsOf(was), term) {
				*t = append(*t, term)
			}
		}
	}
}

func termsOf(webhook *object.Part) (terms []string) {
	for _, term := range webhook.Get(object.NamespaceSelector).Parsed().Get("matchExpressions").Array() {
		terms = append(terms, term.Raw)
	}
	return terms
}

// Fixes returns the fix that has OpenKruise write those terms itself, or none. It covers both of OpenKruise's
// configurations, since the fights over them make one incident.
func (t EnforcedTerms) Fixes(ref finding.Object, originOf func(finding.Object) gitops.Origin) []Lasting {
	if len(t) == 0 {
		return nil
	}
	other := object.Mutating.Ref("", strings.Replace(ref.Name, "validating", "mutating", 1))
	if ref.Kind == object.Mutating.Kind {
		other = object.Validating.Ref("", strings.Replace(ref.Name, "mutating", "validating", 1))
	}
	var amendments []Amendment
	for _, configuration := range []finding.Object{ref, other} {
		if state := originOf(configuration).State; state.Get(kruiseTemplate).IsSet() {
			amendments = append(amendments, Amend(configuration, state, t.changesTo(state)))
		}
	}
	const cost = "OpenKruise's webhooks skip AKS's own namespaces. " +
		"Webhooks that its feature gates have turned off are dropped from the template until the chart is deployed again."
	return InCluster(originOf(ref), "Add the AKS enforcer's matchExpressions to "+
		"OpenKruise's template", cost, amendments...)
}

// changesTo gives the same, whichever side wrote the state.
func (t EnforcedTerms) changesTo(state *object.State) (changes []admission.Change) {
	for _, webhook := range state.Webhooks {
		own := slices.DeleteFunc(termsOf(webhook), func(term string) bool { return slices.Contains(t, term) })
		change := admission.Change{Field: object.FieldID{Webhook: webhook.Name, Name: admission.NamespaceTerms}}
		if len(own) > 0 {
			change.From = "[" + strings.Join(own, ",") + "]"
		}
		change.To = "[" + strings.Join(words.AppendNew(own, t...), ",") + "]"
		changes = append(changes, change)
	}
	return changes
}
