package batch

// A dependencyTracker lets records that refer to other records of the same step,
// such as an account and its parent account, be delivered in one run in any
// order. A record whose parent is missing is deferred, and not sent again until
// the parent is written or no pass makes progress.
type dependencyTracker struct {
	// isMissing has the parents that a record has waited for. A value is false if
	// the parent may have been written since a child was last sent.
	isMissing map[lockKey]bool
	// hasWaiters is true if a task has been deferred in the current pass.
	hasWaiters bool
	// lastWaiterVersion is the highest version that has waited. Those up to lastDisabledVersion no longer may.
	lastWaiterVersion, lastDisabledVersion uint64
}

func newDependencyTracker() *dependencyTracker {
	return &dependencyTracker{isMissing: map[lockKey]bool{}}
}

func (d *dependencyTracker) beginPass() { d.hasWaiters = false }

// disable ends the waiting of the records that have waited so far: each is sent, and a
// missing parent is a reject. The records of a later poll may still wait.
func (d *dependencyTracker) disable() { d.lastDisabledVersion = d.lastWaiterVersion }

// canWaitForParent reports whether the parent of t may still be written in this run.
func (d *dependencyTracker) canWaitForParent(t *task) bool {
	return t.change.DependsOnKey != "" && t.record.Version > d.lastDisabledVersion
}

// isParentMissing reports whether sending t now is expected to fail.
func (d *dependencyTracker) isParentMissing(t *task) bool {
	return d.canWaitForParent(t) && d.isMissing[newTargetLockKey(t.stage.writeOptions.KeySpace, t.change.DependsOnKey)]
}

// waitForParent starts to track the parent of a task that is being deferred.
func (d *dependencyTracker) waitForParent(t *task) {
	d.hasWaiters, d.lastWaiterVersion = true, max(d.lastWaiterVersion, t.record.Version)
	key := newTargetLockKey(t.stage.writeOptions.KeySpace, t.change.DependsOnKey)
	if _, ok := d.isMissing[key]; !ok {
		d.isMissing[key] = false
	}
}

// markSent assumes that the tracked parents of tasks are missing until a write proves otherwise.
func (d *dependencyTracker) markSent(tasks []*task) {
	for _, t := range tasks {
		d.update(t.stage, t.change.DependsOnKey, true)
	}
}

// markApplied records that the record of t, and therefore its parent, exists.
func (d *dependencyTracker) markApplied(t *task) {
	d.update(t.stage, t.change.TargetKey, false)
	d.update(t.stage, t.change.DependsOnKey, false)
}

func (d *dependencyTracker) update(s *stage, targetKey string, isMissing bool) {
	if targetKey == "" {
		return
	}
	key := newTargetLockKey(s.writeOptions.KeySpace, targetKey)
	if _, ok := d.isMissing[key]; ok {
		d.isMissing[key] = isMissing
	}
}
