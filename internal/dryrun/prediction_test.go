package dryrun_test

import (
	"bytes"
	"database/sql"
	"encoding/csv"
	"encoding/json/v2"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"testing"

	"syncd/internal/config"
	"syncd/internal/connector"
	"syncd/internal/dryrun"
	"syncd/internal/job"
	"syncd/internal/state"
)

const schema = `
	CREATE TABLE source (id INTEGER PRIMARY KEY, name TEXT, note TEXT, origin TEXT);
	CREATE TABLE accounts (id INTEGER PRIMARY KEY, code TEXT UNIQUE, name TEXT NOT NULL, note TEXT, origin TEXT);
	CREATE TABLE labels (id INTEGER PRIMARY KEY, code TEXT UNIQUE, account_name TEXT)`

// The job labels looks up the records that the job accounts writes.
const configTemplate = `
connections:
  erp: {url: "sqlite:%[1]s"}
  crm: {url: "sqlite:%[1]s"}
jobs:
  accounts:
    poll: {from: erp, table: source}
    max_failed_records: 1000
    steps:
      - accept: origin != "internal"
        commit:
          to: crm
          object: accounts
          operation: upsert
          key: code
          fields:
            code: string(id)
            name: name
            note: {value: note, write: if_empty}
            origin: {value: origin, write: on_create}
    on_delete:
      delay: 0s
      max: 1000
      steps:
        - commit: {to: crm, object: accounts, operation: delete, key: code, fields: {code: string(id)}}
  labels:
    poll: {from: erp, table: source}
    max_failed_records: 1000
    steps:
      - enrich:
          from: crm
          object: accounts
          match: {code: string(id)}
          expect: one
          set: {account_name: "found[0].name"}
      - accept: note != null
        commit:
          to: crm
          object: labels
          operation: upsert
          key: code
          fields: {code: string(id), account_name: account_name}
`

// A snapshot holds the columns of each target record, other than its id, by table and code.
type snapshot map[[2]string]map[string]any

// outcomeCounts are the counts of a report that a dry run predicts.
type outcomeCounts struct{ Created, Updated, Deleted, Filtered, Failed int }

func countOutcomes(report *job.Report) outcomeCounts {
	return outcomeCounts{report.Created, report.Updated, report.Deleted, report.Filtered, report.Failed}
}

type fixture struct {
	*testing.T
	db     *sql.DB
	runner *job.Runner
}

func newFixture(t *testing.T) *fixture {
	f, directory := &fixture{T: t}, t.TempDir()
	path := filepath.Join(directory, "data.db")
	db, err := sql.Open("sqlite", "file:"+path+"?_pragma=journal_mode(WAL)&_pragma=synchronous(OFF)")
	f.requireNoError(err)
	t.Cleanup(func() { db.Close() })
	f.db = db
	f.exec(schema)
	configText := fmt.Sprintf(configTemplate, path)
	cfg, err := config.Parse(filepath.Join(directory, "syncd.yaml"), configText, config.Options{})
	f.requireNoError(err)
	store, err := state.Open(t.Context(), filepath.Join(directory, "state"))
	f.requireNoError(err)
	t.Cleanup(func() { store.Close() })
	log := slog.New(slog.DiscardHandler)
	pool := connector.NewPool(store, log)
	t.Cleanup(func() { pool.Close() })
	f.runner = &job.Runner{Config: cfg, Store: store, Connections: pool, Log: log}
	return f
}

func (f *fixture) requireNoError(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) exec(statement string, arguments ...any) {
	f.Helper()
	_, err := f.db.Exec(statement, arguments...)
	f.requireNoError(err)
}

// mutateData changes source rows, and edits and deletes target records as a user would.
func (f *fixture) mutateData(random *rand.Rand) {
	choose := func(values ...any) any { return values[random.IntN(len(values))] }
	for range 30 {
		id := random.IntN(25)
		switch random.IntN(8) {
		case 0:
			f.exec(`DELETE FROM source WHERE id = ?`, id)
		case 1:
			f.exec(`DELETE FROM accounts WHERE code = ?`, fmt.Sprint(id))
		case 2:
			f.exec(`UPDATE accounts SET note = ? WHERE code = ?`, choose(nil, " ", "edited"), fmt.Sprint(id))
		default:
			f.exec(`INSERT OR REPLACE INTO source VALUES (?, ?, ?, ?)`, id, choose(nil, "", "Acme", "Globex", "Initech"),
				choose(nil, "a", "b"), choose("web", "fair", "internal"))
		}
	}
}

func (f *fixture) readSnapshot() snapshot {
	rows, err := f.db.Query(`
		SELECT 'accounts', code, json_object('code', code, 'name', name, 'note', note, 'origin', origin) FROM accounts
		UNION ALL SELECT 'labels', code, json_object('code', code, 'account_name', account_name) FROM labels`)
	f.requireNoError(err)
	defer rows.Close()
	records := snapshot{}
	for rows.Next() {
		var table, code, columns string
		f.requireNoError(rows.Scan(&table, &code, &columns))
		records[[2]string{table, code}] = f.parseObject(columns)
	}
	f.requireNoError(rows.Err())
	return records
}

func (f *fixture) parseObject(text string) map[string]any {
	var object map[string]any
	f.requireNoError(json.Unmarshal([]byte(text), &object))
	return object
}

// runJobs runs each of specs with a sweep, and returns their counts.
func (f *fixture) runJobs(runner *job.Runner, specs []*config.Job, onReport func(*job.Report)) []outcomeCounts {
	var counts []outcomeCounts
	for _, spec := range specs {
		report := runner.Run(f.Context(), spec, job.Options{Sweep: true})
		f.requireNoError(report.Err)
		onReport(report)
		counts = append(counts, countOutcomes(report))
	}
	return counts
}

// executeDryRun returns the predicted counts, and the lines of the CSV report.
func (f *fixture) executeDryRun() ([]outcomeCounts, [][]string) {
	var output bytes.Buffer
	live := f.runner
	session, err := dryrun.Open(f.Context(), dryrun.Options{
		Config: live.Config, Jobs: live.Config.Jobs, Store: live.Store, Connections: live.Connections, Log: live.Log,
		CSV: &output,
	})
	f.requireNoError(err)
	defer session.Close()
	counts := f.runJobs(session.Runner, session.Jobs, func(report *job.Report) {
		_, err := session.Finish(f.Context(), report)
		f.requireNoError(err)
	})
	lines, err := csv.NewReader(&output).ReadAll()
	f.requireNoError(err)
	return counts, lines[1:]
}

// applyCSVReport applies the writes in the lines of a CSV report to records.
func (f *fixture) applyCSVReport(records snapshot, lines [][]string) {
	for _, line := range lines {
		key, action, object, fields := line[1], dryrun.Action(line[2]), line[4], line[6]
		recordKey := [2]string{object, key}
		_, exists := records[recordKey]
		if action == dryrun.Create && exists || action == dryrun.Update && !exists {
			f.Fatalf("the report has %q, but whether the record exists is %t", line, exists)
		}
		switch action {
		case dryrun.Create:
			records[recordKey] = f.parseObject(fields)
		case dryrun.Update:
			maps.Copy(records[recordKey], f.parseObject(fields))
		case dryrun.Delete:
			delete(records, recordKey)
		}
	}
}

func TestDryRunPredictsRealRun(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			f, random := newFixture(t), rand.New(rand.NewPCG(seed, 0))
			actionCounts := map[dryrun.Action]int{}
			for round := range 5 {
				f.mutateData(random)
				expectedRecords := f.readSnapshot()
				predictedCounts, lines := f.executeDryRun()
				if !reflect.DeepEqual(f.readSnapshot(), expectedRecords) {
					t.Fatalf("round %d: the dry run changed the target", round)
				}
				f.applyCSVReport(expectedRecords, lines)

				actualCounts := f.runJobs(f.runner, f.runner.Config.Jobs, func(*job.Report) {})
				if !reflect.DeepEqual(actualCounts, predictedCounts) {
					t.Fatalf("round %d: the real run counted %+v, the dry run %+v",
						round, actualCounts, predictedCounts)
				}
				actualRecords := f.readSnapshot()
				if !reflect.DeepEqual(actualRecords, expectedRecords) {
					t.Fatalf("round %d: the target has\n%v\nand the dry run predicted\n%v",
						round, actualRecords, expectedRecords)
				}
				for _, line := range lines {
					actionCounts[dryrun.Action(line[2])]++
				}
			}
			expectedActions := []dryrun.Action{dryrun.Create, dryrun.Update, dryrun.Delete, dryrun.Filter, dryrun.Reject}
			for _, action := range expectedActions {
				if actionCounts[action] == 0 {
					t.Errorf("no round had the action %s", action)
				}
			}
		})
	}
}
