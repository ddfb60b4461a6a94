package fix

import (
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/gitops"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/internal/words"
)

// Dispute is a deployer's disagreement with other writers over fields of one object.
type Dispute struct {
	Object finding.Object
	// State may be nil.
	State    *object.State
	Deployer gitops.Deployer
	Fields   []Disputed
	// Rivals names the other writers. ByHand says that they are all people.
	Rivals []string
	ByHand bool
	// Replaces says that the deployer sends the whole object, and so also drops what its manifest leaves out.
	Replaces bool
}

// Disputed is one of those fields.
type Disputed struct {
	ID   object.FieldID
	Path object.Path
	// Ours and Theirs are the JSON that the deployer and the rival last set, if it may be shown. Unset is null.
	Ours, Theirs string
	// Varies says that the rival has set other values too.
	Varies bool
	// Removed says that the deployer takes the field out. Its manifest may have it empty, as in "rules: []".
	Removed bool
}

// mustShip has the fields that are never to be ignored: a change to them would not ship, and nothing would say so.
var mustShip = []string{
	"image", "*.image", "*.images", "spec.selector", "rules", "spec.matchConstraints", "spec.matchResources",
	object.NamespaceSelector, object.ObjectSelector, object.MatchConditions,
}

// isStamp reports whether a field gets a new value with each rollout or restart, so that Git can never hold it.
func (f Disputed) isStamp() bool {
	return object.Covers([]string{"*pod-template-hash*", "*restartedAt*"}, f.ID.Name)
}

// isFilledIn reports whether a field is one that a controller is meant to fill in.
func (d *Dispute) isFilledIn(f Disputed) bool {
	return f.ID.Leaf() == "caBundle" || f.ID.Name == object.Replicas && !d.ByHand || d.isAggregated(f)
}

func (d *Dispute) isAggregated(f Disputed) bool {
	return d.Object.Kind == "ClusterRole" && f.ID.Name == "rules" &&
		(len(d.State.Within(object.FieldID{Name: "aggregationRule"})) > 0 ||
			slices.Contains(d.Rivals, "clusterrole-aggregation-controller"))
}

// Fixes returns the changes that would each end the dispute, best first.
func (d *Dispute) Fixes() []Lasting {
	if len(d.Fields) == 0 {
		return nil
	}
	inSource := d.GiveIn()
	switch {
	case d.ByHand || slices.ContainsFunc(d.Fields, d.mayNotBeIgnored):
		return inSource
	case d.Deployer.Tool == finding.Flux:
		return append(inSource, d.ignoreInFlux()...)
	case d.Deployer.Tool != finding.ArgoCD:
		return inSource
	case slices.ContainsFunc(d.Fields, d.isAggregated):
		return append(inSource, d.ignoreInArgo()...)
	}
	// Unlike a removal from Git, this does not blank the field once more.
	return append(d.ignoreInArgo(), inSource...)
}

func (d *Dispute) mayNotBeIgnored(f Disputed) bool {
	holdsImage := strings.Contains(f.Ours, `"image":`) || containerPattern.MatchString(f.ID.Name) && !f.Removed
	isShipped := object.Covers(mustShip, f.ID.Name) && !d.isAggregated(f) && !f.isStamp()
	return isShipped || holdsImage || f.mayNotBeGivenUp()
}

// mayNotBeGivenUp reports whether the rival's having its way would lose an object, a CA or a webhook's protection.
func (f Disputed) mayNotBeGivenUp() bool {
	switch f.ID.Leaf() {
	case object.FailurePolicy:
		return f.Theirs != `"Fail"`
	case "caBundle":
		return f.Theirs == "null"
	}
	return f.ID.Name == finding.Existence || gitops.NamesApplication(f.ID)
}

// declaration is the patch that makes the rival's value of ours. Maps are merged, so it has to remove keys too.
func (f Disputed) declaration() Edit {
	if strings.HasPrefix(f.Ours, "{") && strings.HasPrefix(f.Theirs, "{") {
		if patch, err := jsonpatch.CreateMergePatch([]byte(f.Ours), []byte(f.Theirs)); err == nil {
			return Edit{f.Path, string(patch)}
		}
	}
	return Edit{f.Path, f.Theirs}
}

// GiveIn takes out of the manifest what a controller fills in, and gives other fields the rival's value.
func (d *Dispute) GiveIn() []Lasting {
	var edits []Edit
	var removed, declared, costs []string
	for _, f := range d.Fields {
		switch {
		case f.mayNotBeGivenUp(), d.isFilledIn(f) && d.Replaces:
			return nil
		case d.isFilledIn(f):
			edits = append(edits, Edit{Path: f.Path})
			removed = words.AppendNew(removed, f.ID.Phrase(false))
			costs = words.AppendNew(costs, d.costOfRemoving(f))
		// A selector is the manifest's with the rival's terms, so it varies with each change in Git.
		case f.Theirs != "" && !f.isStamp() && (!f.Varies || f.ID.Name == object.NamespaceSelector):
			edits = append(edits, f.declaration())
			declared = words.AppendNew(declared, f.ID.Phrase(false))
			costs = words.AppendNew(costs, d.costOfDeclaring(f))
		default:
			return nil
		}
	}
	patch := MergePatch(d.Object, d.State, edits...)
	if patch == "" {
		return nil
	}
	title := "Set " + words.List(declared, 3) + " to the value from " + words.List(d.Rivals, 2)
	if declared == nil {
		title = "Remove " + words.List(removed, 3) + " from the manifest"
	} else if removed != nil {
		title += ", and remove " + words.List(removed, 3)
	}
	return []Lasting{{Fix: finding.Fix{
		Title: title, Where: d.inManifest(), Patch: patch, Cost: sentences(costs...), Undo: revertCommit,
	}}}
}

const revertCommit = "Revert the commit."

func (d *Dispute) costOfRemoving(f Disputed) string {
	switch {
	case d.isAggregated(f):
		return "The next deploy may empty the role for a moment. Rules of your own belong in a second ClusterRole, " +
			"with a label that the aggregationRule selects."
	case f.ID.Name == object.Replicas:
		return "The next deploy may scale to 1 once, until the other writer scales up again."
	}
	return "The next deploy may blank the CA once more, and a new install has none at first. " +
		"Calls fail until it is injected."
}

func (d *Dispute) costOfDeclaring(f Disputed) string {
	switch {
	case slices.Contains(d.Rivals, "admissionsenforcer"):
		return "The webhooks skip AKS's own namespaces, which the enforcer already makes them do."
	case f.ID.Leaf() == object.FailurePolicy:
		return "Requests are refused until the backend is up, also on a first install."
	}
	return "You adopt the other writer's value, so check that you want it. " +
		"If that writer ever sets a different value, the conflict returns."
}

func (d *Dispute) inManifest() string {
	noun := object.SchemaOf(d.Object).Noun
	switch d.Deployer.Kind {
	case gitops.HelmRelease:
		return "Make this change in the chart or values of " + titleOf(d.Deployer.Owner) +
			", or add it to the HelmRelease's spec.postRenderers as a Kustomize patch."
	case gitops.Release:
		return "Make this change in the chart or values of " + titleOf(d.Deployer.Owner) +
			", or in a post-renderer, and upgrade the release."
	}
	return "Make this change to the " + noun + "'s manifest, or add it as a Kustomize patch, in the source of " +
		titleOf(d.Deployer.Owner) + "."
}

func (d *Dispute) fieldList() string {
	var phrases []string
	for _, f := range d.Fields {
		phrases = words.AppendNew(phrases, f.ID.Phrase(false))
	}
	return words.List(phrases, 3)
}

// titleOf names an owner within a sentence, with its source if that is known.
func titleOf(owner finding.Owner) string {
	switch {
	case owner.Name == "":
		return "the " + strings.TrimSpace(owner.Title()) + " that deploys it"
	case owner.Source() == "":
		return "the " + owner.Title()
	}
	return "the " + owner.Title() + " (" + owner.Source() + ")"
}

// inDeployer says where a change to a deployer's own resource has to be made.
func inDeployer(d *gitops.Deployer) string {
	own := d.Owner
	own.Repo, own.Path = "", ""
	switch {
	case d.Parent.Name != "":
		return "Add this to " + titleOf(own) + " as it is declared in " + titleOf(d.Parent) +
			", which would undo a change in the cluster."
	case !d.IsSeen():
		return "Add this to " + titleOf(own) + ". If that is managed in Git, make the change there."
	}
	return "Add this to " + titleOf(own) + ", and to its manifest if you keep one."
}

// sentences joins those that are not empty.
func sentences(all ...string) string {
	return strings.Join(slices.DeleteFunc(all, func(sentence string) bool { return sentence == "" }), " ")
}
