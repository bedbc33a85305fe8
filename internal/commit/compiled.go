package commit

import (
	"context"
	"slices"
	"strings"

	"syncd/internal/compile"
	"syncd/internal/config"
	"syncd/internal/expression"
	"syncd/internal/ledger"
	"syncd/internal/record"
	"syncd/internal/targets"
)

// Options are the properties of a commit that depend on its job.
type Options struct {
	// Appends is true if the step inserts every version of a row, not only the first.
	Appends bool
	// WritesBack is true if the step writes to the table that its job polls.
	WritesBack bool
	// AcceptReadsVariables is true if the results of earlier steps decide whether the step accepts a row.
	AcceptReadsVariables bool
}

// A Compiled is a commit step that is not yet resolved against its target.
type Compiled struct {
	compiler     *compile.Compiler
	spec         *config.Commit
	options      Options
	connectionID string
	fields       []compiledField
	// keyIndexes holds the indexes in fields of the key. An insert has none.
	keyIndexes  []int
	assignments compile.Assignments

	stepID   ledger.StepID
	objectID ledger.ObjectID
	keySpace ledger.KeySpace
}

// Compile compiles the action of the compiler's current step. It makes no
// request, and adds config errors to compiler.Problems.
func Compile(compiler *compile.Compiler, spec *config.Commit, options Options) *Compiled {
	c := &Compiled{
		compiler: compiler, spec: spec, options: options, connectionID: compiler.Fingerprint.ConnectionID(spec.To),
	}
	for i := range spec.Fields {
		c.fields = append(c.fields, compileField(compiler, &spec.Fields[i]))
	}
	if c.operation() != targets.Insert {
		for _, key := range spec.Key {
			c.keyIndexes = append(c.keyIndexes, findFieldIndex(spec, key.Value))
		}
	}
	for i, f := range c.fields {
		isParentKey := strings.Contains(f.spec.Name.Value, ".")
		if isParentKey || slices.Contains(c.keyIndexes, i) {
			compiler.AddIdentifier(f.value)
		}
	}
	c.assignments = compiler.CompileAssignments(spec.Set, expression.Locals{Result: true})
	c.stepID, c.objectID, c.keySpace = compiler.Fingerprint.AddCommit(spec)
	return c
}

// findFieldIndex returns the index in spec.Fields of name, in any letter case, or -1.
func findFieldIndex(spec *config.Commit, name string) int {
	return slices.IndexFunc(spec.Fields, func(f config.Field) bool { return strings.EqualFold(f.Name.Value, name) })
}

// Connection returns the connection that the step writes to.
func (c *Compiled) Connection() *config.Connection { return c.spec.To }

// StepID returns the ID of the step in the ledger.
func (c *Compiled) StepID() ledger.StepID { return c.stepID }

func (c *Compiled) operation() targets.Operation { return targets.Operation(c.spec.Operation) }

// Resolve validates the step against target, and adds config errors to the
// compiler's Problems. The Step is nil if there is an error, or if the compiler
// has any problem. The Mapping is valid in either case.
func (c *Compiled) Resolve(ctx context.Context, target targets.Target) (*Step, Mapping, error) {
	mapping := c.newMapping()
	object, err := target.Describe(ctx, c.spec.Object.Value)
	if err != nil {
		return nil, mapping, c.compiler.RecordConfigError(c.spec.Object.Pos, err)
	}
	mapping.Write.Object = object

	var fields []field
	for i, compiled := range c.fields {
		name := compiled.spec.Name
		targetField, err := target.ResolveField(ctx, object, name.Value)
		if err != nil {
			if err := c.compiler.RecordConfigError(name.Pos, err); err != nil {
				return nil, mapping, err
			}
			continue
		}
		f := c.newField(i, targetField)
		f.validate(c.compiler)
		f.addUsage(c.compiler)
		c.validateRule(i, targetField)
		fields = append(fields, f)
		mapping.FieldMappings[i].Target = targetField
		mapping.Write.Fields = append(mapping.Write.Fields, targetField)
	}
	if len(fields) < len(c.fields) {
		return nil, mapping, nil
	}

	step, err := c.newStep(ctx, target, mapping.Write, fields)
	if err != nil || len(c.compiler.Problems) > 0 {
		return nil, mapping, c.compiler.RecordConfigError(c.spec.Object.Pos, err)
	}
	return step, mapping, nil
}

// newField resolves the field at index against targetField.
func (c *Compiled) newField(index int, targetField *targets.Field) field {
	f := field{compiledField: c.fields[index], target: targetField, rule: c.selectRule(index, targetField)}
	isKey := slices.Contains(c.keyIndexes, index)
	f.overwrites = c.operation() != targets.Insert && !isKey && (f.rule == config.Always || f.rule == config.OnChange)
	slot, isColumn := f.columnSlot()
	isSourceKey := isColumn && slot < c.compiler.KeyColumnCount()
	// A key keeps its text unless the field's type requires a conversion.
	if targetField.Type != targets.Any || !isKey && !isSourceKey {
		f.standardize = func(value record.Value) (record.Value, error) {
			return c.compiler.StandardizeValue(value, f.value, targetField.Type)
		}
	}
	return f
}

// selectRule returns when the field at index may be written to an existing record. It is never config.Unset.
func (c *Compiled) selectRule(index int, targetField *targets.Field) config.WriteRule {
	configured := c.fields[index].spec.Write
	switch {
	case slices.Contains(c.keyIndexes, index), c.operation() == targets.Delete:
		return config.Always
	case c.operation() == targets.Insert && !targetField.Updateable:
		return config.OnCreate
	case configured != config.Unset:
		return configured
	}
	return config.OnChange
}

// validateRule reports `write: always` on a field that the step would fail to update.
func (c *Compiled) validateRule(index int, targetField *targets.Field) {
	spec := c.fields[index].spec
	updates := c.operation() == targets.Upsert || c.operation() == targets.Update
	if updates && spec.Write == config.Always && !targetField.Updateable && !slices.Contains(c.keyIndexes, index) {
		c.compiler.Problems.Addf(spec.Name.Pos, "%s cannot be updated; use write: on_create", targetField.Name)
	}
}
