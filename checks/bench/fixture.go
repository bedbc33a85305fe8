//go:build linux

package main

import (
	"context"
	"database/sql"
	"encoding/json/v2"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"

	_ "modernc.org/sqlite" // for measureState

	"syncd/checks/internal/measure"
	"syncd/internal/dbtest"
	"syncd/internal/targets/salesforce/mock"
)

// A fixture is the environment of one run: the table, a new org and an empty state.
type fixture struct {
	trial
	bench     *bench
	directory string
	db        *dbtest.Database
	// proxy, if not nil, is between syncd and db. A change of the address would start a sweep, so all runs use it.
	proxy *dbtest.Proxy
	org   servedOrg
	// secondOrg is the zero value unless the workload hasSecondTarget or hasOtherJob.
	secondOrg servedOrg
}

// A servedOrg is a mock org with its HTTP server.
type servedOrg struct {
	*mock.Org
	server *httptest.Server
}

func (o servedOrg) close() {
	if o.Org != nil {
		o.Close()
		o.server.Close()
	}
}

// newFixture performs all setup that precedes the measured run. db holds the populated table.
func (b *bench) newFixture(ctx context.Context, t trial, db *dbtest.Database, proxy *dbtest.Proxy) (*fixture, error) {
	f := &fixture{trial: t, bench: b, db: db, proxy: proxy}
	if err := f.prepare(ctx); err != nil {
		f.close()
		return nil, err
	}
	// Collect the previous run's org before the measurement starts.
	runtime.GC()
	return f, nil
}

func (f *fixture) startOrg(ctx context.Context) (o servedOrg, err error) {
	options := f.table.buildOrgOptions()
	options.Latency = f.latency
	if f.isHalfSeeded {
		options.Objects[0].Records, err = readSeedRecords(ctx, f.db)
		if err != nil {
			return o, err
		}
	}
	o.Org, err = mock.New(options)
	if err == nil {
		o.server = httptest.NewServer(o.Org)
	}
	return o, err
}

// prepare starts the orgs, writes the config file and, if the workload isPreloaded, runs the initial load.
func (f *fixture) prepare(ctx context.Context) (err error) {
	f.directory, err = os.MkdirTemp(f.bench.directory, "run-")
	if err != nil {
		return err
	}
	f.org, err = f.startOrg(ctx)
	if err != nil {
		return err
	}
	if f.hasSecondTarget || f.hasOtherJob {
		f.secondOrg, err = f.startOrg(ctx)
		if err != nil {
			return err
		}
	}
	var stateKey string
	if f.usesPostgresState {
		state, err := f.bench.createPostgresState()
		if err != nil {
			return err
		}
		stateKey = fmt.Sprintf("state: %q\n", state)
	}
	if err := f.writeConfig(stateKey); err != nil {
		return err
	}
	if !f.isPreloaded {
		return nil
	}
	f.org.SetLatency(mock.Latency{})
	if _, _, err := f.runProgram(ctx, f.buildOnceCommand(), 0); err != nil {
		return fmt.Errorf("initial load: %w", err)
	}
	if f.isIdle {
		if err := f.advanceWatermark(ctx); err != nil {
			return err
		}
	}
	if f.discardsState {
		if err := os.RemoveAll(f.statePath()); err != nil {
			return err
		}
	}
	f.org.SetLatency(f.latency)
	f.org.ResetStats()
	if f.changeSQL != "" {
		_, err = f.db.ExecContext(ctx, f.changeSQL)
	}
	return err
}

// writeConfig replaces the config file. topLevelKeys is YAML that is appended to it.
func (f *fixture) writeConfig(topLevelKeys string) error {
	databaseURL := f.db.URL
	if f.proxy != nil {
		databaseURL = f.proxy.URL
	}
	orgURLs := []string{f.org.server.URL}
	if f.secondOrg.Org != nil {
		orgURLs = append(orgURLs, f.secondOrg.server.URL)
	}
	return os.WriteFile(f.configPath(), []byte(f.renderConfig(databaseURL, orgURLs)+topLevelKeys), 0o600)
}

// verifyOrgs calls verifyDelivery for each org.
func (f *fixture) verifyOrgs(ctx context.Context) error {
	err := verifyDelivery(ctx, f.db, sourceTable, f.org.Org, f.workload)
	switch {
	case err == nil && f.hasSecondTarget:
		err = verifyDelivery(ctx, f.db, sourceTable, f.secondOrg.Org, f.workload)
	case err == nil && f.hasOtherJob:
		err = verifyDelivery(ctx, f.db, otherTable, f.secondOrg.Org, f.workload)
	}
	if err != nil {
		return fmt.Errorf("verify delivery: %w", err)
	}
	return nil
}

func (f *fixture) close() {
	f.org.close()
	f.secondOrg.close()
	os.RemoveAll(f.directory)
}

func (f *fixture) configPath() string { return filepath.Join(f.directory, "syncd.yaml") }
func (f *fixture) statePath() string  { return filepath.Join(f.directory, "syncd-state") }

// buildOnceCommand returns the command line for a single run of the trial's program.
func (f *fixture) buildOnceCommand() []string {
	if f.isScript() {
		return []string{"node", f.bench.scriptPath, f.scriptMethod}
	}
	return []string{f.bench.syncdPath, "--config", f.configPath(), "--once", "--json"}
}

func (f *fixture) buildDaemonCommand() []string {
	return []string{f.bench.syncdPath, "--config", f.configPath()}
}

// buildMeasuredCommand returns the command line of the measured run.
func (f *fixture) buildMeasuredCommand() []string {
	switch {
	case f.isIdle:
		return f.buildDaemonCommand()
	case f.isSweep:
		return append(f.buildOnceCommand(), "--sweep")
	}
	return f.buildOnceCommand()
}

// runProgram returns the usage and standard output of command, and an error unless it exits with exitCode.
func (f *fixture) runProgram(ctx context.Context, command []string, exitCode int) (measure.Usage, []byte, error) {
	env := []string{"DB_URL=" + f.db.URL, "DB_PASSWORD=" + dbtest.Password, "ORG_URL=" + f.org.server.URL}
	process, err := measure.Start(ctx, env, command)
	if err != nil {
		return measure.Usage{}, nil, err
	}
	usage, err := process.WaitForExitCode(exitCode)
	return usage, process.Stdout.Bytes(), err
}

func (f *fixture) measureRun(ctx context.Context) (sample, error) {
	usage, stdout, err := f.runProgram(ctx, f.buildMeasuredCommand(), 0)
	stats := f.org.Stats()
	s := sample{
		Usage: usage, rowCount: f.bench.rowCount(f.table),
		callCount: stats.APICalls, readCallCount: stats.Calls[mock.KindQuery], writtenCount: stats.Written,
	}
	if err != nil || f.isScript() {
		return s, err
	}
	// verifyDelivery passes on a preloaded org even if a sweep read nothing, so check the reported count.
	report, err := parseReport(stdout)
	if err != nil {
		return s, err
	}
	if report.Read < s.rowCount {
		return s, fmt.Errorf("syncd read %d of %d rows", report.Read, s.rowCount)
	}
	if f.measuresState {
		s.stateBytes, err = f.measureState(ctx)
	}
	return s, err
}

// measureState drops the change log from the SQLite state, compacts it, and returns its size in bytes.
func (f *fixture) measureState(ctx context.Context) (size int64, err error) {
	db, err := sql.Open("sqlite", "file:"+filepath.Join(f.statePath(), "state.db")+"?mode=rw")
	if err != nil {
		return 0, err
	}
	defer db.Close()
	if _, err := db.ExecContext(ctx, "DROP TABLE IF EXISTS changes; VACUUM"); err != nil {
		return 0, fmt.Errorf("compact the state: %w", err)
	}
	err = db.QueryRowContext(ctx, "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").Scan(&size)
	return size, err
}

// A runReport is the output of syncd --once --json.
type runReport struct {
	Read    int `json:"read"`
	Queued  int `json:"queued"`
	Rejects int `json:"rejects"`
}

func parseReport(stdout []byte) (report runReport, err error) {
	if err := json.Unmarshal(stdout, &report); err != nil {
		return report, fmt.Errorf("read syncd's report: %w", err)
	}
	return report, nil
}
