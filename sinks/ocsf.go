package sinks

import (
	"time"

	"github.com/tussle/tussle/detect"
)

// These types hold the part of the OCSF schema that tussle fills. Times are epoch milliseconds.
const ocsfVersion = "1.3.0"

type ocsfClass struct {
	id, category int
	name         string
}

var (
	detectionFinding = ocsfClass{id: 2004, category: 2, name: "Detection Finding"}
	entityManagement = ocsfClass{id: 3004, category: 3, name: "Entity Management"}

	ocsfSeverities = map[detect.Severity]int{detect.Info: 1, detect.Warning: 3, detect.Critical: 5}
)

type ocsfEvent struct {
	CategoryUID int          `json:"category_uid"`
	ClassUID    int          `json:"class_uid"`
	ClassName   string       `json:"class_name"`
	ActivityID  int          `json:"activity_id"`
	TypeUID     int          `json:"type_uid"`
	SeverityID  int          `json:"severity_id"`
	StatusID    int          `json:"status_id"`
	Time        int64        `json:"time"`
	Message     string       `json:"message"`
	Count       int          `json:"count,omitempty"`
	Metadata    ocsfMetadata `json:"metadata"`
}

type ocsfMetadata struct {
	UID     string `json:"uid"`
	Version string `json:"version"`
	Product struct {
		Name       string `json:"name"`
		VendorName string `json:"vendor_name"`
	} `json:"product"`
}

type ocsfNamed struct {
	Name string `json:"name"`
	Type string `json:"type,omitempty"`
}

type ocsfActor struct {
	User    ocsfNamed `json:"user"`
	AppName string    `json:"app_name,omitempty"`
}

type ocsfEvidence struct {
	Actor ocsfActor `json:"actor"`
}

type ocsfFinding struct {
	ocsfEvent
	StartTime int64 `json:"start_time"`
	EndTime   int64 `json:"end_time"`
	Info      struct {
		UID      string   `json:"uid"`
		Title    string   `json:"title"`
		Types    []string `json:"types"`
		Analytic struct {
			Name   string `json:"name"`
			TypeID int    `json:"type_id"`
		} `json:"analytic"`
	} `json:"finding_info"`
	Remediation struct {
		Desc string `json:"desc"`
	} `json:"remediation,omitzero"`
	Evidences []ocsfEvidence  `json:"evidences,omitempty"`
	Resources []ocsfNamed     `json:"resources"`
	Unmapped  *detect.Finding `json:"unmapped"`
}

type ocsfChange struct {
	ocsfEvent
	Actor    ocsfActor      `json:"actor,omitzero"`
	Entity   ocsfNamed      `json:"entity"`
	Unmapped *detect.Change `json:"unmapped"`
}

func (c ocsfClass) event(activity int, id string, at time.Time) ocsfEvent {
	event := ocsfEvent{
		CategoryUID: c.category, ClassUID: c.id, ClassName: c.name,
		ActivityID: activity, TypeUID: c.id*100 + activity, Time: at.UnixMilli(),
		Metadata: ocsfMetadata{UID: id, Version: ocsfVersion},
	}
	event.Metadata.Product.Name, event.Metadata.Product.VendorName = "tussle", "tussle"
	return event
}

func ocsfFromFinding(m Message) ocsfFinding {
	const (
		activityCreate, activityUpdate, activityClose = 1, 2, 3
		statusNew, statusResolved                     = 1, 4
		analyticRule                                  = 1
	)
	activity, status := activityUpdate, statusNew
	switch m.Type {
	case Firing:
		activity = activityCreate
	case Resolved:
		activity, status = activityClose, statusResolved
	}

	f := m.Finding
	out := ocsfFinding{
		ocsfEvent: detectionFinding.event(activity, m.ID, m.Time),
		StartTime: f.FirstSeen.UnixMilli(), EndTime: f.LastSeen.UnixMilli(),
		Resources: []ocsfNamed{{Name: f.Cluster, Type: "Cluster"}},
		Unmapped:  f,
	}
	out.SeverityID, out.StatusID, out.Message = ocsfSeverities[f.Severity], status, f.Summary
	out.Count = f.Counts.Writes + f.Counts.Conflicts + f.Counts.Requests
	out.Info.UID, out.Info.Title, out.Info.Types = f.ID, f.Summary, []string{string(f.Kind)}
	out.Info.Analytic.Name, out.Info.Analytic.TypeID = string(f.Kind), analyticRule
	out.Remediation.Desc = f.Advice
	if f.Object.Name != "" {
		out.Resources = append(out.Resources, ocsfNamed{Name: f.Object.Name, Type: f.Object.Kind})
	}
	if f.Webhook != "" {
		out.Resources = append(out.Resources, ocsfNamed{Name: f.Webhook, Type: "Webhook"})
	}
	for _, party := range f.Writers {
		out.Evidences = append(out.Evidences, ocsfEvidence{Actor: ocsfFromWriter(party.Writer)})
	}
	return out
}

func ocsfFromChange(m Message) ocsfChange {
	const (
		activityCreate, activityUpdate, activityDelete = 1, 3, 4
		statusSuccess                                  = 1
	)
	c := m.Change
	activity, verb := activityUpdate, "changed"
	switch c.Verb {
	case "create":
		activity, verb = activityCreate, "created"
	case "delete", "deletecollection":
		activity, verb = activityDelete, "deleted"
	}

	out := ocsfChange{
		ocsfEvent: entityManagement.event(activity, m.ID, m.Time),
		Actor:     ocsfFromWriter(c.Writer),
		Entity:    ocsfNamed{Name: c.Object.Name, Type: c.Object.Kind},
		Unmapped:  c,
	}
	out.SeverityID, out.StatusID, out.Count = ocsfSeverities[detect.Info], statusSuccess, c.Repeats
	out.Message = c.Object.Kind + " " + c.Object.Name + " was " + verb
	return out
}

func ocsfFromWriter(w detect.Writer) ocsfActor {
	return ocsfActor{User: ocsfNamed{Name: w.User}, AppName: w.Manager}
}
