// Package commit is the step that maps records to a target's fields and writes
// them. The scheduler groups its writes into batches and bulk loads.
//
// A step passes through three types:
//
//   - [Compiled] needs only the config and the source's columns. It determines the fingerprints.
//   - [Step] is a Compiled whose object and fields are resolved against the target.
//   - [Write] is a Step with the options for one run. It implements [batch.Write].
//
// A Step's differ reduces each change to the fields that have to be sent. It makes a
// comparison with the field state and, if that needs one, with a before-image from its
// recordReader. Values are compared in the form that its normalizer returns.
package commit
