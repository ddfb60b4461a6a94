package live

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tussle/tussle/detect"
	"github.com/tussle/tussle/ingest/kube"
)

// reviewEvery is for what changes with no write to a configuration: a CA's age, and the labels of a backend's Pods.
const reviewEvery = 10 * time.Minute

const withoutPodLabels = ", so it is unknown whether an objectSelector spares the backend's own Pods"

// review hands on the cluster as it now stands, if that is due.
func (s *Source) review(ctx context.Context) {
	s.mu.Lock()
	isDue := time.Since(s.reviewed) > reviewEvery
	configurations := maps.Clone(s.configurations)
	if isDue {
		s.reviewed = time.Now()
	}
	s.mu.Unlock()
	if !isDue || s.problem() != nil {
		return
	}
	objects := detect.NewObjects(s.Rules)
	for _, key := range slices.Sorted(maps.Keys(configurations)) {
		s.addObject(objects, configurations[key])
	}
	isWhole := s.readSurroundings(ctx, objects)
	s.mu.Lock()
	defer s.mu.Unlock()
	// Without the labels that an earlier review had, exempt namespaces would seem to be at risk.
	if isWhole {
		s.Review(objects)
	} else {
		s.reviewed = time.Time{}
	}
}

// readSurroundings adds what a check needs beside the configurations. It reports whether it read all that it may.
func (s *Source) readSurroundings(ctx context.Context, objects *detect.Objects) (isWhole bool) {
	if objects.Len() == 0 {
		return true
	}
	objects.SetKeptLive(s.applications.keepsLive)
	isWhole = true
	add := func(t kube.Target, consequence string) {
		err := s.list(ctx, t, consequence, func(object []byte) { s.addObject(objects, object) })
		isWhole = isWhole && (err == nil || kube.IsForbidden(err))
	}
	add(kube.Target{Resource: kube.Namespaces}, withoutNamespaces)
	read := map[string]bool{}
	for _, b := range s.allBackends() {
		if b.name != "" && b.selectsObjects && !read[b.namespace] {
			read[b.namespace] = true
			for _, resource := range append([]kube.Resource{kube.Services}, kube.Workloads...) {
				add(kube.Target{Resource: resource, Namespace: b.namespace}, withoutPodLabels)
			}
		}
	}
	return isWhole
}

func (s *Source) addObject(objects *detect.Objects, object []byte) {
	if err := objects.Add(object); err != nil {
		s.note(err.Error(), "An object could only be partly checked: "+err.Error()+".")
	}
}
