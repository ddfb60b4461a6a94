package web

import (
	"encoding/json"
	"net/http"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/internal/historydb"
	"github.com/tussle/tussle/sinks/present"
	"github.com/tussle/tussle/sinks/report"
)

const apiPath = "/api/v1/"

// mostRows bounds the writes that one answer reads.
const mostRows = 5000

// header is what every answer to a query begins with. The answers are a contract.
type header struct {
	SchemaVersion int      `json:"schemaVersion"`
	Gaps          []string `json:"gaps"`
}

// header has the gaps of one cluster, or of all if it has no name.
func (s *site) header(r *http.Request, cluster string, window report.Window) (header, error) {
	_, gaps, err := s.coverage(r.Context(), cluster, window)
	return header{report.SchemaVersion, orEmpty(gaps)}, err
}

type listAnswer[T any] struct {
	header
	historydb.Page[T]
}

type writesAnswer struct {
	header
	historydb.Writes
}

type decisionAnswer struct {
	SchemaVersion int               `json:"schemaVersion"`
	Findings      []finding.Finding `json:"findings"`
}

type errorAnswer struct {
	Error string `json:"error"`
}

func (s *site) clustersJSON(w http.ResponseWriter, r *http.Request) error {
	if err := new(params).read(r); err != nil {
		return err
	}
	clusters, gaps, err := s.coverage(r.Context(), "", report.Window{})
	if err != nil {
		return err
	}
	return writeList(w, header{report.SchemaVersion, orEmpty(gaps)}, historydb.Page[historydb.Cluster]{Items: clusters})
}

func (s *site) findingsJSON(w http.ResponseWriter, r *http.Request) error {
	var query historydb.FindingQuery
	if err := findingParams(&query).read(r); err != nil {
		return err
	}
	head, err := s.header(r, query.Cluster, report.Window{Since: query.Since, Until: query.Until})
	if err != nil {
		return err
	}
	page, err := s.History.Findings(r.Context(), query)
	if err != nil {
		return err
	}
	return writeList(w, head, page)
}

func (s *site) objectsJSON(w http.ResponseWriter, r *http.Request) error {
	var query historydb.ObjectQuery
	if err := objectParams(&query).read(r); err != nil {
		return err
	}
	head, err := s.header(r, query.Cluster, report.Window{})
	if err != nil {
		return err
	}
	page, err := s.History.Objects(r.Context(), query)
	if err != nil {
		return err
	}
	return writeList(w, head, page)
}

func (s *site) changesJSON(w http.ResponseWriter, r *http.Request) error {
	found, err := s.loadChanges(r)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, found)
}

func (s *site) writesJSON(w http.ResponseWriter, r *http.Request) error {
	var query historydb.WriteQuery
	if err := writeParams(&query).read(r); err != nil {
		return err
	}
	if query.Limit < 1 || query.Limit > mostRows {
		query.Limit = mostRows
	}
	head, err := s.header(r, query.Cluster, report.Window{Since: query.Since, Until: query.Until})
	if err != nil {
		return err
	}
	writes, err := s.History.Writes(r.Context(), query)
	if err != nil {
		return err
	}
	writes.Items = orEmpty(writes.Items)
	return writeJSON(w, http.StatusOK, writesAnswer{head, writes})
}

func writeList[T any](w http.ResponseWriter, head header, page historydb.Page[T]) error {
	page.Items = orEmpty(page.Items)
	return writeJSON(w, http.StatusOK, listAnswer[T]{head, page})
}

// orEmpty keeps null out of the JSON.
func orEmpty[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

func writeJSON[Answer any](w http.ResponseWriter, status int, answer Answer) error {
	body, err := json.Marshal(answer)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(append(present.SafeJSON(body), '\n')) // An error means that the caller has gone.
	return nil
}
