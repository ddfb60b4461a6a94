package kube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const pageSize = "500"

// Target is some objects of one resource.
type Target struct {
	Resource Resource
	// Namespace and Name are empty for all.
	Namespace, Name string
	// Labels and Fields are selectors.
	Labels, Fields string
	// exactly is a past resourceVersion to list at.
	exactly string
}

// Warnings is the Events that may tell of a request which a webhook has blocked.
var Warnings = Target{Resource: Events, Fields: "type=Warning"}

// EndpointsOf returns the EndpointSlices of a Service.
func EndpointsOf(namespace, service string) Target {
	return Target{Resource: EndpointSlices, Namespace: namespace, Labels: "kubernetes.io/service-name=" + service}
}

func (t Target) path() string {
	if t.Resource.Namespaced && t.Namespace != "" {
		return path.Join(t.Resource.prefix(), "namespaces", url.PathEscape(t.Namespace), t.Resource.Name)
	}
	return path.Join(t.Resource.prefix(), t.Resource.Name)
}

func (t Target) objectPath() string { return path.Join(t.path(), url.PathEscape(t.Name)) }

func (t Target) query() url.Values {
	query := url.Values{}
	if t.Labels != "" {
		query.Set("labelSelector", t.Labels)
	}
	if t.Name != "" {
		query.Set("fieldSelector", "metadata.name="+t.Name)
	} else if t.Fields != "" {
		query.Set("fieldSelector", t.Fields)
	}
	if t.exactly != "" {
		query.Set("resourceVersion", t.exactly)
		query.Set("resourceVersionMatch", "Exact")
	}
	return query
}

// String writes "deployments.apps/web in shop".
func (t Target) String() string {
	text := t.Resource.String()
	if t.Name != "" {
		text += "/" + t.Name
	}
	if t.Resource.Namespaced && t.Namespace != "" {
		text += " in " + t.Namespace
	}
	return text
}

// Get returns the one object that a target names, or nil if it or its type does not exist.
func (c *Client) Get(ctx context.Context, t Target) ([]byte, error) {
	object, err := decode[jsontext.Value](ctx, c, request{path: t.objectPath()})
	if IsNotFound(err) {
		return nil, nil
	}
	return object, err
}

// First returns any one object of a target, or nil.
func (c *Client) First(ctx context.Context, t Target) (first []byte, err error) {
	query := t.query()
	query.Set("limit", "1")
	_, err = c.page(ctx, t, query, func(object []byte) { first = object })
	return first, err
}

// List visits each object as JSON, which visit may keep, and returns the list's resourceVersion.
// It holds one object at a time, since a page of CRDs can be hundreds of megabytes.
func (c *Client) List(ctx context.Context, t Target, visit func(object []byte)) (version string, err error) {
	query := t.query()
	query.Set("limit", pageSize)
	for {
		metadata, err := c.page(ctx, t, query, visit)
		if err != nil {
			return "", err
		}
		if metadata.Continue == "" {
			return metadata.ResourceVersion, nil
		}
		query.Set("continue", metadata.Continue)
	}
}

var errNoList = errors.New("the answer is not a Kubernetes list")

// page visits the items of one answer as they are read, and returns its metadata.
func (c *Client) page(ctx context.Context, t Target, query url.Values, visit func([]byte)) (*metav1.ListMeta, error) {
	type visited struct{}
	var page struct {
		Metadata *metav1.ListMeta `json:"metadata"`
		Items    []visited        `json:"items"`
	}
	eachItem := json.UnmarshalFunc(func(item []byte, _ *visited) error {
		if !gjson.GetBytes(item, "metadata").IsObject() {
			return errNoList
		}
		visit(t.Resource.withKind(item))
		return nil
	})
	err := c.send(ctx, request{path: t.path(), query: query}, func(answer io.Reader) error {
		decoder := jsontext.NewDecoder(answer, jsontext.AllowInvalidUTF8(true))
		if decoder.PeekKind() != '{' {
			return errNoList
		}
		return json.UnmarshalDecode(decoder, &page, json.WithUnmarshalers(eachItem))
	})
	if errors.As(err, new(*json.SemanticError)) || err == nil && page.Metadata == nil {
		return nil, errNoList
	}
	return page.Metadata, err
}

// withKind returns a copy of an object with its kind, which the items of most lists lack.
func (r Resource) withKind(object jsontext.Value) []byte {
	if gjson.GetBytes(object, "kind").Exists() {
		return object.Clone()
	}
	return fmt.Appendf(nil, `{"apiVersion":%q,"kind":%q,%s`, path.Join(r.Group, r.Version), r.Kind, []byte(object[1:]))
}
