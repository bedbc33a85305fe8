package batch

import (
	"slices"

	"syncd/internal/ledger"
	"syncd/internal/record"
)

// bypassedLoads are the pending bulk loads of an interimPass that records can bypass. A newer
// version of one of their rows runs the steps before the load's connection, and is deferred there.
type bypassedLoads struct {
	sourceKeys  stagedKeys
	connections map[string]bool
}

// addPart adds the rows of part and reports true, if its step is bypassable or unresolved.
func (l *bypassedLoads) addPart(stages []*stage, part *ledger.BulkPart) bool {
	isResolved := slices.ContainsFunc(stages, func(s *stage) bool {
		return s.Write != nil && s.writeOptions.Object == part.Spec.Object
	})
	var connections []string
	for _, s := range stages {
		isPartStep := s.Write != nil && s.writeOptions.Step == part.Spec.Step
		if isPartStep && s.isBypassable || !isResolved && s.Outage != nil {
			connections = append(connections, s.Connection)
		}
	}
	if len(connections) == 0 || part.Spec.Appends {
		return false
	}
	if l.sourceKeys == nil {
		l.sourceKeys, l.connections = stagedKeys{}, map[string]bool{}
	}
	for _, connection := range connections {
		l.connections[connection] = true
	}
	for i := range part.Items {
		l.sourceKeys.addSourceKey(part.Items[i].Key)
	}
	return true
}

// blocksStep reports whether the record with the source key must be deferred before step s.
func (l *bypassedLoads) blocksStep(s *stage, key record.Key) bool {
	return l.connections[s.Connection] && l.sourceKeys.containsSourceKey(key)
}
