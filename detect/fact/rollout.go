package fact

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/internal/words"
)

// Rollout is a step of the deployment controller towards a new ReplicaSet.
type Rollout struct {
	Deployment finding.Object
	// ReplicaSet is the one that it tried to create. It is empty where only status.collisionCount is seen to rise.
	ReplicaSet string
	// Exists says that the name was taken.
	Exists    bool
	Mutations Mutations
}

var deployments = object.Plain.For("apps", "deployments")

func (d *Digester) isRollout(h Header) bool {
	return h.Resource == "replicasets" && h.Verb == Create && h.Group == deployments.Group &&
		d.catalog.Judged(deployments.Group, deployments.Resource) != nil
}

// addRollout goes by the ReplicaSet's name, which is the Deployment's and a hash, since a log may have no bodies.
func (r *request) addRollout() {
	name, exists := r.ObjectRef.Name, r.code() == http.StatusConflict
	hashAt := strings.LastIndexByte(name, '-')
	if r.digester.isRollout(r.header()) && hashAt > 0 && (exists || r.succeeded()) {
		r.add("rollout").Rollout = &Rollout{
			Deployment: deployments.Ref(words.Intern(r.ObjectRef.Namespace), words.Intern(name[:hashAt])),
			ReplicaSet: words.Clip(name, words.MaxName), Exists: exists, Mutations: r.mutations(),
		}
	}
}

// collision returns the fact that a write of the API shows, if a Deployment has given up a ReplicaSet's name.
func collision(before, after *Version, write Fact) []Fact {
	count := func(v *Version) int64 {
		return v.decoded.State.Get(object.FieldID{Name: "status.collisionCount"}).Parsed().Int()
	}
	if after.object.Kind != deployments.Kind || count(after) <= count(before) {
		return nil
	}
	write.Key = Hash(strconv.FormatUint(write.Key, 10), "rollout")
	return []Fact{{Evidence: write.Evidence, Who: write.Who, Rollout: &Rollout{Deployment: after.object}}}
}
