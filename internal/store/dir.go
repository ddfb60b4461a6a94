// Package store keeps named entries durable, in a local file or in a compacted Kafka topic.
package store

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// Entries maps names to values. In a commit, a nil value deletes the entry.
type Entries map[string][]byte

const (
	// format is the version of both stores, and of the entries that their user keeps in them.
	format   = 1
	fileName = "state.db"
	// lockWait covers the moment in which a killed predecessor still holds the lock.
	lockWait = 2 * time.Second
)

var (
	metaBucket    = []byte("tussle")
	formatKey     = []byte("format")
	entriesBucket = []byte("entries")
	castagnoli    = crc32.MakeTable(crc32.Castagnoli)
)

// newerError is a stored format that only a later release can read.
type newerError int

func (e newerError) Error() string {
	return fmt.Sprintf("has format %d, from a newer tussle; this one reads format %d", int(e), format)
}

// Dir is the embedded store: one bbolt file, locked while it is open.
type Dir struct {
	db *bolt.DB
}

// OpenDir opens or creates the store in a directory, and returns what it holds.
// It writes nothing to a file that it cannot read in full.
func OpenDir(dir string) (*Dir, Entries, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, nil, fmt.Errorf("creating the state directory: %w", err)
	}
	path := filepath.Join(dir, fileName)
	db, entries, err := openFile(path)
	switch {
	case err == nil:
		return &Dir{db}, entries, nil
	case errors.Is(err, bolterrors.ErrTimeout):
		return nil, nil, fmt.Errorf("the state in %s is locked: another tussle is using it", path)
	case errors.As(err, new(newerError)):
		return nil, nil, fmt.Errorf("the state in %s %w. Upgrade, or use another directory", path, err)
	case errors.As(err, new(*os.PathError)):
		return nil, nil, fmt.Errorf("opening the state: %w", err)
	default:
		return nil, nil, fmt.Errorf("the state in %s is damaged (%w). It was left as it is: restore it, or move it away to start afresh", path, err)
	}
}

func openFile(path string) (db *bolt.DB, entries Entries, err error) {
	// bbolt trusts its file: it panics on a bad page, and faults on one beyond the end.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if problem := recover(); problem != nil {
			err = fmt.Errorf("%v", problem)
		}
		if err != nil && db != nil {
			_ = db.Close()
		}
	}()
	_, statErr := os.Stat(path)
	if errors.Is(statErr, os.ErrNotExist) {
		if err := create(path); err != nil {
			return nil, nil, err
		}
	}
	// With NoFreelistSync unset on a file that has a freelist, opening writes nothing.
	if db, err = bolt.Open(path, 0o600, &bolt.Options{Timeout: lockWait, OpenFile: openExisting}); err != nil {
		return nil, nil, err
	}
	entries = Entries{}
	return db, entries, db.View(entries.load)
}

// openExisting keeps bbolt from taking an emptied file for a new one.
func openExisting(path string, flag int, mode os.FileMode) (*os.File, error) {
	if info, err := os.Stat(path); err == nil && info.Size() == 0 {
		return nil, errors.New("the file is empty")
	}
	return os.OpenFile(path, flag&^os.O_CREATE, mode)
}

// create makes the file under another name, so that a crash or a full disk leaves no half of one.
func create(path string) error {
	draft := path + ".new"
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	db, err := bolt.Open(draft, 0o600, &bolt.Options{Timeout: lockWait})
	if err == nil {
		err = errors.Join(db.Update(initialize), db.Close())
	}
	if err != nil {
		return &os.PathError{Op: "create", Path: path, Err: err}
	}
	return os.Rename(draft, path)
}

func initialize(tx *bolt.Tx) error {
	meta, err := tx.CreateBucket(metaBucket)
	if err != nil {
		return err
	}
	if _, err := tx.CreateBucket(entriesBucket); err != nil {
		return err
	}
	return meta.Put(formatKey, []byte(strconv.Itoa(format)))
}

func (e Entries) load(tx *bolt.Tx) error {
	meta := tx.Bucket(metaBucket)
	if meta == nil {
		return errors.New("it is not a tussle store")
	}
	version, err := strconv.Atoi(string(meta.Get(formatKey)))
	if version > format {
		return newerError(version)
	}
	bucket := tx.Bucket(entriesBucket)
	if err != nil || bucket == nil {
		return errors.New("its header is incomplete")
	}
	return bucket.ForEach(func(name, sealed []byte) error {
		end := len(sealed) - crc32.Size
		if end < 0 || binary.BigEndian.Uint32(sealed[end:]) != checksum(name, sealed[:end]) {
			return errors.New("an entry fails its checksum")
		}
		e[string(name)], err = decompress(sealed[:end])
		return err
	})
}

// checksum guards an entry's name too, since bbolt checks only its own header.
func checksum(name, value []byte) uint32 {
	return crc32.Update(crc32.Checksum(name, castagnoli), castagnoli, value)
}

// Commit applies all of the changes or none.
func (d *Dir) Commit(_ context.Context, changes Entries) error {
	err := d.db.Update(func(tx *bolt.Tx) error {
		bucket := tx.Bucket(entriesBucket)
		for name, value := range changes {
			var err error
			if key := []byte(name); value == nil {
				err = bucket.Delete(key)
			} else {
				packed := compress(value)
				err = bucket.Put(key, binary.BigEndian.AppendUint32(packed, checksum(key, packed)))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("saving the state in %s: %w. The last saved state is intact, and a restart goes on from it", d.db.Path(), err)
	}
	return nil
}

// Close releases the file.
func (d *Dir) Close() error { return d.db.Close() }
