package analysis

import (
	"slices"
	"time"

	"github.com/tussle/tussle/detect"
)

// Activity counts, for each finding's id, its writes or failed calls in equal slices of its time.
func (l *Log) Activity(findings []detect.Finding, slots int) map[string][]int {
	activity := map[string][]int{}
	count := func(f *detect.Finding, at time.Time) {
		if at.Before(f.FirstSeen) || at.After(f.LastSeen) {
			return
		}
		if activity[f.ID] == nil {
			activity[f.ID] = make([]int, slots)
		}
		activity[f.ID][at.Sub(f.FirstSeen)/(f.LastSeen.Sub(f.FirstSeen)/time.Duration(slots)+1)]++
	}
	for _, cluster := range l.Clusters {
		onObject, onWebhook := map[detect.Object][]*detect.Finding{}, map[string][]*detect.Finding{}
		for i := range findings {
			switch f := &findings[i]; {
			case f.Cluster != cluster.Name:
			case f.Counts.Requests > 0:
				onWebhook[f.Webhook] = append(onWebhook[f.Webhook], f)
			case len(f.Writers) > 0:
				onObject[f.Object] = append(onObject[f.Object], f)
			}
		}
		if len(onObject) > 0 {
			for write := range detect.Writes(cluster.Facts) {
				for _, f := range onObject[write.Object] {
					if concerns(f, write) {
						count(f, write.Time)
					}
				}
			}
		}
		for call := range detect.Calls(cluster.Facts) {
			for _, f := range onWebhook[call.Webhook] {
				if f.Kind == call.Kind {
					count(f, call.Time)
				}
			}
		}
	}
	return activity
}

func concerns(f *detect.Finding, write detect.Write) bool {
	aboutConflicts := f.Kind == detect.ConflictStorm || f.Kind == detect.ApplyConflict
	return write.Outcome != detect.Failed && aboutConflicts == (write.Outcome == detect.Conflict) &&
		slices.ContainsFunc(f.Writers, func(party detect.Party) bool { return party.User == write.Writer.User })
}
