//go:build linux

package main

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"syncd/checks/internal/measure"
)

// A sample holds the measurements of one run.
type sample struct {
	measure.Usage
	rowCount, callCount int
	// readCallCount is the part of callCount that queried the org. writtenCount is in records.
	readCallCount, writtenCount int
	// stateBytes is the size of a compacted SQLite state without its change log, or 0 if it was not measured.
	stateBytes int64
	// queryCount and rowsRead are counted by the database server, for an idle daemon only.
	queryCount, rowsRead int
}

func (s sample) rowsPerSecond() float64 { return float64(s.rowCount) / s.Wall.Seconds() }

// A result holds a trial's samples. It is empty if the trial was skipped.
type result []sample

// A metric is one figure of a sample.
type metric struct {
	name, format string
	extract      func(sample) float64
}

var (
	tableRows  = metric{"Rows", "%.0f", func(s sample) float64 { return float64(s.rowCount) }}
	wallTime   = metric{"Wall", "%.2f s", func(s sample) float64 { return s.Wall.Seconds() }}
	cpuTime    = metric{"CPU", "%.2f s", func(s sample) float64 { return s.CPU.Seconds() }}
	peakMemory = metric{"Peak memory", "%.1f MB", func(s sample) float64 { return float64(s.PeakBytes) / 1e6 }}
	apiCalls   = metric{"API calls", "%.0f", func(s sample) float64 { return float64(s.callCount) }}
	timePerRow = metric{"Time per row", "%.1f µs", func(s sample) float64 { return 1e6 / s.rowsPerSecond() }}
	rowRate    = metric{"Rows a second", "%.0f", sample.rowsPerSecond}
	readCalls  = metric{"Read calls", "%.0f", func(s sample) float64 { return float64(s.readCallCount) }}
	written    = metric{"Records written", "%.0f", func(s sample) float64 { return float64(s.writtenCount) }}
	stateSize  = metric{"State", "%.2f MB", func(s sample) float64 { return float64(s.stateBytes) / 1e6 }}
	queries    = metric{"Queries", "%.0f", func(s sample) float64 { return float64(s.queryCount) }}
	rowsRead   = metric{"Rows and index entries read", "%.0f", func(s sample) float64 { return float64(s.rowsRead) }}
)

// median is NaN for an empty result.
func (m metric) median(r result) float64 {
	if len(r) == 0 {
		return math.NaN()
	}
	values := make([]float64, len(r))
	for i, s := range r {
		values[i] = m.extract(s)
	}
	slices.Sort(values)
	return (values[(len(r)-1)/2] + values[len(r)/2]) / 2
}

func (m metric) formatValue(value float64) string { return fmt.Sprintf(m.format, value) }

// A goal is a bound on a metric, and the measured value. measured is empty if a trial was skipped.
type goal struct {
	bound, measured string
	isMet           bool
}

func (m metric) atMost(r result, limit float64) goal {
	return goal{m.name + " ≤ " + m.formatValue(limit), m.formatValue(m.median(r)), m.median(r) <= limit}
}

func (m metric) atLeast(r result, limit float64) goal {
	return goal{m.name + " ≥ " + m.formatValue(limit), m.formatValue(m.median(r)), m.median(r) >= limit}
}

func (m metric) ratioAtMost(r, baseline result, baselineName string, limit float64) goal {
	g := goal{bound: fmt.Sprintf("%s ≤ %g× %s", m.name, limit, baselineName)}
	ratio := m.median(r) / m.median(baseline)
	if !math.IsNaN(ratio) {
		g.measured, g.isMet = fmt.Sprintf("%.3f×", ratio), ratio <= limit
	}
	return g
}

func newCountGoal(name string, count, limit int) goal {
	return goal{fmt.Sprintf("%s ≤ %d", name, limit), strconv.Itoa(count), count <= limit}
}

func newDurationGoal(name string, duration, limit time.Duration) goal {
	bound := fmt.Sprintf("%s ≤ %.0f s", name, limit.Seconds())
	return goal{bound, fmt.Sprintf("%.1f s", duration.Seconds()), duration <= limit}
}

func (g goal) formatRow(name string, isFullSize bool) []string {
	verdict := "**missed**"
	switch {
	case g.measured == "" || !isFullSize:
		verdict = "not judged"
	case g.isMet:
		verdict = "met"
	}
	return []string{name, g.bound, g.measured, verdict}
}

// An outcome holds the goals of a case or scenario, and the error that ended it, if any.
type outcome struct {
	name  string
	goals []goal
	err   error
}

// printGoals prints a row for each goal and each error, and returns the errors.
func printGoals(outcomes []outcome, isFullSize bool) error {
	var rows [][]string
	var failures []error
	for _, o := range outcomes {
		for _, g := range o.goals {
			rows = append(rows, g.formatRow(o.name, isFullSize))
		}
		if o.err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", o.name, o.err))
			rows = append(rows, []string{o.name, "runs, and delivers every value", "", "**FAILED**"})
		}
	}
	fmt.Print("\n## Goals\n\n")
	printTable([]string{"Case", "Goal", "Measured", "Verdict"}, rows)
	return errors.Join(failures...)
}

// printResults prints a row for each trial, then syncd's ratio to each baseline.
func printResults(c benchCase, results []result) {
	metrics := []metric{tableRows, wallTime, cpuTime, peakMemory, apiCalls, timePerRow}
	if c.trials[0].isIdle {
		metrics = []metric{tableRows, wallTime, cpuTime, peakMemory, apiCalls, queries, rowsRead}
	}
	header := []string{"", "Runs"}
	for _, m := range metrics {
		header = append(header, m.name)
	}
	var rows, ratioRows [][]string
	for i, r := range results {
		if len(r) == 0 {
			continue
		}
		label := c.trials[i].label
		row, ratioRow := []string{label, strconv.Itoa(len(r))}, []string{"syncd ÷ " + label, ""}
		for _, m := range metrics {
			row = append(row, m.formatValue(m.median(r)))
			ratioRow = append(ratioRow, fmt.Sprintf("%.2f×", m.median(results[0])/m.median(r)))
		}
		ratioRow[2] = "" // The row counts are equal.
		rows = append(rows, row)
		if c.trials[i].isScript() {
			ratioRows = append(ratioRows, ratioRow)
		}
	}
	fmt.Printf("\n## %s (%s)\n\n", c.title, c.name)
	printTable(header, append(rows, ratioRows...))
}

func printTable(header []string, rows [][]string) {
	separator := slices.Repeat([]string{"---"}, len(header))
	for _, row := range append([][]string{header, separator}, rows...) {
		fmt.Printf("| %s |\n", strings.Join(row, " | "))
	}
}
