package decode

import (
	"time"

	"github.com/tussle/tussle/ingest"
)

const (
	// maxTimes bounds the times that wait to be added to the tally, and maxSlots the slots of passes.
	maxTimes = 1024
	maxSlots = 50_000
)

// Counts is a tally, with what is needed to judge a file as a whole.
type Counts struct {
	ingest.Tally
	// Wrapped counts the events that came in an envelope or a list, as from a query.
	Wrapped int64
	// Damaged counts those unreadable records that were audit events, or should have held some.
	Damaged int64
	// PartialAnswer is set if a query's answer says that it was cut.
	PartialAnswer bool
}

// records counts what is, or should have been, an audit event.
func (c *Counts) records() int64 { return c.Events + c.Unreadable }

// clusterRun is the latest events, if they are of one cluster. Adding them to the tally together spares its maps.
type clusterRun struct {
	// named is the cluster as the input names it, and cluster what Options.Rename made of it.
	named, cluster ingest.Cluster
	times          []time.Time
}

// classPasses collects the requests of one class that passed. Its slots are nil once they have been moved.
type classPasses struct {
	cluster, called string
	slots           []ingest.PassSlot
}

// count is called for each event, whether or not it is delivered.
func (w *Walker) count(env *envelope, at time.Time, h *header, v *verdict) {
	w.counts.Events++
	if env.wrapped || env.depth > 1 {
		w.counts.Wrapped++
	}
	if w.decoder.clusterField != nil && !env.hasClusterField {
		w.counts.NoClusterField++
	}
	if counts := w.decoder.options.Counts; counts != nil && counts(at) {
		w.counts.Counted++
	}
	if named := w.clusterOf(env); len(w.run.times) == 0 || named != w.run.named || len(w.run.times) == maxTimes {
		w.beginRun(named)
	}
	w.run.times = append(w.run.times, at)
	if origin := w.originOf(env); origin != w.origin.Name {
		w.origin = ingest.OriginNamed(origin)
	}
	if v.passed {
		w.countPass(v, w.calledIn(h.annotations), at)
	}
	if v.renewsLease && len(h.uid) > 0 && isControlPlane(h.name) {
		lease := ingest.Lease{
			Cluster: w.run.cluster.Name, Sender: w.sender, Name: string(h.name), UID: string(bounded(h.uid)),
		}
		w.counts.AddLease(lease, ingest.Span{First: at, Last: at})
	}
}

// isControlPlane names the Leases that every cluster has, and whose UIDs therefore tell clusters apart.
func isControlPlane(lease []byte) bool {
	return string(lease) == "kube-scheduler" || string(lease) == "kube-controller-manager"
}

func (w *Walker) beginRun(named ingest.Cluster) {
	w.endRun()
	w.run.named, w.run.cluster = named, named
	if rename := w.decoder.options.Rename; rename != nil {
		w.run.cluster.Name = rename(named.Name, w.sender)
	}
}

func (w *Walker) endRun() {
	if len(w.run.times) > 0 {
		w.counts.AddTimes(w.run.cluster, w.run.times)
		w.run.times = w.run.times[:0]
	}
}

// countPass goes through the verdict, which spares looking the class up for most events.
func (w *Walker) countPass(v *verdict, called string, at time.Time) {
	cluster := w.run.cluster.Name
	if v.passes == nil || v.passes.slots == nil || v.passes.cluster != cluster || v.passes.called != called {
		class := v.class
		class.Cluster = cluster
		class.Called = called
		if w.passes[class] == nil {
			w.passes[class] = &classPasses{cluster: cluster, called: called}
		}
		v.passes = w.passes[class]
	}
	before := len(v.passes.slots)
	v.passes.slots = ingest.AppendSlot(v.passes.slots, ingest.PassAt(at, w.origin))
	w.slots += len(v.passes.slots) - before
}

// Events returns the number of those that Take would count.
func (w *Walker) Events() int64 { return w.counts.Events }

// Take returns what was counted since the last call, but for the passes.
func (w *Walker) Take() Counts {
	w.endRun()
	counts := w.counts
	w.counts = Counts{}
	return counts
}

// HoldsManyPasses reports whether it is time to call MovePasses.
func (w *Walker) HoldsManyPasses() bool { return w.slots >= maxSlots }

// MovePasses adds the requests that passed since the last call to a tally.
func (w *Walker) MovePasses(to *ingest.Tally) {
	moved := make(map[ingest.RequestClass][]ingest.PassSlot, len(w.passes))
	for class, passes := range w.passes {
		moved[class] = passes.slots
		passes.slots = nil
	}
	to.AddPasses(moved)
	clear(w.passes)
	w.slots = 0
}
