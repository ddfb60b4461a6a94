package fix

import (
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/tussle/tussle/detect/admission"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/gitops"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/internal/words"
)

// Amendment is some changes to one webhook configuration. The zero value is none.
type Amendment struct {
	Object  finding.Object     `json:"object"`
	Changes []admission.Change `json:"changes"`
}

// Amend puts changes in the order of a configuration's webhooks, and adds what they need in order to last.
func Amend(ref finding.Object, state *object.State, changes []admission.Change) Amendment {
	if len(changes) == 0 || BuilderOf(ref) != "" {
		return Amendment{}
	}
	of := func(webhook string) []admission.Change {
		return slices.DeleteFunc(slices.Clone(changes), func(c admission.Change) bool { return c.Field.Webhook != webhook })
	}
	a := Amendment{ref, of("")}
	if admission.RestorerOf(ref.Name) == admission.Kruise {
		a.Changes = append(a.Changes, admission.Change{Field: kruiseTemplate, From: `""`, To: `""`})
	}
	// Kustomize moves the webhooks that a patch names to the front, and mutating ones are called in order.
	var passedOver []admission.Change
	for _, name := range state.WebhookNames() {
		if own := of(name); len(own) > 0 {
			a.Changes = slices.Concat(a.Changes, passedOver, own)
			passedOver = nil
		} else if quoted := object.Quote(name); ref.Kind == object.Mutating.Kind {
			field := object.FieldID{Webhook: name, Name: "name"}
			passedOver = append(passedOver, admission.Change{Field: field, From: quoted, To: quoted})
		}
	}
	return a
}

var kruiseTemplate = object.MetadataField(object.Annotations, admission.KruiseTemplate)

// BuilderOf names the product that builds a configuration from its own settings, so that no patch of it would last.
func BuilderOf(ref finding.Object) string {
	if restorer := admission.RestorerOf(ref.Name); restorer != admission.Kruise {
		return restorer
	}
	return ""
}

// NoPatchLasts is the sentence for a configuration that has a builder.
func NoPatchLasts(ref finding.Object) string {
	return "No patch is safe, since " + BuilderOf(ref) +
		" builds this configuration and would undo it. Make the change in its settings."
}

// NoSafeExemption is the sentence for the hazards that an exemption leaves.
func NoSafeExemption(hazards string) string {
	return "No patch is safe for " + hazards +
		". The webhook exists to check exactly those requests, so an exemption would defeat its purpose."
}

// Patch returns the amendment as Kustomize takes it. It is empty for none.
func (a Amendment) Patch() string {
	return a.write(func(c admission.Change) string { return c.To })
}

func (a Amendment) write(value func(admission.Change) string) string {
	var edits []Edit
	for _, change := range a.Changes {
		edits = append(edits, Edit{change.Field.PathIn(nil), value(change)})
	}
	return MergePatch(a.Object, nil, edits...)
}

// Amendments patches each configuration in one write, so that no controller sees half of a change.
type Amendments []Amendment

func (all Amendments) scripts(Kubectl) (run, undo, backup string) {
	var runs, undos []string
	for _, a := range all {
		script := func(patch string) string {
			text, _ := yaml.YAMLToJSON([]byte(patch)) // A library wrote it.
			return fmt.Sprintf("%s patch %s -p %s", call, asTarget(a.Object), shellQuote(string(text)))
		}
		runs = append(runs, script(a.Patch()))
		undos = append(undos, script(a.write(formerValue)))
	}
	return strings.Join(runs, " && "), strings.Join(undos, " && "), ""
}

func formerValue(c admission.Change) string {
	if c.Field.Name == object.MatchConditions && c.From != "" {
		// The apiserver would merge the old conditions with the new.
		return strings.TrimSuffix(c.From, "]") + `,{"$patch":"replace"}]`
	}
	return c.From
}

// InManifests returns the fix that makes some amendments where the first one's object comes from, or none.
func InManifests(origin gitops.Origin, title, cost string, amendments ...Amendment) []Lasting {
	var patches, names []string
	for _, a := range amendments {
		if patch := a.Patch(); patch != "" {
			patches = append(patches, patch)
			names = append(names, a.Object.Name)
		}
	}
	if patches == nil {
		return nil
	}
	where := "Merge this into the manifest of " + words.List(names, 3) +
		", or give it to Kustomize or a Helm post-renderer as a patch."
	if origin.Owner().Name != "" {
		where = (&Dispute{Object: amendments[0].Object, Deployer: origin.Deployers[0]}).inManifest()
	}
	if admission.RestorerOf(names[0]) == admission.Kruise {
		where += ` It empties the annotation "template", from which OpenKruise would restore the old webhooks, ` +
			"so that OpenKruise copies the new ones into it."
	}
	return []Lasting{{Fix: finding.Fix{
		Title: title, Where: where, Patch: strings.Join(patches, "---\n"), Cost: cost,
		Undo: "Take the patch out, and deploy again.",
	}}}
}

// InCluster is InManifests for what the configuration's controller will keep. It has a command too, unless a
// GitOps tool would undo that.
func InCluster(origin gitops.Origin, title, cost string, amendments ...Amendment) []Lasting {
	fixes := InManifests(origin, title, cost, amendments...)
	isUnfit := func(a Amendment) bool { return !IsName(a.Object.Name) || a.Patch() == "" }
	if fixes != nil && HealerOf(origin) == "" && !slices.ContainsFunc(amendments, isUnfit) {
		fixes[0].Live = Amendments(amendments)
	}
	return fixes
}

// HealerOf returns the GitOps tool that puts back what an object's manifest declares, if it has one.
func HealerOf(origin gitops.Origin) finding.Tool {
	if len(origin.Deployers) == 0 || origin.Deployers[0].Tool == finding.Helm {
		return ""
	}
	return origin.Deployers[0].Tool
}

// CostOf says what an exemption leaves unchecked.
func CostOf(e admission.Exemption) string {
	if len(e.Unchecked) == 0 {
		return ""
	}
	return "The webhook stops checking or mutating the following, even while its backend is up. " +
		"Make sure that they can do without it, and limit who may write them: " + strings.Join(e.Unchecked, "; ") + "."
}

// AddExemption lets the advice sum up a patch, in place of the paragraphs that would describe it.
func (s *Situation) AddExemption(e admission.Exemption) {
	if len(e.Steps) == 0 {
		return
	}
	s.Add("narrowed")
	s.Fill("{steps}", words.List(e.Steps, 6))
	if slices.ContainsFunc(e.Changes, func(c admission.Change) bool { return c.Field.Name == object.Rules }) {
		s.Add("rescoped")
	}
}
