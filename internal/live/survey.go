package live

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/ingest/kube"
	"github.com/tussle/tussle/internal/words"
)

// eventsEvery spaces the lists of Events, for each of which the apiserver reads all that it has.
// While metrics show no failure, they are needed only for the calls of the other apiservers.
const eventsEvery, calmEventsEvery = 2 * time.Minute, 5 * time.Minute

const withoutNamespaces = ", so selectors on their labels are not checked"

// backend is what a webhook calls.
type backend struct {
	// service is empty for a webhook with a URL.
	service
	webhook string
	// written is when the configuration last was.
	written   time.Time
	failsOpen bool
	// selectsObjects says that the labels of the backend's own Pods decide whether the webhook blocks them.
	selectsObjects bool
}

type service struct{ namespace, name string }

func (s *Source) trackBackends(event kube.Event) {
	object := gjson.ParseBytes(event.Object)
	key := object.Get("kind").Str + "/" + object.Get("metadata.name").Str
	delete(s.backends, key)
	delete(s.configurations, key)
	s.reviewed = time.Time{}
	if event.Type == kube.Deleted {
		return
	}
	s.configurations[key] = event.Object
	for _, webhook := range object.Get("webhooks").ForEach {
		called := webhook.Get("clientConfig.service")
		s.backends[key] = append(s.backends[key], backend{
			service:        service{called.Get("namespace").Str, called.Get("name").Str},
			webhook:        webhook.Get("name").Str,
			written:        fact.LastWritten(event.Object),
			failsOpen:      webhook.Get("failurePolicy").Str == "Ignore",
			selectsObjects: len(webhook.Get("objectSelector").Map()) > 0,
		})
	}
}

func (s *Source) allBackends() []backend {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Concat(slices.Collect(maps.Values(s.backends))...)
}

// list makes a blind spot of a failure, with that consequence.
func (s *Source) list(ctx context.Context, t kube.Target, consequence string, visit func([]byte)) error {
	_, err := s.Client.List(ctx, t, visit)
	s.noteFailure(kube.Target{Resource: t.Resource, Namespace: t.Namespace}, err, consequence)
	return err
}

// survey looks at the Services behind webhooks. It lists them one by one: to watch every EndpointSlice of a cluster
// would cost far more, and need wider rights.
func (s *Source) survey(ctx context.Context) {
	hasWebhooks, collided := slices.ContainsFunc(s.targets, (*target).hasWebhooks), s.collided.Swap(false)
	if !hasWebhooks && !collided || s.problem() != nil {
		return
	}
	backends := s.allBackends()
	survey := s.readServices(ctx, backends)
	if hasWebhooks && len(backends) > 0 {
		survey.Written = map[string]time.Time{}
		for _, b := range backends {
			survey.Written[b.webhook] = fact.Later(survey.Written[b.webhook], b.written)
		}
		s.readMetrics(ctx, survey)
		s.readEvents(ctx, survey, backends)
	}
	s.readNamespaces(ctx, survey)
	isDown := func(b backend) bool { return survey.IsDown(b.namespace, b.name) }
	needsAll := collided || slices.ContainsFunc(backends, isDown) || len(survey.Rejections) > 0 || s.meter.hasFailures()
	complete := s.followsAllWebhooks() || needsAll && s.readUnwatched(ctx, survey)
	s.lastSurvey = survey
	// What could not be read counts as unknown, so a survey that was cut short still tells of the calls that it counted.
	if ctx.Err() == nil || survey.Metrics != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.pass(survey.Fact(time.Now(), complete))
	}
}

func (s *Source) readServices(ctx context.Context, backends []backend) *fact.Survey {
	survey, asked := &fact.Survey{}, map[service]bool{}
	var adding sync.Mutex
	var lists errgroup.Group
	lists.SetLimit(parallelLists)
	for _, b := range backends {
		if b.name == "" || asked[b.service] {
			continue
		}
		asked[b.service] = true
		lists.Go(func() error {
			if object, endpoints, err := s.readService(ctx, b.service); err == nil {
				adding.Lock()
				defer adding.Unlock()
				survey.AddService(b.namespace, b.name, object, endpoints)
			}
			return nil
		})
	}
	_ = lists.Wait() // Failures are blind spots.
	return survey
}

func (s *Source) readService(ctx context.Context, of service) (object []byte, endpoints [][]byte, err error) {
	const consequence = ", so tussle cannot tell whether a backend is down"
	itself := kube.Target{Resource: kube.Services, Namespace: of.namespace, Name: of.name}
	err = s.list(ctx, itself, consequence, func(found []byte) { object = found })
	if err == nil && object != nil {
		its := kube.EndpointsOf(of.namespace, of.name)
		err = s.list(ctx, its, consequence, func(found []byte) { endpoints = append(endpoints, found) })
	}
	return object, endpoints, err
}

// readUnwatched lists all webhook configurations, and reports whether it could.
func (s *Source) readUnwatched(ctx context.Context, survey *fact.Survey) bool {
	for _, resource := range []kube.Resource{kube.Mutating, kube.Validating} {
		_, err := s.Client.List(ctx, kube.Target{Resource: resource}, func(object []byte) {
			if version, err := s.digester.ReadVersion(object, resource.Name, fact.Listed); err == nil {
				survey.AddUnwatched(version)
			}
		})
		if err != nil {
			return false
		}
	}
	return true
}

// readNamespaces keeps their labels current. Open reads them for the first survey.
func (s *Source) readNamespaces(ctx context.Context, survey *fact.Survey) {
	if s.emit == nil {
		return
	}
	byName := map[string]labels.Set{}
	add := func(object []byte) {
		var namespace metav1.PartialObjectMetadata
		_ = json.Unmarshal(object, &namespace) // The apiserver wrote it.
		byName[namespace.Name] = namespace.Labels
	}
	if s.list(ctx, kube.Target{Resource: kube.Namespaces}, withoutNamespaces, add) == nil {
		survey.Namespaces = byName
	}
}

// readEvents lists them at the first and the last look, when a webhook begins to reject requests, and now and then.
func (s *Source) readEvents(ctx context.Context, survey *fact.Survey, backends []backend) {
	var locking []string
	for _, b := range backends {
		if !b.failsOpen && survey.IsDown(b.namespace, b.name) {
			locking = append(locking, b.webhook)
		}
	}
	if survey.Metrics != nil {
		for callee, calls := range survey.Metrics.Calls {
			if calls.Rejected > 0 {
				locking = append(locking, callee.Webhook)
			}
		}
	}
	age := time.Since(s.eventsRead)
	if age > eventsEvery {
		s.eventsOf = nil
	}
	isNew := func(webhook string) bool { return !slices.Contains(s.eventsOf, webhook) }
	isDue := s.lastSurvey == nil || s.isLastLook || slices.ContainsFunc(locking, isNew) ||
		survey.Metrics == nil && age > eventsEvery || age > calmEventsEvery
	if isDue {
		s.eventsRead = time.Now()
		s.eventsOf = words.AppendNew(s.eventsOf, locking...)
	}
	isRead := isDue && s.list(ctx, kube.Warnings, ", so what a webhook has blocked is unknown", survey.AddEvent) == nil
	if !isRead && s.lastSurvey != nil {
		survey.Rejections = s.lastSurvey.Rejections
	}
}

func (s *Source) followsAllWebhooks() bool {
	s.notesMu.Lock()
	defer s.notesMu.Unlock()
	kinds := 0
	for _, t := range s.targets {
		if t.hasWebhooks() && t.Target.Name == "" && t.problem == nil {
			kinds++
		}
	}
	return kinds == 2
}
