package batch

import (
	"slices"
	"time"
)

// maxImageAge is the age of a before-image above which a write is not retried without reading it again.
const maxImageAge = 5 * time.Second

// refreshStaleImages returns the request to send at sendAt in place of the retry req: either req, or a read that
// suspends it because its records may have been edited since their before-images.
func refreshStaleImages(req *request, sendAt time.Time) *request {
	isStale := func(t *task) bool { return t.diff.HasRecord && sendAt.Sub(t.imageReadAt) > maxImageAge }
	wasNotRead := func(t *task) bool { return t.imageQuery == nil }
	if !slices.ContainsFunc(req.tasks, isStale) || slices.ContainsFunc(req.tasks, wasNotRead) {
		return req
	}
	for _, t := range req.tasks {
		t.discardImage()
	}
	return &request{stage: req.stage, tasks: req.tasks, retry: req.retry, suspended: req}
}

// resumeWrite sends those tasks of a suspended request that are in the batcher again. They stay one
// request with its retryState, so that a task that causes the fault is still isolated.
func resumeWrite(req *request, b *batcher) {
	req.tasks = b.removeTasks(func(t *task) bool {
		return t.isRefreshed && t.diff.RedirectID == "" && slices.Contains(req.tasks, t)
	})
	if len(req.tasks) > 0 {
		b.scheduleRequest(req, 0)
	}
}
