package fingerprint

import (
	"syncd/internal/expression"
	"syncd/internal/record"
)

// HashSubstitutedRow is HashRow as if each expression in values, after its Translation, had that value for row.
// It ignores an expression that is a column without a Translation, or that depends on more than the row.
func (j *Job) HashSubstitutedRow(row record.Row, values map[*expression.Expression]record.Value) uint64 {
	sum := j.HashRow(row)
	for _, term := range j.hasher.values {
		if value, ok := values[term.expression]; ok {
			sum += hashValue(value, term.seed) - hashValue(term.evaluate(row), term.seed)
		}
	}
	return sum
}
