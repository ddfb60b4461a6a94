// Package kube reads objects from the Kubernetes API. It gets, lists and watches, and writes only as a dry run.
//
// It takes credentials and transport from client-go, and leaves bodies as JSON: typed clients would
// double the size of the binary, and drop the fields that they do not know.
package kube

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/rest"
)

const (
	// reachWithin is how long a cluster may take over its first answer, and answerWithin over any other.
	reachWithin  = 5 * time.Second
	answerWithin = time.Minute
	// maxAnswer bounds any answer but a list or a watch. The apiserver stores no object above 3 MiB.
	maxAnswer = 16 << 20
)

// Client reads from one cluster. It is safe for concurrent use.
type Client struct {
	http    *http.Client
	server  *url.URL
	timeout time.Duration
}

// NewClient returns a Client without making a request. The config's Timeout bounds the wait for an answer to begin.
func NewClient(config *rest.Config) (*Client, error) {
	c := &Client{timeout: cmp.Or(config.Timeout, answerWithin)}
	config = rest.CopyConfig(config)
	config.Timeout = 0 // It would cut every watch short.
	var err error
	c.server, _, err = rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	c.http, err = rest.HTTPClientFor(config)
	return c, err
}

// Reach says within seconds why the cluster cannot be used, if it cannot.
func (c *Client) Reach(ctx context.Context) error {
	first := request{path: "/version", timeout: min(c.timeout, reachWithin)}
	err := c.send(ctx, first, func(io.Reader) error { return nil })
	switch {
	case err == nil, IsForbidden(err), IsNotFound(err):
		return nil
	case codeOf(err) == http.StatusUnauthorized:
		return fmt.Errorf("the cluster at %s does not accept the credentials: log in again", c.server.Host)
	}
	return fmt.Errorf("cannot reach the cluster at %s: %w", c.server.Host, err)
}

// Version returns the apiserver's, such as "v1.34.3-gke.100".
func (c *Client) Version(ctx context.Context) (string, error) {
	info, err := decode[version.Info](ctx, c, request{path: "/version"})
	return info.GitVersion, err
}

// Metrics gives read the page /metrics of whichever apiserver answers.
func (c *Client) Metrics(ctx context.Context, read func(io.Reader) error) error {
	return c.send(ctx, request{path: "/metrics"}, read)
}

// StatusError is an answer other than success.
type StatusError struct {
	Code    int
	Message string
}

func (e *StatusError) Error() string {
	return fmt.Sprintf("%s (%d)", cmp.Or(e.Message, http.StatusText(e.Code)), e.Code)
}

func codeOf(err error) int {
	if status, is := errors.AsType[*StatusError](err); is {
		return status.Code
	}
	return 0
}

// IsForbidden reports whether the user lacks a right.
func IsForbidden(err error) bool { return codeOf(err) == http.StatusForbidden }

// IsNotFound reports whether the cluster has no such object or type.
func IsNotFound(err error) bool { return codeOf(err) == http.StatusNotFound }

// request is a GET with the client's timeout, unless it says otherwise.
type request struct {
	method, path string
	query        url.Values
	body         []byte
	timeout      time.Duration
}

// send gives read the answer, if that is a success. It counts the timeout from the connection's start, since a
// credential plugin may first wait for a person to log in.
func (c *Client) send(ctx context.Context, r request, read func(answer io.Reader) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timeout := cmp.Or(r.timeout, c.timeout)
	late := time.AfterFunc(time.Hour, func() { cancel(fmt.Errorf("no answer within %s", timeout)) })
	defer late.Stop()
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GetConn: func(string) { late.Reset(timeout) }})
	address := c.server.JoinPath(r.path)
	address.RawQuery = r.query.Encode()
	request, err := http.NewRequestWithContext(traced, r.method, address.String(), bytes.NewReader(r.body))
	if err != nil {
		return err
	}
	request.Header.Set("Accept", "application/json")
	if r.method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	} else if r.body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := c.http.Do(request)
	if err != nil {
		return cmp.Or(context.Cause(ctx), errors.Unwrap(err), err)
	}
	defer response.Body.Close() //nolint:errcheck // it was only read
	if response.StatusCode >= http.StatusOK && response.StatusCode <= http.StatusAccepted {
		late.Stop()
		return read(response.Body)
	}
	var status metav1.Status
	_ = json.NewDecoder(io.LimitReader(response.Body, maxAnswer)).Decode(&status) // A proxy may answer in plain text.
	return &StatusError{Code: response.StatusCode, Message: status.Message}
}

func decode[T any](ctx context.Context, c *Client, r request) (value T, err error) {
	err = c.send(ctx, r, func(answer io.Reader) error {
		return json.NewDecoder(io.LimitReader(answer, maxAnswer)).Decode(&value)
	})
	return value, err
}
