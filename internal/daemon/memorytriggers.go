package daemon

import (
	"context"
	"slices"
	"sync"
	"time"

	"syncd/internal/config"
	"syncd/internal/state"
)

// A memoryTriggerTable holds the triggers of all jobs of a daemon that has no
// state.Cluster. It is kept across config reloads. The zero value is ready to use.
type memoryTriggerTable struct {
	// mu also guards the fields of the stores.
	mu     sync.Mutex
	stores map[string]*memoryTriggerStore
	// lastFinishedAt is the latest finishedAt of any job.
	lastFinishedAt time.Time
}

// A memoryTriggerStore is one job's part of a memoryTriggerTable. It is also its own
// claimedRun: a job has one worker, and a run locks the job's state itself.
type memoryTriggerStore struct {
	table          *memoryTriggerTable
	parentFinished chan struct{}
	parentNames    []string
	triggers       state.Triggers
	finishedAt     time.Time
}

// openStore returns the job's store, with its schedule counting from tickedAt. From an
// earlier config it keeps a pending request and, unless spec.After has changed, which
// parents have finished.
func (t *memoryTriggerTable) openStore(spec *config.Job, tickedAt time.Time) *memoryTriggerStore {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.stores == nil {
		t.stores = map[string]*memoryTriggerStore{}
	}
	s, ok := t.stores[spec.Name]
	if !ok {
		s = &memoryTriggerStore{table: t, parentFinished: make(chan struct{}, 1)}
		t.stores[spec.Name] = s
	}
	if !slices.Equal(s.parentNames, spec.After) {
		s.parentNames, s.triggers.FollowedAt = spec.After, t.lastFinishedAt
	}
	s.triggers.TickedAt, s.triggers.RetryAt = tickedAt, time.Time{}
	return s
}

func (s *memoryTriggerStore) read(context.Context) (state.Triggers, error) {
	s.table.mu.Lock()
	defer s.table.mu.Unlock()
	return s.readLocked(), nil
}

func (s *memoryTriggerStore) readLocked() state.Triggers {
	triggers := s.triggers
	triggers.Now, triggers.ParentFinishedAt = time.Now(), map[string]time.Time{}
	for _, name := range s.parentNames {
		if parent, ok := s.table.stores[name]; ok {
			triggers.ParentFinishedAt[name] = parent.finishedAt
		}
	}
	return triggers
}

func (s *memoryTriggerStore) requestRun(context.Context) error   { return s.setRequested(true) }
func (s *memoryTriggerStore) clearRequest(context.Context) error { return s.setRequested(false) }

func (s *memoryTriggerStore) setRequested(isRequested bool) error {
	s.table.mu.Lock()
	defer s.table.mu.Unlock()
	s.triggers.Requested = isRequested
	return nil
}

func (s *memoryTriggerStore) claimRun(_ context.Context, consume func(*state.Triggers) bool) (claimedRun, error) {
	s.table.mu.Lock()
	defer s.table.mu.Unlock()
	triggers := s.readLocked()
	if !consume(&triggers) {
		return nil, nil
	}
	s.triggers = triggers
	return s, nil
}

func (s *memoryTriggerStore) changes() <-chan struct{} { return s.parentFinished }

// pollInterval bounds the delay after a suspend or a step of the wall clock, which timers do not notice.
func (*memoryTriggerStore) pollInterval() time.Duration { return time.Minute }

func (*memoryTriggerStore) Guard(ctx context.Context) context.Context { return ctx }

func (s *memoryTriggerStore) Release(finished bool, retryAt time.Time) {
	t := s.table
	t.mu.Lock()
	defer t.mu.Unlock()
	s.triggers.RetryAt = retryAt
	if !finished {
		return
	}
	// Finish times must increase strictly, even if the wall clock is set back.
	s.finishedAt = time.Now().Round(0)
	if !s.finishedAt.After(t.lastFinishedAt) {
		s.finishedAt = t.lastFinishedAt.Add(time.Nanosecond)
	}
	t.lastFinishedAt = s.finishedAt
	for _, child := range t.stores {
		if slices.ContainsFunc(child.parentNames, func(name string) bool { return t.stores[name] == s }) {
			sendSignal(child.parentFinished)
		}
	}
}
