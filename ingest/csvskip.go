package ingest

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
	"unicode/utf8"
)

const (
	clusterRoles roleSet = 1<<roleCluster | 1<<roleClusterID | 1<<roleAzureID | 1<<roleLogGroup |
		1<<roleAccount | 1<<roleProject | 1<<roleLocation
	timeRoles roleSet = 1<<roleStageTime | 1<<roleReceivedTime | 1<<roleTime
)

// rowShortcut is what a header says about skipping its rows. The zero value skips none.
type rowShortcut struct {
	// carrier is the column that holds the event, or -1 if the columns are the event's fields.
	carrier int
	// needed are the columns without which a row cannot be counted.
	needed roleSet
}

func shortcutFor(columns []member) rowShortcut {
	carrier := slices.IndexFunc(columns, func(c member) bool { return c.role == roleCarrier })
	switch roles := rolesOf(columns); {
	case roles.has(roleGKEEntry), roles.has(roleOTLPValue):
	case carrier >= 0:
		return rowShortcut{carrier: carrier, needed: clusterRoles}
	case missingColumns(roles) == nil:
		return rowShortcut{carrier: -1, needed: clusterRoles | timeRoles}
	}
	return rowShortcut{}
}

// skip is the fast path for a row. It counts one that is well formed and holds no needle, and
// copies only the cells with its cluster and its time. It declines anything else.
func (f *csvFramer) skip(w *walker, row []byte, env envelope) bool {
	if f.shortcut.needed == 0 || w.decoder.unskippable == nil {
		return false
	}
	var event []byte
	column, literal := 0, true
	wellFormed := eachCell(row, f.separator, func(cell []byte) {
		switch {
		case column == f.shortcut.carrier:
			event = cell
		case column < len(f.columns) && f.shortcut.needed.has(f.columns[column].role):
			literal = literal && isLiteral(cell)
			base := len(w.scratch)
			w.scratch = append(append(append(w.scratch, '"'), cell...), '"')
			w.members = append(w.members, member{role: f.columns[column].role, value: w.scratch[base:]})
		}
		column++
	})
	if !wellFormed || !literal || column < len(f.columns) {
		return false
	}
	w.absorb(w.members, &env)
	if f.shortcut.carrier >= 0 {
		return w.skip(event, cellSpelling, &env)
	}
	at, err := eventTime(w.members, &env)
	if err != nil || w.decoder.unskippable.in(row) {
		return false
	}
	w.count(&env, at)
	return true
}

// isLiteral reports whether a cell means the same inside a JSON string as it does in CSV.
func isLiteral(cell []byte) bool {
	return bytes.IndexByte(cell, '"') < 0 && bytes.IndexByte(cell, '\\') < 0 && bytes.IndexByte(cell, '\r') < 0 && utf8.Valid(cell)
}

// eachCell visits the cells of a row where they lie, with their inner quotes still doubled. It
// returns false if the row is not valid CSV, or if a cell may begin with space to trim.
func eachCell(row []byte, separator byte, visit func(cell []byte)) bool {
	for row = trimRow(row); ; row = row[1:] {
		var cell []byte
		if startsWith(row, '"') {
			end := closingQuote(row[1:])
			if end < 0 {
				return false
			}
			cell, row = row[1:1+end], row[end+2:]
		} else {
			cell, _, _ = bytes.Cut(row, []byte{separator})
			if len(cell) > 0 && (cell[0] <= ' ' || cell[0] >= utf8.RuneSelf || bytes.IndexByte(cell, '"') >= 0) {
				return false
			}
			row = row[len(cell):]
		}
		visit(cell)
		if !startsWith(row, separator) {
			return len(row) == 0
		}
	}
}

// closingQuote returns the first quote in b that is not one of a pair, or -1. JSON in a cell has a
// pair in almost every word, so those must not cost a branch: it looks for the first other byte
// that has an odd number of quotes before it.
func closingQuote(b []byte) int {
	const lowBits = ^uint64(highBits)
	var odd uint64 // all ones or all zeros
	i := 0
	for ; i+8 <= len(b); i += 8 {
		x := binary.LittleEndian.Uint64(b[i:i+8]) ^ quotes
		isQuote := ^(x&lowBits + lowBits | x) & highBits
		// The product has, in the high bit of each byte, the parity of the quotes up to that byte.
		parity := isQuote*eachByte ^ odd
		if outside := parity &^ isQuote & highBits; outside != 0 {
			return i + bits.TrailingZeros64(outside)/8 - 1
		}
		odd = -(parity >> 63)
	}
	for ; i < len(b) && (odd == 0 || b[i] == '"'); i++ {
		if b[i] == '"' {
			odd = ^odd
		}
	}
	if odd == 0 {
		return -1
	}
	return i - 1
}
