package watch

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/tussle/tussle/internal/store"
)

// The fixture was saved after the selector-fight capture and a long silence, with the sink down.
// It stands for users' files, so it is never made again.
func TestStateOfFormat1StillOpens(t *testing.T) {
	packed, err := os.ReadFile("testdata/state-1.db.zst")
	check(t, err)
	file, err := zstd.DecodeTo(nil, packed)
	check(t, err)
	path := t.TempDir()
	check(t, os.WriteFile(filepath.Join(path, "state.db"), file, 0o600))
	dir, entries, err := store.OpenDir(path)
	check(t, err)
	check(t, dir.Close())

	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.stored = entries
		fired := r.start().after(time.Second, "east oscillation firing", "east silent-stream firing")
		if checkpoint := r.to.Resume("lane"); string(checkpoint) != "205" {
			t.Errorf("resuming from %q", checkpoint)
		}
		r.deliver(batchOf("east", leases(fightEnds, time.Minute, 20)...))
		resolved := r.after(time.Second, "east silent-stream resolved", "east oscillation resolved")
		if fight := resolved[1].Finding; fight.ID != fired[0].Finding.ID || len(fight.Writers) != 2 || len(fight.Fields) == 0 {
			t.Errorf("the fight resolved as %+v", fight)
		}
	})
}
