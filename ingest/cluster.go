package ingest

import (
	"bytes"
	"cmp"
	"regexp"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
)

// clusterName is a cluster's name and the scope within which its platform keeps that name unique.
type clusterName struct{ name, scope string }

func (c clusterName) qualified() string { return c.name + "@" + c.scope }

// clusterNames keeps clusters of the same short name apart. The first keeps the short name, and
// the others are called name@scope.
type clusterNames struct {
	mu     sync.Mutex
	scopes map[string]string
}

func (c *clusterNames) claim(cluster clusterName) clusterName {
	if cluster.scope == "" {
		return cluster
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, taken := c.scopes[cluster.name]; !taken && len(c.scopes) < maxClusters {
		c.scopes[cluster.name] = cluster.scope
	}
	if c.scopes[cluster.name] != cluster.scope {
		cluster.name = cluster.qualified()
	}
	return cluster
}

// StableName returns a name for the cluster that does not depend on the order of reading. Where
// clusters share a short name, the events of the first one read bear that name alone; StableName
// calls it name@scope like the others. Any other name is returned as it is.
func (t *Tally) StableName(cluster string) string {
	for name, scope := range t.Scopes {
		if name == (clusterName{cluster, scope}).qualified() && t.Scopes[cluster] != "" {
			return clusterName{cluster, t.Scopes[cluster]}.qualified()
		}
	}
	return cluster
}

// absorb takes the time, the columns and the cluster from the members of one wrapper.
func (w *walker) absorb(members []member, env *envelope) {
	if at := valueOf(members, roleTime); !isAbsent(at) {
		env.time = at
	}
	if columns := valueOf(members, roleColumns); startsWith(columns, '[') {
		env.columns = columnsOf(columns)
	}
	w.findCluster(members, env, 0)
}

func (w *walker) findCluster(members []member, env *envelope, depth int) {
	const maxLabelDepth = 3
	for i := range members {
		m := &members[i]
		switch {
		case m.cut:
		case m.role == roleAzureID, m.role == roleLogGroup:
			w.nameCluster(env, m.role, m.value, valueOf(members, roleAccount), nil)
		case m.role == roleCluster && env.cluster.scope == "":
			w.nameCluster(env, m.role, m.value, valueOf(members, roleProject), valueOf(members, roleLocation))
		case m.role == roleClusterID && env.cluster.name == "":
			w.nameCluster(env, m.role, m.value, nil, nil)
		case (m.role == roleLabels || m.role == roleColumns) && depth < maxLabelDepth:
			base := len(w.members)
			w.findCluster(w.labels(m.value), env, depth+1)
			w.members = w.members[:base]
		}
	}
}

// findClusterLabel reads the label cluster="name" that logcli prints before a line.
func (w *walker) findClusterLabel(prefix []byte, env *envelope) {
	for _, label := range [...]string{`{cluster="`, ` cluster="`} {
		if i := bytes.Index(prefix, []byte(label)); i >= 0 {
			value := prefix[i+len(label)-1:]
			end, _ := skipString(value, 0)
			w.nameCluster(env, roleCluster, value[:end], nil, nil)
		}
	}
}

// labels pushes the members of an object, or of OTLP's list of attributes.
func (w *walker) labels(value []byte) []member {
	base := len(w.members)
	switch value[0] {
	case '{':
		w.split(value, nil)
	case '[':
		for attribute := range elements(value) {
			w.members = append(w.members, w.pair(attribute, "key"))
		}
	}
	return w.members[base:]
}

// nameCluster runs for every record, so it remembers its answers.
func (w *walker) nameCluster(env *envelope, r role, id, owner, location []byte) {
	const maxID = 1024
	if len(id)+len(owner)+len(location) > maxID {
		return
	}
	var buffer [256]byte
	key := append(append(append(append(buffer[:0], byte(r)), id...), owner...), location...)
	cluster, known := w.named[string(key)]
	if !known {
		if len(w.named) >= maxClusters {
			clear(w.named)
		}
		cluster = w.decoder.clusters.claim(parseCluster(r, labelText(id), labelText(owner), labelText(location)))
		w.named[string(key)] = cluster
	}
	if cluster.name != "" {
		env.cluster = cluster
	}
}

// labelText reads a string, OTLP's {"stringValue": …} or Elastic's {"name": …}.
func labelText(value []byte) string {
	label := gjson.ParseBytes(value)
	if label.IsObject() {
		return label.Get("stringValue").Str + label.Get("name").Str
	}
	return label.Str
}

var (
	aksResource = regexp.MustCompile(`^/subscriptions/([^/]+)/resourcegroups/([^/]+)/providers/[^/]+/(?:managed|connected)clusters/([^/]+)`)
	eksLogGroup = regexp.MustCompile(`^(?:(\d+):)?/aws/eks/([^/]+)/cluster$`)
)

func parseCluster(r role, id, owner, location string) clusterName {
	switch r {
	case roleAzureID:
		// Azure ignores case, and each of its exports picks another.
		if m := aksResource.FindStringSubmatch(strings.ToLower(id)); m != nil {
			return clusterName{name: m[3], scope: m[1] + "/" + m[2]}
		}
	case roleLogGroup:
		if m := eksLogGroup.FindStringSubmatch(id); m != nil {
			return clusterName{name: m[2], scope: cmp.Or(m[1], owner)}
		}
	default:
		if id != "" && owner != "" {
			return clusterName{name: id, scope: owner + "/" + location}
		}
		return clusterName{name: id}
	}
	return clusterName{}
}
