package ingest_test

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/tussle/tussle/ingest"
	"github.com/tussle/tussle/ingest/decode"
	"github.com/tussle/tussle/ingest/files"
	"github.com/tussle/tussle/ingest/follow"
	"github.com/tussle/tussle/ingest/listener"
	"github.com/tussle/tussle/internal/testkit/exportform"
	"github.com/tussle/tussle/internal/testkit/streamtest"
)

func requestOf(event *ingest.Event) ingest.Request {
	request := ingest.Request{Verb: event.Verb}
	if ref := event.ObjectRef; ref != nil {
		request.Group, request.Resource = ref.APIGroup, ref.Resource
		request.Subresource, request.Namespace = ref.Subresource, ref.Namespace
	}
	if event.ResponseStatus != nil {
		request.Code = int(event.ResponseStatus.Code)
	}
	for key := range event.Annotations {
		request.FailedOpen = request.FailedOpen || strings.HasPrefix(key, "failed-open.")
	}
	return request
}

func (r reading) selected() reading {
	declined := func(event *ingest.Event) bool { return !usualSelect(requestOf(event)) }
	return reading{events: slices.DeleteFunc(slices.Clone(r.events), declined)}
}

func calledBy(event *ingest.Event) string {
	var names []string
	for key, call := range event.Annotations {
		if strings.HasPrefix(key, "mutation.webhook.") {
			names = append(names, fmt.Sprintf(" %s/%s ", gjson.Get(call, "configuration"), gjson.Get(call, "webhook")))
		}
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), "")
}

// passed works out Tally.Passed from the decoded events.
func (r reading) passed(cluster string) map[ingest.RequestClass][]ingest.PassSlot {
	admitted := regexp.MustCompile(
		`^409 create|^(2..|101) (create|update|patch|delete|get pods/(exec|attach|portforward)$)`)
	var tally ingest.Tally
	for _, event := range r.events {
		q := requestOf(event)
		if event.Stage == "ResponseComplete" && !q.FailedOpen &&
			admitted.MatchString(fmt.Sprintf("%d %s %s/%s", q.Code, q.Verb, q.Resource, q.Subresource)) {
			class := ingest.RequestClass{cluster, q.Verb, q.Group, q.Resource, q.Subresource, q.Namespace, calledBy(event)}
			slot := ingest.PassAt(event.StageTimestamp.Time, event.Origin)
			tally.Add(ingest.Tally{Passed: map[ingest.RequestClass][]ingest.PassSlot{class: {slot}}})
		}
	}
	return tally.Passed
}

func TestLookAlikesDoNotMisleadSelect(t *testing.T) {
	const (
		ref    = `"objectRef":{"resource":"pods","name":"demo"},`
		status = `"responseStatus":{"metadata":{},"code":200},`
		fake   = `"objectRef":{"resource":"secrets"},"responseStatus":{"metadata":{},"code":500},` +
			`"requestReceivedTimestamp":"2030-01-01T00:00:00.000000Z","stageTimestamp":"2030-01-01T00:00:00.000000Z",` +
			`"annotations":{"failed-open.x":"y"}`
		body = `{"a":"response body"}`
	)
	called := func(round int, webhook string) string {
		return fmt.Sprintf(`"mutation.webhook.admission.k8s.io/round_%d_index_0":%q,`, round,
			`{"configuration":"injector","webhook":"`+webhook+`","mutated":false}`)
	}
	escaped := strings.ReplaceAll(`",`+fake, `"`, `\"`)
	for name, edits := range map[string][]string{
		"agent":            {"op/1", escaped},
		"name":             {`"demo"`, `"x\",\"apiGroup\":\"y"`},
		"audit ID":         {`"a1"`, `"a\",\"stage\":\"RequestReceived"`},
		"extra":            {`"zoë"`, `"zoë","extra":{"a":[],"objectRef":["x"],"verb":["get"]}`},
		"impersonation":    {`"userAgent"`, `"impersonatedUser":{"extra":{"a":["{"]}},"userAgent"`},
		"body":             {body, `{"a":1,` + fake + `}`},
		"no objectRef":     {ref, "", body, `{"a":1,` + fake + `}`},
		"no status":        {status, "", body, `{"a":1,` + fake + `}`},
		"no code":          {`,"code":200`, "", `{"spec":` + body + `}`, `{"kind":"Status","code":500}`},
		"message":          {`,"code":200`, `,"message":"a,\"code\":500}","code":409`},
		"annotation value": {"because", "failed-open.x"},
		"annotation":       {`"why"`, `"failed-open.validating.webhook.admission.k8s.io/round_0_index_0"`},
		"calls":            {`"why"`, called(0, "b.io") + called(1, "a.io") + called(2, "b.io") + `"why"`},
		"escaped key":      {`"why"`, `"f\u0061iled-open.x"`},
		"early annotation": {`,"annotations":{"why":"because"}`, "",
			`"responseObject"`, `"annotations":{"failed-open.x":""},"responseObject"`},
		"escaped resource": {`"pods"`, `"p\u006fds"`},
		"first stage":      {"ResponseComplete", "RequestReceived", status, ""},
		"started":          {"ResponseComplete", "ResponseStarted"},
		"exec":             {`"update"`, `"get"`, `"demo"}`, `"demo","subresource":"exec"}`, ":200", ":101"},
	} {
		event := strings.NewReplacer(edits...).Replace(skippedEvent)
		plain := decodeText(event, nil)
		want := requestOf(plain.events[0])
		for _, form := range exportform.All() {
			var asked ingest.Request
			got := decodeText(inForm(form.Name, event), func(r ingest.Request) bool {
				asked = r
				return false
			})
			cluster := cmp.Or(form.Cluster, "default")
			if asked != want || got.counts() != "1 events" || !got.Spans[cluster].Last.Equal(plain.Spans["default"].Last) {
				t.Fatalf("%s as %s: asked %+v, want %+v; %s in %v", name, form.Name, asked, want, got.counts(), got.Spans)
			}
			if diff := gocmp.Diff(plain.passed(cluster), got.Passed, fromAnywhere); diff != "" {
				t.Fatalf("%s as %s:\n%s", name, form.Name, diff)
			}
		}
	}
}

func TestAnEventGluedToACutOneIsFound(t *testing.T) {
	for size := 1; size <= len(skippedEvent); size++ {
		for _, second := range []string{wantedEvent, skippedEvent} {
			text := linesOf(skippedEvent[:size] + second)
			got, want := decodeText(text, usualSelect), decodeText(text, nil)
			if got.counts() != want.counts() || len(got.events) != len(want.selected().events) {
				t.Fatalf("%s gave %s, want %s", text, got.counts(), want.counts())
			}
		}
	}
}

func TestTheTallyIsTheSameInAnyOrderAndWithRepeats(t *testing.T) {
	events := captureOf(t, "captures/busy.jsonl")[:1500]
	native := exportform.Named("native")
	want := decodeText(native.Text(events), usualSelect)
	mixed := slices.Concat(events, events[:300])
	rand.New(rand.NewPCG(7, 7)).Shuffle(len(mixed), func(i, j int) { mixed[i], mixed[j] = mixed[j], mixed[i] })
	var sum ingest.Tally
	for part := range slices.Chunk(mixed, 37) {
		sum.Add(decodeText(native.Text(part), usualSelect).Tally)
	}
	var times []time.Time
	for _, event := range plainlyDecoded(t, events).events {
		times = append(times, event.StageTimestamp.Time)
	}
	slices.SortFunc(times, time.Time.Compare)
	times = slices.CompactFunc(times, time.Time.Equal)
	for _, got := range []ingest.Tally{sum, readText(t, native.Text(mixed), usualSelect).Tally} {
		if diff := gocmp.Diff(want.Passed, got.Passed, fromAnywhere) +
			gocmp.Diff(times[len(times)-8:], got.Latest["default"]); diff != "" {
			t.Error(diff)
		}
	}
}

// selecting is a Receiver that decodes with usualSelect, and stops the stream once it has enough events.
type selecting struct {
	reading
	enough int64
	stop   func()
}

func (*selecting) Resume(string) []byte { return nil }
func (*selecting) Health(error)         {}

func (s *selecting) Deliver(_ context.Context, batch ingest.Batch) (tally ingest.Tally, _ error) {
	for _, m := range batch.Messages {
		tally.Add(decode.New(ingest.Options{Select: usualSelect}).Decode(m, s.keep))
	}
	s.Add(tally)
	if s.Events >= s.enough {
		s.stop()
	}
	return tally, nil
}

func TestSelectGivesTheSameFromEachStream(t *testing.T) {
	events := captureOf(t, "captures/fail-open.jsonl")
	text, plain := exportform.Named("native").Text(events), plainlyDecoded(t, events)
	path := filepath.Join(folderOf(t, map[string]string{"audit.log": text}), "audit.log")
	for name, run := range map[string]func(context.Context, ingest.Receiver) error{
		"pipe": (&files.Pipe{Reader: strings.NewReader(streamtest.Gzip(text))}).Run,
		"file": (&follow.Follower{Path: path}).Run,
		"listener": func(ctx context.Context, to ingest.Receiver) error {
			return postToListener(ctx, to, exportform.Named("event-lists").Text(events))
		},
	} {
		ctx, stop := context.WithCancel(t.Context())
		got := &selecting{enough: int64(len(events)), stop: stop}
		if err := run(ctx, got); err != nil {
			t.Fatal(err)
		}
		sameEvents(t, plain.selected(), got.reading)
		if diff := gocmp.Diff(plain.passed("default"), got.Passed, fromAnywhere); diff != "" || len(got.Passed) == 0 {
			t.Errorf("%s: %d classes passed\n%s", name, len(got.Passed), diff)
		}
	}
}

// postToListener runs a listener until ctx ends, and sends it one request.
func postToListener(ctx context.Context, to ingest.Receiver, body string) error {
	socket, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	stopped := make(chan error, 1)
	go func() { stopped <- (&listener.Listener{Socket: socket}).Run(ctx, to) }()
	// The receiver ends ctx before the answer is sent.
	url := "http://" + socket.Addr().String() + "/audit"
	request, err := http.NewRequestWithContext(context.WithoutCancel(ctx), http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		return err
	}
	answer, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	_ = answer.Body.Close()
	if answer.StatusCode != http.StatusOK {
		return fmt.Errorf("answered %d", answer.StatusCode)
	}
	return <-stopped
}

func TestCallsAreReadHoweverTheirQuotesAreSpelled(t *testing.T) {
	for call, want := range map[string]string{
		`{\u0022configuration\u0022:\u0022a\u0022,\u0022webhook\u0022:\u0022b\u0022,\u0022mutated\u0022:true}`: " a/b ",
		`{\"configuration\": \"a\", \"webhook\": \"b\", \"mutated\": true}`:                                    " a/b ",
		`{\"webhook\":\"b\",\"mutated\":true,\"configuration\":\"a\"}`:                                         "*",
	} {
		event := strings.Replace(skippedEvent, `"why"`, `"mutation.webhook.admission.k8s.io/0":"`+call+`","why"`, 1)
		classes := slices.Collect(maps.Keys(decodeText(event, usualSelect).Passed))
		if len(classes) != 1 || classes[0].Called != want {
			t.Errorf("%s gave %+v, want %q", call, classes, want)
		}
	}
}
