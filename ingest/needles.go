package ingest

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math/bits"
)

const (
	gramSize  = 4
	maxStride = 8
	hashBits  = 14
)

// needleSet looks for any number of needles in one pass. It reads only four bytes in every eight:
// wherever a needle of eleven bytes or more lies, one of its first eight four-byte runs is among
// those read. Shorter needles shorten the stride.
//
// A nil needleSet finds a needle everywhere.
type needleSet struct {
	needles [][]byte
	stride  int
	// offsets has, for the hash of a run, a bit for each offset at which a needle has that run.
	offsets [1 << hashBits]uint8
	// hidden marks the characters whose \u escape could hide a needle, at any depth of quoting.
	hidden [256]bool
}

func newNeedleSet(needles []string) *needleSet {
	if needles == nil {
		return nil
	}
	s := &needleSet{stride: maxStride}
	for _, needle := range needles {
		s.needles = append(s.needles, []byte(needle))
		s.stride = min(s.stride, len(needle)-gramSize+1)
	}
	if s.stride < 1 {
		return nil
	}
	for _, needle := range s.needles {
		for offset := range s.stride {
			s.offsets[hashGram(needle[offset:])] |= 1 << offset
		}
	}
	for _, c := range append(bytes.Join(s.needles, nil), `\u0123456789abcdefABCDEF`...) {
		s.hidden[c] = c != '"'
	}
	return s
}

func hashGram(b []byte) uint32 {
	return binary.LittleEndian.Uint32(b) * 0x9e3779b1 >> (32 - hashBits)
}

// in reports whether text holds a needle, or may hold one once it is unescaped.
func (s *needleSet) in(text []byte) bool {
	return s == nil || s.spelledOut(text) || s.maybeEscaped(text)
}

func (s *needleSet) spelledOut(text []byte) bool {
	for i := 0; i+gramSize <= len(text); i += s.stride {
		if offsets := s.offsets[hashGram(text[i:])]; offsets != 0 && s.startsBefore(text, i, offsets) {
			return true
		}
	}
	return false
}

func (s *needleSet) startsBefore(text []byte, i int, offsets uint8) bool {
	for ; offsets != 0; offsets &= offsets - 1 {
		start := i - bits.TrailingZeros8(offsets)
		for _, needle := range s.needles {
			if start >= 0 && text[start] == needle[0] && bytes.HasPrefix(text[start:], needle) {
				return true
			}
		}
	}
	return false
}

func (s *needleSet) maybeEscaped(text []byte) bool {
	for {
		i := bytes.Index(text, []byte(`\u00`))
		if i < 0 || i+6 > len(text) {
			return false
		}
		var c [1]byte
		if _, err := hex.Decode(c[:], text[i+4:i+6]); err == nil && s.hidden[c[0]] {
			return true
		}
		text = text[i+4:]
	}
}
