// Package store keeps named entries durable, in a local file or in a compacted Kafka topic.
package store

import (
	"fmt"

	"github.com/klauspost/compress/zstd"
)

// Entries maps names to values. In a commit, a nil value deletes the entry.
type Entries map[string][]byte

// PartPrefix begins the names of entries that are many, and of which a commit changes few.
const PartPrefix = "part/"

// newerError is a stored format that only a later release can read.
type newerError int

func (e newerError) Error() string {
	return fmt.Sprintf("has format %d, from a newer tussle", int(e))
}

// These cannot fail, since their options are valid and they have no stream. The limit refuses a damaged size.
var (
	compressor, _ = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
		zstd.WithWindowSize(1<<20), zstd.WithZeroFrames(true))
	decompressor, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(1<<30))
)

// Compress packs a value with zstd.
func Compress(value []byte) []byte { return compressor.EncodeAll(value, []byte{}) }

// Decompress undoes Compress.
func Decompress(packed []byte) ([]byte, error) { return decompressor.DecodeAll(packed, []byte{}) }
