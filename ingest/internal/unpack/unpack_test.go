package unpack

import (
	"bytes"
	"io"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/klauspost/compress/zstd"
)

// Nothing closes a Text. The bubble fails if a goroutine is left waiting.
func TestAHalfReadTextLeavesNoGoroutine(t *testing.T) {
	encoder, err := zstd.NewWriter(nil)
	if err != nil {
		t.Fatal(err)
	}
	packed := encoder.EncodeAll([]byte(strings.Repeat("line\n", 1<<20)), nil)
	synctest.Test(t, func(t *testing.T) {
		text, err := Open(bytes.NewReader(packed))
		if err != nil {
			t.Fatal(err)
		}
		if head, err := io.ReadAll(io.LimitReader(text, 4)); err != nil || string(head) != "line" {
			t.Errorf("read %q, %v", head, err)
		}
	})
}
