package state

import (
	"encoding/hex"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"syncd/internal/codec"
	"syncd/internal/ledger"
	"syncd/internal/record"
)

// goldenPage is what release 0.1.0 stored for the steps of TestPageEncoding. It must never be edited.
const goldenPage = "" +
	"0201310e0600001500000000000000010000032962000e0100010b00000000000000010000076f00000009743109026b31ac" +
	"0203696431bf10979905502640"

func TestPageEncoding(t *testing.T) {
	ctx, job := t.Context(), openJob(t, t.TempDir())
	loader, err := job.NewLoader(ctx, LoadOptions{TrackReads: true})
	requireNoError(t, err)
	requireNoError(t, loader.BeginRead(ctx, nil, false))
	requireNoError(t, loader.Add(ctx, SourceRow{Key: record.NewKey("b"), RowHash: 10}))
	requireNoError(t, loader.Add(ctx, SourceRow{Key: record.NewKey("1"), RowHash: 20, BeforeStart: true}))
	requireNoError(t, loader.Save(ctx, nil))
	owner := ledger.Owner{Scope: 9, TargetKey: "t1", SourceKey: "k1", Version: 300, RecordID: "id1"}
	requireNoError(t, job.Queue(nil).SaveCheckpoint(ctx, &ledger.Checkpoint{Owners: []ledger.Owner{owner}}))

	var stored []byte
	requireNoError(t, job.read(ctx, func(tx *tx) error { return tx.get(&stored, `SELECT data FROM pages`) }))
	if hex.EncodeToString(stored) != goldenPage {
		t.Errorf("page = %x, expected %s", stored, goldenPage)
	}
}

// Each two bytes of the input are the key and the value size of one update.
func FuzzPageStoreIsASortedMap(f *testing.F) {
	job := openJob(f, f.TempDir())
	f.Add([]byte("b\x01a\xffc\x80a\x02\x00\x40d\x40b\x00\xff\x10e\xffc\x01"))
	f.Fuzz(func(t *testing.T, updates []byte) {
		model := map[string]string{}
		requireNoError(t, job.write(t.Context(), func(tx *tx) error {
			requireNoError(t, tx.exec(`DELETE FROM pages`))
			for group := range slices.Chunk(updates, 8) {
				getKey := func(i int) string { return "k" + string(group[2*i:2*i+1]) }
				requireNoError(t, pageStore{tx}.visit(len(group)/2, getKey, func(i int, value string) (string, error) {
					key := getKey(i)
					if value != model[key] {
						t.Errorf("key %q has %d bytes, expected %d", key, len(value), len(model[key]))
					}
					model[key] = strings.Repeat(key, 1+20*int(group[2*i+1]))
					return model[key], nil
				}))
			}
			var keys []string
			for afterKey := ""; afterKey != maxPageKey; {
				var err error
				afterKey, err = pageStore{tx}.scanPages(afterKey, func(key, value string) error {
					if value != model[key] {
						t.Errorf("scanned key %q has %d bytes, expected %d", key, len(value), len(model[key]))
					}
					keys = append(keys, key)
					return nil
				})
				requireNoError(t, err)
			}
			expected := slices.Sorted(maps.Keys(model))
			if !slices.Equal(keys, expected) {
				t.Errorf("scanned keys = %q, expected %q", keys, expected)
			}
			return nil
		}))
	})
}

// The input is stored as a page with a valid checksum, so that it reaches the parser.
func FuzzMalformedPageIsReportedAsCorrupt(f *testing.F) {
	job := openJob(f, f.TempDir())
	pairs, err := codec.VerifyChecksum(decodeGoldenHex(f, goldenPage))
	requireNoError(f, err)
	f.Add(pairs)
	f.Add(pairs[:5])
	f.Fuzz(func(t *testing.T, pairs []byte) {
		requireNoError(t, job.write(t.Context(), func(tx *tx) error {
			requireNoError(t, tx.exec(`DELETE FROM pages`))
			requireNoError(t, pageStore{tx}.writePage(maxPageKey, slices.Clone(pairs)))
			_, _, scanErr := tx.scanEntries("")
			keys := []record.Key{record.NewKey("1"), record.NewKey("c")}
			visitErr := tx.visitEntries(keys, func(_ int, entry *ledger.Entry) { entry.MarkQueued(1) })
			for _, err := range []error{scanErr, visitErr} {
				if err != nil && !errors.Is(err, codec.ErrCorrupt) {
					t.Errorf("error = %v, expected nil or ErrCorrupt", err)
				}
			}
			return nil
		}))
	})
}
