package why

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tussle/tussle/detect/admission"
	"github.com/tussle/tussle/detect/diagnosis"
	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/ingest/kube"
)

var (
	policies     = kube.ClusterWide(kube.AdmissionGroup, "validatingadmissionpolicies", "ValidatingAdmissionPolicy")
	definitions  = kube.ClusterWide("apiextensions.k8s.io", "customresourcedefinitions", "CustomResourceDefinition")
	nodes        = kube.ClusterWide("", "nodes", "Node")
	pods         = kube.Namespaced("", "pods", "Pod")
	firewalls    = kube.Namespaced("networking.k8s.io", "networkpolicies", "NetworkPolicy")
	certificates = kube.Namespaced("cert-manager.io", "certificates", "Certificate")
)

// noteFailure reports whether a read went well, and otherwise says what is unknown for that.
func (q *Inquiry) noteFailure(t kube.Target, err error, unknown string) bool {
	if kube.IsForbidden(err) {
		q.NoteUnseen(fmt.Sprintf("You may not read %s, so %s.", t, unknown))
	} else if err != nil {
		q.NoteUnseen(fmt.Sprintf("Reading %s failed, so %s: %v.", t, unknown, err))
	}
	return err == nil
}

func list[T any](ctx context.Context, q *Inquiry, t kube.Target, unknown string) diagnosis.Listed[T] {
	var items []T
	var unreadable error
	_, err := q.Connection.Client.List(ctx, t, func(object []byte) {
		var item T
		unreadable = errors.Join(unreadable, json.Unmarshal(object, &item))
		items = append(items, item)
	})
	if !q.noteFailure(t, errors.Join(err, unreadable), unknown) {
		return diagnosis.Listed[T]{}
	}
	return diagnosis.Listed[T]{Items: items, Known: true}
}

// get is list for one object.
func get[T any](ctx context.Context, q *Inquiry, t kube.Target, unknown string) (found diagnosis.Listed[T]) {
	object, err := q.Connection.Client.Get(ctx, t)
	if err == nil && object != nil {
		found.Items = make([]T, 1)
		err = json.Unmarshal(object, &found.Items[0])
	}
	if found.Known = q.noteFailure(t, err, unknown); !found.Known {
		found.Items = nil
	}
	return found
}

// ReadCluster reads the webhooks, in the order in which the apiserver calls them, and what all cases share.
func (q *Inquiry) ReadCluster(ctx context.Context) {
	q.cluster.Complete = true
	for _, resource := range []kube.Resource{kube.Mutating, kube.Validating} {
		target := kube.Target{Resource: resource}
		found := list[json.RawMessage](ctx, q, target, "their webhooks are unknown")
		q.cluster.Complete = q.cluster.Complete && found.Known
		q.answer.Summary.Configurations += len(found.Items)
		var all []*diagnosis.Hook
		for _, configuration := range found.Items {
			hooks, err := diagnosis.ReadHooks(configuration)
			q.cluster.Complete = q.noteFailure(target, err, "some webhooks are unknown") && q.cluster.Complete
			all = append(all, hooks...)
		}
		slices.SortStableFunc(all, func(a, b *diagnosis.Hook) int { return strings.Compare(a.Holder.Name, b.Holder.Name) })
		q.cluster.Hooks = append(q.cluster.Hooks, all...)
	}
	if len(q.cluster.Hooks) == 0 {
		return
	}
	var survey fact.Survey
	_, err := q.Connection.Client.List(ctx, kube.Warnings, survey.AddEvent)
	q.noteFailure(kube.Warnings, err, "what a webhook has blocked is unknown")
	q.cluster.Rejections = survey.Rejections
}

// readService reads enough of a webhook's backend to tell whether calls get as far as a connection.
func (q *Inquiry) readService(ctx context.Context, c *diagnosis.Case) {
	called := c.Hook.Service()
	if called == nil {
		return
	}
	key := called.Namespace + "/" + called.Name
	if q.backends[key] == nil {
		const unknown = "tussle cannot tell whether the backend is down"
		all := kube.Target{Resource: kube.Services, Namespace: called.Namespace}
		its := kube.EndpointsOf(called.Namespace, called.Name)
		q.backends[key] = &diagnosis.Backend{
			Services: list[corev1.Service](ctx, q, all, unknown), Slices: list[discoveryv1.EndpointSlice](ctx, q, its, unknown),
		}
	}
	c.Backend = *q.backends[key]
}

// readCauses reads what may explain a webhook that fails.
func (q *Inquiry) readCauses(ctx context.Context, c *diagnosis.Case) {
	if q.cluster.Namespaces == nil {
		q.readSurroundings(ctx)
	}
	if namespace, name, named := c.Hook.CertificateName(); named {
		target := kube.Target{Resource: certificates, Namespace: namespace, Name: name}
		c.Certificate = get[diagnosis.Certificate](ctx, q, target, "the state of its certificate is unknown")
	}
	if c.Hook.Service() == nil {
		return
	}
	const unknown = "a problem behind the Service may be missed"
	in := func(resource kube.Resource) kube.Target {
		return kube.Target{Resource: resource, Namespace: c.Hook.Service().Namespace}
	}
	b := &c.Backend
	b.Workloads.Known = true
	for _, resource := range kube.Workloads {
		found := list[diagnosis.Workload](ctx, q, in(resource), unknown)
		b.Workloads.Items = append(b.Workloads.Items, found.Items...)
		b.Workloads.Known = b.Workloads.Known && found.Known
	}
	if service := c.Service(); service != nil && len(service.Spec.Selector) > 0 {
		selected := in(pods)
		selected.Labels = labels.Set(service.Spec.Selector).String()
		b.Pods = list[corev1.Pod](ctx, q, selected, unknown)
		b.Policies = list[networkingv1.NetworkPolicy](ctx, q, in(firewalls), unknown)
	}
}

func (q *Inquiry) readSurroundings(ctx context.Context) {
	const unknown = "selectors on their labels are not checked"
	if all := list[metav1.PartialObjectMetadata](ctx, q, kube.Target{Resource: kube.Namespaces}, unknown); all.Known {
		q.cluster.Namespaces = admission.Namespaces{}
		for _, namespace := range all.Items {
			q.cluster.Namespaces[namespace.Name] = namespace.Labels
		}
	}
	// Where these cannot be read, the advice covers every platform.
	version, _ := q.Connection.Client.Version(ctx)
	node, _ := q.Connection.Client.First(ctx, kube.Target{Resource: nodes})
	nodeLabels := gjson.GetBytes(node, "metadata.labels.@keys").Raw
	q.cluster.Platform = diagnosis.PlatformOf(version, q.Connection.Server, nodeLabels)
}
