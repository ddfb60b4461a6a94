package web

import (
	"bytes"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/internal/historydb"
	"github.com/tussle/tussle/sinks/present"
	"github.com/tussle/tussle/sinks/report/htmlreport"
	"github.com/tussle/tussle/sinks/report/markdown"
	"github.com/tussle/tussle/sinks/report/story"
	"github.com/tussle/tussle/sinks/report/timeline"
)

// The most that an incident's page reads and shows. The pages of its objects have the rest.
const (
	mostIncidentRows = 60_000
	mostTimelines    = 5
	mostEntries      = 20
	mostForms        = 10
	mostLifeEvents   = 50
)

var errNoIncident = refusal{
	http.StatusNotFound, "No such incident",
	"the history has no finding with this id. It may have been dropped as too old, or come from another tussle",
}

func incidentPath(id string) string { return "/incidents/" + url.PathEscape(id) }

type incidentPage struct {
	frame
	htmlreport.Told
	// ID is the incident's own, whichever of its findings was asked for.
	ID, Cluster, State string
	// User is who has logged in, if anyone has.
	User               string
	CanMute, CanUnmute bool
	Acceptable         []*finding.Finding
	Life               []lifeEvent
	MoreLife           int
	Timelines          []objectTimeline
	MoreTimelines      int
	BlindSpots         []string
}

// lifeEvent is a transition of a finding, or a decision on it.
type lifeEvent struct {
	At    time.Time
	Words string
}

type objectTimeline struct {
	timeline.Timeline
	Older int
}

func (s *site) incidentPage(w http.ResponseWriter, r *http.Request) error {
	query := historydb.FindingQuery{Incident: r.PathValue("id")}
	stored, err := s.History.Findings(r.Context(), query)
	if err != nil {
		return err
	}
	if len(stored.Items) == 0 {
		return s.awaitIncident(w, r)
	}
	told, err := s.loadIncident(r)
	if err != nil {
		return err
	}
	in := told.Incidents[0]
	page := incidentPage{
		Told: htmlreport.Tell(told), User: userOf(r),
		ID: present.IncidentID(in.Worst, nil), Cluster: in.Worst.Cluster, State: state(in.Lead()),
	}
	page.frame = frame{Title: page.Verdict.Headline, JSON: findingParams(&query).link(apiPath + "findings")}
	page.Gaps = told.Summary.Missing
	isGap := func(spot string) bool { return slices.Contains(page.Gaps, spot) }
	page.BlindSpots = slices.DeleteFunc(told.BlindSpots(), isGap)
	page.offerDecisions(in)
	page.Life, page.MoreLife = present.First(lifeOf(stored.Items), mostLifeEvents)
	histories, more := present.First(told.HistoriesOf(in), mostTimelines)
	page.MoreTimelines = more
	for _, t := range timeline.Timelines(histories, timeline.Filter{}, false) {
		older := max(0, len(t.Entries)-mostEntries)
		t.Entries = t.Entries[older:]
		slices.Reverse(t.Entries)
		page.Timelines = append(page.Timelines, objectTimeline{t, older})
	}
	return render(s, w, http.StatusOK, "incident", page)
}

// awaitIncident has the browser try again for a while, since an alert does not wait for the history.
func (s *site) awaitIncident(w http.ResponseWriter, r *http.Request) error {
	const mostTries = 10
	tries, _ := strconv.ParseUint(r.FormValue("tries"), 10, 8) // What is no number counts as none.
	if tries >= mostTries {
		return errNoIncident
	}
	w.Header().Set("Refresh", fmt.Sprintf("2; url=%s%s?tries=%d", s.prefix, incidentPath(r.PathValue("id")), tries+1))
	return refusal{
		http.StatusNotFound, "Waiting for this incident",
		"an alert can arrive a moment before the history has it. This page tries again by itself",
	}
}

func (s *site) loadIncident(r *http.Request) (*story.Story, error) {
	scope := historydb.Scope{Incident: r.PathValue("id"), MaxRows: mostIncidentRows}
	result, log, err := historydb.Load(r.Context(), s.History, scope)
	if err != nil {
		return nil, err
	}
	return story.New(log.Records(), result, timeline.Filter{}, time.UTC), nil
}

func state(f *finding.Finding) string {
	switch {
	case f.Status == finding.Resolved && f.Decision != nil && f.Decision.Action == finding.Accepted:
		return "Accepted"
	case f.Status == finding.Resolved:
		return "Over"
	case f.Decision != nil:
		return "Open, muted"
	case f.Recovering:
		return "Recovering"
	}
	return "Open"
}

func (p *incidentPage) offerDecisions(in present.Incident) {
	for _, f := range in.Findings() {
		if f.Status == finding.Resolved {
			continue
		}
		p.CanMute = true
		p.CanUnmute = p.CanUnmute || f.Decision.Mutes(time.Now())
		if f.Kind.CanBeAccepted() && len(p.Acceptable) < mostForms {
			p.Acceptable = append(p.Acceptable, f)
		}
	}
}

// lifeOf has the newest first. A decision on a whole incident is told once.
func lifeOf(findings []historydb.Finding) (life []lifeEvent) {
	for _, f := range findings {
		what := "The " + strings.ToLower(f.Kind.Info().Title) + " on " + present.Subject(&f.Finding)
		for _, t := range f.Transitions {
			words := fmt.Sprintf("%s %s, with the severity %s.", what, t.Transition, t.Severity)
			if t.Transition == finding.Ended {
				words = what + " was resolved."
			}
			life = append(life, lifeEvent{t.At, words})
		}
		for _, d := range f.Decisions {
			life = append(life, lifeEvent{d.At, d.Sentence(time.UTC)})
			if d.Lifted != "" {
				life = append(life, lifeEvent{d.Until, "It is no longer " + string(d.Action) + ": " + d.Lifted})
			}
		}
	}
	slices.Reverse(life)
	slices.SortStableFunc(life, func(a, b lifeEvent) int { return b.At.Compare(a.At) })
	return present.Distinct(life, func(e lifeEvent) string { return e.At.UTC().String() + e.Words })
}

// postMortem is the report that "scan -o html" or "scan -o markdown" writes, for one incident.
func (s *site) postMortem(w http.ResponseWriter, r *http.Request) error {
	told, err := s.loadIncident(r)
	if err != nil {
		return err
	}
	write, extension, mediaType := htmlreport.Write, ".html", "text/html"
	if strings.HasSuffix(r.URL.Path, ".md") {
		write, extension, mediaType = markdown.Write, ".md", "text/markdown"
	}
	var body bytes.Buffer
	if err := write(&body, told); err != nil {
		return err
	}
	name := "tussle-" + present.IncidentID(told.Incidents[0].Worst, nil) + extension
	w.Header().Set("Content-Type", mediaType+"; charset=utf-8")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	_, _ = body.WriteTo(w) // An error means that the caller has gone.
	return nil
}
