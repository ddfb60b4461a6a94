package decode

import (
	"bytes"
	"encoding/binary"
	"slices"
	"time"

	"github.com/tussle/tussle/ingest/internal/scan"
)

const (
	clusterRoles roleSet = 1<<roleCluster | 1<<roleClusterID | 1<<roleResourceID | 1<<roleEKSName |
		1<<roleOwner | 1<<roleAccount | 1<<roleRegion | 1<<roleLabels | 1<<roleProject | 1<<roleLocation | 1<<roleOrigin
	timeRoles   roleSet = 1<<roleStageTime | 1<<roleReceivedTime | 1<<roleTime
	headerRoles roleSet = 1<<roleStage | 1<<roleVerb | 1<<roleRequestURI | 1<<roleObjectRef |
		1<<roleResponseStatus | 1<<roleAnnotations
)

// rowShortcut is how the rows under a header can be skipped.
type rowShortcut uint8

const (
	noShortcut rowShortcut = iota
	// byCarrier is for rows that hold the event in one cell, and byColumns for those whose cells are its fields.
	byCarrier
	byColumns
)

func shortcutFor(columns []member) rowShortcut {
	switch roles := rolesOf(columns); {
	case roles.has(roleGKEEntry), roles.has(roleOTLPValue), roles.has(roleOCSFClass):
	case roles.has(roleCarrier):
		return byCarrier
	case missingColumns(roles) == nil:
		return byColumns
	}
	return noShortcut
}

// skipRow is the fast path for a row, whose cells are still CSV. It counts one that is not wanted, and declines
// anything else.
func (w *Walker) skipRow(row []byte, cells []member, shortcut rowShortcut) bool {
	if shortcut == noShortcut || w.decoder.parsesAll {
		return false
	}
	env := w.envelopeOfRow(cells)
	if shortcut == byCarrier {
		return slices.ContainsFunc(cells, func(cell member) bool {
			return cell.role == roleCarrier && w.skip(cell.value, cellQuoting, false, env)
		})
	}
	at, hasTime := w.timeOfRow(cells)
	if !hasTime || isMarkedCut(row) {
		return false
	}
	var h header
	if !w.readPlainHeader(cells, &h) {
		h = w.headerOfMembers(w.quoteCells(cells, headerRoles))
	}
	v := w.classify(&h)
	if !v.selected {
		w.count(env, at, &h, v)
	}
	return !v.selected
}

// quoteCells pushes the cells that have one of the roles, as JSON.
func (w *Walker) quoteCells(cells []member, roles roleSet) []member {
	base := len(w.members)
	for _, cell := range cells {
		if roles.has(cell.role) {
			w.members = append(w.members, member{key: cell.key, role: cell.role, value: w.quoteCell(cell.value)})
		}
	}
	return w.members[base:]
}

// envelopeOfRow returns what a row says of its cluster, which is not to be changed. It remembers its answers.
func (w *Walker) envelopeOfRow(cells []member) *envelope {
	base := len(w.members)
	key := w.lookupKey[:0]
	for i := range cells {
		if cell := &cells[i]; clusterRoles.has(cell.role) || leadsTo(cell.key, w.decoder.clusterField) {
			w.members = append(w.members, *cell)
			key = binary.AppendUvarint(appendWord(key, cell.key), uint64(len(cell.value)))
			key = append(key, cell.value...)
		}
	}
	env := w.rowLabels[string(key)]
	if env == nil {
		labels := w.members[base:]
		for i := range labels {
			labels[i].value = scan.AppendCellAsJSON(nil, labels[i].value)
		}
		env = &envelope{wrapped: true}
		w.absorb(labels, env)
		// These may lie in the walker's scratch.
		env.account, env.region, env.origin = bytes.Clone(env.account), bytes.Clone(env.region), bytes.Clone(env.origin)
		rememberShort(w.rowLabels, key, env)
	}
	return env
}

func (w *Walker) timeOfRow(cells []member) (time.Time, bool) {
	if at, ok := w.stamps.Parse(valueOf(cells, roleStageTime)); ok {
		return at, true
	}
	times := w.quoteCells(cells, timeRoles)
	at, err := eventTime(times, &envelope{time: valueOf(times, roleTime)})
	return at, err == nil
}

// readPlainHeader reads the cells of AKSAudit where they lie, if they are spelled as the apiserver writes them.
func (w *Walker) readPlainHeader(cells []member, h *header) bool {
	s := cellQuoting
	h.stage = valueOf(cells, roleStage)
	h.verb = valueOf(cells, roleVerb)
	ref := cursor{rest: valueOf(cells, roleObjectRef)}
	isPlain := isLetters(h.stage) && isLetters(h.verb) && scan.IsPlain(ref.rest)
	ref.need(s.refOpening)
	s.readRef(&ref, h)
	status := cursor{rest: valueOf(cells, roleResponseStatus)}
	status.need(s.usualStatus)
	h.code = status.code()
	if string(status.rest) != "}" {
		h.code = w.codeIn(w.quoteCell(valueOf(cells, roleResponseStatus)))
	}
	h.annotations = valueOf(cells, roleAnnotations)
	return isPlain && bytes.Equal(ref.rest, s.end) && !mayHaveFailedOpen(h.annotations)
}

func isLetters(word []byte) bool {
	return !slices.ContainsFunc(word, func(c byte) bool { return (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') })
}
