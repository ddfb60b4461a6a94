package ingest

import (
	"bytes"
	"errors"
	"io"
	"slices"
)

// blockSize keeps a block in the cache of the core that read it, and makes turns at the file rare
// enough that waking a worker for one does not dominate.
const blockSize = 512 << 10

// block is a run of whole records and the buffer that they point into.
type block struct {
	buffer  []byte
	records []record
	sizes   valueSizes
}

// blockReader cuts a stream of text into blocks.
type blockReader struct {
	text io.Reader
	// live is set if a block must not wait until it is full.
	live bool
	splitter
	// rest is the beginning of a record that the last block did not complete.
	rest []byte
	size int64
	done bool
	// refusal says why the text is not of any known layout.
	refusal string
}

// next fills b with the next records, which may be none. A fault of the stream is its last record.
func (r *blockReader) next(b *block) {
	// Doubling keeps the cost of framing a long record again and again in proportion to its size.
	size := min(max(blockSize, 2*len(r.rest)), len(r.rest)+maxRecord/4)
	b.buffer = append(slices.Grow(b.buffer[:0], size), r.rest...)[:size]
	b.records = b.records[:0]
	b.sizes.reset()
	n, err := r.fill(b.buffer[len(r.rest):])
	data := b.buffer[:len(r.rest)+n]
	r.size, r.done = r.size+int64(n), err != nil
	if r.framer == nil {
		if r.framer, r.refusal = framerFor(data); r.framer == nil {
			r.done = true
			return
		}
	}
	data = r.split(data, r.done, b.sizes, func(found record) { b.records = append(b.records, found) })
	r.rest = append(r.rest[:0], data...)
	if err != nil && !errors.Is(err, io.EOF) {
		b.records = append(b.records, record{fault: readFault(err), at: r.at})
	}
}

// stop ends the stream early, for a reason.
func (r *blockReader) stop(b *block, reason string) {
	r.done, b.records = true, append(b.records, record{fault: reason, at: r.at})
}

// fill differs from io.ReadFull in that a short last block is not taken for a cut stream.
func (r *blockReader) fill(buffer []byte) (n int, err error) {
	for n < len(buffer) && err == nil {
		var more int
		more, err = r.text.Read(buffer[n:])
		if n += more; r.live && (r.framer != nil || showsLayout(buffer[:n])) {
			break
		}
	}
	return n, err
}

// showsLayout reports whether the beginning of a live stream is enough to choose a framer.
func showsLayout(head []byte) bool {
	f, _ := framerFor(head)
	if _, isDefault := f.(*jsonFramer); isDefault {
		return bytes.Contains(head, []byte(`{"`)) || mentionsEvent(head) || bytes.Contains(head, legacyMark)
	}
	return bytes.HasSuffix(head, newline)
}
