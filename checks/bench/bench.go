//go:build linux

package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"syncd/internal/config"
	"syncd/internal/dbtest"
)

// A bench holds what all cases share: the programs and the database servers.
type bench struct {
	options
	directory, scriptPath string
	// server holds the tables of the cases, and scenarioServer those of the scenarios.
	server, scenarioServer *dbtest.Server
	// databases holds the tables of the cases, by identifyTable.
	databases map[string]*dbtest.Database
	// cpu is held by the one scenario that is in a CPU-bound phase.
	cpu sync.Mutex
	// stateServer is nil until the first createPostgresState.
	stateServer *dbtest.Server
}

func newBench(ctx context.Context, o options, cases []benchCase) (_ *bench, err error) {
	root, err := runCommand(ctx, "", "go", "list", "-m", "-f", "{{.Dir}}")
	if err != nil {
		return nil, err
	}
	directory, err := os.MkdirTemp("", "syncd-bench-")
	if err != nil {
		return nil, err
	}
	b := &bench{
		options: o, directory: directory, databases: map[string]*dbtest.Database{},
		scriptPath: filepath.Join(root, "checks/bench/baseline/sync.js"),
	}
	defer func() {
		if err != nil {
			b.close()
		}
	}()
	if b.syncdPath == "" {
		log.Print("building")
		b.syncdPath = filepath.Join(directory, "syncd")
		build := []string{"env", "CGO_ENABLED=0", "go", "build", "-o", b.syncdPath, "./cmd/syncd"}
		if _, err := runCommand(ctx, root, build...); err != nil {
			return nil, err
		}
	}
	if !o.isSyncdOnly && !o.keep && slices.ContainsFunc(cases, benchCase.hasScript) {
		install := []string{"npm", "install", "--no-audit", "--no-fund", "--ignore-scripts"}
		if _, err := runCommand(ctx, filepath.Dir(b.scriptPath), install...); err != nil {
			return nil, err
		}
	}
	// The buffer pool holds every table, so that no trial warms the cache for the next.
	flags := []string{"--innodb-buffer-pool-size=6G", "--innodb-log-file-size=512M"}
	b.server, err = dbtest.Start(config.MySQL, dbtest.Options{Flags: flags})
	if err != nil {
		return nil, err
	}
	// mysql.slow_log then has every statement, with its duration.
	flags = append(flags, "--slow-query-log", "--long-query-time=0", "--log-output=TABLE")
	b.scenarioServer, err = dbtest.Start(config.MySQL, dbtest.Options{Flags: flags})
	if err != nil {
		return nil, err
	}
	return b, b.createTables(ctx, cases)
}

// runCommand runs command in directory and returns its trimmed standard output.
func runCommand(ctx context.Context, directory string, command ...string) (string, error) {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Dir, cmd.Stderr = directory, os.Stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w", strings.Join(command, " "), err)
	}
	return strings.TrimSpace(string(output)), nil
}

func (b *bench) close() {
	for _, db := range b.databases {
		db.Close()
	}
	for _, server := range []*dbtest.Server{b.server, b.scenarioServer, b.stateServer} {
		if server != nil {
			server.Stop()
		}
	}
	os.RemoveAll(b.directory)
}

func (b *bench) rowCount(t *table) int { return max(1, t.rowCount/b.shrinkFactor) }

// identifyTable returns equal strings for workloads that can share a table.
func (b *bench) identifyTable(w workload) string {
	return strings.Join(append(w.table.buildStatements(b.rowCount(w.table)), w.changeSQL), ";")
}

// createTables fills b.databases with the tables of cases, and populates one per core at a time.
func (b *bench) createTables(ctx context.Context, cases []benchCase) error {
	tables := map[string]*table{}
	for _, c := range cases {
		for _, t := range c.trials {
			tables[b.identifyTable(t.workload)] = t.table
		}
	}
	log.Printf("populating %d tables", len(tables))
	var group errgroup.Group
	group.SetLimit(runtime.NumCPU())
	for id, t := range tables {
		db, err := b.server.CreateDatabase()
		if err != nil {
			return err
		}
		b.databases[id] = db
		group.Go(func() error { return t.populate(ctx, db, b.rowCount(t)) })
	}
	return group.Wait()
}

// createPostgresState returns the URL of an empty state on PostgreSQL.
func (b *bench) createPostgresState() (_ string, err error) {
	if b.stateServer == nil {
		// With fsync, commits are as durable as those of the SQLite state.
		b.stateServer, err = dbtest.Start(config.Postgres, dbtest.Options{Flags: []string{"--fsync=on"}})
		if err != nil {
			return "", err
		}
	}
	db, err := b.stateServer.CreateDatabase()
	if err != nil {
		return "", err
	}
	return db.URLWithPassword(), db.Close()
}

// runCases runs one case at a time, and prints the results of each.
func (b *bench) runCases(ctx context.Context, cases []benchCase) []outcome {
	var outcomes []outcome
	for _, c := range cases {
		results, err := b.runCase(ctx, c)
		o := outcome{name: c.name, err: err}
		if err == nil {
			printResults(c, results)
			o.goals = c.goals(results)
		}
		outcomes = append(outcomes, o)
	}
	return outcomes
}

// runCase returns a result for each of c.trials. Their runs are interleaved,
// so that a load spike on the host does not bias one trial.
func (b *bench) runCase(ctx context.Context, c benchCase) ([]result, error) {
	results := make([]result, len(c.trials))
	for round := range b.runCount {
		for i, t := range c.trials {
			isSkipped := t.isSingleRun && round > 0 || t.isScript() && b.isSyncdOnly
			if isSkipped {
				continue
			}
			s, err := b.runTrial(ctx, t)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", t.label, err)
			}
			log.Printf("%s: %s: %.2f s, %.2f CPU s", c.name, t.label, s.Wall.Seconds(), s.CPU.Seconds())
			results[i] = append(results[i], s)
		}
	}
	return results, nil
}

func (b *bench) runTrial(ctx context.Context, t trial) (sample, error) {
	f, err := b.newFixture(ctx, t, b.databases[b.identifyTable(t.workload)], nil)
	if err != nil {
		return sample{}, err
	}
	defer f.close()
	measureTrial := f.measureRun
	if t.isIdle {
		measureTrial = f.measureIdle
	}
	s, err := measureTrial(ctx)
	if err != nil {
		return s, err
	}
	return s, f.verifyOrgs(ctx)
}

// serveCase sets up the first syncd trial of c, and serves its org and database until ctx ends.
func (b *bench) serveCase(ctx context.Context, c benchCase) error {
	index := slices.IndexFunc(c.trials, func(t trial) bool { return !t.isScript() })
	t := c.trials[index]
	f, err := b.newFixture(ctx, t, b.databases[b.identifyTable(t.workload)], nil)
	if err != nil {
		return err
	}
	defer f.close()
	resetCommand := fmt.Sprintf("rm -rf %s; curl -X POST %s/mock/reset", f.statePath(), f.org.server.URL)
	switch {
	case f.changeSQL != "":
		host, port, _ := strings.Cut(b.server.Addr, ":")
		resetCommand = fmt.Sprintf("mariadb -h %s -P %s -u root %s -e '%s'", host, port, f.db.Name, f.changeSQL)
	case f.isPreloaded:
		resetCommand = "nothing to do"
	}
	fmt.Printf("Serving %s until interrupted.\nConfig:  %s\nRun:     %s\nCalls:   curl %s/mock/stats\nBetween: %s\n",
		c.name, f.configPath(), strings.Join(f.buildMeasuredCommand(), " "), f.org.server.URL, resetCommand)
	<-ctx.Done()
	return nil
}
