package ingest

// The functions in this file find where a JSON value ends, and leave decoding to a library. They
// exist because most input is only ever passed over, and because a cut record is still worth
// reading up to the cut. Each takes the index of a value's first byte and returns the index after
// its last, or the index of the fault and false. A fault at len(b) means that the text ran out.

// valueSizes remembers the size of the long values in one buffer, by their distance from its end.
// Without it, each level of wrapping would cost another pass over the event. Nil remembers nothing.
type valueSizes map[int]int

const (
	minRemembered      = 256
	maxRememberedDepth = 8
)

// reset must be called before the buffer is filled again.
func (s *valueSizes) reset() {
	const maxKept = 1 << 14
	if *s == nil || len(*s) > maxKept {
		*s = valueSizes{}
	}
	clear(*s)
}

// known returns the size of the value at the start of b if it was passed before, or else 0.
func (s valueSizes) known(b []byte) int {
	if size := s[cap(b)]; size <= len(b) {
		return size
	}
	return 0
}

// skipKnown is skipValue for a value that may have been passed before.
func (s valueSizes) skipKnown(b []byte, i int) (int, bool) {
	if isContainer(b[i:]) || startsWith(b[i+1:], '{') {
		if size := s.known(b[i:]); size > 0 {
			return i + size, true
		}
	}
	return s.skipValue(b, i, 1)
}

// skipValue is for text that is passed only once.
func skipValue(b []byte, i int) (int, bool) { return valueSizes(nil).skipValue(b, i, 0) }

func (s valueSizes) skipValue(b []byte, i, depth int) (int, bool) {
	if i >= len(b) {
		return i, false
	}
	switch b[i] {
	case '"':
		return skipString(b, i)
	case '{', '[':
		return s.skipContainer(b, i, depth)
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

func (s valueSizes) skipContainer(b []byte, i, depth int) (int, bool) {
	if depth == maxNesting {
		return i, false
	}
	closer := closerOf(b[i])
	if i = skipSpace(b, i+1); i < len(b) && b[i] == closer {
		return i + 1, true
	}
	for {
		var ok bool
		if closer == '}' {
			if _, i, ok = skipKey(b, i); !ok {
				return i, false
			}
		}
		start := i
		if i, ok = s.skipValue(b, i, depth+1); !ok {
			return i, false
		}
		if i-start >= minRemembered && depth < maxRememberedDepth && s != nil {
			s[cap(b)-start] = i - start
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

// isTooDeep reports whether the limit of nesting is what stopped the value at the start of b.
func isTooDeep(b []byte, fault int) bool {
	if !isContainer(b[fault:]) {
		return false
	}
	further, _ := valueSizes(nil).skipValue(b[:fault+1], 0, -1)
	return further > fault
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
