package check

import (
	"context"
	"slices"
	"strings"
	"time"

	"syncd/internal/config"
	"syncd/internal/plan"
	"syncd/internal/state"
	"syncd/internal/status"
)

// listedRunCount is the number of scheduled runs that reportSchedule lists.
const listedRunCount = 3

func (c *checker) checkJob(ctx context.Context, spec *config.Job) *Section {
	s := &Section{Kind: JobSection, Name: spec.Name}
	bindings := c.readBindings(ctx, spec)
	if bindings.Paused {
		s.addFinding(Warning, config.Pos{}, "the job is paused; to resume it, run `syncd resume %s`", spec.Name)
	}
	source, metadata := c.openSource(ctx, s, spec)
	if source != nil {
		defer source.Close()
	}
	env := plan.Environment{
		Identities: c.identities, OpenTarget: c.Connections.OpenTarget, Bindings: bindings,
		Jobs: c.Config.Jobs,
	}
	var summary state.Summary
	var err error
	if bindings.Job != nil {
		summary, err = bindings.Job.ReadSummary(ctx)
		c.stateSection.addError(config.Pos{}, err)
	}
	p, err := plan.CompileWithState(ctx, spec, metadata, c.Log, bindings.Job, summary)
	if err != nil {
		c.stateSection.addError(config.Pos{}, err)
		return s
	}
	problems, err := p.Examine(ctx, env)
	s.addError(spec.Pos, err)
	s.addError(spec.Pos, p.CheckSource(ctx, source, bindings.Job, summary))
	checkSource(ctx, s, p, source)
	table := describeTable(ctx, s, spec, source)
	for _, m := range p.ListMappings() {
		mappingChecker{m, s, table}.checkAll(ctx, p.Target(m.To))
	}
	checkRowFilters(ctx, s, p)
	// An error that checkPermissions has reported at its field is not repeated at the object.
	s.addProblems(slices.DeleteFunc(problems, func(problem config.Problem) bool {
		return s.hasMessage(problem.Message)
	}))
	reportSchedule(s, spec, time.Now())
	return s
}

func reportSchedule(s *Section, spec *config.Job, now time.Time) {
	if spec.Schedule != nil {
		times := make([]string, listedRunCount)
		for i := range times {
			now = spec.Schedule.Next(now)
			times[i] = now.Format(status.TimeLayout)
		}
		s.addInfo("next runs: %s", strings.Join(times, ", "))
	}
	switch {
	case spec.After != nil:
		s.addInfo("runs after %s", strings.Join(spec.After, " and "))
	case spec.Push != nil:
		s.addInfo("runs when records are pushed")
	case spec.Schedule == nil:
		s.addInfo("with no schedule, it runs only on request, such as with --once")
	}
}
