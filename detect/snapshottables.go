package detect

import (
	"errors"
	"time"
)

// tables stores once what many writes share. Everything else refers to its rows by index.
type tables struct {
	Actors []actor       `json:"actors,omitempty"`
	Fields []storedField `json:"fields,omitempty"`
	Parts  []storedPart  `json:"parts,omitempty"`
}

type storedField struct {
	Name string `json:"name"`
	JSON string `json:"json"`
}

type storedPart struct {
	Name   string `json:"name"`
	Fields []int  `json:"fields"`
}

type storedConfig struct {
	Metadata []int `json:"metadata,omitempty"`
	Webhooks []int `json:"webhooks,omitempty"`
}

type storedWrite struct {
	Key uint64 `json:"key"`
	// At counts nanoseconds since 1970.
	At          int64         `json:"at"`
	AuditID     string        `json:"auditID"`
	Actor       int           `json:"actor"`
	Verb        string        `json:"verb"`
	Code        int           `json:"code"`
	UID         string        `json:"uid,omitempty"`
	Base        uint64        `json:"base,omitempty"`
	Version     uint64        `json:"version,omitempty"`
	Generation  int64         `json:"generation,omitempty"`
	Result      *storedConfig `json:"result,omitempty"`
	ManagerHint string        `json:"managerHint,omitempty"`
	Terminating bool          `json:"terminating,omitempty"`
	TookNothing bool          `json:"tookNothing,omitempty"`
	Refusal     *refusal      `json:"refusal,omitempty"`
	Marks       mark          `json:"marks,omitempty"`
}

type packer struct {
	*tables
	actors map[*actor]int
	fields map[field]int
	parts  map[*part]int
}

func newPacker(into *tables) *packer {
	return &packer{tables: into, actors: map[*actor]int{}, fields: map[field]int{}, parts: map[*part]int{}}
}

// indexOf returns a key's row, which it adds on first use.
func indexOf[K comparable, Row any](index map[K]int, rows *[]Row, key K, pack func() Row) int {
	at, known := index[key]
	if !known {
		at = len(*rows)
		index[key], *rows = at, append(*rows, pack())
	}
	return at
}

func (p *packer) packFact(f *Fact) *storedWrite {
	if f == nil {
		return nil
	}
	w := f.write
	stored := &storedWrite{
		Key: f.key, At: f.at.UnixNano(), AuditID: f.auditID, Actor: indexOf(p.actors, &p.Actors, f.who, func() actor { return *f.who }),
		Verb: w.verb, Code: w.code, UID: w.uid, Base: w.base, Version: w.version, Generation: w.generation,
		ManagerHint: w.managerHint, Terminating: w.terminating, TookNothing: w.tookNothing, Refusal: w.refusal,
	}
	if w.result != nil {
		stored.Result = &storedConfig{Metadata: p.packParts(w.result.metadata), Webhooks: p.packParts(w.result.webhooks)}
	}
	return stored
}

func (p *packer) packParts(parts []*part) []int {
	rows := make([]int, len(parts))
	for i, one := range parts {
		rows[i] = indexOf(p.parts, &p.Parts, one, func() storedPart {
			stored := storedPart{Name: one.name}
			for _, f := range one.fields {
				stored.Fields = append(stored.Fields, indexOf(p.fields, &p.Fields, f, func() storedField { return storedField{f.name, f.value.json()} }))
			}
			return stored
		})
	}
	return rows
}

// unpacker keeps the first error, after which its results are not to be used.
type unpacker struct {
	actors []*actor
	parts  []*part
	err    error
}

func newUnpacker(from *tables) *unpacker {
	u := &unpacker{}
	for i := range from.Actors {
		u.actors = append(u.actors, &from.Actors[i])
	}
	var fields []field
	for _, stored := range from.Fields {
		fields = append(fields, field{stored.Name, newValue(stored.Name, stored.JSON)})
	}
	for _, stored := range from.Parts {
		u.parts = append(u.parts, &part{name: stored.Name, fields: rowsAt(u, fields, stored.Fields...)})
	}
	return u
}

func rowsAt[Row any](u *unpacker, rows []Row, indexes ...int) []Row {
	found := make([]Row, len(indexes))
	for i, at := range indexes {
		if at < 0 || at >= len(rows) {
			u.err = errors.New("a write refers to a row that is not there")
			break
		}
		found[i] = rows[at]
	}
	return found
}

func (u *unpacker) unpackFact(stored *storedWrite, object Object) *Fact {
	if stored == nil {
		return nil
	}
	w := &write{
		object: object, verb: intern(stored.Verb), code: stored.Code, uid: intern(stored.UID), base: stored.Base, version: stored.Version,
		generation: stored.Generation, managerHint: stored.ManagerHint, terminating: stored.Terminating, tookNothing: stored.TookNothing, refusal: stored.Refusal,
	}
	if stored.Result != nil {
		w.result = &config{metadata: rowsAt(u, u.parts, stored.Result.Metadata...), webhooks: rowsAt(u, u.parts, stored.Result.Webhooks...)}
	}
	return &Fact{key: stored.Key, at: time.Unix(0, stored.At).UTC(), auditID: stored.AuditID, who: rowsAt(u, u.actors, stored.Actor)[0], write: w}
}
