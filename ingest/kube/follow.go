package kube

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tussle/tussle/ingest"
)

const (
	// watchSeconds is how long the apiserver keeps one watch open.
	watchSeconds = "600"
	// After a longer break than maxBreak, a watch is not resumed: what it missed would come all at
	// once, and look like a fast fight.
	maxBreak = 10 * time.Second
	// Without the right to watch, a list is repeated about every pollEvery.
	pollEvery = time.Second
	// leastPause keeps a proxy that ends each watch at once from being asked in a tight loop.
	leastPause = 100 * time.Millisecond
)

// EventType says how an object came to be seen.
type EventType string

// Listed is an object as it was found at the start or after a gap. The others are the types of a watch.
const (
	Listed   EventType = "LISTED"
	Added    EventType = "ADDED"
	Modified EventType = "MODIFIED"
	Deleted  EventType = "DELETED"
)

// Event is one version of an object. For an object that went while nobody watched, only its name is known.
type Event struct {
	Type   EventType       `json:"type"`
	Object json.RawMessage `json:"object"`
}

// Follower tells of each version of some objects once, in order, and on its caller's goroutine.
type Follower struct {
	Client *Client
	Target Target
	Visit  func(Event)
	// Health is told nil whenever the objects are being followed, and otherwise why they are not.
	Health func(problem error)
	// Polls is told why the objects can be listed but not watched, so that versions may be missed.
	Polls func(refusal error)

	// version is where the watch goes on. It is empty where a list must come first.
	version string
	known   map[identity]string
	polling bool
	// earlierLeft counts the past versions that this poll may still fetch.
	earlierLeft int
}

type identity struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace,omitempty"`
	UID       string `json:"uid"`
}

func identify(object []byte) (id identity, version string) {
	fields := gjson.GetManyBytes(object, "metadata.name", "metadata.namespace", "metadata.uid", "metadata.resourceVersion")
	return identity{fields[0].Str, fields[1].Str, fields[2].Str}, fields[3].Str
}

// List tells of the objects that are new, changed or gone since they were last seen. Run calls it where needed.
func (f *Follower) List(ctx context.Context) error {
	if f.known == nil {
		f.known = map[identity]string{}
	}
	polled := f.polling && f.version != ""
	f.version = ""
	f.earlierLeft = maxEarlierInAll
	present := map[identity]bool{}
	version, err := f.Client.List(ctx, f.Target, func(object []byte) {
		id, version := identify(object)
		present[id] = true
		switch last, known := f.known[id]; {
		case known && last == version:
		case !polled:
			f.tell(Event{Listed, object})
		case known:
			for _, between := range f.earlier(ctx, id, last, version) {
				f.tell(Event{Modified, between})
			}
			f.tell(Event{Modified, object})
		default:
			f.tell(Event{Added, object})
		}
	})
	if err != nil {
		return err
	}
	for id := range f.known {
		if !present[id] {
			remains, _ := json.Marshal(map[string]identity{"metadata": id}) // Strings always encode.
			f.tell(Event{Deleted, f.Target.Resource.withKind(remains)})
		}
	}
	f.version = version
	return nil
}

func (f *Follower) tell(event Event) {
	id, version := identify(event.Object)
	f.known[id] = version
	if event.Type == Deleted {
		delete(f.known, id)
	}
	f.Visit(event)
}

// Run follows the objects until ctx ends. It retries whatever goes wrong, a missing right too.
func (f *Follower) Run(ctx context.Context) {
	retries := backoff.NewExponentialBackOff()
	retries.MaxInterval = 30 * time.Second
	var brokenSince time.Time
	for ctx.Err() == nil {
		if !brokenSince.IsZero() && time.Since(brokenSince) > maxBreak {
			f.version = ""
		}
		began := time.Now()
		err := f.step(ctx, func() {
			brokenSince = time.Time{}
			f.Health(nil)
		})
		pause := leastPause
		switch {
		case ctx.Err() != nil:
			return
		case err != nil:
			f.Health(err)
			pause = retries.NextBackOff()
			if brokenSince.IsZero() {
				brokenSince = time.Now()
			}
		case f.polling:
			pause = pollPause(time.Since(began))
			retries.Reset()
		default:
			retries.Reset()
		}
		ingest.Pause(ctx, pause)
	}
}

// pollPause varies, so that the lists do not fall into step with a fight and see one side of it alone.
func pollPause(took time.Duration) time.Duration {
	return max(pollEvery/2+rand.N(pollEvery), 2*took)
}

// step lists once, or watches for as long as one watch lasts.
func (f *Follower) step(ctx context.Context, following func()) error {
	if f.version == "" || f.polling {
		if err := f.List(ctx); err != nil {
			return err
		}
	}
	if f.polling {
		following()
		return nil
	}
	switch err := f.watch(ctx, following); {
	case codeOf(err) == http.StatusGone:
		f.version = ""
	case IsForbidden(err), codeOf(err) == http.StatusMethodNotAllowed:
		f.polling = true
		f.Polls(err)
	default:
		return err
	}
	return nil
}

func (f *Follower) watch(ctx context.Context, following func()) error {
	query := f.Target.query()
	query.Set("watch", "true")
	query.Set("resourceVersion", f.version)
	query.Set("allowWatchBookmarks", "true")
	query.Set("timeoutSeconds", watchSeconds)
	return f.Client.send(ctx, request{path: f.Target.path(), query: query}, func(answer io.Reader) error {
		following()
		return f.readEvents(json.NewDecoder(answer))
	})
}

func (f *Follower) readEvents(events *json.Decoder) error {
	for {
		var event Event
		if err := events.Decode(&event); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		switch event.Type {
		case "ERROR":
			var status metav1.Status
			_ = json.Unmarshal(event.Object, &status) // It is an error whatever it says.
			return &StatusError{Code: int(status.Code), Message: status.Message}
		case Added, Modified, Deleted:
			f.tell(event)
		}
		_, f.version = identify(event.Object)
	}
}

// maxEarlier bounds the past versions that one poll fetches of an object, and maxEarlierInAll of all objects.
const maxEarlier, maxEarlierInAll = 8, 32

// earlier returns, oldest first, the versions of an object that came after last and before latest.
// A poll alone would miss a change that is undone within milliseconds, as one side of most fights is.
// But a list may ask for any resourceVersion that etcd has not yet compacted, and needs no further right.
func (f *Follower) earlier(ctx context.Context, id identity, last, latest string) (versions [][]byte) {
	for f.earlierLeft > 0 && len(versions) < maxEarlier {
		number, err := strconv.ParseUint(latest, 10, 64)
		if err != nil {
			break
		}
		f.earlierLeft--
		var found []byte
		then := Target{
			Resource: f.Target.Resource, Namespace: id.Namespace, Name: id.Name, exactly: strconv.FormatUint(number-1, 10),
		}
		// A server that keeps no old versions refuses, or answers with the latest. None is added then.
		_, err = f.Client.List(ctx, then, func(object []byte) { found = object })
		foundID, version := identify(found)
		before, _ := strconv.ParseUint(version, 10, 64)
		if err != nil || foundID != id || version == last || before >= number {
			break
		}
		versions = append(versions, found)
		latest = version
	}
	slices.Reverse(versions)
	return versions
}
