package decode

import (
	"bytes"
	"io"

	"github.com/tussle/tussle/ingest"
	"github.com/tussle/tussle/ingest/internal/unpack"
)

// ReadPieces cuts a live stream, in any form, into messages that Decode accepts by themselves. It
// delivers the records that are complete as soon as a read returns, and they may be kept. What cannot
// be framed is delivered as a problem. It returns nil at the end of the stream, or deliver's error.
func ReadPieces(r io.Reader, source string, deliver func(ingest.Batch) error) error {
	start := ingest.Position{Source: source, Line: 1}
	text, err := unpack.Open(r)
	if err != nil {
		return deliver(problemAt(start, unpack.Reason(err)))
	}
	reader := BlockReader{live: true, splitter: splitter{at: start}}
	for b := new(Block); !reader.Done; {
		reader.Next(text, b)
		if err := deliverRecords(reader.framer, b.records, deliver); err != nil {
			return err
		}
	}
	if reader.Refusal != "" {
		return deliver(problemAt(start, reader.Refusal))
	}
	return nil
}

func problemAt(at ingest.Position, reason string) ingest.Batch {
	return ingest.Batch{Problems: []ingest.Problem{{Position: at, Reason: reason}}}
}

// deliverRecords joins records for as long as their line numbers come out right.
func deliverRecords(f framer, records []record, deliver func(ingest.Batch) error) error {
	for len(records) > 0 {
		first := records[0]
		if first.fault != "" {
			if err := deliver(problemAt(first.at, first.fault)); err != nil {
				return err
			}
			records = records[1:]
			continue
		}
		piece := bytes.Clone(f.preface())
		at := first.at.After(-len(piece), -bytes.Count(piece, newline))
		at.Line, at.Offset = max(at.Line, 1), max(at.Offset, 0)
		line := first.at.Line
		for ; len(records) > 0 && records[0].fault == "" && records[0].at.Line == line; records = records[1:] {
			size := len(piece)
			piece = appendRewrapped(piece, records[0])
			line += int64(bytes.Count(piece[size:], newline))
		}
		if err := deliver(ingest.Batch{Messages: []ingest.Message{{Data: piece, Position: at}}}); err != nil {
			return err
		}
	}
	return nil
}

// appendRewrapped puts an element of a streamed document back into the objects that it came from.
func appendRewrapped(dst []byte, r record) []byte {
	for _, header := range r.headers {
		dst = append(dst, '{')
		for _, m := range header {
			dst = append(appendMember(dst, m.key, m.value), ',')
		}
		dst = append(dst, `"items":[`...)
	}
	dst = append(dst, r.text...)
	dst = append(dst, bytes.Repeat([]byte("]}"), len(r.headers))...)
	if !bytes.HasSuffix(dst, newline) {
		dst = append(dst, '\n')
	}
	return dst
}
