// Package recent has the bounded tables that the detector keeps everything in.
package recent

import (
	"encoding/json"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// Map drops the least recently used key when it is full. Its JSON keeps the order of use.
type Map[K comparable, V any] struct {
	*simplelru.LRU[K, V]
}

// New returns an empty Map for at most size keys.
func New[K comparable, V any](size int) Map[K, V] {
	lru, _ := simplelru.NewLRU[K, V](max(size, 1), nil) // Only a size below 1 is an error.
	return Map[K, V]{lru}
}

// Row is one key in a Map's JSON.
type Row[K comparable, V any] struct {
	Key   K `json:"key"`
	Value V `json:"value,omitzero"`
}

// MarshalJSON writes the rows, oldest first.
func (m Map[K, V]) MarshalJSON() ([]byte, error) {
	rows := make([]Row[K, V], m.Len())
	values := m.Values()
	for i, key := range m.Keys() {
		rows[i] = Row[K, V]{key, values[i]}
	}
	return json.Marshal(rows)
}

// UnmarshalJSON adds rows to a Map that New has made.
func (m Map[K, V]) UnmarshalJSON(data []byte) error {
	var rows []Row[K, V]
	err := json.Unmarshal(data, &rows)
	for _, row := range rows {
		m.Add(row.Key, row.Value)
	}
	return err
}

// Append adds an item to a list that keeps at most so many, and drops the oldest.
func Append[List ~[]T, T any](list List, item T, most int) List {
	return append(list[max(0, len(list)+1-most):], item)
}
