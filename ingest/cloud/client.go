package cloud

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/tidwall/gjson"
	"golang.org/x/time/rate"

	"github.com/tussle/tussle/ingest"
)

const (
	// maxAnswer bounds memory. A longer answer counts as cut, so less is asked for.
	maxAnswer = 16 << 20
	// callTimeout is above the 3 minutes after which Log Analytics gives up by itself.
	callTimeout = 4 * time.Minute
	// retryFor is how long a call is retried. It outlasts a quota that is counted by the minute.
	retryFor = 2 * time.Minute
)

var (
	errCut    = errors.New("the service gave only part of an answer")
	errBroken = errors.New("the answer broke off, or is not this API's")
)

// authorizer adds credentials to a request, and renews them when they expire.
type authorizer func(request *http.Request, body []byte) error

// client calls one service, for one goroutine.
type client struct {
	service
	http interface {
		Do(*http.Request) (*http.Response, error)
	}
	limiter   *rate.Limiter
	authorize authorizer
	// worked is set once the settings are known to be right.
	worked bool
}

func newClient(s service) *client {
	// A redirect would take the credentials elsewhere.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &client{service: s, http: &http.Client{CheckRedirect: stay}}
}

// refusal is an error in a service's own words, or a failure to get credentials.
type refusal struct {
	// status is 0 where there were no credentials to call with.
	status        int
	code, message string
	retryAfter    time.Duration
}

func (r *refusal) Error() string {
	if r.status == 0 {
		return "no valid login: " + r.message
	}
	return strings.TrimSuffix(fmt.Sprintf("%d %s: %s", r.status, r.code, r.message), ": ")
}

func (r *refusal) throttled() bool {
	return r.status == http.StatusTooManyRequests || r.code == "ThrottlingException"
}

// refusalIn reads the error of any of the three APIs.
func refusalIn(response *http.Response, body gjson.Result) *refusal {
	awsType := body.Get("__type").Str
	awsType = awsType[strings.LastIndexByte(awsType, '#')+1:]
	message := cmp.Or(body.Get("message").Str, body.Get("Message").Str)
	// Log Analytics gives the cause innermost.
	for cause := body.Get("error"); cause.IsObject(); cause = cause.Get("innererror") {
		message = cmp.Or(cause.Get("message").Str, message)
	}
	// After its first line, AWS may quote the request with its session token.
	message, _, _ = strings.Cut(message, "\n")
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
	code := cmp.Or(awsType, body.Get("error.status").Str, body.Get("error.code").Str)
	return &refusal{
		status:     response.StatusCode,
		code:       cmp.Or(code, http.StatusText(response.StatusCode)),
		message:    fmt.Sprintf("%.400s", message),
		retryAfter: time.Duration(seconds) * time.Second,
	}
}

// post makes one call, and returns a whole JSON object.
func (c *client) post(ctx context.Context, url string, header http.Header, payload any) (gjson.Result, error) {
	var none gjson.Result
	if err := c.limiter.Wait(ctx); err != nil {
		return none, err
	}
	body, err := json.Marshal(payload)
	if err != nil {
		return none, err
	}
	callCtx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(callCtx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return none, err
	}
	request.Header = header
	request.Header.Set("User-Agent", "tussle")
	if c.authorize == nil {
		c.authorize, err = c.login(ctx)
	}
	if err == nil {
		err = c.authorize(request, body)
	}
	if err != nil {
		return none, &refusal{message: err.Error()}
	}
	response, err := c.http.Do(request)
	if err != nil {
		return none, err
	}
	defer response.Body.Close() //nolint:errcheck // it was only read
	return readAnswer(response)
}

func readAnswer(response *http.Response) (gjson.Result, error) {
	var text strings.Builder
	// The buffer of a large answer is allocated at once. Growing by steps would double the peak of memory.
	const small = 2 << 20
	n, err := io.Copy(&text, io.LimitReader(response.Body, small))
	if n == small {
		text.Grow(maxAnswer - 2*small)
		_, err = io.Copy(&text, io.LimitReader(response.Body, maxAnswer-small+1))
	}
	answer := gjson.Parse(text.String())
	switch {
	case response.StatusCode != http.StatusOK:
		return answer, refusalIn(response, answer)
	case text.Len() > maxAnswer:
		return answer, errCut
	case err != nil || !answer.IsObject() || !gjson.Valid(answer.Raw):
		return answer, errBroken
	}
	return answer, nil
}

// page gets one page, and retries temporary failures.
func (c *client) page(ctx context.Context, q query, token string) (page, error) {
	waits := backoff.NewExponentialBackOff()
	waits.MaxInterval = 30 * time.Second
	for start := time.Now(); ; {
		p, err := c.fetch(ctx, c, q, token)
		if err == nil {
			c.worked = true
			return p, nil
		}
		wait := waits.NextBackOff()
		if refused, ok := errors.AsType[*refusal](err); ok {
			wait = max(wait, refused.retryAfter)
		}
		if !c.isRetryable(err) || time.Since(start)+wait > retryFor {
			return p, c.explain(err)
		}
		if !ingest.Pause(ctx, wait) {
			return p, ctx.Err()
		}
	}
}

func (c *client) isRetryable(err error) bool {
	if refused, ok := errors.AsType[*refusal](err); ok {
		return refused.throttled() || refused.status >= http.StatusInternalServerError
	}
	// An address that has never answered is most likely wrong.
	failed, ok := errors.AsType[*net.OpError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	if untrusted || ok && failed.Op == "dial" {
		return c.worked
	}
	return !errors.Is(err, errCut)
}

func (c *client) explain(err error) error {
	refused, ok := errors.AsType[*refusal](err)
	if !ok {
		return err
	}
	// The next call looks for credentials afresh, as the user may have logged in by then.
	c.authorize = nil
	advice := c.advice(refused)
	if refused.throttled() {
		advice = "The quota is shared with other readers: try later, or lower ?rate="
	}
	if advice == "" {
		return err
	}
	return fmt.Errorf("%w\n%s", err, advice)
}
