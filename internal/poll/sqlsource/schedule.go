package sqlsource

import (
	"context"
	"time"

	"syncd/internal/poll"
)

// With sweep: auto, the interval is autoSweepFactor times the database's time for the last sweep, between
// minAutoSweepInterval and config.Poll.Sweep.
const (
	autoSweepFactor      = 1000
	minAutoSweepInterval = 5 * time.Minute
)

// isSweepRequired reports whether a new sweep must begin, even beside another job's.
func (l *loader) isSweepRequired() bool {
	if len(l.source.watermarks) == 0 {
		return true
	}
	if l.cursor.Sweep != nil {
		return l.cursor.Sweep.LastKey == nil // It has no range to resume from.
	}
	return l.isSweepOverdue()
}

func (l *loader) isSweepOverdue() bool {
	return l.source.spec.Sweep > 0 && l.getTimeSinceSweep() >= l.source.spec.Sweep
}

func (l *loader) isAutoSweepDue() bool {
	interval := max(autoSweepFactor*time.Duration(l.cursor.LastSweepMS)*time.Millisecond, minAutoSweepInterval)
	return l.source.spec.IsSweepAuto && l.getTimeSinceSweep() >= interval
}

func (l *loader) getTimeSinceSweep() time.Duration { return l.plan.now.Sub(l.cursor.LastSweptAt).Abs() }

// decideSweep returns the scope of this load's sweep, or poll.Changes if it has none. An automatic sweep begins or
// resumes only with the connection's sweep lock, and is otherwise left to a later load. Any other sweep takes the
// lock if it is free. The caller calls unlock if it is not nil.
func (l *loader) decideSweep(ctx context.Context, isRequested bool) (scope poll.Scope, unlock func(), err error) {
	pending := l.cursor.Sweep
	switch {
	case isRequested || l.isSweepRequired():
		l.cursor.Sweep = &sweepState{StartedAt: l.plan.now}
		return poll.Sweep, l.session.TryLockSweep(), nil
	case pending != nil && (!pending.IsAuto || l.isSweepOverdue()):
		return poll.SweepResume, l.session.TryLockSweep(), nil
	case pending == nil && !l.isAutoSweepDue():
		return poll.Changes, nil, nil
	}
	unlock, err = l.session.LockSweep(ctx)
	switch {
	case unlock == nil:
		return poll.Changes, nil, err
	case pending != nil:
		return poll.SweepResume, unlock, nil
	}
	l.cursor.Sweep = &sweepState{StartedAt: l.plan.now, IsAuto: true}
	return poll.Sweep, unlock, nil
}
