// Package files reads audit events from files, directories and pipes, to their end.
package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/tussle/tussle/ingest"
	"github.com/tussle/tussle/ingest/decode"
)

// Read reads the audit events in files, in directories with all that is below them, and for the
// path "-" in standard input. It calls visit from several goroutines, in no particular order.
//
// Bad input is counted in the Tally, and the rest is still read. The error is that of a path that
// cannot be opened, or the context's.
func Read(
	ctx context.Context, paths []string, options ingest.Options, visit func(*ingest.Event),
) (ingest.Tally, error) {
	r := &reading{options: options}
	if err := r.list(paths); err != nil {
		return ingest.Tally{}, err
	}
	for _, f := range r.files {
		if f.diskSize == unknownSize {
			r.total = 0
			break
		}
		r.total += f.diskSize
	}
	decoder := decode.New(options)
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() { r.work(ctx, decoder.NewWalker(visit)) })
	}
	workers.Wait()
	for _, f := range r.files {
		f.close()
		r.tally.Add(f.result())
	}
	return r.tally, ctx.Err()
}

// reading is what the workers of one Read share.
type reading struct {
	options ingest.Options
	files   []*file
	// started counts the files that a worker has taken.
	started atomic.Int64

	mu    sync.Mutex
	tally ingest.Tally
	// done and total count bytes on disk.
	done, total int64
}

// work takes a file of its own while there is one, and then helps with the others.
func (r *reading) work(ctx context.Context, walker *decode.Walker) {
	var block decode.Block
	drain := func(f *file) {
		for ctx.Err() == nil && f.next(ctx, &block) {
			before := walker.Events()
			walker.ReadBlock(&block, f.start.Source)
			if walker.Events() > before {
				f.sawEvent.Store(true)
			}
			if walker.HoldsManyPasses() {
				r.movePasses(walker)
			}
		}
		f.add(walker.Take())
	}
	for i := r.started.Add(1); i <= int64(len(r.files)); i = r.started.Add(1) {
		drain(r.files[i-1])
	}
	for _, f := range r.files {
		drain(f)
	}
	r.movePasses(walker)
}

func (r *reading) movePasses(from *decode.Walker) {
	r.mu.Lock()
	defer r.mu.Unlock()
	from.MovePasses(&r.tally)
}

// advance reports that more bytes were read from disk.
func (r *reading) advance(size int64) {
	if r.options.Progress == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.done += size
	r.options.Progress(r.done, r.total)
}

// list finds each file once, however many of the paths lead to it.
func (r *reading) list(paths []string) error {
	listed := map[string]*file{}
	add := func(path string, size int64, named bool) {
		key := filepath.Clean(path)
		if listed[key] == nil {
			listed[key] = r.newFile(path, size)
			r.files = append(r.files, listed[key])
		}
		listed[key].named = listed[key].named || named
	}
	for _, path := range paths {
		if path == stdinPath {
			add(path, unknownSize, true)
			continue
		}
		info, err := os.Stat(path)
		switch {
		case err != nil:
		case info.IsDir():
			err = walkFiles(path, add)
		case info.Mode().IsRegular():
			add(path, info.Size(), true)
			err = checkReadable(path)
		default:
			add(path, unknownSize, true)
		}
		if pathError, failed := errors.AsType[*fs.PathError](err); failed {
			return fmt.Errorf("cannot read %s: %w "+
				"(expected a file or a directory of audit logs, or - for standard input)", path, pathError.Err)
		}
	}
	return nil
}

// walkFiles follows links to files, but not to directories below the root, which could loop.
func walkFiles(root string, add func(path string, size int64, named bool)) error {
	return fs.WalkDir(os.DirFS(root), ".", func(name string, _ fs.DirEntry, err error) error {
		if name == "." {
			return err
		}
		path := filepath.Join(root, name)
		if err != nil {
			// Opening it fails again, and is reported then.
			add(path, 0, false)
		} else if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			add(path, info.Size(), false)
		}
		return nil
	})
}

func checkReadable(path string) error {
	opened, err := os.Open(path)
	if err != nil {
		return err
	}
	return opened.Close()
}
