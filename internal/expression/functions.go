package expression

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/shopspring/decimal"

	"syncd/internal/suggest"
)

// An operation implements an operator or a function. It receives the values of the arguments.
type operation func(ev *evaluator, args []any) (any, error)

// A function is an operation with its minimum and maximum argument count.
type function struct {
	minArgs, maxArgs int
	call             operation
}

const variadic = math.MaxInt

var functions = map[string]function{
	"upper":       {1, 1, onText(strings.ToUpper)},
	"lower":       {1, 1, onText(strings.ToLower)},
	"trim":        {1, 2, onTexts(trim)},
	"trimPrefix":  {2, 2, onTextPair(strings.TrimPrefix)},
	"trimSuffix":  {2, 2, onTextPair(strings.TrimSuffix)},
	"hasPrefix":   {2, 2, onTextPair(strings.HasPrefix)},
	"hasSuffix":   {2, 2, onTextPair(strings.HasSuffix)},
	"indexOf":     {2, 2, newIndexSearch(strings.Index)},
	"lastIndexOf": {2, 2, newIndexSearch(strings.LastIndex)},
	"replace":     {3, 3, onSearch(replace)},
	"split":       {2, 3, onSearch(split)},
	"repeat":      {2, 2, onTexts(repeat)},
	"padLeft":     {3, 3, onTexts(padLeft)},
	"join":        {1, 2, propagateNull(joinList)},
	"joinText":    {2, variadic, joinText},
	"toBase64":    {1, 1, propagateNull(toBase64)},
	"fromBase64":  {1, 1, onTexts(fromBase64)},

	"string":   {1, 1, onText(func(s string) string { return s })},
	"number":   {1, 1, propagateNull(toNumber)},
	"float":    {1, 1, propagateNull(toNumber)},
	"int":      {1, 1, onNumber(func(n decimal.Decimal) decimal.Decimal { return n.Truncate(0) })},
	"bool":     {1, 1, propagateNull(toBool)},
	"nullIf":   {2, 2, nullIf},
	"toJSON":   {1, 1, propagateNull(toJSON)},
	"fromJSON": {1, 1, onTexts((*evaluator).parseJSON)},

	"abs":   {1, 1, onNumber(decimal.Decimal.Abs)},
	"ceil":  {1, 1, onNumber(decimal.Decimal.Ceil)},
	"floor": {1, 1, onNumber(decimal.Decimal.Floor)},
	"round": {1, 2, propagateNull(round)},
	"min":   {1, variadic, newExtremum(-1)},
	"max":   {1, variadic, newExtremum(+1)},
	"mean":  {1, 1, onList(computeMean)},

	"now":         {0, 0, getNow},
	"today":       {0, 1, propagateNull(getToday)},
	"date":        {1, 3, propagateNull(toDate)},
	"parseDate":   {2, 3, propagateNull(toDate)},
	"timestamp":   {1, 2, propagateNull(toTimestamp)},
	"formatDate":  {2, 2, propagateNull(formatDate)},
	"inZone":      {2, 2, propagateNull(convertToZone)},
	"addDays":     {2, 2, propagateNull(addDays)},
	"daysBetween": {2, 2, propagateNull(countDaysBetween)},
	"duration":    {1, 1, onTexts(parseDuration)},

	"len":     {1, 1, propagateNull(getLength)},
	"get":     {2, 2, newMemberAccess(false)},
	"first":   {1, 1, onList(func(_ *evaluator, list []any) (any, error) { return getElement(list, 0), nil })},
	"last":    {1, 1, onList(func(_ *evaluator, list []any) (any, error) { return getElement(list, -1), nil })},
	"take":    {2, 2, propagateNull(takePrefix)},
	"reverse": {1, 1, onList(reverseList)},
	"uniq":    {1, 1, onList(deduplicate)},
	"sort":    {1, 2, propagateNull(sortList)},
	"concat":  {1, variadic, concatLists},
	"keys":    {1, 1, onMapEntries(func(key string, _ any) any { return key })},
	"values":  {1, 1, onMapEntries(func(_ string, value any) any { return value })},
}

// patternFunctions take text and a regular expression as their first two arguments.
var patternFunctions = map[string]struct {
	arguments int
	call      patternOperation
}{
	"extract":        {2, extractMatch},
	"replacePattern": {3, replacePattern},
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func (l *lowerer) lowerCall(name string, arguments []ast.Node) term {
	if _, ok := loopFunctions[name]; ok {
		return l.lowerLoop(name, arguments)
	}
	if name == targetIDFunction {
		return l.lowerTargetID(arguments)
	}
	f, ok := functions[name]
	p, isPattern := patternFunctions[name]
	if isPattern {
		f, ok = function{minArgs: p.arguments, maxArgs: p.arguments}, true
		if len(arguments) == p.arguments {
			f.call = l.withPattern(arguments[1], p.call)
		}
	}
	if !ok {
		known := slices.Concat(sortedKeys(functions), sortedKeys(loopFunctions), sortedKeys(patternFunctions))
		if nearest, ok := suggest.FindNearest(name, append(known, targetIDFunction)); ok {
			return l.fail(fmt.Errorf("unknown function %q (did you mean %q?)", name, nearest))
		}
		return l.fail(fmt.Errorf("unknown function %q; docs/expressions.md lists them all", name))
	}
	if len(arguments) < f.minArgs || len(arguments) > f.maxArgs {
		return l.fail(fmt.Errorf("%s takes %s, not %d", name, f.formatArity(), len(arguments)))
	}
	args, maxType := l.lowerAll(arguments)
	t := l.emitCall(f.withAccounting(name), args...)
	switch name {
	case "now", "today":
		l.compiled.readsClock = true
	case "string":
		t.staticType = typeQuotedText
	case "get":
		l.recordFoundField(args[0], arguments[1])
		t.staticType = args[0].staticType.elementType()
	case "first", "last":
		t.staticType = maxType.elementType()
	case "take", "reverse", "uniq", "concat":
		t.staticType = maxType
	}
	return t
}

func (f function) formatArity() string {
	switch {
	case f.maxArgs == variadic:
		return fmt.Sprintf("%d or more arguments", f.minArgs)
	case f.maxArgs > f.minArgs:
		return fmt.Sprintf("%d to %d arguments", f.minArgs, f.maxArgs)
	case f.maxArgs == 1:
		return "1 argument"
	}
	return fmt.Sprintf("%d arguments", f.maxArgs)
}

// withAccounting returns f's operation, extended to charge the size of its result and to prefix its
// errors with name.
func (f function) withAccounting(name string) operation {
	return func(ev *evaluator, args []any) (any, error) {
		out, err := f.call(ev, args)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		return out, ev.charge(estimateSize(out))
	}
}

// propagateNull returns an operation that is NULL if any argument is NULL, and otherwise calls fn.
func propagateNull(fn operation) operation {
	return func(ev *evaluator, args []any) (any, error) {
		for _, arg := range args {
			if arg == nil {
				return nil, nil
			}
		}
		return fn(ev, args)
	}
}
