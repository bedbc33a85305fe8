package expression

import (
	"errors"
	"fmt"

	"github.com/expr-lang/expr/ast"

	"syncd/internal/notation"
	"syncd/internal/record"
	"syncd/internal/suggest"
)

const targetIDFunction = "target_id"

// A TargetIDReader returns the ID of the record that a commit wrote for the current key, or "".
type TargetIDReader interface {
	ReadTargetID(stepID uint32) string
}

// DeclareCommit lets target_id name a commit step, which has stepID in Env.TargetIDs.
func (s *Scope) DeclareCommit(name string, stepID uint32) { s.commitIDs[name] = stepID }

func (l *lowerer) lowerTargetID(arguments []ast.Node) term {
	var name *ast.StringNode
	if len(arguments) == 1 {
		name, _ = arguments[0].(*ast.StringNode)
	}
	if name == nil {
		return l.fail(errors.New(`target_id takes the name of a step in quotes, as in target_id("add")`))
	}
	stepID, ok := l.scope.commitIDs[name.Value]
	if !ok {
		return l.fail(fmt.Errorf("target_id: steps has no commit without for_each that is named %q%s",
			name.Value, suggest.FormatHint(name.Value, sortedKeys(l.scope.commitIDs))))
	}
	l.origin |= notation.FromJob
	return l.emitStateRead(storedValue{getValue: func(env *Env) record.Value {
		if env.TargetIDs == nil {
			return record.Value{}
		}
		return newIDValue(env.TargetIDs.ReadTargetID(stepID))
	}})
}

// newIDValue returns a record ID as text, or NULL if it is empty.
func newIDValue(id string) record.Value {
	if id == "" {
		return record.Value{}
	}
	return record.TextValue(id)
}
