package commit_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"syncd/internal/batch"
	"syncd/internal/commit"
	"syncd/internal/compile"
	"syncd/internal/config"
	"syncd/internal/ledger"
	"syncd/internal/notation"
	"syncd/internal/record"
	"syncd/internal/targets"
	"syncd/internal/targets/targettest"
)

var (
	null   = record.Value{}
	absent = record.Value{Kind: record.Absent}
	text   = record.TextValue

	sourceColumns = record.Schema{{Name: "id"}, {Name: "name"}, {Name: "created", Kind: record.Date}}
)

// A fixture compiles commits to the object Account of a stub target. Its source is
// push, whose records may omit fields.
type fixture struct {
	*testing.T
	target   *targettest.Stub
	compiler *compile.Compiler
}

func newFixture(t *testing.T) *fixture {
	writable := func(f targets.Field) *targets.Field {
		f.Createable, f.Updateable = true, true
		return &f
	}
	return &fixture{T: t, target: &targettest.Stub{
		Fields: []*targets.Field{
			{Name: "Id", Type: targets.Text, Unique: true},
			writable(targets.Field{Name: "Code", Type: targets.Text, Unique: true, NormalizeForCompare: strings.ToLower}),
			writable(targets.Field{Name: "Name", Type: targets.Text, Length: 5}),
			writable(targets.Field{Name: "Note", Type: targets.Text}),
			writable(targets.Field{Name: "Amount", Type: targets.Number, NativeType: "number"}),
			writable(targets.Field{Name: "Parent.Code", Type: targets.Text, Parent: "Account", LocksParent: true}),
			writable(targets.Field{Name: "OwnerId", Type: targets.Text, Parent: "Owner"}),
			{Name: "Origin", Type: targets.Text, Createable: true},
		},
		WriterProperties: targets.WriterProperties{BatchSize: 200, CallsPerBatch: 1},
	}}
}

// compileSteps takes the YAML members of each commit, other than to and object.
func (f *fixture) compileSteps(commits ...string) []*commit.Compiled {
	f.Helper()
	source := `
http: {listen: "127.0.0.1:8080"}
connections:
  crm: {type: salesforce, url: "https://example.my.salesforce.com", client_id: id, client_secret: secret}
jobs:
  accounts:
    push: {key: id}
    steps:
`
	for _, members := range commits {
		source += fmt.Sprintf("      - commit: {to: crm, object: Account, %s}\n", members)
	}
	cfg, err := config.Parse("syncd.yaml", source, config.Options{})
	f.requireNoError(err)
	f.compiler = compile.New(cfg.Jobs[0], compile.Source{
		Columns: sourceColumns, Key: []string{"id"}, Notation: &notation.Notation{}, MayOmit: true,
	}, ledger.Registry{})
	var steps []*commit.Compiled
	for _, spec := range cfg.Jobs[0].Steps {
		f.compiler.BeginStep(spec)
		steps = append(steps, commit.Compile(f.compiler, spec.Commit, commit.Options{}))
	}
	return steps
}

func (f *fixture) buildWrites(workload commit.Workload, commits ...string) []*commit.Write {
	f.Helper()
	var steps []*commit.Step
	for _, compiled := range f.compileSteps(commits...) {
		step, _, err := compiled.Resolve(f.Context(), f.target)
		f.requireNoError(err)
		f.requireNoError(f.compiler.Problems.Err())
		steps = append(steps, step)
	}
	return commit.NewWrites(steps, workload)
}

func (f *fixture) buildWrite(members string) *commit.Write {
	f.Helper()
	return f.buildWrites(commit.Workload{}, members)[0]
}

// newRecord returns a record with the values of the columns id and name.
func (f *fixture) newRecord(id, name record.Value) *batch.Record {
	variableCount := f.compiler.Scope.VariableCount()
	return &batch.Record{
		Row:          record.Row{id, name},
		Vars:         make(record.Row, variableCount),
		VarOmissions: make([]record.Omission, variableCount),
	}
}

func (f *fixture) requireNoError(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// stubBulkWriter supports the rows whose first value is not "unsupported".
type stubBulkWriter struct{ targets.BulkLoad }

func (stubBulkWriter) SupportsRow(row record.Row) bool { return row[0].Text != "unsupported" }
func (stubBulkWriter) EstimateCalls(rowCount int) int  { return rowCount / 1000 }

func (w stubBulkWriter) BeginLoad(context.Context, string) (targets.BulkLoad, error) { return w, nil }

func (stubBulkWriter) Prepare(context.Context) (targets.CommitToken, error) {
	return targets.CommitToken("job 1"), nil
}
