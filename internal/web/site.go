package web

import (
	"bytes"
	"context"
	"embed"
	"html/template"
	"net/http"
	"slices"
	"time"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/internal/historydb"
	"github.com/tussle/tussle/internal/words"
	"github.com/tussle/tussle/sinks/present"
	"github.com/tussle/tussle/sinks/report"
	"github.com/tussle/tussle/sinks/report/htmlreport"
	"github.com/tussle/tussle/sinks/report/story"
)

var (
	//go:embed pages/*.html
	pageSources embed.FS
	//go:embed pages/pages.css
	styleSheet string
)

// History is what the pages show and decide on.
type History interface {
	historydb.Reader
	Decider
}

// Decider mutes and accepts findings, and returns those that it has changed.
type Decider interface {
	Mute(ctx context.Context, id string, until time.Time, by, reason string) ([]finding.Finding, error)
	Unmute(ctx context.Context, id, by string) ([]finding.Finding, error)
	Accept(ctx context.Context, id, by, reason string) ([]finding.Finding, error)
}

type site struct {
	Options
	// prefix is the path of the URL, with which every link begins.
	prefix    string
	templates *template.Template
	// lists is for the routes that list things, and writes for those that read writes, which takes far more memory.
	lists, writes turns
}

func newSite(options Options) *site {
	s := &site{Options: options, lists: make(turns, 2), writes: make(turns, 1)}
	if options.URL != nil {
		s.prefix = options.URL.Path
	}
	s.templates = template.Must(htmlreport.Parts(styleSheet).Funcs(template.FuncMap{
		"link":     func(path string) string { return s.prefix + path },
		"incident": incidentPath,
		"changes":  changesPath,
		"objects":  configurationsPath,
		"name":     present.ObjectName,
		"identity": func(w finding.Writer) string { return present.Identity(w, "") },
		"time":     func(t time.Time) string { return present.Time(t, time.UTC) },
		"stamp":    func(t time.Time) string { return present.Stamp(t, time.UTC) },
		"span":     func(first, last time.Time) string { return present.Span(first, last, time.UTC) },
		"ago":      ago,
		"subject":  story.SubjectOf,
		"course":   course,
		"decision": func(d finding.Decision) string { return d.Sentence(time.UTC) },
	}).ParseFS(pageSources, "pages/*.html"))
	return s
}

func ago(t time.Time) string { return words.Period(max(time.Since(t), time.Second)) + " ago" }

// routes has every page and its JSON.
func (s *site) routes() http.Handler {
	mux := http.NewServeMux()
	for pattern, handle := range map[string]handler{
		"GET /{$}":                           s.lists.inTurn(s.openPage),
		"GET /incidents":                     s.lists.inTurn(s.incidentsPage),
		"GET /incidents/{id}":                s.writes.inTurn(s.incidentPage),
		"GET /incidents/{id}/post-mortem":    s.writes.inTurn(s.postMortem),
		"GET /incidents/{id}/post-mortem.md": s.writes.inTurn(s.postMortem),
		"POST /incidents/{id}/{action}":      s.decideOnPage,
		"GET /clusters":                      s.lists.inTurn(s.clustersPage),
		"GET /objects":                       s.lists.inTurn(s.objectsPage),
		"GET /changes":                       s.writes.inTurn(s.changesPage),

		"GET " + apiPath + "findings":                s.lists.inTurn(s.findingsJSON),
		"POST " + apiPath + "findings/{id}/{action}": s.decideInJSON,
		"GET " + apiPath + "clusters":                s.lists.inTurn(s.clustersJSON),
		"GET " + apiPath + "objects":                 s.lists.inTurn(s.objectsJSON),
		"GET " + apiPath + "changes":                 s.writes.inTurn(s.changesJSON),
		"GET " + apiPath + "writes":                  s.writes.inTurn(s.writesJSON),

		"GET /": func(http.ResponseWriter, *http.Request) error { return errNoPage },
	} {
		// TimeoutHandler sends the answer only once it is made, so that a slow reader does not keep its turn.
		mux.Handle(pattern, http.TimeoutHandler(s.serve(handle), longestAnswer, errDown.Text))
	}
	if s.prefix == "" {
		return mux
	}
	// A proxy may take the prefix off, or leave it on.
	either := http.NewServeMux()
	either.Handle("/", mux)
	either.Handle(s.prefix+"/", http.StripPrefix(s.prefix, mux))
	return either
}

// frame is what stands around every page.
type frame struct {
	Title string
	// Tab is the part of the site that the page belongs to, and JSON the path of its twin.
	Tab, JSON string
	// Gaps says what the history lacks.
	Gaps []string
}

// Now is when the page was made. It does not update itself.
func (frame) Now() time.Time { return time.Now() }

// FirstGaps are those that a page has room for.
func (f frame) FirstGaps() []string {
	const mostGaps = 20
	gaps, more := present.First(f.Gaps, mostGaps)
	if more > 0 {
		gaps = append(gaps, "The JSON lists "+words.Count(more, "more gap")+".")
	}
	return gaps
}

// coverage returns one cluster, or all if it has no name, and their gaps in a window.
func (s *site) coverage(ctx context.Context, name string, window report.Window) ([]historydb.Cluster, []string, error) {
	clusters, err := s.History.Clusters(ctx)
	if name != "" {
		clusters = slices.DeleteFunc(clusters, func(c historydb.Cluster) bool { return c.Name != name })
	}
	return clusters, historydb.Notes(clusters, window), err
}

func render[Page any](s *site, w http.ResponseWriter, status int, name string, page Page) error {
	var body bytes.Buffer
	if err := s.templates.ExecuteTemplate(&body, name+".html", page); err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = body.WriteTo(w) // An error means that the caller has gone.
	return nil
}
