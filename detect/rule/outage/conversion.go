package outage

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tussle/tussle/detect/engine"
	"github.com/tussle/tussle/detect/episode"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/fix"
	"github.com/tussle/tussle/detect/history"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/internal/words"
)

// longestReadRetry ends a run of failed reads, since those that pass are not counted. Informers retry within a minute.
const longestReadRetry = 90 * time.Second

// converts reports whether the webhook is a CRD's conversion webhook, which no rule, selector or policy governs.
func (o *outage) converts() bool { return o.Object.Kind == object.CRD.Kind }

// conversionChange returns what a write did to a CRD's conversion, or nil.
func conversionChange(write *history.Entry) *object.Delta {
	at := slices.IndexFunc(write.Own, func(d object.Delta) bool {
		return strings.HasPrefix(d.Field.Name, "spec.conversion")
	})
	if at < 0 {
		return nil
	}
	return &write.Own[at]
}

// investigateConversion looks for a cause in the past of the CRD and of the backend.
func (r *rule) investigateConversion(c *engine.Cluster, e *episode.Episode) {
	o := outageOf(e)
	if h := c.Histories.Find(o.Object); h != nil {
		if crd := h.LastKnown(); crd != nil {
			caBundle := crd.Get(object.FieldID{Name: object.ConversionCABundle})
			o.addBundleFault(judgeCABundle(caBundle, o.Failures.Top(), o.Message, e.Last))
		}
		findConversionTrigger(e, h)
	}
	r.findDeletions(e)
}

// findConversionTrigger names the latest change to the conversion. It blames only a CA that the errors point to.
func findConversionTrigger(e *episode.Episode, h *history.History) {
	for _, write := range slices.Backward(h.Log) {
		change := conversionChange(write)
		if change == nil || write.At.After(e.First) {
			continue
		}
		isRecent := e.First.Sub(write.At) <= triggerWithin
		brokeTLS := change.Field.Name == object.ConversionCABundle && outageOf(e).Failures.Of(BadTLS) > 0 &&
			(isRecent || removesCA(*change))
		if isRecent || brokeTLS {
			nameTrigger(e, write, change)
		}
		if brokeTLS {
			e.AddParty(write.Who).Writes++
			e.Basis = finding.Bodies
		}
		return
	}
}

func describeConversionRepair(write *history.Entry) string {
	who := write.Who.Label()
	isOff := func(d object.Delta) bool {
		return d.Field.Name == "spec.conversion.strategy" && d.To.String() == "None"
	}
	switch change := conversionChange(write); {
	case write.Write.Deletes():
		return who + " deleted the CRD."
	case slices.ContainsFunc(write.Own, isOff):
		return who + " turned conversion off. The backend may still be down."
	case change != nil:
		return "It ended after " + who + " " + describeChange(*change) + "."
	}
	return ""
}

func (o *outage) describeConversion(s *episode.Draft, how string) {
	s.Situation.Add("conversion")
	s.Summary = fmt.Sprintf("The conversion webhook of %s %sfailed %s in %s: %s", o.Object.Name, how,
		words.Count(o.Requests, "request"), words.Period(s.Lasted()), o.describeFailures(s))
	s.Say("Reads fail as well as writes wherever a version must be converted. " +
		"That can stall garbage collection, the deletion of Namespaces, and tools that list every resource.")
	// Going without conversion can lose data, so it is offered only where there is no backend to bring back.
	if slices.Contains(s.Situation.Traits, NoService) {
		s.Fix = fix.WithoutConversion(o.Backend.Address)
	}
}
