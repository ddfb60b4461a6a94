package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"github.com/tussle/tussle/internal/config"
	"github.com/tussle/tussle/internal/historydb"
	"github.com/tussle/tussle/internal/store"
)

// keepFlags says where watch keeps its history, and how much of it.
type keepFlags struct {
	url     config.Secret
	keep    time.Duration
	maxSize string
}

func (f *keepFlags) register(flags *pflag.FlagSet) {
	config.SecretVar(flags, &f.url, "history-url",
		"keep the history in the PostgreSQL database at `URL` instead of the state directory; group mode needs this")
	flags.DurationVar(&f.keep, "history-keep", 30*24*time.Hour,
		"keep writes and findings for this `PERIOD`; 0 keeps no history")
	flags.Lookup("history-keep").DefValue = "30d"
	flags.StringVar(&f.maxSize, "history-max-size", "2GiB", "drop the oldest entries once the history exceeds `SIZE`")
}

// open returns nil where no history is to be kept.
func (f *keepFlags) open(stateDir string) (*historydb.DB, error) {
	const smallest = 1 << 20
	size, err := humanize.ParseBytes(f.maxSize)
	switch {
	case err != nil || size < smallest || size > math.MaxInt64:
		return nil, fmt.Errorf("--history-max-size: %q is not a size of at least 1MiB, such as 500MB or 2GiB", f.maxSize)
	case f.keep < 0:
		return nil, errors.New("--history-keep cannot be negative")
	case f.url != "" && !historydb.IsURL(string(f.url)):
		return nil, errors.New("--history-url must have the form postgres://USER:PASSWORD@HOST:PORT/DATABASE")
	case f.url != "" && f.keep == 0:
		return nil, errors.New("--history-url does nothing with --history-keep 0")
	case f.keep == 0 || f.url == "" && stateDir == "":
		return nil, nil
	}
	db, err := historydb.Open(cmp.Or(string(f.url), stateDir))
	if err == nil {
		db.Limits = historydb.Limits{Keep: f.keep, MaxBytes: int64(size)}
	}
	return db, err
}

// isHistory also takes a state directory that has none, which is no log either.
func isHistory(path string) bool {
	var files []os.DirEntry
	// To open a named pipe would wait for its writer.
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		files, _ = os.ReadDir(path) // Reading it as a log says what is wrong.
	}
	return len(files) == 1 && files[0].Name() == store.FileName || historydb.IsURL(path) || isWebURL(path) ||
		historydb.IsIn(path) || filepath.Base(path) == historydb.FileName
}

func isWebURL(path string) bool {
	return strings.HasPrefix(strings.ToLower(path), "http://") || strings.HasPrefix(strings.ToLower(path), "https://")
}

// withHistory reads from the one history that the paths name.
func (a *app) withHistory(paths []string, read func(historydb.Reader) error) error {
	location := paths[0]
	if filepath.Base(location) == historydb.FileName {
		location = filepath.Dir(location)
	}
	switch {
	case len(paths) > 1:
		return errors.New("a history cannot be combined with a log or with another history: give only one")
	case isWebURL(location):
		client, err := a.webClient(location)
		if err != nil {
			return err
		}
		return read(client)
	case !historydb.IsURL(location) && !historydb.IsIn(location):
		return fmt.Errorf(`%s has no %s: give the --state-dir of "tussle watch", its --history-url, or its --web-url`,
			location, historydb.FileName)
	}
	db, err := historydb.OpenReadOnly(location)
	if err != nil {
		return err
	}
	return errors.Join(read(db), db.Close())
}
