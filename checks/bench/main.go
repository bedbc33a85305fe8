//go:build linux

// Bench measures syncd beside jsforce scripts and under faults, on MariaDB tables and
// mock orgs, checks every value that each delivered, and prints Markdown.
//
//	go run ./checks/bench [-only REGEXP] [-runs N] [-syncd-only] [-binary PATH] [-keep] [-shrink N]
//
// It needs MariaDB, PostgreSQL and Node.js. A missed goal is only printed; a failed
// run or a wrong value in the org makes the exit code 1.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"syncd/checks/internal/measure"
)

type options struct {
	pattern, syncdPath     string
	runCount, shrinkFactor int
	isSyncdOnly, keep      bool
}

func main() {
	log.SetFlags(0)
	measure.RunIfLauncher()

	var o options
	flag.StringVar(&o.pattern, "only", "", "run the cases that match `regexp`: "+strings.Join(listCaseNames(), ", "))
	flag.IntVar(&o.runCount, "runs", 3, "take the median of `n` runs of the short peer trials")
	flag.StringVar(&o.syncdPath, "binary", "", "measure the syncd at `path` instead of building one")
	flag.IntVar(&o.shrinkFactor, "shrink", 1, "divide each table's row count by `n`, and evaluate no goal")
	flag.BoolVar(&o.isSyncdOnly, "syncd-only", false, "skip the scripts")
	flag.BoolVar(&o.keep, "keep", false, "set one case up, print its command, and serve it until interrupted")
	flag.Parse()
	if flag.NArg() > 0 || o.runCount < 1 || o.shrinkFactor < 1 {
		flag.Usage()
		os.Exit(2)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := runBenchmark(ctx, o)
	stop()
	if err != nil {
		log.Fatal("bench: ", err)
	}
}

func runBenchmark(ctx context.Context, o options) error {
	pattern, err := regexp.Compile(o.pattern)
	if err != nil {
		return fmt.Errorf("-only: %w", err)
	}
	cases := slices.DeleteFunc(listCases(), func(c benchCase) bool { return !pattern.MatchString(c.name) })
	scenarios := slices.DeleteFunc(listScenarios(), func(s scenario) bool { return !pattern.MatchString(s.name) })
	switch {
	case len(cases)+len(scenarios) == 0:
		return fmt.Errorf("-only %q matches none of %s", o.pattern, strings.Join(listCaseNames(), ", "))
	case o.keep && len(cases) != 1:
		return fmt.Errorf("-keep takes one case that is not a scenario, not %d; choose it with -only", len(cases))
	}

	b, err := newBench(ctx, o, cases)
	if err != nil {
		return err
	}
	defer b.close()
	if o.keep {
		return b.serveCase(ctx, cases[0])
	}

	fmt.Printf("# Benchmark\n\n%d cores, %s. Medians; an MB is 1,000,000 bytes. "+
		"The org is a mock, and counts the API calls.\n",
		runtime.NumCPU(), runtime.Version())
	waitForScenarios := b.runScenarios(ctx, scenarios)
	outcomes := append(b.runCases(ctx, cases), waitForScenarios()...)
	if ctx.Err() != nil {
		return errors.New("interrupted")
	}
	return printGoals(outcomes, o.shrinkFactor == 1)
}
