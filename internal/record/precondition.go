package record

// A Precondition is the records that a row's key identified when they were read. Each is indexed like the row, and
// is Absent in the fields that may have any value. An empty Precondition always holds.
type Precondition []Row

// CodePreconditionFailed is the fault code of a row that was not written because its Precondition does not hold.
const CodePreconditionFailed = "EDITED_CONCURRENTLY"
