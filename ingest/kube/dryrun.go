package kube

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
)

// DryRunManager is the field manager of dry runs.
const DryRunManager = "tussle-probe"

// DryRun sends a write that the apiserver is not to store, and returns its answer. It is the only request that is not
// a read. The method is POST, PATCH with a merge patch, or DELETE.
func (c *Client) DryRun(ctx context.Context, method string, t Target, body []byte) ([]byte, error) {
	r := request{method: method, path: t.path(), query: url.Values{"dryRun": {"All"}}, body: body}
	if method != http.MethodPost {
		r.path = t.objectPath()
	}
	if method == http.MethodDelete {
		// The apiserver ignores the query of a DELETE that has a body.
		r.body = []byte(`{"dryRun":["All"]}`)
	} else {
		r.query.Set("fieldManager", DryRunManager)
	}
	return decode[json.RawMessage](ctx, c, r)
}
