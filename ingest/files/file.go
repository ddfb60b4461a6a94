package files

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"os"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/tussle/tussle/ingest"
	"github.com/tussle/tussle/ingest/decode"
	"github.com/tussle/tussle/ingest/internal/kubectl"
	"github.com/tussle/tussle/ingest/internal/unpack"
)

const (
	stdinPath   = "-"
	unknownSize = -1
	// A file is given up when decode.MaxExpansion bytes without an audit event came from a bombRatio-th
	// of that. The ratio alone would not do: the log of a fight compresses a thousandfold.
	bombRatio = 200
	// triesBeforeSleep last about as long as waking a thread does.
	triesBeforeSleep = 500
)

// file is read block by block, by several workers. They frame the blocks in turn, and they unpack them
// in turn, but each copies its own block of a plain file.
type file struct {
	*reading
	// named is set if the user gave this path, and so expects an audit log.
	named bool
	start ingest.Position
	// blocks says, once the workers are done, how much was read, or why nothing was.
	blocks *decode.BlockReader
	// sawEvent is set by the workers, and cleared at each turn.
	sawEvent atomic.Bool

	countsMu sync.Mutex
	counts   decode.Counts

	path     string
	diskSize int64

	// plain is set once workers read the file side by side. The next one reads at claimed.
	plain   atomic.Pointer[os.File]
	claimed atomic.Int64
	// framedTo is blocks.Size for those who do not have the turn.
	framedTo atomic.Int64

	turn sync.Mutex
	// framed wakes the workers that wait for the block before theirs.
	framed sync.Cond
	opened *os.File
	pipe   *io.PipeReader
	disk   diskReader
	text   *unpack.Text
	// textSinceEvent and diskSinceEvent count the bytes since the last block that had an event.
	textSinceEvent, diskSinceEvent int64
}

func (r *reading) newFile(path string, size int64) *file {
	start := ingest.Position{Source: path, Line: 1}
	if path == stdinPath {
		start.Source = "standard input"
	}
	f := &file{reading: r, start: start, blocks: decode.NewBlockReader(start), path: path, diskSize: size}
	f.framed.L = &f.turn
	return f
}

// next fills b, and returns false if the file has ended.
func (f *file) next(ctx context.Context, b *decode.Block) bool {
	if plain := f.plain.Load(); plain != nil {
		return f.nextPlain(plain, b)
	}
	f.turn.Lock()
	defer f.turn.Unlock()
	switch {
	case f.blocks.Done:
		return false
	case f.plain.Load() != nil:
		// It became so during the wait for the turn.
		b.Clear()
	default:
		f.account(f.nextInTurn(ctx, b))
	}
	return true
}

// account reports the bytes that were read from disk, and closes a file that has ended.
func (f *file) account(read int64) {
	if f.blocks.Done {
		read += max(0, f.diskSize-f.disk.count)
		f.disk.count = max(f.disk.count, f.diskSize)
		f.close()
	}
	f.advance(read)
}

// nextPlain takes the turn only to frame what it has read.
func (f *file) nextPlain(plain *os.File, b *decode.Block) bool {
	offset := f.claimed.Add(decode.BlockSize) - decode.BlockSize
	n, err := plain.ReadAt(b.Space(), offset)
	// The block before is mostly microseconds from being framed, which is not worth a sleep.
	for try := 0; try < triesBeforeSleep && f.framedTo.Load() < offset; try++ {
		runtime.Gosched()
	}
	f.turn.Lock()
	defer f.turn.Unlock()
	for f.blocks.Size < offset && !f.blocks.Done {
		f.framed.Wait()
	}
	if f.blocks.Done {
		return false
	}
	f.blocks.Frame(b, n, err)
	f.disk.count += int64(n)
	f.account(int64(n))
	f.framedTo.Store(f.blocks.Size)
	f.framed.Broadcast()
	return true
}

// nextInTurn returns the bytes read from disk.
func (f *file) nextInTurn(ctx context.Context, b *decode.Block) int64 {
	text, disk := f.blocks.Size, f.disk.count
	if f.text == nil {
		b.Clear()
		if err := f.open(ctx); err != nil {
			f.blocks.Stop(b, unpack.Reason(err))
		} else if f.holdsObjects() {
			f.readObjects()
			return f.disk.count
		}
	}
	if !f.blocks.Done {
		f.blocks.Next(f.text, b)
	}
	if f.sawEvent.Swap(false) {
		f.textSinceEvent, f.diskSinceEvent = 0, 0
	}
	f.textSinceEvent += f.blocks.Size - text
	f.diskSinceEvent += f.disk.count - disk
	if f.textSinceEvent > decode.MaxExpansion && f.textSinceEvent > bombRatio*f.diskSinceEvent {
		f.blocks.Stop(b, decode.ReasonExpands+" without an audit event")
	}
	if !f.blocks.Done && f.text.IsPlain && f.diskSize != unknownSize {
		f.claimed.Store(f.blocks.Size)
		f.framedTo.Store(f.blocks.Size)
		f.plain.Store(f.opened)
		f.disk.count = f.blocks.Size
	}
	return f.disk.count - disk
}

func (f *file) open(ctx context.Context) (err error) {
	f.disk = diskReader{ctx: ctx, reader: cmp.Or[io.Reader](f.options.Stdin, os.Stdin)}
	if f.path != stdinPath {
		f.opened, err = os.Open(f.path)
		if err != nil {
			return err
		}
		f.disk.reader = f.opened
	}
	if f.diskSize == unknownSize {
		f.pipe = cancellable(ctx, f.disk.reader)
		f.disk.reader = f.pipe
	}
	f.text, err = unpack.Open(&f.disk)
	return err
}

// close lets go of the file and of its buffers, since a folder may have thousands.
func (f *file) close() {
	if f.pipe != nil {
		f.pipe.CloseWithError(nil)
	}
	if f.opened != nil {
		_ = f.opened.Close() // it was only read
	}
	f.plain.Store(nil)
	f.opened, f.text = nil, nil
}

// holdsObjects looks at the start of the text without using it up.
func (f *file) holdsObjects() bool {
	if f.options.Objects == nil {
		return false
	}
	buffered := bufio.NewReaderSize(f.text.Reader, kubectl.HeadSize)
	f.text.Reader = buffered
	head, _ := buffered.Peek(kubectl.HeadSize) // The next read meets the error again.
	return kubectl.IsOutput(head)
}

// readObjects reads the whole of a text that is kubectl's output.
func (f *file) readObjects() {
	var found decode.Counts
	f.blocks.Size = kubectl.Read(f.text, f.start.Source, &found.Tally, f.options.Objects)
	f.blocks.Done = true
	f.add(found)
}

// diskReader counts the bytes as they are on disk, and ends a long read when its context does.
type diskReader struct {
	ctx    context.Context
	reader io.Reader
	count  int64
}

func (d *diskReader) Read(p []byte) (int, error) {
	if err := d.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := d.reader.Read(p)
	d.count += int64(n)
	return n, err
}
