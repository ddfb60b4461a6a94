package live

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/ingest/kube"
)

// target is something that is followed.
type target struct {
	kube.Follower
	// judged is unset for a resource that is followed only because it declares a webhook's setting.
	judged bool
	// problem says why it is not being followed just now.
	problem error
}

func resourceOf(served kube.Resource) object.Resource {
	return object.Resource{Group: served.Group, Name: served.Name}
}

func (t *target) resource() object.Resource { return resourceOf(t.Target.Resource) }

func (t *target) hasWebhooks() bool {
	return t.Target.Resource == kube.Mutating || t.Target.Resource == kube.Validating
}

// scope is what the target's lists cover.
func (t *target) scope() fact.Scope {
	scope := fact.Scope{Group: t.Target.Resource.Group, Resource: t.Target.Resource.Name}
	if t.Target.Resource.Namespaced {
		scope.Namespace = t.Target.Namespace
	}
	return scope
}

func (s *Source) addNamedTargets(ctx context.Context) error {
	catalog, err := s.Client.Discover(ctx, func(string) bool { return true })
	if err != nil {
		return fmt.Errorf("cannot ask the cluster for its resource types: %w", err)
	}
	s.applications.findIn(catalog)
	named, err := s.parseNamed(catalog)
	if err != nil {
		return err
	}
	for i, t := range named {
		// Each object is left to one watch, since two would hand its versions over in no order.
		whole := kube.Target{Resource: t.Resource, Namespace: t.Namespace}
		if !slices.Contains(named[:i], t) && (t == whole || !slices.Contains(named, whole)) {
			s.addTarget(t, true)
		}
	}
	// A configuration's drift shows only beside what declares its settings.
	hasWebhooks := slices.ContainsFunc(s.targets, (*target).hasWebhooks)
	for _, served := range catalog.All() {
		isNamed := func(t kube.Target) bool { return t.Resource == served }
		if hasWebhooks && s.declares(resourceOf(served)) && !slices.ContainsFunc(named, isNamed) {
			s.addTarget(kube.Target{Resource: served}, false)
		}
	}
	return nil
}

// parseNamed takes arguments such as "deploy/web" and "deploy,cm".
func (s *Source) parseNamed(catalog *kube.Catalog) (named []kube.Target, _ error) {
	for _, argument := range s.Named {
		types, name, hasName := strings.Cut(argument, "/")
		if hasName && (name == "" || strings.ContainsAny(name, "/,=")) {
			return nil, fmt.Errorf("%q is not TYPE or TYPE/NAME, such as deploy/web", argument)
		}
		for typeName := range strings.SplitSeq(types, ",") {
			resource, err := catalog.Find(typeName)
			if err != nil && len(named) > 0 && !hasName {
				err = fmt.Errorf("%w; for an object of that name, write %s/%s", err, named[len(named)-1].Resource.Name, typeName)
			}
			if err != nil {
				return nil, err
			}
			named = append(named, kube.Target{Resource: resource, Namespace: s.Namespace, Name: name})
		}
	}
	return named, nil
}

// addUsualTargets adds what is always judged, what the rules add to that, and what their drift rules read.
func (s *Source) addUsualTargets(ctx context.Context) error {
	s.addTarget(kube.Target{Resource: kube.Mutating}, true)
	s.addTarget(kube.Target{Resource: kube.Validating}, true)
	catalog, err := s.Client.Discover(ctx, func(group string) bool {
		return len(s.Rules.Resources) > 0 || group == argoGroup ||
			slices.ContainsFunc(object.DefaultResources(), func(r object.Resource) bool { return r.Group == group }) ||
			slices.ContainsFunc(s.Rules.DriftSources(), func(d fact.DriftSource) bool { return d.APIGroup == group })
	})
	if err != nil {
		s.note("discovery", "Only webhook configurations are watched, as the cluster did not say what else it serves: "+
			err.Error()+".")
		return ctx.Err()
	}
	if len(catalog.Unanswered) > 0 {
		s.note("discovery", "Nothing is watched in "+strings.Join(catalog.Unanswered, ", ")+", which did not answer.")
	}
	s.applications.findIn(catalog)
	var unknown []error
	for _, name := range s.Rules.Resources {
		if _, err := catalog.Find(name); err != nil && name != object.All {
			unknown = append(unknown, err)
		}
	}
	if len(unknown) > 0 {
		s.note("resources", "Some of the resources that you asked for are not watched: "+errors.Join(unknown...).Error()+".")
	}
	for _, served := range catalog.All() {
		switch judged := s.digester.Judges(resourceOf(served)) && !s.leavesOut(served); {
		case served == kube.Mutating || served == kube.Validating:
		case s.declares(resourceOf(served)):
			s.addTarget(kube.Target{Resource: served}, judged)
		case judged:
			s.addTarget(kube.Target{Resource: served, Namespace: s.Namespace}, true)
		}
	}
	return nil
}

// leavesOut keeps "all" from fetching every Secret of a cluster, and from polling what is computed for each request.
func (s *Source) leavesOut(served kube.Resource) bool {
	isNamed := slices.ContainsFunc(s.Rules.Resources, func(name string) bool {
		return !strings.EqualFold(name, object.All) && resourceOf(served).Is(name)
	})
	if isNamed || served.Kind != "Secret" {
		return !isNamed && served.Unwatchable
	}
	s.note("secrets", "Secrets were left out. To watch them too, give --resources all,secrets.")
	return true
}

// declares reports whether drift rules read a resource.
func (s *Source) declares(r object.Resource) bool {
	return slices.ContainsFunc(s.Rules.DriftSources(), func(d fact.DriftSource) bool {
		return d.APIGroup == r.Group && d.Resource == r.Name
	})
}
