package soak

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"
)

// The names of the counters of a scenario with an operator.
const (
	mappingEdits     = "mapping edits"
	deletedRows      = "deleted rows"
	excludedRows     = "excluded rows"
	restoredRows     = "restored rows"
	correctedRejects = "corrected rejects"
	deletedRejects   = "deleted rejects"
	excludedRejects  = "excluded rejects"
	droppedRejects   = "dropped rejects"
)

const (
	// An operator handles the rejects after every rejectInterval processes. After every editInterval
	// processes it also has one killed during a delete, restores rows and edits the mapping.
	rejectInterval, editInterval = 10, 30
	// Each edit of the mapping sets Site on one row in siteModulus, and clears it on another.
	siteModulus = 20
)

// An operator edits the job and corrects or erases its rejects, between two processes of the only host.
// It may run on any goroutine.
type operator struct {
	*testing.T
	*fixture
	scenario     scenario
	host         *host
	org          *salesforceOrg
	random       *rand.Rand
	processCount int
}

func newOperator(t *testing.T, f *fixture, s scenario, random *rand.Rand) *operator {
	org := f.targets[0].(*salesforceOrg)
	return &operator{T: t, fixture: f, scenario: s, host: f.hosts[0], org: org, random: random}
}

func renderSiteExpression(editCount int) string {
	return fmt.Sprintf(`id %% %d == %d ? "mapping %d" : null`, siteModulus, editCount%siteModulus, editCount)
}

// computeSite evaluates the result of renderSiteExpression for a row.
func computeSite(rowID string, editCount int) string {
	id, _ := strconv.Atoi(rowID)
	if id%siteModulus != editCount%siteModulus {
		return ""
	}
	return fmt.Sprint("mapping ", editCount)
}

// intervene is called after each process has exited.
func (o *operator) intervene() {
	o.processCount++
	if o.processCount%rejectInterval > 0 {
		return
	}
	o.table.availability.Lock()
	defer o.table.availability.Unlock()
	if o.processCount%editInterval == 0 {
		o.killDuringDelete()
		o.restoreRows()
		o.table.editCount++
		o.host.writeConfig(o.T, o.host.connections+o.scenario.renderJobs(o.table.editCount))
		o.counters.add(mappingEdits, 1)
		return
	}
	o.handleRejects()
}

// killDuringDelete runs a daemon until it sends a delete. Deletes wait for an empty queue, so it pauses the writers.
func (o *operator) killDuringDelete() {
	o.table.writing.Lock()
	defer o.table.writing.Unlock()
	o.host.runProcess(o.T, killPlan{
		isDaemon: true, timeout: 30 * time.Second, countsOnlyDeletes: true, writeNumber: 1,
		phase: writePhase(o.random.IntN(int(afterResponse) + 1)), delay: randomDuration(o.random, 0, lateWriteDelay),
	})
}

// restoreRows returns a third of the excluded rows to the job's where, while their deletes may be in flight.
func (o *operator) restoreRows() {
	ids := o.listIDs(fmt.Sprint("active = 0 AND id % 3 = ", o.random.IntN(3)))
	o.org.departures.allowWrites(ids)
	o.counters.add(restoredRows, o.execute(buildActivation(true, buildIDCondition(ids))))
}

// handleRejects corrects, deletes, excludes or drops a fifth of the rejects each, and requests
// a retry of all. It then forbids the writes of the rows that revalidation must withhold.
func (o *operator) handleRejects() {
	var rejectedIDs, toCorrect, toExclude, toDelete, toDrop, toKeep []string
	groups := []*[]string{&toCorrect, &toExclude, &toDelete, &toDrop, &toKeep}
	for _, r := range o.host.listRejects(o.T) {
		group := groups[o.random.IntN(len(groups))]
		*group, rejectedIDs = append(*group, r.Key), append(rejectedIDs, r.Key)
	}
	o.counters.add(correctedRejects, o.execute(buildUpdate(o.random, newNote(o.random), buildIDCondition(toCorrect))))
	o.counters.add(excludedRejects, o.execute(buildActivation(false, buildIDCondition(toExclude))))
	o.counters.add(deletedRejects, o.execute("DELETE FROM accounts WHERE "+buildIDCondition(toDelete)))
	o.execute("DELETE FROM accounts WHERE " + buildIDCondition(toDrop))
	o.dropRejects(toDrop)
	runCommand[any](o.T, o.host, []string{"rejects", "retry"})

	existingIDs, excludedIDs := o.listIDs(buildIDCondition(rejectedIDs)), o.listIDs("active = 0")
	deletedIDs := slices.DeleteFunc(rejectedIDs, func(id string) bool { return slices.Contains(existingIDs, id) })
	// After this, every queued record is older than overlap, and the org has received every earlier write.
	time.Sleep(overlap)
	for o.host.inFlightRequestCount.Load() > 0 {
		time.Sleep(10 * time.Millisecond)
	}
	o.org.Wait()
	o.org.departures.forbidWrites("rejected and deleted", deletedIDs)
	o.org.departures.forbidWrites("excluded", excludedIDs)
}

func (o *operator) dropRejects(keys []string) {
	if len(keys) == 0 {
		return
	}
	args := []string{"rejects", "drop"}
	for _, key := range keys {
		args = append(args, "--key", key)
	}
	type dropResult struct {
		DroppedCount int `json:"dropped"`
		QueuedCount  int `json:"left_queued"`
	}
	for _, result := range runCommand[dropResult](o.T, o.host, args, 1) {
		if result.DroppedCount+result.QueuedCount != len(keys) {
			o.Errorf("rejects drop reported %+v for %d listed rejects", result, len(keys))
		}
		o.counters.add(droppedRejects, result.DroppedCount)
	}
}

// resolveRejects ends a scenario. It checks that exactly the invalid rows are rejects, corrects
// them, runs syncd until it is idle, and reports the writes that revalidation forbids.
func (o *operator) resolveRejects() {
	const isInvalid = "active = 1 AND note = '" + invalidNote + "'"
	o.execute(buildUpdate(o.random, invalidNote, "active = 1 AND id % 100 = 0"))
	invalidIDs := o.listIDs(isInvalid)
	o.host.runUntilIdle(o.T, len(invalidIDs), "--sweep")
	o.host.verifyRejects(o.T, invalidIDs)
	o.host.waitForHealth(o.T, map[string][]string{"accounts": {"REJECTS"}})

	o.execute(buildUpdate(o.random, newNote(o.random), isInvalid))
	o.host.runUntilIdle(o.T, 0)
	violations := o.org.departures.listViolations()
	o.Logf("%s deleted %d records: %d sent after leaving the source",
		o.org.name(), o.org.Stats().Deleted, len(violations))
	reportExamples(o.T, o.org.name(), violations)
}

func (o *operator) listIDs(condition string) (ids []string) {
	o.retryQuery(func() error { return o.table.db.Select(&ids, "SELECT id FROM accounts WHERE "+condition) })
	return ids
}

// execute returns the number of rows that statement has changed.
func (o *operator) execute(statement string) (rowCount int) {
	o.retryQuery(func() error {
		result, err := o.table.db.Exec(statement)
		if err != nil {
			return err
		}
		n, err := result.RowsAffected()
		rowCount = int(n)
		return err
	})
	return rowCount
}

// retryQuery repeats query after an error, such as a deadlock or a connection that a restart has closed.
func (o *operator) retryQuery(query func() error) {
	var err error
	for range 2 * writerCount {
		if err = query(); err == nil {
			return
		}
	}
	o.Error(err)
}
