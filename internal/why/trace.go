package why

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tussle/tussle/detect/admission"
	"github.com/tussle/tussle/ingest/kube"
	"github.com/tussle/tussle/internal/manifest"
	"github.com/tussle/tussle/internal/words"
)

// MaxObjects bounds those of the files, for each of which the cluster is asked.
const MaxObjects = 500

// Options says which request is meant for an object, and whether it is sent.
type Options struct {
	// Operation is empty for that which fits the object.
	Operation        admissionv1.OperationType
	NamespaceIsGiven bool
	// Probe sends each request as a dry run, once Announce has been told of it.
	Probe    bool
	Announce func(sentence string)
}

// tracer makes requests, and follows them through one cluster's admission chain.
type tracer struct {
	*Inquiry
	Options
	catalog *kube.Catalog
	chain   []link
	// labels has those of the namespaces that were read or are in the files. They are nil where they are unknown.
	labels admission.Namespaces
}

func (q *Inquiry) newTracer(ctx context.Context, options Options) (*tracer, error) {
	if !q.cluster.Complete {
		return nil, q.errIncomplete()
	}
	catalog, err := q.Connection.Client.Discover(ctx, func(string) bool { return true })
	if err != nil {
		return nil, err
	}
	return &tracer{q, options, catalog, q.readChain(ctx, catalog), admission.Namespaces{}}, nil
}

// TraceObject lists what the request for an object meets. For a webhook configuration, it looks into its webhooks.
func (q *Inquiry) TraceObject(ctx context.Context, typeName, name string, options Options) error {
	t, err := q.newTracer(ctx, options)
	if err != nil {
		return err
	}
	resource, err := t.catalog.Find(typeName)
	if err == nil && !options.Probe && (resource == kube.Mutating || resource == kube.Validating) {
		return q.ExplainWebhook(ctx, resource.Kind, name)
	}
	r, err := t.named(ctx, typeName, name)
	if err != nil {
		return err
	}
	if r.Sketch && options.Probe {
		return fmt.Errorf("there is no %s to probe: check -n, or give its manifest with -f", r.target)
	}
	return t.trace(ctx, r)
}

// TraceManifests is TraceObject for the objects of files. It goes on after one that is wrong.
func (q *Inquiry) TraceManifests(ctx context.Context, manifests []manifest.Object, options Options) error {
	t, err := q.newTracer(ctx, options)
	if err != nil {
		return err
	}
	objects, problems := make([]*unstructured.Unstructured, len(manifests)), make([]error, len(manifests))
	for i, m := range manifests {
		objects[i], problems[i] = parse(m.JSON)
		// A dry run of a Namespace leaves it as it was for the requests that follow.
		if problems[i] == nil && objects[i].GetKind() == kube.Namespaces.Kind && !options.Probe {
			t.declareNamespace(ctx, objects[i])
		}
	}
	for i, m := range manifests {
		var r *request
		if problems[i] == nil {
			r, problems[i] = t.declared(ctx, objects[i])
		}
		if problems[i] == nil {
			problems[i] = t.trace(ctx, r)
		}
		if problems[i] != nil {
			problems[i] = fmt.Errorf("%s:%d: %w", m.File, m.Line, problems[i])
		}
	}
	return errors.Join(problems...)
}

// declareNamespace gives a namespace the labels that it will have once the files are applied.
func (t *tracer) declareNamespace(ctx context.Context, namespace *unstructured.Unstructured) {
	if t.Operation == admissionv1.Delete {
		return
	}
	spots := t.answer.Summary.BlindSpots
	t.labels[namespace.GetName()] = labels.Merge(t.labelsOf(ctx, namespace.GetName()), namespace.GetLabels())
	t.labels[namespace.GetName()][admission.NameLabel] = namespace.GetName()
	// That it does not exist yet is no news.
	t.answer.Summary.BlindSpots = spots
}

func (t *tracer) trace(ctx context.Context, r *request) (err error) {
	own := listing{request: r.String()}
	var reply *unstructured.Unstructured
	if t.Probe {
		if own.probe, reply, err = t.probe(ctx, r); own.probe != nil {
			t.answer.Probes = append(t.answer.Probes, *own.probe)
		}
	}
	t.answer.Webhooks = append(t.answer.Webhooks, t.list(ctx, own, r, reply)...)
	if pod := podOf(r); pod != nil {
		t.answer.PodWebhooks = append(t.answer.PodWebhooks, t.list(ctx, listing{request: pod.String()}, pod, nil)...)
		if t.Probe {
			t.NoteUnseen("A dry run of a workload creates no Pod. To reach the webhooks on Pods, probe one of its Pods.")
		}
	}
	return err
}

// list judges each link, and looks into the webhooks that are called. Validators see a dry run's reply, if any.
func (t *tracer) list(ctx context.Context, l listing, r *request, reply *unstructured.Unstructured) []Step {
	var mayBeMutated bool
	var uncertain []string
	for _, link := range t.chain {
		attempt := r.Attempt
		isFinal := reply != nil && !link.mutates()
		if isFinal {
			attempt.Object = reply
			attempt.Name = reply.GetName()
			attempt.Undefaulted = false
		}
		step, readsObject := link.judge(&attempt)
		step.Request = l.request
		hasRefused := l.probe != nil && slices.Contains(l.probe.refusedBy, step.Name)
		if hasRefused && readsObject && (!step.Called || step.Unknown) {
			step.Called = true
			step.Unknown = false
			step.Reason = "the dry run shows that it is called, once defaults and mutations have changed the object"
		}
		l.steps = append(l.steps, step)
		if readsObject && !isFinal && !hasRefused && (mayBeMutated || attempt.Undefaulted && link.readsBody()) {
			uncertain = words.AppendNew(uncertain, step.Name)
		}
		mayBeMutated = mayBeMutated || step.Called && link.mutates() && r.Object != nil
	}
	stopAtRejection(l.steps)
	for _, step := range l.steps {
		// A dry run that passed has cleared those that fail closed.
		if step.Called && step.hook != nil && (l.probe == nil || !l.probe.Admitted || step.hook.FailsOpen()) {
			t.examine(ctx, step.hook, nil)
		}
	}
	if len(uncertain) > 0 {
		t.NoteUnseen(fmt.Sprintf("%s %s checked against the object as you gave it. "+
			"Defaults and earlier mutations may change the result.",
			words.List(uncertain, 6), words.Agree(len(uncertain), "is", "are")))
	}
	isAboutUser := func(s Step) bool { return strings.Contains(s.Reason, "request.userInfo") }
	if r.User != nil {
		l.user = r.User.Username
	} else if slices.ContainsFunc(l.steps, isAboutUser) {
		t.NoteUnseen("The kubeconfig does not show who you are. " +
			"Use --as and --as-group to name the user for matchConditions.")
	}
	if l.probe != nil && l.probe.Admitted && slices.ContainsFunc(l.steps, failsOpen) {
		t.NoteUnseen(`A dry run passes even if the call to a fail-open webhook fails. "tussle live" counts such calls.`)
	}
	t.answer.listings = append(t.answer.listings, l)
	return l.steps
}

// stopAtRejection leaves out what follows a condition that rejects the request.
// The conditions of all validating webhooks are evaluated before any of them is called.
func stopAtRejection(steps []Step) {
	at := slices.IndexFunc(steps, func(s Step) bool { return s.Rejects })
	for i, step := range steps {
		if at >= 0 && step.Called && (i > at || step.Kind == kube.Validating.Kind) {
			steps[i].Called = false
			steps[i].Unknown = false
			steps[i].Reason = "the request is rejected first, by a matchCondition of " + steps[at].Name
		}
	}
}

func failsOpen(s Step) bool { return s.Called && s.hook != nil && s.hook.FailsOpen() }
