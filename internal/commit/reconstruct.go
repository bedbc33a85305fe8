package commit

// A release without field state stored only the digest of the row that it delivered. If that row has changed before
// its field state was backfilled, the record still has the row's earlier values, except in the fields that were edited.
// This file finds them: it substitutes the record's values into the row until the row has that digest.

import (
	"maps"
	"slices"
	"strings"

	"github.com/shopspring/decimal"

	"syncd/internal/compile"
	"syncd/internal/expression"
	"syncd/internal/ledger"
	"syncd/internal/record"
)

// maxCandidateRows limits the rows that are hashed for one record.
const maxCandidateRows = 4096

// A candidateRow is a source row, with the values that replace those of some expressions.
type candidateRow struct {
	row    record.Row
	values map[*expression.Expression]record.Value
}

// A substitution is a field that differs in the record, with the source values that may have produced the record's.
type substitution struct {
	field  *compiledField
	values []record.Value
}

// A rowSearch looks for the candidateRow that has a digest.
type rowSearch struct {
	*differ
	digest         ledger.Digest
	candidateCount int
}

// reconstructFieldState gives Baseline the field state that a backfill would have stored, if c.Image reveals it.
func (c *comparison) reconstructFieldState() {
	isWriter := func(s *Step) bool { return s.compiled.stepID == c.Baseline.Step }
	writerIndex := slices.IndexFunc(c.commits, isWriter)
	if !c.lacksFieldState || c.Baseline.Review.RowDigest == 0 || writerIndex < 0 {
		return
	}
	search, substitutions := rowSearch{differ: c.differ, digest: c.Baseline.Review.RowDigest}, c.listSubstitutions()
	for count := range len(substitutions) + 1 {
		if delivered, ok := search.findRow(candidateRow{row: c.Record.Row}, substitutions, count); ok {
			c.Baseline.Fields.Hashes = c.commits[writerIndex].compiled.hashCandidateRow(delivered)
			c.lacksFieldState, c.isReconstructed = false, true
			return
		}
	}
}

func (c *comparison) listSubstitutions() (substitutions []substitution) {
	for _, f := range c.tracked {
		old := c.Image.Records[0].Values[f.index]
		if f.value == nil || !f.value.IsRowOnly() || old.Kind == record.Absent || c.isEqual(f, old) {
			continue
		}
		if current, err := f.evaluate(compile.NewEnv(c.Record)); err == nil {
			substitutions = append(substitutions, substitution{&f.compiledField, listSourceForms(old, current)})
		}
	}
	return substitutions
}

// listSourceForms returns the forms that stored, a target's value, may have had in the source of current.
func listSourceForms(stored, current record.Value) []record.Value {
	forms := []record.Value{stored}
	number, err := decimal.NewFromString(stored.Text)
	switch {
	case stored.IsNull():
		forms = append(forms, record.TextValue(""))
	case stored == record.BoolValue(true):
		forms = append(forms, record.IntValue(1))
	case stored == record.BoolValue(false):
		forms = append(forms, record.IntValue(0), record.Value{})
	case err == nil && stored.Kind.IsNumeric():
		_, fraction, _ := strings.Cut(current.Text, ".")
		forms = []record.Value{
			{Kind: stored.Kind, Text: number.String()},
			{Kind: stored.Kind, Text: number.StringFixed(int32(len(fraction)))},
		}
	}
	return slices.Compact(forms)
}

// findRow returns the row with s.digest that results from applying count of substitutions to candidate.
func (s *rowSearch) findRow(candidate candidateRow, substitutions []substitution, count int) (candidateRow, bool) {
	if count == 0 {
		s.candidateCount++
		rowHash := s.step.compiled.compiler.Fingerprint.HashSubstitutedRow(candidate.row, candidate.values)
		return candidate, ledger.NewDigest(rowHash) == s.digest
	}
	for i, next := range substitutions[:len(substitutions)-count+1] {
		for _, value := range next.values {
			if s.candidateCount >= maxCandidateRows {
				return candidateRow{}, false
			}
			substituted := s.substituteValue(candidate, next.field, value)
			if found, ok := s.findRow(substituted, substitutions[i+1:], count-1); ok {
				return found, true
			}
		}
	}
	return candidateRow{}, false
}

// substituteValue returns a copy of candidate in which f, and each field of the job that is computed alike, has value.
func (s *rowSearch) substituteValue(candidate candidateRow, f *compiledField, value record.Value) candidateRow {
	if slot, isColumn := f.columnSlot(); isColumn {
		candidate.row = slices.Clone(candidate.row)
		candidate.row[slot] = value
		return candidate
	}
	values := map[*expression.Expression]record.Value{}
	maps.Copy(values, candidate.values)
	for _, commit := range s.commits {
		for _, other := range commit.compiled.fields {
			isTranslatedAlike := other.translate == nil && f.translate == nil || other.fieldID() == f.fieldID()
			if other.value != nil && other.value.String() == f.value.String() && isTranslatedAlike {
				values[other.value] = value
			}
		}
	}
	return candidateRow{candidate.row, values}
}

// hashCandidateRow is HashSourceValues for candidate.
func (c *Compiled) hashCandidateRow(candidate candidateRow) []ledger.FieldHash {
	hashes := c.HashSourceValues(candidate.row)
	for _, f := range c.fields {
		index := slices.IndexFunc(hashes, func(hash ledger.FieldHash) bool { return hash.Field == f.fieldID() })
		if value, ok := candidate.values[f.value]; ok && index >= 0 && hashes[index].Value != ledger.UnknownValue {
			hashes[index].Value = hashSourceValue(value)
		}
	}
	return hashes
}
