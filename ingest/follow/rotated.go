package follow

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tussle/tussle/ingest"
	"github.com/tussle/tussle/ingest/decode"
)

var errRotating = errors.New("the log is being rotated")

// rotatedLog is an earlier part of a followed log.
type rotatedLog struct {
	path, id   string
	compressed bool
	// began is the time of its first events. Names sort either way, and compressing changes file times.
	began time.Time
}

// rotatedNames matches what rotation makes of audit.log: audit.log.1, audit.log-20260102.gz, audit.1.log
// and the apiserver's audit-2026-01-02T03-04-05.000.log, but not another log such as audit-2.log.
func rotatedNames(name string) *regexp.Regexp {
	extension := filepath.Ext(name)
	stem := strings.TrimSuffix(name, extension)
	return regexp.MustCompile(`^(` + regexp.QuoteMeta(name) + `[-._].+|` +
		regexp.QuoteMeta(stem) + `(\.\d+|[-._]\d{4}-?\d\d-?\d\d[-.:_TZ\d]*)` + regexp.QuoteMeta(extension) + `(\.\w+)?)$`)
}

// listing is the files that lie beside a log under the names of its rotated parts.
type listing struct {
	dir   string
	files []fs.FileInfo
}

func listRotated(path string) (listing, error) {
	// The kubelet rotates a container's log beside the target of the link that people follow.
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	found := listing{dir: filepath.Dir(path)}
	entries, err := os.ReadDir(found.dir)
	names := rotatedNames(filepath.Base(path))
	for _, entry := range entries {
		if !entry.Type().IsRegular() || !names.MatchString(entry.Name()) {
			continue
		}
		info, err := entry.Info()
		if err != nil {
			return found, errRotating
		}
		found.files = append(found.files, info)
	}
	return found, err
}

func (l listing) sameFiles(other listing) bool {
	return slices.EqualFunc(l.files, other.files, os.SameFile)
}

func (l listing) sameSizes(other listing) bool {
	return slices.EqualFunc(l.files, other.files, func(a, b fs.FileInfo) bool { return a.Size() == b.Size() })
}

// logs returns the files that hold audit events, oldest first and each once.
func (l listing) logs(unreadable func(path string, err error)) []rotatedLog {
	var logs []rotatedLog
	for _, info := range l.files {
		path := filepath.Join(l.dir, info.Name())
		file, err := openLog(path)
		if err != nil {
			if !errors.Is(err, io.EOF) && !errors.Is(err, fs.ErrNotExist) {
				unreadable(path, err)
			}
			continue
		}
		file.close()
		began, found := firstTime(file.first.Data)
		if !found {
			continue
		}
		log := rotatedLog{path: path, id: file.id, compressed: file.compressed, began: began}
		// While a file is being compressed, only the original is whole.
		if twin := slices.IndexFunc(logs, func(l rotatedLog) bool { return l.id == log.id }); twin < 0 {
			logs = append(logs, log)
		} else if logs[twin].compressed {
			logs[twin] = log
		}
	}
	slices.SortFunc(logs, func(a, b rotatedLog) int {
		return cmp.Or(a.began.Compare(b.began), cmp.Compare(a.path, b.path))
	})
	return logs
}

// firstTime returns the time of the earliest event in some lines, if they hold any.
func firstTime(lines []byte) (first time.Time, found bool) {
	tally := decode.Count(ingest.Message{Data: lines}, "")
	for _, span := range tally.Spans {
		if first.IsZero() || span.First.Before(first) {
			first = span.First
		}
	}
	return first, tally.Events > 0
}

// catchUp reads what the rotated files hold beyond the checkpoint. live is nil while the log is empty.
func (f *following) catchUp(ctx context.Context, live *logFile) error {
	logs, changed, err := f.rotated(live)
	if err != nil || !changed {
		return err
	}
	if f.at.Version == 0 {
		// A first run skips the files rotated so far. That is stored at once, so that later ones are not skipped too.
		f.at.Version = checkpointVersion
		for _, log := range logs {
			f.at.Done = append(f.at.Done, log.id)
		}
		return f.deliver(ctx, 0, ingest.Message{})
	}
	if live != nil && live.id == f.at.File {
		return nil
	}

	var done []string
	var unread []rotatedLog
	for _, log := range logs {
		switch {
		case log.id == f.at.File:
			unread = slices.Insert(unread, 0, log)
		case slices.Contains(f.at.Done, log.id):
			done = append(done, log.id)
		default:
			unread = append(unread, log)
		}
	}
	f.at.Done = done
	lost := f.at.File != "" && !f.drained && (len(unread) == 0 || unread[0].id != f.at.File)
	if lost && (live != nil || len(unread) > 0) {
		f.log.Warn().Int64("line", f.at.Place.Lines).
			Msg("the log was rotated and no copy lies beside it: any events after this line are lost")
		f.drained = true
	}
	for i, log := range unread {
		// The newest may still be written to, until its successor has a line.
		if err := f.readRotated(ctx, log, live != nil || i < len(unread)-1); err != nil {
			f.seen = nil
			return err
		}
	}
	return nil
}

// rotated lists the log's earlier parts, unless nothing can have changed since the last time.
func (f *following) rotated(live *logFile) (logs []rotatedLog, changed bool, err error) {
	before, err := listRotated(f.Path)
	if errors.Is(err, fs.ErrPermission) {
		if f.seen == nil {
			f.log.Warn().Err(err).Msg("cannot look for rotated files")
		}
		f.seen = &before
		return nil, true, nil
	}
	if err != nil || live == nil && f.seen != nil && f.seen.sameFiles(before) && f.seen.sameSizes(before) {
		return nil, false, err
	}
	logs = before.logs(f.skip)
	if after, err := listRotated(f.Path); err != nil || !after.sameFiles(before) || live != nil && live.replaced() {
		return nil, false, errRotating
	}
	f.seen = &before
	// A copy of the live log is not an earlier part until the original is truncated.
	return slices.DeleteFunc(logs, func(log rotatedLog) bool { return live != nil && log.id == live.id }), true, nil
}

func (f *following) readRotated(ctx context.Context, log rotatedLog, final bool) error {
	file, err := openLog(log.path)
	defer file.close()
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, io.EOF) || err == nil && file.id != log.id {
		return errRotating
	}
	if err == nil {
		err = f.begin(file)
	}
	if err == nil {
		err = f.read(ctx, file, final)
	}
	if _, stop := errors.AsType[undelivered](err); stop {
		return err
	}
	// A plain copy that ends before the checkpoint is not intact, and has nothing more to give.
	if err != nil && !errors.Is(err, errRotating) {
		f.skip(log.path, err)
	}
	f.drained = true
	return nil
}

func (f *following) skip(path string, err error) {
	f.log.Warn().Err(err).Str("rotated", path).Msg("cannot read all of a rotated file")
}

// begin makes a file the checkpoint's, and goes to the place where reading goes on.
func (f *following) begin(file *logFile) error {
	if file.id != f.at.File {
		if f.at.File != "" {
			f.at.Done = append(f.at.Done, f.at.File)
		}
		f.at.File, f.at.Place = file.id, linePlace{}
	} else if file.file.Name() == f.Path && file.info.Size() < f.at.Place.Offset {
		// Truncated, and written again with the same first line.
		f.at.Place = linePlace{}
	}
	f.drained = false
	return file.seek(f.at.Place)
}
