package ingest

import (
	"fmt"
	"time"

	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
)

// Event is an audit event in its native form, whatever shape it came in.
//
// The Raw bytes of its two bodies point into the reader's buffer and are valid only until the
// function that received the event returns. Its strings are its own and may be kept.
// StageTimestamp is always set, from the envelope if need be. A body that the platform dropped or
// cut is nil, and the annotation audit.k8s.io/truncated is then "true", as the apiserver marks it.
// RequestURI is empty where the platform does not log it.
type Event struct {
	auditv1.Event
	Cluster  string
	Position Position
}

// Position is a record's place in its source.
type Position struct {
	// Source is a file's path, or a topic and partition.
	Source string
	// Line counts from 1. It is 0 where it is not known.
	Line int64
	// Offset counts bytes of uncompressed text in a file, and messages in a partition.
	Offset int64
}

func (p Position) String() string {
	if p.Line > 0 {
		return fmt.Sprintf("%s:%d", p.Source, p.Line)
	}
	return fmt.Sprintf("%s, offset %d", p.Source, p.Offset)
}

// Problem is a record or a file that could not be read.
type Problem struct {
	Position Position
	// Reason never quotes the record, which may hold secrets.
	Reason string
}

// Span is the time that one cluster's records cover.
type Span struct {
	First, Last time.Time
}

// Tally says what was read.
type Tally struct {
	// Events counts audit events, skipped ones too.
	Events int64
	// Unreadable counts records that were cut beyond use, oversized or not audit events.
	Unreadable int64
	// Cut counts events that the platform cut short and whose beginning was salvaged.
	Cut int64
	// OtherRecords and OtherFiles count other logs that shared an export or a folder.
	OtherRecords, OtherFiles int64
	// Files and Bytes count the audit files that were read, and their uncompressed size.
	Files, Bytes int64
	// Spans holds each cluster's first and last time.
	Spans map[string]Span
	// Problems describes the first unreadable records.
	Problems []Problem
}
