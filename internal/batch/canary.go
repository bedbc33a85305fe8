package batch

// A canary keeps a large bulk load from beginning until the target has applied half of
// one batch. A bulk load has no results until all of its rows are sent, so without
// a canary MaxFailedAuto could not stop a run in which every row fails.
type canary struct {
	// remainingCount is the number of tasks that may still be sent in batches. It is 0 once the load may begin.
	remainingCount int
}

func newCanary(config *Config, s *stage, recordCount int) canary {
	if config.MaxFailed != MaxFailedAuto || recordCount <= maxSampleSize || !s.sendsBatches() {
		return canary{}
	}
	return canary{remainingCount: maxSampleSize}
}

func (c *canary) isPending() bool { return c.remainingCount > 0 }

// addResults counts the results of one batch.
func (c *canary) addResults(appliedCount, resultCount int) {
	c.remainingCount -= resultCount
	if resultCount > 0 && 2*appliedCount >= resultCount {
		c.remainingCount = 0
	}
}

// sendCanaryBatch moves a batch of the tasks that wait for the bulk load of step s
// to the batcher, unless the previous one has yet to return.
func sendCanaryBatch(s *stage, bulk *bulkLoader, batcher *batcher) {
	if batcher.hasWork(s) {
		return
	}
	for i, t := range bulk.removeTasks(func(t *task) bool { return t.stage == s }) {
		if i < s.batchSize {
			batcher.addTask(t)
		} else {
			bulk.addTask(t)
		}
	}
}
