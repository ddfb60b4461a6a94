package detect

import (
	"cmp"
	"hash/maphash"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/tidwall/gjson"
)

// config is one state of a webhook configuration. States share the parts that they have in common.
type config struct {
	// metadata has a part for each of the labels, annotations, owners and finalizers that is set.
	metadata []*part
	webhooks []*part
}

// part is one webhook, or one section of the metadata, as its fields sorted by name.
type part struct {
	name   string
	fields []field
}

type field struct {
	name  string
	value value
}

const (
	caBundleField          = "clientConfig.caBundle"
	serviceField           = "clientConfig.service"
	failurePolicyField     = "failurePolicy"
	namespaceSelectorField = "namespaceSelector"
	objectSelectorField    = "objectSelector"
	rulesField             = "rules"
	timeoutField           = "timeoutSeconds"

	// lastApplied repeats the whole object, so its changes say nothing of their own.
	lastApplied = "kubectl.kubernetes.io/last-applied-configuration"
)

func (p *part) get(name string) value {
	if p != nil {
		for _, f := range p.fields {
			if f.name == name {
				return f.value
			}
		}
	}
	return value{}
}

func findPart(parts []*part, name string) *part {
	for _, p := range parts {
		if p.name == name {
			return p
		}
	}
	return nil
}

// partCache decodes each webhook once. In a fight whole bodies never repeat, but single webhooks do.
type partCache struct {
	// Two random seeds give a 128-bit key, which nobody can make collide.
	seeds [2]maphash.Seed
	parts *lru.Cache[partKey, *part]
}

type partKey struct {
	section string
	hash    [2]uint64
}

func newPartCache() *partCache {
	return &partCache{
		seeds: [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()},
		parts: must(lru.New[partKey, *part](cachedParts)),
	}
}

// storedObject is a configuration's body. Only managedFields still points into the body.
type storedObject struct {
	config        *config
	name, uid     string
	version       uint64
	generation    int64
	terminating   bool
	managedFields gjson.Result
}

var metadataSections = []string{"annotations", "finalizers", "labels", "ownerReferences"}

// readConfig reads a configuration in one pass. It reports false for any other body, such as a Status.
func (c *partCache) readConfig(body gjson.Result) (storedObject, bool) {
	stored := storedObject{config: &config{}}
	whole := body.IsObject()
	body.ForEach(func(key, member gjson.Result) bool {
		switch key.Str {
		case "kind":
			whole = whole && (member.Str == mutatingKind || member.Str == validatingKind)
		case "metadata":
			c.readMetadata(member, &stored)
		case "webhooks":
			member.ForEach(func(_, webhook gjson.Result) bool {
				stored.config.webhooks = append(stored.config.webhooks, c.part("", webhook))
				return true
			})
		}
		return whole
	})
	// Some shippers remove the metadata, and a configuration may have no webhooks, but not both.
	if !whole || stored.name == "" && len(stored.config.webhooks) == 0 {
		return storedObject{}, false
	}
	return stored, true
}

func (c *partCache) readMetadata(metadata gjson.Result, stored *storedObject) {
	metadata.ForEach(func(key, member gjson.Result) bool {
		switch key.Str {
		case "name":
			stored.name = intern(member.Str)
		case "uid":
			stored.uid = intern(member.Str)
		case "resourceVersion":
			stored.version = parseVersion(member.String())
		case "generation":
			stored.generation = member.Int()
		case "deletionTimestamp":
			stored.terminating = member.Str != ""
		case "managedFields":
			stored.managedFields = member
		default:
			if at := slices.Index(metadataSections, key.Str); at >= 0 {
				stored.config.metadata = append(stored.config.metadata, c.part(metadataSections[at], member))
			}
		}
		return true
	})
}

// part decodes a section of the metadata or, where section is empty, a webhook.
func (c *partCache) part(section string, raw gjson.Result) *part {
	key := partKey{section, [2]uint64{maphash.String(c.seeds[0], raw.Raw), maphash.String(c.seeds[1], raw.Raw)}}
	p, known := c.parts.Get(key)
	if !known {
		p = decodePart(section, raw)
		c.parts.Add(key, p)
	}
	return p
}

func decodePart(section string, raw gjson.Result) *part {
	p := &part{name: section}
	add := func(name string, member gjson.Result) {
		if text := canonical(member, keepOrder, 0); text != "" {
			p.fields = append(p.fields, field{intern(name), newValue(name, text)})
		}
	}
	if raw.IsArray() {
		add("", raw)
		return p
	}
	raw.ForEach(func(key, member gjson.Result) bool {
		switch {
		case key.Str == lastApplied:
		case section == "" && key.Str == "name":
			p.name = intern(member.Str)
		case section == "" && key.Str == "clientConfig":
			// The CA and the address usually have different owners.
			for name, inner := range member.Map() {
				add("clientConfig."+name, inner)
			}
		default:
			add(key.Str, member)
		}
		return true
	})
	slices.SortFunc(p.fields, func(a, b field) int {
		return cmp.Or(strings.Compare(a.name, b.name), strings.Compare(a.value.json(), b.value.json()))
	})
	return p
}
