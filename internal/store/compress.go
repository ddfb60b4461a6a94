package store

import (
	"sync"

	"github.com/klauspost/compress/zstd"
)

// compressor cannot fail, since its options are valid and it has no stream.
var compressor = sync.OnceValue(func() *zstd.Encoder {
	encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
		zstd.WithWindowSize(1<<20), zstd.WithZeroFrames(true))
	return encoder
})

func compress(value []byte) []byte { return compressor().EncodeAll(value, []byte{}) }

func decompress(packed []byte) ([]byte, error) { return zstd.DecodeTo([]byte{}, packed) }
