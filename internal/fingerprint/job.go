package fingerprint

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"syncd/internal/config"
	"syncd/internal/expression"
	"syncd/internal/ledger"
)

// A Job accumulates the fingerprints of one job while its steps are compiled in
// order. The Add methods apply to the step of the last BeginStep.
type Job struct {
	*IDs
	spec  *config.Job
	scope *expression.Scope

	definition        xxh3.Hasher
	hasher            rowHasher
	lookupCountByKind map[string]int

	// stepLabel prefixes the current step's terms in the row hash. It is empty
	// for a step that is not part of the row hash.
	stepLabel        string
	labeledStepCount int
	isInOnDelete     bool
}

// NewJob starts the fingerprints of spec, whose source has the given key columns
// and whose expressions are compiled in scope.
func NewJob(spec *config.Job, ids *IDs, keyColumns []string, scope *expression.Scope) *Job {
	j := &Job{IDs: ids, spec: spec, scope: scope, lookupCountByKind: map[string]int{}}
	j.addToDefinition(FormatKeyColumns(keyColumns))
	poll := spec.Poll
	if poll != nil {
		timezone := poll.From.Timezone.String() // "UTC" if Timezone is nil
		j.addToDefinition(poll.Table.Value, poll.Where.Value, poll.Query.Value, poll.Start.Value, timezone)
	}
	n := scope.Notation
	if n != nil && (n.Decimal == ',' || n.DateFormat != "") {
		// These settings change the meaning of a row's text, so a row that is read again is sent again.
		text := formatLine("notation", strconv.FormatBool(n.Decimal == ','), n.DateFormat)
		j.addToDefinition(text)
		j.hasher.constant += xxh3.HashString(text)
	}
	return j
}

// FormatKeyColumns returns a source's key columns as the state stores them.
func FormatKeyColumns(names []string) string { return strings.ToLower(strings.Join(names, ", ")) }

// Definition returns the hash of everything that has been added.
func (j *Job) Definition() string { return fmt.Sprintf("%016x", j.definition.Sum64()) }

// BeginOnDelete precedes the steps of on_delete, which are not part of the row hash.
func (j *Job) BeginOnDelete() {
	j.addToDefinition("on_delete")
	j.isInOnDelete = true
}

// BeginStep starts the next step and adds its policy.
func (j *Job) BeginStep(step *config.Step) {
	hasCommit := slices.ContainsFunc(j.spec.Steps, func(other *config.Step) bool { return other.Commit != nil })
	// A log step changes nothing, so editing it must not resend the rows of a job that writes.
	isExcluded := j.isInOnDelete || step.Log.IsSet() && hasCommit
	j.stepLabel = ""
	if !isExcluded {
		j.labeledStepCount++
		j.stepLabel = strconv.Itoa(j.labeledStepCount) + " "
	}
	j.addConstant(policyText[step.Policy])
}

// A Part names an expression within its step.
type Part string

// The parts of which a step has at most one.
const (
	Accept  Part = "accept"
	ForEach Part = "for_each"
	Log     Part = "log"
	Fail    Part = "fail"
)

// NewSetPart returns the Part of the expression that is assigned to a variable.
func NewSetPart(variable string) Part { return Part("set " + variable) }

// NewMatchPart returns the Part of the expression that a lookup matches a field with.
func NewMatchPart(field string) Part { return Part("match " + strings.ToLower(field)) }

// AddExpression adds an expression other than that of a commit's field.
func (j *Job) AddExpression(part Part, e *expression.Expression) {
	j.addExpression(string(part), e, nil, "")
	// The value of an accept that compares the row with the clock is hashed too, so
	// that a sweep finds the rows for which it has changed.
	if part == Accept && e.ReadsOnlyRowAndClock() && j.stepLabel != "" {
		seed := xxh3.HashString(j.stepLabel + string(part))
		j.hasher.values = append(j.hasher.values, valueTerm{seed: seed, expression: e})
	}
}

// AddField adds one field of a commit. value is nil for a constant, or if the
// expression has a config error. translate is nil if the field has no map or default.
func (j *Job) AddField(field *config.Field, value *expression.Expression, translate Translation) {
	part := "field " + strings.ToLower(field.Name.Value)
	isIfEmpty := field.Write == config.IfEmpty
	isConditional := isIfEmpty || field.Write == config.OnCreate
	j.addConstant(part,
		strconv.FormatBool(isConditional), strconv.FormatBool(isIfEmpty), strconv.FormatBool(field.SkipNull))
	// Truncate is not in the row hash: it affects only rows that would otherwise be rejects.
	j.addToDefinition(strconv.FormatBool(field.Truncate))
	switch {
	case field.Const != nil:
		j.addConstant(part, formatLiteral(*field.Const))
	case value != nil && translate != nil:
		j.addExpression(part, value, translate, formatTranslation(field))
	case value != nil:
		j.addExpression(part, value, nil, "")
	}
}

// AddCommit adds a commit, after its fields and assignments, and returns its IDs.
func (j *Job) AddCommit(commit *config.Commit) (ledger.StepID, ledger.ObjectID, ledger.KeySpace) {
	connectionID, object := j.ConnectionID(commit.To), strings.ToLower(commit.Object.Value)
	keySpace := []string{connectionID, object}
	if commit.Operation != "insert" {
		for _, key := range commit.Key {
			keySpace = append(keySpace, strings.ToLower(key.Value))
		}
	}
	j.addConstant(commit.Operation, formatList(keySpace))
	j.addToDefinition(strconv.FormatBool(commit.AssignmentRules), strconv.FormatBool(commit.AllowDuplicates))
	return j.commitIDs[commit], hashObjectID(connectionID, object), ledger.KeySpace(hashName(keySpace...))
}

// AddEnrich adds a lookup, after its expressions, and returns its IDs.
// selectedFields are the names in select, followed by those that set reads.
func (j *Job) AddEnrich(enrich *config.Enrich, selectedFields []string) (ledger.StepID, ledger.ObjectID) {
	connectionID, object := j.ConnectionID(enrich.From), strings.ToLower(enrich.Object.Value)
	j.addConstant(connectionID, object, expectationText[enrich.Expect], formatList(selectedFields))
	name := []string{"enrich", connectionID, object}
	for _, match := range enrich.Match {
		name = append(name, match.Name.Value)
	}
	// Lookups of one kind are interchangeable, because a stored result is identified by the values looked up.
	kind := joinName(append(name, selectedFields...)...)
	j.lookupCountByKind[kind]++
	return hashStepID(kind, j.lookupCountByKind[kind]), hashObjectID(connectionID, object)
}

func (j *Job) addExpression(part string, e *expression.Expression, translate Translation, translationText string) {
	j.addToDefinition(part, e.String(), translationText)
	if j.stepLabel == "" {
		return
	}
	seed := xxh3.HashString(j.stepLabel + part)
	slot, isColumn := e.Column()
	switch {
	case isColumn && translate == nil:
		j.hasher.columns = append(j.hasher.columns, columnTerm{seed, slot})
	case e.IsRowOnly():
		j.hasher.values = append(j.hasher.values, valueTerm{seed, e, translate})
	default:
		// The value is unknown when the row is loaded, so its text and its input columns are hashed.
		j.addConstant(part, e.String(), translationText)
		for _, slot := range e.Columns() {
			columnSeed := xxh3.HashStringSeed(j.scope.Columns()[slot].Name, seed)
			j.hasher.columns = append(j.hasher.columns, columnTerm{columnSeed, slot})
		}
	}
}

// addConstant adds a setting to the definition and to the hash of every row.
func (j *Job) addConstant(words ...string) {
	j.addToDefinition(words...)
	if j.stepLabel != "" {
		j.hasher.constant += xxh3.HashString(j.stepLabel + formatLine(words...))
	}
}

func (j *Job) addToDefinition(words ...string) {
	_, _ = j.definition.WriteString(formatLine(words...)) // A hasher returns no error.
}
