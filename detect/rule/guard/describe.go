package guard

import (
	"cmp"

	"github.com/tidwall/gjson"

	"github.com/tussle/tussle/detect/admission"
	"github.com/tussle/tussle/detect/episode"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/fix"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/internal/words"
)

func (w *weakened) Describe(s *episode.Draft) {
	s.LastsUntilNow()
	s.Resolution = w.Resolution
	// Losses that differ only in their webhooks are told in one sentence.
	type deed struct{ who, effect string }
	var deeds []deed
	webhooks := map[deed][]string{}
	for i := range w.Losses {
		l := &w.Losses[i]
		d := deed{s.Parties.Label(&l.By), l.Effect()}
		// A deletion leads, because it outdoes whatever came before it.
		if l.Member == DeletedObject {
			deeds = append([]deed{d}, deeds...)
		}
		deeds = words.AppendNew(deeds, d)
		webhooks[d] = append(webhooks[d], cmp.Or(l.Webhook, "the "+s.Noun()))
		showLoss(s, l, d.who)
		s.Situation.Add(traitOfLoss(l))
	}
	const mostTold = 8
	var sentences []string
	for _, d := range deeds[:min(len(deeds), mostTold)] {
		subject := words.List(webhooks[d], 2)
		if len(webhooks[d]) > 1 {
			subject = "each of " + subject
		}
		sentences = append(sentences, "After a write by "+d.who+", "+subject+" "+d.effect)
	}
	s.Summarize(sentences)
	if len(s.Situation.Webhooks) == 1 {
		s.Webhook = s.Situation.Webhooks[0]
	}
	describeOrigins(s)
	switch e := s.Episode; {
	case w.Back && e.Ended.IsZero():
		s.Recovering = true
		s.Say("The change has been reverted. The finding stays open for a while, in case it is made again.")
	case w.Back:
	case e.Explained && e.CausedBy != "":
		// The fight's next round would undo any command.
	default:
		w.describeCommand(s)
	}
}

func traitOfLoss(l *Loss) string {
	switch l.Member {
	case Exposure:
		return "exposes"
	case DeletedObject:
		return "deleted"
	}
	return "narrowed"
}

func showLoss(s *episode.Draft, l *Loss, who string) {
	field := object.FieldID{Webhook: l.Webhook, Name: l.Member}
	was, is := gjson.Parse(l.Was), gjson.Parse(l.Is)
	shown := func(name string, value gjson.Result) string {
		if !value.Exists() {
			return finding.Unset
		}
		return object.SchemaOf(s.Object).Value(name, object.Canonical(value)).String()
	}
	var before, after string
	switch l.Member {
	case DeletedObject, RemovedWebhook:
		field.Name = finding.Existence
		before, after = object.Present.String(), object.Absent.String()
	case Exposure:
		field.Name = object.URL
		before, after = admission.AddressOf(was.Get(admission.Address)), admission.AddressOf(is.Get(admission.Address))
	case admission.Address:
		field.Name = object.Service
		if is.Get("url").Exists() {
			field.Name = object.URL
		}
		before, after = admission.AddressOf(was), admission.AddressOf(is)
	default:
		if l.Webhook == "" {
			field.Name = "spec." + l.Member
		}
		before, after = shown(field.Name, was), shown(field.Name, is)
	}
	s.Situation.AddField(field, false)
	s.Show(field, finding.Value{Text: cmp.Or(before, finding.Unset), Writer: "before"},
		finding.Value{Text: after, Writer: who})
}

// describeOrigins gives each party its address, which other findings leave out.
func describeOrigins(s *episode.Draft) {
	for i := range s.Parties {
		party := &s.Parties[i]
		var addresses []string
		for _, writer := range s.Episode.Writers {
			if writer.Actor.SameWriter(party.Actor) && writer.Actor.Address != "" {
				addresses = words.AppendNew(addresses, writer.Actor.Address)
			}
		}
		party.Address = party.Actor.Address
		if len(addresses) > 1 {
			s.Sayf("%s wrote from %s.", party.Label, words.List(addresses, 4))
		}
	}
}

func (w *weakened) describeCommand(s *episode.Draft) {
	change, leftOut := w.Losses.change(s.Object, &w.Repair)
	cost := "Requests that break the policy are refused again."
	switch {
	case change == nil:
		s.Situation.Add("no-command")
	case w.exposesOnly():
		cost = "Requests are no longer sent there, so whatever that host checks or adds is lost."
	case s.Episode.CausedBy != "":
		cost = "This restores the webhook's checks. Run it only once the backend works again, or the outage returns."
	case s.Object.HasWebhooks():
		cost = "This restores the webhook's checks. " +
			"If the change was made to end an outage, repair the backend first, or the outage returns."
	}
	if len(leftOut) > 0 {
		cost += " The command leaves out these annotations, because " +
			"tussle hides their values: " + words.List(leftOut, 3) + "."
	}
	s.Fix = fix.Fix{Change: change, Cost: cost}
}
