package fact

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/internal/words"
)

const truncatedAnnotation = "audit.k8s.io/truncated"

// storedSubresources are those whose writes are writes to their object. Others, such as exec and token, are calls.
var storedSubresources = []string{"", Status, Scale, "ephemeralcontainers", "resize", "approval", "finalize"}

func (r *request) addWrites() {
	ref := r.ObjectRef
	schema := r.digester.catalog.Judged(ref.APIGroup, ref.Resource)
	isDenied := !r.succeeded() && denialPattern.MatchString(r.message())
	counts := slices.Contains(storedSubresources, ref.Subresource) || isDenied && ref.Subresource == Eviction
	if schema == nil || !counts {
		return
	}
	if r.Verb == DeleteCollection && !isDenied {
		r.addCollectionDeletes(schema)
		return
	}
	w := &r.write
	*w = Write{
		Schema:      schema,
		Object:      schema.Ref(words.Intern(ref.Namespace), words.Intern(ref.Name)),
		Subresource: words.Intern(ref.Subresource),
		Verb:        words.Intern(r.Verb),
		Code:        r.code(),
		UID:         words.Intern(string(ref.UID)),
		Base:        r.base(),
		Cut:         r.Annotations[truncatedAnnotation] == "true",
	}
	fact := r.add("")
	fact.Write = w
	w.role = fact.DesignedRole()
	// A name that only the body gives may change it.
	w.hasRole = w.Object.Name != ""
	switch {
	// A denial has whatever code its webhook chose.
	case w.Code == http.StatusConflict && !isDenied:
		w.Refusal = refusalOf(r.ResponseStatus)
	// This passes by itself, once the Namespace is gone.
	case !isDenied && strings.Contains(r.message(), "because it is being terminated"):
	// A matchCondition that cannot be evaluated is reported as its webhook's lockout.
	case !isDenied && badConditionPattern.MatchString(r.message()):
	case isDenied || w.Code == http.StatusForbidden || w.Code == http.StatusUnprocessableEntity:
		w.Refusal = rejectionOf(r.message(), schema)
		if w.Refusal.Reason == Invalid {
			w.Refusal.Mutations = r.mutations()
		}
	case !w.Succeeded() || w.Deletes():
	case r.digester.SkipsRoutine && schema.Ordinary && w.role == object.Routine:
	case w.Subresource == Scale:
		r.readScale(w)
	default:
		w.Mutations = r.mutations()
		r.readResult(schema, fact)
	}
	if w.Object.Name == "" && (!schema.Ordinary || !w.Succeeded() || w.Result != nil) {
		w.Object.Name = words.Intern(parseBody(r.RequestObject).Get("metadata.name").Str)
	}
	if w.Object.Name == "" && w.IsRejected() {
		w.Object.Name = words.Intern(r.namePrefix() + anyName)
	}
	// The log has no name for a Pod made by generateName. An object's first write starts no fight.
	if w.Object.Name == "" && schema.Ordinary {
		r.facts = r.facts[:len(r.facts)-1]
	}
}

// anyName ends the name of an object that the log does not name. It stands for all that begin alike.
const anyName = "*"

// IsUnnamed reports a refused write to an object that the log does not name, so that no success shows beside it.
func (w *Write) IsUnnamed() bool { return strings.HasSuffix(w.Object.Name, anyName) }

// generatedPattern finds a generateName in an error, with or without the five characters that the apiserver adds.
var generatedPattern = regexp.MustCompile(`^\S+ "([a-z0-9.-]+-)(?:[a-z0-9]{5})?" is (?:forbidden|invalid): `)

func (r *request) namePrefix() string {
	if match := generatedPattern.FindStringSubmatch(r.message()); match != nil {
		return match[1]
	}
	return parseBody(r.RequestObject).Get("metadata.generateName").Str
}

// base returns the resourceVersion that a PUT started from, or 0.
func (r *request) base() uint64 {
	if r.Verb != Update {
		return 0
	}
	if base := object.ParseVersion(r.ObjectRef.ResourceVersion); base != 0 || r.RequestObject == nil {
		return base
	}
	return versionIn(parseBody(r.RequestObject))
}

func versionIn(body gjson.Result) uint64 {
	return object.ParseVersion(body.Get("metadata.resourceVersion").String())
}

func (r *request) readScale(w *Write) {
	scale := parseBody(r.ResponseObject)
	if scale.Get("metadata").IsObject() && scale.Get("kind").Str != "Status" {
		w.Version = versionIn(scale)
		w.UID = cmp.Or(words.Intern(scale.Get("metadata.uid").Str), w.UID)
	} else if scale = parseBody(r.RequestObject); !scale.Get(object.Replicas).Exists() {
		return
	}
	w.Result = object.ScaleState(scale)
	w.Partial = true
}

// readResult takes the stored object from the response or, failing that, from a request that holds all of it.
func (r *request) readResult(schema *object.Schema, fact *Fact) {
	w := fact.Write
	stored, found := r.digester.bodies.Decode(schema, parseBody(r.ResponseObject))
	if !found {
		// The garbage collector, which removes the finalizer of a foreground deletion, asks for the metadata alone.
		w.Terminating = parseBody(r.ResponseObject).Get("metadata.deletionTimestamp").Str != ""
		if r.Verb != Patch {
			submitted, _ := r.digester.bodies.Decode(schema, parseBody(r.RequestObject))
			w.Result = submitted.State
		}
		return
	}
	w.Result = stored.State
	w.Version = stored.Version
	w.Generation = stored.Generation
	w.Terminating = stored.Terminating
	w.UID = cmp.Or(stored.UID, w.UID)
	w.Object.Name = cmp.Or(w.Object.Name, stored.Name)
	if r.RequestURI == "" {
		w.ManagerHint = managerFromFields(stored.ManagedFields, fact.Who, fact.At)
	} else if r.Verb == Patch {
		w.SetNothing = setNothing(stored.ManagedFields, fact.Who.Manager)
	}
}

// addCollectionDeletes adds a delete for each object that the response lists. Without
// a response it adds one with no name, which ends as a blind spot.
func (r *request) addCollectionDeletes(schema *object.Schema) {
	items, shown := r.deletedItems()
	if !shown && !schema.Ordinary {
		items = []gjson.Result{{}}
	}
	for _, item := range items {
		ref := schema.Ref(words.Intern(item.Get("namespace").Str), words.Intern(item.Get("name").Str))
		r.add(ref.Namespace + ref.Name).Write = &Write{Schema: schema, Object: ref, Verb: Delete, Code: r.code()}
	}
}

// FewWrites is how many writes that could count towards a finding make an ordinary object worth remembering.
const FewWrites = 4

// Role says whether a write happens by design. To be refused is never by design, but for a kubelet,
// which loses its right to a Pod or a volume a moment before it learns that those are gone.
func (f *Fact) Role() object.Role {
	w := f.Write
	if w.IsRejected() {
		hasLostRight := w.Refusal.Reason == Unauthorized || w.Refusal.Reason == Forbidden
		if !hasLostRight || !strings.HasPrefix(f.Who.User, "system:node:") {
			return ""
		}
	}
	return f.DesignedRole()
}

// DesignedRole is the role that the write has if it passes.
func (f *Fact) DesignedRole() object.Role {
	w := f.Write
	if w.hasRole {
		return w.role
	}
	return w.Schema.RoleOf(w.Object, w.Subresource, f.Who.User, f.Who.Manager)
}

// IsTelling reports whether a write could count towards a finding.
func (f *Fact) IsTelling() bool {
	w := f.Write
	if (w.Creates() || w.Deletes()) && w.Schema.RoleOfField(object.Itself, f.Who.User, f.Who.Manager) == object.Routine {
		return false
	}
	return f.Role() != object.Routine
}
