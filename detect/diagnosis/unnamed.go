package diagnosis

import (
	"regexp"
	"strings"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/fix"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/detect/rule/outage"
	"github.com/tussle/tussle/internal/words"
)

// Two errors are a webhook's and do not name it: that of a matchCondition, and that of a patch that does not fit.

// IsUnnamed reports whether the error leaves open which webhook it is about.
func (c *Complaint) IsUnnamed() bool { return c.Webhook == "" && c.Policy == "" && c.Converts.Empty() }

var quotingPattern = regexp.MustCompile(`\\+[nt]|[\s"'\\]`)

// bare takes from an expression all that quoting it or wrapping it may have changed.
func bare(expression string) string { return quotingPattern.ReplaceAllString(expression, "") }

// failedCondition returns the name of the webhook's matchCondition that the error quotes, or nothing.
func (c *Complaint) failedCondition(h *Hook) string {
	for _, condition := range h.Spec.MatchConditions {
		if c != nil && strings.HasPrefix(c.condition, bare(condition.Expression+" resulted in error")) {
			return condition.Name
		}
	}
	return ""
}

func (q *inquiry) explainCondition() {
	if name := q.Complaint.failedCondition(q.Hook); name != "" {
		q.Sayf("The error quotes the expression of its matchCondition %s.", name)
		path := append(q.Hook.managedPath(object.MatchConditions, nil), `k:{"name":`+object.Quote(name)+"}", "f:expression")
		q.showWritten(object.FieldID{Webhook: q.Hook.Name, Name: object.MatchConditions},
			q.Hook.Get(object.MatchConditions).String(), lastWriter(q.Hook.Meta, path...))
	}
}

// Unnamed says what an error means whose webhook was not found, and how to find it.
func Unnamed(c *Complaint, cluster *Cluster) string {
	const lookUp = `"tussle why -f FILE" lists the webhooks that a request goes through.`
	if c.condition == "" {
		var names []string
		for _, h := range cluster.Hooks {
			if h.Holder.Kind == object.Mutating.Kind && !h.isOff() {
				names = words.AppendNew(names, h.Name)
			}
		}
		which := "The error does not say which."
		if cluster.Complete && len(names) > 0 {
			which = "The error does not say which, and the cluster has " + words.List(names, 8) + "."
		}
		return strings.Join([]string{
			"A mutating webhook's patch cannot be applied.", which, lookUp, adviceOn(outage.BadPatch),
			`To get requests through, give the webhook a matchCondition whose expression is "false".`,
		}, " ")
	}
	const meaning = "A webhook's matchCondition cannot be evaluated for this request."
	if cluster.Complete {
		return meaning + " No webhook in the cluster has that expression. Either it has been changed since, " +
			"or the error is cut short or from another cluster. " + lookUp
	}
	return strings.Join([]string{
		meaning, `To find the webhook, look for the expression in "kubectl get validatingwebhookconfigurations,` +
			`mutatingwebhookconfigurations -o yaml".`, adviceOn(outage.BadCondition),
		"Until then, failurePolicy: Ignore lets such requests skip the webhook.",
	}, " ")
}

func adviceOn(trait string) string {
	return (&fix.Situation{Traits: []string{trait}}).Advise(finding.Lockout)
}
