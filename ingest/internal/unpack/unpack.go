// Package unpack undoes compression and UTF-16.
package unpack

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"

	"github.com/tussle/tussle/internal/textfile"
)

// MagicSize is how many bytes IsPacked needs.
const MagicSize = 4

const (
	// maxLayers bounds compression inside compression.
	maxLayers = 3
	// maxZstdWindow is also the limit of the zstd command.
	maxZstdWindow = 128 << 20
)

func isGzip(head []byte) bool { return bytes.HasPrefix(head, []byte{0x1f, 0x8b}) }

// isZstd also knows the skippable frame with which pzstd begins.
func isZstd(head []byte) bool {
	return bytes.HasPrefix(head, []byte{0x28, 0xb5, 0x2f, 0xfd}) || bytes.HasPrefix(head, []byte{0x50, 0x2a, 0x4d, 0x18})
}

func isUTF16(head []byte) bool {
	return bytes.HasPrefix(head, []byte{0xff, 0xfe}) || bytes.HasPrefix(head, []byte{0xfe, 0xff})
}

// IsPacked reports whether data with this beginning needs unpacking.
func IsPacked(head []byte) bool { return isGzip(head) || isZstd(head) || isUTF16(head) }

// Text is a stream of UTF-8 text.
type Text struct {
	io.Reader
	// IsPlain says that the text is the source as it stands.
	IsPlain bool
}

// Open goes by content, not by name: Firehose writes gzip, or gzip of gzip, with no suffix.
func Open(r io.Reader) (*Text, error) {
	u := &Text{Reader: r}
	for layer := 0; ; layer++ {
		buffered := bufio.NewReader(u.Reader)
		head, err := buffered.Peek(MagicSize)
		u.Reader = buffered
		switch {
		case err != nil && !errors.Is(err, io.EOF):
		case isUTF16(head):
			u.Reader = textfile.NewReader(buffered)
			return u, nil
		case !IsPacked(head):
			u.IsPlain = layer == 0
			return u, nil
		case layer == maxLayers:
			err = fmt.Errorf("compressed more than the limit of %d times over", maxLayers)
		case isGzip(head):
			u.Reader, err = newGzipMembers(buffered)
		default:
			// With a concurrency of 1 the decoder starts no goroutine, and so needs no closing.
			u.Reader, err = zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		}
		if err != nil {
			return nil, err
		}
	}
}

// Reason words an error that ended a stream.
func Reason(err error) string {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return "the compressed data is cut short"
	}
	return "cannot read on: " + err.Error()
}
