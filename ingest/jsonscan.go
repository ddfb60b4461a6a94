package ingest

import (
	"encoding/binary"
	"math/bits"
)

// The functions in this file find where a JSON value ends, and leave decoding to a library. They
// exist because most input is only ever passed over, and because a cut record is still worth
// reading up to the cut. Each takes the index of a value's first byte and returns the index after
// its last, or the index of the fault and false. A fault at len(b) means that the text ran out.

func skipValue(b []byte, i, depth int) (int, bool) {
	if i >= len(b) {
		return i, false
	}
	switch b[i] {
	case '"':
		return skipString(b, i)
	case '{', '[':
		return skipContainer(b, i, depth)
	case '-', '0', '1', '2', '3', '4', '5', '6', '7', '8', '9', 't', 'f', 'n':
		for i < len(b) && inLiteral(b[i]) {
			i++
		}
		return i, true
	}
	return i, false
}

func inLiteral(c byte) bool {
	return '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || c == '.' || c == '-' || c == '+' || c == 'E'
}

func skipContainer(b []byte, i, depth int) (int, bool) {
	if depth == maxNesting {
		return i, false
	}
	closer, ok := closerOf(b[i]), false
	if i = skipSpace(b, i+1); i < len(b) && b[i] == closer {
		return i + 1, true
	}
	for {
		if closer == '}' {
			if _, i, ok = skipKey(b, i); !ok {
				return i, false
			}
		}
		if i, ok = skipValue(b, i, depth+1); !ok {
			return i, false
		}
		switch i = skipSpace(b, i); {
		case i < len(b) && b[i] == ',':
			i = skipSpace(b, i+1)
		case i < len(b) && b[i] == closer:
			return i + 1, true
		default:
			return i, false
		}
	}
}

func closerOf(opener byte) byte { return opener + ('}' - '{') }

// skipKey passes a key and its colon. It returns the key's end and the value's start.
func skipKey(b []byte, i int) (end, next int, ok bool) {
	if i >= len(b) || b[i] != '"' {
		return i, i, false
	}
	if end, ok = skipString(b, i); !ok {
		return end, end, false
	}
	if i = skipSpace(b, end); i == len(b) || b[i] != ':' {
		return end, i, false
	}
	return end, skipSpace(b, i+1), true
}

func skipSpace(b []byte, i int) int {
	for i < len(b) && b[i] <= ' ' {
		i++
	}
	return i
}

const (
	eachByte = 0x0101010101010101
	highBits = 0x8080808080808080
)

// bytesEqual sets the high bit of each byte of word that equals c, which must be ASCII.
func bytesEqual(word uint64, c byte) uint64 {
	return ^((word&^highBits ^ eachByte*uint64(c)) + ^uint64(highBits) | word) & highBits
}

// skipString looks at eight bytes at a time. An event inside a string has a quote in almost every
// word, so those after a lone backslash are ruled out without a branch.
func skipString(b []byte, start int) (int, bool) {
	i := start + 1
	var before uint64
	for ; i+8 <= len(b); i += 8 {
		word := binary.LittleEndian.Uint64(b[i:])
		slashes := bytesEqual(word, '\\')
		afterOne, afterTwo := slashes<<8|before>>56, slashes<<16|before>>48
		for quotes := bytesEqual(word, '"') &^ (afterOne &^ afterTwo); quotes != 0; quotes &= quotes - 1 {
			if at := i + bits.TrailingZeros64(quotes)/8; !isEscaped(b, at) {
				return at + 1, true
			}
		}
		before = slashes
	}
	for ; i < len(b); i++ {
		if b[i] == '"' && !isEscaped(b, i) {
			return i + 1, true
		}
	}
	return len(b), false
}

// isEscaped relies on the string's opening quote to stop it.
func isEscaped(b []byte, at int) bool {
	escaped := false
	for at--; b[at] == '\\'; at-- {
		escaped = !escaped
	}
	return escaped
}
