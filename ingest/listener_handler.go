package ingest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/dustin/go-humanize"
	"github.com/rs/zerolog"
	"golang.org/x/sync/semaphore"
)

// refusal is an answer other than 200. Its reason goes to the sender and to the log.
type refusal struct {
	status int
	reason string
}

var errNoRoom = errors.New("too many bytes of audit events are in progress")

type auditHandler struct {
	to               Receiver
	senders          senders
	maxBody          int64
	memory, requests *semaphore.Weighted
	log              zerolog.Logger
}

func (h *auditHandler) routes() http.Handler {
	mux := http.NewServeMux()
	for _, pattern := range []string{"POST /audit", "POST /audit/{$}", "POST /audit/{cluster}", "POST /audit/{cluster}/{$}"} {
		mux.Handle(pattern, h)
	}
	// The apiserver reports a wrong URL only in its own log, so it is worth a line in ours.
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		status := http.StatusNotFound
		if r.Method != http.MethodPost {
			w.Header().Set("Allow", http.MethodPost)
			status = http.StatusMethodNotAllowed
		}
		h.refuse(w, r, &refusal{status, "audit events go to POST /audit or /audit/CLUSTER"})
	})
	// Loopback needs no credential, so a web page must not be able to post there.
	return http.NewCrossOriginProtection().Handler(mux)
}

func (h *auditHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if refused := h.accept(w, r); refused != nil {
		h.refuse(w, r, refused)
	}
}

func (h *auditHandler) refuse(w http.ResponseWriter, r *http.Request, refused *refusal) {
	switch refused.status {
	case http.StatusServiceUnavailable:
		// With this header the apiserver tries 55 times, and without it 5.
		w.Header().Set("Retry-After", "2")
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	h.log.Warn().Str("from", r.RemoteAddr).Int("status", refused.status).Msg("refused an audit request: " + refused.reason)
	http.Error(w, refused.reason, refused.status)
}

func (h *auditHandler) accept(w http.ResponseWriter, r *http.Request) *refusal {
	cluster, tied, refused := h.senders.cluster(r)
	if refused != nil {
		return refused
	}
	if !h.requests.TryAcquire(1) {
		return &refusal{http.StatusServiceUnavailable, "too many requests are in progress"}
	}
	defer h.requests.Release(1)
	held := &meteredReader{memory: h.memory}
	defer held.release()
	body, refused := h.read(w, r, held)
	if refused != nil {
		return refused
	}
	if tied {
		if refused := speaksOnlyFor(cluster, body); refused != nil {
			return refused
		}
	}

	ctx, cancel := context.WithTimeout(r.Context(), answerTimeout)
	defer cancel()
	message := Message{Data: body, Cluster: cluster, Position: Position{Source: "request from " + r.RemoteAddr}}
	tally, err := h.to.Deliver(ctx, Batch{Messages: []Message{message}, Await: true})
	if err != nil {
		h.log.Warn().Err(err).Msg("could not store a request's events")
		return &refusal{http.StatusServiceUnavailable, "the events could not be stored just now"}
	}
	// A few bad items are counted and logged. Refusing the rest with them would only lose those too.
	if tally.Events == 0 && len(tally.Problems) > 0 {
		return &refusal{http.StatusBadRequest, "the body holds no audit event: " + tally.Problems[0].Reason}
	}
	return nil
}

func (h *auditHandler) read(w http.ResponseWriter, r *http.Request, held *meteredReader) ([]byte, *refusal) {
	if r.ContentLength > h.maxBody {
		return nil, h.unread(&http.MaxBytesError{Limit: h.maxBody})
	}
	// A compressed body stays so: the decoder knows it by its content, and unpacks it piece by piece.
	held.from = http.MaxBytesReader(w, r.Body, h.maxBody)
	body, err := io.ReadAll(held)
	if err != nil {
		return nil, h.unread(err)
	}
	if len(body) == 0 {
		return nil, &refusal{http.StatusBadRequest, "the body is empty"}
	}
	return body, nil
}

func (h *auditHandler) unread(err error) *refusal {
	if errors.Is(err, errNoRoom) {
		return &refusal{http.StatusServiceUnavailable, err.Error()}
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return &refusal{http.StatusRequestEntityTooLarge, fmt.Sprintf(
			"the body is larger than %s; lower the apiserver's --audit-webhook-batch-max-size", humanize.IBytes(uint64(h.maxBody)))}
	}
	return &refusal{http.StatusBadRequest, "the body could not be read: " + err.Error()}
}

// meteredReader charges bytes to a shared budget as they arrive, so that a sender cannot take up
// the budget by merely announcing a large body.
type meteredReader struct {
	from    io.Reader
	memory  *semaphore.Weighted
	charged int64
}

func (m *meteredReader) Read(p []byte) (int, error) {
	n, err := m.from.Read(p)
	if !m.memory.TryAcquire(int64(n)) {
		return 0, errNoRoom
	}
	m.charged += int64(n)
	return n, err
}

func (m *meteredReader) release() { m.memory.Release(m.charged) }
