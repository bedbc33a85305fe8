package batch

import (
	"context"
	"errors"
	"iter"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"syncd/internal/fault"
	"syncd/internal/ledger"
	"syncd/internal/record"
)

// The columns of a test row. The name identifies its target record, and is what lookups match.
const (
	keyColumn = iota
	nameColumn
	parentColumn
)

const (
	// writeTimeout exceeds maxExpiryWait, so a run does not wait for a write to expire.
	writeTimeout = time.Minute
	latency      = 10 * time.Millisecond
)

var (
	errRejected   = fault.New(fault.Reject, "INVALID", "invalid value")
	errNoResponse = fault.New(fault.Indeterminate, "TIMEOUT", "no response")
	errTransient  = fault.New(fault.Transient, "UNAVAILABLE", "service unavailable")
	errLocked     = fault.New(fault.LockConflict, "LOCKED", "row is locked")
	errTooLarge   = fault.New(fault.SplitBatch, "TOO_LARGE", "request is too large")
	errNoParent   = fault.New(fault.MissingParent, "NO_PARENT", "parent not found")
	errInjected   = errors.New("injected failure")
)

func assertEqual[T any](t *testing.T, subject string, actual, expected T) {
	t.Helper()
	if !reflect.DeepEqual(actual, expected) {
		t.Errorf("%s = %+v, expected %+v", subject, actual, expected)
	}
}

// A fixture is a job with a fake queue and a fake target. By default the job has
// one step: an idempotent write by name.
type fixture struct {
	t      *testing.T
	config Config
	queue  *fakeQueue
	target *fakeTarget
	write  *fakeWrite
}

// runWithFixture runs test with a fake clock.
func runWithFixture(t *testing.T, test func(*testing.T, *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{t: t, queue: newFakeQueue(), target: &fakeTarget{idsByName: map[string][]string{}}}
		f.write = f.newWrite(1)
		f.config = Config{
			Steps: []Step{{Name: "write", Write: f.write}}, VariableCount: 1, BlockSize: 100, MaxFailed: -1,
			Concurrency: 1, Queue: f.queue, Targets: f.target,
		}
		test(t, f)
	})
}

func (f *fixture) newWrite(step ledger.StepID) *fakeWrite {
	spec := ledger.WriteSpec{Step: step, Object: 1, KeySpace: 1, Timeout: writeTimeout}
	return &fakeWrite{target: f.target, options: WriteOptions{WriteSpec: spec, BatchSize: 8}}
}

// useGuardedInsert makes the job look each name up, and insert it if there is no match.
func (f *fixture) useGuardedInsert() {
	f.write.inserts = true
	f.config.Steps = []Step{
		{Name: "lookup", Lookup: &fakeLookup{f.target}},
		{Name: "write", Write: f.write, Accept: func(r *Record) (bool, error) { return r.Vars[0].IsNull(), nil }},
	}
}

func newRecord(key, name, parent string) ledger.Record {
	row := record.Row{record.TextValue(key), record.TextValue(name), record.TextValue(parent)}
	return ledger.Record{Key: record.Key(key), Row: row}
}

func (f *fixture) addRow(key, name, parent string) { f.queue.addRecord(newRecord(key, name, parent)) }

// addRows queues count rows, whose keys and names are the numbers from 0.
func (f *fixture) addRows(count int) {
	for i := range count {
		f.addRow(strconv.Itoa(i), strconv.Itoa(i), "")
	}
}

// run calls Run, and fails the test unless its error is or wraps expectedErr.
func (f *fixture) run(expectedErr error) *Report {
	f.t.Helper()
	f.config.RunNumber++
	report := &Report{}
	if err := Run(f.t.Context(), &f.config, report); !errors.Is(err, expectedErr) {
		f.t.Fatalf("Run returned %v, expected %v", err, expectedErr)
	}
	return report
}

// assertFinished checks that nothing is queued or open, and the failure code of each reject.
func (f *fixture) assertFinished(failures map[string]string) {
	f.t.Helper()
	assertEqual(f.t, "queued records", f.queue.countQueued(), 0)
	assertEqual(f.t, "open intents", len(f.queue.intents), 0)
	if len(failures)+len(f.queue.failures) > 0 {
		assertEqual(f.t, "failures", f.queue.failures, failures)
	}
}

// A fakeTarget is one object of a target. It records the requests that it gets.
type fakeTarget struct {
	mutex     sync.Mutex
	idsByName map[string][]string
	// applied has the source key of each applied row, and batches those of each Send.
	applied     []string
	batches     [][]string
	lookedUp    []string
	inFlight    int
	maxInFlight int

	// beforeSend can fail a request before it is applied, and afterSend after.
	// requestNumber counts from 1. checkRow can fail one row.
	beforeSend, afterSend func(requestNumber int, keys []string) error
	checkRow              func(record.Row) error

	loads                 []*fakeBulkLoad
	bulkCapacity          int
	prepareErr, commitErr error
}

// failFirst returns a hook that fails the first count requests with err.
func failFirst(count int, err error) func(int, []string) error {
	return func(requestNumber int, _ []string) error {
		if requestNumber <= count {
			return err
		}
		return nil
	}
}

// failIfContains returns a hook that fails the requests that have the given key.
func failIfContains(key string, err error) func(int, []string) error {
	return func(_ int, keys []string) error {
		if slices.Contains(keys, key) {
			return err
		}
		return nil
	}
}

// failRows returns a checkRow that fails the rows with the given keys.
func failRows(err error, keys ...string) func(record.Row) error {
	return func(row record.Row) error {
		if slices.Contains(keys, row[keyColumn].Text) {
			return err
		}
		return nil
	}
}

func (f *fakeTarget) listBatchSizes() (sizes []int) {
	for _, keys := range f.batches {
		sizes = append(sizes, len(keys))
	}
	return sizes
}

func (f *fakeTarget) applyRows(rows []record.Row, inserts bool) []record.Result {
	results := make([]record.Result, len(rows))
	for i, row := range rows {
		name, parent := row[nameColumn].Text, row[parentColumn].Text
		if f.checkRow != nil {
			results[i].Err = f.checkRow(row)
		}
		if parent != "" && f.idsByName[parent] == nil {
			results[i].Err = errNoParent
		}
		if results[i].Err != nil {
			continue
		}
		f.applied = append(f.applied, row[keyColumn].Text)
		results[i].Created = inserts || f.idsByName[name] == nil
		if results[i].Created {
			f.idsByName[name] = append(f.idsByName[name], "id"+strconv.Itoa(len(f.applied)))
		}
		results[i].ID = f.idsByName[name][len(f.idsByName[name])-1]
	}
	return results
}

func (f *fakeTarget) FindRecordIDs(_ context.Context, _ string, keys []record.Row) (ids [][]string, _ error) {
	for _, key := range keys {
		ids = append(ids, f.idsByName[key[0].Text])
	}
	return ids, nil
}

func (f *fakeTarget) CommitBulk(_ context.Context, commitToken []byte) (iter.Seq[record.Result], error) {
	if f.commitErr != nil {
		return nil, f.commitErr
	}
	load := f.loads[commitToken[0]]
	if load.results == nil {
		load.results = f.applyRows(load.rows, load.write.inserts)
	}
	return slices.Values(load.results), nil
}

// A fakeWrite upserts by name, or inserts.
type fakeWrite struct {
	target  *fakeTarget
	options WriteOptions
	inserts bool
}

func (w *fakeWrite) Options() WriteOptions { return w.options }

func (w *fakeWrite) BuildChange(r *Record) (Change, error) {
	change := Change{Values: r.Row, BulkEligible: true, DependsOnKey: r.Row[parentColumn].Text}
	if !w.inserts {
		change.TargetKey, change.Idempotent = r.Row[nameColumn].Text, true
	}
	return change, nil
}

func (*fakeWrite) BuildQueryKey(_ string, row record.Row) (string, bool) {
	return row[nameColumn].Text, true
}

func (w *fakeWrite) Send(_ context.Context, rows []record.Row) ([]record.Result, error) {
	target := w.target
	var keys []string
	for _, row := range rows {
		keys = append(keys, row[keyColumn].Text)
	}
	target.mutex.Lock()
	target.batches = append(target.batches, keys)
	requestNumber := len(target.batches)
	target.inFlight++
	target.maxInFlight = max(target.maxInFlight, target.inFlight)
	target.mutex.Unlock()

	time.Sleep(latency)

	target.mutex.Lock()
	defer target.mutex.Unlock()
	target.inFlight--
	if target.beforeSend != nil {
		if err := target.beforeSend(requestNumber, keys); err != nil {
			return nil, err
		}
	}
	results := target.applyRows(rows, w.inserts)
	if target.afterSend != nil {
		if err := target.afterSend(requestNumber, keys); err != nil {
			return nil, err
		}
	}
	return results, nil
}

func (w *fakeWrite) BeginBulkLoad(context.Context) (BulkLoad, error) {
	load := &fakeBulkLoad{write: w, index: len(w.target.loads)}
	w.target.loads = append(w.target.loads, load)
	return load, nil
}

func (*fakeWrite) ApplyResult(*Record, record.Result) error { return nil }

type fakeBulkLoad struct {
	write   *fakeWrite
	index   int
	rows    []record.Row
	results []record.Result
	closed  bool
}

func (l *fakeBulkLoad) Add(row record.Row) (bool, error) {
	capacity := l.write.target.bulkCapacity
	if capacity > 0 && len(l.rows) == capacity {
		return false, nil
	}
	l.rows = append(l.rows, row)
	return true, nil
}

func (l *fakeBulkLoad) Prepare(context.Context) ([]byte, error) {
	return []byte{byte(l.index)}, l.write.target.prepareErr
}

func (l *fakeBulkLoad) Close() error {
	l.closed = true
	return nil
}

// A fakeLookup finds the record's name, or its item, and stores the first matching ID in variable 0.
type fakeLookup struct{ target *fakeTarget }

func (*fakeLookup) Options() LookupOptions {
	return LookupOptions{Step: 100, Object: 1, Spec: "name", BatchSize: 8}
}

func (*fakeLookup) BuildQuery(r *Record) (ledger.Query, error) {
	value := r.Item
	if value.IsNull() {
		value = r.Row[nameColumn]
	}
	return ledger.Query{Values: record.Row{value}, Key: value.Text}, nil
}

func (l *fakeLookup) Find(_ context.Context, keys []record.Row) ([][]record.Row, error) {
	time.Sleep(latency)
	l.target.mutex.Lock()
	defer l.target.mutex.Unlock()
	matches := make([][]record.Row, len(keys))
	for i, key := range keys {
		l.target.lookedUp = append(l.target.lookedUp, key[0].Text)
		for _, id := range l.target.idsByName[key[0].Text] {
			matches[i] = append(matches[i], record.Row{record.TextValue(id)})
		}
	}
	return matches, nil
}

func (*fakeLookup) ApplyMatches(r *Record, matches []record.Row) error {
	if len(matches) > 0 {
		r.Vars[0] = matches[0][0]
	}
	return nil
}
