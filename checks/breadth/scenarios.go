//go:build linux

package main

import (
	"fmt"

	"syncd/internal/config"
)

// A scenario is one job, named customers, and the operations that are run on it in order.
type scenario struct {
	// source is the engine of the connection "legacy"; other, if set, that of the connection "other".
	source, other config.ConnectionType
	// jobSteps are the job's steps, as YAML.
	jobSteps   string
	operations []operation
}

// An operation is a measured command or HTTP request: one row of the result table.
type operation struct {
	name string
	// args are syncd's arguments, in which the fixture's variables are expanded.
	// If path is set, the daemon is started and the request GET path is timed instead.
	args, path string
	// setUp runs before the measurement.
	setUp func(*fixture) error
	// isPrerequisite is true if later operations depend on this one.
	isPrerequisite bool

	// The expected exit code, a regexp that the output must match, and its line count unless 0.
	exitCode      int
	outputPattern string
	lineCount     int
}

var engines = []struct {
	name   string
	engine config.ConnectionType
}{{"MariaDB", config.MySQL}, {"PostgreSQL", config.Postgres}, {"SQLite", config.SQLite}}

func listScenarios(rowCount int) []scenario {
	buildOperations := func(name string, filtered, created int) []operation {
		outputPattern := fmt.Sprintf(`"read":%d,.*"successful":%[1]d,"filtered":%d,"failed":0,.*"created":%d,`,
			rowCount, filtered, created)
		return []operation{{name: name, args: "--once --json", outputPattern: outputPattern}}
	}
	all := []scenario{newCommandScenario(rowCount), {
		source: config.MySQL, operations: buildOperations("HubSpot as target", 0, rowCount),
		jobSteps: `{commit: {to: hubspot, object: companies, key: legacy_id, fields: {legacy_id: code, name: name,
			city: city, description: notes, numberofemployees: employees, annualrevenue: revenue}}}`,
	}}
	for _, e := range engines {
		all = append(all, scenario{
			source: e.engine, operations: buildOperations(e.name+" as source, every row filtered", rowCount, 0),
			jobSteps: `{accept: "employees == -1", commit: ` + salesforceCommit + `}`,
		}, scenario{
			source: config.MySQL, other: e.engine,
			operations: buildOperations(e.name+" for a lookup of each row", rowCount, 0),
			jobSteps: `{enrich: {from: other, object: customers, match: {code: parent}, expect: one}},
				{accept: "!exists", commit: ` + salesforceCommit + `}`,
		}, scenario{
			source: config.MySQL, other: e.engine, operations: buildOperations(e.name+" as target", 0, rowCount),
			jobSteps: `{commit: {to: other, object: copies, operation: upsert, key: code, fields: {code: code,
				parent: parent, name: name, email: email, city: city, notes: notes, employees: employees,
				revenue: revenue, updated_at: updated_at}}}`,
		})
	}
	return all
}

const salesforceCommit = `{to: salesforce, object: Account, key: Legacy_Id__c, fields: {Legacy_Id__c: code, Name: name,
	Email__c: email, BillingCity: city, Description: notes, NumberOfEmployees: employees, AnnualRevenue: revenue}}`

// newCommandScenario runs every command and HTTP endpoint on a job from MariaDB to Salesforce.
func newCommandScenario(rowCount int) scenario {
	rejectCount := rowCount / rowsPerReject
	validCount, editCount := rowCount-rejectCount, rowCount/rowsPerEdit
	loadedPattern := fmt.Sprintf(`"read":%d,.*"failed":%d,.*"created":%d,`, rowCount, rejectCount, validCount)
	rejectsPattern := fmt.Sprintf(`"rejects":%d,`, rejectCount)
	// Of 500 or more rejects with one cause, only a probe of 200 is retried while the cause lasts.
	retriedCount := rejectCount
	if rejectCount >= 500 {
		retriedCount = 200
	}
	return scenario{source: config.MySQL, jobSteps: `{commit: ` + salesforceCommit + `}`, operations: []operation{
		{name: "`demo`", args: "demo", outputPattern: `\d+ created`},
		{name: "`schema`", args: "schema", outputPattern: `"max_failed_records"`},
		{
			name: "`init`", args: "init --print --from $SOURCE --table customers --to $ORG --object Account",
			outputPattern: "watermark: updated_at",
		},
		{name: "`check`", args: "check --json", outputPattern: `"errors":0,"down":0`},
		{name: "`--once --dry-run`", args: "--once --dry-run --json", exitCode: 3, outputPattern: loadedPattern},
		{name: "`--once --dry-run --csv`", args: "--once --dry-run --csv", exitCode: 3, lineCount: 1 + rowCount},
		{
			name: "`--once`, to Salesforce", args: "--once --json", isPrerequisite: true, exitCode: 3,
			outputPattern: loadedPattern,
		},
		{
			name: "`--once` again, which retries the rejects", args: "--once --json", exitCode: 3,
			outputPattern: fmt.Sprintf(`"loaded":0,"retried":%d,`, retriedCount),
		},
		{
			name: "`status`", args: "status --json", setUp: (*fixture).addHistory, isPrerequisite: true,
			outputPattern: rejectsPattern,
		},
		{name: "`trace`", args: "trace customers --json " + generateKey(0), outputPattern: `"state":"agrees"`},
		{name: "`pause`", args: "pause customers", isPrerequisite: true, outputPattern: "paused"},
		{name: "`GET /`", path: "/", outputPattern: "rejects waiting"},
		{name: "`GET /rejects`", path: "/rejects", outputPattern: "INVALID_EMAIL"},
		{name: "`GET /api/jobs`", path: "/api/jobs", outputPattern: rejectsPattern},
		{
			name: "`GET /api/jobs/NAME/runs`", path: "/api/jobs/customers/runs",
			outputPattern: `"status":"failed_records"`,
		},
		{
			name: "`GET /api/jobs/NAME/runs/ID`", path: "/api/jobs/customers/runs/" + oldestRunID,
			outputPattern: `"status":"failed_records"`,
		},
		{
			name: "`GET /api/jobs/NAME/rejects`", path: "/api/jobs/customers/rejects",
			outputPattern: fmt.Sprintf(`"count":%d,`, rejectCount),
		},
		{
			name: "`GET /metrics`", path: "/metrics",
			outputPattern: fmt.Sprintf(`syncd_rejects{sync_job="customers"} %g\n`, float64(rejectCount)),
		},
		{name: "`resume`", args: "resume customers", isPrerequisite: true, outputPattern: "customers"},
		{
			name: "`verify`", args: "verify customers --json",
			outputPattern: fmt.Sprintf(`"rows":%d,"agree":%d,`, rowCount, validCount),
		},
		{
			name: "`verify --repair`", args: "verify customers --repair --strict --json",
			setUp:         (*fixture).renameRecords,
			outputPattern: fmt.Sprintf(`"differ":%d,"mended":%[1]d,`, editCount),
		},
		{name: "`rejects list`", args: "rejects list", lineCount: 2 * rejectCount},
		{name: "`rejects list --csv`", args: "rejects list --csv", lineCount: 1 + rejectCount},
		{name: "`state copy`, to a directory", args: "state copy $DIR/backup", outputPattern: "copied"},
		{
			name: "`state copy`, to PostgreSQL", args: "state copy $STATE", setUp: (*fixture).createPostgresState,
			outputPattern: "copied",
		},
		{name: "`rejects retry`", args: "rejects retry --json", outputPattern: fmt.Sprintf(`"due":%d\b`, rejectCount)},
		{
			name: "`rejects drop`", args: "rejects drop --json",
			outputPattern: fmt.Sprintf(`"dropped":%d\b`, rejectCount),
		},
		{
			name: "`resend --since`", args: "resend customers --json --since 2024-01-01",
			outputPattern: fmt.Sprintf(`"resend":%d\b`, rowCount),
		},
		{
			name: "`resend --all`", args: "resend customers --json --all",
			outputPattern: fmt.Sprintf(`"resend":%d\b`, rowCount),
		},
		{name: "`reset`", args: "reset customers --yes", outputPattern: "customers"},
	}}
}
