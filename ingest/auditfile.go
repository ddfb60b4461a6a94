package ingest

import (
	"context"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"
)

const (
	stdinPath   = "-"
	unknownSize = -1
)

// auditFile is a file that workers take turns to read a block of.
type auditFile struct {
	path     string
	diskSize int64
	// named is set if the user gave this path, and so expects an audit log.
	named bool

	turn   sync.Mutex
	opened bool
	file   *os.File
	pipe   *io.PipeReader
	disk   countingReader
	text   *unpacked
	blocks blockReader
	// sawEvent is set by the workers, and cleared at each turn.
	sawEvent atomic.Bool
	// barrenText and barrenDisk count the bytes since the last block that had an event.
	barrenText, barrenDisk int64

	counting sync.Mutex
	tally    Tally
	damaged  int64
}

func (f *auditFile) start() Position {
	if f.path == stdinPath {
		return Position{Source: "standard input", Line: 1}
	}
	return Position{Source: f.path, Line: 1}
}

// nextBlock fills b, and returns false if the file has ended.
func (f *auditFile) nextBlock(ctx context.Context, b *block, stdin io.Reader, progress *progress) bool {
	f.turn.Lock()
	defer f.turn.Unlock()
	if f.blocks.done {
		return false
	}
	text, disk := f.blocks.size, f.disk.count
	if !f.opened {
		f.opened, f.blocks.at = true, f.start()
		if err := f.open(ctx, stdin); err != nil {
			b.records = b.records[:0]
			f.blocks.stop(b, readFault(err))
		}
	}
	if !f.blocks.done {
		f.blocks.next(b)
	}
	if f.sawEvent.Swap(false) {
		f.barrenText, f.barrenDisk = 0, 0
	}
	f.barrenText, f.barrenDisk = f.barrenText+f.blocks.size-text, f.barrenDisk+f.disk.count-disk
	if f.barrenText > maxExpansion && f.barrenText > bombRatio*f.barrenDisk {
		f.blocks.stop(b, reasonExpands+" without an audit event")
	}
	if f.blocks.done {
		f.disk.count = max(f.disk.count, f.diskSize)
		f.close()
	}
	progress.add(f.disk.count - disk)
	return true
}

func (f *auditFile) open(ctx context.Context, stdin io.Reader) (err error) {
	switch {
	case f.path != stdinPath:
		if f.file, err = os.Open(f.path); err != nil {
			return err
		}
		f.disk.reader = f.file
	case stdin != nil:
		f.disk.reader = stdin
	default:
		f.disk.reader = os.Stdin
	}
	if f.diskSize == unknownSize {
		f.pipe = cancellable(ctx, f.disk.reader)
		f.disk.reader = f.pipe
	}
	f.text, err = unpack(&f.disk)
	f.blocks.text = f.text
	return err
}

// close lets go of the file and of its buffers, since a folder may have thousands.
func (f *auditFile) close() {
	if f.text != nil {
		f.text.close()
	}
	if f.pipe != nil {
		f.pipe.CloseWithError(nil)
	}
	if f.file != nil {
		_ = f.file.Close() // it was only read
	}
	f.file, f.text, f.blocks.text, f.blocks.rest = nil, nil, nil, nil
}

func (f *auditFile) readBlock(w *walker) {
	w.readBlock(f.blocks.framer)
	tally, damaged := w.takeTally()
	if tally.Events > 0 {
		f.sawEvent.Store(true)
	}
	f.counting.Lock()
	defer f.counting.Unlock()
	f.tally.Add(tally)
	f.damaged += damaged
}

// result judges the file as a whole. One with no trace of an audit event is another program's file
// if it was found in a folder, and a mistake if it was named.
func (f *auditFile) result() Tally {
	tally := f.tally
	isEmpty := tally.Unreadable == 0 && tally.OtherRecords == 0 && f.blocks.refusal == ""
	switch {
	case tally.Events > 0 || f.damaged > 0:
	case !f.named && f.blocks.refusal != reasonArchive: // An archive may well hold audit logs.
		return Tally{OtherFiles: 1}
	case f.blocks.refusal != "":
		tally.report(f.start(), f.blocks.refusal)
	case !isEmpty:
		tally.Unreadable = max(tally.Unreadable, 1)
		particulars := slices.DeleteFunc(tally.Problems, func(p Problem) bool { return p.Reason == reasonNotAudit })
		tally.Problems = append([]Problem{{Position: f.start(), Reason: reasonNoEvents}}, particulars...)
	}
	tally.Files, tally.Bytes = 1, f.blocks.size
	return tally
}

type countingReader struct {
	reader io.Reader
	count  int64
}

func (c *countingReader) Read(p []byte) (int, error) {
	n, err := c.reader.Read(p)
	c.count += int64(n)
	return n, err
}

// cancellable lets a read from a pipe or a terminal be given up, though the pipe stays silent.
func cancellable(ctx context.Context, r io.Reader) *io.PipeReader {
	out, in := io.Pipe()
	stop := context.AfterFunc(ctx, func() { in.CloseWithError(ctx.Err()) })
	go func() {
		defer stop()
		_, err := io.CopyBuffer(in, struct{ io.Reader }{r}, make([]byte, blockSize))
		in.CloseWithError(err)
	}()
	return out
}
