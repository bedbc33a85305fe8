package batch

import (
	"context"
	"iter"
	"sync/atomic"

	"syncd/internal/fault"
	"syncd/internal/ledger"
	"syncd/internal/record"
)

// A Config is the input of one Run.
type Config struct {
	Steps []Step
	// VariableCount is the length of Record.Vars.
	VariableCount int
	// BlockSize is the maximum number of records that are started together.
	BlockSize int
	// MaxFailed is the number of new failures after which no more blocks are
	// started, -1 for no limit, or MaxFailedAuto. Retries of rejects do not count.
	MaxFailed int
	// QueuedCount is the number of queued records at the start.
	QueuedCount int
	// Concurrency is the maximum number of requests in flight. A connection that records
	// can bypass has as many of its own.
	Concurrency int

	Queue   Queue
	Targets Targets
	// HasKeys reports which keys the source still has. It is nil if the source cannot be read again.
	HasKeys KeyChecker
	// Turn is nil unless the job creates the records that it does not find. It keeps RivalWrites current.
	Turn        Turn
	RivalWrites RivalWrites
	// Gate, if set, may hold or postpone writes.
	Gate WriteGate
	// RunID identifies the run in the change log.
	RunID string
	// RunNumber distinguishes this run's lookup results from those of earlier runs.
	RunNumber uint64
	// Outages, if set, is shared with the job's other runs.
	Outages *Outages
	// Drain, once closed, lets the started records finish and starts no more.
	Drain <-chan struct{}
	// Poller, if set, adds new changes during the run.
	Poller Poller
	// PriorityBlocks is the result of Poller.Poll for the load that preceded the run.
	PriorityBlocks []ledger.BlockRange
	// Progress, if set, is updated during the run.
	Progress *Progress
}

// A Queue is a job's durable state. It has at most one version of each key, and
// is used by one goroutine.
type Queue interface {
	// ReadBlocks yields the queued records of blocks in load order, a stored block at a time.
	ReadBlocks(ctx context.Context, blocks ledger.BlockRange) iter.Seq2[[]*ledger.Record, error]
	// SaveCheckpoint stores all of the checkpoint or none of it.
	SaveCheckpoint(ctx context.Context, checkpoint *ledger.Checkpoint) error
	// ReadIntents yields the open intents by ascending ID.
	ReadIntents(ctx context.Context) iter.Seq2[ledger.Intent, error]
	// ReadEntries returns the ledger entry of each key.
	ReadEntries(ctx context.Context, keys []record.Key) ([]ledger.Entry, error)
	// UpdateHistories calls update with the history of each key, and stores the
	// results in one transaction. A repeated key sees its earlier update.
	UpdateHistories(ctx context.Context, keys []record.Key, update func(index int, history *ledger.History)) error
	// ReadKeySnapshot returns the stored snapshot of space, or nil.
	ReadKeySnapshot(ctx context.Context, space ledger.KeySpace) (*ledger.KeySnapshot, error)
	// ReadOwners returns the owner of each target key.
	ReadOwners(ctx context.Context, scope ledger.OwnerScope, targetKeys []string) ([]ledger.Owner, error)
}

// Targets reconciles open intents, including those of steps that the job no
// longer has. A request that can no longer be made fails with a fault.Reject.
type Targets interface {
	// FindRecordIDs executes a lookup spec and returns the record IDs that match each key.
	FindRecordIDs(ctx context.Context, lookupSpec string, keys []record.Row) ([][]string, error)
	// CommitBulk commits a prepared bulk load and yields the result of each row
	// in order. It applies the rows once, however often it is called.
	CommitBulk(ctx context.Context, commitToken []byte) (iter.Seq[record.Result], error)
}

// isNoLongerPossible reports whether err, from a method of Targets, means that the
// job no longer has the connection, object or field that the request needs.
func isNoLongerPossible(err error) bool { return fault.Is(err, fault.Reject) }

// Progress is the state of a Run, for other goroutines to display.
type Progress struct {
	// CompletedCount is the number of records that have left the queue.
	CompletedCount atomic.Int64
	// BulkRowCount is the number of rows in bulk loads whose results are not yet read.
	BulkRowCount atomic.Int64
	// AwaitingBulk is true from the upload of a bulk load until its results are read.
	AwaitingBulk atomic.Bool
}
