package fix

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/gitops"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/internal/words"
)

const respectIgnores = "RespectIgnoreDifferences=true"

// ignoredDifference is an entry of an Application's ignoreDifferences. Without its group it would do nothing.
type ignoredDifference struct {
	Group     string   `json:"group,omitempty"`
	Kind      string   `json:"kind"`
	Namespace string   `json:"namespace,omitempty"`
	Name      string   `json:"name"`
	Paths     []string `json:"jqPathExpressions"`
}

func (d *Dispute) ignoreInArgo() []Lasting {
	app := &d.Deployer
	entry := ignoredDifference{Group: object.SchemaOf(d.Object).Group, Namespace: d.Object.Namespace, Name: d.Object.Name}
	_, entry.Kind = typeOf(d.Object, d.State)
	// The sync option copies the live value with a patch, and so freezes the whole of a list that is not merged.
	respects := true
	for _, f := range d.Fields {
		entry.Paths = words.AppendNew(entry.Paths, jqPath(f.Path))
		respects = respects && isMergeable(d.Object, f.Path)
	}
	if entry.Kind == "" || slices.Contains(entry.Paths, "") {
		return nil
	}
	patch := applicationDocument(app)
	*member(patch, "spec", "ignoreDifferences") = *fromJSON(string(toJSON([]ignoredDifference{entry})))
	change := &patchApplication{Application: app.Ref()}
	change.append("/spec/ignoreDifferences", app.Argo.Ignores, toJSON(entry))
	options := slices.Clone(app.Argo.SyncOptions)
	keep := "Keep any entries that are already in these lists."
	cost := "Later changes to " + d.fieldList() + " in Git are never deployed, although the Application shows Synced."
	if !respects {
		cost = "Each sync still resets " + d.fieldList() + " once, but a change to that alone does not trigger a sync. " +
			"RespectIgnoreDifferences must stay off, or no change to that list would ever be deployed."
	}
	switch at := slices.Index(options, respectIgnores); {
	case respects && at < 0:
		options = append(options, respectIgnores)
		change.addSyncOption(app.Argo)
		if app.Argo.Ignores > 0 || !app.IsSeen() {
			cost += " The sync option also applies to every other field that the Application ignores."
		}
	case !respects && at >= 0:
		options = slices.Delete(options, at, at+1)
		change.remove("/spec/syncPolicy/syncOptions/"+strconv.Itoa(at), toJSON(respectIgnores))
		keep = "Keep what it already ignores, and take RespectIgnoreDifferences out of its sync options."
		cost += " Each sync then also resets whatever else the Application ignores, so check that list first."
	}
	if respects || len(options) < len(app.Argo.SyncOptions) {
		*member(patch, "spec", "syncPolicy", "syncOptions") = *fromJSON(string(toJSON(options)))
	}
	return []Lasting{forApplication(app, change, finding.Fix{
		Title: "Have Argo CD ignore " + d.fieldList(), Where: inDeployer(app) + " " + keep,
		Patch: toYAML(patch), Cost: cost,
	})}
}

// DiffWithWebhooks has Argo CD compare with what mutating webhooks make of a manifest. Other tools get nothing.
func (d *Dispute) DiffWithWebhooks() []Lasting {
	app := &d.Deployer
	wanted := []string{"ServerSideDiff=true", "IncludeMutationWebhook=true"}
	options := slices.DeleteFunc(slices.Clone(app.Argo.CompareOptions), func(option string) bool {
		return strings.HasPrefix(option, "ServerSideDiff") || strings.HasPrefix(option, "IncludeMutationWebhook")
	})
	isMissing := func(option string) bool { return !slices.Contains(app.Argo.CompareOptions, option) }
	if app.Tool != finding.ArgoCD || !slices.ContainsFunc(wanted, isMissing) {
		return nil
	}
	change := setCompareOptions{app.Ref(), app.Argo.CompareOptions, append(options, wanted...)}
	patch := applicationDocument(app)
	*member(patch, "metadata", object.Annotations, gitops.CompareOptions) = *textNode(strings.Join(change.To, ","))
	return []Lasting{forApplication(app, change, finding.Fix{
		Title: "Have Argo CD include the webhook's mutations in its diff",
		Where: inDeployer(app), Patch: toYAML(patch),
		Cost: "Argo CD then makes dry-run applies to work out its diff, which call the webhooks. " +
			"What they change no longer shows as a difference.",
	})}
}

// LeaveToOne returns, for each Application that deploys an object, the steps that leave the object to it alone.
// A commit comes between them, so they make no command.
func LeaveToOne(ref finding.Object, apps []gitops.Deployer) (fixes []Lasting) {
	noun := object.SchemaOf(ref).Noun
	for i, stays := range apps {
		var names, sources []string
		for _, leaves := range slices.Concat(apps[:i], apps[i+1:]) {
			names = append(names, leaves.QualifiedName())
			sources = append(sources, titleOf(leaves.Owner))
			if leaves.Parent.Name != "" {
				names[len(names)-1] += " (through " + titleOf(leaves.Parent) + ", which deploys it)"
			}
		}
		fixes = append(fixes, Lasting{Fix: finding.Fix{
			Title: "Leave the " + noun + " to " + stays.QualifiedName(),
			Where: fmt.Sprintf("Follow these steps in order. 1. Set spec.syncPolicy.automated.prune to false in %[1]s. 2. "+
				"Remove the %[2]s from the source of %[3]s, and wait until Argo CD has seen that commit. 3. Sync %[4]s, and "+
				"check that the %[2]s's tracking label or annotation names that Application. 4. Set prune back to what it was.",
				words.List(names, len(names)), noun, words.List(sources, len(sources)), stays.QualifiedName()),
			Cost: "The " + noun + " keeps only what " + stays.QualifiedName() + " declares. If you do the steps in another " +
				"order, Argo CD may prune it.",
			Undo: revertCommit,
		}})
	}
	return fixes
}

// forApplication makes a fix a command too, where the Application is known and nothing would undo that.
func forApplication(app *gitops.Deployer, change Change, written finding.Fix) Lasting {
	if app.IsSeen() && app.Parent.Name == "" {
		return Lasting{Fix: written, Live: change}
	}
	written.Undo = "Put the Application back as it was."
	return Lasting{Fix: written}
}

func applicationDocument(app *gitops.Deployer) *yaml.Node {
	return document("argoproj.io/v1alpha1", gitops.Application, app.Namespace, app.Name)
}

func applicationTarget(ref finding.Object) string {
	return "applications.argoproj.io " + ref.Name + " -n " + ref.Namespace
}

// patchApplication edits an Application's lists, which a merge patch would replace.
// Its tests make it fail, and not lose an entry, if a list has changed since it was seen.
type patchApplication struct {
	Application finding.Object
	Steps, Undo []PatchStep
}

func (c *patchApplication) append(list string, length int, value json.RawMessage) {
	if length == 0 {
		c.add(list, toJSON([]json.RawMessage{value}))
		return
	}
	c.insert(list+"/"+strconv.Itoa(length), value)
}

func (c *patchApplication) add(path string, value json.RawMessage) {
	c.Steps = append(c.Steps, PatchStep{"test", path, json.RawMessage("null")})
	c.insert(path, value)
}

func (c *patchApplication) insert(path string, value json.RawMessage) {
	c.Steps = append(c.Steps, PatchStep{"add", path, value})
	c.Undo = append(c.Undo, PatchStep{"test", path, value}, PatchStep{Op: "remove", Path: path})
}

func (c *patchApplication) remove(path string, value json.RawMessage) {
	c.Steps = append(c.Steps, PatchStep{"test", path, value}, PatchStep{Op: "remove", Path: path})
	c.Undo = append(c.Undo, PatchStep{"add", path, value})
}

func (c *patchApplication) addSyncOption(argo gitops.Argo) {
	if !argo.HasSyncPolicy {
		c.add("/spec/syncPolicy", toJSON(map[string][]string{"syncOptions": {respectIgnores}}))
		return
	}
	c.append("/spec/syncPolicy/syncOptions", len(argo.SyncOptions), toJSON(respectIgnores))
}

func (c *patchApplication) scripts(Kubectl) (run, undo, backup string) {
	target := applicationTarget(c.Application)
	return patchWith(target, c.Steps), patchWith(target, c.Undo), ""
}

type setCompareOptions struct {
	Application finding.Object
	From, To    []string
}

func (c setCompareOptions) scripts(Kubectl) (run, undo, backup string) {
	annotate := call + " annotate --overwrite " + applicationTarget(c.Application) + " " + gitops.CompareOptions
	undo = annotate + "-"
	if len(c.From) > 0 {
		undo = annotate + "=" + strings.Join(c.From, ",")
	}
	return annotate + "=" + strings.Join(c.To, ","), undo, ""
}

func toJSON[T any](value T) json.RawMessage {
	text, _ := json.Marshal(value) // It is given only text, and values that came from JSON.
	return text
}

var (
	plainKey   = regexp.MustCompile(`^[\w./-]+$`)
	identifier = regexp.MustCompile(`^[a-zA-Z_]\w*$`)
)

// jqPath spells a path for jq, or is empty. A field of one webhook stands for that of all.
func jqPath(path object.Path) string {
	var jq string
	if len(path) > 0 && path[0].Name == "webhooks" {
		if len(path) <= 2 {
			return ""
		}
		jq, path = ".webhooks[]?", path[2:]
	}
	for _, step := range path {
		key := strconv.Quote(step.Name)
		if step.IsNumber {
			key = step.Name
		}
		switch {
		case !plainKey.MatchString(step.Name):
			return ""
		case step.By == object.KindAndName:
			jq += `[] | select(.kind + "/" + .name == ` + key + ") | "
		case step.By != "":
			jq += "[] | select(." + strings.TrimSuffix(step.By, object.Whole) + " == " + key + ") | "
		case identifier.MatchString(step.Name):
			jq += "." + step.Name
		default:
			jq += "[" + key + "]"
		}
	}
	return strings.TrimSuffix(strings.ReplaceAll(jq, "| [", "| .["), " | ")
}
