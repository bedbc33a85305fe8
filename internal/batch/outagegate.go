package batch

import (
	"time"

	"syncd/internal/ledger"
)

// An outageGate keeps the records of one pass from waiting in memory for a step that is unavailable,
// and keeps the pass from reading the blocks that have only such records.
type outageGate struct {
	outages    *Outages
	stages     []*stage
	dispatcher *dispatcher

	// awaited is a step for which a record or block of this pass waits, or nil.
	awaited *stage
	// congestedAt is, for each step, when a full batch last had to wait for its silent connection.
	congestedAt map[*stage]time.Time
	// openBlocks has the blocks that were read, and of which no record has been deferred for another reason.
	openBlocks map[uint64]*openBlock
}

// An openBlock is a stored block that may become a waitingBlock.
type openBlock struct {
	minID           uint64
	unreleasedCount int
	awaited         *stage
}

func newOutageGate(r *run, dispatcher *dispatcher) *outageGate {
	return &outageGate{
		outages: r.outages, stages: r.stages, dispatcher: dispatcher,
		congestedAt: map[*stage]time.Time{}, openBlocks: map[uint64]*openBlock{},
	}
}

// isUnavailable reports whether the connection of s is down, or is silent and can take no more requests.
func (g *outageGate) isUnavailable(s *stage) bool {
	if g.outages.isDown(s) {
		return true
	}
	return g.dispatcher.isSilent(s) &&
		(g.dispatcher.countFreeSlots(s) <= 0 || time.Since(g.congestedAt[s]) < silenceTimeout)
}

// observeUnsentBatch is called when a full batch of s is left after the requests have been built.
// That happens even with free slots, if the step limits its reads or sends one request at a time.
func (g *outageGate) observeUnsentBatch(s *stage) {
	if g.dispatcher.isSilent(s) {
		g.congestedAt[s] = time.Now()
	}
}

// skipWaitingBlocks returns the ID from which to read the queue in place of minID.
func (g *outageGate) skipWaitingBlocks(minID uint64) uint64 {
	for {
		block, ok := g.outages.waitingBlocks[minID]
		if !ok || !g.isUnavailable(g.stages[block.stepIndex]) {
			return minID
		}
		g.awaited, minID = g.stages[block.stepIndex], block.id+1
	}
}

// beginBlock is called with the queued records of the first block from minID.
func (g *outageGate) beginBlock(minID uint64, records []*ledger.Record) {
	delete(g.outages.waitingBlocks, minID)
	g.openBlocks[records[0].Block] = &openBlock{minID: minID, unreleasedCount: len(records)}
}

// releaseRecord is called with each record that leaves the pass.
func (g *outageGate) releaseRecord(r *activeRecord) {
	if r.awaited != nil {
		g.awaited = r.awaited
	}
	block := g.openBlocks[r.Block]
	if block == nil {
		return
	}
	if r.awaited != nil && (block.awaited == nil || r.awaited.index < block.awaited.index) {
		block.awaited = r.awaited
	}
	block.unreleasedCount--
	staysForOtherReason := r.awaited == nil && r.disposition() != completed
	if staysForOtherReason || block.unreleasedCount == 0 {
		delete(g.openBlocks, r.Block)
	}
	if staysForOtherReason || block.unreleasedCount > 0 || block.awaited == nil {
		return
	}
	if g.outages.waitingBlocks == nil {
		g.outages.waitingBlocks = map[uint64]waitingBlock{}
	}
	g.outages.waitingBlocks[block.minID] = waitingBlock{id: r.Block, stepIndex: block.awaited.index}
}
