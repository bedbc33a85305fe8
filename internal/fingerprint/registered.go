package fingerprint

import (
	"strconv"
	"strings"

	"syncd/internal/ledger"
)

// A RegisteredCommit is a commit that a job has run with. The job may no longer have it.
type RegisteredCommit struct {
	Name, ConnectionID string
	Object             ledger.ObjectID
}

// ListRegisteredCommits returns the commits of registry by their IDs.
func ListRegisteredCommits(registry ledger.Registry) map[ledger.StepID]RegisteredCommit {
	commits := map[ledger.StepID]RegisteredCommit{}
	for _, step := range registry.Steps {
		_, destination, _ := strings.Cut(step.Kind, "\x00")
		connectionID, object, _ := strings.Cut(destination, "\x00")
		commits[hashStepID(step.Kind, step.Number)] = RegisteredCommit{
			Name: step.Name, ConnectionID: connectionID, Object: hashObjectID(connectionID, object),
		}
	}
	return commits
}

// FormatConnectionID returns the ID of a registered connection.
func FormatConnectionID(registered ledger.Registration) string {
	return registered.Kind + strconv.Itoa(registered.Number)
}

// FindConnection returns the registration of the connection with the given ID, or the zero value.
func (ids *IDs) FindConnection(connectionID string) ledger.Registration {
	for _, registered := range ids.Registry.Connections {
		if FormatConnectionID(registered) == connectionID {
			return registered
		}
	}
	return ledger.Registration{}
}
