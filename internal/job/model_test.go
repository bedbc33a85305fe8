package job_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"syncd/internal/config"
	"syncd/internal/dbtest"
	"syncd/internal/fault"
	"syncd/internal/job"
	"syncd/internal/ledger"
)

var (
	firstSeed = flag.Uint64("seed", 0, "the seed of the first random history of each model")
	seedCount = flag.Uint64("seeds", 1, "the number of random histories that each model runs for each job")
	fullModel = flag.Bool("full", false, "run every crash test and history on PostgreSQL too, not a sample")
)

const (
	modelSettings = "\nmax_failed_records: -1\nblock_size: 4\nmax_concurrency: 3\nsteps:"

	lookUpName = `
  - enrich: {from: crm, object: A, match: {Name: name}}`
	copyToB = `
  - accept: "!exists"
    commit: {to: crm, object: B, key: Ext, size: 2, fields: {Ext: id}}`
	forEachItem = `
  - for_each: split("a,b", ",")`
)

var companyNames = []string{"Acme", "Bolt", "ACME", "Cogs", "Dyno", "acme", "Echo", "BOLT"}

// A model is the steps of a job, and the invariant that holds once the job is idle.
type model struct {
	name, steps     string
	expectInvariant func(*simulation)
}

func keyByID(r row) []string   { return []string{r.id} }
func keyByName(r row) []string { return []string{r.name} }
func keyByItem(r row) []string { return []string{r.id + "a", r.id + "b"} }

var models = []model{
	{"upsert", `
  - commit: {to: crm, object: A, key: Ext, size: 3, fields: {Ext: id, Val: val}}`,
		expectLatestValues("Ext", keyByID)},
	{"bulk", `
  - commit: {to: crm, object: A, key: Ext, size: streaming, fields: {Ext: id, Val: val}}`,
		expectLatestValues("Ext", keyByID)},
	{"non-unique key", `
  - commit: {to: crm, object: A, key: Loose, size: 3, fields: {Loose: id, Val: val}}`,
		expectLatestValues("Loose", keyByID)},
	{"shared key", `
  - commit: {to: crm, object: A, key: Ext, size: 3, fields: {Ext: name, Val: val}}`,
		expectLatestValues("Ext", keyByName)},
	{"bulk with shared key", `
  - commit: {to: crm, object: A, key: Ext, size: streaming, fields: {Ext: name, Val: val}}`,
		expectLatestValues("Ext", keyByName)},
	{"for_each upsert", forEachItem + `
    commit: {to: crm, object: A, key: Ext, size: 3, fields: {Ext: id + item, Val: val}}`,
		expectLatestValues("Ext", keyByItem)},
	{"for_each bulk", forEachItem + `
    commit: {to: crm, object: A, key: Ext, size: streaming, fields: {Ext: id + item, Val: val}}`,
		expectLatestValues("Ext", keyByItem)},
	{"for_each with non-unique key", forEachItem + `
    commit: {to: crm, object: A, key: Loose, size: 3, fields: {Loose: id + item, Val: val}}`,
		expectLatestValues("Loose", keyByItem)},
	{"guarded insert", lookUpName + `
  - accept: "!exists"
    commit: {to: crm, object: A, operation: insert, size: 3, fields: {Name: name, Note: id, Val: val}}` + copyToB,
		expectEachNameOnce},
	{"guarded upsert", lookUpName + `
  - accept: "!exists"
    commit: {to: crm, object: A, key: Ext, size: 3, fields: {Ext: id, Name: name, Note: id, Val: val}}` + copyToB,
		expectEachNameOnce},
	{"guarded bulk", lookUpName + `
  - accept: "!exists"
    commit: {to: crm, object: A, key: Ext, size: streaming, fields: {Ext: id, Name: name, Note: id, Val: val}}` +
		copyToB, expectEachNameOnce},
	{"unguarded insert", `
  - commit: {to: crm, object: A, operation: insert, size: 3, fields: {Note: id, Val: val}}`,
		expectEachRowOnce},
}

// A simulation is a fixture whose runs can be crashed.
type simulation struct {
	*fixture
	injector crashInjector
	// wasInterrupted is true for the ID of each row that had no record in A when a run began that then crashed.
	wasInterrupted map[string]bool
}

// A backend is a kind of state store.
type backend struct {
	// newLocation returns the location of an empty state.
	newLocation func(*testing.T) string
	// isSampled is true if the backend is too slow to run every case by default.
	isSampled bool
}

func forEachBackend(t *testing.T, test func(*testing.T, backend)) {
	t.Run("sqlite", func(t *testing.T) {
		t.Parallel()
		test(t, backend{newLocation: (*testing.T).TempDir})
	})
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		url, schemaCount := dbtest.New(t, config.Postgres).URLWithPassword(), 0
		newSchema := func(*testing.T) string {
			schemaCount++
			return fmt.Sprint(url, "?search_path=state", schemaCount)
		}
		test(t, backend{newLocation: newSchema, isSampled: !*fullModel})
	})
}

// selectModels returns all models or, if the backend is sampled, those named in sample.
func (b backend) selectModels(sample ...string) []model {
	return slices.DeleteFunc(slices.Clone(models), func(m model) bool {
		return b.isSampled && !slices.Contains(sample, m.name)
	})
}

// simulate runs test as a parallel subtest, on an empty state.
func (b backend) simulate(t *testing.T, name string, m model, test func(*simulation)) {
	t.Run(name, func(t *testing.T) {
		location := b.newLocation(t)
		t.Parallel()
		withFixtureAt(t, location, modelSettings+m.steps, func(f *fixture) {
			test(&simulation{fixture: f, injector: f.installCrashInjector(), wasInterrupted: map[string]bool{}})
		})
	})
}

// crashAfter runs the job and kills it after writeCount writes. It reports whether the run attempted more.
func (s *simulation) crashAfter(writeCount int) bool {
	insertedIDs := s.target.listValues("A", "Note")
	if !s.runUntilCrash(s.injector, writeCount) {
		return false
	}
	for _, r := range s.table.rows {
		if !slices.Contains(insertedIDs, r.id) {
			s.wasInterrupted[r.id] = true
		}
	}
	return true
}

// TestCrashAtEveryWrite kills each job at each write that its first run makes to its state.
func TestCrashAtEveryWrite(t *testing.T) {
	t.Parallel()
	forEachBackend(t, func(t *testing.T, b backend) {
		for _, m := range b.selectModels("guarded insert") {
			b.simulate(t, m.name, m, func(s *simulation) {
				writeCount := 0
				for s.crashFirstRun(m, writeCount) {
					writeCount++
				}
				if writeCount < 8 {
					s.Fatalf("the run made only %d writes, so the triggers miss some", writeCount)
				}
			})
		}
	})
}

// crashFirstRun starts afresh, calls crashAfter, changes a row and checks the model's invariant.
func (s *simulation) crashFirstRun(m model, writeCount int) (hasCrashed bool) {
	defer func() {
		if s.Failed() {
			s.Logf("the crash was after %d writes", writeCount)
		}
	}()
	s.requireNoError(s.openState().Reset(s.Context()))
	clear(s.target.objects)
	clear(s.wasInterrupted)
	*s.table = fakeTable{}
	for id, name := range companyNames[:5] {
		s.table.put(row{id: fmt.Sprint(id), name: name, val: "first"})
	}
	hasCrashed = s.crashAfter(writeCount)
	s.table.put(row{id: "0", name: companyNames[0], val: "second"})
	s.runUntilIdle()
	m.expectInvariant(s)
	return hasCrashed
}

// TestModel runs random histories of changes, crashes, delays and faults.
func TestModel(t *testing.T) {
	t.Parallel()
	forEachBackend(t, func(t *testing.T, b backend) {
		count := *seedCount
		if b.isSampled {
			count = 1
		}
		for _, m := range b.selectModels("shared key", "for_each bulk", "guarded upsert", "unguarded insert") {
			for seed := *firstSeed; seed < *firstSeed+count; seed++ {
				b.simulate(t, fmt.Sprintf("%s/seed=%d", m.name, seed), m, func(s *simulation) {
					s.Logf("to repeat: -seed %d -seeds 1", seed)
					s.injectRandomFaults(rand.New(rand.NewPCG(seed, 2)))
					s.runRandomHistory(rand.New(rand.NewPCG(seed, 1)))
					s.runUntilIdle()
					m.expectInvariant(s)
				})
			}
		}
	})
}

// injectRandomFaults gives each kind of fault to one in twelve requests or rows.
func (s *simulation) injectRandomFaults(random *rand.Rand) {
	s.target.nextLatency = func() time.Duration { return time.Duration(random.Int64N(int64(time.Second))) }
	s.target.onWrite = func([]fields) (writeFault, error) {
		injected := writeFault(random.IntN(12))
		if injected > requestDelayed {
			return noFault, nil
		}
		return injected, nil
	}
	s.target.onRow = func(fields) error {
		switch random.IntN(12) {
		case 0:
			return fault.New(fault.LockConflict, "LOCKED", "a row is locked")
		case 1:
			return fault.New(fault.Reject, "REFUSED", "a rule refused it")
		}
		return nil
	}
}

func (s *simulation) runRandomHistory(random *rand.Rand) {
	delays := []time.Duration{0, 0, time.Minute, 6 * time.Minute, time.Hour}
	nameByID := map[string]string{}
	for round := range 15 {
		for change := range 1 + random.IntN(6) {
			id := fmt.Sprint(random.IntN(4 + 2*round))
			if nameByID[id] == "" {
				nameByID[id] = fmt.Sprint(companyNames[random.IntN(len(companyNames))], round/3)
			}
			s.table.put(row{id: id, name: nameByID[id], val: fmt.Sprint(round, ".", change)})
		}
		s.crashAfter(random.IntN(40))
		time.Sleep(delays[random.IntN(len(delays))])
	}
	if len(nameByID) < 5 {
		s.Fatalf("the history has only %d rows, too few to test anything", len(nameByID))
	}
}

// expectLatestValues returns the invariant that each key has one record, with the value of the row that changed last.
func expectLatestValues(keyField string, listKeys func(row) []string) func(*simulation) {
	return func(s *simulation) {
		expected, actual := map[string]string{}, map[string]string{}
		for _, r := range s.table.rows {
			for _, key := range listKeys(r) {
				expected[strings.ToLower(key)] = r.val
			}
		}
		for _, r := range s.target.objects["A"] {
			actual[strings.ToLower(r[keyField])] = r["Val"]
		}
		s.expectEqual("values", actual, expected)
		s.expectEqual("record count", len(s.target.objects["A"]), len(expected))
		s.expectEqual("rejects", s.readRejectCodes(), map[string]string{})
	}
}

// expectEachNameOnce also requires that exactly the rows that created a record in A have one in B.
func expectEachNameOnce(s *simulation) {
	expected, actual := map[string]int{}, map[string]int{}
	for _, r := range s.table.rows {
		expected[strings.ToLower(r.name)] = 1
	}
	for _, name := range s.target.listValues("A", "Name") {
		actual[strings.ToLower(name)]++
	}
	s.expectEqual("record count by name", actual, expected)
	s.expectValues("B", "Ext", s.target.listValues("A", "Note")...)
	s.expectValuesFromRows()
	s.expectEqual("rejects", s.readRejectCodes(), map[string]string{})
}

// expectEachRowOnce requires a cause for each insert in doubt, and resolves it as
// an operator would. Then every row must have exactly one record.
func expectEachRowOnce(s *simulation) {
	st := s.openState()
	insertedIDs := s.target.listValues("A", "Note")
	for id, code := range s.readRejectCodes() {
		s.expectEqual("code of reject "+id, code, ledger.CodeInDoubt)
		wasUnconfirmed := slices.ContainsFunc(s.target.unconfirmedRows, func(r fields) bool { return r["Note"] == id })
		if !wasUnconfirmed && !s.wasInterrupted[id] {
			s.Fatalf("row %s is in doubt without a crash or a missing response", id)
		}
		resolve := job.RetryRejects
		if slices.Contains(insertedIDs, id) {
			resolve = job.DropRejects
		}
		keys, err := st.ParseKeys(s.Context(), id)
		s.requireNoError(err)
		_, err = resolve(s.Context(), st, job.RejectSelector{Keys: keys})
		s.requireNoError(err)
	}
	s.runJob()

	var ids []string
	for _, r := range s.table.rows {
		ids = append(ids, r.id)
	}
	slices.Sort(ids)
	s.expectValues("A", "Note", ids...)
	s.expectValuesFromRows()
	s.expectEqual("rejects", s.readRejectCodes(), map[string]string{})
}

// expectValuesFromRows requires the Val of each record in A to be one that the row named by its Note has had.
func (s *simulation) expectValuesFromRows() {
	for _, r := range s.target.objects["A"] {
		pastValues := s.table.pastValues[r["Note"]]
		if !slices.Contains(pastValues, r["Val"]) {
			s.Fatalf("the record of row %s has Val %q; the row has had %q", r["Note"], r["Val"], pastValues)
		}
	}
}
