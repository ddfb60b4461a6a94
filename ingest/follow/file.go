package follow

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tussle/tussle/ingest"
	"github.com/tussle/tussle/ingest/decode"
	"github.com/tussle/tussle/ingest/internal/unpack"
)

// Every format has an ID or a precise time within this much of a record.
const headSize = 4096

// logFile is an open log, live or rotated, that holds at least one line.
type logFile struct {
	file       *os.File
	info       fs.FileInfo
	compressed bool
	// id hashes the first line. Unlike a name or an inode, it survives renaming, copying and compressing.
	id string
	// first is the run of lines that begins with head.
	first ingest.Message
	head  []byte
	lines *lineReader
}

// openLog returns io.EOF for a file that has no whole line yet.
func openLog(path string) (_ *logFile, err error) {
	f := &logFile{}
	if f.file, err = os.Open(path); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			f.close()
		}
	}()
	if f.info, err = f.file.Stat(); err != nil {
		return nil, err
	}
	text, err := unpack.Open(f.file)
	if err != nil {
		return nil, err
	}
	f.compressed = !text.IsPlain
	if f.first, err = (&lineReader{from: text, limit: decode.MaxRecord}).next(); err != nil {
		return nil, err
	}
	f.head = bytes.Clone(f.first.Data[:min(len(f.first.Data), headSize)])
	if end := bytes.IndexAny(f.head, lineEnds); end >= 0 {
		f.head = f.head[:end]
	}
	sum := sha256.Sum256(f.head)
	f.id = hex.EncodeToString(sum[:8])
	return f, nil
}

// cannotGrow tells a pipe or a compressed file from a log, and refuses a path that will never be either.
func cannotGrow(path string) (bool, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if _, err := os.Stat(filepath.Dir(path)); err != nil {
			return false, fmt.Errorf("cannot follow %s: %w", path, err)
		}
		return false, nil
	case err != nil:
		return false, err
	case info.IsDir():
		return false, fmt.Errorf("%s is a directory: name the log in it that is being written", path)
	case !info.Mode().IsRegular():
		return true, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return false, err
	}
	head := make([]byte, unpack.MagicSize)
	n, _ := file.ReadAt(head, 0)
	return unpack.IsPacked(head[:n]), file.Close()
}

// seek prepares to read the lines after place.
func (f *logFile) seek(place linePlace) (err error) {
	f.first.Data = nil
	f.lines = &lineReader{from: f.file, source: f.file.Name(), limit: decode.MaxRecord, place: place}
	if !f.compressed {
		_, err = f.file.Seek(place.Offset, io.SeekStart)
		return err
	}
	if _, err = f.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	if f.lines.from, err = unpack.Open(f.file); err != nil {
		return err
	}
	if _, err = io.CopyN(io.Discard, f.lines.from, place.Offset); errors.Is(err, io.EOF) {
		// A copy that was made just before its original was truncated can be shorter than what we read.
		return nil
	}
	return err
}

// unread returns the bytes that wait in a plain file. It is not intact if it has been truncated since it
// was opened, even if it has grown back since.
func (f *logFile) unread() (waiting int64, intact bool) {
	if f.compressed {
		return 0, true
	}
	info, err := f.file.Stat()
	if err != nil {
		return 0, false
	}
	head := make([]byte, len(f.head))
	n, _ := f.file.ReadAt(head, f.first.Position.Offset)
	waiting = info.Size() - f.lines.place.Offset
	return max(waiting, 0), waiting >= int64(len(f.lines.pending)) && bytes.Equal(head[:n], f.head)
}

// replaced says that the writer has moved on to a new file of the same name. An empty one proves
// nothing: logrotate creates it before it tells the writer.
func (f *logFile) replaced() bool {
	now, err := os.Stat(f.file.Name())
	return err == nil && now.Size() > 0 && !os.SameFile(f.info, now)
}

func (f *logFile) close() {
	if f != nil {
		_ = f.file.Close() // it was only read
	}
}
