package enrich

import (
	"context"
	"strings"

	"syncd/internal/batch"
	"syncd/internal/compile"
	"syncd/internal/config"
	"syncd/internal/fault"
	"syncd/internal/ledger"
	"syncd/internal/record"
	"syncd/internal/targets"
)

// A Step is an enrich step that is valid for its target. It is also the
// targets.Finder of its lookup.
type Step struct {
	compiled *Compiled
	// lookup selects the record ID first, if the object has one.
	lookup targets.Lookup
	// selectedNames holds the name that expressions use for each of lookup.Select.
	selectedNames []string
	finder        targets.Finder
}

var (
	_ batch.Lookup   = (*Step)(nil)
	_ targets.Finder = (*Step)(nil)
)

// MatchFields returns the field of each value in a query.
func (s *Step) MatchFields() []*targets.Field { return s.lookup.Match }

// BatchSize implements targets.Finder.
func (s *Step) BatchSize() int { return s.finder.BatchSize() }

// Options implements batch.Lookup.
func (s *Step) Options() batch.LookupOptions {
	options := s.compiled.options
	options.BatchSize = s.BatchSize()
	return options
}

// BuildQuery implements batch.Lookup. It returns the zero Query if the values can match no record.
func (s *Step) BuildQuery(r *batch.Record) (ledger.Query, error) {
	env := compile.NewEnv(r)
	values := make(record.Row, len(s.lookup.Match))
	for i, field := range s.lookup.Match {
		value, err := s.compiled.matchValues[i].Eval(env)
		if err == nil && field.Type != targets.Any { // An untyped key is matched as typed.
			value, err = s.compiled.compiler.StandardizeValue(value, s.compiled.matchValues[i], field.Type)
		}
		if err != nil {
			return ledger.Query{}, compile.NewEvaluationReject(field.Name, err)
		}
		if s.compiled.isTruncated[i] {
			value = field.Truncate(value)
		}
		// No record has a value that the field cannot store, so such a value stays NULL.
		if converted, err := field.ConvertMatch(value); err == nil {
			values[i] = converted
		}
	}
	key := targets.CanonicalizeMatchKey(s.lookup.Match, values)
	if key == "" {
		return ledger.Query{}, nil
	}
	return ledger.Query{Values: values, Key: key}, nil
}

// Find implements batch.Lookup.
func (s *Step) Find(ctx context.Context, keys []record.Row) ([][]record.Row, error) {
	return s.finder.Find(ctx, keys)
}

// ApplyMatches implements batch.Lookup.
func (s *Step) ApplyMatches(r *batch.Record, matches []record.Row) error {
	expectation, objectName := s.compiled.spec.Expect, s.lookup.Object.Name
	switch {
	case len(matches) == 0 && expectation == config.One:
		return fault.New(fault.Reject, "NO_MATCH",
			"no %s has %s; create one, or correct the row", objectName, s.formatCondition(r))
	case len(matches) > 1 && expectation != config.AnyNumber:
		return fault.New(fault.Reject, "AMBIGUOUS_MATCH",
			"%d %s records have %s; merge them, or match on more fields",
			len(matches), objectName, s.formatCondition(r))
	}
	env := compile.NewEnv(r)
	env.Found, env.FoundFields = matches, s.selectedNames
	return s.compiled.assignments.Apply(env)
}

// formatCondition returns the fields and values that r is matched on, for an error message.
func (s *Step) formatCondition(r *batch.Record) string {
	terms := make([]string, len(s.lookup.Match))
	for i, field := range s.lookup.Match {
		value, err := s.compiled.matchValues[i].Eval(compile.NewEnv(r))
		if err != nil || value.IsNull() {
			terms[i] = field.Name + " = NULL"
		} else {
			terms[i] = field.Name + ` = "` + value.String() + `"`
		}
	}
	return strings.Join(terms, " and ")
}
