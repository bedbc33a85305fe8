package job

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"sync"

	"syncd/internal/config"
	"syncd/internal/shutdown"
)

// A Sequence runs jobs once each, in order. A job that fails keeps only the jobs
// that name it in `after` from running.
type Sequence struct {
	Runner *Runner
	Jobs   []*config.Job
	// AllowsOverlap starts the next job as soon as the latest has a CodeConnectionFailing problem.
	AllowsOverlap bool
	// NewOptions is called just before each job starts, by the goroutine that ranges over Run.
	NewOptions func(*config.Job) Options
}

// Run yields each job's report when it ends. If the caller stops early, the runs in progress are cancelled.
func (s Sequence) Run(ctx context.Context) iter.Seq[*Report] {
	return func(yield func(*Report) bool) {
		var group sync.WaitGroup
		defer group.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		reports := make(chan *Report, len(s.Jobs))
		order := newRunOrder(s.Jobs)
		// turnEnded is closed when the latest job's connection is failing. It is nil if the next job may start.
		var turnEnded chan struct{}
		var latestName string
		for len(order.isOpen) > 0 {
			if turnEnded == nil && order.hasReadyJob() {
				spec, skipErr := order.takeReadyJob()
				ended, options := make(chan struct{}), s.NewOptions(spec)
				turnEnded, latestName = ended, spec.Name
				endTurn := sync.OnceFunc(func() { close(ended) })
				group.Go(func() { reports <- s.runJob(ctx, spec, options, skipErr, endTurn) })
			}
			select {
			case <-turnEnded:
				turnEnded = nil
			case report := <-reports:
				order.endJob(report)
				if report.Job == latestName {
					turnEnded = nil
				}
				if !yield(report) {
					return
				}
			}
		}
	}
}

// runJob runs a job, or only stores skipErr as its report if that is not nil.
func (s Sequence) runJob(
	ctx context.Context, spec *config.Job, options Options, skipErr error, endTurn func(),
) *Report {
	prepareCtx, stop := shutdown.WithDrain(ctx, options.Drain)
	defer stop()
	if !s.AllowsOverlap {
		endTurn = nil
	}
	run := s.Runner.prepareRun(prepareCtx, spec, outagePolicy{isMonitored: true, onFailing: endTurn})
	if skipErr != nil {
		run.end(result{outcome: outcomeSkipped, err: skipErr})
	}
	return run.Execute(ctx, options)
}

// A runOrder decides which job of a Sequence may start.
type runOrder struct {
	unstarted []*config.Job
	// isOpen has the jobs that have not ended.
	isOpen, isUnfinished map[string]bool
}

func newRunOrder(specs []*config.Job) *runOrder {
	order := &runOrder{unstarted: slices.Clone(specs), isOpen: map[string]bool{}, isUnfinished: map[string]bool{}}
	for _, spec := range specs {
		order.isOpen[spec.Name] = true
	}
	return order
}

func (o *runOrder) isReady(spec *config.Job) bool {
	return !slices.ContainsFunc(spec.After, func(name string) bool { return o.isOpen[name] })
}

func (o *runOrder) hasReadyJob() bool { return slices.ContainsFunc(o.unstarted, o.isReady) }

// takeReadyJob returns the first job whose `after` jobs have ended, and an error if one of those did not finish.
func (o *runOrder) takeReadyJob() (*config.Job, error) {
	index := slices.IndexFunc(o.unstarted, o.isReady)
	spec := o.unstarted[index]
	o.unstarted = slices.Delete(o.unstarted, index, index+1)
	for _, name := range spec.After {
		if o.isUnfinished[name] {
			return spec, fmt.Errorf("not run: it comes after %s, which did not finish", name)
		}
	}
	return spec, nil
}

func (o *runOrder) endJob(report *Report) {
	delete(o.isOpen, report.Job)
	o.isUnfinished[report.Job] = !report.UnblocksFollowers()
}
