package web

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"syncd/internal/fault"
	"syncd/internal/job"
	"syncd/internal/redact"
	"syncd/internal/undo"
)

const (
	// maxListedFindings bounds undoOutcome.Findings.
	maxListedFindings = 100
	// undoDrainTimeout is how long the requests of an undo may stay in flight once its backend has ended.
	undoDrainTimeout = 10 * time.Second
)

// An undoOutcome is the result of an undo or its dry run.
type undoOutcome struct {
	// Report is nil if ErrorText is set.
	Report    *undo.Report
	ErrorText string
	// Findings are the first of FindingCount.
	Findings     []*undo.Finding
	FindingCount int
}

func (j jobResource) runUndo(ctx context.Context, undone *job.Report, options undo.Options) *undoOutcome {
	outcome := &undoOutcome{}
	options.Drain = j.backend.lifetime.Done()
	options.OnFinding = func(finding *undo.Finding) error {
		outcome.FindingCount++
		if len(outcome.Findings) < maxListedFindings {
			outcome.Findings = append(outcome.Findings, finding)
		}
		return nil
	}
	err := fault.RecoverPanic(func() (err error) {
		outcome.Report, err = undo.Run(ctx, j.backend.runner, j.spec, undone, options)
		return err
	})
	if err != nil {
		outcome.Report, outcome.ErrorText = nil, redact.String(err.Error())
	}
	return outcome
}

// An undoTask is an undo that runs in the background. outcome is set before done is closed.
type undoTask struct {
	progress job.Progress
	done     chan struct{}
	outcome  *undoOutcome
}

// getOutcome returns nil while the task is running.
func (t *undoTask) getOutcome() *undoOutcome {
	select {
	case <-t.done:
		return t.outcome
	default:
		return nil
	}
}

// An undoTracker holds the latest undoTask of each run, by the run's ID.
type undoTracker struct {
	mu    sync.Mutex
	tasks map[string]*undoTask
}

// startTask calls run in a goroutine, unless an undo of the run is in progress.
func (u *undoTracker) startTask(runID string, run func(*job.Progress) *undoOutcome) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if task, ok := u.tasks[runID]; ok && task.getOutcome() == nil {
		return
	}
	task := &undoTask{done: make(chan struct{})}
	u.tasks[runID] = task
	go func() {
		defer close(task.done)
		task.outcome = run(&task.progress)
	}()
}

func (u *undoTracker) findTask(runID string) *undoTask {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.tasks[runID]
}

func (u *undoTracker) wait() {
	u.mu.Lock()
	tasks := slices.Collect(maps.Values(u.tasks))
	u.mu.Unlock()
	for _, task := range tasks {
		<-task.done
	}
}

// An undoView is the data of undo.html. It is the preview unless IsStarted.
type undoView struct {
	frame
	RunID                     string
	DeletesCreated, IsStarted bool
	// Outcome is nil on a partial preview, and while the undo runs. Progress is set in the latter case.
	Outcome  *undoOutcome
	Progress *runProgress
}

func confirmUndo(r *pageRequest) (view, error) {
	undone, err := r.findRun()
	if err != nil {
		return nil, err
	}
	v := &undoView{
		frame: r.newFrame("undo.html", "Undo this run?"), RunID: undone.Run,
		DeletesCreated: r.getValue("delete_created") != "",
	}
	if !r.isComplete() {
		v.PendingText = "Comparing the run's changes with the target"
		return v, nil
	}
	v.Outcome = r.runUndo(r.ctx, undone,
		undo.Options{DryRun: true, DeleteCreated: v.DeletesCreated, Progress: &job.Progress{}})
	return v, nil
}

func performUndo(r *pageRequest) (actionResult, error) {
	undone, err := r.findRun()
	if err != nil {
		return actionResult{}, err
	}
	resource, deletesCreated := r.jobResource, r.getValue("delete_created") != ""
	r.backend.undos.startTask(undone.Run, func(progress *job.Progress) *undoOutcome {
		ctx, abort := context.WithCancelCause(context.Background())
		defer abort(nil)
		defer context.AfterFunc(resource.backend.lifetime, func() {
			time.AfterFunc(undoDrainTimeout, func() { abort(errBackendEnded) })
		})()
		return resource.runUndo(ctx, undone, undo.Options{DeleteCreated: deletesCreated, Progress: progress})
	})
	return actionResult{nextURL: formatJobURL(r.spec.Name, "runs/"+undone.Run+"/undo/result")}, nil
}

func readUndoResult(r *pageRequest) (view, error) {
	runID := r.http.PathValue("id")
	task := r.backend.undos.findTask(runID)
	if task == nil {
		return nil, newRequestError(http.StatusNotFound,
			"This host has not undone that run since it loaded its config. "+
				"The job's runs list every undo. One that was interrupted can be repeated.")
	}
	v := &undoView{frame: r.newFrame("undo.html", "Undo"), RunID: runID, IsStarted: true, Outcome: task.getOutcome()}
	if v.Outcome == nil {
		v.IsLive = true
		v.Progress = &runProgress{
			QueuedCount: task.progress.Queued.Load(), CompletedCount: task.progress.CompletedCount.Load(),
		}
	}
	return v, nil
}
