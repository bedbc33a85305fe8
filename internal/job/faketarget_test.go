package job_test

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"syncd/internal/fault"
	"syncd/internal/record"
	"syncd/internal/targets"
)

const callTimeout = 10 * time.Minute

// fields is a target record, or the values that a write sends.
type fields = map[string]string

// A sentRow is one row of a write request or a bulk load.
type sentRow struct {
	fields
	isDelete bool
	sentAt   time.Time
}

// A writeFault is a failure that is injected into one write request.
type writeFault int

const (
	noFault         writeFault = iota
	transientFault             // an error response; not applied
	requestDropped             // no response; not applied
	responseDropped            // no response; applied
	requestDelayed             // no response; applied a minute before callTimeout
)

var errCrashed = fault.New(fault.Fatal, "", "the process has crashed")

// A fakeTarget is a targets.Target in memory. It has every object, each with the
// same fields. Its requests sleep, so it is used inside a synctest bubble.
type fakeTarget struct {
	mu           sync.Mutex
	objects      map[string][]fields
	createdCount int
	// batchSizes and lookupSizes have an element for each request.
	batchSizes, lookupSizes []int
	bulkLoads               []*fakeBulkLoad
	// crashesBeforeCommit leaves each bulk load prepared.
	crashesBeforeCommit bool
	// unconfirmedRows holds the rows of the write requests that received no response.
	unconfirmedRows []fields
	inFlightCount   int
	// dailyLimit is the API quota, or 0 for none.
	dailyLimit int
	// bulkCapacity is the maximum number of rows in a bulk load.
	bulkCapacity  int
	delayedWrites sync.WaitGroup

	// The hooks are called with mu held.
	nextLatency func() time.Duration
	onWrite     func(rows []fields) (writeFault, error)
	onRow       func(row fields) error
	// onSend receives each row as it leaves the process. onApply receives it again just before it is
	// applied, with its record, or nil if there is none.
	onSend  func(sentRow)
	onApply func(row sentRow, existing fields)
	// hasCrashed reports whether the process under test counts as killed, and so can send no request.
	hasCrashed func() bool
}

func newFakeTarget() *fakeTarget {
	t := &fakeTarget{
		objects:      map[string][]fields{},
		nextLatency:  func() time.Duration { return 100 * time.Millisecond },
		hasCrashed:   func() bool { return false },
		onSend:       func(sentRow) {},
		onApply:      func(sentRow, fields) {},
		bulkCapacity: 4,
	}
	t.clearFaults()
	return t
}

func (t *fakeTarget) clearFaults() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.onWrite = func([]fields) (writeFault, error) { return noFault, nil }
	t.onRow = func(fields) error { return nil }
}

// injectFaults gives the next write requests the given faults, and later ones none.
func (t *fakeTarget) injectFaults(faults ...writeFault) {
	t.onWrite = func([]fields) (writeFault, error) {
		if len(faults) == 0 {
			return noFault, nil
		}
		next := faults[0]
		faults = faults[1:]
		return next, nil
	}
}

// listValues returns the sorted values of one field of an object's records.
func (t *fakeTarget) listValues(object, field string) []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var values []string
	for _, r := range t.objects[object] {
		values = append(values, r[field])
	}
	slices.Sort(values)
	return values
}

// waitForNetwork releases mu for the latency of a request or a response.
func (t *fakeTarget) waitForNetwork() {
	t.inFlightCount++
	latency := t.nextLatency()
	t.mu.Unlock()
	time.Sleep(latency)
	t.mu.Lock()
	t.inFlightCount--
}

func (t *fakeTarget) FetchIdentity(context.Context) (string, error) { return "fake", nil }
func (t *fakeTarget) Close() error                                  { return nil }

func (t *fakeTarget) Capabilities() targets.Capabilities {
	return targets.Capabilities{CommitBulk: t.commitBulk, Quota: func() (targets.Quota, bool) {
		return targets.Quota{Max: t.dailyLimit}, t.dailyLimit > 0
	}}
}

func (t *fakeTarget) Describe(_ context.Context, name string) (*targets.Object, error) {
	object := &targets.Object{Name: name}
	for _, fieldName := range []string{"Id", "Ext", "Loose", "Name", "Val", "Note", "Parent.Ext"} {
		field := &targets.Field{
			Name: fieldName, Type: targets.Text, Createable: true, Updateable: true,
			NormalizeForCompare: strings.ToLower,
		}
		switch fieldName {
		case "Id":
			object.ID, field.Unique, field.NormalizeForCompare = field, true, nil
		case "Ext":
			field.Unique = true
		case "Parent.Ext":
			field.Parent, field.LocksParent = name, true
		}
		object.Fields = append(object.Fields, field)
	}
	return object, nil
}

func (t *fakeTarget) ResolveField(_ context.Context, object *targets.Object, name string) (*targets.Field, error) {
	return object.Field(name)
}

type fakeFinder struct {
	target *fakeTarget
	lookup targets.Lookup
}

func (t *fakeTarget) NewFinder(_ context.Context, lookup targets.Lookup) (targets.Finder, error) {
	return fakeFinder{t, lookup}, nil
}

func (fakeFinder) BatchSize() int { return 5 }

func (f fakeFinder) Find(_ context.Context, keys []record.Row) ([][]record.Row, error) {
	t := f.target
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.hasCrashed() {
		return nil, errCrashed
	}
	t.lookupSizes = append(t.lookupSizes, len(keys))
	t.waitForNetwork()
	defer t.waitForNetwork()
	matches := make([][]record.Row, len(keys))
	for i, key := range keys {
		for _, r := range t.objects[f.lookup.Object.Name] {
			if !strings.EqualFold(r[f.lookup.Match[0].Name], key[0].Text) {
				continue
			}
			var match record.Row
			for _, field := range f.lookup.Select {
				match = append(match, record.TextValue(r[field.Name]))
			}
			matches[i] = append(matches[i], match)
		}
	}
	return matches, nil
}

type fakeWriter struct {
	target *fakeTarget
	spec   targets.Write
	// sentAt is set by sendRows.
	sentAt time.Time
}

func (t *fakeTarget) NewWriter(_ context.Context, spec targets.Write) (targets.Writer, error) {
	return fakeWriter{target: t, spec: spec}, nil
}

func (w fakeWriter) Properties() targets.WriterProperties {
	properties := targets.WriterProperties{BatchSize: 200, Timeout: callTimeout}
	if w.spec.Operation == targets.Upsert && w.spec.KeyFields()[0].Name == "Ext" {
		properties.Bulk = fakeBulkWriter{w}
	}
	return properties
}

func (w fakeWriter) Write(ctx context.Context, rows []record.Row) ([]targets.Result, error) {
	targets.CountCall(ctx)
	t := w.target
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.hasCrashed() {
		return nil, errCrashed
	}
	t.batchSizes = append(t.batchSizes, len(rows))
	sent := w.sendRows(rows)
	injected, err := t.onWrite(sent)
	t.waitForNetwork()
	defer t.waitForNetwork()
	if err != nil {
		return nil, err
	}
	switch injected {
	case noFault:
		return w.applyRows(sent), nil
	case transientFault:
		return nil, fault.New(fault.Transient, "BUSY", "try later")
	case responseDropped:
		w.applyRows(sent)
	case requestDelayed:
		t.delayedWrites.Go(func() {
			time.Sleep(callTimeout - time.Minute)
			t.mu.Lock()
			defer t.mu.Unlock()
			w.applyRows(sent)
		})
	}
	t.unconfirmedRows = append(t.unconfirmedRows, sent...)
	return nil, fault.New(fault.Indeterminate, "NO_RESPONSE", "no response")
}

// sendRows returns the decoded rows, and passes each to onSend.
func (w *fakeWriter) sendRows(rows []record.Row) []fields {
	w.sentAt = time.Now()
	sent := w.decodeRows(rows)
	for _, row := range sent {
		w.target.onSend(w.newSentRow(row))
	}
	return sent
}

func (w fakeWriter) newSentRow(row fields) sentRow {
	return sentRow{row, w.spec.Operation == targets.Delete, w.sentAt}
}

// decodeRows panics if two rows have one key, which a real target refuses.
func (w fakeWriter) decodeRows(rows []record.Row) []fields {
	decoded := make([]fields, len(rows))
	seenKeys := map[string]bool{}
	for i, row := range rows {
		decoded[i] = fields{}
		for index, value := range row {
			if value.Kind != record.Absent {
				decoded[i][w.spec.Fields[index].Name] = value.Text
			}
		}
		key := targets.CanonicalizeKey(w.spec.Fields, row, w.spec.Key)
		if key != "" && seenKeys[key] {
			panic("one request has a key twice: " + key)
		}
		seenKeys[key] = true
	}
	return decoded
}

func (w fakeWriter) applyRows(rows []fields) []targets.Result {
	// As in Salesforce, a parent must exist before the request that refers to it.
	isParent := map[string]bool{}
	for _, r := range w.target.objects[w.spec.Object.Name] {
		isParent[r["Ext"]] = true
	}
	results := make([]targets.Result, len(rows))
	for i, row := range rows {
		parent := row["Parent.Ext"]
		if err := w.target.onRow(row); err != nil {
			results[i].Err = err
		} else if parent != "" && !isParent[parent] {
			results[i].Err = fault.New(fault.MissingParent, "NO_PARENT", "no parent %s", parent)
		} else {
			results[i] = w.applyRow(row)
		}
	}
	return results
}

func (w fakeWriter) applyRow(row fields) targets.Result {
	t, object := w.target, w.spec.Object.Name
	index := -1
	if w.spec.Key != nil {
		keyField := w.spec.KeyFields()[0].Name
		index = slices.IndexFunc(t.objects[object], func(r fields) bool {
			return strings.EqualFold(r[keyField], row[keyField])
		})
	}
	isDelete := w.spec.Operation == targets.Delete
	if index < 0 && isDelete {
		return targets.Result{}
	}
	if index < 0 {
		t.onApply(w.newSentRow(row), nil)
		created := maps.Clone(row)
		created["Id"] = fmt.Sprint(object, t.createdCount)
		t.createdCount++
		t.objects[object] = append(t.objects[object], created)
		return targets.Result{ID: created["Id"], Created: true}
	}
	existing := t.objects[object][index]
	t.onApply(w.newSentRow(row), existing)
	id := existing["Id"]
	if isDelete {
		t.objects[object] = slices.Delete(t.objects[object], index, index+1)
	} else {
		maps.Copy(existing, row)
		existing["Id"] = id
	}
	return targets.Result{ID: id}
}

type fakeBulkWriter struct{ writer fakeWriter }

func (fakeBulkWriter) EstimateCalls(int) int { return 0 }

func (fakeBulkWriter) SupportsRow(row record.Row) bool {
	return !slices.Contains(row, record.TextValue("#N/A"))
}

func (w fakeBulkWriter) BeginLoad(context.Context, string) (targets.BulkLoad, error) {
	return &fakeBulkLoad{writer: w.writer}, nil
}

// A fakeBulkLoad's commit token is its index in fakeTarget.bulkLoads.
type fakeBulkLoad struct {
	writer fakeWriter
	rows   []record.Row
	// results is nil until the load is committed.
	results []targets.Result
}

func (l *fakeBulkLoad) Add(row record.Row) (bool, error) {
	if len(l.rows) == l.writer.target.bulkCapacity {
		return false, nil
	}
	l.rows = append(l.rows, slices.Clone(row))
	return true, nil
}

func (l *fakeBulkLoad) Close() error { return nil }

func (l *fakeBulkLoad) Prepare(context.Context) (targets.CommitToken, error) {
	t := l.writer.target
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.hasCrashed() {
		return nil, errCrashed
	}
	l.writer.sendRows(l.rows)
	t.bulkLoads = append(t.bulkLoads, l)
	return targets.CommitToken(strconv.Itoa(len(t.bulkLoads) - 1)), nil
}

func (t *fakeTarget) AbortBulk(_ context.Context, token targets.CommitToken) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.hasCrashed() {
		return errCrashed
	}
	index, err := strconv.Atoi(string(token))
	if err == nil && t.bulkLoads[index].results == nil {
		unprocessed := targets.Result{Err: fault.New(fault.Transient, "UNPROCESSED", "aborted")}
		t.bulkLoads[index].results = slices.Repeat([]targets.Result{unprocessed}, len(t.bulkLoads[index].rows))
	}
	return err
}

func (t *fakeTarget) commitBulk(_ context.Context, token targets.CommitToken) (iter.Seq[targets.Result], error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.hasCrashed() || t.crashesBeforeCommit {
		return nil, errCrashed
	}
	index, err := strconv.Atoi(string(token))
	if err != nil {
		return nil, err
	}
	load := t.bulkLoads[index]
	if load.results == nil {
		load.results = load.writer.applyRows(load.writer.decodeRows(load.rows))
	}
	injected, err := t.onWrite(nil)
	if err != nil {
		return nil, err
	}
	if injected != noFault {
		return nil, fault.New(fault.Transient, "BUSY", "try later")
	}
	return slices.Values(load.results), nil
}
