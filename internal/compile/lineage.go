package compile

import (
	"encoding/json/jsontext"
	"maps"
	"slices"

	"syncd/internal/expression"
	"syncd/internal/record"
	"syncd/internal/targets"
)

// maxLineagePaths bounds a lineage, which could otherwise double with each assignment.
const maxLineagePaths = 4096

// A lineage holds the source fields that a value is derived from, directly or through variables
// and lookups. The zero lineage is empty.
type lineage map[record.Path]derivation

// A derivation says how a value depends on one field.
type derivation struct {
	// isCopied is true if the value can be the field's text, possibly trimmed.
	isCopied bool
	// isRequired is true if the value has no fallback for the field.
	isRequired bool
}

func (l lineage) add(path record.Path, d derivation) {
	previous, ok := l[path]
	if ok || len(l) < maxLineagePaths {
		l[path] = derivation{previous.isCopied || d.isCopied, previous.isRequired || d.isRequired}
	}
}

// selectKeys returns the lineage of the member at pointer in a value that has lineage l.
func (l lineage) selectKeys(pointer jsontext.Pointer) lineage {
	if pointer == "" {
		return l
	}
	member := lineage{}
	for path, d := range l {
		if d.isCopied {
			member[record.Path{Column: path.Column, Pointer: path.Pointer + pointer}] = derivation{true, true}
		}
	}
	return member
}

// A lineageTracker follows source fields through a job's expressions, and collects their usages.
type lineageTracker struct {
	expressions map[*expression.Expression]lineage
	variables   map[string]lineage
	// item is the lineage of the current step's for_each, or nil.
	item   lineage
	usages record.Usages
	// identifiers holds the columns of AddIdentifier.
	identifiers map[string]bool
}

func newLineageTracker() lineageTracker {
	return lineageTracker{
		expressions: map[*expression.Expression]lineage{},
		variables:   map[string]lineage{},
		usages:      record.Usages{},
		identifiers: map[string]bool{},
	}
}

// resolveName returns the lineage of a name in e, which has just been compiled against columns.
func (t *lineageTracker) resolveName(name string, e *expression.Expression, columns record.Schema) lineage {
	if name == "item" && t.item != nil {
		return t.item
	}
	named := lineage{}
	maps.Copy(named, t.variables[name])
	slot := columns.Index(name)
	if slices.Contains(e.Columns(), slot) {
		named.add(record.Path{Column: columns[slot].Name}, derivation{true, true})
	}
	return named
}

// addExpression records the lineage of e, which has just been compiled against columns.
func (t *lineageTracker) addExpression(e *expression.Expression, columns record.Schema) {
	result := lineage{}
	for _, reference := range e.References() {
		for path, d := range t.resolveName(reference.Name, e, columns).selectKeys(reference.Pointer) {
			if d.isCopied {
				t.addUsage(path, record.FieldUsage{Usage: reference.Usage})
			}
			result.add(path, derivation{
				isCopied:   d.isCopied && reference.Usage == record.UsedUntyped,
				isRequired: d.isRequired && !reference.HasFallback,
			})
		}
	}
	t.expressions[e] = result
}

// addAssignment records that a variable takes the value of e, which may also depend on conditions.
func (t *lineageTracker) addAssignment(variable string, e *expression.Expression, conditions []*expression.Expression) {
	if t.variables[variable] == nil {
		t.variables[variable] = lineage{}
	}
	for path, d := range t.expressions[e] {
		t.variables[variable].add(path, d)
	}
	for _, condition := range conditions {
		for path, d := range t.expressions[condition] {
			t.variables[variable].add(path, derivation{isRequired: d.isRequired})
		}
	}
}

// requireInputs records that a step acts on the value of e, and so needs the fields that have no fallback.
func (t *lineageTracker) requireInputs(e *expression.Expression) {
	for path, d := range t.expressions[e] {
		t.addUsage(path, record.FieldUsage{IsRequired: d.isRequired})
	}
}

func (t *lineageTracker) addUsage(path record.Path, usage record.FieldUsage) {
	previous := t.usages[path]
	t.usages[path] = record.FieldUsage{
		Usage: max(previous.Usage, usage.Usage), IsRequired: previous.IsRequired || usage.IsRequired,
	}
}

// AddUsage records that the value of e is converted to a field's type.
func (c *Compiler) AddUsage(e *expression.Expression, fieldType targets.Type) {
	usage := record.UsedAsText
	switch fieldType {
	case targets.Any:
		usage = record.UsedUntyped
	case targets.Number:
		usage = record.UsedAsNumber
	case targets.Date, targets.Timestamp:
		usage = record.UsedAsDate
	}
	for path, d := range c.lineage.expressions[e] {
		if d.isCopied {
			c.lineage.addUsage(path, record.FieldUsage{Usage: usage})
		}
	}
}

// Usages returns the usage of each field that an expression reads. The types of
// target fields count only once the steps are resolved.
func (c *Compiler) Usages() record.Usages { return maps.Clone(c.lineage.usages) }

// AddIdentifier records that the value of e, which may be nil, identifies a record in a target.
func (c *Compiler) AddIdentifier(e *expression.Expression) {
	for path := range c.lineage.expressions[e] {
		c.lineage.identifiers[path.Column] = true
	}
}

// ListIdentifierColumns returns the columns from which the values of AddIdentifier are derived, except the key's.
func (c *Compiler) ListIdentifierColumns() []string {
	return slices.DeleteFunc(c.Scope.Columns()[c.keyColumnCount:].Names(), func(name string) bool {
		return !c.lineage.identifiers[name]
	})
}
