package fact

import (
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/gitops"
	"github.com/tussle/tussle/internal/words"
)

// Applications is what one list of Argo CD's Applications showed.
type Applications struct {
	Read      time.Time
	Deployers []*gitops.Deployer
	// Undone has the heals whose objects are out of sync again.
	Undone []Heal
}

// Heal is an object that Argo CD has put back to what Git still has.
type Heal struct {
	Object finding.Object `json:"object"`
	// Kind is as the manifest has it. In Object, a custom resource has its plural.
	Kind  string        `json:"kind"`
	Owner finding.Owner `json:"owner"`
	// Elsewhere says that the Application deploys to another cluster than its own.
	Elsewhere bool `json:"elsewhere,omitempty"`
	// Shared says that another Application has the object too.
	Shared bool `json:"shared,omitempty"`
	// Heals counts all that the Application has made at this revision, and Finished is when the last did.
	Heals    int       `json:"heals"`
	Finished time.Time `json:"finished"`
}

// ApplicationStatus is what one Application says of the objects that it deploys.
type ApplicationStatus struct {
	// Deployer is nil, and all else empty, if the object is no whole Application.
	Deployer *gitops.Deployer
	Undone   []Heal
	// Holding has the objects that were healed last, and are still Synced.
	Holding []Heal
	// KeepsLive has the objects in this cluster that are Synced, and whose ignored fields a sync leaves as they are.
	KeepsLive []finding.Object
}

// ReadApplicationStatus takes an Application as JSON, and the address at which its cluster was reached.
func (d *Digester) ReadApplicationStatus(application []byte, server string) (status ApplicationStatus) {
	app := gjson.ParseBytes(application)
	if status.Deployer = gitops.Read("argoproj.io", "applications", app); status.Deployer == nil {
		return status
	}
	argo := status.Deployer.Argo
	here := []string{"in-cluster", "https://kubernetes.default.svc", strings.TrimSuffix(server, "/")}
	isHere := slices.Contains(here, strings.TrimSuffix(argo.Destination, "/"))
	respects := slices.Contains(argo.SyncOptions, "RespectIgnoreDifferences=true")
	healed := healedResources(app)
	for _, resource := range app.Get("status.resources").Array() {
		kind, sync := resource.Get("kind").Str, resource.Get("status").Str
		ref := func() finding.Object {
			schema := d.catalog.ForKind(resource.Get("group").Str+"/"+resource.Get("version").Str, kind)
			return schema.Ref(words.Intern(resource.Get("namespace").Str), words.Intern(resource.Get("name").Str))
		}
		if sync == "Synced" && respects && isHere {
			status.KeepsLive = append(status.KeepsLive, ref())
		}
		isIt := func(other gjson.Result) bool { return isSameResource(resource, other) }
		// Whoever may write an Application may write its status, and leave anything out.
		if kind == "" || resource.Get("name").Str == "" || !slices.ContainsFunc(healed, isIt) {
			continue
		}
		heal := Heal{
			Object: ref(), Kind: words.Intern(kind), Owner: status.Deployer.Owner, Elsewhere: !isHere,
			Shared:   isShared(app, kind+"/"+resource.Get("name").Str),
			Heals:    int(app.Get("status.operationState.operation.sync.autoHealAttemptsCount").Int()),
			Finished: app.Get("status.operationState.finishedAt").Time().UTC(),
		}
		switch sync {
		case "OutOfSync":
			status.Undone = append(status.Undone, heal)
		case "Synced":
			status.Holding = append(status.Holding, heal)
		}
	}
	return status
}

// healedResources returns what the last operation wrote, if that was a self-heal to what Git still has,
// and there will be another.
func healedResources(app gjson.Result) []gjson.Result {
	automated, last := app.Get("spec.syncPolicy.automated"), app.Get("status.operationState")
	revision := func(of gjson.Result) string { return of.Get("revision").Str + of.Get("revisions|@ugly").Raw }
	if !automated.Get("selfHeal").Bool() || automated.Get("enabled").Type == gjson.False ||
		last.Get("phase").Str != "Succeeded" || last.Get("operation.sync.autoHealAttemptsCount").Int() == 0 ||
		revision(last.Get("syncResult")) != revision(app.Get("status.sync")) {
		return nil
	}
	// An object that only waits to be pruned is listed too, as PruneSkipped.
	return slices.DeleteFunc(last.Get("syncResult.resources").Array(), func(result gjson.Result) bool {
		return result.Get("status").Str != "Synced" && result.Get("status").Str != "Pruned"
	})
}

// isSameResource allows for a sync's result, which gives a cluster-wide object the destination's namespace.
func isSameResource(resource, result gjson.Result) bool {
	same := func(key string) bool { return resource.Get(key).Str == result.Get(key).Str }
	return same("group") && same("kind") && same("name") && (same("namespace") || resource.Get("namespace").Str == "")
}

func isShared(app gjson.Result, kindAndName string) bool {
	warnings := app.Get(`status.conditions.#(type=="SharedResourceWarning")#.message`).Array()
	return slices.ContainsFunc(warnings, func(message gjson.Result) bool {
		return strings.HasPrefix(message.Str, kindAndName+" ")
	})
}

// Fact returns the reading as what is known at a time.
func (s *Applications) Fact(at time.Time) *Packed {
	return Whole(&Fact{Evidence: lookAt("applications", at), Applications: s})
}
