package store

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	bolt "go.etcd.io/bbolt"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// noise does not compress.
func noise(size int) []byte {
	random := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(random)
	return random
}

func openDir(t *testing.T, dir string) (*Dir, Entries) {
	t.Helper()
	d, entries, err := OpenDir(dir)
	check(t, err)
	t.Cleanup(func() { _ = d.Close() })
	return d, entries
}

func read(t *testing.T, dir string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(dir, fileName))
	check(t, err)
	return content
}

func TestDirKeepsWhatWasCommitted(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "state")
	d, _ := openDir(t, dir)
	check(t, d.Commit(t.Context(), Entries{"a": []byte("1"), "b": []byte("2"), "c": []byte("3")}))
	check(t, d.Commit(t.Context(), Entries{"a": []byte("4"), "b": nil, "never there": nil}))
	check(t, d.Close())
	if _, got := openDir(t, dir); !cmp.Equal(got, Entries{"a": []byte("4"), "c": []byte("3")}) {
		t.Errorf("got %q", got)
	}
}

func TestDirRefusesAndKeepsWhatItCannotRead(t *testing.T) {
	source := t.TempDir()
	d, _ := openDir(t, source)
	check(t, d.Commit(t.Context(), Entries{"entry": noise(100_000)}))
	good := read(t, source)
	check(t, d.db.Update(func(tx *bolt.Tx) error { return tx.Bucket(metaBucket).Put(formatKey, []byte("2")) }))
	newer := read(t, source)
	check(t, d.db.Update(func(tx *bolt.Tx) error { return tx.DeleteBucket(metaBucket) }))
	header := 2 * os.Getpagesize()

	for name, c := range map[string]struct {
		content []byte
		want    string
	}{
		"newer":       {newer, "format 2, from a newer tussle"},
		"foreign":     {read(t, source), "not a tussle store"},
		"empty":       {nil, "damaged"},
		"text":        {bytes.Repeat([]byte("text\n"), 9000), "damaged"},
		"cut":         {good[:3*header], "damaged"},
		"zeroed":      {append(good[:header:header], make([]byte, len(good)-header)...), "damaged"},
		"one bit off": {bytes.Replace(good, []byte("entry"), []byte("entrx"), 1), "checksum"},
	} {
		dir := t.TempDir()
		check(t, os.WriteFile(filepath.Join(dir, fileName), c.content, 0o600))
		if _, _, err := OpenDir(dir); err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), dir) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
		if !bytes.Equal(read(t, dir), c.content) {
			t.Errorf("%s: the file was changed", name)
		}
	}
}

func TestDirIsLockedWhileOpen(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	openDir(t, dir)
	if _, _, err := OpenDir(dir); err == nil || !strings.Contains(err.Error(), "another tussle is using it") {
		t.Errorf("got %v", err)
	}
}

func TestDirKeepsItsLastCommitWhenItCannotGrow(t *testing.T) {
	dir := t.TempDir()
	d, _ := openDir(t, dir)
	check(t, d.Commit(t.Context(), Entries{"a": []byte("1")}))
	d.db.MaxSize = len(read(t, dir))
	if err := d.Commit(t.Context(), Entries{"a": nil, "b": noise(1 << 20)}); err == nil || !strings.Contains(err.Error(), "intact") {
		t.Errorf("got %v", err)
	}
	check(t, d.Close())
	if _, got := openDir(t, dir); !cmp.Equal(got, Entries{"a": []byte("1")}) {
		t.Errorf("got %q", got)
	}
}

func TestDirDoesNotGrowWithRewrites(t *testing.T) {
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 1))
	d, _ := openDir(t, dir)
	d.db.NoSync = true
	const entries, largest = 8, 100_000
	for range 500 {
		check(t, d.Commit(t.Context(), Entries{fmt.Sprint(random.IntN(entries)): noise(random.IntN(largest))}))
	}
	if size := len(read(t, dir)); size > 6*entries*largest {
		t.Errorf("the file has %d bytes", size)
	}
}
