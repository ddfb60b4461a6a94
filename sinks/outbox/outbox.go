// Package outbox decides who is told about a finding, and sees to it that they are.
//
// Its state is kept by cluster, so that the caller can store it together with that cluster's
// detector. A message is sent only once a snapshot that holds it is committed, and a sink's next
// message for that cluster only once the delivery of the last is. So a crash loses nothing, and
// repeats at most one send for each sink and cluster.
package outbox

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"
)

// ReloadGrace is how long a send that is in flight at a reload may still take. Cutting it short at once
// would repeat a message that may have arrived.
const ReloadGrace = 10 * time.Second

// Options configures an Outbox.
type Options struct {
	Routes []Route
	Mutes  []Mute
	// MaxAge holds back a finding that was last seen longer ago than this, until MarkCurrent. Zero holds back none.
	MaxAge time.Duration
	Log    zerolog.Logger
}

// Stats counts one sink's messages since the process started, or the last reload.
type Stats struct {
	Sink string
	// Depth is the number of messages waiting now.
	Depth     int
	Delivered int64
	// Failed counts attempts, and Rejected the messages given up after a permanent error.
	Failed, Rejected int64
	// Dropped counts messages for which a full queue had no space.
	Dropped int64
}

// Outbox holds one queue for each sink and cluster. It is safe for concurrent use.
type Outbox struct {
	log  zerolog.Logger
	wake chan struct{}

	mu          sync.Mutex
	mutes       []Mute
	maxAge      time.Duration
	senders     []*sender
	stopSenders context.CancelFunc
	clusters    map[string]*cluster
	// current has the clusters whose history has been read.
	current  map[string]bool
	draining bool
}

// New returns an empty outbox. It sends nothing until Run is called.
func New(options Options) *Outbox {
	o := &Outbox{
		log: options.Log, wake: make(chan struct{}, 1), clusters: map[string]*cluster{}, current: map[string]bool{},
	}
	o.configure(options)
	return o
}

// Run delivers messages until ctx ends, and returns once no send is in flight.
func (o *Outbox) Run(ctx context.Context) {
	for ctx.Err() == nil {
		o.runSenders(ctx)
	}
}

// runSenders runs the present senders until ctx ends or a reload replaces them.
func (o *Outbox) runSenders(ctx context.Context) {
	taking, stop := context.WithCancel(ctx)
	defer stop()
	sending, abort := context.WithCancel(ctx)
	defer abort()
	var running sync.WaitGroup
	o.mu.Lock()
	o.stopSenders = stop
	for _, s := range o.senders {
		running.Go(func() { s.run(taking, sending) })
	}
	o.mu.Unlock()
	<-taking.Done()
	defer time.AfterFunc(ReloadGrace, abort).Stop()
	running.Wait()
}

// Reload replaces the routes, the mutes and MaxAge, also while Run goes on. A sink keeps its queue by
// its name, and the next Review tells a new sink of the open findings. Stats starts again from zero.
func (o *Outbox) Reload(options Options) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.configure(options)
	for _, c := range o.clusters {
		o.fitQueues(c)
	}
	if o.stopSenders != nil {
		o.stopSenders()
	}
}

func (o *Outbox) configure(options Options) {
	o.mutes = options.Mutes
	o.maxAge = options.MaxAge
	o.senders = nil
	for _, route := range options.Routes {
		o.senders = append(o.senders, newSender(o, route))
	}
}

// fitQueues brings a cluster's queues to the present routes.
func (o *Outbox) fitQueues(c *cluster) {
	for sink, q := range c.Queues {
		if at := slices.IndexFunc(o.senders, func(known *sender) bool { return known.Name == sink }); at >= 0 {
			q.catchUp(o.senders[at].Destination)
			continue
		}
		if len(q.Entries) > 0 || len(q.Alerts) > 0 {
			o.log.Warn().Str("sink", sink).Str("cluster", c.name).
				Int("messages", len(q.Entries)).Int("openFindings", len(q.Alerts)).
				Msg("discarding the queue of a sink that is no longer configured")
		}
		delete(c.Queues, sink)
		c.touch()
	}
}

// WantsChanges reports whether any sink takes change records.
func (o *Outbox) WantsChanges() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.ContainsFunc(o.senders, func(s *sender) bool { return s.Changes })
}

// MarkCurrent says that a cluster's events are no longer old history, whatever their dates.
func (o *Outbox) MarkCurrent(name string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.current[name] = true
}

// Wake receives when a delivery has made a cluster dirty. Commit soon: that sink is waiting.
func (o *Outbox) Wake() <-chan struct{} { return o.wake }

// Dirty names the clusters that have changed since their last committed snapshot.
func (o *Outbox) Dirty() []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	var names []string
	for name, c := range o.clusters {
		if c.version > c.committed {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Drop forgets a cluster, and cancels its sends.
func (o *Outbox) Drop(name string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.drop(name)
	delete(o.current, name)
}

func (o *Outbox) drop(name string) {
	if c := o.clusters[name]; c != nil {
		for _, q := range c.Queues {
			if q.abort != nil {
				q.abort()
			}
		}
		delete(o.clusters, name)
	}
}

// Drain waits, while Run goes on, until every queue is empty or ctx ends. It calls commit at the
// start and after each delivery; commit must store the dirty clusters and call Committed.
func (o *Outbox) Drain(ctx context.Context, commit func() error) error {
	o.mu.Lock()
	o.draining = true
	o.wakeSenders()
	o.mu.Unlock()
	for {
		// The queues are counted first, so that the commit covers the last delivery.
		waiting := 0
		for _, stats := range o.Stats() {
			waiting += stats.Depth
		}
		if err := commit(); err != nil || waiting == 0 {
			return err
		}
		if ctx.Err() != nil {
			return fmt.Errorf("messages not delivered: %d: %w", waiting, ctx.Err())
		}
		select {
		case <-o.wake:
		case <-ctx.Done():
		}
	}
}

// Stats returns each sink's counts, in the order of the routes.
func (o *Outbox) Stats() []Stats {
	o.mu.Lock()
	defer o.mu.Unlock()
	all := make([]Stats, len(o.senders))
	for i, sender := range o.senders {
		all[i] = sender.stats
		for _, c := range o.clusters {
			if q := c.Queues[sender.Name]; q != nil {
				all[i].Depth += len(q.Entries)
			}
		}
	}
	return all
}

func (o *Outbox) wakeSenders() {
	for _, s := range o.senders {
		signal(s.wake)
	}
}

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
