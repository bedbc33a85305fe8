package job

import (
	"context"
	"math"

	"syncd/internal/batch"
	"syncd/internal/commit"
	"syncd/internal/targets"
)

// Amounts of a daily API quota are in billionths of it, so that it takes no call to find a budget spent.
const (
	wholeQuota = 1_000_000_000
	retryQuota = wholeQuota * 5 / 100
	// largeCauseQuota leaves a fifth of retryQuota to the causes with few rejects.
	largeCauseQuota = retryQuota * 4 / 5
)

// A retryBudget limits the API calls that the retries of all jobs make on each target within 24 hours.
// A job with several targets charges all its calls to each that has a quota.
type retryBudget struct {
	*environment
	// The counts are the run's at the beginning of the round.
	callCount, retriedCount, completedCount int
	// isConsulted is true if the round has called countAffordable.
	isConsulted bool
}

func formatRetryCounterName(connectionID string) string { return "retries " + connectionID }

func (b *retryBudget) beginRound(ctx context.Context) {
	report := b.report
	b.callCount, b.retriedCount = targets.GetCallCount(ctx), report.Retried
	b.completedCount, b.isConsulted = report.Successful+report.Failed, false
}

// countAffordable returns how many rejects the round may retry, if each step sends all of them in batches.
func (b *retryBudget) countAffordable(ctx context.Context, isLargeCause bool) (int, error) {
	allowed := retryQuota
	if isLargeCause {
		allowed = largeCauseQuota
	}
	remaining := map[string]int{}
	for id := range b.plan.Targets {
		spent, err := b.runner.Store.ReadSharedCounter(ctx, formatRetryCounterName(id))
		if err != nil || spent >= allowed {
			return 0, err
		}
		remaining[id] = allowed - spent
	}
	// The responses state the quotas.
	b.isConsulted = true
	if err := b.plan.ResolveAvailableSchemas(ctx); err != nil {
		return 0, err
	}
	callCount := math.MaxInt32
	for id, target := range b.plan.Targets {
		if quota, ok := target.Capabilities().KnownQuota(); ok {
			callCount = min(callCount, remaining[id]*quota.Max/wholeQuota-(targets.GetCallCount(ctx)-b.callCount))
		}
	}
	stepCount, batchSize := measureSteps(b.plan.BuildSteps(commit.Workload{}))
	return max(callCount, 0) / max(stepCount, 1) * batchSize, nil
}

// measureSteps returns the number of steps that send batches of a row, and the smallest of their batch sizes.
func measureSteps(steps []batch.Step) (stepCount, batchSize int) {
	batchSize = maxQueuedRetries
	for _, step := range steps {
		if step.Lookup != nil && !step.OnDelete {
			stepCount, batchSize = stepCount+1, min(batchSize, step.Lookup.Options().BatchSize)
		}
		if step.Write != nil && !step.OnDelete && step.Write.Options().BulkMode != batch.BulkOnly {
			stepCount, batchSize = stepCount+1, min(batchSize, step.Write.Options().BatchSize)
		}
	}
	return stepCount, batchSize
}

// chargeRound stores the retries' share of the round's calls, which is their share of its completed records.
func (b *retryBudget) chargeRound(ctx context.Context) error {
	callCount := float64(targets.GetCallCount(ctx) - b.callCount)
	completedCount := b.report.Successful + b.report.Failed - b.completedCount
	if completedCount > 0 || !b.isConsulted {
		callCount *= float64(b.report.Retried-b.retriedCount) / float64(max(completedCount, 1))
	}
	for id, target := range b.plan.Targets {
		quota, ok := target.Capabilities().KnownQuota()
		if !ok || quota.Max <= 0 || callCount == 0 {
			continue
		}
		amount := int(callCount * wholeQuota / float64(quota.Max))
		if err := b.state.AddToCounter(ctx, formatRetryCounterName(id), amount); err != nil {
			return err
		}
	}
	return nil
}
