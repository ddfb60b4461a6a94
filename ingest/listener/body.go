package listener

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"

	"github.com/dustin/go-humanize"

	"github.com/tussle/tussle/ingest/internal/unpack"
)

const (
	// maxUnpacking bounds the requests that are being unpacked or checked, which takes memory that the
	// budget cannot count.
	maxUnpacking = 2
	// maxPooled is the largest body whose buffer is used again. Most are far smaller.
	maxPooled = 8 << 20
)

var bodyBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func (h *handler) read(r *http.Request, held *meter, into *bytes.Buffer) ([]byte, *refusal) {
	if r.ContentLength > h.maxBody {
		return nil, h.overLimit(&http.MaxBytesError{Limit: h.maxBody})
	}
	held.from = http.MaxBytesReader(nil, r.Body, h.maxBody)
	var body []byte
	var err error
	if r.ContentLength > 0 && r.ContentLength <= maxPooled {
		into.Reset()
		_, err = into.ReadFrom(held)
		body = into.Bytes()
	} else {
		body, err = io.ReadAll(held)
	}
	if err != nil {
		return nil, cmp.Or(h.overLimit(err), &refusal{http.StatusBadRequest, "the body could not be read: " + err.Error()})
	}
	if len(body) == 0 {
		return nil, &refusal{http.StatusBadRequest, "the body is empty"}
	}
	return body, nil
}

// open unpacks a body, within the same limits as a plain one, and checks whom it speaks for.
func (h *handler) open(ctx context.Context, body []byte, from sender, held *meter) ([]byte, *refusal) {
	if h.unpacking.Acquire(ctx, 1) != nil {
		return nil, &refusal{http.StatusServiceUnavailable, "too many requests are in progress"}
	}
	defer h.unpacking.Release(1)
	if unpack.IsPacked(body) {
		text, err := h.unpack(body, held)
		if refused := h.overLimit(err); refused != nil {
			return nil, refused
		}
		// A damaged body stays packed: the decoder saves what it can, and reports the rest.
		if err == nil {
			body = text
		}
	}
	if from.tied {
		return body, speaksOnlyFor(from.cluster, h.ClusterField, body)
	}
	return body, nil
}

// unpack measures the text before it keeps any, so that a body that is refused takes no memory.
func (h *handler) unpack(body []byte, held *meter) ([]byte, error) {
	size, err := h.unpackTo(io.Discard, body)
	if err != nil {
		return nil, err
	}
	held.release()
	if err := held.charge(size); err != nil {
		return nil, err
	}
	text := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	_, err = h.unpackTo(text, body)
	return text.Bytes(), err
}

func (h *handler) unpackTo(out io.Writer, body []byte) (int64, error) {
	text, err := unpack.Open(bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	return io.Copy(out, http.MaxBytesReader(nil, io.NopCloser(text), h.maxBody))
}

// overLimit returns nil for an error that is not about a limit.
func (h *handler) overLimit(err error) *refusal {
	if errors.Is(err, errOverBudget) {
		return &refusal{http.StatusServiceUnavailable, err.Error()}
	}
	if errors.As(err, new(*http.MaxBytesError)) {
		return &refusal{http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is, or unpacks to, more than %s; "+
			"lower the sender's batch size, such as --audit-webhook-batch-max-size", humanize.IBytes(uint64(h.maxBody)))}
	}
	return nil
}
