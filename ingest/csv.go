package ingest

import (
	"bytes"
	"encoding/csv"
	"slices"
)

// csvFramer frames the rows of a query's result.
type csvFramer struct {
	separator  byte
	headerLine []byte
	header     []string
	columns    []member
	shortcut   rowShortcut
	// preamble counts the lines still to pass: any title, and the header.
	preamble int
	// reopened is the buffer of endsRow.
	reopened []byte
}

// findHeader looks in the first lines for one that names known columns, by any usual separator.
func findHeader(head []byte) *csvFramer {
	const maxTitleLines = 20
	number := 0
	for line := range bytes.Lines(head) {
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		if number++; number > maxTitleLines || bytes.Contains(line, []byte(`{"`)) || opensJSON(bytes.TrimSpace(line)) {
			break
		}
		for _, separator := range []byte(",;\t|") {
			f := &csvFramer{separator: separator, headerLine: bytes.Clone(line), preamble: number}
			f.header, _ = f.parse(line) // a line that is not CSV has no columns
			for _, name := range f.header {
				f.columns = append(f.columns, columnNamed(name))
			}
			if isHeader(f.columns) {
				f.shortcut = shortcutFor(f.columns)
				return f
			}
		}
	}
	return nil
}

// telltaleColumns are enough, each by itself, to make a line a header.
var telltaleColumns = []string{"@message", "@timestamp", "timegenerated", "log_s", "_raw", "message"}

func isHeader(columns []member) bool {
	roles := rolesOf(columns)
	return roles.isEvent() || roles.has(roleCarrier) && roles.has(roleTime) ||
		slices.ContainsFunc(columns, func(c member) bool { return slices.Contains(telltaleColumns, string(c.key)) })
}

func (f *csvFramer) parse(row []byte) ([]string, error) {
	reader := csv.NewReader(bytes.NewReader(trimRow(row)))
	reader.Comma, reader.TrimLeadingSpace = rune(f.separator), f.separator != '\t'
	return reader.Read()
}

func trimRow(row []byte) []byte { return bytes.TrimRight(row, " \r\n") }

// frame takes one line, unless it leaves a quote open and a later line closes it.
func (f *csvFramer) frame(data []byte, atEnd bool, _ valueSizes) (int, record) {
	if bytes.HasPrefix(data, utf8BOM) {
		return len(utf8BOM), record{}
	}
	line := lineAt(data, atEnd)
	switch {
	case len(bytes.TrimSpace(line)) == 0:
		return len(line), record{}
	case f.preamble > 0:
		f.preamble--
		return len(line), record{}
	case !opensQuote(line):
		return len(line), record{text: line, isLine: bytes.HasSuffix(line, newline)}
	}
	for end := len(line); end < largeValue; {
		next := lineAt(data[end:], atEnd)
		if len(next) == 0 && !atEnd {
			return 0, record{}
		}
		if end += len(next); len(next) == 0 || opensQuote(next) {
			if f.endsRow(data[len(line):end]) {
				return end, record{text: data[:end]}
			}
			break
		}
	}
	return len(line), record{text: line}
}

// endsRow reports whether lines are the valid rest of a row, from the middle of a quoted cell. The
// rows after a cut one are not. Framing is sequential, so the row's first line is left to read.
func (f *csvFramer) endsRow(lines []byte) bool {
	f.reopened = append(append(f.reopened[:0], '"'), lines...)
	if eachCell(f.reopened, f.separator, func([]byte) {}) {
		return true
	}
	_, err := f.parse(f.reopened)
	return err == nil
}

func opensQuote(line []byte) bool { return bytes.Count(line, []byte(`"`))%2 == 1 }

func (f *csvFramer) boundary([]byte) []byte { return newline }

func (f *csvFramer) preface() []byte { return f.headerLine }

func (f *csvFramer) read(w *walker, row []byte, env envelope) content {
	if f.skip(w, row, env) {
		return accounted
	}
	values, err := f.parse(row)
	switch {
	case err != nil:
		w.tally.report(w.position(&env), "the row is cut short, or its quotes are not valid CSV")
		return accounted
	case !slices.ContainsFunc(values, func(v string) bool { return v != "" }), slices.Equal(values, f.header):
		return accounted
	case len(values) < len(f.columns) && slices.ContainsFunc(f.columns[len(values):], func(c member) bool { return c.role != roleUnknown }):
		w.tally.report(w.position(&env), "the row has fewer cells than the header")
		return accounted
	}
	w.members = w.members[:0] // skip may have left some
	for i, value := range values[:min(len(values), len(f.columns))] {
		base := len(w.scratch)
		w.scratch = appendQuoted(w.scratch, value)
		w.members = append(w.members, member{key: f.columns[i].key, role: f.columns[i].role, value: w.scratch[base:]})
	}
	env.wrapped, env.sizes = true, nil
	return w.row(w.members, env)
}
