package why

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/tussle/tussle/detect/admission"
	"github.com/tussle/tussle/ingest/kube"
)

// request is an attempt, with what a dry run of it would send.
type request struct {
	admission.Attempt
	target kube.Target
	body   []byte
}

// String writes "CREATE of Pod shop/web".
func (r *request) String() string {
	name := cmp.Or(r.Name, cmp.Or(r.Object, r.OldObject).GetGenerateName()+"*")
	return fmt.Sprintf("%s of %s %s", r.Operation, r.Kind.Kind, path.Join(r.Namespace, name))
}

// named returns the request for an object that may exist.
func (t *tracer) named(ctx context.Context, typeName, name string) (*request, error) {
	resource, err := t.catalog.Find(typeName)
	if err != nil {
		return nil, err
	}
	bare := &unstructured.Unstructured{}
	bare.SetGroupVersionKind(kindOf(resource))
	bare.SetName(name)
	r, stored, err := t.begin(ctx, resource, bare)
	switch {
	case err != nil:
		return nil, err
	case stored == nil:
		t.NoteUnseen(fmt.Sprintf("There is no %s, so tussle assumes a new object with no labels "+
			"and no other fields.", r.target))
		r.Sketch = true
		return r, t.finish(r, bare, nil)
	// What matters about a Pod is settled when it is created.
	case t.Operation == admissionv1.Create, t.Operation == "" && resource.String() == pods.String():
		r.Operation = admissionv1.Create
		r.Object = asNew(stored)
		r.Name = r.Object.GetName()
		if owner := metav1.GetControllerOf(stored); owner != nil && !t.Probe && r.Kind.Kind == pods.Kind {
			r.User = admission.PodCreator(owner.Kind)
		}
		t.NoteUnseen(fmt.Sprintf("%s is checked as if it were created now, with whatever admission has already added to it.",
			r.target))
		r.body, err = r.Object.MarshalJSON()
		return r, err
	}
	return r, t.finish(r, &unstructured.Unstructured{Object: map[string]any{}}, stored)
}

// declared returns the request with which "kubectl apply" would bring an object about.
func (t *tracer) declared(ctx context.Context, wanted *unstructured.Unstructured) (*request, error) {
	kind := wanted.GroupVersionKind()
	if kind.Kind == "" || kind.Version == "" {
		return nil, errors.New("not a Kubernetes object: it needs apiVersion and kind")
	}
	resource, err := t.catalog.Find(kind.Kind + "." + kind.Version + "." + kind.Group)
	switch namespace := wanted.GetNamespace(); {
	case err != nil || resource.Kind != kind.Kind:
		return nil, fmt.Errorf("the cluster does not serve the kind %q in %q", kind.Kind, wanted.GetAPIVersion())
	case wanted.GetName()+wanted.GetGenerateName() == "":
		return nil, errors.New("metadata.name is not set")
	case resource.Namespaced && t.NamespaceIsGiven && namespace != "" && namespace != t.Connection.DefaultNamespace:
		return nil, fmt.Errorf("the object is in the namespace %q, and -n says %q", namespace, t.Connection.DefaultNamespace)
	}
	r, stored, err := t.begin(ctx, resource, wanted)
	if err != nil {
		return nil, err
	}
	r.Undefaulted = true
	return r, t.finish(r, wanted, stored)
}

func kindOf(r kube.Resource) schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: r.Group, Version: r.Version, Kind: r.Kind}
}

// begin puts the wanted object in its namespace, and also returns the one that is stored, or nil.
func (t *tracer) begin(
	ctx context.Context, resource kube.Resource, wanted *unstructured.Unstructured,
) (r *request, stored *unstructured.Unstructured, err error) {
	namespace := ""
	if resource.Namespaced {
		namespace = cmp.Or(wanted.GetNamespace(), t.Connection.DefaultNamespace)
	}
	wanted.SetNamespace(namespace)
	r = &request{target: kube.Target{Resource: resource, Namespace: namespace, Name: wanted.GetName()}}
	for _, name := range []string{namespace, wanted.GetName()} {
		if problems := content.IsPathSegmentName(name); len(problems) > 0 {
			return nil, nil, fmt.Errorf("the name %q %s", name, problems[0])
		}
	}
	r.Attempt = admission.Attempt{
		Resource: kindOf(resource).GroupVersion().WithResource(resource.Name), Kind: kindOf(resource),
		Equivalents: t.catalog.Versions(resource), Namespace: namespace, Name: wanted.GetName(),
		NamespaceLabels: t.labelsOf(ctx, namespace), User: t.Connection.User, DryRun: t.Probe,
	}
	if r.Name == "" {
		return r, nil, nil
	}
	text, err := t.Connection.Client.Get(ctx, r.target)
	if err != nil && t.Operation != admissionv1.Create {
		return nil, nil, fmt.Errorf("reading %s: %w; --operation create goes without it", r.target, err)
	}
	if text == nil {
		return r, nil, nil
	}
	stored, err = parse(text)
	return r, stored, err
}

// finish chooses the operation. An update merges the wanted fields into the stored ones.
func (t *tracer) finish(r *request, wanted, stored *unstructured.Unstructured) (err error) {
	r.Operation = cmp.Or(t.Operation, admissionv1.Update)
	switch {
	case stored == nil && t.Operation == "", t.Operation == admissionv1.Create:
		r.Operation = admissionv1.Create
		r.Object = withoutHistory(wanted)
		r.body, err = r.Object.MarshalJSON()
		if r.Kind.Kind == kube.Namespaces.Kind {
			r.Object.SetLabels(labels.Merge(r.Object.GetLabels(), labels.Set{admission.NameLabel: r.Name}))
		}
		return err
	case stored == nil:
		return fmt.Errorf("there is no %s to %s", r.target, strings.ToLower(string(r.Operation)))
	}
	r.OldObject = stored
	if r.Operation == admissionv1.Delete {
		r.Undefaulted = false
		return nil
	}
	// Both were read from JSON.
	r.body, _ = json.Marshal(withoutHistory(wanted).Object)
	before, _ := stored.MarshalJSON()
	merged, err := jsonpatch.MergePatch(before, r.body)
	if err != nil {
		return err
	}
	r.Object, err = parse(merged)
	return err
}

func parse(text []byte) (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	if err := json.Unmarshal(text, &object.Object); err != nil {
		return nil, err
	}
	// Unstructured would take labels of the wrong type for none.
	return object, json.Unmarshal(text, &metav1.PartialObjectMetadata{})
}

// withoutHistory leaves out what the apiserver has written into an object that was saved from a cluster.
func withoutHistory(object *unstructured.Unstructured) *unstructured.Unstructured {
	object = object.DeepCopy()
	for _, field := range []string{
		"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds",
		"managedFields",
	} {
		unstructured.RemoveNestedField(object.Object, "metadata", field)
	}
	delete(object.Object, "status")
	return object
}

// asNew returns a stored object as it was sent. A controller leaves the name to the apiserver.
func asNew(stored *unstructured.Unstructured) *unstructured.Unstructured {
	object := withoutHistory(stored)
	owner := metav1.GetControllerOf(object)
	if object.GetGenerateName() != "" && (owner == nil || owner.Kind != "StatefulSet") {
		object.SetName("")
	}
	if object.GetKind() == pods.Kind {
		unstructured.RemoveNestedField(object.Object, "spec", "ephemeralContainers")
		if owner != nil {
			unstructured.RemoveNestedField(object.Object, "spec", "nodeName")
		}
	}
	return object
}

func (t *tracer) labelsOf(ctx context.Context, name string) labels.Set {
	if _, known := t.labels[name]; known || name == "" {
		return t.labels[name]
	}
	target := kube.Target{Resource: kube.Namespaces, Name: name}
	switch found := get[metav1.PartialObjectMetadata](ctx, t.Inquiry, target, "its labels are unknown"); {
	case !found.Known:
		t.labels[name] = nil
	case len(found.Items) == 0:
		t.NoteUnseen(fmt.Sprintf("The namespace %s does not exist, so tussle assumes that it has only the "+
			"label with its name.", name))
		t.labels[name] = labels.Set{admission.NameLabel: name}
	default:
		t.labels[name] = labels.Merge(found.Items[0].Labels, labels.Set{admission.NameLabel: name})
	}
	return t.labels[name]
}

// podOf returns the request with which a workload's controller makes a Pod, or nil.
func podOf(workload *request) *request {
	creator := admission.PodCreator(workload.Kind.Kind)
	isBuiltIn := workload.Kind.Group == "apps" || workload.Kind.Group == "batch" || workload.Kind.Group == ""
	if creator == nil || !isBuiltIn || workload.Object == nil {
		return nil
	}
	at := []string{"spec", "template"}
	if workload.Kind.Kind == "CronJob" {
		at = append([]string{"spec", "jobTemplate"}, at...)
	}
	template, found, _ := unstructured.NestedMap(workload.Object.Object, at...)
	if !found {
		return nil
	}
	pod := &request{Attempt: admission.Attempt{
		Operation: admissionv1.Create, Resource: kindOf(pods).GroupVersion().WithResource(pods.Name), Kind: kindOf(pods),
		Namespace: workload.Namespace, NamespaceLabels: workload.NamespaceLabels, User: creator,
		Object: &unstructured.Unstructured{Object: template}, Undefaulted: true,
	}}
	pod.Object.SetGroupVersionKind(pod.Kind)
	pod.Object.SetNamespace(pod.Namespace)
	pod.Object.SetGenerateName(workload.Name + "-")
	if workload.Kind.Kind == "StatefulSet" {
		pod.Name = workload.Name + "-0"
		pod.Object.SetName(pod.Name)
	}
	return pod
}
