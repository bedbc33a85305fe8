package verify

import (
	"cmp"
	"context"
	"slices"

	"syncd/internal/batch"
	"syncd/internal/commit"
	"syncd/internal/ledger"
	"syncd/internal/plan"
	"syncd/internal/record"
	"syncd/internal/targets"
)

// A commitStage compares the records of one commit step.
type commitStage struct {
	name       string
	hasForEach bool
	step       *commit.Write
	options    batch.WriteOptions
	write      targets.Write
	target     targets.Target
	reader     *recordReader
	policy     *Policy
	// laterCommits are the commits that follow, including those of on_delete.
	laterCommits []laterCommit
}

type laterCommit struct {
	id       ledger.StepID
	fields   []*targets.Field
	onDelete bool
}

// A comparison is the expected and the actual record of one task at a commit.
type comparison struct {
	task
	// operation is a copy of the task's operation in the ledger, or nil.
	operation *ledger.Operation

	// ledgerID is the ID of the record that the ledger has for the task, or empty.
	ledgerID string
	// expected has a value for each field of the write. It is nil if the row's values are unknown.
	expected record.Row
	// existenceOnlyReason, if set, is why only the record's existence is checked.
	existenceOnlyReason string
	// isEarlierInsert is true if the record was inserted for an earlier version of the row.
	isEarlierInsert bool
	// conflict, if set, names the other row that has the record.
	conflict error
	// overwrittenFields names the fields of the record that a later step has written.
	overwrittenFields []string

	// actual holds the records that were found, in the layout of the recordReader.
	actual     []record.Row
	foundByKey bool

	// finding is nil if the task is not compared.
	finding *Finding
}

func newCommitStage(ctx context.Context, p *plan.Plan, step *batch.Step, later []batch.Step) (*commitStage, error) {
	write := step.Write.(*commit.Write)
	s := &commitStage{
		name: step.Name, hasForEach: step.ForEach != nil, step: write,
		options: write.Options(), write: write.TargetWrite(), target: p.Target(write.Connection()),
		reader: &recordReader{},
	}
	for _, laterStep := range later {
		if write, ok := laterStep.Write.(*commit.Write); ok {
			s.laterCommits = append(s.laterCommits, laterCommit{
				id: write.Options().Step, fields: write.TargetWrite().Fields, onDelete: laterStep.OnDelete,
			})
		}
	}
	if s.options.Appends {
		return s, nil
	}
	var err error
	s.reader, err = newRecordReader(ctx, s.target, s.write, p.Spec.MaxConcurrency)
	return s, err
}

func (s *commitStage) canCreate() bool {
	return s.write.Operation == targets.Insert || s.write.Operation == targets.Upsert
}

// findOperation returns a copy of the operation of t at the stage, or nil.
func (s *commitStage) findOperation(t task) *ledger.Operation {
	if operation, ok := t.row.History.Get(ledger.OperationKey{Step: s.options.Step, Item: t.item.ID}); ok {
		return &operation
	}
	return nil
}

// computeExpected sets c.ledgerID, c.expected and c.existenceOnlyReason. It
// reports false if the task has no record to compare.
func (s *commitStage) computeExpected(c *comparison) bool {
	if !c.row.hasValues() {
		return s.expectLedgerRecord(c)
	}
	if !s.resolveLedgerID(c) {
		return false
	}
	c.expected = make(record.Row, len(s.write.Fields))
	for i, field := range s.write.Fields {
		value, err := s.step.ComputeValue(c.bindRecord(), i)
		if err != nil {
			value = absentValue
			// The lookup that supplied the ID may no longer find a record that was edited. The ledger still has it.
			if field != s.write.Object.ID || c.ledgerID == "" {
				c.row.recordError(err)
			}
		}
		c.expected[i] = value
	}
	if c.row.Failure != nil {
		return s.expectLedgerRecord(c)
	}
	s.write.OmitOtherVariants(c.expected)
	c.existenceOnlyReason = cmp.Or(c.row.staleReason, c.existenceOnlyReason)
	return true
}

// resolveLedgerID sets c.ledgerID if the ledger has a record for the task. It
// reports false for a completed row that has none, which the step did not write.
func (s *commitStage) resolveLedgerID(c *comparison) bool {
	if c.operation != nil && c.row.isCurrentWrite(*c.operation) {
		c.ledgerID = c.operation.RecordID
		return true
	}
	if recordID, ok := s.takeMissingFinding(c.row); ok {
		c.ledgerID = recordID
		return true
	}
	wasInserted := c.operation != nil && c.operation.Inserted
	if wasInserted && (c.row.isCompleted || len(s.write.Key) == 0) {
		c.ledgerID = c.operation.RecordID
		c.existenceOnlyReason = "the job wrote it for an earlier version of the row"
		c.isEarlierInsert = len(s.write.Key) == 0 || s.write.IsKeyedByID()
		return true
	}
	return !c.row.isCompleted
}

// expectLedgerRecord is computeExpected for a row whose values are unknown.
func (s *commitStage) expectLedgerRecord(c *comparison) bool {
	if !s.reader.canReadByID() || c.operation == nil || c.operation.RecordID == "" {
		return false
	}
	c.expected = nil
	c.ledgerID = c.operation.RecordID
	c.existenceOnlyReason = "the row's values are not known"
	return true
}

// takeMissingFinding removes the Missing finding of an earlier step that can only
// update the object, if this stage can create the record. It returns the record's ID.
func (s *commitStage) takeMissingFinding(row *RowCheck) (recordID string, ok bool) {
	if !s.canCreate() || !row.isCompleted {
		return "", false
	}
	index := slices.IndexFunc(row.Findings, func(f *Finding) bool {
		return f.State == Missing && !f.stage.canCreate() && f.stage.options.Object == s.options.Object
	})
	if index < 0 {
		return "", false
	}
	recordID = row.Findings[index].ID
	row.Findings = slices.Delete(row.Findings, index, index+1)
	return recordID, true
}

// applyLaterWrites sets c.overwrittenFields. It reports whether a later step has
// superseded the task, by deleting its record or by writing after its delete.
func (s *commitStage) applyLaterWrites(c *comparison) (isSuperseded bool) {
	for _, later := range s.laterCommits {
		for operation := range c.row.History.All() {
			isLaterWrite := !later.onDelete && operation.Step == later.id && c.row.isCurrentWrite(operation)
			if !isLaterWrite || operation.Object != s.options.Object {
				continue
			}
			isSameRecord := operation.RecordID == c.ledgerID
			if s.options.Deletes || isSameRecord && operation.Deleted {
				return true
			}
			if isSameRecord {
				for _, field := range later.fields {
					c.overwrittenFields = append(c.overwrittenFields, field.Name)
				}
			}
		}
	}
	return false
}

// inferResult returns the result that the task's write had, or would have.
func (c *comparison) inferResult() record.Result {
	var result record.Result
	if c.operation != nil {
		result.ID = c.operation.RecordID
		result.Created = c.operation.Created && c.row.isCurrentWrite(*c.operation)
	}
	if c.finding != nil {
		result.ID = cmp.Or(c.finding.ID, result.ID)
		if !c.row.isCompleted {
			result.Created = c.finding.State == Missing
		}
	}
	return result
}
