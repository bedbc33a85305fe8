package batch

import (
	"context"
	"slices"
	"time"

	"syncd/internal/ledger"
)

// listKeysTimeout bounds the one request that the scheduler makes in its own goroutine.
const listKeysTimeout = 5 * time.Second

// keySnapshots lets a first load omit its before-image reads. Before a step writes its first new row, it lists the
// keys that the object has. The list is stored, and applies to the rows that were queued by then, in any run.
type keySnapshots struct {
	queue      Queue
	checkpoint *checkpointer
	// queuedCount is Config.QueuedCount.
	queuedCount int
}

// provesNew reports whether the record of t is known not to exist.
func (k *keySnapshots) provesNew(ctx context.Context, t *task) (bool, error) {
	s, write := t.stage, t.write()
	mayHaveWritten := func(o ledger.Operation) bool {
		isOtherItem := o.Step == write.Spec.Step && o.Item != write.Item && o.Fields.Key != write.Fields.Key
		return o.Object == write.Spec.Object && o.State != ledger.LookupDone && !isOtherItem
	}
	mayExist := t.isShared || t.record.Retry || t.record.History.Contains(mayHaveWritten)
	if mayExist || !s.writeOptions.Differ.CanListKeys() {
		return false, nil
	}
	isKeyMiss := func(miss missLock) bool {
		return miss.lookup.lookupOptions.Spec == s.writeOptions.KeyLookupSpec && miss.query.Key == t.change.TargetKey
	}
	if slices.ContainsFunc(t.record.missLocks, isKeyMiss) {
		return true, nil // The job's own lookup has not found the key.
	}
	if s.keySnapshot == nil {
		if err := k.loadSnapshot(ctx, s); err != nil {
			return false, err
		}
	}
	t.isNewBySnapshot = s.keySnapshot.Excludes(write.Fields.Key, t.record.Version)
	return t.isNewBySnapshot, nil
}

// loadSnapshot sets s.keySnapshot. It takes a new one only if the queue would need more than one read.
func (k *keySnapshots) loadSnapshot(ctx context.Context, s *stage) (err error) {
	space, differ := s.writeOptions.KeySpace, s.writeOptions.Differ
	s.keySnapshot, err = k.queue.ReadKeySnapshot(ctx, space)
	if err != nil || s.keySnapshot != nil {
		return err
	}
	s.keySnapshot = &ledger.KeySnapshot{KeySpace: space}
	if k.queuedCount <= differ.ReadBatchSize() {
		return nil
	}
	timeout := listKeysTimeout
	if s.isBypassable {
		timeout = silenceTimeout // The other connections wait meanwhile.
	}
	listCtx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	targetKeys, isComplete, listErr := differ.ListKeys(listCtx)
	if listErr != nil {
		return nil // The run reads each record instead, and retries or reports the fault then.
	}
	s.keySnapshot.IsComplete = isComplete
	for _, targetKey := range targetKeys {
		s.keySnapshot.Keys = append(s.keySnapshot.Keys, ledger.HashTargetKey(space, targetKey))
	}
	slices.Sort(s.keySnapshot.Keys)
	k.checkpoint.putKeySnapshot(s.keySnapshot)
	if err := k.checkpoint.save(ctx); err != nil {
		return err
	}
	s.keySnapshot, err = k.queue.ReadKeySnapshot(ctx, space)
	return err
}

// invalidateKeySnapshot ends the use of the snapshot of s, because another client creates records with its keys.
func invalidateKeySnapshot(s *stage, checkpoint *checkpointer) {
	if s.keySnapshot.IsComplete {
		s.keySnapshot = &ledger.KeySnapshot{KeySpace: s.writeOptions.KeySpace}
		checkpoint.putKeySnapshot(s.keySnapshot)
	}
}
