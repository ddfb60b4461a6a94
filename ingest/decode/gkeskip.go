package decode

import (
	"bytes"
	"slices"

	"github.com/tussle/tussle/ingest/internal/scan"
	"github.com/tussle/tussle/ingest/internal/timestamp"
)

// This file is the fast path for GKE's entries with sorted keys, indented or not. Four keys that end
// in "Name" lie around the bodies, and one search for their capital finds them all. If a body has such
// a key too, or a second entry follows a cut one, there are more than four, and the entry is parsed.

var (
	gkeFirstKey = []byte(`"insertId"`)
	gkeLiterals = bytes.Fields([]byte(`"logName" "methodName" "resourceName" "serviceName"`))
)

// gkeOpening returns the text up to the end of an entry's first key, or nil if no entry begins.
func gkeOpening(text []byte) []byte {
	key := scan.SkipSpace(text, 1)
	if !scan.StartsWith(text, '{') || !bytes.HasPrefix(text[key:], gkeFirstKey) {
		return nil
	}
	return text[:key+len(gkeFirstKey)]
}

// indentedEntrySize finds the end of an entry in a list by the next one, which has the same
// indentation. It returns 0 if there is none.
func indentedEntrySize(data []byte) int {
	opening := gkeOpening(data)
	if bytes.IndexByte(opening, '\n') < 0 {
		return 0
	}
	capital := bytes.IndexByte(opening, 'I')
	for i := len(opening) + capital; i < len(data); i++ {
		n := bytes.IndexByte(data[i:], 'I')
		if n < 0 {
			break
		}
		i += n
		if bytes.HasPrefix(data[i-capital:], opening) {
			if before := bytes.TrimSpace(data[:i-capital]); bytes.HasSuffix(before, []byte("},")) {
				return len(before) - len(",")
			}
			break
		}
	}
	return 0
}

// skipGKE counts an entry of a request that succeeded and is not wanted. It declines anything else.
func (w *Walker) skipGKE(text []byte, env envelope) bool {
	if w.decoder.parsesAll || w.decoder.clusterField != nil || env.cluster.Name != "" || gkeOpening(text) == nil {
		return false
	}
	keys, ok := findLiterals(text)
	if !ok {
		return false
	}
	logName, methodName, resourceName, serviceName := keys[0], keys[1], keys[2], keys[3]
	_, last, _ := bytes.Cut(text[logName:methodName], []byte(`last":`))
	if !bytes.HasPrefix(last[scan.SkipSpace(last, 0):], []byte("true")) || mayHaveFailedOpen(text[:logName]) {
		return false
	}
	method, _ := stringAfterKey(text, methodName)
	path, _ := stringAfterKey(text, resourceName)
	h := gkeSuccess(method, path)
	h.annotations = text[:logName]
	v := w.classify(&h)
	if v.escaped || v.selected {
		return false
	}
	stamp, cluster := w.readGKETail(text[serviceName:])
	if cluster.Name == "" {
		return false
	}
	at, ok := w.stamps.Parse(stamp)
	if !ok {
		var err error
		at, err = timestamp.In(stamp)
		if err != nil {
			return false
		}
	}
	env.cluster, env.wrapped = cluster, true
	w.count(&env, at, &h, v)
	return true
}

func findLiterals(text []byte) (keys [4]int, ok bool) {
	found := 0
	for i := 0; ; i++ {
		n := bytes.IndexByte(text[i:], 'N')
		if n < 0 {
			return keys, found == len(keys)
		}
		i += n
		end := i + len(`Name"`)
		if end > len(text) || string(text[i:end]) != `Name"` {
			continue
		}
		for k, key := range gkeLiterals {
			if start := end - len(key); start < 0 || text[start] != '"' || !bytes.Equal(text[start:end], key) {
				continue
			}
			if k != found {
				return keys, false
			}
			keys[k] = end - len(key)
			found++
		}
	}
}

// stringAfterKey returns the text, still escaped, of the string whose key is at i, and where it ends.
func stringAfterKey(text []byte, i int) (value []byte, end int) {
	_, start, ok := scan.SkipKey(text, i)
	if !ok || !scan.StartsWith(text[start:], '"') {
		return nil, 0
	}
	end, ok = scan.SkipString(text, start)
	if !ok {
		return nil, 0
	}
	return text[start+1 : end-1], end
}

// readGKETail takes the text from serviceName on. Without its two times, it is the same for all the
// successes of a cluster, and so is parsed once. It returns no cluster for any other entry.
func (w *Walker) readGKETail(tail []byte) (stamp []byte, cluster clusterID) {
	key := bytes.IndexByte(tail, 'T') - len(`"receive`)
	if key < 0 || !bytes.HasPrefix(tail[key:], []byte(`"receiveTimestamp"`)) {
		return nil, cluster
	}
	received, receivedEnd := stringAfterKey(tail, key)
	stampEnd := bytes.LastIndexByte(tail, '"')
	stampStart := bytes.LastIndexByte(tail[:stampEnd], '"') + 1
	if received == nil || stampStart <= receivedEnd {
		return nil, cluster
	}
	var buffer [512]byte
	shape := append(buffer[:0], tail[:receivedEnd-1-len(received)]...)
	shape = append(shape, tail[receivedEnd-1:stampStart]...)
	shape = append(shape, tail[stampEnd:]...)
	cluster, known := w.gkeTails[string(shape)]
	if !known && len(shape) <= maxClusterID {
		cluster = w.parseGKETail(slices.Concat([]byte(`{"protoPayload":{`), shape))
		remember(w.gkeTails, shape, cluster)
	}
	return tail[stampStart:stampEnd], cluster
}

func (w *Walker) parseGKETail(text []byte) clusterID {
	var env envelope
	entry, end, whole := appendMembers(nil, text, nil)
	if !whole || end < len(text) || string(entry[len(entry)-1].key) != "timestamp" {
		return env.cluster
	}
	payload := w.membersOf(valueOf(entry, roleGKEEntry))
	if string(w.stringNamed(payload, "serviceName")) == "k8s.io" && w.gkeSucceeded(payload) &&
		isAbsent(valueNamed(entry, "split")) {
		w.findCluster(entry, &env, 0)
	}
	return env.cluster
}
