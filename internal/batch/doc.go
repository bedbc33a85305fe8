// Package batch moves queued records through a job's steps. It is the only code
// that batches, orders, retries and splits requests, and it does not depend on
// SQL, HTTP or any vendor.
//
// [Run] makes passes over the queue. A pass takes each record from the first
// step to the last and skips the operations that its [ledger.History] shows to
// be done. A record that cannot proceed is deferred: it stays queued, and a later
// pass starts it again. A bulk load, a missing parent, a write with no response
// and a crash all resume that way.
//
// One goroutine runs a pass; only the requests run beside it. The path of one
// record, with the type that handles each part:
//
//	queueReader      reads its block: new changes first, and one version of a key at a time
//	intake           starts it, within a memory limit
//	pipeline         applies each step's policy and accept, and creates a task per item
//	lookupExecutor   locks the value, and uses a stored or cached result or queues the task
//	writeExecutor    builds the change, locks the target key and queues the task
//	diffExecutor     reduces the change to the fields that differ, reading the record if it has to
//	WriteGate        holds or postpones a write that needs approval
//	batcher          groups queued tasks into a request (or bulkLoader, into a bulk load)
//	checkpointer     stores the request's intent before it is sent
//	dispatcher       sends it in one of Config.Concurrency slots
//	responseHandler  ends, retries, splits or defers each task, as retrypolicy.go decides
//	workList         hands the record back to the pipeline when its tasks have ended
//	checkpointer     stores the completed record with the next checkpoint
//
// pass.go wires them, and scheduler.go has the loop that drives them. The types
// that control a pass as a whole:
//
//	recovery         begins it by reconciling the intents that are still open
//	passExtender     adds the changes that a daemon polls while work is pending
//	outageGate       defers the records of an unavailable connection, so that the others proceed
//	turnYielder      lets another job that creates the same objects take its turn
//	failureLimit     stops it when too many new records fail
package batch
