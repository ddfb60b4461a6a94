package ingest

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const magicSize = 4

func isGzip(head []byte) bool { return bytes.HasPrefix(head, []byte{0x1f, 0x8b}) }

// isZstd also knows the skippable frame with which pzstd begins.
func isZstd(head []byte) bool {
	return bytes.HasPrefix(head, []byte{0x28, 0xb5, 0x2f, 0xfd}) || bytes.HasPrefix(head, []byte{0x50, 0x2a, 0x4d, 0x18})
}

func isUTF16(head []byte) bool {
	return bytes.HasPrefix(head, []byte{0xff, 0xfe}) || bytes.HasPrefix(head, []byte{0xfe, 0xff})
}

func isPacked(head []byte) bool { return isGzip(head) || isZstd(head) || isUTF16(head) }

// unpacked is a stream of UTF-8 text.
type unpacked struct {
	io.Reader
	decoders []*zstd.Decoder
}

func (u *unpacked) close() {
	for _, decoder := range u.decoders {
		decoder.Close()
	}
}

// unpack goes by content, not by name: Firehose writes gzip, or gzip of gzip, with no suffix.
func unpack(r io.Reader) (*unpacked, error) {
	u := &unpacked{Reader: r}
	for layer := 0; ; layer++ {
		buffered := bufio.NewReader(u.Reader)
		head, err := buffered.Peek(magicSize)
		switch u.Reader = buffered; {
		case err != nil && !errors.Is(err, io.EOF):
		case isUTF16(head):
			u.Reader = transform.NewReader(buffered, unicode.BOMOverride(transform.Nop))
			return u, nil
		case !isPacked(head):
			return u, nil
		case layer == maxLayers:
			err = fmt.Errorf("compressed more than the limit of %d times over", maxLayers)
		case isGzip(head):
			u.Reader, err = newGzipMembers(buffered)
		default:
			var decoder *zstd.Decoder
			if decoder, err = zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow)); err == nil {
				u.Reader, u.decoders = decoder, append(u.decoders, decoder)
			}
		}
		if err != nil {
			u.close()
			return nil, err
		}
	}
}

// readFault words an error that ended a stream.
func readFault(err error) string {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return "the compressed data is cut short"
	}
	return "cannot read on: " + err.Error()
}
