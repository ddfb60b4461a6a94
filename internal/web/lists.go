package web

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/internal/historydb"
	"github.com/tussle/tussle/internal/words"
	"github.com/tussle/tussle/sinks/present"
	"github.com/tussle/tussle/sinks/report"
	"github.com/tussle/tussle/sinks/report/story"
)

// pageSize is the most findings, objects, clusters or changes on one page.
const pageSize = 100

// listing is what the pages that list things have in common.
type listing struct {
	frame
	// Form has the filters as they were typed, and Next the path of the page after this one.
	Form     url.Values
	Next     string
	Clusters []historydb.Cluster
}

// nextPath is a request's own path and filters, from another place on.
func nextPath(r *http.Request, after string) string {
	if after == "" {
		return ""
	}
	filters := r.URL.Query()
	filters.Set("after", after)
	return r.URL.Path + "?" + filters.Encode()
}

// Heard is when the latest event of any cluster was read.
func (l listing) Heard() (latest time.Time) {
	for _, c := range l.Clusters {
		latest = fact.Later(latest, c.Heard)
	}
	return latest
}

// PartlySeen has the first few clusters that have blind spots, in which a calm page may mislead.
func (l listing) PartlySeen() []historydb.Cluster {
	const mostClusters = 5
	clusters := slices.DeleteFunc(slices.Clone(l.Clusters), func(c historydb.Cluster) bool {
		return len(c.BlindSpots) == 0
	})
	return clusters[:min(len(clusters), mostClusters)]
}

type incidentList struct {
	listing
	Rows []present.Incident
}

func (s *site) openPage(w http.ResponseWriter, r *http.Request) error {
	list, err := s.listIncidents(r, historydb.FindingQuery{Open: true})
	if err != nil {
		return err
	}
	list.Title = cmp.Or(story.Tally(list.Rows), "Nothing is open")
	list.Tab = "open"
	return render(s, w, http.StatusOK, "open", list)
}

func (s *site) incidentsPage(w http.ResponseWriter, r *http.Request) error {
	list, err := s.listIncidents(r, historydb.FindingQuery{})
	if err != nil {
		return err
	}
	list.Title = "Incidents"
	list.Tab = "incidents"
	return render(s, w, http.StatusOK, "incidents", list)
}

func (s *site) listIncidents(r *http.Request, query historydb.FindingQuery) (list incidentList, err error) {
	if err := findingParams(&query).read(r); err != nil {
		return list, err
	}
	list.JSON = findingParams(&query).link(apiPath + "findings")
	list.Form = r.URL.Query()
	window := report.Window{Since: query.Since, Until: query.Until}
	if list.Clusters, list.Gaps, err = s.coverage(r.Context(), query.Cluster, window); err != nil {
		return list, err
	}
	query.Limit = pageSize
	page, err := s.History.Findings(r.Context(), query)
	if err != nil {
		return list, err
	}
	list.Next = nextPath(r, page.Next)
	list.Rows = incidentsOf(page.Items)
	if query.Open {
		slices.SortFunc(list.Rows, present.CompareUrgency)
	}
	return list, nil
}

// incidentsOf keeps the order of the history, and puts each incident's worst finding first.
func incidentsOf(stored []historydb.Finding) []present.Incident {
	var findings []finding.Finding
	for _, f := range stored {
		findings = append(findings, f.Finding)
	}
	incidents := present.Incidents(findings)
	for i, in := range incidents {
		sorted := in.Findings()
		slices.SortFunc(sorted, func(a, b *finding.Finding) int { return finding.Compare(*a, *b) })
		incidents[i] = present.Incident{Worst: sorted[0], Others: sorted[1:]}
	}
	return incidents
}

func course(in present.Incident) string {
	f := in.Worst
	if in.State() == present.Over {
		return "over after " + words.Period(f.LastSeen.Sub(f.FirstSeen))
	}
	return string(in.State()) + ", began " + ago(f.FirstSeen)
}

// clustersPage pages by itself, as a history gives all its clusters at once.
func (s *site) clustersPage(w http.ResponseWriter, r *http.Request) error {
	clusters, gaps, err := s.coverage(r.Context(), "", report.Window{})
	if err != nil {
		return err
	}
	list := listing{frame: frame{Title: "Clusters", Tab: "clusters", JSON: apiPath + "clusters", Gaps: gaps}}
	list.Form = r.URL.Query()
	part, after := strings.ToLower(list.Form.Get("name")), list.Form.Get("after")
	clusters = slices.DeleteFunc(clusters, func(c historydb.Cluster) bool {
		return !strings.Contains(strings.ToLower(c.Name), part) || after != "" && c.Name <= after
	})
	slices.SortFunc(clusters, func(a, b historydb.Cluster) int { return cmp.Compare(a.Name, b.Name) })
	list.Clusters, _ = present.First(clusters, pageSize)
	if len(clusters) > pageSize {
		list.Next = nextPath(r, clusters[pageSize-1].Name)
	}
	return render(s, w, http.StatusOK, "clusters", list)
}

type objectList struct {
	listing
	Objects []historydb.Object
	// Cluster is set where the list is of one. Blips are its failed calls that were no finding.
	Cluster *historydb.Cluster
	Blips   []string
}

func configurationsPath(cluster string) string {
	return objectParams(&historydb.ObjectQuery{Cluster: cluster, Webhooks: true}).link("/objects")
}

func (s *site) objectsPage(w http.ResponseWriter, r *http.Request) (err error) {
	var query historydb.ObjectQuery
	if err := objectParams(&query).read(r); err != nil {
		return err
	}
	var list objectList
	list.frame = frame{Title: "Objects", Tab: "objects", JSON: objectParams(&query).link(apiPath + "objects")}
	list.Form = r.URL.Query()
	if list.Clusters, list.Gaps, err = s.coverage(r.Context(), query.Cluster, report.Window{}); err != nil {
		return err
	}
	if query.Cluster != "" && len(list.Clusters) == 1 {
		list.Title = "Cluster " + query.Cluster
		list.Cluster = &list.Clusters[0]
		list.Blips = present.Blips(list.Cluster.Blips, false)
	}
	query.Limit = pageSize
	page, err := s.History.Objects(r.Context(), query)
	if err != nil {
		return err
	}
	list.Objects = page.Items
	list.Next = nextPath(r, page.Next)
	return render(s, w, http.StatusOK, "objects", list)
}
