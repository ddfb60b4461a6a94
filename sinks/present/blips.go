package present

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/internal/words"
)

// Blips has a sentence for each webhook whose failed calls made no finding.
func Blips(blips []finding.Blip, nameClusters bool) []string {
	var sentences []string
	for _, b := range blips {
		var effects []string
		if b.Rejected > 0 {
			effects = append(effects, "rejected "+words.Count(b.Rejected, "request"))
		}
		if b.Unchecked > 0 {
			effects = append(effects, "failed open for "+words.Count(b.Unchecked, "request"))
		}
		verdict := ". That was too few or too brief to be an outage."
		if !b.RejectingSince.IsZero() {
			verdict = ", and has not been seen to recover."
		}
		sentences = append(sentences, blipName(b, nameClusters)+" "+strings.Join(effects, " and ")+verdict)
	}
	return sentences
}

func blipName(b finding.Blip, nameCluster bool) string {
	if nameCluster {
		return b.Webhook + " in " + b.Cluster
	}
	return b.Webhook
}

// UnendedBlips returns the lockouts that calls which are still failing would become, worst first.
// It joins the webhooks that one command would relieve.
func UnendedBlips(blips []finding.Blip, nameClusters bool, zone *time.Location) (all []*finding.Finding) {
	left := slices.DeleteFunc(slices.Clone(blips), func(b finding.Blip) bool { return b.RejectingSince.IsZero() })
	slices.SortStableFunc(left, func(a, b finding.Blip) int { return a.RejectingSince.Compare(b.RejectingSince) })
	for _, alike := range Group(left, func(b finding.Blip) [2]string { return [2]string{b.Cluster, b.Command} }) {
		first := alike[0]
		f := &finding.Finding{Command: first.Command, Cost: first.Cost, Undo: first.Undo}
		var names []string
		for _, b := range alike {
			f.Severity = max(f.Severity, b.Severity)
			names = append(names, blipName(b, nameClusters))
		}
		f.Summary = "Calls to " + words.List(names, 3) + " have failed since " + Time(first.RejectingSince, zone) +
			", and no similar request has passed since. It is too early to tell whether this is a lockout or a restart."
		all = append(all, f)
	}
	slices.SortStableFunc(all, func(a, b *finding.Finding) int { return cmp.Compare(b.Severity, a.Severity) })
	return all
}
