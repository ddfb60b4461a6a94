package watch

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/sync/errgroup"

	"github.com/tussle/tussle/ingest"
	"github.com/tussle/tussle/internal/outbox"
	"github.com/tussle/tussle/internal/store"
)

const sweepEvery = time.Second

// mode is what differs between the single shard and one partition's.
type mode struct {
	// commitEvery is the most work that a crash has to repeat.
	commitEvery time.Duration
	// heardElsewhere reports whether other shards have clusters, so that this one need have none.
	heardElsewhere func() bool
}

var singleMode = mode{commitEvery: sweepEvery, heardElsewhere: func() bool { return false }}

type shard struct {
	*Watcher
	mode
	// save is nil where the state lives in memory only.
	save    func(context.Context, store.Entries) error
	reducer *reducer
	box     *outbox.Outbox
	started time.Time
	// swept is when the loop last came round, in Unix seconds.
	swept atomic.Int64
	// wake asks for a commit. stopped is closed once there will be none.
	wake, stopped chan struct{}

	mu       sync.Mutex
	merge    merge
	clusters *simplelru.LRU[string, *cluster]
	// awaited stands in for the clusters of a source that has never sent anything.
	awaited *cluster
	scopes  map[string]string
	unsaved unsaved
	// room is closed and replaced whenever a waiting reader may be able to go on.
	room     chan struct{}
	reported []outbox.Stats
}

func (w *Watcher) newShard(m mode) *shard {
	s := &shard{
		Watcher: w, mode: m, box: outbox.New(w.Outbox), started: time.Now(),
		wake: make(chan struct{}, 1), stopped: make(chan struct{}), room: make(chan struct{}),
		merge: merge{lanes: map[string]*lane{}}, scopes: map[string]string{}, unsaved: newUnsaved(),
	}
	s.swept.Store(s.started.Unix())
	s.reported = s.box.Stats()
	// The size is positive, which is all that can be wrong with it.
	s.clusters, _ = simplelru.NewLRU(max(w.MaxClusters, 1), s.forget)
	return s
}

// run works until ctx ends or all the streams have. Then, if mayDrain, it waits for the sinks.
func (s *shard) run(ctx context.Context, streams []ingest.Stream, mayDrain func() bool) error {
	s.reducer = newReducer(s.digester, s.Cluster, s.scopes)
	readCtx, stopReading := context.WithCancel(ctx)
	defer stopReading()
	readers, readCtx := errgroup.WithContext(readCtx)
	for _, stream := range streams {
		in := &intake{s}
		s.health.expect(in)
		defer s.health.forget(in)
		readers.Go(func() error { return stream.Run(readCtx, in) })
	}
	defer s.enlist(s)()
	var readErr error
	read := make(chan struct{})
	go func() {
		readErr = readers.Wait()
		close(read)
	}()

	// Sends and commits outlive ctx, to finish what has been read.
	lasting := context.WithoutCancel(ctx)
	sendCtx, cancelSends := context.WithCancel(lasting)
	var sending sync.WaitGroup
	sending.Go(func() { s.box.Run(sendCtx) })
	stopSending := func() { cancelSends(); sending.Wait() }
	defer stopSending()

	err := s.loop(lasting, read)
	close(s.stopped)
	stopReading()
	if <-read; err != nil {
		return err
	}
	s.finish(time.Now(), ctx.Err() == nil && readErr == nil)
	if mayDrain() {
		err = s.drain(ctx)
	}
	stopSending()
	return errors.Join(readErr, err, s.commit(lasting, true))
}

func (s *shard) loop(ctx context.Context, read <-chan struct{}) error {
	sweeps := time.NewTicker(sweepEvery)
	defer sweeps.Stop()
	for committed := time.Now(); ; {
		periodic := false
		select {
		case <-read:
			return nil
		case <-s.wake:
		case <-s.box.Wake():
		case now := <-sweeps.C:
			s.sweep(time.Now())
			if periodic = now.Sub(committed) > s.commitEvery-sweepEvery/2; periodic {
				committed = now
			}
		}
		if err := s.commit(ctx, periodic); err != nil {
			return err
		}
	}
}

// drain gives the sinks DrainTimeout. At the end of the input, where nobody has asked it to stop,
// it goes on for as long as they make progress, and what is left over is a failure.
func (s *shard) drain(ctx context.Context) error {
	lasting := context.WithoutCancel(ctx)
	for {
		before := s.undelivered()
		var commitErr error
		drainCtx, cancel := context.WithTimeout(lasting, s.DrainTimeout)
		err := s.box.Drain(drainCtx, func() error {
			commitErr = s.commit(lasting, true)
			return commitErr
		})
		cancel()
		switch left := s.undelivered(); {
		case commitErr != nil:
			return commitErr
		case err == nil:
			if refusing := s.sinksWith(func(stats outbox.Stats) bool { return stats.Rejected > 0 }); refusing != "" && ctx.Err() == nil {
				return fmt.Errorf("some messages were rejected for good (%s)", refusing)
			}
			return nil
		case ctx.Err() != nil && s.save != nil:
			s.Log.Warn().Int("messages", left).Msg("stopping with undelivered messages; they are saved, and will be sent later")
			return nil
		case ctx.Err() != nil:
			s.Log.Error().Int("messages", left).Msg("stopping with undelivered messages; without a state directory they are lost")
			return nil
		case left >= before:
			return fmt.Errorf("a sink took nothing for %s; undelivered messages: %d (%s)", s.DrainTimeout, left,
				s.sinksWith(func(stats outbox.Stats) bool { return stats.Depth > 0 }))
		}
	}
}

func (s *shard) sinksWith(trouble func(outbox.Stats) bool) string {
	var names []string
	for _, stats := range s.box.Stats() {
		if trouble(stats) {
			names = append(names, stats.Sink)
		}
	}
	return strings.Join(names, ", ")
}

func (s *shard) undelivered() (messages int) {
	for _, stats := range s.box.Stats() {
		messages += stats.Depth
	}
	return messages
}

func (s *shard) commitSoon() {
	s.unsaved.urgent = true
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *shard) makeRoom() {
	close(s.room)
	s.room = make(chan struct{})
}
