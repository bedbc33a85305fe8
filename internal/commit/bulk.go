package commit

import (
	"bytes"
	"context"
	"iter"

	"syncd/internal/fault"
	"syncd/internal/record"
	"syncd/internal/targets"
)

// tokenSeparator follows the connection ID in a commit token. It is stored format.
const tokenSeparator = " "

// A bulkLoad prefixes the target's commit token with the connection ID, so that
// the load can be committed after its step was removed from the job.
type bulkLoad struct {
	targets.BulkLoad
	connectionID string
}

func (l bulkLoad) Prepare(ctx context.Context) ([]byte, error) {
	targetToken, err := l.BulkLoad.Prepare(ctx)
	if err != nil {
		return nil, err
	}
	return append([]byte(l.connectionID+tokenSeparator), targetToken...), nil
}

// ApplyBulkLoad commits the load that token identifies, in the target that has its
// connection ID. It returns a fault.Reject if no such target supports bulk loads.
func ApplyBulkLoad(
	ctx context.Context, targetsByConnectionID map[string]targets.Target, token []byte,
) (iter.Seq[record.Result], error) {
	connectionID, targetToken, _ := bytes.Cut(token, []byte(tokenSeparator))
	target, ok := targetsByConnectionID[string(connectionID)]
	if !ok || target.Capabilities().CommitBulk == nil {
		return nil, fault.New(fault.Reject, "", "the job no longer writes to %s", connectionID)
	}
	return target.Capabilities().CommitBulk(ctx, targetToken)
}

// AbortBulkLoad aborts the load that token identifies, if its target is a targets.BulkAborter.
func AbortBulkLoad(ctx context.Context, targetsByConnectionID map[string]targets.Target, token []byte) error {
	connectionID, targetToken, _ := bytes.Cut(token, []byte(tokenSeparator))
	target, ok := targetsByConnectionID[string(connectionID)].(targets.BulkAborter)
	if !ok {
		return nil
	}
	return target.AbortBulk(ctx, targetToken)
}
