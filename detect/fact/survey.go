package fact

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/internal/words"
)

const maxRejections = 256

// Survey is what the API showed of webhooks' backends at one moment.
type Survey struct {
	// Services lacks those that could not be read.
	Services   map[Address]Service
	Rejections []Rejection
	// Written has, by webhook, when its configuration was last written.
	Written map[string]time.Time
	// Metrics is nil if they could not be read.
	Metrics *Metrics
	// Unwatched has the webhook configurations that are not followed.
	Unwatched map[finding.Object]*object.State
	// Namespaces has each one's labels. It is nil if they could not be read.
	Namespaces map[string]labels.Set
	// Complete says that every webhook configuration of the cluster is being watched, or is in Unwatched.
	Complete bool
}

// Service is the state of a backend. The zero value is one that does not exist.
type Service struct {
	Exists bool
	// External says that it is only a DNS name, and so has neither ports nor endpoints to judge.
	External bool
	Ready    bool
	Ports    []int64
	// Selector is as kubectl takes it.
	Selector string
	// Written is when it, or one of its EndpointSlices, was last written.
	Written time.Time
}

// Rejection is an Event that tells of a failed call.
type Rejection struct {
	Webhook, Message string
	Address          Address
	// Victim is the Event's object, such as "ReplicaSet shop/web-5d9c".
	Victim, Namespace string
	Count             int
	First, Last       time.Time
}

// AddService takes a Service, which is nil if there is none, and its EndpointSlices as JSON.
// One that could not be read is not to be added: its findings then stay as they are.
func (s *Survey) AddService(namespace, name string, service []byte, endpointSlices [][]byte) {
	if s.Services == nil {
		s.Services = map[Address]Service{}
	}
	s.Services[Address{Namespace: namespace, Service: name}] = readService(service, endpointSlices)
}

// IsDown reports whether a Service that was added is gone, or has no ready endpoint.
func (s *Survey) IsDown(namespace, name string) bool {
	service, known := s.Services[Address{Namespace: namespace, Service: name}]
	return known && !service.External && (!service.Exists || !service.Ready)
}

func readService(object []byte, endpointSlices [][]byte) Service {
	spec := gjson.GetBytes(object, "spec")
	s := Service{Exists: object != nil, External: spec.Get("type").Str == "ExternalName"}
	for _, port := range spec.Get("ports.#.port").ForEach {
		s.Ports = append(s.Ports, port.Int())
	}
	var terms []string
	for key, value := range spec.Get("selector").ForEach {
		terms = append(terms, key.Str+"="+value.Str)
	}
	s.Selector = strings.Join(terms, ",")
	s.Written = LastWritten(object)
	for _, slice := range endpointSlices {
		s.Written = Later(s.Written, LastWritten(slice))
	}
	s.Ready = slices.ContainsFunc(endpointSlices, func(slice []byte) bool {
		// The API takes an endpoint that does not say as ready.
		return slices.ContainsFunc(gjson.GetBytes(slice, "endpoints").Array(), func(endpoint gjson.Result) bool {
			return endpoint.Get("conditions.ready").Type != gjson.False
		})
	})
	return s
}

// LastWritten returns the latest time in an object's managedFields.
func LastWritten(object []byte) (last time.Time) {
	for _, at := range gjson.GetBytes(object, "metadata.managedFields.#.time").ForEach {
		last = Later(last, at.Time())
	}
	return last
}

// AddUnwatched takes a webhook configuration that is not followed.
func (s *Survey) AddUnwatched(v *Version) {
	if s.Unwatched == nil {
		s.Unwatched = map[finding.Object]*object.State{}
	}
	s.Unwatched[v.object] = v.decoded.State
}

// AddEvent keeps a core/v1 Event if it tells of a failed call.
func (s *Survey) AddEvent(object []byte) {
	event := gjson.ParseBytes(object)
	call := ReadFailedCall(event.Get("message").Str)
	if call == nil || len(s.Rejections) == 2*maxRejections {
		return
	}
	// One webhook's many Events must leave room for another's.
	isSame := func(r Rejection) bool { return r.Webhook == call.Webhook }
	if len(s.Rejections) >= maxRejections && slices.ContainsFunc(s.Rejections, isSame) {
		return
	}
	about := event.Get("involvedObject")
	namespace := words.Intern(about.Get("namespace").Str)
	r := Rejection{
		Webhook: call.Webhook, Message: call.Message, Address: call.Address, Namespace: namespace,
		Victim: words.Intern(about.Get("kind").Str + " " + strings.TrimPrefix(namespace+"/"+about.Get("name").Str, "/")),
		Count:  int(max(1, event.Get("count").Int(), event.Get("series.count").Int())),
	}
	// Each of the two Event APIs fills in times of its own.
	for _, path := range []string{"series.lastObservedTime", "lastTimestamp", "eventTime", "metadata.creationTimestamp"} {
		r.Last = cmp.Or(r.Last, event.Get(path).Time().UTC())
	}
	r.First = cmp.Or(event.Get("firstTimestamp").Time().UTC(), event.Get("eventTime").Time().UTC(), r.Last)
	s.Rejections = append(s.Rejections, r)
}

// Fact returns the survey as of a time. It is not to be changed afterwards.
func (s *Survey) Fact(at time.Time, complete bool) *Packed {
	s.Complete = complete
	return Whole(&Fact{Evidence: lookAt("survey", at), Survey: s})
}
