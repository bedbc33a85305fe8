package expression

import (
	"fmt"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"

	"syncd/internal/fault"
	"syncd/internal/notation"
	"syncd/internal/record"
	"syncd/internal/suggest"
)

// A getter reads one value from an Env.
type getter func(*Env) record.Value

// A storedValue reads a column, a variable or another value of an Env.
type storedValue struct {
	getValue getter
	// getOmission is set only for a variable.
	getOmission func(*Env) record.Omission
}

// readOmission returns the Omission of value, which getValue has returned.
func (s storedValue) readOmission(env *Env, value record.Value) record.Omission {
	switch {
	case value.Kind == record.Absent:
		return record.OmissionUnhandled
	case s.getOmission != nil:
		return s.getOmission(env)
	}
	return record.NoOmission
}

var errorMembers = map[string]getter{
	"step":    newFailureGetter(func(f *fault.Failure) string { return f.Step }),
	"code":    newFailureGetter(func(f *fault.Failure) string { return f.Code }),
	"message": newFailureGetter(func(f *fault.Failure) string { return f.Message }),
}

var resultMembers = map[string]getter{
	"created": func(env *Env) record.Value { return record.BoolValue(env.ResultCreated) },
	"id":      func(env *Env) record.Value { return newIDValue(env.ResultID) },
}

func newFailureGetter(part func(*fault.Failure) string) getter {
	return func(env *Env) record.Value {
		if env.Failure == nil {
			return record.Value{}
		}
		return record.TextValue(part(env.Failure))
	}
}

// localContexts describes, for each name in Locals, where it may be used.
var localContexts = map[string]string{
	"item":   "a step with for_each",
	"result": "the set of a commit",
	"found":  "the set of an enrich",
}

// resolveName resolves a bare name. In order of precedence it is a let binding, a local, a variable or
// a column.
func (l *lowerer) resolveName(name string) term {
	if b, ok := l.findBinding(name); ok {
		l.origin |= b.origin
		return term{node: &ast.IdentifierNode{Value: name}, staticType: b.staticType}
	}
	switch {
	case name == "item" && l.locals.Item:
		l.origin |= l.scope.ItemOrigin
		return l.emitStateRead(storedValue{getValue: func(env *Env) record.Value { return env.Item }})
	case name == "found" && l.locals.Found:
		l.origin |= notation.FromJob
		l.compiled.readsRecordState = true
		return l.emitCall(listFoundRecords).withType(typeFoundList)
	case name == "result" && l.locals.Result:
		return l.emitMemberMap(resultMembers)
	case slices.Contains(l.scope.variables, name):
		return l.resolveVariable(name)
	case l.scope.source.Index(name) >= 0:
		return l.resolveColumn(name)
	case name == "error":
		failed := l.emitCall(func(ev *evaluator, _ []any) (any, error) { return ev.env.Failure != nil, nil })
		return newConditional(failed, l.emitMemberMap(errorMembers), newConstant(record.Value{}))
	case strings.EqualFold(name, "null"):
		return newConstant(record.Value{})
	case strings.EqualFold(name, "true"), strings.EqualFold(name, "false"):
		return newConstant(record.BoolValue(strings.EqualFold(name, "true")))
	case l.scope.source == nil:
		return l.resolveColumn(name)
	case localContexts[name] != "":
		return l.fail(fmt.Errorf("%s exists only in %s", name, localContexts[name]))
	case l.scope.Restriction != "":
		return l.resolveColumn(name)
	}
	known := slices.Concat(l.scope.variables, l.scope.source.Names())
	if nearest, ok := suggest.FindNearest(name, known); ok {
		return l.fail(fmt.Errorf("unknown name %q (did you mean %q?)", name, nearest))
	}
	return l.fail(fmt.Errorf("unknown name %q%s; for the text itself, write '%[1]q'",
		name, suggest.FormatChoices(known)))
}

func (l *lowerer) findBinding(name string) (binding, bool) {
	for _, b := range slices.Backward(l.bindings) {
		if b.name == name {
			return b, true
		}
	}
	return binding{}, false
}

func (l *lowerer) emitRead(stored storedValue) term {
	t := l.emitCall(func(ev *evaluator, _ []any) (any, error) {
		value := stored.getValue(ev.env)
		ev.omission = max(ev.omission, stored.readOmission(ev.env, value))
		return importValue(value), nil
	})
	t.bare, t.isPath = stored, true
	return t
}

// emitStateRead returns a term that reads a value other than a column.
func (l *lowerer) emitStateRead(stored storedValue) term {
	l.compiled.readsRecordState = true
	t := l.emitRead(stored)
	if l.scope.savesFoundRecords {
		t.staticType = typeMaybeFound
	}
	return t
}

func (l *lowerer) resolveColumn(name string) term {
	slot, err := l.scope.UseColumn(name)
	if err != nil {
		return l.fail(err)
	}
	l.origin |= notation.FromSource
	findOrAppend(&l.compiled.columns, slot)
	t := l.emitRead(storedValue{getValue: func(env *Env) record.Value { return getCell(env.Row, slot) }})
	t.isColumn = true
	return t
}

func (l *lowerer) resolveVariable(name string) term {
	slot := slices.Index(l.scope.variables, name)
	if slot < 0 {
		hint := suggest.FormatHint(name, l.scope.variables)
		return l.fail(fmt.Errorf("no earlier step sets the variable %q%s", name, hint))
	}
	l.origin |= l.scope.variableOrigins[slot]
	l.compiled.readsClock = l.compiled.readsClock || slices.Contains(l.scope.clockVariables, slot)
	return l.emitStateRead(storedValue{
		getValue:    func(env *Env) record.Value { return getCell(env.Vars, slot) },
		getOmission: func(env *Env) record.Omission { return env.getVariableOmission(slot) },
	})
}

// getCell returns row[slot], or NULL if slot is out of range.
func getCell(row record.Row, slot int) record.Value {
	if slot >= len(row) {
		return record.Value{}
	}
	return row[slot]
}

// emitMemberMap returns a term that builds a map of members, for a bare error or result.
func (l *lowerer) emitMemberMap(members map[string]getter) term {
	l.origin |= notation.FromJob
	var parts []term
	for _, name := range sortedKeys(members) {
		value := l.emitStateRead(storedValue{getValue: members[name]})
		parts = append(parts, newConstant(record.TextValue(name)), value)
	}
	return l.emitCall(buildMap, parts...)
}

// findNamespace returns the resolver of member names if node is row, vars, error, result or an alias
// of one.
func (l *lowerer) findNamespace(node ast.Node) (resolve func(string) term, ok bool) {
	identifier, ok := node.(*ast.IdentifierNode)
	if !ok {
		return nil, false
	}
	name := identifier.Value
	if _, ok := l.findBinding(name); ok {
		return nil, false
	}
	newResolver := func(members map[string]getter) func(string) term {
		return func(member string) term {
			if get, ok := members[member]; ok {
				l.origin |= notation.FromJob
				return l.emitStateRead(storedValue{getValue: get})
			}
			return l.fail(fmt.Errorf("%s has no %q%s", name, member, suggest.FormatHint(member, sortedKeys(members))))
		}
	}
	switch {
	case name == "row", name == "payload" && l.isMule:
		return l.resolveColumn, true
	case name == "vars", name == "recordVars":
		return l.resolveVariable, true
	case name == "error":
		return newResolver(errorMembers), true
	case name == "result" && l.locals.Result:
		return newResolver(resultMembers), true
	}
	return nil, false
}

func (l *lowerer) lowerMember(n *ast.MemberNode) term {
	literal, isLiteral := n.Property.(*ast.StringNode)
	if resolve, ok := l.findNamespace(n.Node); ok {
		if !isLiteral {
			return l.fail(fmt.Errorf("%s[…] takes a name in quotes", n.Node))
		}
		return resolve(literal.Value)
	}
	owner := l.lower(n.Node)
	if isLiteral && owner.staticType == typeFoundList {
		return l.fail(fmt.Errorf("found is a list; write first(found)[%q]", literal.Value))
	}
	l.recordFoundField(owner, n.Property)
	access := newMemberAccess(owner.staticType == typeMaybeFound)
	_, isIndex := n.Property.(*ast.IntegerNode)
	if owner.isPath && isLiteral && l.scope.MayOmit {
		access = detectOmittedKey(access, literal.Value)
	}
	member := l.emitCall(access, owner, l.lower(n.Property)).withType(owner.staticType.elementType())
	member.isPath = owner.isPath && (isLiteral || isIndex)
	return member
}

// recordFoundField adds key to FoundFields if it is a literal and owner is a found record.
func (l *lowerer) recordFoundField(owner term, key ast.Node) {
	field, isLiteral := key.(*ast.StringNode)
	if isLiteral && owner.staticType == typeFoundRecord && indexFold(l.compiled.foundFields, field.Value) < 0 {
		l.compiled.foundFields = append(l.compiled.foundFields, field.Value)
	}
}

// indexFold returns the index of name in names, ignoring case, or -1. An exact match takes precedence.
func indexFold(names []string, name string) int {
	i := slices.Index(names, name)
	if i >= 0 {
		return i
	}
	return slices.IndexFunc(names, func(n string) bool { return strings.EqualFold(n, name) })
}
