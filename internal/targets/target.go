// Package targets defines what syncd needs of a system that it looks up records
// in or writes them to, and converts values to fit that system's fields.
//
// Targets do not batch, order, split or resend writes: the scheduler does,
// according to the class of the [fault.Fault] that a target returns. Every type
// here except BulkLoad is safe for concurrent use, and none retains a row that
// it is given.
package targets

import "context"

// A Target is one connection. It is shared by all jobs that name it, and
// makes no request before one is needed.
type Target interface {
	// FetchIdentity authenticates and returns the ID of the org, account or database. Once
	// authenticated it makes no API call. It is empty for a target without an ID.
	FetchIdentity(ctx context.Context) (string, error)
	// Describe returns an object's fields. An unknown object is a fault.Config.
	Describe(ctx context.Context, object string) (*Object, error)
	// ResolveField resolves a field name from a job's config, in any letter case, including
	// a path to a parent's key such as Account.Legacy_Id__c. An unknown name is a
	// fault.Config that suggests the most similar name.
	ResolveField(ctx context.Context, object *Object, name string) (*Field, error)
	// NewFinder validates lookup and returns its Finder. An invalid lookup is a fault.Config.
	NewFinder(ctx context.Context, lookup Lookup) (Finder, error)
	// NewWriter validates write and returns its Writer. An invalid write is a fault.Config.
	NewWriter(ctx context.Context, write Write) (Writer, error)
	// Capabilities returns the optional features of the target. It makes no request.
	Capabilities() Capabilities
	// Close releases the target's connections.
	Close() error
}

// An Object is a type of record, such as a CRM object, a table or a file.
type Object struct {
	Name   string
	Fields []*Field
	// ID is the field that holds the ID that the target assigns to a record, or nil.
	ID *Field
	// SuppliedID is nil unless ID is, and Result.ID is the value of a field that the job must supply.
	SuppliedID *Field
	// CreatedBy and ModifiedBy identify the users who created and last changed a record. They may be nil.
	CreatedBy, ModifiedBy *Field
	// Discriminator is nil unless the object has several variants, each with fields
	// of its own. Variants maps the Discriminator's values to those fields' Variant.
	Discriminator *Field
	Variants      map[string]string
}

// A TokenStore stores a secret that a target receives while it runs, such as a
// rotated refresh token, for all processes that share the state.
type TokenStore interface {
	// UpdateToken calls renew with the stored secret, or "" if there is none, and
	// stores what it returns. Calls for one name are serialized.
	UpdateToken(ctx context.Context, name string, renew func(stored string) (string, error)) error
}
