package fight

import (
	"fmt"
	"path"
	"time"

	"github.com/tussle/tussle/detect/engine"
	"github.com/tussle/tussle/detect/episode"
	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/internal/words"
)

const argoManager = "argocd-controller"

// OnFact finds a fight in an Application's status. Argo CD backs off to one heal in five minutes,
// so a short watch of an old fight sees no write at all.
func (r *rule) OnFact(c *engine.Cluster, f *fact.Fact) (changed bool) {
	if f.Applications == nil || c.Doubting {
		return false
	}
	for _, heal := range f.Applications.Undone {
		age := f.Applications.Read.Sub(heal.Finished)
		if heal.Heals < r.settings.TakeBacks || age < healShowsWithin || age > nextHealWithin {
			continue
		}
		about := subjectOf(heal)
		e := c.Current(about, f.At)
		if e == nil {
			e = c.Begin(about, healedInVain, finding.Metadata, f.Evidence, &fight{})
		}
		fightOf(e).Heal = &heal
		c.FireRecurring(e, nil, f.At)
		c.Extend(e, f.Evidence)
		c.Worsen(e, healedInVain)
	}
	return false
}

// subjectOf files an object of another cluster under its Application, since this one may have a namesake.
func subjectOf(heal fact.Heal) episode.Subject {
	if !heal.Elsewhere {
		return fightOver(heal.Object)
	}
	about := fightOver(finding.Object{
		Kind: "applications", Group: "argoproj.io", Namespace: heal.Owner.Namespace, Name: heal.Owner.Name,
	})
	about.Name = healedName(heal)
	return about
}

func healedName(heal fact.Heal) string {
	return heal.Kind + " " + path.Join(heal.Object.Namespace, heal.Object.Name)
}

// isOnlyInStatus reports whether no writes have shown the fight yet.
func (f *fight) isOnlyInStatus() bool { return f.Heal != nil && len(f.Fields)+len(f.Reactions) == 0 }

func describeHeal(s *episode.Draft, heal fact.Heal) {
	s.Sayf("The status of %s counts %s at one revision. The last ended at %s.", heal.Owner.Title(),
		words.Count(heal.Heals, "self-heal"), heal.Finished.Format(time.TimeOnly+" MST"))
	if heal.Shared {
		s.Say("Argo CD reports that another Application manages the same object.")
	}
}

// describeFromStatus writes a fight of which nothing else is known.
func describeFromStatus(s *episode.Draft, heal fact.Heal) {
	what := healedName(heal)
	if heal.Elsewhere {
		what += " in another cluster"
	}
	s.OwnedBy(heal.Owner)
	s.Summary = fmt.Sprintf("%s keeps healing %s, which is out of sync again though Git has not changed",
		heal.Owner.Title(), what)
	s.Writers = append(s.Writers, finding.Party{Writer: finding.Writer{Manager: argoManager}, Label: argoManager})
	s.Situation.Managers = append(s.Situation.Managers, argoManager)
	describeHeal(s, heal)
	s.Say("Argo CD slows down to one self-heal every 5 minutes, so you may see no write while you watch. The " +
		"Application's status names neither the field nor the other writer, which may be a controller or a mutating " +
		"webhook. The Application's diff shows the field, and the object's managedFields show who wrote it.")
}
