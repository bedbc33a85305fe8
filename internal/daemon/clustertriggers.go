package daemon

import (
	"context"
	"math/rand/v2"
	"time"

	"syncd/internal/config"
	"syncd/internal/job"
	"syncd/internal/shutdown"
	"syncd/internal/state"
)

const (
	// clusterPollInterval is how soon a daemon notices a change that another host has made.
	clusterPollInterval = time.Second
	// Before a claim, a host waits up to claimJitter, then claimDelayPerRun for each of
	// its runs in progress, up to maxClaimDelay. So the least busy host tends to win.
	claimJitter      = 40 * time.Millisecond
	claimDelayPerRun = 40 * time.Millisecond
	maxClaimDelay    = 500 * time.Millisecond
)

// A clusterTriggerStore is a job's triggers in a state that several hosts share.
type clusterTriggerStore struct {
	cluster *state.Cluster
	runner  *job.Runner
	spec    *config.Job
	// countRunning returns the number of this host's runs in progress.
	countRunning func() int
}

func (s *clusterTriggerStore) read(ctx context.Context) (state.Triggers, error) {
	jobState, err := s.runner.OpenState(ctx, s.spec)
	if err != nil {
		return state.Triggers{}, err
	}
	return s.cluster.ReadTriggers(ctx, jobState, s.spec.After)
}

func (s *clusterTriggerStore) requestRun(ctx context.Context) error {
	jobState, err := s.runner.OpenState(ctx, s.spec)
	if err != nil {
		return err
	}
	return s.cluster.RequestRun(ctx, jobState)
}

func (s *clusterTriggerStore) clearRequest(ctx context.Context) error {
	jobState, err := s.runner.OpenState(ctx, s.spec)
	if err != nil {
		return err
	}
	return s.cluster.ClearRequest(ctx, jobState)
}

func (s *clusterTriggerStore) claimRun(ctx context.Context, consume func(*state.Triggers) bool) (claimedRun, error) {
	jobState, err := s.runner.OpenState(ctx, s.spec)
	if err != nil {
		return nil, err
	}
	if err := s.delayClaim(ctx); err != nil {
		return nil, err
	}
	lease, err := s.cluster.ClaimRun(ctx, jobState, s.spec.After, consume)
	if lease == nil {
		return nil, err
	}
	return lease, nil
}

// delayClaim counts the runs after the jitter, because jobs often become due together.
func (s *clusterTriggerStore) delayClaim(ctx context.Context) error {
	if err := shutdown.Sleep(ctx, rand.N(claimJitter)); err != nil {
		return err
	}
	return shutdown.Sleep(ctx, min(time.Duration(s.countRunning())*claimDelayPerRun, maxClaimDelay))
}

func (*clusterTriggerStore) changes() <-chan struct{}    { return nil }
func (*clusterTriggerStore) pollInterval() time.Duration { return clusterPollInterval }
