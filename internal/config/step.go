package config

// A Policy selects the records that a step accepts, by whether an earlier step failed them.
//
// Row digests hash its fmt output. Do not add a String method or reorder the constants.
type Policy uint8

// The policies.
const (
	NoFailures Policy = iota
	OnlyFailures
	All
)

// A Step has exactly one action: Set, Enrich, Commit, Log or Fail.
type Step struct {
	// Name is unique in its job. It defaults to the action and the step's number, as in "commit-2".
	Name string
	// HasDefaultName is true if the config sets no name.
	HasDefaultName bool

	Pos     Pos
	Accept  Text
	Policy  Policy
	ForEach Text

	Set    []Assignment
	Enrich *Enrich
	Commit *Commit
	Log    Text
	Fail   Text
}

// An Assignment sets a variable or a field to the value of an expression. Assignments are in file
// order.
type Assignment struct {
	Name  Text
	Value Text
}

// An Expectation is the number of records that a lookup may find.
//
// Row digests hash its fmt output. Do not add a String method or reorder the constants.
type Expectation uint8

// The expectations.
const (
	AnyNumber Expectation = iota
	One
	AtMostOne
)

// Enrich looks records up and sets variables from what it finds.
type Enrich struct {
	From   *Connection
	Object Text
	Match  []Assignment
	Select []Text
	Set    []Assignment
	Expect Expectation
}

// Commit writes records.
type Commit struct {
	To     *Connection
	Object Text
	// Operation is upsert, insert, update or delete; for a file it is insert.
	Operation string
	// Key names members of Fields. Only a database takes more than one.
	Key    []Text
	Fields []Field
	// Size is the batch size, or zero if size is not set or is streaming.
	Size      int
	Streaming bool
	Set       []Assignment

	OnConflict ConflictPolicy
	OnMissing  MissingPolicy

	AssignmentRules bool
	AllowDuplicates bool
}

// A ConflictPolicy decides about a field that has changed in both the source and the target.
type ConflictPolicy uint8

// The conflict policies.
const (
	OverwriteConflict ConflictPolicy = iota
	KeepConflict
	RejectConflict
)

// A MissingPolicy decides about a row whose record was deleted in the target.
type MissingPolicy uint8

// The policies for a missing record.
const (
	RejectMissing MissingPolicy = iota
	RecreateMissing
	SkipMissing
)

// A WriteRule selects when a field is written.
type WriteRule uint8

// The write rules. Unset is OnChange.
const (
	Unset WriteRule = iota
	Always
	OnCreate
	IfEmpty
	OnChange
)

// A Field maps one field of the target. Exactly one of Value and Const is set.
type Field struct {
	Name  Text
	Value Text
	Const *Literal
	// Map is keyed by the source value's text. MapNull is its entry for NULL.
	Map      map[string]Literal
	MapNull  *Literal
	Default  *Literal
	Write    WriteRule
	SkipNull bool
	Truncate bool
}

// A Literal is a constant in its source text, so that 01234 keeps its leading zero.
//
// Row digests hash its fmt output. Do not add a String method, or add or reorder fields.
type Literal struct {
	Text string
	Null bool
}
