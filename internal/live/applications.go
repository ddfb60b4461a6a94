package live

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/ingest/kube"
	"github.com/tussle/tussle/internal/words"
)

const argoGroup = "argoproj.io"

// applicationsEvery spaces the lists of Applications. They are large, and change too often to be watched.
const applicationsEvery = time.Minute

// applications is what is known of Argo CD's.
type applications struct {
	// resource is the zero value in a cluster without Argo CD.
	resource kube.Resource
	tried    time.Time
	// latest is the last list that succeeded, without its deployers.
	latest    fact.Applications
	holding   []fact.Heal
	keepsLive map[finding.Object]bool
}

func (a *applications) findIn(catalog *kube.Catalog) {
	a.resource, _ = catalog.Find("applications." + argoGroup) // Most clusters have none.
}

// surveyApplications passes on what the Applications say. While they cannot be read, that is what they last said,
// so that a fight does not seem to end.
func (s *Source) surveyApplications(ctx context.Context) {
	a := &s.applications
	if a.resource.Name == "" || s.problem() != nil || !s.isLastLook && time.Since(a.tried) < applicationsEvery {
		return
	}
	a.tried = time.Now()
	read, keepsLive := fact.Applications{Read: a.tried}, map[finding.Object]bool{}
	var holding []fact.Heal
	const consequence = ", so a fight in which Argo CD self-heals only every 5 minutes may be missed"
	err := s.list(ctx, kube.Target{Resource: a.resource}, consequence, func(application []byte) {
		status := s.digester.ReadApplicationStatus(application, s.Server)
		if status.Deployer == nil {
			return
		}
		read.Deployers = append(read.Deployers, status.Deployer)
		read.Undone = append(read.Undone, slices.DeleteFunc(status.Undone, s.isNotAskedFor)...)
		holding = append(holding, slices.DeleteFunc(status.Holding, s.isNotAskedFor)...)
		for _, ref := range status.KeepsLive {
			if ref.HasWebhooks() {
				keepsLive[ref] = true
			}
		}
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil && !kube.IsNotFound(err) {
		s.pass(new(a.latest).Fact(time.Now()))
		return
	}
	if !maps.Equal(keepsLive, a.keepsLive) {
		s.reviewed = time.Time{}
	}
	a.latest = fact.Applications{Read: read.Read, Undone: read.Undone}
	a.holding = holding
	a.keepsLive = keepsLive
	s.pass(read.Fact(time.Now()))
}

// describeHolding tells of the Applications that are Synced just now, but whose rival may only be slow.
func (s *Source) describeHolding() (notes []string) {
	const longestBackoff = 5 * time.Minute
	for _, heal := range s.applications.holding {
		if heal.Heals >= s.Rules.Oscillation.TakeBacks && time.Since(heal.Finished) < longestBackoff {
			notes = words.AppendNew(notes, fmt.Sprintf("%s has healed itself %d times at one revision, last at %s. "+
				"It has stayed in sync since then. Unless you have fixed the cause, look again in a few minutes.",
				heal.Owner.Title(), heal.Heals, heal.Finished.Format(time.TimeOnly+" MST")))
		}
	}
	return notes[:min(len(notes), mostChurning)]
}

// isNotAskedFor leaves out the objects of other namespaces and, if any were named, all others.
func (s *Source) isNotAskedFor(heal fact.Heal) bool {
	ref := heal.Object
	if s.Namespace != "" && ref.Namespace != "" && ref.Namespace != s.Namespace {
		return true
	}
	covers := func(t *target) bool {
		what := t.Target
		return what.Resource.Kind == heal.Kind && what.Resource.Group == object.ResourceOf(ref).Group &&
			(what.Name == "" || what.Name == ref.Name)
	}
	return len(s.Named) > 0 && (heal.Elsewhere || !slices.ContainsFunc(s.targets, covers))
}
