package main

import (
	"bytes"
	"encoding/binary"
	"encoding/json/v2"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"

	"github.com/jmoiron/sqlx"
	"github.com/klauspost/compress/s2"
	"github.com/rogpeppe/go-internal/testscript"
)

// This file decodes state format 1 without the product's packages, so that a
// change to the product's encoder or constants cannot change the decoder too.

const (
	checksumSize = 8
	// ownerKeyPrefix is the first byte of a ledger key that names a target record, not a source row.
	ownerKeyPrefix = 'o'
	// spellingKeyPrefix is the first byte of a key in the spelling index.
	spellingKeyPrefix = 's'
	lookupDoneState   = 1
	rejectedState     = 5
	// formatOneFlags are the flags that format 1 has for an operation.
	formatOneFlags = 0b111
	// fieldStateFlag marks an operation or an intent's entry that ends with field state, which format 2 adds.
	fieldStateFlag = 0b1000
)

// mockIDPattern matches an ID that the mock org assigned. Only its key prefix, group 1, is deterministic.
var mockIDPattern = regexp.MustCompile(`\b(\w{3})5g\w{13}\b`)

// randomNamePattern matches the name of a staged output file.
var randomNamePattern = regexp.MustCompile(`\.syncd-\w+`)

// messagePattern matches an error message in a commit token, which a release may reword.
var messagePattern = regexp.MustCompile(`"Message":"[^"]+"`)

// dumpState is the script command "dumpstate SECTION...". It prints the named
// sections of syncd-state/state.db for each job, in the order of the job names.
func dumpState(ts *testscript.TestScript, negated bool, sections []string) {
	if negated {
		ts.Fatalf("dumpstate cannot be negated")
	}
	db := openSQLite(ts, "syncd-state/state.db")
	defer db.Close()
	var jobs []storedJob
	ts.Check(db.Select(&jobs, `SELECT id, name, definition, key_columns, bindings, position FROM jobs ORDER BY name`))
	dumper := stateDumper{ts: ts, db: db, out: ts.Stdout()}
	printers := map[string]func(storedJob){
		"definition": dumper.printDefinition, "position": dumper.printPosition, "digests": dumper.printDigests,
		"ledger": dumper.printLedger, "queue": dumper.printQueue, "intents": dumper.printIntents,
		"bindings": dumper.printBindings, "histories": dumper.printHistories,
	}
	for _, job := range jobs {
		fmt.Fprintf(dumper.out, "job %s\n", job.Name)
		for _, section := range sections {
			printSection, ok := printers[section]
			if !ok {
				ts.Fatalf("unknown section %q; expected one of %v", section, slices.Sorted(maps.Keys(printers)))
			}
			printSection(job)
		}
	}
}

type storedJob struct {
	ID                 int
	Name, Definition   string
	KeyColumns         string `db:"key_columns"`
	Bindings, Position []byte
}

type stateDumper struct {
	ts  *testscript.TestScript
	db  *sqlx.DB
	out io.Writer
}

func (d stateDumper) printDefinition(job storedJob) {
	var identities map[string]string
	d.ts.Check(json.Unmarshal(job.Bindings, &identities))
	connectionIDs := slices.Sorted(maps.Keys(identities))
	fmt.Fprintf(d.out, "  definition=%s key=%q roles=%v\n", job.Definition, job.KeyColumns, connectionIDs)
}

// printPosition prints the members that 0.1.0 stores, as JSON. It omits other members, so a release may add some.
func (d stateDumper) printPosition(job storedJob) {
	var position struct {
		Settings, Watermark string `json:",omitzero"`
		Marks               []struct {
			Mark, Floor presence
			Candidates  []struct {
				Value int64
				Seen  presence
			}
		} `json:",omitzero"`
		Start struct {
			Setting  string
			From     map[string]int64
			Skipping bool
			Existing []int64
		} `json:",omitzero"`
		Swept presence `json:",omitzero"`
		Sweep struct {
			Began presence
			After []struct {
				Kind int
				Text []byte
			}
		} `json:",omitzero"`
		Proven uint64 `json:",omitzero"`
		Files  map[string]struct {
			Stamp struct {
				S, M int64
				T    presence
			}
			Content struct{ S, D, ID uint64 }
			Done    bool
		} `json:",omitzero"`
	}
	d.ts.Check(json.Unmarshal(job.Position, &position, json.MatchCaseInsensitiveNames(true)))
	d.ts.Check(json.MarshalWrite(d.out, position, json.Deterministic(true), json.FormatNilSliceAsNull(true),
		json.FormatNilMapAsNull(true)))
	fmt.Fprintln(d.out)
}

// A presence is true if its JSON member exists. It stands for a value that depends on the clock.
type presence bool

func (p *presence) UnmarshalJSON([]byte) error {
	*p = true
	return nil
}

func (d stateDumper) printBindings(job storedJob) { fmt.Fprintf(d.out, "  %s\n", job.Bindings) }

// readBlobs returns the data column of a job's rows in table, without the checksums.
func (d stateDumper) readBlobs(job storedJob, table, orderColumn string) [][]byte {
	var blobs [][]byte
	d.ts.Check(d.db.Select(&blobs, "SELECT data FROM "+table+" WHERE job = ? ORDER BY "+orderColumn, job.ID))
	for i, blob := range blobs {
		blobs[i] = blob[:len(blob)-checksumSize]
	}
	return blobs
}

type ledgerEntry struct {
	key        string
	status     byte
	digest     uint64
	operations blobReader
}

// readLedger returns the entries of source keys, and the keys of the entries that record a target record's owner.
func (d stateDumper) readLedger(job storedJob) (entries []ledgerEntry, ownerKeys []string) {
	pages := d.readBlobs(job, "pages", "upto")
	for i, data := range pages {
		// Format 2 compresses a page, and marks it with a zero byte.
		if compressed, ok := bytes.CutPrefix(data, []byte{0}); ok {
			var err error
			pages[i], err = s2.Decode(nil, compressed)
			d.ts.Check(err)
		}
	}
	page := d.newReader(bytes.Join(pages, nil))
	for page.Len() > 0 {
		key, value := page.readString(), d.newReader([]byte(page.readString()))
		if key[0] == spellingKeyPrefix {
			continue
		}
		if key[0] == ownerKeyPrefix {
			ownerKeys = append(ownerKeys, key)
			continue
		}
		entry := ledgerEntry{key: key, status: value.readByte(), operations: value}
		flags := value.readByte()
		value.skipVarints(1) // version
		entry.digest = binary.LittleEndian.Uint64(value.Next(8))
		value.skipVarints(3) // read, block, completion time
		if flags&0b10 != 0 {
			value.skipVarints(1) // missing since
		}
		if flags&0b100 != 0 {
			value.readString() // signature
		}
		entries = append(entries, entry)
	}
	return entries, ownerKeys
}

func (d stateDumper) printDigests(job storedJob) {
	entries, _ := d.readLedger(job)
	for _, entry := range entries {
		fmt.Fprintf(d.out, "  %016x %q\n", entry.digest, entry.key)
	}
}

func (d stateDumper) printLedger(job storedJob)    { d.printEntries(job, true) }
func (d stateDumper) printHistories(job storedJob) { d.printEntries(job, false) }

func (d stateDumper) printEntries(job storedJob, withStatus bool) {
	entries, ownerKeys := d.readLedger(job)
	for _, entry := range entries {
		fmt.Fprintf(d.out, "  %016x %q", entry.digest, entry.key)
		if withStatus {
			fmt.Fprintf(d.out, " status=%d", entry.status)
		}
		fmt.Fprintln(d.out)
		if entry.operations.Len() > 0 {
			d.printOperations(entry.operations)
		}
	}
	for _, key := range ownerKeys {
		target := mockIDPattern.ReplaceAllString(key[5:], "$1...")
		fmt.Fprintf(d.out, "  owner keyspace=%x target=%q\n", key[1:5], target)
	}
}

func (d stateDumper) printOperations(r blobReader) {
	for range r.readVarint() {
		state, step, object, item := r.readByte(), r.readUint32(), r.readUint32(), r.readVarint()
		r.skipVarints(1) // version
		flags := r.readByte()
		fmt.Fprintf(d.out, "    state=%d step=%08x object=%08x item=%x flags=%03b\n",
			state, step, object, item, flags&formatOneFlags)
		if state == lookupDoneState {
			r.skipVarints(1) // run
			for range r.readVarint() {
				r.readRow()
			}
			continue
		}
		r.readString()   // target record ID
		r.skipVarints(2) // loss count, repeat time
		if state == rejectedState {
			r.readString() // code
			r.readString() // message
		}
		if flags&fieldStateFlag != 0 {
			r.skipFieldState()
		}
	}
}

func (d stateDumper) printQueue(job storedJob) {
	for _, compressed := range d.readBlobs(job, "blocks", "id") {
		data, err := s2.Decode(nil, compressed)
		d.ts.Check(err)
		block := d.newReader(data)
		for range block.readVarint() {
			block.readString() // column name
		}
		for range block.readVarint() {
			key := block.readString()
			block.skipVarints(1) // version
			failed := block.readByte()&0b100 != 0
			if failed {
				block.readString() // code
				block.readString() // message
			}
			fmt.Fprintf(d.out, "  queued %q %s\n", key, d.newReader([]byte(block.readString())).readRow())
		}
	}
}

func (d stateDumper) printIntents(job storedJob) {
	for _, data := range d.readBlobs(job, "intents", "id") {
		r := d.newReader(data)
		step, object, keyspace := r.readUint32(), r.readUint32(), r.readUint32()
		fmt.Fprintf(d.out, "  intent step=%08x object=%08x keyspace=%08x", step, object, keyspace)
		r.skipVarints(4) // timeout, flags, expiry time, parent intent
		token := randomNamePattern.ReplaceAllString(r.readString(), ".syncd-RANDOM")
		token = messagePattern.ReplaceAllString(token, `"Message":"..."`)
		fmt.Fprintf(d.out, " token=%#q\n", token)
		for range r.readVarint() {
			d.printIntentEntry(r)
		}
	}
}

func (d stateDumper) printIntentEntry(r blobReader) {
	key := r.readString()
	r.skipVarints(1) // version
	fmt.Fprintf(d.out, "    entry %q item=%x target=%q\n", key, r.readVarint(), r.readString())
	flags := r.readByte()
	hasCompletion := flags&0b10 != 0
	if hasCompletion {
		r.skipVarints(4) // block, flags, two words of accepted steps
		d.printOperations(r)
	}
	for range r.readVarint() {
		spec, text, values := r.readString(), r.readString(), r.readRow()
		fmt.Fprintf(d.out, "    lookup %q text=%q values=%s flags=%b\n", spec, text, values, r.readByte())
	}
	if flags&fieldStateFlag == 0 {
		return
	}
	r.skipFieldState()
	for range r.readVarint() {
		r.readByte()   // action
		r.readString() // target record ID
		r.readRow()    // key values
		for range r.readVarint() {
			r.readString() // field
			for range 2 {
				r.readByte() // the kind and text of the old value, then of the new one
				r.readString()
			}
		}
	}
}

// A blobReader fails its script if the data is truncated.
type blobReader struct {
	*bytes.Buffer
	ts *testscript.TestScript
}

func (d stateDumper) newReader(data []byte) blobReader {
	return blobReader{bytes.NewBuffer(data), d.ts}
}

func (r blobReader) readByte() byte {
	b, err := r.ReadByte()
	r.ts.Check(err)
	return b
}

func (r blobReader) readVarint() uint64 {
	n, err := binary.ReadUvarint(r)
	r.ts.Check(err)
	return n
}

func (r blobReader) skipVarints(count int) {
	for range count {
		r.readVarint()
	}
}

// skipFieldState skips a 4-byte ID and a 4-byte hash for each field, and the hash of the target key.
func (r blobReader) skipFieldState() { r.Next(8*int(r.readVarint()) + 8) }

func (r blobReader) readUint32() uint32 { return binary.LittleEndian.Uint32(r.Next(4)) }

func (r blobReader) readString() string { return string(r.Next(int(r.readVarint()))) }

// readRow returns each value as its kind number and its quoted text.
func (r blobReader) readRow() []string {
	values := make([]string, r.readVarint())
	for i := range values {
		values[i] = fmt.Sprintf("%d:%q", r.readByte(), r.readString())
	}
	return values
}
