package ingest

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
)

// Read reads the audit events in files, in directories with all that is below them, and for the
// path "-" in standard input. It calls visit from several goroutines, in no particular order.
//
// Bad input is counted in the Tally, and the rest is still read. The error is that of a path that
// cannot be opened, or the context's.
func Read(ctx context.Context, paths []string, options Options, visit func(*Event)) (Tally, error) {
	files, err := listFiles(paths)
	if err != nil {
		return Tally{}, err
	}
	progress := newProgress(files, options.Progress)
	decoder := NewDecoder(options)
	var started atomic.Int64
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			w := decoder.newWalker()
			w.visit = visit
			drain := func(f *auditFile) {
				for ctx.Err() == nil && f.nextBlock(ctx, &w.block, options.Stdin, progress) {
					f.readBlock(w)
				}
			}
			// A worker takes a file of its own while there is one, and then helps with the others.
			for i := started.Add(1); i <= int64(len(files)); i = started.Add(1) {
				drain(files[i-1])
			}
			for _, f := range files {
				drain(f)
			}
		})
	}
	workers.Wait()
	var tally Tally
	for _, f := range files {
		f.close()
		tally.Add(f.result())
	}
	return tally, ctx.Err()
}

// listFiles lists each file once, however many of the paths lead to it.
func listFiles(paths []string) ([]*auditFile, error) {
	var files []*auditFile
	listed := map[string]*auditFile{}
	add := func(path string, size int64, named bool) {
		key := filepath.Clean(path)
		if listed[key] == nil {
			listed[key] = &auditFile{path: path, diskSize: size}
			files = append(files, listed[key])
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
		if pathError := (*fs.PathError)(nil); errors.As(err, &pathError) {
			return nil, fmt.Errorf("cannot read %s: %w (expected a file or a directory of audit logs, or - for standard input)", path, pathError.Err)
		}
	}
	return files, nil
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
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return file.Close()
}

// progress adds up the bytes that were read from disk.
type progress struct {
	mu          sync.Mutex
	done, total int64
	report      func(done, total int64)
}

func newProgress(files []*auditFile, report func(done, total int64)) *progress {
	p := &progress{report: report}
	for _, f := range files {
		if f.diskSize == unknownSize {
			p.total = 0
			break
		}
		p.total += f.diskSize
	}
	return p
}

func (p *progress) add(size int64) {
	if p.report == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done += size
	p.report(p.done, p.total)
}
