package kube

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const parallelLookups = 16

// Resource is a kind of object as the API serves it.
type Resource struct {
	Group, Version string
	// Name is the plural that stands in URLs and in RBAC rules.
	Name, Kind string
	Namespaced bool
	// Unwatchable marks one that nobody can watch, such as componentstatuses or metrics.
	Unwatchable bool
}

// AdmissionGroup is that of webhook configurations and admission policies.
const AdmissionGroup = "admissionregistration.k8s.io"

// Every cluster serves these, so they need no discovery.
var (
	Mutating       = ClusterWide(AdmissionGroup, "mutatingwebhookconfigurations", "MutatingWebhookConfiguration")
	Validating     = ClusterWide(AdmissionGroup, "validatingwebhookconfigurations", "ValidatingWebhookConfiguration")
	Namespaces     = ClusterWide("", "namespaces", "Namespace")
	Events         = Namespaced("", "events", "Event")
	Services       = Namespaced("", "services", "Service")
	EndpointSlices = Namespaced("discovery.k8s.io", "endpointslices", "EndpointSlice")
	Workloads      = []Resource{
		Namespaced("apps", "deployments", "Deployment"), Namespaced("apps", "statefulsets", "StatefulSet"),
		Namespaced("apps", "daemonsets", "DaemonSet"),
	}
)

// ClusterWide returns version v1 of a resource without namespaces.
func ClusterWide(group, name, kind string) Resource {
	return Resource{Group: group, Version: "v1", Name: name, Kind: kind}
}

// Namespaced returns version v1 of a resource with namespaces.
func Namespaced(group, name, kind string) Resource {
	return Resource{Group: group, Version: "v1", Name: name, Kind: kind, Namespaced: true}
}

// String writes "deployments.apps".
func (r Resource) String() string { return strings.TrimSuffix(r.Name+"."+r.Group, ".") }

func (r Resource) prefix() string {
	if r.Group == "" {
		return "/api/" + r.Version
	}
	return path.Join("/apis", r.Group, r.Version)
}

// Catalog is the resources that a cluster can list, in the order in which kubectl prefers them.
type Catalog struct {
	entries []catalogEntry
	// Unanswered has the API groups that did not say what they serve, as one whose backend is down does not.
	Unanswered []string
}

type catalogEntry struct {
	Resource
	names []string
	// versions has each in which it is served.
	versions []string
}

// Discover asks the cluster what it serves in the groups that are wanted. The core group is "".
func (c *Client) Discover(ctx context.Context, wanted func(group string) bool) (*Catalog, error) {
	groups, err := decode[metav1.APIGroupList](ctx, c, request{path: "/apis"})
	if err != nil {
		return nil, err
	}
	versions := []schema.GroupVersion{{Version: "v1"}}
	for _, group := range groups.Groups {
		// The preferred version comes first. A custom resource may exist only in a later one.
		for _, version := range group.Versions {
			versions = append(versions, schema.GroupVersion{Group: group.Name, Version: version.Version})
		}
	}
	versions = slices.DeleteFunc(versions, func(v schema.GroupVersion) bool { return !wanted(v.Group) })
	lists := make([]*metav1.APIResourceList, len(versions))
	var lookups errgroup.Group
	lookups.SetLimit(parallelLookups)
	for i, v := range versions {
		lookups.Go(func() error {
			lookup := request{path: Resource{Group: v.Group, Version: v.Version}.prefix(), timeout: reachWithin}
			lists[i], _ = decode[*metav1.APIResourceList](ctx, c, lookup) // It ends up in Unanswered.
			return ctx.Err()
		})
	}
	err = lookups.Wait()
	catalog := &Catalog{}
	for i, v := range versions {
		catalog.add(v, lists[i])
	}
	return catalog, err
}

func (c *Catalog) add(v schema.GroupVersion, list *metav1.APIResourceList) {
	if list == nil {
		c.Unanswered = append(c.Unanswered, v.String())
		return
	}
	for _, r := range list.APIResources {
		at := slices.IndexFunc(c.entries, func(e catalogEntry) bool { return e.Group == v.Group && e.Name == r.Name })
		if at >= 0 {
			c.entries[at].versions = append(c.entries[at].versions, v.Version)
		} else if slices.Contains(r.Verbs, "list") && !strings.Contains(r.Name, "/") {
			c.entries = append(c.entries, catalogEntry{
				Resource: Resource{
					Group: v.Group, Version: v.Version, Name: r.Name, Kind: r.Kind, Namespaced: r.Namespaced,
					Unwatchable: !slices.Contains(r.Verbs, "watch"),
				},
				names:    append(r.ShortNames, r.Name, strings.ToLower(r.Kind)),
				versions: []string{v.Version},
			})
		}
	}
}

// All returns every resource.
func (c *Catalog) All() []Resource {
	all := make([]Resource, len(c.entries))
	for i, e := range c.entries {
		all[i] = e.Resource
	}
	return all
}

// Versions returns all under which the objects of a resource are served. Events are in two groups.
func (c *Catalog) Versions(r Resource) (versions []schema.GroupVersionResource) {
	isEvents := func(r Resource) bool { return r.Name == "events" && (r.Group == "" || r.Group == "events.k8s.io") }
	for _, e := range c.entries {
		if e.Group == r.Group && e.Name == r.Name || isEvents(e.Resource) && isEvents(r) {
			for _, version := range e.versions {
				versions = append(versions, schema.GroupVersionResource{Group: e.Group, Version: version, Resource: e.Name})
			}
		}
	}
	return versions
}

// Find takes a type as kubectl does: "deploy", "Deployment", "deployments.apps" or "deployments.v1.apps".
func (c *Catalog) Find(typeName string) (Resource, error) {
	name, group, qualified := strings.Cut(strings.ToLower(typeName), ".")
	version, afterVersion, _ := strings.Cut(group, ".")
	for _, e := range c.entries {
		switch {
		case !slices.Contains(e.names, name):
		case !qualified || group == e.Group:
			return e.Resource, nil
		case afterVersion == e.Group && slices.Contains(e.versions, version):
			e.Version = version
			return e.Resource, nil
		}
	}
	if len(c.Unanswered) > 0 {
		return Resource{}, fmt.Errorf("the cluster has no resource type %q, unless it is in %s, which did not answer",
			typeName, strings.Join(c.Unanswered, " or "))
	}
	return Resource{}, fmt.Errorf(`the cluster has no resource type %q: "kubectl api-resources" lists them`, typeName)
}
