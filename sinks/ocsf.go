package sinks

import (
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/sinks/present"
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

	ocsfSeverities = map[finding.Severity]int{finding.Info: 1, finding.Warning: 3, finding.Critical: 5}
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
	// CorrelationUID is a finding's incident.
	CorrelationUID string   `json:"correlation_uid,omitempty"`
	Profiles       []string `json:"profiles,omitempty"`
	Product        struct {
		Name       string `json:"name"`
		VendorName string `json:"vendor_name"`
	} `json:"product"`
}

type ocsfNamed struct {
	Name string `json:"name"`
	Type string `json:"type,omitempty"`
	// Namespace is for resources only.
	Namespace string `json:"namespace,omitempty"`
}

type ocsfActor struct {
	User    ocsfNamed `json:"user,omitzero"`
	AppName string    `json:"app_name,omitempty"`
}

type ocsfEvidence struct {
	Actor  ocsfActor `json:"actor,omitzero"`
	Source struct {
		IP netip.Addr `json:"ip"`
	} `json:"src_endpoint,omitzero"`
}

// ocsfAttack is a technique of MITRE ATT&CK, with the tactic that it serves here.
type ocsfAttack struct {
	Tactic    ocsfIdentified `json:"tactic"`
	Technique ocsfIdentified `json:"technique"`
	Version   string         `json:"version"`
}

type ocsfIdentified struct {
	UID  string `json:"uid"`
	Name string `json:"name"`
}

// attackVersion is the release of ATT&CK that the IDs and names below are taken from.
const attackVersion = "18"

var (
	impairDefenses = ocsfAttack{
		ocsfIdentified{"TA0005", "Defense Evasion"}, ocsfIdentified{"T1562", "Impair Defenses"}, attackVersion,
	}
	eventTriggered = ocsfAttack{
		ocsfIdentified{"TA0003", "Persistence"}, ocsfIdentified{"T1546", "Event Triggered Execution"}, attackVersion,
	}
)

// attacksOf tells a webhook that calls somewhere new from a guard that checks less.
func attacksOf(f *finding.Finding) []ocsfAttack {
	if f.Kind != finding.Weakened {
		return nil
	}
	isAddress := func(field finding.Field) bool { return strings.HasPrefix(field.Name, "clientConfig.") }
	if slices.ContainsFunc(f.Fields, isAddress) {
		return []ocsfAttack{impairDefenses, eventTriggered}
	}
	return []ocsfAttack{impairDefenses}
}

type ocsfFinding struct {
	ocsfEvent
	StartTime int64  `json:"start_time"`
	EndTime   int64  `json:"end_time"`
	Comment   string `json:"comment,omitempty"`
	Info      struct {
		UID      string   `json:"uid"`
		Title    string   `json:"title"`
		Types    []string `json:"types"`
		Page     string   `json:"src_url,omitempty"`
		Analytic struct {
			Name   string `json:"name"`
			TypeID int    `json:"type_id"`
		} `json:"analytic"`
		Attacks []ocsfAttack `json:"attacks,omitempty"`
	} `json:"finding_info"`
	Remediation struct {
		Desc string `json:"desc"`
	} `json:"remediation,omitzero"`
	Evidences []ocsfEvidence   `json:"evidences,omitempty"`
	Resources []ocsfNamed      `json:"resources"`
	Unmapped  *finding.Finding `json:"unmapped"`
}

type ocsfChange struct {
	ocsfEvent
	Actor    ocsfActor       `json:"actor,omitzero"`
	Entity   ocsfNamed       `json:"entity"`
	Unmapped *finding.Change `json:"unmapped"`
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

func ocsfFromFinding(m Message, page string) ocsfFinding {
	const (
		activityCreate, activityUpdate, activityClose                 = 1, 2, 3
		statusNew, statusInProgress, statusSuppressed, statusResolved = 1, 2, 3, 4
		analyticRule                                                  = 1
	)
	f := m.Finding
	activity, status := activityUpdate, statusNew
	switch m.Type {
	case Firing:
		activity = activityCreate
	case Resolved:
		activity, status = activityClose, statusResolved
	}
	// In OCSF, Suppressed means that someone has found it harmless.
	switch d := f.Decision; {
	case d != nil && d.Action == finding.Accepted:
		status = statusSuppressed
	case d != nil && m.Type != Resolved:
		status = statusInProgress
	}

	out := ocsfFinding{
		ocsfEvent: detectionFinding.event(activity, m.ID, m.Time),
		StartTime: f.FirstSeen.UnixMilli(), EndTime: f.LastSeen.UnixMilli(),
		Resources: []ocsfNamed{{Name: f.Cluster, Type: "Cluster"}},
		Unmapped:  f,
	}
	out.SeverityID = ocsfSeverities[f.Severity]
	out.StatusID = status
	out.Message = f.Summary
	out.Metadata.CorrelationUID = present.IncidentID(f, nil)
	out.Count = f.Counts.Writes + f.Counts.Conflicts + f.Counts.Requests
	out.Comment = f.Decision.Sentence(time.UTC)
	out.Info.UID = f.ID
	out.Info.Page = page
	out.Info.Title = f.Summary
	out.Info.Types = []string{string(f.Kind)}
	out.Info.Analytic.Name = string(f.Kind)
	out.Info.Analytic.TypeID = analyticRule
	out.Info.Attacks = attacksOf(f)
	out.Remediation.Desc = f.Advice
	if f.Object.Name != "" {
		out.Resources = append(out.Resources,
			ocsfNamed{Name: f.Object.Name, Type: f.Object.Kind, Namespace: f.Object.Namespace})
	}
	if f.Webhook != "" {
		out.Resources = append(out.Resources, ocsfNamed{Name: f.Webhook, Type: "Webhook"})
	}
	for _, party := range f.Writers {
		evidence := ocsfEvidence{Actor: ocsfFromWriter(party.Writer)}
		evidence.Source.IP, _ = netip.ParseAddr(party.Address) // What is no address is left out.
		out.Evidences = append(out.Evidences, evidence)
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
	// An apply creates, and so may an update. Taking away the last finalizer deletes.
	switch {
	case c.Verb == "create", slices.ContainsFunc(c.Fields, finding.FieldChange.Creates):
		activity, verb = activityCreate, "created"
	case c.Verb == "delete", c.Verb == "deletecollection", slices.ContainsFunc(c.Fields, finding.FieldChange.Deletes):
		activity, verb = activityDelete, "deleted"
	}

	out := ocsfChange{
		ocsfEvent: entityManagement.event(activity, m.ID, m.Time),
		Actor:     ocsfFromWriter(c.Writer),
		Entity:    ocsfNamed{Name: present.ObjectName(c.Object), Type: c.Object.Kind},
		Unmapped:  c,
	}
	// Entity Management has an actor only through this profile.
	out.Metadata.Profiles = []string{"host"}
	out.SeverityID = ocsfSeverities[finding.Info]
	out.StatusID = statusSuccess
	out.Count = c.Repeats
	out.Message = c.Object.Kind + " " + out.Entity.Name + " was " + verb
	return out
}

func ocsfFromWriter(w finding.Writer) ocsfActor {
	return ocsfActor{User: ocsfNamed{Name: w.User}, AppName: w.Manager}
}
