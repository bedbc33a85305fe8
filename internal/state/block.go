package state

import (
	"database/sql"
	"errors"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/s2"

	"syncd/internal/codec"
	"syncd/internal/fault"
	"syncd/internal/ledger"
	"syncd/internal/record"
)

// A block is closed at either limit. That is large enough to compress well.
const maxBlockRecords, maxBlockBytes = 1000, 128 << 10

// A block is records that are stored together, compressed. It names its columns,
// so that it can be read after the job was edited.
type block struct {
	columns []string
	records []storedRecord
	// queuedAt is the column queued_at, and is not encoded. It is zero for retries, and in a block of state format 1.
	queuedAt time.Time
}

// A storedRecord is a record in a block.
type storedRecord struct {
	key       record.Key
	version   uint64
	tombstone bool
	retry     bool
	// failure is set for a row that could not be loaded.
	failure *fault.Failure
	// encodedRow is the result of codec.Encoder.PutRow.
	encodedRow string
}

// A blockEncoder encodes blocks one after another, in the same buffers.
type blockEncoder struct {
	uncompressed codec.Encoder
	compressed   []byte
}

// encode returns the stored form of b, which the next call overwrites.
func (e *blockEncoder) encode(b block) []byte {
	out := &e.uncompressed
	*out = (*out)[:0]
	out.PutCount(len(b.columns))
	for _, name := range b.columns {
		out.PutString(name)
	}
	out.PutCount(len(b.records))
	for i := range b.records {
		r := &b.records[i]
		out.PutString(string(r.key))
		out.PutUvarint(r.version)
		out.PutFlags(r.tombstone, r.retry, r.failure != nil)
		if r.failure != nil {
			out.PutString(r.failure.Code)
			out.PutString(r.failure.Message)
		}
		out.PutString(r.encodedRow)
	}
	//nolint:staticcheck // The successor of s2.Encode takes at most 8 MB, and a push may be larger.
	e.compressed = codec.AppendChecksum(s2.Encode(e.compressed[:cap(e.compressed)], *out))
	return e.compressed
}

// encode returns the stored form of a single block.
func (b block) encode() []byte { return new(blockEncoder).encode(b) }

func decodeBlock(stored []byte) (block, error) {
	data, err := decompressBlob(stored)
	if err != nil {
		return block{}, err
	}
	in := codec.NewDecoder(data)
	b := block{columns: make([]string, in.Count())}
	for i := range b.columns {
		b.columns[i] = in.Text()
	}
	b.records = make([]storedRecord, in.Count())
	for i := range b.records {
		r := &b.records[i]
		r.key, r.version = record.Key(in.Text()), in.Uvarint()
		var hasFailure bool
		in.Flags(&r.tombstone, &r.retry, &hasFailure)
		if hasFailure {
			code, message := strings.Clone(in.Text()), strings.Clone(in.Text())
			r.failure = &fault.Failure{Step: ledger.LoadStep, Code: code, Message: message}
		}
		r.encodedRow = in.Text()
	}
	return b, in.Err()
}

func newSchemaFromNames(names []string) record.Schema {
	schema := make(record.Schema, len(names))
	for i, name := range names {
		schema[i].Name = name
	}
	return schema
}

// mapColumns returns, for each of the block's columns, its index in columns, or -1.
func (b block) mapColumns(columns record.Schema) []int {
	stored := newSchemaFromNames(b.columns)
	indexes := slices.Repeat([]int{-1}, len(stored))
	for index, column := range columns {
		storedIndex := stored.Index(column.Name)
		if storedIndex >= 0 {
			indexes[storedIndex] = index
		}
	}
	return indexes
}

// decode returns the record with columnCount values, placed by the result of
// block.mapColumns. It shares no memory with the block, which a record that has
// to wait would otherwise keep in memory.
func (r *storedRecord) decode(columnIndexes []int, columnCount int) *ledger.Record {
	text := string(r.key) + r.encodedRow
	row := make(record.Row, columnCount)
	row.FillAbsent() // A column that the block lacks must not clear its field.
	in := codec.NewDecoder(text[len(r.key):])
	for _, index := range columnIndexes[:min(in.Count(), len(columnIndexes))] {
		value := in.Value()
		if index >= 0 {
			row[index] = value
		}
	}
	return &ledger.Record{
		Key: record.Key(text[:len(r.key)]), Version: r.version, Row: row,
		Tombstone: r.tombstone, Retry: r.retry, Failure: r.failure,
	}
}

// readBlockFrom returns the first block whose ID is at least minID. The ID is 0 if there is none.
func (t *tx) readBlockFrom(minID uint64) (uint64, block, error) {
	return t.readFirstBlock(`id >= ?`, minID)
}

// readFirstBlock is readBlockFrom for the blocks that satisfy condition, whose parameter is minID.
func (t *tx) readFirstBlock(condition string, minID uint64) (uint64, block, error) {
	var row struct {
		blobRow
		QueuedAt millis `db:"queued_at"`
	}
	err := t.get(&row, `SELECT id, data, queued_at FROM blocks WHERE job = ? AND `+condition+` ORDER BY id LIMIT 1`,
		t.job, minID)
	if errors.Is(err, sql.ErrNoRows) {
		return 0, block{}, nil
	}
	if err != nil {
		return 0, block{}, err
	}
	b, err := decodeBlock(row.Data)
	b.queuedAt = row.QueuedAt.time()
	return row.ID, b, err
}

// visitQueuedRecords calls visit with the index in b.records and the entry of each record that is still queued.
func (t *tx) visitQueuedRecords(blockID uint64, b block, visit func(index int, entry *ledger.Entry)) error {
	keys := make([]record.Key, len(b.records))
	for i := range b.records {
		keys[i] = b.records[i].key
	}
	return t.visitEntries(keys, func(i int, entry *ledger.Entry) {
		if entry.IsQueuedAs(b.records[i].version, blockID) {
			visit(i, entry)
		}
	})
}

// insertBlocks stores records in as many blocks as they need, each with an ID from newID.
func (t *tx) insertBlocks(columns []string, records iter.Seq[storedRecord], newID func() uint64) error {
	b, sizeBytes := block{columns: columns}, 0
	var encoder blockEncoder
	flush := func() error {
		if len(b.records) == 0 {
			return nil
		}
		data := encoder.encode(b)
		b.records, sizeBytes = b.records[:0], 0
		return t.exec(`INSERT INTO blocks (job, id, data, queued_at) VALUES (?, ?, ?, ?)`,
			t.job, newID(), data, toMillis(b.queuedAt))
	}
	for r := range records {
		if len(b.records) == maxBlockRecords || sizeBytes >= maxBlockBytes {
			if err := flush(); err != nil {
				return err
			}
		}
		if b.queuedAt.IsZero() && !r.retry {
			b.queuedAt = time.Now()
		}
		b.records = append(b.records, r)
		sizeBytes += len(r.encodedRow)
	}
	return flush()
}
