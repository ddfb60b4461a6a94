package web

import (
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/internal/historydb"
	"github.com/tussle/tussle/sinks/present"
	"github.com/tussle/tussle/sinks/report"
	"github.com/tussle/tussle/sinks/report/timeline"
)

func changesPath(cluster string, object finding.Object) string {
	return changeParams(&historydb.Scope{Cluster: cluster, Object: object}).link("/changes")
}

// changes is the latest page of an object's timeline within a scope. Its JSON is the API's answer.
type changes struct {
	header
	timeline.Timeline
	// Older is the until of the page after this one, if there is one.
	Older time.Time `json:"older,omitzero"`

	scope   historydb.Scope
	writers []*timeline.WriterCounts
}

func (s *site) loadChanges(r *http.Request) (*changes, error) {
	c := &changes{scope: historydb.Scope{MaxRows: mostIncidentRows / 2}}
	scope := &c.scope
	if err := changeParams(scope).read(r); err != nil {
		return nil, err
	}
	if scope.Cluster == "" || scope.Object.Kind == "" || scope.Object.Name == "" {
		return nil, historydb.QueryError("an object's changes need its cluster, kind and name")
	}
	result, log, err := historydb.Load(r.Context(), s.History, *scope)
	if err != nil {
		return nil, err
	}
	if c.header, err = s.header(r, scope.Cluster, scope.Window); err != nil {
		return nil, err
	}
	index := report.NewIndex(log.Records(), result.Findings, func(o finding.Object) bool { return o == scope.Object })
	histories := slices.DeleteFunc(index.Histories, func(h *report.History) bool { return h.Object != scope.Object })
	window := scope.Window
	c.show(histories, window)
	if entries := c.Entries; len(entries) > pageSize {
		window.Since = entries[len(entries)-pageSize].Time
		c.show(histories, window)
	}
	return c, s.findOlder(r, c)
}

func (c *changes) show(histories []*report.History, window report.Window) {
	subject := report.Subject{Cluster: c.scope.Cluster, Object: c.scope.Object}
	c.Timeline = timeline.Timeline{Subject: subject, Entries: []timeline.Entry{}, BlindSpots: []string{}}
	for _, t := range timeline.Timelines(histories, timeline.Filter{Window: window}, false) {
		c.Timeline = t
	}
	for _, object := range timeline.WritersOf(histories, window) {
		c.writers = object.Writers
	}
}

func (s *site) findOlder(r *http.Request, c *changes) error {
	first := slices.IndexFunc(c.Entries, func(e timeline.Entry) bool { return e.Type != timeline.FindingEntry })
	if first < 0 {
		return nil
	}
	until := c.Entries[first].Time.Add(-time.Microsecond)
	before, err := s.History.Writes(r.Context(), historydb.WriteQuery{
		Cluster: c.scope.Cluster, Object: c.scope.Object, Paging: historydb.Paging{Limit: 1},
		Since: c.scope.Window.Since, Until: until,
	})
	if len(before.Items) > 0 {
		c.Older = until
	}
	return err
}

type changesPage struct {
	listing
	timeline.Timeline
	Writers     []*timeline.WriterCounts
	MoreWriters int
	// Incidents is the path of the object's incidents.
	Incidents string
}

func (s *site) changesPage(w http.ResponseWriter, r *http.Request) error {
	const mostWriters = 12
	c, err := s.loadChanges(r)
	if err != nil {
		return err
	}
	page := changesPage{Timeline: c.Timeline}
	page.frame = frame{
		Title: present.ObjectName(c.scope.Object), Tab: "objects", Gaps: c.Gaps,
		JSON: changeParams(&c.scope).link(apiPath + "changes"),
	}
	page.Form = r.URL.Query()
	page.Writers, page.MoreWriters = present.First(c.writers, mostWriters)
	page.Incidents = "/incidents?" + url.Values{"cluster": {c.scope.Cluster}, "object": {c.scope.Object.Name}}.Encode()
	slices.Reverse(page.Entries)
	if !c.Older.IsZero() {
		c.scope.Window.Until = c.Older
		page.Next = changeParams(&c.scope).link("/changes")
	}
	return render(s, w, http.StatusOK, "changes", page)
}
