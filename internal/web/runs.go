package web

import (
	"net/http"
	"strconv"
	"time"

	"syncd/internal/audit"
	"syncd/internal/job"
)

// inputTimeLayout is that of an <input type="datetime-local">.
const inputTimeLayout = "2006-01-02T15:04"

// A runsView is the data of runs.html.
type runsView struct {
	frame
	Runs []*job.Report
	// Until is the parameter until: the local minute in which the newest listed run may have started.
	Until string
	// NextURL is "" on the last page.
	NextURL string
}

// listReports returns the reports of state.Job.ListRunsBefore.
func (r *pageRequest) listReports(startedAt time.Time, runID string, limit int) ([]*job.Report, error) {
	runs, err := r.state.ListRunsBefore(r.ctx, startedAt, runID, limit)
	if err != nil {
		return nil, err
	}
	reports := make([]*job.Report, len(runs))
	for i := range runs {
		if reports[i], err = audit.DecodeReport(&runs[i]); err != nil {
			return nil, err
		}
	}
	return reports, nil
}

// parseRunCursor returns the start time that the listed runs precede.
func (r *pageRequest) parseRunCursor() (time.Time, error) {
	switch {
	case r.getValue("before") != "":
		milliseconds, err := r.parseNumber("before")
		return time.UnixMilli(milliseconds), err
	case r.getValue("until") != "":
		until, err := time.ParseInLocation(inputTimeLayout, r.getValue("until"), time.Local)
		if err != nil {
			return until, newRequestError(http.StatusBadRequest, "until must be a time such as %s", inputTimeLayout)
		}
		return until.Add(time.Minute), nil
	}
	return endOfTime, nil
}

// parseNumber returns a parameter that is a non-negative integer, or 0 if it is absent.
func (r *pageRequest) parseNumber(name string) (int64, error) {
	number, err := strconv.ParseUint("0"+r.getValue(name), 10, 63)
	if err != nil {
		return 0, newRequestError(http.StatusBadRequest, "%s must be a non-negative integer", name)
	}
	return int64(number), nil
}

func readRuns(r *pageRequest) (view, error) {
	before, err := r.parseRunCursor()
	if err != nil {
		return nil, err
	}
	v := &runsView{frame: r.newFrame("runs.html", "Runs of "+r.spec.Name), Until: r.getValue("until")}
	if v.Runs, err = r.listReports(before, r.getValue("id"), pageSize+1); err != nil {
		return nil, err
	}
	if len(v.Runs) > pageSize {
		v.Runs = v.Runs[:pageSize]
		last := v.Runs[pageSize-1]
		v.NextURL = v.JobURL("runs", "before", strconv.FormatInt(last.Started.UnixMilli(), 10), "id", last.Run)
	}
	if !before.Equal(endOfTime) {
		return v, nil
	}
	if !r.isComplete() {
		v.PendingText = "Looking for unfinished runs"
		return v, nil
	}
	unreported, err := r.state.ListUnreportedRuns(r.ctx)
	var unfinished []*job.Report
	for _, run := range unreported {
		unfinished = append(unfinished,
			&job.Report{Job: r.spec.Name, Run: run.ID, Started: run.StartedAt, Status: audit.Unfinished})
	}
	v.Runs = append(unfinished, v.Runs...)
	return v, err
}

// A runView is the data of run.html.
type runView struct {
	frame
	Report  *job.Report
	Changes []audit.Change
	// NextURL is "" on the last page of Changes.
	NextURL string
}

// findRun returns the report of the run that the {id} wildcard names, or a requestError.
func (r *pageRequest) findRun() (*job.Report, error) {
	id := r.http.PathValue("id")
	report, err := audit.FindRun(r.ctx, r.state, r.spec.Name, id)
	if report == nil && err == nil {
		return nil, newRequestError(http.StatusNotFound, "The history of %s has no run %.100q. "+
			"Old runs expire, and an idle run is replaced by the next idle one.", r.spec.Name, id)
	}
	return report, err
}

// readRun lists the changes that follow the block with the ID in the parameter after, except the first skip of them.
func readRun(r *pageRequest) (view, error) {
	report, err := r.findRun()
	if err != nil {
		return nil, err
	}
	afterID, err := r.parseNumber("after")
	if err != nil {
		return nil, err
	}
	skipCount, err := r.parseNumber("skip")
	if err != nil {
		return nil, err
	}
	v := &runView{frame: r.newFrame("run.html", "Run "+report.Run), Report: report}
	filter := audit.Filter{Run: report.Run, AfterBlockID: uint64(afterID)}
	previousBlockID, blockID, indexInBlock := filter.AfterBlockID, uint64(0), 0
	for change, err := range audit.ReadChanges(r.ctx, r.state, filter) {
		if err != nil {
			return nil, err
		}
		if change.BlockID != blockID {
			previousBlockID, blockID, indexInBlock = max(previousBlockID, blockID), change.BlockID, 0
		}
		if len(v.Changes) == pageSize {
			v.NextURL = v.JobURL("runs/"+report.Run,
				"after", strconv.FormatUint(previousBlockID, 10), "skip", strconv.Itoa(indexInBlock))
			break
		}
		indexInBlock++
		skipCount--
		if skipCount < 0 {
			v.Changes = append(v.Changes, change)
		}
	}
	return v, nil
}
