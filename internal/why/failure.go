package why

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tussle/tussle/detect/diagnosis"
	"github.com/tussle/tussle/detect/fix"
	"github.com/tussle/tussle/ingest/kube"
	"github.com/tussle/tussle/internal/spelling"
	"github.com/tussle/tussle/internal/words"
)

// ExplainErrors looks into each complaint.
func (q *Inquiry) ExplainErrors(ctx context.Context, complaints []diagnosis.Complaint) {
	if len(complaints) > diagnosis.MaxComplaints {
		complaints = complaints[:diagnosis.MaxComplaints]
		q.NoteUnseen(fmt.Sprintf("The text names more than %d webhooks, and the later ones were left out.", len(complaints)))
	}
	for _, complaint := range complaints {
		q.answer.Webhooks = append(q.answer.Webhooks, q.explain(ctx, &complaint)...)
	}
}

// explain returns a step for each webhook that the complaint may be about.
func (q *Inquiry) explain(ctx context.Context, complaint *diagnosis.Complaint) (steps []Step) {
	if complaint.Policy != "" {
		return []Step{q.explainPolicy(ctx, complaint)}
	}
	suspects := complaint.Suspects(q.cluster.Hooks)
	if complaint.IsUnnamed() && len(suspects) == 0 {
		q.say(diagnosis.Unnamed(complaint, &q.cluster))
		return nil
	}
	if !complaint.Converts.Empty() {
		suspects = q.readConversion(ctx, complaint)
	} else if len(suspects) == 0 && q.cluster.Complete && !fix.IsStatic(complaint.Webhook) {
		q.say(fmt.Sprintf("The cluster %s has no webhook called %s. It has been removed since, or the error is from "+
			"another cluster, which --context chooses. The rest of this answer is based on the error text alone.",
			q.Kubectl.Cluster, complaint.Webhook))
	}
	if len(suspects) == 0 {
		suspects = []*diagnosis.Hook{nil}
	}
	before := len(q.answer.Findings)
	for _, hook := range suspects {
		step := Step{Name: complaint.Webhook}
		if hook != nil {
			step = stepOf(hook)
		}
		step.Called = true
		if complaint.Call == nil {
			step.Reason = diagnosis.Denial(complaint, hook)
			q.say(step.Reason)
		} else {
			step.Reason = q.examineOrClear(ctx, hook, complaint)
		}
		steps = append(steps, step)
	}
	if len(q.answer.Findings) > before+1 && !complaint.IsUnnamed() {
		q.say(fmt.Sprintf("%d webhooks are called %s, and the error does not say which one failed. Before you run a "+
			`command, see which one the request goes through: "tussle why -f FILE".`, len(suspects), complaint.Webhook))
	}
	return steps
}

func stepOf(h *diagnosis.Hook) Step {
	return Step{Name: h.Name, Configuration: h.Holder.Name, Kind: h.Holder.Kind, hook: h}
}

func (q *Inquiry) explainPolicy(ctx context.Context, complaint *diagnosis.Complaint) Step {
	var meta *metav1.ObjectMeta
	if q.Connection != nil {
		target := kube.Target{Resource: policies, Name: complaint.Policy}
		for _, policy := range get[metav1.PartialObjectMetadata](ctx, q, target, "its owner is unknown").Items {
			meta = &policy.ObjectMeta
		}
	}
	step := Step{Name: complaint.Policy, Kind: policies.Kind, Called: true}
	step.Reason = diagnosis.PolicyDenial(complaint, meta)
	q.say(step.Reason)
	return step
}

func (q *Inquiry) readConversion(ctx context.Context, complaint *diagnosis.Complaint) []*diagnosis.Hook {
	if q.Connection == nil {
		return nil
	}
	kind := complaint.Converts
	catalog, err := q.Connection.Client.Discover(ctx, func(group string) bool { return group == kind.Group })
	var resource kube.Resource
	if err == nil {
		resource, err = catalog.Find(kind.String())
	}
	const unknown = "this answer is based on the error text alone"
	target := kube.Target{Resource: definitions, Name: resource.String()}
	if !q.noteFailure(target, err, unknown) {
		return nil
	}
	for _, crd := range get[json.RawMessage](ctx, q, target, unknown).Items {
		if hook := diagnosis.ReadConversion(crd); hook != nil {
			return []*diagnosis.Hook{hook}
		}
		q.say("The CRD " + target.Name + " has no conversion webhook now. " +
			"The rest of this answer is based on the error text alone.")
	}
	return nil
}

// ExplainWebhook looks into the webhooks of a name, or else those of a configuration, whose kind may be empty.
func (q *Inquiry) ExplainWebhook(ctx context.Context, kind, name string) error {
	var named, held []*diagnosis.Hook
	var names []string
	for _, hook := range q.cluster.Hooks {
		names = append(names, hook.Name, hook.Holder.Name)
		if hook.Name == name && kind == "" {
			named = append(named, hook)
		} else if hook.Holder.Name == name && (kind == "" || kind == hook.Holder.Kind) {
			held = append(held, hook)
		}
	}
	if len(named) == 0 {
		named = held
	}
	if len(named) == 0 {
		return q.notFound(name, names)
	}
	for _, hook := range named {
		step := stepOf(hook)
		step.Called = !hook.IsOff()
		step.Reason = q.examineOrClear(ctx, hook, nil)
		q.answer.Webhooks = append(q.answer.Webhooks, step)
	}
	return nil
}

func (q *Inquiry) notFound(name string, names []string) error {
	if !q.cluster.Complete {
		return q.errIncomplete()
	}
	hint := "give a webhook's name, the error as it was printed, or an object as TYPE/NAME"
	if meant := spelling.Meant(name, names); meant != "" {
		hint = "did you mean " + meant + "?"
	}
	return fmt.Errorf("the cluster %s has no webhook or configuration called %q; %s",
		q.Kubectl.Cluster, words.Shorten(name, words.MaxName), hint)
}

func (q *Inquiry) errIncomplete() error {
	return fmt.Errorf("the webhooks cannot be listed. %s", q.answer.Summary.BlindSpots[0])
}

// examineOrClear returns the summary of a webhook's finding, or else says what was checked.
func (q *Inquiry) examineOrClear(ctx context.Context, hook *diagnosis.Hook, complaint *diagnosis.Complaint) string {
	c, summary := q.examine(ctx, hook, complaint)
	if summary == "" {
		summary = c.Clear()
		q.say(summary)
	}
	return summary
}

// examine makes a finding of a webhook that fails, and returns its summary. Webhooks with one fault share a finding.
func (q *Inquiry) examine(
	ctx context.Context, hook *diagnosis.Hook, complaint *diagnosis.Complaint,
) (c *diagnosis.Case, summary string) {
	c = &diagnosis.Case{Cluster: &q.cluster, Complaint: complaint, Hook: hook, Now: q.Now}
	if hook != nil {
		q.readService(ctx, c)
	}
	if !c.Fails() {
		return c, ""
	}
	if at := slices.IndexFunc(q.failing, c.Repeats); at >= 0 {
		f := &q.answer.Findings[at]
		if q.failing[at].Hook != hook {
			f.Details = words.AppendNew(f.Details, fmt.Sprintf("The same goes for %s, in %s.", hook.Name, hook.Holder.Name))
		}
		return c, f.Summary
	}
	if hook != nil {
		q.readCauses(ctx, c)
	}
	f := c.Finding(q.Kubectl)
	if at := slices.IndexFunc(q.failing, (*diagnosis.Case).LacksTunnel); at >= 0 && c.LacksTunnel() {
		f.Incident = q.answer.Findings[at].Incident
	}
	q.failing = append(q.failing, c)
	q.answer.Findings = append(q.answer.Findings, f)
	return c, f.Summary
}
