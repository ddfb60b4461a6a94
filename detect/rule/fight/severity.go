package fight

import (
	"time"

	"github.com/tussle/tussle/detect/episode"
	"github.com/tussle/tussle/detect/history"
	"github.com/tussle/tussle/detect/object"
)

// Settings says when a fight fires: once a field is taken back TakeBacks times within Window.
// Changes by A, B, A, B and A are four take-backs, which the code calls reverts: the first change is none.
// It also fires on as many within a week, if more than half that number put a value back within repairWithin.
type Settings struct {
	TakeBacks int           `yaml:"takeBacks"`
	Window    time.Duration `yaml:"window"`
	// Overwrite is how soon a new value must replace another writer's to count as taking it back.
	// An earlier value counts however late it returns, and someone who changes the field once is no party.
	Overwrite time.Duration `yaml:"overwrite"`
	// Without bodies, one writer must follow another within AnswerWithin, Answers times,
	// and in AnswerShare of its turns. A turn is one burst of a writer's writes. The code calls an answer a reaction.
	Answers      int           `yaml:"answers"`
	AnswerWithin time.Duration `yaml:"answerWithin"`
	AnswerShare  float64       `yaml:"answerShare"`
}

// Defaults applies where nothing is set.
var Defaults = Settings{
	TakeBacks: 5, Window: 6 * time.Hour, Overwrite: 5 * time.Minute,
	Answers: 6, AnswerWithin: 5 * time.Second, AnswerShare: 0.8,
}

const (
	// repairWithin is how soon after each deploy a rival puts its value back, in a slow fight.
	repairWithin = time.Hour
	// At a flood's pace nothing but a fight is plausible, and it has lasted for seconds by floodLength reactions.
	floodPace, floodLength = 200 * time.Millisecond, 50
	// An Application's status catches up with a heal within healShowsWithin. If no further heal has come by
	// nextHealWithin, the change is a new one, or something such as a sync window has stopped Argo CD.
	healShowsWithin, nextHealWithin = 5 * time.Second, 15 * time.Minute
)

// slowTurns is where each fight starts. Its severity only rises.
var slowTurns = episode.Info("the writers alternate slowly, which may be intended")

// healedInVain needs TakeBacks self-heals at one revision. The field is unknown, so it is never critical.
var healedInVain = episode.Warning("Argo CD keeps healing it, and it does not stay in sync")

// rateRevert rates a fight with bodies. A field is fast if its latest two rounds took under two minutes.
// Vital are a webhook's address, caBundle, failurePolicy, rules, selectors, conditions and existence,
// and a workload's replicas, template and selector, unless only the order of a list changes.
func rateRevert(revert history.Revert, field *history.FieldOwners, isVital bool) episode.Rating {
	switch {
	case isVital && field.IsFast():
		return episode.Critical("a vital field flips more than once a minute")
	case isVital:
		return episode.Warning("a vital field flips")
	case field.IsFast():
		return episode.Warning("a field flips more than once a minute")
	case revert.Undoing.Restores:
		return episode.Warning("an earlier value keeps coming back")
	}
	return slowTurns
}

// rateTiming rates a fight without bodies. A healthy injector also follows a deployer, so that alone is info.
func (r *rule) rateTiming(e *episode.Episode, schema *object.Schema) episode.Rating {
	f := fightOf(e)
	if len(f.Reactions) < r.settings.Answers {
		return slowTurns
	}
	pace := f.Reactions[len(f.Reactions)-1].Sub(f.Reactions[0]).Abs() / time.Duration(len(f.Reactions)-1)
	conflicts := 0
	for _, s := range e.Writers {
		if s.Conflicts > 0 && e.IsParty(&s.Actor) {
			conflicts += s.Conflicts
		}
	}
	// Pace is the time from one round to the next. With the field unknown, any of admission's objects may be vital.
	isRestless := pace < r.settings.AnswerWithin
	mayBeVital := !schema.Ordinary && len(f.Fields) == 0
	switch several := r.settings.Answers / 2; {
	case mayBeVital && isRestless && conflicts > 0:
		return episode.Critical("the writers alternate every few seconds, and get conflicts")
	case mayBeVital && pace < floodPace && e.Reverts >= floodLength:
		return episode.Critical("the writers alternate more than five times a second")
	case conflicts >= several:
		return episode.Warning("the writers keep getting conflicts")
	case !f.Busy && isRestless:
		return episode.Warning("the writers alternate every few seconds")
	// Only a PUT gives a version without a body.
	case !f.Busy && f.Proven >= several:
		return episode.Warning("the resourceVersions show that these writes change the object")
	}
	return slowTurns
}
