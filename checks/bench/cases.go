//go:build linux

package main

import (
	"slices"

	"syncd/internal/targets/salesforce/mock"
)

// recordsPerRead is how many updates share one read of their records.
const recordsPerRead = 2000

// A benchCase is a set of trials, and the goals that their results should meet.
type benchCase struct {
	name, title string
	trials      []trial
	// goals receives a result for each trial, in order.
	goals func([]result) []goal
}

func (c benchCase) hasScript() bool { return slices.ContainsFunc(c.trials, trial.isScript) }

// A trial is one program, syncd or a script, with one workload.
type trial struct {
	workload
	label string
	// scriptMethod is the argument of baseline/sync.js, or empty for syncd.
	scriptMethod string
	// isSingleRun limits the trial to one run, whatever -runs says.
	isSingleRun bool
}

func newSyncdTrial(w workload) trial { return trial{workload: w, label: "syncd"} }

func newScriptTrial(method string, w workload) trial {
	labels := map[string]string{
		"sequential":   "jsforce, sequential",
		"parallel":     "jsforce, 16 in flight",
		"add-new":      "jsforce, 16 in flight",
		"bulk":         "jsforce, Bulk 2.0 given records, results unread",
		"bulk-by-hand": "jsforce, Bulk 2.0 given CSV, results unread",
	}
	return trial{workload: w, label: labels[method], scriptMethod: method}
}

func (t trial) isScript() bool { return t.scriptMethod != "" }

func (t trial) withLabel(label string) trial {
	t.label = label
	return t
}

func (t trial) withSingleRun() trial {
	t.isSingleRun = true
	return t
}

func listCases() []benchCase {
	return slices.Concat(listPeerCases(), listCostCases(), listGrowthCases(), listNoChangeCases(), listStateCases())
}

func listCaseNames() []string {
	var names []string
	for _, c := range listCases() {
		names = append(names, c.name)
	}
	for _, s := range listScenarios() {
		names = append(names, s.name)
	}
	return names
}

// listPeerCases returns the cases that compare syncd with a script.
func listPeerCases() []benchCase {
	const maxMemoryMB = 80
	// A first load may make extraCalls more than release 0.1.0, which read nothing before it wrote.
	const extraCalls = 2
	collections := workload{table: newAccountsTable(200_000), commitSize: "200"}
	bulk := workload{table: newAccountsTable(200_000), commitSize: "streaming"}
	wan := workload{table: newAccountsTable(20_000), latency: mock.WAN}
	lookup := workload{table: newAccountsTable(20_000), latency: mock.WAN, isHalfSeeded: true}
	touched := workload{
		table: newAccountsTable(200_000), latency: mock.WAN, isPreloaded: true,
		changeSQL: "UPDATE accounts SET updated_at = NOW(), employees = employees + (id % 100 = 0)",
	}
	return []benchCase{{
		name: "peer/collections", title: "200,000 upserts, `size: 200`, no latency",
		trials: []trial{newSyncdTrial(collections), newScriptTrial("parallel", collections)},
		goals: func(r []result) []goal {
			return []goal{
				cpuTime.ratioAtMost(r[0], r[1], "the script's", 0.6),
				peakMemory.atMost(r[0], maxMemoryMB),
				apiCalls.atMost(r[0], 1001+extraCalls),
			}
		},
	}, {
		name: "peer/bulk", title: "200,000 upserts by Bulk, no latency",
		trials: []trial{newSyncdTrial(bulk), newScriptTrial("bulk", bulk), newScriptTrial("bulk-by-hand", bulk)},
		goals: func(r []result) []goal {
			return []goal{
				cpuTime.ratioAtMost(r[0], r[1], "that of jsforce given records", 0.35),
				peakMemory.atMost(r[0], maxMemoryMB),
				apiCalls.atMost(r[0], 11+extraCalls),
			}
		},
	}, {
		name: "peer/wan", title: "20,000 upserts, WAN",
		trials: []trial{
			newSyncdTrial(wan), newScriptTrial("parallel", wan), newScriptTrial("sequential", wan).withSingleRun(),
		},
		goals: func(r []result) []goal {
			return []goal{
				wallTime.ratioAtMost(r[0], r[1], "the script's at 16 in flight", 0.95),
				apiCalls.atMost(r[0], 101+extraCalls),
			}
		},
	}, {
		name: "peer/lookup", title: "20,000 rows, half exist, add the new, WAN",
		trials: []trial{newSyncdTrial(lookup), newScriptTrial("add-new", lookup)},
		goals: func(r []result) []goal {
			// The object is not empty, and the lookup is not by key, so each upsert may be an update and is read first.
			const readCount = 10_000 / recordsPerRead
			return []goal{
				wallTime.ratioAtMost(r[0], r[1], "the script's", 0.65),
				apiCalls.atMost(r[0], 61+extraCalls+readCount),
			}
		},
	}, {
		name: "peer/touched", title: "200,000 rows touched, 1% really changed, WAN",
		trials: []trial{newSyncdTrial(touched).withSingleRun(), newScriptTrial("parallel", touched).withSingleRun()},
		goals: func(r []result) []goal {
			return []goal{wallTime.ratioAtMost(r[0], r[1], "the script's", 0.1), apiCalls.atMost(r[0], 15)}
		},
	}}
}

// listCostCases returns the cases that measure what field state and reads before updates cost.
func listCostCases() []benchCase {
	const updateCount = 20_000
	// referenceStateMB is what cost/state measures, with -binary, for state format 1, which has no field state.
	const referenceStateMB = 15.3
	updates := workload{
		table: newAccountsTable(updateCount), isPreloaded: true,
		changeSQL: "UPDATE accounts SET updated_at = NOW(), employees = employees + 1",
	}
	batchedUpdates := updates
	batchedUpdates.commitSize = "200"
	adoption := workload{table: newAccountsTable(200_000), isPreloaded: true, discardsState: true}
	firstLoad := workload{table: newAccountsTable(200_000), commitSize: "200", measuresState: true}
	return []benchCase{{
		name: "cost/updates", title: "20,000 updates, no latency",
		trials: []trial{
			newSyncdTrial(updates).withLabel("default").withSingleRun(),
			newSyncdTrial(batchedUpdates).withLabel("`size: 200`").withSingleRun(),
		},
		goals: func(r []result) []goal {
			const maxReadCount = updateCount / recordsPerRead
			return []goal{readCalls.atMost(r[0], maxReadCount), readCalls.atMost(r[1], maxReadCount)}
		},
	}, {
		name: "cost/adoption", title: "200,000 rows whose records already hold their values, no latency",
		trials: []trial{newSyncdTrial(adoption).withSingleRun()},
		goals:  func(r []result) []goal { return []goal{written.atMost(r[0], 0)} },
	}, {
		name: "cost/state", title: "The state after 200,000 upserts, `size: 200`, no latency",
		trials: []trial{newSyncdTrial(firstLoad).withSingleRun()},
		goals:  func(r []result) []goal { return []goal{stateSize.atMost(r[0], 1.5*referenceStateMB)} },
	}}
}

// listGrowthCases returns the cases that compare an initial load with one ten times as large.
func listGrowthCases() []benchCase {
	newCase := func(name, title, commitSize string, newTable func(int) *table, rowCount int) benchCase {
		return benchCase{
			name: "growth/" + name, title: "Ten times the rows: " + title,
			trials: []trial{
				newSyncdTrial(workload{table: newTable(rowCount), commitSize: commitSize}).
					withLabel("small").withSingleRun(),
				newSyncdTrial(workload{table: newTable(10 * rowCount), commitSize: commitSize}).
					withLabel("large").withSingleRun(),
			},
			goals: func(r []result) []goal {
				const small = "the small table's"
				return []goal{
					timePerRow.ratioAtMost(r[1], r[0], small, 1.25),
					peakMemory.ratioAtMost(r[1], r[0], small, 1.25),
				}
			},
		}
	}
	return []benchCase{
		newCase("collections", "12 columns, `size: 200`", "200", newAccountsTable, 200_000),
		newCase("bulk", "12 columns, by Bulk", "streaming", newAccountsTable, 200_000),
		newCase("uuid", "UUID keys, `size: 200`", "200", newUUIDTable, 200_000),
		newCase("wide", "100 columns, `size: 200`", "200", newWideTable, 20_000),
		newCase("texts", "30 KB texts, `size: 200`", "200", newLongTextTable, 4_000),
		newCase("view", "a view with GROUP BY, `size: 200`", "200", newGroupedView, 200_000),
		newCase("unindexed", "no index on the watermark, `size: 200`", "200", newUnindexedTable, 200_000),
	}
}

// listStateCases returns the cases that compare a PostgreSQL state with a SQLite state.
func listStateCases() []benchCase {
	sqlite := workload{table: newAccountsTable(200_000), commitSize: "200"}
	postgres := sqlite
	postgres.usesPostgresState = true
	return []benchCase{{
		name: "state/postgres", title: "200,000 upserts, `size: 200`, no latency, by where the state is",
		trials: []trial{
			newSyncdTrial(sqlite).withLabel("SQLite").withSingleRun(),
			newSyncdTrial(postgres).withLabel("PostgreSQL, on loopback").withSingleRun(),
		},
		goals: func(r []result) []goal {
			return []goal{wallTime.ratioAtMost(r[1], r[0], "SQLite's", 2)}
		},
	}}
}

// listNoChangeCases returns the cases that measure sweeps and polls of an unchanged table.
func listNoChangeCases() []benchCase {
	newSweepCase := func(name, title string, t *table) benchCase {
		return benchCase{
			name: "sweep/" + name, title: "A sweep of unchanged rows, " + title,
			trials: []trial{newSyncdTrial(workload{table: t, isPreloaded: true, isSweep: true}).withSingleRun()},
			goals: func(r []result) []goal {
				return []goal{rowRate.atLeast(r[0], 300_000), apiCalls.atMost(r[0], 0)}
			},
		}
	}
	idlePoll := workload{table: newAccountsTable(2_000_000), isPreloaded: true, isIdle: true}
	idleJobs := workload{table: newAccountsTable(50_000), isPreloaded: true, isIdle: true, jobCount: 50}
	return []benchCase{
		newSweepCase("integer", "integer keys", newAccountsTable(1_000_000)),
		newSweepCase("uuid", "UUID keys", newUUIDTable(1_000_000)),
		{
			name: "idle/poll", title: "An idle daemon that polls every second",
			trials: []trial{newSyncdTrial(idlePoll).withSingleRun()},
			goals: func(r []result) []goal {
				// Each poll reads the last entry of the watermark index, which the server counts as a row.
				return []goal{rowsRead.atMost(r[0], float64(idleDuration/pollInterval)), apiCalls.atMost(r[0], 0)}
			},
		}, {
			name: "idle/jobs", title: "Fifty idle jobs that each poll every second",
			trials: []trial{newSyncdTrial(idleJobs).withSingleRun()},
			goals: func(r []result) []goal {
				return []goal{peakMemory.atMost(r[0], 50), apiCalls.atMost(r[0], 0)}
			},
		},
	}
}
