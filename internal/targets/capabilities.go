package targets

import (
	"context"
	"iter"

	"syncd/internal/record"
)

// Capabilities are the optional features of a Target. The zero value has none.
type Capabilities struct {
	// CommitBulk is nil if no writer of the target has a BulkWriter. It commits the
	// token's rows unless that has been done, waits until the target has processed
	// them, and yields a result for each row in the order of BulkLoad.Add. A row
	// that was not processed has a Transient fault. It applies the rows once, however
	// often it is called for one token.
	CommitBulk func(ctx context.Context, token CommitToken) (iter.Seq[Result], error)
	// Quota is nil if the target has no daily API quota. It makes no request, and
	// reports false until a response has stated the quota.
	Quota func() (Quota, bool)
	// ListRowFilters is nil if the target cannot detect access rules that hide records
	// from a lookup. It describes those on an object, such as "table t (policy p)".
	ListRowFilters func(ctx context.Context, object string) ([]string, error)
	// ExpireSchemas and ExpireIdentity are nil if the target caches nothing. They are called after
	// a config error, so that a later run sees a field that was restored, or corrected credentials.
	ExpireSchemas, ExpireIdentity func()
	// ListKeys is nil if reading a record costs no API call. In at most two calls, it returns every value by
	// which key identifies a record of object, or false if there are too many.
	ListKeys func(ctx context.Context, object *Object, key *Field) (values record.Row, isComplete bool, err error)
	// FindSurvivors is nil unless a merge removes a record's key. For each of ids it returns the ID of the
	// record that it was merged into, or else the same ID. That record need not exist.
	FindSurvivors func(ctx context.Context, object *Object, ids []string) ([]string, error)
	// FindRecordURL is nil if the target has no user interface. It returns the page of a record, or "" if
	// the object has none.
	FindRecordURL func(ctx context.Context, object, id string) (string, error)
	// StoresBlankText is true if the target stores empty or whitespace-only text as
	// a value. Otherwise writing such text clears the field, as NULL does.
	StoresBlankText bool
	// IdentityIsAddress is true if Target.Identity is a network address or a path,
	// which changes when the same data is moved.
	IdentityIsAddress bool
}

// KnownQuota returns the result of Quota, or false if Quota is nil.
func (c Capabilities) KnownQuota() (Quota, bool) {
	if c.Quota == nil {
		return Quota{}, false
	}
	return c.Quota()
}

// A Quota is a target's daily limit of API calls, as last reported.
type Quota struct {
	Max, Used int
	// Reserve is the number of calls that syncd leaves for other clients.
	Reserve int
}

// Remaining returns the number of calls that syncd may still make. It may be negative.
func (q Quota) Remaining() int { return q.Max - q.Used - q.Reserve }
