// Package enrich is the step that looks up records in a target and sets
// variables from the matches. The scheduler groups its lookups into batches.
//
// A [Compiled] needs only the config and the source's columns. Resolving it
// against the target yields a [Step], which implements [batch.Lookup].
package enrich

import (
	"context"
	"slices"
	"strings"

	"syncd/internal/batch"
	"syncd/internal/compile"
	"syncd/internal/config"
	"syncd/internal/expression"
	"syncd/internal/targets"
)

// A Compiled is an enrich step that is not yet resolved against its target.
type Compiled struct {
	compiler    *compile.Compiler
	spec        *config.Enrich
	matchValues []*expression.Expression
	// isTruncated parallels matchValues. It is true if the job truncates the field when it writes the object.
	isTruncated []bool
	assignments compile.Assignments
	// selects holds the fields in select, followed by those that set reads. It may have duplicates.
	selects []config.Text
	// options has no BatchSize.
	options batch.LookupOptions
}

// Compile compiles the action of the compiler's current step. It makes no
// request, and adds config errors to compiler.Problems. steps are all of the job's steps.
func Compile(compiler *compile.Compiler, spec *config.Enrich, steps []*config.Step) *Compiled {
	c := &Compiled{compiler: compiler, spec: spec, selects: slices.Clone(spec.Select)}
	connectionID := compiler.Fingerprint.ConnectionID(spec.From)
	lookupSpec := targets.LookupSpec{ConnectionID: connectionID, Object: spec.Object.Value}
	for _, match := range spec.Match {
		lookupSpec.Fields = append(lookupSpec.Fields, strings.ToLower(match.Name.Value))
		value := compiler.CompileMatch(match.Name.Value, match.Value)
		c.matchValues = append(c.matchValues, value)
		c.isTruncated = append(c.isTruncated, truncatesField(steps, spec, match.Name.Value))
	}
	c.assignments = compiler.CompileAssignments(spec.Set, expression.Locals{Found: true}, c.matchValues...)
	for _, name := range c.assignments.FoundFields() {
		c.selects = append(c.selects, config.Text{Value: name, Pos: spec.Set[0].Value.Pos})
	}
	var selectedNames []string
	for _, name := range c.selects {
		selectedNames = append(selectedNames, name.Value)
	}
	c.options.Step, c.options.Object = compiler.Fingerprint.AddEnrich(spec, selectedNames)
	c.options.Spec = lookupSpec.Encode()
	return c
}

// truncatesField reports whether one of steps writes the named field of the object of lookup with truncate.
func truncatesField(steps []*config.Step, lookup *config.Enrich, name string) bool {
	isTruncated := func(field config.Field) bool { return field.Truncate && strings.EqualFold(field.Name.Value, name) }
	return slices.ContainsFunc(steps, func(step *config.Step) bool {
		commit := step.Commit
		return commit != nil && commit.To == lookup.From &&
			strings.EqualFold(commit.Object.Value, lookup.Object.Value) &&
			slices.ContainsFunc(commit.Fields, isTruncated)
	})
}

// Connection returns the connection that the step reads.
func (c *Compiled) Connection() *config.Connection { return c.spec.From }

// Resolve validates the step against target, and adds config errors to the
// compiler's Problems. The Step is nil if there is an error, or if the compiler
// has any problem.
func (c *Compiled) Resolve(ctx context.Context, target targets.Target) (*Step, error) {
	object, err := target.Describe(ctx, c.spec.Object.Value)
	if err != nil {
		return nil, c.compiler.RecordConfigError(c.spec.Object.Pos, err)
	}
	s := &Step{compiled: c, lookup: newIDLookup(object)}
	if object.ID != nil {
		s.selectedNames = []string{object.ID.Name}
	}
	resolveField := func(name config.Text) (*targets.Field, error) {
		field, err := target.ResolveField(ctx, object, name.Value)
		return field, c.compiler.RecordConfigError(name.Pos, err)
	}
	earlierProblemCount := len(c.compiler.Problems)
	for _, match := range c.spec.Match {
		field, err := resolveField(match.Name)
		if err != nil {
			return nil, err
		}
		s.lookup.Match = append(s.lookup.Match, field)
	}
	for _, name := range c.selects {
		isSameName := func(other string) bool { return strings.EqualFold(other, name.Value) }
		if slices.ContainsFunc(s.selectedNames, isSameName) {
			continue
		}
		field, err := resolveField(name)
		if err != nil {
			return nil, err
		}
		s.lookup.Select = append(s.lookup.Select, field)
		s.selectedNames = append(s.selectedNames, name.Value)
	}
	if len(c.compiler.Problems) > earlierProblemCount {
		return nil, nil
	}

	s.finder, err = target.NewFinder(ctx, s.lookup)
	if err != nil {
		return nil, c.compiler.RecordConfigError(c.spec.Match[0].Name.Pos, err)
	}
	for i, field := range s.lookup.Match {
		c.compiler.AddUsage(c.matchValues[i], field.Type)
	}
	if len(c.compiler.Problems) > 0 {
		return nil, nil
	}
	return s, nil
}

// newIDLookup returns a lookup without Match that selects object.ID, if there is one.
func newIDLookup(object *targets.Object) targets.Lookup {
	lookup := targets.Lookup{Object: object}
	if object.ID != nil {
		lookup.Select = []*targets.Field{object.ID}
	}
	return lookup
}
