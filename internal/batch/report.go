package batch

import (
	"slices"
	"time"

	"syncd/internal/fault"
	"syncd/internal/ledger"
	"syncd/internal/record"
)

// A Report counts what a run did. Retried, Successful, Filtered and Failed count
// completed records. Created, Updated and Deleted count applied writes.
type Report struct {
	Retried    int          `json:"retried"`
	Successful int          `json:"successful"`
	Filtered   int          `json:"filtered"`
	Failed     int          `json:"failed"`
	Created    int          `json:"created"`
	Updated    int          `json:"updated"`
	Deleted    int          `json:"deleted"`
	Steps      []StepReport `json:"steps"`
	Causes     []Cause      `json:"causes,omitempty"`

	// Held is the number of records that were kept back for approval. They are neither Successful nor Failed.
	Held int `json:"held,omitzero"`
	// UnwrittenCount is the number of successful records whose target already had every value.
	UnwrittenCount int `json:"-"`
	// LimitReached is true if the failures exceeded Config.MaxFailed.
	LimitReached bool `json:"-"`
	// BlockedCount is the number of records that stay queued until an unconfirmed write expires, and ResendCount
	// that of the delivered records that are sent once more after that. The first can proceed at ResumeAt.
	BlockedCount int       `json:"-"`
	ResendCount  int       `json:"-"`
	ResumeAt     time.Time `json:"-"`
}

// A StepReport counts the completed records by what one step did with them.
type StepReport struct {
	Name     string `json:"name"`
	Accepted int    `json:"accepted"`
	Skipped  int    `json:"skipped"`
	Failed   int    `json:"failed"`
	Batches  int    `json:"batches"`
}

// A Cause counts the records that failed in one step with one code. Its message
// and key are those of the first.
type Cause struct {
	fault.Failure
	Key   string `json:"key"`
	Count int    `json:"count"`
}

// maxCauses bounds Report.Causes.
const maxCauses = 20

func (r *Report) countRecord(completed *activeRecord, stages []*stage) {
	if completed.Retry {
		r.Retried++
	}
	for i, s := range stages {
		step := &r.Steps[i]
		switch {
		case completed.outcomes.failed.contains(i):
			step.Accepted++
			step.Failed++
		case completed.outcomes.accepted.contains(i):
			step.Accepted++
		case s.OnDelete == completed.Tombstone:
			step.Skipped++
		}
	}
	if completed.HeldFields != nil {
		r.Held++
		return
	}
	if completed.Failure != nil {
		r.countFailure(completed.Key, completed.Failure)
		return
	}
	r.Successful++
	if completed.Filtered {
		r.Filtered++
	}
	if completed.hasUnchangedWrite && !completed.hasAppliedWrite {
		r.UnwrittenCount++
	}
}

func (r *Report) countFailure(key record.Key, failure *fault.Failure) {
	r.Failed++
	index := slices.IndexFunc(r.Causes, func(c Cause) bool { return c.Step == failure.Step && c.Code == failure.Code })
	if index >= 0 {
		r.Causes[index].Count++
	} else if len(r.Causes) < maxCauses {
		r.Causes = append(r.Causes, Cause{Failure: *failure, Key: key.String(), Count: 1})
	}
}

func (r *Report) countWrite(spec *ledger.WriteSpec, result record.Result) {
	switch {
	case spec.Deletes:
		r.Deleted++
	case result.Created:
		r.Created++
	default:
		r.Updated++
	}
}

// stepOutcomes is the steps that accepted a record, and the steps that failed it.
type stepOutcomes struct{ accepted, failed stepSet }

// A stepSet is a bit set of step indexes.
type stepSet [MaxSteps / 64]uint64

func (s *stepSet) add(index int)           { s[index/64] |= 1 << (index % 64) }
func (s *stepSet) contains(index int) bool { return s[index/64]&(1<<(index%64)) != 0 }
