package job_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"syncd/internal/fault"
	"syncd/internal/job"
	"syncd/internal/ledger"
	"syncd/internal/poll"
	"syncd/internal/record"
	"syncd/internal/state"
)

const (
	// An epoch is a few runs with faults, and then others until the job is idle.
	epochCount = 4
	// maxStaleness is how old a row may be when it is sent: the overlap, and then the retries within a run.
	maxStaleness = 8 * time.Minute
	// invalidPrefix begins each val that the target rejects while history.rejectsInvalid is true.
	invalidPrefix = "invalid"
)

var errQuota = fault.New(fault.Quota, "", "no API calls are left")

// A scenario is a job, the events that happen to it, and its oracle. The check methods report with Errorf.
type scenario interface {
	// buildJob returns the job's steps, after the edits so far.
	buildJob() string
	// listEvents returns the events to draw from, each once for every unit of its weight.
	listEvents() []func()
	// checkSend and checkApply are the target's onSend and onApply.
	checkSend(sentRow)
	checkApply(row sentRow, existing fields)
	// checkIdle compares the target with the source at the end of an epoch.
	checkIdle(rejectCodes map[string]string)
}

// A history is a random sequence of events and of runs that crash.
type history struct {
	*simulation
	scenario scenario
	source   *historyTable
	// faultRandom is used by the requests, and random by everything else.
	random, faultRandom            *rand.Rand
	pollsDuringRuns, restoresState bool
	// ids are the keys that rows may have.
	ids []string
	// newName returns the name of a new row.
	newName        func(id string) string
	valueCount     int
	rejectsInvalid bool
	// pollCount is the number of polls, each after an event, that are yet to be made within the run.
	pollCount    int
	runStartedAt time.Time
	// backedUpAt is when the backup of this epoch was taken, or the zero time.
	backedUpAt time.Time
	// namesLeftAfterBackup are those of the rows that were deleted or excluded in an epoch after its backup.
	namesLeftAfterBackup []string
	// approvedIDs are the rows that resolveRestore has released in this epoch.
	approvedIDs []string

	// idsByValue has the row of each val. Every val is unique and in lower case.
	idsByValue map[string]string
	// outdatedAt is when each val was last replaced, excluded or deleted.
	outdatedAt map[string]time.Time
	// deletedRows has the last version of each deleted row, and returnedAt when its key was last inserted.
	deletedRows map[string]row
	returnedAt  map[string]time.Time
	// missingSince is when each key was first deleted after it was last present at the end of an epoch.
	missingSince map[string]time.Time
	// wasRejected is true for each key that was a reject when the run began.
	wasRejected map[string]bool
}

// runHistories runs the scenario of newScenario for each seed.
func runHistories(t *testing.T, name string, newScenario func(*history) scenario) {
	sqlite := backend{newLocation: (*testing.T).TempDir}
	for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
		sqlite.simulate(t, fmt.Sprintf("%s/seed=%d", name, seed), models[0], func(s *simulation) {
			s.Logf("to repeat: -seed %d -seeds 1", seed)
			// The scenarios get different histories, of which about half poll, even with one seed.
			h := newHistory(s, seed+uint64(len(name)))
			h.scenario = newScenario(h)
			h.run()
		})
	}
}

// newHistory returns a history that polls during its runs if seed is odd.
func newHistory(s *simulation, seed uint64) *history {
	h := &history{
		simulation: s, random: rand.New(rand.NewPCG(seed, 1)), faultRandom: rand.New(rand.NewPCG(seed, 2)),
		pollsDuringRuns: seed%2 == 1, rejectsInvalid: true,
		ids: strings.Fields("a b c d e f"), newName: func(id string) string { return "name-" + id },
		idsByValue: map[string]string{}, outdatedAt: map[string]time.Time{}, deletedRows: map[string]row{},
		returnedAt: map[string]time.Time{}, missingSince: map[string]time.Time{}, wasRejected: map[string]bool{},
	}
	h.source = &historyTable{filteredTable: s.useFilteredTable(), history: h, loadedRows: map[string]row{}}
	s.source = h.source
	s.target.onSend = func(r sentRow) {
		h.logEvent("    send %v delete=%t", r.fields, r.isDelete)
		h.scenario.checkSend(r)
	}
	s.target.onApply = func(r sentRow, existing fields) {
		h.logEvent("    apply %v delete=%t to %v", r.fields, r.isDelete, existing)
		h.scenario.checkApply(r, existing)
	}
	return h
}

func (h *history) run() {
	h.applyJob()
	for range 8 {
		h.drawEvent()
	}
	for epoch := range epochCount {
		h.runWithFaults()
		if h.restoresState && epoch%2 == 1 {
			h.runAndRestore()
		} else {
			h.runWithFaults()
		}
		h.runWithFaults()
		h.endEpoch()
	}
}

// runWithFaults draws events, runs the job until it ends or crashes, and lets time pass.
func (h *history) runWithFaults() {
	h.injectFaults()
	for range 1 + h.random.IntN(5) {
		h.drawEvent()
	}
	if h.pollsDuringRuns {
		h.pollCount, h.due = 3, make(chan struct{}, 1)
	}
	h.source.missesChanges = h.random.IntN(3) == 0
	h.runAndCrash(h.random.IntN(60))
	h.pollCount, h.due = 0, nil
	time.Sleep(pickElement(h.random, []time.Duration{0, 0, time.Minute, 9 * time.Minute, 20 * time.Minute}))
}

// runAndRestore takes a backup, makes two runs, and restores the backup once their writes have ended.
func (h *history) runAndRestore() {
	location := h.TempDir()
	backup, err := state.Open(h.Context(), location)
	h.requireNoError(err)
	h.Cleanup(func() { h.requireNoError(backup.Close()) })
	h.requireNoError(state.BackUp(h.Context(), h.runner.Store, backup))
	h.logEvent("backup")
	h.backedUpAt = time.Now()
	h.runWithFaults()
	h.runWithFaults()
	time.Sleep(callTimeout)
	h.logEvent("restore")
	h.runner.Store, h.stateLocation = backup, location
	h.injector = h.installCrashInjector()
	clear(h.source.loadedRows)
}

func pickElement[E any](random *rand.Rand, elements []E) E {
	return elements[random.IntN(len(elements))]
}

func (h *history) logEvent(format string, args ...any) {
	h.Log(time.Now().UTC().Format("02 15:04:05 ") + fmt.Sprintf(format, args...))
}

// drawEvent holds the target's mutex, because a request in flight may call the oracle.
func (h *history) drawEvent() {
	h.target.mu.Lock()
	defer h.target.mu.Unlock()
	pickElement(h.random, h.scenario.listEvents())()
}

// applyJob loads the scenario's job, unless a run is in progress.
func (h *history) applyJob() {
	h.logEvent("job:%s", h.scenario.buildJob())
	h.setJobConfig(modelSettings + h.scenario.buildJob())
	h.runner.Config.History = 10_000 * time.Hour
}

func (h *history) isRunning() bool { return h.due != nil }

// injectFaults gives the next run random faults. One run in four can write nothing, so that its rows become stale.
func (h *history) injectFaults() {
	h.target.mu.Lock()
	defer h.target.mu.Unlock()
	h.injectRandomFaults(h.faultRandom)
	h.addValidationRule()
	if h.random.IntN(4) == 0 {
		h.target.onWrite = func([]fields) (writeFault, error) { return noFault, errQuota }
	}
}

// addValidationRule makes the target reject the invalid values, in addition to its other faults.
func (h *history) addValidationRule() {
	injectFault := h.target.onRow
	h.target.onRow = func(r fields) error {
		if h.rejectsInvalid && strings.HasPrefix(strings.ToLower(r["Val"]), invalidPrefix) {
			return fault.New(fault.Reject, "INVALID", "the value is invalid")
		}
		return injectFault(r)
	}
}

// runAndCrash runs the job, and kills it after writeCount writes.
func (h *history) runAndCrash(writeCount int) *job.Report {
	rejectCodes := h.readRejectCodes()
	h.target.mu.Lock()
	clear(h.wasRejected)
	for id := range rejectCodes {
		h.wasRejected[h.source.normalizeID(id)] = true
	}
	h.runStartedAt = time.Now()
	h.target.mu.Unlock()

	h.logEvent("run: missesChanges=%t rejects=%v", h.source.missesChanges, rejectCodes)
	h.injector.setWriteLimit(int64(writeCount))
	defer h.injector.setWriteLimit(noWriteLimit)
	report := h.runJob()
	h.logEvent("  crashed=%t %s", h.injector.hasCrashed(), report)
	if h.Failed() {
		h.FailNow()
	}
	return report
}

// endEpoch runs the job without faults until it is idle, and calls the oracle.
func (h *history) endEpoch() {
	h.target.clearFaults()
	h.target.mu.Lock()
	h.addValidationRule()
	h.target.mu.Unlock()
	h.source.missesChanges = false
	h.runUntilNoWorkIsPending()
	if h.restoresState {
		h.resolveRestore()
	}
	h.scenario.checkIdle(h.readRejectCodes())
	if h.Failed() {
		h.Fatalf("source: %v\ntarget: %v\nrejects: %v", h.table.rows, h.target.objects, h.readRejectCodes())
	}
	for _, r := range h.table.rows {
		delete(h.missingSince, h.source.normalizeID(r.id))
	}
	h.backedUpAt, h.approvedIDs = time.Time{}, nil
}

// resolveRestore acts on what a restored state cannot decide, as an operator would. It approves the held
// overwrites, and resends the rows whose records the job has deleted after a backup.
func (h *history) resolveRestore() {
	for id, code := range h.readRejectCodes() {
		if code == "TARGET_DELETED" && h.deletedRows[id].id != "" {
			_, err := job.ResendKeys(h.Context(), h.openState(), []string{id}, false)
			h.requireNoError(err)
		} else if code != ledger.CodeOverwritesHeld {
			continue
		}
		h.approvedIDs = append(h.approvedIDs, id)
	}
	if len(h.approvedIDs) > 0 {
		h.logEvent("approve %q", h.approvedIDs)
		h.approveHolds()
		h.runUntilNoWorkIsPending()
	}
}

// runUntilNoWorkIsPending runs the job, each time after every delay has passed, until a run changes nothing.
func (h *history) runUntilNoWorkIsPending() {
	for runCount := range 8 {
		report := h.runAndCrash(noWriteLimit)
		if report.Status == job.Error {
			h.Fatal(report.Message)
		}
		changeCount := report.Loaded + report.Successful + report.Queued + report.PendingDeletes
		if runCount > 0 && changeCount == 0 {
			h.target.delayedWrites.Wait() // They have ended; this orders them before the caller's reads.
			return
		}
		time.Sleep(25 * time.Hour)
	}
	h.Fatal("the job does not become idle")
}

func (r row) isExcluded() bool { return r.parent == excludedParent }

func (h *history) findRow(id string) (row, bool) {
	id = h.source.normalizeID(id)
	index := slices.IndexFunc(h.table.rows, func(r row) bool { return h.source.normalizeID(r.id) == id })
	if index < 0 {
		return row{}, false
	}
	return h.table.rows[index], true
}

// removeRow reports whether the source had a row with id.
func (h *history) removeRow(id string) bool {
	old, ok := h.findRow(id)
	if ok && !old.isExcluded() {
		h.outdatedAt[old.val] = time.Now()
	}
	h.table.rows = slices.DeleteFunc(h.table.rows, func(r row) bool { return r == old })
	return ok
}

func (h *history) putRow(r row) {
	h.logEvent("put %v", r)
	id := h.source.normalizeID(r.id)
	if !h.removeRow(id) {
		h.returnedAt[id] = time.Now()
	}
	h.table.put(r)
	if r.isExcluded() && !h.backedUpAt.IsZero() {
		h.namesLeftAfterBackup = append(h.namesLeftAfterBackup, r.name)
	}
	delete(h.source.loadedRows, r.id)
	h.idsByValue[r.val] = id
}

func (h *history) newValue(prefix string) string {
	h.valueCount++
	return fmt.Sprint(prefix, h.valueCount)
}

// changeRow is the event that inserts a row, or changes its val. One val in five is invalid.
func (h *history) changeRow() {
	id := pickElement(h.random, h.ids)
	r, ok := h.findRow(id)
	if !ok {
		r.name = h.newName(id)
	}
	r.id, r.val = id, h.newValue(pickElement(h.random, []string{"v", "v", "v", "v", invalidPrefix}))
	h.putRow(r)
}

// toggleExclusion is the event in which a row leaves or enters `where`.
func (h *history) toggleExclusion() {
	r, ok := h.findRow(pickElement(h.random, h.ids))
	if !ok {
		return
	}
	if r.isExcluded() {
		r.parent = ""
	} else {
		r.parent = excludedParent
	}
	h.putRow(r)
}

// toggleValidationRule is the event after which the target accepts the invalid values, or rejects them again.
func (h *history) toggleValidationRule() {
	h.rejectsInvalid = !h.rejectsInvalid
	h.logEvent("rejectsInvalid=%t", h.rejectsInvalid)
}

func (h *history) deleteRandomRow() { h.deleteRow(pickElement(h.random, h.ids)) }

func (h *history) deleteRow(id string) {
	r, ok := h.findRow(id)
	if !ok {
		return
	}
	h.logEvent("delete %s", id)
	id = h.source.normalizeID(id)
	h.removeRow(id)
	h.deletedRows[id] = r
	if !h.backedUpAt.IsZero() {
		h.namesLeftAfterBackup = append(h.namesLeftAfterBackup, r.name)
	}
	if h.missingSince[id].IsZero() {
		h.missingSince[id] = time.Now()
	}
}

// truncateTable is the event that begins a reload, and reloadTable the one that ends it.
func (h *history) truncateTable() {
	for _, id := range h.ids {
		h.deleteRow(id)
	}
}

func (h *history) reloadTable() {
	for _, id := range h.ids {
		deleted, wasDeleted := h.deletedRows[h.source.normalizeID(id)]
		if _, ok := h.findRow(id); !ok && wasDeleted {
			h.putRow(deleted)
		}
	}
}

// listRowEvents returns the events of every scenario.
func (h *history) listRowEvents() []func() {
	return append(slices.Repeat([]func(){h.changeRow}, 8), h.toggleExclusion, h.toggleExclusion, h.toggleValidationRule)
}

func (h *history) listDeleteEvents() []func() {
	return append(slices.Repeat([]func(){h.deleteRandomRow}, 3), h.truncateTable, h.reloadTable, h.reloadTable)
}

// wasRecentlyMissing reports whether the source has been without id at some time within maxStaleness.
func (h *history) wasRecentlyMissing(id string) bool {
	_, isPresent := h.findRow(id)
	return !isPresent || !h.missingSince[id].IsZero() && time.Since(h.returnedAt[id]) <= maxStaleness
}

// checkValueIsCurrent requires that the val of a reject was in the source during the run, and any other within
// maxStaleness, unless its row is deleted, as in an outbox table.
func (h *history) checkValueIsCurrent(sent sentRow) {
	value, ok := sent.fields["Val"]
	if !ok {
		return
	}
	value = strings.ToLower(value)
	id := h.idsByValue[value]
	r, _ := h.findRow(id)
	switch {
	case r.val == value && !r.isExcluded():
		return
	case h.wasRejected[id] && !h.outdatedAt[value].After(h.runStartedAt):
		h.Errorf("the reject of row %s was sent with %s, which had left the source", id, value)
	case time.Since(h.outdatedAt[value]) > maxStaleness && !h.wasRecentlyMissing(id):
		h.Errorf("%s was sent %s after it was replaced or excluded", value, time.Since(h.outdatedAt[value]))
	}
}

// A historyTable is the source of a history. It makes the polls within a run due, and draws an event before each.
type historyTable struct {
	*filteredTable
	history *history
	// ignoresCase is true if keys that differ in case are the same key.
	ignoresCase bool
	// loadedRows has the last version of each row that a load has saved, until the row is changed.
	loadedRows map[string]row
}

func (t *historyTable) normalizeID(id string) string {
	if t.ignoresCase {
		return strings.ToLower(id)
	}
	return id
}

func (t *historyTable) Metadata() poll.Metadata {
	metadata := t.filteredTable.Metadata()
	if t.ignoresCase {
		metadata.KeyRules = record.KeyRules{record.IgnoreCase}
	}
	return metadata
}

func (t *historyTable) Load(ctx context.Context, request poll.Request, sink poll.Sink) error {
	h := t.history
	if h.pollCount > 0 {
		h.pollCount--
		time.Sleep(200 * time.Millisecond)
		h.drawEvent()
		if len(h.due) == 0 {
			h.due <- struct{}{}
		}
	}
	err := t.filteredTable.Load(ctx, request, sink)
	for _, r := range t.rows {
		if err == nil && !t.missesChanges && !r.isExcluded() {
			t.loadedRows[r.id] = r
		}
	}
	return err
}

func (t *historyTable) ReadKeys(
	ctx context.Context, request poll.Request, keys []record.Key, visit func(poll.Match) error,
) error {
	storedKeys := slices.Clone(keys)
	for i, key := range keys {
		if r, ok := t.history.findRow(key.String()); ok {
			storedKeys[i] = record.NewKey(r.id)
		}
	}
	return t.filteredTable.ReadKeys(ctx, request, storedKeys, visit)
}
