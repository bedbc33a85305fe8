// Package ledger defines what a job stores about each source key, and every
// transition of it. It does no I/O: package state stores these types, and
// package batch decides when a transition happens.
//
// There are two state machines. An [Entry] has the [Status] of a key's latest
// row version:
//
//	Unknown ──Observe (before the job's start)──► Skipped
//	any status ──Observe + MarkQueued──► Queued
//	Queued ──Complete──► Delivered | Filtered | Deleted | Rejected
//	Rejected ──Requeue──► Queued
//	Queued ──Withhold (a retry with no source row)──► Rejected
//	Rejected ──Drop──► Dropped
//	Queued | Rejected ──Invalidate──► Invalidated
//
// The entry's [History] has one [Operation] for each step and for_each item,
// with the [OperationState] of its latest write:
//
//	NotApplied ──MarkSent──► Sent
//	Sent ──MarkApplied──► Applied          a response or a lookup confirmed it
//	Sent ──RevertSent──► previous state    the target returned an error
//	Sent ──MarkExpired──► NotApplied       no response, and too late to be applied
//	Sent ──MarkInDoubt──► InDoubt          no response, and no lookup can decide
//	InDoubt ──ResolveInDoubt──► Applied | NotApplied
//	NotApplied ──MarkRefused──► Refused ──TakeRefusal──► NotApplied
//
// Some writes skip Sent. An idempotent write that no lookup led to goes straight
// to MarkApplied, because it can simply be resent. A row of a bulk load gets its
// state from RecordBulkResult. BeginRepair makes an Applied operation NotApplied.
//
// The other fields of an operation have their transitions in one file for each
// subject: field state in baseline.go, and hold.go, repair.go, restore.go,
// reuse.go and undo.go.
//
// An [Intent] is the write-ahead record of a request: it is stored before the
// request is sent and deleted when the outcome is known.
//
// Every numeric constant and every encoding in this package is part of the
// stored format. Append new values; never renumber.
package ledger
