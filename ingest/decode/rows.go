package decode

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tussle/tussle/ingest/internal/scan"
)

// timedLine describes a row that begins with a number and has no header: Loki's and Fluent Bit's.
var timedLine = []member{{role: roleTime}, {role: roleCarrier}}

// cells reads an array as a row, if it is one: beside a list of columns, after a time, or made of
// the {field, value} pairs of CloudWatch Logs Insights.
func (w *Walker) cells(b []byte, env *envelope) (cells []member, end int, ok bool) {
	first := b[scan.SkipSpace(b, 1):]
	columns := env.columns
	switch {
	case len(first) < 2 || first[0] == '[' || first[0] == ']':
		return nil, 0, false
	case first[0] == '{':
		if !isFieldPair(first) {
			return nil, 0, false
		}
		columns = nil
	case columns == nil && !scan.IsDigit(first[0]) && !scan.IsDigit(first[1]):
		return nil, 0, false
	case columns == nil:
		columns = timedLine
	}
	end, ok = scan.SkipValue(b, 0)
	if !ok {
		return nil, 0, false
	}
	base := len(w.members)
	for value := range scan.Elements(b) {
		if i := len(w.members) - base; columns == nil {
			w.members = append(w.members, w.pair(value, "field"))
		} else if i < len(columns) {
			w.members = append(w.members, member{key: columns[i].key, role: columns[i].role, value: value})
		}
	}
	env.columns = nil
	return w.members[base:], end, true
}

func isFieldPair(object []byte) bool {
	key := object[scan.SkipSpace(object, 1):]
	if bytes.HasPrefix(key, []byte(`"value"`)) {
		return gjson.GetBytes(object, "field").Exists()
	}
	return bytes.HasPrefix(key, []byte(`"field"`))
}

// pair turns {nameKey: K, "value": V} into the member K: V.
func (w *Walker) pair(object []byte, nameKey string) member {
	pair := member{value: []byte("null")}
	if !scan.StartsWith(object, '{') {
		return pair
	}
	members, _, _ := w.split(object, nil)
	w.members = w.members[:len(w.members)-len(members)]
	for _, m := range members {
		switch string(m.key) {
		case nameKey:
			pair.key = scan.Unquoted(m.value)
			pair.role = roleOf(pair.key)
		case "value":
			pair.value = m.value
		}
	}
	return pair
}

// columnsOf reads a list of names, or of objects that have one.
func columnsOf(list []byte) []member {
	var columns []member
	for column := range scan.Elements(list) {
		name := string(scan.Unquoted(column))
		if scan.StartsWith(column, '{') {
			name = gjson.GetBytes(column, "name").String()
		}
		columns = append(columns, columnNamed(name))
	}
	return columns
}

// diagnosticsColumns hold the event in AzureDiagnostics. Once that table has 500 columns, it gets no column log_s.
const diagnosticsColumns = "log_s and AdditionalFields"

// neededColumns are those of AKSAudit without which a writer or an outcome would be misjudged.
var neededColumns = []string{"AuditId", "Verb", "RequestUri", "User", "UserAgent", "ObjectRef", "ResponseStatus"}

// row reads a row of a query's result. Unlike an object, it shows which columns the query left out.
func (w *Walker) row(cells []member, env envelope) content {
	roles := rolesOf(cells)
	if roles.has(roleCarrier) {
		return w.object(cells, env)
	}
	switch missing := missingColumns(roles); {
	case len(missing) == 0:
	case hasColumn(cells, "@"):
		return w.reject(&env, lacksColumn("@message"))
	case roles.isEvent():
		return w.reject(&env, lacksColumn(missing...))
	case hasColumn(cells, "timegenerated"):
		return w.reject(&env, lacksColumn(diagnosticsColumns)+", or for AKSAudit "+strings.Join(missing, ", "))
	}
	return w.object(cells, env)
}

func missingColumns(roles roleSet) (missing []string) {
	for _, name := range neededColumns {
		if !roles.has(roleOf([]byte(name))) {
			missing = append(missing, name)
		}
	}
	if !roles.has(roleStageTime) && !roles.has(roleReceivedTime) && !roles.has(roleTime) {
		missing = append(missing, "StageReceivedTime (in UTC)")
	}
	return missing
}

func hasColumn(cells []member, prefix string) bool {
	return slices.ContainsFunc(cells, func(cell member) bool { return bytes.HasPrefix(cell.key, []byte(prefix)) })
}

func lacksColumn(names ...string) string {
	return fmt.Sprintf("the export lacks a needed column: add %s", strings.Join(names, ", "))
}

func isFilledCarrier(m member) bool { return m.role == roleCarrier && !isAbsent(m.value) }

func isAKSAudit(category []byte) bool { return bytes.HasPrefix(category, []byte(`"kube-audit`)) }
