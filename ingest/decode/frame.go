package decode

import (
	"bytes"

	"github.com/tussle/tussle/ingest"
	"github.com/tussle/tussle/ingest/internal/scan"
)

// record is a piece of input that can be read by itself.
type record struct {
	text []byte
	at   ingest.Position
	// headers holds the context of the objects around an element of a streamed document.
	headers [][]member
	// fault is set in place of text.
	fault string
	// isLine is set if text is known to have just one line end, which spares counting them.
	isLine bool
	// isPlain is set if text is a line that begins and ends as a JSON object, with no blank space around it.
	isPlain bool
}

// framer knows one layout of text. Framing is sequential and cheap, and reading is neither.
type framer interface {
	// frame returns the record at the start of data and how many bytes it took. The record is
	// empty if they were filler. It takes none if it needs more data, which it may not at the end.
	// At the end it is called once more, with no data.
	frame(data []byte, atEnd bool, sizes scan.Sizes) (int, record)
	// boundary returns the bytes before which framing can go on, when data is too large a record.
	boundary(data []byte) []byte
	// preface returns what must stand before records for their layout to be recognised again.
	preface() []byte
	// read hands a record to the walker. It may run concurrently with any other call.
	read(w *Walker, text []byte, env envelope) content
}

// framerFor recognises the layout from the first block of text.
func framerFor(head []byte) (f framer, refusal string) {
	const headSize = 64 << 10
	head = bytes.TrimPrefix(head[scan.SkipSpace(head, 0):], utf8BOM)
	head = head[:min(len(head), headSize)]
	switch {
	case opensJSON(head):
		return &jsonFramer{}, ""
	case bytes.HasPrefix(head, []byte("PK\x03\x04")), len(head) > 262 && string(head[257:262]) == "ustar":
		return nil, ReasonArchive
	case bytes.IndexByte(head, 0) >= 0 && !mentionsEvent(head):
		return nil, "binary data, or UTF-16 without a byte order mark: expected text, plain or in gzip or zstd"
	case hasLoneCarriageReturns(head):
		return nil, "the lines end in a carriage return alone: save the file with LF or CRLF"
	case isYAML(head):
		return yamlFramer{}, ""
	}
	if table := findHeader(head); table != nil {
		return table, ""
	}
	return &jsonFramer{}, ""
}

// hasLoneCarriageReturns also knows a table whose only line feeds are inside its cells.
func hasLoneCarriageReturns(head []byte) bool {
	line, _, hasFeed := bytes.Cut(head, newline)
	first, _, hasReturn := bytes.Cut(bytes.TrimSpace(line), []byte("\r"))
	return hasReturn && (!hasFeed || findHeader(first) != nil)
}

// splitter drives a framer over consecutive pieces of text, and keeps the position.
type splitter struct {
	framer framer
	at     ingest.Position
	// dropUntil is set while an oversized record is being passed over.
	dropUntil []byte
}

// split emits the records that are complete in data, and returns what is left of it.
func (s *splitter) split(data []byte, atEnd bool, sizes scan.Sizes, emit func(record)) (rest []byte) {
	for len(data) > 0 {
		if size := s.plainLine(data); size > 0 {
			emit(record{text: data[:size], at: s.at, isLine: true, isPlain: true})
			s.at, data = s.at.After(size, 1), data[size:]
			continue
		}
		size, r := s.next(data, atEnd, sizes)
		if size == 0 {
			break
		}
		if len(r.text) > MaxRecord {
			r = record{fault: reasonTooLarge}
		}
		r.at = s.at
		if len(r.text) > 0 || r.fault != "" {
			emit(r)
		}
		lines := 1
		if !r.isLine {
			lines = bytes.Count(data[:size], newline)
		}
		s.at, data = s.at.After(size, lines), data[size:]
	}
	if atEnd {
		if _, r := s.framer.frame(nil, true, nil); r.fault != "" {
			emit(record{fault: r.fault, at: s.at})
		}
	}
	return data
}

// plainLine is a short cut to the framer's answer for the usual record: a JSON object on a line of its own.
func (s *splitter) plainLine(data []byte) int {
	f, isJSON := s.framer.(*jsonFramer)
	if !isJSON || len(f.open) > 0 || f.joined || s.dropUntil != nil || len(data) < 2 || string(data[:2]) != `{"` {
		return 0
	}
	end := bytes.IndexByte(data[:min(len(data), longLine-1)], '\n')
	if end < 0 || data[end-1] != '}' {
		return 0
	}
	return end + 1
}

func (s *splitter) next(data []byte, atEnd bool, sizes scan.Sizes) (size int, r record) {
	defer func() {
		if recover() != nil {
			size, r = len(lineAt(data, true)), record{fault: reasonPanic}
		}
	}()
	if s.dropUntil != nil {
		switch i := bytes.Index(data, s.dropUntil); {
		case i < 0 && atEnd:
			return len(data), record{}
		case i < 0:
			return max(0, len(data)-len(s.dropUntil)), record{}
		case i > 0:
			return i, record{}
		}
		s.dropUntil = nil
	}
	size, r = s.framer.frame(data, atEnd, sizes)
	if size == 0 && len(data) > MaxRecord {
		s.dropUntil = bytes.Clone(s.framer.boundary(data))
		return 1, record{fault: reasonTooLarge}
	}
	return size, r
}

// lineAt returns the first line of data with its end, or nil if it is not complete.
func lineAt(data []byte, atEnd bool) []byte {
	if i := bytes.IndexByte(data, '\n'); i >= 0 {
		return data[:i+1]
	}
	if atEnd {
		return data
	}
	return nil
}

// filler returns the length of the blank space or byte order mark at the start of data. Control
// characters count as blank: a log that was truncated in place begins with zeros.
func filler(data []byte) int {
	if bytes.HasPrefix(data, utf8BOM) {
		return len(utf8BOM)
	}
	return scan.SkipSpace(data, 0)
}
