package fingerprint

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"syncd/internal/config"
	"syncd/internal/ledger"
)

// IDs holds the IDs of one job's connections and commit steps.
type IDs struct {
	// Registry is to be stored before the job runs with these IDs. It starts with the current registrations.
	Registry ledger.Registry
	// Problems has a config error for each step whose history is ambiguous.
	Problems config.Problems

	// connections parallels the start of Registry.Connections.
	connections []*config.Connection
	commitIDs   map[*config.Commit]ledger.StepID
}

// AssignIDs gives each connection and commit of spec the ID that it has in stored, or a new one.
// If stored is empty, the IDs are those that release 0.1.0 derived from the order of the steps.
func AssignIDs(spec *config.Job, stored ledger.Registry) *IDs {
	ids := &IDs{commitIDs: map[*config.Commit]ledger.StepID{}}
	ids.assignConnections(spec, stored.Connections)
	ids.assignCommits(spec, stored.Steps)
	return ids
}

// GetCommitID returns the ID of one of the job's commits.
func (ids *IDs) GetCommitID(commit *config.Commit) ledger.StepID { return ids.commitIDs[commit] }

func hashStepID(kind string, number int) ledger.StepID {
	return ledger.StepID(hashName(kind, strconv.Itoa(number)))
}

func hashObjectID(connectionID, object string) ledger.ObjectID {
	return ledger.ObjectID(hashName(connectionID, object))
}

// hashName ignores letter case.
func hashName(parts ...string) uint32 { return uint32(xxh3.HashString(joinName(parts...))) }

func joinName(parts ...string) string { return strings.ToLower(strings.Join(parts, "\x00")) }

func hashText(parts ...string) string {
	return fmt.Sprintf("%016x", xxh3.HashString(strings.Join(parts, "\x00")))
}
