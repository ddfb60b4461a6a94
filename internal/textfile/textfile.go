// Package textfile reads text as editors and shells save it.
package textfile

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader drops a byte order mark, and turns the UTF-16 that one announces into UTF-8.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// Read reads all of a text that has at most so many MiB.
func Read(r io.Reader, maxMiB int) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(NewReader(r), int64(maxMiB)<<20+1))
	if len(text) > maxMiB<<20 {
		return nil, fmt.Errorf("larger than %d MiB", maxMiB)
	}
	return text, err
}

// ReadSmall reads a file of settings or secrets, which has at most 1 MiB.
func ReadSmall(path string) ([]byte, error) { return ReadFile(path, 1) }

// ReadFile is Read for a file, which its errors name.
func ReadFile(path string, maxMiB int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // it was only read
	text, err := Read(file, maxMiB)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}
